//! What the hooks saw during a round: `.mwa/state/rounds/<id>.log`, one JSON entry a line.
//! Appending needs no lock and no rewrite, which keeps a hook fast. Its round's version covers it.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Project;
use crate::store::snapshot::Snapshot;
use crate::sys::{files, text};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The worker was allowed to write these paths.
    Edit(Vec<String>),
    /// The worker was allowed a command of its packet.
    Began {
        call: String,
        line: String,
        proves: Vec<usize>,
        before: Option<Snapshot>,
    },
    /// Without an exit code it is no evidence.
    Ended {
        call: String,
        exit: Option<i32>,
        output: String,
        after: Option<Snapshot>,
    },
    /// For a harness that tells the exit code later than the end.
    Exited {
        call: String,
        exit: i32,
    },
    /// The worker did something whose effect on files is not known.
    Unseen,
    /// The harness has taken the delegation, where it says nothing of one that it turns down.
    Launched,
    /// The worker was handed its packet, where no message brings it.
    Briefed,
    ManagerCommit,
    SentBack,
}

pub fn path(project: &Project, round: u64) -> PathBuf {
    project.state(&format!("rounds/{round}.log"))
}

pub fn append(project: &Project, round: u64, entry: &Entry) -> Result<()> {
    // The line break comes first, so that a torn entry does not take the next one with it.
    files::append(&path(project, round), format!("\n{}", serde_json::to_string(entry)?).as_bytes())
}

/// A torn entry could have been anything, so it stands as [`Entry::Unseen`].
pub fn read(project: &Project, round: u64) -> Result<Vec<Entry>> {
    let text = text::lossy(&files::read_optional(&path(project, round))?.unwrap_or_default());
    Ok(text
        .lines()
        .filter(|line| !line.is_empty())
        .map(|line| serde_json::from_str(line).unwrap_or(Entry::Unseen))
        .collect())
}
