//! Shows plans, for `build`, `install` and `uninstall`.

use std::borrow::Cow;

use clap::builder::styling::Style;
use serde::Serialize;

use super::output::{self, BAD, CAUTION, GOOD};
use crate::install::{Action, Change, Plan};
use crate::sys::paths::shown;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tense {
    /// With diffs.
    Planned,
    Done,
}

/// A change, for `--json`.
#[derive(Serialize)]
pub struct Row<'a> {
    path: Cow<'a, str>,
    action: Action,
    backup: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
}

pub fn rows(plan: &Plan, tense: Tense) -> impl Iterator<Item = Row<'_>> {
    plan.all().map(move |change| Row {
        path: change.path.to_string_lossy(),
        action: change.action,
        backup: change.backup.as_ref().map(|backup| backup.path.to_string_lossy()),
        diff: (tense == Tense::Planned && change.writes()).then(|| change.diff()),
    })
}

/// One line for each file that is not already as wanted.
pub fn print(plan: &Plan, tense: Tense) {
    for change in plan.all() {
        print_change(change, tense);
    }
}

pub fn print_change(change: &Change, tense: Tense) {
    let backup = change.backup.as_ref().map(|backup| shown(&backup.path)).unwrap_or_default();
    let (style, planned, done, remark) = match change.action {
        Action::Keep => return,
        Action::Create => (GOOD, "create", "created", String::new()),
        Action::Update => (GOOD, "update", "updated", String::new()),
        Action::Overwrite => {
            (CAUTION, "replace", "replaced", format!(" ({}; backup: {backup})", collision(change)))
        }
        Action::Restore => (GOOD, "restore", "restored", " (your original)".into()),
        Action::Remove => (GOOD, "remove", "removed", String::new()),
        Action::Leave => (CAUTION, "leave", "left", " (edited since mwa wrote it)".into()),
    };
    let verb = if tense == Tense::Done { format!("{done:<8}") } else { format!("would {planned}") };
    output::result(format_args!("{style}{verb}{style:#} {}{remark}", subject(change)));
    if tense == Tense::Planned && change.writes() {
        print_diff(&change.diff());
    }
}

pub fn subject(change: &Change) -> String {
    format!("{}{}", shown(&change.path), if change.section { ", mwa's section" } else { "" })
}

pub fn collision(change: &Change) -> &'static str {
    if change.was_edited() { "edited since mwa wrote it" } else { "not written by mwa" }
}

fn print_diff(diff: &str) {
    let styled = |line: &str| {
        let style = match line.as_bytes().first() {
            Some(b'+') => GOOD,
            Some(b'-') => BAD,
            _ => Style::new(),
        };
        // The file is someone else's text, which must not act on the terminal.
        let line = line.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}");
        format!("{style}{line}{style:#}\n")
    };
    output::result(diff.lines().map(styled).collect::<String>());
}
