//! Opening a round.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::Engine;
use crate::rules::ladder::{self, Count, Hand, Task};
use crate::rules::packet::{Accepted, Packet};
use crate::rules::{Guarded, Halt, Rule};
use crate::store::index::{Index, Open};
use crate::store::journal;
use crate::store::ledger::Ledger;
use crate::store::round::{Origin, Resolution, Round};
use crate::store::snapshot::Snapshot;
use crate::sys::process;

/// After this long without a sign of life, a round no longer holds its files against another.
const IDLE: Duration = Duration::from_secs(30 * 60);
/// The same for a delegation whose worker never started, as when the user declined it.
const NEVER_STARTED: Duration = Duration::from_secs(30);

pub struct Request<'a> {
    /// A packet; or, where the origin names a thread, any message to that worker.
    pub text: &'a str,
    pub cwd: &'a Path,
    pub origin: Option<Origin>,
    /// A person resets the task's count, and ends open rounds on the same files.
    pub force: bool,
}

/// A packet that holds by itself, and the round that its worker last had.
pub struct Draft {
    pub accepted: Accepted,
    resumed: Option<Round>,
    /// It comes from a context that `mwa loop` started for a feature.
    pub in_loop: bool,
}

impl<'a> Request<'a> {
    pub fn delegated(text: &'a str, cwd: &'a Path, origin: Origin) -> Self {
        Self { text, cwd, origin: Some(origin), force: false }
    }
}

impl Engine {
    pub fn draft(&self, request: &Request) -> Guarded<Draft> {
        let resumed = match request.origin.as_ref().and_then(|origin| origin.thread.as_deref()) {
            Some(thread) => Some(self.last_round_of(thread)?.ok_or_else(|| {
                Rule::Overlap.refusal("That is none of your workers. Use the id from its result, or give a packet to a new worker.")
            })?),
            None => None,
        };
        let accepted = match &resumed {
            Some(round) => round.packet.amend(request.text, request.cwd, &self.bounds)?,
            None => Packet::read(request.text, request.cwd, &self.bounds)?,
        };
        let words: Vec<&str> = accepted
            .packet
            .verify
            .iter()
            .chain(&accepted.packet.commands)
            .flat_map(|line| line.split_whitespace())
            .collect();
        if words.windows(3).any(|words| words[0].ends_with("mwa") && words[1..] == ["round", "accept"]) {
            return Rule::Overlap
                .halt("`mwa round accept` is for people only. Take it out of the packet, and ask the user.");
        }
        Ok(Draft { accepted, resumed, in_loop: false })
    }

    pub fn open(&self, request: &Request, draft: Draft) -> Guarded<Round> {
        Ok(self.change(|index| Halt::split(self.begin(index, request, draft)))??)
    }

    /// The latest round of a worker's thread, if its task is still known.
    pub fn last_round_of(&self, thread: &str) -> Result<Option<Round>> {
        let round = Index::load(&self.project)?.tasks.iter().find_map(|task| task.round_of(thread));
        round.map_or(Ok(None), |id| Round::find(&self.project, id))
    }

    fn begin(&self, index: &mut Index, request: &Request, draft: Draft) -> Guarded<Round> {
        let Draft { accepted: Accepted { packet, notes }, resumed, in_loop } = draft;
        self.make_way(index, request, &packet)?;

        let idle: Vec<&Task> = index.tasks.iter().filter(|task| !index.is_open(task.last_round)).collect();
        let (task, hand) = match resumed {
            Some(round) => {
                let task = idle.iter().copied().find(|task| task.id == round.task);
                let busy =
                    || Rule::Overlap.refusal("Another worker has this task now. Wait for its verdict.");
                (Some(task.ok_or_else(busy)?), Hand::Resumed { escalated: round.is_escalated() })
            }
            None => (ladder::continued(&idle, &packet), Hand::New),
        };
        let before = task.filter(|_| !request.force).map_or(Count::default(), |task| task.count);
        let count = before.climb(packet.replan.is_some(), hand)?;

        let id = index.last_round + 1;
        let task = task.cloned().unwrap_or(Task { id, ..Task::default() });
        let start = self.project.tree.in_git.then(|| self.project.snapshots(task.id).take()).transpose()?;
        let previous = Round::find(&self.project, task.last_round)?;
        let previous = previous.filter(|previous| is_built_on(previous, start.as_ref()));
        let round = Round {
            id,
            task: task.id,
            attempt: count.attempts + 1,
            started: Timestamp::now(),
            text: request.text.to_owned(),
            notes,
            origin: request.origin.clone(),
            in_loop,
            follows: previous.as_ref().map(|previous| previous.id),
            baseline: previous.and_then(|previous| previous.baseline).or(start.clone()),
            start,
            end: None,
            packet,
        };
        let _ = std::fs::remove_file(journal::path(&self.project, id));
        round.save(&self.project)?;
        if let Some(replan) = round.packet.replan.as_ref().filter(|_| !before.replanned) {
            index.last_note = Ledger::load(&self.project)?.add(id, &[("REPLAN", replan)], index.last_note)?;
        }

        index.begin(Task { count, ..task }, &round);
        Ok(round)
    }

    /// Refuses a packet whose files an open round has, unless nobody is working on that round any more.
    fn make_way(&self, index: &mut Index, request: &Request, packet: &Packet) -> Guarded<()> {
        for open in index.open.clone() {
            let Some(shared) = open.scope.overlap(&packet.scope) else { continue };
            if request.force || self.is_abandoned(&open, request.origin.as_ref()) {
                self.abandon(index, open.round)?;
                continue;
            }
            let round = open.round;
            let fix = match open.origin {
                Some(_) => format!(
                    "Wait for its verdict, or choose other files. If its worker has stopped, run `mwa round verify {round}`."
                ),
                None => format!(
                    "End it with `mwa round finish --round {round}` or `mwa round undo {round}`, or choose other files."
                ),
            };
            return Rule::Overlap.halt(format!(
                "Allowed Files overlap round {round}, which is still open, in {shared}. {fix}"
            ));
        }
        Ok(())
    }

    fn is_abandoned(&self, open: &Open, newcomer: Option<&Origin>) -> bool {
        let written = [journal::path(&self.project, open.round), Round::path(&self.project, open.round)];
        let idle =
            written.iter().filter_map(|path| path.metadata().ok()?.modified().ok()?.elapsed().ok()).min();
        let idle = idle.unwrap_or_default();
        idle > IDLE
            || open.origin.as_ref().is_some_and(|origin| {
                let is_elsewhere = newcomer.is_none_or(|newcomer| newcomer.session != origin.session);
                let never_started = origin.thread.is_none() && (is_elsewhere || idle > NEVER_STARTED);
                never_started || (is_elsewhere && has_died(origin))
            })
    }

    /// A person has written to the manager, which starts every task's count anew.
    pub fn reset_counts(&self) -> Result<()> {
        if Index::load(&self.project)?.tasks.iter().all(|task| task.count == Count::default()) {
            return Ok(());
        }
        self.change(|index| {
            index.tasks.iter_mut().for_each(|task| task.count = Count::default());
            Ok(())
        })
    }

    /// Closes the rounds whose harness has died.
    pub fn sweep(&self) -> Result<()> {
        let dead = |index: &Index| index.open_where(has_died);
        if dead(&Index::load(&self.project)?).is_none() {
            return Ok(());
        }
        self.change(|index| {
            while let Some(round) = dead(index) {
                self.abandon(index, round)?;
            }
            Ok(())
        })
    }
}

/// Whether the work of the previous attempt still waits in the tree, of which `now` is a snapshot.
fn is_built_on(previous: &Round, now: Option<&Snapshot>) -> bool {
    let left_work = previous.audit().is_some_and(|audit| !audit.left.is_empty());
    let head_moved = previous.start.as_ref().map(|then| &then.head) != now.map(|now| &now.head);
    let committed = previous.passed() && head_moved;
    left_work && !committed && previous.resolution() != Some(Resolution::Undone)
}

fn has_died(origin: &Origin) -> bool {
    origin.pid.is_some_and(|pid| !process::is_alive(pid))
}
