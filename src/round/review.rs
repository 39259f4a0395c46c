//! Judging a round anew, by the manager's own run or by a person's word.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Engine;
use super::advice::next_step;
use super::close::MWA_FILES;
use crate::rules::audit::Audit;
use crate::rules::report::Status;
use crate::rules::verdict::{self, Judgement, Run};
use crate::store::index::Index;
use crate::store::round::{Resolution, Round};
use crate::store::snapshot::Snapshot;

impl Engine {
    /// The manager's own run. It judges a closed round anew; an open one keeps going, unless `ends_it`.
    pub fn verify(&self, id: u64, ends_it: bool, limit: Duration) -> Result<(Round, Vec<Run>)> {
        let round = self.standing(id, "verify")?;
        if ends_it {
            self.change(|index| self.closed(index, id))?;
        }
        let before = {
            let _lock = self.project.lock()?;
            self.look_again(&round)?
        };
        let runs = self.run_verify(&round.packet, limit, || Ok(()))?;
        Ok((self.change(|index| self.review(index, id, before.as_ref(), &runs))?, runs))
    }

    fn review(&self, index: &mut Index, id: u64, before: Option<&Snapshot>, runs: &[Run]) -> Result<Round> {
        let mut round = self.standing(id, "verify")?;
        let (now, mut audit) = (self.look_again(&round)?, round.audit().cloned());
        let mut created = BTreeSet::new();
        if let (Some(before), Some(now)) = (before, &now) {
            let changes = self.project.snapshots(round.task).between(before, now)?.into_iter();
            created.extend(changes.filter(|change| change.before.is_none()).map(|change| change.path));
        }
        index.add_byproducts(created);
        if index.is_open(id) {
            return Ok(round);
        }
        if let (Some(audit), Some(before)) = (&mut audit, before) {
            self.bring_up_to_date(&round, audit, before)?;
        }
        // The manager vouches for a worker that gave no report, but not for one that says it is not done.
        let status = round.end.as_ref().and_then(|end| end.report.status).unwrap_or(Status::Done);
        let verdict = verdict::decide(Some(status), audit.as_ref(), runs);
        let count = index.task_mut(round.task).map(|task| task.count).unwrap_or_default();
        let next = next_step(&round, verdict, audit.as_ref(), runs, count);
        if let Some(end) = &mut round.end {
            end.review =
                Some(Judgement { verdict, audit, verify: runs.to_vec(), differences: Vec::new(), next });
        }
        round.save(&self.project)?;
        if round.resolution().is_none() {
            index.hold(&round);
            if let Some(task) = index.task_mut(round.task) {
                task.passed = round.passed();
            }
        }
        Ok(round)
    }

    /// `None` where the task's snapshots are gone. The caller holds the lock.
    fn look_again(&self, round: &Round) -> Result<Option<Snapshot>> {
        let store = self.project.snapshots(round.task);
        let now = store.exists().then(|| store.take()).transpose()?;
        store.rest();
        Ok(now)
    }

    /// A commit, or a change outside the scope, that someone has taken back no longer counts against the round.
    fn bring_up_to_date(&self, round: &Round, audit: &mut Audit, now: &Snapshot) -> Result<()> {
        let (Some(baseline), Some(start)) = (&round.baseline, &round.start) else { return Ok(()) };
        let changes = self.project.snapshots(round.task).between(baseline, now)?;
        let changed: BTreeSet<String> = changes.into_iter().map(|change| change.path).collect();
        let mut work = audit.left.keys().filter(|path| !audit.out_of_scope.contains(*path)).peekable();
        ensure!(
            work.peek().is_none() || work.any(|path| changed.contains(path)),
            "none of the work of round {0} is in the tree, so its verdict stands; bring it back (`git stash pop`, \
             if it is stashed) and verify again, or run `mwa round undo {0}`",
            round.id
        );
        audit.left.retain(|path, _| !audit.out_of_scope.contains(path) || changed.contains(path));
        audit.out_of_scope.retain(|path| changed.contains(path));
        audit.committed &= now.head != start.head;
        changed.iter().for_each(|path| audit.note_outside(path, &MWA_FILES));
        Ok(())
    }

    /// A person's override: the round's work may be committed, whatever its verdict.
    pub fn accept(&self, id: u64) -> Result<Round> {
        self.standing(id, "accept")?;
        self.change(|index| {
            let mut round = self.closed(index, id)?;
            self.resolve(index, &mut round, Resolution::Accepted)?;
            if let Some(task) = index.task_mut(round.task) {
                task.passed = true;
            }
            Ok(round)
        })
    }

    /// The round, if the work tree can still hold its work: it was not undone, and no later attempt followed it.
    fn standing(&self, id: u64, command: &str) -> Result<Round> {
        let round = Round::load(&self.project, id)?;
        ensure!(
            round.resolution() != Some(Resolution::Undone),
            "round {id} was undone, so there is nothing of it to {command}"
        );
        let latest = Index::load(&self.project)?.latest_attempt(&round);
        ensure!(
            latest == id,
            "round {latest} is a later attempt at this task; run `mwa round {command} {latest}`"
        );
        Ok(round)
    }

    pub fn resolve(&self, index: &mut Index, round: &mut Round, how: Resolution) -> Result<()> {
        if let Some(end) = &mut round.end {
            end.settled = Some(how);
        }
        round.save(&self.project)?;
        index.held.retain(|_, held| held.task != round.task);
        Ok(())
    }

    pub(super) fn closed(&self, index: &mut Index, id: u64) -> Result<Round> {
        let round = Round::load(&self.project, id)?;
        if index.is_open(id) || round.end.is_none() { self.abandon(index, id) } else { Ok(round) }
    }
}
