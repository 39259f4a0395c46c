//! The worker's report. All of it is claims, never evidence.

mod spoofing;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::spoofing::disarm;
use super::fields::command::{Mention, exit_code};
use super::fields::wording::{is_nothing, is_placeholder, plain};
use super::fields::{self, Field, Form, paths};
use crate::sys::text::{self, one_line};

/// The most characters kept of a note, a reason, a path or a command.
const LINE_LIMIT: usize = 500;

/// The most notes and commands kept.
const ITEM_LIMIT: usize = 50;

/// The most paths kept.
const PATH_LIMIT: usize = 1000;

const SHAPE: &str =
    "STATUS: DONE (or BLOCKED, with the reason)\nFiles changed: <paths>\nVerify: <command> -> exit <code>";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Done,
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum NoteKind {
    Assumption,
    Disagree,
    Unverified,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub kind: NoteKind,
    pub text: String,
}

/// A command that the worker says it ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    /// Empty when the worker gave only an exit code.
    pub command: String,
    pub exit: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub status: Option<Status>,
    /// Why it is blocked, on one line.
    pub reason: String,
    /// Paths as the worker wrote them, without their notes; `None` when the field is missing.
    pub files: Option<Vec<String>>,
    pub verify: Vec<Claim>,
    pub notes: Vec<Note>,
    /// It holds text that could be taken for mwa's verdict.
    #[serde(alias = "poses_as_verdict")]
    pub spoofs_verdict: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Status,
    Reason,
    Files,
    Verify,
    Exit,
    Output,
    Notes(NoteKind),
}

impl fields::Key for Key {
    const SPELLINGS: &[(&str, Self)] = &[
        ("status", Self::Status),
        ("final status", Self::Status),
        ("reason", Self::Reason),
        ("blocker", Self::Reason),
        ("files changed", Self::Files),
        ("file changed", Self::Files),
        ("changed files", Self::Files),
        ("files modified", Self::Files),
        ("modified files", Self::Files),
        ("verify", Self::Verify),
        ("verify command", Self::Verify),
        ("verify commands", Self::Verify),
        ("verify result", Self::Verify),
        ("verification", Self::Verify),
        ("exit", Self::Exit),
        ("exit code", Self::Exit),
        ("exit status", Self::Exit),
        ("output", Self::Output),
        ("assumptions", Self::Notes(NoteKind::Assumption)),
        ("assumption", Self::Notes(NoteKind::Assumption)),
        ("assumptions made", Self::Notes(NoteKind::Assumption)),
        ("objections", Self::Notes(NoteKind::Disagree)),
        ("disagree", Self::Notes(NoteKind::Disagree)),
        ("disagreement", Self::Notes(NoteKind::Disagree)),
        ("disagreements", Self::Notes(NoteKind::Disagree)),
        ("unverified", Self::Notes(NoteKind::Unverified)),
        ("not verified", Self::Notes(NoteKind::Unverified)),
        ("unverified items", Self::Notes(NoteKind::Unverified)),
        ("unverified claims", Self::Notes(NoteKind::Unverified)),
    ];

    fn is_anchor(self) -> bool {
        self == Self::Status
    }

    fn may_nest(self) -> bool {
        self != Self::Reason
    }

    fn holds_sentences(self) -> bool {
        matches!(self, Self::Notes(_))
    }
}

impl Report {
    /// Reads the first [`text::LIMIT`] bytes.
    pub fn read(text: &str) -> Self {
        let end =
            (0..=text.len().min(text::LIMIT)).rev().find(|&end| text.is_char_boundary(end)).unwrap_or(0);
        let written = with_status_label(fields::normalise::<Key>(&text[..end]));
        let disarmed = disarm(&written);
        let spoofs_verdict = disarmed != written || disarm(text) != text;
        let fields = fields::read::<Key>(&disarmed);

        let mut report = Self { spoofs_verdict, ..Self::default() };
        let own_label = report.read_status(&fields);
        let mut after_output = false;
        for field in &fields {
            // Output that is pasted with no fence can hold any label, though seldom a capitalised one.
            if after_output && is_lower(field.label) && !is_lower(own_label) {
                continue;
            }
            match field.key {
                Some(Key::Files) if report.files.is_none() => report.files = Some(read_files(field)),
                Some(Key::Verify) => report.read_claims(field, after_output),
                Some(Key::Exit) => report.add_exit(exit_code(&format!("exit {}", field.text()))),
                Some(Key::Output) => after_output = true,
                Some(Key::Notes(kind)) => {
                    report.notes.extend(read_notes(field).map(|text| Note { kind, text }))
                }
                _ => {}
            }
        }
        report.verify.truncate(ITEM_LIMIT);
        if let Some(&Note { kind, .. }) = report.notes.get(ITEM_LIMIT) {
            let text = format!("{} more notes are in the worker's report", report.notes.len() - ITEM_LIMIT);
            report.notes.splice(ITEM_LIMIT.., [Note { kind, text }]);
        }
        report
    }

    /// What to tell the worker when this report is malformed.
    pub fn fault(&self) -> Option<String> {
        match self.status {
            None => Some(format!(
                "Your report has no STATUS of DONE or BLOCKED. Send it again in this shape:\n{SHAPE}"
            )),
            Some(Status::Done) if self.files.is_none() && self.verify.is_empty() => Some(format!(
                "Your report says neither what you changed nor what you ran. Send it again in this shape:\n{SHAPE}"
            )),
            Some(Status::Blocked) if self.reason.is_empty() => Some(
                "Your report gives no reason. Send it again as:\nSTATUS: BLOCKED - <what you need>"
                    .to_owned(),
            ),
            Some(_) => None,
        }
    }

    /// Returns the label as the worker wrote it.
    fn read_status<'a>(&mut self, fields: &[Field<'a, Key>]) -> &'a str {
        let candidates = fields.iter().enumerate().filter(|(_, field)| field.key == Some(Key::Status));
        let is_only = candidates.clone().count() == 1;
        let stated = candidates
            .filter_map(|(index, field)| Some((index, field, split_status(&field.text(), is_only)?)));
        // A worker that says both is not done.
        let Some((index, field, (status, rest))) =
            stated.min_by_key(|(_, field, (status, _))| (field.is_casual(), *status == Status::Done))
        else {
            return "";
        };
        self.status = Some(status);
        if status == Status::Blocked {
            let labelled = fields.iter().find(|field| field.key == Some(Key::Reason)).map(Field::text);
            let next = fields.get(index + 1).filter(|next| next.key.is_none() && !next.text().is_empty());
            let next = next.map(|next| format!("{}: {}", next.label, next.text()));
            let reasons = [Some(rest), labelled, Some(field.afterword()), next].into_iter().flatten();
            let mut reasons = reasons.map(|reason| tidy_reason(&reason));
            self.reason = reasons.find(|reason| is_meant(reason)).unwrap_or_default();
        }
        field.label
    }

    fn read_claims(&mut self, field: &Field<Key>, after_output: bool) {
        for (index, item) in field.items().iter().enumerate() {
            let mention = Mention::read(item.text);
            let exit = exit_code(mention.remark);
            // Below the command may come its output, which holds no claim but an exit code.
            let is_listed = (index == 0 || item.form == Form::Bullet) && !(after_output && field.is_casual());
            if mention.commands.is_empty() {
                self.add_exit(exit);
            } else if is_listed || exit.is_some() || item.text.starts_with(['$', '`']) {
                let commands = mention.commands.into_iter().filter(|command| is_meant(command));
                self.verify
                    .extend(commands.map(|command| Claim { command: one_line(command, LINE_LIMIT), exit }));
            }
        }
    }

    /// An exit code on a line of its own belongs to the command before it.
    fn add_exit(&mut self, exit: Option<i32>) {
        match self.verify.last_mut() {
            Some(claim) => claim.exit = claim.exit.or(exit),
            None if exit.is_some() => self.verify.push(Claim { command: String::new(), exit }),
            None => {}
        }
    }
}

/// A report may start with a bare `DONE` or `BLOCKED`.
fn with_status_label(text: String) -> String {
    let start = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let is_bare = ["DONE", "BLOCKED"].iter().any(|status| start.starts_with(status));
    let has_label = || fields::read(&text).iter().any(|field| field.key == Some(Key::Status));
    if is_bare && !has_label() { format!("STATUS: {start}") } else { text }
}

/// The status that a value starts with, and the rest. The unfilled `DONE | BLOCKED` has none.
/// Other words for DONE are as common in pasted output, so they count only in the only status.
fn split_status(value: &str, is_only: bool) -> Option<(Status, String)> {
    let value = value.trim_start_matches(|c: char| !c.is_alphanumeric());
    let (word, rest) = value.split_at(value.find(|c: char| !c.is_alphabetic()).unwrap_or(value.len()));
    let (status, other) = match word.to_lowercase().as_str() {
        "done" => (Status::Done, "blocked"),
        "complete" | "completed" | "success" if is_only => (Status::Done, "blocked"),
        "blocked" => (Status::Blocked, "done"),
        _ => return None,
    };
    let words = plain(rest);
    let is_choice = words.trim_start_matches("or ").split(' ').next() == Some(other)
        && (words.starts_with("or ") || rest.trim_start_matches([' ', '*', '`']).starts_with(['|', '/']));
    (!is_choice).then(|| (status, rest.to_owned()))
}

fn tidy_reason(text: &str) -> String {
    let text = text.trim_start_matches(|c: char| " *_-–—:,.;".contains(c));
    let text = text.strip_prefix("` ").map_or(text, |rest| rest.trim_start_matches(['-', '—', ' ']));
    let text = fields::wording::inside(text, "(", ")").unwrap_or(text);
    let labelled = text.split_once(':').filter(|(label, _)| plain(label) == "reason");
    one_line(labelled.map_or(text, |(_, reason)| reason.trim_start_matches('*')), LINE_LIMIT)
}

fn read_files(field: &Field<Key>) -> Vec<String> {
    let paths = paths::list(&field.items(), &|_| false).into_iter().filter(|path| !is_placeholder(path));
    paths.take(PATH_LIMIT).map(|path| one_line(&path, LINE_LIMIT)).collect()
}

fn read_notes(field: &Field<Key>) -> impl Iterator<Item = String> {
    let mut notes: Vec<String> = Vec::new();
    let mut listing = false;
    for item in field.items() {
        let is_wrapped = item.form != Form::Bullet && (listing || !item.text.starts_with(char::is_uppercase));
        listing |= item.form == Form::Bullet;
        match notes.last_mut() {
            Some(note) if is_wrapped => note.extend([" ", item.text]),
            _ => notes.push(item.text.strip_prefix("- ").unwrap_or(item.text).to_owned()),
        }
        // What follows a bare `none` is the worker's closing words.
        if item.form == Form::Inline && is_nothing(item.text) {
            break;
        }
    }
    notes.into_iter().map(|note| one_line(&note, LINE_LIMIT)).filter(|note| is_meant(note))
}

fn is_meant(text: &str) -> bool {
    !is_nothing(text) && !is_placeholder(text)
}

fn is_lower(label: &str) -> bool {
    label.starts_with(char::is_lowercase)
}
