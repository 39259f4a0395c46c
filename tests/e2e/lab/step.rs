//! What a scripted model does, in no harness's dialect. Paths are relative to the project, or absolute.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Request;

#[derive(Clone)]
pub struct Step {
    pub(super) action: Action,
    pub(super) extra: Value,
    pub(super) escalated: bool,
    pub(super) waits: bool,
}

#[derive(Clone)]
pub(super) enum Action {
    Say(String),
    Shell(String),
    Read(String),
    Write { path: String, text: String },
    Edit { path: String, old: String, new: String },
    Patch(String),
    Delegate { agent: String, packet: String },
    Resume(String),
    Tool(String),
    Mcp(String),
    Together(Vec<Step>),
    Computed(Arc<dyn Fn(&Request) -> Step + Send + Sync>),
    ApiError,
}

impl Step {
    /// Adds arguments to the tool call, or replaces some, in the harness's own names.
    pub fn with(self, extra: Value) -> Self {
        Self { extra, ..self }
    }

    /// On Codex, asks to run a shell command outside the sandbox. The other harnesses have none.
    pub fn escalated(self) -> Self {
        Self { escalated: true, ..self }
    }

    /// Plays this step although a worker has not reported yet.
    pub fn without_waiting(self) -> Self {
        Self { waits: false, ..self }
    }
}

fn step(action: Action) -> Step {
    Step { action, extra: json!({}), escalated: false, waits: true }
}

/// Ends the model's turn: a worker's report, or a manager's last word.
pub fn say(text: &str) -> Step {
    step(Action::Say(text.into()))
}

pub fn shell(command: &str) -> Step {
    step(Action::Shell(command.into()))
}

pub fn read(path: &str) -> Step {
    step(Action::Read(path.into()))
}

pub fn write(path: &str, text: &str) -> Step {
    step(Action::Write { path: path.into(), text: text.into() })
}

/// `old` and `new` are whole lines, since some models can only patch.
pub fn edit(path: &str, old: &str, new: &str) -> Step {
    step(Action::Edit { path: path.into(), old: old.into(), new: new.into() })
}

/// What goes between the Begin and End lines of `apply_patch`, a tool that Claude Code lacks.
pub fn patch(hunks: &str) -> Step {
    step(Action::Patch(hunks.into()))
}

/// Hands `packet` to a new `worker`, and waits for its report.
pub fn delegate(packet: &str) -> Step {
    delegate_to("worker", packet)
}

pub fn delegate_to(agent: &str, packet: &str) -> Step {
    step(Action::Delegate { agent: agent.into(), packet: packet.into() })
}

/// Sends `message` to the newest worker that the harness has named, and waits for its report.
pub fn resume(message: &str) -> Step {
    step(Action::Resume(message.into()))
}

/// Any tool, by the harness's own name. On Codex, `namespace.name` gives a namespace.
pub fn tool(name: &str, arguments: Value) -> Step {
    step(Action::Tool(name.into())).with(arguments)
}

/// A tool of the server that [`super::Lab::add_mcp_server`] sets up.
pub fn mcp(name: &str, arguments: Value) -> Step {
    step(Action::Mcp(name.into())).with(arguments)
}

/// Several calls in one message.
pub fn together(steps: impl IntoIterator<Item = Step>) -> Step {
    step(Action::Together(steps.into_iter().collect()))
}

/// Chooses the step when its turn comes. It may block, or change files, while other threads go on.
pub fn computed(choose: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Step {
    step(Action::Computed(Arc::new(choose)))
}

/// The provider refuses this request, and all later ones of the conversation.
pub fn api_error() -> Step {
    step(Action::ApiError)
}
