//! Claude Code's hook events, and the answers that it understands.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::event::Event;
use super::{ClaudeCode, escalation};
use crate::harness::hook::{Hook, field, no_verdict, reason};
use crate::harness::payload::{Payload, block};
use crate::round::manager::{Manager, Recipient};
use crate::round::worker::Worker;
use crate::rules::report::disarm;
use crate::rules::settings::Kind;
use crate::store::journal::Entry;
use crate::store::round::Origin;

/// The first would choose the worker's model, and the last would move its edits out of the audit's sight.
const OVERRIDES: [&str; 3] = ["model", "effort", "isolation"];
/// A worker's first call can come before the files that name its packet.
const BINDING_TRIES: u32 = 20;
const BINDING_PAUSE: Duration = Duration::from_millis(25);

pub fn answer(payload: &Value) -> Result<Option<Value>> {
    let event = Event(payload);
    if event.role().is_empty() {
        return Ok(None);
    }
    let folder = std::env::var_os("CLAUDE_PROJECT_DIR").map_or_else(|| event.cwd(), PathBuf::from);
    let answer =
        Hook::load(&ClaudeCode, &folder).and_then(|hook| match hook.settings.kind_of(event.role()) {
            Some(Kind::Manager) => for_manager(&hook, &event),
            Some(Kind::Worker) => for_worker(&hook, &event),
            None => Ok(None),
        });
    // Exit 2 would reject the user's own prompt, or restart a worker again and again.
    Ok(answer.unwrap_or_else(|error| match event.name() {
        "PreToolUse" => event.deny(&reason(&error)),
        "SubagentStop" | "Stop" => Some(json!({ "systemMessage": reason(&error) })),
        _ if event.is_delegation() || !event.notified().is_empty() => event.context(Some(no_verdict(&error))),
        _ => event.context(Some(reason(&error))),
    }))
}

fn for_manager(hook: &Hook, event: &Event) -> Result<Option<Value>> {
    let manager = hook.manager(event.role(), event.get("/session_id"));
    Ok(match event.name() {
        "SessionStart" => event.context(Some(hook.brief()?)),
        "UserPromptSubmit" => {
            let mut verdicts = Vec::new();
            for (thread, words) in event.notified() {
                verdicts
                    .extend(manager.collect(|origin| origin.thread.as_deref() == Some(thread), Some(words))?);
            }
            if is_from_person(event.get("/prompt")) {
                hook.prompted()?;
            }
            if event.notified().is_empty() {
                verdicts.extend(manager.collect(|_| true, None)?);
            }
            event.context((!verdicts.is_empty()).then(|| verdicts.join("\n\n")))
        }
        "PreToolUse" if event.is_delegation() => delegate(hook, &manager, event)?,
        "PreToolUse" => event.permit(hook, manager.permit(&event.call())?),
        "PostToolUse" | "PostToolUseFailure" if event.is_delegation() => delegated(hook, &manager, event)?,
        _ => None,
    })
}

fn delegate(hook: &Hook, manager: &Manager, event: &Event) -> Result<Option<Value>> {
    let (call, cwd) = (event.get("/tool_use_id"), event.cwd());
    if event.get("/tool_name") == "SendMessage" {
        let to = Recipient::Thread(event.get("/tool_input/to"));
        let round = manager.delegate(call, to, event.get("/tool_input/message"), &cwd)?;
        return Ok(event.context(round.briefing()));
    }
    let role = event.get("/tool_input/subagent_type");
    let round = manager.delegate(call, Recipient::New(role), event.get("/tool_input/prompt"), &cwd)?;
    let asked = &event.0["tool_input"];
    let mut input = asked.as_object().cloned().unwrap_or_default();
    input.retain(|key, _| !OVERRIDES.contains(&key.as_str()));
    if round.is_escalated() {
        escalation::apply(&mut input, role, &hook.settings.escalation);
    }
    let input = Some(Value::from(input)).filter(|input| input != asked);
    Ok(event.reply([("updatedInput", input), ("additionalContext", round.briefing().map(Value::from))]))
}

/// The delegating call has returned: with the report in the foreground, or at once in the background.
fn delegated(hook: &Hook, manager: &Manager, event: &Event) -> Result<Option<Value>> {
    let is_this = |origin: &Origin| origin.call == event.get("/tool_use_id");
    let thread = event.get("/tool_response/agentId");
    for (_, round) in
        hook.engine.awaiting_worker()?.iter().filter(|(origin, _)| is_this(origin) && !thread.is_empty())
    {
        hook.engine.bind(round.id, thread)?;
    }
    let mut response = event.0["tool_response"].clone();
    if response["status"] == "async_launched" {
        return Ok(None);
    }
    let has_ended = response["status"] == "completed"
        || response["success"] == false
        || event.name() == "PostToolUseFailure";
    let verdict = manager.collect(is_this, has_ended.then(|| event.get("/tool_response/content/0/text")))?;
    disarm_all(&mut response);
    let disarmed = Some(response).filter(|response| *response != event.0["tool_response"]);
    Ok(event.reply([("additionalContext", verdict.map(Value::from)), ("updatedToolOutput", disarmed)]))
}

/// `Agent` and `SendMessage` each hold the worker's words in another place.
fn disarm_all(value: &mut Value) {
    match value {
        Value::String(text) => *text = disarm(text),
        Value::Array(items) => items.iter_mut().for_each(disarm_all),
        Value::Object(fields) => fields.values_mut().for_each(disarm_all),
        _ => {}
    }
}

fn for_worker(hook: &Hook, event: &Event) -> Result<Option<Value>> {
    let worker = bound(hook, event)?;
    Ok(match (event.name(), event.get("/tool_name")) {
        ("PreToolUse", "SubagentHandback") => {
            worker.stop(event.get("/tool_input/message"))?.and_then(|fault| event.deny(&fault))
        }
        ("PreToolUse", _) => event.permit(hook, worker.permit(&event.call())?),
        ("PostToolUse" | "PostToolUseFailure", "Bash") => {
            let output = ["/tool_response/stdout", "/tool_response/stderr", "/error"]
                .map(|pointer| event.get(pointer));
            let was_the_packets = worker.command_ended(
                event.get("/tool_use_id"),
                event.exit_code(),
                output.join("\n").trim(),
            )?;
            if was_the_packets && event.is_backgrounded() {
                worker.note(&Entry::Unseen)?;
            }
            None
        }
        ("SubagentStop", _) => worker.stop(event.get("/last_assistant_message"))?.map(|fault| block(&fault)),
        _ => None,
    })
}

/// No event pairs a worker with its packet in time, so this reads Claude Code's files about the worker.
fn bound<'a>(hook: &'a Hook, event: &Event) -> Result<Worker<'a>> {
    let thread = event.get("/agent_id");
    let worker = hook.engine.worker(&hook.settings, thread)?;
    if worker.round.is_some() || thread.is_empty() {
        return Ok(worker);
    }
    let mut waiting = hook.engine.awaiting_worker()?;
    waiting.retain(|(origin, _)| origin.session == event.get("/session_id") && origin.role == event.role());
    if waiting.is_empty() || hook.engine.last_round_of(thread)?.is_some() {
        // A parallel call of the same worker may just have bound it.
        return hook.engine.worker(&hook.settings, thread);
    }
    let folder = Path::new(event.get("/transcript_path")).with_extension("").join("subagents");
    let first_line = |extension: &str| -> Option<Value> {
        let file = File::open(folder.join(format!("agent-{thread}.{extension}"))).ok()?;
        serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter().next()?.ok()
    };
    let mut found = None;
    for tries_left in (0..BINDING_TRIES).rev() {
        if let Some(call) = first_line("meta.json").as_ref().and_then(|meta| meta["toolUseId"].as_str()) {
            found = waiting.iter().find(|(origin, _)| origin.call == call);
        } else if let Some(row) = first_line("jsonl") {
            found =
                waiting.iter().find(|(_, round)| round.text.trim() == field(&row, "/message/content").trim());
        } else if waiting.len() == 1 {
            found = waiting.first();
        } else if tries_left > 0 {
            std::thread::sleep(BINDING_PAUSE);
            continue;
        }
        break;
    }
    if let Some((_, round)) = found {
        hook.engine.bind(round.id, thread)?;
    }
    hook.engine.worker(&hook.settings, thread)
}

/// Claude Code sends its own notices as prompts, each inside a tag with a hyphen in its name.
fn is_from_person(prompt: &str) -> bool {
    let tag = prompt.trim_start().strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next());
    !prompt.contains("<task-notification>") && !tag.is_some_and(|tag| tag.contains('-'))
}
