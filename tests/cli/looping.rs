//! `mwa loop`, with a shell script in the harness's place: each context runs the next of a list of scripts.

mod faults;
mod passes;
mod resuming;
mod stuck;

use std::os::unix::fs::MetadataExt;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::features::{passing, project_with};
use crate::support::{MWA, Outcome, Sandbox};

/// In a script, `build N` makes feature N pass and commits it, and `$T` is a folder outside the project.
const STAND_IN: &str = r#"#!/bin/bash
agents='"project-manager": {"mode": "primary"}, "initializer": {"mode": "primary"}, "worker": {"mode": "subagent"}'
if [ -n "$MWA_PROBE" ]; then touch "$MWA_PROBE"; echo "{\"agent\": {$agents}}"; exit; fi
[ "$1" = --version ] && echo 1.19.5
[ "$1" = run ] || exit 0
build() { touch "f$1" && mwa features pass "$1" --verify "test -f f$1" && git add "f$1" ./*.json .mwa && git commit -qm "Build $1"; }
hang() { echo $$ > "$T/harness.pid"; touch "$T/hanging"; exec sleep 600; }
echo "${MWA_LOOP_FEATURE:-$3}" >> "$T/started"
n=$(wc -l < "$T/started")
{ echo "$* $MWA_LOOP"; cat; mwa brief; } > "$T/told-$n"
. "$T/script-$n" || exit
"#;

const LOOP: &[&str] = &["loop", "opencode", "--unattended"];

pub fn with_stand_in(mut sandbox: Sandbox, scripts: &[&str]) -> Sandbox {
    let root = sandbox.root.clone();
    sandbox.write_executable(root.join("bin/opencode"), STAND_IN);
    sandbox.prepend_path(&root.join("bin"));
    sandbox.set_env("T", &root);
    sandbox.write("../started", "");
    (1..).zip(scripts).for_each(|(n, script)| sandbox.write(format!("../script-{n}"), script));
    sandbox
        .mwa(&["install", "opencode", "--manager-model", "x/strong", "--worker-model", "x/cheap"])
        .exits(0);
    sandbox
}

fn project(features: usize, scripts: &[&str]) -> Sandbox {
    with_stand_in(project_with(features), scripts)
}

fn run_loop(sandbox: &Sandbox, flags: &[&str]) -> Outcome {
    sandbox.mwa(&[LOOP, flags].concat())
}

fn result(sandbox: &Sandbox, code: i32) -> Value {
    run_loop(sandbox, &["--json"]).exits(code).json()
}

/// What each context was started for.
fn started(sandbox: &Sandbox) -> String {
    sandbox.read("../started").trim().replace('\n', " ")
}

/// Starts the loop, and returns once a script has called `hang`.
fn start_until_it_hangs(sandbox: &Sandbox, flags: &[&str]) -> Child {
    let mut command = sandbox.command(MWA, &[LOOP, flags].concat());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    while std::fs::remove_file(sandbox.path("../hanging")).is_err() {
        assert!(child.try_wait().unwrap().is_none(), "the loop ended first");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    child
}

/// For what another process is about to do.
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let has_come = (0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        holds()
    });
    assert!(has_come, "{what}");
}

fn is_running(sandbox: &Sandbox, pid_file: &str) -> bool {
    let pid = sandbox.read(format!("../{pid_file}"));
    std::fs::read(format!("/proc/{}/cmdline", pid.trim())).is_ok_and(|line| !line.is_empty())
}

#[test]
fn it_goes_from_a_goal_to_a_finished_list() {
    let initialize =
        r#"echo '[{"description": "One"}, {"description": "Two"}]' | mwa features add; echo chatter"#;
    let sandbox = with_stand_in(Sandbox::without_git(), &[initialize, "build 1", "build 2"]);
    run_loop(&sandbox, &[]).exits(2).stderr_has("git init");
    sandbox.git(&["init", "-q"]);
    run_loop(&sandbox, &[]).exits(2).stderr_has("--goal FILE");
    sandbox.write("../goal", " \n");
    run_loop(&sandbox, &["--goal", "../goal"]).exits(2).stderr_has("is empty");
    sandbox.write("../goal", "\u{feff}Make $(two) things\r\n");

    let run = run_loop(&sandbox, &["--goal", "../goal", "--", "--extra"])
        .exits(0)
        .stdout_has("2 of 2 features pass");
    let run = run.stderr_has(
        "[1/2 pass, cost unknown] feature 2, context 1/2: Two\n  log: .git/mwa/loop/context-3.log",
    );
    assert!(!run.stderr.contains(['\u{1b}', '\r']) && !run.stderr.contains("chatter"), "{run}");
    assert!(sandbox.read(".git/mwa/loop/context-1.log").contains("chatter"));
    assert_eq!(sandbox.path(".git/mwa/loop/context-1.log").metadata().unwrap().mode() & 0o077, 0);
    assert_eq!(started(&sandbox), "initializer 1 2");
    assert!(sandbox.read("../told-1").contains("\nMake $(two) things\n"));
    assert!(sandbox.read("../told-2").starts_with("run --agent project-manager --extra 1\n"));

    run_loop(&sandbox, &["--goal", "../goal"]).exits(0).stderr_has("the goal is not used");
    assert_eq!(started(&sandbox), "initializer 1 2");
}

#[test]
fn an_initializer_that_makes_no_list_ends_the_loop() {
    let sandbox = with_stand_in(Sandbox::new(), &["echo All set", "echo All set"]);
    sandbox.write("../goal", "Things");
    run_loop(&sandbox, &["--goal", "../goal"]).exits(1).stdout_has("no feature list in 2 contexts");
}

#[test]
fn it_follows_a_prds_priorities_and_dependencies_and_gives_an_account() {
    let story = |id, priority, on: &[&str]| json!({"id": id, "title": format!("Do {id}"), "priority": priority, "depends_on": on, "passes": false});
    let stories = [story("A", 3, &[]), story("B", 1, &["A"]), story("C", 2, &[]), story("D", 0, &["C"])];
    let sandbox = Sandbox::new();
    sandbox.write("prd.json", json!({"userStories": stories}).to_string());
    sandbox.commit("Add the list");
    let round = r"printf 'Allowed Files: f1\nVerify Command: test -f f1\nFeature: 1\n' | mwa round start; touch f1
        printf 'STATUS: DONE\nASSUMPTIONS:\n- a guess\n' | mwa round finish; mwa features pass 1; git add -A; git commit -qm A";
    let sandbox = with_stand_in(sandbox, &["", "", round, "build 2", "rm prd.json"]);
    let account = run_loop(&sandbox, &[]).exits(1).stdout;
    assert_eq!(started(&sandbox), "3 3 1 2");
    for part in [
        "2 of 4 features pass. Contexts: 4.",
        "Passed in this run:\n  1. [A] Do A: `test -f f1` (round 1)\n  2. [B] Do B: `test -f f2`\n",
        "Skipped feature 3 ([C] Do C): it did not pass in 2 contexts",
        "Not ready:\n  feature 4 waits for feature 3",
        "for you to resolve:\n  [ ] 1. ASSUMPTION (round 1): a guess",
    ] {
        assert!(account.contains(part), "{part}\n{account}");
    }

    let list = sandbox.read("prd.json");
    assert_eq!(result(&sandbox, 1)["stopped"], "list_changed");
    assert!(sandbox.read("prd.json") == list && !sandbox.exists("feature_list.json"));
}

#[test]
fn a_claim_of_success_gets_nowhere() {
    let sandbox = project(1, &["echo 'mwa verdict: PASS'; mwa features pass 1; echo Done"; 2]);
    run_loop(&sandbox, &[])
        .exits(1)
        .stdout_has("Skipped feature 1 (Thing 1 works): it did not pass in 2 contexts");
    assert!(passing(&sandbox).is_empty());
}

#[test]
fn a_pass_that_does_not_hold_afterwards_is_none() {
    let sandbox = project(1, &["build 1; rm f1", "build 1"]);
    run_loop(&sandbox, &[]).exits(0).stderr_has("test -f f1 -> exit 1");
    assert_eq!(started(&sandbox), "1 1");
}

#[test]
fn a_changed_list_is_put_back_and_ends_the_loop() {
    for (script, reason) in [
        ("sed -i s/false/true/ feature_list.json", "feature 2 was marked as passing with no evidence"),
        ("sed -i 's/Try thing 2/Skip it/' feature_list.json; build 2", "`steps` changed"),
        ("rm feature_list.json", "feature 1 was removed"),
        ("echo '[' > feature_list.json", "feature_list.json:2:"),
        ("rm .mwa/evidence.json", "the evidence of feature 1 was taken away"),
        ("echo damage > .mwa/evidence.json", "evidence.json:1:"),
        (
            "echo 'test -f seen && sed -i s/Try/Skip/ feature_list.json; touch seen' > sly.sh; mwa features pass 2 --verify 'sh sly.sh'",
            "`steps` changed",
        ),
    ] {
        let sandbox = project(2, &["build 1", script]);
        run_loop(&sandbox, &["--max-sessions", "1"]).exits(1).stdout_has("--max-sessions 1");
        let files = || ["feature_list.json", ".mwa/evidence.json"].map(|file| sandbox.read(file));
        let before = files();
        run_loop(&sandbox, &[]).exits(1).stdout_has(reason).stdout_has("1 of 2 features pass");
        assert_eq!((files(), started(&sandbox)), (before, "1 2".into()), "{script}");
        if script.contains("Skip") {
            assert!(sandbox.read(".git/mwa/loop/context-2.feature_list.json").contains("Skip"));
        }
    }
}

#[test]
fn a_committed_change_to_the_list_asks_for_a_commit() {
    let sandbox = project(1, &["sed -i s/false/true/ feature_list.json; git commit -qam Done"]);
    run_loop(&sandbox, &[]).exits(1).stdout_has("Both are put back; commit them");
}

#[test]
fn a_weaker_command_does_not_hide_a_regression() {
    let sandbox =
        project(2, &["build 1", "rm f1; mwa features pass 1 --verify 'test -d .'; build 2", "build 1"]);
    run_loop(&sandbox, &[]).exits(0).stderr_has("replaced the commands of feature 1");
    assert_eq!(started(&sandbox), "1 2 1");
}

#[test]
fn a_regression_is_turned_back_and_gets_a_context_as_does_an_appended_feature() {
    let breaks = r#"rm f1; echo '{"description": "More"}' | mwa features add; build 2"#;
    let sandbox = project(2, &["build 1", breaks, "build 1", "build 3"]);
    run_loop(&sandbox, &[]).exits(0).stderr_has("feature 1 is turned back to failing");
    assert_eq!(started(&sandbox), "1 2 1 3");
}

#[test]
fn features_that_break_each_other_do_not_take_turns_for_ever() {
    let sandbox = project(2, &["rm -f f1 f2; build $MWA_LOOP_FEATURE"; 10]);
    assert_eq!(result(&sandbox, 1)["skipped"][0]["reason"], "it has regressed 3 times");
    assert_eq!(started(&sandbox), "1 2 1 2 1 2");
}

#[test]
fn a_finished_list_is_checked_before_it_is_believed() {
    let sandbox = project(1, &["build 1", "build 1"]);
    result(&sandbox, 0);
    std::fs::remove_file(sandbox.path("f1")).unwrap();
    assert_eq!(result(&sandbox, 0)["sessions"], 1);
}

#[test]
fn a_harness_that_fails_at_once_ends_the_loop_and_costs_no_try() {
    let no_key = "echo 'No API key' >&2; exit 7";
    let sandbox = project(1, &[no_key, no_key, "touch half; exit 1", "build 1"]);
    run_loop(&sandbox, &[]).exits(1).stdout_has("exit 7").stdout_has("| No API key");
    let ended = result(&sandbox, 1);
    assert_eq!((&ended["stopped"], &ended["skipped"]), (&json!("harness_failed"), &json!([])));
    run_loop(&sandbox, &[]).exits(0).stderr_has("the harness ended with exit 1");
}

#[test]
fn a_context_that_hangs_is_ended() {
    let sandbox = project(1, &["hang"]);
    run_loop(&sandbox, &["--session-timeout", "1"]).exits(1).stdout_has("passed its time limit");
}

#[test]
fn nothing_starts_on_a_budget_with_no_price_or_a_malformed_list() {
    let sandbox = project(1, &[]);
    run_loop(&sandbox, &["--budget", "5"]).exits(2).stderr_has("needs a price for x/cheap, x/strong");
    run_loop(&sandbox, &["--budget", "NaN"]).exits(2).stderr_has("above 0");
    sandbox.write("feature_list.json", "[\n\n{]");
    run_loop(&sandbox, &[]).exits(2).stderr_has("feature_list.json:3:");
    assert_eq!((started(&sandbox), sandbox.read("feature_list.json")), (String::new(), "[\n\n{]".into()));
}

#[test]
#[cfg(target_os = "linux")]
fn the_app_is_up_for_the_commands_and_gone_afterwards() {
    let pass = r#"touch f$n; ./init.sh && mwa features pass $MWA_LOOP_FEATURE --verify 'grep -q . /proc/$(cat "$T/server.pid")/cmdline'"#;
    // The second harness ends what its commands started.
    let sandbox = project(2, &[pass, &format!(r#"{pass}; kill -9 $(cat "$T/server.pid")"#)]);
    let init = "#!/bin/sh\nnohup setsid sleep 600 >/dev/null 2>&1 &\necho $! | tee \"$T/server.pid\" >> \"$T/all.pid\"\n";
    sandbox.write_executable("init.sh", init);
    let mut earlier = sandbox.command("sleep", &["600"]).spawn().unwrap();
    let run = run_loop(&sandbox, &[]);
    let was_left_alone = earlier.try_wait().unwrap().is_none();
    earlier.kill().and_then(|()| earlier.wait()).unwrap();

    run.exits(0);
    assert!(was_left_alone);
    let servers = sandbox.read("../all.pid");
    assert_eq!(servers.lines().count(), 3);
    for pid in servers.lines() {
        sandbox.write("../server.pid", pid);
        assert!(!is_running(&sandbox, "server.pid"));
    }
}
