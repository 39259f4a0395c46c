//! A manager starts a worker, or writes to one.

use super::event::{Delegation, Message, Recipient};
use super::guard::Guard;
use super::marks::Mark;
use super::reply::{Assignment, Reply};
use super::{packet_files, worktrees};
use crate::features::Features;
use crate::round::Request;
use crate::round::manager::Manager;
use crate::rules::{Guarded, Rule};
use crate::store::round::{Origin, Round};

pub fn open(guard: &Guard, manager: &Manager, delegation: &Delegation) -> Guarded<Reply> {
    let (origin, last) = recipient(guard, manager, delegation)?;
    worktrees::check_delegation(guard, manager.cwd)?;
    let text = match delegation.message {
        Message::Plain(message) => packet_files::with_mentioned(guard, message, last.as_ref())?,
        Message::Encrypted if origin.thread.is_none() && last.is_none() => {
            packet_files::first(guard, &origin)?
        }
        // The message cannot be read, so the worker keeps its packet unless its file was written anew.
        Message::Encrypted => match (packet_files::read(guard, &origin.name, last.as_ref())?, &last) {
            (Some(_), Some(round)) if round.end.is_none() => {
                return Rule::Delegation.halt(
                    "That worker still works under its last packet. Wait for its verdict, then send this again.",
                );
            }
            (None, Some(round)) if round.end.is_none() => return Ok(Reply::default()),
            (packet, _) => packet.unwrap_or_default(),
        },
    };
    if matches!(delegation.to, Recipient::Notified(_))
        && last.as_ref().is_some_and(|round| round.end.is_some())
    {
        return Rule::Delegation.halt(format!(
            "That worker has stopped, and a message does not start it. Use `{}`.",
            guard.capabilities.tools.resume
        ));
    }
    let round = match manager.already_open(&origin)? {
        Some(round) => round,
        None => Features::open_round(&guard.engine, &Request::delegated(&text, manager.cwd, origin.clone()))?,
    };
    if guard.capabilities.hides_interrupts
        && round.origin.as_ref().is_some_and(|it| it.call == delegation.call)
    {
        Mark::Foreground.set(&guard.engine.project, round.id)?;
    }
    let assignment = Assignment {
        replaces_thread: origin.thread.is_none(),
        own: guard.own_agents.get(&origin.role).cloned(),
        escalation: round.is_escalated().then(|| guard.engine.settings.escalation.clone()),
        message: matches!(delegation.message, Message::Plain(message) if message != text).then_some(text),
        role: origin.role,
    };
    Ok(Reply {
        decision: guard.routine(),
        context: round.briefing(),
        assignment: Some(assignment),
        ..Reply::default()
    })
}

/// Where the round is to run, and the latest round of a worker that exists.
fn recipient(guard: &Guard, manager: &Manager, delegation: &Delegation) -> Guarded<(Origin, Option<Round>)> {
    let origin = manager.origin(delegation.call);
    let target = match delegation.to {
        Recipient::New { role, name } => {
            return Ok((Origin { role: manager.own_worker(role)?, name: name.to_owned(), ..origin }, None));
        }
        Recipient::ResumedOrNew { thread, role } => {
            let role = manager.own_worker(role)?;
            // Models do make ids up.
            if guard.engine.last_round_of(thread)?.is_none() {
                return Ok((Origin { role, ..origin }, None));
            }
            thread
        }
        Recipient::Resumed(target) | Recipient::Notified(target) => target,
    };
    let is_named =
        |known: &Origin| known.session == manager.session && !target.is_empty() && known.name == target;
    let last = match guard.engine.last_round_of(target)? {
        Some(round) => Some(round),
        None => guard.engine.latest_round(is_named)?,
    };
    let known = last.as_ref().and_then(|round| round.origin.clone()).unwrap_or_default();
    let thread = known.thread.or_else(|| Some(target.to_owned()));
    Ok((Origin { role: known.role, name: known.name, thread, ..origin }, last))
}
