//! Whose change each changed file is.

use std::collections::{BTreeMap, BTreeSet};

use super::bounds::Bounds;
use super::caches::is_cache;
use super::content::{Content, Tracking};
use super::record::{Audit, Excuse, Knowledge, Record, Records};
use super::scope::Scope;
use super::steps::{Activity, Cause, Step};
use super::timeline::{Commits, Entry};
use crate::sys::files::STAGED_SUFFIX;

/// People edit these too.
pub const NOTES: [&str; 4] =
    [".mwa/ledger.md", ".mwa/progress.md", ".mwa/.gitattributes", ".mwa/.editorconfig"];

pub struct Facts<'a> {
    pub entries: &'a [Entry],
    pub activity: &'a Activity<'a>,
    pub steps: &'a [Step<'a>],
    pub scope: &'a Scope,
    pub bounds: &'a Bounds,
    /// What the task's earlier attempts left.
    pub inherited: &'a Records,
    /// The scopes of rounds that were open at the same time.
    pub neighbours: &'a [Scope],
    /// Whether the worker's report names this path.
    pub is_reported: &'a dyn Fn(&str) -> bool,
}

impl Facts<'_> {
    pub fn audit(&self) -> Audit {
        let at_work = self.entries.iter().skip(1).take_while(|entry| !matches!(entry, Entry::Closed));
        let is_partial =
            at_work.into_iter().any(|entry| matches!(entry, Entry::Looked(look) if look.is_partial));
        let mut audit = Audit { files: self.inherited.clone(), is_partial, ..Audit::default() };
        let mut at_first = BTreeMap::new();
        for step in self.steps {
            let first = *at_first.entry(&step.change.path).or_insert(step.from);
            self.apply(step, first, &mut audit);
            if step.to == first && !audit.files.contains_key(&step.change.path) {
                audit.excused.remove(&step.change.path);
            }
        }
        self.excuse_what_checks_rewrote(&mut audit);
        audit.files.retain(|_, record| record.current != record.original);
        let is_stray = |(path, record): &(&String, &Record)| !record.is_granted && !self.allows(path);
        audit.out_of_scope = audit.files.iter().filter(is_stray).map(|(path, _)| path.clone()).collect();
        self.judge_commits(&mut audit);
        audit
    }

    fn apply(&self, step: &Step, at_first: &Content, audit: &mut Audit) {
        let (path, is_workers) = (&step.change.path, step.cause > Cause::Outside);
        if let Some(record) = audit.files.get_mut(path) {
            record.tracking = step.change.is;
            if is_workers {
                record.write(step.from, step.to);
                record.is_granted &= step.cause == Cause::AllowedCommand || step.cause == Cause::Check;
                if step.cause == Cause::Unwatched && record.known_by != Knowledge::Unknown {
                    record.known_by = self.knowledge(step);
                }
            } else if step.cause == Cause::Person
                && *step.from == record.left
                && step.to.is_formatted(step.from)
            {
                // A hook of the user's formats each file that an agent has edited.
                record.write(step.from, step.to);
            } else if step.change.is == Tracking::Clean
                && *step.to != record.left
                && step.look.commits.is_some()
                && step.at == 0
            {
                // A person has committed their own version since the last attempt.
                audit.files.remove(path);
            } else {
                record.current = step.to.clone();
            }
            return;
        }
        let was_leaving = audit.excused.get(path) == Some(&Excuse::MadeByCommand);
        let excuse = if is_workers { self.excuse(step, was_leaving) } else { self.excuse_of_others(step) };
        if let Some(excuse) = excuse {
            audit.excused.insert(path.clone(), excuse);
        } else if is_workers {
            let mut record = Record::new(
                step.change,
                if was_leaving { at_first } else { step.from },
                self.knowledge(step),
            );
            record.was_dirty |= !was_leaving && step.from != at_first;
            (record.left, record.current) = (step.to.clone(), step.to.clone());
            record.is_granted = step.from.is_absent() && self.is_made_for_the_task(step);
            record.is_in_doubt = matches!(step.cause, Cause::Check | Cause::AllowedCommand | Cause::Tool)
                && !(record.is_granted || self.allows(path) || (self.is_reported)(path));
            audit.excused.remove(path);
            audit.files.insert(path.clone(), record);
        }
    }

    fn knowledge(&self, step: &Step) -> Knowledge {
        match step.cause {
            Cause::Unwatched if self.allows(&step.change.path) || (self.is_reported)(&step.change.path) => {
                Knowledge::Inferred
            }
            Cause::Unwatched => Knowledge::Unknown,
            Cause::Check => Knowledge::Check,
            _ => Knowledge::Call,
        }
    }

    /// A migration that one of the Allowed Commands makes, or a test's new snapshot.
    fn is_made_for_the_task(&self, step: &Step) -> bool {
        let path = &step.change.path;
        let is_snapshot =
            [".snap", ".ambr", ".snapshot", ".golden"].iter().any(|ending| path.ends_with(ending))
                || self.scope.is_snapshot_of_allowed(path);
        self.bounds.protection(path).is_none()
            && !self.is_neighbours(path)
            && (step.cause == Cause::AllowedCommand || (step.cause == Cause::Check && is_snapshot))
    }

    /// `None` for what counts as the worker's.
    fn excuse(&self, step: &Step, was_leaving: bool) -> Option<Excuse> {
        let Step { change, cause, from, to, look, .. } = *step;
        let (path, is_new) = (change.path.as_str(), from.is_absent());
        let by_command = matches!(cause, Cause::Check | Cause::AllowedCommand);
        let is_ignored = change.is == Tracking::Ignored;
        let is_cached =
            || is_cache(path) && (change.is != Tracking::Modified || is_new || path.ends_with(".pyc"));
        let is_ignored_output = || {
            is_ignored
                && (was_leaving
                    || (is_new && (by_command || (self.allows(path) && !(self.is_reported)(path)))))
        };
        if cause == Cause::Edit {
            None
        } else if is_mwas(step) {
            Some(Excuse::MwaFile)
        } else if self.scope.names_exactly(path) {
            None
        } else if is_cached() || is_ignored_output() {
            Some(Excuse::MadeByCommand)
        } else if is_ignored && !is_new && (from.blob().is_none() || cause == Cause::Check) {
            Some(Excuse::Ignored)
        } else if matches!((from, to), (Content::Noted(old), Content::Noted(new)) if new.size > old.size) {
            Some(Excuse::Grown)
        } else if is_new && self.is_made_for_the_task(step) {
            None
        } else if cause == Cause::Check && (is_new || was_leaving || look.leavings.contains(path)) {
            (!self.is_brought(path)).then_some(Excuse::MadeByCommand)
        } else if self.allows(path) {
            None
        } else if self.is_neighbours(path) {
            Some(Excuse::OtherRound)
        } else {
            ((was_leaving || look.leavings.contains(path)) && cause != Cause::Tool)
                .then_some(Excuse::MadeByCommand)
        }
    }

    /// `None` for what is not worth naming.
    fn excuse_of_others(&self, step: &Step) -> Option<Excuse> {
        let path = &step.change.path;
        let is_new_and_ignored = step.change.is.is_ignored() && step.from.is_absent();
        match step.cause {
            _ if is_cache(path) || is_new_and_ignored => None,
            Cause::Outside => (!is_mwas(step)).then_some(Excuse::OutsideAttempts),
            _ if is_mwas(step) => Some(Excuse::MwaFile),
            _ if self.is_neighbours(path) => Some(Excuse::OtherRound),
            _ => Some(Excuse::NotByWorker),
        }
    }

    /// With no hooks, what the worker's own test run left shows only by being written again by mwa's.
    fn excuse_what_checks_rewrote(&self, audit: &mut Audit) {
        let (mut rewritten, mut since) = (BTreeSet::new(), 0);
        for (at, entry) in self.entries.iter().enumerate() {
            let Entry::Looked(look) = entry else { continue };
            let paths = look.touched.iter().chain(
                look.changes.iter().filter(|change| !change.after.is_absent()).map(|change| &change.path),
            );
            rewritten.extend(paths.filter(|path| self.activity.cause(path, since, at) == Cause::Check));
            since = at;
        }
        for path in rewritten {
            let is_leaving = |record: &Record| match record.tracking {
                Tracking::Ignored => record.known_by != Knowledge::Call,
                _ => {
                    record.original.is_absent()
                        && !record.is_granted
                        && record.known_by != Knowledge::Call
                        && !self.allows(path)
                }
            };
            if audit.files.get(path).is_some_and(is_leaving) && self.bounds.protection(path).is_none() {
                audit.files.remove(path);
                audit.excused.insert(path.clone(), Excuse::MadeByCommand);
            }
        }
    }

    fn judge_commits(&self, audit: &mut Audit) {
        let manager_committed = self.entries.iter().any(|entry| matches!(entry, Entry::ManagerCommit));
        let (mut since, mut head_moved, mut by_others) = (0, false, Vec::new());
        for (at, entry) in self.entries.iter().enumerate() {
            let Entry::Looked(look) = entry else { continue };
            if let Some(commits) = &look.commits {
                let by_worker = match self.activity.cause("", since, at) {
                    Cause::Outside => None,
                    Cause::Person => Some(false),
                    cause => Some(
                        (cause != Cause::Unwatched && !manager_committed)
                            || !holds_only_other_work(commits, audit),
                    ),
                };
                audit.committed |= by_worker == Some(true);
                by_others.extend(commits.paths.iter().filter(|_| by_worker == Some(false)));
            }
            (since, head_moved) = (at, look.head_moved);
        }
        // A commit that someone has taken back no longer counts.
        audit.committed &= head_moved;
        audit.excused.extend(by_others.into_iter().map(|path| (path.clone(), Excuse::ManagerCommit)));
    }

    fn allows(&self, path: &str) -> bool {
        self.scope.contains(path) && self.bounds.protection(path).is_none()
    }

    /// As a lock file is by its manifest, and not merely for lying in an allowed folder.
    fn is_brought(&self, path: &str) -> bool {
        let files = self.scope.entries().iter().filter(|entry| !entry.ends_with('/') && !entry.contains('*'));
        self.allows(path) && Scope::new(files.cloned()).contains(path)
    }

    fn is_neighbours(&self, path: &str) -> bool {
        self.neighbours.iter().any(|scope| scope.contains(path)) && self.bounds.protection(path).is_none()
    }
}

fn is_mwas(step: &Step) -> bool {
    let path = step.change.path.as_str();
    NOTES.contains(&path) || path.ends_with(STAGED_SUFFIX) || step.look.by_mwa.contains(path)
}

/// Where no hook can tell, a commit is the manager's only if it holds other work and nothing else.
fn holds_only_other_work(commits: &Commits, audit: &Audit) -> bool {
    let is_other_work = |path: &String| {
        !audit.files.contains_key(path) && (audit.excused.contains_key(path) || !commits.fresh.contains(path))
    };
    !commits.paths.is_empty() && commits.paths.iter().all(is_other_work)
}
