//! What the fuzzers in `fuzz/` call. No other build holds this module.

pub use crate::cli::grammar;
pub use crate::install::section;
pub use crate::rules::{bounds, packet, patch, report, scope};
pub use crate::sys::worktree::Worktree;
pub mod shell {
    pub use crate::shell::*;
}
