//! The one place that decides what the audit sees.
//!
//! A snapshot is each repository's `HEAD`, and a list of the files that are not simply as `HEAD` has them.
//! `git status` finds most of those, so a snapshot costs about as much as it does, and git's index, stash
//! and objects are only read.

mod compare;
mod ignored;
mod listing;
mod model;
mod take;

pub use compare::{Comparison, compare};
pub use model::{Head, Heads, Snapshot};
pub use take::{Focus, MAX_FILES, take};
