//! Rounds from packet to verdict. It gathers the facts, lets `rules` decide, and stores the result.
//! `mwa round` and every harness's session go through it.

mod advice;
mod amend;
mod call;
mod chores;
mod citations;
mod close;
pub mod diff;
mod engine;
mod gate;
mod judge;
mod leftovers;
mod look;
pub mod manager;
mod open;
pub mod proof;
mod run;
mod staleness;
pub mod status;
pub mod text;
mod threads;
mod undo;
pub mod worker;

pub use amend::Amendment;
pub use call::{Action, Call};
pub use engine::Engine;
pub use open::Request;
pub use undo::{Obstacle, Reach, Undone};
