//! Putting a task's files back. Nothing is overwritten before it is saved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Engine;
use crate::rules::audit::Audit;
use crate::rules::caches::is_cache;
use crate::store::index::Index;
use crate::store::round::{Resolution, Round};
use crate::store::snapshot::{Change, Snapshot, Store};
use crate::sys::files;

#[derive(Default)]
pub struct Undone {
    pub restored: Vec<String>,
    /// `None` when there was nothing to put back.
    pub patch: Option<PathBuf>,
    /// Those of `restored` that git converts. Their exact bytes are in [`Undone::copies`].
    pub copied: Vec<String>,
    /// Nested repositories, and paths where something lies that no patch holds.
    pub kept: Vec<String>,
    /// Allowed Files that git ignores, so that nothing is known of them.
    pub ignored: Vec<String>,
    /// Those of `restored` that had changed again since the verdict.
    pub edited_since: Vec<String>,
    /// A commit holds some of the work, and stays.
    pub committed: bool,
}

impl Undone {
    /// The folder beside a patch for what it cannot hold.
    pub fn copies(patch: &Path) -> PathBuf {
        patch.with_extension("files")
    }
}

impl Engine {
    /// Puts the files of the round's task back as they were before its first attempt.
    pub fn undo(&self, id: u64) -> Result<Undone> {
        // Otherwise a second undo would take away whatever was done to these files since the first.
        let is_undone = |round: &Round| round.resolution() == Some(Resolution::Undone);
        let named = Round::load(&self.project, id)?;
        if is_undone(&named) {
            return Ok(Undone::default());
        }
        self.change(|index| {
            let round = self.closed(index, index.latest_attempt(&named))?;
            if is_undone(&round) { Ok(Undone::default()) } else { self.undo_task(index, round) }
        })
    }

    fn undo_task(&self, index: &mut Index, mut round: Round) -> Result<Undone> {
        let (id, store) = (round.id, self.project.snapshots(round.task));
        let (baseline, audit) = round.baseline.as_ref().zip(round.audit()).with_context(|| {
            format!("round {id} ran outside git, so it has no snapshot; it is closed, but put its files back by hand")
        })?;
        ensure!(
            store.exists(),
            "the snapshot of round {id} is too old, and is gone; put its files back with git"
        );

        let now = store.take()?;
        let commits = store.changes(baseline.head.as_deref(), now.head.as_deref())?;
        let mut changes = store.between(baseline, &now)?;
        changes.retain(|change| audit.left.contains_key(&change.path));
        let mut undone = self.revert(&store, baseline, &now, &format!("round-{id}"), &changes)?;
        let restored: BTreeSet<&String> = undone.restored.iter().collect();
        let edited = changes.iter().filter(|change| audit.left[&change.path] != change.after);
        undone.edited_since =
            edited.map(|change| change.path.clone()).filter(|path| restored.contains(path)).collect();
        undone.committed = audit.committed || commits.iter().any(|change| restored.contains(&change.path));
        undone.ignored = store.ignored()?;
        undone
            .ignored
            .retain(|path| round.packet.scope.reaches_into(path.trim_end_matches('/')) && !is_cache(path));
        unstage(&store, audit, &changes)?;
        store.rest();

        // The earlier attempts are undone with it.
        loop {
            self.resolve(index, &mut round, Resolution::Undone)?;
            match round.follows.map(|id| Round::find(&self.project, id)).transpose()?.flatten() {
                Some(previous) => round = previous,
                None => return Ok(undone),
            }
        }
    }

    /// Gives the chosen files the content that they have in `baseline`, after saving what they hold now
    /// as a patch. The caller holds the lock.
    pub fn put_back(
        &self,
        store: &Store,
        baseline: &Snapshot,
        name: &str,
        chosen: impl Fn(&str) -> bool,
    ) -> Result<Undone> {
        let now = store.take()?;
        let mut changes = store.between(baseline, &now)?;
        changes.retain(|change| chosen(&change.path));
        self.revert(store, baseline, &now, name, &changes)
    }

    fn revert(
        &self,
        store: &Store,
        baseline: &Snapshot,
        now: &Snapshot,
        name: &str,
        changes: &[Change],
    ) -> Result<Undone> {
        let (mut kept, files): (Vec<Change>, Vec<Change>) =
            changes.iter().cloned().partition(Change::is_repository);
        let mut undone = Undone::default();
        if !files.is_empty() {
            let path = self.free_patch_path(name)?;
            let patch = store.patch(baseline, now, &files).context(
                "nothing was put back, since no patch could be saved; if `git gc` has pruned earlier content, put the files back by hand",
            )?;
            files::replace(&path, &patch)?;
            files::sync(&path)?;
            undone.copied = store.copy_converted(&files, &Undone::copies(&path))?;
            undone.patch = Some(path);
            kept.extend(store.restore(baseline, &files)?);
        }
        undone.restored =
            files.into_iter().filter(|file| !kept.contains(file)).map(|file| file.path).collect();
        undone.kept = kept.into_iter().map(|change| change.path).collect();
        Ok(undone)
    }

    fn free_patch_path(&self, name: &str) -> Result<PathBuf> {
        let suffixes = std::iter::once(String::new()).chain((2u32..).map(|number| format!("-{number}")));
        let mut paths = suffixes.map(|suffix| self.project.state(&format!("undone/{name}{suffix}.patch")));
        paths.find(|path| !path.exists()).context("no free name for the patch")
    }
}

/// What the worker staged, as `git mv` does, would otherwise still go into the next commit.
fn unstage(store: &Store, audit: &Audit, changes: &[Change]) -> Result<()> {
    let undone: BTreeSet<&String> = changes.iter().map(|change| &change.path).collect();
    let created: BTreeSet<&String> =
        changes.iter().filter(|change| change.before.is_none()).map(|change| &change.path).collect();
    let mut staged = store.staged_after(false, [])?;
    staged.retain(|Change { path, after, .. }| {
        undone.contains(path) && (audit.left[path] == *after || (created.contains(path) && after.is_some()))
    });
    store.unstage(&staged)
}
