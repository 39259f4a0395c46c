//! Any harness that reads AGENTS.md: the discipline, on one model.

mod files;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::adapter::Harness;
use super::notes::Notes;
use super::setup::Setup;
use crate::source::config::Choices;
use crate::source::{Artifact, Layout};

pub struct Generic;

impl Harness for Generic {
    fn name(&self) -> &'static str {
        "generic"
    }

    fn user_folder(&self, _home: &Path) -> Option<PathBuf> {
        None
    }

    fn project_folder(&self) -> Result<&'static str, &'static str> {
        Ok(".")
    }

    fn layout(&self) -> &'static Layout {
        &files::LAYOUT
    }

    fn templates(&self) -> &'static [(&'static str, &'static str)] {
        files::TEMPLATES
    }

    fn has_agents(&self) -> bool {
        false
    }

    fn defaults(&self) -> Choices {
        Choices::default()
    }

    fn render(&self, setup: &Setup) -> Result<Vec<Artifact>> {
        files::render(setup)
    }

    fn check_folder(&self, folder: &Path) -> Result<()> {
        files::check_hides_no_rules(folder)
    }

    fn notes(&self, _setup: &Setup) -> Notes {
        files::notes()
    }
}
