//! `mwa hook <harness>`: one event in on stdin, one answer out on stdout.

use anyhow::{Context, Result, anyhow};
use serde_json::Value;

use super::outcome::Outcome;
use super::{output, wiring};
use crate::harness::hook::{Hooks, PROBE};
use crate::harness::{self, Harness};
use crate::session::{self, Capabilities, Reply};

/// Every harness takes exit 2, which is any error here, as a refusal.
pub fn run(harness: &'static dyn Harness) -> Result<Outcome> {
    let input = std::io::read_to_string(std::io::stdin()).context("cannot read the hook's payload")?;
    let payload: Value = serde_json::from_str(&input)
        .context("the hook's payload is not JSON; only a harness calls `mwa hook`")?;
    // A probe is no session: it must not reset a count, or take a verdict that waits for the manager.
    if let Some(proof) = std::env::var_os(PROBE) {
        std::fs::write(proof, "").with_context(|| format!("cannot write the file that {PROBE} names"))?;
        output::result("{}");
        return Ok(Outcome::Holds);
    }
    let hooks = harness.hooks().with_context(|| {
        format!("{} has no hooks; it uses `mwa round start` and `mwa round finish`", harness.name())
    })?;
    let answer = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| answer(harness, hooks, &payload)));
    if let Some(answer) = answer.map_err(|_| anyhow!("the mwa guard crashed; stop, and tell the user"))? {
        output::json(&answer);
    }
    Ok(Outcome::Holds)
}

fn answer(harness: &'static dyn Harness, hooks: &dyn Hooks, payload: &Value) -> Option<Value> {
    let capabilities = Capabilities { user_files: Some(harness::user_files), ..hooks.capabilities() };
    let reply = hooks.decode(payload).map_or_else(Reply::default, |event| {
        if let Some((manager, round)) = harness::headless_round() {
            return match super::mcp::workers_guard(manager, capabilities, hooks, payload) {
                Ok(guard) => session::handle_headless(&guard, round, event),
                Err(error) => session::fail_closed(&event, &error),
            };
        }
        match wiring::guard(harness, capabilities, &hooks.folder(payload), &event.agent) {
            Ok(mut guard) => {
                guard.engine.deny = hooks.deny_rules(payload, &guard.engine.project);
                session::handle(&guard, &event)
            }
            Err(error) => session::fail_closed(&event, &error),
        }
    });
    hooks.encode(payload, reply)
}
