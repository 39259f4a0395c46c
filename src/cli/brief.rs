//! `mwa brief` and `mwa progress`: what a fresh context needs to know, and adding to it.

use anyhow::Result;
use serde_json::json;

use super::outcome::Outcome;
use super::{output, wiring};
use crate::features::brief::Brief;
use crate::store::progress;
use crate::sys::paths::shown;

#[derive(clap::Args)]
pub struct Note {
    /// What was done, and what comes next
    #[arg(allow_hyphen_values = true)]
    note: String,
    #[arg(hide = true)]
    unquoted_words: Vec<String>,
}

pub fn brief(json: bool) -> Result<Outcome> {
    let brief = Brief::of(&wiring::project()?);
    if json {
        output::json(&brief)
    } else {
        output::result(brief)
    }
    Ok(Outcome::Holds)
}

pub fn progress(Note { note, unquoted_words }: Note, json: bool) -> Result<Outcome> {
    let project = wiring::project()?;
    let note = progress::add(&project, &format!("{note} {}", unquoted_words.join(" ")))?;
    let file = project.file("progress.md");
    if json {
        output::json(&json!({ "file": file, "note": note }))
    } else {
        output::result(format_args!("Noted in {}.", shown(&file)))
    }
    Ok(Outcome::Holds)
}
