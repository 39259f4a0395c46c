//! A loop that is open in a project, and what each of its steps has at hand.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::activity::Activity;
use super::event::Event;
use super::processes::Processes;
use super::state::{LoopState, Skipped};
use crate::features::evidence::Evidence;
use crate::features::list::List;
use crate::round::Engine;
use crate::rules::content::Change;
use crate::store::index::Index;
use crate::store::round::Round;
use crate::store::watch::Watch;
use crate::store::{Project, notes};
use crate::sys::files::{self, Lock};
use crate::sys::{git, private};

/// The watch on the tree during the feature at hand.
pub(super) const WATCH: &str = "loop";

pub struct Loop<'a> {
    pub(super) engine: &'a Engine,
    pub(super) project: &'a Project,
    pub(super) tell: &'a dyn Fn(Event),
    /// Of each recorded command, and of `init.sh`.
    pub(super) limit: Duration,
    pub(super) state: LoopState,
    pub(super) processes: Processes,
    _only_loop: Lock,
}

impl<'a> Loop<'a> {
    /// Refuses what no context could fix, and a second loop.
    pub fn open(
        engine: &'a Engine,
        goal: Option<String>,
        limit: Duration,
        tell: &'a dyn Fn(Event),
    ) -> Result<Self> {
        let project = &engine.project;
        ensure!(project.tree.in_git, "the loop needs git, to commit and undo features; run `git init`");
        let folder = project.create_state()?.join("loop");
        private::create_folder(&folder)?;
        let mut only_loop = files::try_lock(&folder)?;
        if only_loop.is_none() {
            // `mwa status` takes the lock for an instant, to see whether a loop runs.
            std::thread::sleep(Duration::from_millis(50));
            only_loop = files::try_lock(&folder)?;
        }
        let only_loop = only_loop
            .context("another `mwa loop` is running in this project; wait for it, or end it first")?;
        Activity::withdraw(project);
        let mut state = LoopState::load(project)?;
        if state.reached_end {
            let LoopState { contexts, tests, objections, .. } = state;
            state = LoopState { contexts, tests, objections, ..LoopState::default() };
        }
        // A list that a killed context has damaged is put back later, and is no reason to refuse.
        let list = match &state.unjudged {
            Some(unjudged) => unjudged.list()?,
            None => Evidence::load(project).and(List::find(project))?.unwrap_or_else(List::empty),
        };
        if list.features.is_empty() {
            let goal = goal.or(state.goal).with_context(|| {
                format!(
                    "there are no features in {} yet; describe the project in a file, and name it with --goal FILE",
                    List::relative_path(project)
                )
            })?;
            let LoopState { contexts, unjudged, .. } = state;
            state = LoopState { goal: Some(goal), contexts, unjudged, ..LoopState::default() };
        }
        Ok(Self {
            engine,
            project,
            tell,
            limit,
            state,
            processes: Processes::of(project),
            _only_loop: only_loop,
        })
    }

    pub fn needs_initializer(&self) -> bool {
        self.state.goal.is_some()
    }

    /// Whether an earlier context has worked on the job at hand.
    pub fn is_continuing(&self) -> bool {
        self.state.work.is_some() || (self.needs_initializer() && List::path(self.project).exists())
    }

    /// Why the loop took this feature's last pass away.
    pub fn objection(&self, feature: usize) -> Option<&str> {
        self.state.objections.get(&feature).map(|objection| objection.reason.as_str())
    }

    /// The skipped features that still fail.
    pub fn skipped(&self, list: &List) -> Vec<Skipped> {
        let fails = |skipped: &&Skipped| list.get(skipped.feature).is_ok_and(|feature| !feature.passes);
        self.state.skipped.values().filter(fails).cloned().collect()
    }

    pub(super) fn list(&self) -> Result<List> {
        Ok(List::find(self.project)?.unwrap_or_else(List::empty))
    }

    pub(super) fn is_uncommitted(&self) -> bool {
        let status = ["status", "--porcelain", "--", &List::relative_path(self.project), Evidence::PATH];
        git::ask(self.project.root(), &status).is_some_and(|status| !status.is_empty())
    }

    /// The list, its evidence, the ledger and the progress notes are not: they are what was learnt.
    pub(super) fn is_work(&self, path: &str) -> bool {
        path != self.engine.bounds.feature_list && !notes::FILES.contains(&path)
    }

    pub(super) fn put_down(&mut self) -> Result<()> {
        (self.state.work, self.state.tries) = (None, 0);
        self.project.create_state()?;
        self.state.save(self.project)?;
        Watch::remove(self.project, WATCH);
        Ok(())
    }

    /// The latest context's rounds, without those that a person has opened since it began.
    pub(super) fn unjudged_rounds(&self) -> Result<Vec<Round>> {
        let last = Index::load(self.project)?.last_round;
        let mut rounds = Vec::new();
        for id in self.state.unjudged.iter().flat_map(|unjudged| unjudged.last_round + 1..=last) {
            rounds.extend(Round::find(self.project, id)?.filter(|round| round.in_loop));
        }
        Ok(rounds)
    }

    /// What has changed since the last look. The changes that may be the context's own are recorded.
    pub(super) fn look(&self, is_own: impl Fn(&Change) -> bool) -> Result<Vec<Change>> {
        let _lock = self.project.lock()?;
        let mut watch = Watch::load(self.project, WATCH)?;
        let changes = watch.look(self.project)?;
        // An ignored file has a copy only if the rule that hides it came after the watch began.
        let is_in_sight = |it: &Change| !it.is.is_ignored() || it.before.blob().or(it.after.blob()).is_some();
        let is_own = |change: &&Change| self.is_work(&change.path) && is_in_sight(change) && is_own(change);
        watch.record(self.project, &changes.iter().filter(is_own).cloned().collect::<Vec<_>>())?;
        watch.save(self.project, WATCH).map(|()| changes)
    }

    /// A file that is kept of the latest context.
    pub(super) fn kept_file(&self, ending: &str) -> PathBuf {
        self.project.state(&format!("loop/context-{}.{ending}", self.state.contexts))
    }

    pub(super) fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.project.root()).unwrap_or(path)
    }

    pub(super) fn warn(&self, warning: String) {
        (self.tell)(Event::Warning(warning));
    }
}
