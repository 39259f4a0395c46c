//! What every harness's hook has in common: finding the install, and failing closed.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::install::Installed;
use super::setup::{BINARY_BY_NAME, Level, Setup};
use super::{Harness, catalog};
use crate::features::brief::Brief;
use crate::round::Engine;
use crate::round::manager::Manager;
use crate::rules::Refusal;
use crate::rules::settings::Settings;
use crate::source::Source;
use crate::source::config::Choices;
use crate::store::Project;
use crate::sys::text::one_line;

/// Set by `--unattended`: routine calls are approved without a prompt.
pub const UNATTENDED: &str = "MWA_UNATTENDED";
/// Set by `mwa loop`: its prompt is no person's message.
pub const LOOP: &str = "MWA_LOOP";
/// Names a file that any hook creates, as proof that the harness loaded the hooks and reached mwa.
pub const PROBE: &str = "MWA_PROBE";

pub struct Hook {
    pub engine: Engine,
    pub settings: Settings,
    pub unattended: bool,
    harness: &'static str,
}

impl Hook {
    pub fn load(harness: &'static dyn Harness, folder: &Path) -> Result<Self> {
        let project = Project::around(folder);
        let settings = match Installed::find(harness, &project)? {
            Some(installed) => installed.record.settings,
            // The generated files work when copied by hand, too.
            None => {
                let source = Source::load(None, &catalog())?;
                Setup::new(harness, &source, &Choices::default(), Level::User, BINARY_BY_NAME.into()).settings
            }
        };
        Ok(Self {
            engine: super::engine(project)?,
            settings,
            unattended: is_set(UNATTENDED),
            harness: harness.name(),
        })
    }

    pub fn manager<'a>(&'a self, role: &'a str, session: &'a str) -> Manager<'a> {
        let Self { engine, settings, unattended, harness } = self;
        Manager { engine, settings, harness, session, role, unattended: *unattended }
    }

    /// A prompt has reached the manager from outside the harness.
    pub fn prompted(&self) -> Result<()> {
        self.engine.sweep()?;
        if is_set(LOOP) { Ok(()) } else { self.engine.reset_counts() }
    }

    /// What a manager is told when its context starts.
    pub fn brief(&self) -> Result<String> {
        self.engine.sweep()?;
        Ok(Brief::of(&self.engine.project).to_string())
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| value == "1")
}

/// A string of a payload, by JSON pointer. Payloads are read leniently: what is missing is empty.
pub fn field<'a>(payload: &'a Value, pointer: &str) -> &'a str {
    payload.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// What a model is told when its call is refused, or when the guard broke and so refuses it.
pub fn reason(error: &anyhow::Error) -> String {
    match error.downcast_ref::<Refusal>() {
        Some(refusal) => format!("mwa refused this: {refusal}"),
        None => format!(
            "The mwa guard failed: {}. Stop, and tell the user.",
            one_line(&format!("{error:#}"), 600)
        ),
    }
}

/// What a manager is told in place of a verdict that could not be reached.
pub fn no_verdict(error: &anyhow::Error) -> String {
    format!("mwa verdict: UNVERIFIED\n{}", reason(error))
}
