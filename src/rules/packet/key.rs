//! A packet's labels, and how much of a value is kept.

use crate::rules::fields;

/// The most characters kept of a value that is shown on one line, as TASK and REPLAN are.
pub const LINE_LIMIT: usize = 500;

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Task,
    Question,
    TestChanges,
    Files,
    Verify,
    Commands,
    Feature,
    Replan,
    /// For the worker alone to read.
    Prose,
    /// Shows that a worker's report or a verdict was pasted.
    Pasted,
}

impl fields::Key for Key {
    const SPELLINGS: &[(&str, Self)] = &[
        ("task", Self::Task),
        ("question", Self::Question),
        ("questions", Self::Question),
        ("test changes", Self::TestChanges),
        ("test change", Self::TestChanges),
        ("allowed files", Self::Files),
        ("allowed file", Self::Files),
        ("allowed paths", Self::Files),
        ("files allowed", Self::Files),
        ("ownership", Self::Files),
        ("file ownership", Self::Files),
        ("verify command", Self::Verify),
        ("verify commands", Self::Verify),
        ("verification command", Self::Verify),
        ("verification commands", Self::Verify),
        ("verify", Self::Verify),
        ("allowed commands", Self::Commands),
        ("allowed command", Self::Commands),
        ("feature", Self::Feature),
        ("replan", Self::Replan),
        ("re plan", Self::Replan),
        ("context", Self::Prose),
        ("requirements", Self::Prose),
        ("out of scope", Self::Prose),
        ("stop ask", Self::Prose),
        ("status", Self::Pasted),
        ("files changed", Self::Pasted),
        ("mwa verdict", Self::Pasted),
    ];

    fn is_anchor(self) -> bool {
        matches!(self, Self::Files | Self::Verify)
    }

    fn may_nest(self) -> bool {
        matches!(
            self,
            Self::Files | Self::Verify | Self::Commands | Self::Replan | Self::TestChanges | Self::Question
        )
    }
}
