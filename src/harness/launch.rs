//! A harness's program, and the command that starts it on an install.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use jiff::ZonedDateTime;

use super::finding::Finding;
use super::hook::UNATTENDED;
use super::installation::Installation;
use super::passed::Passed;
use super::provider_fault::fault::ProviderFault;
use super::setup::BINARY_BY_NAME;
use crate::rules::settings::{Agent, DEFAULT_MANAGER, Kind, Settings};
use crate::source::section;
use crate::store::Project;
use crate::sys::program;
use crate::sys::text::{nearest, one_line};
use crate::sys::worktree::resolve;

/// A harness's own program.
pub trait Program: Sync {
    /// Its name on PATH.
    fn file_name(&self) -> &'static str;

    /// The npm package that installs it.
    fn package(&self) -> &'static str;

    fn versions(&self) -> Versions;

    /// Its flags that would start something other than what was checked, each with what to do instead.
    fn barred_flags(&self) -> &'static [(&'static [&'static str], &'static str)];

    /// Adds the arguments and variables that start the manager. A headless prompt is already on stdin.
    fn start(&self, command: &mut Command, launch: &Launch, start: Start) -> Result<()>;

    /// Where the commands that `--unattended` approves run.
    fn confinement(&self) -> &'static str;

    /// Why `role` would start without its guard, in one question to the program.
    fn preflight(&self, launch: &Launch, role: &str) -> Result<Vec<Finding>>;

    /// All that is wrong with what the program loads, the preflight's findings included.
    fn examine(&self, launch: &Launch) -> Result<Vec<Finding>>;

    /// Why it would not read the project's AGENTS.md up to byte `end`, where mwa's section ends.
    fn misses_section(&self, _project: &Project, _end: usize) -> Option<Finding> {
        None
    }

    /// The provider's fault that these lines of its output end on.
    fn provider_fault(&self, lines: &[&str], now: &ZonedDateTime) -> Option<ProviderFault>;

    /// The variables that make it print the provider's faults that it would otherwise sleep through.
    fn fault_log_variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
}

pub type Version = [u32; 3];

pub struct Versions {
    /// The one that mwa's tests run.
    pub tested: Version,
    /// From which version, up to which fixed one, and what goes wrong.
    pub broken: &'static [(Version, Version, &'static str)],
}

/// One context.
#[derive(Clone, Copy)]
pub struct Start<'a> {
    /// From [`Launch::role`].
    pub role: &'a str,
    pub prompt: Option<&'a str>,
    pub headless: bool,
}

/// An install and its harness's program, ready to start any number of contexts.
pub struct Launch {
    /// The name of the harness that starts.
    pub harness: &'static str,
    pub project: Project,
    /// The manager's, also where this starts the workers of a mixed pair.
    pub installed: Box<dyn Installation>,
    pub unattended: bool,
    pub args: Passed,
    pub program: &'static dyn Program,
    /// Every agent that the program listed in the preflight, mwa's or not.
    pub(super) listed_agents: OnceLock<Vec<String>>,
    file: PathBuf,
    /// The recorded roles that are agents in the manager's harness.
    agents: BTreeMap<String, Agent>,
}

impl Launch {
    /// Attended, and with no arguments of the user's.
    pub fn new(
        harness: &'static str,
        program: &'static dyn Program,
        installed: Box<dyn Installation>,
        project: &Project,
    ) -> Result<Self, Finding> {
        Ok(Self {
            harness,
            project: project.clone(),
            agents: installed.recorded().clone().in_managers_harness().agents,
            installed,
            unattended: false,
            args: Passed(Vec::new()),
            program,
            listed_agents: OnceLock::new(),
            file: locate(program)?,
        })
    }

    pub(super) fn is_mixed(&self) -> bool {
        self.installed.recorded().worker_harness.is_some()
    }

    /// The settings in force for the agents in the manager's harness.
    pub(super) fn settings(&self) -> Result<Settings> {
        self.installed.settings().map(Settings::in_managers_harness)
    }

    /// The installed manager of this name, or without one the usual manager.
    pub fn role(&self, name: Option<&str>) -> Result<&str> {
        let managers: Vec<&str> = self.agents(Kind::Manager).map(|(name, _)| name).collect();
        let found = match name {
            Some(name) => managers.iter().copied().find(|manager| manager.eq_ignore_ascii_case(name.trim())),
            None => self.installed.recorded().default_manager().map(|(name, _)| name.as_str()),
        };
        found.with_context(|| {
            let name = one_line(name.unwrap_or(DEFAULT_MANAGER), 80);
            let fix = match nearest(&name, managers.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!(
                    "choose from {}, or add roles/{name}.md with `kind: manager` to your sources (`mwa init`) and run `{} --source DIR`",
                    managers.join(", "),
                    self.installed.command_without_source()
                ),
            };
            format!("no manager named `{name}` is installed; {fix}")
        })
    }

    /// The command for one context. Each call needs a new one, since it holds the prompt.
    pub fn command(&self, start: Start) -> Result<Command> {
        let mut command = self.bare_command()?;
        if self.unattended {
            command.env(UNATTENDED, "1");
        }
        // On stdin a prompt of any length stays text, and no harness waits for the end of an idle pipe.
        if let Some(prompt) = start.prompt.filter(|_| start.headless) {
            command.stdin(program::input(prompt)?);
        }
        self.program.start(&mut command, self, start)?;
        Ok(command)
    }

    /// The program without arguments. It inherits no approval from a run that this one is inside of.
    pub fn bare_command(&self) -> Result<Command> {
        let mut command = Command::new(&self.file);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("MWA_")) {
            command.env_remove(name);
        }
        command.env("PATH", path_with_mwa()?);
        // OpenCode believes this variable over its real working folder.
        command.env("PWD", std::env::current_dir().context("cannot find the current folder")?);
        Ok(command)
    }

    /// From the current folder up to the project's root: where a harness looks for a project's settings.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        let here = resolve(&std::env::current_dir().unwrap_or_default());
        here.ancestors()
            .take_while(|folder| folder.starts_with(self.project.root()))
            .map(PathBuf::from)
            .collect()
    }

    pub(super) fn agents(&self, kind: Kind) -> impl Iterator<Item = (&str, &Agent)> {
        let agents = self.agents.iter();
        agents.filter(move |(_, agent)| agent.kind == kind).map(|(name, agent)| (name.as_str(), agent))
    }

    pub(super) fn agent(&self, role: &str) -> &Agent {
        &self.agents[role]
    }
}

/// The project's AGENTS.md, and the bytes of it that are mwa's section, which is not for mwa's own agents.
pub fn section(project: &Project) -> Option<(PathBuf, Vec<u8>, Range<usize>)> {
    let path = project.root().join("AGENTS.md");
    let bytes = std::fs::read(&path).ok()?;
    let section = section::find(&bytes).ok()??.outer;
    Some((path, bytes, section))
}

pub fn locate(program: &dyn Program) -> Result<PathBuf, Finding> {
    let (name, package) = (program.file_name(), program.package());
    program::find(name, &inherited_path()).ok_or_else(|| {
        Finding::fault(
            format!("`{name}` is not on PATH"),
            format!("install it with `npm install -g {package}`"),
        )
    })
}

pub fn inherited_path() -> OsString {
    std::env::var_os("PATH").unwrap_or_default()
}

/// A PATH on which `mwa` is this binary. Its folder goes in as late as it can, to hide no other program.
pub fn path_with_mwa() -> Result<OsString> {
    let (path, own) = (inherited_path(), std::env::current_exe().context("cannot find mwa's own path")?);
    let mut folders: Vec<PathBuf> = std::env::split_paths(&path).collect();
    let first = folders.iter().position(|folder| program::is_executable(&folder.join(BINARY_BY_NAME)));
    if first.is_none_or(|first| resolve(&folders[first].join(BINARY_BY_NAME)) != resolve(&own)) {
        folders.insert(first.unwrap_or(folders.len()), own.parent().unwrap_or(&own).to_owned());
    }
    Ok(std::env::join_paths(folders).unwrap_or(path))
}
