//! The machine: environment, files, git and processes.

pub mod files;
pub mod git;
pub mod mark;
mod output;
pub mod paths;
pub mod private;
pub mod process;
pub mod program;
pub mod supervised;
mod table;
pub mod tether;
pub mod text;
mod watchdog;
pub mod worktree;
