//! Puts generated text on disk, and takes it out again, without losing anything of the user's.
//!
//! One planner serves `build`, `--check`, `--dry-run`, `install` and `uninstall`, so they cannot disagree.

mod apply;
mod destination;
mod plan;
mod seal;
pub mod section;
mod tables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use apply::apply;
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
        Self::sealed(path, &format!("{comment} {}\n{text}", seal::BLANK))
    }

    /// The seal goes inside the front matter: harnesses skip a file with anything before it.
    pub fn markdown(path: String, front_matter: &str, body: &str) -> Self {
        Self::sealed(path, &format!("---\n# {}\n{front_matter}---\n{body}", seal::BLANK))
    }

    /// Markdown formatters would add the blank line, and so break the seal.
    pub fn section(path: String, body: &str) -> Self {
        Self::sealed(path, &format!("<!-- {} -->\n\n{body}", seal::BLANK))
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
