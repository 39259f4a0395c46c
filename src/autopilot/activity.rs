//! What a running loop is doing, for `mwa status`.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::state::LoopState;
use crate::store::Project;
use crate::sys::files;

#[derive(Serialize)]
pub struct Activity {
    pub feature: Option<usize>,
    pub context: u32,
}

/// `None` when no loop runs.
pub fn activity(project: &Project) -> Option<Activity> {
    let state = matches!(files::try_lock(&project.state("loop")), Ok(None))
        .then(|| LoopState::load(project).ok())??;
    Some(Activity { feature: state.work.map(|work| work.feature), context: state.tries + 1 })
}

impl Display for Activity {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.feature {
            Some(feature) => write!(out, "feature {feature}, context {}", self.context),
            None => write!(out, "between features"),
        }
    }
}
