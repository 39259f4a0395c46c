//! Codex: an opt-in profile that holds the manager and the hooks, and a file for each role.

mod config;
mod deny;
mod files;
mod hook;
mod launch;
mod mixed;
mod probe;
mod provider_fault;
mod transcript;
mod trust;
mod usage;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::adapter::Harness;
use super::launch::Program;
use super::notes::Notes;
use super::setup::Setup;
use crate::source::{Artifact, Layout};

pub struct Codex;

impl Harness for Codex {
    fn name(&self) -> &'static str {
        config::NAME
    }

    fn user_folder(&self, home: &Path) -> Option<PathBuf> {
        Some(config::user_folder(home))
    }

    fn project_folder(&self) -> Result<&'static str, &'static str> {
        Err(
            "a project's Codex settings apply to every Codex session in it, so they cannot be opt-in; leave out --project",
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
