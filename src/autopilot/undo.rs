//! Giving up a feature: its changes are saved and undone, and nobody else's are.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};

use super::event::{Cause, Event, Stop, TRIES};
use super::pilot::{Loop, WATCH};
use super::state::{Position, Skipped, Work};
use crate::features::evidence::Evidence;
use crate::features::list::Feature;
use crate::round::Undone;
use crate::rules::{Halt, verdict};
use crate::store::progress;
use crate::store::repository::{Difference, Repository};
use crate::store::restore::copies_of;
use crate::store::watch::Watch;
use crate::sys::git;
use crate::sys::text::one_line;

impl Loop<'_> {
    /// Makes this the feature at hand, unless it is already.
    pub(super) fn take_up(&mut self, feature: usize) {
        let (root, now) = (self.project.root(), Position { head: git::head(self.project.root()) });
        let work = self.state.work.get_or_insert_with(|| Work {
            feature,
            baseline: now.clone(),
            branches: git::branch_tips(root),
            ..Work::default()
        });
        work.seen = now;
    }

    /// What changed while no loop ran is a person's. After a kill, only the rounds can tell which of it was
    /// the context's.
    pub(super) fn adopt_outside_changes(&mut self) -> Result<()> {
        if self.state.work.is_some() {
            let changes = self.look(|_| false)?;
            self.note_changes(&changes)?;
        }
        let Some(mut work) = self.state.work.clone() else { return Ok(()) };
        let (rounds, head) = (self.unjudged_rounds()?, git::head(self.project.root()));
        let is_outside = |Difference { path, to, .. }: &Difference| {
            self.is_work(path)
                && !rounds
                    .iter()
                    .any(|round| round.records().get(path).is_some_and(|record| record.left == *to))
        };
        if self.repository()?.differences(work.seen.head.as_deref(), head.as_deref())?.iter().any(is_outside)
        {
            if let Some(last) =
                work.seen.head.clone().filter(|last| self.has_only_own_commits(&work, Some(last)))
            {
                work.earlier_commits.push((work.baseline.head.take(), last));
            }
            work.baseline.head = head;
        }
        self.state.work = Some(work);
        Ok(())
    }

    /// False after a context has switched branches, merged, pulled, pushed or rewritten history.
    fn has_only_own_commits(&self, work: &Work, head: Option<&str>) -> bool {
        git::only_adds(self.project.root(), work.baseline.head.as_deref(), head, &work.branches)
    }

    pub(super) fn give_up(&mut self, feature: &Feature, work: &Work) -> Result<()> {
        let objection = self.objection(feature.number).map(|objection| format!(": {objection}"));
        let reason = format!("it did not pass in {TRIES} contexts{}", objection.unwrap_or_default());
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
        let evidence = Evidence::load(self.project)?;
        let is_sound = |number: &usize| {
            let objected = self.state.objections.get(number).zip(evidence.features.get(number));
            objected.is_none_or(|(objection, proof)| !self.is_still_weakened(objection, proof))
        };
        let sound: Vec<usize> = work.broke.iter().copied().filter(is_sound).collect();
        self.verify(&sound)?;
        self.state.objections.retain(|number, _| !sound.contains(number));
        for broken in &work.broke {
            self.state.regressions.entry(*broken).and_modify(|count| *count = count.saturating_sub(1));
        }
        self.close()
    }

    pub(super) fn skip(&mut self, feature: &Feature, reason: String, patch: Option<PathBuf>) -> Result<()> {
        let (number, description) = (feature.number, one_line(&feature.label(), 160));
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

    /// Where hooks or rounds say what the worker changed, only that goes. With neither, all that changed in its
    /// contexts does.
    fn undo(&self, work: &Work) -> Result<Option<PathBuf>> {
        self.engine.change(|index| {
            let changed = Watch::load(self.project, WATCH)?.files;
            let can_tell = work.was_guarded || !work.rounds.is_empty();
            let unrecorded = if can_tell { Default::default() } else { changed.clone() };
            let undone = self.engine.undo_together(
                index,
                &work.rounds,
                unrecorded,
                &format!("feature-{}", work.feature),
            );
            let Undone { restored, patch, copied, kept, .. } =
                Halt::split(undone)?.map_err(|refusal| anyhow!("{refusal}"))?;
            // With nothing to tell by, its commits also give back the person's files that they swept up.
            let is_swept_up = |path: &String| !can_tell && self.is_work(path) && !kept.contains_key(path);
            self.revert_commits(work, |path| restored.contains(path) || is_swept_up(path))?;
            for obstacle in kept.values().collect::<BTreeSet<_>>() {
                let paths = kept.iter().filter(|(_, other)| *other == obstacle).map(|(path, _)| path);
                self.name(&format!("not undone ({})", obstacle.explanation()), paths);
            }
            let others = changed.iter().filter(|(path, record)| {
                can_tell
                    && record.left != record.before
                    && !restored.contains(path)
                    && !kept.contains_key(*path)
            });
            self.name(
                "left as it is, since none of the feature's rounds changed it",
                others.map(|(path, _)| path),
            );
            if let Some(patch) = &patch {
                let folder = copies_of(self.relative(patch));
                self.name(
                    &format!("converted by git, so also saved byte for byte in {}", folder.display()),
                    &copied,
                );
            }
            Ok(patch)
        })
    }

    /// Adds a commit that takes the undone files out of the feature's commits. It leaves each file that a
    /// person's commit has changed since, and what the user has staged stays out of it.
    fn revert_commits(&self, work: &Work, is_undone: impl Fn(&String) -> bool) -> Result<()> {
        let (repository, root) = (self.repository()?, self.project.root());
        let latest = git::head(root).map(|head| (work.baseline.head.clone(), head));
        for (from, to) in work.earlier_commits.iter().chain(&latest).rev() {
            let head = git::head(root).context("git cannot name HEAD")?;
            let since = repository.differences(Some(to), Some(&head))?;
            let mut own = repository.differences(from.as_deref(), Some(to))?;
            own.retain(|own| is_undone(&own.path) && !since.iter().any(|change| change.path == own.path));
            if own.is_empty() {
                continue;
            }
            let (scratch, message) = (
                self.project.scratch("revert")?,
                format!("Undo feature {}, which did not pass", work.feature),
            );
            let on_copy = || {
                let mut git = repository.git();
                git.env("GIT_INDEX_FILE", scratch.path().join("index"));
                git
            };
            let entries = || own.iter().map(|own| (own.path.as_str(), &own.from));
            git::output(on_copy().args(["read-tree", &head]))?;
            repository.stage(on_copy(), entries())?;
            let tree = git::line(on_copy().arg("write-tree"))?;
            let commit =
                git::line(repository.git().args(["commit-tree", "-p", &head, "-m", &message, &tree]))?;
            git::output(repository.git().args(["update-ref", "-m", &message, "HEAD", &commit, &head]))?;
            repository.stage(repository.git(), entries())?;
        }
        Ok(())
    }

    fn repository(&self) -> Result<Repository> {
        Repository::at(self.project, "").context("the project has no repository")
    }

    fn name<'p>(&self, what: &str, paths: impl IntoIterator<Item = &'p String>) {
        if let Some(paths) = verdict::paths(paths) {
            self.warn(format!("{what}: {paths}"));
        }
    }
}
