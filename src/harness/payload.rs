//! What the hooks of Claude Code and Codex share: the frame of a payload, and of the reply to it.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::hook::field;
use super::mixed;
use crate::round::{Action, Call};
use crate::session::{Occasion, Provider, Reply, Tool};
use crate::sys::text::shell_quote;

#[derive(Clone, Copy)]
pub struct Payload<'a>(pub &'a Value);

impl<'a> Payload<'a> {
    pub fn get(self, pointer: &str) -> &'a str {
        field(self.0, pointer)
    }

    pub fn given(self, pointer: &str) -> Option<&'a str> {
        Some(self.get(pointer)).filter(|text| !text.is_empty())
    }

    pub fn name(self) -> &'a str {
        self.get("/hook_event_name")
    }

    pub fn cwd(self) -> PathBuf {
        std::env::current_dir().unwrap_or_default().join(self.get("/cwd"))
    }

    pub fn call(self, action: Action) -> Call {
        Call { id: self.get("/tool_use_id").to_owned(), cwd: self.cwd(), action }
    }

    /// The start of a call.
    pub fn calling(self, action: Action) -> Occasion<'a> {
        let Action::Unknown = action else { return Occasion::Calling(self.call(action)) };
        let name = self.get("/tool_name");
        let provider = match name {
            mixed::TOOL => Provider::Mwa,
            _ if name.starts_with("mcp__") => Provider::McpServer,
            _ => Provider::Harness,
        };
        Occasion::CallingTool(Tool {
            call: self.get("/tool_use_id"),
            name,
            arguments: &self.0["tool_input"],
            provider,
        })
    }

    /// Both harnesses send their own notices as prompts, each inside a tag with this mark in its name.
    pub fn is_notice(self, mark: char) -> bool {
        let tag =
            self.get("/prompt").trim_start().strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next());
        tag.is_some_and(|tag| tag.contains(mark))
    }

    /// The fields that have a value, or no reply at all.
    pub fn reply<const N: usize>(self, fields: [(&str, Option<Value>); N]) -> Option<Value> {
        let mut fields: Map<_, _> =
            fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        (!fields.is_empty()).then(|| {
            fields.insert("hookEventName".into(), self.name().into());
            json!({ "hookSpecificOutput": fields })
        })
    }

    pub fn deny(self, reason: String) -> Option<Value> {
        self.reply([
            ("permissionDecision", Some("deny".into())),
            ("permissionDecisionReason", Some(reason.into())),
        ])
    }
}

/// The shell line of a hook that can refuse a call. A harness's own words for a missing program name no fix.
pub fn command_or_refusal(binary: &str, harness: &str) -> String {
    let binary = shell_quote(binary);
    format!(
        "command -v {binary} >/dev/null && exec {binary} hook {harness}; echo This agent needs mwa, which is missing. Install mwa as its README says, or use another agent. >&2; exit 2"
    )
}

/// The answer, with a message that the person sees above the harness's prompt.
pub fn showing(answer: Option<Value>, message: Option<String>) -> Option<Value> {
    let Some(message) = message else { return answer };
    let mut answer = answer.unwrap_or_default();
    answer["systemMessage"] = message.into();
    Some(answer)
}

/// The answer to an agent that wants to stop.
pub fn stop(reply: Reply) -> Option<Value> {
    let sent_back = reply.send_back.map(|reason| json!({ "decision": "block", "reason": reason }));
    sent_back.or(reply.warning.map(|warning| json!({ "systemMessage": warning })))
}
