//! Where Codex keeps its settings, and how they are read.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use toml::{Table, Value};

use crate::harness::folders::{folder_from, home};
use crate::store::Project;
use crate::sys::paths::shown;
use crate::sys::text;

pub const NAME: &str = "codex";
/// As `codex -p` names it.
pub const PROFILE: &str = "mwa";
/// The user's own settings, and a project's.
pub const CONFIG: &str = "config.toml";
pub const PROFILE_FILE: &str = "mwa.config.toml";
/// Codex saves these into the profile in use, from its first start on.
pub const SAVED_TABLES: &[&str] = &["hooks.state", "projects", "tui", "notice"];
/// How much of a project's AGENTS.md Codex reads, unless `project_doc_max_bytes` is set.
const DOC_LIMIT: u64 = 32_768;

pub fn user_folder(home: &Path) -> PathBuf {
    folder_from("CODEX_HOME").unwrap_or_else(|| home.join(".codex"))
}

/// Not what Codex saves itself, and not hooks, of which none replaces another.
pub fn is_setting(key: &str) -> bool {
    key != "hooks" && !SAVED_TABLES.contains(&key)
}

/// Every setting by its dotted key.
pub fn settings(mut config: Table) -> Vec<(String, Value)> {
    fn flatten(key: String, value: Value) -> Vec<(String, Value)> {
        match value {
            Value::Table(table) => table
                .into_iter()
                .flat_map(|(inner, value)| flatten(format!("{key}.{inner}"), value))
                .collect(),
            value => vec![(key, value)],
        }
    }
    config.retain(|key, _| is_setting(key));
    config.into_iter().flat_map(|(key, value)| flatten(key, value)).collect()
}

pub fn read_table(path: &Path) -> Result<Table> {
    text::read(path)?.parse().with_context(|| format!("{} is not valid TOML", shown(path)))
}

/// A TOML file, or null. Codex itself complains of a broken one.
pub fn read(path: &Path) -> serde_json::Value {
    json!(read_table(path).ok())
}

pub fn doc_limit(project: &Project) -> Option<u64> {
    let configs = [project.root().join(".codex"), user_folder(&home().ok()?)];
    let limit =
        configs.iter().find_map(|folder| read(&folder.join(CONFIG))["project_doc_max_bytes"].as_u64());
    Some(limit.unwrap_or(DOC_LIMIT))
}
