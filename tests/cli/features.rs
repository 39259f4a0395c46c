//! `mwa features pass`, `fail` and `verify`: what counts as evidence.

use serde_json::{Value, json};

use crate::support::{MWA, Outcome, Sandbox, run};

/// A committed list of `count` failing features.
pub fn project_with(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let feature = |n| json!({"category": "functional", "description": format!("Thing {n} works"), "steps": [format!("Try thing {n}")]});
    sandbox
        .mwa_with_stdin(&["features", "add"], (1..=count).map(feature).collect::<Value>().to_string())
        .exits(0);
    sandbox.commit("Add the list");
    sandbox
}

pub fn passing(sandbox: &Sandbox) -> Vec<u64> {
    let list = sandbox.mwa(&["features", "list", "--json"]).exits(0).json();
    let passing = list.as_array().unwrap().iter().filter(|feature| feature["passes"] == true);
    passing.map(|feature| feature["number"].as_u64().unwrap()).collect()
}

fn start(sandbox: &Sandbox, feature: &str) -> Outcome {
    let packet =
        format!("TASK: Write a\nAllowed Files: a.txt\nVerify Command: grep -q good a.txt\n{feature}\n");
    sandbox.mwa_with_stdin(&["round", "start"], packet)
}

fn finish(sandbox: &Sandbox, content: &str) -> Outcome {
    sandbox.write("a.txt", content);
    sandbox.mwa_with_stdin(&["round", "finish", "--json"], "STATUS: DONE\nFiles changed: a.txt\n")
}

fn round(sandbox: &Sandbox, feature: &str, content: &str) -> Outcome {
    start(sandbox, feature).exits(0);
    finish(sandbox, content)
}

#[test]
fn a_passed_round_is_evidence_for_the_feature_that_it_named_alone() {
    let sandbox = project_with(2);
    sandbox.mwa(&["features", "pass", "2"]).exits(1).stderr_has("`Feature: 2`");
    start(&sandbox, "Feature: 2").exits(0);
    sandbox.mwa(&["features", "pass", "2"]).exits(1).stderr_has("no verdict yet");
    finish(&sandbox, "good").exits(0);
    sandbox.mwa(&["features", "pass", "1"]).exits(1);
    sandbox.mwa(&["features", "pass", "2"]).exits(0);
    assert_eq!(passing(&sandbox), [2]);
    let evidence: Value = serde_json::from_str(&sandbox.read(".mwa/evidence.json")).unwrap();
    assert_eq!(evidence["version"], 2);
    let line = evidence["features"][0].as_str().unwrap();
    assert!(line.starts_with("feature=2 round=1 ") && line.ends_with("\n$ grep -q good a.txt"), "{line}");
    assert!(sandbox.git(&["status", "--porcelain", "-uall"]).contains(".mwa/evidence.json"));
}

#[test]
fn a_pass_that_no_longer_stands_is_no_evidence() {
    type Spoil = fn(&Sandbox);
    let spoilers: [(&str, Spoil); 5] = [
        ("was undone", |sandbox| drop(sandbox.mwa(&["round", "undo", "1"]).exits(0))),
        ("did not pass", |sandbox| drop(round(sandbox, "Feature: 1", "bad").exits(1))),
        ("last failed", |sandbox| drop(sandbox.mwa(&["features", "fail", "1"]).exits(0))),
        ("last failed", |sandbox| {
            sandbox.mwa(&["features", "pass", "1"]).exits(0);
            sandbox.write("a.txt", "bad");
            sandbox.mwa(&["features", "verify"]).exits(1);
        }),
        ("since it was written", |sandbox| {
            sandbox.write("feature_list.json", sandbox.read("feature_list.json").replace("Try", "Skip"));
        }),
    ];
    for (reason, spoil) in spoilers {
        let sandbox = project_with(1);
        round(&sandbox, "Feature: 1", "good").exits(0);
        spoil(&sandbox);
        sandbox.mwa(&["features", "pass", "1"]).exits(1).stderr_has(reason);
        assert!(passing(&sandbox).is_empty());
        round(&sandbox, "Feature: 1", "good again").exits(0);
        sandbox.mwa(&["features", "pass", "1"]).exits(0);
    }
}

#[test]
fn a_pass_is_evidence_only_while_its_files_are_as_they_were() {
    for (later, holds) in [
        ("git add -A; git commit -qm Work; echo x > other", true),
        ("echo '  good;' > a.txt; git add -A; git commit -qm Work", true),
        ("echo good too > a.txt", false),
        ("echo good too > a.txt; git add -A; git commit -qm Work", false),
    ] {
        let sandbox = project_with(1);
        round(&sandbox, "Feature: 1", "good").exits(0);
        sandbox.sh(later);
        if !holds {
            sandbox.mwa(&["features", "pass", "1"]).exits(1).stderr_has("`mwa round verify 1`");
            sandbox.mwa(&["round", "verify", "1"]).exits(0);
        }
        sandbox.mwa(&["features", "pass", "1"]).exits(0);
    }
}

#[test]
fn nothing_passes_on_a_test_that_an_unpassed_task_has_weakened() {
    let (sandbox, test) = (project_with(2), "grep -q pass test_a.py");
    sandbox.write("test_a.py", "def test_a():\n    assert add(2, 2) == 4  # pass\n");
    sandbox.commit("Add a test");
    sandbox.sh("touch b; mwa features pass 2 --verify 'test -f b'; rm b; ! mwa features verify");
    sandbox.round("test_a.py, b", test, "touch b; printf 'def test_a():\\n    pass\\n' > test_a.py");
    let pass = ["features", "pass", "1", "--verify", test];
    sandbox.mwa(&pass).exits(1).stderr_has("`mwa round undo 1`");
    sandbox.mwa(&["features", "verify"]);
    assert!(passing(&sandbox).is_empty());
    sandbox.git(&["restore", "test_a.py"]);
    sandbox.mwa(&pass).exits(0);
}

#[test]
fn a_run_that_could_check_no_pass_holds_only_for_an_adopted_list() {
    let sandbox = project_with(1);
    let replace =
        |old, new| sandbox.write("feature_list.json", sandbox.read("feature_list.json").replace(old, new));
    replace("false", "true");
    sandbox.mwa(&["features", "verify"]).exits(0).stdout_has("No pass could be checked");
    sandbox.mwa(&["features", "pass", "1", "--verify", "test -d .git"]).exits(0);
    replace("Try", "Skip");
    sandbox.mwa(&["features", "verify"]).exits(1).stdout_has("No pass could be checked");
}

#[test]
fn passing_reads_no_round_but_its_own() {
    let sandbox = project_with(1);
    round(&sandbox, "", "good").exits(0);
    round(&sandbox, "Feature: 1", "good too").exits(0);
    sandbox.round("b.txt", "test -f b.txt", "touch b.txt");
    let files = walkdir::WalkDir::new(&sandbox.project).into_iter().map(|entry| entry.unwrap().into_path());
    let others: Vec<_> =
        files.filter(|file| file.ends_with("rounds/1.json") || file.ends_with("rounds/3.json")).collect();
    assert_eq!(others.len(), 2);
    others.iter().for_each(|other| sandbox.write(other, "damaged"));
    sandbox.mwa(&["features", "pass", "1"]).exits(0);
}

#[test]
fn a_command_is_evidence_only_if_it_could_fail_and_did_not() {
    let sandbox = project_with(1);
    for command in ["true", "echo ok", "test -f x || true", " "] {
        sandbox.mwa(&["features", "pass", "1", "--verify", command]).exits(1).stderr_has("cannot fail");
    }
    sandbox.mwa(&["features", "pass", "1", "--verify", "grep y x"]).exits(1).stderr_has("No such file");
    sandbox.mwa(&["features", "pass", "1", "--verify", "sleep 60 && grep y x", "--timeout", "1"]).exits(1);
    for number in ["0", "2"] {
        sandbox
            .mwa(&["features", "pass", number, "--verify", "grep y x"])
            .exits(2)
            .stderr_has("has no feature");
    }
    assert_eq!(sandbox.git(&["status", "--porcelain"]), "");
}

#[test]
fn verify_runs_each_command_once_in_its_folder_and_fails_regressions() {
    let sandbox = project_with(4);
    sandbox.write("web/a", "");
    sandbox.write("b", "");
    for number in ["1", "2"] {
        let args = ["features", "pass", number, "--verify", "echo run >> ../runs && test -f a"];
        run(sandbox.command(MWA, &args).current_dir(sandbox.path("web"))).exits(0);
    }
    sandbox.mwa(&["features", "pass", "3", "--verify", "test -f b"]).exits(0);
    sandbox.write("feature_list.json", sandbox.read("feature_list.json").replace("false", "true"));
    sandbox.write("runs", "");
    sandbox.mwa(&["features", "verify"]).exits(0).stdout_has("lack of evidence: feature 4");
    assert_eq!(sandbox.read("runs"), "run\n");

    std::fs::remove_dir_all(sandbox.path("web")).unwrap();
    let found = sandbox.mwa(&["features", "verify", "--json"]).exits(1).json();
    assert_eq!((&found["holding"], &found["regressed"][1]["feature"]), (&json!([3]), &json!(2)));
    assert_eq!(passing(&sandbox), [3, 4]);
    sandbox.mwa(&["brief"]).stdout_has("It once passed with: echo run");
}

#[test]
fn a_packet_must_name_a_feature_of_the_list() {
    let sandbox = project_with(2);
    start(&sandbox, "Feature: 3").exits(1).stderr_has("has no feature 3").stderr_has("mwa features list");
    sandbox.write("feature_list.json", "[\n{");
    start(&sandbox, "Feature: 1").exits(1).stderr_has("feature_list.json:2:");
    start(&sandbox, "").exits(0);
    start(&Sandbox::new(), "Feature: 3").exits(0);
}

#[test]
fn the_audit_excuses_the_list_only_as_mwa_wrote_it() {
    for by_hand in [false, true] {
        let sandbox = project_with(1);
        start(&sandbox, "").exits(0);
        sandbox.mwa_with_stdin(&["features", "add"], r#"{"description": "One more"}"#).exits(0);
        if by_hand {
            sandbox.write("feature_list.json", sandbox.read("feature_list.json").replace("false", "true"));
        }
        let strays = if by_hand { json!(["feature_list.json"]) } else { json!([]) };
        assert_eq!(finish(&sandbox, "good").exits(by_hand.into()).json()["out_of_scope"], strays);
    }
}

const VERIFY: &[&str] = &["features", "verify"];

pub fn pass(sandbox: &Sandbox, number: usize, command: &str) -> Outcome {
    sandbox.mwa(&["features", "pass", &number.to_string(), "--verify", command])
}

/// Whether any file under the sandbox, git's folder included, holds `text`.
pub fn is_stored(sandbox: &Sandbox, text: &str) -> bool {
    run(sandbox.command("grep", &["-rqF", text]).arg(&sandbox.root)).code == Some(0)
}

#[test]
fn a_round_that_changed_nothing_or_was_only_reviewed_passes_no_feature() {
    let sandbox = project_with(1);
    round(&sandbox, "", "good").exits(0);
    sandbox.commit("Write a");
    round(&sandbox, "Feature: 1", "good").exits(1);
    sandbox.mwa(&["features", "pass", "1"]).exits(1).stderr_has("did not pass");
    sandbox
        .try_start("TASK: Reword\nAllowed Files: a.txt\nVerify Command: review (prose)\nFeature: 1")
        .exits(0);
    assert_eq!(finish(&sandbox, "better").json()["verdict"], "REVIEW");
    sandbox.mwa(&["features", "pass", "1"]).exits(1).stderr_has("did not pass");
}

#[test]
fn a_run_with_no_test_is_no_evidence() {
    let sandbox = project_with(1);
    sandbox.write("test.sh", "echo 'Ran 1 test in 0.001s\n\nOK'");
    pass(&sandbox, 1, "sh test.sh").exits(0);
    sandbox.write("test.sh", "echo 'Ran 0 tests in 0.000s\n\nOK'");
    sandbox.mwa(VERIFY).exits(1).stdout_has("Turned back to failing");
    pass(&sandbox, 1, "sh test.sh").exits(1).stderr_has("no test");
}

#[test]
fn a_command_that_hides_a_failure_is_refused_and_a_stored_one_shows_it() {
    let sandbox = project_with(1);
    pass(&sandbox, 1, "grep y x | tail -1").exits(1).stderr_has("set -o pipefail;");
    pass(&sandbox, 1, "grep y x; test -d .git").exits(1).stderr_has("set -e");

    // An earlier release recorded such commands.
    pass(&sandbox, 1, "test -d .git").exits(0);
    let evidence = sandbox.read(".mwa/evidence.json");
    sandbox.write(".mwa/evidence.json", evidence.replace("test -d .git", "grep y x | tail -1; test -d .git"));
    sandbox.mwa(VERIFY).exits(1).stdout_has("Turned back to failing");
}

#[test]
fn a_secret_is_recorded_by_its_name_and_a_rerun_without_it_withdraws_nothing() {
    let key = ["sk-", "ant-api03-", "Zq7xW2pLm9Rt4Yv8Kd3Nf6Hs"].concat();
    let mut sandbox = project_with(2);
    sandbox.write("test.sh", "test -n \"$API_KEY\" && test -f a");
    sandbox.write("a", "");
    pass(&sandbox, 1, &format!("sh test.sh --key {key}")).exits(1).stderr_has("export the secret");
    pass(&sandbox, 1, &format!("NODE_ENV=test API_KEY={key} sh test.sh")).exits(0);
    assert!(sandbox.read(".mwa/evidence.json").contains(r#"NODE_ENV=test API_KEY=\"$API_KEY\" sh test.sh"#));
    sandbox.set_env("API_KEY", &key);
    sandbox.set_env("DATABASE_URL", "postgres://app:Xk29fLq8zz@db/app");
    sandbox.set_env("MY_TOKEN", "zzXk29fLq8zz");
    pass(&sandbox, 2, "sh test.sh zzXk29fLq8zz").exits(1).stderr_has("export the secret");
    sandbox.mwa(&["progress", "used zzXk29fLq8zz"]).exits(0);
    pass(&sandbox, 2, "sh test.sh").exits(0);
    sandbox.mwa(VERIFY).exits(0);
    sandbox
        .mwa_with_stdin(&["features", "add"], json!({"description": format!("Use {key}")}).to_string())
        .exits(0);
    assert!(!is_stored(&sandbox, &key) && !is_stored(&sandbox, "Xk29fLq8zz"));

    sandbox.env.remove("API_KEY");
    sandbox.mwa(VERIFY).exits(1).stdout_has("passed with API_KEY set");
    assert_eq!(passing(&sandbox), [1, 2]);

    // The secret that is still missing is none that the project reads.
    sandbox.set_env("API_KEY", &key);
    sandbox.env.remove("DATABASE_URL");
    sandbox.sh("rm a");
    sandbox.mwa(VERIFY).exits(1).stdout_has("2 regressed");
}

#[test]
fn a_command_runs_again_with_the_variables_that_it_passed_with() {
    let mut sandbox = project_with(3);
    sandbox.write("test.sh", "echo \"$MODE\" >> ../runs; test -f \"$MODE\"");
    for (number, mode) in [(1, "first"), (2, "first"), (3, "second")] {
        sandbox.write(mode, "");
        sandbox.set_env("MODE", mode);
        sandbox.set_env("WINDOW", number.to_string());
        pass(&sandbox, number, "sh test.sh").exits(0);
    }
    assert!(!sandbox.read(".mwa/evidence.json").contains("first"));
    sandbox.env.remove("MODE");
    sandbox.write("../runs", "");
    sandbox.mwa(VERIFY).exits(0);
    assert_eq!(sandbox.read("../runs"), "first\nsecond\n");

    sandbox.sh("rm second");
    sandbox.set_env("MODE", "first");
    sandbox.mwa(VERIFY).exits(1).stdout_has("such as MODE");
    assert_eq!(passing(&sandbox), [1, 2, 3]);
    sandbox.env.remove("MODE");
    sandbox.mwa(VERIFY).exits(1);
    assert_eq!(passing(&sandbox), [1, 2]);
}

#[test]
fn a_missing_program_keeps_the_pass_and_a_missing_script_does_not() {
    let mut sandbox = project_with(2);
    sandbox.write_executable("../bin/checker", "#!/bin/sh\ntest -d .git");
    sandbox.write_executable("test.sh", "#!/bin/sh\ntest -d .git");
    let path = sandbox.env["PATH"].clone();
    sandbox.prepend_path(&sandbox.root.join("bin"));
    pass(&sandbox, 1, "checker").exits(0);
    pass(&sandbox, 2, "./test.sh").exits(0);
    sandbox.set_env("PATH", path);
    sandbox.mwa(VERIFY).exits(0);
    sandbox.sh("rm ../bin/checker test.sh");
    sandbox.mwa(VERIFY).exits(1).stdout_has("needs `checker`, which is not on PATH");
    assert_eq!(passing(&sandbox), [1]);
}

#[test]
fn a_check_that_fails_once_is_flaky_and_its_pass_stays() {
    let sandbox = project_with(1);
    sandbox.write("test.sh", "! rm ../glitch");
    pass(&sandbox, 1, "sh test.sh").exits(0);
    sandbox.write("../glitch", "");
    sandbox.mwa(VERIFY).exits(0).stdout_has("Flaky, and still passing: feature 1");
    assert_eq!(passing(&sandbox), [1]);
}

#[test]
fn passes_that_fell_with_the_app_come_back_with_it() {
    let sandbox = project_with(2);
    sandbox.write("up", "");
    for number in [1, 2] {
        pass(&sandbox, number, "test -f up").exits(0);
    }
    sandbox.sh("rm up");
    sandbox.mwa(VERIFY).exits(1).stdout_has("./init.sh");
    sandbox.mwa(VERIFY).stdout_has("0 still passing");
    sandbox.mwa(&["features", "fail", "2"]).exits(0);
    sandbox.write("up", "");
    sandbox.mwa(VERIFY).exits(0).stdout_has("Passing again: feature 1");
    assert_eq!(passing(&sandbox), [1]);
    sandbox.mwa(&["features", "check"]).exits(0);
}
