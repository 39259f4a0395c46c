//! Gathers what a verdict depends on. Every way to a verdict comes through here.

use std::collections::BTreeSet;

use anyhow::Result;

use super::diff;
use super::engine::Engine;
use crate::rules::audit::Facts;
use crate::rules::claims::Claims;
use crate::rules::content::{Content, Tracking};
use crate::rules::evidence::Evidence;
use crate::rules::record::{Audit, Record, Records};
use crate::rules::report::{Report, Status};
use crate::rules::scope::Scope;
use crate::rules::steps::{Activity, Watch};
use crate::rules::timeline::{self, Entry};
use crate::rules::verdict::{self, Case, Ground, Run};
use crate::rules::weakened::{self, Comparison, Finding};
use crate::store::index::Index;
use crate::store::restore;
use crate::store::round::{Judgement, Round, Staged};
use crate::store::snapshot::Snapshot;

/// What a round's timeline shows.
pub(super) struct Observed {
    pub audit: Audit,
    pub runs: Vec<Run>,
    proof: Option<timeline::Proof>,
}

impl Engine {
    pub(super) fn observe(
        &self,
        index: &Index,
        round: &Round,
        report: &Report,
        entries: &[Entry],
    ) -> Observed {
        let activity =
            Activity::of(entries, if round.origin.is_some() { Watch::Hooks } else { Watch::Nothing });
        let (steps, scope) = (activity.steps(entries), &round.packet.scope);
        let root = self.project.root().to_string_lossy();
        let claims = Claims { report, root: &root, folder: &round.folder };
        let facts = Facts {
            entries,
            activity: &activity,
            steps: &steps,
            scope,
            bounds: &self.bounds,
            inherited: &round.inherited,
            neighbours: neighbours(index, round),
            is_reported: &|path| claims.names(path),
        };
        let audit = facts.audit();
        let evidence = Evidence { entries, activity: &activity, steps: &steps, scope, audit: &audit };
        let (runs, proof) = (evidence.runs(&round.packet.verify), evidence.proof());
        Observed { audit, runs, proof }
    }

    /// The caller holds the lock.
    pub(super) fn judge(
        &self,
        index: &Index,
        round: &Round,
        report: &Report,
        entries: &[Entry],
    ) -> Result<Judgement> {
        let Observed { audit, runs, proof } = self.observe(index, round, report, entries);
        let versions = audit.files.iter().flat_map(|(path, record)| {
            [&record.original, &record.before, &record.left, &record.current].map(|content| (path, content))
        });
        restore::import(&self.project, versions)?;

        let Comparison { findings, changed } = self.compare_tests(index, round, &audit.files)?;
        let unchecked_code =
            if round.packet.review.is_some() { self.program_code(&audit.files) } else { Vec::new() };
        let undeclared: Vec<Finding> = undeclared(round, &changed).cloned().collect();
        let weakened: Vec<Finding> = round.uncleared(&findings).cloned().collect();
        // The manager's own run vouches for a worker that gave no report, but not for one that says it is not done.
        let is_vouched_for = entries
            .iter()
            .skip_while(|entry| !matches!(entry, Entry::Closed))
            .any(|entry| matches!(entry, Entry::Began(_)));
        let status = report.status.or(is_vouched_for.then_some(Status::Done));
        let case = Case {
            packet: &round.packet,
            status,
            audit: &audit,
            runs: &runs,
            weakened: &weakened,
            undeclared: &undeclared,
            proof: proof.as_ref(),
            unchecked_code: &unchecked_code,
        };
        let ground = case.decide();

        let root = self.project.root().to_string_lossy();
        let claims = Claims { report, root: &root, folder: &round.folder };
        let now = timeline::looks(entries)
            .next_back()
            .and_then(|look| Snapshot::load(&self.project.objects(), &look.snapshot));
        let now = now.unwrap_or_default();
        Ok(Judgement {
            differences: if is_vouched_for {
                Vec::new()
            } else {
                claims.differences(&audit, &round.inherited, &runs)
            },
            diff: diff::brief(&self.project, &audit.files),
            shared: self.shared(index, round, &audit.files)?,
            unread: unread(&now),
            to_stage: to_stage(&now, &audit.files),
            remark: verdict::no_test_ran(&runs).filter(|_| ground == Ground::NoTestRan),
            findings,
            changed_tests: changed,
            unchecked_code,
            proof,
            ..Judgement::new(ground, audit, runs)
        })
    }

    fn compare_tests(&self, index: &Index, round: &Round, records: &Records) -> Result<Comparison> {
        let reach = round.packet.reach(self.project.root());
        // A finding quotes lines, and those of an ignored file must reach no model.
        let visible = records.iter().filter(|(_, record)| !record.tracking.is_ignored());
        let files = self
            .file_changes(visible.map(|(path, record)| (path, [&record.original, &record.current])), &reach);
        let mut comparison = weakened::compare_within(&files, &reach);
        let mut leftovers = self.leftovers(index, round, records, &reach)?;
        leftovers.retain(|left| {
            !comparison
                .findings
                .iter()
                .any(|own| own.path == left.path && left.message.ends_with(&own.message))
        });
        comparison.findings.extend(leftovers);
        Ok(comparison)
    }

    /// A script needs no extension.
    fn program_code(&self, records: &Records) -> Vec<String> {
        let is_script = |content: &Content| {
            self.project
                .objects()
                .beginning(content)
                .is_some_and(|bytes| bytes.starts_with(b"#!/") || bytes.starts_with(b"#! /"))
        };
        let is_code = |(path, record): &(&String, &Record)| {
            weakened::is_program_code(path) || is_script(&record.original) || is_script(&record.current)
        };
        records.iter().filter(is_code).map(|(path, _)| path.clone()).collect()
    }

    /// What another task passed with, and nobody has committed yet, is no person's edit.
    fn shared(&self, index: &Index, round: &Round, records: &Records) -> Result<BTreeSet<String>> {
        let has_dirty = records.values().any(|record| record.was_dirty);
        let others = index.latest_rounds(&self.project, |task| has_dirty && task.id != round.task)?;
        let is_an_earlier_tasks = |path: &String, content: &Content| {
            let is_its =
                |other: &Round| other.records().get(path).is_some_and(|record| record.current == *content);
            others.iter().any(|other| {
                is_its(other) && other.judgement().is_some_and(|judgement| !judgement.shared.contains(path))
            })
        };
        let is_shared = |(path, record): &(&String, &Record)| {
            // With no git, no file is committed.
            let was_dirty = record.was_dirty && (self.project.tree.in_git || record.tracking.is_tracked());
            !record.tracking.is_ignored()
                && (record.is_shared() || (was_dirty && !is_an_earlier_tasks(path, &record.original)))
        };
        Ok(records.iter().filter(is_shared).map(|(path, _)| path.clone()).collect())
    }
}

pub(super) fn neighbours<'a>(index: &'a Index, round: &'a Round) -> &'a [Scope] {
    match (&round.end, index.open.iter().find(|open| open.round == round.id)) {
        (_, Some(open)) => &open.neighbours,
        (Some(end), None) => &end.neighbours,
        (None, None) => &[],
    }
}

pub(super) fn undeclared<'a>(round: &'a Round, changed: &'a [Finding]) -> impl Iterator<Item = &'a Finding> {
    changed.iter().filter(|finding| !round.packet.test_changes.contains(&finding.path))
}

fn unread(now: &Snapshot) -> BTreeSet<String> {
    let unreadable = now
        .files
        .iter()
        .filter(|(_, file)| matches!(file.content, Content::Unreadable(_)))
        .map(|(path, _)| path);
    let too_large = now
        .unlisted
        .iter()
        .filter(|folder| !crate::rules::caches::is_build_output(folder) && !folder.starts_with(".mwa/"));
    unreadable.chain(too_large).cloned().collect()
}

/// `git add` fails on a path that is ignored, or that is neither in the tree nor in the index.
fn to_stage(now: &Snapshot, records: &Records) -> Vec<Staged> {
    let mut lines: Vec<Staged> = Vec::new();
    for (path, record) in records {
        let is_in_index = now
            .files
            .get(path)
            .is_some_and(|file| file.tracking == Tracking::Modified && file.staged != Some(Content::Absent));
        if record.tracking.is_ignored() || (record.current.is_absent() && !is_in_index) {
            continue;
        }
        let repository = now.repository_of(path);
        if let Some(line) = lines.iter_mut().find(|line| line.repository == repository) {
            line.paths.push(path.clone());
        } else {
            let is_sparse = now.heads.get(repository).is_some_and(|head| head.outside_cone.is_some());
            lines.push(Staged { repository: repository.to_owned(), paths: vec![path.clone()], is_sparse });
        }
    }
    lines
}
