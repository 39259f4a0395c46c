//! The guard's answers to what a worker does in a harness.

use std::path::Path;

use anyhow::Result;

use super::call::{Action, Call};
use super::close::LastWords;
use super::engine::Engine;
use super::judge::undeclared;
use crate::rules::commands::{self, WorkerCommand};
use crate::rules::packet::Packet;
use crate::rules::patch::Target;
use crate::rules::report::{Report, Status};
use crate::rules::runners::Tally;
use crate::rules::timeline::{self, Command, Entry, Outcome, Purpose};
use crate::rules::verdict::{self, RunState};
use crate::rules::{Decision, Guarded, Halt, Rule, Ruling};
use crate::store::index::Index;
use crate::store::journal;
use crate::store::round::{Judgement, Round};
use crate::store::snapshot::Snapshot;
use crate::sys::paths::seen_from;
use crate::sys::process::KEPT_OUTPUT;
use crate::sys::text::one_line;

/// A worker's thread, with its open round if it has one.
pub struct Worker<'a> {
    engine: &'a Engine,
    pub round: Option<Round>,
}

/// What a call that the guard lets through may do to the files.
enum Effect {
    Nothing,
    Edits(Vec<String>),
    Runs(Command),
}

impl Engine {
    pub fn worker(&self, thread: &str) -> Result<Worker<'_>> {
        let open = Index::load(&self.project)?.open_where(|origin| origin.thread.as_deref() == Some(thread));
        Ok(Worker { engine: self, round: open.map(|id| Round::load(&self.project, id)).transpose()? })
    }
}

impl Worker<'_> {
    /// Decides, and notes what the files hold before the call goes ahead.
    pub fn permit(&self, call: &Call) -> Guarded<Decision> {
        let (decision, effect) = self.judge(call)?;
        let (engine, Some(round), false) = (self.engine, &self.round, matches!(effect, Effect::Nothing))
        else {
            return Ok(decision);
        };
        let _lock = engine.project.lock()?;
        match effect {
            Effect::Edits(paths) => {
                self.note(Entry::Edit { call: call.id.clone(), files: engine.keep(round, paths)? })?
            }
            Effect::Runs(command) => {
                drop(engine.look(&Index::load(&engine.project)?, round, [Entry::Began(command)])?)
            }
            Effect::Nothing => {}
        }
        Ok(decision)
    }

    /// The decision on a call that [`Self::permit`] has seen.
    pub fn confirm(&self, call: &Call) -> Guarded<Decision> {
        match (self.judge(call), &call.action) {
            // For an edit in a subfolder, a harness may give the wrong folder the second time.
            (Err(Halt::Refused(refusal)), Action::Edit(targets)) => match self.entries()?.last() {
                Some(Entry::Edit { files, .. })
                    if files.len() == targets.len()
                        && targets.iter().all(|target| {
                            files.keys().any(|path| Path::new(path).ends_with(&target.path))
                        }) =>
                {
                    Ok(Decision::Approve)
                }
                _ => Err(refusal.into()),
            },
            (judged, _) => judged.map(|(decision, _)| decision),
        }
    }

    fn judge(&self, call: &Call) -> Guarded<(Decision, Effect)> {
        let Engine { bounds, settings, .. } = self.engine;
        let round = || {
            let refusal = "You have no open packet from an mwa manager, so you may not edit or run anything. Answer STATUS: BLOCKED and say so.";
            self.round.as_ref().ok_or_else(|| Rule::Scope.refusal(refusal))
        };
        let unknown =
            || Effect::Runs(Command { call: call.id.clone(), purpose: Purpose::Tool, ..Command::default() });
        Ok(match &call.action {
            Action::Edit(targets) => {
                let packet = &round()?.packet;
                if packet.question {
                    return Rule::Scope.halt(
                        "This is a question, so change nothing. Read, search, and answer with `path:line`.",
                    );
                }
                let check = |Target { path, removed }: &Target| match call.cwd.join(path) {
                    path if *removed => bounds.check_entry(&packet.scope, &path),
                    path => bounds.check_write(&packet.scope, &path),
                };
                let paths = targets.iter().map(check).collect::<Ruling<Vec<_>>>()?;
                if paths.is_empty() {
                    (Decision::Pass, unknown())
                } else {
                    (Decision::Approve, Effect::Edits(paths))
                }
            }
            Action::Shell(line) => {
                let round = round()?;
                let command = commands::for_worker(line, &call.cwd, &round.packet, settings, bounds)?;
                self.check_ignored(&command.ignored_at_risk)?;
                if command.proves_old_tests {
                    self.check_proof(round, line)?;
                }
                (
                    if command.routine { Decision::Approve } else { Decision::Pass },
                    effect_of(round, call, line, command),
                )
            }
            Action::Search(path) => {
                let none = Packet::default();
                commands::check_search(
                    &call.cwd.join(path),
                    self.round.as_ref().map_or(&none, |round| &round.packet),
                    settings,
                    bounds,
                )?;
                (Decision::Pass, Effect::Nothing)
            }
            Action::Harmless => (Decision::Pass, Effect::Nothing),
            _ => (Decision::Pass, unknown()),
        })
    }

    /// What a proof runs passes no check of the harness's, so it must be what this worker may run itself.
    fn check_proof(&self, round: &Round, line: &str) -> Guarded<()> {
        for command in commands::simple_commands(line) {
            let words: Vec<&str> = command.split_whitespace().skip_while(|word| *word != "prove").collect();
            // Out of time is `unavailable`, which opens the gate.
            if words.iter().any(|word| word.starts_with("--timeout")) {
                return Rule::WorkerShell.halt("The time limit is not yours to set. Run `mwa round prove`.");
            }
            if words.iter().skip(1).any(|word| !word.starts_with('-') && word.parse() != Ok(round.id)) {
                return Rule::WorkerShell
                    .halt(format!("You may prove only your own round. Run `mwa round prove {}`.", round.id));
            }
        }
        let check = |line: &String| self.engine.check_not_denied(line, "Answer STATUS: BLOCKED and say so.");
        Ok(round.packet.verify.iter().try_for_each(check)?)
    }

    /// An ignored file that was there before the round may be a person's only copy.
    fn check_ignored(&self, at_risk: &[String]) -> Guarded<()> {
        if at_risk.is_empty() {
            return Ok(());
        }
        let entries = self.entries()?;
        let start = timeline::looks(&entries)
            .next()
            .and_then(|look| Snapshot::load(&self.engine.project.objects(), &look.snapshot));
        let was_there = |path: &&String| {
            start.as_ref().is_none_or(|start| {
                start.files.get(*path).is_some_and(|file| !file.content.is_absent())
                    || start.ignored.iter().chain(&start.unlisted).any(|root| {
                        path.starts_with(root)
                            && !start.files.contains_key(*path)
                            && start.unlisted.contains(root)
                    })
            })
        };
        match verdict::paths(at_risk.iter().filter(was_there)) {
            Some(paths) => Rule::Scope.halt(format!(
                "That would remove or move {paths}, which git ignores and you did not make. Name your own files one by one, or answer STATUS: BLOCKED."
            )),
            None => Ok(()),
        }
    }

    /// A call has ended. Without an exit code a command is no evidence. Returns what to tell the worker.
    pub fn call_ended(&self, call: &str, exit: Option<i32>, output: &str) -> Result<Option<String>> {
        let (engine, Some(round)) = (self.engine, &self.round) else { return Ok(None) };
        let entries = self.entries()?;
        match pending(&entries, call).cloned() {
            Some(Entry::Edit { call, files }) => {
                let _lock = engine.project.lock()?;
                self.note(Entry::Edited { call, files: engine.keep(round, files.into_keys())? })?;
                // A command that was turned down at the prompt has no end, and lasts until the next look.
                // One that is still running gets its whole span back when it ends.
                if timeline::has_open_command(&entries) {
                    engine.look(&Index::load(&engine.project)?, round, [])?;
                }
                Ok(None)
            }
            Some(Entry::Began(command)) => {
                let from = (output.len().saturating_sub(KEPT_OUTPUT)..)
                    .find(|&at| output.is_char_boundary(at))
                    .unwrap_or(0);
                let outcome = Outcome {
                    exit,
                    timed_out: false,
                    output: output[from..].to_owned(),
                    tally: Tally::of(output),
                };
                let _lock = engine.project.lock()?;
                engine.look(
                    &Index::load(&engine.project)?,
                    round,
                    [Entry::Ended { call: command.call, outcome }],
                )?;
                Ok(command.advice.map(|advice| format!("From mwa: {advice}")))
            }
            _ => Ok(None),
        }
    }

    /// A command goes on in the background, where no hook sees what it does.
    pub fn call_goes_on(&self, call: &str) -> Result<()> {
        match pending(&self.entries()?, call) {
            Some(Entry::Began(_)) => self.note(Entry::Unseen),
            _ => Ok(()),
        }
    }

    pub fn note_exit_codes(&self, exits: Vec<(String, i32)>) -> Result<()> {
        let entries = if exits.is_empty() { Vec::new() } else { self.entries()? };
        let began = |id: &str| {
            entries.iter().any(|entry| matches!(entry, Entry::Began(command) if command.call == id))
        };
        exits
            .into_iter()
            .filter(|(call, _)| began(call))
            .try_for_each(|(call, exit)| self.note(Entry::Exited { call, exit }))
    }

    /// Once a round: the packet, where the message could not bring it, and the notes on it.
    pub fn briefing(&self) -> Result<Option<String>> {
        let Some(round) = &self.round else { return Ok(None) };
        let is_from_file =
            round.origin.as_ref().is_some_and(|origin| !origin.name.is_empty()) && !round.text.is_empty();
        let packet =
            is_from_file.then(|| format!("From mwa: your packet from now on.\n\n{}", round.text.trim_end()));
        let parts: Vec<String> = packet.into_iter().chain(round.briefing()).collect();
        if parts.is_empty() || self.entries()?.iter().any(|entry| matches!(entry, Entry::Briefed)) {
            return Ok(None);
        }
        self.note(Entry::Briefed)?;
        Ok(Some(parts.join("\n\n")))
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        self.round.as_ref().map_or(Ok(Vec::new()), |round| journal::read(&self.engine.project, round.id))
    }

    fn note(&self, entry: Entry) -> Result<()> {
        self.round.as_ref().map_or(Ok(()), |round| journal::append(&self.engine.project, round.id, &[entry]))
    }

    /// The worker has given its report. Returns what to send it back with, once; otherwise closes the round.
    pub fn stop(&self, text: &str) -> Result<Option<String>> {
        let (engine, Some(round)) = (self.engine, &self.round) else { return Ok(None) };
        let words = LastWords { text, is_report: true };
        let report = words.report(round);
        engine.change(|index| {
            if !index.is_open(round.id) {
                return Ok(None);
            }
            let entries = engine.look(index, round, [])?;
            let judgement = engine.judge(index, round, &report, &entries)?;
            let faults = faults(round, &report, &judgement);
            if !faults.is_empty() && !entries.iter().any(|entry| matches!(entry, Entry::SentBack)) {
                self.note(Entry::SentBack)?;
                return Ok(Some(faults.join("\n")));
            }
            engine.close(index, round.clone(), &words, judgement, &entries).map(|_| None)
        })
    }
}

/// The latest entry about this call.
fn pending<'a>(entries: &'a [Entry], id: &str) -> Option<&'a Entry> {
    entries.iter().rfind(|entry| match entry {
        Entry::Edit { call, .. }
        | Entry::Edited { call, .. }
        | Entry::Began(Command { call, .. })
        | Entry::Ended { call, .. } => call == id,
        _ => false,
    })
}

fn effect_of(round: &Round, call: &Call, line: &str, command: WorkerCommand) -> Effect {
    let purpose = match &command {
        command if command.runs_allowed_command => Purpose::Allowed,
        command if command.proves_old_tests => Purpose::Proof,
        command if command.runs_program => Purpose::Check,
        command if command.writes.is_empty() => return Effect::Nothing,
        _ => Purpose::Files,
    };
    let proves =
        command.proves.iter().filter_map(|position| round.packet.verify.get(*position)).cloned().collect();
    Effect::Runs(Command {
        call: call.id.clone(),
        line: one_line(line, 200),
        purpose,
        proves,
        writes: command.writes,
        advice: command.advice,
    })
}

/// All that the worker can still put right, since it is sent back only once.
fn faults(round: &Round, report: &Report, judgement: &Judgement) -> Vec<String> {
    let mut faults = Vec::new();
    if report.status != Some(Status::Blocked) {
        let place = |finding: &crate::rules::weakened::Finding| {
            format!(
                "\n- {}",
                crate::rules::weakened::Finding {
                    path: seen_from(&round.folder, &finding.path),
                    ..finding.clone()
                }
            )
        };
        // What another task left outside this one's files, the worker cannot put back.
        let is_its =
            |path: &str| round.packet.scope.contains(path) || judgement.audit.files.contains_key(path);
        let weakened: String =
            round.uncleared(&judgement.findings).filter(|it| is_its(&it.path)).take(8).map(place).collect();
        if !weakened.is_empty() {
            faults.push(format!("You weakened a test. Put back what it checked, and fix the code instead; if the test is wrong, say so under DISAGREE:{weakened}"));
        }
        let is_unproven =
            |state: RunState| !weakened.is_empty() || matches!(state, RunState::NotRun | RunState::Stale);
        let unproven: Vec<&str> =
            judgement.verify.iter().filter(|run| is_unproven(run.state)).map(|run| &*run.command).collect();
        if !unproven.is_empty() {
            let lead = if weakened.is_empty() {
                "mwa has not seen the Verify Command run since your last edit. Run"
            } else {
                "After that, run"
            };
            faults.push(format!("{lead} `{}`, with no pipe, and report again.", unproven.join("`, then `")));
        }
        let has_failed = judgement.verify.iter().any(verdict::Run::failed);
        if judgement.proof.is_none()
            && !has_failed
            && round.packet.review.is_none()
            && undeclared(round, &judgement.changed_tests).next().is_some()
        {
            faults.push("You changed what an existing test expects. After your last edit, run `mwa round prove` before you report again.".to_owned());
        }
    }
    faults.extend(report.fault().filter(|_| !round.packet.question));
    faults
}
