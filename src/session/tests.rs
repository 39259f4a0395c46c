//! Whole sessions, with no harness.

use std::path::Path;

use super::*;
use crate::round::{Action, Call, Engine};
use crate::rules::bounds::Bounds;
use crate::rules::deny::DenyRules;
use crate::rules::{Decision, Rule};
use crate::store::Project;

const PACKET: &str = "TASK: Make a\nAllowed Files: a.txt\nVerify Command: ./check a.txt";
const SETTINGS: &str = r#"{"agents": {"lead": {"kind": "manager", "delegates_to": ["hand"]}, "hand": {"kind": "worker"}},
    "escalation": {"model": "stronger"}, "worker_search": false}"#;

struct Session {
    guard: Guard,
    folder: tempfile::TempDir,
}

struct NoPush;

impl DenyRules for NoPush {
    fn refuses_command(&self, command: &str) -> Option<String> {
        command.starts_with("git push").then(|| "git push*".into())
    }

    fn refuses_reading(&self, path: &Path) -> bool {
        path.ends_with("secret.txt")
    }
}

impl Session {
    fn new(supervision: Supervision) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = Project::around(folder.path());
        let engine = Engine {
            bounds: Bounds::of(project.tree.clone(), crate::cli::grammar),
            project,
            settings: serde_json::from_str(SETTINGS).unwrap(),
            deny: Box::new(NoPush),
            recorded_commands: |_| Ok(vec![(String::new(), "test -f a && git push".into())]),
        };
        Self {
            guard: Guard {
                engine,
                harness: "none",
                own_agents: Default::default(),
                capabilities: Capabilities::default(),
                supervision,
                in_loop: false,
            },
            folder,
        }
    }

    /// The manager has no thread.
    fn send(&self, thread: &str, occasion: Occasion) -> Reply {
        let agent =
            Agent::Named { name: if thread.is_empty() { "lead" } else { "hand" }, thread, model: None };
        let cwd = self.guard.engine.project.root().to_owned();
        handle(
            &self.guard,
            &Event { agent, session: "session", cwd, occasion, transcripts: Box::new(NoTranscripts) },
        )
    }

    fn call(&self, thread: &str, action: Action) -> Decision {
        self.send(
            thread,
            Occasion::Calling(Call {
                id: "call".into(),
                cwd: self.guard.engine.project.root().to_owned(),
                action,
            }),
        )
        .decision
    }

    fn delegate(&self, thread: &str, role: &str, text: &str) -> Reply {
        let to = Recipient::New { role, name: "" };
        let reply = self
            .send("", Occasion::Delegating(Delegation { call: thread, to, message: Message::Plain(text) }));
        self.send(
            "",
            Occasion::Delegated { call: thread, thread: Some(thread.into()), end: DelegationEnd::Running },
        );
        reply
    }

    fn report(&self, thread: &str, report: &str) -> Reply {
        self.send(
            "",
            Occasion::Delegated {
                call: thread,
                thread: Some(thread.into()),
                end: DelegationEnd::Reported(report),
            },
        )
    }

    fn work(&self, thread: &str, exit: i32) {
        self.call(thread, Action::write("a.txt"));
        std::fs::write(self.folder.path().join("a.txt"), thread).unwrap();
        self.call(thread, Action::Shell("./check a.txt".into()));
        self.send(thread, Occasion::Called(CallEnd { id: "call", exit: Some(exit), ..CallEnd::default() }));
    }
}

fn rule(decision: &Decision) -> Option<Rule> {
    if let Decision::Refuse(refusal) = decision { Some(refusal.rule) } else { None }
}

#[test]
fn each_refusal_names_its_rule() {
    let session = Session::new(Supervision::Attended);
    let shell = |line: &str| session.call("", Action::Shell(line.into()));
    assert_eq!(rule(&session.delegate("w", "other", PACKET).decision), Some(Rule::Delegation));
    assert_eq!(rule(&session.delegate("w", "hand", "Do it").decision), Some(Rule::Packet));
    assert_eq!(session.delegate("w", "hand", PACKET).decision, Decision::Pass);
    assert_eq!(rule(&session.delegate("x", "hand", PACKET).decision), Some(Rule::Overlap));
    assert_eq!(rule(&session.call("", Action::write("a.txt"))), Some(Rule::ManagerEdit));
    assert_eq!(rule(&session.call("w", Action::write("b.txt"))), Some(Rule::Scope));
    assert_eq!(rule(&shell("mwa features pass 1 --verify 'git push'")), Some(Rule::DenyRule));
    assert_eq!(rule(&shell("mwa features verify")), Some(Rule::DenyRule));
}

#[test]
fn only_an_unattended_run_approves() {
    for (supervision, decision) in
        [(Supervision::Attended, Decision::Pass), (Supervision::Unattended, Decision::Approve)]
    {
        let session = Session::new(supervision);
        session.delegate("w", "hand", PACKET);
        assert_eq!(session.call("w", Action::write("a.txt")), decision);
    }
}

#[test]
fn a_worker_is_sent_back_once_and_the_third_attempt_is_stronger() {
    let session = Session::new(Supervision::Attended);
    for (thread, exit, verdict) in [("1", 1, "FAIL"), ("2", 1, "FAIL"), ("3", 0, "PASS")] {
        let escalation = session.delegate(thread, "hand", PACKET).assignment.unwrap().escalation;
        assert_eq!(
            escalation.and_then(|stronger| stronger.model).as_deref(),
            (thread == "3").then_some("stronger")
        );
        assert!(session.report(thread, "STATUS: DONE").send_back.unwrap().contains("./check a.txt"));
        session.work(thread, exit);
        assert!(
            session
                .report(thread, "STATUS: DONE")
                .verdict
                .unwrap()
                .starts_with(&format!("mwa verdict: {verdict}"))
        );
    }
}

#[test]
fn an_answer_cites_nothing_that_the_harness_denies() {
    let session = Session::new(Supervision::Attended);
    std::fs::write(session.folder.path().join("secret.txt"), "hunter2").unwrap();
    session.delegate("w", "hand", "QUESTION: What is the password?");
    assert_eq!(session.call("w", Action::Search(String::new())), Decision::Pass);
    assert_eq!(rule(&session.call("w", Action::write("a.txt"))), Some(Rule::Scope));
    let verdict = session.report("w", "It is at secret.txt:1").verdict.unwrap();
    assert!(
        verdict.contains("ANSWERED")
            && verdict.contains("secret.txt:1 is denied")
            && !verdict.contains("hunter2"),
        "{verdict}"
    );
}
