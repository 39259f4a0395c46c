//! The files in which the work tree differs from a commit. Three git processes, and nothing is written.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;
use std::thread;

use anyhow::{Context, Result};

use crate::sys::git;

/// One side of a file: `None` where it does not exist.
type Content = Option<Vec<u8>>;

/// The path, old content and new content of each changed or untracked file that is `wanted`.
/// Content is cut off after `limit` bytes.
pub fn since(
    root: &Path,
    commit: &str,
    wanted: fn(&str) -> bool,
    limit: usize,
) -> Result<Vec<(String, Content, Content)>> {
    let ask = |args: &[&str]| git::output(git::command(root).args(args));
    let (tracked, untracked) = thread::scope(|scope| {
        let untracked = scope.spawn(|| ask(&["ls-files", "-z", "--others", "--exclude-standard"]));
        // Unlike `git diff`, this never rewrites the index.
        let tracked = ask(&["diff-index", "-z", "--no-renames", "--ignore-submodules", commit, "--"]);
        (tracked, untracked.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let (tracked, untracked) = (tracked?, untracked?);
    let mut blobs: BTreeMap<&[u8], Option<&str>> =
        untracked.split(|&byte| byte == 0).map(|path| (path, None)).collect();
    let mut fields = tracked.split(|&byte| byte == 0);
    while let (Some(modes), Some(path)) = (fields.next(), fields.next()) {
        let modes = str::from_utf8(modes)?;
        blobs.insert(path, modes.split(' ').nth(2).filter(|_| modes.starts_with(":100")));
    }
    blobs.retain(|path, _| !path.is_empty() && wanted(&String::from_utf8_lossy(path)));
    let ids: Vec<&str> = blobs.values().flatten().copied().collect();
    let mut contents = read_blobs(root, &ids, limit as u64)?.into_iter();
    let mut changes = Vec::new();
    for (path, blob) in blobs {
        let old = blob.and_then(|_| contents.next());
        let new = read_file(&root.join(OsStr::from_bytes(path)), limit as u64)?;
        if old != new || new.as_ref().is_some_and(|content| content.len() == limit) {
            changes.push((String::from_utf8_lossy(path).into_owned(), old, new));
        }
    }
    Ok(changes)
}

fn read_file(path: &Path, limit: u64) -> Result<Content> {
    if !path.is_file() {
        return Ok(None);
    }
    let mut content = Vec::new();
    fs_err::File::open(path)?.take(limit).read_to_end(&mut content)?;
    Ok(Some(content))
}

fn read_blobs(root: &Path, ids: &[&str], limit: u64) -> Result<Vec<Vec<u8>>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let mut git = git::command(root);
    let mut child = git.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("git has no pipes")?;
    let blobs = thread::scope(|scope| {
        scope.spawn(move || input.write_all((ids.join("\n") + "\n").as_bytes()));
        let mut output = BufReader::new(output);
        ids.iter().map(|id| next_blob(&mut output, id, limit)).collect()
    });
    child.wait()?;
    blobs
}

fn next_blob(output: &mut impl BufRead, id: &str, limit: u64) -> Result<Vec<u8>> {
    let (mut header, mut content) = (String::new(), Vec::new());
    output.read_line(&mut header)?;
    let size: u64 = (header.split_whitespace().nth(2).and_then(|size| size.parse().ok()))
        .with_context(|| format!("git lacks the base's object {id}; run `git fetch`"))?;
    output.take(size.min(limit)).read_to_end(&mut content)?;
    io::copy(&mut output.take(size.saturating_sub(limit) + 1), &mut io::sink())?;
    Ok(content)
}
