//! What the fuzzers in `fuzz/` call. No other build holds this module.

pub use crate::cli::grammar;
pub use crate::features::list;
pub use crate::rules::{bounds, commands, packet, patch, report, runners, scope, secrets, weakened};
pub use crate::source::section;
pub use crate::sys::worktree::Worktree;
