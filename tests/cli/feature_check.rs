//! `mwa features check`.

use serde_json::{Value, json};

use crate::features::project_with;
use crate::support::Sandbox;

const CHECK: &[&str] = &["features", "check"];

fn edit(sandbox: &Sandbox, file: &str, change: impl FnOnce(&mut Value)) {
    let mut value: Value = serde_json::from_str(&sandbox.read(file)).unwrap();
    change(&mut value);
    sandbox.write(file, value.to_string());
}

fn pass(sandbox: &Sandbox, number: &str) {
    sandbox.mwa(&["features", "pass", number, "--verify", "test -d .git"]).exits(0);
}

#[test]
fn passes_with_evidence_appends_and_a_new_layout_hold() {
    let sandbox = project_with(2);
    sandbox.mwa_with_stdin(&["features", "add"], r#"{"description": "More"}"#).exits(0);
    pass(&sandbox, "3");
    edit(&sandbox, "feature_list.json", |list| list[0].as_object_mut().unwrap().sort_keys());
    sandbox.mwa(CHECK).exits(0).stdout_has("Base: HEAD (");
}

#[test]
fn every_other_change_is_named() {
    type Edit = fn(&mut Value);
    let cases: [(Edit, &str); 6] = [
        (|list| list[1]["steps"] = json!([]), "feature 2 was reworded or moved: `steps` changed"),
        (|list| list[0]["skip"] = json!(true), "feature 1 was reworded or moved: `skip` changed"),
        (|list| list.as_array_mut().unwrap().reverse(), "feature 1 was reworded or moved"),
        (|list| drop(list.as_array_mut().unwrap().pop()), "feature 2 was removed"),
        (|list| list[0]["passes"] = json!(true), "feature 1 was marked as passing with no evidence"),
        (
            |list| list.as_array_mut().unwrap().push(json!({"description": "x", "passes": true})),
            "feature 3 was marked",
        ),
    ];
    let sandbox = project_with(2);
    for (change, message) in cases {
        edit(&sandbox, "feature_list.json", change);
        sandbox.mwa(CHECK).exits(1).stdout_has(message);
        sandbox.git(&["restore", "."]);
    }
    sandbox.git(&["rm", "-q", "feature_list.json"]);
    sandbox.mwa(CHECK).exits(1).stdout_has("feature 1 was removed");
}

#[test]
fn evidence_that_was_withdrawn_moved_or_made_up_is_none() {
    let spoilers = [
        ("feature=1", "feature=1 withdrawn"),
        ("sha256=", "sha256=0"),
        ("test -d .git", "true"),
        ("\\n$ test -d .git", ""),
    ];
    let sandbox = project_with(1);
    for (old, new) in spoilers {
        pass(&sandbox, "1");
        sandbox.mwa(CHECK).exits(0);
        sandbox.write(".mwa/evidence.json", sandbox.read(".mwa/evidence.json").replace(old, new));
        sandbox.mwa(CHECK).exits(1).stdout_has("no evidence");
    }
}

#[test]
fn a_pass_may_not_lose_its_evidence_unless_it_fails() {
    let sandbox = project_with(1);
    pass(&sandbox, "1");
    sandbox.commit("Pass it");
    sandbox.git(&["rm", "-q", ".mwa/evidence.json"]);
    sandbox.mwa(CHECK).exits(1).stdout_has("feature 1 still passes, but has lost its evidence");
    sandbox.mwa(&["features", "fail", "1"]).exits(0);
    sandbox.mwa(CHECK).exits(0);
}

#[test]
fn another_command_for_a_pass_is_named_and_holds_only_if_mwa_recorded_it() {
    let sandbox = project_with(1);
    pass(&sandbox, "1");
    sandbox.commit("Pass it");
    sandbox.write(".mwa/evidence.json", sandbox.read(".mwa/evidence.json").replace("-d .git", "-d .mwa"));
    sandbox.mwa(CHECK).exits(1).stdout_has("now on `test -d .mwa`, which `mwa features pass` did not record");
    sandbox.mwa(&["features", "pass", "1", "--verify", "test -e .git"]).exits(0);
    sandbox
        .mwa(CHECK)
        .exits(0)
        .stdout_has("note: feature 1 passed on `test -d .git`, and now on `test -e .git`");
}

#[test]
fn in_ci_it_finds_a_real_base_or_does_not_hold() {
    let mut sandbox = project_with(2);
    edit(&sandbox, "feature_list.json", |list| drop(list.as_array_mut().unwrap().pop()));
    sandbox.commit("Drop one");
    sandbox.set_env("CI", "true");
    sandbox.mwa(CHECK).exits(1).stdout_has("the commit before").stdout_has("feature 2 was removed");
    sandbox.git(&["clone", "-q", "--no-local", "--depth=1", ".", "../shallow"]);
    sandbox.project = sandbox.root.join("shallow");
    sandbox.mwa(CHECK).exits(2).stderr_has("git fetch --unshallow");
}

#[test]
fn a_wrapped_list_is_frozen_too_and_no_other_file_can_stand_in_for_it() {
    let sandbox = Sandbox::new();
    let list = r#"{"goal": "All", "next_id": 2, "stories": [{"id": 100000000000000000001, "title": "A", "status": "pending"}]}"#;
    sandbox.write("prd.json", list);
    sandbox.commit("Add the list");
    for (old, new, message) in [
        ("All", "Less", "`goal`, beside the features, changed"),
        ("0001", "0002", "`id` changed"),
        ("pending", "done", "no evidence"),
    ] {
        sandbox.write("prd.json", list.replace(old, new));
        sandbox.mwa(CHECK).exits(1).stdout_has("prd.json").stdout_has(message);
    }
    sandbox.write("prd.json", list.replace("pending", "in_progress").replace(": 2", ": 3"));
    sandbox.mwa_with_stdin(&["features", "add"], r#"{"title": "B"}"#).exits(0);
    sandbox.mwa(CHECK).exits(0);
    sandbox.write("feature_list.json", "[]");
    sandbox.mwa(CHECK).exits(1).stdout_has("feature 1 was removed");
}

#[test]
fn the_base_is_the_merge_base_with_the_remotes_default_branch() {
    let sandbox = project_with(1);
    sandbox.git(&["update-ref", "refs/remotes/origin/develop", "HEAD"]);
    edit(&sandbox, "feature_list.json", |list| list[0]["description"] = json!("Easier"));
    sandbox.commit("Weaken it");
    sandbox.mwa(CHECK).exits(0);
    sandbox.mwa(&["features", "check", "--base", "HEAD~"]).exits(1);
    sandbox.mwa(&["features", "check", "--base", "nowhere"]).exits(2).stderr_has("no commit `nowhere`");
    sandbox.git(&["update-ref", "refs/remotes/origin/main", "HEAD~"]);
    sandbox.mwa(CHECK).exits(1).stdout_has("the merge base with origin/main");
    sandbox.git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop"]);
    sandbox.mwa(CHECK).exits(1).stdout_has("the merge base with origin/develop");
}

#[test]
fn with_no_earlier_list_every_pass_is_new() {
    let unborn = Sandbox::without_git();
    unborn.mwa(CHECK).exits(2).stderr_has("git init");
    unborn.git(&["init", "-q"]);
    for sandbox in [unborn, Sandbox::new()] {
        sandbox.write("feature_list.json", r#"[{"description": "x", "passes": true}]"#);
        sandbox.mwa(CHECK).exits(1).stdout_has("no evidence");
        pass(&sandbox, "1");
        sandbox.mwa(CHECK).exits(0);
    }
}
