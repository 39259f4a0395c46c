//! `.mwa/progress.md`: notes for the next context, one a line. mwa only ever appends to it.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::{Project, notes};
use crate::rules::report::disarm;
use crate::sys::files;
use crate::sys::text::{self, one_line};

const HEADER: &str = "# Progress\n\n<!-- mwa progress, format 1; `mwa progress NOTE` adds a line -->\n\n";

/// Returns the note as it was written, with its time.
pub fn add(project: &Project, note: &str) -> Result<String> {
    let note = disarm(&one_line(note, usize::MAX));
    ensure!(!note.is_empty(), "the note is empty; say what was done, and what comes next");
    let note = format!("{}: {note}", Timestamp::now().strftime("%Y-%m-%d %H:%M UTC"));
    let _lock = project.lock()?;
    let path = project.file("progress.md");
    files::append(&path, notes::addition(&notes::read(&path)?, HEADER, &format!("- {note}\n")).as_bytes())?;
    Ok(note)
}

/// The last `count` notes, newest first. Any line that a person added counts as one.
pub fn latest(project: &Project, count: usize) -> Result<Vec<String>> {
    let text = text::lossy(&notes::read(&project.file("progress.md"))?);
    let lines = text
        .lines()
        .rev()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !HEADER.lines().any(|own| own == *line));
    Ok(lines.take(count).map(|line| line.trim_start_matches("- ").to_owned()).collect())
}
