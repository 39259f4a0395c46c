//! The events of the main thread, which under the profile is always a manager's.

use anyhow::Result;
use serde_json::{Value, json};

use super::event::{AgentTool, Event};
use super::{ROLE, delegate, packets, transcript};
use crate::harness::hook::{Hook, field};
use crate::harness::payload::{Payload, block};
use crate::harness::setup::default_manager;
use crate::round::Permit;
use crate::round::manager::Manager;
use crate::rules::settings::Kind;
use crate::store::journal::{self, Entry};
use crate::store::round::{Origin, Round};

pub fn answer(hook: &Hook, event: &Event) -> Result<Option<Value>> {
    let named = std::env::var(ROLE).ok().filter(|role| hook.settings.kind_of(role) == Some(Kind::Manager));
    let role = named.or_else(|| Some(default_manager(&hook.settings)?.0.clone())).unwrap_or_default();
    let manager = hook.manager(&role, event.get("/session_id"));
    let project = &hook.engine.project;
    Ok(match (event.name(), event.agent_tool()) {
        ("SessionStart", _) => event.context(Some(hook.brief()?)),
        ("UserPromptSubmit", _) => {
            let verdicts = verdicts(&manager, event)?;
            if is_from_person(event.get("/prompt")) {
                hook.prompted()?;
            }
            event.context(verdicts)
        }
        ("PreToolUse", Some(AgentTool::Watch)) => None,
        ("PreToolUse", Some(tool)) => {
            drop_failed_delegations(&manager, event)?;
            delegate::answer(&manager, event, tool)?
        }
        ("PreToolUse", None) => {
            if packets::is_patch_of(project, &event.call())? {
                project.private_folder(packets::FOLDER)?;
            } else {
                manager.permit(&event.call())?;
            }
            None
        }
        ("PermissionRequest", _) if packets::is_patch_of(project, &event.call())? => event.approve(true),
        ("PermissionRequest", _) => {
            event.approve(manager.permit(&event.call())? == Permit::Routine && hook.unattended)
        }
        ("PostToolUse", Some(AgentTool::Watch)) => event.context(verdicts(&manager, event)?),
        ("PostToolUse", tool) => {
            if tool.is_some() {
                launched(&manager, event)?;
            }
            // A report can also reach a manager that is not waiting.
            event.context(manager.collect(|_| true, None)?)
        }
        ("Stop", _) => stop(&manager, event)?,
        _ => None,
    })
}

/// A delegating call has succeeded. With the older tools, its result names the new worker's thread.
fn launched(manager: &Manager, event: &Event) -> Result<()> {
    let response: Value = serde_json::from_str(event.get("/tool_response")).unwrap_or_default();
    for (origin, round) in manager.open_rounds()?.iter().filter(|(origin, _)| is_opened_by(origin, event)) {
        journal::append(&manager.engine.project, round.id, &Entry::Launched)?;
        if origin.thread.is_none() && response["agent_id"].is_string() {
            manager.engine.bind(round.id, field(&response, "/agent_id"))?;
        }
    }
    Ok(())
}

fn is_opened_by(origin: &Origin, event: &Event) -> bool {
    origin.call == packets::call_id(packets::task_of(origin), event.get("/tool_use_id"))
}

/// No event follows a call that Codex itself turns down, as at its limit of threads. It makes one such call
/// at a time, so by the next it is plain that the round has no worker.
fn drop_failed_delegations(manager: &Manager, event: &Event) -> Result<()> {
    for (origin, round) in manager.open_rounds()? {
        let entries = journal::read(&manager.engine.project, round.id)?;
        if !is_opened_by(&origin, event) && entries.iter().all(|entry| matches!(entry, Entry::ManagerCommit))
        {
            manager.collect(|other| other.call == origin.call, Some(""))?;
        }
    }
    Ok(())
}

/// Every verdict that waits, with those of workers that failed or were interrupted, which fires no hook.
fn verdicts(manager: &Manager, event: &Event) -> Result<Option<String>> {
    let last_words = |origin: &Origin, round: &Round| {
        let transcript = transcript::of_worker(event.transcript(), origin.thread.as_deref()?)?;
        transcript::last_words(&transcript, round.started)
    };
    let mut verdicts = Vec::new();
    for (origin, round) in manager.open_rounds()? {
        if let Some(words) = last_words(&origin, &round) {
            verdicts.extend(manager.collect(|other| other.call == origin.call, Some(&words))?);
        }
    }
    verdicts.extend(manager.collect(|_| true, None)?);
    Ok((!verdicts.is_empty()).then(|| verdicts.join("\n\n")))
}

/// A headless Codex ends its workers with the manager's turn, so that turn may not end before their verdicts.
fn stop(manager: &Manager, event: &Event) -> Result<Option<Value>> {
    drop_failed_delegations(manager, event)?;
    let verdicts = verdicts(manager, event)?;
    let open: Vec<String> = manager.open_rounds()?.iter().map(|(_, round)| round.heading()).collect();
    let open = (!open.is_empty()).then(|| format!("No verdict yet for {}.", open.join("; ")));
    // Only once, or a manager that will not wait would never stop.
    let wait = open.as_ref().filter(|_| event.0["stop_hook_active"] != true);
    let wait = wait.map(|open| format!("From mwa: {open} Call `wait_agent` until it comes."));
    let reasons: Vec<String> = verdicts.into_iter().chain(wait).collect();
    Ok(match open {
        _ if !reasons.is_empty() => Some(block(&reasons.join("\n\n"))),
        Some(open) => Some(json!({ "systemMessage": format!("mwa: the manager has stopped. {open}") })),
        None => None,
    })
}

/// Codex sends its own notices as prompts, each inside a tag with an underscore in its name.
fn is_from_person(prompt: &str) -> bool {
    let tag = prompt.trim_start().strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next());
    !tag.is_some_and(|tag| tag.contains('_'))
}
