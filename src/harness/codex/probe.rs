//! Asks Codex what it loaded, with a provider that cannot be called.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use super::config::{CONFIG, PROFILE, PROFILE_FILE, doc_limit, read, read_table, settings};
use super::files::{EVENTS, RoleFile};
use super::trust;
use crate::harness::checks::{self, Probe};
use crate::harness::finding::Finding;
use crate::harness::hook::field;
use crate::harness::launch::Launch;
use crate::rules::settings::{Kind, escalated};
use crate::store::Project;
use crate::sys::paths::shown;
use crate::sys::text;

/// Hooks first fire in a turn. This provider's key is never set, so the turn ends before any request.
const NO_PROVIDER: [&str; 4] = [
    "--config",
    "model_provider=mwa-probe",
    "--config",
    r#"model_providers.mwa-probe={name="none",env_key="MWA_NO_KEY",base_url="none:",request_max_retries=0,stream_max_retries=0}"#,
];
const BYPASS: &str = "--dangerously-bypass-hook-trust";

pub fn preflight(launch: &Launch) -> Result<Vec<Finding>> {
    let mut command = launch.bare_command()?;
    command.args(["exec", "--profile", PROFILE, "--json", "--ephemeral", "--skip-git-repo-check"]);
    command.args(
        launch.args.only(&[BYPASS, "--ignore-user-config"], &["--config", "-c", "--enable", "--disable"]),
    );
    let probe = ask(command, "mwa is checking that its hooks load")?;
    let fault = if !probe.answer.stdout.contains("thread.started") {
        Some(legacy_profile(launch).unwrap_or_else(|| probe.failure(launch)))
    } else if probe.reached_mwa {
        distrusted_hook(launch)
    } else {
        Some(hooks_off(launch).unwrap_or_else(|| untrusted(launch, "mwa's hooks")))
    };
    Ok(fault.into_iter().chain(no_delegation(launch).filter(|_| !launch.is_mixed())).collect())
}

pub fn examine(launch: &Launch) -> Result<Vec<Finding>> {
    let mut findings = preflight(launch)?;
    findings.extend(project_configs(launch).iter().filter_map(|path| beats_profile(launch, path)));

    let mut command = launch.bare_command()?;
    command.args(["--profile", PROFILE, "debug", "prompt-input"]);
    // A config that stops this has stopped the preflight too, which named the cause.
    let Some(prompt) = ask(command, "")?.json() else {
        return Ok(findings);
    };
    if let Some(roles) = role_list(&prompt) {
        let workers = launch.agents(Kind::Worker).flat_map(|(name, _)| [name.to_owned(), escalated(name)]);
        findings.extend(workers.filter_map(|name| not_offered(launch, &name, roles)));
    }

    let mut loaded = launch.settings()?;
    let config = read(&launch.installed.folder().join(CONFIG));
    for agent in loaded.agents.values_mut().filter(|agent| agent.kind == Kind::Manager) {
        agent.model = agent.model.take().or(config["model"].as_str().map(String::from));
    }
    findings.extend(checks::same_price(launch, &loaded));

    let mut command = launch.bare_command()?;
    command.args(["debug", "models"]);
    let probe = ask(command, "")?;
    let Some(catalog) = probe.json() else {
        return Ok([findings, vec![probe.failure(launch)]].concat());
    };
    // Models newer than this Codex are known only from what it fetched when it was last online.
    let fetched = text::read(&launch.installed.folder().join("models_cache.json")).unwrap_or_default();
    let catalogs = [catalog, serde_json::from_str(&fetched).unwrap_or_default()];
    let models = catalogs.iter().filter_map(|catalog| catalog["models"].as_array()).flatten();
    let known: Vec<_> = models.map(|model| field(model, "/slug")).collect();
    let unknown = |model| checks::unknown_model(launch, model, &known, "`codex debug models`");
    findings.extend(checks::models_of(&loaded).filter_map(unknown));
    Ok(findings)
}

pub fn misses_section(project: &Project, end: usize) -> Option<Finding> {
    if project.root().join("AGENTS.override.md").exists() {
        let problem = "Codex reads AGENTS.override.md in place of AGENTS.md, and so misses mwa's section";
        return Some(Finding::warning(problem, "move that file's text into AGENTS.md"));
    }
    let limit = doc_limit(project)?;
    (end as u64 > limit).then(|| {
        Finding::fault(
            format!("Codex reads only {limit} bytes of AGENTS.md, and mwa's section ends at byte {end}"),
            "move the section up, or raise `project_doc_max_bytes` in Codex's config.toml",
        )
    })
}

pub fn ask(mut command: Command, question: &str) -> Result<Probe> {
    command.args(NO_PROVIDER);
    Probe::run(command, question)
}

fn legacy_profile(launch: &Launch) -> Option<Finding> {
    let path = launch.installed.folder().join(CONFIG);
    let config = read(&path);
    (config["profile"] == PROFILE || !config["profiles"][PROFILE].is_null()).then(|| {
        let problem =
            format!("Codex refuses mwa's profile while {} has an older one of that name", shown(&path));
        Finding::fault(
            problem,
            format!("remove or rename [profiles.{PROFILE}] and `profile = \"{PROFILE}\"` there"),
        )
    })
}

fn hooks_off(launch: &Launch) -> Option<Finding> {
    let flags = launch.args.values(&["--disable", "--config", "-c"]);
    if let Some(flag) = flags.iter().find(|flag| flag.contains("hooks")) {
        return Some(Finding::fault(
            format!("with `{flag}` among Codex's flags, the hooks did not load"),
            "leave it out",
        ));
    }
    let mut configs = project_configs(launch).into_iter().chain([launch.installed.folder().join(CONFIG)]);
    let path = configs.find(|path| read(path)["features"]["hooks"] == false)?;
    Some(Finding::fault(
        format!("hooks are off: {} sets `features.hooks = false`", shown(&path)),
        "remove that line",
    ))
}

/// The strongest place that sets `agents.enabled`, if it turns subagents off.
fn no_delegation(launch: &Launch) -> Option<Finding> {
    let flags = launch.args.values(&["--config", "-c"]).into_iter().rev();
    let flags = flags.map(|flag| ("a --config flag".to_owned(), json!(flag.parse::<toml::Table>().ok())));
    let files = project_configs(launch)
        .into_iter()
        .chain([PROFILE_FILE, CONFIG].map(|it| launch.installed.folder().join(it)));
    let mut places = flags.chain(files.map(|path| (shown(&path), read(&path))));
    let (place, is_on) =
        places.find_map(|(place, config)| Some((place, config["agents"]["enabled"].as_bool()?)))?;
    let problem = format!("the manager cannot delegate: {place} sets `agents.enabled = false`");
    (!is_on).then(|| Finding::fault(problem, "remove that setting"))
}

fn untrusted(launch: &Launch, hooks: &str) -> Finding {
    let install = launch.installed.repair_command();
    let fix = format!("run `{install} --trust-hooks`, or review them in `codex -p {PROFILE}`");
    Finding::fault(
        format!("Codex skips {hooks}, as it does any that is untrusted, edited or turned off"),
        fix,
    )
}

/// Trust is given hook by hook, and a probe fires only the first two. The others are compared with those.
fn distrusted_hook(launch: &Launch) -> Option<Finding> {
    let [profile, config] = [PROFILE_FILE, CONFIG].map(|file| read(&launch.installed.folder().join(file)));
    let states = |event: &str| -> Vec<(bool, bool)> {
        let expected =
            trust::state(&[(event, profile["hooks"][event][0]["hooks"][0].clone())]).unwrap_or_default();
        let recorded = expected
            .iter()
            .flat_map(|(key, hash)| [&profile, &config].map(|file| (&file["hooks"]["state"][key], hash)));
        recorded
            .map(|(state, hash)| (state["trusted_hash"] == hash["trusted_hash"], state["enabled"] == false))
            .collect()
    };
    let is_trusted = |event: &&str| states(event).iter().any(|(trusted, _)| *trusted);
    let is_off = |event: &&str| states(event).iter().any(|(_, off)| *off);
    // If neither that fired has the expected hash, then Codex has changed how it hashes.
    let knows_hashes =
        !launch.args.has(&[BYPASS]) && ["SessionStart", "UserPromptSubmit"].iter().any(is_trusted);
    let event = EVENTS.iter().find(|event| is_off(event) || (knows_hashes && !is_trusted(event)))?;
    Some(untrusted(launch, &format!("mwa's {event} hook")))
}

/// The project's config files that Codex loads, the strongest first.
fn project_configs(launch: &Launch) -> Vec<PathBuf> {
    let own = launch.installed.folder().join(CONFIG);
    let files = [read(&own), read(&launch.installed.folder().join(PROFILE_FILE))];
    let folders = launch.folders();
    let trusts = |folder: &PathBuf| {
        files.iter().any(|file| file["projects"][&*folder.to_string_lossy()]["trust_level"] == "trusted")
    };
    let is_trusted = folders.iter().any(trusts);
    let configs = folders.iter().map(|folder| folder.join(".codex").join(CONFIG));
    configs.filter(|path| is_trusted && path.exists() && *path != own).collect()
}

/// Another model only changes the price. Anything else takes a part of the contract away.
fn beats_profile(launch: &Launch, path: &Path) -> Option<Finding> {
    let profile = settings(read_table(&launch.installed.folder().join(PROFILE_FILE)).ok()?);
    let beats = |(key, value): &(String, _)| profile.iter().any(|(ours, held)| ours == key && held != value);
    let keys: Vec<_> =
        settings(read_table(path).ok()?).into_iter().filter(beats).map(|(key, _)| key).collect();
    let problem =
        format!("unless `mwa run` starts Codex, {} beats the profile with {}", shown(path), keys.join(", "));
    let finding = (!keys.is_empty()).then(|| Finding::fault(problem, "remove those keys"))?;
    Some(if keys.iter().all(|key| key.starts_with("model")) { finding.softened() } else { finding })
}

/// The description of the spawn tool's `agent_type`, wherever the model's tool set has it.
fn role_list(prompt: &Value) -> Option<&str> {
    match prompt {
        Value::String(text) => text.split_once("Available roles:").map(|(_, roles)| roles),
        Value::Array(items) => items.iter().find_map(role_list),
        Value::Object(fields) => fields.values().find_map(role_list),
        _ => None,
    }
}

/// Codex has a `worker` of its own, which silently takes the place of one that did not load.
fn not_offered(launch: &Launch, name: &str, roles: &str) -> Option<Finding> {
    let path = launch.installed.folder().join(RoleFile::path(name));
    let Ok(file) = serde_json::from_value::<RoleFile>(read(&path)) else {
        let problem = format!("Codex cannot load {}, so `{name}` runs on the manager's model", shown(&path));
        return Some(Finding::fault(problem, launch.installed.reinstall()));
    };
    (!roles.contains(&format!("\n{name}: {{\n{}", file.description.trim()))).then(|| {
        Finding::fault(
            format!("unless `mwa run` starts Codex, another role named `{name}` takes the place of mwa's"),
            format!("rename it, in .codex/agents/ or under [agents.{name}] in .codex/config.toml"),
        )
    })
}
