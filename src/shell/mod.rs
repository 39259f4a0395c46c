//! Reads a command line, and says what it does. It looks at the disk, and runs nothing of the line.

pub mod args;
pub mod chore;
pub mod editors;
pub mod failures;
pub mod formatters;
pub mod git;
pub mod inline;
pub mod outcome;
pub mod plain;
pub mod programs;
pub mod read;
pub mod recipes;
pub mod runners;
mod scripts;
pub mod walk;
pub mod words;
pub mod wrappers;

pub use outcome::cannot_fail;
pub use read::is_whole;
