//! What is installed for Claude Code.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::escalation;
use crate::harness::notes::{MCP_WRITES, Notes};
use crate::harness::setup::{BINARY_BY_NAME, Level, Setup};
use crate::harness::{mixed, payload};
use crate::rules::settings::{Agent, Escalation, Kind};
use crate::source::{Artifact, Layout};
use crate::sys::text::shell_quote;

pub static LAYOUT: Layout =
    Layout { files: &["agents/*.md", mixed::ROLE_FILES], section: None, state: "mwa", harness_tables: &[] };

pub const TEMPLATES: &[(&str, &str)] = &[
    ("claude-code/manager.md", include_str!("../../../templates/claude-code/manager.md")),
    ("claude-code/mixed-manager.md", include_str!("../../../templates/claude-code/mixed-manager.md")),
    ("claude-code/worker.md", include_str!("../../../templates/claude-code/worker.md")),
];

/// A manager's hooks fire for its whole session, its workers included.
const MANAGER_EVENTS: &[&str] =
    &["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "SubagentStop"];
/// For a worker with no manager on the main thread. In a subagent's file, `Stop` means `SubagentStop`.
const WORKER_EVENTS: &[&str] = &["PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"];

/// What a manager can have with no guard to hold it.
const MANAGER_TOOLS: &str = "Read, Bash, Skill, ToolSearch, WebFetch, WebSearch, AskUserQuestion, EnterPlanMode, ExitPlanMode, TaskStop";
/// Every tool but the usual ones that only read: each call of a hook costs a process.
const WATCHED_TOOLS: &str = "^(?!(Read|Web(Fetch|Search)|ToolSearch)$)";

#[derive(Serialize)]
struct FrontMatter<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'a str>,
    tools: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    hooks: Option<Map<String, Value>>,
    #[serde(rename = "mcpServers", skip_serializing_if = "Option::is_none")]
    servers: Option<Value>,
}

pub fn render(setup: &Setup) -> Result<Vec<Artifact>> {
    let mut files = Vec::new();
    for (role, agent) in &setup.settings.agents {
        let events = if agent.kind == Kind::Manager { MANAGER_EVENTS } else { WORKER_EVENTS };
        let front_matter = FrontMatter {
            name: role,
            model: agent.model.as_deref(),
            effort: agent.effort.as_deref(),
            tools: tools(setup, role, agent)?,
            hooks: setup.guarded.then(|| hooks(&setup.binary, setup.harness, events)),
            servers: setup.is_mixed().then(|| servers(setup)),
        };
        files.push(setup.agent_file(role, role, &front_matter)?);
        if let Some(name) = stand_in(setup, role).filter(|_| agent.kind == Kind::Worker) {
            let Escalation { model, effort } = &setup.settings.escalation;
            let (model, effort) =
                (model.as_deref().or(front_matter.model), effort.as_deref().or(front_matter.effort));
            files.push(setup.agent_file(
                &name,
                role,
                &FrontMatter { name: &name, model, effort, ..front_matter },
            )?);
        }
    }
    Ok(files)
}

/// Only a session of this manager starts the server.
fn servers(setup: &Setup) -> Value {
    let server = json!({
        "type": "stdio",
        "command": setup.binary,
        "args": ["mcp"],
        "env": { mixed::MANAGER: setup.harness },
        "timeout": mixed::CALL_LIMIT * 1000,
        "alwaysLoad": true,
    });
    json!([{ "mwa": server }])
}

fn stand_in(setup: &Setup, worker: &str) -> Option<String> {
    escalation::stand_in(worker, &setup.settings.escalation).filter(|_| setup.guarded)
}

pub fn tools(setup: &Setup, name: &str, agent: &Agent) -> Result<String> {
    let workers =
        agent.delegates_to.iter().flat_map(|worker| [Some(worker.clone()), stand_in(setup, worker)]);
    let (own, barred): (_, &[&str]) = match agent.kind {
        Kind::Manager => (
            match setup.is_mixed() {
                true => format!("{}, {MANAGER_TOOLS}", mixed::TOOL),
                false => format!(
                    "Agent({}), SendMessage, {MANAGER_TOOLS}",
                    workers.flatten().collect::<Vec<_>>().join(", ")
                ),
            },
            &["Agent", "Task", "Edit", "Write", "NotebookEdit"],
        ),
        Kind::Worker if agent.read_only => {
            ("Read, Bash".into(), &["Agent", "Task", "Edit", "Write", "NotebookEdit"])
        }
        Kind::Worker => ("Read, Edit, Write, NotebookEdit, Bash".into(), &["Agent", "Task"]),
    };
    Ok([vec![own.as_str()], setup.extra_tools(name, barred)?].concat().join(", "))
}

/// A handler that is the same in both files runs once. With `args` no shell is involved, so any path works.
pub fn hooks(binary: &str, harness: &str, events: &[&str]) -> Map<String, Value> {
    let hook = |event: &&str| {
        // On other events, failing closed would reject every prompt or restart the worker.
        let can_refuse = *event == "PreToolUse";
        // A shell costs a process, and is worth it only for a teammate who may never have had mwa.
        let mut handler = match can_refuse && binary == BINARY_BY_NAME {
            true => json!({ "type": "command", "command": payload::command_or_refusal(binary, harness) }),
            false => json!({ "type": "command", "command": binary, "args": ["hook", harness] }),
        };
        if can_refuse {
            handler["onFailure"] = "block".into();
        }
        let group = match event.contains("ToolUse") {
            true => json!({ "matcher": WATCHED_TOOLS, "hooks": [handler] }),
            false => json!({ "hooks": [handler] }),
        };
        (event.to_string(), json!([group]))
    };
    events.iter().map(hook).collect()
}

pub fn notes(setup: &Setup) -> Notes {
    let mut disclosures = vec![setup.worker_disclosure()];
    if setup.guarded && setup.level == Level::Project {
        disclosures.push("Claude Code skips a project's hooks until you trust the folder: start `claude` here once, and accept.".into());
    }
    // Claude Code ignores the effort in the file of the agent that it starts with.
    let start = setup.start(|manager, agent| {
        let effort = agent.effort.as_ref().map(|effort| format!(" --effort {}", shell_quote(effort)));
        format!("claude --agent {manager}{}", effort.unwrap_or_default())
    });
    let warnings = Vec::from_iter(setup.model_warning("/model, inside Claude Code"));
    let mut enforced = setup.enforced("hooks");
    if setup.guarded {
        disclosures.push("Only `mwa run` gives the manager Claude Code's own prompt, all your MCP servers and plan files; the guard then refuses its edits.".into());
        enforced.push(MCP_WRITES.into());
    }
    Notes { warnings, disclosures, enforced, start }
}
