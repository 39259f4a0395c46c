//! The events that the plugin passes on, and the answers that it obeys.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Map, Value};

use super::{deny, files, permissions};
use crate::harness::hook::{Hooks, field};
use crate::harness::usage::HEADLESS_WORKER;
use crate::round::{Action, Call};
use crate::rules::deny::DenyRules;
use crate::rules::report::disarm;
use crate::rules::{Decision, patch};
use crate::session::{
    Agent, Assignment, CallEnd, Clues, Delegation, DelegationEnd, Event, Message, Occasion, Prompt, Provider,
    Recipient, Reply, Tool, Transcripts,
};
use crate::store::Project;
use crate::sys::worktree::resolve;

#[derive(Serialize)]
struct Answer {
    /// The plugin throws this.
    refuse: Option<String>,
    /// It answers OpenCode's permission prompt for this call.
    approve: bool,
    /// It takes these arguments out of the call.
    remove: Vec<&'static str>,
    /// It adds this to the message, or to a result that it did not pass on.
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

    fn deny_rules(&self, payload: &Value, project: &Project) -> Box<dyn DenyRules> {
        if payload.is_null() {
            return Box::new(deny::Remembered(project.clone()));
        }
        let base =
            if payload["version"] == 2 { resolve(&self.folder(payload)) } else { project.root().into() };
        if payload["tool"] == files::TOOL
            || (payload["agent"] == HEADLESS_WORKER && payload["event"] == "message")
        {
            deny::Remembered(project.clone()).save(&payload["rules"], &base);
        }
        Box::new(deny::Rules { rules: permissions::read(&payload["rules"]), base })
    }

    fn decode<'a>(&self, payload: &'a Value) -> Option<Event<'a>> {
        let get = |pointer| field(payload, pointer);
        let (call, thread) =
            (get("/call"), Some(get("/worker").to_owned()).filter(|thread| !thread.is_empty()));
        let occasion = match (get("/event"), get("/tool")) {
            ("message", _) => Occasion::Prompted(Prompt {
                is_from_person: !get("/text").is_empty(),
                starts_context: payload["first"] == true,
                ended: payload["notices"].as_array().into_iter().flatten().filter_map(ended_worker).collect(),
            }),
            ("before", "task" | "subagent") => {
                let to = Recipient::ResumedOrNew {
                    thread: argument(payload, ["task_id", "sessionID"]),
                    role: argument(payload, ["subagent_type", "agent"]),
                };
                Occasion::Delegating(Delegation { call, to, message: Message::Plain(get("/args/prompt")) })
            }
            ("before", _) => tool_call(payload, self.folder(payload)),
            (event, "task" | "subagent") => {
                let end = match event {
                    "after" if payload["running"] == true => DelegationEnd::Running,
                    "after" => DelegationEnd::Reported(report_in(get("/output"))),
                    _ => DelegationEnd::Ended(""),
                };
                Occasion::Delegated { call, thread, end }
            }
            ("after" | "failed", _) => {
                let exit = payload["exit"].as_i64().and_then(|exit| exit.try_into().ok());
                Occasion::Called(CallEnd {
                    id: call,
                    exit,
                    output: get("/output").to_owned(),
                    is_still_running: payload["running"] == true,
                })
            }
            _ => return None,
        };
        // A guest can bear its host's name, as the agent of `/review` does.
        let name = if get("/host").is_empty() { get("/agent") } else { "" };
        let agent = Agent::Named { name, thread: get("/session"), model: None };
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
            _ if payload["output"].is_null() => None,
            ("after", "task" | "subagent") => {
                text.as_ref().map(|verdict| format!("{}\n\n{verdict}", disarm(output)))
            }
            // OpenCode does not show a model the exit code, which a report must give.
            ("after", _) => {
                let exit = payload["exit"].as_i64().map(|exit| format!("[exit {exit}]"));
                let added: Vec<String> = exit.into_iter().chain(text.clone()).collect();
                (!added.is_empty()).then(|| format!("{}\n{}", output.trim_end(), added.join("\n")))
            }
            _ => None,
        };
        let remove = match &reply.assignment {
            Some(worker) if worker.replaces_thread => vec!["background", "model", "task_id", "sessionID"],
            // The result of a worker in the background is no report, and only the guard chooses its model.
            Some(_) => vec!["background", "model"],
            None => Vec::new(),
        };
        let way_out = payload["host"].as_str().map(|host| {
            format!("\nThis session is `{host}`'s. The user can switch back to that agent, or start a new session.")
        });
        let worker = reply.assignment.as_ref().filter(|_| field(payload, "/event") == "message");
        let answer = Answer {
            refuse: reply.reason().map(|reason| reason + &way_out.unwrap_or_default()),
            approve: reply.decision == Decision::Approve,
            remove,
            context: text,
            model: worker.map(model_keys).unwrap_or_default(),
            send_back: reply.send_back,
            output,
        };
        serde_json::to_value(answer).ok()
    }
}

/// Where the worker's model differs from its file's: by the escalation, or else by the person's own settings.
fn model_keys(worker: &Assignment) -> Map<String, Value> {
    let (own_model, own_effort) = worker.own.clone().map(|own| (own.model, own.effort)).unwrap_or_default();
    let stronger = worker.escalation.clone().unwrap_or_default();
    let (model, effort) = (stronger.model.or(own_model), stronger.effort.or(own_effort));
    let (provider, model) = model.as_deref().and_then(|model| model.split_once('/')).unzip();
    let keys = [("providerID", provider), ("modelID", model), ("variant", effort.as_deref())];
    keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.into()))).collect()
}

/// An argument by its names in versions 1 and 2. The plugin says which version it is, since each drops the other's.
fn argument<'a>(payload: &'a Value, names: [&str; 2]) -> &'a str {
    payload["args"][names[usize::from(payload["version"] == 2)]].as_str().unwrap_or_default()
}

fn tool_call(payload: &Value, mut cwd: PathBuf) -> Occasion<'_> {
    let file = argument(payload, ["filePath", "path"]);
    let argument = |name: &str| payload["args"][name].as_str().unwrap_or_default();
    let call = field(payload, "/call");
    let action = match field(payload, "/tool") {
        // OpenCode's plan mode is an agent, whose own rules let it write nothing else.
        "edit" | "write" if payload["agent"] == "plan" && is_plan(&cwd.join(file)) => Action::Harmless,
        "edit" | "multiedit" | "write" => Action::write(file),
        "apply_patch" | "patch" => Action::Edit(patch::targets(argument("patchText"))),
        "bash" | "shell" => {
            cwd.push(argument("workdir"));
            Action::Shell(argument("command").to_owned())
        }
        "grep" | "glob" | "list" => Action::Search(argument("path").to_owned()),
        "read" | "invalid" | "todowrite" | "todoread" | "skill" | "question" | "lsp" | "webfetch"
        | "websearch" => Action::Harmless,
        name => {
            // An MCP tool is `<server>_<tool>`, as are OpenCode 2's `opencode_*`. Its `execute` calls any of them.
            let provider = match name {
                files::TOOL => Provider::Mwa,
                _ if name.contains('_') || name == "execute" => Provider::McpServer,
                _ => Provider::Harness,
            };
            return Occasion::CallingTool(Tool { call, name, arguments: &payload["args"], provider });
        }
    };
    Occasion::Calling(Call { id: call.to_owned(), cwd, action })
}

fn is_plan(file: &Path) -> bool {
    let file = resolve(file);
    file.parent()
        .is_some_and(|folder| [".opencode/plan", ".opencode/plans"].iter().any(|it| folder.ends_with(it)))
}

fn report_in(output: &str) -> &str {
    let (open, close) = if output.starts_with("<subagent ") {
        (">", "</subagent>")
    } else {
        ("<task_result>", "</task_result>")
    };
    let report = output.split_once(open).map_or(output, |(_, rest)| rest);
    report.rsplit_once(close).map_or(report, |(report, _)| report)
}

/// The thread and the last words in OpenCode 1's notice that a worker in the background has ended.
fn ended_worker(notice: &Value) -> Option<(&str, &str)> {
    let (thread, rest) = notice.as_str()?.strip_prefix("<task id=\"")?.split_once('"')?;
    Some((thread, if rest.starts_with(" state=\"completed\"") { report_in(rest) } else { "" }))
}

/// A worker's first message is its packet.
struct Messages<'a>(&'a Value);

impl Transcripts for Messages<'_> {
    fn host(&self) -> Option<String> {
        self.0["host"].as_str().map(String::from)
    }

    fn clues(&self, _: usize) -> Option<Clues> {
        let text = field(self.0, "/text");
        let packet = text.strip_prefix("You are a subagent spawned by another session.\n").unwrap_or(text);
        let packet = Some(packet.to_owned());
        (field(self.0, "/event") == "message").then(|| Clues { packet, ..Clues::default() })
    }
}
