//! Reading one of Codex's hook payloads, and wording the reply to it.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::payload::Payload;
use crate::round::{Action, Call};
use crate::rules::patch;

const HARMLESS: [&str; 7] =
    ["view_image", "update_plan", "tool_search", "wait", "sleep", "list_agents", "list_agent_models"];

/// The tools for subagents, of both of Codex's sets.
#[derive(Clone, Copy, PartialEq)]
pub enum AgentTool {
    Spawn,
    /// Gives a worker a message, and starts it if it is idle.
    Resume,
    /// Gives a worker a message, and leaves it idle.
    Message,
    /// Waits for a worker, or ends it.
    Watch,
}

pub struct Event<'a>(pub &'a Value);

impl<'a> Payload<'a> for Event<'a> {
    fn value(&self) -> &'a Value {
        self.0
    }
}

impl<'a> Event<'a> {
    /// Empty on the main thread, which is the manager's.
    pub fn thread(&self) -> &'a str {
        self.get("/agent_id")
    }

    /// The transcript of the thread that this event is about.
    pub fn transcript(&self) -> &'a Path {
        let pointer =
            if self.name() == "SubagentStop" { "/agent_transcript_path" } else { "/transcript_path" };
        Path::new(self.get(pointer))
    }

    /// Codex puts a tool's namespace, which a user can change, straight before its name.
    fn is_tool(&self, names: &[&str]) -> bool {
        let tool = self.get("/tool_name");
        !tool.starts_with("mcp__") && names.iter().any(|name| tool.ends_with(name))
    }

    pub fn agent_tool(&self) -> Option<AgentTool> {
        let tools: [(&[&str], _); 4] = [
            (&["spawn_agent"], AgentTool::Spawn),
            (&["followup_task", "send_input"], AgentTool::Resume),
            (&["send_message"], AgentTool::Message),
            (&["wait_agent", "interrupt_agent", "close_agent"], AgentTool::Watch),
        ];
        tools.into_iter().find_map(|(names, tool)| self.is_tool(names).then_some(tool))
    }

    /// Whether the call is of the newer tool set, where the service encrypts each message to a worker.
    pub fn is_sealed(&self) -> bool {
        let is_older = self.get("/tool_name") == "spawn_agent" || self.is_tool(&["send_input"]);
        !is_older || !self.get("/tool_input/task_name").is_empty()
    }

    pub fn call(&self) -> Call {
        let command = self.get("/tool_input/command");
        let action = match self.get("/tool_name") {
            "apply_patch" => Action::Edit(patch::targets(command)),
            "Bash" => Action::Shell(command.to_owned()),
            _ if self.agent_tool().is_some() => Action::Delegate,
            _ if self.is_tool(&HARMLESS) => Action::Harmless,
            _ => Action::Unknown,
        };
        Call { id: self.get("/tool_use_id").to_owned(), cwd: self.cwd(), action }
    }

    /// Answers a PermissionRequest. With no answer, Codex asks the user.
    pub fn approve(&self, approved: bool) -> Option<Value> {
        self.reply([("decision", approved.then(|| json!({ "behavior": "allow" })))])
    }

    pub fn decline(&self, reason: &str) -> Option<Value> {
        self.reply([("decision", Some(json!({ "behavior": "deny", "message": reason })))])
    }

    /// Lets the call go ahead with this input.
    pub fn rewrite(&self, input: Value, context: Option<String>) -> Option<Value> {
        let input = Some(input).filter(|input| *input != self.0["tool_input"]);
        self.reply([
            // Codex takes a new input only with this, which approves nothing.
            ("permissionDecision", input.is_some().then(|| "allow".into())),
            ("updatedInput", input),
            ("additionalContext", context.map(Value::from)),
        ])
    }
}
