//! The one record of each path of a task. The verdict, the diff, the commit gate, undo and the loop all read it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::content::{Change, Content, Tracking};

pub type Records = BTreeMap<String, Record>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Before the worker first touched it.
    pub original: Content,
    /// When the worker last took it over from anyone else.
    pub before: Content,
    /// What the index had then, where that was not what `HEAD` has.
    pub staged: Option<Content>,
    pub left: Content,
    /// When mwa last looked.
    pub current: Content,
    pub known_by: Knowledge,
    pub tracking: Tracking,
    /// It was not as `HEAD` has it before the worker touched it.
    pub was_dirty: bool,
    /// It is the task's whatever the Allowed Files are now: a command made it, or an earlier attempt allowed it.
    pub is_granted: bool,
    /// It changed while a command ran, and is neither allowed nor reported, so a person may have saved it.
    #[serde(default)]
    pub is_in_doubt: bool,
}

/// How mwa knows that a change is the worker's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Knowledge {
    /// A hook saw the call.
    Call,
    /// It changed while a test or a check ran.
    Check,
    /// No hook saw it, but it is among the Allowed Files or in the worker's report.
    Inferred,
    /// It changed during the round, and nobody knows by whom.
    Unknown,
}

/// Why a change is listed but does not fail the round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Excuse {
    MadeByCommand,
    OtherRound,
    MwaFile,
    NotByWorker,
    ManagerCommit,
    OutsideAttempts,
    Ignored,
    Grown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Audit {
    pub files: Records,
    pub out_of_scope: BTreeSet<String>,
    pub excused: BTreeMap<String, Excuse>,
    pub committed: bool,
    /// A snapshot was lost while the worker was at work, so more may have changed.
    pub is_partial: bool,
}

impl Record {
    pub fn new(change: &Change, before: &Content, known_by: Knowledge) -> Self {
        Self {
            original: before.clone(),
            before: before.clone(),
            staged: change.staged.clone(),
            left: before.clone(),
            current: before.clone(),
            known_by,
            tracking: change.is,
            was_dirty: change.was == Tracking::Modified
                || (change.was == Tracking::Untracked && !before.is_absent()),
            is_granted: false,
            is_in_doubt: false,
        }
    }

    /// The worker has changed it.
    pub fn write(&mut self, from: &Content, to: &Content) {
        if *from != self.left {
            self.before = from.clone();
        }
        (self.left, self.current) = (to.clone(), to.clone());
    }

    /// Someone else has changed it since the worker first did.
    pub fn is_shared(&self) -> bool {
        self.before != self.original || self.current != self.left
    }
}

/// What the commit gate knows of one path of a task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hold {
    /// The versions that did not pass, each with its round.
    pub failed: Vec<(Content, u64)>,
    /// The version that passed, or that a person accepted.
    pub cleared: Option<Content>,
    /// What it held before the task, which is never the task's failure.
    pub original: Content,
}

impl Hold {
    pub fn fail(&mut self, content: &Content, round: u64) {
        self.failed.retain(|(known, _)| known != content);
        self.failed.push((content.clone(), round));
    }

    pub fn clear(&mut self, content: &Content) {
        self.failed.retain(|(known, _)| known != content);
        self.cleared = Some(content.clone());
    }

    /// The round whose failed version this is, also after a formatter has been over it.
    pub fn holder(&self, content: &Content) -> Option<u64> {
        let round_of = |matches: &dyn Fn(&Content) -> bool| {
            self.failed.iter().rfind(|(failed, _)| matches(failed)).map(|(_, round)| *round)
        };
        let is_free = *content == self.original
            || self.cleared.as_ref().is_some_and(|cleared| cleared.is_like(content));
        round_of(&|failed| failed == content)
            .or_else(|| round_of(&|failed| !is_free && failed.is_like(content)))
    }
}
