//! What a session must remember about an open round from one event to the next.

use std::path::PathBuf;

use anyhow::Result;

use crate::store::Project;
use crate::sys::private;

#[derive(Clone, Copy)]
pub enum Mark {
    /// The call that delegated it has not returned.
    Foreground,
    /// Its worker's context was summarised, and has lost the packet.
    Compacted,
}

impl Mark {
    pub fn set(self, project: &Project, round: u64) -> Result<()> {
        private::append(&self.path(project, round), b"")
    }

    /// Whether it was set. Of two events at once, only one takes it.
    pub fn take(self, project: &Project, round: u64) -> bool {
        std::fs::remove_file(self.path(project, round)).is_ok()
    }

    pub fn clear_all(project: &Project, round: u64) {
        for mark in [Self::Foreground, Self::Compacted] {
            mark.take(project, round);
        }
    }

    fn path(self, project: &Project, round: u64) -> PathBuf {
        let name = match self {
            Self::Foreground => "foreground",
            Self::Compacted => "compacted",
        };
        project.state(&format!("marks/{round}.{name}"))
    }
}
