//! Whose change each changed file is.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::bounds::Bounds;
use super::caches::is_cache;
use super::scope::Scope;
use crate::store::snapshot::{Change, Content};
use crate::sys::files::STAGED_SUFFIX;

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
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audit {
    /// The task's changes since its baseline, each with the content that it left.
    pub left: BTreeMap<String, Content>,
    pub out_of_scope: BTreeSet<String>,
    pub excused: BTreeMap<String, Excuse>,
    pub committed: bool,
}

pub struct Facts<'a> {
    pub scope: &'a Scope,
    pub bounds: &'a Bounds,
    pub since_start: &'a [Change],
    pub since_baseline: &'a [Change],
    /// The previous attempt's audit, when it shares this baseline.
    pub earlier: Option<&'a Audit>,
    /// The scopes of rounds that were open at the same time.
    pub neighbours: &'a [Scope],
    /// Files that are as mwa wrote them.
    pub mwa_files: &'a [&'a str],
    /// Files that a command created, in this round or an earlier one, and wrote in this round.
    pub byproducts: &'a BTreeSet<String>,
    /// Every path that a worker's call wrote, where hooks saw every call.
    pub touched: Option<&'a BTreeSet<String>>,
    /// Files that were there before the round, hidden by a `.gitignore` that has changed.
    pub unveiled: &'a BTreeSet<String>,
    /// `None` when `HEAD` did not move.
    pub commits: Option<&'a Commits>,
    pub committer: Committer,
}

/// What the commits of a round changed.
pub struct Commits {
    pub paths: BTreeSet<String>,
    /// Those of them with content that the work tree did not have when the round began.
    pub fresh: BTreeSet<String>,
}

/// What the hooks saw of who moved `HEAD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Committer {
    Worker,
    NotWorker,
    Unknown,
}

impl Audit {
    /// Nobody was watched while this changed, but the Verify Command may depend on it.
    pub fn note_outside(&mut self, path: &str, mwa_files: &[&str]) {
        if !self.left.contains_key(path) && !is_cache(path) && !mwa_files.contains(&path) {
            self.excused.entry(path.to_owned()).or_insert(Excuse::OutsideAttempts);
        }
    }
}

impl Facts<'_> {
    pub fn audit(&self) -> Audit {
        let mut audit = Audit::default();
        let in_round: BTreeMap<&str, &Change> =
            self.since_start.iter().map(|change| (&*change.path, change)).collect();
        for Change { path, after, .. } in self.since_baseline {
            let earlier = self.earlier.filter(|earlier| earlier.left.contains_key(path));
            let is_as_left = earlier.is_some_and(|earlier| earlier.left[path] == *after);
            let was_allowed = earlier.is_some_and(|earlier| !earlier.out_of_scope.contains(path));
            let change = in_round.get(path.as_str()).filter(|_| !is_as_left);
            if let Some(excuse) = change.and_then(|change| self.excuse(change)) {
                audit.excused.insert(path.clone(), excuse);
                continue;
            }
            // Between attempts, a file stays the task's unless hooks show that someone else rewrote it.
            let is_carried = is_as_left || was_allowed || (earlier.is_some() && self.touched.is_none());
            if change.is_none() && !is_carried {
                audit.note_outside(path, self.mwa_files);
                continue;
            }
            audit.left.insert(path.clone(), after.clone());
            if !self.allows(path) && (change.is_some() || !was_allowed) {
                audit.out_of_scope.insert(path.clone());
            }
        }
        if let Some(commits) = self.commits {
            audit.committed = self.is_by_worker(commits, &audit);
            if !audit.committed {
                audit.excused.extend(commits.paths.iter().map(|path| (path.clone(), Excuse::ManagerCommit)));
            }
        }
        audit
    }

    /// Where no hook saw it, a commit is the manager's only if it holds other work and nothing else.
    fn is_by_worker(&self, commits: &Commits, audit: &Audit) -> bool {
        let is_other_work = |path: &String| {
            !audit.left.contains_key(path)
                && (audit.excused.contains_key(path) || !commits.fresh.contains(path))
        };
        match self.committer {
            Committer::Worker => true,
            Committer::NotWorker => false,
            Committer::Unknown => commits.paths.is_empty() || !commits.paths.iter().all(is_other_work),
        }
    }

    fn allows(&self, path: &str) -> bool {
        self.scope.contains(path) && self.bounds.protection(path).is_none()
    }

    fn excuse(&self, change: &Change) -> Option<Excuse> {
        let path = change.path.as_str();
        let is_byproduct = self.byproducts.contains(path);
        // Python rewrites a cache that an earlier run left, so a change to one is excused like a new one.
        if is_cache(path) && (change.before.is_none() || is_byproduct || path.ends_with(".pyc")) {
            Some(Excuse::MadeByCommand)
        } else if self.unveiled.contains(path) {
            Some(Excuse::NotByWorker)
        } else if self.allows(path) {
            None
        } else if self.mwa_files.contains(&path) || path.ends_with(STAGED_SUFFIX) {
            Some(Excuse::MwaFile)
        } else if self.neighbours.iter().any(|scope| scope.contains(path))
            && self.bounds.protection(path).is_none()
        {
            Some(Excuse::OtherRound)
        } else if is_byproduct && self.bounds.protection(path).is_none() {
            Some(Excuse::MadeByCommand)
        } else {
            self.touched.filter(|touched| !touched.contains(path)).map(|_| Excuse::NotByWorker)
        }
    }
}
