//! The installs that were made, and the settings in force.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::plan::Plan;
use super::target::{Prepared, Record, Target};
use crate::harness::finding::Finding;
use crate::harness::installation::Installation;
use crate::harness::launch::{Launch, Program};
use crate::harness::mixed::Workers;
use crate::harness::setup::Level;
use crate::harness::{self, ALL, Harness, catalog};
use crate::rules::settings::Settings;
use crate::source::config::Choices;
use crate::source::local::{self, Local};
use crate::source::{self, Source};
use crate::store::Project;
use crate::sys::paths::shown;
use crate::sys::text::shell_quote;

/// An install that was made.
#[derive(Clone)]
pub struct Installed {
    pub record: Record,
    /// The harness's folder that holds it.
    pub folder: PathBuf,
    pub level: Level,
    target: Target,
}

impl Installed {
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
        // Every hook asks for every harness, and most projects have none.
        if !harness
            .project_folder()
            .is_ok_and(|it| project.root().join(it).join(harness.layout().state).is_dir())
        {
            return Ok(None);
        }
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
    /// `is_up_to_date`, and edited if it has `collisions`.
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

    /// One line, with the fix, for each edited source whose built-in original has changed since it was copied.
    pub fn outdated_sources(&self) -> Result<Vec<String>> {
        let Some(folder) = self.source() else { return Ok(Vec::new()) };
        let line = |copy: &PathBuf| {
            format!(
                "{} is an edited copy, and mwa's original has changed since. Move it aside, run `mwa init {}`, and carry your edits over",
                shown(copy),
                shell_quote(&shown(&folder))
            )
        };
        Ok(source::outdated_copies(&folder, &catalog())?.iter().map(line).collect())
    }

    /// The command that carries out `plan`, which came from [`Self::replan`].
    pub fn fix(&self, plan: &Plan) -> String {
        self.command() + if plan.collisions().next().is_some() { " --force" } else { "" }
    }

    /// `program` is that of its own harness.
    pub fn launch(&self, program: &'static dyn Program, project: &Project) -> Result<Launch, Finding> {
        Launch::new(self.harness().name(), program, Box::new(self.clone()), project)
    }

    /// The harness in which the workers of this mixed pair run.
    pub fn workers(&self, project: &Project) -> Result<Workers> {
        let (name, program, mixed) = harness::of_workers(&self.record.settings)
            .and_then(|it| Some((it.name(), it.program()?, it.mixed()?)))
            .context("this is no mixed pair")?;
        let launch =
            Launch::new(name, program, Box::new(self.clone()), project).map_err(anyhow::Error::msg)?;
        Ok(Workers { launch, mixed })
    }
}

impl Installation for Installed {
    fn harness_name(&self) -> &'static str {
        self.harness().name()
    }

    fn harness_variables(&self) -> &'static [&'static str] {
        self.harness().mixed().map_or(&[], |manager| manager.own_variables())
    }

    fn folder(&self) -> &Path {
        &self.folder
    }

    fn level(&self) -> Level {
        self.level
    }

    fn is_guarded(&self) -> bool {
        self.record.guarded
    }

    fn recorded(&self) -> &Settings {
        &self.record.settings
    }

    fn settings(&self) -> Result<Settings> {
        let mut settings = self.record.settings.clone();
        if let Some(folder) = self.local_folder()
            && let Some(local) = Local::load(&folder, catalog)?
        {
            local.apply(self.harness().name(), &mut settings, &self.record.own_models)?;
            // A sandbox may keep git's folder read-only, which must not stop the guard.
            let _ = local::hide_from_git(&folder);
        }
        Ok(settings)
    }

    fn command(&self) -> String {
        self.target.command(self.source().as_deref())
    }

    fn command_without_source(&self) -> String {
        self.target.command(None)
    }

    fn repair_command(&self) -> String {
        self.replan().map_or_else(|_| self.command(), |plan| self.fix(&plan))
    }
}

pub fn not_installed(harness: &dyn Harness) -> Finding {
    let name = harness.name();
    Finding::fault(format!("mwa is not installed for {name}"), format!("run `mwa install {name}`"))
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

    use super::*;

    fn claude_code() -> &'static dyn Harness {
        harness::named("claude-code").unwrap()
    }

    #[test]
    fn a_persons_models_lie_over_the_teams_and_stay_out_of_git() {
        let folder = tempfile::tempdir().unwrap();
        let (git, root) = (|args| crate::sys::git::ask(folder.path(), args), folder.path());
        git(&["init", "-q"]).unwrap();
        fs::create_dir(root.join("roles")).unwrap();
        for (path, text) in catalog().built_in_files().iter().filter(|(path, _)| path.starts_with("roles/")) {
            fs::write(root.join(path), text).unwrap();
        }
        fs::copy(root.join("roles/worker.md"), root.join("roles/reviewer.md")).unwrap();
        fs::write(root.join("mwa.toml"), "[claude-code.roles]\nreviewer.model = 'opus'\nworker.model = 'a'")
            .unwrap();
        let (project, source) = (Project::around(root), Source::load(Some(root), &catalog()).unwrap());
        let target = Target::of_project(claude_code(), &project).unwrap();
        crate::install::apply(&[&target.prepare(&source, &Choices::default(), None).unwrap().plan]).unwrap();
        let installed = Installed::find(claude_code(), &project).unwrap().unwrap();
        let models = |local: &str| {
            fs::write(root.join(local::LOCAL), format!("[claude-code]\n{local}")).unwrap();
            let agents = installed.local_overrides().unwrap().agents.into_iter();
            agents.map(|(name, agent)| format!("{name} {}", agent.model.unwrap())).collect::<Vec<_>>()
        };

        assert_eq!(models("worker_model = 'mine'\nmanager_model = 'opus'"), ["worker mine"]);
        assert_eq!(models("roles.reviewer.model = 'mine'"), ["reviewer mine"]);
        assert!(git(&["check-ignore", local::LOCAL]).is_some());
    }

    #[test]
    fn a_projects_install_is_found_listed_and_checked() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join(".git")).unwrap();
        fs::write(folder.path().join(".opencode"), "a stray file").unwrap();
        let project = Project::around(folder.path());
        let source = Source::load(None, &catalog()).unwrap();
        for harness in [claude_code(), harness::named("generic").unwrap()] {
            let target = Target::of_project(harness, &project).unwrap();
            crate::install::apply(&[&target.prepare(&source, &Choices::default(), None).unwrap().plan])
                .unwrap();
        }

        let installed = Installed::find(claude_code(), &project).unwrap().unwrap();
        assert_eq!((installed.level, &installed.folder), (Level::Project, &project.root().join(".claude")));
        let agents =
            ["initializer", "project-manager", "worker"].map(|role| format!(".claude/agents/{role}.md"));
        let records = [".claude/mwa/install.json", ".mwa/install.json"].map(String::from);
        assert_eq!(project_files(&project).unwrap(), [&agents[..], &records].concat());

        assert!(installed.replan().unwrap().is_up_to_date());
        fs::write(installed.folder.join("agents/worker.md"), "edited").unwrap();
        assert_eq!(installed.fix(&installed.replan().unwrap()), "mwa install claude-code --project --force");
    }
}
