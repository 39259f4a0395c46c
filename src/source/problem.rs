//! Errors in source files: the file and line, the cause, and the fix.

use std::fmt::Display;

use anyhow::{Error, anyhow};

use super::file::File;
use crate::sys::text;

/// What comes along when text is copied from a web page or a chat.
const PASTED: [(&[char], &str); 2] = [
    (&['\u{a0}', '\u{202f}', '\u{200b}'], "a no-break or zero-width space: type its spaces again"),
    (&['“', '”', '‘', '’'], "curly quotes: use straight ones"),
];

impl File {
    pub(super) fn problem(&self, line: usize, cause: impl Display) -> Error {
        anyhow!("{}:{line}: {cause}", self.name)
    }

    /// For broken syntax. A parser seldom names a character that only looks right, and may stumble
    /// over it a line later.
    pub(super) fn syntax_problem(&self, line: usize, cause: impl Display) -> Error {
        let lines = (1..).zip(self.text.lines()).take(line).skip(line.saturating_sub(2));
        let hints = lines.filter_map(|(number, text)| {
            let (_, fix) = PASTED.iter().find(|(marks, _)| text.contains(*marks))?;
            Some(format!("; line {number} holds {fix}"))
        });
        self.problem(line, format!("{cause}{}", hints.last().unwrap_or_default()))
    }
}

/// Says that `word` is no known `what`, with the nearest that is, or else all of them.
pub fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    let fix = match text::nearest(word, known.iter().copied()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("use one of: {}", text::one_line(&known.join(", "), 300)),
    };
    format!("unknown {what} `{}`; {fix}", text::one_line(word, 60))
}

/// The name in serde's complaint about an unknown key or value, and the names that it expected.
pub fn unknown_name(message: &str) -> Option<(&'static str, &str, Vec<&str>)> {
    let (what, rest) = [("key", "unknown field `"), ("value", "unknown variant `")]
        .into_iter()
        .find_map(|(what, start)| Some((what, message.split_once(start)?.1)))?;
    let (word, expected) = rest.rsplit_once("`, expected ")?;
    Some((what, word, expected.split('`').skip(1).step_by(2).collect()))
}

/// A parser's message, with a suggestion where one can be made.
pub fn explain(message: &str) -> String {
    match unknown_name(message) {
        Some((what, word, known)) => unknown(what, word, &known),
        None => text::one_line(message, 300)
            .replace("expected u32", "expected a whole number")
            .replace("expected u64", "expected a whole number")
            .replace("expected a sequence", "expected a list in brackets, as in [a, b]")
            .replace("expected a boolean", "expected true or false")
            .replace("expected f64", "expected a number"),
    }
}
