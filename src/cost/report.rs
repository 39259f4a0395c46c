//! What the pair used in one project, over all its harnesses.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::amount::{Amount, dollars};
use super::prices::{self, Prices, meter_of, own_model, price_of};
use super::rounds::Rounds;
use super::tally::{Account, Failure, Tally, Work};
use crate::harness::provider_fault::ProviderFault;
use crate::harness::{self, Harness, nearest_config};
use crate::rules::settings::Settings;
use crate::store::Project;
use crate::sys::text::one_line;

#[derive(Serialize)]
pub struct Line<'a> {
    pub harness: &'static str,
    pub role: &'a str,
    pub model: &'a str,
    #[serde(flatten)]
    pub amount: Amount,
}

pub(super) struct Entry {
    pub harness: &'static dyn Harness,
    pub account: Account,
    pub amount: Amount,
}

pub struct Report {
    pub(super) entries: Vec<Entry>,
    failures: Vec<Failure>,
    /// From `mwa.toml`.
    pub(super) prices: Prices,
    /// For each harness whose records could not be read, the cause.
    pub left_out: Vec<String>,
    /// This project's sessions in which none of mwa's roles spoke.
    pub other_sessions: u64,
    pub skipped_rows: u64,
}

impl Report {
    /// Every harness.
    pub fn read_all(project: &Project, since: Option<Timestamp>) -> Result<Self> {
        let rounds = Rounds::load(project, Timestamp::MIN);
        let mut report = Self::empty(project, &rounds)?;
        for harness in metered() {
            let added = report.add(harness, project, &rounds, since.unwrap_or(Timestamp::UNIX_EPOCH));
            report.left_out.extend(added.err().map(|error| left_out(harness, &error)));
        }
        Ok(report)
    }

    /// One harness, and its managers' workers in the others.
    pub fn read(harness: &'static dyn Harness, project: &Project, since: Option<Timestamp>) -> Result<Self> {
        let rounds = Rounds::load(project, Timestamp::MIN);
        Self::of_pair(harness, project, &rounds, since.unwrap_or(Timestamp::UNIX_EPOCH))
    }

    pub(super) fn of_pair(
        harness: &'static dyn Harness,
        project: &Project,
        rounds: &Rounds,
        since: Timestamp,
    ) -> Result<Self> {
        let mut report = Self::empty(project, rounds)?;
        report.add(harness, project, rounds, since)?;
        let workers = prices::settings(harness, project)?.worker_harness;
        for other in metered().filter(|other| other.name() != harness.name()) {
            // A worker that is not found yet may be one of an earlier install.
            let found: HashSet<_> = report.work().map(|(work, _)| work.thread.as_str()).collect();
            let is_complete = rounds.threads_since(since).all(|thread| found.contains(thread));
            if is_complete && workers.as_deref() != Some(other.name()) {
                continue;
            }
            let mut theirs = Self::empty(project, rounds)?;
            let added = theirs.add(other, project, rounds, since);
            report.left_out.extend(added.err().map(|error| left_out(other, &error)));
            let is_ours = |work: &Work| work.pair.is_none_or(|pair| pair == harness.name());
            let is_ours = |account: &Account| account.work.as_ref().is_some_and(is_ours);
            report.entries.extend(theirs.entries.into_iter().filter(|entry| is_ours(&entry.account)));
            report.failures.extend(theirs.failures.into_iter().filter(|failure| is_ours(&failure.account)));
        }
        Ok(report)
    }

    fn empty(project: &Project, rounds: &Rounds) -> Result<Self> {
        let (prices, skipped_rows) = (nearest_config(project)?.prices, rounds.unreadable);
        Ok(Self {
            entries: Vec::new(),
            failures: Vec::new(),
            prices,
            left_out: Vec::new(),
            other_sessions: 0,
            skipped_rows,
        })
    }

    fn add(
        &mut self,
        harness: &'static dyn Harness,
        project: &Project,
        rounds: &Rounds,
        since: Timestamp,
    ) -> Result<()> {
        let (meter, settings) = (meter_of(harness)?, prices::settings(harness, project)?);
        let tally = Tally::read(harness, project, &settings, rounds, since)?;
        self.failures.extend(tally.failures);
        self.skipped_rows += tally.skipped_rows;
        self.other_sessions += tally.sessions.values().filter(|sums| sums.is_empty()).count() as u64;
        // Matching a name may read the harness's settings, so it is done once for each model.
        let mut known = HashMap::new();
        for (account, mut amount) in tally.sessions.into_values().flatten() {
            let price = known.entry(account.model.clone());
            if let Some(price) = price.or_insert_with_key(|model| price_of(meter, &self.prices, model)) {
                amount = amount.costing(Some(dollars(amount.tokens, price)));
            }
            self.entries.push(Entry { harness, account, amount });
        }
        Ok(())
    }

    fn work(&self) -> impl Iterator<Item = (&Work, &Entry)> {
        self.entries.iter().filter_map(|entry| Some((entry.account.work.as_ref()?, entry)))
    }

    /// Managers first.
    pub fn lines(&self) -> Vec<Line<'_>> {
        let mut sums = BTreeMap::<_, Amount>::new();
        for Entry { harness, account: Account { role, model, work }, amount } in &self.entries {
            *sums.entry((work.is_some(), harness.name(), role, model)).or_default() += *amount;
        }
        sums.into_iter()
            .map(|((_, harness, role, model), amount)| Line { harness, role, model, amount })
            .collect()
    }

    pub fn total(&self) -> Amount {
        self.entries.iter().map(|entry| entry.amount).sum()
    }

    /// What went to workers' second and third attempts.
    pub fn retries(&self) -> Amount {
        self.work().filter(|(work, _)| work.retry).map(|(_, entry)| entry.amount).sum()
    }

    pub fn manager_requests(&self) -> u64 {
        let managers = self.entries.iter().filter(|entry| entry.account.work.is_none());
        managers.map(|entry| entry.amount.requests).sum()
    }

    /// Those that a worker answered on. Without the guard's rounds, each of its threads is one.
    pub fn tasks(&self) -> u64 {
        let tasks: HashSet<_> = self.work().map(|(work, _)| work.task.ok_or(&work.thread)).collect();
        tasks.len() as u64
    }

    /// The provider's latest fault, unless a later request of the same role was answered.
    pub fn fault(&self) -> Option<ProviderFault> {
        let lasts = |failure: &&Failure| {
            let mut same = self.entries.iter().filter(|entry| entry.account.role == failure.account.role);
            same.all(|entry| entry.amount.latest <= Some(failure.time))
        };
        let failure = self.failures.iter().filter(lasts).max_by_key(|failure| failure.time)?;
        Some(failure.fault.clone().at(Timestamp::now()))
    }

    /// A warning for each worker that ran on a model other than the installed one.
    pub fn wrong_models(&self, project: &Project) -> Vec<String> {
        let mut warnings = Vec::new();
        for pair in metered() {
            let Ok(Some(settings)) = prices::installed_settings(pair, project) else { continue };
            let ours = self.work().filter(|(work, entry)| match work.pair {
                Some(known) => known == pair.name(),
                None => settings.worker_harness.as_deref() == Some(entry.harness.name()),
            });
            let wrong = ours.filter_map(|(work, entry)| wrong_model(pair, &settings, work, entry));
            warnings.extend(wrong.collect::<BTreeSet<_>>());
        }
        warnings
    }
}

/// The sum, with each model's unpriced tokens at the rate of its priced ones. A harness may give no figure
/// for a session that still runs or was killed.
pub(super) fn extrapolated<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Amount {
    let mut models = BTreeMap::<_, Amount>::new();
    for entry in entries {
        *models.entry((entry.harness.name(), &entry.account.model)).or_default() += entry.amount;
    }
    models.into_values().map(Amount::extrapolated).sum()
}

fn metered() -> impl Iterator<Item = &'static dyn Harness> {
    harness::ALL.iter().copied().filter(|harness| harness.meter().is_some())
}

fn left_out(harness: &dyn Harness, error: &anyhow::Error) -> String {
    format!("{} is left out: {error:#}", harness.name())
}

fn wrong_model(pair: &dyn Harness, settings: &Settings, work: &Work, entry: &Entry) -> Option<String> {
    let (meter, Account { role, model, .. }) = (entry.harness.meter()?, &entry.account);
    let escalation = settings.escalation.model.as_deref().filter(|_| work.escalated);
    let own = escalation.or(own_model(settings.agents.get(role)?)).filter(|own| *own != "inherit")?;
    (!meter.means(own, model)).then(|| {
        format!(
            "`{role}` ran on {}, but its {} is {own}; run `mwa doctor {}`, or use --since if you changed it later",
            one_line(model, 80),
            if escalation.is_some() { "escalation model" } else { "own model" },
            pair.name(),
        )
    })
}
