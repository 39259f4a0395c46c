//! The `git` program.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};

use super::text;

/// Set when mwa runs inside a git hook, where they would point git at another index or
/// repository; the last few change how it reads paths and writes patches.
const INHERITED: [&str; 12] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_DIFF_OPTS",
];

pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    for name in INHERITED {
        git.env_remove(name);
    }
    // Git neither writes to the index unasked, nor fetches what a partial clone lacks.
    git.current_dir(folder).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1").stdin(Stdio::null());
    git
}

/// What git printed; its own message is the error when it fails.
pub fn output(git: &mut Command) -> Result<Vec<u8>> {
    Ok(output_and_warnings(git)?.0)
}

pub fn output_and_warnings(git: &mut Command) -> Result<(Vec<u8>, String)> {
    finished(git.output())
}

pub fn line(git: &mut Command) -> Result<String> {
    Ok(text::lossy(&output(git)?).trim_end().to_owned())
}

/// As [`output`], with `input` on its stdin.
pub fn feed(git: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let output = child.and_then(|mut child| {
        let stdin = child.stdin.take();
        std::thread::scope(|threads| {
            threads.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
            child.wait_with_output()
        })
    });
    Ok(finished(output)?.0)
}

fn finished(output: std::io::Result<Output>) -> Result<(Vec<u8>, String)> {
    let output = output.context("cannot run git; install it, or put it on PATH")?;
    let messages = text::lossy(&output.stderr);
    if !output.status.success() {
        bail!("git failed: {}", text::one_line(&messages, 400));
    }
    Ok((output.stdout, messages))
}

/// The trimmed answer to a question that may have none, such as `rev-parse HEAD` before the first commit.
pub fn ask(folder: &Path, args: &[&str]) -> Option<String> {
    line(command(folder).args(args)).ok()
}

/// `None` before the first commit.
pub fn head(folder: &Path) -> Option<String> {
    ask(folder, &["rev-parse", "--verify", "-q", "HEAD"])
}

pub fn branch_tips(folder: &Path) -> Vec<String> {
    ask(folder, &["rev-parse", "--branches"]).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// Whether `to` is `from` with commits on top, none of which a remote or one of the `known` commits holds.
pub fn only_adds(folder: &Path, from: Option<&str>, to: Option<&str>, known: &[String]) -> bool {
    let Some(to) = to else { return from.is_none() };
    let count = |tip: &str, without: &[&str]| {
        ask(folder, &[&["rev-list", "--count", "--ignore-missing", tip, "--not"], without, &["--"]].concat())
    };
    let held: Vec<&str> = known.iter().map(String::as_str).chain(from).chain(["--remotes"]).collect();
    from.is_none_or(|from| count(from, &[to]).as_deref() == Some("0"))
        && count(to, from.as_slice()) == count(to, &held)
}
