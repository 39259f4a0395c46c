//! `mwa mcp`: the server through which a mixed pair's manager delegates.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::outcome::Outcome;
use super::wiring;
use crate::harness::hook::Hooks;
use crate::harness::{self, Harness};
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
    let (project, workers) = (&guard.engine.project, harness::of_workers(&guard.engine.settings));
    guard.engine.deny = Box::new(Both(rules_of(Some(manager), project), rules_of(workers, project)));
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
    guard.engine.deny = Box::new(Both(hooks.deny_rules(payload, project), rules_of(Some(manager), project)));
    Ok(guard)
}

/// Outside its hooks, where there is no payload.
fn rules_of(harness: Option<&dyn Harness>, project: &Project) -> Box<dyn DenyRules> {
    harness
        .and_then(Harness::hooks)
        .map_or(Box::new(NoRules), |hooks| hooks.deny_rules(&Value::Null, project))
}
