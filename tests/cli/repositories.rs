//! The audit sees every file that a worker can change, in any kind of repository.

use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::hook::Session;
use crate::support::rounds::{CHECK, DONE, assert_verdict, packet};
use crate::support::{MWA, Sandbox, run};

const SUBMODULE: &str =
    "git init -q ../lib; echo old > ../lib/x; git -C ../lib add x; git -C ../lib commit -qm X
    git -c protocol.file.allow=always submodule -q add ../lib far; git commit -qm Far";
const FAR: &str = "mkdir far; echo old > far/x; git add far; git commit -qm Far";

/// Each makes `far/x` hard for git to see, in a project that has `a.txt`.
pub fn kinds() -> Vec<String> {
    let marked = [
        "sparse-checkout set near",
        "sparse-checkout set --sparse-index near",
        "update-index --skip-worktree far/x",
        "update-index --assume-unchanged far/x",
    ];
    let others = [
        SUBMODULE,
        "git init -q far; echo old > far/x",
        "rm -rf .git; mkdir far; echo old > far/x",
        "rm -rf .git; mkdir ../.git far; echo old > far/x",
        "rm -rf .git; git init -q --object-format=sha256; mkdir far; echo old > far/x; git add .; git commit -qm All",
    ];
    marked.iter().map(|mark| format!("{FAR}; git {mark}")).chain(others.map(String::from)).collect()
}

#[test]
fn a_stray_change_fails_honest_work_passes_and_both_can_be_undone() {
    for kind in kinds() {
        let project = Sandbox::with_files();
        project.sh(&kind);
        let state = || project.sh("cat a.txt; cat far/* 2>/dev/null || true").stdout;
        let (before, work) = (state(), "mkdir -p far; echo new | tee a.txt far/x > far/y");
        assert_verdict(
            &project.round("a.txt", CHECK, work),
            "FAIL",
            &["a.txt", "far/x", "far/y"],
            &["far/x", "far/y"],
        );
        project.mwa(&["round", "undo", "1", "--all"]).exits(0);
        assert_eq!(state(), before, "{kind}");
        assert_verdict(&project.round("a.txt, far/", CHECK, work), "PASS", &["a.txt", "far/x", "far/y"], &[]);
        project.mwa(&["round", "undo", "2"]).exits(0);
        assert_eq!(state(), before, "{kind}");
    }
}

#[test]
fn failed_work_in_a_submodule_or_outside_the_cone_is_held() {
    for (kind, commit) in [
        (SUBMODULE.to_owned(), "git -C far commit -am x"),
        (format!("{FAR}; git sparse-checkout set near"), "git add --sparse far && git commit -m x"),
    ] {
        let session = Session::new();
        session.0.sh(&kind);
        session.0.round("far/x", CHECK, "mkdir -p far; echo wrong > far/x");
        assert!(session.shell_refusal(commit).unwrap().contains("far/x as round 1"), "{kind}");
    }
}

#[test]
fn the_ignore_rules_from_before_the_round_decide() {
    for (work, strays) in [
        ("touch x; echo x >> .git/info/exclude", &["x"][..]),
        ("mkdir d; touch d/x; echo d/ >> .gitignore", &["d/x"]),
        ("mkdir d; touch d/x; echo '*' > d/.gitignore", &["d/.gitignore", "d/x"]),
        ("touch x; echo x > ../rules; git config core.excludesFile ../rules", &["x"]),
        ("touch y.tmp; echo x >> .gitignore", &[]),
    ] {
        let project = Sandbox::with_files();
        project.write(".gitignore", "*.tmp\n");
        project.commit("Ignore");
        assert_eq!(
            project.round("a.txt, .gitignore", CHECK, &format!("echo new > a.txt; {work}"))["out_of_scope"],
            json!(strays),
            "{work}"
        );
    }
}

#[test]
fn an_ignored_file_that_changed_is_named_but_no_cache_or_build() {
    let project = Sandbox::with_files();
    let files = ".env data/db dist/app.js node_modules/x";
    project.sh(&format!("printf '.env\\ndata\\ndist\\nnode_modules\\n' > .gitignore; mkdir data dist node_modules; touch {files}"));
    let round = project.round("a.txt", CHECK, &format!("echo new | tee {files} > a.txt"));
    assert_eq!(
        (&round["verdict"], &round["not_counted"]),
        (&json!("PASS"), &json!({ ".env": "ignored", "data/db": "ignored" }))
    );
}

#[test]
fn what_cannot_be_read_is_named_and_never_deleted() {
    let project = Sandbox::with_files();
    project.sh("mkdir src; echo mine > src/locked; cp \"$(command -v mwa)\" ..");
    // The superuser can read anything.
    let is_root = project.sh("id -u").stdout.trim() == "0";
    if is_root {
        project.sh("chown -R 65534 ..");
    }
    let sh = |script: &str| {
        let mut command = project.command("bash", &["-c", script]);
        if is_root {
            command.uid(65534).gid(65534);
        }
        run(&mut command)
    };
    project.write("../packet", packet("a.txt, src/", CHECK));
    sh("chmod 0 src/locked; ../mwa round start ../packet").exits(0);
    sh("chmod 600 src/locked; echo new | tee a.txt > b.txt; chmod 0 b.txt; echo 'STATUS: DONE' | ../mwa round finish")
        .exits(1)
        .stdout_has("changed: a.txt, b.txt\n")
        .stdout_has("very large): b.txt\n");
    sh("../mwa round undo 1 --all").exits(1).stdout_has("Put back a.txt.");
    assert_eq!(project.read("src/locked"), "mine\n");
}

#[test]
fn files_that_come_and_go_do_not_stop_a_round() {
    let project = Sandbox::with_files();
    let mut server = project
        .command("bash", &["-c", "mkdir t; while :; do touch t/{1..50}; rm t/*; done"])
        .spawn()
        .unwrap();
    let codes =
        [0; 5].map(|_| project.mwa_with_stdin(&["round", "start", "--force"], packet("a.txt", CHECK)).code);
    server.kill().unwrap();
    server.wait().unwrap();
    assert_eq!(codes, [Some(0); 5]);
}

#[test]
fn a_folder_that_the_repository_around_it_does_not_track_is_refused() {
    let mut project = Sandbox::with_files();
    project.sh("echo scratch > .gitignore; mkdir scratch ~/plain; git init -q ~");
    for folder in [project.path("scratch"), project.home.join("plain")] {
        project.project = folder;
        project
            .try_start(&packet("a.txt", CHECK))
            .exits(1)
            .stderr_has("does not track it")
            .stderr_has("`git init`");
    }
}

#[test]
fn a_project_with_no_git_has_a_limit() {
    let project = Sandbox::without_git();
    project.sh("mkdir many; cd many; seq 20001 | xargs touch");
    project
        .try_start(&packet("a.txt", CHECK))
        .exits(1)
        .stderr_has("more than 20000 files")
        .stderr_has("`git init`");
}

#[test]
fn the_state_is_out_of_a_commands_sight_and_survives_git_clean() {
    let (project, search) = (Sandbox::with_files(), "! grep -r --exclude-dir=.git old .");
    let round =
        project.round("a.txt, b.txt", &format!("git clean -xfd && {search}"), "echo new | tee a.txt > b.txt");
    assert_verdict(&round, "PASS", &["a.txt", "b.txt"], &[]);
    Sandbox::without_git().try_start(&packet("a.txt", search)).exits(1).stderr_has("--exclude-dir=.mwa");
}

#[test]
fn where_the_git_folder_is_read_only_the_state_goes_on_in_the_project() {
    let project = Sandbox::with_files();
    project.start("a.txt", CHECK);
    project.sh(&format!("cp '{MWA}' ..; echo new > a.txt; chmod -R a-w .git"));
    project.write("../report", DONE);
    let mut finish = project.command("../mwa", &["round", "finish", "../report"]);
    if project.sh("id -u").stdout.trim() == "0" {
        project.sh("chown -R 65534 ..");
        finish.uid(65534).gid(65534);
    }
    run(&mut finish).exits(0).stdout_has("changed: a.txt\n");
    project.sh("chmod -R u+w .git");
    assert!(project.exists(".mwa/state/index.json"));
    project.mwa(&["round", "show"]).stdout_has("mwa verdict: PASS");
}

#[test]
fn evidence_that_mwa_did_not_write_fails_the_round() {
    let project = crate::features::project_with(1);
    project.sh("touch a.txt; mwa features pass 1 --verify 'test -f a.txt'");
    let round =
        project.round("a.txt", CHECK, "echo new > a.txt; mwa progress Half; echo >> .mwa/evidence.json");
    assert_eq!(round["out_of_scope"], json!([".mwa/evidence.json"]));
}
