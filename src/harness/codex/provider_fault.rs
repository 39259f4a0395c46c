//! How Codex reports a provider's error.

use jiff::ZonedDateTime;
use serde_json::Value;

use crate::harness::hook::field;
use crate::harness::provider_fault::fault::{Kind, ProviderFault};

const NO_KEY: &str = "Missing environment variable: ";
/// Plain output also holds what commands printed, so only Codex's own sentences count there.
const OPENINGS: [&str; 12] = [
    "You’ve hit your ",
    "You've hit your ",
    "exceeded retry limit",
    "unexpected status ",
    "Quota exceeded. ",
    "We’re currently experiencing high demand",
    "We're currently experiencing high demand",
    "Selected model is at capacity",
    "Reconnecting... ",
    "stream disconnected before completion",
    "Your access token could not be refreshed",
    NO_KEY,
];

pub fn read(lines: &[&str], now: &ZonedDateTime) -> Option<ProviderFault> {
    let events: Vec<Value> = lines.iter().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let is_step = |event: &Value| {
        ["thread.", "turn.", "item."].iter().any(|family| field(event, "/type").starts_with(family))
    };
    if !events.iter().any(is_step) {
        let message = lines.iter().rfind(|line| !is_closing(line))?.strip_prefix("ERROR: ")?;
        return of_error(message, now)
            .filter(|_| OPENINGS.iter().any(|opening| message.starts_with(opening)));
    }
    let last = events.iter().rfind(|event| is_step(event) || event["type"] == "error")?;
    match field(last, "/type") {
        "turn.failed" => of_error(field(last, "/error/message"), now),
        "error" => of_error(field(last, "/message"), now),
        _ => None,
    }
}

/// What Codex prints after a turn's last words.
fn is_closing(line: &str) -> bool {
    matches!(line, "tokens used" | "turn interrupted")
        || line.starts_with("hook: ")
        || line.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ",.".contains(c))
}

pub(super) fn of_error(message: &str, now: &ZonedDateTime) -> Option<ProviderFault> {
    if message.starts_with(NO_KEY) {
        return Some(ProviderFault::new(Kind::Login, message, now));
    }
    // A request that the provider calls invalid is printed as the provider's JSON, with no status.
    ProviderFault::classify(message.starts_with('{').then_some(400), message, now)
}
