//! OpenCode 1 and 2 are different programs with one name.

use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use crate::sys::program;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Major {
    One,
    Two,
    /// Its plugins may load, and yet never be called.
    Later(u32),
}

/// The major version of the `opencode` on PATH. A program that does not say gets version 1's questions,
/// whose failure then names the cause.
pub fn major() -> Major {
    static MAJOR: OnceLock<Major> = OnceLock::new();
    *MAJOR.get_or_init(|| {
        let ask = |file| program::ask(Command::new(file).arg("--version"), "", Duration::from_secs(60)).ok();
        let file = program::find("opencode", &std::env::var_os("PATH").unwrap_or_default());
        read(&file.and_then(ask).map(|answer| answer.stdout).unwrap_or_default())
    })
}

fn read(version: &str) -> Major {
    let number = |word: &str| word.trim_start_matches('v').split_once('.')?.0.parse().ok();
    match version.split_whitespace().find_map(number) {
        Some(2) => Major::Two,
        Some(later @ 3..) => Major::Later(later),
        _ => Major::One,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_prints_its_number_in_its_own_way() {
        let found = ["1.19.5\n", "opencode v2.2.5\n", "opencode v10.0.0-beta.1", "local"].map(read);
        assert_eq!(found, [Major::One, Major::Two, Major::Later(10), Major::One]);
    }
}
