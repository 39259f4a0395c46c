//! The one way from an event to its reply. It fails closed for the pair, and leaves other agents alone.

use super::event::{Agent, Event, Occasion};
use super::guard::Guard;
use super::reply::Reply;
use super::{guest, manager, mixed, worker};
use crate::rules::settings::{Kind, role_of};
use crate::rules::{Decision, Halt, Rule};
use crate::store::log;
use crate::sys::text::one_line;

pub fn handle(guard: &Guard, event: &Event) -> Reply {
    let settings = &guard.engine.settings;
    let usual = || settings.default_manager().map_or("", |(role, _)| role);
    let role = match &event.agent {
        Agent::Named { name, .. } => role_of(name),
        Agent::Manager(Some(role)) if settings.kind_of(role) == Some(Kind::Manager) => role,
        Agent::Manager(_) => usual(),
    };
    let handled = match settings.kind_of(role) {
        Some(Kind::Manager) => manager::handle(guard, role, event),
        Some(Kind::Worker) => worker::handle(guard, role, event),
        None => match event.transcripts.host().as_deref() {
            Some("") => guest::handle(guard, usual(), event),
            Some(host) if settings.kind_of(host) == Some(Kind::Manager) => guest::handle(guard, host, event),
            _ => return Reply::default(),
        },
    };
    let reply = handled.unwrap_or_else(|halt| match halt {
        Halt::Refused(refusal) if can_be_refused(&event.occasion) => Reply::refusal(refusal),
        Halt::Refused(refusal) => Reply::context(Reply::refusal(refusal).reason()),
        Halt::Fault(error) => fail_closed(event, &error),
    });
    let occasion = describe(&event.occasion);
    tracing::debug!("{} {role} {occasion}: {:?}", guard.harness, reply.decision);
    if let Decision::Refuse(refusal) = &reply.decision {
        log::refusal(&guard.engine.project, role, &occasion, refusal);
    }
    reply
}

/// For the main thread of a harness that `mwa mcp` has started as this round's worker.
pub fn handle_headless(guard: &Guard, round: u64, event: Event) -> Reply {
    let role = match mixed::bind(guard, round, event.session) {
        Ok(role) => role,
        Err(error) => return fail_closed(&event, &error),
    };
    let agent = Agent::Named { name: &role, thread: event.session, model: None };
    // It was started on the right model.
    Reply { assignment: None, ..handle(guard, &Event { agent, ..event }) }
}

/// The reply when the guard itself is broken. Refusing anything but a call would reject the user's own
/// prompt, or restart a worker again and again.
pub fn fail_closed(event: &Event, error: &anyhow::Error) -> Reply {
    let message =
        format!("The mwa guard failed: {}. Stop, and tell the user.", one_line(&format!("{error:#}"), 600));
    let no_verdict = || Reply::verdict(Some(format!("mwa verdict: UNVERIFIED\n{message}")));
    match &event.occasion {
        occasion if can_be_refused(occasion) => Reply::refusal(Rule::GuardFailed.refusal(message)),
        Occasion::Stopping { .. } => Reply { warning: Some(message), ..Reply::default() },
        Occasion::Delegated { .. } | Occasion::Waited => no_verdict(),
        Occasion::Prompted(prompt) if !prompt.ended.is_empty() => no_verdict(),
        _ => Reply::context(Some(message)),
    }
}

fn can_be_refused(occasion: &Occasion) -> bool {
    matches!(
        occasion,
        Occasion::Calling(_)
            | Occasion::CallingTool(_)
            | Occasion::AskingPermission(_)
            | Occasion::Delegating(_)
    )
}

/// For the log, which holds no prompt and no file's content.
fn describe(occasion: &Occasion) -> String {
    match occasion {
        Occasion::Started => "starts".into(),
        Occasion::Compacted => "is compacted".into(),
        Occasion::Prompted(_) => "is prompted".into(),
        Occasion::Calling(call) | Occasion::AskingPermission(call) => call.action.to_string(),
        Occasion::CallingTool(tool) => format!("calls {}", one_line(tool.name, 80)),
        Occasion::Called(end) => format!("ends a call with exit {:?}", end.exit),
        Occasion::Delegating(_) => "delegates".into(),
        Occasion::Delegated { .. } => "has delegated".into(),
        Occasion::Waited => "has waited".into(),
        Occasion::Stopping { .. } => "stops".into(),
    }
}
