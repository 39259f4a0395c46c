//! `mwa run`: checks that the guard will load, and then becomes the harness.

use std::io::IsTerminal;

use anyhow::{Result, ensure};

use super::outcome::Outcome;
use super::output;
use crate::harness::finding::Finding;
use crate::harness::launch::Start;
use crate::harness::{self, Harness};
use crate::launch::Manager;
use crate::store::Project;
use crate::sys::program;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = harness::parser())]
    harness: &'static dyn Harness,
    /// The first message to the manager
    #[arg(allow_hyphen_values = true, value_parser = prompt)]
    prompt: Option<String>,
    /// Start this manager in place of project-manager
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// Answer the prompt and end; without a PROMPT, read it from stdin
    #[arg(long)]
    headless: bool,
    /// Approve in-scope edits, the packet's commands, init.sh, mwa and the manager's commit, for this run
    #[arg(long)]
    unattended: bool,
    /// Passed on to the harness
    #[arg(last = true)]
    args: Vec<String>,
}

/// Text may start with a hyphen, as a list does. A lone word that does is a mistyped or misplaced flag.
fn prompt(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("the prompt is empty"),
        _ if text.starts_with('-') && !text.contains(char::is_whitespace) => {
            Err("mwa has no such flag; the harness's own flags go after `--`")
        }
        _ => Ok(text.into()),
    }
}

pub fn run(Args { harness, prompt, role, headless, unattended, args }: Args) -> Result<Outcome> {
    let manager = Manager::new(harness, &Project::here()?, unattended, args)?;
    let role = manager.launch.role(role.as_deref())?;
    ensure!(
        !headless || prompt.is_some() || !std::io::stdin().is_terminal(),
        "--headless needs a PROMPT, as an argument or on stdin"
    );
    if !may_start(&manager, role)? {
        return Ok(Outcome::DoesNotHold);
    }
    Err(program::hand_over(manager.launch.command(Start { role, prompt: prompt.as_deref(), headless })?))
}

/// Runs the preflight, and tells the user what it found and what an unattended run approves.
pub fn may_start(manager: &Manager, role: &str) -> Result<bool> {
    let findings = manager.preflight(role)?;
    for finding in &findings {
        if finding.is_fault() { output::error(finding) } else { output::warning(finding) }
    }
    if findings.iter().any(Finding::is_fault) {
        output::message(format_args!(
            "Not started. `mwa doctor {}` checks the rest.",
            manager.launch.harness
        ));
        return Ok(false);
    }
    if let Some(approvals) = manager.approvals() {
        output::message(approvals);
    }
    Ok(true)
}
