//! Tokens with their money.

use std::iter::Sum;
use std::ops::AddAssign;

use jiff::Timestamp;
use serde::Serialize;

use crate::harness::usage::Tokens;
use crate::source::config::Price;

/// Roughly what the kinds cost relative to each other. It divides a known amount, and is no price.
const WEIGHTS: Price = Price { input: 1.0, cached: 0.1, output: 5.0, cache_write: Some(1.25) };
/// Anthropic, which alone sells writes that last an hour, bills them at this multiple of the input price.
const HOUR_WRITE: f64 = 2.0;

/// US dollars for these tokens.
pub fn dollars(tokens: Tokens, price: &Price) -> f64 {
    let parts = [
        (tokens.input.saturating_sub(tokens.cache_write), price.input),
        (tokens.cache_write.saturating_sub(tokens.cache_write_1h), price.cache_write.unwrap_or(price.input)),
        (tokens.cache_write_1h, price.input * HOUR_WRITE),
        (tokens.cached, price.cached),
        (tokens.output, price.output),
    ];
    parts.iter().map(|&(count, each)| count as f64 * each).sum::<f64>() / 1e6
}

/// The price at which `tokens` come to `cost`, if the kinds weigh what they usually do.
pub fn implied_price(tokens: Tokens, cost: f64) -> Option<Price> {
    let scale = (tokens.count() > 0).then(|| cost / dollars(tokens, &WEIGHTS))?;
    Some(Price {
        input: scale * WEIGHTS.input,
        cached: scale * WEIGHTS.cached,
        output: scale * WEIGHTS.output,
        cache_write: WEIGHTS.cache_write.map(|weight| scale * weight),
    })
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
    pub requests: u64,
    /// The tokens that `cost` is for.
    #[serde(skip)]
    priced: Tokens,
    /// The time of the latest request.
    #[serde(skip)]
    pub latest: Option<Timestamp>,
}

impl Amount {
    pub(super) fn of_request(tokens: Tokens, cost: Option<f64>, time: Timestamp) -> Self {
        Self { tokens, requests: 1, latest: Some(time), ..Self::default() }.costing(cost)
    }

    /// The same tokens, with this cost for them all.
    pub(super) fn costing(self, cost: Option<f64>) -> Self {
        match cost {
            Some(_) => Self { cost, unpriced_tokens: 0, priced: self.tokens, ..self },
            None => Self { cost, unpriced_tokens: self.tokens.count(), priced: Tokens::default(), ..self },
        }
    }

    /// The cost, if it covers every token.
    pub fn whole_cost(&self) -> Option<f64> {
        (self.unpriced_tokens == 0).then_some(self.cost.unwrap_or(0.0))
    }

    /// What one model's priced tokens tell of its price.
    pub(super) fn implied_price(&self) -> Option<Price> {
        implied_price(self.priced, self.cost?)
    }

    /// One model's amount, with its unpriced tokens at the rate of its priced ones.
    pub(super) fn extrapolated(self) -> Self {
        match self.implied_price().filter(|_| self.unpriced_tokens > 0) {
            Some(price) => self.costing(Some(dollars(self.tokens, &price))),
            None => self,
        }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, more: Self) {
        self.tokens += more.tokens;
        self.cost = self.cost.into_iter().chain(more.cost).reduce(|a, b| a + b);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(more.unpriced_tokens);
        self.requests += more.requests;
        self.priced += more.priced;
        self.latest = self.latest.max(more.latest);
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut total = Self::default();
        amounts.for_each(|amount| total += amount);
        total
    }
}
