//! What an install tells the guard. It is recorded, so that a cloned project's sources cannot loosen it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The manager that starts unless another is named.
pub const DEFAULT_MANAGER: &str = "project-manager";
/// The manager that sets up a long project.
pub const INITIALIZER: &str = "initializer";
/// No role's name has a dot, so an agent with this ending is never a user's.
const ESCALATED: &str = ".escalated";

pub const DEFAULT_VERIFY_TIMEOUT: u64 = 600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Manager,
    Worker,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delegates_to: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// Bounds every packet that this worker is given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_files: Vec<String>,
    /// This worker takes only questions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// The extra tools that `mwa.toml` grants it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
}

/// The stronger worker of the third attempt. Without a model it is the worker's own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Escalation {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// Every installed role, by name, with the model and effort that it was given.
    pub agents: BTreeMap<String, Agent>,
    pub escalation: Escalation,
    pub worker_search: bool,
    /// The first words of commands that a worker may always run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub worker_commands: Vec<String>,
    /// Commands that join the Verify Commands of every packet that changes something.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    /// Paths that no packet can allow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub protected: Vec<String>,
    /// The harness that the workers run in, if it is not the manager's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worker_harness: Option<String>,
}

impl Settings {
    pub fn kind_of(&self, name: &str) -> Option<Kind> {
        self.agents.get(name).map(|agent| agent.kind)
    }

    /// What the manager's own harness has agents for: in a mixed pair, the managers alone.
    pub fn in_managers_harness(mut self) -> Self {
        if self.worker_harness.is_some() {
            self.agents.retain(|_, agent| agent.kind == Kind::Manager);
            self.agents.values_mut().for_each(|agent| agent.delegates_to.clear());
            self.escalation = Escalation::default();
        }
        self
    }

    pub fn default_manager(&self) -> Option<(&String, &Agent)> {
        let managers = self.agents.iter().filter(|(_, agent)| agent.kind == Kind::Manager);
        managers.min_by_key(|(name, _)| (*name != DEFAULT_MANAGER, *name == INITIALIZER))
    }
}

/// The agent that stands in for a worker on a task's third attempt. Only a hook selects it.
pub fn escalated(worker: &str) -> String {
    format!("{worker}{ESCALATED}")
}

/// The role that an agent plays.
pub fn role_of(agent: &str) -> &str {
    agent.strip_suffix(ESCALATED).unwrap_or(agent)
}
