//! One turn of a headless worker: its process, from the message to the report.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use crate::harness::launch::{Launch, Program};
use crate::harness::mixed::{Job, Mixed, News};
use crate::harness::provider_fault::{self, Kind, ProviderFault};
use crate::harness::worker_fault;
use crate::rules::secrets;
use crate::store::round::Round;
use crate::sys::supervised::Supervised;
use crate::sys::text::{lossy, one_line};
use crate::sys::{private, process, program};

const POLL: Duration = Duration::from_millis(50);
/// A slow model or a long check prints nothing either, so this only ends a hang.
const SILENCE: Duration = Duration::from_secs(30 * 60);
/// How long a harness may retry its provider: before the model's first answer, and with work under way.
const RETRYING_AT_START: Duration = Duration::from_secs(45);
const RETRYING_LATER: Duration = Duration::from_secs(10 * 60);
/// The lines of output in which a provider's fault is looked for.
const KEPT_LINES: usize = 20;

/// Two harnesses that start at once can both try to create their database.
static STARTING: Mutex<()> = Mutex::new(());

pub enum Ending {
    Reported(String),
    /// With the cause and the fix.
    Failed(String),
    Cancelled,
}

pub struct Turn<'a> {
    pub launch: &'a Launch,
    pub mixed: &'a dyn Mixed,
    pub job: &'a Job<'a>,
    pub round: u64,
    /// Marks its processes.
    pub call: &'a str,
    pub is_cancelled: &'a dyn Fn() -> bool,
}

impl Turn<'_> {
    /// No process of the worker's is left when this returns.
    pub fn run(&self, message: &str) -> Result<Ending> {
        let mut command = self.mixed.command(self.launch, self.job, self.round)?;
        let path = self.job.scratch.join("output");
        let file = File::from(private::create(&path)?);
        // A harness would run a leading `/word` as one of its commands.
        let lead = if message.trim_start().starts_with('/') { "From your manager:\n" } else { "" };
        command.stdin(program::input(&format!("{lead}{message}"))?).stdout(file.try_clone()?).stderr(file);
        let mut output = Output::of(File::open(&path).context("cannot read the worker's output")?);

        let mut starting = Some(STARTING.lock().unwrap_or_else(PoisonError::into_inner));
        let mut worker = Supervised::spawn(&mut command, self.call)?;
        loop {
            let waited = worker.wait(POLL);
            if (self.is_cancelled)() || process::interrupted() {
                return Ok(Ending::Cancelled);
            }
            let exit = waited?;
            output.read_on(self.launch.program, self.mixed)?;
            // A hook gives the round its thread before the model is asked.
            if starting.is_some() && self.thread()?.is_some() {
                starting = None;
            }
            if starting.is_some() && output.has_answered {
                return Ok(self.failed("ran without mwa's guard, so it was stopped"));
            }
            match (exit, output.fault.as_ref()) {
                (Some(0), _) if output.error.is_none() => {
                    worker_fault::clear(&self.launch.project);
                    return Ok(Ending::Reported(output.words));
                }
                (_, Some((fault, since))) if exit.is_some() || output.gives_up_on(fault, *since) => {
                    worker_fault::note(&self.launch.project, fault.clone())?;
                    return Ok(self.stopped_by(fault));
                }
                (Some(exit), _) => {
                    return Ok(self.failed(&format!("ended with exit {exit}: {}", output.cause())));
                }
                (None, _) if output.heard.elapsed() > SILENCE => {
                    return Ok(self.failed("was silent for 30 minutes, so it was stopped"));
                }
                (None, _) => {}
            }
        }
    }

    pub fn thread(&self) -> Result<Option<String>> {
        Ok(Round::load(&self.launch.project, self.round)?.origin.and_then(|origin| origin.thread))
    }

    fn failed(&self, how: &str) -> Ending {
        let (name, manager) = (self.launch.harness, self.launch.installed.harness_name());
        Ending::Failed(format!("{name} {how}\nTell the user to run `mwa doctor {manager}`."))
    }

    fn stopped_by(&self, fault: &ProviderFault) -> Ending {
        let name = self.launch.harness;
        let fix = match (fault.kind, fault.until) {
            (Kind::Login, _) => format!("Tell the user to log in to {name}."),
            (Kind::Credit, _) => "Tell the user to add credit there.".into(),
            (_, Some(until)) => format!("Tell the user. Delegating can go on after {until:.0}."),
            (_, None) => "Tell the user. Delegating can go on once that has passed.".into(),
        };
        Ending::Failed(format!("{name} was stopped by {}: {}\n{fix}", fault.kind, fault.message))
    }
}

/// What the harness has printed so far.
struct Output {
    reader: BufReader<File>,
    line: Vec<u8>,
    last_lines: VecDeque<String>,
    heard: Instant,
    has_answered: bool,
    words: String,
    error: Option<String>,
    /// The provider's fault that the output ends on, and since when it has ended on one.
    fault: Option<(ProviderFault, Instant)>,
}

impl Output {
    fn of(file: File) -> Self {
        Self {
            reader: BufReader::new(file),
            line: Vec::new(),
            last_lines: VecDeque::new(),
            heard: Instant::now(),
            has_answered: false,
            words: String::new(),
            error: None,
            fault: None,
        }
    }

    fn read_on(&mut self, program: &dyn Program, mixed: &dyn Mixed) -> Result<()> {
        let heard_before = self.heard;
        while self.reader.read_until(b'\n', &mut self.line)? > 0 && self.line.ends_with(b"\n") {
            let line = lossy(&std::mem::take(&mut self.line));
            match serde_json::from_str(&line).ok().and_then(|event| mixed.read(&event)) {
                Some(News::Error(error)) => self.error = Some(error),
                Some(news) => {
                    (self.has_answered, self.error, self.fault) = (true, None, None);
                    if let News::Words(words) = news {
                        self.words = words;
                    }
                }
                None => {}
            }
            self.last_lines.push_back(line);
            self.last_lines.drain(..self.last_lines.len().saturating_sub(KEPT_LINES));
            self.heard = Instant::now();
        }
        if self.heard != heard_before {
            let lines = self.last_lines.make_contiguous().concat();
            let since = self.fault.take().map_or(self.heard, |(_, since)| since);
            self.fault = provider_fault::read(program, &lines, Timestamp::now()).map(|it| (it, since));
        }
        Ok(())
    }

    /// A harness may retry for hours, while the manager and the person wait.
    fn gives_up_on(&self, fault: &ProviderFault, since: Instant) -> bool {
        let patience = if self.has_answered { RETRYING_LATER } else { RETRYING_AT_START };
        let wait = fault.until.map_or(SignedDuration::ZERO, |until| Timestamp::now().duration_until(until));
        let is_hopeless = !fault.waiting_cures() || fault.kind == Kind::UsageCap;
        // A moment for the harness to end by itself, and to record why.
        let patience =
            if is_hopeless || wait.unsigned_abs() > patience { Duration::from_secs(2) } else { patience };
        since.elapsed() > patience
    }

    /// The harness's own words for why it ended.
    fn cause(&self) -> String {
        let plain = self.last_lines.iter().map(String::as_str).filter(|line| !line.starts_with('{'));
        let plain = plain.collect::<String>() + &lossy(&self.line);
        let words = self.error.as_ref().filter(|error| !error.is_empty()).unwrap_or(&plain);
        one_line(&secrets::mask(&anstream::adapter::strip_str(words).to_string()), 600)
    }
}
