//! Which worker of a harness has which round.

use std::collections::BTreeSet;

use anyhow::Result;

use super::engine::Engine;
use crate::rules::timeline::Entry;
use crate::store::index::Index;
use crate::store::journal;
use crate::store::round::{Origin, Round};

impl Engine {
    /// The latest round of a worker's thread, if its task is still known.
    pub fn last_round_of(&self, thread: &str) -> Result<Option<Round>> {
        let round = Index::load(&self.project)?.tasks.iter().find_map(|task| task.round_of(thread));
        round.map_or(Ok(None), |id| Round::find(&self.project, id))
    }

    /// The open rounds whose worker has not shown itself yet, oldest first.
    pub fn awaiting_worker(&self) -> Result<Vec<(Origin, Round)>> {
        self.open_rounds(|origin| origin.thread.is_none())
    }

    pub(super) fn open_rounds(&self, matches: impl Fn(&Origin) -> bool) -> Result<Vec<(Origin, Round)>> {
        let open = Index::load(&self.project)?.open.into_iter();
        let open = open.filter_map(|open| Some((open.origin.filter(&matches)?, open.round)));
        open.map(|(origin, id)| Ok((origin, Round::load(&self.project, id)?))).collect()
    }

    /// The newest round that `matches`, of those that are open or were a worker's latest.
    pub fn latest_round(&self, matches: impl Fn(&Origin) -> bool) -> Result<Option<Round>> {
        let index = Index::load(&self.project)?;
        let bound = index.tasks.iter().flat_map(|task| &task.threads).map(|(_, round)| *round);
        let ids: BTreeSet<u64> = bound.chain(index.open.iter().map(|open| open.round)).collect();
        for id in ids.into_iter().rev() {
            let found =
                Round::find(&self.project, id)?.filter(|round| round.origin.as_ref().is_some_and(&matches));
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub fn note_launch(&self, round: u64) -> Result<()> {
        journal::append(&self.project, round, &[Entry::Launched])
    }

    /// Whether the harness has taken the delegation, or its worker has shown itself.
    pub fn was_launched(&self, round: u64) -> Result<bool> {
        Ok(journal::read(&self.project, round)?
            .iter()
            .any(|entry| !matches!(entry, Entry::ManagerCommit | Entry::Looked(_))))
    }

    /// Gives an open round to a worker's thread, unless another has it already.
    pub fn bind(&self, id: u64, thread: &str) -> Result<()> {
        self.change(|index| {
            let mut round = Round::load(&self.project, id)?;
            if let Some(origin) =
                round.origin.as_mut().filter(|origin| origin.thread.is_none() && index.is_open(id))
            {
                origin.thread = Some(thread.to_owned());
                round.save(&self.project)?;
                index.update(&round);
            }
            Ok(())
        })
    }
}
