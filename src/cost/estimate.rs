//! What the manager would have cost alone. Nobody ran that, so it is a range.

use std::collections::BTreeMap;

use serde::Serialize;

use super::amount::{Amount, dollars};
use super::prices::price_of;
use super::report::{Entry, Report, extrapolated};
use crate::harness::usage::Tokens;
use crate::source::config::Price;
use crate::store::Project;

#[derive(Serialize)]
pub struct Estimate<'a> {
    /// The one that each harness's managers used most.
    pub models: Vec<&'a str>,
    /// Had it written the workers' output, and read nothing twice.
    pub cost_low: f64,
    /// Had it used all the workers' tokens.
    pub cost: f64,
}

/// US dollars, below 0 for a loss.
#[derive(Serialize)]
pub struct Saving {
    pub low: f64,
    pub high: f64,
}

struct Manager<'a> {
    harness: &'static str,
    model: &'a str,
    tokens: u64,
    price: Price,
}

impl<'a> Estimate<'a> {
    /// `None` unless a manager ran, on a model with a known price.
    pub fn of(report: &'a Report, project: &Project) -> Option<Self> {
        let managers = managers(report, project)?;
        let busiest = managers.iter().max_by_key(|manager| manager.tokens)?;
        let models = managers.iter().map(|manager| manager.model).collect();
        let mut estimate = Self { models, cost_low: 0.0, cost: 0.0 };
        for Entry { harness, account, amount: Amount { tokens, .. } } in &report.entries {
            let (pair, least) = match &account.work {
                Some(work) => (work.pair, Tokens { output: tokens.output, ..Tokens::default() }),
                None => (Some(harness.name()), *tokens),
            };
            let manager = managers.iter().find(|manager| Some(manager.harness) == pair).unwrap_or(busiest);
            estimate.cost_low += dollars(least, &manager.price);
            estimate.cost += dollars(*tokens, &manager.price);
        }
        Some(estimate)
    }

    /// `None` unless a worker ran, and each model has a known price.
    pub fn saving(&self, report: &Report) -> Option<Saving> {
        let spent = extrapolated(&report.entries).whole_cost().filter(|_| report.tasks() > 0)?;
        // Sums in another order differ in their last bits, which is no loss.
        let beside = |alone: f64| if (alone - spent).abs() < 1e-9 { 0.0 } else { alone - spent };
        Some(Saving { low: beside(self.cost_low), high: beside(self.cost) })
    }
}

fn managers<'a>(report: &'a Report, project: &Project) -> Option<Vec<Manager<'a>>> {
    let mut used = BTreeMap::<_, BTreeMap<&str, Amount>>::new();
    for entry in report.entries.iter().filter(|entry| entry.account.work.is_none()) {
        *used.entry(entry.harness.name()).or_default().entry(&entry.account.model).or_default() +=
            entry.amount;
    }
    let manager = |(harness, models): (&'static str, BTreeMap<&'a str, Amount>)| {
        let meter = crate::harness::named(harness)?.meter()?;
        let (model, amount) = models.into_iter().max_by_key(|(_, amount)| amount.tokens.count())?;
        let listed = || meter.prices(project.root()).ok()?.remove(model);
        let own = price_of(meter, &report.prices, model).copied();
        let price = own.or_else(listed).or_else(|| amount.implied_price())?;
        Some(Manager { harness, model, tokens: amount.tokens.count(), price })
    };
    used.into_iter().map(manager).collect()
}
