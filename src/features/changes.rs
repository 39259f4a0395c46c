//! Every change that `mwa features` makes, to the list and its evidence together.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::{Timestamp, Unit};
use serde::{Deserialize, Serialize};

use super::append::New;
use super::environment::Environment;
use super::evidence::{Evidence, Proof};
use super::list::{Feature, List, Words};
use crate::round::{Engine, Request};
use crate::rules::commands::{cannot_fail, hides_failure, strict};
use crate::rules::verdict::{self, Run};
use crate::rules::{Guarded, Rule, Ruling, secrets};
use crate::store::round::{Resolution, Round};
use crate::store::stored::{self, Stored};
use crate::store::{Project, committed};
use crate::sys::files;
use crate::sys::text::one_line;

/// Set by `mwa loop`: the number of the feature that this context is for.
pub const CHOSEN: &str = "MWA_LOOP_FEATURE";

/// `features.json`, in the state folder.
#[derive(Default, Serialize, Deserialize)]
struct State {
    /// The latest round for each feature, so that finding it costs the same after any number of rounds.
    claims: BTreeMap<usize, Claim>,
    #[serde(default)]
    words: Words,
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
        stored::save_privately(&project.state("features.json"), self)
    }
}

/// Why a feature turns to failing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Withdrawal {
    Asked,
    Regressed,
}

pub struct Features<'a>(pub &'a Project);

impl Features<'_> {
    /// The feature that `mwa loop` chose for this context, else the first that is ready.
    pub fn next(list: &List) -> Option<&Feature> {
        let chosen = std::env::var(CHOSEN).ok().and_then(|number| list.get(number.parse().ok()?).ok());
        chosen.or_else(|| list.order().ready.first().copied())
    }

    /// Creates the list or appends to it, and returns the new features.
    pub fn add(&self, input: &[u8]) -> Result<Vec<Feature>> {
        let new = New::read_all(input)?;
        let _lock = self.0.lock()?;
        let state = State::load(self.0)?;
        let mut list = match List::find(self.0)? {
            Some(list) => list.recalling(&state.words).with_appended(&new)?,
            None => List::start(self.0, &new)?,
        };
        self.write(&list, state)?;
        Ok(list.features.split_off(list.features.len() - new.len()))
    }

    /// Passes a feature on the PASS of the latest round that named it.
    pub fn pass_by_round(engine: &Engine, number: usize) -> Guarded<Proof> {
        let project = &engine.project;
        List::load(project)?.get(number)?;
        let _lock = project.lock()?;
        let (list, state) = (List::load(project)?, State::load(project)?);
        let feature = list.get(number)?;
        let claim = state.claims.get(&number).filter(|claim| feature.has_hash(&claim.text));
        let round = claim.map(|claim| Round::find(project, claim.round)).transpose()?.flatten();
        let lack = match &round {
            Some(round) if round.passed() => {
                if let Some(paths) = verdict::paths(engine.changed_since(round)?) {
                    return Rule::Evidence.halt(format!(
                        "Feature {number} has no evidence: {paths} changed after round {0} passed. Run \
                         `mwa round verify {0}` and pass it again, or `mwa features pass {number} --verify CMD`.",
                        round.id
                    ));
                }
                let proof = proof_of(feature, &round.packet.folder, &round.packet.verify)?;
                return Ok(Features(project).record_new(number, Proof { round: Some(round.id), ..proof })?);
            }
            Some(round) if round.resolution() == Some(Resolution::Undone) => {
                format!("round {} was undone", round.id)
            }
            Some(round) if round.end.is_none() => format!("round {} has no verdict yet", round.id),
            Some(round) => format!("its latest round, {}, did not pass", round.id),
            None => match Evidence::load(project)?.of(feature) {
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
        engine: &Engine,
        number: usize,
        command: &str,
        folder: &str,
        limit: Duration,
    ) -> Guarded<Proof> {
        let project = &engine.project;
        let proof = proof_of(List::load(project)?.get(number)?, folder, &[command.to_owned()])?;
        let recorded = &proof.commands[0];
        if command.trim().is_empty() || cannot_fail(&strict(command)) {
            return Rule::Evidence.halt(format!(
                "`{}` cannot fail, so it proves nothing. Name a command that fails while feature {number} does not work.",
                one_line(recorded, 200)
            ));
        }
        if let Some(refusal) = hides_failure(recorded) {
            return Err(refusal.into());
        }
        if let Some((path, round)) = engine.weakened_in_tree()? {
            return Rule::Evidence.halt(format!(
                "Feature {number} gets no pass while {} is as round {round} weakened it. Have the test put back, or \
                 run `mwa round undo {round}`; `mwa round show {round}` says what else clears it.",
                one_line(&path, 200)
            ));
        }
        let run = Run { command: recorded.clone(), ..engine.run_command(folder, command, limit, &[])? };
        if !run.proves() {
            let cause =
                run.tally.no_test_ran().map(|cause| format!(": no test ran ({cause})")).unwrap_or_default();
            return Rule::Evidence
                .halt(format!("Feature {number} gets no pass from this run{cause}.\n{run}"));
        }
        let _lock = project.lock()?;
        Ok(Features(project).record_new(number, proof)?)
    }

    /// Its commands have passed in this process's environment, or in that of the session that started it.
    fn record_new(&self, number: usize, proof: Proof) -> Result<Proof> {
        Environment::current().save(self.0, number, &proof)?;
        self.record(number, proof)
    }

    /// The caller holds the lock.
    pub(super) fn record(&self, number: usize, proof: Proof) -> Result<Proof> {
        let (mut evidence, state) = (Evidence::load(self.0)?, State::load(self.0)?);
        let list = List::load(self.0)?.recalling(&state.words).with_passing(&[number])?;
        // Recording the same again leaves nothing to commit.
        let same =
            evidence.features.get(&number).filter(|old| **old == Proof { at: old.at, ..proof.clone() });
        let proof = match same {
            Some(same) => same.clone(),
            None => Proof { at: Some(Timestamp::now().round(Unit::Millisecond)?), ..proof },
        };
        // The evidence comes first, so that a kill cannot leave a pass without it.
        evidence.features.insert(number, proof.clone());
        evidence.save(self.0)?;
        self.write(&list, state)?;
        Ok(proof)
    }

    /// Turns features to failing. Nothing that passed for them until now is evidence any more.
    pub fn fail(&self, numbers: &[usize]) -> Result<()> {
        self.withdraw(numbers, Withdrawal::Asked)
    }

    pub(super) fn withdraw(&self, numbers: &[usize], why: Withdrawal) -> Result<()> {
        // A mistake must not leave a state folder behind, as the lock would.
        let list = List::load(self.0)?;
        numbers.iter().try_for_each(|number| list.get(*number).map(drop))?;
        let _lock = self.0.lock()?;
        let (mut evidence, mut state) = (Evidence::load(self.0)?, State::load(self.0)?);
        state.claims.retain(|number, _| !numbers.contains(number));
        self.write(&List::load(self.0)?.recalling(&state.words).with_failing(numbers)?, state)?;
        let mut withdrawn = false;
        for (_, proof) in evidence.features.iter_mut().filter(|(number, _)| numbers.contains(number)) {
            (proof.withdrawn, proof.regressed, withdrawn) = (true, why == Withdrawal::Regressed, true);
        }
        if withdrawn { evidence.save(self.0) } else { Ok(()) }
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
        State { words: list.words.clone(), ..state }.save(self.0)?;
        if files::read_optional(&path)?.is_some_and(|found| found == bytes) {
            return Ok(());
        }
        committed::write(self.0, &path, bytes)
    }
}

/// The commands as they may be committed, with the names of the variables that they take from outside.
fn proof_of(feature: &Feature, folder: &str, commands: &[String]) -> Ruling<Proof> {
    let mut proof = Proof::new(feature, folder, Vec::new());
    for command in commands {
        let refusal =
            |fix| Rule::Evidence.refusal(format!("Feature {} gets no pass: {fix}.", feature.number));
        let stripped = secrets::by_name(command).map_err(refusal)?;
        proof.variables.extend(stripped.variables);
        proof.variables.extend(Environment::current().expanded_by(command));
        proof.commands.push(stripped.command);
    }
    Ok(proof)
}
