//! The harnesses. A new one is a module, its templates and an entry in [`ALL`].

mod claude_code;
mod codex;
pub mod doctor;
pub mod fault_logs;
mod generic;
pub mod hook;
pub mod install;
pub mod launch;
pub mod mixed;
mod opencode;
mod payload;
pub mod provider_fault;
pub mod setup;
mod target;
pub mod usage;
pub mod worker_fault;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use crate::install::{Artifact, Layout, Plan};
use crate::source::config::Choices;
use crate::source::{self, Catalog, Config};
use crate::store::Project;
use setup::Setup;

pub const ALL: &[&dyn Harness] =
    &[&opencode::OpenCode, &claude_code::ClaudeCode, &codex::Codex, &generic::Generic];

pub trait Harness: Sync {
    /// On the command line, in `mwa.toml`, and as a folder in `templates/` and `harnesses/`.
    fn name(&self) -> &'static str;

    /// Where a user-level install goes. `None` if every install is a project's.
    fn user_folder(&self, home: &Path) -> Option<PathBuf>;

    /// Where a project's install goes, below its root; or why there can be none.
    fn project_folder(&self) -> Result<&'static str>;

    fn layout(&self) -> &'static Layout;

    /// The built-in templates: the path below `templates/`, and the text.
    fn templates(&self) -> &'static [(&'static str, &'static str)];

    /// Whether roles become agents. If not, there are no models to choose and no hooks.
    fn has_agents(&self) -> bool {
        true
    }

    /// The built-in agents that a role of the same name would replace in ordinary use.
    fn own_agents(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether it skips hooks until the user has trusted them.
    fn reviews_hooks(&self) -> bool {
        false
    }

    /// What holds where neither a flag nor `mwa.toml` says otherwise.
    fn defaults(&self) -> Choices {
        Choices { escalation_effort: Some("high".into()), ..Choices::default() }
    }

    /// The files for this setup, or why the harness cannot have it.
    fn render(&self, setup: &Setup) -> Result<Vec<Artifact>>;

    fn notes(&self, setup: &Setup) -> Notes;

    /// Refuses an install that would take something from ordinary use.
    fn check_plan(&self, _plan: &Plan) -> Result<()> {
        Ok(())
    }

    /// The reader of its usage records, if it keeps any.
    fn meter(&self) -> Option<&'static dyn usage::Meter> {
        None
    }

    /// The program that `run` starts and `doctor` asks, if the harness is one.
    fn program(&self) -> Option<&'static dyn launch::Program> {
        None
    }

    /// How its hooks are read and answered, if it has any.
    fn hooks(&self) -> Option<&'static dyn hook::Hooks> {
        None
    }

    /// Its part in a mixed pair, if it can have one.
    fn mixed(&self) -> Option<&'static dyn mixed::Mixed> {
        None
    }

    /// Its own settings in a project, which no worker may change. A folder ends in `/`.
    fn project_settings(&self) -> &'static [&'static str] {
        &[]
    }

    /// Its user-level settings and mwa's files among them, which no manager may change.
    fn user_settings(&self, home: &Path) -> Vec<PathBuf> {
        Vec::from_iter(self.user_folder(home))
    }
}

/// What an install tells the user, in this order.
#[derive(Default, Serialize)]
pub struct Notes {
    pub warnings: Vec<String>,
    /// How ordinary use of the harness changes.
    pub disclosures: Vec<String>,
    pub enforced: Vec<String>,
    /// The command that starts the manager.
    pub start: Option<String>,
}

/// Reads a harness's name on the command line.
pub fn parser() -> impl TypedValueParser<Value = &'static dyn Harness> {
    PossibleValuesParser::new(ALL.iter().map(|harness| harness.name()))
        .try_map(|name| named(&name).ok_or("no such harness"))
}

pub fn named(name: &str) -> Option<&'static dyn Harness> {
    ALL.iter().copied().find(|harness| harness.name() == name)
}

pub fn catalog() -> Catalog {
    Catalog {
        harnesses: ALL.iter().map(|harness| harness.name()).collect(),
        worker_harnesses: ALL.iter().filter(|it| it.has_agents()).map(|harness| harness.name()).collect(),
        templates: ALL.iter().flat_map(|harness| harness.templates()).copied().collect(),
    }
}

/// The nearest source folder from the current one.
pub fn nearest_source(project: &Project) -> Option<PathBuf> {
    source::nearest(Path::new("."), project)
}

/// The nearest `mwa.toml` alone, or the defaults.
pub fn nearest_config(project: &Project) -> Result<Config> {
    Config::load(nearest_source(project).as_deref(), &catalog())
}

/// Every harness's user-level settings, and mwa itself.
pub fn user_files() -> Vec<PathBuf> {
    let settings = home().into_iter().flat_map(|home| ALL.iter().flat_map(move |it| it.user_settings(&home)));
    settings.chain(std::env::current_exe()).collect()
}

pub fn home() -> Result<PathBuf> {
    let folders = directories::BaseDirs::new().context("cannot find the home folder; set HOME")?;
    Ok(folders.home_dir().to_owned())
}

/// The folder that a variable names, unless it is unset or empty.
fn folder_from(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
