//! Reading one of Claude Code's hook payloads, and wording the reply to it.

use serde_json::Value;

use crate::harness::hook::Hook;
use crate::harness::payload::Payload;
use crate::harness::setup::role_of;
use crate::round::{Action, Call, Permit};

pub struct Event<'a>(pub &'a Value);

impl<'a> Payload<'a> for Event<'a> {
    fn value(&self) -> &'a Value {
        self.0
    }
}

impl<'a> Event<'a> {
    /// Empty in an ordinary session.
    pub fn role(&self) -> &'a str {
        role_of(self.get("/agent_type"))
    }

    pub fn is_delegation(&self) -> bool {
        matches!(self.get("/tool_name"), "Agent" | "Task" | "SendMessage")
    }

    pub fn call(&self) -> Call {
        let action = match self.get("/tool_name") {
            "Edit" | "MultiEdit" | "Write" => Action::write(self.get("/tool_input/file_path")),
            "NotebookEdit" => Action::write(self.get("/tool_input/notebook_path")),
            "Bash" => Action::Shell(self.get("/tool_input/command").to_owned()),
            "Grep" | "Glob" => Action::Search(self.get("/tool_input/path").to_owned()),
            "Read" | "TodoWrite" | "ToolSearch" | "WebFetch" | "WebSearch" => Action::Harmless,
            _ if self.is_delegation() => Action::Delegate,
            _ => Action::Unknown,
        };
        Call { id: self.get("/tool_use_id").to_owned(), cwd: self.cwd(), action }
    }

    pub fn is_backgrounded(&self) -> bool {
        !self.0["tool_response"]["backgroundTaskId"].is_null()
            || self.0["tool_input"]["run_in_background"] == true
    }

    /// No field holds it. `None` when the command was interrupted or still runs.
    pub fn exit_code(&self) -> Option<i32> {
        let response = &self.0["tool_response"];
        if self.is_backgrounded() || self.0["is_interrupt"] == true || response["interrupted"] == true {
            None
        } else if self.name() == "PostToolUseFailure" {
            self.get("/error").strip_prefix("Exit code ")?.split_whitespace().next()?.parse().ok()
        } else {
            // Exit 1 from grep, diff or test arrives as a success with an explanation.
            Some(i32::from(
                !response["exitMeaning"].is_null() || !response["returnCodeInterpretation"].is_null(),
            ))
        }
    }

    /// The background tasks that this prompt reports as ended, each with its last words.
    pub fn notified(&self) -> Vec<(&'a str, &'a str)> {
        let inside = |text: &'a str, tag: &str| {
            Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
        };
        let notices = self.get("/prompt").split("<task-notification>").skip(1);
        notices
            .filter_map(|notice| {
                Some((inside(notice, "task-id")?, inside(notice, "result").unwrap_or_default()))
            })
            .collect()
    }

    /// The user's deny rules still win over this.
    pub fn permit(&self, hook: &Hook, permit: Permit) -> Option<Value> {
        self.reply([(
            "permissionDecision",
            (hook.unattended && permit == Permit::Routine).then(|| "allow".into()),
        )])
    }
}
