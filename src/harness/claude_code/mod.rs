//! Claude Code: agent files, with hooks in their front matter.

mod agents;
mod config;
mod deny;
mod escalation;
mod files;
mod hook;
mod launch;
mod mixed;
mod probe;
mod provider_fault;
mod usage;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::adapter::Harness;
use super::launch::Program;
use super::notes::Notes;
use super::setup::Setup;
use crate::source::config::Choices;
use crate::source::{Artifact, Layout};

pub struct ClaudeCode;

impl Harness for ClaudeCode {
    fn name(&self) -> &'static str {
        "claude-code"
    }

    fn user_folder(&self, home: &Path) -> Option<PathBuf> {
        Some(config::user_folder(home))
    }

    fn project_folder(&self) -> Result<&'static str, &'static str> {
        Ok(".claude")
    }

    fn layout(&self) -> &'static Layout {
        &files::LAYOUT
    }

    fn templates(&self) -> &'static [(&'static str, &'static str)] {
        files::TEMPLATES
    }

    fn defaults(&self) -> Choices {
        Choices {
            manager_model: Some("opus".into()),
            worker_model: Some("haiku".into()),
            escalation_model: Some("sonnet".into()),
            ..Choices::default()
        }
    }

    fn own_agents(&self) -> &'static [&'static str] {
        &["general-purpose"]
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
        &[
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".claude/agents/",
            ".claude/hooks/",
            ".mcp.json",
        ]
    }

    /// Not the whole folder, which also holds plans and memory.
    fn user_settings(&self, home: &Path) -> Vec<PathBuf> {
        let folder = config::user_folder(home);
        let names =
            ["settings.json", "settings.local.json", ".claude.json", "agents", "hooks", "plugins", "mwa"];
        names.iter().map(|name| folder.join(name)).chain([home.join(".claude.json")]).collect()
    }
}
