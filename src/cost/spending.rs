//! The money that a run has spent, cheap enough to ask for every few seconds.

use anyhow::Result;
use jiff::Timestamp;

use super::prices::{self, is_listed, meter_of, own_model};
use super::report::{Entry, Report, extrapolated};
use super::rounds::Rounds;
use crate::harness::provider_fault::ProviderFault;
use crate::harness::worker_fault;
use crate::harness::{Harness, nearest_config};
use crate::rules::settings::Kind;
use crate::store::Project;

/// It starts no program, and opens only the records and rounds that were written in the current context.
pub struct Spending<'a> {
    harness: &'static dyn Harness,
    project: &'a Project,
    since: Timestamp,
    /// The contexts that have ended.
    earlier: Vec<Entry>,
}

#[derive(Debug)]
pub struct Spent {
    /// Tokens that have no figure yet count at the rate that their model had earlier in the run.
    pub dollars: f64,
    pub tokens: u64,
    /// The tokens that `dollars` leaves out.
    pub unpriced_tokens: u64,
    /// Why a worker's records in another harness may be missing from the sum.
    pub left_out: Vec<String>,
    /// When a model last answered in this context. A harness may print nothing while it works.
    pub last_response: Option<Timestamp>,
    /// What the provider last said to the manager or a worker of this context in place of an answer. A
    /// harness's output does not show a worker's.
    pub fault: Option<ProviderFault>,
}

impl<'a> Spending<'a> {
    /// Counts the managers of `harness`, and their workers in any harness.
    pub fn since(since: Timestamp, harness: &'static dyn Harness, project: &'a Project) -> Self {
        Self { harness, project, since, earlier: Vec::new() }
    }

    pub fn so_far(&self) -> Result<Spent> {
        Ok(self.with(&self.current()?))
    }

    /// The same, once a context's harness has exited. Its records are not read again.
    pub fn end_context(&mut self) -> Result<Spent> {
        let mut current = self.current()?;
        let spent = self.with(&current);
        if current.left_out.is_empty() {
            self.earlier.append(&mut current.entries);
            self.since = Timestamp::now();
        }
        Ok(spent)
    }

    /// The harness's flags that keep a headless context within `dollars`, where `so_far` cannot see its money
    /// until it has ended. None if `mwa.toml` prices the manager, since that beats the harness's figure.
    pub fn budget_flags(&self, dollars: f64) -> Result<Vec<String>> {
        let (meter, prices) = (meter_of(self.harness)?, nearest_config(self.project)?.prices);
        let settings = prices::settings(self.harness, self.project)?;
        let mut managers = settings.agents.values().filter(|agent| agent.kind == Kind::Manager);
        let is_seen =
            managers.all(|agent| own_model(agent).is_some_and(|own| is_listed(meter, &prices, own)));
        Ok(if is_seen { Vec::new() } else { meter.budget_flags(dollars) })
    }

    fn current(&self) -> Result<Report> {
        Report::of_pair(self.harness, self.project, &Rounds::load(self.project, self.since), self.since)
    }

    fn with(&self, current: &Report) -> Spent {
        let total = extrapolated(self.earlier.iter().chain(&current.entries));
        Spent {
            dollars: total.cost.unwrap_or(0.0),
            tokens: total.tokens.count(),
            unpriced_tokens: total.unpriced_tokens,
            left_out: current.left_out.clone(),
            last_response: current.total().latest,
            fault: current.fault().or_else(|| worker_fault::since(self.project, self.since)),
        }
    }
}
