//! What a harness does for the guard: it decodes a payload, and encodes the reply. It decides nothing.

use std::path::PathBuf;

use serde_json::Value;

use crate::rules::deny::{DenyRules, NoRules};
use crate::session::{Capabilities, Event, Reply};
use crate::store::Project;

/// Set by `--unattended`: routine calls are approved without a prompt.
pub const UNATTENDED: &str = "MWA_UNATTENDED";
/// Set by `mwa loop`: its prompt is no person's message.
pub const LOOP: &str = "MWA_LOOP";
/// Names a file that any hook creates, as proof that the harness loaded the hooks and reached mwa.
pub const PROBE: &str = "MWA_PROBE";

/// Whether nobody is there to answer a rule that says to ask.
pub fn is_unattended() -> bool {
    std::env::var_os(UNATTENDED).is_some_and(|value| value == "1")
}

pub trait Hooks: Sync {
    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }

    /// A folder in the project that the session belongs to.
    fn folder(&self, payload: &Value) -> PathBuf;

    /// The person's deny rules in this session. It reads nothing until it is asked.
    fn deny_rules(&self, _payload: &Value, _project: &Project) -> Box<dyn DenyRules> {
        Box::new(NoRules)
    }

    /// `None` for what is of no concern to the guard.
    fn decode<'a>(&self, payload: &'a Value) -> Option<Event<'a>>;

    /// `None` prints nothing.
    fn encode(&self, payload: &Value, reply: Reply) -> Option<Value>;
}

/// A string of a payload, by JSON pointer. Payloads are read leniently: what is missing is empty.
pub fn field<'a>(payload: &'a Value, pointer: &str) -> &'a str {
    payload.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
