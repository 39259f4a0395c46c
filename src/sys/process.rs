//! Other processes: running them within limits, and telling whether they still live.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use process_wrap::std::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::process::{Pid, Signal, getppid, kill_process, test_kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

pub use super::output::KEPT_OUTPUT;
use super::output::Output;
use super::table::Table;
use super::watchdog::Watchdog;

const GRACE: Duration = Duration::from_millis(500);

pub struct Ran {
    /// `None` when it passed its time limit.
    pub exit: Option<i32>,
    /// The end of stdout and stderr together.
    pub output: String,
}

/// A command of the project's.
pub struct Shell<'a> {
    pub line: &'a str,
    pub folder: &'a Path,
    pub limit: Duration,
    /// Set on top of mwa's own.
    pub environment: &'a [(OsString, OsString)],
}

impl Shell<'_> {
    /// Runs it in bash, with no input and no terminal. Whatever it started ends with it, or with mwa.
    /// `each_line` gets the lines of stdout and stderr, each cut to 4 KiB.
    pub fn run(&self, each_line: impl FnMut(&str) + Send) -> Result<Ran> {
        // Models write for bash, and mwa judges their commands as bash.
        let bash = which::which("bash").ok().context("bash is not on PATH; install it, or add its folder")?;
        let mut watchdog =
            Watchdog::start(&bash).with_context(|| format!("cannot start {}", bash.display()))?;
        let (reader, writer) = std::io::pipe()?;
        let mut command = Command::new(bash);
        command.args(["-c", self.line]).current_dir(self.folder).envs(self.environment.iter().cloned());
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let mut group = Group::spawn(&mut command)
            .with_context(|| format!("cannot run a shell in {}", self.folder.display()))?;
        watchdog.watch(group.session()).context("cannot watch over the command")?;
        drop(command);

        let mut output = Output::new(reader, each_line);
        let exit = group.wait_with(self.limit, |pause| output.read_for(pause))?;
        drop((group, watchdog));
        Ok(Ran { exit, output: output.finish(GRACE) })
    }
}

/// A child in a session of its own, so with no terminal. All of the session is ended when this is dropped.
pub struct Group(Box<dyn ChildWrapper>);

impl Group {
    pub fn spawn(command: &mut Command) -> std::io::Result<Self> {
        // Ctrl-C does not reach another session, so this process must outlive it and end the session.
        interrupted();
        let mut wrapped = CommandWrap::from(std::mem::replace(command, Command::new("")));
        let child = wrapped.wrap(ProcessSession).spawn();
        *command = wrapped.into_command();
        child.map(Self)
    }

    /// The exit code, or `None` if it still runs after `limit`. An interrupt is an error.
    pub fn wait(&mut self, limit: Duration) -> Result<Option<i32>> {
        self.wait_with(limit, std::thread::sleep)
    }

    fn wait_with(&mut self, limit: Duration, mut pause: impl FnMut(Duration)) -> Result<Option<i32>> {
        let start = Instant::now();
        loop {
            // The wrapper's own wait can reap the child and lose its status.
            if let Some(status) = self.0.inner_mut().try_wait()? {
                return Ok(Some(exit_code(status)));
            }
            if interrupted() {
                bail!("interrupted");
            }
            if start.elapsed() >= limit {
                return Ok(None);
            }
            pause((start.elapsed() / 10).clamp(Duration::from_micros(200), Duration::from_millis(50)));
        }
    }

    pub(super) fn session(&self) -> i32 {
        self.0.id().cast_signed()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        end_all(|| Table::HERE.in_session(self.session()), GRACE);
        // Where a sandbox hides the table of processes, the child's own group still ends.
        let _ = self.0.start_kill();
        let _ = self.0.inner_mut().wait();
    }
}

/// Asks each process that `find` gives to end, and kills those that are still there after `grace`.
pub(super) fn end_all(find: impl Fn() -> Vec<i32>, grace: Duration) {
    for signal in [Signal::TERM, Signal::KILL] {
        let (start, mut told) = (Instant::now(), Vec::new());
        while told.is_empty() || start.elapsed() < grace {
            let found = find();
            if found.is_empty() {
                return;
            }
            for pid in found.iter().filter(|pid| !told.contains(*pid)).filter_map(|pid| Pid::from_raw(*pid)) {
                let _ = kill_process(pid, signal);
            }
            told = found;
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Whether Ctrl-C or a request to end has arrived. From the first call on, these no longer end mwa.
pub fn interrupted() -> bool {
    static FLAG: OnceLock<Arc<AtomicBool>> = OnceLock::new();
    let flag = FLAG.get_or_init(|| {
        let flag = Arc::default();
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            let _ = signal_hook::flag::register(signal, Arc::clone(&flag));
        }
        flag
    });
    flag.load(Ordering::Relaxed)
}

/// As a shell reports it: 128 plus the number of a fatal signal.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}

/// The nearest ancestor that is not a shell: for a hook, its harness. `None` where that cannot be seen.
pub fn harness_pid() -> Option<i32> {
    let mut pid = getppid()?.as_raw_nonzero().get();
    loop {
        let status = Table::HERE.status(pid)?;
        if !["sh", "bash", "dash", "zsh", "fish"].contains(&status.name.as_str()) {
            return Some(pid);
        }
        pid = status.parent;
    }
}

pub fn is_alive(pid: i32) -> bool {
    let exists = Pid::from_raw(pid).is_some_and(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH));
    exists && Table::HERE.status(pid).is_none_or(|status| !status.is_zombie)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_arrives_in_order_and_a_long_one_is_cut() {
        let shell = Shell {
            line: r#"seq 50000; printf '%0200000d\n' 0; printf 'a\377\r\n' >&2; printf %s "$WORD"; exit 3"#,
            folder: Path::new("/"),
            limit: Duration::from_secs(600),
            environment: &[("WORD".into(), "last".into())],
        };
        let mut lines = Vec::new();
        let ran = shell.run(|line| lines.push(line.to_owned())).unwrap();
        assert_eq!(lines.split_off(50000), ["0".repeat(4096), "a\u{fffd}".into(), "last".into()]);
        assert!(lines.into_iter().eq((1..=50000).map(|number| number.to_string())));
        assert_eq!(ran.exit, Some(3));
        assert!(ran.output.ends_with("0\na\u{fffd}\nlast") && ran.output.len() < KEPT_OUTPUT + 4);
    }
}
