//! Puts generated text on disk, and takes it out again, without losing anything of the user's.
//!
//! One planner serves `build`, `--check`, `--dry-run`, `install` and `uninstall`, so they cannot disagree.

mod apply;
mod binary;
mod destination;
pub mod ignored;
mod manifest;
mod plan;
mod tables;

pub use apply::apply;
pub use binary::Binary;
pub use destination::Destination;
pub use manifest::Manifest;
pub use plan::{Action, Change, Plan};

pub use crate::source::{Artifact, Layout, section};
pub use crate::sys::paths::shown;
