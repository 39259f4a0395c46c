//! Starts harnesses: a manager for `run` and `loop`, and the workers that it reaches through `mwa mcp`.

mod delegate;
mod manager;
mod server;
mod worker;

pub use manager::Manager;
pub use server::serve;
