//! What is installed for OpenCode.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::harness::mixed;
use crate::harness::notes::{MCP_WRITES, Notes};
use crate::harness::setup::Setup;
use crate::rules::settings::{Agent, Kind};
use crate::source::{Artifact, Layout};
use crate::sys::text::one_line;

const PLUGIN: &str = "plugins/mwa.js";
const PLUGIN_TEMPLATE: &str = "opencode/plugin.js";
pub const PLUGIN_CODE: &str = include_str!("../../../templates/opencode/plugin.js");
/// A mixed pair's `delegate`.
pub const TOOL: &str = "mwa_delegate";

/// These tools under the names of both versions.
const DELEGATION: [&str; 2] = ["task", "subagent"];
const EDITS: [&str; 4] = ["edit", "write", "apply_patch", "patch"];

pub static LAYOUT: Layout = Layout {
    files: &["agents/*.md", PLUGIN, mixed::ROLE_FILES],
    section: None,
    state: "mwa",
    harness_tables: &[],
};

pub const TEMPLATES: &[(&str, &str)] = &[
    ("opencode/manager.md", include_str!("../../../templates/opencode/manager.md")),
    ("opencode/mixed-manager.md", include_str!("../../../templates/opencode/mixed-manager.md")),
    ("opencode/worker.md", include_str!("../../../templates/opencode/worker.md")),
    (PLUGIN_TEMPLATE, PLUGIN_CODE),
];

/// OpenCode sends any key that it does not know to the model's provider.
#[derive(Serialize)]
struct FrontMatter<'a> {
    mode: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<&'a str>,
    permission: Map<String, Value>,
}

pub fn render(setup: &Setup) -> Result<Vec<Artifact>> {
    let mut files = Vec::new();
    for (name, agent) in &setup.settings.agents {
        let front_matter = FrontMatter {
            mode: if agent.kind == Kind::Manager { "primary" } else { "subagent" },
            model: agent.model.as_deref(),
            variant: agent.effort.as_deref(),
            permission: permission(setup, name, agent)?,
        };
        files.push(setup.agent_file(name, name, &front_matter)?);
    }
    if setup.guarded {
        files.push(plugin(setup)?);
    }
    Ok(files)
}

/// The last rule that matches wins, so the order counts. An agent's `allow` beats the user's own rules, so an
/// extra tool only lifts mwa's denial of it, where that can be done.
pub fn permission(setup: &Setup, name: &str, agent: &Agent) -> Result<Map<String, Value>> {
    let rule = |name: &str, action: &str| (name.to_owned(), Value::from(action));
    if agent.kind == Kind::Manager {
        setup.extra_tools(name, &[&DELEGATION[..], &EDITS].concat())?;
        let workers = agent.delegates_to.iter().map(|worker| rule(worker, "allow"));
        let task: Map<_, _> = [rule("*", "deny")].into_iter().chain(workers).collect();
        // OpenCode 1 lets only its own agents ask the user.
        let rules = [rule("edit", "deny"), ("task".into(), task.into()), rule("question", "allow")];
        return Ok(rules.into_iter().chain(setup.is_mixed().then(|| rule(TOOL, "ask"))).collect());
    }
    let edits: &[&str] = if agent.read_only { &EDITS } else { &[] };
    let extra = setup.extra_tools(name, &[&DELEGATION[..], &["execute"], edits].concat())?;
    // The guard lets a worker search to answer a question, and refuses it otherwise.
    let may_search = setup.guarded || setup.settings.worker_search || agent.read_only;
    let search: &[&str] = if may_search { &[] } else { &["glob", "list"] };
    let denied = ["task", "webfetch", "websearch", "skill", "question", "execute"];
    let denied = denied.iter().chain(edits.first()).chain(search);
    let denied = denied.filter(|tool| !extra.iter().any(|extra| extra.eq_ignore_ascii_case(tool)));
    // MCP tools are named `<server>_<tool>`. That pattern also covers `doom_loop`, which asks by default.
    let granted = extra.iter().filter(|tool| tool.contains('_') && !EDITS.contains(tool));
    let mcp = [rule("*_*", "deny"), rule("doom_loop", "ask")]
        .into_iter()
        .chain(granted.map(|tool| rule(tool, "allow")));
    Ok(denied.map(|tool| rule(tool, "deny")).chain(mcp).collect())
}

/// The template is JavaScript, full of braces, so it is not rendered: one constant goes above it.
fn plugin(setup: &Setup) -> Result<Artifact> {
    let agents: Map<_, _> =
        setup.settings.agents.iter().map(|(name, agent)| (name.clone(), json!(agent.kind))).collect();
    let mut install = json!({ "binary": setup.binary, "level": setup.level, "agents": agents });
    if setup.is_mixed() {
        let environment = json!({ mixed::MANAGER: setup.harness });
        let server = json!({ "type": "local", "command": [setup.binary, "mcp"], "environment": environment });
        (install["server"], install["timeout"]) = (server, json!(mixed::CALL_LIMIT * 1000));
    }
    let code = &setup.source.templates.file(PLUGIN_TEMPLATE)?.text;
    Ok(Artifact::code(PLUGIN.into(), "//", &format!("const install = {install};\n{code}")))
}

pub fn notes(setup: &Setup) -> Notes {
    let mut warnings = Vec::from_iter(setup.model_warning("opencode models"));
    let models =
        setup.settings.agents.values().map(|agent| &agent.model).chain([&setup.settings.escalation.model]);
    if let Some(model) = models.flatten().find(|model| !model.contains('/')) {
        let model = one_line(model, 80);
        warnings.push(format!(
            "OpenCode will not find `{model}`: it names models as provider/id. See `opencode models`."
        ));
    }
    let mut disclosures = vec![setup.worker_disclosure()];
    if setup.guarded {
        disclosures
            .push("Any plugin, this one too, slows OpenCode's start until it has once been online (version 1 only).".into());
    }
    if setup.is_mixed() {
        disclosures.push(
            "Every OpenCode session starts `mwa mcp`, which stays idle; only a manager sees its tool.".into(),
        );
    }
    if !setup.guarded {
        disclosures.push(
            "OpenCode 2's terminal has no --agent: there, start the manager with `mwa run opencode`.".into(),
        );
    }
    let start = setup.start(|manager, _| format!("opencode --agent {manager}"));
    let mut enforced = setup.enforced("a plugin");
    enforced.extend(setup.guarded.then(|| MCP_WRITES.into()));
    Notes { warnings, disclosures, enforced, start }
}
