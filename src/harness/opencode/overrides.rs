//! Settings for one run, which beat every file and change none.

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::harness::launch::Launch;

const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// Gives the command the person's own models, and the agent to start with, on top of the user's value.
pub fn apply(command: &mut Command, launch: &Launch, default_agent: Option<&str>) -> Result<()> {
    let mut ours = Map::from_iter(default_agent.map(|role| ("default_agent".into(), role.into())));
    for (name, agent) in launch.installed.local_overrides()?.agents {
        // OpenCode 2 reads a variant only beside its model. An empty one replaces the file's.
        let mut keys = json!({ "variant": agent.effort.unwrap_or_default() });
        if let Some(model) = agent.model {
            keys["model"] = model.into();
        }
        ours.entry("agent").or_insert(json!({}))[name] = keys;
    }
    if ours.is_empty() { Ok(()) } else { add(command, ours.into()) }
}

/// Gives the command these settings, on top of the user's value.
pub fn add(command: &mut Command, ours: Value) -> Result<()> {
    let mut config = match std::env::var(VARIABLE).ok().filter(|text| !text.trim().is_empty()) {
        Some(text) => Value::Object(serde_json::from_str(&text).with_context(|| {
            format!("mwa must add to {VARIABLE}, which is not a plain JSON object; fix it, or unset it")
        })?),
        None => Value::Null,
    };
    merge(&mut config, ours);
    command.env(VARIABLE, config.to_string());
    Ok(())
}

fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(base), Value::Array(over)) => base.extend(over),
        (base, over) => *base = over,
    }
}
