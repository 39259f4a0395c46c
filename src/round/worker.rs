//! The guard's answers to what a worker does in a harness.

use anyhow::Result;

use super::{Action, Call, Engine};
use crate::rules::commands;
use crate::rules::patch::Target;
use crate::rules::report::{Report, Status};
use crate::rules::verdict::RunState;
use crate::rules::{Decision, Guarded, Halt, Rule};
use crate::store::index::Index;
use crate::store::journal::{self, Entry};
use crate::store::round::{Origin, Round};
use crate::sys::process::KEPT_OUTPUT;
use crate::sys::text::one_line;

/// A worker's thread, with its open round if it has one.
pub struct Worker<'a> {
    engine: &'a Engine,
    pub round: Option<Round>,
}

impl Engine {
    pub fn worker<'a>(&'a self, thread: &str) -> Result<Worker<'a>> {
        let open = Index::load(&self.project)?.open_where(|origin| origin.thread.as_deref() == Some(thread));
        Ok(Worker { engine: self, round: open.map(|id| Round::load(&self.project, id)).transpose()? })
    }

    /// The open rounds whose worker has not shown itself yet, oldest first.
    pub fn awaiting_worker(&self) -> Result<Vec<(Origin, Round)>> {
        self.open_rounds(|origin| origin.thread.is_none())
    }

    pub(super) fn open_rounds(&self, matches: impl Fn(&Origin) -> bool) -> Result<Vec<(Origin, Round)>> {
        let open = Index::load(&self.project)?.open.into_iter();
        let open = open.filter_map(|open| Some((open.origin.filter(&matches)?, open.round)));
        open.map(|(origin, id)| Ok((origin, Round::load(&self.project, id)?))).collect()
    }

    /// The newest round that `matches`, of those that are open or were a worker's latest.
    pub fn latest_round(&self, matches: impl Fn(&Origin) -> bool) -> Result<Option<Round>> {
        let index = Index::load(&self.project)?;
        let bound = index.tasks.iter().flat_map(|task| &task.threads).map(|(_, round)| *round);
        let ids: std::collections::BTreeSet<u64> =
            bound.chain(index.open.iter().map(|open| open.round)).collect();
        for id in ids.into_iter().rev() {
            let found =
                Round::find(&self.project, id)?.filter(|round| round.origin.as_ref().is_some_and(&matches));
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub fn note_launch(&self, round: u64) -> Result<()> {
        journal::append(&self.project, round, &Entry::Launched)
    }

    /// Whether the harness has taken the delegation, or its worker has shown itself.
    pub fn was_launched(&self, round: u64) -> Result<bool> {
        Ok(journal::read(&self.project, round)?.iter().any(|entry| !matches!(entry, Entry::ManagerCommit)))
    }

    /// Gives an open round to a worker's thread, unless another has it already.
    pub fn bind(&self, id: u64, thread: &str) -> Result<()> {
        self.change(|index| {
            let mut round = Round::load(&self.project, id)?;
            if let Some(origin) =
                round.origin.as_mut().filter(|origin| origin.thread.is_none() && index.is_open(id))
            {
                origin.thread = Some(thread.to_owned());
                round.save(&self.project)?;
                index.bind(&round);
            }
            Ok(())
        })
    }
}

impl Worker<'_> {
    pub fn permit(&self, call: &Call) -> Guarded<Decision> {
        let (permit, entries) = self.judge(call)?;
        let Some(round) = &self.round else { return Ok(permit) };
        for mut entry in entries {
            if let Entry::Began { before, .. } = &mut entry {
                let _lock = self.engine.project.lock()?;
                *before = self.engine.snapshot(round)?;
            }
            journal::append(&self.engine.project, round.id, &entry)?;
        }
        Ok(permit)
    }

    /// The decision alone, and what the journal should say if the call goes ahead.
    pub fn judge(&self, call: &Call) -> Guarded<(Decision, Vec<Entry>)> {
        let bounds = &self.engine.bounds;
        let packet = || {
            let refusal = "You have no open packet from an mwa manager, so you may not edit or run anything. Answer STATUS: BLOCKED and say so.";
            self.round.as_ref().map(|round| &round.packet).ok_or_else(|| Rule::Scope.refusal(refusal))
        };
        Ok(match &call.action {
            Action::Edit(targets) => {
                let scope = &packet()?.scope;
                let check = |Target { path, removed }: &Target| match call.cwd.join(path) {
                    path if *removed => bounds.check_entry(scope, &path),
                    path => bounds.check_write(scope, &path),
                };
                let paths = targets.iter().map(check).collect::<Result<Vec<_>, _>>()?;
                if paths.is_empty() {
                    (Decision::Pass, vec![Entry::Unseen])
                } else {
                    (Decision::Approve, vec![Entry::Edit(paths)])
                }
            }
            Action::Shell(line) => {
                let command = commands::for_worker(line, &call.cwd, packet()?, &self.engine.settings, bounds)?;
                let is_routine = command.runs_packet_command || !command.writes.is_empty();
                let edit = (!command.writes.is_empty()).then_some(Entry::Edit(command.writes));
                let began = Entry::Began {
                    call: call.id.clone(),
                    line: one_line(line, 200),
                    proves: command.proves,
                    before: None,
                };
                let entries = edit.into_iter().chain(command.runs_packet_command.then_some(began)).collect();
                (if is_routine { Decision::Approve } else { Decision::Pass }, entries)
            }
            Action::Search(path) if !self.engine.settings.worker_search && !call.cwd.join(path).is_file() => {
                return Rule::Search.halt("Do not search the tree: name one file. If the packet does not say where to look, answer STATUS: BLOCKED.")
            }
            Action::Search(_) | Action::Harmless => (Decision::Pass, Vec::new()),
            Action::Unknown => (Decision::Pass, vec![Entry::Unseen]),
        })
    }

    /// A shell call has ended. Without an exit code it is no evidence. Returns whether it ran a command of the packet.
    pub fn call_ended(&self, call: &str, exit: Option<i32>, output: &str) -> Result<Option<String>> {
        let (project, Some(round)) = (&self.engine.project, &self.round) else { return Ok(None) };
        let began = |entry: &Entry| matches!(entry, Entry::Began { call: began, .. } if began == call);
        if !journal::read(project, round.id)?.iter().any(began) {
            return Ok(None);
        }
        let from =
            (output.len().saturating_sub(KEPT_OUTPUT)..).find(|&at| output.is_char_boundary(at)).unwrap_or(0);
        let _lock = project.lock()?;
        let after = self.engine.snapshot(round)?;
        self.note(&Entry::Ended { call: call.to_owned(), exit, output: output[from..].to_owned(), after })?;
        Ok(None)
    }

    pub fn call_goes_on(&self, _call: &str) -> Result<()> {
        self.note(&Entry::Unseen)
    }

    pub fn note_exit_codes(&self, exits: Vec<(String, i32)>) -> Result<()> {
        exits.into_iter().try_for_each(|(call, exit)| self.note(&Entry::Exited { call, exit }))
    }

    /// The decision on a call that [`Self::permit`] has seen.
    pub fn confirm(&self, call: &Call) -> Guarded<Decision> {
        match (self.judge(call), &call.action, &self.round) {
            // For an edit in a subfolder, a harness may give the wrong folder the second time.
            (Err(Halt::Refused(refusal)), Action::Edit(targets), Some(round)) => {
                let was_permitted = |paths: &[String]| {
                    paths.len() == targets.len()
                        && paths
                            .iter()
                            .zip(targets)
                            .all(|(path, target)| std::path::Path::new(path).ends_with(&target.path))
                };
                match journal::read(&self.engine.project, round.id)?.last() {
                    Some(Entry::Edit(paths)) if was_permitted(paths) => Ok(Decision::Approve),
                    _ => Err(refusal.into()),
                }
            }
            (judged, ..) => judged.map(|(decision, _)| decision),
        }
    }

    /// Once a round: the packet, where the message could not bring it, and the notes on it.
    pub fn briefing(&self) -> Result<Option<String>> {
        let Some(round) = &self.round else { return Ok(None) };
        let is_from_file =
            round.origin.as_ref().is_some_and(|origin| !origin.name.is_empty()) && !round.text.is_empty();
        let packet =
            is_from_file.then(|| format!("From mwa: your packet from now on.\n\n{}", round.text.trim_end()));
        let parts: Vec<String> = packet.into_iter().chain(round.briefing()).collect();
        if parts.is_empty()
            || journal::read(&self.engine.project, round.id)?
                .iter()
                .any(|entry| matches!(entry, Entry::Briefed))
        {
            return Ok(None);
        }
        self.note(&Entry::Briefed)?;
        Ok(Some(parts.join("\n\n")))
    }

    pub fn note(&self, entry: &Entry) -> Result<()> {
        self.round.as_ref().map_or(Ok(()), |round| journal::append(&self.engine.project, round.id, entry))
    }

    /// The worker has given its report. Returns what to send it back with, once; otherwise closes the round.
    pub fn stop(&self, report: &str) -> Result<Option<String>> {
        let Some(round) = &self.round else { return Ok(None) };
        let report = Report::read(report);
        self.engine.change(|index| {
            if !index.is_open(round.id) {
                return Ok(None);
            }
            let mut observed = self.engine.observe(round)?;
            let unproven = observed.runs.iter().filter(|run| matches!(run.state, RunState::NotRun | RunState::Stale));
            let unproven: Vec<&str> = unproven.filter(|_| report.status != Some(Status::Blocked)).map(|run| &*run.command).collect();
            let rerun = (!unproven.is_empty()).then(|| {
                let commands = unproven.join("`, then `");
                format!("mwa has not seen the Verify Command run since your last edit. Run `{commands}`, with no pipe, and report again.")
            });
            let faults: Vec<String> = rerun.into_iter().chain(report.fault()).collect();
            if !faults.is_empty() && !observed.sent_back {
                self.note(&Entry::SentBack)?;
                return Ok(Some(faults.join("\n")));
            }
            observed.active = true;
            self.engine.close(index, round.clone(), report, observed).map(|_| None)
        })
    }
}
