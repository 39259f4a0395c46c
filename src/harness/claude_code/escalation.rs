//! How the third attempt gets its stronger worker.
//!
//! A hook can give the `Agent` tool only a model's alias and a known effort. Anything else needs an agent
//! file of its own, which the hook then selects.

use serde_json::{Map, Value};

use crate::rules::settings::{Agent, Escalation, escalated};

pub const ALIASES: [&str; 4] = ["haiku", "sonnet", "opus", "fable"];
const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

/// The agent that stands in for `worker`, where one is needed.
pub fn stand_in(worker: &str, escalation: &Escalation) -> Option<String> {
    let is_among =
        |value: &Option<String>, known: &[&str]| value.as_deref().is_none_or(|value| known.contains(&value));
    let fits_the_tool = is_among(&escalation.model, &ALIASES) && is_among(&escalation.effort, &EFFORTS);
    (!fits_the_tool).then(|| escalated(worker))
}

/// Gives the call a person's own model and effort, as far as the tool takes them. `mwa run` gives the rest.
pub fn apply_own(input: &mut Map<String, Value>, own: &Agent) {
    for (key, value, known) in [("model", &own.model, &ALIASES[..]), ("effort", &own.effort, &EFFORTS)] {
        let value = value.as_deref().filter(|value| known.contains(value));
        input.extend(value.map(|value| (key.to_owned(), value.into())));
    }
}

/// Turns the `Agent` tool's input for `worker` into that for the stronger one.
pub fn apply(input: &mut Map<String, Value>, worker: &str, escalation: &Escalation) {
    let arguments = match stand_in(worker, escalation) {
        Some(agent) => {
            input.retain(|key, _| key != "model" && key != "effort");
            vec![("subagent_type", Some(agent))]
        }
        None => vec![("model", escalation.model.clone()), ("effort", escalation.effort.clone())],
    };
    input.extend(arguments.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.into()))));
}
