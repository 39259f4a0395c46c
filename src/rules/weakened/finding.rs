//! What goes into a comparison, and what comes out.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::sys::text::one_line;

/// A changed file. A side is `None` where the file does not exist.
#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: String,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    pub findings: Vec<Finding>,
    /// Each test, fixture or snapshot that existed and now differs in more than layout, additions, and
    /// names that the code renamed too.
    pub changed: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub path: String,
    /// In the new version of the file; of a deleted test, in the old one.
    pub line: usize,
    pub kind: String,
    pub severity: Severity,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Weakened,
    Note,
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}: {}", one_line(&self.path, 300), self.line, one_line(&self.message, 400))
    }
}

impl Comparison {
    pub(super) fn weakened(&mut self, path: &str, line: usize, kind: &str, message: String) {
        self.findings.push(finding(path, line, kind, Severity::Weakened, message));
    }

    pub(super) fn note(&mut self, path: &str, line: usize, kind: &str, message: String) {
        self.findings.push(finding(path, line, kind, Severity::Note, message));
    }

    pub(super) fn change(&mut self, path: &str, line: usize, kind: &str, message: String) {
        self.changed.push(finding(path, line, kind, Severity::Note, message));
    }
}

fn finding(path: &str, line: usize, kind: &str, severity: Severity, message: String) -> Finding {
    Finding { path: path.to_owned(), line, kind: kind.to_owned(), severity, message }
}

/// Code as a message shows it.
pub(super) fn quote(code: &str) -> String {
    let start = code.char_indices().nth(400).map_or(code, |(end, _)| &code[..end]);
    format!("`{}`", one_line(start, 100))
}
