//! `mwa install`

use std::ffi::OsString;
use std::io::{IsTerminal, stderr, stdin};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::outcome::Outcome;
use super::output;
use super::plan::{self, Row, Tense};
use crate::harness::setup::Level;
use crate::harness::{self, Harness, Notes, catalog};
use crate::install::{self, Binary, Installed, Plan, Prepared, Record, Target};
use crate::source::config::Choices;
use crate::source::{self, Source};
use crate::store::Project;
use crate::sys::paths::shown;
use crate::sys::text::shell_quote;

const REMEMBERED: &str = "Remembered by later installs (an empty value forgets one)";

#[derive(clap::Args)]
pub struct Args {
    /// Where to install; `generic` is a section of the project's AGENTS.md
    #[arg(value_parser = harness::parser())]
    harness: &'static dyn Harness,
    /// Install into this project, to be committed, and not for this user
    #[arg(long)]
    project: bool,
    /// The folder with mwa.toml; remembered [default: built in; in a project, the nearest]
    #[arg(long, value_name = "DIR")]
    source: Option<OsString>,
    /// Write nothing; show the plan, with diffs
    #[arg(long)]
    dry_run: bool,
    /// Write nothing; exit 1 if an install would change anything
    #[arg(long, conflicts_with = "dry_run")]
    check: bool,
    /// Back up and replace files that mwa did not write, or that were edited since
    #[arg(long)]
    force: bool,
    #[command(flatten, next_help_heading = REMEMBERED)]
    flags: Flags,
}

#[derive(clap::Args)]
struct Flags {
    /// The strong model, which plans and reviews
    #[arg(long, value_name = "MODEL")]
    manager_model: Option<String>,
    /// The cheap model, which edits
    #[arg(long, value_name = "MODEL")]
    worker_model: Option<String>,
    /// The worker's model on a task's third attempt
    #[arg(long, value_name = "MODEL")]
    escalation_model: Option<String>,
    /// The manager's reasoning effort, in the harness's own words
    #[arg(long, value_name = "EFFORT")]
    manager_effort: Option<String>,
    /// The worker's reasoning effort
    #[arg(long, value_name = "EFFORT")]
    worker_effort: Option<String>,
    /// The worker's reasoning effort on a task's third attempt
    #[arg(long, value_name = "EFFORT")]
    escalation_effort: Option<String>,
    /// Run the workers in this other harness, whose models the worker and escalation flags then name
    #[arg(long, value_name = "HARNESS", value_parser = worker_harness)]
    worker_harness: Option<String>,
    /// Agent files only: no hooks, no plugin, no need for the mwa binary
    #[arg(long)]
    no_guard: bool,
    /// Undo --no-guard
    #[arg(long, conflicts_with = "no_guard")]
    guard: bool,
    /// Mark mwa's hooks as trusted, in place of Codex's own review of them
    #[arg(long)]
    trust_hooks: bool,
}

impl Flags {
    fn choices(self) -> Choices {
        Choices {
            guard: (self.guard || self.no_guard).then_some(self.guard),
            trust_hooks: self.trust_hooks.then_some(true),
            manager_model: self.manager_model,
            worker_model: self.worker_model,
            escalation_model: self.escalation_model,
            manager_effort: self.manager_effort,
            worker_effort: self.worker_effort,
            escalation_effort: self.escalation_effort,
            worker_harness: self.worker_harness,
        }
    }
}

fn worker_harness(name: &str) -> Result<String, String> {
    let known = catalog().worker_harnesses;
    if name.is_empty() || known.contains(&name) {
        Ok(name.to_owned())
    } else {
        Err(format!("use one of: {}", known.join(", ")))
    }
}

#[derive(Serialize)]
struct Report<'a> {
    harness: &'a str,
    level: Level,
    folder: &'a Path,
    applied: bool,
    /// Whether there was nothing to change.
    up_to_date: bool,
    changes: Vec<Row<'a>>,
    #[serde(flatten)]
    notes: &'a Notes,
}

pub fn run(args: Args, json: bool) -> Result<Outcome> {
    let (harness, project) = (args.harness, Project::here()?);
    let target = Target::choose(harness, &project, args.project)?;
    let _lock = target.destination.lock()?;
    let last = target.record()?;
    let folder = choose_source(args.source.as_deref().map(Path::new), &target, &project, last.as_ref())?;
    let source = Source::load(folder.as_deref(), &catalog())?;

    let mut flags = args.flags.choices();
    if !harness.has_agents() && std::mem::take(&mut flags) != Choices::default() {
        output::warning(format_args!(
            "{} has no models and no guard to set; those flags are ignored",
            harness.name()
        ));
    }
    if !harness.reviews_hooks() && flags.trust_hooks.take().is_some() {
        output::warning(format_args!("{} keeps no trust in hooks; that flag is ignored", harness.name()));
    }
    let look_only = args.dry_run || args.check;
    let mut prepared = target.prepare(&source, &flags, last.as_ref())?;
    let is_undecided = flags.trust_hooks.or(last.as_ref().and_then(|last| last.flags.trust_hooks)).is_none();
    if harness.reviews_hooks() && is_undecided && !look_only && !json {
        flags.trust_hooks = ask(&format!(
            "Mark the hooks, which all run `mwa hook {}`, as trusted? That skips the harness's own review",
            harness.name()
        ))?;
        prepared = target.prepare(&source, &flags, last.as_ref())?;
    }
    let Prepared { plan, mut notes, calls_copy, .. } = prepared;
    harness.check_folder(&plan.destination.folder)?;
    notes.warnings.splice(0..0, source.warnings);
    if target.level == Level::User
        && Installed::in_project(harness, &project).is_ok_and(|found| found.is_some())
    {
        notes.warnings.push("this project has an install of its own, which is the one in force here".into());
    }

    let binary = target.user_binary()?.filter(|_| calls_copy);
    let needs_copy = binary.as_ref().is_some_and(Binary::needs_copy);
    let up_to_date = plan.is_up_to_date() && !needs_copy;
    let collides = plan.collisions().next().is_some() && !args.force;
    let applied = !look_only && (!collides || !json && consents(&plan)?);
    if applied {
        let kept = binary.as_ref().map_or(Ok(()), |binary| binary.keep_for(&target.destination.record()));
        let made = kept.and_then(|()| install::apply(&[&plan]));
        // Also after a failure, which must leave nothing behind.
        let released = target.release_binary();
        made.and(released)?;
        if target.level == Level::Project {
            let sources = folder.map(|folder| folder.join(source::CONFIG));
            notes.warnings.extend(install::ignored::warning(&project.tree, &plan, sources));
        }
    }
    if let Some(Binary { copy, .. }) = binary.as_ref().filter(|_| needs_copy) {
        notes.warnings.push(format!(
            "this mwa runs from a cache that will vanish, so the install {} it to {}, which the hooks call. Put that folder on PATH to run `mwa` by name",
            if applied { "copied" } else { "would copy" },
            copy.display()
        ));
    }
    let tense = if applied { Tense::Done } else { Tense::Planned };
    if json {
        let (level, folder, changes) =
            (target.level, &target.destination.folder, plan::rows(&plan, tense).collect());
        output::json(&Report {
            harness: harness.name(),
            level,
            folder,
            applied,
            up_to_date,
            changes,
            notes: &notes,
        });
    } else if applied || look_only {
        report(&plan, &notes, tense);
    }
    if collides && !applied {
        for change in plan.collisions() {
            output::message(format_args!(
                "{} is in the way: {}.",
                plan::subject(change),
                plan::collision(change)
            ));
        }
        output::message("Nothing was written. Move it away, or add --force to back it up and replace it.");
    }
    Ok(Outcome::of(applied || args.dry_run || args.check && up_to_date))
}

/// A user-level install never picks up the current folder's sources: a cloned repository must not be able to
/// put its code into someone's home folder.
fn choose_source(
    given: Option<&Path>,
    target: &Target,
    project: &Project,
    last: Option<&Record>,
) -> Result<Option<PathBuf>> {
    let command = target.command(None);
    let earlier = match given {
        Some(folder) if folder.as_os_str().is_empty() => None,
        Some(folder) => return source::named(folder).map(Some),
        None => last.and_then(|last| target.source_of(last)),
    };
    let earlier = earlier.map(|folder| {
        source::at(&folder).with_context(|| {
            format!(
                "the last install used the sources in {}, which are gone; name their new place with --source DIR, or forget them: {command} --source ''",
                shown(&folder)
            )
        })
    });
    let nearest = harness::nearest_source(project);
    let chosen = earlier.transpose()?.or(nearest.clone().filter(|_| target.level == Level::Project));
    if let Some(nearest) = nearest.filter(|nearest| chosen.as_ref() != Some(nearest)) {
        let using = chosen.as_deref().map_or("the built-in sources".into(), |folder| {
            format!("the last install's sources, in {}", shown(folder))
        });
        let nearest = shell_quote(&shown(&nearest));
        output::message(format_args!(
            "Using {using}, not this project's. For those: {command} --source {nearest}"
        ));
    }
    Ok(chosen)
}

/// Shows the collisions, and asks if there is someone to ask.
fn consents(plan: &Plan) -> Result<bool> {
    for change in plan.collisions() {
        plan::print_change(change, Tense::Planned);
    }
    Ok(ask("Back up and replace?")? == Some(true))
}

/// `None` without a terminal.
fn ask(question: &str) -> Result<Option<bool>> {
    let question = dialoguer::Confirm::new().with_prompt(question).default(false);
    Ok((stdin().is_terminal() && stderr().is_terminal()).then(|| question.interact()).transpose()?)
}

fn report(plan: &Plan, notes: &Notes, tense: Tense) {
    plan::print(plan, tense);
    if plan.is_up_to_date() {
        output::result(format_args!("Up to date: {}", shown(&plan.destination.place())));
    } else if tense == Tense::Planned {
        let force = if plan.collisions().next().is_some() { ", and with --force," } else { "" };
        output::result(format_args!(
            "Not up to date. Run the same command without --check or --dry-run{force} to make these changes."
        ));
    }
    notes.warnings.iter().for_each(output::warning);
    if tense == Tense::Done {
        output::result("");
        notes.disclosures.iter().chain(&notes.enforced).for_each(output::result);
        if let Some(start) = &notes.start {
            output::result(format_args!("Start the manager: {start}"));
        }
    }
}
