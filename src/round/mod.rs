//! Rounds from packet to verdict. It gathers the facts, lets `guard` decide, and stores the result.
//! `mwa round` and every harness's hook go through it. A refusal is an error of the type `Refusal`.

mod advice;
mod call;
pub mod close;
mod finish;
pub mod manager;
mod open;
mod review;
mod undo;
mod watch;
pub mod worker;

use anyhow::Result;

use crate::rules::bounds::Bounds;
use crate::rules::settings::Settings;
use crate::store::Project;
use crate::store::index::Index;
pub use call::{Action, Call};
pub use open::Request;
pub use undo::Undone;

pub struct Engine {
    pub project: Project,
    pub bounds: Bounds,
    pub settings: Settings,
}

impl Engine {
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
