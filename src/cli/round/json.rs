//! A round for programs. Its paths start from the project's root.

use serde_json::{Value, json};

use crate::round::text::Shown;
use crate::rules::record::Audit;
use crate::rules::verdict::Ground;
use crate::store::round::Judgement;
use crate::sys::paths::lossy;

pub fn names<'a>(paths: impl IntoIterator<Item = &'a String>) -> Value {
    paths.into_iter().map(|path| lossy(path)).collect()
}

pub fn of(shown: &Shown) -> Value {
    let (round, empty) = (shown.round, Judgement::new(Ground::NotRun, Audit::default(), Vec::new()));
    let (judgement, end) = (round.judgement().unwrap_or(&empty), round.end.as_ref());
    let audit = &judgement.audit;
    json!({
        "round": round.id,
        "attempt": round.attempt,
        "verdict": round.verdict(),
        "rule": end.map(|_| judgement.ground),
        "task": round.packet.task,
        "escalated": round.is_escalated(),
        "allowed_files": round.packet.scope,
        "verify_commands": round.packet.verify,
        "test_changes": round.packet.test_changes,
        "feature": round.packet.feature,
        "notes": round.notes,
        "audited": true,
        "changed": names(audit.files.keys()),
        "out_of_scope": names(&audit.out_of_scope),
        "not_counted": audit.excused.iter().map(|(path, excuse)| (lossy(path), json!(excuse))).collect::<Value>(),
        "not_audited": names(&judgement.unread),
        "shared": names(&judgement.shared),
        "worker_committed": audit.committed,
        "verify": judgement.verify,
        "findings": judgement.findings,
        "changed_tests": judgement.changed_tests,
        "proof": judgement.proof,
        "differences": judgement.differences,
        "citations": end.map_or(&[][..], |end| &end.citations),
        "diff": judgement.diff.iter().map(|diff| shown.file_diff(diff)).collect::<String>(),
        "stage": shown.stage_line().filter(|_| round.is_cleared()),
        "reason": end.map(|end| &end.report.reason).filter(|reason| !reason.is_empty()),
        "next": end.map(|_| &judgement.next),
        "settled": round.resolution(),
        "started": round.started,
        "finished": end.map(|end| end.finished),
    })
}
