//! A manager starts a worker, or writes to one.

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use super::event::{AgentTool, Event};
use super::packets;
use crate::harness::payload::Payload;
use crate::harness::setup::{escalated, role_of};
use crate::round::manager::{Manager, Recipient};
use crate::rules::Rule;
use crate::store::round::{Origin, Round};

/// The first two would choose the worker's model, and the others would hand it the planning thread.
const OVERRIDES: [&str; 4] = ["model", "reasoning_effort", "fork_context", "fork_turns"];

pub fn answer(manager: &Manager, event: &Event, tool: AgentTool) -> Result<Option<Value>> {
    let mut input = event.0["tool_input"].as_object().cloned().unwrap_or_default();
    let round = match tool {
        AgentTool::Spawn => Some(spawn(manager, event, &mut input)?),
        _ if event.is_sealed() => follow_up(manager, event, tool)?,
        _ => {
            let thread = event.get("/tool_input/target");
            let last = manager.engine.last_round_of(thread)?;
            let text = plain_message(manager, event, last.as_ref(), &mut input)?;
            Some(manager.delegate(
                event.get("/tool_use_id"),
                Recipient::Thread(thread),
                &text,
                &event.cwd(),
            )?)
        }
    };
    Ok(event.rewrite(input.into(), round.as_ref().and_then(Round::briefing)))
}

fn spawn(manager: &Manager, event: &Event, input: &mut Map<String, Value>) -> Result<Round> {
    let role = manager.own_worker(role_of(event.get("/tool_input/agent_type")))?;
    input.retain(|key, _| !OVERRIDES.contains(&key.as_str()));
    let (task, text) = if event.is_sealed() {
        input.insert("fork_turns".into(), "none".into());
        let task = event.get("/tool_input/task_name");
        (task, first_packet(manager, event, task)?)
    } else {
        ("", plain_message(manager, event, None, input)?)
    };
    let call = packets::call_id(task, event.get("/tool_use_id"));
    let round = manager.delegate(&call, Recipient::New(&role), &text, &event.cwd())?;
    input.insert("agent_type".into(), if round.is_escalated() { escalated(&role) } else { role }.into());
    Ok(round)
}

fn first_packet(manager: &Manager, event: &Event, task: &str) -> Result<String> {
    let project = &manager.engine.project;
    if !packets::is_task_name(task) {
        bail!(
            Rule::Delegation.refusal("Give a `task_name` of a-z, 0-9 and _, the name of your packet's file.")
        );
    }
    let call = packets::call_id(task, event.get("/tool_use_id"));
    let used =
        packets::latest_round(project, |origin| packets::task_of(origin) == task && origin.call != call)?;
    if used.as_ref().and_then(|round| round.origin.as_ref()).is_some_and(|it| it.session == manager.session) {
        bail!(Rule::Delegation.refusal(format!(
            "A worker has the name `{task}` already. Resume it with `followup_task`, or take a new `task_name` and file."
        )));
    }
    packets::read(project, task, used.as_ref())?.ok_or_else(|| {
        let cause = if used.is_some() {
            "The packet in that file was an earlier worker's"
        } else {
            "mwa cannot read your message"
        };
        let path = packets::path(project, task);
        Rule::Delegation
            .refusal(format!(
                "First write the packet to {} with `apply_patch`, then call again. {cause}.",
                path.display()
            ))
            .into()
    })
}

/// The message cannot be read, so the worker keeps its packet unless its file was written anew.
fn follow_up(manager: &Manager, event: &Event, tool: AgentTool) -> Result<Option<Round>> {
    let (project, target) = (&manager.engine.project, event.get("/tool_input/target"));
    let is_target = |origin: &Origin| {
        let is_named = packets::task_of(origin) == target.trim_start_matches("/root/");
        origin.session == manager.session && (is_named || origin.thread.as_deref() == Some(target))
    };
    let last = packets::latest_round(project, is_target)?;
    let origin = last.as_ref().and_then(|round| round.origin.as_ref());
    let task = origin.map_or("", packets::task_of);
    let packet = packets::read(project, task, last.as_ref())?;
    match &last {
        Some(round) if round.end.is_none() && packet.is_some() => bail!(Rule::Delegation.refusal(
            "That worker still works under its last packet. Wait for its verdict, then send this again."
        )),
        Some(round) if round.end.is_none() => return Ok(None),
        Some(_) if tool == AgentTool::Message => {
            bail!(
                Rule::Delegation.refusal(
                    "That worker has stopped, and a message does not start it. Use `followup_task`."
                )
            )
        }
        _ => {}
    }
    let to = Recipient::Thread(origin.and_then(|origin| origin.thread.as_deref()).unwrap_or(target));
    let call = packets::call_id(task, event.get("/tool_use_id"));
    manager.delegate(&call, to, &packet.unwrap_or_default(), &event.cwd()).map(Some)
}

/// A readable message. One that points to a packet's file gets that file's text, for the worker too.
fn plain_message(
    manager: &Manager,
    event: &Event,
    last: Option<&Round>,
    input: &mut Map<String, Value>,
) -> Result<String> {
    let message = event.get("/tool_input/message");
    if message.trim().is_empty() {
        bail!(Rule::Delegation.refusal("Put your text for the worker in `message`."));
    }
    let file = packets::mentioned(message).map(|task| packets::read(&manager.engine.project, task, last));
    let Some(packet) = file.transpose()?.flatten() else { return Ok(message.to_owned()) };
    let text = format!("{message}\n\n{packet}");
    input.insert("message".into(), text.as_str().into());
    Ok(text)
}
