//! The manager corrects its own packet. That is no attempt, and runs nothing.

use std::path::Path;

use super::engine::Engine;
use super::open::refuse_overlap;
use crate::rules::packet::Packet;
use crate::rules::scope::Scope;
use crate::rules::{Guarded, Halt, Rule};
use crate::store::index::Index;
use crate::store::round::Round;
use crate::sys::text::one_line;

pub struct Amendment<'a> {
    pub allow: &'a [String],
    /// Replaces the Verify Commands, unless it is empty.
    pub verify: &'a [String],
    pub test_changes: &'a [String],
    pub why: &'a str,
    pub cwd: &'a Path,
}

impl Engine {
    pub fn amend(&self, id: u64, amendment: &Amendment) -> Guarded<Round> {
        if amendment.why.trim().is_empty() {
            return Rule::Packet
                .halt("Say with --why what was wrong in the packet; it goes into the ledger.");
        }
        Ok(self.change(|index| Halt::split(self.apply(index, id, amendment)))??)
    }

    fn apply(&self, index: &mut Index, id: u64, amendment: &Amendment) -> Guarded<Round> {
        let Amendment { allow, verify, test_changes, why, cwd } = *amendment;
        let mut round = self.current(id, "amend")?;
        let role = round.origin.as_ref().and_then(|origin| self.settings.agents.get(&origin.role));
        let accepted = round.packet.corrected(allow, verify, test_changes, cwd, &self.bounds)?.under(
            &self.settings,
            role,
            &self.bounds,
        )?;
        let added = accepted
            .packet
            .scope
            .entries()
            .iter()
            .filter(|entry| !round.packet.scope.entries().contains(entry));
        let added = Scope::new(added.cloned());
        for open in index.open.iter().filter(|open| open.round != id) {
            open.scope.overlap(&added).map_or(Ok(()), |shared| refuse_overlap(open, shared))?;
        }
        // Only a weakening that a verdict has shown can be allowed.
        let declared = Packet { test_changes: Scope::default(), ..round.packet.clone() }.corrected(
            allow,
            &[],
            test_changes,
            cwd,
            &self.bounds,
        )?;
        let shown = round.judgement().map_or(&[][..], |judgement| &judgement.findings);
        let allowed: Vec<_> = round
            .uncleared(shown)
            .filter(|finding| declared.packet.test_changes.contains(&finding.path))
            .cloned()
            .collect();

        let parts = [("allowed", allow), ("verify with", verify), ("test changes in", test_changes)];
        let parts = parts
            .iter()
            .filter(|(_, values)| !values.is_empty())
            .map(|(what, values)| format!("{what} {}", values.join(", ")));
        let what = one_line(&parts.collect::<Vec<_>>().join("; "), 300);
        round.allowed_findings.extend(allowed);
        round.notes = accepted.notes;
        round.packet = accepted.packet;
        self.add_to_ledger(index, &mut round, vec![("AMEND", format!("{what}: {why}"))])?;
        let entries = self.look(index, &round, [])?;
        self.judge_again(index, &mut round, &entries)?;
        round.save(&self.project)?;
        index.update(&round);
        Ok(round)
    }
}
