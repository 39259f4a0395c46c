//! What the pair used, read from a harness's own records: the neutral record and its sums.

mod report;
pub mod rows;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter::Sum;
use std::ops::AddAssign;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::Harness;
use crate::rules::settings::Settings;
use crate::source::config::Price;
use crate::store::Project;
use crate::store::round::Round;
use crate::sys::worktree::resolve;
pub use report::{Report, unpriced_models};

/// How one harness records usage and names models.
pub trait Meter {
    /// Gives `tally` each model response of its project, once.
    fn read(&self, tally: &mut Tally) -> Result<()>;

    /// Whether `name`, as a person would write it, means the model that the records call `id`.
    fn means(&self, name: &str, id: &str) -> bool {
        name.eq_ignore_ascii_case(id)
    }

    /// The harness's own price list, by model id.
    fn prices(&self, _project: &Project) -> Result<BTreeMap<String, Price>> {
        Ok(BTreeMap::new())
    }

    /// Whether the records will hold this model's cost, although it is on no list.
    fn bills(&self, _name: &str) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Tokens {
    /// All input that was not read from the cache.
    #[serde(rename = "input_tokens")]
    pub input: u64,
    #[serde(rename = "cached_tokens")]
    pub cached: u64,
    /// Reasoning included.
    #[serde(rename = "output_tokens")]
    pub output: u64,
    /// The part of `input` that was written to the cache.
    #[serde(rename = "cache_write_tokens")]
    pub cache_write: u64,
}

impl Tokens {
    /// Roughly what the kinds cost relative to each other. It divides a known amount, and is no price.
    const WEIGHTS: Price = Price { input: 1.0, cached: 0.1, output: 5.0, cache_write: Some(1.25) };

    pub fn count(self) -> u64 {
        self.input.saturating_add(self.cached).saturating_add(self.output)
    }

    /// US dollars at this price.
    fn at(self, price: &Price) -> f64 {
        let parts = [
            (self.input.saturating_sub(self.cache_write), price.input),
            (self.cache_write, price.cache_write.unwrap_or(price.input)),
            (self.cached, price.cached),
            (self.output, price.output),
        ];
        parts.iter().map(|&(count, each)| count as f64 * each).sum::<f64>() / 1e6
    }

    /// What these tokens cost, given that `whole` cost `dollars` on the same model.
    pub fn share_of(self, whole: Self, dollars: f64) -> Option<f64> {
        (whole.count() > 0).then(|| dollars * self.at(&Self::WEIGHTS) / whole.at(&Self::WEIGHTS))
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.saturating_add(more.cached);
        self.output = self.output.saturating_add(more.output);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
    }
}

/// Tokens, and the money for those of them that have a price.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Amount {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// US dollars; `None` if no token has a price.
    pub cost: Option<f64>,
    /// The tokens that `cost` leaves out.
    pub unpriced_tokens: u64,
}

impl Amount {
    fn new(tokens: Tokens, cost: Option<f64>) -> Self {
        Self { tokens, cost, unpriced_tokens: if cost.is_some() { 0 } else { tokens.count() } }
    }

    /// The cost, if it covers every token.
    pub fn whole_cost(&self) -> Option<f64> {
        (self.unpriced_tokens == 0).then_some(self.cost.unwrap_or(0.0))
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, more: Self) {
        self.tokens += more.tokens;
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|a, b| a + b);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(more.unpriced_tokens);
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut total = Self::default();
        amounts.for_each(|amount| total += amount);
        total
    }
}

/// One model response, or several from one turn.
pub struct Response<'a> {
    /// The agent's name in the harness.
    pub agent: &'a str,
    /// As in [`crate::store::round::Origin`].
    pub thread: &'a str,
    pub model: &'a str,
    pub time: Timestamp,
}

/// What responses are summed by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Account {
    role: String,
    pub model: String,
    retry: bool,
    escalated: bool,
}

struct Attempt {
    started: Timestamp,
    role: String,
    retry: bool,
    escalated: bool,
}

/// The sums for one harness. They grow with roles and models, not with responses.
pub struct Tally<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    pub since: Timestamp,
    /// This project's sessions in which none of mwa's roles spoke.
    pub other_sessions: u64,
    pub skipped_rows: u64,
    /// By worker's thread, oldest first.
    attempts: HashMap<String, Vec<Attempt>>,
    /// The managers' sessions that opened a round.
    delegating: HashSet<String>,
    sums: BTreeMap<Account, Amount>,
}

impl<'a> Tally<'a> {
    fn new(harness: &dyn Harness, project: &'a Project, settings: &'a Settings, since: Timestamp) -> Self {
        let (attempts, delegating, sums) = Default::default();
        let mut tally =
            Self { project, settings, since, other_sessions: 0, skipped_rows: 0, attempts, delegating, sums };
        for id in Round::all_ids(project) {
            let Ok(round) = Round::load(project, id) else {
                tally.skipped_rows += 1;
                continue;
            };
            let (started, retry, escalated) = (round.started, round.attempt > 1, round.is_escalated());
            if let Some(origin) = round.origin.filter(|origin| origin.harness == harness.name())
                && let Some(thread) = origin.thread
            {
                let attempt = Attempt { started, role: origin.role, retry, escalated };
                tally.attempts.entry(thread).or_default().push(attempt);
                tally.delegating.insert(origin.session);
            }
        }
        tally
    }

    pub fn has_delegated(&self, session: &str) -> bool {
        self.delegating.contains(session)
    }

    /// Whether a session that started in `folder` is this project's. A repository inside it is another.
    pub fn covers(&self, folder: &Path) -> bool {
        let (folder, root) = (resolve(folder), self.project.root());
        folder.starts_with(root)
            && !folder.ancestors().take_while(|above| *above != root).any(|above| above.join(".git").exists())
    }

    /// Whether nothing was written to this file in the period.
    pub fn predates(&self, file: &Path) -> bool {
        let modified = file.metadata().and_then(|found| found.modified());
        modified.is_ok_and(|time| Timestamp::try_from(time).is_ok_and(|time| time < self.since))
    }

    /// `None` unless one of mwa's roles gave the response, in the period.
    pub fn account(&self, response: &Response) -> Option<Account> {
        let attempts = self.attempts.get(response.thread).map_or(&[][..], Vec::as_slice);
        let attempt = attempts.iter().rfind(|attempt| attempt.started <= response.time);
        let role = attempt.map_or(response.agent, |attempt| &attempt.role);
        let is_ours = attempt.is_some() || self.settings.agents.contains_key(role);
        (is_ours && response.time >= self.since).then(|| Account {
            role: role.to_owned(),
            model: response.model.to_owned(),
            retry: attempt.is_some_and(|attempt| attempt.retry),
            escalated: attempt.is_some_and(|attempt| attempt.escalated),
        })
    }

    /// `cost` is the harness's figure, where 0 stands for a model that it has no price for.
    pub fn add(&mut self, account: Account, tokens: Tokens, cost: Option<f64>) {
        if tokens.count() > 0 {
            *self.sums.entry(account).or_default() += Amount::new(tokens, cost.filter(|&cost| cost > 0.0));
        }
    }
}
