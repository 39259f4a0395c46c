//! Puts generated text on disk, and takes it out again, without losing anything of the user's.
//!
//! One planner serves `build`, `--check`, `--dry-run`, `install` and `uninstall`, so they cannot disagree.

mod apply;
mod binary;
mod destination;
pub mod doctor;
pub mod ignored;
mod installed;
mod manifest;
mod pair;
mod plan;
mod tables;
mod target;

pub use apply::apply;
pub use binary::Binary;
pub use installed::{Installed, not_installed, project_files};
pub use pair::built_in_settings;
pub use plan::{Action, Change, Plan};
pub use target::{Prepared, Record, Target, prepare_build};
