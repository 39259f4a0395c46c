//! A round's timeline: `rounds/<id>.log` in the state, one JSON entry a line.
//! Appending needs no rewrite, which keeps a hook fast. Its round's version covers it.

use std::path::PathBuf;

use anyhow::Result;

use super::project::Project;
use crate::rules::timeline::Entry;
use crate::sys::{files, private};

pub fn path(project: &Project, round: u64) -> PathBuf {
    project.state(&format!("rounds/{round}.log"))
}

pub fn append(project: &Project, round: u64, entries: &[Entry]) -> Result<()> {
    let mut bytes = Vec::new();
    for entry in entries {
        // The line break comes first, so that a torn entry does not take the next one with it.
        bytes.push(b'\n');
        serde_json::to_writer(&mut bytes, entry)?;
    }
    private::append(&path(project, round), &bytes)
}

/// A torn entry could have been anything, so it stands as [`Entry::Unseen`].
pub fn read(project: &Project, round: u64) -> Result<Vec<Entry>> {
    let bytes = files::read_optional(&path(project, round))?.unwrap_or_default();
    let lines = bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
    Ok(lines.map(|line| serde_json::from_slice(line).unwrap_or(Entry::Unseen)).collect())
}
