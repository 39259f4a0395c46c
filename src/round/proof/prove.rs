//! A round's proof: the old tests on the new code, and the new tests on the old code.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::copy::{self, Overlay};
use super::sides::{Plan, Sides};
use super::trial::{Bench, Commands, Tried};
use crate::round::engine::Engine;
use crate::round::judge::undeclared;
use crate::rules::commands::strict;
use crate::rules::content::Content;
use crate::rules::record::Records;
use crate::rules::report::{Report, disarm};
use crate::rules::timeline::{Entry, Proof, Purpose, Trial};
use crate::rules::verdict;
use crate::store::index::Index;
use crate::store::journal;
use crate::store::round::Round;
use crate::sys::text::one_line;

pub struct Proved {
    pub round: Round,
    pub proof: Proof,
    /// Tests that the packet does not declare expect something else, and their old versions fail.
    pub stops_the_round: bool,
}

/// A round's files at one look.
struct Subject {
    round: Round,
    records: Records,
    old: Overlay,
    new: Overlay,
    gated: BTreeSet<String>,
    /// The Verify Commands, without the team's checks, which are no tests.
    lines: Vec<String>,
    is_flaky: bool,
}

/// A trial, and what a reader needs to know of it.
type Answer = (Trial, Option<String>);

impl Engine {
    /// The open round whose worker is calling `mwa round prove` just now.
    pub fn round_being_proved(&self) -> Result<Option<u64>> {
        let mut ids = Vec::new();
        for open in Index::load(&self.project)?.open {
            let entries = journal::read(&self.project, open.round)?;
            let last = entries
                .iter()
                .rfind(|entry| matches!(entry, Entry::Began(_) | Entry::Ended { .. } | Entry::Edit { .. }));
            ids.extend(
                matches!(last, Some(Entry::Began(command)) if command.purpose == Purpose::Proof)
                    .then_some(open.round),
            );
        }
        if ids.len() > 1 {
            let ids = verdict::paths(ids.iter().map(u64::to_string)).unwrap_or_default();
            bail!(
                "the workers of rounds {ids} are all asking for a proof; name your round, with `mwa round prove ID`"
            );
        }
        Ok(ids.pop())
    }

    /// Runs both trials. It judges a closed round anew, and leaves an open one open.
    pub fn prove(&self, id: u64, limit: Duration) -> Result<Proved> {
        let subject = self.subject(self.in_tree(id, "prove")?)?;
        let mut bench = self.bench(&subject, limit);
        let old_tests = self.answer(&subject, &mut bench, |sides| sides.old_tests())?;
        // A harness ends a long call, and the gate needs only this much.
        self.record(
            &subject,
            proof_of(&old_tests, &(Trial::Unavailable, Some("the proof was ended half way".into()))),
        )?;
        let proof = proof_of(&old_tests, &self.answer(&subject, &mut bench, |sides| sides.old_code())?);
        let round = self.record(&subject, proof.clone())?;
        let round =
            round.context("the round's files changed while the proof ran; run `mwa round prove` again")?;
        Ok(Proved {
            round,
            stops_the_round: !subject.gated.is_empty() && proof.old_tests == Trial::Fail,
            proof,
        })
    }

    /// The gate, which is the old tests alone. It leaves no proof if the files change meanwhile.
    pub(in crate::round) fn prove_old_tests(&self, id: u64, limit: Duration) -> Result<()> {
        let subject = self.subject(Round::load(&self.project, id)?)?;
        let old_tests = self.answer(&subject, &mut self.bench(&subject, limit), |sides| sides.old_tests())?;
        self.record(&subject, proof_of(&old_tests, &(Trial::Skipped, None))).map(drop)
    }

    fn subject(&self, round: Round) -> Result<Subject> {
        let _lock =
            self.project.lock().context("a proof writes mwa's state; in a sandbox, ask to run it outside")?;
        let index = Index::load(&self.project)?;
        let judgement = self.judge(&index, &round, &Report::default(), &self.look(&index, &round, [])?)?;
        let records = judgement.audit.files;
        let mut lines: Vec<&String> = round.packet.verify.iter().collect();
        if lines.iter().any(|line| !self.settings.checks.contains(line)) {
            lines.retain(|line| !self.settings.checks.contains(line));
        }
        Ok(Subject {
            old: copy::load(&self.project, records.iter().map(|(path, record)| (path, &record.original)))?,
            new: copy::load(&self.project, records.iter().map(|(path, record)| (path, &record.current)))?,
            gated: undeclared(&round, &judgement.changed_tests).map(|finding| finding.path.clone()).collect(),
            lines: lines.into_iter().map(|line| strict(line).to_string()).collect(),
            is_flaky: judgement.verify.iter().any(|run| run.flaky),
            records,
            round,
        })
    }

    fn bench<'a>(&'a self, subject: &'a Subject, limit: Duration) -> Bench<'a> {
        Bench::new(
            &self.project,
            Commands { folder: &subject.round.packet.folder, lines: &subject.lines, limit, environment: &[] },
        )
    }

    fn answer(&self, subject: &Subject, bench: &mut Bench, plan: fn(&Sides) -> Plan) -> Result<Answer> {
        let Subject { round: Round { packet, .. }, records, old, new, gated, lines, is_flaky } = subject;
        let unavailable = |why: String| Ok((Trial::Unavailable, Some(why)));
        if packet.review.is_some() || lines.is_empty() {
            return Ok((Trial::Skipped, Some("the packet has no command to run".into())));
        }
        if let Some(path) = records.keys().find(|path| !old.contains_key(*path) || !new.contains_key(*path)) {
            return unavailable(format!("mwa has no copy of both versions of {path}"));
        }
        let (scripts, is_declared) =
            (packet.scripts(self.project.root()), |path: &str| packet.test_changes.contains(path));
        let (experiment, doubts) =
            match plan(&Sides { old, new, lines, scripts: &scripts, gated, is_declared: &is_declared }) {
                Plan::Skip => return Ok((Trial::Skipped, None)),
                Plan::Impossible(why) => return unavailable(why),
                Plan::Try { experiment, doubts } => (experiment, doubts),
            };
        match bench.run(&experiment)? {
            Tried::Fails if *is_flaky && bench.run(&experiment)? != Tried::Fails => {
                unavailable("the command is flaky".into())
            }
            Tried::Fails => doubts.of_failure.map_or(Ok((Trial::Fail, None)), unavailable),
            Tried::Passes => doubts.of_pass.map_or(Ok((Trial::Pass, None)), unavailable),
            Tried::PassesWithout(path) => unavailable(format!("the command does not use the copy's {path}")),
            Tried::Unknown(why) => unavailable(why),
        }
    }

    /// `None` if the round's files are no longer those that were tried.
    fn record(&self, subject: &Subject, proof: Proof) -> Result<Option<Round>> {
        let contents = |records: &Records| -> Vec<(String, Content)> {
            records.iter().map(|(path, record)| (path.clone(), record.current.clone())).collect()
        };
        self.change(|index| {
            let mut round = self.current(subject.round.id, "prove")?;
            ensure!(
                round.packet.verify == subject.round.packet.verify,
                "the Verify Command was amended while the proof ran; run it again"
            );
            let mut entries = self.look(index, &round, [])?;
            if contents(&self.observe(index, &round, &Report::default(), &entries).audit.files)
                != contents(&subject.records)
            {
                return Ok(None);
            }
            entries.push(Entry::Proved(proof));
            journal::append(&self.project, round.id, &entries[entries.len() - 1..])?;
            self.judge_again(index, &mut round, &entries)?;
            Ok(Some(round))
        })
    }
}

impl Display for Proof {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let [old_tests, old_code] =
            [self.old_tests, self.old_code].map(|trial| format!("{trial:?}").to_lowercase());
        write!(out, "proof: old tests on new code: {old_tests}; new tests on old code: {old_code}")?;
        self.remark.iter().try_for_each(|remark| write!(out, " ({})", disarm(&one_line(remark, 200))))
    }
}

fn proof_of((old_tests, first): &Answer, (old_code, second): &Answer) -> Proof {
    let plain = (*old_code == Trial::Pass)
        .then_some("the tests do not show this change, as is right for a refactoring");
    let mut remarks: Vec<&str> = [first.as_deref(), second.as_deref(), plain].into_iter().flatten().collect();
    remarks.dedup();
    Proof {
        old_tests: *old_tests,
        old_code: *old_code,
        remark: (!remarks.is_empty()).then(|| remarks.join("; ")),
    }
}
