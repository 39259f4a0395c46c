//! Codex: an opt-in profile that holds the manager and the hooks, and a file for each role.

mod deny;
mod files;
mod hook;
mod launch;
mod mixed;
mod probe;
pub(super) mod provider_fault;
mod transcript;
mod trust;
mod usage;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::launch::Program;
use super::setup::Setup;
use super::{Harness, Notes, folder_from};
use crate::install::{Artifact, Layout};

pub struct Codex;

impl Harness for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn user_folder(&self, home: &Path) -> Option<PathBuf> {
        Some(folder_from("CODEX_HOME").unwrap_or_else(|| home.join(".codex")))
    }

    fn project_folder(&self) -> Result<&'static str> {
        bail!(
            "a project's Codex settings apply to every Codex session in it, so they cannot be opt-in; leave out --project"
        )
    }

    fn layout(&self) -> &'static Layout {
        &files::LAYOUT
    }

    fn templates(&self) -> &'static [(&'static str, &'static str)] {
        files::TEMPLATES
    }

    fn program(&self) -> Option<&'static dyn Program> {
        Some(&Self)
    }

    fn reviews_hooks(&self) -> bool {
        true
    }

    fn render(&self, setup: &Setup) -> Result<Vec<Artifact>> {
        files::render(setup)
    }

    fn meter(&self) -> Option<&'static dyn super::usage::Meter> {
        Some(&Self)
    }

    fn notes(&self, setup: &Setup) -> Notes {
        files::notes(setup)
    }

    fn hooks(&self) -> Option<&'static dyn super::hook::Hooks> {
        Some(&hook::Dialect)
    }

    fn mixed(&self) -> Option<&'static dyn super::mixed::Mixed> {
        Some(&Self)
    }

    fn project_settings(&self) -> &'static [&'static str] {
        &[".codex/"]
    }
}
