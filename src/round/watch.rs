//! What a round's journal proves: what the worker touched, and which runs count as evidence.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Engine;
use crate::rules::audit::Committer;
use crate::rules::caches::is_cache;
use crate::rules::verdict::{Run, RunState};
use crate::store::journal::{self, Entry};
use crate::store::round::Round;
use crate::store::snapshot::Snapshot;

/// What is known about a round at its end, from hooks or from mwa's own run.
pub struct Observed {
    /// `None` outside git.
    pub end: Option<Snapshot>,
    pub runs: Vec<Run>,
    /// Every path that a worker's call wrote; `None` unless hooks saw every call.
    pub touched: Option<BTreeSet<String>>,
    /// The paths that the packet's commands wrote, and those of them that they created.
    pub command_wrote: BTreeSet<String>,
    pub command_created: BTreeSet<String>,
    pub committer: Committer,
    /// The worker made a call that changes something.
    pub active: bool,
    pub sent_back: bool,
}

/// One run of a command of the packet.
struct Span {
    call: String,
    line: String,
    proves: Vec<usize>,
    before: Option<Snapshot>,
    after: Option<Snapshot>,
    exit: Option<i32>,
    output: String,
    edited_since: bool,
}

impl Engine {
    /// Takes a snapshot, so the caller holds the lock.
    pub(super) fn observe(&self, round: &Round) -> Result<Observed> {
        let entries = journal::read(&self.project, round.id)?;
        let has = |wanted: fn(&Entry) -> bool| entries.iter().any(wanted);
        let saw_all = round.origin.is_some() && !has(|entry| matches!(entry, Entry::Unseen));
        let manager_committed = has(|entry| matches!(entry, Entry::ManagerCommit));
        let mut observed = Observed {
            end: self.snapshot(round)?,
            runs: round.packet.verify.iter().map(|command| Run::not_run(command)).collect(),
            touched: None,
            command_wrote: BTreeSet::new(),
            command_created: BTreeSet::new(),
            committer: if saw_all { Committer::NotWorker } else { Committer::Unknown },
            active: has(|entry| !matches!(entry, Entry::ManagerCommit | Entry::Launched | Entry::Briefed)),
            sent_back: has(|entry| matches!(entry, Entry::SentBack)),
        };
        let (spans, edits) = replay(entries);

        let mut generated = BTreeSet::new();
        for (position, span) in spans.iter().enumerate() {
            // A command that was never seen to end may have run until the next snapshot.
            let next = spans.get(position + 1).and_then(|next| next.before.as_ref());
            let after = span.after.as_ref().or(next).or(observed.end.as_ref()).cloned();
            let (Some(before), Some(after)) = (&span.before, after) else { continue };
            let created = self.note_command(round, before, &after, &mut observed)?;
            if span.proves.is_empty() {
                generated.extend(created);
            }
            if before.head != after.head {
                observed.committer = if manager_committed { Committer::Unknown } else { Committer::Worker };
            }
        }
        for (position, run) in observed.runs.iter_mut().enumerate() {
            let proves = |span: &&Span| span.exit.is_some() && span.proves.contains(&position);
            let Some(span) = spans.iter().rfind(proves) else { continue };
            let is_stale = span.edited_since
                || self.differs_in_scope(round, span.after.as_ref(), observed.end.as_ref(), &generated)?;
            run.state = if is_stale { RunState::Stale } else { RunState::Ran };
            run.exit = span.exit;
            run.output.clone_from(&span.output);
            // Of several commands on one line, any one may be the one that failed.
            if span.exit != Some(0) && span.proves.len() > 1 {
                run.command.clone_from(&span.line);
            }
        }
        observed.runs.dedup();
        observed.touched = saw_all.then(|| &edits | &observed.command_wrote);
        Ok(observed)
    }

    pub(super) fn snapshot(&self, round: &Round) -> Result<Option<Snapshot>> {
        round.start.as_ref().map(|_| self.project.snapshots(round.task).take()).transpose()
    }

    /// Returns the files that the command created.
    pub(super) fn note_command(
        &self,
        round: &Round,
        before: &Snapshot,
        after: &Snapshot,
        observed: &mut Observed,
    ) -> Result<Vec<String>> {
        let mut created = Vec::new();
        for change in self.project.snapshots(round.task).between(before, after)? {
            if change.before.is_none() {
                created.push(change.path.clone());
            }
            observed.command_wrote.insert(change.path);
        }
        observed.command_created.extend(created.iter().cloned());
        Ok(created)
    }

    /// A new file counts only if it is among `generated`: what a later Verify Command creates, such as a
    /// report of coverage, was no input to an earlier one.
    pub(super) fn differs_in_scope(
        &self,
        round: &Round,
        then: Option<&Snapshot>,
        now: Option<&Snapshot>,
        generated: &BTreeSet<String>,
    ) -> Result<bool> {
        let (Some(then), Some(now)) = (then, now) else { return Ok(false) };
        let changes = self.project.snapshots(round.task).between(then, now)?;
        let matters = |path: &str| round.packet.scope.contains(path) && !is_cache(path);
        Ok(changes.iter().any(|change| {
            (change.before.is_some() || generated.contains(&change.path)) && matters(&change.path)
        }))
    }
}

/// The commands in the order in which they began, and every path that was edited.
fn replay(entries: Vec<Entry>) -> (Vec<Span>, BTreeSet<String>) {
    let (mut spans, mut edits) = (Vec::<Span>::new(), BTreeSet::new());
    for entry in entries {
        match entry {
            Entry::Edit(paths) => {
                edits.extend(paths);
                spans.iter_mut().for_each(|span| span.edited_since = true);
            }
            Entry::Began { call, line, proves, before } => {
                let output = String::new();
                spans.push(Span {
                    call,
                    line,
                    proves,
                    before,
                    after: None,
                    exit: None,
                    output,
                    edited_since: false,
                });
            }
            Entry::Ended { call, exit, output, after } => {
                if let Some(span) = spans.iter_mut().rfind(|span| span.call == call) {
                    (span.exit, span.output, span.after) = (exit, output, after);
                }
            }
            Entry::Exited { call, exit } => {
                if let Some(span) = spans.iter_mut().rfind(|span| span.call == call) {
                    span.exit = Some(exit);
                }
            }
            Entry::Unseen | Entry::Launched | Entry::Briefed | Entry::ManagerCommit | Entry::SentBack => {}
        }
    }
    (spans, edits)
}
