//! How OpenCode 1 and 2 report a provider's error. Both pass on the provider's own words.

use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde_json::Value;

use crate::harness::hook::field;
use crate::harness::provider_fault::fault::{Kind, ProviderFault};

pub fn read(lines: &[&str], now: &ZonedDateTime) -> Option<ProviderFault> {
    let event =
        |line: &str| serde_json::from_str::<Value>(line).ok().filter(|event| event["sessionID"].is_string());
    let has_events = lines.iter().any(|line| event(line).is_some());
    for line in lines.iter().rev() {
        if let Some(event) = event(line) {
            match field(&event, "/type") {
                // Each try starts a step.
                "step_start" => continue,
                "error" => {
                    let time =
                        event["timestamp"].as_i64().and_then(|time| Timestamp::from_millisecond(time).ok());
                    let time = time.unwrap_or(now.timestamp()).to_zoned_datetime(now.time_zone().clone());
                    return of_error(&event["error"], &time);
                }
                _ => return None,
            }
        } else if line.starts_with("timestamp=") {
            if let Some(message) = logged(line) {
                return ProviderFault::classify(None, message, now);
            }
        } else if !has_events && !line.starts_with("> ") {
            // Version 2's client prints these about its own server, when it is interrupted.
            let is_own = |message: &&str| message.starts_with("Transport: ");
            let message = line.strip_prefix("Error: ").filter(|message| !is_own(message))?;
            return ProviderFault::classify(None, message, now);
        }
    }
    None
}

/// Version 1 sleeps through a usage cap, and tells only its log, which `--print-logs` shows.
fn logged(line: &str) -> Option<&str> {
    let (_, fields) = line.split_once(r#" message="stream error" "#)?;
    let (fields, error) = fields.split_once(r#" error.error=""#)?;
    // A small request is for the session's title.
    (!fields.contains("small=true"))
        .then(|| error.trim_start_matches("AI_APICallError: ").trim_end_matches('"'))
}

/// An error, as an event or a stored message holds it.
pub(super) fn of_error(error: &Value, now: &ZonedDateTime) -> Option<ProviderFault> {
    let (name, details) = match error["name"].as_str() {
        Some(name) => (name, &error["data"]),
        None => (field(error, "/type"), error),
    };
    let (message, status) =
        (field(details, "/message"), details["statusCode"].as_u64().or(details["status"].as_u64()));
    let told = || ProviderFault::classify(status, message, now);
    let of_kind = |kind| ProviderFault::new(kind, message, now);
    let seconds = || field(details, "/responseHeaders/retry-after").parse::<i32>().ok();
    let wait = details["retryAfterMs"].as_i64().or_else(|| Some(i64::from(seconds()?) * 1000));
    let fault = match name {
        "ProviderAuthError" | "provider.auth" => of_kind(Kind::Login),
        "provider.chatgpt-limit" | "provider.free-limit" => of_kind(Kind::UsageCap),
        "provider.quota" => match told() {
            Some(fault) if fault.kind != Kind::RateLimit || fault.until.is_some() => fault,
            _ => of_kind(if wait.is_some() { Kind::UsageCap } else { Kind::Credit }),
        },
        "provider.rate-limit" => told().unwrap_or_else(|| of_kind(Kind::RateLimit)),
        "provider.internal" => of_kind(Kind::Overloaded),
        "provider.transport" | "provider.timeout" => of_kind(Kind::Network),
        "APIError" | "UnknownError" | "provider.unknown" | "provider.invalid-request" => told()?,
        _ if name.starts_with("provider.") && name.ends_with("-limit") => told()?,
        _ => return None,
    };
    let until = wait.and_then(|wait| now.timestamp().checked_add(SignedDuration::from_millis(wait)).ok());
    Some(fault.resetting(until))
}
