//! `mwa mcp`: the server through which a manager reaches workers in another harness.

mod delegate;
mod server;
mod worker;

pub use server::serve;
