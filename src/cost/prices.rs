//! Which models an install uses, and which of them have a price.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::harness::installation::Installation;
use crate::harness::usage::Meter;
use crate::harness::{self, Harness, nearest_config};
use crate::install::{Installed, built_in_settings};
use crate::rules::settings::{Agent, Kind, Settings};
use crate::source::config::Price;
use crate::store::Project;

/// By the model's name.
pub type Prices = BTreeMap<String, Price>;

pub fn meter_of(harness: &dyn Harness) -> Result<&'static dyn Meter> {
    let name = harness.name();
    harness.meter().with_context(|| format!("{name} keeps no usage records; name another harness, or none"))
}

pub fn installed_settings(harness: &'static dyn Harness, project: &Project) -> Result<Option<Settings>> {
    Installed::find(harness, project)?.map(|installed| installed.settings()).transpose()
}

/// Records outlive an install, so without one the built-in roles are looked for.
pub fn settings(harness: &'static dyn Harness, project: &Project) -> Result<Settings> {
    installed_settings(harness, project)?.map_or_else(|| built_in_settings(harness), Ok)
}

pub fn own_model(agent: &Agent) -> Option<&str> {
    agent.model.as_deref().filter(|model| *model != "inherit")
}

/// The longest name wins, so that a model's id beats its alias.
pub fn price_of<'a>(meter: &dyn Meter, prices: &'a Prices, id: &str) -> Option<&'a Price> {
    let named = prices.iter().filter(|(name, _)| meter.means(name.trim(), id));
    named.max_by_key(|(name, _)| name.len()).map(|(_, price)| price)
}

/// `model` is as an install names it, which may be by an alias.
pub fn is_listed(meter: &dyn Meter, prices: &Prices, model: &str) -> bool {
    prices.keys().any(|name| meter.means(name.trim(), model) || meter.means(model, name.trim()))
}

/// The installed models that have no known price. A budget means nothing unless this is empty.
pub fn unpriced_models(managers: &'static dyn Harness, project: &Project) -> Result<Vec<String>> {
    let (settings, prices) = (settings(managers, project)?, nearest_config(project)?.prices);
    let workers = harness::of_workers(&settings).unwrap_or(managers);
    let mut models = Vec::from_iter(settings.escalation.model.clone().map(|model| (workers, model)));
    for agent in settings.agents.values() {
        let harness = if agent.kind == Kind::Manager { managers } else { workers };
        match own_model(agent) {
            Some(model) => models.push((harness, model.to_owned())),
            // A subagent inherits its manager's.
            None if agent.kind == Kind::Worker && settings.worker_harness.is_none() => {}
            None => models.push((harness, format!("{}'s default model", harness.name()))),
        }
    }
    let (mut unpriced, mut lists) = (Vec::new(), BTreeMap::new());
    for (harness, model) in models {
        let meter = meter_of(harness)?;
        if is_listed(meter, &prices, &model) || meter.bills(&model) {
            continue;
        }
        if !lists.contains_key(harness.name()) {
            lists.insert(harness.name(), meter.prices(project.root())?);
        }
        if !is_listed(meter, &lists[harness.name()], &model) {
            unpriced.push(model);
        }
    }
    unpriced.sort();
    unpriced.dedup();
    Ok(unpriced)
}
