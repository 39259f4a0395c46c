//! The processes of a loop's contexts, and how they end also when the loop is killed.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::activity::Activity;
use crate::store::Project;
use crate::sys::mark::Mark;
use crate::sys::private;
use crate::sys::process::{self, Group};
use crate::sys::tether::Tether;
use crate::sys::text::sha256;

/// The same for every run in a project, so that one finds what a killed one left.
pub struct Processes {
    pub(super) mark: Mark,
    harness: Tether,
}

impl Processes {
    pub fn of(project: &Project) -> Self {
        let name = sha256(project.root().as_os_str().as_encoded_bytes());
        Self {
            mark: Mark(name.clone()),
            harness: Tether { name, pid_file: project.state("loop/harness.pid") },
        }
    }

    pub(super) fn start_harness(&self, command: &mut Command) -> Result<Group> {
        self.harness.spawn(self.mark.put_on(command))
    }

    /// Ended in any other way, a harness may take its session up again, unasked, at its next start.
    pub(super) fn interrupt_harness(&self) {
        self.harness.interrupt();
    }

    pub(super) fn end_all(&self) {
        self.interrupt_harness();
        self.mark.end_all();
    }
}

/// A second mwa, whose input ends only when the loop does.
pub struct Watchdog(Child);

impl Watchdog {
    /// `command` calls [`Self::serve`]. This first waits for the watchdog of a killed loop, which would
    /// otherwise end the new loop's processes too.
    pub fn start(project: &Project, command: &mut Command) -> Result<Self> {
        let lock: File = private::create(&project.state("loop/watchdog.lock"))?.into_parts().0;
        lock.lock().context("cannot wait for an earlier loop's processes to end")?;
        // As its output, the lock lasts exactly as long as the watchdog.
        command.stdin(Stdio::piped()).stdout(lock).stderr(Stdio::null()).process_group(0);
        command
            .spawn()
            .map(Self)
            .context("cannot start the process that ends the harness if the loop is killed")
    }

    pub fn serve(project: &Project) {
        // A signal for every mwa must leave this one to clear up.
        process::interrupted();
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        Activity::withdraw(project);
        Processes::of(project).end_all();
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.0.wait();
    }
}
