//! Agents as `mwa run` defines them for one session, in place of their files.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value, json};

use super::escalation::stand_in;
use crate::harness::launch::Launch;
use crate::rules::settings::Settings;
use crate::source::yaml;
use crate::sys::paths::shown;
use crate::sys::text;

/// With these, files would change or agents would start where no hook of the guard can follow.
const UNGUARDED_TOOLS: [&str; 4] = ["Workflow", "NotebookEdit", "EnterWorktree", "PowerShell"];

pub struct Agents {
    /// For `--agents`.
    pub definitions: Map<String, Value>,
    /// The manager's prompt, where it is in no definition.
    pub appended: Option<String>,
}

impl Agents {
    /// The user's own `--agents`, this manager, and those of its workers that have a person's own model.
    pub fn of(launch: &Launch, settings: &Settings, role: &str) -> Result<Self> {
        let (installed, is_guarded) = (&launch.installed.recorded().agents, launch.installed.is_guarded());
        let (mut definitions, mut appended) = (users(launch)?, None);
        let define = |name: &str| -> Result<Value> {
            let path = launch.installed.folder().join(format!("agents/{name}.md"));
            let mut definition = read(&path).with_context(|| launch.installed.reinstall())?;
            let (own, recorded) = (&settings.agents[name], &installed[name]);
            for (key, own, recorded) in
                [("model", &own.model, &recorded.model), ("effort", &own.effort, &recorded.effort)]
            {
                if own != recorded {
                    definition[key] = json!(own);
                }
            }
            Ok(definition)
        };
        let is_changed = |name: &str| settings.agents.get(name) != installed.get(name);

        // Any prompt in a definition replaces Claude Code's own, as the user's --system-prompt replaces both.
        if is_guarded || is_changed(role) || launch.args.has(&["--system-prompt", "--system-prompt-file"]) {
            let mut manager = define(role)?;
            appended = std::mem::replace(&mut manager["prompt"], "".into()).as_str().map(String::from);
            if is_guarded {
                let subagents: &[&str] = if launch.is_mixed() { &["Agent", "SendMessage"] } else { &[] };
                (manager["tools"], manager["disallowedTools"]) =
                    (json!(["*"]), json!([&UNGUARDED_TOOLS, subagents].concat()));
            }
            definitions.insert(role.to_owned(), manager);
        }
        for worker in &settings.agents[role].delegates_to {
            if is_changed(worker) {
                definitions.insert(worker.clone(), define(worker)?);
            }
            let stronger = &settings.escalation;
            if let Some(name) = stand_in(worker, stronger).filter(|_| is_guarded)
                && (is_changed(worker) || *stronger != launch.installed.recorded().escalation)
            {
                let mut definition = define(worker)?;
                for (key, value) in [("model", &stronger.model), ("effort", &stronger.effort)] {
                    value.iter().for_each(|value| definition[key] = json!(value));
                }
                definitions.insert(name, definition);
            }
        }
        Ok(Self { definitions, appended })
    }
}

/// Of two `--agents` flags only the last would count.
fn users(launch: &Launch) -> Result<Map<String, Value>> {
    let Some(value) = launch.args.values(&["--agents"]).pop() else { return Ok(Map::new()) };
    let json =
        if value.trim_start().starts_with('{') { value.to_owned() } else { text::read(Path::new(value))? };
    serde_json::from_str(&json).context("--agents does not hold a JSON object of agents")
}

/// An agent's file as a definition.
fn read(path: &Path) -> Result<Value> {
    let text = text::read(path)?;
    let (front_matter, prompt) = text.split_once("\n---").unwrap_or_default();
    let mut fields: Map<String, Value> = yaml::parse(front_matter)
        .map_err(|error| anyhow!("{}:{}: {}", shown(path), error.line, error.message))?;
    fields.remove("name");
    fields.insert("prompt".into(), prompt.trim().into());
    for key in ["tools", "disallowedTools"] {
        if let Some(list) = fields.get(key).and_then(Value::as_str) {
            fields[key] = json!(super::deny::split(list));
        }
    }
    Ok(fields.into())
}
