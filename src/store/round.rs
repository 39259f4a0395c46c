//! One delegation, from packet to verdict: `.mwa/state/rounds/<id>.json`.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Project;
use super::stored::{self, Stored};
use crate::rules::audit::Audit;
use crate::rules::ladder::RUNGS;
use crate::rules::packet::Packet;
use crate::rules::report::{Report, disarm};
use crate::rules::verdict::{Judgement, Verdict};
use crate::store::snapshot::Snapshot;
use crate::sys::text::one_line;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    pub id: u64,
    pub task: u64,
    pub attempt: u32,
    pub started: Timestamp,
    pub packet: Packet,
    /// The packet, or the follow-up message, as the manager wrote it.
    pub text: String,
    /// What reading the packet turned up, such as a path that will be new.
    pub notes: Vec<String>,
    /// `None` for a round of `mwa round start`.
    pub origin: Option<Origin>,
    /// It was opened by a context that `mwa loop` started for a feature.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_loop: bool,
    /// The previous attempt, when this one builds on what it left.
    pub follows: Option<u64>,
    /// The tree before the task's first attempt, and before this one. `None` outside git.
    pub baseline: Option<Snapshot>,
    pub start: Option<Snapshot>,
    pub end: Option<End>,
}

/// Where in a harness a round runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub harness: String,
    /// The manager's session, and its tool call that delegated.
    pub session: String,
    pub call: String,
    /// The worker's role, and its thread once that is known.
    pub role: String,
    pub thread: Option<String>,
    /// What the manager calls the worker, where its packet came in a file of that name.
    #[serde(default)]
    pub name: String,
    pub pid: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct End {
    pub finished: Timestamp,
    pub report: Report,
    pub judgement: Judgement,
    /// The latest `mwa round verify`, which supersedes the judgement.
    pub review: Option<Judgement>,
    pub settled: Option<Resolution>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resolution {
    Accepted,
    Undone,
}

impl Stored for Round {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str = super::index::WAY_OUT;
}

impl Round {
    pub fn path(project: &Project, id: u64) -> PathBuf {
        project.state(&format!("rounds/{id}.json"))
    }

    pub fn find(project: &Project, id: u64) -> Result<Option<Self>> {
        stored::load(&Self::path(project, id))
    }

    pub fn load(project: &Project, id: u64) -> Result<Self> {
        Self::find(project, id)?
            .with_context(|| format!("there is no round {id}; `mwa round list` shows the rounds"))
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        stored::save(&Self::path(project, self.id), self)
    }

    /// The numbers of all stored rounds, oldest first. Its cost grows with them, so hooks do not call it.
    pub fn all_ids(project: &Project) -> Vec<u64> {
        let entries = std::fs::read_dir(project.state("rounds")).into_iter().flatten().flatten();
        let mut ids: Vec<u64> = entries
            .filter_map(|entry| entry.file_name().to_str()?.strip_suffix(".json")?.parse().ok())
            .collect();
        ids.sort_unstable();
        ids
    }

    pub fn is_escalated(&self) -> bool {
        self.attempt == RUNGS
    }

    /// The judgement that stands now; `None` while the round is open.
    pub fn judgement(&self) -> Option<&Judgement> {
        self.end.as_ref().map(|end| end.review.as_ref().unwrap_or(&end.judgement))
    }

    /// `None` while the round is open, and outside git.
    pub fn audit(&self) -> Option<&Audit> {
        self.judgement()?.audit.as_ref()
    }

    pub fn resolution(&self) -> Option<Resolution> {
        self.end.as_ref()?.settled
    }

    /// Its verdict is PASS, and its work was not undone.
    pub fn passed(&self) -> bool {
        self.judgement().is_some_and(|judgement| judgement.verdict == Verdict::Pass)
            && self.resolution() != Some(Resolution::Undone)
    }

    /// The notes on its packet, for a model to read.
    pub fn briefing(&self) -> Option<String> {
        (!self.notes.is_empty()).then(|| format!("From mwa: {}", self.notes.join("\n")))
    }

    pub fn heading(&self) -> String {
        let title = if self.packet.task.is_empty() {
            self.packet.scope.to_string()
        } else {
            self.packet.task.clone()
        };
        format!("round {}, attempt {} of {RUNGS}: {}", self.id, self.attempt, disarm(&one_line(&title, 100)))
    }
}

/// The verdict as the manager reads it.
impl Display for Round {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (Some(end), Some(judgement)) = (&self.end, self.judgement()) else {
            return write!(out, "{}\nopen: it has no verdict yet", self.heading());
        };
        write!(out, "mwa verdict: {}\n{}\n{judgement}", judgement.verdict, self.heading())?;
        if judgement.verdict == Verdict::Blocked {
            writeln!(out, "the worker's reason: {}", disarm(&one_line(&end.report.reason, 300)))?;
        }
        if let count @ 1.. = end.report.notes.len() {
            writeln!(
                out,
                "ledger: {count} new {}; see `mwa ledger`",
                if count == 1 { "note" } else { "notes" }
            )?;
        }
        match end.settled {
            Some(Resolution::Accepted) => write!(out, "accepted: a person overrode this verdict"),
            Some(Resolution::Undone) => write!(out, "undone: its files were put back"),
            None => write!(out, "next: {}", judgement.next),
        }
    }
}
