//! `mwa features`: the feature list of a long project.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use clap::Subcommand;
use serde::Serialize;
use serde_json::json;

use super::round::Limit;
use super::{Outcome, output};
use crate::features::check::{self, Base};
use crate::features::evidence::Evidence;
use crate::features::list::{self, Feature, List};
use crate::features::{Features, Verified};
use crate::rules::Halt;
use crate::rules::bounds::FEATURE_LIST;
use crate::rules::report::disarm;
use crate::rules::verdict;
use crate::store::Project;
use crate::sys::text::one_line;

#[derive(Subcommand)]
pub enum Command {
    /// List every feature, and whether it passes
    List,
    /// Print the first failing feature, with its steps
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
    /// Rerun the recorded commands, and turn regressions back to failing
    Verify {
        #[command(flatten)]
        limit: Limit,
    },
    /// For CI: check that only `passes` changed, with evidence, and that features were only appended
    Check {
        /// Compare with this commit [default: the merge base with the remote's default branch, else HEAD]
        #[arg(long, value_name = "REV")]
        base: Option<String>,
    },
}

const ADD_HELP: &str = r#"An array of features, or one:
  echo '{"category": "functional", "description": "A visitor can add a to-do",
         "steps": ["Open the page", "Type a title and press Enter", "See it listed"]}' | mwa features add"#;

pub fn run(command: Command, json: bool) -> Result<Outcome> {
    let project = super::wiring::project()?;
    match command {
        Command::List => {
            let list = List::load(&project)?;
            let count = format!("{} of {} pass.", list.passing(), list.features.len());
            report(json, &list.features, list.features.iter().map(row).chain([count]));
        }
        Command::Next => {
            let list = List::load(&project)?;
            let next = Features::next(&list);
            report(json, &next, next.map_or_else(|| vec!["No feature is failing.".into()], in_full));
        }
        Command::Add => {
            if std::io::stdin().is_terminal() {
                output::message("Type or paste the features as JSON, then press Ctrl-D.");
            }
            let added = Features(&project)
                .add(&list::read_limited(std::io::stdin()).context("cannot read stdin")?)?;
            report(
                json,
                &added,
                [format!("Added to {FEATURE_LIST}:")].into_iter().chain(added.iter().map(row)),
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
            let verified = Features(&project).verify(limit.of(&project)?)?;
            report(json, &verified, findings(&verified));
            return Ok(Outcome::of(verified.regressed.is_empty()));
        }
        Command::Check { base } => return check(&project, base.as_deref(), json),
    }
    Ok(Outcome::Holds)
}

fn report(json: bool, value: &impl Serialize, lines: impl IntoIterator<Item = String>) {
    if json { output::json(value) } else { output::result(lines.into_iter().collect::<Vec<_>>().join("\n")) }
}

fn row(feature: &Feature) -> String {
    let (style, state) = if feature.passes { (output::GOOD, "passes") } else { (output::CAUTION, "failing") };
    format!(
        "{:>4}  {style}{state:<7}{style:#}  {}",
        feature.number,
        disarm(&one_line(&feature.description, 160))
    )
}

fn in_full(feature: &Feature) -> Vec<String> {
    let whole = |text: &str| disarm(&one_line(text, usize::MAX));
    let category =
        feature.category.as_deref().map(|category| format!(" ({})", whole(category))).unwrap_or_default();
    let heading = format!("Feature {}{category}: {}", feature.number, whole(&feature.description));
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
            Features(project).pass_by_command(number, command, &folder, limit.of(project)?)
        }
        None => Features(project).pass_by_round(number),
    };
    match Halt::split(passed)? {
        Ok(proof) => {
            let commands = one_line(&proof.commands.join("`, `"), 300);
            let said = format!(
                "Feature {number} passes, on `{commands}`. Commit {FEATURE_LIST} and .mwa/ with the work."
            );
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

fn findings(Verified { holding, regressed, without_evidence }: &Verified) -> Vec<String> {
    let mut lines = Vec::new();
    let numbers = |numbers: Vec<usize>| verdict::paths(numbers.iter().map(usize::to_string));
    for group in regressed.chunk_by(|one, other| one.run == other.run) {
        let features =
            numbers(group.iter().map(|regression| regression.feature).collect()).unwrap_or_default();
        lines.push(format!(
            "{}Turned back to failing:{0:#} feature {features}\n{}",
            output::BAD,
            group[0].run
        ));
    }
    lines.extend(numbers(without_evidence.clone()).map(|features| {
        format!("Not checked, for lack of evidence: feature {features}. `mwa features pass N --verify CMD` records some.")
    }));
    lines.push(format!("{} still passing, {} regressed.", holding.len(), regressed.len()));
    if !regressed.is_empty() {
        lines.push(
            "next: Fix it (or start the app, if it was down), then `mwa features pass N --verify CMD`."
                .into(),
        );
    }
    lines
}

fn check(project: &Project, revision: Option<&str>, json: bool) -> Result<Outcome> {
    let base = Base::find(project, revision)?;
    let (before, now) = match base.list(project)? {
        Some(before) => (before, List::find(project)?.unwrap_or_else(List::empty)),
        None => (List::empty(), List::load(project)?),
    };
    let breaches = check::breaches(&before, &now, &Evidence::load(project)?)?;
    let mut lines = vec![format!("Base: {base}")];
    lines.extend(breaches.iter().map(|breach| match now.get(breach.feature) {
        Ok(feature) => format!("{FEATURE_LIST}:{}: {breach}", now.line_of(feature)),
        Err(_) => format!("{FEATURE_LIST}: {breach}"),
    }));
    lines.push(if breaches.is_empty() {
        "The list holds: nothing was reworded, moved or removed, and each new pass has evidence.".into()
    } else {
        "next: Put back what was changed, and use only `mwa features add`, `pass` and `fail`. Commit .mwa/evidence.json too.".into()
    });
    report(json, &json!({ "base": base, "holds": breaches.is_empty(), "breaches": breaches }), lines);
    Ok(Outcome::of(breaches.is_empty()))
}
