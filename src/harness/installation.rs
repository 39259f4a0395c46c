//! What a harness may know of the install that it is started on.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::setup::Level;
use crate::rules::settings::{Agent, Escalation, Settings};

pub trait Installation {
    /// The harness that holds it, which is the manager's.
    fn harness_name(&self) -> &'static str;

    /// The variables with which that harness marks its children.
    fn harness_variables(&self) -> &'static [&'static str];

    /// The harness's folder that holds it.
    fn folder(&self) -> &Path;

    fn level(&self) -> Level;

    fn is_guarded(&self) -> bool;

    /// The settings that its files were written with.
    fn recorded(&self) -> &Settings;

    /// The settings in force: the recorded ones, with the person's own models and efforts as they are now.
    fn settings(&self) -> Result<Settings>;

    fn local_overrides(&self) -> Result<Overrides> {
        Ok(Overrides::between(self.recorded(), &self.settings()?))
    }

    /// The command that makes this install again.
    fn command(&self) -> String;

    /// The same, for a message that adds a `--source` of its own.
    fn command_without_source(&self) -> String;

    /// The same, with `--force` if that is needed. It plans an install to find out, so ask only after a fault.
    fn repair_command(&self) -> String;

    /// The fix that writes the install again.
    fn reinstall(&self) -> String {
        format!("run `{}`", self.repair_command())
    }
}

/// Where one person's `mwa.local.toml` differs from the installed files.
#[derive(Debug, Default)]
pub struct Overrides {
    /// The roles with another model or effort, as they are to run.
    pub agents: BTreeMap<String, Agent>,
    pub escalation: Option<Escalation>,
}

impl Overrides {
    pub fn between(recorded: &Settings, in_force: &Settings) -> Self {
        let Settings { mut agents, escalation, .. } = in_force.clone().in_managers_harness();
        let recorded = recorded.clone().in_managers_harness();
        agents.retain(|name, agent| recorded.agents.get(name) != Some(agent));
        Self { agents, escalation: Some(escalation).filter(|local| *local != recorded.escalation) }
    }
}
