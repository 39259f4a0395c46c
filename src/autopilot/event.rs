//! What the loop tells whoever runs it: its steps, and why it ends.

use std::fmt;
use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::state::Skipped;
use crate::features::Verified;
use crate::features::list::Feature;
use crate::harness::provider_fault::ProviderFault;
use crate::store::round::Round;

/// The contexts that a feature, or the initializer, gets.
pub const TRIES: u32 = 2;

pub enum Job {
    Initialize { goal: String },
    Feature(Box<Feature>),
}

pub enum Event<'a> {
    Began {
        job: &'a Job,
        context: u32,
        log: &'a Path,
    },
    /// The latest round of the running context, again and again until it has a verdict.
    Round(&'a Round),
    /// The run's dollars so far, where they are known.
    Spent(Option<f64>),
    /// The harness still runs and tries again by itself, until then at the latest.
    Retrying(&'a ProviderFault, Timestamp),
    /// The next context starts then.
    Waiting(&'a ProviderFault, Timestamp),
    WaitEnded,
    /// With the reason. The context uses up no try.
    CutShort(String),
    Verifying,
    Verified(&'a Verified),
    Passed(usize),
    NotPassed(usize),
    Skipped(&'a Skipped),
    Warning(String),
}

/// Why the loop ends before all features pass. It travels as an error.
#[derive(Debug)]
pub struct Stop(pub Cause, pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Stuck,
    ListChanged,
    HeadMoved,
    NoList,
    HarnessFailed,
    Login,
    Credit,
    MaxWait,
    MaxSessions,
    Budget,
    Interrupted,
}

impl Stop {
    pub fn interruption() -> Self {
        Self(Cause::Interrupted, "it was interrupted; the same command goes on from here".into())
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.1)
    }
}

impl std::error::Error for Stop {}
