//! What the guard answers, in no harness's dialect.

use crate::rules::settings::{Agent, Escalation};
use crate::rules::{Decision, Refusal, Rule};

#[derive(Debug, Default)]
pub struct Reply {
    pub decision: Decision,
    /// For the agent to read.
    pub context: Option<String>,
    /// For the manager to read, after its worker's report.
    pub verdict: Option<String>,
    /// An agent that wanted to stop goes on with this.
    pub send_back: Option<String>,
    /// For the person to read.
    pub warning: Option<String>,
    /// For the person to read before they approve `delegate`: what its worker may then edit and run.
    pub approves: Option<String>,
    pub assignment: Option<Assignment>,
}

/// The worker that a delegation goes to.
#[derive(Debug)]
pub struct Assignment {
    pub role: String,
    /// The thread that the manager named does not exist, so the call must start one.
    pub replaces_thread: bool,
    /// The role as it is to run, if the person has given it a model or effort of their own.
    pub own: Option<Agent>,
    pub escalation: Option<Escalation>,
    /// What the worker gets in place of the manager's message.
    pub message: Option<String>,
}

impl Reply {
    pub fn context(context: Option<String>) -> Self {
        Self { context, ..Self::default() }
    }

    pub fn verdict(verdict: Option<String>) -> Self {
        Self { verdict, ..Self::default() }
    }

    pub fn refusal(refusal: Refusal) -> Self {
        Self { decision: Decision::Refuse(refusal), ..Self::default() }
    }

    /// The context and the verdict, for a harness that has one place for both.
    pub fn text(&self) -> Option<String> {
        paragraphs([self.context.clone(), self.verdict.clone()])
    }

    /// What the agent is told of a refused call.
    pub fn reason(&self) -> Option<String> {
        let Decision::Refuse(Refusal { rule, message }) = &self.decision else { return None };
        let lead = if *rule == Rule::GuardFailed { "" } else { "mwa refused this: " };
        paragraphs([Some(format!("{lead}{message}")), self.text()])
    }
}

pub fn paragraphs(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| parts.join("\n\n"))
}
