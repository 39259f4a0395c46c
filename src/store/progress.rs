//! `.mwa/progress.md`: notes for the next context, one a line. mwa only ever appends to it.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use jiff::civil::DateTime;

use super::{Project, notes};
use crate::rules::report::disarm;
use crate::rules::secrets::mask;
use crate::sys::text::{self, one_line};

const HEADER: &str = "# Progress\n\n<!-- mwa progress, format 1; `mwa progress NOTE` adds a line -->\n\n";
const TIME: &str = "%Y-%m-%d %H:%M UTC";

/// Returns the note as it was written, with its time.
pub fn add(project: &Project, note: &str) -> Result<String> {
    let note = disarm(&one_line(&mask(note), usize::MAX));
    ensure!(!note.is_empty(), "the note is empty; say what was done, and what comes next");
    let note = format!("{}: {note}", Timestamp::now().strftime(TIME));
    let _lock = project.lock()?;
    let file = notes::read(&project.file("progress.md"))?;
    notes::write(project, "progress.md", &notes::with_lines(&file, HEADER, &format!("- {note}\n")))?;
    Ok(note)
}

/// The last `count` notes, newest first. Any line that a person added counts as one.
pub fn latest(project: &Project, count: usize) -> Result<Vec<String>> {
    let text = text::lossy(&notes::read(&project.file("progress.md"))?);
    let is_note = |line: &&str| !(line.is_empty() || line.starts_with("<!--") || *line == "# Progress");
    // A merge puts one branch's notes after the other's. A line with no time has that of the line above.
    let (mut notes, mut time) = (Vec::new(), "");
    for note in text.lines().map(str::trim).filter(is_note).map(|line| line.trim_start_matches("- ")) {
        let stamp = note.get(.."0000-00-00 00:00 UTC".len());
        time = stamp.filter(|stamp| DateTime::strptime(TIME, stamp).is_ok()).unwrap_or(time);
        notes.push((time, note));
    }
    notes.sort_by_key(|(time, _)| *time);
    Ok(notes.iter().rev().take(count).map(|(_, note)| (*note).to_owned()).collect())
}
