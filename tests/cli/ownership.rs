//! A person works in the same tree: `undo` takes the worker's changes, and nobody else's.

use serde_json::json;

use crate::hook::Session;
use crate::support::rounds::{CHECK, DONE, assert_verdict, packet};
use crate::support::{Outcome, Sandbox};

const BOTH: &str = "echo wrong > a.txt; echo wrong > b.txt";

fn undo(project: &Sandbox, id: &str) -> Outcome {
    project.mwa(&["round", "undo", id])
}

#[test]
fn what_came_after_the_worker_is_left_and_named_and_the_rest_is_undone() {
    for (later, expected) in [
        ("echo mine > a.txt", "mine\n"),
        ("echo mine > a.txt; git commit -qm Mine a.txt", "mine\n"),
        ("cp b.txt ..; git checkout -qf other; cp ../b.txt .", "other\n"),
        (
            "printf 'Allowed Files: a.txt\\nVerify Command: grep -q x a.txt' | mwa round start; echo x > a.txt; echo 'STATUS: DONE' | mwa round finish",
            "x\n",
        ),
        (
            "printf 'Allowed Files: a.txt, c\\nVerify Command: test -f c' | mwa round start; touch c; echo 'STATUS: DONE' | mwa round finish",
            "wrong\n",
        ),
    ] {
        let project = Sandbox::with_files();
        project.sh("git checkout -qb other; echo other > a.txt; git commit -qam Other; git checkout -q -");
        project.round("a.txt, b.txt", CHECK, BOTH);
        project.sh(later);
        undo(&project, "1").exits(1).stdout_has("Put back b.txt.").stdout_has("): a.txt\n");
        assert_eq!(["a.txt", "b.txt"].map(|file| project.read(file)), [expected, "old\n"], "{later}");
    }
}

#[test]
fn a_file_that_another_branch_lacks_does_not_come_back_there() {
    let project = Sandbox::with_files();
    project.sh("git checkout -qb other; git rm -q a.txt; git commit -qm Other; git checkout -q -");
    project.round("a.txt", CHECK, "rm a.txt");
    project.sh("git checkout -qf other");
    undo(&project, "1").exits(1).stdout_has("a move of HEAD): a.txt");
    assert!(!project.exists("a.txt"));
}

#[test]
fn an_edit_between_attempts_stays() {
    for between in ["echo mine > a.txt", "echo mine > a.txt; git commit -qam Mine"] {
        let project = Sandbox::with_files();
        project.round("a.txt, b.txt", CHECK, BOTH);
        project.sh(between);
        project.round("a.txt, b.txt", CHECK, "echo again >> a.txt");
        undo(&project, "2").exits(0);
        assert_eq!(project.read("a.txt"), "mine\n", "{between}");
    }
}

#[test]
fn nothing_is_put_back_during_a_merge_or_while_the_index_is_locked() {
    let project = Sandbox::with_files();
    project.round("a.txt, b.txt", CHECK, &format!("{BOTH}; git add a.txt"));
    project.sh("git rev-parse HEAD > .git/MERGE_HEAD");
    undo(&project, "1").exits(1).stderr_has("A merge is under way");
    project.sh("mv .git/MERGE_HEAD .git/index.lock");
    undo(&project, "1").exits(2).stderr_has("index.lock");
    assert_eq!(project.read("b.txt"), "wrong\n");
    project.sh("rm .git/index.lock");
    undo(&project, "1").exits(0).stdout_has("round-1.patch");
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn a_second_run_finishes_an_undo_and_names_the_whole_patch() {
    let project = Sandbox::with_files();
    project.round("a.txt, b.txt", CHECK, BOTH);
    // Nothing can be written beside b.txt, as on a full disk.
    project.sh("mkdir -p .b.txt.mwa-new/x");
    undo(&project, "1").exits(2);
    assert_eq!(["a.txt", "b.txt"].map(|file| project.read(file)), ["old\n", "wrong\n"]);
    project.sh("rm -r .b.txt.mwa-new");
    undo(&project, "1").exits(0).stdout_has("Put back a.txt, b.txt.").stdout_has("round-1.patch");
    project.sh("git clean -qxfd; git apply .git/mwa/undone/round-1.patch");
    assert_eq!(["a.txt", "b.txt"].map(|file| project.read(file)), ["wrong\n"; 2]);
}

#[test]
fn with_no_hooks_only_what_is_allowed_or_reported_goes_unless_all_is_asked_for() {
    let project = Sandbox::with_files();
    project.start("a.txt", CHECK);
    project.sh(&format!("{BOTH}; echo reported > c.txt"));
    project.finish("STATUS: DONE\nFiles changed: a.txt, c.txt\n").stdout_has("no hooks: mwa cannot tell");
    undo(&project, "1")
        .exits(1)
        .stdout_has("Put back a.txt, c.txt.")
        .stdout_has("`--all` takes it too): b.txt");
    project.mwa(&["round", "undo", "1", "--all"]).exits(0).stdout_has("round-1-2.patch");
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn with_hooks_what_no_call_wrote_is_the_persons() {
    let session = Session::new();
    let project = &session.0;
    project.sh("mkdir src; echo 1 | tee src/mine src/theirs > src/late; git add src; git commit -qm Src");
    session.delegate("w", &packet("src/", "test -f src/new"));
    project.sh("echo mine > src/mine; echo mine > src/added");
    for file in ["src/theirs", "src/late", "src/new"] {
        session.edit("w", file, "worker\n");
    }
    project.write("src/late", "worker\nmine\n");
    session.shell("w", "test -f src/new").unwrap();
    let round = session.report("w");
    assert_verdict(&round, "PASS", &["src/late", "src/new", "src/theirs"], &[]);
    assert_eq!(
        (&round["shared"], &round["not_counted"]["src/added"]),
        (&json!(["src/late"]), &json!("not_by_worker"))
    );

    undo(project, "1").exits(1).stdout_has("): src/late");
    assert_eq!(project.git(&["status", "--short"]), " M src/late\n M src/mine\n?? src/added");
}

#[test]
fn a_formatter_that_follows_each_edit_is_no_person() {
    let session = Session::new();
    session.delegate("w", &packet("a.txt", CHECK));
    session.edit("w", "a.txt", "new('x')\n");
    session.0.write("a.txt", "new(\"x\");\n");
    session.shell("w", CHECK).unwrap();
    assert_eq!(session.report("w")["shared"], json!([]));
    undo(&session.0, "1").exits(0);
    assert_eq!(session.0.read("a.txt"), "old\n");
}

#[test]
fn a_persons_edit_of_brackets_or_spaces_is_no_formatters() {
    for (text, when) in [("new = (a + b) * c\n", "203801010000"), ("new = a + bc\n", "")] {
        let session = Session::new();
        session.delegate("w", &packet("a.txt", CHECK));
        session.edit("w", "a.txt", if when.is_empty() { "new = a + b c\n" } else { "new = a + b * c\n" });
        session.0.write("a.txt", text);
        session.0.sh(&format!("test -z '{when}' || touch -t {when} a.txt"));
        session.shell("w", CHECK).unwrap();
        assert_eq!(session.report("w")["shared"], json!(["a.txt"]));
        undo(&session.0, "1").exits(1);
        assert_eq!(session.0.read("a.txt"), text);
    }
}

#[test]
fn a_command_outlasts_a_later_edit_only_if_it_is_seen_to_end() {
    for ends in [false, true] {
        let session = Session::new();
        session.delegate("w", &packet("a.txt", CHECK));
        let call = json!({ "tool_name": "Bash", "tool_use_id": "z", "tool_input": { "command": CHECK } });
        session.send("w", "PreToolUse", call.clone());
        session.edit("w", "a.txt", "new\n");
        session.0.write("b.txt", "mine\n");
        if ends {
            session.send("w", "PostToolUse", call);
        }
        session.shell("w", CHECK).unwrap();
        let round = session.report("w");
        if ends {
            assert_verdict(&round, "FAIL", &["a.txt", "b.txt"], &["b.txt"]);
            undo(&session.0, "1").exits(1).stdout_has("`--all` takes it too): b.txt");
        } else {
            assert_verdict(&round, "PASS", &["a.txt"], &[]);
            undo(&session.0, "1").exits(0);
        }
        assert_eq!(["a.txt", "b.txt"].map(|file| session.0.read(file)), ["old\n", "mine\n"]);
        session.0.mwa(&["round", "undo", "1", "--all"]).exits(0);
        assert_eq!(session.0.read("b.txt") == "old\n", ends);
    }
}

#[test]
fn a_file_that_was_ignored_is_neither_shown_nor_staged_once_its_rule_is_gone() {
    let project = Sandbox::with_files();
    project.sh("echo .env > .gitignore; git add .gitignore; git commit -qm Ignore; echo KEY=1 > .env");
    let files = "a.txt, .env, .gitignore";
    let first = project.round(files, CHECK, "echo KEY=2 > .env; echo x > .gitignore");
    project.start(files, CHECK);
    project.sh("echo KEY=3 > .env; echo new > a.txt");
    let second = project.finish(DONE).exits(0).stdout_has("git add .gitignore a.txt\n");
    assert!(!first.to_string().contains("KEY") && !second.stdout.contains("KEY"), "{}", second.stdout);
    undo(&project, "2").exits(0);
    assert_eq!(project.read(".env"), "KEY=1\n");
}

#[test]
fn with_no_git_a_file_that_was_there_holds_no_persons_edits() {
    let project = Sandbox::without_git();
    project.write("a.txt", "old\n");
    assert_eq!(project.round("a.txt", CHECK, "echo new > a.txt")["shared"], json!([]));
}

#[test]
fn a_package_named_venv_is_the_workers_and_an_environment_is_not() {
    let work = "mkdir -p src/venv src/x/venv/bin; touch src/venv/new.py src/x/venv/{pyvenv.cfg,bin/pip}";
    let round = Sandbox::with_files().round("src/", "test -d src", work);
    assert_verdict(&round, "PASS", &["src/venv/new.py"], &[]);
}

#[test]
fn an_ignored_file_is_not_lost() {
    let with_secret = |project: &Sandbox| {
        project.sh("echo .env > .gitignore; mkdir conf; echo KEY=1 | tee .env > conf/.env; touch conf/x")
    };
    let session = Session::new();
    with_secret(&session.0);
    session.delegate("w", &packet("conf/", CHECK));
    assert!(session.shell("w", "rm -r conf").unwrap_err().contains("conf/.env"));

    for (files, work, file) in [
        (".env", "echo KEY=2 > .env", ".env"),
        ("conf/", "rm -r conf", "conf/.env"),
        ("conf/", "mv conf/.env conf/y", "conf/.env"),
    ] {
        let project = Sandbox::with_files();
        with_secret(&project);
        let round = project.round(files, CHECK, work);
        assert!(
            round["changed"].as_array().unwrap().contains(&json!(file)) && !round.to_string().contains("KEY"),
            "{round:#}"
        );
        undo(&project, "1").exits(0);
        assert_eq!(project.read(file), "KEY=1\n");
    }

    let project = Sandbox::with_files();
    with_secret(&project);
    assert_eq!(project.round("env.txt", CHECK, "mv .env env.txt")["not_counted"][".env"], "ignored");
    undo(&project, "1").exits(1);
    assert_eq!(project.read("env.txt"), "KEY=1\n");
}

#[test]
fn a_file_comes_back_as_it_was_and_not_as_git_would_check_it_out() {
    for setup in [
        "git config filter.strip.clean 'sed /^OUT/d'; echo '* filter=strip' > .gitattributes; printf 'code\\nOUT 1\\n' > src/n",
        "git config core.autocrlf true; printf 'one\\r\\ntwo\\r\\n' > src/n",
        "git config core.autocrlf true; printf 'one\\ntwo\\n' > src/n",
        "git config filter.l.clean 'tr a b'; git config filter.l.smudge false; git config filter.l.required true; echo 'n filter=l' > .gitattributes; echo a > src/n",
    ] {
        for files in ["src/n", "src/"] {
            let project = Sandbox::with_files();
            project.sh(&format!("mkdir src; {setup}"));
            project.commit("Add it");
            let before = project.read("src/n");
            project.round(files, CHECK, "echo wrong > src/n");
            undo(&project, "1").exits(0);
            assert_eq!(project.read("src/n"), before, "{setup}");
        }
    }
}

#[test]
fn what_the_user_had_staged_stays_staged() {
    let project = Sandbox::with_files();
    project.sh("echo staged > a.txt; git add a.txt; echo more >> a.txt");
    project.round("a.txt, c.txt", CHECK, "git mv a.txt c.txt");
    undo(&project, "1").exits(0);
    assert_eq!(
        (project.git(&["show", ":a.txt"]), project.git(&["status", "--short"])),
        ("staged".into(), "MM a.txt".into())
    );
}

#[test]
fn a_task_goes_on_after_git_has_pruned_its_branch() {
    let project = Sandbox::with_files();
    project.sh("git checkout -qb gone; echo gone > b.txt; git commit -qam Gone");
    project.round("a.txt", CHECK, "echo wrong > a.txt");
    project.sh("git checkout -qf main; git branch -qD gone; git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_verdict(&project.round("a.txt", CHECK, "echo new > a.txt"), "PASS", &["a.txt"], &[]);
    undo(&project, "2").exits(0);
}

#[test]
fn the_store_is_private_and_holds_no_big_file_and_no_deleted_secret() {
    let project = Sandbox::with_files();
    project.sh("head -c 3000000 /dev/zero > big.log; echo hunter2 > deploy.key; chmod 600 deploy.key a.txt");
    project.start("a.txt", CHECK);
    project.sh("echo more >> big.log; echo new > a.txt");
    project.finish(DONE).exits(0).stdout_has("(a big untracked file that grew): big.log");
    undo(&project, "1").exits(0);
    assert_eq!(
        project.sh("find .git/mwa -perm -004 -o -perm -040 -o -size +1000k; find a.txt -perm -004").stdout,
        ""
    );
    project.sh("grep -rq hunter2 .git/mwa; rm deploy.key");
    project.round("b.txt", CHECK, "");
    project.sh("! grep -rq hunter2 .git/mwa");
}

#[test]
fn names_that_differ_in_a_byte_that_is_not_utf_8_are_two_files() {
    let project = Sandbox::with_files();
    project.sh(r"mkdir d; echo old | tee $'d/\xe8' > $'d/\xe9'");
    project.round("d/", CHECK, r"echo worker > $'d/\xe8'");
    project.sh(r"echo mine > $'d/\xe9'");
    undo(&project, "1").exits(0);
    assert_eq!(project.sh(r"cat $'d/\xe8' $'d/\xe9'").stdout, "old\nmine\n");
}
