//! `mwa round`: one delegation, with any harness or none.

mod json;
mod prove;
mod steps;
mod undo;
mod views;

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Subcommand};

use super::limit::Limit;
use super::outcome::Outcome;
use super::wiring;
use crate::round::{Amendment, Reach};

#[derive(Subcommand)]
pub enum Command {
    /// Check a packet, snapshot the work tree and open a round
    #[command(after_help = PACKET_HELP)]
    Start {
        /// The packet [default: stdin]
        file: Option<PathBuf>,
        /// Start the task's count of attempts anew, and end open rounds on the same files
        #[arg(long)]
        force: bool,
    },
    /// Take the worker's report, run the Verify Command, audit the tree and print the verdict
    #[command(after_help = REPORT_HELP)]
    Finish {
        /// The report [default: stdin]
        file: Option<PathBuf>,
        /// Which round, when several are open
        #[arg(long, value_name = "ID")]
        round: Option<u64>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Run a round's Verify Command again, and judge the round anew
    Verify {
        /// [default: the latest round]
        id: Option<u64>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Run the old tests on the new code, and the new tests on the old code, in a copy of the project
    Prove {
        /// [default: the round whose worker asks, else the latest]
        id: Option<u64>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Correct a round's packet, and judge the round anew; this is no attempt, and runs nothing
    #[command(group = ArgGroup::new("change").required(true).multiple(true))]
    Amend {
        /// [default: the latest round]
        id: Option<u64>,
        /// Add this to the Allowed Files
        #[arg(long, value_name = "PATH", group = "change")]
        allow: Vec<String>,
        /// Replace the Verify Command
        #[arg(long, value_name = "CMD", group = "change")]
        verify: Vec<String>,
        /// Let these tests expect something new, and allow the weakenings that the verdict showed in them
        #[arg(long, value_name = "PATH", group = "change")]
        test_changes: Vec<String>,
        /// What was wrong in the packet, for the ledger
        #[arg(long, value_name = "TEXT")]
        why: String,
    },
    /// List the latest rounds
    List {
        /// Every round, not only the last 20
        #[arg(long)]
        all: bool,
    },
    /// Print a round's verdict and packet
    Show {
        /// [default: the latest round]
        id: Option<u64>,
    },
    /// Print all of a task's diff
    Diff {
        /// [default: the latest round]
        id: Option<u64>,
        /// Print only the files to stage, for `git add --pathspec-from-file=- --pathspec-file-nul`
        #[arg(long)]
        pathspecs: bool,
    },
    /// Put back the files that are still as the worker left them, saving a patch first
    Undo {
        id: u64,
        /// Also those that changed during a round that no hook watched, and are neither allowed nor reported
        #[arg(long)]
        all: bool,
    },
    /// Override a verdict, so that the round's work may be committed (for people only)
    Accept { id: u64 },
}

const PACKET_HELP: &str = "A minimal packet:
  TASK: Reject an empty cart
  Allowed Files: src/checkout.ts, tests/checkout.test.ts
  Verify Command: npm test -- checkout";

const REPORT_HELP: &str = "A minimal report:
  STATUS: DONE
  Files changed: src/checkout.ts
  Verify: npm test -- checkout -> exit 0";

pub fn run(command: Command, json: bool) -> Result<Outcome> {
    let engine = wiring::engine()?;
    let cwd = std::env::current_dir()?;
    let view = views::View { folder: engine.project.tree.locate(&cwd).unwrap_or_default(), engine, json };
    let project = &view.engine.project;
    match command {
        Command::Start { file, force } => steps::start(&view, file.as_deref(), &cwd, force),
        Command::Finish { file, round, limit } => {
            steps::finish(&view, file.as_deref(), round, limit.of(project)?)
        }
        Command::Verify { id, limit } => steps::verify(&view, id, limit.of(project)?),
        Command::Prove { id, limit } => prove::run(&view, id, limit.of(project)?),
        Command::Amend { id, allow, verify, test_changes, why } => steps::amend(
            &view,
            id,
            &Amendment { allow: &allow, verify: &verify, test_changes: &test_changes, why: &why, cwd: &cwd },
        ),
        Command::List { all } => view.list(if all { u64::MAX } else { views::LISTED }),
        Command::Show { id } => view.show_with_packet(id),
        Command::Diff { id, pathspecs: true } => view.pathspecs(id),
        Command::Diff { id, .. } => view.diff(id),
        Command::Undo { id, all } => undo::run(&view, id, if all { Reach::All } else { Reach::Known }),
        Command::Accept { id } => steps::accept(&view, id),
    }
}
