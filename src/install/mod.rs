//! Puts generated text on disk, and takes it out again, without losing anything of the user's.
//!
//! One planner serves `build`, `--check`, `--dry-run`, `install` and `uninstall`, so they cannot disagree.

mod apply;
mod binary;
mod destination;
pub mod ignored;
mod plan;
mod seal;
pub mod section;
mod tables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::source::formatters;
pub use apply::apply;
pub use binary::Binary;
pub use destination::{Destination, Layout};
pub use plan::{Action, Change, Plan};

/// A sealed file, or the sealed inside of a marked section.
pub struct Artifact {
    /// Relative to the destination's folder, with `/`.
    pub path: String,
    pub text: String,
    /// The size in bytes that a prompt should stay within.
    pub budget: Option<usize>,
}

impl Artifact {
    /// `comment` starts a line comment in the file's language, such as `#`.
    pub fn code(path: String, comment: &str, text: &str) -> Self {
        let text = if path.ends_with(".js") { &formatters::with_ignore_comments(text) } else { text };
        Self::sealed(path, &format!("{comment} {}\n{text}", seal::BLANK))
    }

    /// The seal goes inside the front matter: harnesses skip a file with anything before it.
    pub fn markdown(path: String, front_matter: &str, body: &str) -> Self {
        Self::sealed(path, &format!("---\n# {}\n{front_matter}---\n\n{body}", seal::BLANK))
    }

    /// The blank lines are those that Prettier wants.
    pub fn section(path: String, body: &str) -> Self {
        let ends_in_paragraph =
            body.rsplit("\n\n").next().is_some_and(|last| last.starts_with(char::is_alphabetic));
        let gap = if ends_in_paragraph { "" } else { "\n" };
        Self::sealed(path, &format!("<!-- {} -->\n\n{body}{gap}", seal::BLANK))
    }

    pub fn within(self, budget: usize) -> Self {
        Self { budget: Some(budget), ..self }
    }

    fn sealed(path: String, text: &str) -> Self {
        Self { text: seal::fill(&path, text), path, budget: None }
    }
}

/// What installs have done to a destination, so that an uninstall can undo it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub files: BTreeMap<String, Entry>,
    /// Those that mwa created. The destination's own folder is `.`, and the one above it `..`.
    pub folders: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    /// The name of the backup of what was there before the first install.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub original: Option<String>,
    /// The original's mode, since its backup is private. The first release kept it on the backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<section::Placement>,
}

/// A path for people: relative to the current folder if it lies below it.
pub fn shown(path: &Path) -> String {
    match std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()) {
        Some(below) if below.as_os_str().is_empty() => ".".into(),
        below => below.unwrap_or(path).display().to_string(),
    }
}
