//! How Codex is started.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use jiff::ZonedDateTime;
use toml::{Table, Value};

use super::config::{CONFIG, PROFILE, PROFILE_FILE, doc_limit, is_setting, read_table};
use super::files::RoleFile;
use super::hook::ROLE;
use super::{Codex, probe, provider_fault};
use crate::harness::finding::Finding;
use crate::harness::installation::Overrides;
use crate::harness::launch::{Launch, Program, Start, Versions, section};
use crate::harness::provider_fault::ProviderFault;
use crate::rules::settings::role_of;
use crate::store::Project;
use crate::sys::private;

const INSTRUCTIONS: &str = "developer_instructions";
/// What a manager's own file has to say in place of the profile.
const ROLE_KEYS: [&str; 3] = [INSTRUCTIONS, "model", "model_reasoning_effort"];

impl Program for Codex {
    fn file_name(&self) -> &'static str {
        "codex"
    }

    fn package(&self) -> &'static str {
        "@openai/codex"
    }

    fn versions(&self) -> Versions {
        Versions { tested: [0, 177, 3], broken: &[] }
    }

    fn barred_flags(&self) -> &'static [(&'static [&'static str], &'static str)] {
        &[
            (&["--profile", "-p"], "the manager is a profile, and Codex takes only one"),
            (&["--cd", "-C"], "go into that folder, and run mwa there"),
            (&["--remote"], "mwa cannot check a server that already runs, so leave it out"),
            (&["--cloud"], "the guard runs only on this machine, so leave it out"),
        ]
    }

    fn start(&self, command: &mut Command, launch: &Launch, start: Start) -> Result<()> {
        command.env(ROLE, start.role);
        if start.headless {
            command.arg("exec");
        } else if !launch.args.has(&["--no-daemon"]) {
            // The shared server would run the hooks without this run's variables.
            command.arg("--no-daemon");
        }
        let settings = overrides(launch, start.role)?;
        let flag = |(key, value): (&String, &Value)| ["--config".to_owned(), format!("{key}={value}")];
        command.args(["--profile", PROFILE]).args(settings.iter().flat_map(flag)).args(&launch.args.0);
        // The user's text is in there too, and alone it would replace the contract.
        if passed_instructions(launch).is_some() {
            command.args(settings.get_key_value(INSTRUCTIONS).into_iter().flat_map(flag));
        }
        if let Some(prompt) = start.prompt.filter(|_| !start.headless) {
            command.args(["--", prompt]);
        }
        Ok(())
    }

    fn confinement(&self) -> &'static str {
        "Those commands leave Codex's read-only sandbox when they need to write, and then run with your full rights."
    }

    fn preflight(&self, launch: &Launch, _role: &str) -> Result<Vec<Finding>> {
        probe::preflight(launch)
    }

    fn examine(&self, launch: &Launch) -> Result<Vec<Finding>> {
        probe::examine(launch)
    }

    fn provider_fault(&self, lines: &[&str], now: &ZonedDateTime) -> Option<ProviderFault> {
        provider_fault::read(lines, now)
    }

    fn misses_section(&self, project: &Project, end: usize) -> Option<Finding> {
        probe::misses_section(project, end)
    }
}

/// The profile's settings again, as flags: a trusted project's config beats a profile, but not these. The
/// user's own flags come later, and so beat them in turn.
fn overrides(launch: &Launch, role: &str) -> Result<Table> {
    let folder = launch.installed.folder();
    let read = |path: &str| read_table(&folder.join(path)).with_context(|| launch.installed.reinstall());
    let mut profile = read(PROFILE_FILE)?;
    if role != launch.role(None)? {
        let mut own = read(&RoleFile::path(role))?;
        profile.extend(ROLE_KEYS.iter().filter_map(|key| own.remove_entry(*key)));
    }
    let local = launch.installed.local_overrides()?;
    if let Some(own) = local.agents.get(role) {
        choose(&mut profile, &own.model, &own.effort);
    }
    let in_config = || Some(read_table(&folder.join(CONFIG)).ok()?.get(INSTRUCTIONS)?.as_str()?.to_owned());
    if let Some(users) = passed_instructions(launch).or_else(in_config)
        && let Some(Value::String(contract)) = profile.get_mut(INSTRUCTIONS)
    {
        *contract = format!("{users}\n\n{contract}");
    }
    for (name, agent) in profile.get_mut("agents").and_then(Value::as_table_mut).into_iter().flatten() {
        if let Some(Value::String(file)) = agent.get_mut("config_file") {
            // Only in the profile is it relative to Codex's folder.
            *file = role_file(launch, &local, name, folder.join(&*file))?.display().to_string();
        }
    }
    let server = profile.get_mut("mcp_servers").and_then(|servers| servers.get_mut("mwa"));
    if let Some(Value::Array(names)) = server.and_then(|server| server.get_mut("env_vars")) {
        let set = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names.extend(set.filter(|name| !name.starts_with("MWA_")).map(Value::from));
    }
    profile.extend(before_section(launch).map(|end| ("project_doc_max_bytes".to_owned(), end.into())));
    // Tables go whole, because a flag cannot quote a key with a dot in it. Codex still merges them.
    profile.retain(|key, _| is_setting(key));
    Ok(profile)
}

fn passed_instructions(launch: &Launch) -> Option<String> {
    let flags = launch.args.values(&["--config", "-c"]);
    let (_, text) =
        flags.iter().filter_map(|flag| flag.split_once('=')).rfind(|(key, _)| key.trim() == INSTRUCTIONS)?;
    // Codex takes what is not TOML as it is.
    Some(text.trim().parse::<Value>().ok().as_ref().and_then(Value::as_str).unwrap_or(text).to_owned())
}

fn choose(config: &mut Table, model: &Option<String>, effort: &Option<String>) {
    let chosen = [("model", model), ("model_reasoning_effort", effort)];
    config
        .extend(chosen.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value.clone()?.into()))));
}

/// The installed file, or a private copy with a person's own model: nothing beats the model in a role's file.
fn role_file(launch: &Launch, local: &Overrides, name: &str, installed: PathBuf) -> Result<PathBuf> {
    let (own, is_stronger) = (local.agents.get(role_of(name)), role_of(name) != name);
    if own.is_none() && !(is_stronger && local.escalation.is_some()) {
        return Ok(installed);
    }
    let mut file = read_table(&installed)?;
    own.iter().for_each(|own| choose(&mut file, &own.model, &own.effort));
    if is_stronger {
        let stronger = local.escalation.as_ref().unwrap_or(&launch.installed.recorded().escalation);
        choose(&mut file, &stronger.model, &stronger.effort);
    }
    let _lock = launch.project.lock()?;
    let copy = launch.project.state(&format!("codex/{name}.toml"));
    private::replace(&copy, file.to_string().as_bytes()).map(|()| copy)
}

/// Where to cut the project's instructions, if mwa's section is the last of them. Codex can drop only their end.
fn before_section(launch: &Launch) -> Option<i64> {
    let (path, bytes, section) = section(&launch.project)?;
    let files = launch
        .folders()
        .into_iter()
        .flat_map(|it| ["AGENTS.md", "AGENTS.override.md"].map(|name| it.join(name)));
    let is_last =
        bytes[section.end..].trim_ascii().is_empty() && files.filter(|file| file.exists()).eq([path]);
    is_last.then(|| doc_limit(&launch.project)?.min(section.start as u64).try_into().ok())?
}
