//! Asks OpenCode what it loaded, through its `debug` and `models` commands.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use crate::harness::doctor::{self, Finding, Probe, reinstall};
use crate::harness::launch::Launch;
use crate::install::shown;
use crate::rules::settings::{Kind, Settings};
use crate::source::yaml;
use crate::sys::text;

pub fn preflight(launch: &Launch, role: &str) -> Result<Vec<Finding>> {
    let probe = ask(launch, &["debug", "config"])?;
    let Some(config) = probe.json() else {
        return Ok(vec![probe.failure(launch)]);
    };
    let roles = launch.agent(role).delegates_to.iter().map(String::as_str).chain([role]);
    let agents = roles.filter_map(|name| unloaded(launch, name, &config["agent"][name]));
    Ok(no_plugin(launch, &probe).into_iter().chain(agents).collect())
}

pub fn examine(launch: &Launch) -> Result<Vec<Finding>> {
    let probe = ask(launch, &["debug", "config"])?;
    let Some(config) = probe.json() else {
        return Ok(vec![probe.failure(launch)]);
    };
    let mut findings = Vec::from_iter(no_plugin(launch, &probe));
    let mut loaded = launch.installed.record.settings.clone();
    for (name, agent) in &mut loaded.agents {
        let found = &config["agent"][name];
        if let Some(fault) = unloaded(launch, name, found) {
            findings.push(fault);
            continue;
        }
        findings.extend(merged(launch, name, found));
        let default = config["model"].as_str().filter(|_| agent.kind == Kind::Manager);
        agent.model = found["model"].as_str().or(default).map(String::from);
        agent.effort = found["variant"].as_str().map(String::from);
    }
    findings.extend(doctor::same_price(launch, &loaded));
    findings.extend(unknown_models(launch, &loaded)?);
    Ok(findings)
}

fn ask(launch: &Launch, question: &[&str]) -> Result<Probe> {
    let mut command = launch.bare_command()?;
    command.args(question).args(launch.args.only(&["--pure"], &[]));
    // Without a network, OpenCode would wait over a minute for an npm install that the plugin does not need.
    command.env("npm_config_offline", "true").env("npm_config_dry_run", "true");
    // A `debug` command can end while it holds that install's lock, which would stall the next start.
    let locks = tempfile::tempdir()?;
    command.env("XDG_STATE_HOME", locks.path());
    command.env("OPENCODE_DISABLE_AUTOUPDATE", "1").env("OPENCODE_DISABLE_MODELS_FETCH", "1");
    Probe::run(command, "")
}

fn no_plugin(launch: &Launch, probe: &Probe) -> Option<Finding> {
    if probe.reached_mwa || !launch.installed.record.guarded {
        return None;
    }
    let fix = if launch.args.has(&["--pure"]) {
        "leave out --pure".into()
    } else {
        let switches = ["OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG"];
        let switch = switches.into_iter().find(|name| std::env::var_os(name).is_some());
        switch.map_or_else(|| reinstall(&launch.installed), |name| format!("unset {name}"))
    };
    Some(Finding::fault("OpenCode did not load the plugin that carries the guard", fix))
}

/// With broken YAML an agent still loads, but with no mode and no limits.
fn unloaded(launch: &Launch, name: &str, found: &Value) -> Option<Finding> {
    let mode = if launch.agent(name).kind == Kind::Manager { "primary" } else { "subagent" };
    if found["disable"] == true {
        let problem = format!("`{name}` is disabled");
        return Some(Finding::fault(problem, format!("remove `disable` from {}", other_places(name))));
    }
    (found["mode"] != mode).then(|| {
        let fix = format!("{}, and remove {}", reinstall(&launch.installed), other_places(name));
        Finding::fault(format!("OpenCode did not load `{name}` with `mode: {mode}`"), fix)
    })
}

/// OpenCode merges every definition of a name into one agent. Additions are the user's right; losses are faults.
fn merged(launch: &Launch, name: &str, found: &Value) -> Option<Finding> {
    let path = launch.installed.folder.join(format!("agents/{name}.md"));
    let file = text::read(&path).ok()?;
    let (front_matter, prompt) = file.strip_prefix("---\n")?.split_once("\n---\n")?;
    let written: Value = yaml::parse(front_matter).ok()?;
    let (ours, rules) = (written["permission"].as_object()?, found["permission"].as_object()?);

    let mut lost = Vec::new();
    if found["prompt"].as_str().map(|found| text::with_lf(found.trim())).as_deref() != Some(prompt.trim()) {
        lost.push("prompt".to_owned());
    }
    let changed = |key: &&str| !written[key].is_null() && written[key] != found[key];
    lost.extend(["model", "variant"].into_iter().filter(changed).map(String::from));
    for (tool, rule) in ours {
        // The last rule that matches wins, so the order of keys counts, inside a rule too.
        let last = rules.iter().rfind(|(key, _)| *key == tool || *key == "*");
        if last.map(|(_, found)| found.to_string()) != Some(rule.to_string()) {
            lost.push(format!("permission.{tool}"));
        }
    }
    let (path, fix) = (shown(&path), format!("remove {}", other_places(name)));
    if !lost.is_empty() {
        let problem =
            format!("another definition of `{name}` replaces what {path} sets: {}", lost.join(", "));
        return Some(Finding::fault(problem, fix));
    }
    let added =
        rules.keys().filter(|tool| !ours.contains_key(*tool)).map(|tool| format!("permission.{tool}"));
    let options = found["options"].as_object().into_iter().flat_map(|options| options.keys().cloned());
    let added: Vec<_> = added.chain(options).collect();
    (!added.is_empty()).then(|| {
        let problem =
            format!("another definition of `{name}` is merged with {path}, and adds {}", added.join(", "));
        Finding::warning(problem, format!("unless you meant that, {fix}"))
    })
}

fn other_places(name: &str) -> String {
    format!("any other {name}.md in an OpenCode agent folder, or `agent.{name}` in opencode.json")
}

fn unknown_models(launch: &Launch, loaded: &Settings) -> Result<Vec<Finding>> {
    let probe = ask(launch, &["models", "--verbose"])?;
    if probe.answer.exit != Some(0) {
        return Ok(vec![probe.failure(launch)]);
    }
    // Each model is a line with its name, and then an indented JSON object.
    let entries =
        probe.answer.stdout.split_inclusive("\n}\n").filter_map(|entry| entry.trim_start().split_once('\n'));
    let models: BTreeMap<&str, Value> =
        entries.map(|(name, details)| (name, serde_json::from_str(details).unwrap_or_default())).collect();
    let known: Vec<_> = models.keys().copied().collect();
    let unknown = |model| doctor::unknown_model(launch, model, &known, "`opencode models`");
    let mut findings: Vec<_> = doctor::models_of(loaded).filter_map(unknown).collect();
    findings.extend(loaded.agents.iter().filter_map(|(name, agent)| {
        let (model, effort) = (agent.model.as_deref()?, agent.effort.as_ref()?);
        models.get(model)?["variants"].get(effort).is_none().then(|| {
            let problem =
                format!("{model} has no variant `{effort}`, so `{name}` runs at its default effort");
            Finding::warning(problem, "choose one from `opencode models --verbose`, and install again")
        })
    }));
    Ok(findings)
}
