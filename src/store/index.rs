//! What is current: `.mwa/state/index.json`. Hooks read it on every call, so nothing in it grows with
//! the number of past rounds. It is written last, so a change that was cut short simply happens again.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Project;
use super::round::{Origin, Round};
use super::stored::{self, Stored};
use crate::rules::ladder::{Count, Task};
use crate::rules::packet::Packet;
use crate::rules::scope::Scope;
use crate::store::snapshot::{Change, Content};

pub const WAY_OUT: &str =
    "move that file away, or all of .mwa/state, to go on; your work and the ledger are not affected";

/// Older tasks can no longer be resumed or undone, unless their work is still held.
const KEPT_TASKS: usize = 40;
const KEPT_BYPRODUCTS: usize = 200;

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
    /// What unpassed tasks left, which may not be committed.
    pub held: BTreeMap<String, Held>,
    /// Files that commands created, which later commands may rewrite; where there were too many, their folders.
    pub byproducts: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Open {
    pub round: u64,
    pub scope: Scope,
    pub origin: Option<Origin>,
    /// The scopes of all rounds that were open at the same time.
    pub neighbours: Vec<Scope>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held {
    pub content: Content,
    pub task: u64,
    pub round: u64,
}

impl Stored for Index {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str = WAY_OUT;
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
        let mut holders: BTreeSet<u64> = index.held.values().map(|held| held.round).collect();
        holders.retain(|round| is_stored(*round));
        index.held.retain(|_, held| holders.contains(&held.round));
        Ok(index)
    }

    /// From the stored rounds: the open ones go on, and the counts of attempts start anew.
    fn rebuilt(project: &Project) -> Self {
        let (mut index, ids) = (Self::default(), Round::all_ids(project));
        let rounds = ids.iter().filter_map(|id| Round::find(project, *id).ok().flatten());
        for round in rounds.filter(|round| round.end.is_none()) {
            index.begin(Task { id: round.task, ..Task::default() }, &round);
        }
        Self { last_round: ids.last().copied().unwrap_or(0), ..index }
    }

    pub fn save(&mut self, project: &Project) -> Result<()> {
        let old = self.tasks.len().saturating_sub(KEPT_TASKS);
        let in_use = |task: &Task| {
            self.open.iter().any(|open| open.round == task.last_round)
                || self.held.values().any(|held| held.task == task.id)
        };
        let dropped: Vec<Task> = self.tasks.extract_if(..old, |task| !in_use(task)).collect();
        self.byproducts.drain(..self.byproducts.len().saturating_sub(KEPT_BYPRODUCTS));
        self.unread.drain(..self.unread.len().saturating_sub(KEPT_TASKS));
        stored::save(&project.state("index.json"), self)?;
        dropped.iter().for_each(|task| project.snapshots(task.id).remove());
        Ok(())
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

    /// A new file is none merely for lying in a folder of them.
    pub fn is_byproduct(&self, change: &Change) -> bool {
        let holds = |entry: &String| entry.ends_with('/') && change.path.starts_with(entry);
        self.byproducts.contains(&change.path)
            || (change.before.is_some() && self.byproducts.iter().any(holds))
    }

    /// The latest round of this round's task.
    pub fn latest_attempt(&self, round: &Round) -> u64 {
        self.tasks.iter().find(|task| task.id == round.task).map_or(round.id, |task| task.last_round)
    }

    /// A round has opened, as the latest attempt at `task`.
    pub fn begin(&mut self, task: Task, round: &Round) {
        let Packet { task: title, scope, verify, .. } = round.packet.clone();
        let task = Task { last_round: round.id, title, scope: scope.clone(), verify, passed: false, ..task };
        let neighbours = self.open.iter().map(|open| open.scope.clone()).collect();
        for open in self.open.iter_mut().filter(|open| !open.neighbours.contains(&scope)) {
            open.neighbours.push(scope.clone());
        }
        self.open.push(Open { round: round.id, scope, origin: None, neighbours });
        self.tasks.retain(|other| other.id != task.id);
        self.tasks.push(task);
        self.last_round = round.id;
        self.bind(round);
    }

    /// Takes over the round's origin, which may name its worker's thread by now.
    pub fn bind(&mut self, round: &Round) {
        self.open
            .iter_mut()
            .filter(|open| open.round == round.id)
            .for_each(|open| open.origin.clone_from(&round.origin));
        let thread = round.origin.as_ref().and_then(|origin| origin.thread.clone());
        if let (Some(task), Some(thread)) = (self.task_mut(round.task), thread) {
            task.threads.retain(|(known, _)| *known != thread);
            task.threads.push((thread, round.id));
        }
    }

    /// A round has its verdict, after which its task stands at `count`.
    pub fn end(&mut self, round: &Round, count: Count, byproducts: BTreeSet<String>) {
        self.open.retain(|open| open.round != round.id);
        self.unread.extend(round.origin.clone().map(|origin| (round.id, origin)));
        self.add_byproducts(byproducts);
        self.hold(round);
        if let Some(task) = self.task_mut(round.task) {
            (task.count, task.passed) = (count, round.passed());
        }
    }

    pub fn add_byproducts(&mut self, paths: BTreeSet<String>) {
        let paths = condensed(paths);
        self.byproducts.retain(|path| !paths.contains(path));
        self.byproducts.extend(paths);
    }

    /// Holds what this round left. A PASS releases it instead, and all else in the round's scope.
    pub fn hold(&mut self, round: &Round) {
        self.held.retain(|_, held| held.task != round.task);
        if round.passed() {
            self.held.retain(|path, _| !round.packet.scope.contains(path));
            return;
        }
        for (path, content) in round.audit().iter().flat_map(|audit| &audit.left) {
            self.held
                .insert(path.clone(), Held { content: content.clone(), task: round.task, round: round.id });
        }
    }
}

/// Replaces paths by their folders until they are few enough to keep, or none has a folder above it.
fn condensed(paths: BTreeSet<String>) -> BTreeSet<String> {
    let up = |path: &String| match path.trim_end_matches('/').rsplit_once('/') {
        Some((folder, _)) => format!("{folder}/"),
        None => path.clone(),
    };
    let folders: BTreeSet<String> = paths.iter().map(up).collect();
    if paths.len() <= KEPT_BYPRODUCTS || folders == paths { paths } else { condensed(folders) }
}
