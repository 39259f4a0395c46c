//! Mixed pairs: what a harness needs as the manager of one, and as its headless worker.
//!
//! All files go into the manager's harness. The worker's harness is told everything when it starts.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value};

use super::doctor::{Finding, reinstall};
use super::hook::UNATTENDED;
use super::launch::Launch;
use super::setup::Setup;
use super::{Harness, Notes, named};
use crate::install::{Artifact, shown};
use crate::rules::settings::{Agent, Kind, Settings};
use crate::source::yaml;
use crate::sys::text;

/// Tells `mwa mcp`, and its workers' hooks, which harness the manager is in.
pub const MANAGER: &str = "MWA_MANAGER";
/// Tells a headless worker's hooks its round.
pub const ROUND: &str = "MWA_ROUND";
/// The workers' files, in the manager's harness, which does not load them.
pub const ROLE_FILES: &str = "mwa/*.md";
/// `delegate` of the server `mwa`, as the hooks of Claude Code and Codex name it.
pub const TOOL: &str = "mcp__mwa__delegate";
/// How long a manager's harness waits for `delegate`, in seconds.
pub const CALL_LIMIT: u64 = 86_400;

pub trait Mixed: Sync {
    /// As the manager: the variables with which it marks its children, and which a worker must not inherit.
    fn own_variables(&self) -> &'static [&'static str];

    /// As the manager: its session, from the `_meta` of a call.
    fn session(&self, _meta: &Map<String, Value>) -> Option<String> {
        None
    }

    /// As the manager: whether it runs two calls at once only if the tool says that it just reads.
    fn needs_read_only_hint(&self) -> bool {
        false
    }

    /// As the worker: what the role's file holds besides its prompt.
    fn front_matter(&self, setup: &Setup, role: &str) -> Result<Map<String, Value>>;

    /// The command that lists its models.
    fn listing(&self) -> &'static str;

    /// Adds the arguments and variables that start the worker, whose message is on stdin.
    fn start(&self, command: &mut Command, launch: &Launch, job: &Job) -> Result<()>;

    /// What one line of the worker's output tells.
    fn read(&self, event: &Value) -> Option<News>;

    /// Why this worker would not run under the guard, or not on its models. It calls no model.
    fn examine(&self, launch: &Launch, job: &Job) -> Result<Vec<Finding>>;

    /// The same for a pair, whose roles differ only in what the guard is told. So one stands for all.
    fn examine_workers(&self, launch: &Launch) -> Result<Vec<Finding>> {
        let Some((role, _)) = workers(launch)?.agents.pop_first() else { return Ok(Vec::new()) };
        let scratch = tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR")?;
        let found = Job::new(launch, &role, scratch.path()).and_then(|job| self.examine(launch, &job));
        Ok(found.unwrap_or_else(|error| {
            vec![Finding::fault(format!("{error:#}"), "no worker can start until then")]
        }))
    }
}

pub enum News {
    /// The model has answered, with something other than words.
    Step,
    /// The last of these is the report.
    Words(String),
    /// The harness gives up.
    Error(String),
}

/// One run of a headless worker.
pub struct Job<'a> {
    pub front_matter: Map<String, Value>,
    pub prompt: String,
    pub agent: Agent,
    /// The thread that it resumes.
    pub thread: Option<String>,
    /// What its hooks call.
    pub binary: String,
    /// A private folder that lasts as long as the run.
    pub scratch: &'a Path,
}

impl<'a> Job<'a> {
    pub fn new(launch: &Launch, role: &str, scratch: &'a Path) -> Result<Self> {
        let path = launch.installed.folder.join(role_file(role));
        let read = || {
            let text = text::read(&path)?;
            let (front_matter, prompt) = text.split_once("\n---").unwrap_or_default();
            let front_matter = yaml::parse(front_matter)
                .map_err(|error| anyhow!("{}:{}: {}", shown(&path), error.line, error.message))?;
            anyhow::Ok((front_matter, prompt.trim().to_owned()))
        };
        let (front_matter, prompt) =
            read().map_err(|error| anyhow!("{error:#}; {}", reinstall(&launch.installed)))?;
        let agent = launch.installed.settings()?.agents.remove(role).context("no such role is installed")?;
        let binary = std::env::current_exe().context("cannot find mwa's own path")?.display().to_string();
        Ok(Self { front_matter, prompt, agent, thread: None, binary, scratch })
    }

    pub fn command(&self, launch: &Launch, round: u64) -> Result<Command> {
        let (mut command, manager) = (launch.bare_command()?, launch.installed.harness());
        for name in manager.mixed().map_or(&[][..], |manager| manager.own_variables()) {
            command.env_remove(name);
        }
        let is_kept = |name: &str| name == "MWA_LOG" || name.starts_with("MWA_LOOP");
        command.envs(std::env::vars_os().filter(|(name, _)| is_kept(&name.to_string_lossy())));
        // The person has approved the packet, and with it what the guard would approve for it.
        command.env(UNATTENDED, "1").env(MANAGER, manager.name()).env(ROUND, round.to_string());
        launch.harness.mixed().context("that harness has no workers")?.start(&mut command, launch, self)?;
        Ok(command)
    }
}

fn role_file(role: &str) -> String {
    ROLE_FILES.replace('*', role)
}

pub fn worker_harness(settings: &Settings) -> Option<&'static dyn Harness> {
    settings.worker_harness.as_deref().and_then(named)
}

/// The manager's harness, if this process belongs to a mixed pair.
pub fn manager_harness() -> Option<&'static dyn Harness> {
    named(&std::env::var(MANAGER).ok()?)
}

/// The manager's harness and the round, if this process is a headless worker's hook.
pub fn headless_round() -> Option<(&'static dyn Harness, u64)> {
    Some((manager_harness()?, std::env::var(ROUND).ok()?.parse().ok()?))
}

/// The files of any pair.
pub fn render(setup: &Setup) -> Result<Vec<Artifact>> {
    let Some((harness, mixed)) = worker_harness(&setup.settings).and_then(|it| Some((it, it.mixed()?)))
    else {
        return setup.render();
    };
    ensure!(
        setup.guarded,
        "a worker in another harness runs only under the guard; leave out --no-guard, or forget that harness with --worker-harness ''"
    );
    let (mut files, workers) = (managers_half(setup).render()?, Setup { harness, ..setup.clone() });
    for (role, _) in setup.settings.agents.iter().filter(|(_, agent)| agent.kind == Kind::Worker) {
        let front_matter =
            yaml::front_matter(&setup.source.roles[role].description, &mixed.front_matter(setup, role)?)?;
        let file = Artifact::markdown(role_file(role), &front_matter, &workers.prompt(role)?);
        files.push(file.within(super::setup::budget(Kind::Worker)));
    }
    Ok(files)
}

/// What the install of any pair tells the user.
pub fn notes(setup: &Setup) -> Notes {
    let Some(workers) = worker_harness(&setup.settings) else { return setup.harness.notes(setup) };
    let (half, name) = (managers_half(setup), workers.name());
    let mut notes = setup.harness.notes(&half);
    notes.disclosures.retain(|line| *line != half.worker_disclosure());
    notes.disclosures.push(format!(
        "The worker runs in {name}, headless, with your login, deny rules and sandbox there. Nothing is installed in it."
    ));
    notes.disclosures.push(
        "Approving `delegate` approves that packet's edits and commands, and nothing else: the worker asks nobody. Read its commands first. `--unattended` approves it for you.".into(),
    );
    let has_no_model = |agent: &Agent| agent.kind == Kind::Worker && agent.model.is_none();
    if let Some(mixed) = workers.mixed().filter(|_| setup.settings.agents.values().any(has_no_model)) {
        notes.warnings.push(format!(
            "the worker has no model, so it runs on {name}'s default, which may not be cheap.\n  List them: {}\n  Set one:   {} --worker-model CHEAP",
            mixed.listing(),
            setup.command
        ));
    }
    notes
}

fn managers_half<'a>(setup: &Setup<'a>) -> Setup<'a> {
    Setup { settings: setup.settings.clone().in_managers_harness(), ..setup.clone() }
}

/// The settings in force, without the managers.
pub(super) fn workers(launch: &Launch) -> Result<Settings> {
    let mut settings = launch.installed.settings()?;
    settings.agents.retain(|_, agent| agent.kind == Kind::Worker);
    Ok(settings)
}

pub(super) fn unguarded(launch: &Launch, fix: &str) -> Finding {
    Finding::fault(format!("{} did not load the worker's guard", launch.harness.name()), fix)
}
