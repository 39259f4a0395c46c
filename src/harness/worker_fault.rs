//! The provider's fault that stopped a mixed pair's latest worker, for `mwa loop` to wait out.
//!
//! A harness that is logged out, or is stopped while it retries, leaves no trace in its own records.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::provider_fault::ProviderFault;
use crate::store::Project;
use crate::store::stored::{self, STATE_WAY_OUT, Stored};

#[derive(Serialize, Deserialize)]
struct Noted {
    time: Timestamp,
    fault: ProviderFault,
}

impl Stored for Noted {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str = STATE_WAY_OUT;
}

fn path(project: &Project) -> PathBuf {
    project.state("worker-fault.json")
}

pub fn note(project: &Project, fault: ProviderFault) -> Result<()> {
    let _lock = project.lock()?;
    stored::save_privately(&path(project), &Noted { time: Timestamp::now(), fault })
}

/// A worker has reported.
pub fn clear(project: &Project) {
    let _ = std::fs::remove_file(path(project));
}

pub fn since(project: &Project, start: Timestamp) -> Option<ProviderFault> {
    let noted: Noted = stored::load(&path(project)).ok()??;
    (noted.time >= start).then(|| noted.fault.at(Timestamp::now()))
}
