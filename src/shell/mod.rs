//! What each role may do through the shell.
//!
//! The worker has an allow-list: what is not recognised is refused. The manager has a deny-list:
//! what is not recognised passes. Both look at the disk, and neither runs anything of the line.

mod args;
mod git;
mod manager;
mod matching;
mod outcome;
mod programs;
mod read;
mod routine;
mod scripts;
#[cfg(test)]
mod tests;
mod tools;
mod words;
mod worker;

use std::path::PathBuf;

pub use manager::for_manager;
pub use outcome::cannot_fail;
pub use worker::for_worker;

/// Whether every quote, block and heredoc in this text is closed.
pub fn is_whole(text: &str) -> bool {
    read::read(text, words::Place::default()).is_ok_and(|script| !script.broken)
}

/// A command line that the worker may run.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct WorkerCommand {
    /// It runs a Verify Command or an Allowed Command, so the audit must watch what it changes.
    pub runs_packet_command: bool,
    /// The Verify Commands, by position, whose success is exactly this line's exit code 0.
    pub proves: Vec<usize>,
    /// The project paths, all in scope, that it changes by itself (`rm`, `mv`, …).
    pub writes: Vec<String>,
}

/// A command line that the manager may run.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ManagerCommand {
    pub commits: Vec<Commit>,
    /// All of it is what an unattended run approves: `init.sh`, `mwa`, a packet's commands, staging
    /// and committing, and looking at the result.
    pub routine: bool,
}

/// What a `git commit` would take.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Commit {
    /// It starts from `HEAD` and leaves out what is staged, as `git commit PATH` does.
    pub only_named: bool,
    /// The `git add` calls that stage what it takes: those earlier on the line, `-u` for `-a`, and
    /// its own paths. What cannot be read stands as `-A`.
    pub adds: Vec<Add>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Add {
    pub cwd: PathBuf,
    /// Of `git add`'s options only `-A`, `-u` and `-f`, then `--` and the pathspecs.
    pub args: Vec<String>,
}
