//! Claude Code's hook payloads, and the answers that it understands.

use std::cell::OnceCell;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::config::user_folder;
use super::deny::Permissions;
use super::escalation;
use crate::harness::folders::home;
use crate::harness::hook::{Hooks, field, is_unattended};
use crate::harness::mixed;
use crate::harness::payload::{self, Payload};
use crate::harness::usage::HEADLESS_WORKER;
use crate::round::Action;
use crate::rules::Decision;
use crate::rules::deny::DenyRules;
use crate::rules::report::disarm;
use crate::session::{
    Agent, Assignment, CallEnd, Capabilities, Clues, Delegation, DelegationEnd, Event, Message, Occasion,
    Prompt, Recipient, Reply, Transcripts,
};
use crate::store::Project;

/// The first two would choose the worker's model, and the last would move its edits out of the audit's sight.
const OVERRIDES: [&str; 3] = ["model", "effort", "isolation"];
/// A worker's first call can come before the files that name its packet.
const CLUE_TRIES: u32 = 20;
const CLUE_PAUSE: Duration = Duration::from_millis(25);

const TIMED_OUT: &str = "From mwa: that command ran out of time, so it shows nothing. Run it again with a longer `timeout`, up to 600000.";

pub struct Dialect;

impl Hooks for Dialect {
    fn capabilities(&self) -> Capabilities {
        Capabilities { hides_interrupts: true, ..Capabilities::default() }
    }

    fn deny_rules(&self, payload: &Value, project: &Project) -> Box<dyn DenyRules> {
        let home = home().unwrap_or_default();
        Box::new(Permissions {
            user_folder: user_folder(&home),
            home,
            folders: [self.folder(payload), project.root().to_owned()],
            cwd: Payload(payload).cwd(),
            binding: if is_unattended() { &["deny", "ask"] } else { &["deny"] },
            loaded: OnceCell::new(),
        })
    }

    fn folder(&self, payload: &Value) -> PathBuf {
        std::env::var_os("CLAUDE_PROJECT_DIR").map_or_else(|| Payload(payload).cwd(), PathBuf::from)
    }

    fn decode<'a>(&self, payload: &'a Value) -> Option<Event<'a>> {
        let payload = Payload(payload);
        Some(Event {
            agent: Agent::Named {
                name: payload.given("/agent_type")?,
                thread: payload.get("/agent_id"),
                model: None,
            },
            session: payload.get("/session_id"),
            // The server stays where the session started, whatever the manager's shell does.
            cwd: if payload.get("/tool_name") == mixed::TOOL {
                self.folder(payload.0)
            } else {
                payload.cwd()
            },
            occasion: occasion(payload)?,
            transcripts: Box::new(Subagents(payload)),
        })
    }

    fn encode(&self, payload: &Value, reply: Reply) -> Option<Value> {
        let payload = Payload(payload);
        let is_worker = payload.given("/agent_id").is_some() || payload.get("/agent_type") == HEADLESS_WORKER;
        let advice = || (timed_out(payload) && is_worker).then(|| TIMED_OUT.to_owned());
        let context = ("additionalContext", reply.text().or_else(advice).map(Value::from));
        match payload.name() {
            "SubagentStop" | "Stop" => payload::stop(reply),
            "PreToolUse" if reply.approves.is_some() && payload.get("/permission_mode") == "plan" => payload.deny(
                "mwa refused this: in plan mode, `delegate` takes only a QUESTION. Have the user approve the plan first.".into(),
            ),
            "PreToolUse" if reply.approves.is_some() && reply.decision == Decision::Pass => {
                payload::showing(None, reply.approves)
            }
            "PreToolUse" => match (reply.reason().or(reply.send_back).or(reply.warning), reply.assignment) {
                (Some(reason), _) => payload.deny(reason),
                (None, Some(worker)) => {
                    payload.reply([("updatedInput", input_for(payload, &worker)), context])
                }
                // The user's deny rules still win over this.
                (None, None) => payload.reply([
                    ("permissionDecision", (reply.decision == Decision::Approve).then(|| "allow".into())),
                    context,
                ]),
            },
            _ if is_delegation(payload) && payload.get("/tool_response/status") != "async_launched" => {
                let mut response = payload.0["tool_response"].clone();
                disarm_all(&mut response);
                payload.reply([
                    context,
                    ("updatedToolOutput", Some(response).filter(|it| *it != payload.0["tool_response"])),
                ])
            }
            _ => payload.reply([context]),
        }
    }
}

fn is_delegation(payload: Payload) -> bool {
    matches!(payload.get("/tool_name"), "Agent" | "Task" | "SendMessage")
}

fn occasion(payload: Payload) -> Option<Occasion> {
    let (call, response) = (payload.get("/tool_use_id"), &payload.0["tool_response"]);
    let stopping = |pointer| Occasion::Stopping { last_words: payload.get(pointer), was_sent_back: false };
    let delegating = |to, pointer| {
        Occasion::Delegating(Delegation { call, to, message: Message::Plain(payload.get(pointer)) })
    };
    Some(match (payload.name(), payload.get("/tool_name")) {
        ("SessionStart", _) => Occasion::Started,
        ("UserPromptSubmit", _) => {
            let is_from_person =
                !payload.is_notice('-') && !payload.get("/prompt").contains("<task-notification>");
            Occasion::Prompted(Prompt {
                is_from_person,
                starts_context: false,
                ended: notified(payload.get("/prompt")),
            })
        }
        ("PreToolUse", "SubagentHandback") => stopping("/tool_input/message"),
        ("SubagentStop", _) if payload.given("/agent_id").is_some() => stopping("/last_assistant_message"),
        ("Stop", _) if payload.get("/agent_type") == HEADLESS_WORKER => stopping("/last_assistant_message"),
        ("PreToolUse", "SendMessage") => {
            delegating(Recipient::Resumed(payload.get("/tool_input/to")), "/tool_input/message")
        }
        ("PreToolUse", "Agent" | "Task") => delegating(
            Recipient::New { role: payload.get("/tool_input/subagent_type"), name: "" },
            "/tool_input/prompt",
        ),
        ("PreToolUse", _) => payload.calling(action(payload)),
        (name @ ("PostToolUse" | "PostToolUseFailure"), _) if is_delegation(payload) => {
            let has_ended =
                response["status"] == "completed" || response["success"] == false || name != "PostToolUse";
            let end = match has_ended {
                true => DelegationEnd::Ended(payload.get("/tool_response/content/0/text")),
                false => DelegationEnd::Running,
            };
            Occasion::Delegated {
                call,
                thread: payload.given("/tool_response/agentId").map(String::from),
                end,
            }
        }
        ("PostToolUse" | "PostToolUseFailure", _) => {
            let output = ["/tool_response/stdout", "/tool_response/stderr", "/error"]
                .map(|pointer| payload.get(pointer));
            Occasion::Called(CallEnd {
                id: call,
                exit: exit_code(payload),
                output: output.join("\n").trim().to_owned(),
                is_still_running: !response["backgroundTaskId"].is_null()
                    || payload.0["tool_input"]["run_in_background"] == true
                    || payload.get("/tool_name") == "Monitor",
            })
        }
        _ => return None,
    })
}

fn action(payload: Payload) -> Action {
    match payload.get("/tool_name") {
        "Edit" | "MultiEdit" | "Write" => Action::write(payload.get("/tool_input/file_path")),
        "NotebookEdit" => Action::write(payload.get("/tool_input/notebook_path")),
        "Bash" | "Monitor" => Action::Shell(payload.get("/tool_input/command").to_owned()),
        "Grep" | "Glob" => Action::Search(payload.get("/tool_input/path").to_owned()),
        "Read" | "TodoWrite" | "ToolSearch" | "WebFetch" | "WebSearch" => Action::Harmless,
        _ => Action::Unknown,
    }
}

/// With no background tasks, Claude Code ends such a command by a signal, and reports that as its exit code.
fn timed_out(payload: Payload) -> bool {
    let error = payload.get("/error");
    ["Exit code 143", "Exit code 137"].iter().any(|start| error.starts_with(start))
        && error.contains("Command timed out")
}

/// No field holds it. `None` when the command was interrupted or ran out of time.
fn exit_code(payload: Payload) -> Option<i32> {
    let response = &payload.0["tool_response"];
    if payload.0["is_interrupt"] == true || response["interrupted"] == true || timed_out(payload) {
        None
    } else if payload.name() == "PostToolUseFailure" {
        payload.get("/error").strip_prefix("Exit code ")?.split_whitespace().next()?.parse().ok()
    } else {
        // Exit 1 from grep, diff or test arrives as a success with an explanation.
        Some(i32::from(!response["exitMeaning"].is_null() || !response["returnCodeInterpretation"].is_null()))
    }
}

/// The background tasks that this prompt reports as ended, each with its last words.
fn notified<'a>(prompt: &'a str) -> Vec<(&'a str, &'a str)> {
    let inside = |text: &'a str, tag: &str| {
        Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
    };
    let notices = prompt.split("<task-notification>").skip(1);
    notices
        .filter_map(|notice| Some((inside(notice, "task-id")?, inside(notice, "result").unwrap_or_default())))
        .collect()
}

/// `None` where the manager's own input serves.
fn input_for(payload: Payload, worker: &Assignment) -> Option<Value> {
    let asked = &payload.0["tool_input"];
    let mut input = asked.as_object().filter(|_| worker.replaces_thread)?.clone();
    input.retain(|key, _| !OVERRIDES.contains(&key.as_str()));
    if let Some(own) = &worker.own {
        escalation::apply_own(&mut input, own);
    }
    if let Some(stronger) = &worker.escalation {
        escalation::apply(&mut input, &worker.role, stronger);
    }
    Some(Value::from(input)).filter(|input| input != asked)
}

/// `Agent` and `SendMessage` each hold the worker's words in another place.
fn disarm_all(value: &mut Value) {
    match value {
        Value::String(text) => *text = disarm(text),
        Value::Array(items) => items.iter_mut().for_each(disarm_all),
        Value::Object(fields) => fields.values_mut().for_each(disarm_all),
        _ => {}
    }
}

/// The files that Claude Code keeps about each subagent, beside the session's transcript.
struct Subagents<'a>(Payload<'a>);

impl Transcripts for Subagents<'_> {
    /// Only a manager's hooks fire for a subagent that is none of mwa's.
    fn host(&self) -> Option<String> {
        self.0.given("/agent_id").map(|_| std::env::var("CLAUDE_CODE_AGENT").unwrap_or_default())
    }

    fn clues(&self, waiting: usize) -> Option<Clues> {
        let folder = Path::new(self.0.get("/transcript_path")).with_extension("").join("subagents");
        let first_line = |extension: &str| -> Option<Value> {
            let file =
                File::open(folder.join(format!("agent-{}.{extension}", self.0.get("/agent_id")))).ok()?;
            serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter().next()?.ok()
        };
        (0..CLUE_TRIES).find_map(|_| {
            let call = first_line("meta.json").and_then(|meta| meta["toolUseId"].as_str().map(String::from));
            let packet = first_line("jsonl").map(|row| field(&row, "/message/content").to_owned());
            if call.is_none() && packet.is_none() && waiting > 1 {
                std::thread::sleep(CLUE_PAUSE);
                return None;
            }
            Some(Clues { call, packet, name: None })
        })
    }
}
