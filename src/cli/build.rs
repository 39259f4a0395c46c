//! `mwa build`

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Result, bail};
use serde_json::json;

use super::outcome::Outcome;
use super::output;
use super::plan::{self, Tense};
use crate::harness::setup::HiddenSetting;
use crate::harness::{self, Harness, catalog};
use crate::install::{self, Installed, Plan, Prepared, Target, prepare_build};
use crate::source::config::Choices;
use crate::source::{self, Source};
use crate::store::Project;
use crate::sys::files;
use crate::sys::paths::shown;
use crate::sys::text::shell_quote;

#[derive(clap::Args)]
pub struct Args {
    /// The folder with mwa.toml [default: the nearest, up to the git root]
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,
    /// Write nothing; exit 1 if an install in this project, or a harnesses/ that was built, is out of date
    #[arg(long)]
    check: bool,
    /// Write nothing; show what --check shows, and exit 0
    #[arg(long, conflicts_with = "check")]
    dry_run: bool,
}

pub fn run(args: Args, json: bool) -> Result<Outcome> {
    let project = Project::here()?;
    let folder =
        args.source.as_deref().map(source::named).transpose()?.or_else(|| harness::nearest_source(&project));
    let tense = if args.check || args.dry_run { Tense::Planned } else { Tense::Done };
    let installs = Installed::all_in_project(&project)?;
    let unrecorded = if tense == Tense::Planned { Target::unrecorded(&project) } else { Vec::new() };
    if folder.is_none() && (tense == Tense::Done || installs.is_empty() && unrecorded.is_empty()) {
        bail!(
            "there is no mwa.toml or .mwa/mwa.toml from here up to the git root; run `mwa init`, or give --source DIR"
        );
    }
    let _lock = folder.as_deref().map(files::lock).transpose()?;
    let mut plans = folder.as_deref().map(plan_harnesses).transpose()?.unwrap_or_default();
    // With no install either there is nothing to compare, and such a check must not hold.
    let has_installs = !installs.is_empty() || !unrecorded.is_empty();
    if tense == Tense::Planned && has_installs && !plans.iter().any(Plan::finds_own_files) {
        plans.clear();
    }

    let (mut fixes, mut causes) = (Vec::new(), Vec::new());
    if tense == Tense::Done {
        install::apply(&plans.iter().collect::<Vec<_>>())?;
    } else if !plans.iter().all(Plan::is_up_to_date) {
        let source =
            args.source.map(|folder| format!(" --source {}", shell_quote(&folder.to_string_lossy())));
        fixes.push(format!("mwa build{}", source.unwrap_or_default()));
    }
    for installed in &installs {
        // A build leaves installs alone, so one that cannot be checked does not fail it.
        let Prepared { plan, hidden, .. } = match installed.prepare() {
            Err(error) if tense == Tense::Done => {
                output::warning(format_args!("{error:#}"));
                continue;
            }
            prepared => prepared?,
        };
        if folder.is_some() && installed.source() != folder {
            let source = installed.source().map_or("the built-in sources".into(), |source| shown(&source));
            output::warning(format_args!(
                "{} was installed from {source}, and is checked against that",
                shown(&plan.destination.place())
            ));
        }
        if !plan.is_up_to_date() {
            fixes.push(installed.fix(&plan));
        }
        for HiddenSetting { cause, fix } in hidden {
            causes.push(format!("In {}, {cause}.", shown(&plan.destination.place())));
            fixes.extend(Some(fix).filter(|fix| !fixes.contains(fix)));
        }
        if tense == Tense::Planned {
            plans.push(plan);
        }
    }
    for target in &unrecorded {
        let record = shown(&target.destination.record());
        output::warning(format_args!(
            "{record} is missing, so that install's flags are unknown; give them again, and commit it"
        ));
        let source = Source::load(folder.as_deref(), &catalog())?;
        plans.push(target.prepare(&source, &Choices::default(), None)?.plan);
        fixes.push(target.command(folder.as_deref()));
    }

    if json {
        let changes: Vec<_> = plans.iter().flat_map(|plan| plan::rows(plan, tense)).collect();
        let applied = tense == Tense::Done;
        output::json(
            &json!({ "applied": applied, "up_to_date": fixes.is_empty(), "changes": changes, "hidden": causes, "mend": fixes }),
        );
    } else {
        report(&plans, tense, &causes, &fixes);
    }
    Ok(Outcome::of(!args.check || fixes.is_empty()))
}

fn plan_harnesses(folder: &Path) -> Result<Vec<Plan>> {
    let source = Source::load(Some(folder), &catalog())?;
    source.warnings.iter().for_each(output::warning);
    let prepare = |harness: &&'static dyn Harness| prepare_build(*harness, &source, folder);
    // Threads would only wait for the one lock of the static build's allocator.
    let results: Vec<_> = match cfg!(target_env = "musl") {
        true => harness::ALL.iter().map(prepare).collect(),
        false => thread::scope(|scope| {
            let threads: Vec<_> =
                harness::ALL.iter().map(|harness| scope.spawn(move || prepare(harness))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        }),
    };
    let mut plans = Vec::new();
    for prepared in results {
        let prepared = prepared?;
        prepared.notes.warnings.iter().for_each(output::warning);
        plans.push(prepared.plan);
    }
    Ok(plans)
}

fn report(plans: &[Plan], tense: Tense, causes: &[String], fixes: &[String]) {
    for plan in plans {
        plan::print(plan, tense);
    }
    causes.iter().for_each(output::result);
    if causes.is_empty() && plans.iter().all(Plan::is_up_to_date) {
        let folders: Vec<_> = plans.iter().map(|plan| shown(&plan.destination.place())).collect();
        output::result(format_args!("Up to date: {}", folders.join(", ")));
    }
    if !fixes.is_empty() {
        let what = if tense == Tense::Done {
            "What is installed in this project is out of date"
        } else {
            "Out of date"
        };
        output::result(format_args!("{what}. To fix it, run:\n  {}", fixes.join("\n  ")));
    }
}
