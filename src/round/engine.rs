//! What every step of a round has at hand.

use anyhow::Result;

use crate::rules::bounds::Bounds;
use crate::rules::deny::DenyRules;
use crate::rules::settings::Settings;
use crate::store::index::Index;
use crate::store::{Project, sweep};

/// The commands that `mwa features verify` would run, each after its folder.
pub type RecordedCommands = fn(&Project) -> Result<Vec<(String, String)>>;

pub struct Engine {
    pub project: Project,
    pub bounds: Bounds,
    pub settings: Settings,
    /// The user's own rules in the harness, which nothing gets round by way of mwa.
    pub deny: Box<dyn DenyRules>,
    pub recorded_commands: RecordedCommands,
}

impl Engine {
    /// Changes the index under the project's lock. It is saved after an error too, since abandoned
    /// rounds may have been closed on the way; so `change` alters it only after its other writes.
    pub fn change<T>(&self, change: impl FnOnce(&mut Index) -> Result<T>) -> Result<T> {
        let _lock = self.project.lock()?;
        let mut index = Index::load(&self.project)?;
        let were_open: Vec<u64> = index.open.iter().map(|open| open.round).collect();
        let result = change(&mut index);
        let saved = index.save(&self.project);
        if saved.is_ok() && were_open.iter().any(|round| !index.is_open(*round)) {
            // What stays now goes with the next round.
            let _ = sweep::sweep(&self.project, &index);
        }
        result.and_then(|value| saved.map(|()| value))
    }
}
