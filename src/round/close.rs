//! Closing a round: the audit, the verdict and the ledger.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;

use super::Engine;
use super::advice::next_step;
use super::watch::Observed;
use crate::rules::audit::{Audit, Commits, Excuse, Facts};
use crate::rules::bounds::FEATURE_LIST;
use crate::rules::caches::is_cache;
use crate::rules::report::{NoteKind, Report};
use crate::rules::verdict::{self, Judgement, Run};
use crate::store::index::Index;
use crate::store::ledger::Ledger;
use crate::store::round::{End, Round};
use crate::store::snapshot::{Change, Snapshot, Store};
use crate::sys::files;

pub const MWA_FILES: [&str; 3] = [".mwa/ledger.md", ".mwa/progress.md", ".mwa/evidence.json"];

impl Engine {
    /// Closes an open round whose worker is gone. It counts as an attempt only if it did something.
    pub fn abandon(&self, index: &mut Index, id: u64) -> Result<Round> {
        self.close_as_it_is(index, id, Report::default())
    }

    pub(super) fn close_as_it_is(&self, index: &mut Index, id: u64, report: Report) -> Result<Round> {
        let round = Round::load(&self.project, id)?;
        let observed = self.observe(&round)?;
        self.close(index, round, report, observed)
    }

    pub(super) fn close(
        &self,
        index: &mut Index,
        mut round: Round,
        report: Report,
        observed: Observed,
    ) -> Result<Round> {
        let previous = round.follows.map(|id| Round::find(&self.project, id)).transpose()?.flatten();
        let earlier = previous.as_ref().and_then(Round::audit);
        let audit = self.audit(index, &round, earlier, &observed)?;
        let verdict = verdict::decide(report.status, audit.as_ref(), &observed.runs);
        let mut count = index.task_mut(round.task).map(|task| task.count).unwrap_or_default();
        if observed.active
            || report.status.is_some()
            || audit.as_ref().is_some_and(|audit| !audit.left.is_empty())
        {
            count.record(verdict);
        }
        let judgement = Judgement {
            differences: self.differences(&round, &report, audit.as_ref(), earlier, &observed.runs),
            next: next_step(&round, verdict, audit.as_ref(), &observed.runs, count),
            verify: observed.runs,
            verdict,
            audit,
        };

        let notes: Vec<(&str, &str)> =
            report.notes.iter().map(|note| (label(note.kind), &*note.text)).collect();
        let last_note = match &notes[..] {
            [] => index.last_note,
            notes => Ledger::load(&self.project)?.add(round.id, notes, index.last_note)?,
        };
        let excused = judgement.audit.iter().flat_map(|audit| &audit.excused);
        let byproducts = excused
            .filter(|(_, excuse)| **excuse == Excuse::MadeByCommand)
            .map(|(path, _)| path.clone())
            .collect();
        round.end = Some(End { finished: Timestamp::now(), report, judgement, review: None, settled: None });
        round.save(&self.project)?;

        index.last_note = last_note;
        index.end(&round, count, byproducts);
        self.project.snapshots(round.task).rest();
        Ok(round)
    }

    fn differences(
        &self,
        round: &Round,
        report: &Report,
        audit: Option<&Audit>,
        earlier: Option<&Audit>,
        runs: &[Run],
    ) -> Vec<String> {
        let (mut report, mut ignored) = (report.clone(), Vec::new());
        if let (Some(claimed), Some(audit)) = (&mut report.files, audit) {
            // The audit cannot contradict a claim about a file that it does not count or see.
            claimed.retain(|path| audit.left.contains_key(path) || !audit.excused.contains_key(path));
            let is_ignored = |path: &mut String| {
                !audit.left.contains_key(path)
                    && self.project.root().join(&path).exists()
                    && self.project.tree.ignores(path)
            };
            ignored.extend(claimed.extract_if(.., is_ignored));
            // What an earlier attempt left need not be reported again.
            let left_earlier = earlier.iter().flat_map(|earlier| &earlier.left);
            let carried = left_earlier.filter(|(path, content)| audit.left.get(*path) == Some(content));
            claimed.extend(carried.map(|(path, _)| path.clone()));
        }
        let mut found =
            verdict::differences(&report, &round.packet, &self.project.root().to_string_lossy(), audit, runs);
        found.extend(
            verdict::paths(ignored)
                .map(|paths| format!("claimed, but ignored by git, so not audited: {paths}")),
        );
        found
    }

    fn audit(
        &self,
        index: &Index,
        round: &Round,
        earlier: Option<&Audit>,
        observed: &Observed,
    ) -> Result<Option<Audit>> {
        let (Some(baseline), Some(start), Some(end)) = (&round.baseline, &round.start, &observed.end) else {
            return Ok(None);
        };
        let store = self.project.snapshots(round.task);
        let since_start = store.between(start, end)?;
        let since_baseline =
            if baseline == start { since_start.clone() } else { store.between(baseline, end)? };
        let commits = commits(&store, start, end)?;
        let byproducts = byproducts(&store, index, round, observed, &since_start)?;
        let open = index.open.iter().find(|open| open.round == round.id);
        let mut mwa_files = MWA_FILES.to_vec();
        let list_changed = since_start.iter().any(|change| change.path == FEATURE_LIST);
        if list_changed && crate::store::committed::is_as_written(&self.project, FEATURE_LIST)? {
            mwa_files.push(FEATURE_LIST);
        }
        let facts = Facts {
            scope: &round.packet.scope,
            bounds: &self.bounds,
            since_start: &since_start,
            since_baseline: &since_baseline,
            earlier,
            neighbours: open.map_or(&[], |open| &open.neighbours),
            mwa_files: &mwa_files,
            byproducts: &byproducts,
            touched: observed.touched.as_ref(),
            unveiled: &self.unveiled(round, &since_start),
            commits: commits.as_ref(),
            committer: observed.committer,
        };
        Ok(Some(facts.audit()))
    }

    /// Files that are older than the round, and look new because a changed `.gitignore` no longer hides them.
    fn unveiled(&self, round: &Round, changes: &[Change]) -> BTreeSet<String> {
        if !changes.iter().any(|change| change.path.rsplit('/').next() == Some(".gitignore")) {
            return BTreeSet::new();
        }
        let opened = files::changed_at(&Round::path(&self.project, round.id));
        let is_old = |path: &str| {
            files::changed_at(&self.project.root().join(path)).is_some_and(|time| Some(time) < opened)
        };
        // Moving a folder does not touch the files in it.
        let moved: BTreeSet<_> =
            changes.iter().filter(|change| change.after.is_none()).map(|change| &change.before).collect();
        let new = changes.iter().filter(|change| change.before.is_none() && !moved.contains(&change.after));
        new.map(|change| change.path.clone()).filter(|path| is_old(path)).collect()
    }
}

fn commits(store: &Store, start: &Snapshot, end: &Snapshot) -> Result<Option<Commits>> {
    if start.head == end.head {
        return Ok(None);
    }
    let differ_from = |tree: Option<&str>| -> Result<BTreeSet<String>> {
        Ok(store.changes(tree, end.head.as_deref())?.into_iter().map(|change| change.path).collect())
    };
    let paths = differ_from(start.head.as_deref())?;
    Ok(Some(Commits { fresh: &paths & &differ_from(Some(&start.tree))?, paths }))
}

/// What commands created in this round, and what they created earlier and nobody has added to git since.
fn byproducts(
    store: &Store,
    index: &Index,
    round: &Round,
    observed: &Observed,
    changes: &[Change],
) -> Result<BTreeSet<String>> {
    // With no hooks, nothing tells who rewrote one.
    let by_command = |path: &String| round.origin.is_none() || observed.command_wrote.contains(path);
    // The command of a round beside this one may have been the first to write it.
    let is_new = |change: &Change| round.origin.is_some() && change.before.is_none();
    let is_known = |change: &&Change| {
        (index.is_byproduct(change) || is_cache(&change.path) || is_new(change)) && by_command(&change.path)
    };
    let known: Vec<Change> = changes.iter().filter(is_known).cloned().collect();
    let tracked = store.tracked(&known)?;
    let untracked = known.into_iter().map(|change| change.path).filter(|path| !tracked.contains(path));
    Ok(untracked.chain(observed.command_created.iter().cloned()).collect())
}

fn label(kind: NoteKind) -> &'static str {
    match kind {
        NoteKind::Assumption => "ASSUMPTION",
        NoteKind::Disagree => "DISAGREE",
        NoteKind::Unverified => "UNVERIFIED",
    }
}
