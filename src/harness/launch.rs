//! Starting a harness as the manager: what is checked once, and the command for each context.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};

use super::Harness;
use super::doctor::{self, Finding, Versions};
use super::hook::UNATTENDED;
use super::install::{self, Installed};
use super::setup::BINARY_BY_NAME;
use crate::install::section;
use crate::rules::settings::{Agent, DEFAULT_MANAGER, Kind, Settings};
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
    pub harness: &'static dyn Harness,
    pub project: Project,
    pub installed: Installed,
    pub unattended: bool,
    pub args: Passed,
    pub(super) program: &'static dyn Program,
    /// Every agent that the program listed in the preflight, mwa's or not.
    pub(super) listed_agents: OnceLock<Vec<String>>,
    file: PathBuf,
    /// The recorded roles that are agents in the manager's harness.
    agents: BTreeMap<String, Agent>,
}

impl Launch {
    pub fn new(
        harness: &'static dyn Harness,
        project: &Project,
        unattended: bool,
        args: Vec<String>,
    ) -> Result<Self> {
        let (name, args) = (harness.name(), Passed(args));
        let program = harness.program().with_context(|| {
            format!("`{name}` has no program to start; start your own agent here, and it reads AGENTS.md")
        })?;
        let file = locate(program).map_err(anyhow::Error::msg)?;
        let installed = Installed::find(harness, project)?.with_context(|| not_installed(harness))?;
        ensure!(
            installed.record.guarded || !unattended,
            "--unattended needs the guard, which decides what is approved; run `{} --guard`",
            installed.command()
        );
        if let Some((flags, instead)) = program.barred_flags().iter().find(|(flags, _)| args.has(flags)) {
            bail!("{} cannot be passed on to `{}`; {instead}", flags[0], program.file_name());
        }
        Ok(Self { unattended, args, ..Self::of(harness, program, file, installed, project) })
    }

    /// The harness in which the workers of a mixed pair run. `installed` is still the manager's.
    pub fn of_workers(manager: &'static dyn Harness, project: &Project) -> Result<Self> {
        let installed = Installed::find(manager, project)?.with_context(|| not_installed(manager))?;
        let harness = installed.record.settings.worker_harness.as_deref().and_then(super::named);
        let (harness, program) =
            harness.and_then(|it| Some((it, it.program()?))).context("this is no mixed pair")?;
        Ok(Self::of(harness, program, locate(program).map_err(anyhow::Error::msg)?, installed, project))
    }

    fn of(
        harness: &'static dyn Harness,
        program: &'static dyn Program,
        file: PathBuf,
        installed: Installed,
        project: &Project,
    ) -> Self {
        Self {
            harness,
            project: project.clone(),
            agents: installed.record.settings.clone().in_managers_harness().agents,
            installed,
            unattended: false,
            args: Passed(Vec::new()),
            program,
            listed_agents: OnceLock::new(),
            file,
        }
    }

    pub(super) fn is_mixed(&self) -> bool {
        self.installed.record.settings.worker_harness.is_some()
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
            None => self.installed.record.settings.default_manager().map(|(name, _)| name.as_str()),
        };
        found.with_context(|| {
            let name = one_line(name.unwrap_or(DEFAULT_MANAGER), 80);
            let fix = match nearest(&name, managers.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!(
                    "choose from {}, or add roles/{name}.md with `kind: manager` to your sources (`mwa init`) and run `{} --source DIR`",
                    managers.join(", "),
                    install::command(self.harness, self.installed.level)
                ),
            };
            format!("no manager named `{name}` is installed; {fix}")
        })
    }

    /// What to tell the user before `role` starts. It must not start if any of it is a fault.
    pub fn preflight(&self, role: &str) -> Result<Vec<Finding>> {
        // A mistake in the person's own models would otherwise stop the first hook.
        self.installed.settings()?;
        let mut findings = doctor::lost_files(&self.installed);
        if findings.is_empty() {
            findings.extend(doctor::changed_files(&self.installed).into_iter().map(Finding::softened));
            if self.installed.record.guarded {
                findings.extend(self.program.preflight(self, role)?);
            }
            findings.extend(doctor::missing_worker_harness(&self.installed).map(Finding::softened));
        }
        Ok(findings)
    }

    /// What `--unattended` grants, if it was asked for.
    pub fn approvals(&self) -> Option<String> {
        self.unattended.then(|| {
            let other = self.installed.record.settings.worker_harness.as_deref().and_then(super::named);
            let workers = other.and_then(|it| Some(format!("\nThe packet's commands run in {}. {}", it.name(), it.program()?.confinement())));
            format!(
                "Unattended, for this run alone. Approved without asking: delegation, edits within Allowed Files, the commands that a packet names, reading the project, init.sh, mwa, and the manager's commit.\n{} Your deny rules still hold.{}",
                self.program.confinement(), workers.unwrap_or_default()
            )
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
    pub(super) fn bare_command(&self) -> Result<Command> {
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

    /// The project's AGENTS.md, and the bytes of it that are mwa's section, which is not for mwa's own agents.
    pub(super) fn section(&self) -> Option<(PathBuf, Vec<u8>, Range<usize>)> {
        let path = self.project.root().join("AGENTS.md");
        let bytes = std::fs::read(&path).ok()?;
        let section = section::find(&bytes).ok()??.outer;
        Some((path, bytes, section))
    }

    pub(super) fn agents(&self, kind: Kind) -> impl Iterator<Item = (&str, &Agent)> {
        let agents = self.agents.iter();
        agents.filter(move |(_, agent)| agent.kind == kind).map(|(name, agent)| (name.as_str(), agent))
    }

    pub(super) fn agent(&self, role: &str) -> &Agent {
        &self.agents[role]
    }
}

pub(super) fn locate(program: &dyn Program) -> Result<PathBuf, Finding> {
    let (name, package) = (program.file_name(), program.package());
    program::find(name, &inherited_path()).ok_or_else(|| {
        Finding::fault(
            format!("`{name}` is not on PATH"),
            format!("install it with `npm install -g {package}`"),
        )
    })
}

pub(super) fn not_installed(harness: &dyn Harness) -> Finding {
    let name = harness.name();
    Finding::fault(format!("mwa is not installed for {name}"), format!("run `mwa install {name}`"))
}

pub(super) fn inherited_path() -> OsString {
    std::env::var_os("PATH").unwrap_or_default()
}

/// A PATH on which `mwa` is this binary. Its folder goes in as late as it can, to hide no other program.
pub(super) fn path_with_mwa() -> Result<OsString> {
    let (path, own) = (inherited_path(), std::env::current_exe().context("cannot find mwa's own path")?);
    let mut folders: Vec<PathBuf> = std::env::split_paths(&path).collect();
    let first = folders.iter().position(|folder| program::is_executable(&folder.join(BINARY_BY_NAME)));
    if first.is_none_or(|first| resolve(&folders[first].join(BINARY_BY_NAME)) != resolve(&own)) {
        folders.insert(first.unwrap_or(folders.len()), own.parent().unwrap_or(&own).to_owned());
    }
    Ok(std::env::join_paths(folders).unwrap_or(path))
}

/// The user's own arguments for the harness.
pub struct Passed(pub Vec<String>);

impl Passed {
    pub fn has(&self, flags: &[&str]) -> bool {
        self.occurrences(flags).next().is_some()
    }

    /// The values of an option, in any of its spellings: `--name V`, `--name=V`, `-n V` or `-nV`.
    pub fn values(&self, flags: &[&str]) -> Vec<&str> {
        let value =
            |(index, attached): (usize, Option<_>)| attached.or(self.0.get(index + 1).map(String::as_str));
        self.occurrences(flags).filter_map(value).collect()
    }

    /// The values of an option that takes every word up to the next flag.
    pub fn lists(&self, flags: &[&str]) -> Vec<&str> {
        let list = |(index, attached)| {
            let following = self.0.iter().skip(index + 1).map(String::as_str);
            match attached {
                Some(value) => vec![value],
                None => following.take_while(|word| !word.starts_with('-')).collect(),
            }
        };
        self.occurrences(flags).flat_map(list).collect()
    }

    /// The arguments but for these options and their values.
    pub fn without(&self, options: &[&str]) -> Vec<&str> {
        let places = |(index, attached): (usize, Option<_>)| index..=index + usize::from(attached.is_none());
        let dropped: Vec<usize> = self.occurrences(options).flat_map(places).collect();
        self.0
            .iter()
            .enumerate()
            .filter(|(index, _)| !dropped.contains(index))
            .map(|(_, word)| &**word)
            .collect()
    }

    /// These switches and options as the user gave them, for a probe that they would change.
    pub fn only(&self, switches: &[&str], options: &[&str]) -> Vec<String> {
        let switches = self.occurrences(switches).map(|(index, _)| self.0[index].clone());
        let options = options.iter().flat_map(|option| {
            self.values(&[option]).into_iter().flat_map(|value| [option.to_string(), value.to_owned()])
        });
        switches.chain(options).collect()
    }

    /// Where each flag stands, and the value that is joined to it.
    fn occurrences(&self, flags: &[&str]) -> impl Iterator<Item = (usize, Option<&str>)> {
        self.0.iter().take_while(|word| *word != "--").enumerate().filter_map(move |(index, word)| {
            flags.iter().find_map(|flag| match word.strip_prefix(flag)? {
                "" => Some((index, None)),
                rest => rest
                    .strip_prefix('=')
                    .or((flag.len() == 2).then_some(rest))
                    .map(|rest| (index, Some(rest))),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Passed;

    #[test]
    fn an_option_is_found_in_every_spelling_and_not_in_a_longer_one() {
        let words = "-m a --model=b --model c -md --models e --pure -- --model f";
        let passed = Passed(words.split(' ').map(String::from).collect());
        assert_eq!(passed.values(&["--model", "-m"]), ["a", "b", "c", "d"]);
        assert_eq!(
            passed.only(&["--pure", "--bare"], &["--model"]),
            ["--pure", "--model", "b", "--model", "c"]
        );
        assert!(!passed.has(&["--mode"]));
        assert_eq!(passed.without(&["--model", "-m"]), ["--models", "e", "--pure", "--", "--model", "f"]);
    }
}
