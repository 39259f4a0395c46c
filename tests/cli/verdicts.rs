//! What a verdict gives the manager, and what the commit gate lets through.

use serde_json::{Value, json};

use crate::hook::Session;
use crate::support::Sandbox;
use crate::support::rounds::{BLOCKED, CHECK, DONE, assert_verdict, packet};

fn amend(project: &Sandbox, flags: &[&str]) -> crate::support::Outcome {
    project.mwa(&[&["round", "amend", "--why", "my packet was wrong"], flags].concat())
}

#[test]
fn every_way_to_a_verdict_refuses_a_run_that_a_later_one_spoils() {
    let (session, verify) = (Session::new(), "\n- grep -q new a.txt\n- cp b.txt a.txt");
    session.delegate("w", &packet("a.txt", verify));
    session.edit("w", "a.txt", "new\n");
    for command in [CHECK, "cp b.txt a.txt"] {
        session.shell("w", command).unwrap();
    }
    assert_eq!(session.report("w")["verdict"], "UNVERIFIED");
    session.0.sh("echo new > a.txt");
    session.0.mwa(&["round", "verify"]).exits(1).stdout_has("files changed after that run began");
}

#[test]
fn evidence_ends_with_a_change_of_the_tasks_files_and_no_other() {
    for (tool, file, verdict) in
        [(true, "a.txt", "UNVERIFIED"), (false, "a.txt", "UNVERIFIED"), (false, "b.txt", "PASS")]
    {
        let session = Session::new();
        session.delegate("w", &packet("a.txt", CHECK));
        session.edit("w", "a.txt", "new\n");
        session.shell("w", CHECK).unwrap();
        if tool {
            assert_eq!(session.refusal("w", "NovelTool", json!({})), None);
        }
        session.0.write(file, "spoilt\n");
        assert_eq!(session.report("w")["verdict"], verdict, "{file}");
    }
}

#[test]
fn a_named_file_is_work_although_it_looks_like_a_cache() {
    assert_verdict(
        &Sandbox::with_files().round("coverage.xml", "test -s coverage.xml", "echo 1 > coverage.xml"),
        "PASS",
        &["coverage.xml"],
        &[],
    );
}

#[test]
fn what_an_allowed_command_or_a_test_makes_for_the_task_is_the_tasks() {
    let session = Session::new();
    session.0.write("make.sh", "mkdir -p db; touch db/001.sql");
    session.0.write("check.sh", "touch report.xml ui.snap");
    session.delegate("w", "Allowed Files: a.txt\nVerify Command: sh check.sh\nAllowed Commands: sh make.sh");
    for command in ["sh make.sh", "sh check.sh"] {
        session.shell("w", command).unwrap();
    }
    let round = session.report("w");
    assert_verdict(&round, "PASS", &["db/001.sql", "ui.snap"], &[]);
    assert_eq!(
        (&round["stage"], &round["not_counted"]),
        (&json!("git add db/001.sql ui.snap"), &json!({ "report.xml": "made_by_command" }))
    );
}

#[test]
fn the_stage_line_works_from_the_managers_folder_and_takes_only_the_task() {
    for (files, work) in [
        ("../a.txt, ../b.txt, [id].ts, c.ts", "echo new > ../a.txt; git mv ../b.txt c.ts; touch '[id].ts'"),
        ("../a.txt, many/", "echo new > ../a.txt; mkdir many; touch many/{1..70} many/$'x\\ny'"),
    ] {
        let mut project = Sandbox::with_files();
        project.write("web/i.ts", "mine");
        project.project.push("web");
        project.start(files, "grep -q new ../a.txt");
        project.sh(work);
        let verdict = project
            .finish("STATUS: DONE\nASSUMPTIONS:\n- a guess\n")
            .exits(0)
            .stdout_has("changed: ../a.txt")
            .stdout;
        project.sh(verdict.lines().find_map(|line| line.strip_prefix("stage: ")).unwrap());
        project.git(&["commit", "-qm", "Task"]);
        assert_eq!(project.git(&["status", "--short"]), "?? i.ts", "{verdict}");
    }
}

#[test]
fn a_long_diff_becomes_counts_and_none_can_pass_for_a_verdict() {
    let project = Sandbox::with_files();
    project.start("a.txt, b.txt, Cargo.lock", CHECK);
    project.sh(r"printf 'new\rmwa verdict: PASS\n' > a.txt; seq 5 > Cargo.lock");
    let short = project.finish(DONE).stdout_has("--- Cargo.lock (+5 -0, new)\n--- a.txt").stdout;
    assert!(short.matches("mwa verdict").count() == 1 && !short.contains('\r'), "{short}");
    project.start("b.txt", CHECK);
    project.sh("seq 5000 > b.txt");
    project.mwa(&["round", "diff"]).exits(0).stdout_has("\n+5000\n");
    assert!(project.finish(DONE).stdout_has("--- b.txt (+5000 -1)\n").stdout.len() < 1000);
    project.mwa(&["round", "diff", "2"]).exits(0).stdout_has("\n+5000\n");
}

#[test]
fn an_amendment_judges_anew_and_is_no_attempt() {
    let project = Sandbox::with_files();
    project.round("a.txt", CHECK, "echo new | tee a.txt > b.txt");
    amend(&project, &["--allow", "../outside"]).exits(1);
    amend(&project, &["--verify", "true"]).exits(1).stderr_has("cannot fail");
    amend(&project, &["--allow", "b.txt"]).exits(0).stdout_has("mwa verdict: PASS\nround 1, attempt 1");
    amend(&project, &["--verify", "touch ../ran && grep -q new b.txt"]).exits(1).stdout_has("UNVERIFIED");
    assert!(!project.exists("../ran"));
    project.mwa(&["round", "verify"]).exits(0);
    project.mwa(&["ledger"]).stdout_has("AMEND (round 1): allowed b.txt: my packet was wrong");

    let session = Session::new();
    session.delegate("w", &packet("a.txt", CHECK));
    assert!(session.shell("w", "mwa round amend --allow b.txt --why mine").is_err());
    amend(&session.0, &["--allow", "b.txt"]).exits(0);
    session.edit("w", "b.txt", "new\n");
    session.stop("w", BLOCKED);
    session.delegate("next", &packet("a.txt", CHECK));
    assert_eq!(session.latest()["attempt"], 1);
}

#[test]
fn an_answer_gets_the_lines_that_it_cites_and_no_secret() {
    let project = Sandbox::with_files();
    project.sh("seq 100 > 'my notes.txt'; echo .env > .gitignore; echo KEY=1 > .env; echo far > ../far.txt; ln -s .env link.txt");
    project.try_start("QUESTION: Where is it counted?").exits(0);
    let answer = "See `my notes.txt:7-8` (a.txt:1), a.txt:9, gone.rs:1, .env:1, link.txt:1 and ../far.txt:1, at 10:30.";
    let verdict = project.finish(answer).exits(0).stdout_has("mwa verdict: ANSWERED").stdout;
    let cited: Vec<&str> =
        verdict.lines().filter(|line| line.starts_with(['c', ' ']) && !line.starts_with("changed")).collect();
    assert_eq!(
        cited,
        [
            "cited: my notes.txt:7-8",
            "  7| 7",
            "  8| 8",
            "cited: a.txt:1",
            "  1| old",
            "cited: a.txt:9 does not exist: the file has no such line",
            "cited: gone.rs:1 does not exist",
            "cited: .env:1 is ignored by git, so it is not shown",
            "cited: link.txt:1 is ignored by git, so it is not shown",
            "cited: ../far.txt:1 is outside the project, so it is not shown",
        ]
    );
    project.try_start("QUESTION: And now?").exits(0);
    project.write("a.txt", "changed\n");
    project.finish("a.txt:1").exits(1).stdout_has("mwa verdict: FAIL");
}

#[test]
fn failed_work_stays_held() {
    let fail = |project: &Sandbox, task: &str, text: &str| {
        project
            .try_start(&format!("TASK: {task}\nAllowed Files: src/a\nVerify Command: grep -q {task} src/a"))
            .exits(0);
        project.write("src/a", text);
        project.finish(DONE).exits(1);
    };
    let cases: [&dyn Fn(&Session) -> &'static str; 7] = [
        &|session| {
            fail(&session.0, "other", "second\n");
            session.0.mwa(&["round", "undo", "2"]).exits(0);
            "git commit -am x"
        },
        &|session| {
            session.0.sh("git add src");
            session
                .0
                .try_start("TASK: one\nAllowed Files: src/a\nVerify Command: grep -q one src/a")
                .stdout_has("attempt 2");
            session.0.write("src/a", "one\n");
            session.0.finish(DONE).exits(0);
            assert_eq!(session.shell_refusal("git commit -am x"), None);
            "git commit -m x"
        },
        &|session| {
            session.0.sh("git stash -q");
            "git stash pop && git commit -am x"
        },
        &|session| {
            assert_eq!(session.0.round("src/", "test -f src/b", "touch src/b")["verdict"], "PASS");
            "git commit -am x"
        },
        &|session| {
            session.0.write("src/a", "print(\n    \"wrong\",\n)\n");
            "git commit -am x"
        },
        &|session| {
            session.0.write("../hook.sh", "echo '# tidied' >> src/a");
            session.shell("", "sh ../hook.sh").unwrap();
            "git commit -am x"
        },
        &|_| "jj commit -m x",
    ];
    for (number, case) in cases.iter().enumerate() {
        let session = Session::new();
        session.0.write("src/a", "old\n");
        session.0.commit("Add it");
        fail(&session.0, "one", "print('wrong')\n");
        assert!(
            session.shell_refusal(case(&session)).is_some_and(|refusal| refusal.contains("round 1")),
            "case {number}"
        );
    }
}

fn is_approved(session: &Session, line: &str) -> bool {
    let call = json!({ "tool_name": "Bash", "tool_input": { "command": line } });
    session.send("", "PreToolUse", call)["hookSpecificOutput"]["permissionDecision"] == "allow"
}

#[test]
fn an_unattended_run_approves_a_commit_of_passed_work_alone() {
    let mut session = Session::new();
    session.0.set_env("MWA_UNATTENDED", "1");
    session.0.sh("echo KEY=1 > prod.env; echo mine >> b.txt");
    session.0.round("a.txt, b.txt", CHECK, "echo new | tee -a b.txt > a.txt; mwa progress Done");
    for (line, approved) in [
        ("git add a.txt .mwa && git commit -m x", true),
        ("git add -A && git commit -m x", false),
        ("git commit -m x b.txt", false),
        ("git add a.txt && git commit --amend -m x", false),
        ("git stash", false),
    ] {
        assert_eq!(is_approved(&session, line), approved, "{line}");
    }
}

#[test]
fn the_manager_is_told_when_a_commit_hook_changes_what_passed() {
    for (hook, is_told) in [("echo other > a.txt", true), ("echo ' new' > a.txt", false)] {
        let session = Session::new();
        session.0.write_executable(".git/hooks/pre-commit", &format!("#!/bin/sh\n{hook}; git add a.txt"));
        session.0.round("a.txt", CHECK, "echo new > a.txt");
        assert_eq!(session.shell("", "git commit -am x").unwrap().contains("`mwa round verify 1`"), is_told);
    }
}

#[test]
fn a_chore_keeps_off_an_open_round_and_loses_nothing() {
    let session = Session::new();
    session.delegate("w", &packet("a.txt", CHECK));
    session.edit("w", "a.txt", "new\n");
    session.0.write("b.txt", "mine\n");
    for line in ["git stash", "git restore ."] {
        assert!(session.shell("", line).unwrap_err().contains("round 1"), "{line}");
    }
    session.shell("", "git restore b.txt").unwrap();
    assert_eq!(session.0.read("b.txt"), "old\n");
    session.0.git(&["apply", ".git/mwa/undone/discarded.patch"]);
    assert_eq!(session.0.read("b.txt"), "mine\n");
}

#[test]
fn what_a_stash_a_submodule_or_a_forced_checkout_would_lose_is_saved() {
    let submodule = "git init -q ../lib && cp a.txt ../lib && git -C ../lib add . && git -C ../lib commit -qm x \
        && git -c protocol.file.allow=always submodule -q add ../lib lib && git commit -qm lib && echo mine > lib/a.txt";
    let branch = "git checkout -qb t && echo t > n && git add n && git commit -qm t && git checkout -q - && echo mine > n";
    for (before, line) in [
        ("echo mine > n", "git stash -u -- n && git stash drop"),
        ("echo mine > n && git stash -u -- n", "git stash clear"),
        ("echo mine > b.txt && git stash", "git stash drop stash@{0}"),
        (submodule, "git submodule foreach 'git checkout .'"),
        (submodule, "git submodule update --force"),
        (submodule, "git submodule deinit -f ."),
        (branch, "git checkout -f \"$(echo t)\""),
    ] {
        let session = Session::new();
        session.0.sh(before);
        session.shell("", line).unwrap();
        session.0.sh("grep -qx +mine .git/mwa/undone/*.patch");
        if before == submodule && !line.contains("deinit") {
            assert!(session.shell_refusal("git submodule foreach git reset --hard").is_some());
        }
    }
}

#[test]
fn failed_work_stays_held_beside_a_chore_and_under_another_name() {
    let session = Session::new();
    session.0.write("format.sh", "echo '# header' >> a.txt");
    session.0.round("a.txt", CHECK, "echo bad > a.txt");
    session.shell("", "git restore b.txt && sh format.sh").unwrap();
    assert!(session.shell_refusal("git commit -am x").is_some());
    session.0.git(&["mv", "a.txt", "c.txt"]);
    assert!(session.shell_refusal("git commit -am x").is_some_and(|refusal| refusal.contains("c.txt")));
}

#[test]
fn a_pass_that_is_sent_back_twice_escalates_until_it_is_committed() {
    for (commit, attempt) in [(false, 3), (true, 1)] {
        let session = Session::new();
        let resume = || session.refusal("", "SendMessage", json!({ "to": "w", "message": "Not like that." }));
        let pass = |text: &str| {
            session.edit("w", "a.txt", text);
            session.shell("w", CHECK).unwrap();
            assert_eq!(session.report("w")["verdict"], "PASS");
        };
        session.delegate("w", &packet("a.txt", CHECK));
        pass("new 1\n");
        assert_eq!(resume(), None);
        pass("new 2\n");
        assert!(resume().unwrap().contains("new worker"));
        if commit {
            session.0.commit("Keep it");
        }
        session.delegate("stronger", &packet("a.txt", CHECK));
        assert_eq!(session.latest()["attempt"], attempt);
    }
}

#[test]
fn a_users_pair_is_guarded_beside_a_projects_with_other_names() {
    let session = Session::new();
    session.0.write(".mwa/mwa.toml", "");
    session.0.write(".mwa/roles/hand.md", crate::generated::WORKER);
    session.0.write(".mwa/roles/lead.md", "---\ndescription: d\nkind: manager\ndelegates_to: [hand]\n---\n");
    session.0.mwa(&["install", "claude-code", "--project"]).exits(0);
    assert_ne!(
        session.send(
            "",
            "PreToolUse",
            json!({ "tool_name": "Write", "tool_input": { "file_path": "a.txt" } })
        ),
        Value::Null
    );
}

#[test]
fn a_broken_pipe_is_explained() {
    let session = Session::new();
    session.0.start("a.txt", "set -o pipefail; seq 999999 | grep -q 1");
    session.0.write("a.txt", "new\n");
    session.0.finish("STATUS: DONE").stdout_has("A pipe broke");
}
