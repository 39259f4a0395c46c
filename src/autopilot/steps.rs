//! From one context to the next: choosing its job, running it, and closing it.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use super::event::{Cause, Event, Job, Stop, TRIES};
use super::pilot::Loop;
use super::state::Unjudged;
use super::supervisor::{Ending, Supervisor, last_words};
use crate::features::evidence::Evidence;
use crate::features::list::List;
use crate::session::HEARTBEAT;
use crate::store::index::Index;
use crate::store::round::Round;
use crate::sys::{git, private};

/// Two features that break each other would otherwise take turns for ever.
const REGRESSIONS: u32 = 3;

impl Loop<'_> {
    /// Clears up after a run that was killed, and checks what the list says has passed.
    pub fn resume(&mut self) -> Result<()> {
        self.processes.end_all();
        self.engine.sweep()?;
        self.remember_first_tree()?;
        self.adopt_outside_changes()?;
        self.adopt_committed_list()?;
        self.close()?;
        if self.needs_initializer() {
            return Ok(());
        }
        List::load(self.project)?.order().doubts.into_iter().for_each(|doubt| self.warn(doubt));
        self.check_unproven_passes()?;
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
                    return Ok(Some(Job::Feature(Box::new(feature.clone()))));
                }
                _ => self.put_down()?,
            }
            return self.next();
        }
        let order = list.order();
        for feature in order.ready {
            if self.state.skipped.contains_key(&feature.number) {
                continue;
            }
            if self.state.regressions.get(&feature.number).is_none_or(|count| *count < REGRESSIONS) {
                return Ok(Some(Job::Feature(Box::new(feature.clone()))));
            }
            self.skip(feature, format!("it has regressed {REGRESSIONS} times"), None)?;
        }
        self.state.reached_end = true;
        let reason = match (self.skipped(&list).is_empty(), order.waiting.is_empty()) {
            (true, true) => return Ok(None),
            (true, false) => {
                "every feature that still fails is blocked, or waits for another; see `mwa features next`"
            }
            (false, true) => {
                "every feature that still fails was skipped; run the loop again to give each two more contexts"
            }
            (false, false) => {
                "every feature that still fails was skipped, is blocked, or waits for another; run the loop again to \
                 give each skipped one two more contexts"
            }
        };
        bail!(Stop(Cause::Stuck, reason.into()))
    }

    /// Runs one context, and judges it by what it left.
    pub fn run(&mut self, job: &Job, command: &mut Command, supervisor: &mut Supervisor) -> Result<()> {
        let last_round = self.begin(job)?;
        let log = self.kept_file("log");
        let output = private::create(&log)?.into_parts().0;
        (self.tell)(Event::Began { job, context: self.state.tries + 1, log: &log });
        let mut harness = self.processes.start_harness(command.stdout(output.try_clone()?).stderr(output))?;
        let watched = supervisor.watch(&mut harness, &log, last_round);
        self.processes.interrupt_harness();
        // What an ended harness started stays until the commands have run, since the app may be among it.
        let leftovers = matches!(watched, Ok(Ending::Exited(_))).then_some(harness);
        let changes = self.look(|_| true)?;
        self.note_changes(&changes)?;

        let ending = supervisor.conclude(watched?, &log);
        let failure = match ending {
            Ending::Exited(exit) if exit != 0 => Some(format!("the harness ended with exit {exit}")),
            Ending::TimedOut => Some("the harness passed its time limit".into()),
            _ => None,
        };
        if let Some(failure) = failure {
            if Index::load(self.project)?.last_round == last_round && changes.is_empty() {
                let (words, log) = (last_words(&log), self.relative(&log).display());
                bail!(Stop(
                    Cause::HarnessFailed,
                    format!("{failure} before any work was done; see {log}{words}")
                ));
            }
            self.warn(failure);
        }
        let excuse = supervisor.excuse(&ending);
        self.check_list()?;
        if let Job::Feature(feature) = job {
            self.keep_earlier_proofs(feature.number)?;
            // Work that is only half done may well break what has passed.
            if excuse.is_none() || self.list()?.get(feature.number)?.passes {
                self.verify(&[])?;
            }
        }
        drop(leftovers);
        if let (None, Some(unjudged)) = (&excuse, &mut self.state.unjudged) {
            unjudged.is_a_try = true;
            self.state.tries += 1;
        }
        self.close()?;
        self.check_unproven_passes()?;
        match (job, excuse) {
            (Job::Initialize { .. }, None) => self.after_initializer(&ending, &log),
            (Job::Feature(feature), None) => self.after_feature(feature.number),
            (Job::Feature(feature), _)
                if self.list()?.get(feature.number)?.passes && !self.is_uncommitted() =>
            {
                self.after_feature(feature.number)
            }
            (_, Some(excuse)) => {
                (self.tell)(Event::CutShort(excuse));
                Ok(())
            }
        }
    }

    /// Ends every process that a context left, and checks the list. It is called however the loop ends.
    pub fn close(&mut self) -> Result<()> {
        self.processes.end_all();
        self.engine.sweep()?;
        let checked = self.check_list();
        if checked.as_ref().is_err_and(|error| !error.is::<Stop>()) {
            return checked;
        }
        self.withdraw_weakened()?;
        self.note_new_passes()?;
        let (rounds, broke) = (self.unjudged_rounds()?, self.regressed()?);
        broke.iter().for_each(|feature| *self.state.regressions.entry(*feature).or_default() += 1);
        if self.state.unjudged.as_ref().is_some_and(|unjudged| !unjudged.is_a_try) {
            self.give_attempts_back(&rounds)?;
        }
        if self.state.work.is_some() {
            self.look(|_| self.state.unjudged.is_some())?;
        }
        if let Some(work) = &mut self.state.work {
            work.seen.head = git::head(self.project.root());
            work.rounds.extend(rounds.iter().map(|round| round.id));
            work.broke.extend(broke);
            work.was_guarded |= self.state.unjudged.is_some() && self.project.state(HEARTBEAT).exists();
        }
        self.state.unjudged = None;
        self.state.save(self.project)?;
        checked
    }

    /// Saves how things stand, and returns the number of the last round.
    fn begin(&mut self, job: &Job) -> Result<u64> {
        let last_round = Index::load(self.project)?.last_round;
        self.look(|_| false)?;
        if let Job::Feature(feature) = job {
            self.take_up(feature.number);
        }
        let _ = std::fs::remove_file(self.project.state(HEARTBEAT));
        self.state.unjudged = Some(Unjudged {
            list: List::find(self.project)?.map(|list| list.text().to_owned()),
            list_path: Some(List::relative_path(self.project)),
            evidence: Evidence::load(self.project)?,
            last_round,
            ..Unjudged::default()
        });
        self.state.contexts += 1;
        self.state.save(self.project).map(|()| last_round)
    }

    /// The workers that were cut off with their context have not failed, so they climb no ladder.
    fn give_attempts_back(&self, rounds: &[Round]) -> Result<()> {
        if rounds.is_empty() {
            return Ok(());
        }
        self.engine.change(|index| {
            let mut reported = BTreeSet::new();
            for round in rounds.iter().rev() {
                if round.end.as_ref().is_none_or(|end| end.report.status.is_some()) || round.is_cleared() {
                    reported.insert(round.task);
                } else if let Some(task) =
                    index.task_mut(round.task).filter(|task| !reported.contains(&task.id))
                {
                    task.count.attempts = task.count.attempts.min(round.count.attempts);
                }
            }
            Ok(())
        })
    }

    fn after_initializer(&mut self, ending: &Ending, log: &Path) -> Result<()> {
        let is_spent = self.state.tries >= TRIES;
        if !self.list()?.features.is_empty() && (matches!(ending, Ending::Exited(0)) || is_spent) {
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
        let list = List::load(self.project)?;
        if !list.get(number)?.passes {
            (self.tell)(Event::NotPassed(number));
            return Ok(());
        }
        (self.tell)(Event::Passed(number));
        if self.is_uncommitted() {
            self.warn(format!("{} or its evidence has changes that are not committed", list.name()));
        }
        self.put_down()
    }
}
