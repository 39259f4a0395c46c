//! The system's table of processes.

use std::fs;
use std::process::{Command, Stdio};

use nix::unistd::{Pid, getsid};

#[derive(Debug, Clone, Copy)]
pub(super) enum Table {
    /// Linux. It starts no program, which a hook has no time for.
    Proc,
    /// macOS.
    Ps,
}

#[derive(Debug, PartialEq)]
pub(super) struct Status {
    pub name: String,
    pub parent: i32,
    /// It has ended, and waits for its parent to notice.
    pub is_zombie: bool,
}

impl Table {
    pub const HERE: Self = if cfg!(target_os = "linux") { Self::Proc } else { Self::Ps };

    pub fn status(self, pid: i32) -> Option<Status> {
        let status = |name: &str, parent: &str, state: &str| {
            Some(Status {
                name: name.to_owned(),
                parent: parent.parse().ok()?,
                is_zombie: state.starts_with('Z'),
            })
        };
        match self {
            Self::Proc => {
                let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
                let stat = String::from_utf8_lossy(&stat);
                let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
                let (state, rest) = rest.split_once(' ')?;
                status(name, rest.split(' ').next()?, state)
            }
            Self::Ps => {
                let row = ps(&["-o", "ppid=", "-o", "state=", "-o", "comm=", "-p", &pid.to_string()]);
                let (parent, rest) = row.trim().split_once(' ')?;
                let (state, path) = rest.trim_start().split_once(' ')?;
                // macOS gives the whole path, and a login shell's name starts with a dash.
                status(path.trim_start().rsplit('/').next()?.trim_start_matches('-'), parent, state)
            }
        }
    }

    /// The living processes of a session.
    pub fn in_session(self, session: i32) -> Vec<i32> {
        // The ps of macOS does not show sessions.
        let is_member = |pid: &i32| getsid(Some(Pid::from_raw(*pid))) == Ok(Pid::from_raw(session));
        let lives = |pid: &i32| self.status(*pid).is_some_and(|status| !status.is_zombie);
        self.pids().into_iter().filter(is_member).filter(lives).collect()
    }

    /// The processes that were started with this `NAME=value`, which holds no space.
    pub fn with_variable(self, pair: &str) -> Vec<i32> {
        match self {
            Self::Proc => {
                let has_it = |pid: &i32| {
                    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
                    environment.split(|&byte| byte == 0).any(|found| found == pair.as_bytes())
                };
                self.pids().into_iter().filter(has_it).collect()
            }
            Self::Ps => {
                let rows = ps(&["axeww", "-o", "pid=", "-o", "command="]);
                let rows = rows.lines().filter(|row| row.split(' ').any(|found| found == pair));
                rows.filter_map(|row| row.split_whitespace().next()?.parse().ok()).collect()
            }
        }
    }

    fn pids(self) -> Vec<i32> {
        match self {
            Self::Proc => {
                let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
                entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
            }
            Self::Ps => {
                ps(&["-A", "-o", "pid="]).split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
            }
        }
    }
}

/// Nothing, where a sandbox keeps ps from running.
fn ps(args: &[&str]) -> String {
    // With no environment it never lists itself as having a variable, and no setting changes its columns.
    let output = Command::new("/bin/ps").args(args).env_clear().stdin(Stdio::null()).output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use process_wrap::std::{CommandWrap, ProcessSession};
    use rustix::process::{WaitId, WaitIdOptions, waitid};

    use super::*;

    #[test]
    fn ps_tells_the_same_as_this_system() {
        let parent = std::process::id().cast_signed();
        let mut command = Command::new("bash");
        command.args(["-c", "echo; read"]).env("MWA_TEST", parent.to_string());
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = CommandWrap::from(command).wrap(ProcessSession).spawn().unwrap();
        child.stdout().as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let (pid, pair) = (child.id().cast_signed(), format!("MWA_TEST={parent}"));
        for table in [Table::HERE, Table::Ps] {
            assert_eq!(table.status(pid), Some(Status { name: "bash".into(), parent, is_zombie: false }));
            assert_eq!([table.in_session(pid), table.with_variable(&pair)], [[pid], [pid]], "{table:?}");
        }
        child.start_kill().unwrap();
        let id = WaitId::Pid(rustix::process::Pid::from_raw(pid).unwrap());
        waitid(id, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
        for table in [Table::HERE, Table::Ps] {
            assert!(table.status(pid).unwrap().is_zombie, "{table:?}");
            assert!(table.in_session(pid).is_empty() && table.with_variable(&pair).is_empty(), "{table:?}");
        }
        child.wait().unwrap();
        assert_eq!([Table::HERE.status(pid), Table::Ps.status(pid)], [None, None]);
    }
}
