//! A generated TOML file in which the harness keeps tables of its own. They are outside the seal.

use toml::{Table, Value};

use crate::sys::text;

/// A file's text, split.
pub struct Shared {
    pub ours: String,
    /// Each table's dotted name, in parts, and its text.
    theirs: Vec<(Vec<String>, String)>,
}

impl Shared {
    /// The harness's tables are those whose name starts with one of `prefixes`, such as `a.b`.
    pub fn split(text: &str, prefixes: &[&str]) -> Self {
        let (text, mut shared) =
            (text::lossy(text.as_bytes()), Self { ours: String::new(), theirs: Vec::new() });
        // Only the profile has tables, and the roles' files are many.
        if !text.starts_with('[') && !text.contains("\n[") {
            return Self { ours: text, ..shared };
        }
        for piece in pieces(&text) {
            let name = name_of(&piece);
            let starts_with = |prefix: &&str| {
                prefix.split('.').enumerate().all(|(at, part)| name.get(at).is_some_and(|it| it == part))
            };
            if prefixes.iter().any(starts_with) {
                shared.theirs.push((name, piece.trim_end().to_owned()));
            } else {
                shared.ours += &piece;
            }
        }
        shared
    }

    pub fn has_tables_of(&self, wanted: &Self) -> bool {
        wanted.theirs.iter().all(|table| self.theirs.contains(table))
    }

    /// The harness's tables that hold a choice of the user's: not empty, not about the file `name` itself,
    /// and not in the `original` that comes back.
    pub fn choices(&self, name: &str, original: &str) -> Option<String> {
        let is_choice = |(path, text): &&(Vec<String>, String)| {
            text.contains('\n') && !path.concat().contains(name) && !original.contains(text)
        };
        let tables: Vec<_> = self.theirs.iter().filter(is_choice).map(|(_, text)| text.as_str()).collect();
        (!tables.is_empty()).then(|| tables.join("\n\n") + "\n")
    }

    /// The text of `wanted`, and those of the harness's tables here that it does not replace.
    pub fn updated(&self, wanted: &Self) -> String {
        let kept = self.theirs.iter().filter(|(name, _)| wanted.theirs.iter().all(|(new, _)| new != name));
        let tables = wanted.theirs.iter().chain(kept).map(|(_, text)| text.as_str());
        [wanted.ours.trim_end()].into_iter().chain(tables).collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

/// Cuts before each table's header. A line inside a string or an array may look like one, but what stands
/// before that line does not parse.
fn pieces(text: &str) -> Vec<String> {
    let mut pieces = vec![String::new()];
    for line in text.split_inclusive('\n') {
        match pieces.last_mut() {
            Some(piece) if !line.starts_with('[') || piece.parse::<Table>().is_err() => *piece += line,
            _ => pieces.push(line.to_owned()),
        }
    }
    pieces
}

/// Empty for a piece that has no header, or is damaged.
fn name_of(piece: &str) -> Vec<String> {
    let header = piece.lines().next().filter(|line| line.starts_with('[') && piece.parse::<Table>().is_ok());
    let mut table: Table = header.and_then(|line| line.parse().ok()).unwrap_or_default();
    let mut name = Vec::new();
    while let Some((key, Value::Table(inner))) = table.into_iter().next() {
        name.push(key);
        table = inner;
    }
    name
}
