//! `.mwa/packets/<name>.md`: how a packet travels where hooks cannot read a message.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::guard::{Guard, ToolNames};
use crate::round::{Action, Call};
use crate::rules::{Guarded, Rule, Ruling};
use crate::store::round::{Origin, Round};
use crate::sys::text;

pub const FOLDER: &str = "packets";
const PREFIX: &str = ".mwa/packets/";

/// This also keeps the name inside the folder.
fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
}

fn path(guard: &Guard, name: &str) -> PathBuf {
    guard.engine.project.file(FOLDER).join(format!("{name}.md"))
}

/// The file's text, unless there is none, or it has not been written since the round `used`.
pub fn read(guard: &Guard, name: &str, used: Option<&Round>) -> Ruling<Option<String>> {
    let path = path(guard, name);
    let written = path.metadata().and_then(|found| found.modified()).ok();
    let is_new =
        |written| used.is_none_or(|round| Timestamp::try_from(written).is_ok_and(|at| at > round.started));
    let text = written.is_some_and(is_new).then(|| text::read(&path)).transpose();
    text.map_err(|error| Rule::Packet.refusal(format!("{error:#}.")))
}

/// The packet of a new worker.
pub fn first(guard: &Guard, origin: &Origin) -> Guarded<String> {
    let (name, ToolNames { edit, resume, worker_name, .. }) = (&origin.name, guard.capabilities.tools);
    if !is_name(name) {
        return Rule::Delegation
            .halt(format!("Give a `{worker_name}` of a-z, 0-9 and _, the name of your packet's file."));
    }
    let used = guard.engine.latest_round(|other| other.name == *name && other.call != origin.call)?;
    if used.as_ref().and_then(|round| round.origin.as_ref()).is_some_and(|it| it.session == origin.session) {
        return Rule::Delegation.halt(format!(
            "A worker has the name `{name}` already. Resume it with `{resume}`, or take a new `{worker_name}` and file."
        ));
    }
    let cause = if used.is_some() {
        "The packet in that file was an earlier worker's"
    } else {
        "mwa cannot read your message"
    };
    let missing = || {
        let path = path(guard, name);
        Rule::Packet.halt(format!(
            "First write the packet to {} with `{edit}`, then call again. {cause}.",
            path.display()
        ))
    };
    read(guard, name, used.as_ref())?.map_or_else(missing, Ok)
}

/// A readable message. One that points to a packet's file gets that file's text, for the worker too.
pub fn with_mentioned(guard: &Guard, message: &str, last: Option<&Round>) -> Ruling<String> {
    if !guard.capabilities.packet_files {
        return Ok(message.to_owned());
    }
    if message.trim().is_empty() {
        return Rule::Packet.refuse("Put your text for the worker in `message`.");
    }
    let mentioned = message.split_once(PREFIX).and_then(|(_, rest)| rest.split_once(".md"));
    let packet = mentioned.filter(|(name, _)| is_name(name)).map(|(name, _)| read(guard, name, last));
    Ok(packet.transpose()?.flatten().map_or(message.to_owned(), |packet| format!("{message}\n\n{packet}")))
}

/// Whether the call edits packet files alone. One that misses their place is refused, with the fix.
pub fn is_written_by(guard: &Guard, call: &Call) -> Ruling<bool> {
    let (Action::Edit(targets), true) = (&call.action, guard.capabilities.packet_files) else {
        return Ok(false);
    };
    let is_packet = |path: &Path| {
        let inside = guard.engine.project.tree.locate(path).unwrap_or_default();
        inside.strip_prefix(PREFIX).and_then(|name| name.strip_suffix(".md")).is_some_and(is_name)
    };
    if !targets.is_empty() && targets.iter().all(|target| is_packet(&call.cwd.join(&target.path))) {
        return Ok(true);
    }
    if targets.iter().any(|target| target.path.contains(PREFIX)) {
        return Rule::ManagerEdit.refuse(format!(
            "A manager may write only {}, with a name of a-z, 0-9 and _. Every other edit is the worker's.",
            path(guard, &format!("<{}>", guard.capabilities.tools.worker_name)).display()
        ));
    }
    Ok(false)
}
