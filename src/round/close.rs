//! Storing a verdict, and all that follows from it: the ladder, the commit gate, the ledger and the log.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::advice::next_step;
use super::engine::Engine;
use super::judge::neighbours;
use crate::rules::ladder::Count;
use crate::rules::record::Excuse;
use crate::rules::report::{NoteKind, Report, Status};
use crate::rules::timeline::{self, Entry};
use crate::rules::verdict::{self, Verdict};
use crate::store::index::Index;
use crate::store::ledger::Ledger;
use crate::store::round::{End, Judgement, Note, Resolution, Round, Staged, Undoing};
use crate::store::{journal, log};
use crate::sys::text::one_line;

/// What the worker said last.
#[derive(Default)]
pub(super) struct LastWords<'a> {
    pub text: &'a str,
    /// It stopped by itself, so the round is an attempt whatever it did.
    pub is_report: bool,
}

impl LastWords<'_> {
    /// An answer needs no STATUS.
    pub fn report(&self, round: &Round) -> Report {
        let mut report = Report::read(self.text);
        if round.packet.question && !self.text.trim().is_empty() {
            report.status.get_or_insert(Status::Done);
        }
        report
    }
}

impl Engine {
    /// Closes an open round whose worker is gone. It counts as an attempt only if it did something.
    pub fn abandon(&self, index: &mut Index, id: u64) -> Result<Round> {
        self.close_as_it_is(index, id, "")
    }

    pub(super) fn close_as_it_is(&self, index: &mut Index, id: u64, text: &str) -> Result<Round> {
        let (round, words) = (Round::load(&self.project, id)?, LastWords { text, is_report: false });
        let entries = self.look(index, &round, [])?;
        let judgement = self.judge(index, &round, &words.report(&round), &entries)?;
        self.close(index, round, &words, judgement, &entries)
    }

    pub(super) fn close(
        &self,
        index: &mut Index,
        mut round: Round,
        words: &LastWords,
        judgement: Judgement,
        entries: &[Entry],
    ) -> Result<Round> {
        let report = words.report(&round);
        let has_changed = |(path, record): (&String, &crate::rules::record::Record)| {
            round.inherited.get(path).is_none_or(|earlier| earlier.left != record.left)
        };
        let is_attempt = words.is_report
            || report.status.is_some()
            || timeline::is_active(entries)
            || judgement.audit.files.iter().any(has_changed);
        let notes = report.notes.iter().map(|note| (label(note.kind), note.text.clone())).collect();
        self.add_to_ledger(index, &mut round, notes)?;
        round.end = Some(End {
            finished: Timestamp::now(),
            neighbours: neighbours(index, &round).to_vec(),
            citations: if round.packet.question { self.citations(&round, words.text) } else { Vec::new() },
            is_attempt,
            report,
            judgement,
            resolution: None,
            undo: Undoing::default(),
        });
        let count = index.task_mut(round.task).map(|task| task.count).unwrap_or_default();
        round.count = count;
        self.conclude(index, &mut round, count)?;
        journal::append(&self.project, round.id, &[Entry::Closed])?;

        index.recent = timeline::looks(entries).next_back().map(|look| look.snapshot.clone());
        index.open.retain(|open| open.round != round.id);
        index.unread.extend(round.origin.clone().map(|origin| (round.id, origin)));
        Ok(round)
    }

    /// Judges a closed round anew, on its timeline as it is now.
    pub(super) fn judge_again(&self, index: &mut Index, round: &mut Round, entries: &[Entry]) -> Result<()> {
        let Some(report) = round.end.as_ref().map(|end| end.report.clone()) else { return Ok(()) };
        let (judgement, counted) = (self.judge(index, round, &report, entries)?, count_after(round));
        if let Some(end) = &mut round.end {
            end.judgement = judgement;
        }
        // A person may have reset the count since.
        let count = index.task_mut(round.task).map(|task| task.count).unwrap_or_default();
        if count != counted
            && let Some(end) = &mut round.end
        {
            (round.count, end.is_attempt) = (count, false);
        }
        self.conclude(index, round, count)
    }

    fn conclude(&self, index: &mut Index, round: &mut Round, was: Count) -> Result<()> {
        let Some(judgement) = round.judgement().cloned() else { return Ok(()) };
        let (verdict, count) = (judgement.ground.verdict(), count_after(round));
        self.add_to_ledger(index, round, notes_of_mwa(round, &judgement))?;
        if round.resolution().is_none() {
            self.hold_or_clear(index, round)?;
        }
        let (next, ledger) = (next_step(round, &judgement, count), self.ledger_files(round));
        if let Some(End { judgement, .. }) = &mut round.end {
            judgement.next = next;
            match judgement.to_stage.iter_mut().find(|line| line.repository.is_empty()) {
                _ if !self.project.tree.in_git => {
                    judgement.to_stage.retain(|line| !line.repository.is_empty())
                }
                Some(line) => line.paths.extend(ledger),
                None if ledger.is_empty() => {}
                None => judgement.to_stage.push(Staged {
                    repository: String::new(),
                    paths: ledger,
                    is_sparse: false,
                }),
            }
        }
        round.save(&self.project)?;
        log::note(&self.project, &format!("round {} is {verdict} by rule {}", round.id, judgement.ground));

        let made = judgement.audit.excused.iter().filter(|(_, excuse)| **excuse == Excuse::MadeByCommand);
        index.add_leavings(made.map(|(path, _)| path.clone()).collect());
        index.update(round);
        if let Some(task) = index.task_mut(round.task).filter(|task| task.count == was) {
            task.count = count;
        }
        Ok(())
    }

    /// Holds what the round left. A PASS clears it instead, and frees in other tasks what it has proved.
    fn hold_or_clear(&self, index: &mut Index, round: &mut Round) -> Result<()> {
        let is_cleared = round.is_cleared();
        for (path, record) in round.records().clone() {
            let hold = round.holds.entry(path).or_default();
            hold.original = record.original;
            if is_cleared {
                hold.clear(&record.current);
            } else {
                hold.cleared = None;
                hold.fail(&record.left, round.id);
            }
        }
        if !is_cleared {
            return Ok(());
        }
        let has_paths = |other: &Round| {
            other
                .holds
                .keys()
                .any(|path| round.packet.scope.contains(path) || round.records().contains_key(path))
                || !round.allowed_findings.is_empty()
        };
        for mut other in index
            .latest_rounds(&self.project, |task| task.holds && task.id != round.task)?
            .into_iter()
            .filter(has_paths)
        {
            let (packet, theirs) = (&round.packet, &other.packet);
            let ran_their_commands = !theirs.verify.is_empty()
                && packet.folder == theirs.folder
                && theirs.verify.iter().all(|command| packet.verify.contains(command));
            let is_proved = |path: &String| {
                round.records().contains_key(path)
                    || round.allowed_findings.iter().any(|allowed| allowed.path == *path)
                    || (round.passed()
                        && (packet.scope.names_exactly(path)
                            || (ran_their_commands && packet.scope.contains(path))))
            };
            for (path, hold) in other.holds.iter_mut().filter(|(path, _)| is_proved(path)) {
                hold.clear(&self.content_of(round, path));
            }
            other.save(&self.project)?;
            index.update(&other);
        }
        // What an earlier attempt left, and this one took back, waits for nothing more.
        let records = round.records().clone();
        for (_, hold) in round.holds.iter_mut().filter(|(path, _)| !records.contains_key(*path)) {
            hold.cleared = Some(hold.original.clone());
        }
        Ok(())
    }

    /// Each note goes in once, however often the round is judged.
    pub(super) fn add_to_ledger(
        &self,
        index: &mut Index,
        round: &mut Round,
        notes: Vec<(&str, String)>,
    ) -> Result<()> {
        let notes =
            notes.into_iter().map(|(kind, text)| Note { round: round.id, kind: kind.to_owned(), text });
        let new: Vec<Note> = notes.filter(|note| !round.ledger.contains(note)).collect();
        if !new.is_empty() {
            let lines: Vec<(&str, &str)> = new.iter().map(|note| (&*note.kind, &*note.text)).collect();
            index.last_note = Ledger::load(&self.project)?.add(round.id, &lines, index.last_note)?;
            round.ledger.extend(new);
        }
        Ok(())
    }

    fn ledger_files(&self, round: &Round) -> Vec<String> {
        let files = [".mwa/ledger.md", ".mwa/.gitattributes", ".mwa/.editorconfig"]
            .into_iter()
            .filter(|_| !round.ledger.is_empty());
        files
            .filter(|path| self.project.root().join(path).exists() && !self.project.tree.ignores(path))
            .map(String::from)
            .collect()
    }

    /// A person's override: the round's work may be committed, whatever its verdict.
    pub fn accept(&self, id: u64) -> Result<Round> {
        self.current(id, "accept")?;
        self.change(|index| {
            let mut round = self.closed(index, id)?;
            if let Some(end) = &mut round.end {
                end.resolution = Some(Resolution::Accepted);
            }
            self.hold_or_clear(index, &mut round)?;
            round.holds.values_mut().for_each(|hold| hold.failed.clear());
            round.save(&self.project)?;
            index.update(&round);
            Ok(round)
        })
    }

    /// The round, if the work tree can still hold its work: it was not undone, and no later attempt followed it.
    pub(super) fn current(&self, id: u64, command: &str) -> Result<Round> {
        let round = Round::load(&self.project, id)?;
        ensure!(
            round.resolution() != Some(Resolution::Undone),
            "round {id} was undone, so there is nothing of it to {command}"
        );
        let latest = Index::load(&self.project)?.latest_attempt(&round);
        ensure!(
            latest == id,
            "round {latest} is a later attempt at this task; run `mwa round {command} {latest}`"
        );
        Ok(round)
    }

    pub(super) fn closed(&self, index: &mut Index, id: u64) -> Result<Round> {
        let round = Round::load(&self.project, id)?;
        if index.is_open(id) || round.end.is_none() { self.abandon(index, id) } else { Ok(round) }
    }
}

fn count_after(round: &Round) -> Count {
    let mut count = round.count;
    if let Some(end) = round.end.as_ref().filter(|end| end.is_attempt) {
        count.record(end.judgement.ground.verdict());
    }
    count
}

/// What a person should look at later, although the round may be committed.
fn notes_of_mwa(round: &Round, judgement: &Judgement) -> Vec<(&'static str, String)> {
    let mut notes = Vec::new();
    let verdict = judgement.ground.verdict();
    if verdict.holds() {
        let flaky = judgement.verify.iter().filter(|run| run.flaky);
        notes.extend(flaky.map(|run| {
            (
                "FLAKY",
                format!(
                    "`{}` is flaky: it failed and then passed, with no edit between",
                    one_line(&run.command, 200)
                ),
            )
        }));
        let declared = judgement.audit.files.keys().filter(|path| round.packet.test_changes.contains(path));
        notes.extend(
            verdict::paths(declared)
                .map(|paths| ("TEST CHANGES", format!("these tests may expect something new: {paths}"))),
        );
    }
    if let (Verdict::Review, Some(why)) = (verdict, &round.packet.review) {
        let paths = verdict::paths(judgement.audit.files.keys()).unwrap_or_default();
        notes.push(("REVIEW", format!("no command checked {paths} ({why})")));
    }
    notes
}

fn label(kind: NoteKind) -> &'static str {
    match kind {
        NoteKind::Assumption => "ASSUMPTION",
        NoteKind::Disagree => "DISAGREE",
        NoteKind::Unverified => "UNVERIFIED",
    }
}
