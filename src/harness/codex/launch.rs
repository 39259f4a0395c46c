//! How Codex is started.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use toml::{Table, Value};

use super::files::{LAYOUT, PROFILE, PROFILE_FILE, RoleFile};
use super::hook::ROLE;
use super::{Codex, probe};
use crate::harness::doctor::{Finding, Versions, reinstall};
use crate::harness::launch::{Launch, Program, Start};
use crate::install::shown;
use crate::store::Project;
use crate::sys::text;

/// What a manager's own file has to say in place of the profile.
const ROLE_KEYS: [&str; 3] = ["developer_instructions", "model", "model_reasoning_effort"];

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
        command.args(["--profile", PROFILE]).args(overrides(launch, start.role)?).args(&launch.args.0);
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

    fn misses_section(&self, project: &Project, end: usize) -> Option<Finding> {
        probe::misses_section(project, end)
    }
}

/// The profile's settings again, as flags: a trusted project's config beats a profile, but not these. The
/// user's own flags come later, and so beat them in turn.
fn overrides(launch: &Launch, role: &str) -> Result<Vec<String>> {
    let folder = &launch.installed.folder;
    let read = |path: &str| read_table(&folder.join(path)).with_context(|| reinstall(&launch.installed));
    let mut profile = read(PROFILE_FILE)?;
    if role != launch.role(None)? {
        let mut own = read(&RoleFile::path(role))?;
        profile.extend(ROLE_KEYS.iter().filter_map(|key| own.remove_entry(*key)));
    }
    // Only in the profile are these relative to Codex's folder.
    for (_, agent) in profile.get_mut("agents").and_then(Value::as_table_mut).into_iter().flatten() {
        if let Some(Value::String(file)) = agent.get_mut("config_file") {
            *file = folder.join(&*file).display().to_string();
        }
    }
    // Tables go whole, because a flag cannot quote a key with a dot in it. Codex still merges them.
    let settings = profile.into_iter().filter(|(key, _)| is_setting(key));
    Ok(settings.flat_map(|(key, value)| ["--config".to_owned(), format!("{key}={value}")]).collect())
}

/// Not what Codex saves itself, and not hooks, of which none replaces another.
fn is_setting(key: &str) -> bool {
    key != "hooks" && !LAYOUT.harness_tables.contains(&key)
}

/// Every setting by its dotted key.
pub(super) fn settings(mut config: Table) -> Vec<(String, Value)> {
    fn flatten(key: String, value: Value) -> Vec<(String, Value)> {
        match value {
            Value::Table(table) => table
                .into_iter()
                .flat_map(|(inner, value)| flatten(format!("{key}.{inner}"), value))
                .collect(),
            value => vec![(key, value)],
        }
    }
    config.retain(|key, _| is_setting(key));
    config.into_iter().flat_map(|(key, value)| flatten(key, value)).collect()
}

pub(super) fn read_table(path: &Path) -> Result<Table> {
    text::read(path)?.parse().with_context(|| format!("{} is not valid TOML", shown(path)))
}
