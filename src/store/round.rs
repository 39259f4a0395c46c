//! One delegation, from packet to verdict: `rounds/<id>.json` in the state.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::project::Project;
use super::snapshot::Heads;
use super::stored::{self, Stored};
use crate::rules::ladder::{Count, RUNGS};
use crate::rules::packet::Packet;
use crate::rules::record::{Audit, Hold, Records};
use crate::rules::report::{Report, disarm};
use crate::rules::scope::Scope;
use crate::rules::timeline::Proof;
use crate::rules::verdict::{Ground, Run, Verdict};
use crate::rules::weakened::{Finding, Severity};
use crate::sys::text::one_line;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// The manager's folder, relative to the project's root.
    pub folder: String,
    /// It was opened by a context that `mwa loop` started for a feature.
    pub in_loop: bool,
    /// The previous attempt, when this one builds on what it left.
    pub follows: Option<u64>,
    /// The task's count before this attempt.
    pub count: Count,
    /// Where `HEAD` stood before the task's first attempt.
    pub heads: Heads,
    /// What the earlier attempts left.
    pub inherited: Records,
    /// For the whole task. Only its latest round's are in force.
    pub holds: BTreeMap<String, Hold>,
    /// Weakenings that the manager has seen and allowed.
    pub allowed_findings: Vec<Finding>,
    /// What the task has added to the ledger.
    pub ledger: Vec<Note>,
    pub end: Option<End>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub round: u64,
    pub kind: String,
    pub text: String,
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
    /// The scopes of all rounds that were open at the same time.
    pub neighbours: Vec<Scope>,
    /// The worker did something, so the round counts on the ladder.
    pub is_attempt: bool,
    /// The lines that an answer cites, as the manager reads them.
    pub citations: Vec<String>,
    pub judgement: Judgement,
    pub resolution: Option<Resolution>,
    pub undo: Undoing,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgement {
    pub ground: Ground,
    pub audit: Audit,
    pub verify: Vec<Run>,
    pub differences: Vec<String>,
    pub findings: Vec<Finding>,
    /// The tests that now expect something else.
    pub changed_tests: Vec<Finding>,
    /// The program code that a round for review changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unchecked_code: Vec<String>,
    pub proof: Option<Proof>,
    pub diff: Vec<FileDiff>,
    /// The task's files that also hold a person's uncommitted edits.
    pub shared: BTreeSet<String>,
    /// What the audit could not read, or read only in part.
    pub unread: BTreeSet<String>,
    /// What to stage, once the work may be committed.
    pub to_stage: Vec<Staged>,
    /// What the verdict says of its ground, where the other lines do not show it.
    pub remark: Option<String>,
    pub next: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    /// Such as `+3 -1`, or `binary`.
    pub summary: String,
    pub hunks: Option<String>,
}

/// The paths for one `git add`, and the place of their repository.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Staged {
    pub repository: String,
    pub paths: Vec<String>,
    pub is_sparse: bool,
}

/// How far `undo` has come, so that a second run finishes what a kill left.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Undoing {
    /// The patch of an undo that has not finished, and the paths that it holds.
    pub pending: Option<(PathBuf, BTreeSet<String>)>,
    pub done: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resolution {
    Accepted,
    Undone,
}

impl Stored for Round {
    const VERSION: u32 = 2;
    const WAY_OUT: &'static str = stored::STATE_WAY_OUT;
}

impl Judgement {
    pub fn new(ground: Ground, audit: Audit, verify: Vec<Run>) -> Self {
        let (differences, findings, changed_tests, diff, to_stage) = Default::default();
        let (shared, unread, next) = Default::default();
        Self {
            ground,
            audit,
            verify,
            differences,
            findings,
            changed_tests,
            unchecked_code: Vec::new(),
            proof: None,
            diff,
            shared,
            unread,
            to_stage,
            remark: None,
            next,
        }
    }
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
        stored::save_privately(&Self::path(project, self.id), self)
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

    /// `None` while the round is open.
    pub fn judgement(&self) -> Option<&Judgement> {
        self.end.as_ref().map(|end| &end.judgement)
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.judgement().map(|judgement| judgement.ground.verdict())
    }

    /// The task's records as this round has them: while it is open, those of the earlier attempts.
    pub fn records(&self) -> &Records {
        self.judgement().map_or(&self.inherited, |judgement| &judgement.audit.files)
    }

    pub fn resolution(&self) -> Option<Resolution> {
        self.end.as_ref()?.resolution
    }

    /// Its verdict is PASS, and its work was not undone.
    pub fn passed(&self) -> bool {
        self.verdict() == Some(Verdict::Pass) && self.is_cleared()
    }

    /// Its work may be committed.
    pub fn is_cleared(&self) -> bool {
        match self.resolution() {
            Some(resolution) => resolution == Resolution::Accepted,
            None => self.verdict().is_some_and(Verdict::holds),
        }
    }

    /// The weakenings that the manager has not allowed.
    pub fn uncleared<'a>(&'a self, findings: &'a [Finding]) -> impl Iterator<Item = &'a Finding> {
        // Its line moves with other edits.
        let is_allowed = |finding: &Finding| {
            self.allowed_findings
                .iter()
                .any(|allowed| (&allowed.path, &allowed.message) == (&finding.path, &finding.message))
        };
        findings.iter().filter(move |finding| finding.severity == Severity::Weakened && !is_allowed(finding))
    }

    /// The paths whose latest version did not pass.
    pub fn held(&self) -> impl Iterator<Item = (&String, &Hold)> {
        self.holds.iter().filter(|(_, hold)| hold.cleared.is_none() && !hold.failed.is_empty())
    }

    /// The notes on its packet, for a model to read.
    pub fn briefing(&self) -> Option<String> {
        (!self.notes.is_empty()).then(|| format!("From mwa: {}", self.notes.join("\n")))
    }

    pub fn title(&self) -> String {
        let title = if self.packet.task.is_empty() {
            self.packet.scope.to_string()
        } else {
            self.packet.task.clone()
        };
        disarm(&one_line(&title, 100))
    }

    pub fn heading(&self) -> String {
        match self.packet.question {
            true => format!("round {}, a question: {}", self.id, self.title()),
            false => format!("round {}, attempt {} of {RUNGS}: {}", self.id, self.attempt, self.title()),
        }
    }
}
