//! `mwa cost`: tokens and money by role and model.

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};
use serde::Serialize;
use serde_json::json;

use super::{Outcome, output};
use crate::harness::usage::{Amount, Report};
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

/// All the tokens at the price of the manager's model, which is one per harness.
#[derive(Serialize)]
struct Estimate<'a> {
    models: Vec<&'a str>,
    cost: f64,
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
    // A fault in mwa.toml is not one harness's.
    harness::nearest_config(&project)?;
    let (mut reports, mut warnings) = (Vec::new(), Vec::new());
    match only {
        Some(harness) => reports.push(Report::read(harness, &project, since)?),
        None => {
            for harness in harness::ALL.iter().filter(|harness| harness.meter().is_some()) {
                match Report::read(*harness, &project, since) {
                    Ok(report) => reports.push(report),
                    Err(error) => warnings.push(format!("{} is left out: {error:#}", harness.name())),
                }
            }
        }
    }
    warnings.extend(reports.iter().flat_map(|report| report.warnings.clone()));
    let other_sessions: u64 = reports.iter().map(|report| report.other_sessions).sum();
    let skipped_rows: u64 = reports.iter().map(|report| report.skipped_rows).sum();
    reports.retain(|report| !report.lines.is_empty());

    let total: Amount = reports.iter().map(Report::total).sum();
    let retries = Retries::new(reports.iter().map(|report| report.retries).sum(), &total);
    let estimates: Option<Vec<_>> = reports.iter().map(|report| report.on_managers_model(&project)).collect();
    let estimate = estimates.filter(|all| !all.is_empty()).map(|all| Estimate {
        models: all.iter().map(|(model, _)| *model).collect(),
        cost: all.iter().map(|(_, cost)| cost).sum(),
    });

    if json {
        output::json(&json!({
            "roles": reports.iter().flat_map(|report| &report.lines).collect::<Vec<_>>(),
            "total": total,
            "estimate_on_manager_model": estimate,
            "retries": retries,
            "since": since,
            "other_sessions": other_sessions,
            "skipped_rows": skipped_rows,
            "warnings": warnings,
        }));
    } else {
        if reports.is_empty() {
            let period = since.map(|since| format!(" since {since:.0}")).unwrap_or_default();
            output::message(format_args!("No usage by mwa's roles is recorded for this project{period}."));
        } else {
            output::result(table(&reports, &total));
            print_comparisons(estimate, &retries);
        }
        print_omissions(&total, other_sessions, skipped_rows);
    }
    warnings.iter().for_each(output::warning);
    Ok(Outcome::Holds)
}

fn table(reports: &[Report], total: &Amount) -> String {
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
    let lines = reports.iter().flat_map(|report| &report.lines);
    rows.extend(lines.map(|line| row([line.harness, &line.role, &line.model], &line.amount)));
    rows.push(row(["total", "", ""], total));

    let cell = |(column, text): (usize, &String)| {
        let width = rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        if column < 3 { format!("{text:<width$}") } else { format!("{text:>width$}") }
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ");
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn print_comparisons(estimate: Option<Estimate>, Retries { share, share_of, .. }: &Retries) {
    output::result(match estimate {
        Some(Estimate { models, cost }) => format!(
            "\nEstimate: the same tokens on the manager's model ({}) would cost {}.",
            one_line(&models.join(", "), 200),
            dollars(cost)
        ),
        None => "\nNo estimate on the manager's model: the records give it no known price.".into(),
    });
    output::result(format_args!("Retries: {:.0}% of the {share_of}.", share * 100.0));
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
