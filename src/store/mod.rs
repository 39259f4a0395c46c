//! What mwa stores in a project: rounds, the ledger, features and progress.

pub mod base;
pub mod changes;
pub mod committed;
pub mod index;
pub mod journal;
pub mod ledger;
pub mod log;
pub mod notes;
pub mod progress;
pub mod round;
pub mod snapshot;
pub mod stored;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::store::snapshot::Store;
use crate::sys::files::{self, Lock};
use crate::sys::worktree::Worktree;

/// Finding a project creates nothing in it.
#[derive(Clone, Debug)]
pub struct Project {
    pub tree: Worktree,
    /// `feature_list` in `mwa.toml`, relative to the root.
    pub feature_list: Option<String>,
}

impl Project {
    pub fn around(folder: &Path) -> Self {
        Self { tree: Worktree::around(folder), feature_list: None }
    }

    pub fn here() -> Result<Self> {
        Ok(Self::around(&std::env::current_dir().context("cannot find the current folder")?))
    }

    pub fn root(&self) -> &Path {
        &self.tree.root
    }

    /// A file in `.mwa/`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.root().join(".mwa").join(name)
    }

    /// A file in `.mwa/state/`.
    pub fn state(&self, name: &str) -> PathBuf {
        self.file("state").join(name)
    }

    /// Creates a folder in `.mwa/` that ignores itself in git.
    pub fn ignored_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.file(name);
        let ignore = folder.join(".gitignore");
        if !ignore.metadata().is_ok_and(|found| found.len() > 0) {
            files::create_folder(&folder)?;
            files::append(&ignore, b"*\n")?;
        }
        Ok(folder)
    }

    /// A private store of snapshots, such as a task's.
    pub fn snapshots(&self, name: impl std::fmt::Display) -> Store {
        Store::new(self.root(), self.state(&format!("snapshots/{name}")))
    }

    /// Held for every change to what is stored, and never while a project's command runs.
    pub fn lock(&self) -> Result<Lock> {
        files::lock(&self.create_state()?)
    }

    pub fn create_state(&self) -> Result<PathBuf> {
        self.ignored_folder("state")
    }
}
