//! The weakenings that other tasks, which did not pass, left in the tree.

use std::collections::BTreeMap;

use anyhow::Result;

use super::engine::Engine;
use crate::rules::content::Content;
use crate::rules::record::Records;
use crate::rules::weakened::{self, FileChange, Finding, Reach, Severity};
use crate::store::index::Index;
use crate::store::round::Round;
use crate::sys::paths::lossy;

impl Engine {
    /// Those in files that this round names or runs. The caller holds the lock.
    pub(super) fn leftovers(
        &self,
        index: &Index,
        round: &Round,
        records: &Records,
        reach: &Reach,
    ) -> Result<Vec<Finding>> {
        let matters = |path: &String| {
            !round.packet.question
                && (records.contains_key(path) || round.packet.scope.contains(path) || reach.runs(path))
        };
        let others = index.latest_rounds(&self.project, |task| task.holds && task.id != round.task)?;
        let mut found: Vec<Finding> = Vec::new();
        for other in others.iter().filter(|other| other.resolution().is_none()) {
            let shown = other.judgement().map_or(&[][..], |judgement| &judgement.findings);
            let is_held = |path: &String| other.held().any(|(held, _)| held == path);
            let mut shown: Vec<&Finding> = other.uncleared(shown).collect();
            shown.retain(|finding| matters(&finding.path) && is_held(&finding.path));
            if shown.is_empty() || self.is_committed(other) {
                continue;
            }
            // Both tasks as one change, so that a test which either of them moved is found.
            let now = self.keep(round, other.records().keys().cloned())?;
            let mut versions: BTreeMap<&String, [&Content; 2]> = BTreeMap::new();
            for (path, record) in
                records.iter().chain(other.records()).filter(|(_, it)| !it.tracking.is_ignored())
            {
                let current = records.get(path).map(|own| &own.current).or(now.get(path));
                versions.insert(path, [&record.original, current.unwrap_or(&record.current)]);
            }
            // What a person has written there since is not that task's doing.
            let is_its = |finding: &Finding| {
                let taken_over =
                    records.get(&finding.path).map(|own| &own.original).or(now.get(&finding.path));
                let holds = |other: &Round| other.holds.get(&finding.path)?.holder(taken_over?);
                let is_failed_work = others.iter().any(|other| holds(other).is_some());
                shown
                    .iter()
                    .any(|it| it.path == finding.path && (is_failed_work || it.message == finding.message))
            };
            let theirs = other.packet.reach(self.project.root());
            let files = self.file_changes(versions, &theirs);
            let mut findings = weakened::compare_within(&files, &theirs).findings;
            findings.retain(|finding| finding.severity == Severity::Weakened && is_its(finding));
            found.extend(findings.into_iter().map(|finding| Finding {
                message: format!("round {} did not pass, and left this: {}", other.id, finding.message),
                ..finding
            }));
        }
        Ok(found)
    }

    /// Both versions of the files that a comparison of tests wants.
    pub(super) fn file_changes<'a>(
        &self,
        versions: impl IntoIterator<Item = (&'a String, [&'a Content; 2])>,
        reach: &Reach,
    ) -> Vec<FileChange> {
        let objects = self.project.objects();
        let matters = |(path, _): &(&String, _)| weakened::matters(path) || reach.scripts.contains(path);
        let change = |(path, [old, new]): (&String, [&Content; 2])| FileChange {
            path: lossy(path),
            old: objects.beginning(old),
            new: objects.beginning(new),
        };
        versions.into_iter().filter(matters).map(change).collect()
    }
}
