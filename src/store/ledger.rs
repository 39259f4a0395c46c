//! `.mwa/ledger.md`: assumptions, objections and unverified claims. People edit it too, so it is kept as
//! bytes, and only the lines that mwa adds or ticks ever change.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

use super::{Project, notes};
use crate::rules::report::disarm;
use crate::sys::files;
use crate::sys::text::{self, one_line};

const HEADER: &str = "# Ledger

What workers assumed, disputed or could not verify. Tick an item once it is settled, here or with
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

pub struct Ledger {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Ledger {
    pub fn load(project: &Project) -> Result<Self> {
        let path = project.file("ledger.md");
        Ok(Self { bytes: notes::read(&path)?, path })
    }

    pub fn items(&self) -> Vec<Item> {
        text::lossy(&self.bytes).lines().filter_map(Item::read).collect()
    }

    /// Adds a round's notes, as kind and text, numbered after `last_id`. Returns the last number given.
    pub fn add(mut self, round: u64, notes: &[(&str, &str)], last_id: u64) -> Result<u64> {
        // Older items are not read past their number, since a long project has thousands.
        let is_newer = |line: &&str| Item::head(line).is_some_and(|(_, id, _)| id > Some(last_id));
        let mut items: Vec<Item> =
            text::lossy(&self.bytes).lines().filter(is_newer).filter_map(Item::read).collect();
        let mut id = items.iter().filter_map(|item| item.id).fold(last_id, u64::max);
        // A close that was cut short may have written them already.
        items.retain(|item| item.round == Some(round) && !item.resolved);
        let mut added = String::new();
        for (kind, text) in notes {
            let text = disarm(&one_line(text, 600));
            if !items.iter().any(|item| item.kind.as_deref() == Some(kind) && item.text == text) {
                id = id.saturating_add(1);
                added += &format!("- [ ] {id}. {kind} (round {round}): {text}\n");
            }
        }
        self.bytes.extend(notes::addition(&self.bytes, HEADER, &added).bytes());
        files::replace(&self.path, &self.bytes)?;
        Ok(id)
    }

    pub fn resolve(&self, id: u64, note: &str) -> Result<Item> {
        let mut lines: Vec<Vec<u8>> =
            self.bytes.split_inclusive(|byte| b"\r\n".contains(byte)).map(<[u8]>::to_vec).collect();
        let numbered = lines.iter_mut().filter_map(|line| Some((Item::read(&text::lossy(line))?, line)));
        // A merge can leave one number on two lines; the open one is meant.
        let (item, line) = numbered
            .filter(|(item, _)| item.id == Some(id))
            .min_by_key(|(item, _)| item.resolved)
            .with_context(|| format!("the ledger has no item {id}; `mwa ledger --all` lists them"))?;
        if !item.resolved {
            let position = |wanted: u8| line.iter().position(|&byte| byte == wanted).unwrap_or_default();
            let checkbox = position(b'[') + 1..position(b']');
            line.splice(checkbox, *b"x");
        }
        let note = one_line(note, 600);
        if !note.is_empty() {
            let end = line.trim_ascii_end().len();
            line.splice(end..end, format!("{RESOLVED}{note}").into_bytes());
        }
        let resolved = Item::read(&text::lossy(line)).unwrap_or(item);
        files::replace(&self.path, &lines.concat())?;
        Ok(resolved)
    }
}

impl Item {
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
