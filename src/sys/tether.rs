//! A child that another process can find and interrupt, after the one that started it was killed.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

use super::private;
use super::process::{Group, is_alive};
use super::table::Table;

/// It tells the child from a later process with the same number.
const VARIABLE: &str = "MWA_TETHER";
const GRACE: Duration = Duration::from_secs(5);

pub struct Tether {
    /// Letters and digits.
    pub name: String,
    pub pid_file: PathBuf,
}

impl Tether {
    pub fn spawn(&self, command: &mut Command) -> Result<Group> {
        let group = Group::spawn(command.env(VARIABLE, &self.name));
        let group = group.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        private::replace(&self.pid_file, group.session().to_string().as_bytes())?;
        Ok(group)
    }

    /// Sends the child Ctrl-C, if it still runs, and gives it time to end.
    pub fn interrupt(&self) {
        let pid = std::fs::read_to_string(&self.pid_file).ok().and_then(|pid| pid.parse().ok());
        if let Some(pid) = pid.filter(|pid| is_alive(*pid) && self.bearers().contains(pid))
            && Pid::from_raw(pid).is_some_and(|pid| kill_process(pid, Signal::INT).is_ok())
        {
            let start = Instant::now();
            while is_alive(pid) && start.elapsed() < GRACE {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        let _ = std::fs::remove_file(&self.pid_file);
    }

    fn bearers(&self) -> Vec<i32> {
        Table::HERE.with_variable(&format!("{VARIABLE}={}", self.name))
    }
}
