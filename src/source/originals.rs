//! `mwa.lock`: what `mwa init` copied. It tells a copy that nobody edited, which follows upgrades, from an edited one.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::{canonical, formatters};
use crate::sys::paths::shown;
use crate::sys::text;

pub const LOCK: &str = "mwa.lock";
const VERSION: u32 = 1;
const HEADER: &str =
    "# Written by `mwa init`; commit it. A source that still has this sum follows mwa's upgrades.\n";

/// What the first release copied, which wrote no `mwa.lock`. Later releases need no entry.
const FIRST_RELEASE: &[(&str, &str)] = &[
    ("CONTRACT.md", "5b0b6419f77e3db8"),
    ("roles/initializer.md", "0ac569efaf0d8ee3"),
    ("roles/project-manager.md", "244631500fe179ad"),
    ("roles/worker.md", "7478790450c80d90"),
    ("templates/claude-code/manager.md", "b7ea616ed1ea8cac"),
    ("templates/claude-code/worker.md", "ee851135c328749f"),
    ("templates/codex/manager.md", "26db0a2e7fbff288"),
    ("templates/codex/worker.md", "64f1fbeba06d8cce"),
    ("templates/generic/section.md", "2a5e71d3948f2cf9"),
    ("templates/opencode/manager.md", "9e0a406da689ca72"),
    ("templates/opencode/plugin.js", "83a9fc046db80ef3"),
    ("templates/opencode/worker.md", "ee851135c328749f"),
];

#[derive(Default, Serialize, Deserialize)]
pub struct Originals {
    version: u32,
    /// By path in the source folder.
    sums: BTreeMap<String, String>,
}

impl Originals {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(LOCK);
        if !path.exists() {
            return Ok(Self { version: VERSION, ..Self::default() });
        }
        let (text, name) = (text::read(&path)?, shown(&path));
        let originals: Self = toml::from_str(&text).map_err(|error| {
            let line = text::line_at(&text, error.span().map_or(0, |span| span.start));
            anyhow!(
                "{name}:{line}: this file is damaged ({}); restore it from git, or delete it",
                error.message()
            )
        })?;
        ensure!(originals.version <= VERSION, "{name} is from a newer mwa; upgrade mwa");
        Ok(originals)
    }

    pub fn note(&mut self, path: &str, built_in: &str) {
        self.sums.insert(path.into(), sum(path, built_in));
    }

    pub fn to_text(&self) -> Result<String> {
        Ok(format!("{HEADER}{}", toml::to_string(self)?))
    }

    /// Whether `text` is, but for its layout, what was once copied to this path.
    pub fn matches(&self, path: &str, text: &str) -> bool {
        self.original(path).is_some_and(|original| original == sum(path, text))
    }

    /// Whether this copy was edited, and the built-in file has changed since it was made.
    pub fn has_moved_on(&self, path: &str, copy: &str, built_in: &str) -> bool {
        let (copy, built_in) = (sum(path, copy), sum(path, built_in));
        self.original(path)
            .is_some_and(|original| original != copy && original != built_in && copy != built_in)
    }

    fn original(&self, path: &str) -> Option<&str> {
        let first = || FIRST_RELEASE.iter().find(|(known, _)| *known == path).map(|(_, sum)| *sum);
        self.sums.get(path).map(String::as_str).or_else(first)
    }
}

/// A built-in file as `mwa init` writes it.
pub fn copy_of(path: &str, built_in: &str) -> String {
    if path.ends_with(".js") { formatters::with_ignore_comments(built_in) } else { built_in.into() }
}

fn sum(path: &str, text: &str) -> String {
    text::sha256(canonical::of(path, text).as_bytes())[..16].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_edited_copy_of_a_changed_original_has_moved_on() {
        let mut originals = Originals::default();
        originals.note("a.md", "old text");
        let cases = [("old\ntext", "new"), ("edited", "old text"), ("new", "new"), ("edited", "new")];
        let moved = cases.map(|(copy, built_in)| originals.has_moved_on("a.md", copy, built_in));
        assert_eq!(moved, [false, false, false, true]);
    }

    #[test]
    fn the_first_releases_sources_keep_their_sums() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/sources-1");
        let files = walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter().map(Result::unwrap);
        let mut sums = Vec::new();
        for file in files.filter(|file| file.file_type().is_file() && file.file_name() != "mwa.toml") {
            let path = file.path().strip_prefix(&folder).unwrap().to_str().unwrap().to_owned();
            sums.push((path.clone(), sum(&path, &text::read(file.path()).unwrap())));
        }
        assert_eq!(format!("{sums:?}"), format!("{FIRST_RELEASE:?}"));
    }
}
