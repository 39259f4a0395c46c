//! What each role may do through the shell.

pub use crate::shell::{Commit, cannot_fail, for_manager, for_worker};
