//! Installed programs: finding one, asking it a question, and becoming it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::process::Group;
use super::text;

/// The program that a shell with this `PATH` would run.
pub fn find(name: &str, path: &OsStr) -> Option<PathBuf> {
    which::which_in(name, Some(path), std::env::current_dir().unwrap_or_default()).ok()
}

pub fn is_executable(file: &Path) -> bool {
    // A bare name would be looked for on PATH.
    which::which(Path::new(".").join(file)).is_ok()
}

/// Runs the command in place of mwa, with its terminal, signals and exit code. Returns only if that fails.
pub fn hand_over(mut command: Command) -> anyhow::Error {
    anyhow::Error::new(command.exec()).context(format!("cannot start {}", command.get_program().display()))
}

/// A stdin that holds `text` and then ends. Unlike a pipe, it needs nobody to keep writing.
pub fn input(text: &str) -> Result<File> {
    let mut file = scratch_file()?;
    file.write_all(text.as_bytes()).and_then(|()| file.rewind()).context("cannot write a temporary file")?;
    Ok(file)
}

pub struct Answer {
    /// `None` when it passed its time limit.
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the command to its end or its time limit. Whatever it started ends with it.
pub fn ask(command: &mut Command, question: &str, limit: Duration) -> Result<Answer> {
    let (stdout, stderr) = (scratch_file()?, scratch_file()?);
    command.stdin(input(question)?).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let group = Group::spawn(command);
    let exit =
        group.with_context(|| format!("cannot start {}", command.get_program().display()))?.wait(limit)?;
    Ok(Answer { exit, stdout: read_back(stdout)?, stderr: read_back(stderr)? })
}

fn scratch_file() -> Result<File> {
    tempfile::tempfile().context("cannot create a temporary file; check TMPDIR")
}

fn read_back(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).context("cannot read a temporary file")?;
    Ok(text::lossy(&bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_never_answers_is_ended() {
        let answer = ask(Command::new("sleep").arg("1000"), "", Duration::ZERO).unwrap();
        assert_eq!(answer.exit, None);
    }
}
