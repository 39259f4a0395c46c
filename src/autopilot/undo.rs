//! Giving up a feature: its changes are saved and undone, and nobody else's are.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::{Cause, Event, Loop, Stop, TRIES};
use crate::autopilot::state::{Skipped, Work};
use crate::features::list::Feature;
use crate::round::Undone;
use crate::round::close::MWA_FILES;
use crate::rules::bounds::FEATURE_LIST;
use crate::rules::verdict;
use crate::store::progress;
use crate::store::round::{Resolution, Round};
use crate::store::snapshot::{Change, Snapshot};
use crate::sys::git;
use crate::sys::text::one_line;

impl Loop<'_> {
    /// Makes this the feature at hand, unless it is already.
    pub(super) fn take_up(&mut self, feature: usize, now: &Snapshot) -> Result<()> {
        match &mut self.state.work {
            Some(work) => work.seen = now.clone(),
            None => {
                self.state.work = Some(Work {
                    feature,
                    baseline: now.clone(),
                    ignored: self.store.ignored()?.into_iter().collect(),
                    branches: git::branch_tips(self.project.root()),
                    earlier_commits: Vec::new(),
                    seen: now.clone(),
                    rounds: Vec::new(),
                    broke: BTreeSet::new(),
                });
            }
        }
        Ok(())
    }

    /// What changed while no loop ran is a person's, so it joins the baseline. After a kill, only the
    /// rounds can tell which of it was the context's.
    pub(super) fn adopt_outside_changes(&mut self) -> Result<()> {
        let Some(mut work) = self.state.work.clone() else { return Ok(()) };
        if !self.store.exists() {
            return self.put_down();
        }
        let rounds = self.unjudged_rounds()?;
        let is_outside = |change: &Change| {
            !rounds
                .iter()
                .filter_map(Round::audit)
                .any(|audit| audit.left.get(&change.path) == Some(&change.after))
        };
        let now = self.snapshot()?;
        let mut outside = self.store.between(&work.seen, &now)?;
        outside.retain(is_outside);
        let committed = self.store.changes(work.seen.head.as_deref(), now.head.as_deref())?;
        if committed.iter().any(|change| is_work(&change.path) && is_outside(change)) {
            if let Some(last) =
                work.seen.head.clone().filter(|last| self.has_only_own_commits(&work, Some(last)))
            {
                work.earlier_commits.push((work.baseline.head.take(), last));
            }
            work.baseline.head.clone_from(&now.head);
            outside.extend(committed);
        }
        let mut shared = self.store.between(&work.baseline, &work.seen)?;
        shared.retain(|own| is_work(&own.path) && outside.iter().any(|change| change.path == own.path));
        let what = format!("changed by feature {} and by you, so never undone", work.feature);
        self.name(&what, shared.iter().map(|change| &change.path));

        work.baseline.tree = self.store.graft(&work.baseline, &now, &outside)?;
        work.ignored.extend(self.store.ignored()?);
        self.state.work = Some(work);
        Ok(())
    }

    /// False after a context has switched branches, merged, pulled, pushed or rewritten history.
    fn has_only_own_commits(&self, work: &Work, head: Option<&str>) -> bool {
        git::only_adds(self.project.root(), work.baseline.head.as_deref(), head, &work.branches)
    }

    pub(super) fn give_up(&mut self, feature: &Feature, work: &Work) -> Result<()> {
        let reason = format!("it did not pass in {TRIES} contexts");
        if !self.has_only_own_commits(work, git::head(self.project.root()).as_deref()) {
            self.skip(feature, reason, None)?;
            let reason = format!(
                "feature {} cannot be undone, since HEAD has moved by more than its own unpushed commits; \
                 see `git status` and `git reflog`, take out what you do not want, and run the loop again",
                feature.number
            );
            bail!(Stop(Cause::HeadMoved, reason));
        }
        let patch = self.undo(work)?.map(|patch| self.relative(&patch).to_owned());
        self.skip(feature, reason, patch)?;
        // With its changes gone, what it broke may hold again, and what passed on them may not.
        self.verify(&Vec::from_iter(work.broke.iter().copied()))?;
        for broken in &work.broke {
            self.state.regressions.entry(*broken).and_modify(|count| *count = count.saturating_sub(1));
        }
        self.close()
    }

    pub(super) fn skip(&mut self, feature: &Feature, reason: String, patch: Option<PathBuf>) -> Result<()> {
        let (number, description) = (feature.number, one_line(&feature.description, 160));
        let saved = patch
            .as_ref()
            .map(|patch| format!(" Its changes were undone, and saved as {}.", patch.display()));
        let note = format!("The loop skipped feature {number}: {reason}.{}", saved.unwrap_or_default());
        let skipped = Skipped { feature: number, description, reason, patch };
        (self.tell)(Event::Skipped(&skipped));
        self.state.skipped.insert(number, skipped);
        self.put_down()?;
        progress::add(self.project, &note).map(drop)
    }

    fn undo(&self, work: &Work) -> Result<Option<PathBuf>> {
        let was_ignored = |path: &str| {
            work.ignored.contains(path)
                || path.match_indices('/').any(|(end, _)| work.ignored.contains(&path[..=end]))
        };
        let Self { engine, project, store, .. } = self;
        engine.change(|index| {
            for id in work.rounds.iter().filter(|id| index.is_open(**id)).collect::<Vec<_>>() {
                engine.abandon(index, *id)?;
            }
            let (now, mut hidden) = (store.take()?, store.ignored()?);
            let changes = store.between(&work.baseline, &now)?;
            let name = format!("feature-{}", work.feature);
            let undone =
                engine.put_back(store, &work.baseline, &name, |path| is_work(path) && !was_ignored(path))?;

            let mut staged = store.staged_after(false, [])?;
            staged.retain(|staged| {
                is_work(&staged.path)
                    && changes.iter().any(|change| change.path == staged.path && change.after == staged.after)
            });
            store.unstage(&staged)?;
            store.rest();

            self.revert_commits(work, now.head)?;

            for id in &work.rounds {
                let Some(mut round) = Round::find(project, *id)? else { continue };
                engine.resolve(index, &mut round, Resolution::Undone)?;
            }
            let still_ignored = store.ignored()?;
            hidden.retain(|path| !still_ignored.contains(path) && !was_ignored(path));
            self.name("not undone, since no patch holds it", undone.kept.iter().chain(&hidden));
            if let Some(patch) = &undone.patch {
                let folder = Undone::copies(self.relative(patch));
                self.name(
                    &format!("converted by git, so also saved byte for byte in {}", folder.display()),
                    &undone.copied,
                );
            }
            Ok(undone.patch)
        })
    }

    /// Leaves each file that a person's commit has changed since.
    fn revert_commits(&self, work: &Work, head: Option<String>) -> Result<()> {
        let latest = head.map(|head| (work.baseline.head.clone(), head));
        for (from, to) in work.earlier_commits.iter().chain(&latest).rev() {
            let head = git::head(self.project.root()).context("git cannot name HEAD")?;
            let since = self.store.changes(Some(to), Some(&head))?;
            let mut own = self.store.changes(from.as_deref(), Some(to))?;
            own.retain(|own| is_work(&own.path) && !since.iter().any(|change| change.path == own.path));
            if !own.is_empty() {
                let message = format!("Undo feature {}, which did not pass", work.feature);
                self.store.revert(&head, from.as_deref(), &own, &message)?;
            }
        }
        Ok(())
    }

    fn name<'p>(&self, what: &str, paths: impl IntoIterator<Item = &'p String>) {
        if let Some(paths) = verdict::paths(paths) {
            (self.tell)(Event::Warning(format!("{what}: {paths}")));
        }
    }
}

/// The list, its evidence, the ledger and the progress notes are not: they are what was learnt.
fn is_work(path: &str) -> bool {
    path != FEATURE_LIST && !MWA_FILES.contains(&path)
}
