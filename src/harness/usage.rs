//! A harness's own usage records, in no harness's dialect.

pub mod rows;

use std::collections::{BTreeMap, HashSet};
use std::ops::AddAssign;
use std::path::Path;

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::Serialize;

use super::provider_fault::fault::ProviderFault;
use crate::source::config::Price;
use crate::sys::worktree::resolve;

/// The agent under which a mixed pair's worker runs, as its harness's main thread.
pub const HEADLESS_WORKER: &str = "mwa-worker";

/// How one harness records usage and names models.
pub trait Meter {
    /// Gives `sink` each response of the project once. It may include some from before the period.
    fn read(&self, query: &Query, sink: &mut dyn Sink) -> Result<()>;

    /// Whether `name`, as a person would write it, means the model that the records call `id`.
    fn means(&self, name: &str, id: &str) -> bool {
        name.eq_ignore_ascii_case(id)
    }

    /// The harness's own price list, by model id. This may start the harness.
    fn prices(&self, _root: &Path) -> Result<BTreeMap<String, Price>> {
        Ok(BTreeMap::new())
    }

    /// Whether the records will hold this model's cost, although it is on no list.
    fn bills(&self, _name: &str) -> bool {
        false
    }

    /// For a harness that records money only at a session's end: the flags that end a headless one at this cost.
    fn budget_flags(&self, _dollars: f64) -> Vec<String> {
        Vec::new()
    }
}

/// Which records are wanted.
pub struct Query<'a> {
    pub root: &'a Path,
    pub since: Timestamp,
    /// The names of the managers' roles.
    pub managers: Vec<&'a str>,
    /// The sessions that opened a round.
    pub delegating: &'a HashSet<String>,
}

impl Query<'_> {
    /// Whether a session that started in `folder` is this project's. A repository inside it is another.
    pub fn covers(&self, folder: &Path) -> bool {
        let folder = resolve(folder);
        let mut below_root = folder.ancestors().take_while(|above| *above != self.root);
        folder.starts_with(self.root) && !below_root.any(|above| above.join(".git").exists())
    }

    /// Whether nothing was written to this file in the period.
    pub fn predates(&self, file: &Path) -> bool {
        let modified = file.metadata().and_then(|found| found.modified());
        modified.is_ok_and(|time| Timestamp::try_from(time).is_ok_and(|time| time < self.since))
    }
}

pub trait Sink {
    fn response(&mut self, response: &Response);

    /// A request that the provider did not answer.
    fn fault(&mut self, request: &Response, fault: ProviderFault);

    /// Follows the responses of its session.
    fn bill(&mut self, bill: &Bill);

    /// Rows that were torn, or of an unknown shape.
    fn skipped(&mut self, rows: u64);
}

/// The answer to one request.
pub struct Response<'a> {
    /// The session that a person or mwa started.
    pub session: &'a str,
    /// A subagent's id, or the session's own for its main thread.
    pub thread: &'a str,
    /// The agent's name in the harness, or nothing.
    pub agent: &'a str,
    pub model: &'a str,
    pub time: Timestamp,
    pub tokens: Tokens,
    /// The harness's figure in US dollars, where 0 stands for a model that it has no price for.
    pub cost: Option<f64>,
}

impl Response<'_> {
    pub fn local_time(&self) -> ZonedDateTime {
        self.time.to_zoned_datetime(TimeZone::system())
    }
}

/// A session's total on one model. It includes subagents, and whatever a fork inherited.
pub struct Bill<'a> {
    pub session: &'a str,
    pub model: &'a str,
    pub tokens: Tokens,
    pub cost: f64,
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
    /// The part of `cache_write` that is kept for an hour, which costs more.
    #[serde(rename = "cache_write_1h_tokens")]
    pub cache_write_1h: u64,
}

impl Tokens {
    pub fn count(self) -> u64 {
        self.input.saturating_add(self.cached).saturating_add(self.output)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cached = self.cached.saturating_add(more.cached);
        self.output = self.output.saturating_add(more.output);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.cache_write_1h = self.cache_write_1h.saturating_add(more.cache_write_1h);
    }
}
