//! `mwa doctor`: what each harness really loaded, and how to fix the rest.

use anyhow::Result;
use serde_json::json;

use super::outcome::Outcome;
use super::output::{self, BAD, CAUTION, GOOD};
use crate::harness::finding::Finding;
use crate::harness::{self, Harness};
use crate::install::Installed;
use crate::install::doctor::{self, Report};
use crate::store::Project;
use crate::sys::paths::shown;

#[derive(clap::Args)]
pub struct Args {
    /// Without one, every harness that mwa is installed for
    #[arg(value_parser = harness::parser())]
    harness: Option<&'static dyn Harness>,
}

pub fn run(Args { harness }: Args, json: bool) -> Result<Outcome> {
    let project = Project::here()?;
    let mut reports = Vec::new();
    for candidate in harness.as_ref().map_or(harness::ALL, std::slice::from_ref) {
        if harness.is_some() || Installed::find(*candidate, &project)?.is_some() {
            let report = doctor::examine(*candidate, &project)?;
            if !json {
                print(&report);
            }
            reports.push(report);
        }
    }
    if reports.is_empty() {
        let names: Vec<_> = harness::ALL.iter().map(|harness| harness.name()).collect();
        output::error(format!(
            "the pair is not installed, for you or for this project; run `mwa install` with one of {}",
            names.join(", ")
        ));
    }
    let ok =
        !reports.is_empty() && !reports.iter().flat_map(|report| &report.findings).any(Finding::is_fault);
    if json {
        output::json(&json!({ "ok": ok, "harnesses": reports }));
    }
    Ok(Outcome::of(ok))
}

fn print(Report { harness, version, worker_harness, folder, findings, enforced, .. }: &Report) {
    let version = version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
    let folder =
        folder.as_ref().map(|folder| format!(", installed in {}", shown(folder))).unwrap_or_default();
    let workers =
        worker_harness.as_ref().map(|other| format!(", with its workers in {other}")).unwrap_or_default();
    let state = match findings.iter().filter(|finding| finding.is_fault()).count() {
        0 => format!("{GOOD}ok{GOOD:#}"),
        1 => format!("{BAD}1 fault{BAD:#}"),
        faults => format!("{BAD}{faults} faults{BAD:#}"),
    };
    output::result(format_args!("{harness}{version}{folder}{workers}: {state}"));
    for finding in findings {
        let (style, label) = if finding.is_fault() { (BAD, "fault") } else { (CAUTION, "warning") };
        output::result(format_args!("  {style}{label}:{style:#} {finding}"));
    }
    for line in enforced {
        output::result(format_args!("  {line}"));
    }
    if enforced.is_empty() {
        output::result("  Count on nothing being enforced until this is fixed.");
    }
}
