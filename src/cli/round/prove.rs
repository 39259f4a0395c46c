//! `mwa round prove`.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::views::View;
use crate::cli::outcome::Outcome;
use crate::cli::output;
use crate::round::proof::Proved;

pub fn run(view: &View, id: Option<u64>, limit: Duration) -> Result<Outcome> {
    let id = if id.is_some() { id } else { view.engine.round_being_proved()? };
    let Proved { round, proof, stops_the_round } = view.engine.prove(view.named_or_latest(id)?.id, limit)?;
    if round.end.is_some() {
        return Ok(view.verdict(&round));
    }
    if view.json {
        let mut value = view.to_json(&round);
        value["proof"] = json!(proof);
        output::json(&value);
    } else {
        output::result(format_args!("{}\n{proof}", round.heading()));
        output::result(match stops_the_round {
            true => {
                "next: If the task asks for that change of behaviour, report, and name the tests under ASSUMPTIONS. If not, put them back and fix the code."
            }
            false => "next: Report. After another edit, run the Verify Command and this again.",
        });
    }
    Ok(Outcome::of(!stops_the_round))
}
