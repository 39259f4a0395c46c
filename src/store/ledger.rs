//! `.mwa/ledger.md`: assumptions, objections and unverified claims. People edit it too, so it is kept as
//! bytes, and only the lines that mwa adds or ticks ever change, and those that a merge left with one number.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use serde::Serialize;

use super::{Project, notes};
use crate::rules::report::disarm;
use crate::rules::secrets::mask;
use crate::sys::text::{self, one_line};

const HEADER: &str = "# Ledger

What workers assumed, disputed or could not verify. Tick an item once it is resolved, here or with
`mwa ledger resolve ID`. Anything may be edited.

<!-- mwa ledger, format 1 -->

";
const RESOLVED: &str = " — resolved: ";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Item {
    /// `None` on a line that a person added without one.
    pub id: Option<u64>,
    pub kind: Option<String>,
    pub round: Option<u64>,
    pub text: String,
    pub resolved: bool,
}

pub struct Ledger<'a> {
    project: &'a Project,
    bytes: Vec<u8>,
}

impl<'a> Ledger<'a> {
    /// No two items have one number. What that takes after a merge is written with the next change.
    pub fn load(project: &'a Project) -> Result<Self> {
        let bytes = notes::read(&project.file("ledger.md"))?;
        let mut ids = HashSet::new();
        let is_sound =
            text::lossy(&bytes).lines().filter_map(|line| Item::head(line)?.1).all(|id| ids.insert(id));
        Ok(Self { project, bytes: if is_sound { bytes } else { with_unique_ids(&bytes) } })
    }

    pub fn items(&self) -> Vec<Item> {
        text::lossy(&self.bytes).lines().filter_map(Item::read).collect()
    }

    /// Adds a round's notes, as kind and text, numbered after `last_id`. Returns the last number given.
    pub fn add(self, round: u64, notes: &[(&str, &str)], last_id: u64) -> Result<u64> {
        // Other rounds' older items are not read past their number, since a long project has thousands.
        let label = format!("(round {round}):");
        let matters = |line: &&str| {
            Item::head(line).is_some_and(|(_, id, rest)| id > Some(last_id) || rest.contains(&label))
        };
        let mut items: Vec<Item> =
            text::lossy(&self.bytes).lines().filter(matters).filter_map(Item::read).collect();
        let mut id = items.iter().filter_map(|item| item.id).fold(last_id, u64::max);
        // A close that was cut short may have written them already.
        items.retain(|item| item.round == Some(round) && !item.resolved);
        let mut added = String::new();
        for (kind, text) in notes {
            let text = disarm(&one_line(&mask(text), 600));
            if !items.iter().any(|item| item.kind.as_deref() == Some(kind) && item.text == text) {
                id = id.saturating_add(1);
                added += &format!("- [ ] {id}. {kind} (round {round}): {text}\n");
            }
        }
        notes::write(self.project, "ledger.md", &notes::with_lines(&self.bytes, HEADER, &added))?;
        Ok(id)
    }

    pub fn resolve(&self, id: u64, note: &str) -> Result<Item> {
        let mut lines = Line::all(&self.bytes);
        let missing = || format!("the ledger has no item {id}; `mwa ledger --all` lists them");
        let line = lines.iter_mut().find(|line| line.id() == Some(id)).with_context(missing)?;
        line.resolve(&one_line(&mask(note), 600));
        let resolved = line.item.clone().with_context(missing)?;
        notes::write(self.project, "ledger.md", &Line::join(lines))?;
        Ok(resolved)
    }
}

/// Undoes what keeping both sides' lines has done: lines for one item become one, and an item whose number
/// an earlier line has gets a new one. The result depends on the file alone, so every reader agrees.
fn with_unique_ids(bytes: &[u8]) -> Vec<u8> {
    let mut lines = Line::all(bytes);
    let numbered: Vec<(usize, u64, String)> = (0..)
        .zip(&lines)
        .filter_map(|(at, line)| Some((at, line.id()?, line.item.as_ref()?.subject())))
        .collect();
    let mut subjects: HashMap<u64, HashSet<&str>> = HashMap::new();
    for (_, id, subject) in &numbered {
        subjects.entry(*id).or_default().insert(subject);
    }
    let is_contested = |id: &u64| subjects[id].len() > 1;
    // After an earlier merge, one side may have given the item a new number already.
    let renumbered: HashMap<&str, u64> = numbered
        .iter()
        .filter(|(_, id, _)| !is_contested(id))
        .map(|(_, id, subject)| (&**subject, *id))
        .collect();
    let mut last = subjects.keys().copied().max().unwrap_or_default();
    let (mut first_lines, mut taken) = (HashMap::new(), HashSet::new());
    for (at, written, subject) in &numbered {
        let id = *renumbered.get(&**subject).filter(|_| is_contested(written)).unwrap_or(written);
        let first = *first_lines.entry((id, subject)).or_insert(*at);
        if first != *at {
            let twin = std::mem::take(&mut lines[*at]);
            lines[first].absorb(&twin);
        } else if !taken.insert(id) {
            last = last.saturating_add(1);
            lines[*at].renumber(last);
        } else if id != *written {
            lines[*at].renumber(id);
        }
    }
    Line::join(lines)
}

/// A line of the file, with its ending.
#[derive(Default)]
struct Line {
    bytes: Vec<u8>,
    item: Option<Item>,
}

impl Line {
    fn all(bytes: &[u8]) -> Vec<Self> {
        let ends =
            |at: usize| bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
        let mut start = 0;
        let lines = (0..bytes.len()).filter(|at| ends(*at) || at + 1 == bytes.len()).map(|end| {
            let line = &bytes[std::mem::replace(&mut start, end + 1)..=end];
            Self { bytes: line.to_vec(), item: Item::read(&text::lossy(line)) }
        });
        lines.collect()
    }

    fn join(lines: Vec<Self>) -> Vec<u8> {
        lines.into_iter().flat_map(|line| line.bytes).collect()
    }

    fn id(&self) -> Option<u64> {
        self.item.as_ref()?.id
    }

    fn position(&self, wanted: u8) -> usize {
        self.bytes.iter().position(|byte| *byte == wanted).unwrap_or_default()
    }

    fn replace(&mut self, range: std::ops::Range<usize>, text: &str) {
        self.bytes.splice(range, text.bytes());
        self.item = Item::read(&text::lossy(&self.bytes));
    }

    fn renumber(&mut self, id: u64) {
        self.replace(self.position(b']') + 1..self.position(b'.'), &format!(" {id}"));
    }

    fn resolve(&mut self, note: &str) {
        if self.item.as_ref().is_some_and(|item| !item.resolved) {
            self.replace(self.position(b'[') + 1..self.position(b']'), "x");
        }
        self.add_note(note);
    }

    fn add_note(&mut self, note: &str) {
        let end = self.bytes.trim_ascii_end().len();
        if !note.is_empty() {
            self.replace(end..end, &format!("{RESOLVED}{note}"));
        }
    }

    /// Takes over the tick and the notes of another line for the same item.
    fn absorb(&mut self, twin: &Self) {
        if twin.item.as_ref().is_some_and(|twin| twin.resolved) {
            self.resolve("");
        }
        for note in text::lossy(&twin.bytes).trim_end().split(RESOLVED).skip(1) {
            if !text::lossy(&self.bytes).trim_end().split(RESOLVED).any(|own| own == note) {
                self.add_note(note);
            }
        }
    }
}

impl Item {
    /// What it says, without its number and how it was resolved.
    fn subject(&self) -> String {
        format!("{:?} {:?} {}", self.kind, self.round, self.text.split(RESOLVED).next().unwrap_or_default())
    }

    /// Whether the line's checkbox is ticked, its number, and the rest of it.
    fn head(line: &str) -> Option<(bool, Option<u64>, &str)> {
        let (tick, rest) =
            line.trim().strip_prefix(['-', '*', '+'])?.trim_start().strip_prefix('[')?.split_once(']')?;
        let resolved = match tick.trim() {
            "" => false,
            "x" | "X" | "✓" | "✔" => true,
            _ => return None,
        };
        let numbered = rest.split_once('.').filter(|(_, rest)| rest.starts_with(char::is_whitespace));
        let numbered = numbered.and_then(|(id, rest)| Some((id.trim().parse().ok()?, rest)));
        Some((resolved, numbered.map(|(id, _)| id), numbered.map_or(rest, |(_, rest)| rest).trim()))
    }

    /// Reads `- [ ] 3. KIND (round 2): text`, of which only the checkbox is required.
    fn read(line: &str) -> Option<Self> {
        let (resolved, id, rest) = Self::head(line)?;
        let labelled = || {
            let (label, text) = rest.split_once("):")?;
            let (kind, round) = label.split_once('(')?;
            Some((
                kind.trim().to_uppercase(),
                round.to_lowercase().strip_prefix("round")?.trim().parse().ok()?,
                text,
            ))
        };
        let (kind, round, text) =
            labelled().map_or((None, None, rest), |(kind, round, text)| (Some(kind), Some(round), text));
        Some(Self { id, kind, round, text: one_line(text, 1500), resolved })
    }
}

impl std::fmt::Display for Item {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "[{}] ", if self.resolved { 'x' } else { ' ' })?;
        if let Some(id) = self.id {
            write!(out, "{id}. ")?;
        }
        if let (Some(kind), Some(round)) = (&self.kind, self.round) {
            write!(out, "{} (round {round}): ", one_line(kind, 40))?;
        }
        out.write_str(&self.text)
    }
}
