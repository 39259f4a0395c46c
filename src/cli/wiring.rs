//! Tells the rounds and the guard what the installs and the sources say.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::features::Features;
use crate::features::list::List;
use crate::harness::hook::{LOOP, UNATTENDED};
use crate::harness::installation::{Installation, Overrides};
use crate::harness::setup::Level;
use crate::harness::{self, Harness};
use crate::install::{self, Installed};
use crate::round::Engine;
use crate::rules::bounds::Bounds;
use crate::rules::deny::NoRules;
use crate::rules::scope::Scope;
use crate::rules::settings::{Settings, role_of};
use crate::session::{Agent, Capabilities, Guard, Supervision};
use crate::source::local::LOCAL;
use crate::source::{self, CONFIG, Config};
use crate::store::{Project, log, migration};
use crate::sys::paths::folders_above;

/// mwa's own command line, which `main` sets. It is built only when an agent calls mwa.
pub static GRAMMAR: OnceLock<fn() -> clap::Command> = OnceLock::new();

/// With the nearest `mwa.toml`, if that can be read.
fn project_around(folder: &Path) -> (Project, Option<Config>) {
    let mut project = Project::around(folder);
    // A mistake in the file is for the commands that use it to report, and must not stop every hook.
    let source = source::nearest(folder, &project);
    let config = source.and_then(|source| Config::load(Some(&source), &harness::catalog()).ok());
    project.feature_list = config.as_ref().and_then(|config| config.feature_list.clone());
    (project, config)
}

/// The project around the current folder, with its state in today's format.
pub fn project() -> Result<Project> {
    let (project, _) = project_around(Path::new("."));
    migration::upgrade(&project)?;
    log::start(&project);
    Ok(project)
}

/// For a command, which follows the nearest `mwa.toml`.
pub fn engine() -> Result<Engine> {
    let project = project()?;
    let guard = harness::nearest_config(&project)?.guard;
    let settings = Settings { checks: guard.checks, protected: guard.protected, ..Settings::default() };
    engine_with(project, settings, Path::new("."))
}

fn engine_with(project: Project, settings: Settings, folder: &Path) -> Result<Engine> {
    let harness_settings = harness::ALL.iter().flat_map(|harness| harness.project_settings());
    let bounds = Bounds {
        installed: install::project_files(&project)?,
        harness_settings: Scope::new(harness_settings.map(|path| path.to_string())),
        own_settings: own_settings(&project, &settings, folder),
        protected: Scope::new(settings.protected.clone()),
        feature_list: List::relative_path(&project),
        ..Bounds::of(project.tree.clone(), *GRAMMAR.get().context("mwa's command line is not known")?)
    };
    Ok(Engine { project, bounds, settings, deny: Box::new(NoRules), recorded_commands })
}

/// Those that a command in `folder` could find. A team's rules must hold in every other folder too.
fn own_settings(project: &Project, settings: &Settings, folder: &Path) -> Scope {
    let inside = std::path::absolute(folder).ok().and_then(|folder| project.tree.locate(&folder));
    let inside = inside.unwrap_or_default() + "/";
    let has_rules = !settings.checks.is_empty() || !settings.protected.is_empty();
    let folders = folders_above(&inside).chain([""]).chain(has_rules.then_some("**/"));
    Scope::new(folders.flat_map(|folder| [CONFIG, LOCAL].map(|name| format!("{folder}{name}"))))
}

fn recorded_commands(project: &Project) -> Result<Vec<(String, String)>> {
    // Where the list does not load, `features verify` runs nothing and says why.
    let proofs = Features(project).to_verify().unwrap_or_default().into_iter().map(|(_, proof)| proof);
    Ok(proofs
        .flat_map(|proof| proof.commands.into_iter().map(move |command| (proof.folder.clone(), command)))
        .collect())
}

/// For a hook, which follows what was recorded at install.
pub fn guard(
    harness: &'static dyn Harness,
    capabilities: Capabilities,
    folder: &Path,
    agent: &Agent,
) -> Result<Guard> {
    let (project, config) = project_around(folder);
    let is_set = |variable: &str| std::env::var_os(variable).is_some_and(|value| value == "1");
    let (settings, overrides) = settings_for(harness, &project, config, agent)?;
    // State that cannot be read stops the pair, and no other agent.
    let is_other = matches!(agent, Agent::Named { name, .. } if settings.kind_of(role_of(name)).is_none());
    migration::upgrade(&project).or_else(|error| if is_other { Ok(()) } else { Err(error) })?;
    log::start(&project);
    Ok(Guard {
        engine: engine_with(project, settings, folder)?,
        harness: harness.name(),
        own_agents: overrides.agents,
        capabilities,
        supervision: if is_set(UNATTENDED) { Supervision::Unattended } else { Supervision::Attended },
        in_loop: is_set(LOOP),
    })
}

/// The project's install, unless only the user's has this agent.
fn settings_for(
    harness: &'static dyn Harness,
    project: &Project,
    config: Option<Config>,
    agent: &Agent,
) -> Result<(Settings, Overrides)> {
    let has_agent = |installed: &Installed| match agent {
        Agent::Named { name, .. } => installed.record.settings.kind_of(role_of(name)).is_some(),
        Agent::Manager(_) => true,
    };
    let installed = match Installed::in_project(harness, project)? {
        Some(installed) if has_agent(&installed) => Some(installed),
        other => Installed::of_user(harness)?.or(other),
    };
    // The generated files work when copied by hand, too.
    let mut settings = match &installed {
        Some(installed) => installed.settings()?,
        None => install::built_in_settings(harness)?,
    };
    let overrides =
        installed.as_ref().map(|it| Overrides::between(it.recorded(), &settings)).unwrap_or_default();
    // The project's rules only restrict, and its checks meet the harness's prompts as any Verify Command does.
    if let Some(Config { guard, .. }) =
        config.filter(|_| installed.is_none_or(|it| it.level != Level::Project))
    {
        settings.checks.retain(|check| !guard.checks.contains(check));
        settings.checks.extend(guard.checks);
        settings.protected.extend(guard.protected);
    }
    Ok((settings, overrides))
}
