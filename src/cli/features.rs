//! `mwa features`: the feature list of a long project.

use std::io::IsTerminal;

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use serde::Serialize;
use serde_json::json;

use super::limit::Limit;
use super::outcome::Outcome;
use super::{output, wiring};
use crate::features::check;
use crate::features::list::{self, Feature, List};
use crate::features::order::numbers;
use crate::features::{Features, Verified};
use crate::rules::Halt;
use crate::rules::report::disarm;
use crate::store::Project;
use crate::store::base::{Base, Locally};
use crate::sys::text::one_line;

#[derive(Subcommand)]
pub enum Command {
    /// List every feature, and whether it passes
    List,
    /// Print the next failing feature by priority and dependencies, with its steps
    Next,
    /// Create the list or append to it, from JSON on stdin; new features are always failing
    #[command(after_help = ADD_HELP)]
    Add,
    /// Mark a feature as passing, on the evidence of a round that named it, or of a command
    Pass {
        number: usize,
        /// Run this command as the evidence
        #[arg(long, value_name = "CMD")]
        verify: Option<String>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Mark a feature as failing; it then needs new evidence
    Fail { number: usize },
    /// Rerun the recorded commands, turn regressions to failing, and bring back those that pass again
    Verify {
        #[command(flatten)]
        limit: Limit,
    },
    /// For CI: check that only `passes` changed, with evidence, and that features were only appended
    Check {
        /// Compare with this commit [default: the merge base with the remote's default branch, else HEAD;
        /// in CI, on that branch itself, the commit before]
        #[arg(long, value_name = "REV")]
        base: Option<String>,
    },
}

const ADD_HELP: &str = r#"An array of features, or one:
  echo '{"category": "functional", "description": "A visitor can add a to-do",
         "steps": ["Open the page", "Type a title and press Enter", "See it listed"]}' | mwa features add"#;

pub fn run(command: Command, json: bool) -> Result<Outcome> {
    let project = wiring::project()?;
    match command {
        Command::List => {
            let list = List::load(&project)?;
            warn(&list.order().doubts);
            let count = format!("{} of {} pass.", list.passing(), list.features.len());
            report(json, &list.features, list.features.iter().map(row).chain([count]));
        }
        Command::Next => next(&List::load(&project)?, json)?,
        Command::Add => {
            if std::io::stdin().is_terminal() {
                output::message("Type or paste the features as JSON, then press Ctrl-D.");
            }
            let added = Features(&project)
                .add(&list::read_limited(std::io::stdin()).context("cannot read stdin")?)?;
            report(
                json,
                &added,
                [format!("Added to {}:", List::relative_path(&project))]
                    .into_iter()
                    .chain(added.iter().map(row)),
            );
        }
        Command::Pass { number, verify, limit } => {
            return pass(&project, number, verify.as_deref(), &limit, json);
        }
        Command::Fail { number } => {
            Features(&project).fail(&[number])?;
            let said = format!("Feature {number} is failing, and needs new evidence to pass.");
            report(json, &json!({ "feature": number, "passes": false }), [said]);
        }
        Command::Verify { limit } => {
            let verified = Features::verify(&wiring::engine()?, limit.of(&project)?)?;
            report(json, &verified, findings(&verified));
            return Ok(Outcome::of(verified.holds()));
        }
        Command::Check { base } => return check(&project, base.as_deref(), json),
    }
    Ok(Outcome::Holds)
}

fn report(json: bool, value: &impl Serialize, lines: impl IntoIterator<Item = String>) {
    if json { output::json(value) } else { output::result(lines.into_iter().collect::<Vec<_>>().join("\n")) }
}

fn warn(doubts: &[String]) {
    for doubt in doubts.iter().take(5) {
        output::message(format_args!("{}warning:{0:#} {}", output::CAUTION, disarm(doubt)));
    }
}

fn next(list: &List, json: bool) -> Result<()> {
    let (next, order) = (Features::next(list), list.order());
    if next.is_none() && order.circle().is_some() {
        bail!("{}", order.doubts[0]);
    }
    warn(&order.doubts);
    let lines = match next {
        Some(feature) => in_full(feature),
        None if order.waiting.is_empty() => vec!["No feature is failing.".into()],
        None => {
            let reasons = order.waiting.iter().take(10).map(|one| format!("  feature {} {one}", one.feature));
            let heading = format!("No failing feature can be next. Unblock one in {}:", list.name());
            let lines: Vec<String> = [heading].into_iter().chain(reasons).collect();
            if json {
                output::message(lines.join("\n"));
            }
            lines
        }
    };
    report(json, &next, lines);
    Ok(())
}

fn row(feature: &Feature) -> String {
    let (style, state) = match feature {
        _ if feature.passes => (output::GOOD, "passes"),
        _ if feature.is_blocked() => (output::CAUTION, "blocked"),
        _ => (output::CAUTION, "failing"),
    };
    format!("{:>4}  {style}{state:<7}{style:#}  {}", feature.number, disarm(&one_line(&feature.label(), 160)))
}

fn in_full(feature: &Feature) -> Vec<String> {
    let whole = |text: &str| disarm(&one_line(text, usize::MAX));
    let category =
        feature.category.as_deref().map(|category| format!(" ({})", whole(category))).unwrap_or_default();
    let heading = format!("Feature {}{category}: {}", feature.number, whole(&feature.label()));
    let steps = (1..).zip(&feature.steps).map(|(number, step)| format!("  {number}) {}", whole(step)));
    [heading].into_iter().chain(steps).chain(feature.passes.then(|| "It passes now.".into())).collect()
}

fn pass(
    project: &Project,
    number: usize,
    command: Option<&str>,
    limit: &Limit,
    json: bool,
) -> Result<Outcome> {
    let passed = match command {
        Some(command) => {
            let folder = project.tree.locate(&std::env::current_dir()?).unwrap_or_default();
            Features::pass_by_command(&wiring::engine()?, number, command, &folder, limit.of(project)?)
        }
        None => Features::pass_by_round(&wiring::engine()?, number),
    };
    match Halt::split(passed)? {
        Ok(proof) => {
            let commands = one_line(&proof.commands.join("`, `"), 300);
            let list = List::relative_path(project);
            let said =
                format!("Feature {number} passes, on `{commands}`. Commit {list} and .mwa/ with the work.");
            report(json, &json!({ "feature": number, "passes": true, "evidence": proof }), [said]);
            Ok(Outcome::Holds)
        }
        Err(refusal) => {
            output::message(format_args!("{}refused:{0:#} {refusal}", output::BAD));
            if json {
                output::json(&json!({ "feature": number, "refused": refusal.message }));
            }
            Ok(Outcome::DoesNotHold)
        }
    }
}

fn findings(verified: &Verified) -> Vec<String> {
    let Verified { holding, regressed, without_evidence, flaky, unchecked, restored, .. } = verified;
    let mut lines = Vec::new();
    for group in regressed.chunk_by(|one, other| one.run == other.run) {
        let features = numbers(group.iter().map(|regression| regression.feature));
        lines.push(format!(
            "{}Turned back to failing:{0:#} feature {features}\n{}",
            output::BAD,
            group[0].run
        ));
    }
    for (heading, remarks) in
        [("Flaky, and still passing:", flaky), ("Could not be checked, and left passing:", unchecked)]
    {
        for group in remarks.chunk_by(|one, other| one.reason == other.reason) {
            let features = numbers(group.iter().map(|remark| remark.feature));
            lines.push(format!("{}{heading}{0:#} feature {features}: {}.", output::CAUTION, group[0].reason));
        }
    }
    if !restored.is_empty() {
        lines.push(format!(
            "{}Passing again:{0:#} feature {}",
            output::GOOD,
            numbers(restored.iter().copied())
        ));
    }
    if !without_evidence.is_empty() {
        lines.push(format!(
            "Not checked, for lack of evidence: feature {}. `mwa features pass N --verify CMD` records some.",
            numbers(without_evidence.iter().copied())
        ));
    }
    let is_blind = holding.is_empty() && regressed.is_empty() && restored.is_empty();
    lines.push(if is_blind && !without_evidence.is_empty() {
        "No pass could be checked, so this run shows nothing.".into()
    } else {
        format!("{} still passing, {} regressed.", holding.len(), regressed.len())
    });
    if !regressed.is_empty() {
        lines.push("next: Fix it, or run ./init.sh if the app was down. `mwa features verify` then brings back what passes.".into());
    }
    lines
}

fn check(project: &Project, revision: Option<&str>, json: bool) -> Result<Outcome> {
    let base = Base::find(&project.tree, revision, Locally::MergeBase)?;
    let check::Checked { list: now, breaches, notes } = check::since(&base, project)?;
    let name = List::relative_path(project);
    let mut lines = vec![format!("Base: {base}")];
    lines.extend(notes.iter().map(|note| format!("note: {note}")));
    lines.extend(breaches.iter().map(
        |breach| match breach.feature.and_then(|number| now.get(number).ok()) {
            Some(feature) => format!("{name}:{}: {breach}", now.line_of(feature)),
            None => format!("{name}: {breach}"),
        },
    ));
    lines.push(if breaches.is_empty() {
        "The list holds: nothing was reworded, moved or removed, and each new pass has evidence.".into()
    } else {
        "next: Put back what was changed, and use only `mwa features add`, `pass` and `fail`. Commit .mwa/evidence.json too.".into()
    });
    report(
        json,
        &json!({ "base": base, "holds": breaches.is_empty(), "breaches": breaches, "notes": notes }),
        lines,
    );
    Ok(Outcome::of(breaches.is_empty()))
}
