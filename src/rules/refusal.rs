//! What the guard answers: a decision, and for a refusal the rule behind it.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::shell::read::{MAX_BYTES, MAX_COMMANDS, MAX_NESTING, TooBig};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Decision {
    /// The harness's own rules and prompts decide.
    #[default]
    Pass,
    /// The contract asks for it, so an unattended run needs no prompt.
    Approve,
    Refuse(Refusal),
}

/// The log names a refusal by its rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "a deny rule is the harnesses' own term")]
pub enum Rule {
    Packet,
    Overlap,
    Ladder,
    Delegation,
    Scope,
    Protected,
    Search,
    WorkerShell,
    ManagerEdit,
    ManagerShell,
    UnreadableCommand,
    DenyRule,
    Commit,
    Report,
    WorkerModel,
    Evidence,
    Unauditable,
    /// A shape of command whose exit code can hide a failure.
    HiddenFailure,
    /// A worker role's `allowed_files` or `read_only`.
    Role,
    /// A command of mwa that is not for this agent.
    PeopleOnly,
    WrongFolder,
    CommitHooks,
    /// No rule: the guard itself is broken, and fails closed.
    GuardFailed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub rule: Rule,
    /// Why, and what to do instead, in one or two lines for a model to read.
    pub message: String,
}

pub type Ruling<T> = Result<T, Refusal>;

/// Why a step that both decides and acts did not happen.
#[derive(Debug)]
pub enum Halt {
    Refused(Refusal),
    Fault(anyhow::Error),
}

pub type Guarded<T> = Result<T, Halt>;

impl Rule {
    pub fn refusal(self, message: impl Into<String>) -> Refusal {
        Refusal { rule: self, message: message.into() }
    }

    pub fn refuse<T>(self, message: impl Into<String>) -> Ruling<T> {
        Err(self.refusal(message))
    }

    pub fn halt<T>(self, message: impl Into<String>) -> Guarded<T> {
        Err(self.refusal(message).into())
    }
}

impl Halt {
    /// A refusal as a result, and only a fault as an error.
    pub fn split<T>(guarded: Guarded<T>) -> anyhow::Result<Ruling<T>> {
        match guarded {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Refused(refusal)) => Ok(Err(refusal)),
            Err(Self::Fault(error)) => Err(error),
        }
    }
}

impl From<TooBig> for Refusal {
    fn from(limit: TooBig) -> Self {
        Rule::UnreadableCommand.refusal(match limit {
            TooBig::Length => format!("This command is longer than the limit of {} KiB. Split it up.", MAX_BYTES >> 10),
            TooBig::Complexity => format!(
                "This line is too complex to check: the limits are {MAX_COMMANDS} commands and {MAX_NESTING} levels of nesting. Split it up."
            ),
        })
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Fault(error)
    }
}

impl Display for Rule {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

impl Display for Refusal {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}
