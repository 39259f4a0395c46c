//! The figures, each beside its goal, as rows of a Markdown table.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use crate::support::{Sandbox, run};

#[derive(Clone, Copy)]
pub enum Figure {
    Time(Duration),
    Mib(f64),
}

/// For the ratio of a figure to the one beside it.
#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    /// That many times less.
    Fraction(f64),
    /// That many times as long, and a fixed time on top.
    AtMostPlus(f64, Duration),
}

pub struct Table {
    pub all_hold: bool,
}

impl Table {
    pub fn start() -> Self {
        let sandbox = Sandbox::without_git();
        let cpus = sandbox.read("/proc/cpuinfo");
        let cpu = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let disk = run(&mut sandbox.command("findmnt", &["-no", "FSTYPE", "-T", "."])).exits(0).stdout;
        println!(
            "{} cores ({}), Linux, {}, {}.\n",
            std::thread::available_parallelism().unwrap(),
            cpu.map_or(std::env::consts::ARCH, |(_, name)| name),
            disk.trim(),
            sandbox.git(&["--version"]),
        );
        println!("| Work | Measured | Beside | Ratio | Goal | Holds |\n|---|--:|---|--:|---|---|");
        Self { all_hold: true }
    }

    /// Other load slows both sides of a ratio, so each group says how much there was at its start.
    pub fn heading(&self, group: &str) {
        let load = std::fs::read_to_string("/proc/loadavg").unwrap();
        println!("| **{group}** (load {}) | | | | | |", load.split(' ').next().unwrap());
    }

    pub fn broken_off(&mut self) {
        self.row(format_args!("The group broke off; stderr says why | | | |"), false);
    }

    /// A figure that has no goal.
    pub fn remark(&self, work: &str, ours: Duration, (name, theirs): (&str, Duration)) {
        let ratio = ours.div_duration_f64(theirs);
        println!("| {work} | {} | {name}: {} | {ratio:.2} | | |", Figure::Time(ours), Figure::Time(theirs));
    }

    pub fn ratio(
        &mut self,
        work: &str,
        ours: impl Into<Figure>,
        beside: (&str, impl Into<Figure>),
        goal: Goal,
    ) {
        let (ours, name, theirs) = (ours.into(), beside.0, beside.1.into());
        let ratio = ours.amount() / theirs.amount();
        let (shown, goal, holds) = match goal {
            Goal::AtMost(most) => (format!("{ratio:.2}"), format!("at most {most}"), ratio <= most),
            Goal::AtMostPlus(most, extra) => (
                format!("{ratio:.2}"),
                format!("at most {most}, plus {:.0}", Figure::Time(extra)),
                ours.amount() <= most * theirs.amount() + extra.as_secs_f64(),
            ),
            Goal::Fraction(n) => {
                (format!("1/{:.0}", ratio.recip()), format!("at most 1/{n}"), ratio * n <= 1.0)
            }
        };
        self.row(format_args!("{work} | {ours} | {name}: {theirs} | {shown} | {goal}"), holds);
    }

    pub fn limit<T: Into<Figure>>(&mut self, work: &str, ours: T, limit: T) {
        let (ours, limit) = (ours.into(), limit.into());
        self.row(format_args!("{work} | {ours} | | | under {limit:.0}"), ours.amount() < limit.amount());
    }

    pub fn count(&mut self, work: &str, ours: usize, most: usize) {
        self.row(format_args!("{work} | {ours} | | | at most {most}"), ours <= most);
    }

    fn row(&mut self, cells: fmt::Arguments, holds: bool) {
        self.all_hold &= holds;
        println!("| {cells} | {} |", if holds { "yes" } else { "**no**" });
    }
}

impl Figure {
    pub fn bytes(bytes: u64) -> Self {
        Self::Mib(bytes as f64 / f64::from(1 << 20))
    }

    /// From a number as Linux prints it.
    pub fn kib(number: &str) -> Self {
        Self::bytes(1024 * number.trim().parse::<u64>().unwrap())
    }

    fn amount(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Mib(mib) => mib,
        }
    }
}

impl From<Duration> for Figure {
    fn from(time: Duration) -> Self {
        Self::Time(time)
    }
}

impl Display for Figure {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (amount, unit) = match (self, self.amount()) {
            (Self::Mib(_), mib) => (mib, "MiB"),
            (Self::Time(_), seconds @ 1.0..) => (seconds, "s"),
            (Self::Time(_), seconds) => (seconds * 1000.0, "ms"),
        };
        let decimals = usize::from(amount < 10.0) + usize::from(amount < 100.0);
        write!(out, "{amount:.*} {unit}", out.precision().unwrap_or(decimals))
    }
}
