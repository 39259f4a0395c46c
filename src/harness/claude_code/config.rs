//! Where Claude Code keeps the user's settings and records.

use std::path::{Path, PathBuf};

use crate::harness::folders::folder_from;

pub fn user_folder(home: &Path) -> PathBuf {
    folder_from("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude"))
}
