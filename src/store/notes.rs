//! The Markdown files that mwa adds lines to, and that people edit too.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::sys::files;

/// Empty when there is no such file.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = files::read_optional(path)?.unwrap_or_default();
    ensure!(!bytes.contains(&0), "{}:1: this is not UTF-8 text; save it as UTF-8", path.display());
    Ok(bytes)
}

/// What to append to `file` so that it ends with `lines`, in its own line endings.
pub fn addition(file: &[u8], header: &str, lines: &str) -> String {
    let lead = match file.last() {
        None => header,
        Some(b'\n') => "",
        Some(_) => "\n",
    };
    let is_crlf = file.contains(&b'\r') && file.windows(2).any(|pair| pair == b"\r\n");
    format!("{lead}{lines}").replace('\n', if is_crlf { "\r\n" } else { "\n" })
}
