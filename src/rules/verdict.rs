//! The verdict: one pure function of what changed and what ran.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use super::commands::is_negated;
pub use super::listing::paths;
use super::packet::Packet;
use super::record::Audit;
use super::report::{Status, disarm};
use super::runners::Tally;
use super::timeline::{Outcome, Proof, Trial};
use super::weakened::Finding;
use crate::sys::text::one_line;

/// The expensive model reads the verdict, so it shows this much and no more.
const SHOWN_OUTPUT_LINES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    Pass,
    Review,
    Answered,
    Fail,
    Blocked,
    Unverified,
}

/// The rule behind a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ground {
    Proven,
    ForReview,
    Answered,
    WorkerCommitted,
    OutOfScope,
    CommandFailed,
    TestWeakened,
    Blocked,
    SnapshotLost,
    NoReport,
    NotRun,
    NothingChanged,
    NoTestRan,
    NoTestFailed,
    ProofNotRun,
    ExpectationChanged,
    CodeNeedsCommand,
}

/// What is known of one Verify Command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub command: String,
    pub exit: Option<i32>,
    pub state: RunState,
    /// The end of what it printed.
    pub output: String,
    /// It failed and then passed, with no edit between.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
    #[serde(skip)]
    pub tally: Tally,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    Ran,
    /// Files changed after it began.
    Stale,
    TimedOut,
    NotRun,
}

/// All that a verdict depends on.
pub struct Case<'a> {
    pub packet: &'a Packet,
    pub status: Option<Status>,
    pub audit: &'a Audit,
    pub runs: &'a [Run],
    /// Those that the manager has not cleared.
    pub weakened: &'a [Finding],
    /// Tests that now expect something else, and that the packet does not declare.
    pub undeclared: &'a [Finding],
    pub proof: Option<&'a Proof>,
    /// The program code that a round for review changed.
    pub unchecked_code: &'a [String],
}

impl Case<'_> {
    pub fn decide(&self) -> Ground {
        let Self { packet, status, audit, runs, weakened, undeclared, proof, unchecked_code } = *self;
        let old_tests = proof.map(|proof| proof.old_tests);
        let is_gated = !undeclared.is_empty() && packet.review.is_none();
        let grounds = [
            (audit.committed, Ground::WorkerCommitted),
            (!audit.out_of_scope.is_empty(), Ground::OutOfScope),
            (status == Some(Status::Blocked), Ground::Blocked),
            (runs.iter().any(Run::failed), Ground::CommandFailed),
            (!weakened.is_empty(), Ground::TestWeakened),
            (audit.is_partial, Ground::SnapshotLost),
            (packet.question && status.is_some(), Ground::Answered),
            (
                !packet.question && audit.files.is_empty() && runs.iter().all(Run::passed),
                Ground::NothingChanged,
            ),
            (!runs.iter().all(Run::passed), Ground::NotRun),
            (status.is_none(), Ground::NoReport),
            (no_test_ran(runs).is_some(), Ground::NoTestRan),
            (runs.iter().any(Run::lacks_failing_test), Ground::NoTestFailed),
            (is_gated && old_tests.is_none(), Ground::ProofNotRun),
            (is_gated && old_tests == Some(Trial::Fail), Ground::ExpectationChanged),
            (!unchecked_code.is_empty(), Ground::CodeNeedsCommand),
            (packet.review.is_some(), Ground::ForReview),
        ];
        grounds.into_iter().find(|(applies, _)| *applies).map_or(Ground::Proven, |(_, ground)| ground)
    }
}

/// The cause, if over all this output a runner found no test to run.
pub fn no_test_ran(runs: &[Run]) -> Option<String> {
    let mut tally = Tally::default();
    runs.iter().for_each(|run| tally.merge(&run.tally));
    tally.no_test_ran()
}

impl Ground {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Proven => Verdict::Pass,
            Self::ForReview => Verdict::Review,
            Self::Answered => Verdict::Answered,
            Self::WorkerCommitted | Self::OutOfScope | Self::CommandFailed | Self::TestWeakened => {
                Verdict::Fail
            }
            Self::Blocked => Verdict::Blocked,
            _ => Verdict::Unverified,
        }
    }
}

impl Verdict {
    /// It closes the task, and its work may be committed.
    pub fn holds(self) -> bool {
        matches!(self, Self::Pass | Self::Review | Self::Answered)
    }
}

impl Run {
    pub fn not_run(command: &str) -> Self {
        Self { state: RunState::NotRun, ..Self::of(command, Outcome::default()) }
    }

    pub fn of(command: &str, Outcome { exit, timed_out, output, tally }: Outcome) -> Self {
        let state = if timed_out { RunState::TimedOut } else { RunState::Ran };
        Self { command: command.to_owned(), exit, state, output, flaky: false, tally }
    }

    pub fn passed(&self) -> bool {
        self.state == RunState::Ran && self.exit == Some(0)
    }

    /// Whether it is evidence by itself.
    pub fn proves(&self) -> bool {
        self.passed() && self.tally.no_test_ran().is_none() && !self.lacks_failing_test()
    }

    pub fn failed(&self) -> bool {
        self.state == RunState::TimedOut || (self.state == RunState::Ran && !self.passed())
    }

    /// A program that catches the signal gives an exit code of its own.
    fn broke_its_pipe(&self) -> bool {
        self.command.contains('|')
            && (self.exit == Some(141)
                || ["Broken pipe", "EPIPE"].iter().any(|sign| self.output.contains(sign)))
    }

    /// `! pytest bug.py` also succeeds when the file is no valid code.
    fn lacks_failing_test(&self) -> bool {
        !self.tally.a_test_failed() && is_negated(&self.command)
    }
}

impl Display for Verdict {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_uppercase())
    }
}

impl Display for Ground {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

impl Display for Run {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "verify: {} -> ", disarm(&one_line(&self.command, 200)))?;
        match (self.state, self.exit) {
            (RunState::Ran, Some(exit)) if self.flaky => {
                write!(out, "exit {exit}, but flaky: it had failed on the same files")?
            }
            (RunState::Ran, Some(exit)) => write!(out, "exit {exit}")?,
            (RunState::Stale, Some(exit)) => {
                write!(out, "exit {exit}, but files changed after that run began")?
            }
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
            if self.broke_its_pipe() {
                write!(
                    out,
                    "\n  A pipe broke: `grep -q` and `head` stop reading early. Use `grep` without `-q`, or `sed -n 1,9p`."
                )?;
            }
        }
        Ok(())
    }
}
