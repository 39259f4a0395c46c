//! Asks Claude Code what it loaded. It is sent no message, so it calls no model.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::agents::Agents;
use super::deny;
use super::escalation::ALIASES;
use crate::harness::checks::{self, Probe};
use crate::harness::finding::Finding;
use crate::harness::hook::field;
use crate::harness::launch::Launch;
use crate::harness::mixed;
use crate::harness::setup::Level;
use crate::rules::deny::fits;
use crate::rules::settings::{Kind, Settings};
use crate::source::yaml;
use crate::sys::paths::shown;
use crate::sys::text;
use crate::sys::worktree::resolve;

/// The user's flags that keep agent files from loading, and those that change what loads.
const SWITCHES: &[&str] = &["--bare", "--safe-mode", "--restricted"];
const OPTIONS: &[&str] = &["--settings", "--setting-sources", "--agents"];
const DELEGATION_TOOLS: [&str; 2] = ["Agent", "Task"];
const FORCE: &str = "CLAUDE_CODE_SUBAGENT_MODEL_FORCE";

pub fn preflight(launch: &Launch, role: &str) -> Result<Vec<Finding>> {
    let loaded = Loaded::ask(launch, role)?;
    if let Some(fault) = loaded.unguarded(launch, role) {
        return Ok(vec![fault]);
    }
    launch.listed_agents.get_or_init(|| loaded.agents().map(String::from).collect());
    let missing = launch.agent(role).delegates_to.iter().filter_map(|name| loaded.missing(launch, name));
    Ok(missing.chain(loaded.no_delegation(launch, role)).chain(unguarded_under_run(launch, role)?).collect())
}

/// `mwa run` gives the manager every tool, so its hooks must load in that form too.
fn unguarded_under_run(launch: &Launch, role: &str) -> Result<Option<Finding>> {
    let definitions = Agents::of(launch, &launch.settings()?, role)?.definitions;
    let loaded = Loaded::ask_with(launch, role, &["--agents", &Value::from(definitions).to_string()])?;
    Ok((!loaded.probe.reached_mwa).then(|| match loaded.session {
        Value::Null => loaded.probe.failure(launch),
        _ => Finding::fault(
            format!("this Claude Code skips the hooks of `{role}` as `mwa run` defines it"),
            format!("upgrade mwa, or start `claude --agent {role}` yourself"),
        ),
    }))
}

pub fn examine(launch: &Launch) -> Result<Vec<Finding>> {
    let (mut findings, mut answered) = (Vec::new(), None);
    // Each manager's file has its own hooks.
    for (role, _) in launch.agents(Kind::Manager) {
        let loaded = Loaded::ask(launch, role)?;
        findings.extend(loaded.unguarded(launch, role).or_else(|| shadowed(launch, role)));
        findings.extend(loaded.no_delegation(launch, role));
        answered = answered.or((!loaded.session.is_null()).then_some(loaded));
    }
    let Some(loaded) = answered else {
        return Ok(findings);
    };
    if findings.is_empty() && launch.installed.is_guarded() {
        findings.extend(unguarded_under_run(launch, launch.role(None)?)?);
    }
    let workers = launch.agents(Kind::Worker);
    findings.extend(
        workers.filter_map(|(name, _)| loaded.missing(launch, name).or_else(|| shadowed(launch, name))),
    );
    if launch.installed.is_guarded() && loaded.session["hook_on_failure_supported"] != true {
        let problem = "this Claude Code may let a call through when a hook cannot run";
        findings.push(Finding::warning(problem, "run `claude update`"));
    }
    findings.extend(loaded.model_faults(launch, launch.settings()?));
    Ok(findings)
}

struct Loaded {
    probe: Probe,
    /// The answers to `initialize` and `get_settings`; null where there was none.
    session: Value,
    settings: Value,
}

impl Loaded {
    fn ask(launch: &Launch, role: &str) -> Result<Self> {
        Self::ask_with(launch, role, &[])
    }

    fn ask_with(launch: &Launch, role: &str, flags: &[&str]) -> Result<Self> {
        let mut command = launch.bare_command()?;
        command.args(["--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json"]);
        command.args(["--no-session-persistence", "--strict-mcp-config", "--agent", role]);
        command
            .args(launch.args.only(SWITCHES, OPTIONS))
            .args(flags)
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let requests = ["initialize", "get_settings"];
        let request =
            |name| json!({ "type": "control_request", "request_id": name, "request": { "subtype": name } });
        let probe = Probe::run(command, &requests.map(|name| format!("{}\n", request(name))).concat())?;
        let rows: Vec<Value> =
            probe.answer.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let [session, settings] = requests.map(|name| {
            let row = rows.iter().find(|row| row["response"]["request_id"] == name);
            row.map(|row| row["response"]["response"].clone()).unwrap_or_default()
        });
        Ok(Self { probe, session, settings })
    }

    /// Why the manager does not start, or starts without its hooks.
    fn unguarded(&self, launch: &Launch, role: &str) -> Option<Finding> {
        if self.has_agent(role) && (self.probe.reached_mwa || !launch.installed.is_guarded()) {
            return None;
        }
        let switch = ["disableAllHooks", "allowManagedHooksOnly"]
            .into_iter()
            .find_map(|key| Some((key, self.source_of(key)?)));
        Some(if let Some((key, source)) = switch {
            Finding::fault(format!("hooks are off: `{key}` is set in {source}"), "remove that setting")
        } else if let Some(flag) = launch.args.only(SWITCHES, OPTIONS).first() {
            Finding::fault(format!("with {flag}, the hooks of `{role}` did not load"), "leave it out")
        } else if self.session.is_null() {
            self.probe.failure(launch)
        } else if let Some(cause) = self.missing(launch, role).or_else(|| shadowed(launch, role)) {
            cause
        } else if launch.installed.level() == Level::Project {
            Finding::fault(
                "the project's hooks did not load, as happens in a folder that Claude Code does not trust",
                "start `claude` here once, and accept the trust dialog",
            )
        } else {
            Finding::fault(format!("the hooks of `{role}` did not load"), launch.installed.reinstall())
        })
    }

    fn missing(&self, launch: &Launch, name: &str) -> Option<Finding> {
        let problem = format!("Claude Code did not load the agent `{name}`");
        (!self.has_agent(name)).then(|| Finding::fault(problem, launch.installed.reinstall()))
    }

    fn has_agent(&self, name: &str) -> bool {
        self.agents().any(|agent| agent == name)
    }

    fn agents(&self) -> impl Iterator<Item = &str> {
        self.session["agents"].as_array().into_iter().flatten().map(|agent| field(agent, "/name"))
    }

    /// The rule or flag that keeps the manager from one of its workers.
    fn no_delegation(&self, launch: &Launch, role: &str) -> Option<Finding> {
        let workers = &launch.agent(role).delegates_to;
        let bars = |rule: &&str| {
            if launch.is_mixed() {
                return *rule == "mcp__mwa" || fits(rule, mixed::TOOL);
            }
            let mut patterns = DELEGATION_TOOLS.iter().filter_map(|tool| deny::pattern(rule, tool));
            patterns.any(|pattern| workers.iter().any(|worker| fits(pattern, worker)))
        };
        let flags = |names| launch.args.lists(names).into_iter().flat_map(deny::split);
        let in_settings = self.settings["sources"].as_array().into_iter().flatten().find_map(|source| {
            let rule = deny::listed(&source["settings"], "deny").find(bars)?;
            Some(format!("`permissions.deny` in {} has `{rule}`", source_name(source)))
        });
        let has_tool = |tool: &str| tool == "default" || DELEGATION_TOOLS.contains(&tool);
        let cause = in_settings
            .or_else(|| {
                flags(deny::DISALLOWED).find(bars).map(|rule| format!("--disallowedTools has `{rule}`"))
            })
            .or_else(|| {
                let lacks =
                    !launch.is_mixed() && launch.args.has(&["--tools"]) && !flags(&["--tools"]).any(has_tool);
                lacks.then(|| "--tools leaves out `Agent`".into())
            })?;
        Some(Finding::fault(format!("the manager cannot delegate: {cause}"), "change that"))
    }

    fn model_faults(&self, launch: &Launch, mut loaded: Settings) -> Vec<Finding> {
        let listed = self.models().flat_map(|model| [field(model, "/value"), field(model, "/resolvedModel")]);
        let known: Vec<_> = listed.chain(ALIASES).chain(["inherit"]).collect();
        let unknown = |model| {
            let finding = checks::unknown_model(launch, model, &known, "/model, inside Claude Code")?;
            // Any id goes to the provider as it is, so only a misspelt alias is certain to fail.
            Some(if text::nearest(model, ALIASES).is_some() && !model.contains('[') {
                finding
            } else {
                finding.softened()
            })
        };
        let mut findings: Vec<_> = checks::models_of(&loaded).filter_map(unknown).collect();

        if self.variable(FORCE).is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true")) {
            let forced = self.variable("CLAUDE_CODE_SUBAGENT_MODEL").unwrap_or("the manager's model".into());
            let problem = format!("{FORCE} puts every worker on {forced}, in place of its own");
            findings.push(Finding::model_fault(
                problem,
                "unset it, in your shell and under `env` in settings.json",
            ));
        }
        for (name, agent) in &mut loaded.agents {
            let Some(model) = agent.model.as_mut().filter(|model| *model != "inherit") else { continue };
            if let Some(source) = self.source_of("availableModels").filter(|_| !self.is_available(model)) {
                let problem = format!(
                    "`availableModels` in {source} leaves out `{model}`, so `{name}` runs on another model"
                );
                findings.push(Finding::model_fault(
                    problem,
                    "add it there, or install with a model that it lists",
                ));
            }
            *model = self.resolved(model);
        }
        findings.extend(checks::same_price(launch, &loaded));
        findings
    }

    fn models(&self) -> impl Iterator<Item = &Value> {
        self.session["models"].as_array().into_iter().flatten().filter(|model| model["value"] != "default")
    }

    /// The id behind an alias, which a variable may have changed.
    fn resolved(&self, model: &str) -> String {
        let listed = self
            .models()
            .find(|listed| listed["value"] == model)
            .and_then(|listed| listed["resolvedModel"].as_str());
        let remapped = self.variable(&format!("ANTHROPIC_DEFAULT_{}_MODEL", model.to_uppercase()));
        remapped.unwrap_or_else(|| listed.unwrap_or(model).to_owned())
    }

    /// An entry may be a family, such as `haiku`, or one of its ids.
    fn is_available(&self, model: &str) -> bool {
        let entries = self.settings["effective"]["availableModels"].as_array().into_iter().flatten();
        entries.filter_map(Value::as_str).any(|entry| model.contains(entry) || entry.contains(model))
    }

    /// `env` in the settings beats the shell's.
    fn variable(&self, name: &str) -> Option<String> {
        let set = self.settings["effective"]["env"][name].as_str().map(String::from);
        set.or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }

    /// The settings that have the last word on a key which is set.
    fn source_of(&self, key: &str) -> Option<&str> {
        let is_set = |settings: &Value| !matches!(settings[key], Value::Null | Value::Bool(false));
        let sources = self.settings["sources"].as_array().filter(|_| is_set(&self.settings["effective"]))?;
        sources.iter().rfind(|source| is_set(&source["settings"])).map(source_name)
    }
}

fn source_name(source: &Value) -> &'static str {
    match field(source, "/source") {
        "userSettings" => "your user-level settings.json",
        "projectSettings" => ".claude/settings.json",
        "localSettings" => ".claude/settings.local.json",
        "flagSettings" => "--settings",
        _ => "your organisation's managed settings",
    }
}

/// Claude Code does not say which file an agent came from, so this looks where another could beat mwa's.
fn shadowed(launch: &Launch, name: &str) -> Option<Finding> {
    let ours = launch.installed.folder().join(format!("agents/{name}.md"));
    let folders = launch.folders().into_iter().map(|folder| folder.join(".claude"));
    let files = folders
        .chain([launch.installed.folder().to_owned()])
        .flat_map(|folder| markdown_in(&folder.join("agents")));
    let mut others = files.filter(|file| resolve(file) != resolve(&ours));
    let other = others.find(|file| agent_name(file).as_deref() == Some(name))?;
    let problem = format!("{} also defines `{name}`, and can take the place of mwa's", shown(&other));
    Some(Finding::fault(problem, "remove that file, or change its `name`"))
}

fn markdown_in(folder: &Path) -> Vec<PathBuf> {
    let files = WalkDir::new(folder).follow_links(true).into_iter().flatten().map(|entry| entry.into_path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "md")).collect()
}

/// Only that line is parsed, since Claude Code accepts front matter that strict YAML does not.
fn agent_name(file: &Path) -> Option<String> {
    let text = text::read(file).ok()?;
    let mut front_matter = text.strip_prefix("---")?.lines().take_while(|line| line.trim_end() != "---");
    yaml::parse(front_matter.find_map(|line| line.strip_prefix("name:"))?).ok()
}
