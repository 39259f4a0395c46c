//! What a running loop is doing, for `mwa status`: one small file, which the loop keeps up to date.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::harness::provider_fault::Kind;
use crate::store::Project;
use crate::store::stored::{self, Stored};
use crate::sys::files;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    /// `None` during the initializer, and before the first context.
    pub feature: Option<usize>,
    pub context: u32,
    /// That of the context's latest round.
    pub attempt: Option<u32>,
    /// US dollars in this run, where they are known.
    pub cost: Option<f64>,
    pub wait: Option<Wait>,
    /// All of this in one line, as the loop's own display has it.
    pub summary: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub cause: Kind,
    pub until: Timestamp,
}

impl Stored for Activity {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str = "delete it";
}

/// `None` when no loop runs.
pub fn activity(project: &Project) -> Option<Activity> {
    let activity = stored::load(&path(project)).ok()??;
    // A killed loop leaves the file, but not its lock.
    matches!(files::try_lock(&project.state("loop")), Ok(None)).then_some(activity)
}

impl Activity {
    pub fn publish(&self, project: &Project) -> Result<()> {
        stored::save_privately(&path(project), self)
    }

    pub(super) fn withdraw(project: &Project) {
        let _ = std::fs::remove_file(path(project));
    }
}

fn path(project: &Project) -> PathBuf {
    project.state("loop/activity.json")
}

impl Display for Activity {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.summary)
    }
}
