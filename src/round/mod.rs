//! Rounds from packet to verdict. It gathers the facts, lets `guard` decide, and stores the result.
//! `mwa round` and every harness's hook go through it. A refusal is an error of the type `Refusal`.

mod advice;
pub mod close;
mod finish;
pub mod manager;
mod open;
mod review;
mod undo;
mod watch;
pub mod worker;

use std::path::PathBuf;

use anyhow::Result;

use crate::rules::bounds::Bounds;
use crate::rules::patch::Target;
use crate::store::Project;
use crate::store::index::Index;
pub use open::Request;
pub use undo::Undone;

pub struct Engine {
    pub project: Project,
    /// Files that mwa installed in the project, relative to its root.
    pub installed: Vec<String>,
}

/// A tool call, in no harness's dialect.
pub struct Call {
    pub id: String,
    /// The absolute folder that its relative paths start from.
    pub cwd: PathBuf,
    pub action: Action,
}

pub enum Action {
    Edit(Vec<Target>),
    Shell(String),
    /// Looks for text or names, in this file or folder.
    Search(String),
    /// Starts or addresses another agent.
    Delegate,
    /// Known to change no file.
    Harmless,
    Unknown,
}

/// How far the guard vouches for a call that it does not refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permit {
    /// The harness's own rules and prompts decide.
    NoObjection,
    /// The contract asks for it, so an unattended run may approve it.
    Routine,
}

impl Action {
    pub fn write(path: &str) -> Self {
        Self::Edit(vec![Target { path: path.to_owned(), removed: false }])
    }
}

impl Engine {
    fn bounds(&self) -> Bounds {
        Bounds {
            installed: self.installed.clone(),
            ..Bounds::of(self.project.tree.clone(), crate::cli::grammar)
        }
    }

    /// Changes the index under the project's lock. It is saved after a refusal too, since abandoned
    /// rounds may have been closed on the way; so `change` alters it only after its other writes.
    pub fn change<T>(&self, change: impl FnOnce(&mut Index) -> Result<T>) -> Result<T> {
        let _lock = self.project.lock()?;
        let mut index = Index::load(&self.project)?;
        let result = change(&mut index);
        let saved = index.save(&self.project);
        result.and_then(|value| saved.map(|()| value))
    }
}
