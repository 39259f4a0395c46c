//! OpenCode: agent files, and a plugin that passes every event to `mwa hook`.

mod deny;
mod files;
mod hook;
mod launch;
mod loaded;
mod mixed;
mod overrides;
mod permissions;
mod probe;
mod provider_fault;
mod usage;
mod version;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::adapter::Harness;
use super::folders::folder_from;
use super::launch::Program;
use super::notes::Notes;
use super::setup::Setup;
use crate::source::{Artifact, Layout};

pub struct OpenCode;

impl Harness for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    /// On macOS too: OpenCode does not use `~/Library`.
    fn user_folder(&self, home: &Path) -> Option<PathBuf> {
        Some(folder_from("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("opencode"))
    }

    fn project_folder(&self) -> Result<&'static str, &'static str> {
        Ok(".opencode")
    }

    fn layout(&self) -> &'static Layout {
        &files::LAYOUT
    }

    fn templates(&self) -> &'static [(&'static str, &'static str)] {
        files::TEMPLATES
    }

    fn own_agents(&self) -> &'static [&'static str] {
        &["build", "plan", "general", "explore", "title", "summary", "compaction"]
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

    fn program(&self) -> Option<&'static dyn Program> {
        Some(&Self)
    }

    fn hooks(&self) -> Option<&'static dyn super::hook::Hooks> {
        Some(&hook::Dialect)
    }

    fn mixed(&self) -> Option<&'static dyn super::mixed::Mixed> {
        Some(&Self)
    }

    fn project_settings(&self) -> &'static [&'static str] {
        &["opencode.json", "opencode.jsonc", ".opencode/"]
    }
}
