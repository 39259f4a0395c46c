//! The machine: environment, files, git and processes.

pub mod files;
pub mod git;
pub mod mark;
pub mod process;
pub mod program;
pub mod text;
pub mod worktree;
