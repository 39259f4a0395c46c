//! A long-running program that must not outlive mwa, and must leave no process behind.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::process::{self, Group};
use super::table::Table;
use super::watchdog::Watchdog;

/// Every descendant inherits it, also one in a session of its own, as a harness's commands are.
const MARK: &str = "MWA_WORKER_MARK";
const GRACE: Duration = Duration::from_secs(2);

/// Dropping it ends the program and all that it started.
pub struct Supervised {
    group: Group,
    mark: String,
    _watchdog: Watchdog,
}

impl Supervised {
    /// `mark` is unique on this machine, and holds no space.
    pub fn spawn(command: &mut Command, mark: &str) -> Result<Self> {
        let bash = which::which("bash").ok().context("bash is not on PATH; install it, or add its folder")?;
        let mut watchdog =
            Watchdog::start(&bash).with_context(|| format!("cannot start {}", bash.display()))?;
        let group = Group::spawn(command.env(MARK, mark))
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        watchdog.watch(group.session()).context("cannot watch over the worker")?;
        Ok(Self { group, mark: mark.to_owned(), _watchdog: watchdog })
    }

    /// The exit code, or `None` if it still runs after `limit`. An interrupt is an error.
    pub fn wait(&mut self, limit: Duration) -> Result<Option<i32>> {
        self.group.wait(limit)
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        end_marked(&self.mark);
    }
}

pub fn end_marked(mark: &str) {
    let pair = format!("{MARK}={mark}");
    process::end_all(|| Table::HERE.with_variable(&pair), GRACE);
}
