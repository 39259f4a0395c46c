//! Installs: where they go, what is recorded of them, and how they stand.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::setup::{BINARY_BY_NAME, Level, Setup};
use super::{ALL, Harness, Notes, catalog, home};
use crate::install::{Artifact, Destination, Manifest, Plan, shown};
use crate::rules::settings::{Agent, Escalation, Settings};
use crate::source::config::Choices;
use crate::source::local::Local;
use crate::source::{self, Source};
use crate::store::Project;
use crate::store::stored::{self, Stored};
use crate::sys::text::shell_quote;
use crate::sys::worktree::resolve;

/// `install.json`. A project's is committed, so it holds no absolute path and no time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Given on the command line, now or earlier.
    pub flags: Choices,
    /// The source folder, unless it is the one that needs no `--source`. A project's is relative to its root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<PathBuf>,
    pub guarded: bool,
    /// What hooks call.
    pub binary: String,
    pub settings: Settings,
    /// The roles that `mwa.local.toml` changes only by name.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub own_models: BTreeSet<String>,
    #[serde(flatten)]
    pub manifest: Manifest,
}

impl Stored for Record {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str =
        "delete it and run `mwa install` again with your flags; the backups beside it stay";
}

/// One harness at one level.
#[derive(Clone)]
pub struct Target {
    pub harness: &'static dyn Harness,
    pub level: Level,
    pub destination: Destination,
}

/// An install, worked out but not yet made.
pub struct Prepared {
    pub plan: Plan,
    pub notes: Notes,
}

impl Target {
    /// The user's, unless the project's is asked for or the harness has no other.
    pub fn choose(harness: &'static dyn Harness, project: &Project, for_project: bool) -> Result<Self> {
        match Self::of_user(harness) {
            Ok(Some(user)) if !for_project => Ok(user),
            Err(error) if !for_project && harness.has_agents() => Err(error),
            _ => Self::of_project(harness, project),
        }
    }

    fn of_user(harness: &'static dyn Harness) -> Result<Option<Self>> {
        let home = home()?;
        let destination = |folder: PathBuf| Destination {
            folder: resolve(&folder),
            anchor: resolve(&home),
            layout: harness.layout(),
        };
        Ok(harness.user_folder(&home).map(|folder| Self {
            harness,
            level: Level::User,
            destination: destination(folder),
        }))
    }

    fn of_project(harness: &'static dyn Harness, project: &Project) -> Result<Self> {
        let folder: PathBuf = project.root().join(harness.project_folder()?).components().collect();
        if Self::of_user(harness)
            .is_ok_and(|user| user.is_some_and(|user| user.destination.folder == resolve(&folder)))
        {
            bail!("{} is the user-level folder; go into a project, or leave out --project", folder.display());
        }
        let destination = Destination { folder, anchor: project.root().to_owned(), layout: harness.layout() };
        Ok(Self { harness, level: Level::Project, destination })
    }

    pub fn record(&self) -> Result<Option<Record>> {
        stored::load(&self.destination.record())
    }

    /// Plans an install from `source`, with `flags` over those that `last` remembers.
    pub fn prepare(&self, source: &Source, flags: &Choices, last: Option<&Record>) -> Result<Prepared> {
        let remembered = last.map(|last| last.flags.clone()).unwrap_or_default();
        let overridden = remembered.overriding(&source.config.choices(self.harness.name()), flags);
        let flags = flags.or(&remembered);
        let mut setup = Setup::new(self.harness, source, &flags, self.level, self.binary()?);
        setup.command = self.command(source.folder.as_deref());
        let artifacts = setup.render()?;
        let mut notes = self.harness.notes(&setup);
        notes.warnings.splice(0..0, over_budget(source, &self.destination.folder, &artifacts));
        notes.warnings.extend(overridden.iter().map(|flag| {
            format!("an earlier --{flag} beats mwa.toml; to forget it, run: {} --{flag} ''", setup.command)
        }));

        let manifest = last.map(|last| last.manifest.clone()).unwrap_or_default();
        let mut plan = Plan::new(self.destination.clone(), &artifacts, &manifest)?;
        let own_models = setup.own_models();
        let Setup { guarded, binary, settings, .. } = setup;
        let binary = if guarded { binary } else { BINARY_BY_NAME.into() };
        let source = source.folder.as_deref().and_then(|folder| self.source_to_record(folder));
        let record =
            Record { flags, source, guarded, binary, settings, own_models, manifest: plan.manifest.clone() };
        plan.record(stored::to_bytes(&record)?)?;
        self.check_links(&plan)?;
        Ok(Prepared { plan, notes })
    }

    /// Plans an uninstall.
    pub fn removal(&self, last: &Manifest) -> Result<Plan> {
        let plan = Plan::removal(self.destination.clone(), last)?;
        self.check_links(&plan).map(|()| plan)
    }

    fn check_links(&self, plan: &Plan) -> Result<()> {
        if self.level == Level::Project { spare_home(plan) } else { Ok(()) }
    }

    /// The project's installs that have files but no record, as in a clone where git ignored it.
    pub fn unrecorded(project: &Project) -> Vec<Self> {
        let targets = ALL.iter().filter_map(|harness| Self::of_project(*harness, project).ok());
        let has_files =
            |target: &Self| target.removal(&Manifest::default()).is_ok_and(|plan| !plan.changes.is_empty());
        targets.filter(|target| !target.destination.record().exists() && has_files(target)).collect()
    }

    /// The command that installs here from this source folder.
    pub fn command(&self, source: Option<&Path>) -> String {
        let source = source.filter(|folder| self.source_to_record(folder).is_some());
        let flag = source.map(|folder| format!(" --source {}", shell_quote(&shown(folder))));
        command(self.harness, self.level) + &flag.unwrap_or_default()
    }

    /// The source folder that `record` was made from; `None` for the built-in copy.
    pub fn source_of(&self, record: &Record) -> Option<PathBuf> {
        record
            .source
            .as_ref()
            .map(|folder| resolve(&self.destination.anchor.join(folder)))
            .or_else(|| self.usual_source())
    }

    fn usual_source(&self) -> Option<PathBuf> {
        source::at(&self.destination.anchor).filter(|_| self.level == Level::Project)
    }

    fn source_to_record(&self, folder: &Path) -> Option<PathBuf> {
        match self.level {
            Level::User => Some(folder.to_owned()),
            Level::Project if self.usual_source().as_deref() == Some(folder) => None,
            Level::Project => self.destination.anchor.ancestors().enumerate().find_map(|(steps, above)| {
                Some(PathBuf::from_iter(vec![".."; steps]).join(folder.strip_prefix(above).ok()?))
            }),
        }
    }

    fn binary(&self) -> Result<String> {
        if self.level == Level::Project {
            return Ok(BINARY_BY_NAME.into());
        }
        let path = std::env::current_exe().context("cannot find mwa's own path")?;
        path.to_str()
            .map(String::from)
            .with_context(|| format!("{} is not UTF-8; move mwa elsewhere", path.display()))
    }
}

/// The command that installs a harness at a level.
pub fn command(harness: &dyn Harness, level: Level) -> String {
    let flag = if level == Level::Project && harness.has_agents() { " --project" } else { "" };
    format!("mwa install {}{flag}", harness.name())
}

/// Plans `harnesses/<harness>/` in the source folder: a project's install, but without flags or a record.
pub fn prepare_build(harness: &'static dyn Harness, source: &Source, folder: &Path) -> Result<Prepared> {
    let setup = Setup::new(harness, source, &Choices::default(), Level::Project, BINARY_BY_NAME.into());
    let artifacts = setup.render()?;
    let destination = Destination {
        folder: folder.join("harnesses").join(harness.name()),
        anchor: folder.to_owned(),
        layout: harness.layout(),
    };
    let notes = Notes { warnings: over_budget(source, &destination.folder, &artifacts), ..Notes::default() };
    let plan = Plan::new(destination, &artifacts, &Manifest::default())?;
    spare_home(&plan)?;
    Ok(Prepared { plan, notes })
}

/// A repository can hold symlinks, and must not reach the user's own settings through them.
fn spare_home(plan: &Plan) -> Result<()> {
    let Ok(home) = home().map(|home| resolve(&home)) else { return Ok(()) };
    let anchor = resolve(&plan.destination.anchor);
    let is_setting = |path: &Path| {
        path.strip_prefix(&home).is_ok_and(|below| below.to_string_lossy().starts_with('.'))
            || ALL
                .iter()
                .filter_map(|harness| harness.user_folder(&home))
                .any(|folder| path.starts_with(resolve(&folder)))
    };
    for change in plan.all().filter(|change| change.writes()) {
        let target = resolve(&change.path);
        ensure!(
            target.starts_with(&anchor) || !is_setting(&target),
            "{} leads through a symlink to {}, among your own settings, which a project may not change; remove the link",
            shown(&change.path),
            target.display()
        );
    }
    Ok(())
}

/// Only for a user's own sources, since nobody can shorten the built-in ones.
fn over_budget(source: &Source, folder: &Path, artifacts: &[Artifact]) -> Vec<String> {
    let warning = |artifact: &Artifact| {
        let (size, budget) = (artifact.text.len(), artifact.budget?);
        (size > budget).then(|| {
            let path = shown(&folder.join(&artifact.path));
            format!("{path} gets {size} bytes, over its budget of {budget}, and is paid for on every request; shorten the role or CONTRACT.md")
        })
    };
    artifacts.iter().filter(|_| source.folder.is_some()).filter_map(warning).collect()
}

/// An install that was made.
pub struct Installed {
    pub record: Record,
    /// The harness's folder that holds it.
    pub folder: PathBuf,
    pub level: Level,
    target: Target,
}

/// Where one person's `mwa.local.toml` differs from the installed files.
#[derive(Debug, Default)]
pub struct Overrides {
    /// The roles with another model or effort, as they are to run.
    pub agents: BTreeMap<String, Agent>,
    pub escalation: Option<Escalation>,
}

impl Installed {
    /// The settings in force: the recorded ones, with the person's own models and efforts.
    pub fn settings(&self) -> Result<Settings> {
        let mut settings = self.record.settings.clone();
        if let Some(folder) = self.local_folder()
            && let Some(local) = Local::load(&folder, catalog)?
        {
            local.apply(self.harness().name(), &mut settings, &self.record.own_models)?;
        }
        Ok(settings)
    }

    pub fn local_overrides(&self) -> Result<Overrides> {
        let (Settings { mut agents, escalation, .. }, recorded) = (self.settings()?, &self.record.settings);
        agents.retain(|name, agent| recorded.agents.get(name) != Some(agent));
        Ok(Overrides { agents, escalation: Some(escalation).filter(|local| *local != recorded.escalation) })
    }

    /// A cloned repository cannot choose the models of a user's install, unless that was made from its sources.
    fn local_folder(&self) -> Option<PathBuf> {
        let in_project = || self.target.destination.anchor.join(".mwa");
        let folder = self.source().or_else(|| (self.level == Level::Project).then(in_project));
        folder.filter(|_| self.harness().has_agents())
    }

    /// The install in force: the project's, else the user's. It reads at most two small files.
    pub fn find(harness: &'static dyn Harness, project: &Project) -> Result<Option<Self>> {
        match Self::in_project(harness, project)? {
            Some(installed) => Ok(Some(installed)),
            None => Self::of_user(harness),
        }
    }

    pub fn in_project(harness: &'static dyn Harness, project: &Project) -> Result<Option<Self>> {
        Target::of_project(harness, project).map_or(Ok(None), Self::at)
    }

    pub fn of_user(harness: &'static dyn Harness) -> Result<Option<Self>> {
        Target::of_user(harness)?.map_or(Ok(None), Self::at)
    }

    pub fn all_in_project(project: &Project) -> Result<Vec<Self>> {
        ALL.iter().filter_map(|harness| Self::in_project(*harness, project).transpose()).collect()
    }

    fn at(target: Target) -> Result<Option<Self>> {
        // A stray file with the folder's name must not stop every hook.
        if !target.destination.state().is_dir() {
            return Ok(None);
        }
        let (folder, level) = (target.destination.folder.clone(), target.level);
        Ok(target.record()?.map(|record| Self { record, folder, level, target }))
    }

    /// What installing again from the same source would do. The install is stale unless the plan
    /// `is_settled`, and edited if it has `collisions`.
    pub fn replan(&self) -> Result<Plan> {
        Ok(self.prepare()?.plan)
    }

    pub fn harness(&self) -> &'static dyn Harness {
        self.target.harness
    }

    pub fn prepare(&self) -> Result<Prepared> {
        let source = Source::load(self.source().as_deref(), &catalog()).with_context(|| {
            format!("cannot check {} against its sources", shown(&self.target.destination.record()))
        })?;
        self.target.prepare(&source, &Choices::default(), Some(&self.record))
    }

    /// `None` for the built-in copy.
    pub fn source(&self) -> Option<PathBuf> {
        self.target.source_of(&self.record)
    }

    pub fn command(&self) -> String {
        self.target.command(self.source().as_deref())
    }

    /// The command that carries out `plan`, which came from [`Self::replan`].
    pub fn fix(&self, plan: &Plan) -> String {
        self.command() + if plan.collisions().next().is_some() { " --force" } else { "" }
    }
}

/// The whole files that mwa installed in the project, and their records, relative to its root. A file in
/// which mwa has only a section is the user's, and is not listed.
pub fn project_files(project: &Project) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for Installed { record, target: Target { destination, .. }, .. } in Installed::all_in_project(project)? {
        let paths = record.manifest.files.keys().filter(|path| !destination.is_section(path));
        for path in paths.map(|path| destination.folder.join(path)).chain([destination.record()]) {
            // A symlink can be changed by either name.
            files
                .extend([project.tree.locate_entry(&path), project.tree.locate(&path)].into_iter().flatten());
        }
    }
    files.dedup();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::{claude_code::ClaudeCode, generic::Generic};
    use super::*;

    #[test]
    fn a_projects_install_is_found_listed_and_checked() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join(".git")).unwrap();
        fs::write(folder.path().join(".opencode"), "a stray file").unwrap();
        let project = Project::around(folder.path());
        let source = Source::load(None, &catalog()).unwrap();
        for harness in [&ClaudeCode as &'static dyn Harness, &Generic] {
            let target = Target::of_project(harness, &project).unwrap();
            crate::install::apply(&[&target.prepare(&source, &Choices::default(), None).unwrap().plan])
                .unwrap();
        }

        let installed = Installed::find(&ClaudeCode, &project).unwrap().unwrap();
        assert_eq!((installed.level, &installed.folder), (Level::Project, &project.root().join(".claude")));
        let agents =
            ["initializer", "project-manager", "worker"].map(|role| format!(".claude/agents/{role}.md"));
        let records = [".claude/mwa/install.json", ".mwa/install.json"].map(String::from);
        assert_eq!(project_files(&project).unwrap(), [&agents[..], &records].concat());

        assert!(installed.replan().unwrap().is_settled());
        fs::write(installed.folder.join("agents/worker.md"), "edited").unwrap();
        assert_eq!(installed.fix(&installed.replan().unwrap()), "mwa install claude-code --project --force");
    }
}
