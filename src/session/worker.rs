//! A worker's events.

use anyhow::Result;

use super::event::{Agent, Clues, Event, Occasion};
use super::guard::Guard;
use super::marks::Mark;
use super::reply::{Assignment, Reply, paragraphs};
use super::tools;
use crate::round::worker::Worker;
use crate::round::{Action, Call, Engine};
use crate::rules::{Decision, Guarded, Halt, Rule, Ruling, commands};
use crate::store::round::{Origin, Round};
use crate::sys::files::create_folder;
use crate::sys::text::one_line;
use crate::sys::worktree::resolve;

/// How far back a worker's own earlier rounds are looked for.
const RECENT_ROUNDS: u64 = 100;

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
                own: guard.own_agents.get(role).cloned(),
                escalation: round.is_escalated().then(|| guard.engine.settings.escalation.clone()),
                message: None,
            });
            Reply { context: worker.briefing()?, assignment, ..Reply::default() }
        }
        Occasion::Compacted => {
            worker.round.iter().try_for_each(|round| Mark::Compacted.set(&guard.engine.project, round.id))?;
            Reply::default()
        }
        // Not every harness has an event at the start of a worker's turn, so its first call brings the briefing too.
        Occasion::Calling(call) => {
            let context = briefing(guard, &worker)?;
            let decision = Halt::split(permit(guard, &worker, call))?.unwrap_or_else(Decision::Refuse);
            Reply { decision, context, ..Reply::default() }
        }
        // A guess never approves a call.
        Occasion::CallingTool(tool) => {
            tools::check_granted(guard, role, tool)?;
            worker.permit(&tools::as_call(guard, tool, &event.cwd))?;
            Reply::context(briefing(guard, &worker)?)
        }
        Occasion::AskingPermission(call) => {
            let decision = match (worker.confirm(call)?, &call.action) {
                (decision, Action::Edit(_)) if guard.capabilities.edits_need_approval => decision,
                (decision, _) => guard.supervised(decision, call),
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
                Some(fault) => paragraphs([Some(fault), briefing(guard, &worker)?]),
                None => {
                    worker.round.iter().for_each(|round| Mark::clear_all(&guard.engine.project, round.id));
                    None
                }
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

/// What the worker has yet to read, or has lost to a summary.
fn briefing(guard: &Guard, worker: &Worker) -> Result<Option<String>> {
    let (project, news) = (&guard.engine.project, worker.briefing()?);
    let Some(round) = worker.round.as_ref().filter(|round| Mark::Compacted.take(project, round.id)) else {
        return Ok(news);
    };
    // A retry's message need not repeat the packet, which then came with an earlier round of this worker.
    let thread = |round: &Round| round.origin.as_ref().and_then(|origin| origin.thread.clone());
    let mut texts = vec![Some("From mwa: your packet again, since your context was summarised.".to_owned())];
    for id in round.id.saturating_sub(RECENT_ROUNDS)..=round.id {
        let own =
            Round::find(project, id)?.filter(|it| thread(it) == thread(round) && it.packet == round.packet);
        texts.push(own.map(|it| it.text.trim().to_owned()).filter(|text| !text.is_empty()));
    }
    Ok(paragraphs(texts.into_iter().chain([round.briefing()])))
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
            "Do nothing, and answer: STATUS: BLOCKED - the harness ran `{name}` on {}, not on {own}; the user should start with `mwa run {harness}`, or run `mwa doctor {harness}`.",
            one_line(found, 80),
            harness = guard.harness
        )),
        _ => Ok(()),
    }
}

/// `mwa round prove` runs the Verify Commands where no rule of the harness's reaches them.
fn check_proof(guard: &Guard, worker: &Worker, call: &Call) -> Ruling<()> {
    let (Action::Shell(line), Some(Round { packet, .. })) = (&call.action, &worker.round) else {
        return Ok(());
    };
    let Engine { settings, bounds, .. } = &guard.engine;
    if line.contains("prove")
        && commands::for_worker(line, &call.cwd, packet, settings, bounds)?.proves_old_tests
        && let Some(rule) = packet.verify.iter().find_map(|command| guard.rule_against(command))
    {
        return Rule::DenyRule.refuse(format!(
            "That would run the Verify Command, which the user's rule {} does not allow. Answer STATUS: BLOCKED and say so.",
            one_line(&rule, 100)
        ));
    }
    Ok(())
}

fn permit(guard: &Guard, worker: &Worker, call: &Call) -> Guarded<Decision> {
    check_proof(guard, worker, call)?;
    let decision = worker.permit(call)?;
    if let (Action::Edit(targets), true) = (&call.action, guard.capabilities.edits_need_approval) {
        for target in targets.iter().filter(|target| !target.removed) {
            resolve(&call.cwd.join(&target.path)).parent().map_or(Ok(()), create_folder)?;
        }
    }
    Ok(guard.supervised(decision, call))
}
