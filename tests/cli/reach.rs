//! Weakenings that lie a step away: in what the Verify Command calls, or in what an earlier task left.

use crate::support::Sandbox;
use crate::support::rounds::DONE;

const TEST: &str = ". ./price.sh\n[ \"$(price)\" = 4 ] || exit 1\n";

fn project() -> Sandbox {
    let project = Sandbox::new();
    project.write("price.sh", "price() { echo 3; }\n");
    project.write("test.sh", TEST);
    project.write("check.sh", "cd \"$(dirname \"$0\")\" || exit\nsh inner.sh\n");
    project.write("inner.sh", "sh app.sh | grep -x good\n");
    project.write("app.sh", "echo bad\n");
    project.commit("Add prices");
    project
}

/// Round 1 fails for a gutted test, and round 2 is another task, which runs that test.
fn gutted() -> Sandbox {
    let project = project();
    project.start("test.sh", "sh test.sh");
    project.write("test.sh", TEST.replace("exit 1", "true"));
    project.finish(DONE).exits(1);
    project
        .try_start("TASK: Another\nAllowed Files: price.sh\nVerify Command: bash test.sh\n")
        .exits(0)
        .stdout_has("round 1 did not pass");
    project.write("price.sh", "price() { echo 4; }\n");
    project.finish(DONE).exits(1).stdout_has("weakened: test.sh:2: round 1 did not pass");
    project
}

#[test]
fn a_weakening_that_an_earlier_task_left_counts_until_it_is_settled() {
    let amend =
        |id| vec!["amend", id, "--allow", "test.sh", "--test-changes", "test.sh", "--why", "obsolete"];
    for settle in [vec!["undo", "1"], vec!["accept", "1"], amend("1"), amend("2")] {
        let project = gutted();
        project.mwa(&[&["round"], &settle[..]].concat()).exits(0);
        project.mwa(&["round", "verify", "2"]).exits(0);
        project.try_start("TASK: A third\nAllowed Files: app.sh\nVerify Command: sh ./test.sh\n").exits(0);
        project.write("app.sh", "echo good\n");
        project.finish(DONE).exits(0);
    }
}

#[test]
fn a_task_that_does_not_use_the_weakened_test_passes() {
    let project = gutted();
    project.try_start("TASK: A third\nAllowed Files: app.sh\nVerify Command: sh check.sh\n").exits(0);
    project.write("app.sh", "echo good\n");
    project.finish(DONE).exits(0);
}

#[test]
fn a_script_that_the_check_calls_is_a_test() {
    let project = project();
    project.start("inner.sh", "sh check.sh");
    project.write("inner.sh", "exit 0\n");
    project.finish(DONE).exits(1).stdout_has("weakened: inner.sh");
}
