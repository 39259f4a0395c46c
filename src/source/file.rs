//! One file of a source folder.

use std::path::Path;

use anyhow::Result;

use crate::sys::paths::shown;
use crate::sys::text;

/// A source file's text, and its name for messages.
pub struct File {
    pub name: String,
    pub text: String,
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { name: shown(path), text: text::read(path)? })
    }

    pub fn built_in(path: &str, text: &str) -> Self {
        Self { name: format!("built-in {path}"), text: text.into() }
    }
}
