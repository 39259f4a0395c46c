//! Ending a round on mwa's own run of its Verify Commands, where no hook saw the worker's.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};

use super::Engine;
use super::watch::Observed;
use crate::rules::caches::is_cache;
use crate::rules::packet::Packet;
use crate::rules::report::{Report, Status};
use crate::rules::verdict::{Run, RunState};
use crate::store::index::Index;
use crate::store::round::Round;
use crate::store::snapshot::Snapshot;
use crate::sys::process;

impl Engine {
    pub fn finish(&self, id: u64, report: &str, limit: Duration) -> Result<Round> {
        let (round, report) = (Round::load(&self.project, id)?, Report::read(report));
        let still_open = |index: &Index| {
            ensure!(index.is_open(id), "round {id} is not open; `mwa round show {id}` gives its verdict");
            Ok(())
        };
        let mut observed = {
            let _lock = self.project.lock()?;
            still_open(&Index::load(&self.project)?)?;
            self.observe(&round)?
        };
        observed.active = true;
        let strays = self.new_strays(&round, observed.end.as_ref())?;
        // A blocked round needs no run, except to tell the command's files from the worker's.
        if report.status != Some(Status::Blocked) || !strays.is_empty() {
            self.prove(&round, limit, &mut observed).with_context(|| format!("round {id} is still open"))?;
            // The worker's own run has left these already, so they show only by being written again.
            let rewritten = strays.into_iter().filter(|(path, then)| self.written_at(path) != *then);
            observed.command_created.extend(rewritten.map(|(path, _)| path));
        }
        self.change(|index| {
            still_open(index)?;
            self.close(index, round, report, observed)
        })
    }

    /// Runs the commands with a snapshot after each, since one may change what another has checked.
    fn prove(&self, round: &Round, limit: Duration, observed: &mut Observed) -> Result<()> {
        let mut snapshots = Vec::new();
        observed.runs = self.run_verify(&round.packet, limit, || {
            let _lock = self.project.lock()?;
            snapshots.extend(self.snapshot(round)?);
            Ok(())
        })?;
        let (Some(before), Some(end)) = (observed.end.take(), snapshots.last()) else { return Ok(()) };
        for (run, after) in observed.runs.iter_mut().zip(&snapshots) {
            if run.passed() && self.differs_in_scope(round, Some(after), Some(end), &BTreeSet::new())? {
                run.state = RunState::Stale;
            }
        }
        self.note_command(round, &before, end, observed)?;
        if let Some(touched) = &mut observed.touched {
            touched.extend(observed.command_wrote.iter().cloned());
        }
        observed.end = Some(end.clone());
        Ok(())
    }

    /// Runs one of the project's commands in its `folder`, as every piece of evidence that mwa gathers itself.
    pub fn run_command(
        &self,
        folder: &str,
        line: &str,
        limit: Duration,
        _environment: &[(std::ffi::OsString, std::ffi::OsString)],
    ) -> Result<Run> {
        let (mut run, path) = (Run::not_run(line), self.project.root().join(folder));
        if !path.is_dir() {
            run.output = format!("its folder, {folder}, is gone");
            return Ok(run);
        }
        let ran = process::run_shell(line, &path, limit)?;
        run.state = if ran.exit.is_some() { RunState::Ran } else { RunState::TimedOut };
        Ok(Run { exit: ran.exit, output: ran.output, ..run })
    }

    /// Runs all of them, so that one verdict shows every failure, but stops at the first that hangs.
    pub(super) fn run_verify(
        &self,
        packet: &Packet,
        limit: Duration,
        mut after_each: impl FnMut() -> Result<()>,
    ) -> Result<Vec<Run>> {
        let mut runs: Vec<Run> = packet.verify.iter().map(|command| Run::not_run(command)).collect();
        for run in &mut runs {
            let ran = process::run_shell(&run.command, &self.project.root().join(&packet.folder), limit)?;
            (run.exit, run.output) = (ran.exit, ran.output);
            run.state = if ran.exit.is_some() { RunState::Ran } else { RunState::TimedOut };
            after_each()?;
            if ran.exit.is_none() {
                break;
            }
        }
        Ok(runs)
    }

    /// The round's new files outside its scope, each with the time at which it was written.
    fn new_strays(&self, round: &Round, now: Option<&Snapshot>) -> Result<Vec<(String, Option<SystemTime>)>> {
        let (Some(start), Some(now)) = (&round.start, now) else { return Ok(Vec::new()) };
        let changes = self.project.snapshots(round.task).between(start, now)?;
        let new = changes.into_iter().filter(|change| change.before.is_none()).map(|change| change.path);
        let strays = new.filter(|path| !round.packet.scope.contains(path) && !is_cache(path));
        Ok(strays.map(|path| (path.clone(), self.written_at(&path))).collect())
    }

    fn written_at(&self, path: &str) -> Option<SystemTime> {
        self.project.root().join(path).symlink_metadata().ok()?.modified().ok()
    }
}
