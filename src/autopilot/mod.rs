//! `mwa loop`, in no harness's dialect: which context comes next, and what it achieved.

mod activity;
mod judge;
pub mod state;
mod undo;

use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::autopilot::state::{LoopState, Skipped, Unjudged};
use crate::features::Regression;
use crate::features::evidence::Evidence;
use crate::features::list::{Feature, List};
use crate::round::Engine;
use crate::rules::bounds::FEATURE_LIST;
use crate::rules::content::Change;
use crate::store::Project;
use crate::store::index::Index;
use crate::store::round::Round;
use crate::store::watch::Watch;
use crate::sys::files::{self, Lock};
use crate::sys::git;
use crate::sys::mark::Mark;
use crate::sys::process::Group;
use crate::sys::text::{self, one_line, sha256};
pub use activity::activity;

/// The contexts that a feature, or the initializer, gets.
pub const TRIES: u32 = 2;
/// Two features that break each other would otherwise take turns for ever.
const REGRESSIONS: u32 = 3;
/// The watch on the tree, for what a context changes outside any round.
const WATCH: &str = "loop";
const POLL: Duration = Duration::from_secs(1);

pub enum Job {
    Initialize { goal: String },
    Feature(Feature),
}

/// What a person who watches is told.
pub enum Event<'a> {
    Began {
        job: &'a Job,
        context: u32,
        log: &'a Path,
    },
    /// The latest round of the running context, again and again until it has a verdict.
    Round(&'a Round),
    Verifying,
    Regressed(&'a Regression),
    Passed(usize),
    NotPassed(usize),
    Skipped(&'a Skipped),
    Warning(String),
}

/// Why the loop ends before all features pass. It travels as an error.
#[derive(Debug)]
pub struct Stop(pub Cause, pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Stuck,
    ListChanged,
    HeadMoved,
    NoList,
    HarnessFailed,
    MaxSessions,
    Budget,
    Interrupted,
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.1)
    }
}

impl std::error::Error for Stop {}

pub struct Loop<'a> {
    engine: &'a Engine,
    project: &'a Project,
    tell: &'a dyn Fn(Event),
    /// Of each recorded command, and of `init.sh`.
    limit: Duration,
    state: LoopState,
    /// The same for every run in this project, so that one finds what a killed one left.
    mark: Mark,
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
        files::create_folder(&folder)?;
        let only_loop = files::try_lock(&folder)?
            .context("another `mwa loop` is running in this project; wait for it, or end it first")?;
        let mut state = LoopState::load(project)?;
        if state.reached_end {
            state = LoopState { contexts: state.contexts, ..LoopState::default() };
        }
        // A list that a killed context has damaged is put back later, and is no reason to refuse.
        let list = match &state.unjudged {
            Some(unjudged) => unjudged.list()?,
            None => Evidence::load(project).and(List::find(project))?.unwrap_or_else(List::empty),
        };
        if list.features.is_empty() {
            let goal = goal.or(state.goal).with_context(|| {
                format!("there are no features in {FEATURE_LIST} yet; describe the project in a file, and name it with --goal FILE")
            })?;
            state = LoopState {
                goal: Some(goal),
                contexts: state.contexts,
                unjudged: state.unjudged,
                ..LoopState::default()
            };
        }
        let mark = Mark(sha256(project.root().as_os_str().as_encoded_bytes()));
        Ok(Self { engine, project, tell, limit, state, mark, _only_loop: only_loop })
    }

    pub fn needs_initializer(&self) -> bool {
        self.state.goal.is_some()
    }

    /// Clears up after a run that was killed, and checks what the list says has passed.
    pub fn resume(&mut self) -> Result<()> {
        self.mark.end_all();
        self.engine.sweep()?;
        self.adopt_outside_changes()?;
        self.adopt_committed_list()?;
        self.close()?;
        if self.needs_initializer() {
            return Ok(());
        }
        self.verify(&[])?;
        self.close()
    }

    /// `None` when every feature passes.
    pub fn next(&mut self) -> Result<Option<Job>> {
        if let Some(goal) = self.state.goal.clone() {
            return Ok(Some(Job::Initialize { goal }));
        }
        let list = List::load(self.project)?;
        if let Some(work) = self.state.work.clone() {
            match list.get(work.feature) {
                Ok(feature) if !feature.passes && self.state.tries >= TRIES => {
                    self.give_up(feature, &work)?
                }
                // A context that was cut short after its pass has yet to commit.
                Ok(feature) if !feature.passes || self.is_uncommitted() => {
                    return Ok(Some(Job::Feature(feature.clone())));
                }
                _ => self.put_down()?,
            }
            return self.next();
        }
        for feature in list.features.iter().filter(|feature| !feature.passes) {
            if self.state.skipped.contains_key(&feature.number) {
                continue;
            }
            if self.state.regressions.get(&feature.number).is_none_or(|count| *count < REGRESSIONS) {
                return Ok(Some(Job::Feature(feature.clone())));
            }
            self.skip(feature, format!("it has regressed {REGRESSIONS} times"), None)?;
        }
        self.state.reached_end = true;
        if list.passing() < list.features.len() {
            let reason = "every feature that still fails was skipped; run the loop again to give each two more contexts";
            bail!(Stop(Cause::Stuck, reason.into()));
        }
        Ok(None)
    }

    /// Whether an earlier context has worked on the job at hand.
    pub fn is_continuing(&self) -> bool {
        self.state.work.is_some() || (self.needs_initializer() && List::path(self.project).exists())
    }

    /// Runs one context, and judges it by what it left.
    pub fn run(&mut self, job: &Job, command: &mut Command, time_limit: Duration) -> Result<()> {
        let last_round = Index::load(self.project)?.last_round;
        self.look(|_| false)?;
        if let Job::Feature(feature) = job {
            self.take_up(feature.number);
        }
        let list = List::find(self.project)?.map(|list| list.text().to_owned());
        self.state.unjudged = Some(Unjudged { list, evidence: Evidence::load(self.project)?, last_round });
        self.state.contexts += 1;
        self.state.save(self.project)?;

        let log = self.kept_file("log");
        let output = File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        (self.tell)(Event::Began { job, context: self.state.tries + 1, log: &log });
        let group = Group::spawn(self.mark.put_on(command).stdout(output.try_clone()?).stderr(output));
        let mut group = group.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let exit = self.watch(&mut group, last_round, time_limit)?;
        // What an ended harness started stays until the commands have run, since the app may be among it.
        let group = exit.map(|_| group);

        if exit != Some(0) {
            let ending =
                exit.map_or("passed its time limit".into(), |exit| format!("ended with exit {exit}"));
            if Index::load(self.project)?.last_round == last_round && self.look(|_| true)?.is_empty() {
                let (words, log) = (last_words(&log), self.relative(&log));
                let reason =
                    format!("the harness {ending} before any work was done; see {}{words}", log.display());
                bail!(Stop(Cause::HarnessFailed, reason));
            }
            (self.tell)(Event::Warning(format!("the harness {ending}")));
        }
        self.check_list()?;
        if let Job::Feature(feature) = job {
            self.keep_earlier_proofs(feature.number)?;
            self.verify(&[])?;
        }
        drop(group);
        self.state.tries += 1;
        self.close()?;
        match job {
            Job::Initialize { .. } => self.after_initializer(exit == Some(0), &log),
            Job::Feature(feature) => self.after_feature(feature.number),
        }
    }

    /// Ends every process that a context left, and checks the list. It is called however the loop ends.
    pub fn close(&mut self) -> Result<()> {
        self.mark.end_all();
        self.engine.sweep()?;
        let checked = self.check_list();
        if checked.as_ref().is_err_and(|error| !error.is::<Stop>()) {
            return checked;
        }
        let (rounds, broke) = (self.unjudged_rounds()?, self.regressed()?);
        broke.iter().for_each(|feature| *self.state.regressions.entry(*feature).or_default() += 1);
        if self.state.work.is_some() {
            self.look(|_| self.state.unjudged.is_some())?;
        }
        if let Some(work) = &mut self.state.work {
            work.seen.head = git::head(self.project.root());
            work.rounds.extend(rounds.iter().map(|round| round.id));
            work.broke.extend(broke);
        }
        self.state.unjudged = None;
        self.state.save(self.project)?;
        checked
    }

    /// The skipped features that still fail.
    pub fn skipped(&self, list: &List) -> Vec<Skipped> {
        let fails = |skipped: &&Skipped| list.get(skipped.feature).is_ok_and(|feature| !feature.passes);
        self.state.skipped.values().filter(fails).cloned().collect()
    }

    fn watch(&self, group: &mut Group, mut judged: u64, time_limit: Duration) -> Result<Option<i32>> {
        let start = Instant::now();
        loop {
            let exit = group.wait(POLL)?;
            while let Ok(Some(round)) = Round::find(self.project, judged + 1) {
                (self.tell)(Event::Round(&round));
                if round.end.is_none() {
                    break;
                }
                judged += 1;
            }
            if exit.is_some() || start.elapsed() >= time_limit {
                return Ok(exit);
            }
        }
    }

    fn after_initializer(&mut self, ended_well: bool, log: &Path) -> Result<()> {
        let has_list = List::find(self.project)?.is_some_and(|list| !list.features.is_empty());
        let is_spent = self.state.tries >= TRIES;
        if has_list && (ended_well || is_spent) {
            self.state.goal = None;
            self.put_down()
        } else if is_spent {
            self.put_down()?;
            let reason = format!(
                "the initializer made no feature list in {TRIES} contexts; see {}",
                self.relative(log).display()
            );
            bail!(Stop(Cause::NoList, reason + &last_words(log)))
        } else {
            Ok(())
        }
    }

    fn after_feature(&mut self, number: usize) -> Result<()> {
        if !List::load(self.project)?.get(number)?.passes {
            (self.tell)(Event::NotPassed(number));
            return Ok(());
        }
        (self.tell)(Event::Passed(number));
        if self.is_uncommitted() {
            (self.tell)(Event::Warning(format!(
                "{FEATURE_LIST} or its evidence has changes that are not committed"
            )));
        }
        self.put_down()
    }

    fn is_uncommitted(&self) -> bool {
        git::ask(self.project.root(), &["status", "--porcelain", "--", FEATURE_LIST, ".mwa/evidence.json"])
            .is_some_and(|status| !status.is_empty())
    }

    fn put_down(&mut self) -> Result<()> {
        (self.state.work, self.state.tries) = (None, 0);
        self.project.create_state()?;
        self.state.save(self.project)?;
        Watch::remove(self.project, WATCH);
        Ok(())
    }

    /// The latest context's rounds, without those that a person has opened since it began.
    fn unjudged_rounds(&self) -> Result<Vec<Round>> {
        let last = Index::load(self.project)?.last_round;
        let mut rounds = Vec::new();
        for id in self.state.unjudged.iter().flat_map(|unjudged| unjudged.last_round + 1..=last) {
            rounds.extend(Round::find(self.project, id)?.filter(|round| round.in_loop));
        }
        Ok(rounds)
    }

    /// What has changed since the last look. The changes that are the context's own are recorded.
    fn look(&self, is_own: impl Fn(&Change) -> bool) -> Result<Vec<Change>> {
        let _lock = self.project.lock()?;
        let mut watch = Watch::load(self.project, WATCH)?;
        let changes = watch.look(self.project)?;
        let own: Vec<Change> = changes
            .iter()
            .filter(|change| self.is_work(&change.path) && !change.is.is_ignored() && is_own(change))
            .cloned()
            .collect();
        watch.record(self.project, &own)?;
        watch.save(self.project, WATCH).map(|()| changes)
    }

    /// A file that is kept of the latest context.
    fn kept_file(&self, ending: &str) -> PathBuf {
        self.project.state(&format!("loop/context-{}.{ending}", self.state.contexts))
    }

    fn relative<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.project.root()).unwrap_or(path)
    }
}

/// The end of a log, as indented lines.
fn last_words(log: &Path) -> String {
    let log = text::lossy(&std::fs::read(log).unwrap_or_default());
    let log = anstream::adapter::strip_str(&log).to_string();
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(4)..]
        .iter()
        .map(|line| format!("\n  | {}", one_line(line, 300)))
        .collect()
}
