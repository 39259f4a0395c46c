//! Something that is wrong with an install, and its fix.

use std::fmt;

use serde::Serialize;

use crate::sys::text::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Fault,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub problem: String,
    #[serde(rename = "mend")]
    pub fix: String,
    /// A wrong model does not: it only changes the price.
    #[serde(skip)]
    pub puts_enforcement_in_doubt: bool,
}

impl Finding {
    pub fn fault(problem: impl AsRef<str>, fix: impl Into<String>) -> Self {
        let problem = one_line(problem.as_ref(), 600);
        Self { severity: Severity::Fault, problem, fix: fix.into(), puts_enforcement_in_doubt: true }
    }

    pub fn model_fault(problem: impl AsRef<str>, fix: impl Into<String>) -> Self {
        Self { puts_enforcement_in_doubt: false, ..Self::fault(problem, fix) }
    }

    pub fn warning(problem: impl AsRef<str>, fix: impl Into<String>) -> Self {
        Self::fault(problem, fix).softened()
    }

    pub fn softened(self) -> Self {
        Self { severity: Severity::Warning, puts_enforcement_in_doubt: false, ..self }
    }

    pub fn is_fault(&self) -> bool {
        self.severity == Severity::Fault
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}; {}", self.problem, self.fix)
    }
}
