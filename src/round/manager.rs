//! The guard's answers to what a manager does in a harness.

use std::path::Path;

use anyhow::Result;

use super::call::{Action, Call};
use super::engine::Engine;
use super::gate::Contents;
use super::text::Shown;
use crate::rules::commands::{self, ManagerCommand, ThroughMwa};
use crate::rules::packet::Packet;
use crate::rules::{Decision, Guarded, Rule};
use crate::store::index::Index;
use crate::store::round::{Origin, Round};
use crate::sys::process;
use crate::sys::text::one_line;

/// How many of the latest tasks' commands an unattended manager may run.
const RECENT_TASKS: usize = 5;

pub struct Manager<'a> {
    pub engine: &'a Engine,
    pub cwd: &'a Path,
    pub harness: &'a str,
    pub session: &'a str,
    pub role: &'a str,
    pub unattended: bool,
}

/// A shell line that the guard lets through.
struct Allowed {
    decision: Decision,
    command: ManagerCommand,
    warning: Option<String>,
}

impl Manager<'_> {
    /// Where a round that this call opens runs, as far as the manager's side goes.
    pub fn origin(&self, call: &str) -> Origin {
        let (harness, session) = (self.harness.to_owned(), self.session.to_owned());
        Origin { harness, session, call: call.to_owned(), pid: process::harness_pid(), ..Origin::default() }
    }

    /// The open round that this delegation only adds a message to.
    pub fn already_open(&self, wanted: &Origin) -> Result<Option<Round>> {
        let is_same = |origin: &Origin| {
            (wanted.thread.is_some() && origin.thread == wanted.thread)
                || (!wanted.call.is_empty() && origin.call == wanted.call && origin.session == self.session)
        };
        let project = &self.engine.project;
        Index::load(project)?.open_where(is_same).map(|id| Round::load(project, id)).transpose()
    }

    /// Refuses any role but one of this manager's workers.
    pub fn own_worker(&self, role: &str) -> Guarded<String> {
        let workers = self.engine.settings.agents.get(self.role).map_or(&[][..], |agent| &agent.delegates_to);
        if !workers.iter().any(|worker| worker == role) {
            let (role, workers) = (one_line(role, 60), workers.join("`, `"));
            let asked = if role.is_empty() { "a default agent".to_owned() } else { format!("`{role}`") };
            return Rule::Delegation.halt(format!(
                "You may delegate only to `{workers}`, not to {asked}. Send a packet there for edits, or a `QUESTION:` for reading."
            ));
        }
        Ok(role.to_owned())
    }

    /// Decides, and saves what the call could lose. Returns what to tell the manager, too.
    pub fn permit(&self, call: &Call) -> Guarded<(Decision, Option<String>)> {
        let Some(Allowed { decision, command, warning }) = self.allow(call)? else {
            return Ok((Decision::Pass, None));
        };
        let saved = self.engine.save_before_chores(&command.chores)?;
        self.engine.note_manager_call(&call.id, &command)?;
        Ok((decision, warning.or(saved)))
    }

    /// The decision alone.
    pub fn judge(&self, call: &Call) -> Guarded<Decision> {
        Ok(self.allow(call)?.map_or(Decision::Pass, |allowed| allowed.decision))
    }

    /// What to tell the manager once a call has ended.
    pub fn call_ended(&self, call: &str) -> Result<Option<String>> {
        self.engine.manager_call_ended(call, &self.folder())
    }

    fn allow(&self, call: &Call) -> Guarded<Option<Allowed>> {
        let line = match &call.action {
            Action::Edit(_) => {
                return Rule::ManagerEdit
                    .halt("A manager never edits, however small the change. Send the worker a packet.");
            }
            Action::Shell(line) => line,
            _ => return Ok(None),
        };
        let engine = self.engine;
        let packets = if self.unattended { self.recent_packets()? } else { Vec::new() };
        let command = commands::for_manager(line, &call.cwd, &packets, &engine.bounds)?;
        command.runs_through_mwa.iter().try_for_each(|inner| self.check_inner(inner))?;
        engine.check_chores(&command.chores)?;
        let (mut is_routine, mut warning) = (command.routine && command.chores.is_empty(), None);
        for commit in &command.commits {
            let Contents { is_all_passed, differing } =
                engine.check_commit(commit, self.unattended, &self.folder())?;
            (is_routine, warning) = (is_routine && is_all_passed, warning.or(differing));
        }
        Ok(Some(Allowed {
            decision: if is_routine { Decision::Approve } else { Decision::Pass },
            command,
            warning,
        }))
    }

    /// What mwa would run for the manager passes no check of the harness's, so it is judged here as the manager's own.
    fn check_inner(&self, inner: &ThroughMwa) -> Guarded<()> {
        let (engine, project) = (self.engine, &self.engine.project);
        let lines: Vec<(String, String)> = match inner {
            ThroughMwa::Command(line) => vec![(self.folder(), line.clone())],
            ThroughMwa::Round(id) => {
                let round = Round::find(
                    project,
                    id.map_or_else(|| Index::load(project).map(|index| index.last_round), Ok)?,
                )?;
                round
                    .iter()
                    .flat_map(|round| {
                        round.packet.verify.iter().map(|line| (round.packet.folder.clone(), line.clone()))
                    })
                    .collect()
            }
            ThroughMwa::RecordedEvidence => (engine.recorded_commands)(project)?,
        };
        for (folder, line) in lines {
            engine.check_not_denied(&line, "Use another command, or ask the user.")?;
            // The line that names a command is judged with it. A check may write its own reports.
            if !matches!(inner, ThroughMwa::Command(_)) {
                let judged = commands::for_manager(&line, &project.root().join(folder), &[], &engine.bounds);
                match judged {
                    Ok(command) if command.commits.is_empty() && command.chores.is_empty() => {}
                    Ok(_) => return Rule::ManagerShell.halt(format!(
                        "mwa would run `{}`, which changes git's state. A check only checks; name another.",
                        one_line(&line, 200)
                    )),
                    Err(refusal)
                        if *inner == ThroughMwa::RecordedEvidence
                            || self.is_unproven_edit(inner, &line)? =>
                    {
                        return Err(refusal.into());
                    }
                    Err(_) => {}
                }
            }
        }
        Ok(())
    }

    /// A Verify Command that writes is the worker's to run. One that no worker ran would be the manager's own edit.
    fn is_unproven_edit(&self, inner: &ThroughMwa, line: &str) -> Result<bool> {
        let (ThroughMwa::Round(id), project) = (inner, &self.engine.project) else { return Ok(true) };
        let entries = crate::store::journal::read(project, id.unwrap_or(Index::load(project)?.last_round))?;
        Ok(!crate::rules::timeline::spans(&entries)
            .iter()
            .any(|span| span.command.proves.iter().any(|proved| proved == line)))
    }

    fn recent_packets(&self) -> Result<Vec<Packet>> {
        let (project, mut packets) = (&self.engine.project, Vec::new());
        for task in Index::load(project)?.tasks.iter().rev().take(RECENT_TASKS) {
            packets.extend(Round::find(project, task.last_round)?.map(|round| round.packet));
        }
        Ok(packets)
    }

    fn folder(&self) -> String {
        self.engine.project.tree.locate(self.cwd).unwrap_or_default()
    }

    /// This session's rounds that have no verdict yet, oldest first.
    pub fn open_rounds(&self) -> Result<Vec<(Origin, Round)>> {
        self.engine.open_rounds(|origin| origin.session == self.session)
    }

    /// The verdicts that wait for this manager, of the rounds that `matches`. Where `last_words` is given
    /// the worker has ended, so a round that no hook closed is closed on them.
    pub fn collect(
        &self,
        matches: impl Fn(&Origin) -> bool,
        last_words: Option<&str>,
    ) -> Result<Option<String>> {
        let project = &self.engine.project;
        let matches = |origin: &Origin| origin.session == self.session && matches(origin);
        let waits = |index: &Index| index.unread.iter().any(|(_, origin)| matches(origin));
        let left_open = |index: &Index| last_words.zip(index.open_where(matches)).filter(|_| !waits(index));
        let index = Index::load(project)?;
        if !waits(&index) && left_open(&index).is_none() {
            return Ok(None);
        }
        self.engine.change(|index| {
            if let Some((words, round)) = left_open(index) {
                self.engine.close_as_it_is(index, round, words)?;
            }
            let show =
                |id: u64| Ok(Shown { round: &Round::load(project, id)?, folder: &self.folder() }.to_string());
            let waiting = index.unread.iter().filter(|(_, origin)| matches(origin));
            let verdicts: Vec<String> = waiting.map(|(id, _)| show(*id)).collect::<Result<_>>()?;
            index.unread.retain(|(_, origin)| !matches(origin));
            Ok((!verdicts.is_empty()).then(|| verdicts.join("\n\n")))
        })
    }
}
