//! What each role may do through the shell.
//!
//! The worker has an allow-list: what is not recognised is refused. The manager has a deny-list:
//! what is not recognised passes.

pub mod evidence;
mod files;
mod hooks;
mod manager;
mod matching;
pub mod mwa;
mod narrower;
mod routine;
#[cfg(test)]
mod tests;
mod worker;

pub use evidence::{hides_failure, is_negated, strict};
pub use files::check_search;
pub use manager::{ManagerCommand, for_manager};
pub use mwa::ThroughMwa;
pub use worker::{WorkerCommand, for_worker};

pub use crate::shell::chore::Chore;
pub use crate::shell::git::Commit;
pub use crate::shell::outcome::cannot_fail;
pub use crate::shell::walk::simple_commands;
