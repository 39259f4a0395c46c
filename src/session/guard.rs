//! What holds for every event of a session.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::round::{Action, Call, Engine};
use crate::rules::settings::Agent;
use crate::rules::{Decision, commands};

pub struct Guard {
    pub engine: Engine,
    pub harness: &'static str,
    /// The roles to which the person has given another model or effort than their files have.
    pub own_agents: BTreeMap<String, Agent>,
    pub capabilities: Capabilities,
    pub supervision: Supervision,
    /// Prompts come from `mwa loop`, and so from no person.
    pub in_loop: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supervision {
    Attended,
    /// What the contract asks for is approved with no prompt.
    Unattended,
}

/// How a harness differs from the others, as far as the guard must know.
#[derive(Clone, Copy, Default)]
pub struct Capabilities {
    /// Its sandbox is read-only, so each edit needs the guard's approval, and cannot create a folder.
    pub edits_need_approval: bool,
    /// It says nothing when it turns a delegation down itself.
    pub drops_delegations: bool,
    /// It says nothing when the person interrupts a worker that the manager is waiting for.
    pub hides_interrupts: bool,
    /// A manager may write its packets into `.mwa/packets/`.
    pub packet_files: bool,
    /// It is `mwa mcp`, the only way to the workers of a mixed pair.
    pub starts_workers: bool,
    pub tools: ToolNames,
    /// Lists the files and folders outside a project that hold mwa or a harness's settings.
    pub user_files: Option<fn() -> Vec<PathBuf>>,
}

/// For refusals, which name the tool to use.
#[derive(Clone, Copy, Default)]
pub struct ToolNames {
    pub edit: &'static str,
    pub resume: &'static str,
    pub wait: &'static str,
    /// The argument that names a new worker.
    pub worker_name: &'static str,
}

impl Guard {
    /// The decision on a call that the contract asks for.
    pub(super) fn routine(&self) -> Decision {
        match self.supervision {
            Supervision::Attended => Decision::Pass,
            Supervision::Unattended => Decision::Approve,
        }
    }

    /// The rules say what could be approved; only an unattended run does so, and never over the person's own rule.
    pub(super) fn supervised(&self, decision: Decision, call: &Call) -> Decision {
        match (decision, self.routine(), &call.action) {
            (Decision::Approve, Decision::Approve, Action::Shell(line))
                if self.rule_against(line).is_some() =>
            {
                Decision::Pass
            }
            (Decision::Approve, routine, _) => routine,
            (decision, ..) => decision,
        }
    }

    /// The person's rule against a part of this line.
    pub(super) fn rule_against(&self, line: &str) -> Option<String> {
        commands::simple_commands(line).iter().find_map(|command| self.engine.deny.refuses_command(command))
    }
}
