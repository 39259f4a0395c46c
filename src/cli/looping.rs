//! `mwa loop`: one fresh headless context after another, until the feature list is done.

mod account;
mod display;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use super::cost::dollars;
use super::limit::Limit;
use super::outcome::Outcome;
use super::run::may_start;
use super::{output, wiring};
use crate::autopilot::{Cause, Event, Job, Limits, Loop, Stop, Supervisor, Watchdog};
use crate::cost::{Report, unpriced_models};
use crate::features::CHOSEN;
use crate::features::list::List;
use crate::harness::hook::LOOP;
use crate::harness::launch::{Launch, Start};
use crate::harness::{self, Harness};
use crate::launch::Manager;
use crate::rules::report::disarm;
use crate::rules::settings::INITIALIZER;
use crate::store::Project;
use crate::sys::process;
use crate::sys::text::{self, one_line};
use account::Account;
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
    /// Stop once this run has cost this many US dollars, also in the middle of a context
    #[arg(long, value_name = "USD", value_parser = budget)]
    budget: Option<f64>,
    /// Approve in-scope edits, the packet's commands, init.sh, mwa and the manager's commit, for this run
    #[arg(long)]
    unattended: bool,
    /// End a context that takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 7200, value_parser = clap::value_parser!(u64).range(1..))]
    session_timeout: u64,
    /// End a context that shows no sign of life for this long, and start another
    #[arg(long, value_name = "SECONDS", default_value_t = 1800, value_parser = clap::value_parser!(u64).range(1..))]
    idle_timeout: u64,
    /// Wait at most this long, in all, for usage caps, rate limits, overloads and the network
    #[arg(long, value_name = "SECONDS", default_value_t = 8 * 3600)]
    max_wait: u64,
    /// Be the process that ends the harness if the loop is killed
    #[arg(long, hide = true)]
    watchdog: bool,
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
    if args.watchdog {
        Watchdog::serve(&Project::here()?);
        return Ok(Outcome::Holds);
    }
    let goal = args.goal.as_deref().map(text::read).transpose()?;
    if let Some(file) =
        args.goal.as_ref().filter(|_| goal.as_ref().is_some_and(|goal| goal.trim().is_empty()))
    {
        bail!("{} is empty; describe in it what to build", file.display());
    }
    std::env::set_current_dir(Project::here()?.root()).context("cannot enter the project's folder")?;
    let engine = wiring::engine()?;
    let (project, display) = (&engine.project, Display::new(&engine.project));
    let manager = Manager::new(args.harness, project, args.unattended, args.args.clone())?;
    let tell = |event: Event| display.tell(event);
    let mut work = Loop::open(&engine, goal, args.limit.of(project)?, &tell)?;
    if args.budget.is_some() {
        let unpriced = one_line(&unpriced_models(args.harness, project)?.join(", "), 300);
        ensure!(
            unpriced.is_empty(),
            "--budget needs a price for {unpriced}; give one under [prices] in mwa.toml, or use --max-sessions"
        );
    }
    if work.needs_initializer() {
        manager.launch.role(Some(INITIALIZER))?;
    } else if args.goal.is_some() {
        output::message(format_args!("{} exists, so the goal is not used.", List::relative_path(project)));
    }
    if !may_start(&manager, manager.launch.role(None)?)? {
        return Ok(Outcome::DoesNotHold);
    }
    if !args.unattended {
        output::warning("without --unattended, whatever the harness would ask you about is refused");
    }
    output::message(
        "Between contexts, mwa itself runs the recorded commands, and init.sh if one fails, outside any sandbox.",
    );

    let limits = Limits {
        context: Duration::from_secs(args.session_timeout),
        idle: Duration::from_secs(args.idle_timeout),
        wait: Duration::from_secs(args.max_wait),
        budget: args.budget,
    };
    let (since, supervisor) = (Timestamp::now(), Supervisor::new(args.harness, project, limits, &tell));
    let mut run = Run { args: &args, launch: manager.launch, supervisor, sessions: 0 };
    let mut watchdog = Command::new(std::env::current_exe().context("cannot find mwa's own path")?);
    let watchdog = Watchdog::start(project, watchdog.args(["loop", args.harness.name(), "--watchdog"]))?;
    // From here on, Ctrl-C is an orderly stop.
    process::interrupted();
    let ended = run.contexts(&mut work);
    let ended = work.close().and(ended);
    drop(watchdog);
    let remarks = display.finish();
    let stop = match ended.map_err(anyhow::Error::downcast) {
        Ok(()) => None,
        Err(Ok(stop)) => Some(stop),
        Err(Err(_)) if process::interrupted() => Some(Stop::interruption()),
        Err(Err(error)) => return Err(error),
    };
    let (sessions, cost, waited) = (run.sessions, run.cost(since), run.supervisor.waited());
    let account = Account { project, work: &work, since, sessions, cost, waited, remarks, stop };
    if json { account.print_json() } else { account.print() }?;
    Ok(Outcome::of(account.stop.is_none()))
}

struct Run<'a> {
    args: &'a Args,
    launch: Launch,
    supervisor: Supervisor<'a>,
    sessions: u32,
}

impl Run<'_> {
    fn contexts(&mut self, work: &mut Loop) -> Result<()> {
        work.resume()?;
        while let Some(job) = work.next()? {
            self.check_limits()?;
            self.supervisor.wait()?;
            self.launch.args.0 = [self.supervisor.budget_flags()?, self.args.args.clone()].concat();
            let role = self.launch.role(matches!(job, Job::Initialize { .. }).then_some(INITIALIZER))?;
            let prompt = self.prompt(&job, work);
            let mut command = self.launch.command(Start { role, prompt: Some(&prompt), headless: true })?;
            command.env(LOOP, "1").envs(self.launch.program.fault_log_variables().iter().copied());
            if let Job::Feature(feature) = &job {
                command.env(CHOSEN, feature.number.to_string());
            }
            self.sessions += 1;
            work.run(&job, &mut command, &mut self.supervisor)?;
        }
        Ok(())
    }

    fn check_limits(&self) -> Result<()> {
        ensure!(!process::interrupted(), Stop::interruption());
        if let Some(budget) = self.args.budget.filter(|_| self.supervisor.is_over_budget()) {
            let spent = self.supervisor.cost().map_or("all".into(), dollars);
            bail!(Stop(
                Cause::Budget,
                format!("it has spent {spent} of its --budget of {}", dollars(budget))
            ));
        }
        self.supervisor.check()?;
        if self.args.max_sessions.is_some_and(|most| self.sessions >= most) {
            let reason =
                format!("it reached --max-sessions {}; the same command goes on from here", self.sessions);
            bail!(Stop(Cause::MaxSessions, reason));
        }
        Ok(())
    }

    /// What `mwa cost` says of this run, where it has a price for every token, else the running figure.
    fn cost(&self, since: Timestamp) -> Option<f64> {
        if self.sessions == 0 {
            return Some(0.0);
        }
        let total = Report::read(self.args.harness, &self.launch.project, Some(since)).ok()?.total();
        total
            .whole_cost()
            .filter(|_| total.tokens.count() > 0)
            .or(self.supervisor.cost().filter(|cost| *cost > 0.0))
    }

    fn prompt(&self, job: &Job, work: &Loop) -> String {
        const ALONE: &str = "Nobody is here to answer a question: decide, and note it with `mwa progress`.";
        let mut earlier = String::from(match (job, work.is_continuing()) {
            (_, false) => "",
            (Job::Initialize { .. }, true) => {
                " An earlier context was cut short: see `mwa features list` and `git status`, and do only what is missing."
            }
            (Job::Feature(_), true) => {
                " An earlier context did not finish it: see `git status` and `mwa round list` first."
            }
        });
        if self.supervisor.was_silent() {
            earlier += " The last context went silent, so run no command that never returns.";
        }
        match job {
            Job::Initialize { goal } => {
                format!("Set up this project for the goal below. {ALONE}{earlier}\n\n{goal}")
            }
            Job::Feature(feature) => {
                let objection = work.objection(feature.number).map(disarm);
                let objection =
                    objection.map(|reason| format!("\n\nIts last pass does not count: {reason}."));
                format!(
                    "Follow the brief (`mwa brief`, unless you have it) for feature {}, and for no other. {ALONE} If you \
                     cannot make it pass, note why, commit none of it, and stop.{earlier}\n\nThe feature: {}{}",
                    feature.number,
                    disarm(&one_line(&feature.label(), 600)),
                    objection.unwrap_or_default()
                )
            }
        }
    }
}
