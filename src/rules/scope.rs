//! A packet's Allowed Files.

mod locks;
mod pattern;
mod snapshots;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use globset::GlobSet;
use serde::{Deserialize, Serialize};

/// Entries relative to the project root: a file, a folder (ending in `/`) or a `*` pattern.
/// Only `*` and `**` are special: brackets, braces and `?` are part of many real names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Scope {
    entries: Vec<String>,
    /// Compiled on first need, which most hook calls never have.
    #[serde(skip)]
    patterns: OnceLock<GlobSet>,
}

impl Scope {
    /// Sorts and removes repeats, so that two scopes with the same entries are equal.
    pub fn new(entries: impl IntoIterator<Item = String>) -> Self {
        let mut entries: Vec<String> = entries.into_iter().collect();
        entries.sort();
        entries.dedup();
        Self { entries, patterns: OnceLock::new() }
    }

    pub fn entries(&self) -> &[String] {
        &self.entries
    }

    /// Whether this resolved project path is allowed. `dir/` holds `dir` itself too, a package
    /// manifest brings its lock files, and a test its snapshots.
    pub fn contains(&self, path: &str) -> bool {
        if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return false;
        }
        self.entries.iter().any(|entry| names(entry, path) || locks::brings(entry, path))
            || self.matches(path)
            || self.is_snapshot_of_allowed(path)
    }

    /// Whether this is the snapshot file of a test in the scope.
    pub fn is_snapshot_of_allowed(&self, path: &str) -> bool {
        let is_allowed =
            |test: &String| self.entries.iter().any(|entry| names(entry, test)) || self.matches(test);
        path.contains("snapshot") && snapshots::tests_of(path).iter().any(is_allowed)
    }

    /// Whether an entry is this very path, and no folder or pattern around it.
    pub fn names_exactly(&self, path: &str) -> bool {
        self.entries.iter().any(|entry| entry == path)
    }

    /// Whether each file that this entry of another scope can name is in this one.
    pub fn holds_all(&self, entry: &str) -> bool {
        // No entry holds this letter, so only a wildcard matches it.
        const ANY: &str = "\u{1}";
        let entry = if entry.ends_with('/') { format!("{entry}**") } else { entry.to_owned() };
        let shallow = entry.replace("**/", "").replace("**", "*");
        [shallow, entry.replace("**", "*/*/*")].iter().all(|sample| self.contains(&sample.replace('*', ANY)))
    }

    /// For a list of what to keep from workers: whether it has this path or a folder above it. It brings
    /// no other files, and letter case is ignored because macOS ignores it.
    pub fn shields(&self, path: &str) -> bool {
        let mut above = path.match_indices('/').map(|(at, _)| &path[..at]).chain([path]);
        above.any(|path| {
            let is_it =
                |entry: &String| entry.trim_start_matches("./").trim_matches('/').eq_ignore_ascii_case(path);
            self.entries.iter().any(is_it) || self.matches(path)
        })
    }

    fn matches(&self, path: &str) -> bool {
        let may_match =
            |entry: &String| entry.split_once('*').is_some_and(|(start, _)| path.starts_with(start));
        self.entries.iter().any(may_match)
            && self.patterns.get_or_init(|| pattern::compile(&self.entries)).is_match(path)
    }

    /// Whether something allowed may lie below this folder, so that the worker may create it.
    pub fn reaches_into(&self, folder: &str) -> bool {
        self.contains(folder) || self.entries.iter().any(|entry| pattern::reaches_into(entry, folder))
    }

    /// An entry of this scope that may name a file of `other` too. A lock file that both only
    /// imply does not count, or no two packages of a workspace could be worked on at once.
    pub fn overlap(&self, other: &Self) -> Option<&str> {
        let claims = |entry: &str, path: &str| names(entry, path) || locks::brings(entry, path);
        self.entries.iter().map(String::as_str).find(|ours| {
            let meets =
                |theirs: &String| claims(ours, theirs) || claims(theirs, ours) || pattern::meet(ours, theirs);
            other.entries.iter().any(meets)
        })
    }
}

/// Whether `entry`, taken letter by letter, is `path` or a folder around it.
fn names(entry: &str, path: &str) -> bool {
    entry == path || entry.strip_suffix('/').is_some_and(|folder| folder == path || path.starts_with(entry))
}

impl PartialEq for Scope {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}

impl Eq for Scope {}

impl std::fmt::Display for Scope {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&crate::sys::text::one_line(&self.entries.join(", "), 300))
    }
}
