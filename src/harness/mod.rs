//! The harnesses. A new one is a module, its templates and an entry in [`ALL`].

mod adapter;
pub mod checks;
mod claude_code;
mod codex;
pub mod finding;
pub mod folders;
mod generic;
pub mod hook;
pub mod installation;
pub mod launch;
pub mod mixed;
mod notes;
mod opencode;
pub mod passed;
mod payload;
pub mod provider_fault;
pub mod setup;
pub mod usage;
pub mod worker_fault;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::rules::settings::Settings;
use crate::source::{self, Catalog, Config};
use crate::store::Project;
use folders::home;

pub use adapter::Harness;
pub use notes::Notes;

pub const ALL: &[&dyn Harness] =
    &[&opencode::OpenCode, &claude_code::ClaudeCode, &codex::Codex, &generic::Generic];

/// Reads a harness's name on the command line.
pub fn parser() -> impl TypedValueParser<Value = &'static dyn Harness> {
    PossibleValuesParser::new(ALL.iter().map(|harness| harness.name()))
        .try_map(|name| named(&name).ok_or("no such harness"))
}

pub fn named(name: &str) -> Option<&'static dyn Harness> {
    ALL.iter().copied().find(|harness| harness.name() == name)
}

/// The harness that the workers run in, if it is not the manager's.
pub fn of_workers(settings: &Settings) -> Option<&'static dyn Harness> {
    settings.worker_harness.as_deref().and_then(named)
}

/// The manager's harness, if this process belongs to a mixed pair.
pub fn of_manager() -> Option<&'static dyn Harness> {
    named(&std::env::var(mixed::MANAGER).ok()?)
}

/// The manager's harness and the round, if this process is a headless worker's hook.
pub fn headless_round() -> Option<(&'static dyn Harness, u64)> {
    Some((of_manager()?, std::env::var(mixed::ROUND).ok()?.parse().ok()?))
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
