//! Which runs count as evidence, whoever made them.
//!
//! A run counts while the Allowed Files, and every path that the worker changed, are as they were when it began.

use std::collections::BTreeMap;

use super::caches::is_cache;
use super::content::{Content, Tracking};
use super::record::{Audit, Excuse, Knowledge};
use super::scope::Scope;
use super::steps::{Activity, Cause, Step};
use super::timeline::{Entry, Proof, Span};
use super::verdict::{Run, RunState};

pub struct Evidence<'a> {
    pub entries: &'a [Entry],
    pub activity: &'a Activity<'a>,
    pub steps: &'a [Step<'a>],
    pub scope: &'a Scope,
    pub audit: &'a Audit,
}

impl Evidence<'_> {
    /// What is known of each of these commands, from its latest run.
    pub fn runs(&self, commands: &[String]) -> Vec<Run> {
        let mut runs: Vec<Run> = commands.iter().map(|command| self.run(command)).collect();
        runs.dedup();
        runs
    }

    fn run(&self, command: &String) -> Run {
        let is_ended = |span: &&Span| {
            span.outcome.as_ref().is_some_and(|outcome| outcome.exit.is_some() || outcome.timed_out)
        };
        let mut spans =
            self.activity.spans.iter().filter(|span| span.command.proves.contains(command)).filter(is_ended);
        let Some((span, outcome)) = spans.next_back().and_then(|span| Some((span, span.outcome.clone()?)))
        else {
            return Run::not_run(command);
        };
        // Of several commands on one line, any one may be the one that failed.
        let is_shared_failure = outcome.exit != Some(0) && span.command.proves.len() > 1;
        let mut run = Run::of(if is_shared_failure { &span.command.line } else { command }, outcome);
        if run.state == RunState::Ran && !self.holds_since(span.from) {
            run.state = RunState::Stale;
        }
        let has_failed = |earlier: &Span| {
            earlier.outcome.as_ref().is_some_and(|outcome| outcome.exit.is_some_and(|exit| exit != 0))
        };
        let is_edit = |step: &&Step| !self.is_noise(step);
        run.flaky = run.passed()
            && spans.any(|earlier| {
                has_failed(earlier)
                    && earlier.command.proves.len() == 1
                    && !self
                        .steps
                        .iter()
                        .filter(is_edit)
                        .any(|step| (earlier.from..span.from).contains(&step.at))
            });
        run
    }

    /// The latest proof, if it is about the files as they are.
    pub fn proof(&self) -> Option<Proof> {
        let proved = |(at, entry): (usize, &Entry)| {
            if let Entry::Proved(proof) = entry { Some((at, proof.clone())) } else { None }
        };
        let (at, proof) = self.entries.iter().enumerate().rev().find_map(proved)?;
        self.holds_since(at).then_some(proof)
    }

    fn holds_since(&self, position: usize) -> bool {
        let mut later = BTreeMap::<&str, (&Content, &Content, bool)>::new();
        for step in self.steps.iter().filter(|step| step.at > position && self.matters(step)) {
            let (_, to, only_checks) = later.entry(&step.change.path).or_insert((step.from, step.to, true));
            (*to, *only_checks) = (step.to, *only_checks && step.cause == Cause::Check);
        }
        // What a check creates, such as a report, was no input to one.
        let is_output =
            |path: &str, then: &Content| {
                then.is_absent()
                    || self.audit.files.get(path).is_some_and(|record| {
                        record.known_by == Knowledge::Check && record.original.is_absent()
                    })
            };
        let lost_sight = self
            .entries
            .iter()
            .skip(position)
            .any(|entry| matches!(entry, Entry::Looked(look) if look.is_partial));
        !lost_sight
            && later
                .into_iter()
                .all(|(path, (then, now, only_checks))| then == now || (only_checks && is_output(path, then)))
    }

    fn matters(&self, step: &Step) -> bool {
        let path = &step.change.path;
        let is_workers = |other: &Step| other.cause > Cause::Outside && other.change.path == *path;
        self.audit.files.contains_key(path)
            || (!self.is_noise(step)
                && (self.scope.contains(path)
                    || (!self.audit.excused.contains_key(path) && self.steps.iter().any(is_workers))))
    }

    fn is_noise(&self, step: &Step) -> bool {
        let path = &step.change.path;
        let is_excused = matches!(
            self.audit.excused.get(path),
            Some(Excuse::MadeByCommand | Excuse::MwaFile | Excuse::Grown)
        );
        !self.audit.files.contains_key(path)
            && (is_excused
                || is_cache(path)
                || step.change.is == Tracking::Ignored
                || path.starts_with(".mwa/"))
    }
}
