//! How Claude Code reports a provider's error.

use jiff::{Timestamp, ZonedDateTime};
use serde_json::Value;

use crate::harness::hook::field;
use crate::harness::provider_fault::fault::{Kind, ProviderFault};

const WORKER_ENDED: &str = "Agent terminated early due to an API error: ";
/// Plain output is the model's last message, or in its place a line that starts with one of these.
const OPENINGS: [&str; 9] = [
    "API Error: ",
    "You've hit your ",
    "Claude AI usage limit reached|",
    "Credit balance is too low",
    "Failed to authenticate.",
    "Failed to authenticate:",
    "Invalid API key · ",
    "Not logged in · ",
    "OAuth token revoked · ",
];

pub fn read(lines: &[&str], now: &ZonedDateTime) -> Option<ProviderFault> {
    let events = lines.iter().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let events: Vec<_> = events.filter(|event| event["session_id"].is_string()).collect();
    if events.is_empty() {
        let line = lines.last().filter(|line| OPENINGS.iter().any(|opening| line.starts_with(opening)))?;
        return ProviderFault::classify(None, line, now);
    }
    // A manager goes on after its worker's fault, and ends well.
    let (mut latest, mut workers, mut reset) = (None, None, None);
    for event in &events {
        match (field(event, "/type"), field(event, "/subtype")) {
            ("rate_limit_event", _) => {
                let limit = Some(&event["rate_limit_info"]).filter(|limit| limit["status"] == "rejected");
                reset = limit.and_then(resets_at);
            }
            ("system", "api_retry") => {
                let message = format!("it is retrying after an error: {}", field(event, "/error"));
                latest = match event["error_status"].as_u64() {
                    None => Some(ProviderFault::new(Kind::Network, &message, now)),
                    // It may yet renew a login.
                    status => {
                        ProviderFault::classify(status, &message, now).filter(ProviderFault::waiting_cures)
                    }
                };
            }
            ("system", "task_notification") if event["status"] == "completed" => workers = None,
            ("system", "task_notification") => {
                let message = field(event, "/summary").strip_prefix(WORKER_ENDED);
                workers = message.and_then(|message| ProviderFault::classify(None, message, now)).or(workers);
            }
            ("assistant", _) => latest = of_message(event, now),
            ("result", _) if event["is_error"] == true => {
                let status = event["api_error_status"].as_u64();
                latest = latest.or_else(|| ProviderFault::classify(status, field(event, "/result"), now));
            }
            ("result", _) => latest = None,
            _ => {}
        }
    }
    let fault = latest.or(workers)?;
    Some(if fault.kind == Kind::UsageCap { fault.resetting(reset) } else { fault })
}

/// An assistant's message, as an event or as a transcript's row.
pub(super) fn of_message(row: &Value, now: &ZonedDateTime) -> Option<ProviderFault> {
    let (error, message) = (row["error"].as_str()?, field(row, "/message/content/0/text"));
    let status = row["api_error_status"].as_u64().or(row["apiErrorStatus"].as_u64());
    let fault = match error {
        "authentication_failed" => ProviderFault::new(Kind::Login, message, now),
        "billing_error" => ProviderFault::new(Kind::Credit, message, now),
        "server_error" => ProviderFault::classify(status, message, now)
            .unwrap_or_else(|| ProviderFault::new(Kind::Overloaded, message, now)),
        _ => ProviderFault::classify(status, message, now)?,
    };
    let reset = resets_at(&row["quotaLimits"]).filter(|_| fault.kind == Kind::UsageCap);
    Some(fault.resetting(reset))
}

fn resets_at(limit: &Value) -> Option<Timestamp> {
    Timestamp::from_second(limit["resetsAt"].as_i64()?).ok()
}
