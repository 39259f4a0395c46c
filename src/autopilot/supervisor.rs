//! Keeps a run within its limits: it watches each context's harness, and waits out the provider's faults.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::event::{Cause, Event, Stop};
use super::waits::Waits;
use crate::cost::{Spending, Spent};
use crate::harness::Harness;
use crate::harness::provider_fault::{self, Kind, ProviderFault};
use crate::rules::secrets::mask;
use crate::session::HEARTBEAT;
use crate::store::Project;
use crate::store::round::Round;
use crate::sys::process::{self, Group};
use crate::sys::text::{self, one_line};

const POLL: Duration = Duration::from_millis(300);
const SLOWEST_POLL: Duration = Duration::from_secs(5);
/// After this much silence, a fault at the end of the output is taken for the harness's own.
const QUIET: Duration = Duration::from_secs(3);
/// So many silent contexts in a row have a cause that one more will not cure.
const SILENCES: u32 = 5;
const LOG_TAIL: i64 = 64 << 10;
/// A harness that keeps the budget itself also counts requests that are in no role's records.
const NEARLY: f64 = 0.95;

#[derive(Clone, Copy)]
pub struct Limits {
    pub context: Duration,
    pub idle: Duration,
    pub wait: Duration,
    pub budget: Option<f64>,
}

#[derive(Clone)]
pub(super) enum Ending {
    Exited(i32),
    TimedOut,
    Silent,
    OverBudget,
    Fault(ProviderFault),
}

pub struct Supervisor<'a> {
    harness: &'static dyn Harness,
    project: &'a Project,
    tell: &'a dyn Fn(Event),
    limits: Limits,
    spending: Spending<'a>,
    waits: Waits,
    /// The dollars of the contexts so far, and why they may be too few.
    spent: (f64, Option<String>),
    last: Option<Ending>,
    silences: u32,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        harness: &'static dyn Harness,
        project: &'a Project,
        limits: Limits,
        tell: &'a dyn Fn(Event),
    ) -> Self {
        let (spending, waits) =
            (Spending::since(Timestamp::now(), harness, project), Waits::new(limits.wait));
        Self { harness, project, tell, limits, spending, waits, spent: (0.0, None), last: None, silences: 0 }
    }

    pub fn cost(&self) -> Option<f64> {
        self.spent.1.is_none().then_some(self.spent.0)
    }

    pub fn waited(&self) -> Duration {
        self.waits.spent
    }

    pub fn was_silent(&self) -> bool {
        self.silences > 0
    }

    /// For the next context's harness.
    pub fn budget_flags(&self) -> Result<Vec<String>> {
        self.limits.budget.map_or(Ok(Vec::new()), |budget| self.spending.budget_flags(budget - self.spent.0))
    }

    pub fn is_over_budget(&self) -> bool {
        matches!(self.last, Some(Ending::OverBudget)) || self.has_spent(self.spent.0)
    }

    /// Stops the loop for what no wait and no further context would cure.
    pub fn check(&self) -> Result<()> {
        match (&self.last, &self.spent.1) {
            (Some(Ending::Fault(fault)), _) if !fault.waiting_cures() => {
                let (cause, fix) = match fault.kind {
                    Kind::Login => (Cause::Login, "log in again, or correct the key"),
                    _ => (Cause::Credit, "add credit"),
                };
                let reason = format!(
                    "waiting does not cure {}; {fix}, and the same command goes on from here\n  | {}",
                    fault.kind, fault.message
                );
                bail!(Stop(cause, reason))
            }
            (Some(Ending::Silent), _) if self.silences >= SILENCES => {
                let reason = format!(
                    "{SILENCES} contexts in a row were silent for --idle-timeout {}; check the provider, and look in \
                     their logs for a command that never ends",
                    self.limits.idle.as_secs()
                );
                bail!(Stop(Cause::HarnessFailed, reason))
            }
            // A context that was cut short may have no figure until the next has ended.
            (Some(Ending::Exited(_) | Ending::TimedOut), Some(doubt)) if self.limits.budget.is_some() => {
                bail!(Stop(Cause::Budget, format!("--budget cannot be kept: {doubt}")))
            }
            _ => Ok(()),
        }
    }

    /// Returns once the provider may answer again.
    pub fn wait(&mut self) -> Result<()> {
        let Some(Ending::Fault(fault)) = &self.last else {
            self.waits.recover();
            return Ok(());
        };
        let now = Timestamp::now();
        let Some(pause) = self.waits.pause(fault, now) else {
            let reset = fault.until.map(|until| format!(", until {until:.0}")).unwrap_or_default();
            let reason = format!(
                "{} lasts longer than --max-wait {} allows{reset}; the same command goes on from here\n  | {}",
                fault.kind,
                self.limits.wait.as_secs(),
                fault.message
            );
            bail!(Stop(Cause::MaxWait, reason))
        };
        let until = after(now, pause);
        (self.tell)(Event::Waiting(fault, until));
        // By the clock on the wall, which also runs while a laptop sleeps.
        while Timestamp::now() < until {
            if process::interrupted() {
                self.waits.spent -= pause.min(until.duration_since(Timestamp::now()).unsigned_abs());
                bail!(Stop::interruption());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        (self.tell)(Event::WaitEnded);
        Ok(())
    }

    /// Returns when the harness has ended, or has to. `judged` is the last round before this context.
    pub(super) fn watch(&mut self, harness: &mut Group, log: &Path, mut judged: u64) -> Result<Ending> {
        let (start, mut heard, mut signs) = (Instant::now(), Instant::now(), None);
        let (mut pause, mut retried) = (POLL, Duration::ZERO);
        loop {
            let tick = Instant::now();
            let exit = harness.wait(pause)?;
            self.tell_rounds(&mut judged);
            if let Some(exit) = exit {
                return Ok(Ending::Exited(exit));
            }
            let (reading, spent) = (Instant::now(), self.spending.so_far().ok());
            pause = (reading.elapsed() * 10).clamp(POLL, SLOWEST_POLL);
            if let Some(spent) = &spent {
                (self.tell)(Event::Spent(doubt(spent).is_none().then_some(spent.dollars)));
                if self.has_spent(spent.dollars) {
                    return Ok(Ending::OverBudget);
                }
            }
            let tokens = spent.as_ref().map(|spent| spent.tokens);
            let now = Some((modified(log), modified(&self.project.state(HEARTBEAT)), tokens));
            if now != signs {
                (signs, heard) = (now, Instant::now());
            }
            let limit = match () {
                () if heard.elapsed() >= self.limits.idle => Some(Ending::Silent),
                () if start.elapsed().saturating_sub(retried) >= self.limits.context => {
                    Some(Ending::TimedOut)
                }
                () => None,
            };
            let is_quiet = heard.elapsed() >= QUIET || matches!(limit, Some(Ending::Silent));
            match (is_quiet.then(|| self.lasting_fault(spent, log)).flatten(), limit) {
                (Some(fault), None) if self.waits.can_outlast(&fault, Timestamp::now()) => {
                    let longest = self.limits.idle.saturating_sub(heard.elapsed()).min(self.waits.left());
                    (self.tell)(Event::Retrying(
                        &fault,
                        fault.until.unwrap_or(after(Timestamp::now(), longest)),
                    ));
                    retried += tick.elapsed();
                    self.waits.spent += tick.elapsed();
                }
                (Some(fault), _) => return Ok(Ending::Fault(fault)),
                (None, Some(limit)) => return Ok(limit),
                (None, None) => (self.tell)(Event::WaitEnded),
            }
        }
    }

    /// Once the harness is gone: what the context cost, and whether its exit was the provider's doing.
    pub(super) fn conclude(&mut self, mut ending: Ending, log: &Path) -> Ending {
        let spent = self.spending.end_context();
        self.spent = match &spent {
            Ok(spent) => (spent.dollars, doubt(spent)),
            Err(error) => (self.spent.0, Some(format!("{error:#}"))),
        };
        (self.tell)(Event::Spent(self.cost()));
        (self.tell)(Event::WaitEnded);
        if let Ending::Exited(exit) = ending {
            let printed = || (exit != 0).then(|| self.printed_fault(log)).flatten();
            if let Some(fault) = spent.ok().and_then(|spent| spent.fault).or_else(printed) {
                ending = Ending::Fault(fault);
            } else if exit != 0 && self.has_spent(self.spent.0 / NEARLY) {
                ending = Ending::OverBudget;
            }
        }
        self.silences = if matches!(ending, Ending::Silent) { self.silences + 1 } else { 0 };
        self.last.insert(ending).clone()
    }

    /// Why a context that ended so uses up no try. `None` if it does.
    pub(super) fn excuse(&self, ending: &Ending) -> Option<String> {
        match ending {
            Ending::Exited(_) | Ending::TimedOut => None,
            Ending::Silent => Some(format!("it was silent for {} s", self.limits.idle.as_secs())),
            Ending::OverBudget => Some("the budget is spent".into()),
            Ending::Fault(fault) => Some(format!("it met {}", fault.kind)),
        }
    }

    fn has_spent(&self, dollars: f64) -> bool {
        self.limits.budget.is_some_and(|budget| dollars >= budget)
    }

    fn tell_rounds(&self, judged: &mut u64) {
        while let Ok(Some(round)) = Round::find(self.project, *judged + 1) {
            (self.tell)(Event::Round(&round));
            if round.end.is_none() {
                break;
            }
            *judged += 1;
        }
    }

    /// Of a harness that still runs. Its output may also end on a test's words, so those never stop the loop.
    fn lasting_fault(&self, spent: Option<Spent>, log: &Path) -> Option<ProviderFault> {
        let (recorded, answered) = spent.map_or((None, None), |spent| (spent.fault, spent.last_response));
        let printed = || self.printed_fault(log).filter(|_| answered <= modified(log));
        recorded.or_else(|| printed().filter(ProviderFault::waiting_cures))
    }

    fn printed_fault(&self, log: &Path) -> Option<ProviderFault> {
        // "Try again in 20s" counts from when it was printed.
        let printed = modified(log)?;
        Some(provider_fault::read(self.harness.program()?, &tail(log), printed)?.at(Timestamp::now()))
    }
}

/// Why `dollars` may not be all.
fn doubt(spent: &Spent) -> Option<String> {
    match spent {
        Spent { left_out, .. } if !left_out.is_empty() => Some(left_out.join("; ")),
        Spent { tokens: 0, .. } => Some("the harness has recorded no usage".into()),
        Spent { unpriced_tokens: 1.., .. } => {
            Some("some tokens have no known price; `mwa cost` shows which".into())
        }
        _ => None,
    }
}

fn after(now: Timestamp, pause: Duration) -> Timestamp {
    now.checked_add(pause).unwrap_or(Timestamp::MAX)
}

fn modified(file: &Path) -> Option<Timestamp> {
    let age = file.metadata().and_then(|found| found.modified()).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(after(Timestamp::UNIX_EPOCH, age))
}

fn tail(log: &Path) -> String {
    let mut bytes = Vec::new();
    if let Ok(mut file) = std::fs::File::open(log) {
        // A shorter file stays at its start.
        let _ = file.seek(SeekFrom::End(-LOG_TAIL));
        let _ = file.read_to_end(&mut bytes);
    }
    text::lossy(&bytes)
}

/// The end of a log, as indented lines.
pub(super) fn last_words(log: &Path) -> String {
    let log = anstream::adapter::strip_str(&tail(log)).to_string();
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(4)..].iter();
    last.map(|line| format!("\n  | {}", one_line(&mask(line), 300))).collect()
}
