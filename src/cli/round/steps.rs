//! The commands that take a round from its packet to its verdict.

use std::io::IsTerminal;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;

use super::views::View;
use crate::cli::outcome::Outcome;
use crate::cli::output;
use crate::features::Features;
use crate::round::{Amendment, Request};
use crate::rules::Halt;
use crate::rules::verdict::{self, Run};
use crate::store::index::Index;
use crate::sys::text::{self, one_line};

pub fn start(view: &View, file: Option<&Path>, cwd: &Path, force: bool) -> Result<Outcome> {
    let text = read(file, "the packet")?;
    let round = match Halt::split(Features::open_round(
        &view.engine,
        &Request { text: &text, cwd, origin: None, force },
    ))? {
        Ok(round) => round,
        Err(refusal) => return Ok(view.refused("round start", &refusal)),
    };
    if view.json {
        view.show(&round);
        return Ok(Outcome::Holds);
    }
    output::result(format_args!("Opened {}", round.heading()));
    if !round.packet.question {
        output::result(format_args!("Allowed Files: {}", round.packet.scope));
    }
    let review = round.packet.review.as_ref().map(|why| format!("review ({why})"));
    for command in review.iter().chain(&round.packet.verify) {
        output::result(format_args!("Verify Command: {}", one_line(command, 300)));
    }
    round.notes.iter().for_each(|note| output::result(format_args!("note: {note}")));
    if round.is_escalated() {
        output::result("note: This is the last attempt. Use a stronger model, or more effort, if you can.");
    }
    let is_alone = Index::load(&view.engine.project)?.open.len() == 1;
    let which = if is_alone { String::new() } else { format!(" --round {}", round.id) };
    let work = if round.packet.question {
        "Find the answer, then give it"
    } else {
        "Make the change, then give the report"
    };
    output::result(format_args!("next: {work} to `mwa round finish{which}`."));
    Ok(Outcome::Holds)
}

pub fn finish(view: &View, file: Option<&Path>, id: Option<u64>, limit: Duration) -> Result<Outcome> {
    let open: Vec<u64> = Index::load(&view.engine.project)?.open.iter().map(|open| open.round).collect();
    let id = match (id, &open[..]) {
        (Some(id), _) | (None, &[id]) => id,
        (None, []) => bail!("no round is open; give a packet to `mwa round start` before the work begins"),
        _ => {
            let ids = verdict::paths(open.iter().map(u64::to_string)).unwrap_or_default();
            bail!("rounds {ids} are open; say which one this report is for, with `--round ID`")
        }
    };
    Ok(view.verdict(&view.engine.finish(id, &read(file, "the report")?, limit)?))
}

pub fn verify(view: &View, id: Option<u64>, limit: Duration) -> Result<Outcome> {
    let round = view.named_or_latest(id)?;
    // Only this ends a harness's round whose worker has stopped; any other ends with `finish`.
    if id.is_some() && round.origin.is_some() {
        view.engine.end(round.id)?;
    }
    let (round, runs) = view.engine.verify(round.id, limit)?;
    if round.end.is_some() {
        return Ok(view.verdict(&round));
    }
    if view.json {
        let mut value = view.to_json(&round);
        value["verify"] = json!(runs);
        output::json(&value);
    } else {
        view.show(&round);
        runs.iter().for_each(output::result);
    }
    Ok(Outcome::of(runs.iter().all(Run::passed)))
}

pub fn amend(view: &View, id: Option<u64>, amendment: &Amendment) -> Result<Outcome> {
    Ok(match Halt::split(view.engine.amend(view.named_or_latest(id)?.id, amendment))? {
        Err(refusal) => view.refused("round amend", &refusal),
        Ok(round) if round.end.is_some() => view.verdict(&round),
        Ok(round) => {
            view.show(&round);
            if !view.json {
                output::result(format_args!("Allowed Files: {}", round.packet.scope));
            }
            Outcome::Holds
        }
    })
}

pub fn accept(view: &View, id: u64) -> Result<Outcome> {
    match view.engine.accept(id)? {
        round if view.json => view.show(&round),
        _ => output::result(format_args!("Accepted round {id}: its work may be committed.")),
    }
    Ok(Outcome::Holds)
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
