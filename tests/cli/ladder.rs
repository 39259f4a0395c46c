//! How attempts at one task are counted.

use crate::support::Sandbox;
use crate::support::rounds::{BLOCKED, CHECK, DONE, assert_verdict, packet};

#[track_caller]
fn fail_three_times(project: &Sandbox, packet: &str) {
    for (attempt, next) in [(1, "`mwa round start` again"), (2, "Rewrite the packet"), (3, "the user")] {
        project.try_start(packet).exits(0).stdout_has(&format!("attempt {attempt} of 3"));
        project.finish(DONE).exits(1).stdout_has(next);
    }
}

#[test]
fn three_attempts_then_one_replan_then_a_person() {
    let project = Sandbox::with_files();
    let first = packet("a.txt", CHECK);
    fail_three_times(&project, &first);
    project.try_start(&first).exits(1).stderr_has("has had its 3 attempts").stderr_has("REPLAN:");

    let second = packet("b.txt", "grep -q new b.txt") + "REPLAN: change b.txt instead\n";
    fail_three_times(&project, &second);
    project.try_start(&second).exits(1).stderr_has("ask the user");
    assert_eq!(project.mwa(&["ledger"]).stdout, "[ ] 1. REPLAN (round 4): change b.txt instead\n");
    project.mwa_with_stdin(&["round", "start", "--force"], &second).exits(0).stdout_has("round 7, attempt 1");
}

#[test]
fn a_task_is_known_by_its_title_or_by_its_files_and_command() {
    for (next, attempt) in [
        ("TASK: change  A.TXT.\nAllowed Files: b.txt\nVerify Command: test -f c", 2),
        ("TASK: Other words\nAllowed Files: ./a.txt\nVerify Command: `grep -q new a.txt`", 2),
        ("TASK: Other words\nAllowed Files: a.txt\nVerify Command: test -f c", 1),
    ] {
        let project = Sandbox::with_files();
        project.round("a.txt", CHECK, "");
        project.try_start(next).stdout_has(&format!("round 2, attempt {attempt}"));
    }
}

#[test]
fn a_pass_closes_the_task() {
    let project = Sandbox::with_files();
    project.round("a.txt", CHECK, "echo new > a.txt");
    let round = project.round("a.txt", CHECK, "echo more >> a.txt");
    assert_verdict(&round, "PASS", &["a.txt"], &[]);
    assert_eq!(round["attempt"], 1);
}

#[test]
fn blocked_is_no_attempt_until_the_third() {
    let project = Sandbox::with_files();
    for next in ["This was no attempt", "This was no attempt", "counts as an attempt"] {
        project.start("a.txt", CHECK).stdout_has("attempt 1");
        project.finish(BLOCKED).exits(1).stdout_has(next);
    }
    project.start("a.txt", CHECK).stdout_has("attempt 2");
}

#[test]
fn a_stray_change_stays_with_the_task_until_it_is_put_back_or_allowed() {
    for fix in ["put back", "allow"] {
        let project = Sandbox::with_files();
        project.round("a.txt", CHECK, "echo new > a.txt; echo new > b.txt");
        project.write("draft", "the user's, between attempts");
        assert_verdict(&project.round("a.txt", CHECK, ""), "FAIL", &["a.txt", "b.txt"], &["b.txt"]);
        if fix == "allow" {
            let wider = format!("TASK: Change a.txt\nAllowed Files: a.txt, b.txt\nVerify Command: {CHECK}");
            project.try_start(&wider).stdout_has("the last attempt");
            assert_verdict(&project.verdict(), "PASS", &["a.txt", "b.txt"], &[]);
        } else {
            assert_verdict(&project.round("a.txt", CHECK, "echo old > b.txt"), "PASS", &["a.txt"], &[]);
        }
    }
}

#[test]
fn edits_between_attempts_do_not_take_files_out_of_the_task() {
    let project = Sandbox::with_files();
    project.round("a.txt", CHECK, "echo wrong > a.txt; echo stray > b.txt");
    project.sh("echo new > a.txt; echo more >> b.txt");
    assert_verdict(&project.round("a.txt", CHECK, ""), "FAIL", &["a.txt", "b.txt"], &["b.txt"]);
}

#[test]
fn force_ends_an_open_round_and_keeps_its_work_in_the_task() {
    let project = Sandbox::with_files();
    project.start("a.txt", CHECK);
    project.write("a.txt", "new\n");
    project
        .mwa_with_stdin(&["round", "start", "--force"], packet("a.txt", CHECK))
        .stdout_has("round 2, attempt 1");
    assert_verdict(&project.verdict(), "PASS", &["a.txt"], &[]);
}

#[test]
fn a_forgotten_round_does_not_hold_its_files_for_ever() {
    let project = Sandbox::with_files();
    project.start("a.txt", CHECK);
    project.sh("touch -t 202001010000 .git/mwa/rounds/1.*");
    project.start("a.txt", CHECK).stdout_has("round 2, attempt 1");
}

#[test]
fn old_tasks_leave_the_index_and_their_snapshots_go() {
    let project = Sandbox::with_files();
    for number in 0..42 {
        project.round(&format!("{number}.txt"), CHECK, &format!("echo secret {number} > {number}.txt"));
        project.sh(&format!("rm {number}.txt"));
    }
    let index: serde_json::Value = serde_json::from_str(&project.read(".git/mwa/index.json")).unwrap();
    assert_eq!(index["tasks"].as_array().unwrap().len(), 40);
    project.sh("! grep -rx 'secret 0' .git/mwa/objects; grep -rx 'secret 41' .git/mwa/objects");
    assert_eq!(project.mwa(&["round", "list"]).stderr_has("--all").stdout.lines().count(), 20);
    assert_eq!(project.mwa(&["round", "list", "--all"]).stdout.lines().count(), 42);
}
