//! Whether the work tree still stands as a verdict found it.

use anyhow::Result;

use super::engine::Engine;
use crate::rules::caches::is_cache;
use crate::rules::content::Change;
use crate::store::index::Index;
use crate::store::round::Round;

impl Engine {
    /// The Allowed Files, and the task's own, that have changed by more than layout since a round's verdict.
    /// The caller holds the lock.
    pub fn changed_since(&self, round: &Round) -> Result<Vec<String>> {
        let index = Index::load(&self.project)?;
        let look = self.peek(&index, round, &self.timeline(&index, round.id)?)?;
        // A new or ignored file is more likely what trying the work out has left.
        let matters = |Change { path, before, is, .. }: &Change| {
            round.records().contains_key(path)
                || (round.packet.scope.contains(path)
                    && !(before.is_absent()
                        || is.is_ignored()
                        || is_cache(path)
                        || index.leavings.contains(path))
                    && self.bounds.protection(path).is_none())
        };
        let changed = look.changes.into_iter().filter(|it| matters(it) && !it.before.is_like(&it.after));
        Ok(changed.map(|change| change.path).collect())
    }

    /// A test that an unpassed task has weakened and that is still so, with that task's latest round.
    pub fn weakened_in_tree(&self) -> Result<Option<(String, u64)>> {
        let rounds = Index::load(&self.project)?.latest_rounds(&self.project, |task| task.holds)?;
        Ok(rounds.iter().find_map(|round| {
            let held = self.held_in_tree(round);
            let mut weakened = round.uncleared(&round.judgement()?.findings);
            let finding = weakened.find(|finding| held.iter().any(|(path, _)| *path == finding.path))?;
            Some((finding.path.clone(), round.id))
        }))
    }
}
