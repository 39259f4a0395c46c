//! The events that the plugin passes on, and the answers that it obeys.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::harness::hook::{Hooks, field};
use crate::round::{Action, Call};
use crate::rules::report::disarm;
use crate::rules::settings::Escalation;
use crate::rules::{Decision, patch};
use crate::session::{
    Agent, CallEnd, Clues, Delegation, DelegationEnd, Event, Message, Occasion, Prompt, Recipient, Reply,
    Transcripts,
};

#[derive(Serialize)]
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

pub struct Dialect;

impl Hooks for Dialect {
    fn folder(&self, payload: &Value) -> PathBuf {
        field(payload, "/directory").into()
    }

    fn decode<'a>(&self, payload: &'a Value) -> Option<Event<'a>> {
        let get = |pointer| field(payload, pointer);
        let (call, thread) =
            (get("/call"), Some(get("/worker").to_owned()).filter(|thread| !thread.is_empty()));
        let occasion = match (get("/event"), get("/tool")) {
            ("message", _) => Occasion::Prompted(Prompt {
                is_from_person: !get("/text").is_empty(),
                starts_context: payload["first"] == true,
                ended: Vec::new(),
            }),
            ("before", "task") => {
                let to = Recipient::ResumedOrNew {
                    thread: get("/args/task_id"),
                    role: get("/args/subagent_type"),
                };
                Occasion::Delegating(Delegation { call, to, message: Message::Plain(get("/args/prompt")) })
            }
            ("before", _) => Occasion::Calling(tool_call(payload, self.folder(payload))),
            ("after", "task") => {
                Occasion::Delegated { call, thread, end: DelegationEnd::Reported(report_in(get("/output"))) }
            }
            ("failed", "task") => Occasion::Delegated { call, thread, end: DelegationEnd::Ended("") },
            ("after", _) => {
                let exit = payload["exit"].as_i64().and_then(|exit| exit.try_into().ok());
                Occasion::Called(CallEnd {
                    id: call,
                    exit,
                    output: get("/output").to_owned(),
                    is_still_running: false,
                })
            }
            _ => return None,
        };
        let agent = Agent::Named { name: get("/agent"), thread: get("/session"), model: None };
        Some(Event {
            agent,
            session: get("/session"),
            cwd: self.folder(payload),
            occasion,
            transcripts: Box::new(Messages(payload)),
        })
    }

    fn encode(&self, payload: &Value, reply: Reply) -> Option<Value> {
        let (output, text) = (field(payload, "/output"), reply.text());
        let output = match (field(payload, "/event"), field(payload, "/tool")) {
            ("after", "task") => text.as_ref().map(|verdict| format!("{}\n\n{verdict}", disarm(output))),
            // OpenCode does not show a model the exit code, which a report must give.
            ("after", _) => {
                let exit = payload["exit"].as_i64().map(|exit| format!("[exit {exit}]"));
                let added: Vec<String> = exit.into_iter().chain(text.clone()).collect();
                (!added.is_empty()).then(|| format!("{}\n{}", output.trim_end(), added.join("\n")))
            }
            _ => None,
        };
        let answer = Answer {
            refuse: reply.reason(),
            approve: reply.decision == Decision::Approve,
            fresh_worker: reply.assignment.as_ref().is_some_and(|worker| worker.replaces_thread),
            context: text,
            model: reply.assignment.and_then(|worker| worker.escalation).map(model_keys).unwrap_or_default(),
            send_back: reply.send_back,
            output,
        };
        serde_json::to_value(answer).ok()
    }
}

fn model_keys(escalation: Escalation) -> Map<String, Value> {
    let (provider, model) = escalation.model.as_deref().and_then(|model| model.split_once('/')).unzip();
    let keys = [("providerID", provider), ("modelID", model), ("variant", escalation.effort.as_deref())];
    keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.into()))).collect()
}

fn tool_call(payload: &Value, mut cwd: PathBuf) -> Call {
    let argument = |name: &str| payload["args"][name].as_str().unwrap_or_default();
    let action = match field(payload, "/tool") {
        "edit" | "multiedit" | "write" => Action::write(argument("filePath")),
        "apply_patch" | "patch" => Action::Edit(patch::targets(argument("patchText"))),
        "bash" => {
            cwd.push(argument("workdir"));
            Action::Shell(argument("command").to_owned())
        }
        "grep" | "glob" | "list" => Action::Search(argument("path").to_owned()),
        "read" | "invalid" | "todowrite" | "todoread" | "skill" | "question" | "lsp" | "webfetch"
        | "websearch" => Action::Harmless,
        _ => Action::Unknown,
    };
    Call { id: field(payload, "/call").to_owned(), cwd, action }
}

fn report_in(output: &str) -> &str {
    let report = output.split_once("<task_result>").map_or(output, |(_, rest)| rest);
    report.rsplit_once("</task_result>").map_or(report, |(report, _)| report)
}

/// A worker's first message is its packet.
struct Messages<'a>(&'a Value);

impl Transcripts for Messages<'_> {
    fn clues(&self, _: usize) -> Option<Clues> {
        let packet = Some(field(self.0, "/text").to_owned());
        (field(self.0, "/event") == "message").then(|| Clues { packet, ..Clues::default() })
    }
}
