//! A long project's feature list, the evidence for its passes, and the brief for a fresh context.

mod append;
pub mod brief;
mod changes;
pub mod check;
mod environment;
pub mod evidence;
mod json;
pub mod list;
pub mod order;
mod shape;
pub mod verify;

pub use changes::{CHOSEN, Features};
pub use verify::Verified;
