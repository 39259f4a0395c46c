//! The files in `.mwa/` that mwa adds lines to, that people edit too, and that branches merge.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Project, committed};
use crate::sys::{files, text};

/// Every project path that [`write`] is used for.
pub const FILES: [&str; 5] =
    [".mwa/ledger.md", ".mwa/progress.md", ".mwa/evidence.json", ".mwa/.gitattributes", ".mwa/.editorconfig"];
/// Git keeps both sides' lines of these, where it would report a conflict.
const MERGED: [&str; 3] = ["ledger.md", "progress.md", "evidence.json"];
/// Ends a header. A formatter would turn `__init__.py` in a note into `**init**.py`.
const UNFORMATTED: &str = "<!-- biome-ignore format: notes stay as written -->\n<!-- prettier-ignore -->\n";

/// Replaces a file in `.mwa/`, having told git how to merge it. The caller holds the lock.
pub fn write(project: &Project, name: &str, bytes: &[u8]) -> Result<()> {
    let path = project.file(".gitattributes");
    let attributes = read(&path)?;
    let known = text::lossy(&attributes);
    let is_set = |name: &str| known.lines().any(|line| line.contains(name) && line.contains("merge"));
    let missing: String =
        MERGED.iter().filter(|name| !is_set(name)).map(|name| format!("/{name} merge=union\n")).collect();
    if !missing.is_empty() {
        committed::write(project, &path, &appended(&attributes, &missing))?;
    }
    committed::write(project, &project.file(name), bytes)
}

/// Empty when there is no such file.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = files::read_optional(path)?.unwrap_or_default();
    ensure!(!bytes.contains(&0), "{}:1: this is not UTF-8 text; save it as UTF-8", path.display());
    Ok(bytes)
}

/// `file` with `lines` at its end, or a new file with `header` above them.
pub fn with_lines(file: &[u8], header: &str, lines: &str) -> Vec<u8> {
    if file.is_empty() { [header, UNFORMATTED, lines].concat().into_bytes() } else { appended(file, lines) }
}

/// In the file's own line endings.
fn appended(file: &[u8], lines: &str) -> Vec<u8> {
    let lead = if file.last().is_none_or(|last| *last == b'\n') { "" } else { "\n" };
    let is_crlf = file.contains(&b'\r') && file.windows(2).any(|pair| pair == b"\r\n");
    [file, format!("{lead}{lines}").replace('\n', if is_crlf { "\r\n" } else { "\n" }).as_bytes()].concat()
}
