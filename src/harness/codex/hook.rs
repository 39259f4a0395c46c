//! Codex's hook payloads, and the answers that it understands.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::config::user_folder;
use super::deny::Rules;
use super::transcript;
use crate::harness::folders::home;
use crate::harness::hook::{Hooks, is_unattended};
use crate::harness::mixed;
use crate::harness::payload::{self, Payload};
use crate::round::Action;
use crate::rules::deny::DenyRules;
use crate::rules::settings::{escalated, role_of};
use crate::rules::{Decision, patch};
use crate::session::{
    Agent, Assignment, CallEnd, Capabilities, Clues, Delegation, DelegationEnd, Event, Message, Occasion,
    Prompt, Recipient, Reply, ToolNames, Transcripts,
};
use crate::store::Project;
use crate::sys::worktree::resolve;

/// Names the manager that runs on the main thread, whose payloads carry no role.
pub const ROLE: &str = "MWA_ROLE";

/// The first two would choose the worker's model, and the others would hand it the planning thread.
const OVERRIDES: [&str; 4] = ["model", "reasoning_effort", "fork_context", "fork_turns"];
const HARMLESS: [&str; 7] =
    ["view_image", "update_plan", "tool_search", "wait", "sleep", "list_agents", "list_agent_models"];
const WATCHING: [&str; 3] = ["wait_agent", "interrupt_agent", "close_agent"];

pub struct Dialect;

impl Hooks for Dialect {
    fn capabilities(&self) -> Capabilities {
        let tools = ToolNames {
            edit: "apply_patch",
            resume: "followup_task",
            wait: "wait_agent",
            worker_name: "task_name",
        };
        Capabilities {
            edits_need_approval: true,
            drops_delegations: true,
            packet_files: true,
            tools,
            ..Capabilities::default()
        }
    }

    fn deny_rules(&self, payload: &Value, project: &Project) -> Box<dyn DenyRules> {
        let here = resolve(&self.folder(payload));
        let in_project = here.ancestors().take_while(|folder| folder.starts_with(project.root()));
        let own = home().ok().map(|home| user_folder(&home)).into_iter().chain(["/etc/codex".into()]);
        Box::new(Rules {
            folders: own.chain(in_project.map(|folder| folder.join(".codex"))).collect(),
            binding: if is_unattended() { &["forbidden", "prompt"] } else { &["forbidden"] },
            loaded: OnceCell::new(),
        })
    }

    /// A payload's `cwd` is the call's, which may lie outside the project. A hook starts in the session's.
    fn folder(&self, _: &Value) -> PathBuf {
        PathBuf::from(".")
    }

    fn decode<'a>(&self, payload: &'a Value) -> Option<Event<'a>> {
        let payload = Payload(payload);
        let agent = match payload.given("/agent_id") {
            Some(thread) => {
                Agent::Named { name: payload.get("/agent_type"), thread, model: payload.given("/model") }
            }
            None => Agent::Manager(std::env::var(ROLE).ok()),
        };
        let (session, transcripts) = (payload.get("/session_id"), Box::new(Rollouts(payload)));
        Some(Event { agent, session, cwd: payload.cwd(), occasion: occasion(payload)?, transcripts })
    }

    fn encode(&self, payload: &Value, reply: Reply) -> Option<Value> {
        let payload = Payload(payload);
        let context = ("additionalContext", reply.text().map(Value::from));
        match (payload.name(), reply.reason()) {
            ("SubagentStop" | "Stop", _) => payload::stop(reply),
            ("PostCompact", _) => None,
            ("PermissionRequest", Some(reason)) => {
                payload.reply([("decision", Some(json!({ "behavior": "deny", "message": reason })))])
            }
            // With no answer, Codex asks the user.
            ("PermissionRequest", None) => payload.reply([(
                "decision",
                (reply.decision == Decision::Approve).then(|| json!({ "behavior": "allow" })),
            )]),
            (_, Some(reason)) => payload.deny(reason),
            // Codex's own prompt shows only the start of the packet.
            ("PreToolUse", None) if reply.approves.is_some() => payload::showing(None, reply.approves),
            ("PreToolUse", None) => {
                let input = reply.assignment.and_then(|worker| input_for(payload, worker));
                // Codex takes a new input only with `allow`, which approves nothing.
                payload.reply([
                    ("permissionDecision", input.is_some().then(|| "allow".into())),
                    ("updatedInput", input),
                    context,
                ])
            }
            (_, None) => payload.reply([context]),
        }
    }
}

/// Codex puts a tool's namespace, which a user can change, straight before its name.
fn is_tool(payload: Payload, names: &[&str]) -> bool {
    let tool = payload.get("/tool_name");
    !tool.starts_with("mcp__") && names.iter().any(|name| tool.ends_with(name))
}

/// In the newer of Codex's two sets of tools, the service encrypts each message to a worker.
fn is_encrypted(payload: Payload) -> bool {
    let is_older = payload.get("/tool_name") == "spawn_agent" || is_tool(payload, &["send_input"]);
    !is_older || payload.given("/tool_input/task_name").is_some()
}

fn recipient(payload: Payload) -> Option<Recipient> {
    let target = payload.get("/tool_input/target").trim_start_matches("/root/");
    if is_tool(payload, &["spawn_agent"]) {
        let role = role_of(payload.get("/tool_input/agent_type"));
        Some(Recipient::New { role, name: payload.get("/tool_input/task_name") })
    } else if is_tool(payload, &["followup_task", "send_input"]) {
        Some(Recipient::Resumed(target))
    } else {
        is_tool(payload, &["send_message"]).then_some(Recipient::Notified(target))
    }
}

fn occasion(payload: Payload) -> Option<Occasion> {
    let id = payload.get("/tool_use_id");
    Some(match (payload.name(), recipient(payload)) {
        ("SessionStart" | "SubagentStart", _) => Occasion::Started,
        ("PostCompact", _) => Occasion::Compacted,
        ("UserPromptSubmit", _) => {
            Occasion::Prompted(Prompt { is_from_person: !payload.is_notice('_'), ..Prompt::default() })
        }
        ("PreToolUse", Some(to)) => {
            let message = if is_encrypted(payload) {
                Message::Encrypted
            } else {
                Message::Plain(payload.get("/tool_input/message"))
            };
            Occasion::Delegating(Delegation { call: id, to, message })
        }
        ("PreToolUse", None) => payload.calling(action(payload)),
        ("PermissionRequest", _) if payload.get("/tool_name") == mixed::TOOL => {
            payload.calling(Action::Unknown)
        }
        ("PermissionRequest", _) => Occasion::AskingPermission(payload.call(action(payload))),
        // With the older tools, the result names the new worker's thread.
        ("PostToolUse", Some(_)) => {
            let response: Value = serde_json::from_str(payload.get("/tool_response")).unwrap_or_default();
            Occasion::Delegated {
                call: id,
                thread: response["agent_id"].as_str().map(String::from),
                end: DelegationEnd::Running,
            }
        }
        ("PostToolUse", None) if is_tool(payload, &WATCHING) => Occasion::Waited,
        ("PostToolUse", None) => Occasion::Called(CallEnd {
            id,
            output: payload.get("/tool_response").trim().to_owned(),
            ..CallEnd::default()
        }),
        ("SubagentStop" | "Stop", _) => Occasion::Stopping {
            last_words: payload.get("/last_assistant_message"),
            was_sent_back: payload.0["stop_hook_active"] == true,
        },
        _ => return None,
    })
}

fn action(payload: Payload) -> Action {
    let command = payload.get("/tool_input/command");
    match payload.get("/tool_name") {
        "apply_patch" => Action::Edit(patch::targets(command)),
        "Bash" => Action::Shell(command.to_owned()),
        _ if is_tool(payload, &HARMLESS) || is_tool(payload, &WATCHING) => Action::Harmless,
        _ => Action::Unknown,
    }
}

/// `None` where the manager's own input serves.
fn input_for(payload: Payload, worker: Assignment) -> Option<Value> {
    let asked = &payload.0["tool_input"];
    let mut input = asked.as_object()?.clone();
    if worker.replaces_thread {
        input.retain(|key, _| !OVERRIDES.contains(&key.as_str()));
        input.extend(is_encrypted(payload).then(|| ("fork_turns".into(), "none".into())));
        let agent = if worker.escalation.is_some() { escalated(&worker.role) } else { worker.role };
        input.insert("agent_type".into(), agent.into());
    }
    input.extend(worker.message.map(|message| ("message".into(), message.into())));
    Some(Value::from(input)).filter(|input| input != asked)
}

struct Rollouts<'a>(Payload<'a>);

impl Rollouts<'_> {
    /// The transcript of the thread that the event is about.
    fn own(&self) -> &Path {
        Path::new(self.0.get(if self.0.name() == "SubagentStop" {
            "/agent_transcript_path"
        } else {
            "/transcript_path"
        }))
    }
}

impl Transcripts for Rollouts<'_> {
    /// The hooks are the profile's, so every session that has them is a manager's.
    fn host(&self) -> Option<String> {
        Some(std::env::var(ROLE).unwrap_or_default())
    }

    /// With `--ephemeral` there is no transcript, and so no name.
    fn clues(&self, _: usize) -> Option<Clues> {
        matches!(self.0.name(), "SubagentStart" | "UserPromptSubmit").then(|| Clues {
            call: None,
            name: Some(transcript::task_name(self.own())).filter(|name| !name.is_empty()),
            packet: Some(self.0.get("/prompt").to_owned()),
        })
    }

    fn exit_codes(&self) -> Vec<(String, i32)> {
        transcript::exit_codes(self.own()).collect()
    }

    fn last_words(&self, thread: &str, since: Timestamp) -> Option<String> {
        transcript::last_words(&transcript::of_worker(self.own(), thread)?, since)
    }
}
