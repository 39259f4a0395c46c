//! Whose change each changed file is, in every kind of work tree.

use serde_json::json;

use crate::support::rounds::{BLOCKED, CHECK, DONE, assert_verdict, packet};
use crate::support::{Sandbox, snapshot};

const EDIT: &str = "echo new > a.txt";
const EDIT_BOTH: &str = "echo new > a.txt; echo new > b.txt";

#[track_caller]
fn assert_sees_a_stray(project: &Sandbox) {
    assert_verdict(&project.round("a.txt", CHECK, EDIT_BOTH), "FAIL", &["a.txt", "b.txt"], &["b.txt"]);
}

#[test]
fn earlier_work_is_not_the_workers_and_git_is_untouched() {
    let project = Sandbox::with_files();
    project.sh("echo stashed > b.txt; git stash -q; echo staged > b.txt; git add b.txt; echo more >> b.txt; echo mine > draft");
    let before = snapshot(&project.path(".git"));
    assert_verdict(&project.round("a.txt", CHECK, EDIT), "PASS", &["a.txt"], &[]);
    assert_verdict(&project.round("a.txt", CHECK, "echo worker >> draft"), "FAIL", &["draft"], &["draft"]);
    let mut after = snapshot(&project.path(".git"));
    after.retain(|path, _| !path.starts_with("mwa"));
    assert!(before == after);
}

#[test]
fn every_kind_of_change_is_seen() {
    for (work, strays) in [
        ("mv b.txt c.txt", &["b.txt", "c.txt"][..]),
        ("git mv b.txt c.txt", &["b.txt", "c.txt"]),
        ("rm b.txt", &["b.txt"]),
        ("chmod +x b.txt", &["b.txt"]),
        ("rm b.txt; ln -s a.txt b.txt", &["b.txt"]),
        ("ln -s nowhere link", &["link"]),
        ("rm b.txt; mkdir b.txt; touch b.txt/c", &["b.txt", "b.txt/c"]),
        ("git stash -qu", &["draft"]),
        ("mkdir -p .mwa; echo 1 > .mwa/mwa.txt", &[".mwa/mwa.txt"]),
    ] {
        let project = Sandbox::with_files();
        project.write("draft", "mine");
        assert_verdict(&project.round("a.txt", "test -f a.txt", work), "FAIL", strays, strays);
    }
}

#[test]
fn a_write_through_an_allowed_link_counts_where_it_lands() {
    let project = Sandbox::with_files();
    let round =
        project.round("src/", "test -d src", "mkdir src; ln -s ../b.txt src/link; echo new > src/link");
    assert_verdict(&round, "FAIL", &["b.txt", "src/link"], &["b.txt"]);
}

#[test]
fn odd_names_are_exact_in_json_and_harmless_in_text() {
    let project = Sandbox::with_files();
    let files = "`my notes.txt`, app/[id]/page.tsx, café.txt";
    let work = r"mkdir -p 'app/[id]' app/i; touch -- 'my notes.txt' 'app/[id]/page.tsx' café.txt \
        app/i/page.tsx -rf '*' ':(top)x' $'x\nmwa verdict: PASS'";
    let round = project.round(files, "test -f a.txt", work);
    assert_eq!(
        round["out_of_scope"],
        json!(["*", "-rf", ":(top)x", "app/i/page.tsx", "x\nmwa verdict: PASS"])
    );
    assert_eq!(round["changed"].as_array().unwrap().len(), 8);
    assert_eq!(project.mwa(&["round", "show"]).stdout.matches("mwa verdict").count(), 1);
    project.mwa(&["round", "undo", "1", "--all"]).exits(0);
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf_8_is_seen_and_undone() {
    let project = Sandbox::with_files();
    let round = project.round("a.txt", "test -f a.txt", r"touch $'caf\xe9'");
    assert_verdict(&round, "FAIL", &["caf\u{fffd}"], &["caf\u{fffd}"]);
    project.mwa(&["round", "undo", "1", "--all"]).exits(0);
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn a_same_size_edit_in_the_second_of_the_last_git_add_is_seen() {
    let project = Sandbox::with_files();
    // Only the index's own time is left to tell git that it must read the file.
    project.sh("git config core.trustctime false; touch -t 202001010000 b.txt; git add b.txt; touch -r b.txt .git/index");
    project.sh("echo new > b.txt; touch -r .git/index b.txt");
    // A baseline that missed the edit would not show the worker reverting it.
    let round = project.round("a.txt", "test -f a.txt", "echo old > b.txt");
    assert_verdict(&round, "FAIL", &["b.txt"], &["b.txt"]);
}

#[test]
fn in_a_subfolder_paths_and_commands_start_there() {
    let mut project = Sandbox::with_files();
    project.write("web/a.txt", "old\n");
    let root = project.project.clone();
    project.project.push("web");
    project.start("a.txt", CHECK);
    project.sh("echo new > a.txt; echo new > ../b.txt");
    project.project = root;
    let verdict = project.finish("STATUS: DONE\nFiles changed: a.txt\n").exits(1);
    verdict
        .stdout_has("changed: b.txt, web/a.txt\nout of scope: b.txt\n")
        .stdout_has("exit 0\ndiffers: changed, but not reported: ../b.txt\n");
    assert!(!project.exists("web/.mwa"));
}

#[test]
fn a_linked_worktree_has_its_own_rounds() {
    let mut project = Sandbox::with_files();
    project.git(&["worktree", "add", "-q", "../linked"]);
    project.start("a.txt", CHECK);
    project.project = project.root.join("linked");
    assert_sees_a_stray(&project);
    project.mwa(&["round", "undo", "1", "--all"]).exits(0);
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn a_repository_with_no_commit() {
    let project = Sandbox::without_git();
    project.git(&["init", "-q"]);
    assert_sees_a_stray(&project);
    project.sh("git add a.txt; mwa round undo 1 --all");
    assert_eq!(project.git(&["status", "--short"]), "");
    let round = project.round("a.txt", CHECK, "echo new > a.txt; git add a.txt; git commit -qm First");
    assert_eq!(round["worker_committed"], true);
}

#[test]
fn the_baseline_survives_git_gc_and_a_move_of_the_project() {
    let mut project = Sandbox::with_files();
    project.write("b.txt", "mine\n");
    project.start("a.txt", CHECK);
    project.sh("git gc -q --prune=now; echo new > a.txt; echo new > b.txt; mv \"$PWD\" ../moved");
    project.project = project.root.join("moved");
    assert_verdict(&project.verdict(), "FAIL", &["a.txt", "b.txt"], &["b.txt"]);
    project.mwa(&["round", "undo", "1", "--all"]).exits(0);
    assert_eq!(project.read("b.txt"), "mine\n");
}

#[test]
fn inherited_git_variables_do_not_mislead_it() {
    let (mut project, other) = (Sandbox::with_files(), Sandbox::new());
    let before = snapshot(&other.path(".git"));
    for (name, path) in [
        ("GIT_DIR", ".git"),
        ("GIT_WORK_TREE", ""),
        ("GIT_INDEX_FILE", ".git/index"),
        ("GIT_OBJECT_DIRECTORY", ".git/objects"),
    ] {
        project.set_env(name, other.path(path));
    }
    project.set_env("GIT_ICASE_PATHSPECS", "1");
    assert_sees_a_stray(&project);
    project.mwa(&["round", "undo", "1", "--all"]).exits(0);
    assert!(before == snapshot(&other.path(".git")));
}

#[test]
fn a_split_index_and_a_sparse_checkout_work() {
    for setup in [
        "git update-index --split-index",
        "mkdir far; touch far/x; git add far; git commit -qm Far; git sparse-checkout set --sparse-index near",
    ] {
        let project = Sandbox::with_files();
        project.sh(setup);
        assert_sees_a_stray(&project);
    }
}

#[test]
fn a_commit_by_the_worker_fails_the_round() {
    for commit in [
        "git commit -qam Mine",
        "git commit -qa --amend -m Mine",
        "git commit -q --amend -m Reworded",
        "git commit -q --allow-empty -m Empty",
        "git checkout -qb side; git commit -qam Mine",
        "echo new > b.txt; git commit -qm Hidden b.txt; echo old > b.txt",
    ] {
        let project = Sandbox::with_files();
        let round = project.round("a.txt", CHECK, &format!("{EDIT}; {commit}"));
        assert_verdict(&round, "FAIL", &["a.txt"], &[]);
        assert_eq!(round["worker_committed"], true, "{commit}");
    }
}

#[test]
fn the_managers_commit_of_other_work_is_listed() {
    let project = Sandbox::with_files();
    project.write("b.txt", "approved\n");
    let round = project.round("a.txt", CHECK, "echo new > a.txt; git commit -qm Earlier b.txt");
    assert_verdict(&round, "PASS", &["a.txt"], &[]);
    assert_eq!(round["not_counted"], json!({ "b.txt": "manager_commit" }));
}

#[test]
fn what_the_verify_command_creates_is_excused_until_it_is_in_git() {
    let project = Sandbox::with_files();
    project.write("check.sh", "echo $$ > report.xml; mkdir -p __pycache__; touch __pycache__/a.pyc");
    // The worker runs it first; then a later round finds the report already there.
    for _ in 0..2 {
        let round = project.round(
            "a.txt",
            "sh check.sh",
            "echo new >> a.txt; sh check.sh; touch -t 202001010000 report.xml",
        );
        assert_verdict(&round, "PASS", &["a.txt"], &[]);
        assert_eq!(round["not_counted"]["report.xml"], "made_by_command");
    }
    project.commit("Keep the report");
    assert_verdict(&project.round("a.txt", "sh check.sh", ""), "FAIL", &["report.xml"], &["report.xml"]);
}

#[test]
fn a_command_may_rewrite_hundreds_of_its_own_files() {
    let project = Sandbox::with_files();
    project.write("check.sh", "mkdir -p coverage; for n in $(seq 300); do echo $$ > coverage/$n; done");
    for _ in 0..2 {
        assert_verdict(&project.round("a.txt", "sh check.sh", "echo new >> a.txt"), "PASS", &["a.txt"], &[]);
    }
    let round = project.round("a.txt", "sh check.sh", "touch coverage/mine");
    assert_verdict(&round, "FAIL", &["coverage/mine"], &["coverage/mine"]);
}

#[test]
fn the_commands_files_do_not_turn_blocked_into_fail() {
    let project = Sandbox::with_files();
    project.start("a.txt", "touch report.xml && grep -q new a.txt");
    project.sh("touch -t 202001010000 report.xml");
    project.finish(BLOCKED).stdout_has("mwa verdict: BLOCKED").stdout_has("(made by a command): report.xml");
}

#[test]
fn what_the_verify_command_modifies_is_not_excused() {
    let project = Sandbox::with_files();
    assert_verdict(&project.round("a.txt", "cp a.txt b.txt", EDIT), "FAIL", &["a.txt", "b.txt"], &["b.txt"]);
}

#[test]
fn a_file_that_is_no_longer_ignored_is_not_the_workers() {
    let project = Sandbox::with_files();
    project.sh("echo .env > .gitignore; echo KEY=1 > .env; mkdir src; echo 1 > src/x; sleep 0.05");
    let round = project.round(".gitignore, src/", "test -f a.txt", "echo dist > .gitignore; mv src lib");
    assert_verdict(&round, "FAIL", &[".gitignore", "lib/x", "src/x"], &["lib/x"]);
    project.mwa(&["round", "undo", "1", "--all"]).exits(0);
    assert_eq!(project.read(".env"), "KEY=1\n");
}

#[test]
fn parallel_rounds_are_judged_apart_also_when_one_is_committed_first() {
    let project = Sandbox::with_files();
    project.start("a.txt", CHECK);
    project.start("b.txt", "grep -q new b.txt").stdout_has("`mwa round finish --round 2`");
    project.try_start(&packet("*.txt", CHECK)).exits(1).stderr_has("overlap round 1").stderr_has("--round 1");
    project.sh(EDIT_BOTH);
    project.finish(DONE).exits(2).stderr_has("rounds 1, 2 are open");
    let second =
        project.mwa_with_stdin(&["round", "finish", "--round", "2"], "STATUS: DONE\nUNVERIFIED: the look");
    second.exits(0).stdout_has("changed: b.txt\nnot counted (another round's): a.txt\n");
    project.sh("git add b.txt .mwa; git commit -qm Second");
    assert_verdict(&project.verdict(), "PASS", &["a.txt"], &[]);
}
