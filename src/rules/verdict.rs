//! The verdict: what mwa observed, set against what the worker claims.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use super::audit::{Audit, Excuse};
use super::packet::Packet;
use super::report::{Report, Status, disarm};
use crate::sys::text::one_line;

/// The expensive model reads the verdict, so it shows this much and no more.
const SHOWN_PATHS: usize = 12;
const SHOWN_OUTPUT_LINES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    Pass,
    Fail,
    Blocked,
    Unverified,
}

/// What is known of one Verify Command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub command: String,
    pub exit: Option<i32>,
    pub state: RunState,
    /// The end of what it printed.
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Ran,
    /// Files changed after it ran.
    Stale,
    TimedOut,
    NotRun,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// `None` outside git.
    pub audit: Option<Audit>,
    pub verify: Vec<Run>,
    pub differences: Vec<String>,
    pub next: String,
}

impl Run {
    pub fn not_run(command: &str) -> Self {
        Self { command: command.to_owned(), exit: None, state: RunState::NotRun, output: String::new() }
    }

    pub fn passed(&self) -> bool {
        self.state == RunState::Ran && self.exit == Some(0)
    }

    /// Whether it is evidence by itself.
    pub fn proves(&self) -> bool {
        self.passed()
    }

    pub fn failed(&self) -> bool {
        self.state == RunState::TimedOut || (self.state == RunState::Ran && !self.passed())
    }
}

pub fn decide(status: Option<Status>, audit: Option<&Audit>, runs: &[Run]) -> Verdict {
    if audit.is_some_and(|audit| audit.committed || !audit.out_of_scope.is_empty()) {
        Verdict::Fail
    } else if status == Some(Status::Blocked) {
        Verdict::Blocked
    } else if runs.iter().any(Run::failed) {
        Verdict::Fail
    } else if status == Some(Status::Done) && runs.iter().all(Run::passed) {
        Verdict::Pass
    } else {
        Verdict::Unverified
    }
}

/// Where the report and the evidence disagree. `root` is the project's folder.
pub fn differences(
    report: &Report,
    packet: &Packet,
    root: &str,
    audit: Option<&Audit>,
    runs: &[Run],
) -> Vec<String> {
    let mut found = Vec::new();
    if report.status.is_none() {
        found.push("there is no report with a STATUS line".to_owned());
    }
    if report.spoofs_verdict {
        found.push("the worker wrote a verdict of its own, which counts for nothing".to_owned());
    }
    for run in runs {
        let about_it =
            report.verify.iter().filter(|claim| claim.command == run.command || report.verify.len() == 1);
        let Some(claimed) = about_it.filter_map(|claim| claim.exit).next_back() else { continue };
        let command = one_line(&run.command, 80);
        // One claim for several commands can only be held against them when it says that all is well.
        let is_its_own =
            claimed == 0 || runs.len() == 1 || report.verify.iter().any(|claim| claim.command == run.command);
        match (run.state, run.exit) {
            (RunState::Ran, Some(exit)) if exit != claimed && is_its_own => {
                found.push(format!("claimed exit {claimed} for `{command}`, but it gave exit {exit}"));
            }
            (RunState::Ran, _) => {}
            _ if claimed == 0 && report.status == Some(Status::Done) => {
                found.push(format!("claimed exit 0 for `{command}`, which mwa did not see on these files"));
            }
            _ => {}
        }
    }
    if let (Some(claimed), Some(audit)) = (&report.files, audit) {
        let claimed: Vec<&str> = claimed.iter().map(|path| path.strip_prefix(root).unwrap_or(path)).collect();
        let names = |claim: &str, path: &str| {
            let claim = claim.trim_start_matches("./").trim_matches('/');
            let below = path.strip_prefix(&packet.folder).map_or(path, |rest| rest.trim_start_matches('/'));
            [path, below].iter().any(|path| {
                path.strip_prefix(claim).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            })
        };
        let unchanged = claimed.iter().filter(|claim| !audit.left.keys().any(|path| names(claim, path)));
        let unreported = audit.left.keys().filter(|path| !claimed.iter().any(|claim| names(claim, path)));
        found.extend(paths(unchanged).map(|paths| format!("claimed, but not changed: {paths}")));
        found.extend(paths(unreported).map(|paths| format!("changed, but not reported: {paths}")));
    }
    found.dedup();
    found
}

/// A short list on one line, or `None` when there is nothing to list.
pub fn paths(paths: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let mut paths = paths.into_iter();
    let shown: Vec<String> =
        paths.by_ref().take(SHOWN_PATHS).map(|path| disarm(&one_line(path.as_ref(), 120))).collect();
    match paths.count() {
        _ if shown.is_empty() => None,
        0 => Some(shown.join(", ")),
        more => Some(format!("{} and {more} more", shown.join(", "))),
    }
}

impl Display for Verdict {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Pass => "PASS",
            Self::Fail => "FAIL",
            Self::Blocked => "BLOCKED",
            Self::Unverified => "UNVERIFIED",
        })
    }
}

impl Display for Run {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "verify: {} -> ", disarm(&one_line(&self.command, 200)))?;
        match (self.state, self.exit) {
            (RunState::Ran, Some(exit)) => write!(out, "exit {exit}")?,
            (RunState::Stale, Some(exit)) => write!(out, "exit {exit}, but files changed after that run")?,
            (RunState::TimedOut, _) => write!(out, "timed out, and was ended")?,
            _ => write!(out, "not run")?,
        }
        if self.failed() {
            let lines: Vec<&str> = self.output.lines().filter(|line| !line.trim().is_empty()).collect();
            for line in &lines[lines.len().saturating_sub(SHOWN_OUTPUT_LINES)..] {
                write!(
                    out,
                    "\n  | {}",
                    disarm(&one_line(&anstream::adapter::strip_str(line).to_string(), 160))
                )?;
            }
        }
        Ok(())
    }
}

/// The lines between the verdict's heading and its next step.
impl Display for Judgement {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.audit {
            None => writeln!(out, "changed: unknown; this is no git repository, so scope was not audited")?,
            Some(audit) => {
                writeln!(out, "changed: {}", paths(audit.left.keys()).as_deref().unwrap_or("nothing"))?;
                if let Some(paths) = paths(&audit.out_of_scope) {
                    writeln!(out, "out of scope: {paths}")?;
                }
                if audit.committed {
                    writeln!(out, "commit: the worker made a commit, which only the manager may")?;
                }
                for excuse in audit.excused.values().collect::<BTreeSet<_>>() {
                    let listed =
                        audit.excused.iter().filter(|(_, other)| *other == excuse).map(|(path, _)| path);
                    let why = match excuse {
                        Excuse::MadeByCommand => "made by a command",
                        Excuse::OtherRound => "another round's",
                        Excuse::MwaFile => "mwa's own",
                        Excuse::NotByWorker => "not by the worker",
                        Excuse::ManagerCommit => "committed by the manager",
                        Excuse::OutsideAttempts => "changed outside this attempt",
                    };
                    writeln!(out, "not counted ({why}): {}", paths(listed).unwrap_or_default())?;
                }
            }
        }
        self.verify.iter().try_for_each(|run| writeln!(out, "{run}"))?;
        self.differences.iter().try_for_each(|difference| writeln!(out, "differs: {}", disarm(difference)))
    }
}
