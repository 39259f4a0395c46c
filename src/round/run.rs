//! mwa's own runs of a round's Verify Commands. They go into the timeline as a worker's do.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::close::LastWords;
use super::engine::Engine;
use crate::rules::commands::{hides_failure, simple_commands, strict};
use crate::rules::report::{Report, Status};
use crate::rules::runners::Tally;
use crate::rules::timeline::{Command, Entry, Outcome, Purpose};
use crate::rules::verdict::{Ground, Run};
use crate::rules::{Rule, Ruling};
use crate::store::index::Index;
use crate::store::journal;
use crate::store::round::Round;
use crate::sys::process::Shell;
use crate::sys::text::one_line;

impl Engine {
    /// Ends a round on the worker's report.
    pub fn finish(&self, id: u64, report: &str, limit: Duration) -> Result<Round> {
        let (round, words) = (Round::load(&self.project, id)?, LastWords { text: report, is_report: true });
        let report = words.report(&round);
        let still_open = |index: &Index| {
            ensure!(index.is_open(id), "round {id} is not open; `mwa round show {id}` gives its verdict");
            Ok(())
        };
        let is_needed = {
            let (_lock, index) = (self.project.lock()?, Index::load(&self.project)?);
            still_open(&index)?;
            let entries = self.look(&index, &round, [])?;
            // A blocked round needs no run, except to tell the command's files from the worker's.
            let has_new_strays = || {
                let audit = self.observe(&index, &round, &report, &entries).audit;
                audit.out_of_scope.iter().any(|path| audit.files[path].original.is_absent())
            };
            report.status != Some(Status::Blocked) || has_new_strays()
        };
        if is_needed {
            self.run_verify(&round, limit).with_context(|| format!("round {id} is still open"))?;
        }
        let close_if = |is_final: fn(Ground) -> bool| {
            self.change(|index| {
                still_open(index)?;
                let (round, entries) = (Round::load(&self.project, id)?, self.timeline(index, id)?);
                let judgement = self.judge(index, &round, &report, &entries)?;
                is_final(judgement.ground)
                    .then(|| self.close(index, round, &words, judgement, &entries))
                    .transpose()
            })
        };
        if let Some(round) = close_if(|ground| ground != Ground::ProofNotRun)? {
            return Ok(round);
        }
        self.prove_old_tests(id, limit).with_context(|| format!("round {id} is still open"))?;
        close_if(|_| true)?.with_context(|| format!("round {id} is still open"))
    }

    /// The manager's own run. It judges a closed round anew, and leaves an open one open.
    pub fn verify(&self, id: u64, limit: Duration) -> Result<(Round, Vec<Run>)> {
        let round = self.in_tree(id, "verify")?;
        {
            let _lock = self.project.lock()?;
            self.look(&Index::load(&self.project)?, &round, [])?;
        }
        self.run_verify(&round, limit)?;
        let (round, runs) = self.change(|index| {
            let (mut round, entries) = (self.current(id, "verify")?, journal::read(&self.project, id)?);
            self.judge_again(index, &mut round, &entries)?;
            let runs = self.observe(index, &round, &Report::default(), &entries).runs;
            Ok((round, runs))
        })?;
        if round.judgement().is_none_or(|judgement| judgement.ground != Ground::ProofNotRun) {
            return Ok((round, runs));
        }
        self.prove_old_tests(id, limit)?;
        Ok((Round::load(&self.project, id)?, runs))
    }

    /// The round, unless it is closed and none of its work is left for `command` to judge.
    pub(super) fn in_tree(&self, id: u64, command: &str) -> Result<Round> {
        let round = self.current(id, command)?;
        let mut work = round.records().iter().filter(|_| round.end.is_some()).peekable();
        ensure!(
            work.peek().is_none()
                || work.any(|(path, record)| self.content_of(&round, path) != record.original),
            "none of the work of round {id} is in the tree, so its verdict stands; bring it back (`git stash pop`, \
             if it is stashed) and {command} again, or run `mwa round undo {id}`"
        );
        Ok(round)
    }

    /// Closes a round whose worker has stopped with no report.
    pub fn end(&self, id: u64) -> Result<Round> {
        self.current(id, "verify")?;
        self.change(|index| self.closed(index, id))
    }

    /// Runs all of them, so that one verdict shows every failure, but stops at the first that hangs.
    /// The timeline ends with a look, and each command's end serves as the next one's.
    fn run_verify(&self, round: &Round, limit: Duration) -> Result<()> {
        for (position, line) in round.packet.verify.iter().enumerate() {
            // A packet that an earlier release accepted may have a shape that hides a failure.
            let strict = strict(line);
            if let Some(refusal) = hides_failure(&strict) {
                bail!(
                    "{}\n`mwa round amend {} --verify CMD --why TEXT` corrects the packet",
                    refusal.message,
                    round.id
                );
            }
            let call = format!("mwa-{}-{position}", std::process::id());
            let command = Command {
                call: call.clone(),
                line: line.clone(),
                purpose: Purpose::Check,
                proves: vec![line.clone()],
                ..Command::default()
            };
            journal::append(&self.project, round.id, &[Entry::Began(command)])?;
            let outcome = self.run_line(&round.packet.folder, &strict, limit, &[])?;
            let (timed_out, _lock) = (outcome.timed_out, self.project.lock()?);
            self.look(&Index::load(&self.project)?, round, [Entry::Ended { call, outcome }])?;
            if timed_out {
                break;
            }
        }
        Ok(())
    }

    /// What mwa runs for an agent passes no check of the harness's, so the person's deny rules are applied here.
    pub(super) fn check_not_denied(&self, line: &str, next: &str) -> Ruling<()> {
        let Some(rule) = simple_commands(line).iter().find_map(|command| self.deny.refuses_command(command))
        else {
            return Ok(());
        };
        Rule::DenyRule.refuse(format!(
            "mwa would run `{}`, which the user's rule {} does not let you run. {next}",
            one_line(line, 200),
            one_line(&rule, 100)
        ))
    }

    /// Runs one of the project's commands in its `folder`, outside any round.
    pub fn run_command(
        &self,
        folder: &str,
        line: &str,
        limit: Duration,
        environment: &[(OsString, OsString)],
    ) -> Result<Run> {
        if !self.project.root().join(folder).is_dir() {
            return Ok(Run { output: format!("its folder, {folder}, is gone"), ..Run::not_run(line) });
        }
        Ok(Run::of(line, self.run_line(folder, line, limit, environment)?))
    }

    fn run_line(
        &self,
        folder: &str,
        line: &str,
        limit: Duration,
        environment: &[(OsString, OsString)],
    ) -> Result<Outcome> {
        let mut tally = Tally::default();
        let ran = Shell { line, folder: &self.project.root().join(folder), limit, environment }
            .run(|line| tally.read_line(line))?;
        Ok(Outcome { exit: ran.exit, timed_out: ran.exit.is_none(), output: ran.output, tally })
    }
}
