//! A verdict's last line: what the manager does next.

use crate::rules::audit::Audit;
use crate::rules::ladder::Count;
use crate::rules::verdict::{Run, RunState, Verdict};
use crate::store::round::Round;

/// `count` includes this round.
pub fn next_step(
    round: &Round,
    verdict: Verdict,
    audit: Option<&Audit>,
    runs: &[Run],
    count: Count,
) -> String {
    let id = round.id;
    // With no harness there is no worker to send anything to, and nothing escalates by itself.
    let retry = match (&round.origin, count.attempts) {
        (None, 0) => "Give the packet to `mwa round start` again.",
        (None, 1) => "Give the packet to `mwa round start` again, and fix the fault (attempt 2).",
        (None, 2) => {
            "Rewrite the packet, with the same TASK line, and give it to `mwa round start` (attempt 3, the last)."
        }
        _ => count.advice(),
    };
    match verdict {
        Verdict::Pass => "Read the diff and check it. Then APPROVE and commit, or REJECT.".to_owned(),
        Verdict::Blocked if count.attempts < round.attempt => {
            "Give the worker what it lacks, such as a wider packet with the same TASK line. This was no attempt.".to_owned()
        }
        Verdict::Blocked => format!("From the third on, BLOCKED counts as an attempt. {retry}"),
        Verdict::Unverified if audit.is_some_and(|audit| audit.left.is_empty()) => retry.to_owned(),
        Verdict::Unverified => format!("Run `mwa round verify {id}`. If that fails: {retry}"),
        Verdict::Fail if audit.is_some_and(|audit| audit.committed) => {
            format!("Tell the user about that commit. {retry}")
        }
        Verdict::Fail if audit.is_some_and(|audit| !audit.out_of_scope.is_empty()) => format!(
            "Add what is out of scope to Allowed Files, or put everything back with `mwa round undo {id}`. Then: {retry}"
        ),
        Verdict::Fail if runs.iter().any(|run| run.state == RunState::TimedOut) => {
            format!("If it only needs more time, run `mwa round verify {id} --timeout SECONDS`. If not: {retry}")
        }
        Verdict::Fail => retry.to_owned(),
    }
}
