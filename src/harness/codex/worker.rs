//! The events of a worker's thread.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::Value;

use super::event::Event;
use super::{packets, transcript};
use crate::harness::hook::{Hook, reason};
use crate::harness::payload::{Payload, block};
use crate::harness::setup::role_of;
use crate::round::worker::Worker;
use crate::round::{Action, Call, Permit};
use crate::rules::Rule;
use crate::store::journal::{self, Entry};
use crate::store::round::{Origin, Round};
use crate::sys::files::create_folder;
use crate::sys::text::one_line;
use crate::sys::worktree::resolve;

pub fn answer(hook: &Hook, event: &Event) -> Result<Option<Value>> {
    let worker = bound(hook, event)?;
    Ok(match event.name() {
        "SubagentStart" | "UserPromptSubmit" => {
            check_model(hook, event)?;
            event.context(briefing(hook, &worker)?)
        }
        // No event starts a follow-up's turn on the newer tools, so its packet comes with the first call.
        "PreToolUse" => {
            check_model(hook, event)?;
            let briefing = briefing(hook, &worker)?;
            match permit(&worker, &event.call()) {
                Ok(()) => event.context(briefing),
                Err(error) => event.deny(&followed_by(reason(&error), briefing)),
            }
        }
        "PermissionRequest" => event.approve(approves(hook, &worker, &event.call())?),
        "PostToolUse" if event.get("/tool_name") == "Bash" => {
            worker.command_ended(event.get("/tool_use_id"), None, event.get("/tool_response").trim())?;
            None
        }
        "SubagentStop" => {
            note_exit_codes(hook, &worker, event.transcript())?;
            let Some(fault) = worker.stop(event.get("/last_assistant_message"))? else { return Ok(None) };
            Some(block(&followed_by(fault, briefing(hook, &worker)?)))
        }
        _ => None,
    })
}

/// No event pairs a new worker with its packet in time. It is known by its task name, or by its prompt.
fn bound<'a>(hook: &'a Hook, event: &Event) -> Result<Worker<'a>> {
    if matches!(event.name(), "SubagentStart" | "UserPromptSubmit") {
        let task = transcript::task_name(event.transcript());
        let role = role_of(event.get("/agent_type"));
        let mut waiting = hook.engine.awaiting_worker()?;
        waiting.retain(|(origin, _)| origin.session == event.get("/session_id") && origin.role == role);
        let is_this = |(origin, round): &&(Origin, Round)| match packets::task_of(origin) {
            "" => round.text.trim() == event.get("/prompt").trim(),
            // With `--ephemeral` there is no transcript to tell two new workers apart.
            name => name == task || (task.is_empty() && waiting.len() == 1),
        };
        if let Some((_, round)) = waiting.iter().find(is_this) {
            hook.engine.bind(round.id, event.thread())?;
        }
    }
    hook.engine.worker(&hook.settings, event.thread())
}

/// Where Codex cannot load a role's file, it starts the worker all the same, on the manager's model.
fn check_model(hook: &Hook, event: &Event) -> Result<()> {
    let (agent_type, found) = (event.get("/agent_type"), event.get("/model"));
    let role = role_of(agent_type);
    let stronger = hook.settings.escalation.model.as_ref().filter(|_| role != agent_type);
    match stronger.or(hook.settings.agents[role].model.as_ref()) {
        Some(own) if own != found && !found.is_empty() => bail!(Rule::WorkerModel.refusal(format!(
            "Do nothing, and answer: STATUS: BLOCKED - Codex ran `{agent_type}` on {}, not on {own}; the user should run `mwa doctor codex`.",
            one_line(found, 80)
        ))),
        _ => Ok(()),
    }
}

/// Once a round: the packet, where the message could not bring it.
fn briefing(hook: &Hook, worker: &Worker) -> Result<Option<String>> {
    let Some(round) = &worker.round else { return Ok(None) };
    if journal::read(&hook.engine.project, round.id)?.iter().any(|entry| matches!(entry, Entry::Briefed)) {
        return Ok(None);
    }
    worker.note(&Entry::Briefed)?;
    let is_from_file = round.origin.as_ref().is_some_and(|origin| !packets::task_of(origin).is_empty());
    Ok((is_from_file && !round.text.is_empty())
        .then(|| format!("From mwa: your packet from now on.\n\n{}", round.text.trim_end())))
}

fn followed_by(text: String, more: Option<String>) -> String {
    [text].into_iter().chain(more).collect::<Vec<_>>().join("\n\n")
}

/// A patch that is approved may write its files, but not create their folders.
fn permit(worker: &Worker, call: &Call) -> Result<()> {
    worker.permit(call)?;
    let Action::Edit(targets) = &call.action else { return Ok(()) };
    let mut written = targets.iter().filter(|target| !target.removed);
    written
        .try_for_each(|target| resolve(&call.cwd.join(&target.path)).parent().map_or(Ok(()), create_folder))
}

/// In the read-only sandbox every patch asks for approval, and so does a command that wants to leave it.
fn approves(hook: &Hook, worker: &Worker, call: &Call) -> Result<bool> {
    match (worker.judge(call), &call.action, &worker.round) {
        (Ok((permit, _)), Action::Edit(_), _) => Ok(permit == Permit::Routine),
        (Ok((permit, _)), ..) => Ok(permit == Permit::Routine && hook.unattended),
        // For a patch in a subfolder this event has the wrong `cwd`. PreToolUse had the right one.
        (Err(refusal), Action::Edit(targets), Some(round)) => {
            let was_permitted = |paths: &[String]| {
                paths.len() == targets.len()
                    && paths.iter().zip(targets).all(|(path, target)| Path::new(path).ends_with(&target.path))
            };
            match journal::read(&hook.engine.project, round.id)?.last() {
                Some(Entry::Edit(paths)) if was_permitted(paths) => Ok(true),
                _ => Err(refusal),
            }
        }
        (Err(refusal), ..) => Err(refusal),
    }
}

/// No event holds an exit code.
fn note_exit_codes(hook: &Hook, worker: &Worker, transcript: &Path) -> Result<()> {
    let Some(round) = &worker.round else { return Ok(()) };
    let entries = journal::read(&hook.engine.project, round.id)?;
    let began =
        |id: &str| entries.iter().any(|entry| matches!(entry, Entry::Began { call, .. } if call == id));
    let mut exits = transcript::exit_codes(transcript).filter(|(call, _)| began(call));
    exits.try_for_each(|(call, exit)| worker.note(&Entry::Exited { call, exit }))
}
