//! `mwa round`: one delegation, with any harness or none.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use serde_json::{Value, json};

use super::{Outcome, output};
use crate::harness;
use crate::round::{Engine, Request, Undone};
use crate::rules::Halt;
use crate::rules::verdict::{self, Run, Verdict};
use crate::store::Project;
use crate::store::index::Index;
use crate::store::round::Round;
use crate::sys::text::{self, one_line, shell_quote};

const LISTED: usize = 20;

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
    /// Put a round's files back as they were before its task, saving a patch first
    Undo { id: u64 },
    /// Override a verdict, so that the round's work may be committed (for people only)
    Accept { id: u64 },
}

const PACKET_HELP: &str = "The least packet:
  TASK: Reject an empty cart
  Allowed Files: src/checkout.ts, tests/checkout.test.ts
  Verify Command: npm test -- checkout";

const REPORT_HELP: &str = "The least report:
  STATUS: DONE
  Files changed: src/checkout.ts
  Verify: npm test -- checkout -> exit 0";

#[derive(clap::Args)]
pub struct Limit {
    /// The time limit of each Verify Command [default: guard.verify_timeout in mwa.toml, else 600]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,
}

impl Limit {
    pub fn of(&self, project: &Project) -> Result<Duration> {
        let configured = || harness::nearest_config(project).map(|config| config.guard.verify_timeout);
        self.timeout.map_or_else(configured, Ok).map(Duration::from_secs)
    }
}

pub fn run(command: Command, json: bool) -> Result<Outcome> {
    let engine = super::wiring::engine()?;
    let project = &engine.project;
    match command {
        Command::Start { file, force } => return start(&engine, file.as_deref(), force, json),
        Command::Finish { file, round, limit } => {
            let id = round.map_or_else(|| only_open(project), Ok)?;
            let round = engine.finish(id, &read(file.as_deref(), "the report")?, limit.of(project)?)?;
            show(&round, json);
            return Ok(Outcome::of(round.passed()));
        }
        Command::Verify { id, limit } => return verify(&engine, id, limit.of(project)?, json),
        Command::List { all } => list(project, all, json)?,
        Command::Show { id } => {
            let round = named_or_latest(project, id)?;
            show(&round, json);
            if !json {
                output::result(format_args!("\npacket:"));
                round
                    .text
                    .lines()
                    .for_each(|line| output::result(format_args!("  | {}", one_line(line, 400))));
            }
        }
        Command::Undo { id } => undo(&engine, id, json)?,
        Command::Accept { id } => match engine.accept(id)? {
            round if json => show(&round, json),
            _ => output::result(format_args!("Accepted round {id}: its work may be committed.")),
        },
    }
    Ok(Outcome::Holds)
}

fn start(engine: &Engine, file: Option<&Path>, force: bool, json: bool) -> Result<Outcome> {
    let (text, cwd) = (read(file, "the packet")?, std::env::current_dir()?);
    let round = match Halt::split(crate::features::Features::open_round(
        engine,
        &Request { text: &text, cwd: &cwd, origin: None, force },
    ))? {
        Ok(round) => round,
        Err(refusal) => {
            output::message(format_args!("{}refused:{0:#} {refusal}", output::BAD));
            if json {
                output::json(&json!({ "refused": refusal.message }));
            }
            return Ok(Outcome::DoesNotHold);
        }
    };
    if json {
        output::json(&to_json(&round));
        return Ok(Outcome::Holds);
    }
    output::result(format_args!("Opened {}\nAllowed Files: {}", round.heading(), round.packet.scope));
    round
        .packet
        .verify
        .iter()
        .for_each(|command| output::result(format_args!("Verify Command: {}", one_line(command, 300))));
    round.notes.iter().for_each(|note| output::result(format_args!("note: {note}")));
    if round.is_escalated() {
        output::result("note: This is the last attempt. Use a stronger model, or more effort, if you can.");
    }
    let is_alone = Index::load(&engine.project)?.open.len() == 1;
    let which = if is_alone { String::new() } else { format!(" --round {}", round.id) };
    output::result(format_args!("next: Make the change, then give the report to `mwa round finish{which}`."));
    Ok(Outcome::Holds)
}

fn verify(engine: &Engine, id: Option<u64>, limit: Duration, json: bool) -> Result<Outcome> {
    let round = named_or_latest(&engine.project, id)?;
    // Only this ends a harness's round whose worker has stopped; any other ends with `finish`.
    let ends_it = id.is_some() && round.origin.is_some();
    let (round, runs) = engine.verify(round.id, ends_it, limit)?;
    if round.end.is_some() {
        show(&round, json);
        return Ok(Outcome::of(round.passed()));
    }
    if json {
        let mut value = to_json(&round);
        value["verify"] = json!(runs);
        output::json(&value);
    } else {
        output::result(&round);
        runs.iter().for_each(output::result);
    }
    Ok(Outcome::of(runs.iter().all(Run::passed)))
}

fn show(round: &Round, json: bool) {
    if json { output::json(&to_json(round)) } else { output::result(round) }
}

fn read(file: Option<&Path>, what: &str) -> Result<String> {
    match file.filter(|file| *file != Path::new("-")) {
        Some(file) => text::read(file),
        None => {
            if std::io::stdin().is_terminal() {
                output::message(format_args!("Type or paste {what}, then press Ctrl-D."));
            }
            text::read_from(std::io::stdin(), what)
        }
    }
}

fn only_open(project: &Project) -> Result<u64> {
    let open: Vec<u64> = Index::load(project)?.open.iter().map(|open| open.round).collect();
    match open[..] {
        [id] => Ok(id),
        [] => bail!("no round is open; give a packet to `mwa round start` before the work begins"),
        _ => {
            let ids = verdict::paths(open.iter().map(u64::to_string)).unwrap_or_default();
            bail!("rounds {ids} are open; say which one this report is for, with `--round ID`")
        }
    }
}

fn named_or_latest(project: &Project, id: Option<u64>) -> Result<Round> {
    let id = match id {
        Some(id) => Some(id),
        None => Some(Index::load(project)?.last_round).filter(|id| *id > 0),
    };
    Round::load(project, id.context("there are no rounds here yet; `mwa round start` opens one")?)
}

fn list(project: &Project, all: bool, json: bool) -> Result<()> {
    let last = Index::load(project)?.last_round;
    let first = if all { 1 } else { last.saturating_sub(LISTED as u64) + 1 };
    let rounds: Vec<Round> =
        (first..=last).filter_map(|id| Round::find(project, id).transpose()).collect::<Result<_>>()?;
    if json {
        output::json(&rounds.iter().map(to_json).collect::<Value>());
        return Ok(());
    }
    if rounds.is_empty() {
        output::message("No rounds yet.");
    }
    for round in &rounds {
        let verdict = round.judgement().map(|judgement| judgement.verdict);
        let style = if verdict == Some(Verdict::Pass) { output::GOOD } else { output::CAUTION };
        let verdict = verdict.map_or("open".to_owned(), |verdict| verdict.to_string());
        let settled =
            round.resolution().map(|settled| format!(" ({settled:?})").to_lowercase()).unwrap_or_default();
        output::result(format_args!("{style}{verdict:<10}{style:#} {}{settled}", round.heading()));
    }
    if first > 1 {
        output::message(format_args!("`mwa round list --all` adds the {} before these.", first - 1));
    }
    Ok(())
}

fn undo(engine: &Engine, id: u64, json: bool) -> Result<()> {
    let Undone { restored, patch, copied, kept, ignored, edited_since, committed } = engine.undo(id)?;
    if json {
        output::json(&json!({
            "round": id, "restored": restored, "patch": patch, "kept": kept, "ignored": ignored,
            "copied": copied, "edited_since": edited_since, "committed": committed,
        }));
        return Ok(());
    }
    match patch.zip(verdict::paths(&restored)) {
        Some((patch, paths)) => {
            let patch = patch.strip_prefix(engine.project.root()).unwrap_or(&patch);
            output::result(format_args!(
                "Put back {paths}.\nTo have that work again, run this at the project's root: git apply {}",
                shell_quote(&patch.to_string_lossy())
            ));
            if let Some(copied) = verdict::paths(copied) {
                let folder = Undone::copies(patch);
                output::result(format_args!(
                    "Converted by git, so also saved byte for byte in {}: {copied}",
                    folder.display()
                ));
            }
        }
        None if kept.is_empty() => output::result(format_args!("Round {id} has no changes to put back.")),
        None => {}
    }
    for (what, paths) in [
        ("Edited again since the verdict, which the patch holds too", edited_since),
        ("Not put back (a nested repository, or other files are in its place)", kept),
        ("Ignored by git, so left as it is, changed or not", ignored),
    ] {
        if let Some(paths) = verdict::paths(paths) {
            output::result(format_args!("{what}: {paths}"));
        }
    }
    if committed {
        output::result("A commit made since the task began stays as it is; see `git log`.");
    }
    Ok(())
}

fn to_json(round: &Round) -> Value {
    let (judgement, end) = (round.judgement(), round.end.as_ref());
    let audit = round.audit().cloned().unwrap_or_default();
    json!({
        "round": round.id,
        "attempt": round.attempt,
        "verdict": judgement.map(|judgement| judgement.verdict),
        "task": round.packet.task,
        "escalated": round.is_escalated(),
        "allowed_files": round.packet.scope,
        "verify_commands": round.packet.verify,
        "feature": round.packet.feature,
        "notes": round.notes,
        "audited": round.start.is_some(),
        "changed": audit.left.keys().collect::<Vec<_>>(),
        "out_of_scope": audit.out_of_scope,
        "not_counted": audit.excused,
        "worker_committed": audit.committed,
        "verify": judgement.map_or(&[][..], |judgement| &judgement.verify),
        "differences": judgement.map_or(&[][..], |judgement| &judgement.differences),
        "reason": end.map(|end| &end.report.reason).filter(|reason| !reason.is_empty()),
        "next": judgement.map(|judgement| &judgement.next),
        "settled": round.resolution(),
        "started": round.started,
        "finished": end.map(|end| end.finished),
    })
}
