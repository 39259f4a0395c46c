//! A provider's fault, and how its kind is told from a status and a message.

use std::fmt::{self, Display, Formatter};

use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::reset;
use crate::rules::secrets;
use crate::sys::text::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    UsageCap,
    RateLimit,
    Overloaded,
    Network,
    Login,
    Credit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProviderFault {
    pub kind: Kind,
    /// The stated reset, if it lies ahead. A printed one has no seconds, so it may be up to a minute early.
    pub until: Option<Timestamp>,
    /// The harness's words, on one line.
    pub message: String,
}

const CAP: &[&str] =
    &["usage limit", "usagelimit", "hour limit", "daily limit", "weekly limit", "session limit"];
const CREDIT: &[&str] = &[
    "credit balance",
    "insufficient credit",
    "insufficient balance",
    "insufficient funds",
    "insufficient quota",
    "out of credit",
    "plan and billing",
    "billing error",
    "spend limit",
    "spending limit",
];
/// These decide only where there is no status.
const WORDS: &[(Kind, &[&str])] = &[
    (Kind::RateLimit, &["rate limit", "too many requests"]),
    (
        Kind::Login,
        &["api key", "authenticat", "unauthorized", "/login", "sign in again", "token has expired"],
    ),
    (
        Kind::Overloaded,
        &["overloaded", "high demand", "at capacity", "internal server error", "service unavailable"],
    ),
    (Kind::Network, &["econn", "enotfound", "etimedout", "connect", "network", "timed out", "fetch failed"]),
];

impl ProviderFault {
    pub fn waiting_cures(&self) -> bool {
        !matches!(self.kind, Kind::Login | Kind::Credit)
    }

    /// `message` is known to be an error's. `None` if the request itself was at fault.
    pub(in crate::harness) fn classify(
        status: Option<u64>,
        message: &str,
        now: &ZonedDateTime,
    ) -> Option<Self> {
        let words = message.to_lowercase().replace(['_', '-'], " ");
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let kind = match status.or_else(|| status_in(&words)) {
            _ if has(CAP) => Kind::UsageCap,
            // Some providers word a limit per minute like an empty account, but then say when it ends.
            _ if has(CREDIT) && reset::stated(message, now).is_none() => Kind::Credit,
            _ if words.contains("hit your") && words.contains("limit") => Kind::UsageCap,
            Some(402) => Kind::Credit,
            Some(401 | 403) => Kind::Login,
            Some(429) => Kind::RateLimit,
            Some(408) => Kind::Network,
            Some(500..) => Kind::Overloaded,
            Some(400..) => return None,
            _ if has(CREDIT) => Kind::RateLimit,
            _ => WORDS.iter().find(|(_, phrases)| has(phrases))?.0,
        };
        Some(Self::new(kind, message, now))
    }

    pub(in crate::harness) fn new(kind: Kind, message: &str, now: &ZonedDateTime) -> Self {
        Self { kind, until: reset::stated(message, now), message: one_line(&secrets::mask(message), 300) }
    }

    /// A reset that came as data beats the printed one.
    pub(in crate::harness) fn resetting(self, until: Option<Timestamp>) -> Self {
        Self { until: until.or(self.until), ..self }
    }

    /// Without a reset that has passed, or that would not help.
    pub fn at(self, now: Timestamp) -> Self {
        Self { until: self.until.filter(|until| *until > now && self.waiting_cures()), ..self }
    }
}

/// As in `API Error: 529`, `last status: 429` and `rejected (429)`.
fn status_in(words: &str) -> Option<u64> {
    let words: Vec<_> = words.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let named = words
        .windows(2)
        .filter(|pair| ["error", "status", "http", "rejected", "repeated"].contains(&pair[0]));
    named.filter_map(|pair| pair[1].parse().ok()).find(|status| (400..600).contains(status))
}

impl Display for Kind {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::UsageCap => "a usage cap",
            Self::RateLimit => "a rate limit",
            Self::Overloaded => "an overloaded provider",
            Self::Network => "a network fault",
            Self::Login => "a failed login",
            Self::Credit => "a lack of credit",
        })
    }
}
