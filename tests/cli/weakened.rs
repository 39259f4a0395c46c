//! `mwa tests check`.

use serde_json::json;

use crate::support::{MWA, Sandbox, run};

const CHECK: &[&str] = &["tests", "check"];
const TEST: &str = "def test_add():\n    assert add(1, 2) == 3\n";
const LOOSE: &str = "def test_add():\n    assert add(1, 2)\n";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("tests/test_add.py", TEST);
    sandbox.commit("Test");
    sandbox
}

#[test]
fn a_weakening_is_found_from_any_folder_and_nothing_is_written() {
    let sandbox = project();
    sandbox.mwa(CHECK).exits(0).stdout_has("Found no weakened test since HEAD");
    sandbox.write("tests/test_add.py", LOOSE);
    let before = sandbox.snapshot();
    let outcome = run(sandbox.command(MWA, &["tests", "check", "--json"]).current_dir(sandbox.path("tests")));
    assert_eq!(
        outcome.exits(1).json()["findings"],
        json!([{
            "path": "tests/test_add.py",
            "line": 2,
            "kind": "check-loosened",
            "severity": "weakened",
            "message": "in `test_add`, `assert add(1, 2) == 3` was loosened to `assert add(1, 2)`",
        }])
    );
    assert_eq!(sandbox.snapshot(), before);
}

#[test]
fn a_test_may_move_to_an_untracked_file_but_not_to_an_ignored_one() {
    let sandbox = project();
    std::fs::rename(sandbox.path("tests/test_add.py"), sandbox.path("tests/test_sümme 2.py")).unwrap();
    sandbox.mwa(CHECK).exits(0);
    sandbox.write(".gitignore", "*2.py\n");
    sandbox.mwa(CHECK).exits(1).stdout_has("deleted with its file");
}

#[test]
fn a_file_that_does_not_parse_is_a_note() {
    let sandbox = project();
    sandbox.write("tests/test_add.py", "def test_add(:\n");
    sandbox.mwa(CHECK).exits(0).stdout_has("note: tests/test_add.py:1:").stdout_has("does not parse");
}

#[test]
fn the_base_can_be_named_and_must_exist() {
    let sandbox = project();
    sandbox.write("tests/test_add.py", LOOSE);
    sandbox.commit("Loosen");
    sandbox.mwa(CHECK).exits(0);
    sandbox.mwa(&["tests", "check", "--base", "HEAD^"]).exits(1);
    sandbox.mwa(&["tests", "check", "--base", "nope"]).exits(2).stderr_has("git knows no commit `nope`");
    Sandbox::without_git().mwa(CHECK).exits(2).stderr_has("git init");
}

#[test]
fn in_ci_the_base_is_never_the_commit_itself() {
    let mut sandbox = project();
    sandbox.set_env("CI", "true");
    sandbox.git(&["switch", "-qc", "topic"]);
    sandbox.write("tests/test_add.py", LOOSE);
    sandbox.commit("Loosen");
    sandbox.commit("More");
    sandbox.mwa(CHECK).exits(1).stdout_has("the merge base with main");
    sandbox.git(&["switch", "-q", "main"]);
    sandbox.git(&["merge", "-q", "--no-ff", "-m", "Merge", "topic"]);
    sandbox.mwa(CHECK).exits(1).stdout_has("the commit before");

    let url = format!("file://{}", sandbox.project.display());
    for branch in ["main", "topic"] {
        let clone = sandbox.root.join(branch);
        sandbox.git(&["clone", "-q", "--depth=1", "-b", branch, &url, clone.to_str().unwrap()]);
        run(sandbox.command(MWA, CHECK).current_dir(&clone)).exits(2).stderr_has("git fetch --unshallow");
    }
}

#[test]
fn what_the_base_gained_later_is_no_loss_of_the_branch() {
    let sandbox = project();
    sandbox.sh("git branch topic; git checkout -qb ahead");
    sandbox.write("tests/test_new.py", "def test_new():\n    assert add(7, 0) == 7\n");
    sandbox.commit("Add a test");
    sandbox.sh("git checkout -q topic");
    sandbox.mwa(&["tests", "check", "--base", "ahead"]).exits(0).stdout_has("the merge base with ahead");
    sandbox.write("tests/test_add.py", LOOSE);
    sandbox.mwa(&["tests", "check", "--base", "ahead"]).exits(1);
}
