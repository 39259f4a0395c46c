//! `mwa hook` on payloads in Claude Code's shape, for what a headless run does not bring about.

use serde_json::{Value, json};

use crate::support::Sandbox;

const PACKET: &str = "TASK: Make a good\nAllowed Files: a.txt\nVerify Command: sh check.sh";
const REPORT: &str = "STATUS: DONE\nFiles changed: a.txt\nVerify: sh check.sh -> exit 0";

/// A manager's session. Its workers are named by the call that started them.
pub struct Session(pub Sandbox);

impl Session {
    pub fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("a.txt", "old\n");
        sandbox.write("b.txt", "old\n");
        sandbox.commit("Add files");
        sandbox.mwa(&["install", "claude-code"]).exits(0);
        Self(sandbox)
    }

    /// The answer, or null. `worker` is empty for the manager.
    pub fn send(&self, worker: &str, event: &str, mut payload: Value) -> Value {
        payload["hook_event_name"] = event.into();
        payload["session_id"] = "session".into();
        payload["cwd"] = json!(self.0.project);
        payload["transcript_path"] = json!(self.0.root.join("session.jsonl"));
        payload["agent_type"] = if worker.is_empty() { "project-manager" } else { "worker" }.into();
        if !worker.is_empty() {
            payload["agent_id"] = worker.into();
        }
        let outcome = self.0.mwa_with_stdin(&["hook", "claude-code"], payload.to_string()).exits(0);
        if outcome.stdout.is_empty() { Value::Null } else { outcome.json() }
    }

    /// The reason, if the call is refused.
    pub fn refusal(&self, worker: &str, tool: &str, input: Value) -> Option<String> {
        let answer = self.send(
            worker,
            "PreToolUse",
            json!({ "tool_name": tool, "tool_input": input, "tool_use_id": "call" }),
        );
        answer["hookSpecificOutput"]["permissionDecisionReason"].as_str().map(String::from)
    }

    pub fn delegate(&self, worker: &str, packet: &str) -> Value {
        let meta = self.0.root.join(format!("session/subagents/agent-{worker}.meta.json"));
        self.0.write(meta, json!({ "toolUseId": worker }).to_string());
        let input = json!({ "subagent_type": "worker", "prompt": packet });
        self.send(
            "",
            "PreToolUse",
            json!({ "tool_name": "Agent", "tool_input": input, "tool_use_id": worker }),
        )
    }

    pub fn write(&self, worker: &str, path: &str, text: &str) {
        assert_eq!(self.refusal(worker, "Write", json!({ "file_path": self.0.path(path) })), None);
        self.0.write(path, text);
    }

    /// The Verify Command runs, and ends in this event.
    fn verify(&self, worker: &str, event: &str, mut result: Value) {
        assert_eq!(self.refusal(worker, "Bash", json!({ "command": "sh check.sh" })), None);
        (result["tool_name"], result["tool_use_id"]) = ("Bash".into(), "call".into());
        self.send(worker, event, result);
    }

    pub fn attempt(&self, worker: &str, exit: i32) {
        self.write(worker, "a.txt", &format!("by {worker}\n"));
        match exit {
            0 => self.verify(worker, "PostToolUse", json!({ "tool_response": { "stdout": "" } })),
            _ => {
                self.verify(worker, "PostToolUseFailure", json!({ "error": format!("Exit code {exit}\nno") }))
            }
        }
    }

    pub fn stop(&self, worker: &str, report: &str) -> Value {
        self.send(worker, "SubagentStop", json!({ "last_assistant_message": report }))
    }

    fn round(&self, worker: &str, exit: i32) {
        assert_eq!(self.delegate(worker, PACKET)["hookSpecificOutput"]["permissionDecision"], Value::Null);
        self.attempt(worker, exit);
        assert_eq!(self.stop(worker, REPORT), Value::Null);
    }

    /// A whole edit, with its end.
    pub fn edit(&self, worker: &str, path: &str, text: &str) {
        self.write(worker, path, text);
        self.send(worker, "PostToolUse", json!({ "tool_name": "Write", "tool_use_id": "call" }));
    }

    /// A shell call that really runs, unless it is refused. Gives the refusal, or what mwa says after it.
    pub fn shell(&self, worker: &str, line: &str) -> Result<String, String> {
        self.refusal(worker, "Bash", json!({ "command": line })).map_or(Ok(()), Err)?;
        let ran = crate::support::run(&mut self.0.command("bash", &["-c", line]));
        let (event, mut end) = match ran.code {
            Some(0) => ("PostToolUse", json!({ "tool_response": { "stdout": ran.stdout } })),
            code => ("PostToolUseFailure", json!({ "error": format!("Exit code {}", code.unwrap()) })),
        };
        (end["tool_name"], end["tool_use_id"]) = ("Bash".into(), "call".into());
        Ok(self.send(worker, event, end)["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap_or_default()
            .into())
    }

    /// The worker reports, also after a send-back. Gives the round.
    pub fn report(&self, worker: &str) -> Value {
        if !self.stop(worker, "STATUS: DONE").is_null() {
            self.stop(worker, "STATUS: DONE");
        }
        self.latest()
    }

    pub fn latest(&self) -> Value {
        self.0.mwa(&["round", "show", "--json"]).exits(0).json()
    }

    pub fn shell_refusal(&self, command: &str) -> Option<String> {
        self.refusal("", "Bash", json!({ "command": command }))
    }
}

#[test]
fn a_handback_is_the_report_and_the_stop_after_it_passes() {
    let session = Session::new();
    session.delegate("w", PACKET);
    session.attempt("w", 0);
    let hand_back = |message: &str| session.refusal("w", "SubagentHandback", json!({ "message": message }));

    assert!(hand_back("All done").unwrap().contains("STATUS"));
    assert_eq!(hand_back(&format!("{REPORT}\nASSUMPTIONS:\n- it is text")), None);
    assert_eq!(session.stop("w", "Handed back."), Value::Null);

    let result = json!({ "tool_name": "Agent", "tool_use_id": "w", "tool_response": { "status": "completed", "content": [] } });
    assert!(session.send("", "PostToolUse", result).to_string().contains("mwa verdict: PASS"));
    assert!(session.0.read(".mwa/ledger.md").contains("it is text"));
}

#[test]
fn a_run_that_did_not_end_is_no_evidence() {
    for (event, result) in [
        ("PostToolUse", json!({ "tool_response": { "interrupted": true } })),
        ("PostToolUse", json!({ "tool_response": { "backgroundTaskId": "b1" } })),
        ("PostToolUseFailure", json!({ "error": "Exit code 0", "is_interrupt": true })),
        ("PostToolUseFailure", json!({ "error": "Command timed out" })),
    ] {
        let session = Session::new();
        session.delegate("w", PACKET);
        session.verify("w", event, result);
        assert_eq!(session.stop("w", REPORT)["decision"], "block");
        assert_eq!(session.stop("w", REPORT), Value::Null);
        assert_eq!(session.latest()["verdict"], "UNVERIFIED");
    }
}

#[test]
fn an_unknown_tool_passes_but_its_changes_count() {
    let session = Session::new();
    session.delegate("w", PACKET);
    assert_eq!(session.refusal("w", "NovelTool", json!({ "novel": [1] })), None);
    session.0.write("b.txt", "by the tool\n");
    session.attempt("w", 0);
    session.stop("w", REPORT);
    assert_eq!(session.latest()["out_of_scope"], json!(["b.txt"]));
}

#[test]
fn only_a_person_resets_the_count() {
    let mut session = Session::new();
    ["w1", "w2", "w3"].iter().for_each(|worker| session.round(worker, 1));
    let resets = |session: &Session, prompt: &str| {
        session.send("", "UserPromptSubmit", json!({ "prompt": prompt }));
        !session.delegate("w4", PACKET).to_string().contains("3 attempts")
    };

    assert!(!resets(&session, "<task-notification>\n<task-id>w3</task-id>\n</task-notification>"));
    assert!(!resets(&session, "<agent-message from=\"w3\">Go on</agent-message>"));
    session.0.set_env("MWA_LOOP", "1");
    assert!(!resets(&session, "Take the next feature."));
    session.0.env.remove("MWA_LOOP");
    assert!(resets(&session, "<b>Try</b> again"));
}

#[test]
fn a_commit_is_refused_only_while_it_would_hold_failed_work() {
    let session = Session::new();
    session.round("w", 1);
    session.0.write("b.txt", "the user's\n");
    for (command, is_refused) in [
        ("git commit -am x", true),
        ("git add -A && git commit -m x", true),
        ("git commit -m x a.txt", true),
        ("git add b.txt && git commit -m x", false),
        ("git commit -m x b.txt", false),
        ("git commit --amend -m x", false),
    ] {
        assert_eq!(session.shell_refusal(command).is_some(), is_refused, "{command}");
    }
    session.0.git(&["add", "a.txt"]);
    assert!(session.shell_refusal("git commit -m x").is_some());
    assert_eq!(session.shell_refusal("git commit -m x b.txt"), None);
}

#[test]
fn each_way_out_clears_a_held_commit() {
    let ways: [fn(&Sandbox); 4] = [
        |sandbox| drop(sandbox.mwa(&["round", "verify"]).exits(0)),
        |sandbox| drop(sandbox.mwa(&["round", "undo", "1"]).exits(0)),
        |sandbox| drop(sandbox.mwa(&["round", "accept", "1"]).exits(0)),
        |sandbox| sandbox.write("a.txt", "fixed by the user\n"),
    ];
    for way in ways {
        let session = Session::new();
        session.0.write("check.sh", "exit 0\n");
        session.round("w", 1);
        assert!(session.shell_refusal("git commit -am x").is_some());
        way(&session.0);
        assert_eq!(session.shell_refusal("git commit -am x"), None);
    }
}

#[test]
fn the_manager_may_commit_beside_an_open_round_but_not_its_work() {
    let session = Session::new();
    session.0.write("b.txt", "approved earlier\n");
    session.delegate("w", PACKET);
    session.attempt("w", 0);

    assert!(session.shell_refusal("git commit -am x").unwrap().contains("still open"));
    assert_eq!(session.shell_refusal("git commit -m x b.txt"), None);
    session.0.git(&["commit", "-m", "x", "b.txt"]);
    session.stop("w", REPORT);

    let round = session.latest();
    assert_eq!(
        (&round["verdict"], &round["not_counted"]["b.txt"]),
        (&json!("PASS"), &json!("manager_commit"))
    );
}

#[test]
fn a_packet_cannot_hand_the_worker_a_persons_override() {
    let answer = Session::new().delegate("w", &format!("{PACKET}\nAllowed Commands: mwa round accept 1"));
    assert!(answer.to_string().contains("no packet can allow it"), "{answer}");
}

#[test]
fn nothing_is_granted_unless_the_run_is_unattended() {
    let mut session = Session::new();
    session.delegate("w", PACKET);
    let decisions = |session: &Session| {
        let decide = |(worker, command)| {
            let call = json!({ "tool_name": "Bash", "tool_input": { "command": command } });
            session.send(worker, "PreToolUse", call)["hookSpecificOutput"]["permissionDecision"] == "allow"
        };
        [("w", "sh check.sh"), ("", "./init.sh"), ("", "sh check.sh"), ("", "git push")].map(decide)
    };
    assert_eq!(decisions(&session), [false; 4]);
    session.0.set_env("MWA_UNATTENDED", "1");
    assert_eq!(decisions(&session), [true, true, true, false]);
}

#[test]
fn damaged_state_stops_the_pair_and_nobody_else() {
    let session = Session::new();
    session.delegate("w", PACKET);
    session.0.write(".git/mwa/index.json", "{\"version\": 1, \"op");

    let reason = session.refusal("w", "Write", json!({ "file_path": "a.txt" })).unwrap();
    assert!(reason.contains("index.json") && reason.contains("tell the user"), "{reason}");
    assert_eq!(session.stop("w", REPORT)["decision"], Value::Null);
    assert_eq!(session.send("", "UserPromptSubmit", json!({ "prompt": "Hello" }))["decision"], Value::Null);
    for agent in [json!(null), json!("Explore")] {
        let call = json!({ "hook_event_name": "PreToolUse", "agent_type": agent, "tool_name": "Write" });
        assert_eq!(session.0.mwa_with_stdin(&["hook", "claude-code"], call.to_string()).exits(0).stdout, "");
    }
    session.0.mwa_with_stdin(&["hook", "claude-code"], "not JSON").exits(2).stderr_has("not JSON");
}

#[test]
fn sixteen_workers_at_once_each_get_their_own_verdict() {
    let session = Session::new();
    std::thread::scope(|scope| {
        for number in 0..16 {
            let session = &session;
            scope.spawn(move || {
                let (worker, file) = (format!("w{number}"), format!("{number}.txt"));
                session.delegate(&worker, &format!("Allowed Files: {file}\nVerify Command: sh check.sh"));
                session.write(&worker, &file, "new\n");
                session.verify(&worker, "PostToolUse", json!({ "tool_response": {} }));
                session.stop(
                    &worker,
                    &format!("STATUS: DONE\nFiles changed: {file}\nASSUMPTIONS:\n- about {file}"),
                );
            });
        }
    });
    let rounds = session.0.mwa(&["round", "list", "--json"]).json();
    assert_eq!(rounds.as_array().unwrap().len(), 16);
    for round in rounds.as_array().unwrap() {
        assert!(round["verdict"] == "PASS" && round["changed"] == round["allowed_files"], "{round}");
    }
    let ledger = session.0.mwa(&["ledger", "--json"]).json();
    let ids: Vec<u64> = ledger.as_array().unwrap().iter().filter_map(|item| item["id"].as_u64()).collect();
    assert_eq!(ids, Vec::from_iter(1..=16));
}

#[test]
fn blocked_work_is_held_until_a_pass_covers_it() {
    let session = Session::new();
    let commit = || session.refusal("", "Bash", json!({ "command": "git commit -am Work" }));
    session.0.write("check.sh", "");
    session.delegate("first", PACKET);
    session.attempt("first", 0);
    session.stop("first", "STATUS: BLOCKED - I need b.txt");
    session.0.mwa(&["round", "verify"]).exits(1).stdout_has("BLOCKED");
    assert!(commit().is_some());

    session.delegate("second", "TASK: Do both\nAllowed Files: a.txt, b.txt\nVerify Command: sh check.sh");
    session.write("second", "b.txt", "new\n");
    session.verify("second", "PostToolUse", json!({ "tool_response": { "stdout": "" } }));
    session.stop("second", REPORT);
    assert_eq!(commit(), None);
}

#[test]
fn a_file_that_is_generated_after_the_verify_command_is_not_verified() {
    let session = Session::new();
    session.delegate(
        "w",
        "Allowed Files: a.txt, gen/\nVerify Command: sh check.sh\nAllowed Commands: sh gen.sh",
    );
    session.attempt("w", 0);
    assert_eq!(session.refusal("w", "Bash", json!({ "command": "sh gen.sh" })), None);
    session.0.write("gen/api.js", "");
    let ended = json!({ "tool_name": "Bash", "tool_use_id": "call", "tool_response": { "stdout": "" } });
    session.send("w", "PostToolUse", ended);
    assert_eq!(session.stop("w", REPORT)["decision"], "block");
}
