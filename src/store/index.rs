//! What is current: `index.json` in the state. Hooks read it on every call, so nothing in it grows with
//! the number of past rounds. It is written last, so a change that was cut short simply happens again.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::project::Project;
use super::round::{Origin, Round};
use super::stored::{self, Stored};
use crate::rules::content::Change;
use crate::rules::ladder::Task;
use crate::rules::packet::Packet;
use crate::rules::scope::Scope;

/// Older tasks can no longer be resumed or undone, unless their work is still held.
pub const KEPT_TASKS: usize = 40;
const KEPT_LEAVINGS: usize = 200;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Index {
    pub last_round: u64,
    /// So that a ledger number is not given twice, even after its line was deleted.
    pub last_note: u64,
    pub open: Vec<Open>,
    /// Closed rounds whose manager has not had the verdict yet.
    pub unread: Vec<(u64, Origin)>,
    /// Least recently tried first.
    pub tasks: Vec<Task>,
    /// Files that test runs created, which later runs may rewrite; where there were too many, their folders.
    pub leavings: Vec<String>,
    /// The latest snapshot, which spares the next from reading what has not changed.
    pub recent: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Open {
    pub round: u64,
    pub scope: Scope,
    pub origin: Option<Origin>,
    /// The scopes of all rounds that were open at the same time.
    pub neighbours: Vec<Scope>,
}

impl Stored for Index {
    const VERSION: u32 = 2;
    const WAY_OUT: &'static str = stored::STATE_WAY_OUT;
}

impl Index {
    /// Any file of the state may have been moved away, since that is the way out when one is damaged.
    pub fn load(project: &Project) -> Result<Self> {
        let Some(mut index) = stored::load::<Self>(&project.state("index.json"))? else {
            return Ok(Self::rebuilt(project));
        };
        let is_stored = |round: u64| Round::path(project, round).exists();
        index.open.retain(|open| is_stored(open.round));
        index.unread.retain(|(round, _)| is_stored(*round));
        Ok(index)
    }

    /// From the stored rounds: the open ones go on, failed work stays held, and the counts of attempts start anew.
    fn rebuilt(project: &Project) -> Self {
        let (mut index, ids) = (Self::default(), Round::all_ids(project));
        for round in ids.iter().filter_map(|id| Round::find(project, *id).ok().flatten()) {
            index.begin(Task { id: round.task, ..Task::default() }, &round);
            index.update(&round);
            index.open.retain(|open| open.round != round.id || round.end.is_none());
            index.drop_old_tasks();
        }
        Self { last_round: ids.last().copied().unwrap_or(0), ..index }
    }

    pub fn save(&mut self, project: &Project) -> Result<()> {
        self.drop_old_tasks();
        self.leavings.drain(..self.leavings.len().saturating_sub(KEPT_LEAVINGS));
        self.unread.drain(..self.unread.len().saturating_sub(KEPT_TASKS));
        stored::save_privately(&project.state("index.json"), self)
    }

    fn drop_old_tasks(&mut self) {
        let old = self.tasks.len().saturating_sub(KEPT_TASKS);
        let in_use = |task: &Task| task.holds || self.open.iter().any(|open| open.round == task.last_round);
        self.tasks.extract_if(..old, |task| !in_use(task)).for_each(drop);
    }

    pub fn is_open(&self, round: u64) -> bool {
        self.open.iter().any(|open| open.round == round)
    }

    /// The first open round of a harness that `matches`.
    pub fn open_where(&self, matches: impl Fn(&Origin) -> bool) -> Option<u64> {
        self.open.iter().find(|open| open.origin.as_ref().is_some_and(&matches)).map(|open| open.round)
    }

    pub fn task_mut(&mut self, id: u64) -> Option<&mut Task> {
        self.tasks.iter_mut().find(|task| task.id == id)
    }

    /// The latest round of each task that `matches`, oldest first.
    pub fn latest_rounds(&self, project: &Project, matches: impl Fn(&Task) -> bool) -> Result<Vec<Round>> {
        let tasks = self.tasks.iter().filter(|task| matches(task));
        tasks.filter_map(|task| Round::find(project, task.last_round).transpose()).collect()
    }

    /// A new file is none merely for lying in a folder of them.
    pub fn is_leaving(&self, change: &Change) -> bool {
        let holds = |entry: &String| entry.ends_with('/') && change.path.starts_with(entry);
        !change.is.is_tracked()
            && (self.leavings.contains(&change.path)
                || (!change.before.is_absent() && self.leavings.iter().any(holds)))
    }

    /// The latest round of this round's task.
    pub fn latest_attempt(&self, round: &Round) -> u64 {
        self.tasks.iter().find(|task| task.id == round.task).map_or(round.id, |task| task.last_round)
    }

    /// A round has opened, as the latest attempt at `task`.
    pub fn begin(&mut self, task: Task, round: &Round) {
        let neighbours = self.open.iter().map(|open| open.scope.clone()).collect();
        self.open.push(Open { round: round.id, scope: Scope::default(), origin: None, neighbours });
        self.tasks.retain(|other| other.id != task.id);
        self.tasks.push(Task { last_round: round.id, ..task });
        self.last_round = round.id;
        self.update(round);
    }

    /// Takes over what has changed in the latest round of a task: its packet, its worker's thread, its verdict.
    pub fn update(&mut self, round: &Round) {
        let Packet { task: title, scope, verify, .. } = &round.packet;
        let is_open = self.is_open(round.id);
        for open in self.open.iter_mut().filter(|_| is_open) {
            if open.round == round.id {
                (open.origin, open.scope) = (round.origin.clone(), scope.clone());
            } else if !open.neighbours.contains(scope) {
                open.neighbours.push(scope.clone());
            }
        }
        let Some(task) = self.task_mut(round.task).filter(|task| task.last_round == round.id) else { return };
        (task.title, task.scope, task.verify) = (title.clone(), scope.clone(), verify.clone());
        (task.passed, task.holds) = (round.is_cleared(), round.held().next().is_some());
        if let Some(thread) = round.origin.as_ref().and_then(|origin| origin.thread.clone()) {
            task.threads.retain(|(known, _)| *known != thread);
            task.threads.push((thread, round.id));
        }
    }

    pub fn add_leavings(&mut self, paths: BTreeSet<String>) {
        let paths = condensed(paths);
        self.leavings.retain(|path| !paths.contains(path));
        self.leavings.extend(paths);
    }
}

/// Replaces paths by their folders until they are few enough to keep, or none has a folder above it.
fn condensed(paths: BTreeSet<String>) -> BTreeSet<String> {
    let up = |path: &String| match path.trim_end_matches('/').rsplit_once('/') {
        Some((folder, _)) => format!("{folder}/"),
        None => path.clone(),
    };
    let folders: BTreeSet<String> = paths.iter().map(up).collect();
    if paths.len() <= KEPT_LEAVINGS || folders == paths { paths } else { condensed(folders) }
}
