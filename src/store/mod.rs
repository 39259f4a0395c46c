//! What mwa stores in a project: rounds, snapshots, the ledger and the log, in formats that have a version.

pub mod base;
pub mod changes;
pub mod committed;
pub mod index;
pub mod journal;
pub mod ledger;
pub mod log;
pub mod migration;
pub mod notes;
pub mod objects;
pub mod progress;
mod project;
pub mod repository;
pub mod restore;
pub mod round;
pub mod snapshot;
pub mod staging;
pub mod stored;
pub mod sweep;
pub mod watch;

pub use project::Project;
