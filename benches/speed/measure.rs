//! Timing whole processes, from their start to their exit.

use std::ffi::OsString;
use std::fs::File;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::{MWA, Outcome, Sandbox, run};
use crate::table::Figure;

pub const TRUE: &str = "/bin/true";

/// A command that must give its exit code and its answer on every run, so that it cannot be fast by failing.
pub struct Job<'a> {
    sandbox: &'a Sandbox,
    program: OsString,
    args: &'a [&'a str],
    stdin: String,
    /// A part of stdout; where this is empty, all of it.
    answer: &'a str,
    exit: i32,
}

impl<'a> Job<'a> {
    pub fn new(
        sandbox: &'a Sandbox,
        program: impl Into<OsString>,
        args: &'a [&str],
        answer: &'a str,
    ) -> Self {
        Self { sandbox, program: program.into(), args, stdin: String::new(), answer, exit: 0 }
    }

    pub fn mwa(sandbox: &'a Sandbox, args: &'a [&str], answer: &'a str) -> Self {
        Self::new(sandbox, MWA, args, answer)
    }

    /// By its whole path, like every job: to search the PATH, Rust forks, which costs more than a spawn.
    pub fn git(sandbox: &'a Sandbox, args: &'a [&str], answer: &'a str) -> Self {
        let git = which::which_in("git", Some(&sandbox.env["PATH"]), &sandbox.project).unwrap();
        Self::new(sandbox, git, args, answer)
    }

    /// What any process costs.
    pub fn floor(sandbox: &'a Sandbox) -> Self {
        Self::new(sandbox, TRUE, &[], "")
    }

    pub fn exits(self, exit: i32) -> Self {
        Self { exit, ..self }
    }

    pub fn stdin(self, stdin: impl ToString) -> Self {
        Self { stdin: stdin.to_string(), ..self }
    }

    pub fn time(&self) -> Duration {
        self.run(self.sandbox.command(&self.program, self.args)).0
    }

    /// The peak resident memory of the command, or of its largest child.
    pub fn memory(&self) -> Figure {
        let mut command = self.sandbox.command("/usr/bin/time", &["--format=%M"]);
        command.arg(&self.program).args(self.args);
        Figure::kib(self.run(command).1.stderr.lines().last().unwrap())
    }

    fn run(&self, mut command: Command) -> (Duration, Outcome) {
        let input = self.sandbox.root.join("stdin");
        let _ = std::fs::remove_file(&input);
        self.sandbox.write(&input, &self.stdin);
        command.stdin(File::open(input).unwrap());
        let (time, output) = timed(|| command.output());
        let outcome = Outcome::new(&command, output.unwrap());
        assert!(!self.answer.is_empty() || outcome.stdout.is_empty(), "expected no answer\n{outcome}");
        (time, outcome.exits(self.exit).stdout_has(self.answer))
    }
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed(), result)
}

/// The user and system time of all processes that the benchmark has waited for, in steps of 10 ms.
pub fn processor_time() -> Duration {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(13).take(2);
    Duration::from_millis(10 * ticks.map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>())
}

pub fn medians<const N: usize>(runs: usize, sides: [&dyn Fn() -> Duration; N]) -> [Duration; N] {
    in_turns(runs, sides).map(median)
}

pub fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times = Vec::from_iter(times);
    times.sort();
    times[times.len() / 2]
}

/// Each side's results of `runs`, after one run to warm up. The sides take turns, and a different one
/// begins each time, so that other load on the machine falls on all alike.
pub fn in_turns<T, const N: usize>(runs: usize, sides: [&dyn Fn() -> T; N]) -> [Vec<T>; N] {
    // What the set-up wrote must not be flushed during the runs.
    run(&mut Command::new("sync")).exits(0);
    let mut results = [(); N].map(|()| Vec::new());
    for turn in 0..=runs {
        for side in (0..N).map(|offset| (turn + offset) % N) {
            results[side].push(sides[side]());
        }
    }
    results.map(|mut results| results.split_off(1))
}
