//! The contract's rules, in no harness's dialect: facts in, decisions out.
//! Nothing here writes a file or runs a command of the project's.

pub mod audit;
pub mod bounds;
pub mod caches;
pub mod claims;
pub mod commands;
pub mod content;
pub mod deny;
pub mod evidence;
mod fields;
pub mod ladder;
mod listing;
pub mod packet;
pub mod patch;
pub mod record;
mod refusal;
pub mod report;
pub mod runners;
pub mod scope;
pub mod secrets;
pub mod settings;
pub mod steps;
pub mod timeline;
pub mod verdict;
pub mod weakened;

pub use refusal::{Decision, Guarded, Halt, Refusal, Rule, Ruling};
