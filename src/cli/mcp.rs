//! `mwa mcp`: the server through which a mixed pair's manager delegates.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::{Outcome, wiring};
use crate::harness::Harness;
use crate::harness::hook::Hooks;
use crate::launch;
use crate::rules::deny::{Both, DenyRules, NoRules};
use crate::session::{Agent, Capabilities, Guard};
use crate::store::Project;

pub fn run() -> Result<Outcome> {
    launch::serve(servers_guard).map(|()| Outcome::Holds)
}

fn servers_guard(manager: &'static dyn Harness) -> Result<Guard> {
    let capabilities = Capabilities { starts_workers: true, ..Capabilities::default() };
    let mut guard = wiring::guard(manager, capabilities, Path::new("."), &Agent::Manager(None))?;
    guard.engine.deny = managers_rules(manager, &guard.engine.project);
    Ok(guard)
}

/// For a hook of a headless worker, which follows the manager's install.
pub fn workers_guard(
    manager: &'static dyn Harness,
    capabilities: Capabilities,
    hooks: &dyn Hooks,
    payload: &Value,
) -> Result<Guard> {
    let mut guard = wiring::guard(manager, capabilities, &hooks.folder(payload), &Agent::Manager(None))?;
    let project = &guard.engine.project;
    guard.engine.deny = Box::new(Both(hooks.deny_rules(payload, project), managers_rules(manager, project)));
    Ok(guard)
}

fn managers_rules(manager: &dyn Harness, project: &Project) -> Box<dyn DenyRules> {
    manager.hooks().map_or(Box::new(NoRules), |hooks| hooks.deny_rules(&Value::Null, project))
}
