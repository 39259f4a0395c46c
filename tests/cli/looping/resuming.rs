//! A loop that is interrupted or killed goes on where it stopped.
#![cfg(target_os = "linux")]

use rustix::process::{Pid, Signal, kill_process};

use super::*;

fn end(child: Child, signal: Signal) -> std::process::Output {
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait_with_output().unwrap()
}

#[test]
fn it_keeps_its_place_and_the_work_so_far() {
    for signal in [Signal::INT, Signal::KILL] {
        let half = r#"touch half; setsid sleep 600 & echo $! > "$T/server.pid"; hang"#;
        let sandbox = project(3, &["", "", "build 2", half, "", "test -f half && build 3"]);
        let running = start_until_it_hangs(&sandbox, &["--json"]);
        let second = run_loop(&sandbox, &[]);
        let output = end(running, signal);
        if signal == Signal::INT {
            assert_eq!(output.status.code(), Some(1));
            assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["stopped"], "interrupted");
            assert!(!is_running(&sandbox, "harness.pid") && !is_running(&sandbox, "server.pid"));
        }
        eventually("they end with the loop", || {
            !is_running(&sandbox, "harness.pid") && !is_running(&sandbox, "server.pid")
        });
        sandbox.mwa(&["status", "--line"]).exits(0).stdout_has("idle");

        assert_eq!(result(&sandbox, 1)["skipped"][0]["feature"], 1);
        second.exits(2).stderr_has("another `mwa loop` is running");
        assert_eq!((started(&sandbox), passing(&sandbox)), ("1 1 2 3 3 3".into(), vec![2, 3]));
        assert!(!is_running(&sandbox, "harness.pid") && !is_running(&sandbox, "server.pid"));
    }
}

#[test]
fn what_a_person_did_in_between_is_never_undone() {
    for signal in [Signal::INT, Signal::KILL] {
        let round = r"printf 'Allowed Files: half\nVerify Command: test -s half\n' | mwa round start; touch half; echo 'STATUS: DONE' | mwa round finish; hang";
        let sandbox = project(1, &["", round, ""]);
        end(start_until_it_hangs(&sandbox, &[]), signal);
        sandbox.write("mine.txt", "mine\n");
        sandbox.write("committed.txt", "mine\n");
        sandbox.git(&["add", "committed.txt"]);
        sandbox.git(&["commit", "-qm", "Mine"]);

        assert_eq!(result(&sandbox, 1)["stopped"], "stuck");
        assert_eq!(sandbox.git(&["status", "--porcelain", ":!.mwa"]), "?? mine.txt");
        assert_eq!(["mine.txt", "committed.txt"].map(|file| sandbox.read(file)), ["mine\n"; 2]);
        assert_eq!(sandbox.git(&["log", "-1", "--format=%s"]), "Mine");
    }
}

#[test]
fn a_kill_does_not_hide_a_changed_list() {
    let sandbox = project(1, &["sed -i s/false/true/ feature_list.json; hang"]);
    end(start_until_it_hangs(&sandbox, &[]), Signal::KILL);
    assert_eq!(result(&sandbox, 1)["stopped"], "list_changed");
    assert!(passing(&sandbox).is_empty());
}

#[test]
fn an_unfinished_initializer_and_an_uncommitted_pass_get_another_context() {
    let add = r#"echo '{"description": "One"}' | mwa features add; hang"#;
    let pass = "touch f1; mwa features pass 1 --verify 'test -f f1'; hang";
    let sandbox = with_stand_in(Sandbox::new(), &[add, "", pass, "git add -A; git commit -qm Late"]);
    sandbox.write("../goal", "Make a thing");
    end(start_until_it_hangs(&sandbox, &["--goal", "../goal"]), Signal::KILL);
    end(start_until_it_hangs(&sandbox, &[]), Signal::INT);
    result(&sandbox, 0);
    assert_eq!(started(&sandbox), "initializer initializer 1 1");
    assert!(["cut short", "Make a thing"].iter().all(|part| sandbox.read("../told-2").contains(part)));
    assert!(sandbox.read("../told-4").contains("It passes now"));
}

#[test]
fn damaged_or_newer_state_is_named() {
    let sandbox = project(1, &[]);
    for (state, message) in [("{", "move that file away"), (r#"{"version": 99}"#, "upgrade mwa")] {
        sandbox.write(".git/mwa/loop.json", state);
        run_loop(&sandbox, &[]).exits(2).stderr_has(message);
    }
}

#[test]
fn a_persons_round_after_a_kill_is_not_the_features() {
    let sandbox = project(1, &["hang", "touch junk", ""]);
    end(start_until_it_hangs(&sandbox, &[]), Signal::KILL);
    sandbox.try_start("Allowed Files: fix\nVerify Command: test -s fix").exits(0);
    sandbox.write("fix", "mine\n");
    sandbox.mwa_with_stdin(&["round", "finish"], "STATUS: DONE").exits(0);

    assert_eq!(result(&sandbox, 1)["stopped"], "stuck");
    assert!(sandbox.exists("fix") && !sandbox.exists("junk"));
}

#[test]
fn a_list_that_was_committed_after_a_kill_is_named_and_stays() {
    let sandbox = project(1, &["hang", "build 1"]);
    end(start_until_it_hangs(&sandbox, &[]), Signal::KILL);
    sandbox.sh("sed -i s/Try/Test/ feature_list.json; git commit -qam Reword");

    run_loop(&sandbox, &[]).exits(1).stdout_has("Revert it unless it is yours");
    run_loop(&sandbox, &[]).exits(0);
    assert!(sandbox.read("feature_list.json").contains("Test thing 1"));
}

#[test]
fn git_clean_does_not_reach_its_state() {
    let sandbox = project(1, &["touch half", "git clean -qfdx; touch junk"]);
    assert_eq!(result(&sandbox, 1)["stopped"], "stuck");
    assert!(started(&sandbox) == "1 1" && !sandbox.exists("junk"));
}

#[test]
fn a_killed_loops_harness_gets_ctrl_c_first_also_when_its_watchdog_is_killed_too() {
    let script = r#"trap 'touch "$T/interrupted"; exit' INT; touch "$T/hanging"; sleep 600 & wait"#;
    let sandbox = project(1, &[script, script, "build 1"]);
    end(start_until_it_hangs(&sandbox, &[]), Signal::KILL);
    eventually("the watchdog interrupts it", || std::fs::remove_file(sandbox.path("../interrupted")).is_ok());

    let running = start_until_it_hangs(&sandbox, &[]);
    sandbox.sh(&format!("kill -KILL $(pgrep -P {} -f -- --watchdog)", running.id()));
    end(running, Signal::KILL);
    assert!(!sandbox.exists("../interrupted"));
    result(&sandbox, 0);
    assert!(sandbox.exists("../interrupted"));
}
