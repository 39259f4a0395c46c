//! The events that the plugin passes on, and the answers that it obeys.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};

use super::OpenCode;
use crate::harness::hook::{Hook, field, no_verdict, reason};
use crate::round::manager::{Manager, Recipient};
use crate::round::worker::Worker;
use crate::round::{Action, Call, Permit};
use crate::rules::patch;
use crate::rules::report::disarm;
use crate::rules::settings::Kind;
use crate::store::round::{Origin, Round};

#[derive(Default, Serialize)]
struct Answer {
    /// The plugin throws this.
    refuse: Option<String>,
    /// It answers OpenCode's permission prompt for this call.
    approve: bool,
    /// It takes `task_id` out of the call.
    fresh_worker: bool,
    /// It adds this to the message.
    context: Option<String>,
    /// It writes these keys over the message's model.
    model: Map<String, Value>,
    /// It sends this to the worker, and asks again with the reply.
    send_back: Option<String>,
    /// It replaces the tool's result.
    output: Option<String>,
}

pub fn answer(event: &Value) -> Result<Option<Value>> {
    let (name, role) = (field(event, "/event"), field(event, "/agent"));
    let folder = Path::new(field(event, "/directory"));
    let answer = Hook::load(&OpenCode, folder).and_then(|hook| match hook.settings.kind_of(role) {
        Some(Kind::Manager) => for_manager(&hook, &hook.manager(role, field(event, "/session")), event),
        Some(Kind::Worker) => for_worker(&hook, event),
        None => Ok(Answer::default()),
    });
    let answer = answer.unwrap_or_else(|error| match (name, field(event, "/tool")) {
        ("before", _) => Answer { refuse: Some(reason(&error)), ..Answer::default() },
        ("after", "task") => Answer {
            output: Some(with_verdict(field(event, "/output"), &no_verdict(&error))),
            ..Answer::default()
        },
        _ => Answer { context: Some(reason(&error)), ..Answer::default() },
    });
    Ok(Some(serde_json::to_value(answer)?))
}

fn for_manager(hook: &Hook, manager: &Manager, event: &Value) -> Result<Answer> {
    let mut answer = Answer::default();
    let is_this = |origin: &Origin| origin.call == field(event, "/call");
    match (field(event, "/event"), field(event, "/tool")) {
        ("message", _) => {
            if !field(event, "/text").is_empty() {
                hook.prompted()?;
            }
            let brief = (event["first"] == true).then(|| hook.brief()).transpose()?;
            let context: Vec<String> = brief.into_iter().chain(manager.collect(|_| true, None)?).collect();
            answer.context = (!context.is_empty()).then(|| context.join("\n\n"));
        }
        ("before", "task") => {
            let (role, thread) = (field(event, "/args/subagent_type"), field(event, "/args/task_id"));
            manager.own_worker(role)?;
            // OpenCode starts a new worker for an id that it does not know, and models do make ids up.
            answer.fresh_worker = hook.engine.last_round_of(thread)?.is_none();
            let to = if answer.fresh_worker { Recipient::New(role) } else { Recipient::Thread(thread) };
            manager.delegate(field(event, "/call"), to, field(event, "/args/prompt"), &call(event).cwd)?;
            answer.approve = hook.unattended;
        }
        ("before", _) => answer.approve = manager.permit(&call(event))? == Permit::Routine && hook.unattended,
        ("after", "task") => {
            let (output, thread) = (field(event, "/output"), field(event, "/worker"));
            let worker = hook.engine.worker(&hook.settings, thread)?;
            answer.send_back = worker.stop(report_in(output))?;
            if answer.send_back.is_none() {
                let verdict = manager.collect(is_this, Some(report_in(output)))?;
                answer.output = verdict.map(|verdict| with_verdict(output, &verdict));
            }
        }
        ("failed", "task") => answer.context = manager.collect(is_this, Some(""))?,
        _ => {}
    }
    Ok(answer)
}

fn for_worker(hook: &Hook, event: &Value) -> Result<Answer> {
    let mut answer = Answer::default();
    let thread = field(event, "/session");
    let worker = || hook.engine.worker(&hook.settings, thread);
    match (field(event, "/event"), field(event, "/tool")) {
        ("message", _) => {
            let text = field(event, "/text").trim();
            if let Some((_, round)) =
                hook.engine.awaiting_worker()?.iter().find(|(_, round)| round.text.trim() == text)
            {
                hook.engine.bind(round.id, thread)?;
            }
            let worker = worker()?;
            answer.context = worker.round.as_ref().and_then(Round::briefing);
            answer.model = escalation(hook, &worker);
        }
        ("before", _) => {
            answer.approve = worker()?.permit(&call(event))? == Permit::Routine && hook.unattended
        }
        ("after", "bash") => {
            let (exit, output) =
                (event["exit"].as_i64().and_then(|exit| exit.try_into().ok()), field(event, "/output"));
            worker()?.command_ended(field(event, "/call"), exit, output)?;
            // OpenCode does not show a model the exit code, which the report must give.
            answer.output = exit.map(|exit| format!("{}\n[exit {exit}]", output.trim_end()));
        }
        _ => {}
    }
    Ok(answer)
}

fn escalation(hook: &Hook, worker: &Worker) -> Map<String, Value> {
    let escalation = &hook.settings.escalation;
    let (provider, model) = escalation.model.as_deref().and_then(|model| model.split_once('/')).unzip();
    let keys = [("providerID", provider), ("modelID", model), ("variant", escalation.effort.as_deref())];
    let keys = keys.into_iter().filter(|_| worker.round.as_ref().is_some_and(Round::is_escalated));
    keys.filter_map(|(key, value)| Some((key.to_owned(), value?.into()))).collect()
}

fn call(event: &Value) -> Call {
    let argument = |name: &str| event["args"][name].as_str().unwrap_or_default();
    let mut cwd = Path::new(field(event, "/directory")).to_owned();
    let action = match field(event, "/tool") {
        "edit" | "multiedit" | "write" => Action::write(argument("filePath")),
        "apply_patch" | "patch" => Action::Edit(patch::targets(argument("patchText"))),
        "bash" => {
            cwd.push(argument("workdir"));
            Action::Shell(argument("command").to_owned())
        }
        "grep" | "glob" | "list" => Action::Search(argument("path").to_owned()),
        "task" => Action::Delegate,
        "read" | "invalid" | "todowrite" | "todoread" | "skill" | "question" | "lsp" | "webfetch"
        | "websearch" => Action::Harmless,
        _ => Action::Unknown,
    };
    Call { id: field(event, "/call").to_owned(), cwd, action }
}

fn report_in(output: &str) -> &str {
    let report = output.split_once("<task_result>").map_or(output, |(_, rest)| rest);
    report.rsplit_once("</task_result>").map_or(report, |(report, _)| report)
}

fn with_verdict(output: &str, verdict: &str) -> String {
    format!("{}\n\n{verdict}", disarm(output))
}
