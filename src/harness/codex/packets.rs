//! `.mwa/packets/<task_name>.md`: how a packet travels where hooks cannot read a message.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jiff::Timestamp;

use crate::round::{Action, Call};
use crate::rules::Rule;
use crate::store::Project;
use crate::store::index::Index;
use crate::store::round::{Origin, Round};
use crate::sys::text;

pub const FOLDER: &str = "packets";
const PREFIX: &str = ".mwa/packets/";

/// Codex's own rule, which also keeps the name inside the folder.
pub fn is_task_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_name_character)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_'
}

pub fn path(project: &Project, task: &str) -> PathBuf {
    project.file(FOLDER).join(format!("{task}.md"))
}

/// The task whose file a plain message points to.
pub fn mentioned(message: &str) -> Option<&str> {
    let (task, _) = message.split_once(PREFIX)?.1.split_once(".md")?;
    is_task_name(task).then_some(task)
}

/// The file's text, unless there is none, or it has not been written since the round `used`.
pub fn read(project: &Project, task: &str, used: Option<&Round>) -> Result<Option<String>> {
    let path = path(project, task);
    let written = path.metadata().and_then(|found| found.modified()).ok();
    let is_new =
        |written| used.is_none_or(|round| Timestamp::try_from(written).is_ok_and(|at| at > round.started));
    let text = written.is_some_and(is_new).then(|| text::read(&path)).transpose();
    text.map_err(|error| Rule::Packet.refusal(format!("{error:#}.")).into())
}

/// Whether the call is a patch of packet files alone. One that misses their place is refused, with the fix.
pub fn is_patch_of(project: &Project, call: &Call) -> Result<bool> {
    let Action::Edit(targets) = &call.action else { return Ok(false) };
    let is_packet = |path: &Path| {
        let inside = project.tree.locate(path).unwrap_or_default();
        inside.strip_prefix(PREFIX).and_then(|name| name.strip_suffix(".md")).is_some_and(is_task_name)
    };
    if !targets.is_empty() && targets.iter().all(|target| is_packet(&call.cwd.join(&target.path))) {
        return Ok(true);
    }
    if targets.iter().any(|target| target.path.contains(PREFIX)) {
        bail!(Rule::Packet.refusal(format!(
            "A manager may write only {}, with a name of a-z, 0-9 and _. Every other edit is the worker's.",
            path(project, "<task_name>").display()
        )));
    }
    Ok(false)
}

/// What a round records as its call: the task name too, by which Codex knows the worker.
pub fn call_id(task: &str, id: &str) -> String {
    if task.is_empty() { id.to_owned() } else { format!("{task} {id}") }
}

/// Empty where the packet came as a plain message.
pub fn task_of(origin: &Origin) -> &str {
    origin.call.split_once(' ').map_or("", |(task, _)| task)
}

/// The newest round that `matches`, of those that are open or were a worker's latest.
pub fn latest_round(project: &Project, matches: impl Fn(&Origin) -> bool) -> Result<Option<Round>> {
    let index = Index::load(project)?;
    let bound = index.tasks.iter().flat_map(|task| &task.threads).map(|(_, round)| *round);
    let ids: BTreeSet<u64> = bound.chain(index.open.iter().map(|open| open.round)).collect();
    for id in ids.into_iter().rev() {
        let found = Round::find(project, id)?.filter(|round| round.origin.as_ref().is_some_and(&matches));
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}
