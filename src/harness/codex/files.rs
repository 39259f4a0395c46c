//! What is installed for Codex.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::config::{NAME, PROFILE, PROFILE_FILE, SAVED_TABLES};
use super::trust;
use crate::harness::notes::{MCP_WRITES, Notes};
use crate::harness::setup::{Setup, budget};
use crate::harness::{mixed, payload};
use crate::rules::settings::{Agent, Kind, Settings, escalated};
use crate::source::{Artifact, Layout};
use crate::sys::text::shell_quote;

pub static LAYOUT: Layout = Layout {
    files: &[PROFILE_FILE, "mwa/*.toml", mixed::ROLE_FILES],
    section: None,
    state: "mwa",
    harness_tables: SAVED_TABLES,
};

pub const TEMPLATES: &[(&str, &str)] = &[
    ("codex/manager.md", include_str!("../../../templates/codex/manager.md")),
    ("codex/mixed-manager.md", include_str!("../../../templates/codex/mixed-manager.md")),
    ("codex/worker.md", include_str!("../../../templates/codex/worker.md")),
];

pub const EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PostCompact",
    "SubagentStart",
    "SubagentStop",
    "Stop",
];
/// In seconds. It is Codex's default, written out because it is part of a hook's hash.
const TIMEOUT: u32 = 600;
/// In place of Codex's own hint, which forbids delegating unless the user asks for it.
const DELEGATION_HINT: &str =
    "The user has chosen the mwa pair: the manager delegates every edit, and a worker never delegates.";

/// Codex gives a server only the variables that are named. `mwa run` adds all that are set.
const SERVER_VARIABLES: &[&str] = &[
    "CODEX_HOME",
    "CLAUDE_CONFIG_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "OPENCODE_CONFIG",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "MWA_LOG",
    "MWA_LOOP",
    "MWA_LOOP_FEATURE",
    "MWA_LOOP_MARK",
];

/// `mwa/<role>.toml`. Codex loads those of the workers; a manager's is there to start it with.
#[derive(Serialize, Deserialize)]
pub struct RoleFile {
    pub name: String,
    pub description: String,
    pub model: Option<String>,
    pub model_reasoning_effort: Option<String>,
    pub developer_instructions: String,
}

impl RoleFile {
    /// Relative to Codex's folder.
    pub fn path(name: &str) -> String {
        format!("mwa/{name}.toml")
    }

    fn new(setup: &Setup, name: &str, agent: &Agent) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            description: setup.source.roles[name].description.clone(),
            model: agent.model.clone(),
            model_reasoning_effort: agent.effort.clone(),
            developer_instructions: setup.prompt(name)?,
        })
    }

    fn escalated(self, settings: &Settings) -> Self {
        Self {
            name: escalated(&self.name),
            description: "Only mwa selects this role.".into(),
            model: settings.escalation.model.clone().or(self.model),
            model_reasoning_effort: settings.escalation.effort.clone().or(self.model_reasoning_effort),
            ..self
        }
    }

    fn artifact(&self, kind: Kind) -> Result<Artifact> {
        Ok(Artifact::code(Self::path(&self.name), "#", &toml::to_string(self)?).within(budget(kind)))
    }
}

pub fn render(setup: &Setup) -> Result<Vec<Artifact>> {
    ensure!(
        setup.guarded,
        "Codex has no list of permitted subagents, so nothing would hold without the guard; leave out `guard = false` under [codex] in mwa.toml, and --no-guard"
    );
    let (mut artifacts, mut workers) = (Vec::new(), Map::new());
    for (name, agent) in &setup.settings.agents {
        let file = RoleFile::new(setup, name, agent)?;
        artifacts.push(file.artifact(agent.kind)?);
        if agent.kind == Kind::Worker {
            let entry = |file: &RoleFile| {
                let config =
                    json!({ "description": file.description, "config_file": RoleFile::path(&file.name) });
                (file.name.clone(), config)
            };
            workers.extend([entry(&file)]);
            let twin = file.escalated(&setup.settings);
            workers.extend([entry(&twin)]);
            artifacts.push(twin.artifact(agent.kind)?);
        }
    }
    artifacts.insert(0, profile(setup, workers)?);
    Ok(artifacts)
}

#[derive(Serialize)]
struct Profile<'a> {
    model: Option<&'a str>,
    model_reasoning_effort: Option<&'a str>,
    sandbox_mode: &'a str,
    approval_policy: &'a str,
    allow_login_shell: bool,
    developer_instructions: Option<String>,
    features: Value,
    agents: Map<String, Value>,
    mcp_servers: Option<Value>,
    hooks: Map<String, Value>,
}

fn profile(setup: &Setup, mut agents: Map<String, Value>) -> Result<Artifact> {
    let handlers: Vec<_> = EVENTS.iter().map(|event| (*event, handler(&setup.binary, event))).collect();
    agents.extend(setup.is_mixed().then(|| ("enabled".into(), false.into())));
    let manager = setup.manager();
    let profile = Profile {
        model: manager.and_then(|(_, agent)| agent.model.as_deref()),
        model_reasoning_effort: manager.and_then(|(_, agent)| agent.effort.as_deref()),
        // A worker always has its manager's sandbox. So neither can write, unless a hook or the user approves.
        sandbox_mode: "read-only",
        approval_policy: "on-request",
        // A login shell can replace the PATH on which the user has mwa and their tools.
        allow_login_shell: false,
        developer_instructions: manager.map(|(name, _)| setup.prompt(name)).transpose()?,
        features: json!({ "multi_agent_v2": { "multi_agent_mode_hint_text": DELEGATION_HINT } }),
        agents,
        mcp_servers: setup.is_mixed().then(|| servers(setup)),
        hooks: hooks(&handlers),
    };
    let mut artifact = Artifact::code(PROFILE_FILE.into(), "#", &toml::to_string(&profile)?);
    if setup.trusts_hooks {
        artifact.text += &format!("\n{}", trust::tables(&handlers)?);
    }
    Ok(artifact)
}

fn servers(setup: &Setup) -> Value {
    let server = json!({
        "command": setup.binary,
        "args": ["mcp"],
        "required": true,
        "tool_timeout_sec": mixed::CALL_LIMIT,
        "supports_parallel_tool_calls": true,
        // Inside `exec`, a long call would be left running when the manager's turn ends.
        "omit_tools_from": ["code_mode", "deferred"],
        "env_vars": SERVER_VARIABLES,
        "env": { mixed::MANAGER: NAME },
    });
    json!({ "mwa": server })
}

pub fn hooks(handlers: &[(&str, Value)]) -> Map<String, Value> {
    handlers.iter().map(|(event, handler)| (event.to_string(), json!([{ "hooks": [handler] }]))).collect()
}

pub fn handler(binary: &str, event: &str) -> Value {
    let command = format!("{} hook {}", shell_quote(binary), NAME);
    let mut handler = json!({ "type": "command", "command": command, "timeout": TIMEOUT });
    // On other events, failing closed would reject every prompt, or restart a worker without end.
    if event == "PreToolUse" {
        handler["command"] = payload::command_or_refusal(binary, NAME).into();
        handler["onFailure"] = "block".into();
    }
    // By default Codex cuts a long packet short.
    if matches!(event, "SubagentStart" | "PreToolUse" | "PostToolUse") {
        handler["additionalContextLimit"] = 0.into();
    }
    handler
}

pub fn notes(setup: &Setup) -> Notes {
    let mut warnings = Vec::from_iter(setup.model_warning("codex debug models"));
    if !setup.trusts_hooks {
        warnings.push(format!(
            "Codex skips hooks until they are trusted. If you have not yet, review them once in `codex -p {PROFILE}`, or run: {} --trust-hooks", setup.command
        ));
    }
    let sandbox = "Enforced by the profile: both agents' commands run in a read-only sandbox, and one that writes needs your approval.";
    Notes {
        warnings,
        disclosures: Vec::new(),
        enforced: vec![sandbox.into(), setup.enforced_by_guard("hooks"), MCP_WRITES.into()],
        start: setup.start(|_, _| format!("codex -p {PROFILE}")),
    }
}
