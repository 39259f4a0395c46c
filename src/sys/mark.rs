//! A mark in the environment, which every descendant inherits, also a daemon that has left its session.

use std::process::Command;
use std::time::Duration;

use super::process;
use super::table::Table;

const VARIABLE: &str = "MWA_LOOP_MARK";
const GRACE: Duration = Duration::from_secs(3);

/// Its value is letters and digits.
pub struct Mark(pub String);

impl Mark {
    pub fn put_on<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env(VARIABLE, &self.0)
    }

    pub fn put_on_line(&self, line: &str) -> String {
        format!("export {VARIABLE}={}; {line}", self.0)
    }

    /// Asks every process that bears the mark to end, and kills those that do not.
    pub fn end_all(&self) {
        let (pair, own) = (format!("{VARIABLE}={}", self.0), std::process::id().cast_signed());
        let bearers = || Table::HERE.with_variable(&pair).into_iter().filter(|pid| *pid != own).collect();
        process::end_all(bearers, GRACE);
    }
}
