//! Every change that `mwa features` makes, to the list and its evidence together.

pub mod brief;
pub mod check;
pub mod evidence;
pub mod list;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::features::evidence::{Evidence, Proof};
use crate::round::{Engine, Request};
use crate::rules::commands::cannot_fail;
use crate::rules::verdict::{Run, RunState};
use crate::rules::{Guarded, Rule, Ruling};
use crate::store::round::{Resolution, Round};
use crate::store::stored::{self, Stored};
use crate::store::{Project, committed};
use crate::sys::text::one_line;
use crate::sys::{files, process};
use list::{Feature, List};

/// Set by `mwa loop`: the number of the feature that this context is for.
pub const CHOSEN: &str = "MWA_LOOP_FEATURE";

/// `.mwa/state/features.json`.
#[derive(Default, Serialize, Deserialize)]
struct State {
    /// The latest round for each feature, so that finding it costs the same after any number of rounds.
    claims: BTreeMap<usize, Claim>,
}

#[derive(Serialize, Deserialize)]
struct Claim {
    task: u64,
    round: u64,
    text: String,
}

impl Stored for State {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str = stored::STATE_WAY_OUT;
}

impl State {
    fn load(project: &Project) -> Result<Self> {
        Ok(stored::load(&project.state("features.json"))?.unwrap_or_default())
    }

    fn save(&self, project: &Project) -> Result<()> {
        stored::save(&project.state("features.json"), self)
    }
}

/// What rerunning the recorded commands showed.
#[derive(Default, Serialize)]
pub struct Verified {
    pub holding: Vec<usize>,
    pub regressed: Vec<Regression>,
    /// Passing features with no evidence, as in a list that is older than mwa.
    pub without_evidence: Vec<usize>,
}

#[derive(Serialize)]
pub struct Regression {
    pub feature: usize,
    #[serde(flatten)]
    pub run: Run,
}

pub struct Features<'a>(pub &'a Project);

impl Features<'_> {
    /// The feature that `mwa loop` chose for this context, else the first that fails.
    pub fn next(list: &List) -> Option<&Feature> {
        let chosen = std::env::var(CHOSEN).ok().and_then(|number| list.get(number.parse().ok()?).ok());
        chosen.or_else(|| list.features.iter().find(|feature| !feature.passes))
    }

    /// Creates the list or appends to it, and returns the new features.
    pub fn add(&self, input: &[u8]) -> Result<Vec<Feature>> {
        let new = list::read_new(input)?;
        let _lock = self.0.lock()?;
        let mut list = List::find(self.0)?.unwrap_or_else(List::empty).with_appended(&new)?;
        self.write(&list, State::load(self.0)?)?;
        Ok(list.features.split_off(list.features.len() - new.len()))
    }

    /// Passes a feature on the PASS of the latest round that named it.
    pub fn pass_by_round(&self, number: usize) -> Guarded<Proof> {
        List::load(self.0)?.get(number)?;
        let _lock = self.0.lock()?;
        let (list, state) = (List::load(self.0)?, State::load(self.0)?);
        let feature = list.get(number)?;
        let claim = state.claims.get(&number).filter(|claim| claim.text == feature.text_hash());
        let round = claim.map(|claim| Round::find(self.0, claim.round)).transpose()?.flatten();
        let lack = match &round {
            Some(round) if round.passed() => {
                let mut proof = Proof::new(feature, &round.packet.folder, round.packet.verify.clone());
                proof.round = Some(round.id);
                return Ok(self.record(&list, number, proof)?);
            }
            Some(round) if round.resolution() == Some(Resolution::Undone) => {
                format!("round {} was undone", round.id)
            }
            Some(round) if round.end.is_none() => format!("round {} has no verdict yet", round.id),
            Some(round) => format!("its latest round, {}, did not pass", round.id),
            None => match Evidence::load(self.0)?.of(feature) {
                Some(proof) if feature.passes => return Ok(proof.clone()),
                _ => "no round has passed for it since it was written or last failed".to_owned(),
            },
        };
        Rule::Evidence.halt(format!(
            "Feature {number} has no evidence: {lack}. Get a PASS for a packet with `Feature: {number}`, or name \
             a command that tests it: `mwa features pass {number} --verify CMD`."
        ))
    }

    /// Passes a feature if `command` succeeds in the project's `folder`.
    pub fn pass_by_command(
        &self,
        number: usize,
        command: &str,
        folder: &str,
        limit: Duration,
    ) -> Guarded<Proof> {
        let proof = Proof::new(List::load(self.0)?.get(number)?, folder, vec![command.to_owned()]);
        if command.trim().is_empty() || cannot_fail(command) {
            return Rule::Evidence.halt(format!(
                "`{}` cannot fail, so it proves nothing. Name a command that fails while feature {number} does not work.",
                one_line(command, 200)
            ));
        }
        let run = self.run(folder, command, limit)?;
        if !run.passed() {
            return Rule::Evidence.halt(format!("Feature {number} gets no pass from this run.\n{run}"));
        }
        Ok(self.pass_on(number, proof)?)
    }

    fn pass_on(&self, number: usize, proof: Proof) -> Result<Proof> {
        let _lock = self.0.lock()?;
        self.record(&List::load(self.0)?, number, proof)
    }

    fn record(&self, list: &List, number: usize, proof: Proof) -> Result<Proof> {
        let (mut evidence, state) = (Evidence::load(self.0)?, State::load(self.0)?);
        // The evidence comes first, so that a kill cannot leave a pass without it.
        evidence.features.insert(number, proof.clone());
        evidence.save(self.0)?;
        self.write(&list.with_passes(&[number], true)?, state)?;
        Ok(proof)
    }

    /// Turns features to failing. Nothing that passed for them until now is evidence any more.
    pub fn fail(&self, numbers: &[usize]) -> Result<()> {
        List::load(self.0)?.with_passes(numbers, false)?;
        let _lock = self.0.lock()?;
        let (mut evidence, mut state) = (Evidence::load(self.0)?, State::load(self.0)?);
        state.claims.retain(|number, _| !numbers.contains(number));
        self.write(&List::load(self.0)?.with_passes(numbers, false)?, state)?;
        let mut withdrawn = false;
        for (_, proof) in evidence.features.iter_mut().filter(|(number, _)| numbers.contains(number)) {
            (proof.withdrawn, withdrawn) = (true, true);
        }
        if withdrawn { evidence.save(self.0) } else { Ok(()) }
    }

    /// Reruns each distinct recorded command once, and turns regressions back to failing.
    pub fn verify(&self, limit: Duration) -> Result<Verified> {
        self.verify_with(&[], |folder, command| self.run(folder, command, limit))
    }

    /// As [`Self::verify`]. The failing features in `fixed` pass again if their last commands hold.
    pub fn verify_with(
        &self,
        fixed: &[usize],
        mut run: impl FnMut(&str, &str) -> Result<Run>,
    ) -> Result<Verified> {
        let (list, evidence) = (List::load(self.0)?, Evidence::load(self.0)?);
        let (mut verified, mut runs) = (Verified::default(), BTreeMap::new());
        let mut failure = |proof: &Proof| -> Result<Option<Run>> {
            for command in &proof.commands {
                let ran = match runs.entry((proof.folder.clone(), command.clone())) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(run(&proof.folder, command)?),
                };
                if !ran.passed() {
                    return Ok(Some(ran.clone()));
                }
            }
            Ok(None)
        };
        for feature in list.features.iter().filter(|feature| feature.passes) {
            match evidence.of(feature).map(&mut failure).transpose()? {
                None => verified.without_evidence.push(feature.number),
                Some(None) => verified.holding.push(feature.number),
                Some(Some(run)) => verified.regressed.push(Regression { feature: feature.number, run }),
            }
        }
        if !verified.regressed.is_empty() {
            self.fail(&verified.regressed.iter().map(|regression| regression.feature).collect::<Vec<_>>())?;
        }
        for feature in
            list.features.iter().filter(|feature| !feature.passes && fixed.contains(&feature.number))
        {
            if let Some(proof) = evidence.last_of(feature)
                && failure(proof)?.is_none()
            {
                self.pass_on(feature.number, Proof { withdrawn: false, ..proof.clone() })?;
            }
        }
        Ok(verified)
    }

    /// Runs a command in the project's `folder`.
    pub fn run(&self, folder: &str, command: &str, limit: Duration) -> Result<Run> {
        let (mut run, path) = (Run::not_run(command), self.0.root().join(folder));
        if !path.is_dir() {
            run.output = format!("its folder, {folder}, is gone");
            return Ok(run);
        }
        let ran = process::run_shell(command, &path, limit)?;
        run.state = if ran.exit.is_some() { RunState::Ran } else { RunState::TimedOut };
        Ok(Run { exit: ran.exit, output: ran.output, ..run })
    }

    /// Opens a round, which becomes the latest for the feature that its packet names.
    pub fn open_round(engine: &Engine, request: &Request) -> Guarded<Round> {
        let (features, mut draft) = (Features(&engine.project), engine.draft(request)?);
        let feature = features.named(draft.accepted.packet.feature)?;
        draft.in_loop = std::env::var_os(CHOSEN).is_some();
        let round = engine.open(request, draft)?;
        let _lock = engine.project.lock()?;
        features.claim(&round, feature.as_ref())?;
        Ok(round)
    }

    /// Refuses a packet's `Feature` that an existing list lacks.
    fn named(&self, number: Option<usize>) -> Ruling<Option<Feature>> {
        let Some(number) = number else { return Ok(None) };
        let found =
            List::find(self.0).and_then(|list| list.map(|list| list.get(number).cloned()).transpose());
        found.map_err(|error| {
            Rule::Evidence.refusal(format!(
                "The packet names `Feature: {number}`, but {error:#}. Fix that, or leave the line out."
            ))
        })
    }

    /// A round has opened. It supersedes its task's earlier attempts, and earlier rounds for its
    /// feature. The caller holds the lock.
    fn claim(&self, round: &Round, feature: Option<&Feature>) -> Result<()> {
        let mut state = State::load(self.0)?;
        if feature.is_none() && state.claims.values().all(|claim| claim.task != round.task) {
            return Ok(());
        }
        state.claims.retain(|_, claim| claim.task != round.task);
        let claim =
            |feature: &Feature| Claim { task: round.task, round: round.id, text: feature.text_hash() };
        state.claims.extend(feature.map(|feature| (feature.number, claim(feature))));
        state.save(self.0)
    }

    fn write(&self, list: &List, state: State) -> Result<()> {
        let (path, bytes) = (List::path(self.0), list.text().as_bytes());
        if files::read_optional(&path)?.is_some_and(|found| found == bytes) {
            return state.save(self.0);
        }
        state.save(self.0)?;
        committed::write(self.0, &path, bytes)
    }
}
