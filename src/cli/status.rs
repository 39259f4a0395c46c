//! `mwa status`: what the pair is doing, and what waits for a person.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::outcome::Outcome;
use super::{output, wiring};
use crate::autopilot;
use crate::features::list::List;
use crate::harness::installation::Installation;
use crate::harness::{self, Harness};
use crate::install::Installed;
use crate::round::status::OpenRound;
use crate::rules::ladder::RUNGS;
use crate::rules::verdict;
use crate::store::index::Index;
use crate::store::ledger::Ledger;
use crate::store::{Project, log};
use crate::sys::paths::seen_from;
use crate::sys::text::one_line;

const REFUSALS: usize = 5;
const NOTES: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// One line, for a status bar
    #[arg(long)]
    line: bool,
}

#[derive(Serialize)]
struct Install {
    harness: &'static str,
    level: harness::setup::Level,
    guarded: bool,
}

pub fn run(Args { line }: Args, json: bool) -> Result<Outcome> {
    if line && !json {
        output::result(one_line_status(&wiring::project()?)?);
        return Ok(Outcome::Holds);
    }
    let engine = wiring::engine()?;
    let (project, index) = (&engine.project, Index::load(&engine.project)?);
    let (mut open, held) = (engine.open_now(&index)?, engine.held_now(&index)?);
    open.iter_mut().for_each(|round| round.model = model_of(project, round));
    let (installs, refusals) = (installs(project)?, log::latest_refusals(project, REFUSALS));
    let mut notes = Ledger::load(project)?.items();
    notes.retain(|item| !item.resolved);
    let features = List::find(project).ok().flatten().map(|list| (list.passing(), list.features.len()));
    let running = autopilot::activity(project);
    if json {
        let features = features.map(|(passing, total)| json!({ "passing": passing, "total": total }));
        output::json(&json!({
            "installs": installs, "open": open, "held": held, "refusals": refusals, "ledger": notes, "features": features, "loop": running,
        }));
        return Ok(Outcome::Holds);
    }

    let folder = project.tree.locate(&std::env::current_dir()?).unwrap_or_default();
    let paths = |paths: Vec<&String>| verdict::paths(paths.into_iter().map(|path| seen_from(&folder, path)));
    let describe = |Install { harness, level, guarded }: &Install| {
        format!(
            "{harness} ({}{})",
            format!("{level:?}").to_lowercase(),
            if *guarded { "" } else { ", no guard" }
        )
    };
    let none = "none; `mwa install claude-code` (or opencode, codex) adds the pair";
    section("Installs", [verdict::paths(installs.iter().map(describe)).unwrap_or(none.into())]);
    section(
        "Open",
        or_nothing(open.iter().map(|round| {
            let model =
                round.model.as_ref().map(|model| format!(" on {}", one_line(model, 60))).unwrap_or_default();
            let files = paths(round.files.iter().collect())
                .map(|files| format!("; changed so far: {files}"))
                .unwrap_or_default();
            format!(
                "round {}, attempt {} of {RUNGS}{model}, for {}: {}{files}",
                round.round,
                round.attempt,
                age(round.started),
                round.task
            )
        })),
    );
    section(
        "Held back",
        or_nothing(held.chunk_by(|one, other| one.round == other.round).map(|held| {
            let (id, paths) =
                (held[0].round, paths(held.iter().map(|held| &held.path).collect()).unwrap_or_default());
            format!("{paths}: round {id} did not pass; see `mwa round show {id}`, then undo or accept it")
        })),
    );
    section(
        "Refused",
        refusals.iter().map(|refusal| {
            let ago = refusal.time.parse().map(|time| format!("{} ago, ", age(time))).unwrap_or_default();
            format!("{ago}{} ({}): {}", refusal.agent, refusal.rule, one_line(&refusal.message, 150))
        }),
    );
    let more = (notes.len() > NOTES).then(|| format!("and {} more; see `mwa ledger`", notes.len() - NOTES));
    section(
        "Ledger",
        notes.iter().rev().take(NOTES).map(|item| one_line(&item.to_string(), 150)).chain(more),
    );
    section("Features", features.map(|(passing, total)| format!("{passing} of {total} pass")));
    section("Loop", running.map(|running| running.to_string()));
    Ok(Outcome::Holds)
}

/// It reads the index alone, which does not grow with the number of rounds.
fn one_line_status(project: &Project) -> Result<String> {
    let index = Index::load(project)?;
    let open = index.tasks.iter().filter(|task| index.is_open(task.last_round));
    let open = open.map(|task| {
        format!(
            "round {} ({}/{RUNGS}) {}",
            task.last_round,
            task.count.attempts + 1,
            one_line(&task.title, 40)
        )
    });
    let held = index
        .tasks
        .iter()
        .filter(|task| task.holds && !index.is_open(task.last_round))
        .map(|task| task.last_round.to_string());
    let held = verdict::paths(held).map(|rounds| format!("not passed: round {rounds}"));
    let running = autopilot::activity(project).map(|running| format!("loop: {running}"));
    let parts: Vec<String> = open.take(3).chain(held).chain(running).collect();
    Ok(format!("mwa: {}", if parts.is_empty() { "idle".to_owned() } else { parts.join(" | ") }))
}

fn installs(project: &Project) -> Result<Vec<Install>> {
    let of = |harness: &'static dyn Harness| {
        Ok([Installed::in_project(harness, project)?, Installed::of_user(harness).unwrap_or_default()])
    };
    let found = harness::ALL.iter().map(|harness| of(*harness)).collect::<Result<Vec<_>>>()?;
    let describe = |installed: Installed| Install {
        harness: installed.harness().name(),
        level: installed.level,
        guarded: installed.record.guarded,
    };
    Ok(found.into_iter().flatten().flatten().map(describe).collect())
}

fn model_of(project: &Project, round: &OpenRound) -> Option<String> {
    let settings =
        Installed::find(harness::named(round.harness.as_deref()?)?, project).ok()??.settings().ok()?;
    let stronger = settings.escalation.model.clone().filter(|_| round.attempt == RUNGS);
    stronger.or(settings.agents.get(round.role.as_ref()?)?.model.clone())
}

fn or_nothing(lines: impl Iterator<Item = String>) -> Vec<String> {
    Some(lines.collect::<Vec<_>>()).filter(|lines| !lines.is_empty()).unwrap_or(vec!["nothing".into()])
}

fn section(heading: &str, lines: impl IntoIterator<Item = String>) {
    for (position, line) in lines.into_iter().enumerate() {
        output::result(format_args!("{:<10} {line}", if position == 0 { heading } else { "" }));
    }
}

fn age(since: Timestamp) -> String {
    match Timestamp::now().duration_since(since).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
