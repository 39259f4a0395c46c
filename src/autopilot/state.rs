//! Where `mwa loop` stands: `loop.json` in the state. It is saved before and after each context.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::features::evidence::Evidence;
use crate::features::list::List;
use crate::rules::weakened::Finding;
use crate::store::Project;
use crate::store::stored::{self, Stored};

#[derive(Default, Serialize, Deserialize)]
pub struct LoopState {
    /// How many contexts were ever started here, which numbers their logs.
    pub contexts: u64,
    /// Kept until the initializer has finished.
    pub goal: Option<String>,
    /// The contexts that the initializer, or the feature at hand, has used up.
    pub tries: u32,
    pub work: Option<Work>,
    pub unjudged: Option<Unjudged>,
    pub skipped: BTreeMap<usize, Skipped>,
    /// How often each feature has regressed.
    pub regressions: BTreeMap<usize, u32>,
    /// Nothing was left to try, so whoever starts the loop again means to try the skipped features anew.
    pub reached_end: bool,
    /// The tests and the code that each feature's contexts wrote.
    #[serde(default)]
    pub tests: BTreeMap<usize, BTreeSet<String>>,
    /// Passes for which no file changed, and whose commands have yet to run on the first tree.
    #[serde(default)]
    pub unproven: BTreeSet<usize>,
    #[serde(default)]
    pub objections: BTreeMap<usize, Objection>,
}

/// The feature at hand, and what it takes to undo it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Work {
    pub feature: usize,
    /// Where `HEAD` stood before its first context, or after a person's last commit.
    pub baseline: Position,
    /// Where the branches stood then. What they hold is not the feature's to revert.
    pub branches: Vec<String>,
    /// Its commits from before a person added one, as ranges from one `HEAD` to another, oldest first.
    pub earlier_commits: Vec<(Option<String>, String)>,
    /// Where the loop last saw it.
    pub seen: Position,
    pub rounds: Vec<u64>,
    /// The features that regressed during its contexts.
    pub broke: BTreeSet<usize>,
    /// Hooks were live in one of its contexts, so what no round recorded is not its work.
    #[serde(default)]
    pub was_guarded: bool,
    #[serde(default)]
    pub has_changed_files: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    pub head: Option<String>,
}

/// How things stood before a context whose changes to the list have not been checked yet.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Unjudged {
    pub list: Option<String>,
    pub evidence: Evidence,
    pub last_round: u64,
    pub list_path: Option<String>,
    /// The context has ended by its own doing, and so counts against its feature.
    #[serde(default)]
    pub is_a_try: bool,
    #[serde(default)]
    pub weakened: Vec<Finding>,
}

/// Why the loop has taken a feature's pass away, although its commands hold.
#[derive(Clone, Serialize, Deserialize)]
pub struct Objection {
    pub reason: String,
    pub weakened: Option<Weakened>,
}

/// These commands are no evidence while one of these files has this hash, or is still missing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Weakened {
    pub commands: Vec<String>,
    pub files: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Skipped {
    pub feature: usize,
    pub description: String,
    pub reason: String,
    /// Its undone changes, relative to the project's root.
    pub patch: Option<PathBuf>,
}

impl Unjudged {
    pub fn list(&self) -> Result<List> {
        self.list.as_ref().map_or(Ok(List::empty()), |text| List::parse(text.as_bytes(), "loop.json's list"))
    }
}

impl Stored for LoopState {
    const VERSION: u32 = 2;
    const WAY_OUT: &'static str = "move that file away, and the loop starts anew from the feature list";
}

impl LoopState {
    pub fn load(project: &Project) -> Result<Self> {
        Ok(stored::load(&project.state("loop.json"))?.unwrap_or_default())
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        stored::save_privately(&project.state("loop.json"), self)
    }
}
