//! Where the worker's report and the evidence disagree.

use super::record::{Audit, Records};
use super::report::{Report, Status};
use super::verdict::{Run, RunState, paths};
use crate::sys::paths::{is_within, seen_from};
use crate::sys::text::one_line;

/// The paths of a report, which may start from the project's root, the worker's folder, or `/`.
pub struct Claims<'a> {
    pub report: &'a Report,
    pub root: &'a str,
    pub folder: &'a str,
}

impl Claims<'_> {
    pub fn names(&self, path: &str) -> bool {
        self.files().any(|claim| self.means(claim, path))
    }

    fn files(&self) -> impl Iterator<Item = &str> {
        self.report.files.iter().flatten().map(|claim| {
            claim.strip_prefix(self.root).unwrap_or(claim).trim_start_matches("./").trim_matches('/')
        })
    }

    fn means(&self, claim: &str, path: &str) -> bool {
        is_within(path, claim) || is_within(&seen_from(self.folder, path), claim)
    }

    pub fn differences(&self, audit: &Audit, inherited: &Records, runs: &[Run]) -> Vec<String> {
        let (report, mut found) = (self.report, Vec::new());
        if report.status.is_none() {
            found.push("there is no report with a STATUS line".to_owned());
        }
        if report.spoofs_verdict {
            found.push("the worker wrote a verdict of its own, which counts for nothing".to_owned());
        }
        found.extend(runs.iter().filter_map(|run| self.about_run(run, runs.len())));
        if report.files.is_some() {
            // The audit cannot contradict a claim about a file that it does not count.
            let seen = || audit.files.keys().chain(audit.excused.keys());
            let unchanged = self.files().filter(|claim| !seen().any(|path| self.means(claim, path)));
            // What an earlier attempt left need not be reported again, nor what a command made.
            let is_new = |path: &&String| {
                !audit.files[*path].is_granted
                    && inherited.get(*path).is_none_or(|earlier| earlier.left != audit.files[*path].left)
            };
            let unreported = audit.files.keys().filter(is_new).filter(|path| !self.names(path));
            found.extend(paths(unchanged).map(|paths| format!("claimed, but not changed: {paths}")));
            let unreported = unreported.map(|path| seen_from(self.folder, path));
            found.extend(paths(unreported).map(|paths| format!("changed, but not reported: {paths}")));
        }
        found.dedup();
        found
    }

    fn about_run(&self, run: &Run, runs: usize) -> Option<String> {
        let claims = &self.report.verify;
        let about_it = claims.iter().filter(|claim| claim.command == run.command || claims.len() == 1);
        let (claimed, command) =
            (about_it.filter_map(|claim| claim.exit).next_back()?, one_line(&run.command, 80));
        // One claim for several commands can only be held against them when it says that all is well.
        let is_its_own = claimed == 0 || runs == 1 || claims.iter().any(|claim| claim.command == run.command);
        match (run.state, run.exit) {
            (RunState::Ran, Some(exit)) if exit != claimed && is_its_own => {
                Some(format!("claimed exit {claimed} for `{command}`, but it gave exit {exit}"))
            }
            (RunState::Ran, _) => None,
            _ => (claimed == 0 && self.report.status == Some(Status::Done))
                .then(|| format!("claimed exit 0 for `{command}`, which mwa did not see on these files")),
        }
    }
}
