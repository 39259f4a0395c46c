//! From the sources and the choices to a pair's files, in one harness or across two.

use anyhow::{Result, bail, ensure};

use crate::harness::mixed::role_file;
use crate::harness::setup::{BINARY_BY_NAME, Level, Setup, budget};
use crate::harness::{self, Harness, Notes};
use crate::rules::settings::{Agent, Escalation, Kind, Settings};
use crate::source::config::{Choices, RoleOptions, given};
use crate::source::{Artifact, Source, yaml};

/// `flags` beat a role's own table in `mwa.toml`, which beats the harness's table, which beats the defaults.
pub fn setup<'a>(
    harness: &dyn Harness,
    source: &'a Source,
    flags: &Choices,
    level: Level,
    binary: String,
) -> Setup<'a> {
    let chosen = flags.or(&source.config.choices(harness.name()));
    let worker_harness = chosen.worker_harness.as_deref().filter(|other| *other != harness.name());
    let worker_harness = worker_harness.and_then(harness::named);
    // The workers' models are those of the harness that they run in.
    let Choices { manager_model, manager_effort, .. } = harness.defaults();
    let defaults = worker_harness.unwrap_or(harness).defaults();
    let chosen = chosen.or(&Choices { manager_model, manager_effort, ..defaults });
    let agents = source.roles.iter().filter(|_| harness.has_agents()).map(|(name, role)| {
        let own = source.config.role(harness.name(), name);
        let (own_model, own_effort) =
            own.map_or((None, None), |own| (given(own.model.as_ref()), given(own.effort.as_ref())));
        // A reviewer is not the cheap model that --worker-model names.
        let is_reviewer = role.read_only && own_model.is_some();
        let (model_flag, effort_flag) = if is_reviewer { (None, None) } else { flags.of_kind(role.kind) };
        let (model, effort) = chosen.of_kind(role.kind);
        let agent = Agent {
            kind: role.kind,
            delegates_to: role.delegates_to.clone(),
            model: model_flag.or(own_model).or(model),
            effort: effort_flag.or(own_effort).or(effort),
            allowed_files: role.allowed_files.clone().unwrap_or_default(),
            read_only: role.read_only,
            tools: own.map(RoleOptions::tools).unwrap_or_default(),
        };
        (name.clone(), agent)
    });
    let guard = &source.config.guard;
    let settings = Settings {
        agents: agents.collect(),
        escalation: Escalation { model: chosen.escalation_model, effort: chosen.escalation_effort },
        worker_search: guard.worker_search,
        worker_commands: guard.worker_commands.clone(),
        checks: guard.checks.clone(),
        protected: guard.protected.clone(),
        worker_harness: worker_harness.map(|other| other.name().to_owned()),
    };
    let guarded = harness.has_agents() && chosen.guard.unwrap_or(true);
    Setup {
        harness: harness.name(),
        source,
        level,
        binary,
        command: command(harness, level),
        guarded,
        trusts_hooks: flags.trust_hooks == Some(true),
        settings,
    }
}

/// What an install from the built-in sources, with no flags, would record.
pub fn built_in_settings(harness: &dyn Harness) -> Result<Settings> {
    let source = Source::load(None, &harness::catalog())?;
    Ok(setup(harness, &source, &Choices::default(), Level::User, BINARY_BY_NAME.into()).settings)
}

/// The command that installs a harness at a level.
pub fn command(harness: &dyn Harness, level: Level) -> String {
    let flag = if level == Level::Project && harness.has_agents() { " --project" } else { "" };
    format!("mwa install {}{flag}", harness.name())
}

/// All go into `harness`, which is the manager's.
pub fn render(harness: &dyn Harness, setup: &Setup) -> Result<Vec<Artifact>> {
    let Some((other, mixed)) = harness::of_workers(&setup.settings).and_then(|it| Some((it, it.mixed()?)))
    else {
        return render_agents(harness, setup);
    };
    ensure!(
        setup.guarded,
        "a worker in another harness runs only under the guard; leave out --no-guard, or forget that harness with --worker-harness ''"
    );
    let mut files = render_agents(harness, &managers_half(setup))?;
    let workers = Setup { harness: other.name(), ..setup.clone() };
    for (role, _) in setup.settings.agents.iter().filter(|(_, agent)| agent.kind == Kind::Worker) {
        let front_matter =
            yaml::front_matter(&setup.source.roles[role].description, &mixed.front_matter(setup, role)?)?;
        let file = Artifact::markdown(role_file(role), &front_matter, &workers.prompt(role)?);
        files.push(file.within(budget(Kind::Worker)));
    }
    Ok(files)
}

/// What the install of any pair tells the user.
pub fn notes(harness: &dyn Harness, setup: &Setup) -> Notes {
    let Some(workers) = harness::of_workers(&setup.settings) else { return harness.notes(setup) };
    let (half, name) = (managers_half(setup), workers.name());
    let mut notes = harness.notes(&half);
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

/// The files of the roles that are agents in this harness.
fn render_agents(harness: &dyn Harness, setup: &Setup) -> Result<Vec<Artifact>> {
    if let Some(name) = harness.own_agents().iter().find(|name| setup.settings.agents.contains_key(**name)) {
        bail!(
            "roles/{name}.md: {} has an agent of that name, which the role would replace; rename the file",
            harness.name()
        );
    }
    harness.render(setup)
}
