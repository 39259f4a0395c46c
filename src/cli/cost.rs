//! `mwa cost`: tokens and money by role and model.

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use serde::Serialize;
use serde_json::json;

use super::outcome::Outcome;
use super::output;
use crate::cost::{Amount, Estimate, Line, Report, Saving};
use crate::harness::{self, Harness};
use crate::store::Project;
use crate::sys::text::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// Only this harness
    #[arg(value_parser = harness::parser())]
    harness: Option<&'static dyn Harness>,
    /// Only from this date, timestamp or span ago, such as 2026-01-31, 2026-01-31T09:00Z, 2h or 7d
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Timestamp>,
}

/// Without an offset, a date or time is local.
fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let local = || text.parse::<DateTime>().ok()?.to_zoned_datetime(TimeZone::system()).ok();
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<Span>().ok()?.abs()).ok();
    let moment = text.parse().ok().or_else(|| local().or_else(ago).map(|zoned| zoned.timestamp()));
    moment.ok_or("write a date (2026-01-31), a timestamp (2026-01-31T09:00Z) or a span (30m, 2h, 7d)")
}

#[derive(Serialize)]
struct ManagerRequests {
    requests: u64,
    tasks: u64,
    per_task: Option<f64>,
}

impl ManagerRequests {
    fn of(report: &Report) -> Self {
        let (requests, tasks) = (report.manager_requests(), report.tasks());
        Self { requests, tasks, per_task: (tasks > 0).then(|| requests as f64 / tasks as f64) }
    }
}

#[derive(Serialize)]
struct Retries {
    #[serde(flatten)]
    amount: Amount,
    share: f64,
    /// `cost` where every token has a price, else `tokens`.
    share_of: &'static str,
}

impl Retries {
    fn new(amount: Amount, total: &Amount) -> Self {
        let (share, share_of) = match amount.whole_cost().zip(total.whole_cost()) {
            Some((part, whole)) if whole > 0.0 => (part / whole, "cost"),
            _ => (amount.tokens.count() as f64 / total.tokens.count().max(1) as f64, "tokens"),
        };
        Self { amount, share, share_of }
    }
}

pub fn run(Args { harness: only, since }: Args, json: bool) -> Result<Outcome> {
    let project = Project::here()?;
    let report = match only {
        Some(harness) => Report::read(harness, &project, since)?,
        None => Report::read_all(&project, since)?,
    };
    let (lines, total, manager) = (report.lines(), report.total(), ManagerRequests::of(&report));
    let warnings = [report.left_out.clone(), report.wrong_models(&project)].concat();
    let retries = Retries::new(report.retries(), &total);
    let estimate = Estimate::of(&report, &project);
    let saving = estimate.as_ref().and_then(|estimate| estimate.saving(&report));

    if json {
        output::json(&json!({
            "roles": lines,
            "total": total,
            "estimate_on_manager_model": estimate,
            "saving": saving,
            "manager_requests": manager,
            "retries": retries,
            "since": since,
            "other_sessions": report.other_sessions,
            "skipped_rows": report.skipped_rows,
            "warnings": warnings,
        }));
    } else {
        if lines.is_empty() {
            let period = since.map(|since| format!(" since {since:.0}")).unwrap_or_default();
            output::message(format_args!("No usage by mwa's roles is recorded for this project{period}."));
        } else {
            output::result(format_args!("{}\n", table(&lines, &total)));
            match manager.per_task {
                Some(per_task) => {
                    print_estimate(estimate, saving);
                    output::result(format_args!(
                        "The manager's requests per task: {per_task:.1} ({} for {}).",
                        grouped(manager.requests),
                        grouped(manager.tasks)
                    ));
                    let Retries { share, share_of, .. } = retries;
                    output::result(format_args!("Retries: {:.0}% of the {share_of}.", share * 100.0));
                }
                None => output::result("No worker has run, so there is no estimate to compare with."),
            }
        }
        print_omissions(&total, report.other_sessions, report.skipped_rows);
    }
    warnings.iter().for_each(output::warning);
    Ok(Outcome::Holds)
}

fn table(lines: &[Line], total: &Amount) -> String {
    let row = |names: [&str; 3], amount: &Amount| {
        let counts = [amount.tokens.input, amount.tokens.cached, amount.tokens.output].map(grouped);
        let cost = match amount.cost {
            Some(cost) if amount.unpriced_tokens > 0 => format!("over {}", dollars(cost)),
            Some(cost) => dollars(cost),
            None => "unknown".into(),
        };
        names.map(|name| one_line(name, 60)).into_iter().chain(counts).chain([cost]).collect::<Vec<_>>()
    };
    let heading = ["harness", "role", "model", "input", "cached", "output", "cost"];
    let mut rows = vec![heading.map(String::from).to_vec()];
    rows.extend(lines.iter().map(|line| row([line.harness, line.role, line.model], &line.amount)));
    rows.push(row(["total", "", ""], total));

    let cell = |(column, text): (usize, &String)| {
        let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        if column < 3 { format!("{text:<width$}") } else { format!("{text:>width$}") }
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ");
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn print_estimate(estimate: Option<Estimate>, saving: Option<Saving>) {
    let Some(Estimate { models, cost_low, cost }) = estimate else {
        return output::result("No estimate on the manager's model: the records give it no known price.");
    };
    output::result(format_args!(
        "Estimate: the manager's model ({}) alone would have cost from {} to {}.",
        one_line(&models.join(", "), 200),
        dollars(cost_low),
        dollars(cost)
    ));
    let outcome = |amount: f64| match amount {
        0.0 => "no difference".into(),
        ..0.0 => format!("a loss of {}", dollars(-amount)),
        _ => format!("a saving of {}", dollars(amount)),
    };
    output::result(match saving {
        Some(Saving { low, high }) => {
            format!("The pair's result lies between {} and {}.", outcome(low), outcome(high))
        }
        None => "The pair's result is unknown, as one of its models has no known price.".into(),
    });
}

fn print_omissions(total: &Amount, other_sessions: u64, skipped_rows: u64) {
    for (count, what) in [
        (total.unpriced_tokens, "Tokens with no known price (give one under [prices] in mwa.toml)"),
        (other_sessions, "Sessions left out, as no role of mwa's ran in them"),
        (skipped_rows, "Rows skipped as torn or unknown"),
    ] {
        if count > 0 {
            output::message(format_args!("{what}: {}", grouped(count)));
        }
    }
}

fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// Small amounts get more places, so that they do not read as free.
pub fn dollars(amount: f64) -> String {
    if amount < 0.1 { format!("${amount:.4}") } else { format!("${amount:.2}") }
}
