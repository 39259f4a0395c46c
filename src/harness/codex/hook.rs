//! Codex's hook events: whose they are, and what happens when the guard refuses or breaks.

use anyhow::Result;
use serde_json::{Value, json};

use super::event::{AgentTool, Event};
use super::{Codex, manager, worker};
use crate::harness::hook::{Hook, no_verdict, reason};
use crate::harness::payload::Payload;
use crate::harness::setup::role_of;
use crate::rules::settings::Kind;

pub fn answer(payload: &Value) -> Result<Option<Value>> {
    let event = Event(payload);
    // A payload's `cwd` is the call's, which may lie outside the project. A hook starts in the session's.
    let answer = Hook::load(&Codex, &std::env::current_dir()?).and_then(|hook| {
        if event.thread().is_empty() {
            manager::answer(&hook, &event)
        } else if hook.settings.kind_of(role_of(event.get("/agent_type"))) == Some(Kind::Worker) {
            worker::answer(&hook, &event)
        } else {
            Ok(None)
        }
    });
    // Exit 2 would reject the user's own prompt, or restart an agent again and again.
    Ok(answer.unwrap_or_else(|error| match event.name() {
        "PreToolUse" => event.deny(&reason(&error)),
        "PermissionRequest" => event.decline(&reason(&error)),
        "SubagentStop" | "Stop" => Some(json!({ "systemMessage": reason(&error) })),
        _ if event.agent_tool() == Some(AgentTool::Watch) => event.context(Some(no_verdict(&error))),
        _ => event.context(Some(reason(&error))),
    }))
}
