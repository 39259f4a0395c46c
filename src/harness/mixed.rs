//! Mixed pairs: what a harness needs as the manager of one, and as its headless worker.
//!
//! All files go into the manager's harness. The worker's harness is told everything when it starts.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value};

use super::finding::Finding;
use super::hook::UNATTENDED;
use super::launch::Launch;
use super::setup::Setup;
use crate::rules::settings::{Agent, Kind, Settings};
use crate::source::yaml;
use crate::sys::paths::shown;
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

    /// The command for one turn of the worker in this round.
    fn command(&self, launch: &Launch, job: &Job, round: u64) -> Result<Command> {
        let mut command = launch.bare_command()?;
        for name in launch.installed.harness_variables() {
            command.env_remove(name);
        }
        let is_kept = |name: &str| name == "MWA_LOG" || name.starts_with("MWA_LOOP");
        command.envs(std::env::vars_os().filter(|(name, _)| is_kept(&name.to_string_lossy())));
        // The person has approved the packet, and with it what the guard would approve for it.
        command
            .env(UNATTENDED, "1")
            .env(MANAGER, launch.installed.harness_name())
            .env(ROUND, round.to_string());
        self.start(&mut command, launch, job)?;
        Ok(command)
    }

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

/// The harness in which a mixed pair's workers run, ready to start them.
pub struct Workers {
    pub launch: Launch,
    pub mixed: &'static dyn Mixed,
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
        let path = launch.installed.folder().join(role_file(role));
        let read = || {
            let text = text::read(&path)?;
            let (front_matter, prompt) = text.split_once("\n---").unwrap_or_default();
            let front_matter = yaml::parse(front_matter)
                .map_err(|error| anyhow!("{}:{}: {}", shown(&path), error.line, error.message))?;
            anyhow::Ok((front_matter, prompt.trim().to_owned()))
        };
        let (front_matter, prompt) =
            read().map_err(|error| anyhow!("{error:#}; {}", launch.installed.reinstall()))?;
        let agent = launch.installed.settings()?.agents.remove(role).context("no such role is installed")?;
        let binary = std::env::current_exe().context("cannot find mwa's own path")?.display().to_string();
        Ok(Self { front_matter, prompt, agent, thread: None, binary, scratch })
    }
}

pub fn role_file(role: &str) -> String {
    ROLE_FILES.replace('*', role)
}

/// The settings in force, without the managers.
pub(super) fn workers(launch: &Launch) -> Result<Settings> {
    let mut settings = launch.installed.settings()?;
    settings.agents.retain(|_, agent| agent.kind == Kind::Worker);
    Ok(settings)
}

pub(super) fn unguarded(launch: &Launch, fix: &str) -> Finding {
    Finding::fault(format!("{} did not load the worker's guard", launch.harness), fix)
}
