//! What the loop says when it ends, to someone who has slept through it.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::display::{self, Remarks};
use crate::autopilot::{Loop, Stop};
use crate::cli::cost::dollars;
use crate::cli::output::{self, BAD};
use crate::features::evidence::{Evidence, Proof};
use crate::features::list::{Feature, List};
use crate::store::Project;
use crate::store::ledger::{Item, Ledger};
use crate::sys::text::one_line;

const FEATURE_LINES: usize = 20;
const LEDGER_LINES: usize = 5;

pub struct Account<'a> {
    pub project: &'a Project,
    pub work: &'a Loop<'a>,
    /// When this run began.
    pub since: Timestamp,
    pub sessions: u32,
    pub cost: Option<f64>,
    pub waited: Duration,
    pub remarks: Remarks,
    pub stop: Option<Stop>,
}

impl Account<'_> {
    pub fn print(&self) -> Result<()> {
        let (list, evidence, ledger) = self.read()?;
        let (passing, total, cost) =
            (list.passing(), list.features.len(), self.cost.map_or("unknown".into(), dollars));
        let waited = SignedDuration::from_secs(self.seconds_waited().cast_signed());
        let waited =
            if waited.is_zero() { String::new() } else { format!(" Waited for the provider: {waited:#}.") };
        output::result(format_args!(
            "{passing} of {total} features pass. Contexts: {}. Cost: {cost}.{waited}",
            self.sessions
        ));

        let passed = self.passed(&list, &evidence).into_iter().map(|(feature, proof)| {
            let round = proof.round.map(|round| format!(" (round {round})")).unwrap_or_default();
            let (label, commands) =
                (one_line(&feature.label(), 60), one_line(&proof.commands.join(" && "), 100));
            format!("{}. {label}: `{commands}`{round}", feature.number)
        });
        section("Passed in this run:", passed.collect(), FEATURE_LINES, Evidence::PATH);
        self.remarks.flaky.iter().map(display::flaky).for_each(output::result);
        self.remarks.unchecked.iter().map(display::unchecked).for_each(output::result);
        self.work.skipped(&list).iter().map(display::skipped).for_each(output::result);
        let waiting =
            list.order().waiting.into_iter().map(|waiting| format!("feature {} {waiting}", waiting.feature));
        section("Not ready:", waiting.collect(), FEATURE_LINES, "`mwa features list`");
        let items = ledger.iter().rev().map(|item| one_line(&item.to_string(), 150));
        section("Open in the ledger, for you to resolve:", items.collect(), LEDGER_LINES, "`mwa ledger`");
        if let Some(stop) = &self.stop {
            output::result(format_args!("{BAD}The loop stopped:{BAD:#} {stop}"));
        }
        Ok(())
    }

    pub fn print_json(&self) -> Result<()> {
        let (list, evidence, ledger) = self.read()?;
        let passed = self.passed(&list, &evidence).into_iter().map(|(feature, proof)| {
            json!({"feature": feature.number, "description": feature.label(), "commands": proof.commands, "round": proof.round})
        });
        let waiting = list
            .order()
            .waiting
            .into_iter()
            .map(|waiting| json!({"feature": waiting.feature, "on": waiting.on}));
        let remarks = |remarks: &BTreeMap<usize, String>| -> Value {
            remarks.iter().map(|(feature, reason)| json!({"feature": feature, "reason": reason})).collect()
        };
        output::json(&json!({
            "passing": list.passing(),
            "total": list.features.len(),
            "sessions": self.sessions,
            "cost": self.cost,
            "seconds_waited": self.seconds_waited(),
            "stopped": self.stop.as_ref().map(|stop| stop.0),
            "reason": self.stop.as_ref().map(|stop| &stop.1),
            "passed": passed.collect::<Value>(),
            "flaky": remarks(&self.remarks.flaky),
            "unchecked": remarks(&self.remarks.unchecked),
            "skipped": self.work.skipped(&list),
            "waiting": waiting.collect::<Value>(),
            "ledger": ledger,
        }));
        Ok(())
    }

    /// The ledger's open items come last.
    fn read(&self) -> Result<(List, Evidence, Vec<Item>)> {
        let (list, evidence) =
            (List::find(self.project)?.unwrap_or_else(List::empty), Evidence::load(self.project)?);
        let unproven =
            list.features.iter().filter(|feature| feature.passes && evidence.of(feature).is_none()).count();
        if unproven > 0 {
            output::warning(format_args!(
                "{unproven} of the passes are older than the loop and have no evidence; `mwa features verify` names them"
            ));
        }
        let mut items = Ledger::load(self.project)?.items();
        items.retain(|item| !item.resolved);
        Ok((list, evidence, items))
    }

    fn passed<'l>(&self, list: &'l List, evidence: &'l Evidence) -> Vec<(&'l Feature, &'l Proof)> {
        let proofs = list.features.iter().filter_map(|feature| Some((feature, evidence.of(feature)?)));
        proofs.filter(|(feature, proof)| feature.passes && proof.at >= Some(self.since)).collect()
    }

    fn seconds_waited(&self) -> u64 {
        self.waited.as_secs_f64().round() as u64
    }
}

fn section(heading: &str, lines: Vec<String>, most: usize, place_of_all: &str) {
    if !lines.is_empty() {
        output::result(heading);
    }
    lines.iter().take(most).for_each(|line| output::result(format_args!("  {line}")));
    if lines.len() > most {
        output::result(format_args!("  and {} more; see {place_of_all}", lines.len() - most));
    }
}
