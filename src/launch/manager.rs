//! Starting a harness as the manager: what is checked once, before any context.

use anyhow::{Context, Result, bail, ensure};

use crate::harness::finding::Finding;
use crate::harness::installation::Installation;
use crate::harness::launch::{Launch, locate};
use crate::harness::passed::Passed;
use crate::harness::{self, Harness};
use crate::install::{Installed, doctor, not_installed};
use crate::store::Project;

pub struct Manager {
    pub launch: Launch,
    installed: Installed,
}

impl Manager {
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
        // A missing program is named before a missing install.
        locate(program).map_err(anyhow::Error::msg)?;
        let installed = Installed::find(harness, project)?.with_context(|| not_installed(harness))?;
        ensure!(
            installed.record.guarded || !unattended,
            "--unattended needs the guard, which decides what is approved; run `{} --guard`",
            installed.command()
        );
        if let Some((flags, instead)) = program.barred_flags().iter().find(|(flags, _)| args.has(flags)) {
            bail!("{} cannot be passed on to `{}`; {instead}", flags[0], program.file_name());
        }
        let mut launch = installed.launch(program, project).map_err(anyhow::Error::msg)?;
        (launch.unattended, launch.args) = (unattended, args);
        Ok(Self { launch, installed })
    }

    /// What to tell the user before `role` starts. It must not start if any of it is a fault.
    pub fn preflight(&self, role: &str) -> Result<Vec<Finding>> {
        // A mistake in the person's own models would otherwise stop the first hook.
        self.installed.settings()?;
        let mut findings = doctor::lost_files(&self.installed);
        if findings.is_empty() {
            findings.extend(doctor::changed_files(&self.installed).into_iter().map(Finding::softened));
            if self.installed.record.guarded {
                findings.extend(self.launch.program.preflight(&self.launch, role)?);
            }
            findings.extend(doctor::missing_worker_harness(&self.installed).map(Finding::softened));
        }
        Ok(findings)
    }

    /// What `--unattended` grants, if it was asked for.
    pub fn approvals(&self) -> Option<String> {
        self.launch.unattended.then(|| {
            let other = harness::of_workers(&self.installed.record.settings);
            let workers = other.and_then(|it| Some(format!("\nThe packet's commands run in {}. {}", it.name(), it.program()?.confinement())));
            format!(
                "Unattended, for this run alone. Approved without asking: delegation, edits within Allowed Files, the commands that a packet names, reading the project, init.sh, mwa, and the manager's commit.\n{} Your deny rules still hold.{}",
                self.launch.program.confinement(), workers.unwrap_or_default()
            )
        })
    }
}
