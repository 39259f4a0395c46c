//! A verdict's last line: what the manager does next.

use crate::rules::ladder::Count;
use crate::rules::verdict::{Ground, RunState};
use crate::store::round::{Judgement, Round};

/// `count` includes this round.
pub fn next_step(round: &Round, judgement: &Judgement, count: Count) -> String {
    let (id, audit) = (round.id, &judgement.audit);
    // With no harness there is no worker to send anything to, and nothing escalates by itself.
    let retry = match (&round.origin, count.attempts) {
        _ if round.packet.question => "Ask again, or read the code yourself.",
        (None, 0) => "Give the packet to `mwa round start` again.",
        (None, 1) => "Give the packet to `mwa round start` again, and fix the fault (attempt 2).",
        (None, 2) => {
            "Rewrite the packet, with the same TASK line, and give it to `mwa round start` (attempt 3, the last)."
        }
        _ => count.advice(),
    };
    let amend = |flag: &str| format!("`mwa round amend {id} {flag} --why TEXT`");
    match judgement.ground {
        Ground::Proven => "Read the diff. If it does what you asked, APPROVE: stage and commit in one command, and run no check again. If not, REJECT.".to_owned(),
        Ground::ForReview => "No command checked this, so read the diff with care. Then APPROVE and commit, or REJECT.".to_owned(),
        Ground::Answered => "Go on from the answer. The cited lines come from the files, and the rest is the worker's word.".to_owned(),
        Ground::Blocked if count.attempts < round.attempt && round.origin.is_some() => format!(
            "Give the worker what it lacks, and resume it. For one more file, first run {}. This was no attempt.",
            amend("--allow PATH")
        ),
        Ground::Blocked if count.attempts < round.attempt => {
            "Give `mwa round start` a packet with what was lacking, and the same TASK line. This was no attempt.".to_owned()
        }
        Ground::Blocked => format!("From the third on, BLOCKED counts as an attempt. {retry}"),
        Ground::WorkerCommitted => format!("Tell the user about that commit. {retry}"),
        Ground::OutOfScope if round.packet.question => format!("A question changes nothing. Put that back with `mwa round undo {id}`."),
        Ground::OutOfScope => format!(
            "If the task needs those files, run {}, which is no attempt. If not, put everything back with `mwa round undo {id}`. Then: {retry}",
            amend("--allow PATH")
        ),
        Ground::CommandFailed if judgement.verify.iter().any(|run| run.state == RunState::TimedOut) => {
            format!("If it only needs more time, run `mwa round verify {id} --timeout SECONDS`. If not: {retry}")
        }
        Ground::CommandFailed => retry.to_owned(),
        Ground::TestWeakened => format!("If you want those tests weaker, run {}. If not: {retry}", amend("--test-changes PATH")),
        Ground::ExpectationChanged => format!(
            "The old tests fail on the new code. If the task means to change what they expect, run {}, which is no attempt. If not: {retry}",
            amend("--test-changes PATH")
        ),
        Ground::ProofNotRun => format!(
            "If the task means to change what those tests expect, run {}. If not, run `mwa round prove {id}`.",
            amend("--test-changes PATH")
        ),
        Ground::NoTestRan | Ground::NoTestFailed => format!(
            "If the Verify Command is at fault, run {} and then `mwa round verify {id}`. If not: {retry}",
            amend("--verify CMD")
        ),
        Ground::CodeNeedsCommand => format!("Name a command that checks it, with {}, and then run `mwa round verify {id}`.", amend("--verify CMD")),
        Ground::NothingChanged if round.end.as_ref().is_some_and(|end| end.report.status.is_some()) => {
            format!("If the task was done already, tell the user. If not: {retry}")
        }
        Ground::SnapshotLost => format!("Compare `git status` with the Allowed Files. If all is well, ask the user to run `mwa round accept {id}`."),
        Ground::NothingChanged => retry.to_owned(),
        Ground::NotRun | Ground::NoReport if audit.files.is_empty() => retry.to_owned(),
        Ground::NotRun | Ground::NoReport => format!("Run `mwa round verify {id}`. If that fails: {retry}"),
    }
}
