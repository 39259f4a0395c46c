//! What a test runner's output says of the tests that it ran.

mod lines;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use lines::{Carried, Finding};

/// The longest label that a workspace runner puts before a package's lines.
const LABEL_LIMIT: usize = 100;

/// What the output read so far shows. It holds none of the output's own text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// Whether a known runner wrote any of the output.
    known: bool,
    /// Also when only an unknown runner seems to have run one.
    ran: bool,
    failed: bool,
    /// Why a runner ran nothing. It counts only if no other ran anything.
    idle: Option<String>,
    #[serde(skip_serializing_if = "Carried::is_empty")]
    carried: Carried,
}

impl Tally {
    pub fn of(output: &str) -> Self {
        let mut tally = Self::default();
        output.lines().for_each(|line| tally.read_line(line));
        tally
    }

    pub fn read_line(&mut self, line: &str) {
        if line.contains('\x1b') {
            self.read_plain(&anstream::adapter::strip_str(line).to_string());
        } else {
            self.read_plain(line);
        }
    }

    fn read_plain(&mut self, line: &str) {
        // A progress bar draws over its line.
        let line = line.trim_end().rsplit('\r').next().unwrap_or_default().trim_start();
        if line.len() < 2 {
            return;
        }
        // One workspace runner may start another.
        let mut readings = std::iter::successors(Some(line), |line| without_label(line)).take(3);
        let finding = readings.clone().find_map(|line| self.carried.read(line));
        let Some(finding) = finding.or_else(|| readings.find_map(lines::other_runner)) else { return };
        self.known |= !matches!(finding, Finding::Nothing | Finding::Perhaps);
        match finding {
            Finding::Nothing | Finding::Broken => {}
            Finding::Ran | Finding::Perhaps => self.ran = true,
            Finding::Failed => (self.ran, self.failed) = (true, true),
            Finding::NoTest(runner) => _ = self.idle.get_or_insert_with(|| format!("{runner} found no test")),
            Finding::Skipped(runner) => self.idle = Some(format!("{runner} skipped every test")),
            Finding::Listed(runner) => self.idle = Some(format!("{runner} only listed its tests")),
            Finding::NoSuch(runner, thing) => self.idle = Some(format!("{runner} found no such {thing}")),
        }
    }

    /// Adds what another command's output showed.
    pub fn merge(&mut self, other: &Tally) {
        self.known |= other.known;
        self.ran |= other.ran || other.carried.leaves_doubt();
        self.failed |= other.failed;
        self.idle = self.idle.take().or_else(|| other.idle.clone());
    }

    /// The cause, such as "pytest found no test". Nothing when in doubt: a false alarm blocks good work.
    pub fn no_test_ran(&self) -> Option<String> {
        self.idle.clone().filter(|_| !self.ran && !self.carried.leaves_doubt())
    }

    /// Whether a test ran and failed, as against a file that did not compile or load.
    pub fn a_test_failed(&self) -> bool {
        self.failed
    }
}

/// What follows `web:test: `, `packages/web test: `, `[web] ` or `web-1 | `.
fn without_label(line: &str) -> Option<&str> {
    let mut pairs = line.as_bytes().windows(2).take(LABEL_LIMIT);
    let end = pairs.position(|pair| matches!(pair, [b':' | b']' | b'|', b' ']))?;
    Some(line[end + 1..].trim_start())
}
