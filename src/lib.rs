//! The `mwa` command. Its public interface is the command line and the files that it stores.

mod autopilot;
mod cli;
mod cost;
mod features;
#[cfg(fuzzing)]
pub mod fuzzing;
mod harness;
mod install;
mod launch;
mod round;
mod rules;
mod session;
mod shell;
mod source;
mod store;
mod sys;

pub use cli::main;
