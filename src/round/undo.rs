//! Putting a task's files back. It takes a path only if that is still exactly as the worker left it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::engine::Engine;
use crate::rules::content::Content;
use crate::rules::record::{Excuse, Knowledge, Record, Records};
use crate::rules::{Guarded, Halt, Rule};
use crate::store::index::Index;
use crate::store::repository::Repository;
use crate::store::restore::{self, Reversal};
use crate::store::round::{Resolution, Round};
use crate::store::staging::Staging;
use crate::sys::git;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// What is known or may be taken to be the worker's.
    Known,
    /// Also what changed where no hook could tell who changed it.
    All,
}

/// Why a path is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    EditedSince,
    PassedSince,
    HeadMoved,
    UnknownAuthor,
    NoCopy,
    InTheWay,
}

#[derive(Default)]
pub struct Undone {
    pub restored: Vec<String>,
    /// `None` when there was nothing to put back.
    pub patch: Option<PathBuf>,
    /// Those of `restored` that git converts. Their exact bytes lie beside the patch.
    pub copied: Vec<String>,
    pub kept: BTreeMap<String, Obstacle>,
    /// Ignored files that changed, and of which no copy was made.
    pub ignored: Vec<String>,
    /// A commit holds some of the work, and stays.
    pub committed: bool,
}

impl Obstacle {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::EditedSince => "someone has changed it since the worker did",
            Self::PassedSince => "a later task has passed with it",
            Self::HeadMoved => "it came with a move of HEAD",
            Self::UnknownAuthor => {
                "no hook saw who changed it, and it is neither allowed nor reported; `--all` takes it too"
            }
            Self::NoCopy => "mwa has no copy of what it held",
            Self::InTheWay => "other files are in its place",
        }
    }
}

impl Engine {
    /// Undoes the round's whole task.
    pub fn undo(&self, id: u64, reach: Reach) -> Guarded<Undone> {
        let named = Round::load(&self.project, id)?;
        Ok(self.change(|index| {
            // A later attempt that did not build on this one is other work.
            let latest = if named.resolution() == Some(Resolution::Undone) {
                self.last_undone(index, &named)?
            } else {
                index.latest_attempt(&named)
            };
            let round = self.closed(index, latest)?;
            Halt::split(self.undo_task(index, round, reach, &format!("round-{latest}")))
        })??)
    }

    /// The last of the attempts that were undone together with this one.
    fn last_undone(&self, index: &Index, named: &Round) -> Result<u64> {
        let mut last = named.id;
        for id in named.id + 1..=index.latest_attempt(named) {
            last = Round::find(&self.project, id)?
                .filter(|round| round.follows == Some(last))
                .map_or(last, |round| round.id);
        }
        Ok(last)
    }

    fn undo_task(&self, index: &mut Index, mut round: Round, reach: Reach, name: &str) -> Guarded<Undone> {
        let mut progress = round.end.as_ref().map(|end| end.undo.clone()).unwrap_or_default();
        let mut records = round.records().clone();
        records.retain(|path, _| !progress.done.contains(path));
        let mut undone = Undone::default();
        let reversals = self.plan(&round, &records, reach, &mut undone)?;

        // A run that was cut short has saved the whole patch, and put back some of its paths.
        let pending = progress
            .pending
            .clone()
            .filter(|(patch, paths)| patch.exists() && reversals.iter().all(|it| paths.contains(&it.path)));
        let (patch, paths) = match pending {
            Some((patch, paths)) => (Some(patch), paths),
            None => (
                self.save(name, &reversals, &mut undone)?,
                reversals.iter().map(|it| it.path.clone()).collect(),
            ),
        };
        progress.pending = patch.clone().map(|patch| (patch, paths.clone()));
        if let Some(end) = &mut round.end {
            end.undo = progress.clone();
        }
        round.save(&self.project)?;

        records.retain(|path, _| !undone.kept.contains_key(path));
        self.unstage(&round, &records)?;
        undone.kept.extend(
            restore::put_back(&self.project, &reversals)?.into_iter().map(|path| (path, Obstacle::InTheWay)),
        );
        undone.restored = paths.into_iter().filter(|path| !undone.kept.contains_key(path)).collect();
        undone.patch = patch;
        if let Some(judgement) = round.judgement().filter(|_| round.resolution() != Some(Resolution::Undone))
        {
            let ignored = judgement.audit.excused.iter().filter(|(_, excuse)| **excuse == Excuse::Ignored);
            undone.ignored = ignored.map(|(path, _)| path.clone()).collect();
            undone.committed |= judgement.audit.committed;
        }

        progress.done.extend(records.into_keys().filter(|path| !undone.kept.contains_key(path)));
        round.holds.retain(|path, hold| hold.cleared.is_none() && undone.kept.contains_key(path));
        if let Some(end) = &mut round.end {
            (end.undo.done, end.undo.pending) = (progress.done, None);
        }
        self.mark_undone(index, round)?;
        Ok(undone)
    }

    /// The earlier attempts are undone with it.
    fn mark_undone(&self, index: &mut Index, round: Round) -> Result<()> {
        let mut next = Some(round);
        while let Some(mut round) = next {
            if let Some(end) = &mut round.end {
                end.resolution = Some(Resolution::Undone);
            }
            round.save(&self.project)?;
            index.update(&round);
            next = round.follows.map(|id| Round::find(&self.project, id)).transpose()?.flatten();
        }
        Ok(())
    }

    /// Undoes several tasks, or work that no round recorded, as one. `rounds` are oldest first, and the caller
    /// holds the lock.
    pub fn undo_together(
        &self,
        index: &mut Index,
        rounds: &[u64],
        unrecorded: Records,
        name: &str,
    ) -> Guarded<Undone> {
        let (mut all, mut tasks) = (Round { inherited: unrecorded, ..Round::default() }, Vec::new());
        for id in rounds.iter().filter(|id| Round::path(&self.project, **id).exists()) {
            let round = self.closed(index, *id)?;
            tasks.retain(|earlier: &Round| Some(earlier.id) != round.follows);
            tasks.extend((round.resolution() != Some(Resolution::Undone)).then_some(round));
        }
        for (path, record) in tasks.iter().flat_map(Round::records) {
            let mut joined = record.clone();
            if let Some(earlier) = all.inherited.get(path).filter(|earlier| earlier.left == record.before) {
                (joined.before, joined.staged) = (earlier.before.clone(), earlier.staged.clone());
            }
            all.inherited.insert(path.clone(), joined);
        }
        all.heads = tasks.first().map(|first| first.heads.clone()).unwrap_or_default();
        let mut undone = Undone::default();
        let reversals = self.plan(&all, &all.inherited, Reach::Known, &mut undone)?;
        undone.patch = self.save(name, &reversals, &mut undone)?;
        let mut records = all.inherited.clone();
        records.retain(|path, _| !undone.kept.contains_key(path));
        self.unstage(&all, &records)?;
        undone.kept.extend(
            restore::put_back(&self.project, &reversals)?.into_iter().map(|path| (path, Obstacle::InTheWay)),
        );
        undone.restored = records.into_keys().filter(|path| !undone.kept.contains_key(path)).collect();
        for mut round in tasks {
            round.holds.retain(|path, hold| hold.cleared.is_none() && undone.kept.contains_key(path));
            let paths = round.records().keys().cloned().collect();
            if let Some(end) = &mut round.end {
                end.undo.done = paths;
            }
            self.mark_undone(index, round)?;
        }
        Ok(undone)
    }

    /// What to put back. What is left goes into `undone`.
    fn plan(
        &self,
        round: &Round,
        records: &Records,
        reach: Reach,
        undone: &mut Undone,
    ) -> Guarded<Vec<Reversal>> {
        let moved = self.moved_by_head(round, records, undone)?;
        // A file that took the place of an ignored one may be its only copy.
        let vanished = self.vanished_sizes(round)?;
        let mut reversals = Vec::new();
        for (path, record) in records {
            let found = self.content_of(round, path);
            let is_passed_since = !round.is_cleared()
                && round.holds.get(path).is_some_and(|hold| hold.cleared.as_ref() == Some(&found));
            let size = || {
                self.project
                    .root()
                    .join(crate::sys::paths::to_path(path))
                    .symlink_metadata()
                    .map(|found| found.len())
                    .ok()
            };
            let obstacle = if found == record.before {
                continue;
            } else if found != record.left {
                Obstacle::EditedSince
            } else if moved.contains(path) {
                Obstacle::HeadMoved
            } else if is_passed_since {
                Obstacle::PassedSince
            } else if (record.known_by == Knowledge::Unknown || record.is_in_doubt) && reach == Reach::Known {
                Obstacle::UnknownAuthor
            } else if record.before.is_absent() && size().is_some_and(|size| vanished.contains(&size)) {
                Obstacle::NoCopy
            } else {
                reversals.push(Reversal {
                    path: path.clone(),
                    wanted: record.before.clone(),
                    found: record.left.clone(),
                });
                continue;
            };
            undone.kept.insert(path.clone(), obstacle);
        }
        undone.kept.extend(
            restore::prepare(&self.project, &mut reversals)?.into_iter().map(|path| (path, Obstacle::NoCopy)),
        );
        reversals.retain(|reversal| reversal.wanted != reversal.found);
        Ok(reversals)
    }

    /// The sizes of the files that went during the round, and of which there is no copy.
    fn vanished_sizes(&self, round: &Round) -> Result<BTreeSet<u64>> {
        let (mut sizes, mut next) = (BTreeSet::new(), Some((round.id, round.follows)));
        while let Some((id, follows)) = next {
            let entries = crate::store::journal::read(&self.project, id)?;
            for change in crate::rules::timeline::looks(&entries).flat_map(|look| &look.changes) {
                if let (Content::Noted(stamp), Content::Absent) = (&change.before, &change.after) {
                    sizes.extend(
                        (stamp.size > 0 && !crate::rules::caches::is_cache(&change.path))
                            .then_some(stamp.size),
                    );
                }
            }
            next = follows
                .map(|id| Round::find(&self.project, id))
                .transpose()?
                .flatten()
                .map(|round| (round.id, round.follows));
        }
        Ok(sizes)
    }

    /// The paths that a switch of branch or a rewrite of history has changed. A commit on top only stays.
    fn moved_by_head(
        &self,
        round: &Round,
        records: &Records,
        undone: &mut Undone,
    ) -> Guarded<BTreeSet<String>> {
        let mut moved = BTreeSet::new();
        for (repository, _) in Repository::holding(&self.project, records.keys())
            .into_iter()
            .filter(|(repository, _)| !repository.is_private)
        {
            if let Some(what) = repository.unfinished() {
                return Rule::Unauditable.halt(format!(
                    "A {what} is under way, so nothing was put back. Finish or abort it, then undo."
                ));
            }
            let (Some(then), now) = (round.heads.get(&repository.prefix), git::head(&repository.folder))
            else {
                continue;
            };
            let differences =
                repository.differences(then.commit.as_deref(), now.as_deref()).unwrap_or_default();
            let paths: Vec<String> =
                differences.into_iter().map(|it| it.path).filter(|path| records.contains_key(path)).collect();
            let ask = |arguments: &[&str]| git::ask(&repository.folder, arguments);
            let is_on_top = || {
                let branch = ask(&["symbolic-ref", "-q", "--short", "HEAD"]).unwrap_or("(detached)".into());
                (branch == then.branch
                    || round.id == 0
                    || round.judgement().is_some_and(|judgement| judgement.audit.committed))
                    && then
                        .commit
                        .as_ref()
                        .is_none_or(|commit| ask(&["merge-base", "--is-ancestor", commit, "HEAD"]).is_some())
            };
            if !paths.is_empty() && is_on_top() {
                undone.committed = true;
            } else {
                moved.extend(paths);
            }
        }
        Ok(moved)
    }

    fn save(&self, name: &str, reversals: &[Reversal], undone: &mut Undone) -> Result<Option<PathBuf>> {
        if reversals.is_empty() {
            return Ok(None);
        }
        let (patch, copied) = restore::save(&self.project, name, reversals)
            .context("nothing was put back, since no patch could be saved")?;
        undone.copied = copied;
        Ok(Some(patch))
    }

    /// What the worker staged, as `git mv` does, would otherwise still go into the next commit.
    /// It comes before the files, so that a locked index stops an undo before it has changed anything.
    fn unstage(&self, round: &Round, records: &Records) -> Result<()> {
        for (repository, _) in Repository::holding(&self.project, records.keys())
            .into_iter()
            .filter(|(repository, _)| !repository.is_private)
        {
            let staging = Staging::of_index(&self.project, &repository)?;
            let mut staged = staging.differences()?;
            staged.retain(|difference| records.contains_key(&difference.path));
            let edited = if staged.is_empty() { BTreeSet::new() } else { staging.edited_further()? };
            let wanted = staged.iter().filter_map(|difference| {
                let (path, index) = (&difference.path, &difference.to);
                let Record { before, left, staged, .. } = &records[path];
                let is_workers = index == left
                    || before.is_absent()
                    || round.holds.get(path).is_some_and(|hold| hold.holder(index).is_some())
                    || (!index.is_absent()
                        && !edited.contains(path)
                        && self.content_of(round, path) == *left);
                let wanted = staged.as_ref().unwrap_or(&difference.from);
                (is_workers && wanted != index).then_some((path.as_str(), wanted))
            });
            let wanted: Vec<(&str, &Content)> = wanted.collect();
            let lock = repository.git_folder.join("index.lock");
            ensure!(
                wanted.is_empty() || !lock.exists(),
                "nothing was put back, since {} exists; wait for git to end, or remove that file, and undo again",
                lock.display()
            );
            repository.stage(repository.git(), wanted)?;
        }
        Ok(())
    }
}
