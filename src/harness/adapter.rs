//! All that mwa asks of a harness.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::notes::Notes;
use super::setup::Setup;
use super::{hook, launch, mixed, usage};
use crate::source::config::Choices;
use crate::source::{Artifact, Layout};

pub trait Harness: Sync {
    /// On the command line, in `mwa.toml`, and as a folder in `templates/` and `harnesses/`.
    fn name(&self) -> &'static str;

    /// Where a user-level install goes. `None` if every install is a project's.
    fn user_folder(&self, home: &Path) -> Option<PathBuf>;

    /// Where a project's install goes, below its root; or why there can be none.
    fn project_folder(&self) -> Result<&'static str, &'static str>;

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

    /// Refuses an install into this folder that would take something from ordinary use.
    fn check_folder(&self, _folder: &Path) -> Result<()> {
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
