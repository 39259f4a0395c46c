//! `mwa round undo`.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::json::names;
use super::views::View;
use crate::cli::outcome::Outcome;
use crate::cli::output;
use crate::round::{Obstacle, Reach, Undone};
use crate::rules::{Halt, verdict};
use crate::store::restore::copies_of;
use crate::sys::paths::seen_from;
use crate::sys::text::shell_quote;

pub fn run(view: &View, id: u64, reach: Reach) -> Result<Outcome> {
    let Undone { restored, patch, copied, kept, ignored, committed } =
        match Halt::split(view.engine.undo(id, reach))? {
            Ok(undone) => undone,
            Err(refusal) => return Ok(view.refused("round undo", &refusal)),
        };
    let kept_for = |wanted: Obstacle| {
        kept.iter().filter(move |(_, obstacle)| **obstacle == wanted).map(|(path, _)| path)
    };
    let outcome = Outcome::of(kept.is_empty());
    if view.json {
        output::json(&json!({
            "round": id, "restored": names(&restored), "patch": patch.map(|patch| patch.to_string_lossy().into_owned()),
            "kept": names(kept.keys()), "ignored": names(&ignored), "copied": names(&copied),
            "edited_since": names(kept_for(Obstacle::EditedSince)), "committed": committed,
        }));
        return Ok(outcome);
    }
    let list =
        |paths: Vec<&String>| verdict::paths(paths.into_iter().map(|path| seen_from(&view.folder, path)));
    match patch.zip(list(restored.iter().collect())) {
        Some((patch, paths)) => {
            let patch = patch.strip_prefix(view.engine.project.root()).unwrap_or(&patch);
            output::result(format_args!(
                "Put back {paths}.\nTo have that work again, run this at the project's root: git apply {}",
                shell_quote(&patch.to_string_lossy())
            ));
            if let Some(copied) = list(copied.iter().collect()) {
                output::result(format_args!(
                    "Converted by git, so also saved byte for byte in {}: {copied}",
                    copies_of(patch).display()
                ));
            }
        }
        None if kept.is_empty() => output::result(format_args!("Round {id} has no changes to put back.")),
        None => {}
    }
    for obstacle in kept.values().collect::<BTreeSet<_>>() {
        let paths = list(kept_for(*obstacle).collect()).unwrap_or_default();
        output::result(format_args!("Left as it is ({}): {paths}", obstacle.explanation()));
    }
    if let Some(paths) = list(ignored.iter().collect()) {
        output::result(format_args!(
            "Changed, but ignored by git and not named in the packet, so there is no copy: {paths}"
        ));
    }
    if committed {
        output::result("A commit made since the task began stays as it is; see `git log`.");
    }
    Ok(outcome)
}
