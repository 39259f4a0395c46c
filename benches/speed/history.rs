//! Hooks and rounds in a project with few past rounds, and in one with many.

use std::cell::Cell;
use std::time::Duration;

use serde_json::{Value, json};

use crate::measure::{Job, medians};
use crate::support::Sandbox;
use crate::table::Goal::AtMost;
use crate::table::{Figure, Table};

const FEW: u64 = 10;
const MANY: u64 = 10_000;
/// The rounds at the end of a long history that are really played: more than the index keeps.
const PLAYED: u64 = 50;
const FLAT: f64 = 1.25;
const HARNESSES: [&str; 3] = ["opencode", "claude-code", "codex"];

const CHECK: &str = "grep -q round src/checkout.ts";
const NOTES: [&str; 2] =
    ["a cart of zero-quantity lines counts as empty", "the message as the browser shows it"];

struct History {
    sandbox: Sandbox,
    /// The number of the latest round, which also names its worker.
    round: Cell<u64>,
}

pub fn hooks_and_rounds(table: &mut Table) {
    let (few, many) = (History::of(FEW), History::of(MANY));
    rounds(table, &few, &many);
    few.delegate();
    many.delegate();
    hooks(table, &few, &many);
    status_line(table, &many);
}

fn hooks(table: &mut Table, few: &History, many: &History) {
    let floor = Job::floor(&many.sandbox);
    // What is measured, and a twin that must be refused, which shows that the guard is awake.
    let calls = [
        ("worker's edit", "worker", "edit", "src/checkout.ts", "src/cart.ts"),
        ("worker's shell read", "worker", "bash", "grep -n total src/cart.ts | head -20", "grep -r total ."),
        (
            "manager's shell",
            "project-manager",
            "bash",
            "git diff --stat && npm test 2>&1 | tail",
            "rm src/cart.ts",
        ),
    ];
    for harness in HARNESSES {
        let args = ["hook", harness];
        let allowed = if harness == "opencode" { "\"refuse\": null" } else { "" };
        for (name, agent, tool, good, bad) in calls {
            let [after_few, after_many] = [few, many].map(|history| {
                let call = |answer, subject| {
                    Job::mwa(&history.sandbox, &args, answer)
                        .stdin(history.call(harness, agent, tool, subject))
                };
                call("mwa refused this", bad).time();
                call(allowed, good)
            });
            let [floor, few, many] =
                medians(151, [&|| floor.time(), &|| after_few.time(), &|| after_many.time()]);
            let work = format!("`hook {harness}`, {name}, after 10,000 rounds");
            table.ratio(&work, many, ("`true`", floor), AtMost(2.0));
            table.ratio("The same", many, ("after 10", few), AtMost(FLAT));
            table.limit("The same, memory", after_many.memory(), Figure::Mib(10.0));
        }
    }
}

fn status_line(table: &mut Table, history: &History) {
    let open = format!("mwa: round {}", history.round.get());
    let line = Job::mwa(&history.sandbox, &["status", "--line"], &open);
    let hook = Job::mwa(&history.sandbox, &["hook", "claude-code"], "").stdin(history.call(
        "claude-code",
        "project-manager",
        "bash",
        "git status",
    ));
    let [line, hook] = medians(151, [&|| line.time(), &|| hook.time()]);
    table.ratio("`status --line`, after 10,000 rounds", line, ("a hook for `git status`", hook), AtMost(1.0));
}

fn rounds(table: &mut Table, few: &History, many: &History) {
    let [with_notes] = medians(21, [&|| many.play_by_hand()]);
    table.limit(
        "`round start` and `finish`, with 20,000 lines in the ledger",
        with_notes,
        Duration::from_millis(100),
    );
    // The ledger is a file of the project, which git reads as it does any other of that size.
    few.sandbox.write(".mwa/ledger.md", "");
    many.sandbox.write(".mwa/ledger.md", "");
    let [few, many] = medians(21, [&|| few.play_by_hand(), &|| many.play_by_hand()]);
    table.ratio(
        "The same, after 10,000 rounds, with the ledger emptied",
        many,
        ("after 10", few),
        AtMost(FLAT),
    );
}

impl History {
    fn of(rounds: u64) -> Self {
        let sandbox = Sandbox::new();
        for file in ["src/cart.ts", "src/checkout.ts", "tests/checkout.test.ts"] {
            sandbox.write(file, "export {};\n");
        }
        sandbox.commit("Add the project");
        for harness in HARNESSES {
            sandbox.mwa(&["install", harness]).exits(0);
        }
        let history = Self { sandbox, round: Cell::new(0) };
        (0..FEW).for_each(|_| history.play_by_hooks());
        if rounds > FEW {
            history.repeat_last_round_until(rounds - PLAYED);
            (0..PLAYED).for_each(|_| history.play_by_hooks());
        }
        let lines =
            |args: &[&str], text: &str| history.sandbox.mwa(args).exits(0).stdout.matches(text).count();
        assert_eq!(lines(&["round", "list", "--all"], "PASS"), rounds as usize);
        NOTES.iter().for_each(|note| assert_eq!(lines(&["ledger"], note), rounds as usize));
        history
    }

    /// Copies the latest round's record, journal and ledger lines, since playing them all takes minutes.
    fn repeat_last_round_until(&self, last: u64) {
        let Self { sandbox, round } = self;
        let state = |name: &str| format!(".git/mwa/{name}");
        let load = |name: &str| serde_json::from_str::<Value>(&sandbox.read(state(name))).unwrap();
        let (model, mut index) = (round.replace(last), load("index.json"));
        let mut record = load(&format!("rounds/{model}.json"));
        (record["id"], record["task"]) = ("NUMBER".into(), "NUMBER".into());
        let record = record.to_string();
        let journal = sandbox.read(state(&format!("rounds/{model}.log")));
        let mut ledger = sandbox.read(".mwa/ledger.md");
        let lines: Vec<String> = ledger.lines().rev().take(NOTES.len()).map(String::from).collect();
        let mut note = index["last_note"].as_u64().unwrap();
        for id in model + 1..=last {
            sandbox.write(state(&format!("rounds/{id}.json")), record.replace("\"NUMBER\"", &id.to_string()));
            sandbox.write(state(&format!("rounds/{id}.log")), &journal);
            for line in lines.iter().rev() {
                note += 1;
                let text =
                    line.split_once(". ").unwrap().1.replace(&format!(" {model})"), &format!(" {id})"));
                ledger += &format!("- [ ] {note}. {text}\n");
            }
        }
        (index["last_round"], index["last_note"]) = (last.into(), note.into());
        sandbox.write(state("index.json"), index.to_string());
        sandbox.write(".mwa/ledger.md", ledger);
    }

    fn next_packet(&self) -> String {
        self.round.set(self.round.get() + 1);
        let files = "src/checkout.ts, tests/checkout.test.ts";
        format!(
            "TASK: Reject an empty cart, case {}\nAllowed Files: {files}\nVerify Command: {CHECK}",
            self.round.get()
        )
    }

    /// Makes the change, and returns its report.
    fn work(&self) -> String {
        self.sandbox.write("src/checkout.ts", format!("export const round = {};\n", self.round.get()));
        let [assumed, unverified] = NOTES;
        format!(
            "STATUS: DONE\nFiles changed: src/checkout.ts\nVerify: {CHECK} -> exit 0\n\
             ASSUMPTIONS:\n- {assumed}\nUNVERIFIED:\n- {unverified}"
        )
    }

    fn play_by_hand(&self) -> Duration {
        let start = Job::mwa(&self.sandbox, &["round", "start"], "Opened").stdin(self.next_packet()).time();
        let finish =
            Job::mwa(&self.sandbox, &["round", "finish"], "mwa verdict: PASS").stdin(self.work()).time();
        self.sandbox.commit("Pass a round");
        start + finish
    }

    fn play_by_hooks(&self) {
        self.delegate();
        self.tell(
            "worker",
            json!({"event": "before", "tool": "edit", "args": {"filePath": "src/checkout.ts"}}),
        );
        let report = self.work();
        self.tell("worker", json!({"event": "after", "tool": "edit", "output": ""}));
        self.tell("worker", json!({"event": "before", "tool": "bash", "args": {"command": CHECK}}));
        self.tell("worker", json!({"event": "after", "tool": "bash", "exit": 0, "output": ""}));
        let end =
            json!({"event": "after", "tool": "task", "worker": self.session("worker"), "output": report});
        self.tell("project-manager", end);
        self.sandbox.commit("Pass a round");
    }

    /// Opens a round and gives it to a worker.
    fn delegate(&self) {
        let packet = self.next_packet();
        let args = json!({"subagent_type": "worker", "prompt": packet});
        self.tell("project-manager", json!({"event": "before", "tool": "task", "args": args}));
        self.tell("worker", json!({"event": "message", "text": packet}));
    }

    fn tell(&self, agent: &str, event: Value) {
        let event = self.opencode_event(agent, event);
        Job::mwa(&self.sandbox, &["hook", "opencode"], "\"refuse\": null").stdin(event).time();
    }

    fn session(&self, agent: &str) -> String {
        format!("ses_{agent}_{:020}", self.round.get())
    }

    fn opencode_event(&self, agent: &str, mut event: Value) -> Value {
        (event["agent"], event["session"]) = (agent.into(), self.session(agent).into());
        (event["directory"], event["call"]) = (json!(self.sandbox.project), "call".into());
        event
    }

    /// What a harness sends before a tool call, whose subject is a file or a command.
    fn call(&self, harness: &str, agent: &str, tool: &str, subject: &str) -> Value {
        let (file, old, new) = (self.sandbox.path(subject), "old line\n".repeat(20), "new line\n".repeat(30));
        let input = match (harness, tool) {
            (_, "bash") => json!({"command": subject}),
            ("codex", _) => {
                let hunk = "-old line\n".repeat(20) + &"+new line\n".repeat(30);
                json!({"command": format!("*** Begin Patch\n*** Update File: {subject}\n@@\n{hunk}*** End Patch")})
            }
            ("opencode", _) => json!({"filePath": file, "oldString": old, "newString": new}),
            _ => json!({"file_path": file, "old_string": old, "new_string": new}),
        };
        if harness == "opencode" {
            return self.opencode_event(agent, json!({"event": "before", "tool": tool, "args": input}));
        }
        let edit = if harness == "codex" { "apply_patch" } else { "Edit" };
        json!({
            "hook_event_name": "PreToolUse",
            "session_id": self.session("project-manager"),
            "transcript_path": self.sandbox.home.join("session.jsonl"),
            "cwd": self.sandbox.project,
            "agent_type": agent,
            "agent_id": (agent == "worker").then(|| self.session(agent)),
            "tool_name": if tool == "bash" { "Bash" } else { edit },
            "tool_use_id": "call",
            "tool_input": input,
        })
    }
}
