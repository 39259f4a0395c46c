//! Compares what OpenCode loaded with what mwa installed.

use anyhow::Result;
use serde_json::Value;

use super::loaded::{self, Agent, Loaded};
use super::permissions::{self, Rule};
use super::version::{Major, major};
use crate::harness::checks;
use crate::harness::finding::Finding;
use crate::harness::launch::Launch;
use crate::rules::settings::{self, Kind, Settings};
use crate::source::yaml;
use crate::sys::paths::shown;
use crate::sys::text;

pub fn preflight(launch: &Launch, role: &str) -> Result<Vec<Finding>> {
    let loaded = match load(launch)? {
        Ok(loaded) => loaded,
        Err(fault) => return Ok(vec![fault]),
    };
    let roles = launch.agent(role).delegates_to.iter().map(String::as_str).chain([role]);
    let agents = roles.filter_map(|name| find(launch, &loaded, name).err());
    Ok(no_plugin(launch, &loaded).into_iter().chain(agents).collect())
}

pub fn examine(launch: &Launch) -> Result<Vec<Finding>> {
    let loaded = match load(launch)? {
        Ok(loaded) => loaded,
        Err(fault) => return Ok(vec![fault]),
    };
    let mut findings = Vec::from_iter(no_plugin(launch, &loaded));
    let mut settings = launch.settings()?;
    for (name, agent) in &mut settings.agents {
        match find(launch, &loaded, name) {
            Err(fault) => findings.push(fault),
            Ok(found) => {
                findings.extend(dropped_effort(launch, name, agent));
                findings.extend(merged(launch, name, agent, found));
                let default = loaded.default_model.clone().filter(|_| agent.kind == Kind::Manager);
                (agent.model, agent.effort) = (found.model.clone().or(default), found.variant.clone());
            }
        }
    }
    findings.extend(checks::same_price(launch, &settings));
    findings.extend(unknown_models(launch, &settings)?);
    Ok(findings)
}

fn load(launch: &Launch) -> Result<Result<Loaded, Finding>> {
    if let Major::Later(number) = major() {
        return Ok(Err(Finding::fault(
            format!("this mwa cannot guard OpenCode {number}, only versions 1 and 2"),
            "get a newer mwa, or go back with `npm install -g @opencode/cli@2`",
        )));
    }
    Ok(loaded::agents(launch)?.map_err(|probe| probe.failure(launch)))
}

fn no_plugin(launch: &Launch, loaded: &Loaded) -> Option<Finding> {
    if loaded.reached_mwa || !launch.installed.is_guarded() {
        return None;
    }
    let switches = ["OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG"];
    let switch = switches.into_iter().find(|name| std::env::var_os(name).is_some());
    let fix = match switch {
        _ if launch.args.has(&["--pure"]) => "leave out --pure".into(),
        Some(name) => format!("unset {name}"),
        None => launch.installed.reinstall(),
    };
    let name = if major() == Major::One { "OpenCode" } else { "OpenCode 2" };
    let problem =
        format!("{name} did not load the plugin that carries the guard, so this install guards nothing");
    Some(Finding::fault(problem, fix))
}

/// With broken YAML, OpenCode 1 loads an agent with no mode and no limits, and OpenCode 2 drops it.
fn find<'a>(launch: &Launch, loaded: &'a Loaded, name: &str) -> Result<&'a Agent, Finding> {
    let mode = if launch.agent(name).kind == Kind::Manager { "primary" } else { "subagent" };
    match loaded.agents.get(name) {
        Some(found) if found.is_disabled => {
            let fix = format!("remove `disable` from {}", other_places(name));
            Err(Finding::fault(format!("`{name}` is disabled"), fix))
        }
        Some(found) if found.mode == mode => Ok(found),
        _ => {
            let fix = format!("{}, and remove {}", launch.installed.reinstall(), other_places(name));
            Err(Finding::fault(format!("OpenCode did not load `{name}` with `mode: {mode}`"), fix))
        }
    }
}

fn dropped_effort(launch: &Launch, name: &str, agent: &settings::Agent) -> Option<Finding> {
    let effort = agent.effort.as_ref().filter(|_| agent.model.is_none() && major() == Major::Two)?;
    let problem = format!("`{name}` has no model, so OpenCode 2 ignores its effort `{effort}`");
    Some(Finding::warning(problem, format!("give its model to `{}`", launch.installed.command())))
}

/// OpenCode merges every definition of a name into one agent. Additions are the user's right; losses are faults.
fn merged(launch: &Launch, name: &str, wanted: &settings::Agent, found: &Agent) -> Option<Finding> {
    let path = launch.installed.folder().join(format!("agents/{name}.md"));
    let file = text::read(&path).ok()?;
    let (front_matter, prompt) = file.strip_prefix("---\n")?.split_once("\n---\n")?;
    let ours = permissions::read(&yaml::parse::<Value>(front_matter).ok()?["permission"]);

    let effort = wanted.effort.as_ref().filter(|_| wanted.model.is_some() || major() == Major::One);
    let changes = [
        ("prompt", text::with_lf(found.prompt.trim()) != prompt.trim()),
        ("model", wanted.model.is_some() && wanted.model != found.model),
        ("variant", effort.is_some() && effort != found.variant.as_ref()),
    ];
    let mut lost: Vec<_> =
        changes.iter().filter(|(_, changed)| *changed).map(|(key, _)| key.to_string()).collect();
    lost.extend(permission_keys(ours.iter().filter(|rule| !holds(rule, &ours, &found.rules))));
    let (path, fix) = (shown(&path), format!("remove {}", other_places(name)));
    if !lost.is_empty() {
        let problem =
            format!("another definition of `{name}` replaces what {path} sets: {}", lost.join(", "));
        return Some(Finding::fault(problem, fix));
    }
    // OpenCode 2 lists its defaults first, and ends each agent's list with denials of its own.
    let start = found.rules.iter().position(|rule| ours.contains(rule)).filter(|_| major() == Major::Two);
    let is_added = |rule: &&Rule| !ours.contains(rule) && (start.is_none() || rule.effect != "deny");
    let added =
        [permission_keys(found.rules[start.unwrap_or(0)..].iter().filter(is_added)), found.options.clone()]
            .concat();
    (!added.is_empty()).then(|| {
        let problem =
            format!("another definition of `{name}` is merged with {path}, and adds {}", added.join(", "));
        Finding::warning(problem, format!("unless you meant that, {fix}"))
    })
}

/// Whether the rule is there, with no stranger's after it that gives its tool another effect.
fn holds(rule: &Rule, ours: &[Rule], found: &[Rule]) -> bool {
    let Some(at) = found.iter().rposition(|other| other == rule) else { return false };
    let comes_later = |other: &Rule| ours.iter().skip_while(|own| *own != rule).any(|own| own == other);
    let beats = |other: &Rule| (other.tool == rule.tool || other.tool == "*") && other.effect != rule.effect;
    !found[at..].iter().any(|other| beats(other) && !comes_later(other))
}

fn permission_keys<'a>(rules: impl Iterator<Item = &'a Rule>) -> Vec<String> {
    let mut keys: Vec<_> = rules.map(|rule| format!("permission.{}", rule.tool)).collect();
    keys.dedup();
    keys
}

fn other_places(name: &str) -> String {
    format!("any other {name}.md in an OpenCode agent folder, or `agent.{name}` in opencode.json")
}

pub fn unknown_models(launch: &Launch, loaded: &Settings) -> Result<Vec<Finding>> {
    let Some(models) = loaded::models(launch)? else {
        let problem = "OpenCode did not list its models, so their names were not checked";
        return Ok(vec![Finding::warning(problem, "see what `opencode models` says")]);
    };
    let known: Vec<_> = models.keys().map(String::as_str).collect();
    let unknown = |model| checks::unknown_model(launch, model, &known, "`opencode models`");
    let mut findings: Vec<_> = checks::models_of(loaded).filter_map(unknown).collect();
    findings.extend(loaded.agents.iter().filter_map(|(name, agent)| {
        let (model, effort) = (agent.model.as_deref()?, agent.effort.as_ref()?);
        let variants = models.get(model).filter(|variants| !variants.contains(effort))?;
        let problem = format!("{model} has no variant `{effort}`, so `{name}`");
        let fix = match variants.join(", ").as_str() {
            "" => "install again with no effort for it".into(),
            variants => format!("install again with one of {variants}"),
        };
        Some(match major() {
            Major::One => Finding::warning(format!("{problem} runs at its default effort"), fix),
            _ => Finding::model_fault(format!("{problem} fails on OpenCode 2"), fix),
        })
    }));
    Ok(findings)
}
