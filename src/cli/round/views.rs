//! Printing rounds.

use std::io::Write;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::cli::outcome::Outcome;
use crate::cli::output;
use crate::round::text::Shown;
use crate::round::{Engine, diff};
use crate::rules::Refusal;
use crate::rules::verdict::Verdict;
use crate::store::index::Index;
use crate::store::log;
use crate::store::round::Round;
use crate::sys::paths::{lossy, to_bytes};
use crate::sys::text::one_line;

pub const LISTED: u64 = 20;

pub struct View {
    pub engine: Engine,
    /// The current folder, relative to the project's root.
    pub folder: String,
    pub json: bool,
}

impl View {
    pub fn named_or_latest(&self, id: Option<u64>) -> Result<Round> {
        let id = match id {
            Some(id) => Some(id),
            None => Some(Index::load(&self.engine.project)?.last_round).filter(|id| *id > 0),
        };
        Round::load(
            &self.engine.project,
            id.context("there are no rounds here yet; `mwa round start` opens one")?,
        )
    }

    pub fn to_json(&self, round: &Round) -> Value {
        super::json::of(&Shown { round, folder: &self.folder })
    }

    pub fn show(&self, round: &Round) {
        if self.json {
            output::json(&self.to_json(round))
        } else {
            output::result(Shown { round, folder: &self.folder })
        }
    }

    pub fn verdict(&self, round: &Round) -> Outcome {
        self.show(round);
        Outcome::of(round.verdict().is_some_and(Verdict::holds))
    }

    pub fn refused(&self, command: &str, refusal: &Refusal) -> Outcome {
        // A refusal alone is no reason to leave state in a plain folder.
        if self.engine.project.tree.in_git || self.engine.project.state("").exists() {
            log::refusal(&self.engine.project, "command", &format!("mwa {command}"), refusal);
        }
        output::message(format_args!("{}refused:{0:#} {refusal}", output::BAD));
        if self.json {
            output::json(&json!({ "refused": refusal.message, "rule": refusal.rule }));
        }
        Outcome::DoesNotHold
    }

    pub fn show_with_packet(&self, id: Option<u64>) -> Result<Outcome> {
        let round = self.named_or_latest(id)?;
        self.show(&round);
        if !self.json {
            output::result(format_args!("\npacket:"));
            round.text.lines().for_each(|line| output::result(format_args!("  | {}", one_line(line, 400))));
        }
        Ok(Outcome::Holds)
    }

    pub fn diff(&self, id: Option<u64>) -> Result<Outcome> {
        let round = self.named_or_latest(id)?;
        let records = self.engine.records_now(&round)?;
        let diffs = diff::whole(&self.engine.project, &records);
        let shown = Shown { round: &round, folder: &self.folder };
        if self.json {
            let files: Value = diffs
                .map(|diff| json!({ "path": lossy(&diff.path), "summary": diff.summary, "diff": diff.hunks }))
                .collect();
            output::json(&json!({ "round": round.id, "files": files }));
        } else if records.is_empty() {
            output::message(format_args!("Round {} has changed nothing.", round.id));
        } else {
            diffs.for_each(|diff| output::result(shown.file_diff(&diff).trim_end_matches('\n')));
        }
        Ok(Outcome::Holds)
    }

    pub fn pathspecs(&self, id: Option<u64>) -> Result<Outcome> {
        let round = self.named_or_latest(id)?;
        let lines = round
            .judgement()
            .into_iter()
            .flat_map(|judgement| &judgement.to_stage)
            .filter(|line| line.repository.is_empty());
        let pathspecs =
            lines.flat_map(|line| &line.paths).flat_map(|path| to_bytes(&format!(":(top,literal){path}\0")));
        match std::io::stdout().write_all(&pathspecs.collect::<Vec<u8>>()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Outcome::Holds),
        }
    }

    pub fn list(&self, count: u64) -> Result<Outcome> {
        let project = &self.engine.project;
        let last = Index::load(project)?.last_round;
        let first = last.saturating_sub(count) + 1;
        let rounds: Vec<Round> =
            (first..=last).filter_map(|id| Round::find(project, id).transpose()).collect::<Result<_>>()?;
        if self.json {
            output::json(&rounds.iter().map(|round| self.to_json(round)).collect::<Value>());
            return Ok(Outcome::Holds);
        }
        if rounds.is_empty() {
            output::message("No rounds yet.");
        }
        for round in &rounds {
            let style =
                if round.verdict().is_some_and(Verdict::holds) { output::GOOD } else { output::CAUTION };
            let verdict = round.verdict().map_or("open".to_owned(), |verdict| verdict.to_string());
            let resolution = round
                .resolution()
                .map(|resolution| format!(" ({resolution:?})").to_lowercase())
                .unwrap_or_default();
            output::result(format_args!("{style}{verdict:<10}{style:#} {}{resolution}", round.heading()));
        }
        if first > 1 {
            output::message(format_args!("`mwa round list --all` adds the {} before these.", first - 1));
        }
        Ok(Outcome::Holds)
    }
}
