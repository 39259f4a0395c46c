//! A worker's events.

use anyhow::Result;

use super::event::{Agent, Clues, Event, Occasion};
use super::guard::Guard;
use super::reply::{Assignment, Reply, paragraphs};
use super::tools;
use crate::round::worker::Worker;
use crate::round::{Action, Call};
use crate::rules::{Decision, Guarded, Halt, Rule, Ruling};
use crate::store::round::{Origin, Round};
use crate::sys::files::create_folder;
use crate::sys::text::one_line;
use crate::sys::worktree::resolve;

pub fn handle(guard: &Guard, role: &str, event: &Event) -> Guarded<Reply> {
    let Agent::Named { name, thread, model } = event.agent else { return Ok(Reply::default()) };
    let worker = bound(guard, role, thread, event)?;
    if matches!(
        event.occasion,
        Occasion::Started | Occasion::Prompted(_) | Occasion::Calling(_) | Occasion::CallingTool(_)
    ) {
        check_model(guard, role, name, model)?;
    }
    Ok(match &event.occasion {
        Occasion::Started | Occasion::Prompted(_) => {
            let assignment = worker.round.as_ref().map(|round| Assignment {
                role: role.to_owned(),
                replaces_thread: false,
                escalation: round.is_escalated().then(|| guard.engine.settings.escalation.clone()),
                message: None,
            });
            Reply { context: worker.briefing()?, assignment, ..Reply::default() }
        }
        // Not every harness has an event at the start of a worker's turn, so its first call brings the briefing too.
        Occasion::Calling(call) => {
            let context = worker.briefing()?;
            let decision = Halt::split(permit(guard, &worker, call))?.unwrap_or_else(Decision::Refuse);
            Reply { decision, context, ..Reply::default() }
        }
        // A guess never approves a call.
        Occasion::CallingTool(tool) => {
            tools::check_granted(guard, role, tool)?;
            worker.permit(&tools::as_call(guard, tool, &event.cwd))?;
            Reply::context(worker.briefing()?)
        }
        Occasion::AskingPermission(call) => {
            let decision = match (worker.confirm(call)?, &call.action) {
                (decision, Action::Edit(_)) if guard.capabilities.edits_need_approval => decision,
                (decision, _) => guard.supervised(decision),
            };
            Reply { decision, ..Reply::default() }
        }
        Occasion::Called(end) if end.is_still_running => {
            worker.call_goes_on(end.id)?;
            Reply::default()
        }
        Occasion::Called(end) => Reply::context(worker.call_ended(end.id, end.exit, &end.output)?),
        Occasion::Stopping { last_words, .. } => {
            worker.note_exit_codes(event.transcripts.exit_codes())?;
            let send_back = match worker.stop(last_words)? {
                Some(fault) => paragraphs([Some(fault), worker.briefing()?]),
                None => None,
            };
            Reply { send_back, ..Reply::default() }
        }
        Occasion::Delegating(_) => {
            return Rule::Delegation
                .halt("A worker has no subagents. Do the work yourself, or answer STATUS: BLOCKED.");
        }
        Occasion::Delegated { .. } | Occasion::Waited => Reply::default(),
    })
}

/// No event pairs a new worker with its packet in time, so the harness's clues must.
fn bound<'a>(guard: &'a Guard, role: &str, thread: &str, event: &Event) -> Result<Worker<'a>> {
    let engine = &guard.engine;
    let worker = engine.worker(thread)?;
    if worker.round.is_some() || thread.is_empty() {
        return Ok(worker);
    }
    let mut waiting = engine.awaiting_worker()?;
    waiting.retain(|(origin, _)| {
        origin.role == role && (event.session == thread || origin.session == event.session)
    });
    if !waiting.is_empty()
        && engine.last_round_of(thread)?.is_none()
        && let Some(clues) = event.transcripts.clues(waiting.len())
        && let Some((_, round)) = waiting
            .iter()
            .find(|(origin, round)| points_to(&clues, origin, round).unwrap_or(waiting.len() == 1))
    {
        engine.bind(round.id, thread)?;
    }
    // A parallel call of the same worker may just have bound it, too.
    engine.worker(thread)
}

/// `None` when the clues say nothing either way.
fn points_to(clues: &Clues, origin: &Origin, round: &Round) -> Option<bool> {
    match &clues.call {
        Some(call) => Some(*call == origin.call),
        None if !origin.name.is_empty() => clues.name.as_ref().map(|name| *name == origin.name),
        None => clues.packet.as_ref().map(|packet| packet.trim() == round.text.trim()),
    }
}

/// A harness that cannot load a role's file may start the worker all the same, on the manager's model.
fn check_model(guard: &Guard, role: &str, name: &str, found: Option<&str>) -> Ruling<()> {
    let settings = &guard.engine.settings;
    let stronger = settings.escalation.model.as_deref().filter(|_| role != name);
    match (stronger.or(settings.agents[role].model.as_deref()), found) {
        (Some(own), Some(found)) if own != found => Rule::WorkerModel.refuse(format!(
            "Do nothing, and answer: STATUS: BLOCKED - the harness ran `{name}` on {}, not on {own}; the user should run `mwa doctor {}`.",
            one_line(found, 80),
            guard.harness
        )),
        _ => Ok(()),
    }
}

fn permit(guard: &Guard, worker: &Worker, call: &Call) -> Guarded<Decision> {
    let decision = worker.permit(call)?;
    if let (Action::Edit(targets), true) = (&call.action, guard.capabilities.edits_need_approval) {
        for target in targets.iter().filter(|target| !target.removed) {
            resolve(&call.cwd.join(&target.path)).parent().map_or(Ok(()), create_folder)?;
        }
    }
    Ok(guard.supervised(decision))
}
