//! A verdict as the manager reads it.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};

use super::judge::undeclared;
use crate::rules::record::{Excuse, Knowledge};
use crate::rules::report::disarm;
use crate::rules::verdict::{self, Ground, Verdict};
use crate::rules::weakened::{Finding, Severity, is_program_code};
use crate::store::round::{End, FileDiff, Judgement, Resolution, Round, Staged};
use crate::sys::paths::{lossy, seen_from};
use crate::sys::text::{one_line, shell_quote};

const SHOWN_FINDINGS: usize = 8;
/// Past this many paths, the `git add` line reads them from mwa.
const PATHS_ON_A_LINE: usize = 60;

pub struct Shown<'a> {
    pub round: &'a Round,
    /// The reader's folder, relative to the project's root. Every path works from there.
    pub folder: &'a str,
}

impl Display for Shown<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let round = self.round;
        let Some(end) = &round.end else {
            return write!(out, "{}\nopen: it has no verdict yet", round.heading());
        };
        let (judgement, verdict) = (&end.judgement, end.judgement.ground.verdict());
        writeln!(out, "mwa verdict: {verdict}\n{}", round.heading())?;
        self.audit(out, judgement)?;
        judgement.verify.iter().try_for_each(|run| writeln!(out, "{run}"))?;
        self.tests(out, judgement)?;
        judgement
            .differences
            .iter()
            .try_for_each(|difference| writeln!(out, "differs: {}", disarm(difference)))?;
        self.ground(out, end)?;
        if let count @ 1.. = round.ledger.iter().filter(|note| note.round == round.id).count() {
            writeln!(
                out,
                "ledger: {count} new {}; see `mwa ledger`",
                if count == 1 { "note" } else { "notes" }
            )?;
        }
        end.citations.iter().try_for_each(|citation| writeln!(out, "{citation}"))?;
        if end.resolution != Some(Resolution::Undone) {
            self.diff(out, judgement)?;
        }
        if let Some(line) = self.stage_line().filter(|_| round.is_cleared()) {
            writeln!(out, "stage: {line}")?;
        }
        match end.resolution {
            Some(Resolution::Accepted) => write!(out, "accepted: a person overrode this verdict"),
            Some(Resolution::Undone) => write!(out, "undone: its files were put back"),
            None => write!(out, "next: {}", judgement.next),
        }
    }
}

impl Shown<'_> {
    fn paths<'p>(&self, paths: impl IntoIterator<Item = &'p String>) -> Option<String> {
        verdict::paths(paths.into_iter().map(|path| seen_from(self.folder, path)))
    }

    fn list<'p>(
        &self,
        out: &mut Formatter<'_>,
        what: &str,
        paths: impl IntoIterator<Item = &'p String>,
    ) -> fmt::Result {
        self.paths(paths).map_or(Ok(()), |paths| writeln!(out, "{what}: {paths}"))
    }

    fn audit(&self, out: &mut Formatter<'_>, judgement: &Judgement) -> fmt::Result {
        let audit = &judgement.audit;
        writeln!(out, "changed: {}", self.paths(audit.files.keys()).as_deref().unwrap_or("nothing"))?;
        self.list(out, "out of scope", &audit.out_of_scope)?;
        if audit.committed {
            writeln!(out, "commit: the worker made a commit, which only the manager may")?;
        }
        for excuse in audit.excused.values().collect::<BTreeSet<_>>() {
            let why = match excuse {
                Excuse::MadeByCommand => "made by a command",
                Excuse::OtherRound => "another round's",
                Excuse::MwaFile => "mwa's own",
                Excuse::NotByWorker => "not by the worker",
                Excuse::ManagerCommit => "committed by the manager",
                Excuse::OutsideAttempts => "changed outside this attempt",
                Excuse::Ignored => "ignored by git, but changed",
                Excuse::Grown => "a big untracked file that grew",
            };
            let listed = audit.excused.iter().filter(|(_, other)| *other == excuse).map(|(path, _)| path);
            self.list(out, &format!("not counted ({why})"), listed)?;
        }
        self.list(out, "not audited (unreadable, or ignored and very large)", &judgement.unread)?;
        self.list(out, "also holds a person's uncommitted edits", &judgement.shared)
    }

    fn tests(&self, out: &mut Formatter<'_>, judgement: &Judgement) -> fmt::Result {
        let (round, findings) = (self.round, &judgement.findings);
        self.findings(out, "weakened", round.uncleared(findings))?;
        self.findings(out, "note", findings.iter().filter(|finding| finding.severity == Severity::Note))?;
        if matches!(judgement.ground, Ground::ProofNotRun | Ground::ExpectationChanged) {
            self.findings(out, "expects something else", undeclared(round, &judgement.changed_tests))?;
        }
        let declared = judgement.audit.files.keys().filter(|path| round.packet.test_changes.contains(path));
        self.list(out, "test changes, as declared", declared)?;
        judgement.proof.iter().try_for_each(|proof| writeln!(out, "{proof}"))
    }

    fn findings<'f>(
        &self,
        out: &mut Formatter<'_>,
        what: &str,
        mut findings: impl Iterator<Item = &'f Finding>,
    ) -> fmt::Result {
        for finding in findings.by_ref().take(SHOWN_FINDINGS) {
            let finding = Finding { path: seen_from(self.folder, &finding.path), ..finding.clone() };
            writeln!(out, "{what}: {}", disarm(&finding.to_string()))?;
        }
        match findings.count() {
            0 => Ok(()),
            more => writeln!(out, "{what}: {more} more; see `mwa round show {} --json`", self.round.id),
        }
    }

    fn ground(&self, out: &mut Formatter<'_>, End { judgement, report, .. }: &End) -> fmt::Result {
        let files = &judgement.audit.files;
        match judgement.ground {
            Ground::Blocked => {
                writeln!(out, "the worker's reason: {}", disarm(&one_line(&report.reason, 300)))?
            }
            Ground::NothingChanged => {
                writeln!(out, "unverified: the round changed nothing, so it proves nothing")?
            }
            Ground::SnapshotLost => {
                writeln!(out, "unverified: the round's snapshot is gone, so more may have changed")?
            }
            Ground::NoTestRan => writeln!(
                out,
                "unverified: no test ran ({})",
                judgement.remark.as_deref().unwrap_or_default()
            )?,
            Ground::NoTestFailed => {
                writeln!(out, "unverified: the command must show a test that runs and fails, and none did")?
            }
            Ground::ProofNotRun => writeln!(
                out,
                "unverified: existing tests changed, and `mwa round prove` has not run on these files"
            )?,
            Ground::CodeNeedsCommand => self.list(
                out,
                "unverified: a review cannot check program code",
                files.keys().filter(|path| is_program_code(path) || judgement.unchecked_code.contains(path)),
            )?,
            _ => {}
        }
        if files.values().any(|record| matches!(record.known_by, Knowledge::Inferred | Knowledge::Unknown))
            && judgement.ground.verdict() != Verdict::Answered
        {
            writeln!(
                out,
                "no hooks: mwa cannot tell the worker's changes from a person's, and takes all for the worker's"
            )?;
        }
        Ok(())
    }

    fn diff(&self, out: &mut Formatter<'_>, judgement: &Judgement) -> fmt::Result {
        let has_hunks = judgement.diff.iter().any(|diff| diff.hunks.is_some());
        match judgement.diff.len() {
            0 => return Ok(()),
            _ if has_hunks => writeln!(out, "diff:")?,
            _ => writeln!(out, "diff (counts only; `mwa round diff {}` prints the lines):", self.round.id)?,
        }
        judgement.diff.iter().try_for_each(|diff| write!(out, "{}", self.file_diff(diff)))?;
        match judgement.audit.files.len().saturating_sub(judgement.diff.len()) {
            0 => Ok(()),
            more => writeln!(out, "--- and {more} more files"),
        }
    }

    /// Every line starts with a mark of the diff's, so none can pass for a line of the verdict.
    pub fn file_diff(&self, diff: &FileDiff) -> String {
        let mut text = format!("--- {} ({})\n", self.paths([&diff.path]).unwrap_or_default(), diff.summary);
        for line in diff.hunks.iter().flat_map(|hunks| hunks.lines()) {
            let is_shown = |c: &char| *c == '\t' || !(c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'));
            text += &disarm(&line.chars().filter(is_shown).collect::<String>());
            text.push('\n');
        }
        text
    }

    /// `None` when there is nothing to stage.
    pub fn stage_line(&self) -> Option<String> {
        let lines: Vec<String> =
            self.round.judgement()?.to_stage.iter().map(|staged| self.git_add(staged)).collect();
        (!lines.is_empty()).then(|| lines.join(" && "))
    }

    fn git_add(&self, Staged { repository, paths, is_sparse }: &Staged) -> String {
        let sparse = if *is_sparse { " --sparse" } else { "" };
        let is_plain =
            |path: &String| !path.contains(char::is_control) && lossy(path) == *path && disarm(path) == *path;
        if repository.is_empty() && (paths.len() > PATHS_ON_A_LINE || !paths.iter().all(is_plain)) {
            return format!(
                "mwa round diff {} --pathspecs | git add{sparse} --pathspec-from-file=- --pathspec-file-nul",
                self.round.id
            );
        }
        let (git, folder) = match repository.trim_end_matches('/') {
            "" => ("git".to_owned(), self.folder),
            inner => (format!("git -C {}", shell_quote(&seen_from(self.folder, inner))), inner),
        };
        let word = |path: &String| {
            let path = one_line_name(&seen_from(folder, path));
            let is_pattern = path.contains(['*', '?', '[', '\\']) || path.starts_with(':');
            shell_quote(&if is_pattern { format!(":(literal){path}") } else { path })
        };
        let end_of_options =
            if paths.iter().any(|path| seen_from(folder, path).starts_with('-')) { " --" } else { "" };
        format!("{git} add{sparse}{end_of_options} {}", paths.iter().map(word).collect::<Vec<_>>().join(" "))
    }
}

fn one_line_name(path: &str) -> String {
    disarm(&lossy(path).replace(char::is_control, "?"))
}
