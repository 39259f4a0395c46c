//! A manager's events.

use anyhow::Result;

use super::event::{DelegationEnd, Event, Occasion, Prompt, Provider};
use super::guard::{Guard, Supervision};
use super::marks::Mark;
use super::reply::{Reply, paragraphs};
use super::{delegation, mixed, outside, packet_files, tools, worktrees};
use crate::features::brief::Brief;
use crate::round::Call;
use crate::round::manager::Manager;
use crate::rules::{Decision, Guarded, Rule};
use crate::store::round::Origin;
use crate::sys::private;

/// In the state. It tells `mwa loop` that its context has hooks, and when they last ran.
pub const HEARTBEAT: &str = "loop/heartbeat";

pub fn of<'a>(guard: &'a Guard, role: &'a str, event: &'a Event) -> Manager<'a> {
    let (engine, unattended) = (&guard.engine, guard.supervision == Supervision::Unattended);
    Manager { engine, harness: guard.harness, session: event.session, role, cwd: &event.cwd, unattended }
}

pub fn handle(guard: &Guard, role: &str, event: &Event) -> Guarded<Reply> {
    if guard.in_loop {
        private::create(&guard.engine.project.state(HEARTBEAT))?;
    }
    let manager = of(guard, role, event);
    Ok(match &event.occasion {
        Occasion::Started => Reply::context(Some(brief(guard)?)),
        Occasion::Compacted => Reply::default(),
        Occasion::Prompted(prompt) => prompted(guard, &manager, event, prompt)?,
        Occasion::Calling(call) => permit(guard, &manager, call)?,
        Occasion::CallingTool(tool) if tool.provider == Provider::Mwa => {
            mixed::delegate(guard, &manager, tool)?
        }
        Occasion::Delegating(_) if guard.engine.settings.worker_harness.is_some() => {
            return Rule::Delegation
                .halt("Your worker is in another harness. Give the packet to mwa's `delegate` tool.");
        }
        Occasion::CallingTool(tool) => permit(guard, &manager, &tools::as_call(guard, tool, &event.cwd))?,
        Occasion::AskingPermission(call) if packet_files::is_written_by(guard, call)? => {
            Reply { decision: Decision::Approve, ..Reply::default() }
        }
        Occasion::AskingPermission(call) if outside::is_written_by(guard, call)? => Reply::default(),
        Occasion::AskingPermission(call) => {
            Reply { decision: guard.supervised(manager.judge(call)?, call), ..Reply::default() }
        }
        // A report can also reach a manager that is not waiting for it.
        Occasion::Called(end) => Reply {
            context: manager.call_ended(end.id)?,
            verdict: if guard.capabilities.drops_delegations {
                manager.collect(|_| true, None)?
            } else {
                None
            },
            ..Reply::default()
        },
        Occasion::Delegating(delegation) => {
            close_dropped(guard, &manager, delegation.call)?;
            delegation::open(guard, &manager, delegation)?
        }
        Occasion::Delegated { call, thread, end } => {
            delegated(guard, &manager, call, thread.as_deref(), end)?
        }
        Occasion::Waited => Reply::verdict(verdicts(&manager, event)?),
        Occasion::Stopping { was_sent_back, .. } => {
            close_dropped(guard, &manager, "")?;
            let verdicts = verdicts(&manager, event)?;
            let open: Vec<String> = manager.open_rounds()?.iter().map(|(_, round)| round.heading()).collect();
            let open = (!open.is_empty()).then(|| format!("No verdict yet for {}.", open.join("; ")));
            // A headless harness ends the workers with the manager's turn. One that will not wait may stop.
            let wait = open.as_ref().filter(|_| !was_sent_back).map(|open| {
                format!("From mwa: {open} Call `{}` until it comes.", guard.capabilities.tools.wait)
            });
            let send_back = paragraphs([verdicts, wait]);
            let warning = open
                .filter(|_| send_back.is_none())
                .map(|open| format!("mwa: the manager has stopped. {open}"));
            Reply { send_back, warning, ..Reply::default() }
        }
    })
}

fn permit(guard: &Guard, manager: &Manager, call: &Call) -> Guarded<Reply> {
    if packet_files::is_written_by(guard, call)? {
        guard.engine.project.ignored_folder(packet_files::FOLDER)?;
        return Ok(Reply::default());
    }
    worktrees::check_call(guard, call)?;
    if outside::is_written_by(guard, call)? {
        return Ok(Reply::default());
    }
    let (decision, context) = manager.permit(call)?;
    Ok(Reply { decision: guard.supervised(decision, call), context, ..Reply::default() })
}

fn brief(guard: &Guard) -> Result<String> {
    guard.engine.sweep()?;
    Ok(Brief::of(&guard.engine.project).to_string())
}

fn prompted(guard: &Guard, manager: &Manager, event: &Event, prompt: &Prompt) -> Result<Reply> {
    let mut found = Vec::new();
    for (thread, words) in &prompt.ended {
        found.push(manager.collect(|origin| origin.thread.as_deref() == Some(thread), Some(words))?);
    }
    if prompt.is_from_person {
        guard.engine.sweep()?;
        found.push(close_interrupted(guard, manager)?);
    }
    // A notice about one worker brings that worker's verdict alone, so that each report has its own.
    if prompt.ended.is_empty() {
        found.push(verdicts(manager, event)?);
    }
    if prompt.is_from_person && !guard.in_loop {
        guard.engine.reset_counts()?;
    }
    let context = prompt.starts_context.then(|| brief(guard)).transpose()?;
    Ok(Reply { context, verdict: paragraphs(found), ..Reply::default() })
}

fn delegated(
    guard: &Guard,
    manager: &Manager,
    call: &str,
    thread: Option<&str>,
    end: &DelegationEnd,
) -> Result<Reply> {
    let is_this = |origin: &Origin| origin.call == call;
    for (origin, round) in manager.open_rounds()?.iter().filter(|(origin, _)| is_this(origin)) {
        Mark::Foreground.take(&guard.engine.project, round.id);
        guard.engine.note_launch(round.id)?;
        if let (None, Some(thread)) = (&origin.thread, thread) {
            guard.engine.bind(round.id, thread)?;
        }
    }
    let last_words = match end {
        DelegationEnd::Running if guard.capabilities.drops_delegations => {
            return Ok(Reply::verdict(manager.collect(|_| true, None)?));
        }
        DelegationEnd::Running => None,
        DelegationEnd::Ended(words) => Some(*words),
        DelegationEnd::Reported(report) => {
            let send_back = guard.engine.worker(thread.unwrap_or_default())?.stop(report)?;
            if send_back.is_some() {
                return Ok(Reply { send_back, ..Reply::default() });
            }
            Some(*report)
        }
    };
    Ok(Reply::verdict(manager.collect(is_this, last_words)?))
}

/// Such a harness makes one delegation at a time, so by the next it is plain that a round got no worker.
fn close_dropped(guard: &Guard, manager: &Manager, current_call: &str) -> Result<()> {
    if guard.capabilities.drops_delegations {
        for (origin, round) in manager.open_rounds()? {
            if origin.call != current_call && !guard.engine.was_launched(round.id)? {
                manager.collect(|other| other.call == origin.call, Some(""))?;
            }
        }
    }
    Ok(())
}

/// A person's message reaches the manager only once the call that it was waiting for has ended.
fn close_interrupted(guard: &Guard, manager: &Manager) -> Result<Option<String>> {
    let mut found = Vec::new();
    for (origin, round) in manager.open_rounds()? {
        if Mark::Foreground.take(&guard.engine.project, round.id) {
            found.push(manager.collect(|other| other.call == origin.call, Some(""))?);
        }
    }
    Ok(paragraphs(found))
}

/// Every verdict that waits, with those of workers that ended with no event.
fn verdicts(manager: &Manager, event: &Event) -> Result<Option<String>> {
    let mut found = Vec::new();
    for (origin, round) in manager.open_rounds()? {
        let thread = origin.thread.as_deref();
        if let Some(words) = thread.and_then(|thread| event.transcripts.last_words(thread, round.started)) {
            found.push(manager.collect(|other| other.call == origin.call, Some(&words))?);
        }
    }
    found.push(manager.collect(|_| true, None)?);
    Ok(paragraphs(found))
}
