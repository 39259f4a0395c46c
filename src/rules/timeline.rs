//! What was seen during a round, in order. Whose change a file is, and what counts as evidence, follow from it alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::content::{Change, Content};
use super::runners::Tally;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The whole tree was compared with its last snapshot.
    Looked(Look),
    /// The worker is about to edit these files, which hold this.
    Edit {
        call: String,
        files: BTreeMap<String, Content>,
    },
    Edited {
        call: String,
        files: BTreeMap<String, Content>,
    },
    /// It comes straight after a look, and so does its end.
    Began(Command),
    Ended {
        call: String,
        outcome: Outcome,
    },
    /// For a harness that tells the exit code later than the end.
    Exited {
        call: String,
        exit: i32,
    },
    /// `mwa round prove` has run on the files of the look before it.
    Proved(Proof),
    /// From here on, something of the worker's runs unwatched.
    Unseen,
    /// The worker is done. What changes later is not its work.
    Closed,
    /// The harness has taken the delegation, where it says nothing of one that it turns down.
    Launched,
    Briefed,
    ManagerCommit,
    SentBack,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Look {
    pub snapshot: String,
    pub changes: Vec<Change>,
    /// Untracked files that were written again with the same bytes.
    pub touched: BTreeSet<String>,
    /// Changed files that are as mwa wrote them.
    pub by_mwa: BTreeSet<String>,
    /// Changed files that a test run of an earlier round created.
    pub leavings: BTreeSet<String>,
    /// `None` when `HEAD` did not move.
    pub commits: Option<Commits>,
    /// `HEAD` is not where it was when the round began.
    pub head_moved: bool,
    /// The last snapshot was gone, so more may have changed.
    pub is_partial: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Commits {
    pub paths: BTreeSet<String>,
    /// Those of them with content that the work tree did not have when the round began.
    pub fresh: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    pub call: String,
    pub line: String,
    pub purpose: Purpose,
    /// The Verify Commands whose success is exactly this line's exit code 0.
    pub proves: Vec<String>,
    /// The files and folders that the line changes by itself, as `rm` and `mv` do.
    pub writes: Vec<String>,
    /// What the worker is told once it has run.
    pub advice: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// It runs no program, and changes only what it names.
    #[default]
    Files,
    /// A Verify Command, or another run of a test or a check.
    Check,
    Proof,
    /// One of the Allowed Commands.
    Allowed,
    /// A tool of unknown effect.
    Tool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    /// Without one it is no evidence.
    pub exit: Option<i32>,
    pub timed_out: bool,
    /// The end of what it printed.
    pub output: String,
    pub tally: Tally,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    /// The old tests on the new code.
    pub old_tests: Trial,
    /// The new tests on the old code.
    pub old_code: Trial,
    /// Why a trial is unavailable or skipped, on one line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Trial {
    Pass,
    Fail,
    Skipped,
    Unavailable,
}

/// One run of a command, between two positions of the timeline.
pub struct Span<'a> {
    pub command: &'a Command,
    pub from: usize,
    /// The look that followed it. One that was never seen to end may have run until the next.
    pub until: usize,
    pub outcome: Option<Outcome>,
}

pub fn spans(entries: &[Entry]) -> Vec<Span<'_>> {
    let (mut spans, mut last_look) = (Vec::<Span>::new(), 0);
    for (position, entry) in entries.iter().enumerate() {
        match entry {
            Entry::Looked(_) => {
                last_look = position;
                spans
                    .iter_mut()
                    .filter(|span| span.until == usize::MAX)
                    .for_each(|span| span.until = position);
            }
            Entry::Began(command) => {
                spans.push(Span { command, from: position, until: usize::MAX, outcome: None })
            }
            Entry::Ended { call, outcome } => {
                if let Some(span) = spans.iter_mut().rfind(|span| span.command.call == *call) {
                    (span.until, span.outcome) = (last_look, Some(outcome.clone()));
                }
            }
            Entry::Exited { call, exit } => {
                if let Some(span) = spans.iter_mut().rfind(|span| span.command.call == *call) {
                    span.outcome.get_or_insert_default().exit = Some(*exit);
                }
            }
            _ => {}
        }
    }
    spans
}

/// Whether a command has begun since the last look.
pub fn has_open_command(entries: &[Entry]) -> bool {
    let mut latest = entries.iter().rev().take_while(|entry| !matches!(entry, Entry::Looked(_)));
    latest.any(|entry| matches!(entry, Entry::Began(_)))
}

pub fn looks(entries: &[Entry]) -> impl DoubleEndedIterator<Item = &Look> {
    entries.iter().filter_map(|entry| if let Entry::Looked(look) = entry { Some(look) } else { None })
}

/// Whether the worker has made a call that changes something.
pub fn is_active(entries: &[Entry]) -> bool {
    entries
        .iter()
        .any(|entry| matches!(entry, Entry::Edit { .. } | Entry::Began(_) | Entry::Unseen | Entry::SentBack))
}
