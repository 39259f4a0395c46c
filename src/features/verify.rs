//! Running recorded commands again, and telling a regression from a flaky check or a machine's own trouble.

use std::collections::HashMap;
use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::changes::{Features, Withdrawal};
use super::environment::Environment;
use super::evidence::{Evidence, Proof};
use super::list::List;
use crate::round::Engine;
use crate::rules::commands::{hides_failure, strict};
use crate::rules::report::disarm;
use crate::rules::verdict::Run;
use crate::store::Project;
use crate::sys::git;
use crate::sys::text::one_line;

/// What rerunning the recorded commands showed.
#[derive(Default, Serialize)]
pub struct Verified {
    pub holding: Vec<usize>,
    pub regressed: Vec<Regression>,
    /// Passing features with no evidence, as in a list that is older than mwa.
    pub without_evidence: Vec<usize>,
    /// Those of them whose evidence is there but no longer counts, as after a rewording.
    pub void_evidence: Vec<usize>,
    /// These are among `holding` too.
    pub flaky: Vec<Remark>,
    /// Their commands failed for a cause outside the project, so their passes stay.
    pub unchecked: Vec<Remark>,
    /// Features that had regressed, and pass again.
    pub restored: Vec<usize>,
}

impl Verified {
    /// With nothing checked it holds only for a list whose passes are all older than mwa.
    pub fn holds(&self) -> bool {
        self.regressed.is_empty()
            && self.unchecked.is_empty()
            && (self.void_evidence.is_empty() || !self.holding.is_empty())
    }
}

#[derive(Serialize)]
pub struct Regression {
    pub feature: usize,
    #[serde(flatten)]
    pub run: Run,
}

#[derive(Serialize)]
pub struct Remark {
    pub feature: usize,
    pub reason: String,
}

/// What came of the caller's try at starting the app, after the first command that failed.
pub enum App {
    NotTried,
    Started,
    /// With the cause, which names `init.sh` and its log.
    Failed(String),
}

/// Runs a line in a folder of the project, with these variables, as [`Engine::run_command`] does.
pub type Runner<'a> = dyn FnMut(&str, &str, &[(OsString, OsString)]) -> Result<Run> + 'a;

impl Features<'_> {
    /// Reruns the recorded commands, turns regressions to failing, and brings back those that pass again.
    pub fn verify(engine: &Engine, limit: Duration) -> Result<Verified> {
        let features = Features(&engine.project);
        let mut due: Vec<usize> = features.to_verify()?.into_iter().map(|(number, _)| number).collect();
        // A weakened test would bring back what is still broken.
        if engine.weakened_in_tree()?.is_some() {
            due.clear();
        }
        let run: &mut Runner =
            &mut |folder, line, variables| engine.run_command(folder, line, limit, variables);
        features.rerun(&due, run, &mut || Ok(App::NotTried))
    }

    /// Every proof whose commands [`Self::verify`] would run, with its feature's number.
    pub fn to_verify(&self) -> Result<Vec<(usize, Proof)>> {
        let (list, evidence) = (List::load(self.0)?, Evidence::load(self.0)?);
        let proofs = list.features.iter().filter_map(|feature| {
            let proof = evidence.last_of(feature)?;
            let is_due = if feature.passes { !proof.withdrawn } else { proof.regressed };
            is_due.then(|| (feature.number, proof.clone()))
        });
        Ok(proofs.collect())
    }

    /// Reruns the commands of the passing features, and of the failing ones in `fixed`, which pass again if
    /// they hold. `start_app` is called at most once.
    pub fn rerun(
        &self,
        fixed: &[usize],
        run: &mut Runner,
        start_app: &mut dyn FnMut() -> Result<App>,
    ) -> Result<Verified> {
        let (list, evidence) = (List::load(self.0)?, Evidence::load(self.0)?);
        let (known, mentions) = (HashMap::new(), Mentions { project: self.0, known: HashMap::new() });
        let mut reruns = Reruns { project: self.0, run, start_app, app: None, known, mentions };
        let mut verified = Verified::default();
        for passing in list.features.iter().filter(|feature| feature.passes) {
            let feature = passing.number;
            match evidence.of(passing).map(|proof| reruns.of_proof(feature, proof)).transpose()? {
                None => {
                    verified.without_evidence.push(feature);
                    verified
                        .void_evidence
                        .extend(evidence.features.contains_key(&feature).then_some(feature));
                }
                Some(Finding::Holds) => verified.holding.push(feature),
                Some(Finding::Flaky(reason)) => {
                    verified.holding.push(feature);
                    verified.flaky.push(Remark { feature, reason });
                }
                Some(Finding::Unchecked(reason)) => verified.unchecked.push(Remark { feature, reason }),
                Some(Finding::Fails(run)) => verified.regressed.push(Regression { feature, run }),
            }
        }
        if !verified.regressed.is_empty() {
            let numbers: Vec<usize> =
                verified.regressed.iter().map(|regression| regression.feature).collect();
            self.withdraw(&numbers, Withdrawal::Regressed)?;
        }
        for feature in
            list.features.iter().filter(|feature| !feature.passes && fixed.contains(&feature.number))
        {
            if let Some(proof) = evidence.last_of(feature)
                && matches!(reruns.of_proof(feature.number, proof)?, Finding::Holds)
            {
                let _lock = self.0.lock()?;
                self.record(feature.number, Proof { withdrawn: false, regressed: false, ..proof.clone() })?;
                verified.restored.push(feature.number);
            }
        }
        Ok(verified)
    }
}

#[derive(Clone)]
enum Finding {
    Holds,
    Flaky(String),
    Unchecked(String),
    Fails(Run),
}

struct Reruns<'a, 'r, 's> {
    project: &'a Project,
    run: &'a mut Runner<'r>,
    start_app: &'a mut (dyn FnMut() -> Result<App> + 's),
    app: Option<App>,
    /// By folder and command.
    known: HashMap<(String, String), Vec<(Environment, Finding)>>,
    mentions: Mentions<'a>,
}

impl Reruns<'_, '_, '_> {
    fn of_proof(&mut self, number: usize, proof: &Proof) -> Result<Finding> {
        let (environment, mut finding) = (Environment::load(self.project, number, proof)?, Finding::Holds);
        for command in &proof.commands {
            let key = (proof.folder.clone(), command.clone());
            // Every session has variables of its own, which are no reason to run a whole suite once more.
            let same = self.known.get(&key).into_iter().flatten().find(|(other, _)| {
                !environment.differences(other).any(|name| self.mentions.has(name, command))
            });
            let found = match same {
                Some((_, found)) => found.clone(),
                None => {
                    let found = self.of_command(proof, command, &environment)?;
                    self.known.entry(key).or_default().push((environment.clone(), found.clone()));
                    found
                }
            };
            match found {
                Finding::Holds => {}
                Finding::Flaky(_) => finding = found,
                Finding::Unchecked(_) | Finding::Fails(_) => return Ok(found),
            }
        }
        Ok(finding)
    }

    fn of_command(&mut self, proof: &Proof, command: &str, environment: &Environment) -> Result<Finding> {
        let (line, variables) = (strict(command), environment.variables());
        let shown = disarm(&one_line(command, 200));
        if (self.run)(&proof.folder, &line, &variables)?.proves() {
            let doubt = format!(
                "`{shown}` can hide a failure; record another with `mwa features pass N --verify CMD`"
            );
            return Ok(hides_failure(&line).map_or(Finding::Holds, |_| Finding::Unchecked(doubt)));
        }
        let is_first_failure = self.app.is_none();
        if is_first_failure {
            self.app = Some((self.start_app)()?);
        }
        let run = Run { command: command.to_owned(), ..(self.run)(&proof.folder, &line, &variables)? };
        if run.proves() {
            return Ok(match self.app {
                Some(App::Started) if is_first_failure => Finding::Holds,
                _ => Finding::Flaky(format!("`{shown}` failed, and then passed")),
            });
        }
        let context = format!("{command}\n{}", run.output);
        let unset = proof.variables.iter().find(|name| !environment.provides(name));
        let unset =
            unset.or_else(|| environment.missing_secrets().find(|name| self.mentions.has(name, &context)));
        let changed =
            environment.changed_since().find(|name| *name == "PATH" || self.mentions.has(name, command));
        let cause = if let Some(program) = missing_program(&run) {
            format!("needs `{program}`, which is not on PATH; install it, or put it there")
        } else if let Some(name) = unset {
            format!("passed with {} set, and fails without it; export it", one_line(name, 80))
        } else if let Some(App::Failed(cause)) = &self.app {
            format!("fails, but the app may be down: {cause}")
        } else if let Some(name) = changed
            && (self.run)(&proof.folder, &line, &[])?.proves()
        {
            format!(
                "passes here, but no longer with the variables that it passed with, such as {name}; record it \
                 again with `mwa features pass N --verify CMD`"
            )
        } else {
            return Ok(Finding::Fails(run));
        };
        Ok(Finding::Unchecked(format!("`{shown}` {cause}")))
    }
}

/// Tells the few variables that a project's commands may read from the many that a session has.
struct Mentions<'a> {
    project: &'a Project,
    known: HashMap<String, bool>,
}

impl Mentions<'_> {
    /// Whether `text`, or a file of the project other than prose, has this word.
    fn has(&mut self, name: &str, text: &str) -> bool {
        let Self { project, known } = self;
        let files = if project.tree.in_git { "--untracked" } else { "--no-index" };
        let grep = ["grep", "-qwFI", files, "-e", name, "--", ".", ":!.mwa", ":!*.md"];
        text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name)
            || *known.entry(name.to_owned()).or_insert_with(|| git::ask(project.root(), &grep).is_some())
    }
}

/// As a shell or `env` reports it. A script of the project's that is gone gives 127 too, and is a regression.
fn missing_program(run: &Run) -> Option<String> {
    let named = |line: &str| {
        let by_env = line.strip_suffix(": No such file or directory").filter(|line| line.contains("env: "));
        let before =
            line.strip_suffix(": command not found").or(line.strip_suffix(": not found")).or(by_env)?;
        let program = before.rsplit(": ").next()?.trim_matches(['\'', '‘', '’']);
        (!program.contains('/')).then(|| disarm(&one_line(program, 80)))
    };
    run.output.lines().rev().filter(|_| run.exit == Some(127)).find_map(named)
}
