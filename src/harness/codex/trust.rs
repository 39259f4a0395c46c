//! Codex skips a hook until its hash is recorded as trusted.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::config::{PROFILE_FILE, user_folder};
use crate::harness::folders::home;
use crate::sys::text::sha256;
use crate::sys::worktree::resolve;

/// The tables that Codex's own review would write for these events and their handlers.
pub fn tables(handlers: &[(&str, Value)]) -> Result<String> {
    Ok(toml::to_string(&json!({ "hooks": { "state": state(handlers)? } }))?)
}

/// What goes under `hooks.state`.
pub fn state(handlers: &[(&str, Value)]) -> Result<Map<String, Value>> {
    let folder = std::path::absolute(user_folder(&home()?))?;
    let mut state = Map::new();
    // Codex resolves the links in `CODEX_HOME`, but not those in its default.
    for folder in BTreeSet::from([resolve(&folder), folder]) {
        state.extend(state_in(&folder.join(PROFILE_FILE).to_string_lossy(), handlers));
    }
    Ok(state)
}

/// The same, for hooks that this file declares.
pub fn state_in(file: &str, handlers: &[(&str, Value)]) -> Map<String, Value> {
    let entry = |(event, handler): &(&str, Value)| {
        (format!("{file}:{}:0:0", snake_case(event)), json!({ "trusted_hash": hash(event, handler) }))
    };
    handlers.iter().map(entry).collect()
}

fn hash(event: &str, handler: &Value) -> String {
    let mut identity = json!({ "event_name": snake_case(event), "hooks": [handler] });
    identity["hooks"][0]["async"] = false.into();
    identity.sort_all_objects();
    format!("sha256:{}", sha256(identity.to_string().as_bytes()))
}

fn snake_case(event: &str) -> String {
    let word_start =
        |(at, c): (usize, char)| (at > 0 && c.is_uppercase()).then_some('_').into_iter().chain([c]);
    event.char_indices().flat_map(word_start).collect::<String>().to_lowercase()
}
