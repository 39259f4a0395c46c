//! A tool call, in no harness's dialect.

use std::fmt::{self, Display, Formatter};
use std::path::PathBuf;

use crate::rules::patch::Target;

pub struct Call {
    pub id: String,
    /// The absolute folder that its relative paths start from.
    pub cwd: PathBuf,
    pub action: Action,
}

pub enum Action {
    Edit(Vec<Target>),
    Shell(String),
    /// Looks for text or names, in this file or folder.
    Search(String),
    /// Known to change no file.
    Harmless,
    /// Of unknown effect. A harness reports such a call as `Occasion::CallingTool`, with its name and arguments.
    Unknown,
}

impl Action {
    pub fn write(path: &str) -> Self {
        Self::Edit(vec![Target { path: path.to_owned(), removed: false }])
    }
}

impl Display for Action {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Edit(targets) => write!(out, "edits {}", targets.first().map_or("", |target| &target.path)),
            Self::Shell(line) => {
                write!(out, "runs `{}`", crate::sys::text::one_line(&crate::rules::secrets::mask(line), 200))
            }
            Self::Search(path) => write!(out, "searches {path}"),
            Self::Harmless => write!(out, "reads"),
            Self::Unknown => write!(out, "calls another tool"),
        }
    }
}
