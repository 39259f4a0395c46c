//! What the pair is doing, and what holds back a commit.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::engine::Engine;
use crate::rules::report::Report;
use crate::rules::timeline::Entry;
use crate::store::index::Index;
use crate::store::journal;
use crate::store::round::Round;

#[derive(Serialize)]
pub struct OpenRound {
    pub round: u64,
    pub task: String,
    pub attempt: u32,
    pub harness: Option<String>,
    pub role: Option<String>,
    pub model: Option<String>,
    pub started: Timestamp,
    /// What hooks have seen the worker change so far.
    pub files: Vec<String>,
}

#[derive(Serialize)]
pub struct Held {
    pub path: String,
    pub round: u64,
}

impl Engine {
    /// It takes no snapshot, and writes nothing.
    pub fn open_now(&self, index: &Index) -> Result<Vec<OpenRound>> {
        let describe = |id: u64| {
            let (round, entries) = (Round::load(&self.project, id)?, journal::read(&self.project, id)?);
            let mut files: Vec<String> =
                self.observe(index, &round, &Report::default(), &entries).audit.files.into_keys().collect();
            for entry in &entries {
                if let Entry::Edit { files: edited, .. } = entry {
                    files.extend(edited.keys().cloned());
                }
            }
            files.sort();
            files.dedup();
            let (harness, role) = round.origin.clone().map(|origin| (origin.harness, origin.role)).unzip();
            Ok(OpenRound {
                round: id,
                task: round.title(),
                attempt: round.attempt,
                harness,
                role,
                model: None,
                started: round.started,
                files,
            })
        };
        index.open.iter().map(|open| describe(open.round)).collect()
    }

    pub fn held_now(&self, index: &Index) -> Result<Vec<Held>> {
        let rounds =
            index.latest_rounds(&self.project, |task| task.holds && !index.is_open(task.last_round))?;
        let held = |round: &Round| {
            self.held_in_tree(round)
                .into_iter()
                .map(|(path, _)| Held { path, round: round.id })
                .collect::<Vec<_>>()
        };
        Ok(rounds.iter().flat_map(held).collect())
    }

    /// The task's files as they are now, for a round that may still be open.
    pub fn records_now(&self, round: &Round) -> Result<crate::rules::record::Records> {
        if round.end.is_some() {
            return Ok(round.records().clone());
        }
        let (_lock, index) = (self.project.lock()?, Index::load(&self.project)?);
        // A look in the timeline would end the watch on a call that is under way.
        let mut entries = journal::read(&self.project, round.id)?;
        entries.push(Entry::Looked(self.peek(&index, round, &entries)?));
        let records = self.observe(&index, round, &Report::default(), &entries).audit.files;
        crate::store::restore::import(
            &self.project,
            records.iter().map(|(path, record)| (path, &record.original)),
        )?;
        Ok(records)
    }
}
