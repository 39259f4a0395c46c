//! `mwa uninstall`

use anyhow::Result;
use serde_json::json;

use super::outcome::Outcome;
use super::output::{self, GOOD};
use super::plan::{self, Tense};
use crate::harness::setup::Level;
use crate::harness::{self, Harness};
use crate::install::{self, Installed, Target};
use crate::store::Project;
use crate::sys::paths::shown;

#[derive(clap::Args)]
pub struct Args {
    /// What to uninstall from
    #[arg(value_parser = harness::parser())]
    harness: &'static dyn Harness,
    /// Take out this project's install, and not this user's
    #[arg(long)]
    project: bool,
    /// Write nothing; show the plan, with diffs
    #[arg(long)]
    dry_run: bool,
}

pub fn run(Args { harness, project: for_project, dry_run }: Args, json: bool) -> Result<Outcome> {
    let project = Project::here()?;
    let target = Target::choose(harness, &project, for_project)?;
    let _lock = target.destination.lock()?;
    let manifest = target.record()?.map(|record| record.manifest).unwrap_or_default();
    let plan = target.removal(&manifest)?;

    let is_restored =
        |backup: &_| plan.changes.iter().flat_map(|change| &change.backup).any(|used| used.path == *backup);
    let mut backups: Vec<_> =
        target.destination.backups().into_iter().filter(|backup| !is_restored(backup)).collect();
    let saved: Vec<_> =
        plan.changes.iter().flat_map(|change| &change.saved_choices).map(|(it, _)| &it.path).collect();
    backups.retain(|backup| !saved.contains(&backup));
    backups.extend(saved.iter().copied().cloned());
    let tense = if dry_run { Tense::Planned } else { Tense::Done };
    let mut binary = None;
    if !dry_run {
        install::apply(&[&plan])?;
        binary = target.release_binary()?;
    }
    if json {
        output::json(&json!({
            "harness": harness.name(),
            "level": target.level,
            "folder": target.destination.folder.to_string_lossy(),
            "applied": !dry_run,
            "changes": plan::rows(&plan, tense).collect::<Vec<_>>(),
            "backups": backups.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        }));
        return Ok(Outcome::Holds);
    }
    plan::print(&plan, tense);
    if plan.all().next().is_none() {
        output::result(format_args!(
            "Nothing of mwa's is installed in {}.",
            shown(&plan.destination.place())
        ));
    }
    if let Some(binary) = binary {
        output::result(format_args!(
            "{GOOD}removed {GOOD:#} {} (no install calls it any more)",
            shown(&binary)
        ));
    }
    for backup in &backups {
        let is_original =
            manifest.files.values().flat_map(|entry| &entry.original).any(|name| backup.ends_with(name));
        let remark = match is_original {
            true => " (what was there before the first install)".into(),
            false if saved.contains(&backup) => {
                format!(" (your choices, which {} had saved in mwa's file)", harness.name())
            }
            false => String::new(),
        };
        output::result(format_args!("Your backup stays: {}{remark}", shown(backup)));
    }
    let (other, hint) = match target.level {
        Level::User => {
            (Installed::in_project(harness, &project), "This project has its own install: add --project")
        }
        Level::Project => {
            (Installed::of_user(harness), "You also have a user-level install: leave out --project")
        }
    };
    if other.is_ok_and(|other| other.is_some()) {
        output::message(format_args!("{hint} to take that out."));
    }
    Ok(Outcome::Holds)
}
