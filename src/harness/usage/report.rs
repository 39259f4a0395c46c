//! From sums to money: prices, the estimate on the manager's model, and the wrong-model warning.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use super::{Account, Amount, Meter, Tally, Tokens};
use crate::harness::install::Installed;
use crate::harness::setup::{BINARY_BY_NAME, Level, Setup};
use crate::harness::{Harness, catalog, nearest_config};
use crate::rules::settings::{Kind, Settings};
use crate::source::Source;
use crate::source::config::{Choices, Price};
use crate::store::Project;
use crate::sys::text::one_line;

type Prices = BTreeMap<String, Price>;

#[derive(Serialize)]
pub struct Line {
    pub harness: &'static str,
    pub role: String,
    pub model: String,
    #[serde(flatten)]
    pub amount: Amount,
    #[serde(skip)]
    is_manager: bool,
}

/// What the pair used in one project, on one harness.
pub struct Report {
    /// Managers first.
    pub lines: Vec<Line>,
    /// The part of them that went to workers' second and third attempts.
    pub retries: Amount,
    pub warnings: Vec<String>,
    pub other_sessions: u64,
    pub skipped_rows: u64,
    meter: &'static dyn Meter,
    prices: Prices,
}

impl Report {
    pub fn read(harness: &'static dyn Harness, project: &Project, since: Option<Timestamp>) -> Result<Self> {
        let meter = meter_of(harness)?;
        let prices = nearest_config(project)?.prices;
        let installed = Installed::find(harness, project)?;
        let settings = settings(harness, installed.as_ref())?;
        let mut tally = Tally::new(harness, project, &settings, since.unwrap_or(Timestamp::UNIX_EPOCH));
        meter.read(&mut tally)?;

        let (mut sums, mut retries, mut warnings) = (BTreeMap::new(), Amount::default(), Vec::new());
        for (account, mut amount) in tally.sums {
            if let Some(price) = price_of(meter, &prices, &account.model) {
                amount = Amount::new(amount.tokens, Some(amount.tokens.at(price)));
            }
            if account.retry {
                retries += amount;
            }
            if installed.is_some() {
                warnings.extend(wrong_model(harness, meter, &settings, &account));
            }
            *sums.entry((account.role, account.model)).or_default() += amount;
        }
        warnings.dedup();
        let line = |((role, model), amount): ((String, String), Amount)| {
            let is_manager = settings.kind_of(&role) == Some(Kind::Manager);
            Line { harness: harness.name(), role, model, amount, is_manager }
        };
        let mut lines: Vec<_> = sums.into_iter().map(line).collect();
        lines.sort_by_key(|line| !line.is_manager);
        let (other_sessions, skipped_rows) = (tally.other_sessions, tally.skipped_rows);
        Ok(Self { lines, retries, warnings, other_sessions, skipped_rows, meter, prices })
    }

    pub fn total(&self) -> Amount {
        self.lines.iter().map(|line| line.amount).sum()
    }

    /// The model that the managers used most, and what all the tokens would have cost on it.
    pub fn on_managers_model(&self, project: &Project) -> Option<(&str, f64)> {
        let managers = self.lines.iter().filter(|line| line.is_manager);
        let Line { model, amount, .. } = managers.max_by_key(|line| line.amount.tokens.count())?;
        let all: Tokens = self.total().tokens;
        let own = price_of(self.meter, &self.prices, model).copied();
        let cost = match own.or_else(|| self.meter.prices(project).ok()?.remove(model)) {
            Some(price) => all.at(&price),
            None => all.share_of(amount.tokens, amount.whole_cost()?)?,
        };
        Some((model, cost))
    }
}

/// The installed models that have no known price. A budget means nothing unless this is empty.
pub fn unpriced_models(harness: &'static dyn Harness, project: &Project) -> Result<Vec<String>> {
    let meter = meter_of(harness)?;
    let settings = settings(harness, Installed::find(harness, project)?.as_ref())?;
    let mut models = Vec::from_iter(settings.escalation.model.clone());
    for agent in settings.agents.values() {
        match (own_model(agent.model.as_deref()), agent.kind) {
            (Some(model), _) => models.push(model.to_owned()),
            (None, Kind::Manager) => models.push(format!("{}'s default model", harness.name())),
            (None, Kind::Worker) => {}
        }
    }
    models.sort();
    models.dedup();
    let drop_priced = |models: &mut Vec<String>, prices: &Prices| {
        let is_in = |model| prices.keys().any(|key| meter.means(key, model) || meter.means(model, key));
        *models = models.iter().filter(|model| !is_in(model) && !meter.bills(model)).cloned().collect();
    };
    drop_priced(&mut models, &nearest_config(project)?.prices);
    if !models.is_empty() {
        drop_priced(&mut models, &meter.prices(project)?);
    }
    Ok(models)
}

fn meter_of(harness: &dyn Harness) -> Result<&'static dyn Meter> {
    let name = harness.name();
    harness.meter().with_context(|| format!("{name} keeps no usage records; name another harness, or none"))
}

/// Records outlive an install, so without one the built-in roles are looked for.
fn settings(harness: &'static dyn Harness, installed: Option<&Installed>) -> Result<Settings> {
    if let Some(installed) = installed {
        return Ok(installed.record.settings.clone());
    }
    let source = Source::load(None, &catalog())?;
    Ok(Setup::new(harness, &source, &Choices::default(), Level::User, BINARY_BY_NAME.into()).settings)
}

fn own_model(model: Option<&str>) -> Option<&str> {
    model.filter(|model| *model != "inherit")
}

/// The longest name wins, so that a model's id beats its alias.
fn price_of<'a>(meter: &dyn Meter, prices: &'a Prices, id: &str) -> Option<&'a Price> {
    let named = prices.iter().filter(|(name, _)| meter.means(name.trim(), id));
    named.max_by_key(|(name, _)| name.len()).map(|(_, price)| price)
}

fn wrong_model(
    harness: &dyn Harness,
    meter: &dyn Meter,
    settings: &Settings,
    Account { role, model, escalated, .. }: &Account,
) -> Option<String> {
    let worker = settings.agents.get(role).filter(|agent| agent.kind == Kind::Worker)?;
    let escalation = settings.escalation.model.as_deref().filter(|_| *escalated);
    let own = own_model(escalation.or(worker.model.as_deref())).filter(|own| !meter.means(own, model))?;
    Some(format!(
        "`{role}` ran on {}, but its {} is {own}; run `mwa doctor {}`, or use --since if you changed it later",
        one_line(model, 80),
        if escalation.is_some() { "escalation model" } else { "own model" },
        harness.name(),
    ))
}
