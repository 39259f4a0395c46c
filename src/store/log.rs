//! Each refusal and verdict, with the rule behind it. `MWA_LOG=debug` adds every event and decision.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use tracing::{Level, Subscriber};

use super::project::Project;
use crate::rules::{Refusal, secrets};
use crate::sys::text::{self, one_line};
use crate::sys::{files, private};

/// Past this size the log starts anew, and only the one before it is kept.
const LIMIT: u64 = 128 << 10;
const LINE_LIMIT: usize = 1000;
const REFUSED: &str = " refused by rule ";

#[derive(Serialize)]
pub struct LoggedRefusal {
    pub time: String,
    pub rule: String,
    pub agent: String,
    pub message: String,
}

pub fn path(project: &Project) -> PathBuf {
    project.state("log")
}

/// Most hooks log nothing, so they set nothing up unless every event is asked for.
pub fn start(project: &Project) {
    if std::env::var("MWA_LOG")
        .is_ok_and(|level| level.trim().parse::<Level>().is_ok_and(|level| level >= Level::DEBUG))
    {
        let _ = tracing::subscriber::set_global_default(subscriber(project));
    }
}

pub fn refusal(project: &Project, agent: &str, what: &str, Refusal { rule, message }: &Refusal) {
    note(project, &format!("{agent}{REFUSED}{rule}: {what}: {message}"));
}

pub fn note(project: &Project, line: &str) {
    tracing::subscriber::with_default(subscriber(project), || tracing::info!("{line}"));
}

/// Newest first.
pub fn latest_refusals(project: &Project, count: usize) -> Vec<LoggedRefusal> {
    let logs = [path(project).with_extension("1"), path(project)];
    let log = text::lossy(
        &logs.map(|path| files::read_optional(&path).ok().flatten().unwrap_or_default()).concat(),
    );
    let read = |line: &str| {
        let (head, rest) = line.split_once(REFUSED)?;
        let [time, _level, agent] = head.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let (rule, message) = rest.split_once(": ")?;
        Some(LoggedRefusal {
            time: time.into(),
            rule: rule.into(),
            agent: agent.into(),
            message: message.into(),
        })
    };
    log.lines().rev().filter_map(read).take(count).collect()
}

fn subscriber(project: &Project) -> impl Subscriber + Send + Sync + use<> {
    let project = project.clone();
    let format = tracing_subscriber::fmt().with_max_level(Level::DEBUG).with_target(false);
    format.with_writer(move || LogFile(project.clone())).finish()
}

/// It gets one whole entry at a time.
struct LogFile(Project);

impl Write for LogFile {
    fn write(&mut self, entry: &[u8]) -> std::io::Result<usize> {
        let line = one_line(&secrets::mask(&text::lossy(entry)), LINE_LIMIT);
        // A log that cannot be written is no reason to stop work.
        if self.0.create_state().is_ok() {
            let path = path(&self.0);
            if path.metadata().is_ok_and(|found| found.len() > LIMIT) {
                let _ = std::fs::rename(&path, path.with_extension("1"));
            }
            let _ = private::append(&path, format!("{line}\n").as_bytes());
        }
        Ok(entry.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
