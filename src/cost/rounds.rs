//! What the rounds tell of the harnesses' threads.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use crate::rules::ladder::RUNGS;
use crate::store::Project;
use crate::store::round::Round;

pub struct Attempt {
    pub task: u64,
    pub role: String,
    pub harness: String,
    number: u32,
    started: Timestamp,
    finished: Option<Timestamp>,
}

impl Attempt {
    pub fn is_retry(&self) -> bool {
        self.number > 1
    }

    pub fn is_escalated(&self) -> bool {
        self.number == RUNGS
    }
}

#[derive(Default)]
pub struct Rounds {
    /// By worker's thread, newest first. Thread ids are random, so two harnesses never share one.
    attempts: HashMap<String, Vec<Attempt>>,
    /// The managers' sessions.
    pub delegating: HashSet<String>,
    pub unreadable: u64,
}

impl Rounds {
    /// Those that started at `from` or later. Older ones are not opened.
    pub fn load(project: &Project, from: Timestamp) -> Self {
        let mut rounds = Self::default();
        for id in Round::all_ids(project).into_iter().rev() {
            let round = match Round::find(project, id) {
                Ok(Some(round)) if round.started < from => break,
                Ok(Some(round)) => round,
                Ok(None) => continue,
                Err(_) => {
                    rounds.unreadable += 1;
                    continue;
                }
            };
            let Some(origin) = round.origin else { continue };
            rounds.delegating.insert(origin.session);
            let Some(thread) = origin.thread else { continue };
            rounds.attempts.entry(thread).or_default().push(Attempt {
                task: round.task,
                role: origin.role,
                harness: origin.harness,
                number: round.attempt,
                started: round.started,
                finished: round.end.map(|end| end.finished),
            });
        }
        rounds
    }

    /// The attempt that this thread was at, if it is a worker's.
    pub fn attempt(&self, thread: &str, time: Timestamp) -> Option<&Attempt> {
        let attempts = self.attempts.get(thread)?;
        attempts.iter().find(|attempt| attempt.started <= time).or(attempts.last())
    }

    /// The workers' threads that had not finished by then.
    pub fn threads_since(&self, since: Timestamp) -> impl Iterator<Item = &str> {
        let is_live = move |attempt: &Attempt| attempt.finished.is_none_or(|finished| finished >= since);
        let live = self.attempts.iter().filter(move |(_, attempts)| attempts.iter().any(is_live));
        live.map(|(thread, _)| thread.as_str())
    }
}
