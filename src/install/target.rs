//! One harness at one level: where its install goes, what is recorded of it, and its plan.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::binary::Binary;
use super::destination::Destination;
use super::manifest::Manifest;
use super::pair;
use super::plan::Plan;
use crate::harness::folders::home;
use crate::harness::setup::{BINARY_BY_NAME, HiddenSetting, Level, Setup};
use crate::harness::{ALL, Harness, Notes};
use crate::rules::settings::Settings;
use crate::source::config::Choices;
use crate::source::{self, Artifact, Source, formatters};
use crate::store::Project;
use crate::store::stored::{self, Stored};
use crate::sys::paths::shown;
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
    /// The first release would pass over `checks`, `protected` and the roles' limits.
    const VERSION: u32 = 2;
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
    pub hidden: Vec<HiddenSetting>,
    /// Whether its hooks call the lasting copy of the binary.
    pub calls_copy: bool,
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

    pub(super) fn of_user(harness: &'static dyn Harness) -> Result<Option<Self>> {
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

    pub(super) fn of_project(harness: &'static dyn Harness, project: &Project) -> Result<Self> {
        let folder: PathBuf =
            project.root().join(harness.project_folder().map_err(anyhow::Error::msg)?).components().collect();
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
        let mut remembered = last.map(|last| last.flags.clone()).unwrap_or_default();
        // One harness's names of models and efforts mean nothing in another.
        if flags.or(&remembered).worker_harness != remembered.worker_harness {
            (remembered.worker_model, remembered.escalation_model) = (None, None);
            (remembered.worker_effort, remembered.escalation_effort) = (None, None);
        }
        let flags = flags.or(&remembered);
        let mut setup = pair::setup(self.harness, source, &flags, self.level, self.binary()?);
        setup.command = self.command(source.folder.as_deref());
        let artifacts = pair::render(self.harness, &setup)?;
        let mut notes = pair::notes(self.harness, &setup);
        notes.warnings.splice(0..0, over_budget(source, &self.destination.folder, &artifacts));
        let hidden = setup.hidden_by(&flags);
        notes
            .warnings
            .extend(hidden.iter().map(|it| format!("{}; to forget the flag, run: {}", it.cause, it.fix)));

        let manifest = last.map(|last| last.manifest.clone()).unwrap_or_default();
        let mut plan = Plan::new(self.destination.clone(), &artifacts, &manifest)?;
        let own_models = setup.own_models();
        let Setup { guarded, binary, settings, .. } = setup;
        let binary = if guarded { binary } else { BINARY_BY_NAME.into() };
        let calls_copy = self.user_binary()?.is_some_and(|user| user.copy == Path::new(&binary));
        let source = source.folder.as_deref().and_then(|folder| self.source_to_record(folder));
        let record =
            Record { flags, source, guarded, binary, settings, own_models, manifest: plan.manifest.clone() };
        plan.record(formatters::json(&serde_json::from_slice(&stored::to_bytes(&record)?)?).into())?;
        if self.level == Level::Project {
            self.destination.biome_configs().into_iter().try_for_each(|path| plan.add_biome_config(path))?;
        }
        self.check_links(&plan)?;
        Ok(Prepared { plan, notes, hidden, calls_copy })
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
            |target: &Self| target.removal(&Manifest::default()).is_ok_and(|plan| plan.finds_own_files());
        targets.filter(|target| !target.destination.record().exists() && has_files(target)).collect()
    }

    /// The command that installs here from this source folder.
    pub fn command(&self, source: Option<&Path>) -> String {
        let source = source.filter(|folder| self.source_to_record(folder).is_some());
        let flag = source.map(|folder| format!(" --source {}", shell_quote(&shown(folder))));
        pair::command(self.harness, self.level) + &flag.unwrap_or_default()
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

    /// `None` for a project, whose files call mwa by name.
    pub fn user_binary(&self) -> Result<Option<Binary>> {
        (self.level == Level::User).then(|| Binary::of_user(&self.destination.anchor)).transpose()
    }

    /// Removes the lasting copy of the binary if no install calls it any more, and gives its path if so.
    pub fn release_binary(&self) -> Result<Option<PathBuf>> {
        let Some(binary) = self.user_binary()? else { return Ok(None) };
        // A record that cannot be read may still stand for hooks that call it.
        let calls_it = |record: &Path| {
            stored::load::<Record>(record)
                .map_or(true, |it| it.is_some_and(|it| binary.copy == Path::new(&it.binary)))
        };
        Ok(binary.remove_unless(calls_it)?.then_some(binary.copy))
    }

    fn binary(&self) -> Result<String> {
        let Some(binary) = self.user_binary()? else { return Ok(BINARY_BY_NAME.into()) };
        let path = binary.lasting();
        path.to_str()
            .map(String::from)
            .with_context(|| format!("{} is not UTF-8; move mwa elsewhere", path.display()))
    }
}

/// Plans `harnesses/<harness>/` in the source folder: a project's install, but without flags or a record.
pub fn prepare_build(harness: &'static dyn Harness, source: &Source, folder: &Path) -> Result<Prepared> {
    let setup = pair::setup(harness, source, &Choices::default(), Level::Project, BINARY_BY_NAME.into());
    let artifacts = pair::render(harness, &setup)?;
    let destination = Destination {
        folder: folder.join("harnesses").join(harness.name()),
        anchor: folder.to_owned(),
        layout: harness.layout(),
    };
    let notes = Notes { warnings: over_budget(source, &destination.folder, &artifacts), ..Notes::default() };
    let mut plan = Plan::new(destination, &artifacts, &Manifest::default())?;
    if plan.destination.agent_folders().next().is_some() {
        plan.add_biome_config(plan.destination.folder.join(formatters::BIOME_CONFIG.0))?;
    }
    spare_home(&plan)?;
    Ok(Prepared { plan, notes, hidden: Vec::new(), calls_copy: false })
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
