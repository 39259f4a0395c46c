//! One harness's responses, summed by whose they are.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use jiff::Timestamp;

use super::amount::{Amount, dollars, implied_price};
use super::prices::meter_of;
use super::rounds::Rounds;
use crate::harness::provider_fault::ProviderFault;
use crate::harness::usage::{Bill, HEADLESS_WORKER, Meter, Query, Response, Sink, Tokens};
use crate::harness::{self, Harness};
use crate::rules::settings::{Kind, Settings};
use crate::store::Project;

/// What responses are summed by, within a session.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    pub role: String,
    pub model: String,
    /// `None` for a manager.
    pub work: Option<Work>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Work {
    pub thread: String,
    /// `None` where no round names the thread.
    pub task: Option<u64>,
    pub retry: bool,
    pub escalated: bool,
    /// The harness of its manager, unless it is a mixed pair's worker and its round does not tell.
    pub pair: Option<&'static str>,
}

/// A request that the provider did not answer.
pub struct Failure {
    pub account: Account,
    pub time: Timestamp,
    pub fault: ProviderFault,
}

/// The sums grow with threads and models, not with responses.
pub struct Tally<'a> {
    harness: &'static str,
    meter: &'static dyn Meter,
    settings: &'a Settings,
    rounds: &'a Rounds,
    since: Timestamp,
    /// Empty for a session in which none of mwa's roles spoke.
    pub sessions: HashMap<String, BTreeMap<Account, Amount>>,
    pub failures: Vec<Failure>,
    pub skipped_rows: u64,
}

impl<'a> Tally<'a> {
    pub fn read(
        harness: &'static dyn Harness,
        project: &Project,
        settings: &'a Settings,
        rounds: &'a Rounds,
        since: Timestamp,
    ) -> Result<Self> {
        let (harness, meter) = (harness.name(), meter_of(harness)?);
        let managers = settings.agents.iter().filter(|(_, agent)| agent.kind == Kind::Manager);
        let managers = managers.map(|(name, _)| name.as_str()).collect();
        let query = Query { root: project.root(), since, managers, delegating: &rounds.delegating };
        let mut tally = Self {
            harness,
            meter,
            settings,
            rounds,
            since,
            sessions: HashMap::new(),
            failures: Vec::new(),
            skipped_rows: 0,
        };
        meter.read(&query, &mut tally)?;
        Ok(tally)
    }

    /// `None` unless one of mwa's roles gave the response.
    fn account(&self, response: &Response) -> Option<Account> {
        let attempt = self.rounds.attempt(response.thread, response.time);
        let is_headless =
            response.agent == HEADLESS_WORKER || (attempt.is_some() && response.thread == response.session);
        let (role, kind) = match attempt {
            Some(attempt) => (attempt.role.as_str(), Kind::Worker),
            None if is_headless => ("worker", Kind::Worker),
            None => (response.agent, self.settings.kind_of(response.agent)?),
        };
        let pair = if is_headless {
            let named = attempt.and_then(|attempt| harness::named(&attempt.harness));
            named.map(Harness::name).filter(|name| *name != self.harness)
        } else {
            Some(self.harness)
        };
        let work = (kind == Kind::Worker).then(|| Work {
            thread: response.thread.to_owned(),
            task: attempt.map(|attempt| attempt.task),
            retry: attempt.is_some_and(|attempt| attempt.is_retry()),
            escalated: attempt.is_some_and(|attempt| attempt.is_escalated()),
            pair,
        });
        Some(Account { role: role.to_owned(), model: response.model.to_owned(), work })
    }
}

impl Sink for Tally<'_> {
    fn response(&mut self, response: &Response) {
        if response.time < self.since || response.tokens.count() == 0 {
            return;
        }
        let account = self.account(response);
        let sums = self.sessions.entry(response.session.to_owned()).or_default();
        if let Some(account) = account {
            let cost = response.cost.filter(|&cost| cost > 0.0);
            *sums.entry(account).or_default() += Amount::of_request(response.tokens, cost, response.time);
        }
    }

    fn fault(&mut self, request: &Response, fault: ProviderFault) {
        if let Some(account) = self.account(request).filter(|_| request.time >= self.since) {
            self.failures.push(Failure { account, time: request.time, fault });
        }
    }

    fn bill(&mut self, bill: &Bill) {
        let Some(price) = implied_price(bill.tokens, bill.cost).filter(|_| bill.cost > 0.0) else { return };
        for (account, amount) in self.sessions.get_mut(bill.session).into_iter().flatten() {
            if amount.cost.is_none() && self.meter.means(bill.model, &account.model) {
                // A bill does not say how long its writes last, and its parts must add up to it.
                let tokens = Tokens { cache_write_1h: 0, ..amount.tokens };
                *amount = amount.costing(Some(dollars(tokens, &price)));
            }
        }
    }

    fn skipped(&mut self, rows: u64) {
        self.skipped_rows += rows;
    }
}
