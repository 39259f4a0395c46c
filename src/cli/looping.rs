//! `mwa loop`: one fresh headless context after another, until the feature list is done.

mod display;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde_json::json;

use super::cost::dollars;
use super::limit::Limit;
use super::outcome::Outcome;
use super::output;
use super::run::may_start;
use crate::autopilot::{Cause, Event, Job, Loop, Stop};
use crate::cost::{Report, unpriced_models};
use crate::features::CHOSEN;
use crate::features::evidence::Evidence;
use crate::features::list::List;
use crate::harness::hook::LOOP;
use crate::harness::launch::{Launch, Start};
use crate::harness::setup::INITIALIZER;
use crate::harness::{self, Harness};
use crate::rules::bounds::FEATURE_LIST;
use crate::rules::report::disarm;
use crate::store::Project;
use crate::sys::process;
use crate::sys::text::{self, one_line};
use display::Display;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = harness::parser())]
    harness: &'static dyn Harness,
    /// What to build, for the initializer; it is not used once there is a feature list
    #[arg(long, value_name = "FILE")]
    goal: Option<PathBuf>,
    /// Stop after this many contexts, the initializer's included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_sessions: Option<u32>,
    /// Start no further context once this run has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = budget)]
    budget: Option<f64>,
    /// Approve in-scope edits, the packet's commands, init.sh, mwa and the manager's commit, for this run
    #[arg(long)]
    unattended: bool,
    /// End a context that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 7200, value_parser = clap::value_parser!(u64).range(1..))]
    session_timeout: u64,
    #[command(flatten)]
    limit: Limit,
    /// Passed on to the harness
    #[arg(last = true)]
    args: Vec<String>,
}

fn budget(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount
        .filter(|amount| amount.is_finite() && *amount > 0.0)
        .ok_or("write an amount above 0, such as 5 or 2.50")
}

pub fn run(args: Args, json: bool) -> Result<Outcome> {
    let project = Project::here()?;
    let goal = args.goal.as_deref().map(text::read).transpose()?;
    if let Some(file) =
        args.goal.as_ref().filter(|_| goal.as_ref().is_some_and(|goal| goal.trim().is_empty()))
    {
        bail!("{} is empty; describe in it what to build", file.display());
    }
    std::env::set_current_dir(project.root()).context("cannot enter the project's folder")?;
    let launch = Launch::new(args.harness, &project, args.unattended, args.args.clone())?;
    let (engine, display) = (super::wiring::engine()?, Display::new(&project));
    let tell = |event: Event| display.tell(event);
    let mut work = Loop::open(&engine, goal, args.limit.of(&project)?, &tell)?;
    if args.budget.is_some() {
        let unpriced = one_line(&unpriced_models(args.harness, &project)?.join(", "), 300);
        ensure!(
            unpriced.is_empty(),
            "--budget needs a price for {unpriced}; give one under [prices] in mwa.toml, or use --max-sessions"
        );
    }
    if work.needs_initializer() {
        launch.role(Some(INITIALIZER))?;
    } else if args.goal.is_some() {
        output::message(format_args!("{FEATURE_LIST} exists, so the goal is not used."));
    }
    if !may_start(&launch, launch.role(None)?)? {
        return Ok(Outcome::DoesNotHold);
    }
    if !args.unattended {
        output::warning("without --unattended, whatever the harness would ask you about is refused");
    }
    output::message(
        "Between contexts, mwa itself runs the recorded commands, and init.sh if one fails, outside any sandbox.",
    );

    let mut run =
        Run { args: &args, launch: &launch, display: &display, since: Timestamp::now(), sessions: 0 };
    // From here on, Ctrl-C is an orderly stop.
    process::interrupted();
    let ended = run.contexts(&mut work);
    let ended = work.close().and(ended);
    display.clear();
    let stop = match ended.map_err(anyhow::Error::downcast) {
        Ok(()) => None,
        Err(Ok(stop)) => Some(stop),
        Err(Err(_)) if process::interrupted() => Some(interruption()),
        Err(Err(error)) => return Err(error),
    };
    run.summarise(&work, stop.as_ref(), json)?;
    Ok(Outcome::of(stop.is_none()))
}

fn interruption() -> Stop {
    Stop(Cause::Interrupted, "it was interrupted; the same command goes on from here".into())
}

struct Run<'a> {
    args: &'a Args,
    launch: &'a Launch,
    display: &'a Display,
    since: Timestamp,
    sessions: u32,
}

impl Run<'_> {
    fn contexts(&mut self, work: &mut Loop) -> Result<()> {
        work.resume()?;
        while let Some(job) = work.next()? {
            self.check_limits()?;
            let role = self.launch.role(matches!(job, Job::Initialize { .. }).then_some(INITIALIZER))?;
            let prompt = prompt(&job, work.is_continuing());
            let mut command = self.launch.command(Start { role, prompt: Some(&prompt), headless: true })?;
            command.env(LOOP, "1");
            if let Job::Feature(feature) = &job {
                command.env(CHOSEN, feature.number.to_string());
            }
            self.sessions += 1;
            work.run(&job, &mut command, Duration::from_secs(self.args.session_timeout))?;
        }
        Ok(())
    }

    fn check_limits(&self) -> Result<()> {
        if self.args.max_sessions.is_some_and(|most| self.sessions >= most) {
            let reason =
                format!("it reached --max-sessions {}; the same command goes on from here", self.sessions);
            bail!(Stop(Cause::MaxSessions, reason));
        }
        let cost = self.cost();
        self.display.set_cost(cost.as_ref().ok().copied());
        let reason = match (self.args.budget, cost) {
            _ if process::interrupted() => bail!(interruption()),
            (Some(budget), Ok(cost)) if cost >= budget => {
                format!("it has spent {} of its --budget of {}", dollars(cost), dollars(budget))
            }
            (Some(_), Err(error)) => format!("--budget cannot be kept: {error:#}"),
            _ => return Ok(()),
        };
        bail!(Stop(Cause::Budget, reason))
    }

    /// What this run has cost, where that is known for every token.
    fn cost(&self) -> Result<f64> {
        if self.sessions == 0 {
            return Ok(0.0);
        }
        let total = Report::read(self.launch.harness, &self.launch.project, Some(self.since))?.total();
        ensure!(total.tokens.count() > 0, "the harness has recorded no usage");
        total.whole_cost().context("some tokens have no known price; `mwa cost` shows which")
    }

    fn summarise(&self, work: &Loop, stop: Option<&Stop>, json: bool) -> Result<()> {
        let project = &self.launch.project;
        let (list, evidence) = (List::find(project)?.unwrap_or_else(List::empty), Evidence::load(project)?);
        let (passing, total, skipped, cost) =
            (list.passing(), list.features.len(), work.skipped(&list), self.cost().ok());
        let unproven =
            list.features.iter().filter(|feature| feature.passes && evidence.of(feature).is_none()).count();
        if unproven > 0 {
            output::warning(format_args!(
                "{unproven} of the passes are older than the loop and have no evidence; `mwa features verify` names them"
            ));
        }
        if json {
            output::json(&json!({
                "passing": passing,
                "total": total,
                "sessions": self.sessions,
                "cost": cost,
                "stopped": stop.map(|stop| stop.0),
                "reason": stop.map(|stop| &stop.1),
                "skipped": skipped,
            }));
            return Ok(());
        }
        let cost = cost.map_or("unknown".into(), dollars);
        output::result(format_args!(
            "{passing} of {total} features pass. Contexts: {}. Cost: {cost}.",
            self.sessions
        ));
        skipped.iter().for_each(|skipped| output::result(display::skipped(skipped)));
        if let Some(stop) = stop {
            output::result(format_args!("{}The loop stopped:{0:#} {stop}", output::BAD));
        }
        Ok(())
    }
}

fn prompt(job: &Job, is_continuing: bool) -> String {
    const ALONE: &str = "Nobody is here to answer a question: decide, and note it with `mwa progress`.";
    let earlier = match (job, is_continuing) {
        (_, false) => "",
        (Job::Initialize { .. }, true) => {
            " An earlier context was cut short: see `mwa features list` and `git status`, and do only what is missing."
        }
        (Job::Feature(_), true) => {
            " An earlier context did not finish it: see `git status` and `mwa round list` first."
        }
    };
    match job {
        Job::Initialize { goal } => {
            format!("Set up this project for the goal below. {ALONE}{earlier}\n\n{goal}")
        }
        Job::Feature(feature) => format!(
            "Follow the brief (`mwa brief`, unless you have it) for feature {}, and for no other. {ALONE} If you \
             cannot make it pass, note why, commit none of it, and stop.{earlier}\n\nThe feature: {}",
            feature.number,
            disarm(&one_line(&feature.description, 600))
        ),
    }
}
