//! `mwa.local.toml`: one person's models and efforts, laid over those of an install.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use toml::de::DeTable;

use super::catalog::Catalog;
use super::config::{self, Config, given};
use super::file::File;
use super::problem;
use crate::rules::settings::Settings;
use crate::sys::paths::shown;
use crate::sys::{files, git, text};

pub const LOCAL: &str = "mwa.local.toml";

const KEYS: [&str; 7] = [
    "manager_model",
    "worker_model",
    "escalation_model",
    "manager_effort",
    "worker_effort",
    "escalation_effort",
    "roles",
];
const ROLE_KEYS: [&str; 2] = ["model", "effort"];

pub struct Local(Config);

impl Local {
    /// `None` if the folder has no such file.
    pub fn load(folder: &Path, catalog: impl FnOnce() -> Catalog) -> Result<Option<Self>> {
        let path = folder.join(LOCAL);
        let Some(bytes) = files::read_optional(&path)? else { return Ok(None) };
        let name = shown(&path);
        let file = File { text: text::read_from(bytes.as_slice(), &name)?, name };
        let catalog = catalog();
        check_keys(&file, &catalog)?;
        Ok(Some(Self(Config::parse(file, &catalog)?)))
    }

    pub(super) fn check_roles(&self, known: &[&str]) -> Result<()> {
        self.0.check_roles(known)
    }

    /// A role among `own_models` changes only by its own table.
    pub fn apply(&self, harness: &str, settings: &mut Settings, own_models: &BTreeSet<String>) -> Result<()> {
        let Self(config) = self;
        config.check_roles_of(harness, &settings.agents.keys().map(String::as_str).collect::<Vec<_>>())?;
        let choices = config.choices(harness);
        for (name, agent) in &mut settings.agents {
            let (model, effort) =
                if own_models.contains(name) { (None, None) } else { choices.of_kind(agent.kind) };
            let own = config.role(harness, name);
            agent.model = own.and_then(|own| given(own.model.as_ref())).or(model).or(agent.model.take());
            agent.effort = own.and_then(|own| given(own.effort.as_ref())).or(effort).or(agent.effort.take());
        }
        let escalation = &mut settings.escalation;
        escalation.model = choices.escalation_model.or(escalation.model.take());
        escalation.effort = choices.escalation_effort.or(escalation.effort.take());
        Ok(())
    }
}

/// Whether this file of git's ignore rules has the line that [`list_in`] adds.
pub fn is_listed_in(ignore_file: &Path) -> bool {
    text::read(ignore_file).is_ok_and(|text| text.lines().any(|line| line.trim() == LOCAL))
}

pub fn list_in(ignore_file: &Path) -> Result<()> {
    let is_open =
        files::read_optional(ignore_file)?.is_some_and(|bytes| bytes.last().is_some_and(|end| *end != b'\n'));
    files::append(ignore_file, format!("{}{LOCAL}\n", if is_open { "\n" } else { "" }).as_bytes())
}

/// Where the sources came without that line, git's own list for this clone gets it, so no tracked file changes.
pub fn hide_from_git(folder: &Path) -> Result<()> {
    let usual = folder.ancestors().take(2).map(|above| above.join(".git/info/exclude"));
    if [folder.join(".gitignore")].into_iter().chain(usual).any(|file| is_listed_in(&file)) {
        return Ok(());
    }
    let Some(exclude) = git::ask(folder, &["rev-parse", "--git-path", "info/exclude"]) else { return Ok(()) };
    let exclude = folder.join(exclude);
    if is_listed_in(&exclude) {
        return Ok(());
    }
    exclude.parent().map(files::create_folder).transpose()?;
    list_in(&exclude)
}

/// A file that nobody reviews must not loosen the team's rules.
fn check_keys(file: &File, catalog: &Catalog) -> Result<()> {
    let only = |table: &DeTable, known: &[&str]| {
        let Some(key) = table.keys().find(|key| !known.contains(&key.get_ref().as_ref())) else {
            return Ok(());
        };
        let fix = match key.get_ref().as_ref() {
            name if KEYS.contains(&name) => {
                format!("move `{name}` right below one of [{}]", catalog.harnesses.join("], ["))
            }
            name if config::TEAM_KEYS.contains(&name) => format!("move `{name}` to mwa.toml"),
            name => problem::unknown("key", name, known),
        };
        let line = text::line_at(&file.text, key.span().start);
        Err(file.problem(line, format!("this file holds only models and efforts; {fix}")))
    };
    let top = DeTable::parse(&file.text).map_err(|error| config::misread(file, &error))?.into_inner();
    only(&top, &[&["version"], catalog.harnesses.as_slice()].concat())?;
    for harness in top.values().filter_map(|value| value.get_ref().as_table()) {
        only(harness, &KEYS)?;
        let roles = harness.get("roles").and_then(|roles| roles.get_ref().as_table());
        for (_, role) in roles.into_iter().flatten() {
            role.get_ref().as_table().map_or(Ok(()), |role| only(role, &ROLE_KEYS))?;
        }
    }
    Ok(())
}
