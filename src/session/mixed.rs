//! A mixed pair: the manager calls `delegate`, and the worker is the main thread of another harness.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::delegation;
use super::event::{Delegation, Message, Recipient, Tool};
use super::guard::Guard;
use super::reply::Reply;
use crate::round::Request;
use crate::round::manager::Manager;
use crate::rules::commands::simple_commands;
use crate::rules::packet::Packet;
use crate::rules::settings::{Kind, Settings};
use crate::rules::{Guarded, Rule};
use crate::store::round::{Origin, Round};
use crate::sys::text::one_line;

/// The role that a call of `delegate` asks for.
pub fn worker_role<'a>(settings: &'a Settings, arguments: &'a Value) -> &'a str {
    let workers = settings.agents.iter().filter(|(_, agent)| agent.kind == Kind::Worker);
    let usual = workers.map(|(name, _)| name.as_str()).min_by_key(|name| *name != "worker");
    arguments["worker"].as_str().filter(|role| !role.is_empty()).or(usual).unwrap_or_default()
}

/// The manager's hook sees the call before the person is asked, and only checks it. `mwa mcp` then opens the round.
pub(super) fn delegate(guard: &Guard, manager: &Manager, tool: &Tool) -> Guarded<Reply> {
    let Some(text) = tool.arguments["packet"].as_str().filter(|text| !text.trim().is_empty()) else {
        return Rule::Packet.halt("Put your text for the worker in `packet`, as one string.");
    };
    let origin = match resumed(guard, &tool.arguments["resume"])? {
        Some(origin) => origin,
        None => {
            let role = manager.own_worker(worker_role(&guard.engine.settings, tool.arguments))?;
            Origin { role, ..Origin::default() }
        }
    };
    let packet = guard.engine.draft(&Request::delegated(text, manager.cwd, origin.clone()))?.accepted.packet;
    check_commands(guard, &packet)?;
    if !guard.capabilities.starts_workers {
        return Ok(Reply { decision: guard.routine(), approves: approved_with(&packet), ..Reply::default() });
    }
    let to = match &origin.thread {
        Some(thread) => Recipient::Resumed(thread),
        None => Recipient::New { role: &origin.role, name: "" },
    };
    delegation::open(guard, manager, &Delegation { call: tool.call, to, message: Message::Plain(text) })
}

/// Where the round that `resume` names ran.
fn resumed(guard: &Guard, resume: &Value) -> Guarded<Option<Origin>> {
    let number = resume.as_str().map_or(resume.to_string(), |text| text.trim().to_owned());
    // Models fill an optional argument with these.
    if ["null", "", "0"].contains(&number.as_str()) {
        return Ok(None);
    }
    let round = number.parse().map_or(Ok(None), |id| Round::find(&guard.engine.project, id))?;
    let Some(origin) = round.and_then(|round| round.origin) else {
        return Rule::Delegation.halt(format!(
            "No worker had round {}. Give `resume` the number in its verdict, or leave it out for a new worker.",
            one_line(&number, 40)
        ));
    };
    if let Some(thread) = &origin.thread
        && let Some(open) = guard.engine.worker(thread)?.round
    {
        return Rule::Delegation
            .halt(format!("That worker is still at round {}. Wait for its verdict.", open.id));
    }
    Ok(Some(Origin { role: origin.role, thread: origin.thread, ..Origin::default() }))
}

/// The worker's harness does not know the manager's deny rules.
fn check_commands(guard: &Guard, packet: &Packet) -> Guarded<()> {
    for command in packet.verify.iter().chain(&packet.commands).flat_map(|line| simple_commands(line)) {
        if let Some(rule) = guard.engine.deny.refuses_command(&command) {
            return Rule::DenyRule.halt(format!(
                "The worker would run `{}`, which the user's rule {} does not let you run. Name another command, or ask the user.",
                one_line(&command, 200),
                one_line(&rule, 100)
            ));
        }
    }
    Ok(())
}

/// For the person, whose prompt may show only the start of a packet. A question needs no approval of that kind.
fn approved_with(packet: &Packet) -> Option<String> {
    let commands = packet.verify.iter().chain(&packet.commands);
    let commands: String = commands.map(|line| format!("\n  {}", one_line(line, usize::MAX))).collect();
    let runs = if commands.is_empty() { "." } else { ", and run:" };
    let files = one_line(&packet.scope.to_string(), usize::MAX);
    (!packet.question).then(|| format!("mwa: with this call the worker may edit {files}{runs}{commands}"))
}

/// Gives the round to the thread that shows itself first, and returns its worker's role.
pub(super) fn bind(guard: &Guard, round: u64, thread: &str) -> Result<String> {
    let origin = Round::load(&guard.engine.project, round)?.origin.unwrap_or_default();
    let is_worker = guard.engine.settings.kind_of(&origin.role) == Some(Kind::Worker);
    ensure!(is_worker && !thread.is_empty(), "round {round} has no installed worker");
    if origin.thread.is_none() {
        guard.engine.bind(round, thread)?;
    }
    Ok(origin.role)
}
