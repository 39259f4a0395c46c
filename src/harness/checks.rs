//! What the checks of every harness share: asking its program, and judging its models.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::finding::Finding;
use super::hook::PROBE;
use super::launch::Launch;
use super::setup::no_saving;
use crate::rules::settings::Settings;
use crate::sys::program::{self, Answer};
use crate::sys::text::nearest;

/// A harness answers within seconds. This only ends a hang.
const PROBE_LIMIT: Duration = Duration::from_secs(60);

/// The fault of a worker that costs what its manager does. `loaded` has the models that the harness will use.
pub(super) fn same_price(launch: &Launch, loaded: &Settings) -> Option<Finding> {
    let problem = format!("the pair costs as much as one model, so nothing is saved: {}", no_saving(loaded)?);
    let install = launch.installed.command();
    Some(Finding::model_fault(
        problem,
        format!("run `{install} --manager-model STRONG --worker-model CHEAP`"),
    ))
}

/// Every model that `loaded` names, once.
pub(super) fn models_of(loaded: &Settings) -> impl Iterator<Item = &str> {
    let models = loaded.agents.values().map(|agent| &agent.model).chain([&loaded.escalation.model]);
    models.flatten().map(String::as_str).collect::<BTreeSet<_>>().into_iter()
}

/// The fault of a model that is not `known`. `listing` is where the user sees those that are.
pub(super) fn unknown_model(launch: &Launch, model: &str, known: &[&str], listing: &str) -> Option<Finding> {
    (!known.contains(&model)).then(|| {
        let near = nearest(model, known.iter().copied()).map(|near| format!(" (the nearest is `{near}`)"));
        let (name, install) = (launch.program.file_name(), launch.installed.command());
        Finding::model_fault(
            format!("`{name}` does not list the model `{model}`{}", near.unwrap_or_default()),
            format!("choose one from {listing}, and give it to `{install}`"),
        )
    })
}

/// What a harness said when it was asked.
pub struct Probe {
    pub answer: Answer,
    /// Whether one of its hooks called mwa.
    pub reached_mwa: bool,
}

impl Probe {
    pub fn run(mut command: Command, question: &str) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR")?;
        let proof = folder.path().join("proof");
        let answer = program::ask(command.env(PROBE, &proof), question, PROBE_LIMIT)?;
        Ok(Self { answer, reached_mwa: proof.exists() })
    }

    pub fn json(&self) -> Option<serde_json::Value> {
        serde_json::from_str(&self.answer.stdout).ok()
    }

    /// The fault of a harness that did not answer, in its own words.
    pub fn failure(&self, launch: &Launch) -> Finding {
        let (name, Answer { exit, stdout, stderr }) = (launch.program.file_name(), &self.answer);
        let words = anstream::adapter::strip_str(if stderr.trim().is_empty() { stdout } else { stderr });
        let problem = match exit {
            Some(exit) => format!("`{name}` did not answer (exit {exit}): {words}"),
            None => format!("`{name}` gave no answer within {} seconds", PROBE_LIMIT.as_secs()),
        };
        Finding::fault(problem, format!("start `{name}` by itself, and fix what stops it"))
    }
}
