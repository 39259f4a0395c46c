//! What is the provider's fault, or the budget's end, is never a feature's fault.

use rustix::process::{Pid, Signal, kill_process};

use super::*;

const OVERLOADED: &str = "echo 'Error: Overloaded' >&2; exit 1";
const PRICES: &str = "[prices.strong]\ninput = 1000\ncached = 1\noutput = 1\n[prices.cheap]\ninput = 1\ncached = 1\noutput = 1\n";
/// Brings OpenCode's records, as [`with_records`] made them, into a context.
const RECORDS: &str = r#"mkdir -p ~/.local/share/opencode; mv "$T/opencode.db" ~/.local/share/opencode"#;

/// One message of this agent's, which lies ahead of every context.
fn with_records(sandbox: &Sandbox, agent: &str, tokens: u64, error: Value) {
    let tokens = json!({"input": tokens, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}});
    let data =
        json!({"agent": agent, "providerID": "x", "modelID": "strong", "tokens": tokens, "error": error});
    let sql = format!(
        "CREATE TABLE session (id, parent_id, directory, agent, time_created);
        CREATE TABLE message (id, session_id, time_created, data);
        INSERT INTO session VALUES ('s', NULL, '{}', '{agent}', 0);
        INSERT INTO message VALUES ('m', 's', 9000000000000, '{data}');",
        sandbox.project.display()
    );
    rusqlite::Connection::open(sandbox.path("../opencode.db")).unwrap().execute_batch(&sql).unwrap();
}

#[test]
fn a_fault_uses_no_try_and_no_attempt_and_the_work_stays() {
    let start = r"printf 'Allowed Files: half\nVerify Command: test -s half\n' | mwa round start";
    let halfway = format!("{start}; touch half; echo 'API error' | mwa round finish; {OVERLOADED}");
    let cap = "echo 'Error: The usage limit has been reached. Try again in 2s.' >&2; exit 1";
    let last = format!(r#"{start} > "$T/round"; test -f half && build 1"#);
    let sandbox = project(1, &[&halfway, cap, "", OVERLOADED, &last]);
    let run = run_loop(&sandbox, &[]).exits(0).stdout_has("Waited for the provider: ");
    run.stderr_has("waiting out an overloaded provider until ").stderr_has("waiting out a usage cap until ");
    assert!(sandbox.read("../round").contains("attempt 1"), "{}", sandbox.read("../round"));
}

#[test]
fn a_workers_fault_counts_although_the_harness_ends_well() {
    let sandbox = project(1, &[RECORDS, "rm -r ~/.local/share/opencode", "build 1"]);
    with_records(
        &sandbox,
        "worker",
        0,
        json!({"name": "APIError", "data": {"message": "Slow down", "statusCode": 429}}),
    );
    run_loop(&sandbox, &[]).exits(0).stderr_has("waiting out a rate limit");
}

#[test]
fn words_about_a_fault_are_none_when_the_harness_ends_well() {
    let sandbox = project(1, &["echo 'Error: Overloaded'"; 2]);
    assert_eq!(result(&sandbox, 1)["stopped"], "stuck");
}

#[test]
fn what_no_wait_cures_stops_the_loop_at_once() {
    let errors = [
        ("invalid api key", "login"),
        ("Your credit balance is too low", "credit"),
        ("The usage limit has been reached. Try again in 9 hours.", "max_wait"),
    ];
    let scripts = errors.map(|(error, _)| format!("touch half; echo 'Error: {error}' >&2; exit 1"));
    let sandbox = project(1, &[&scripts[0], &scripts[1], &scripts[2], "test -f half && build 1"]);
    for (error, cause) in errors {
        let ended = result(&sandbox, 1);
        assert_eq!((&ended["stopped"], &ended["sessions"]), (&json!(cause), &json!(1)));
        assert!(ended["reason"].as_str().unwrap().contains(error), "{ended}");
    }
    result(&sandbox, 0);
}

#[test]
fn max_wait_bounds_all_the_waits_together() {
    let sandbox = project(2, &[OVERLOADED, "build 1", OVERLOADED]);
    let ended = run_loop(&sandbox, &["--max-wait", "1", "--json"]).exits(1).json();
    assert_eq!((&ended["stopped"], &ended["seconds_waited"]), (&json!("max_wait"), &json!(1)));
    assert_eq!((started(&sandbox), &ended["skipped"]), ("1 1 2".into(), &json!([])));
}

#[test]
fn a_harness_that_sleeps_through_a_cap_is_found_out() {
    let asleep = r#"[ "$OPENCODE_PRINT_LOGS" = 1 ] && echo 'timestamp=0 message="stream error" small=false error.error="The usage limit has been reached"' >&2; hang"#;
    let sandbox = project(1, &[asleep]);
    let run = run_loop(&sandbox, &["--max-wait", "1"]).exits(1).stderr_has("while the harness tries again");
    run.stdout_has("a usage cap lasts longer than --max-wait 1");
}

#[test]
fn status_shows_a_wait_and_ctrl_c_ends_it() {
    let round = r"printf 'Allowed Files: half\nVerify Command: test -s half\n' | mwa round start";
    let cap = format!(
        r#"{round}; touch "$T/hanging"; echo 'Error: usage limit reached. Try again in 3 hours.'; exit 1"#
    );
    let sandbox = project(1, &[&cap]);
    let running = start_until_it_hangs(&sandbox, &["--json"]);
    let activity = || sandbox.mwa(&["status", "--json"]).exits(0).json()["loop"].take();
    eventually("it waits", || activity()["wait"]["cause"] == "usage_cap");
    let (activity, line) = (activity(), sandbox.mwa(&["status", "--line"]));
    kill_process(Pid::from_child(&running), Signal::INT).unwrap();
    let ended: Value = serde_json::from_slice(&running.wait_with_output().unwrap().stdout).unwrap();

    line.stdout_has(
        "loop: feature 1, context 1/2, attempt 1/3, cost unknown, waiting out a usage cap until ",
    );
    let until: jiff::Timestamp = activity["wait"]["until"].as_str().unwrap().parse().unwrap();
    assert_eq!(until.duration_since(jiff::Timestamp::now()).as_hours(), 2);
    assert_eq!(ended["stopped"], "interrupted");
}

#[test]
fn a_silent_context_is_ended_and_uses_no_try() {
    let sandbox =
        project(1, &["touch half; hang", "hang", "hang", "hang", "hang", "", "test -f half && build 1"]);
    run_loop(&sandbox, &["--idle-timeout", "1"]).exits(1).stdout_has("5 contexts in a row were silent");
    // On a busy machine, a context may have been ended before its script began.
    sandbox.write("../started", "1\n".repeat(5));
    result(&sandbox, 0);
}

#[test]
fn a_context_that_prints_is_not_silent() {
    let sandbox = project(1, &["while sleep 0.1; do echo working; done"]);
    run_loop(&sandbox, &["--idle-timeout", "3", "--session-timeout", "4"])
        .exits(1)
        .stdout_has("its time limit");
}

#[test]
fn the_budget_ends_a_context_that_is_under_way() {
    let sandbox = project(1, &[&format!("touch half; {RECORDS}; hang"), "", "test -f half && build 1"]);
    sandbox.write("mwa.toml", PRICES);
    with_records(&sandbox, "project-manager", 3000, Value::Null);
    run_loop(&sandbox, &["--budget", "2"]).exits(1).stdout_has("it has spent $3.00 of its --budget of $2.00");
    result(&sandbox, 0);
}
