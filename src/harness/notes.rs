//! What an install tells the user.

use serde::Serialize;

/// For the notes of a guarded install.
pub const MCP_WRITES: &str =
    "Not enforced: writes by MCP tools. mwa can only guess them, from a tool's name and arguments.";

/// They are told in this order.
#[derive(Default, Serialize)]
pub struct Notes {
    pub warnings: Vec<String>,
    /// How ordinary use of the harness changes.
    pub disclosures: Vec<String>,
    pub enforced: Vec<String>,
    /// The command that starts the manager.
    pub start: Option<String>,
}
