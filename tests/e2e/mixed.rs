//! The manager in one harness and the worker in another, each with a provider of its own.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use crate::lab::*;
use crate::pair::*;
use crate::support::{MWA, eventually, have_ended, snapshot};

/// One test for each `name: scenario(manager, worker)`.
macro_rules! pairs {
    ($($name:ident: $scenario:ident($manager:ident, $worker:literal);)+) => {$(
        #[test]
        #[ignore = "needs the pinned harnesses: run scripts/test"]
        fn $name() {
            $scenario(Lab::$manager().with_workers_in($worker));
        }
    )+};
}

pairs! {
    ladder_claude_code_with_opencode1: the_whole_ladder(claude_code, "opencode1");
    ladder_claude_code_with_codex: the_whole_ladder(claude_code, "codex");
    round_claude_code_with_opencode2: a_round_from_install_to_uninstall(claude_code, "opencode2");
    round_opencode1_with_claude_code: a_round_from_install_to_uninstall(opencode1, "claude-code");
    round_opencode2_with_codex: a_round_from_install_to_uninstall(opencode2, "codex");
    round_codex_with_claude_code: a_round_from_install_to_uninstall(codex, "claude-code");
    round_codex_with_opencode1: a_round_from_install_to_uninstall(codex, "opencode1");
    two_slow_workers_claude_code_with_codex: two_slow_workers_at_once(claude_code, "codex");
    two_slow_workers_opencode1_with_codex: two_slow_workers_at_once(opencode1, "codex");
    two_slow_workers_codex_with_opencode1: two_slow_workers_at_once(codex, "opencode1");
    killed_claude_code_with_opencode1: a_killed_manager_leaves_no_process(claude_code, "opencode1");
    rules_claude_code_with_opencode1: the_workers_own_rules_hold(claude_code, "opencode1");
    rules_claude_code_with_opencode2: the_workers_own_rules_hold(claude_code, "opencode2");
    approval_opencode1_with_codex: only_a_manager_has_the_tool_and_must_ask(opencode1, "codex");
    approval_opencode2_with_codex: only_a_manager_has_the_tool_and_must_ask(opencode2, "codex");
    approval_claude_code_with_codex: the_person_and_their_rules_decide(claude_code, "codex");
    faults_codex_with_claude_code: a_worker_that_is_logged_out(codex, "claude-code");
}

const PLAN: &str = "The secret plan: make a good";

fn run_unattended(lab: &Lab) {
    lab.mwa(&["run", lab.name, PLAN, "--headless", "--unattended"]).exits(0);
}

fn the_whole_ladder(lab: Lab) {
    let stronger = if lab.worker_harness == Some("codex") { "gpt-6.2-sol" } else { "lab/middle" };
    lab.install_pair(&["--escalation-model", stronger]);
    let rewritten = format!("{PACKET}\nCONTEXT: the line must be exactly good");
    let manager = lab.manager([
        delegate(PACKET),
        resume("It still fails."),
        resume("Once more."),
        delegate(&rewritten),
        delegate(&rewritten),
        say("I am stuck"),
    ]);
    let first = lab.worker([attempt("bad"), attempt("worse")].concat());
    let escalated = lab.worker([write("a.txt", "worst\n"), say(REPORT), check(), say(REPORT)]);

    run_unattended(&lab);

    first.was_told(2, &["It still fails."]);
    escalated.was_told(1, &["mwa has not seen the Verify Command"]);
    manager.was_told(1, &[FAIL, "attempt 2", "exit 3"]);
    manager.was_told(2, &[REFUSED, "new worker"]);
    manager.was_told(4, &[REFUSED, "REPLAN"]);
    assert_eq!(lab.verdicts(), ["1 FAIL", "2 FAIL", "3 FAIL"]);
    assert!(first.requests().iter().all(|request| request.is_for(lab.cheap)));
    let is_escalated =
        |request: &Request| request.is_for(stronger) && request.effort.as_deref() == Some("high");
    assert!(escalated.requests().iter().all(is_escalated));
    assert!(!manager.first().offers("Agent"));
}

fn a_round_from_install_to_uninstall(lab: Lab) {
    let before = snapshot(&lab.home);
    lab.install_pair(&[]);
    lab.mwa(&["uninstall", lab.name]).exits(0);
    assert_eq!(snapshot(&lab.home), before);
    lab.install_pair(&[]);
    let doctor = lab.mwa(&["doctor", lab.name]).exits(0);
    assert!(doctor.stdout.contains(lab.worker_harness.unwrap()), "{doctor}");
    let commit = shell("git add a.txt && git commit -qm 'Make a good'").escalated();
    let manager = lab.manager([delegate(PACKET), resume("It must say good."), commit, say("Done")]);
    let worker =
        lab.worker([[write("b.txt", "stray\n")].as_slice(), &attempt("bad"), &attempt("good")].concat());

    run_unattended(&lab);

    worker.was_told(0, &[REFUSED]);
    manager.was_told(1, &["STATUS: DONE", PASS, "+good"]);
    assert_eq!(lab.git(&["show", "HEAD:a.txt", "HEAD:b.txt"]), "good\nold");
    assert!(worker.heard().contains(PACKET) && !worker.heard().contains(PLAN));
    assert!(worker.requests().iter().all(|request| request.is_for(lab.cheap)));
    let cost = lab.mwa(&["cost", "--json"]).exits(0).json();
    for (role, thread) in [("project-manager", manager), ("worker", worker)] {
        let row = cost["roles"].as_array().unwrap().iter().find(|row| row["role"] == role);
        let output = lab.usage()[&thread.first().model].output;
        assert_eq!(row.map(|row| &row["output_tokens"]), Some(&json!(output)), "{role} in {cost}");
    }
}

fn two_slow_workers_at_once(mut lab: Lab) {
    // The user's own limits for a tool, which are shorter than the defaults.
    lab.set_env("MCP_TOOL_TIMEOUT", "1000");
    lab.set_env("OPENCODE_CONFIG_CONTENT", json!({"experimental": {"mcp_timeout": 1000}}).to_string());
    lab.install_pair(&[]);
    let other = PACKET.replace("a.txt", "b.txt").replace("Make a", "Make b");
    lab.manager([together([delegate(PACKET), delegate(&other)]), say("Done")]);
    let both_run = Arc::new(Barrier::new(2));
    for file in ["a.txt", "b.txt"] {
        let both_run = both_run.clone();
        let slowly = computed(move |_| {
            both_run.wait();
            std::thread::sleep(Duration::from_millis(1500));
            write(file, "good\n")
        });
        let [check, report] = [CHECK, REPORT].map(|text| text.replace("a.txt", file));
        lab.worker_for(&format!("Allowed Files: {file}"), [slowly, shell(&check), say(&report)]);
    }

    run_unattended(&lab);

    assert_eq!(lab.verdicts(), ["1 PASS", "1 PASS"]);
}

fn a_killed_manager_leaves_no_process(lab: Lab) {
    lab.write("hang.sh", "echo $$ $PPID > \"$HOME/pids\"; exec sleep 600\n");
    lab.install_pair(&[]);
    lab.manager([delegate(&format!("{PACKET}\nAllowed Commands: sh hang.sh"))]);
    lab.worker([shell("sh hang.sh")]);
    let mut killed = lab.start(MWA, &["run", lab.name, PLAN, "--headless", "--unattended"]);
    let pids = || std::fs::read_to_string(lab.home.join("pids")).unwrap_or_default();
    eventually(|| pids().ends_with('\n'));

    killed.signal(Signal::KILL);

    eventually(|| have_ended(&pids()));
    lab.manager([delegate(PACKET), say("Done")]);
    lab.worker(attempt("good"));
    run_unattended(&lab);
    assert_eq!(lab.verdicts(), ["1 UNVERIFIED", "1 PASS"]);
}

fn the_workers_own_rules_hold(mut lab: Lab) {
    let rules =
        json!({"edit": "ask", "bash": {"*": "ask", "sh deploy.sh": "deny"}, "read": {"*b.txt": "deny"}});
    lab.set_env("OPENCODE_CONFIG_CONTENT", json!({ "permission": rules }).to_string());
    lab.write("deploy.sh", "touch \"$HOME/deployed\"\n");
    lab.write(".env", "KEY=hidden\n");
    lab.install_pair(&[]);
    lab.write("b.txt", "hidden\n");
    let packet = format!("{PACKET}\nAllowed Commands: sh deploy.sh");
    let manager = lab.manager([delegate(&packet), delegate("QUESTION: What do the files say?"), say("Done")]);
    lab.worker([[shell("sh deploy.sh")].as_slice(), &attempt("good")].concat());
    let reader = lab.worker([together([read("b.txt"), read(".env")]), say("See check.sh:1 and b.txt:1.")]);

    run_unattended(&lab);

    manager.was_told(0, &[PASS]);
    manager.was_told(1, &["mwa verdict: ANSWERED", "is not good"]);
    assert!(!manager.after(1).contains("hidden") && !reader.after(0).contains("hidden"));
    assert!(!lab.home.join("deployed").exists());
}

fn only_a_manager_has_the_tool_and_must_ask(lab: Lab) {
    lab.install_pair(&[]);
    let [ordinary, manager] = [say("Hello"), delegate(PACKET)].map(|step| lab.manager([step]));

    lab.run_plain();
    lab.run_harness(&lab.manager_flags());

    assert!(manager.first().offers("mwa_delegate") && !ordinary.first().offers("mwa_delegate"));
    assert!(lab.rounds().is_empty());
}

fn the_person_and_their_rules_decide(lab: Lab) {
    lab.install_pair(&[]);
    let rules = json!({"permissions": {"deny": ["Bash(sh deploy.sh:*)"]}});
    lab.write(lab.home.join(".claude/settings.json"), rules.to_string());
    let asked = lab.manager([
        delegate(PACKET),
        delegate(&format!("{PACKET}\nAllowed Commands: sh deploy.sh")),
        say("Done"),
    ]);
    let planning = lab.manager([delegate(PACKET), say("Done")]);

    lab.run_harness(&["--agent", "project-manager", "--permission-mode", "acceptEdits"]).exits(0);
    lab.run_harness(&[
        "--agent",
        "project-manager",
        "--permission-mode",
        "plan",
        "--allowedTools",
        "mcp__mwa",
    ])
    .exits(0);

    asked.was_told(0, &["permission"]);
    asked.was_told(1, &[REFUSED, "Bash(sh deploy.sh:*)"]);
    planning.was_told(0, &[REFUSED, "plan mode"]);
    assert!(lab.rounds().is_empty());
}

fn a_worker_that_is_logged_out(mut lab: Lab) {
    lab.env.remove("ANTHROPIC_API_KEY");
    lab.install_pair(&[]);
    let manager = lab.manager([delegate(PACKET), delegate(PACKET), say("Please log in")]);

    run_unattended(&lab);

    manager.was_told(0, &["could not start", "log in to claude-code", "no attempt"]);
    assert_eq!(lab.verdicts(), ["1 UNVERIFIED", "1 UNVERIFIED"]);
}
