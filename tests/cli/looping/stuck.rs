//! A feature that does not pass in two contexts is saved, undone and skipped.

use super::*;

#[test]
fn only_its_own_changes_are_undone() {
    let first = "echo junk >> mine.txt; echo junk > new.txt; : > .gitignore; rm old.txt; git add new.txt";
    let sandbox =
        project(2, &[first, "echo junk >> tracked.txt; mwa progress 'it is hard'", "build 2", "build 1"]);
    for (file, text) in [("tracked.txt", "old\n"), ("old.txt", "old\n"), (".gitignore", "secret/\n")] {
        sandbox.write(file, text);
    }
    sandbox.commit("Add files");
    for file in ["tracked.txt", "mine.txt", "secret/key"] {
        sandbox.write(file, "mine\n");
    }
    let status = sandbox.git(&["status", "--porcelain"]);

    let ended = result(&sandbox, 1);
    assert_eq!((&ended["stopped"], started(&sandbox)), (&json!("stuck"), "1 1 2".into()));
    assert_eq!(["tracked.txt", "mine.txt", "secret/key"].map(|file| sandbox.read(file)), ["mine\n"; 3]);
    assert_eq!(sandbox.git(&["status", "--porcelain"]), status);
    let told = sandbox.read("../told-3");
    for part in ["Next is feature 2", "it is hard", "The loop skipped feature 1"] {
        assert!(told.contains(part), "{part}\n{told}");
    }

    sandbox.git(&["apply", ended["skipped"][0]["patch"].as_str().unwrap()]);
    assert_eq!(["tracked.txt", "new.txt"].map(|file| sandbox.read(file)), ["mine\njunk\n", "junk\n"]);
    assert_eq!(result(&sandbox, 0)["sessions"], 1);
}

#[test]
fn a_persons_edits_stay_where_a_round_or_a_hook_can_tell() {
    let round = r"printf 'Allowed Files: half\nVerify Command: test -s half\n' | mwa round start; touch half; echo 'STATUS: DONE' | mwa round finish";
    let hook = r#"echo "{\"event\": \"message\", \"agent\": \"project-manager\", \"session\": \"s\", \"directory\": \"$PWD\"}" | mwa hook opencode"#;
    for witness in [round, hook] {
        let sandbox = project(1, &[&format!("{witness}; echo mine > new.txt"), "echo mine > tracked.txt"]);
        sandbox.write("tracked.txt", "old\n");
        sandbox.commit("Add a file");
        run_loop(&sandbox, &[]).exits(1).stderr_has("rounds changed it: new.txt, tracked.txt");
        assert_eq!(["new.txt", "tracked.txt"].map(|file| sandbox.read(file)), ["mine\n"; 2]);
        assert!(!sandbox.exists("half"));
    }
}

#[test]
fn its_commits_are_reverted_and_what_it_broke_passes_again() {
    let first = r#"rm f1; echo junk > junk; echo '{"description": "More"}' | mwa features add; git add -A; git commit -qm Half"#;
    let sandbox = project(2, &["build 1", first, "build 3", "build 3"]);
    sandbox.write("mine.txt", "mine\n");
    run_loop(&sandbox, &[]).exits(1).stdout_has("Skipped feature 2");

    assert_eq!((started(&sandbox), passing(&sandbox)), ("1 2 2 3".into(), vec![1, 3]));
    let log = sandbox.git(&["log", "-4", "--format=%s"]);
    assert_eq!(log, "Build 3\nUndo feature 2, which did not pass\nBuild 3\nHalf");
    assert_eq!(sandbox.git(&["ls-files", ":!.mwa"]), "f1\nf3\nfeature_list.json");
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "?? mine.txt");
    sandbox.mwa(&["features", "check", "--base", "HEAD~3"]).exits(0);
}

#[test]
fn its_rounds_are_no_evidence_afterwards_and_their_notes_stay() {
    let open = r"printf 'Allowed Files: a.txt\nVerify Command: test -f a.txt\nFeature: 1\n' | mwa round start; touch a.txt";
    let passed = format!(r"{open}; printf 'STATUS: DONE\nASSUMPTIONS:\n- a guess\n' | mwa round finish");
    let sandbox = project(1, &[&passed, &open.replace("a.txt", "b.txt").replace("Feature: 1", "")]);
    run_loop(&sandbox, &[]).exits(1).stderr_has("PASS round 1");
    assert!(!sandbox.exists("a.txt") && !sandbox.exists("b.txt"));
    sandbox.mwa(&["features", "pass", "1"]).exits(1).stderr_has("was undone");
    sandbox.mwa(&["round", "show", "2"]).stdout_has("undone");
    sandbox.mwa(&["ledger"]).stdout_has("a guess");
}

#[test]
fn it_is_undone_in_a_repository_that_had_no_commit() {
    let sandbox = with_stand_in(Sandbox::without_git(), &["touch junk; git add -A; git commit -qm Half", ""]);
    sandbox.git(&["init", "-q"]);
    sandbox.mwa_with_stdin(&["features", "add"], r#"{"description": "One"}"#).exits(0);
    result(&sandbox, 1);
    assert!(!sandbox.exists("junk"));
    assert_eq!(sandbox.git(&["ls-files"]), "feature_list.json");
}

#[test]
fn commits_that_are_not_its_own_are_never_reverted() {
    for script in ["git checkout -q other", "git merge -q other", "git checkout -q --detach HEAD~"] {
        let sandbox = project(2, &["touch junk", script, "build 2"]);
        sandbox.sh("touch base; git add base; git commit -qm Base; git checkout -qb other");
        sandbox.sh("touch mine; git add mine; git commit -qm Mine; git checkout -q -");
        let ended = result(&sandbox, 1);
        assert_eq!((&ended["stopped"], &ended["skipped"][0]["patch"]), (&json!("head_moved"), &Value::Null));
        assert!(sandbox.exists("junk") && !sandbox.git(&["log", "--all", "--format=%s"]).contains("Undo"));
        result(&sandbox, 1);
        assert_eq!(passing(&sandbox), [2], "{script}");
    }
}

#[test]
fn a_branch_of_its_own_is_reverted_there() {
    let sandbox = project(1, &["git checkout -qb work; touch junk; git add junk; git commit -qm Half", ""]);
    assert_eq!(result(&sandbox, 1)["stopped"], "stuck");
    assert_eq!(sandbox.git(&["ls-files", "junk"]), "");
}

#[test]
fn its_commits_are_reverted_around_a_persons() {
    let commit =
        |files: &str| format!("for f in {files}; do echo junk >> $f; git add $f; done; git commit -qm Half");
    let sandbox = project(1, &[&commit("first both"), &commit("second mine")]);
    run_loop(&sandbox, &["--max-sessions", "1"]).exits(1);
    sandbox.sh("echo mine | tee mine >> both; git add mine both; git commit -qm Mine");

    run_loop(&sandbox, &[]).exits(1).stderr_has("changed it since the worker did): both");
    assert_eq!(sandbox.git(&["ls-files", ":!.mwa"]), "both\nfeature_list.json\nmine");
    assert_eq!(sandbox.git(&["status", "--porcelain", ":!.mwa"]), "");
    assert_eq!(["both", "mine"].map(|file| sandbox.read(file)), ["junk\nmine\n", "mine\n"]);
}

#[test]
fn what_it_hid_from_git_is_saved_and_undone_too() {
    let sandbox = project(1, &["echo gen/ > .gitignore; mkdir gen; touch gen/x.js", ""]);
    let patch = sandbox.read(result(&sandbox, 1)["skipped"][0]["patch"].as_str().unwrap());
    assert!(patch.contains("gen/x.js") && !sandbox.exists("gen"), "{patch}");
}
