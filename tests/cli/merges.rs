//! Branches and worktrees that each add ledger items, progress notes and evidence.

use serde_json::Value;

use crate::features::{pass, passing, project_with};
use crate::support::Sandbox;

const LEDGER: &str = ".mwa/ledger.md";
const EVIDENCE: &str = ".mwa/evidence.json";

/// Commits a ledger item, a progress note and the evidence of a feature.
fn work(sandbox: &Sandbox, name: &str, feature: usize) {
    let (file, command) = (format!("{name}.txt"), format!("test -f {name}.txt"));
    sandbox.start(&file, &command);
    sandbox.write(file, "new");
    sandbox.finish(&format!("STATUS: DONE\nASSUMPTIONS: a guess of {name}")).exits(0);
    sandbox.mwa(&["progress", &format!("built {name}")]).exits(0);
    pass(sandbox, feature, &command).exits(0);
    sandbox.commit(name);
}

/// Does `theirs` on a branch in a second worktree, and `ours` in the first.
fn diverge(sandbox: &mut Sandbox, theirs: impl Fn(&Sandbox), ours: impl Fn(&Sandbox)) {
    sandbox.git(&["worktree", "add", "-q", "../other"]);
    let first = std::mem::replace(&mut sandbox.project, sandbox.root.join("other"));
    theirs(sandbox);
    sandbox.commit("Theirs");
    sandbox.project = first;
    ours(sandbox);
    sandbox.commit("Ours");
}

fn ledger(sandbox: &Sandbox) -> Vec<(u64, String)> {
    let items = sandbox.mwa(&["ledger", "--all", "--json"]).exits(0).json();
    let item = |item: &Value| (item["id"].as_u64().unwrap(), item["text"].as_str().unwrap().to_owned());
    items.as_array().unwrap().iter().map(item).collect()
}

#[test]
fn both_sides_are_kept_whether_or_not_the_files_were_there() {
    for (join, earlier) in [("merge", 0), ("rebase", 0), ("merge", 1), ("rebase", 1)] {
        let mut sandbox = project_with(6);
        (0..earlier).for_each(|_| work(&sandbox, "base", 6));
        diverge(
            &mut sandbox,
            |other| [("b", 2), ("d", 4)].into_iter().for_each(|(name, feature)| work(other, name, feature)),
            |own| [("a", 1), ("c", 3)].into_iter().for_each(|(name, feature)| work(own, name, feature)),
        );
        sandbox.git(&[join, "other"]);

        serde_json::from_str::<Value>(&sandbox.read(EVIDENCE)).unwrap();
        sandbox.mwa(&["features", "verify"]).exits(0).stdout_has(&format!("{} still passing", 4 + earlier));
        let notes = sandbox.read(".mwa/progress.md");
        assert_eq!((notes.matches("# Progress").count(), notes.matches("built").count()), (1, 4 + earlier));
        let items = ledger(&sandbox);
        let mut ids: Vec<u64> = items.iter().map(|(id, _)| *id).collect();
        ids.sort_unstable();
        assert_eq!(ids, Vec::from_iter(1..=4 + earlier as u64));
        assert_eq!(sandbox.git(&["status", "--porcelain"]), "");

        // The numbers that were read are those that get written.
        work(&sandbox, "e", 5);
        assert_eq!(ledger(&sandbox), [&items[..], &[(5 + earlier as u64, "a guess of e".into())]].concat());
        for (id, text) in items {
            let is_its_line =
                |line: &str| line.starts_with(&format!("- [ ] {id}. ")) && line.ends_with(&text);
            assert!(sandbox.read(LEDGER).lines().any(is_its_line));
        }
    }
}

#[test]
fn a_line_that_one_side_changed_beside_the_other_sides_new_one_counts_once() {
    let mut sandbox = project_with(3);
    work(&sandbox, "base", 1);
    diverge(
        &mut sandbox,
        |other| {
            other.mwa(&["ledger", "resolve", "1", "fine"]).exits(0);
            other.mwa(&["features", "fail", "1"]).exits(0);
        },
        |own| work(own, "a", 2),
    );
    sandbox.git(&["merge", "other"]);
    assert_eq!(
        ledger(&sandbox),
        [(1, "a guess of base — resolved: fine".into()), (2, "a guess of a".into())]
    );
    sandbox.mwa(&["ledger", "resolve", "2"]).exits(0);
    assert_eq!(sandbox.read(LEDGER).matches("\n- [").count(), 2);
    sandbox.mwa(&["ledger"]).stderr_has("Nothing is open");

    assert_eq!(passing(&sandbox), [2]);
    sandbox.write("feature_list.json", sandbox.read("feature_list.json").replacen("false", "true", 1));
    sandbox
        .mwa(&["features", "check"])
        .exits(1)
        .stdout_has("feature 1 was marked as passing with no evidence");
}

#[test]
fn both_sides_may_upgrade_the_evidence_and_pass_the_same_feature() {
    let mut sandbox = Sandbox::new();
    sandbox.write("feature_list.json", include_str!("../fixtures/formats-1/project/feature_list.json"));
    sandbox.write(EVIDENCE, include_str!("../fixtures/formats-1/project/.mwa/evidence.json"));
    sandbox.write("one.txt", "");
    sandbox.commit("As the first release left it");
    diverge(&mut sandbox, |other| work(other, "b", 2), |own| work(own, "a", 2));
    sandbox.git(&["merge", "other"]);
    sandbox.mwa(&["features", "verify"]).exits(0).stdout_has("2 still passing");
}

#[test]
fn evidence_follows_an_appended_feature_to_its_number_after_the_merge() {
    let mut sandbox = project_with(1);
    let add = |sandbox: &Sandbox, name: &str| {
        sandbox.mwa_with_stdin(&["features", "add"], format!(r#"{{"description": "{name}"}}"#)).exits(0);
        work(sandbox, name, 2);
    };
    diverge(&mut sandbox, |other| add(other, "b"), |own| add(own, "a"));
    let list = |branch: &str| -> Vec<Value> {
        serde_json::from_str(&sandbox.git(&["show", &format!("{branch}:feature_list.json")])).unwrap()
    };
    let both = Value::from([list("main"), list("other").split_off(1)].concat());
    sandbox.git(&["merge", "-Xours", "other"]);
    sandbox.write("feature_list.json", both.to_string());
    sandbox.mwa(&["features", "verify"]).exits(0).stdout_has("2 still passing");
}

#[test]
fn an_item_that_was_renumbered_or_resolved_on_both_sides_is_one_item() {
    let sandbox = Sandbox::new();
    let lines =
        ["[x] 1. b — resolved: so", "[x] 1. a — resolved: yes", "[x] 1. a — resolved: no", "[ ] 2. b"];
    sandbox.write(LEDGER, lines.map(|line| format!("- {line}\r\n")).concat());
    sandbox.mwa(&["ledger", "resolve", "2"]).exits(0);
    assert_eq!(
        sandbox.read(LEDGER),
        "- [x] 2. b — resolved: so\r\n- [x] 1. a — resolved: yes — resolved: no\r\n"
    );
}

#[test]
fn a_teams_own_attributes_and_indent_stay() {
    let sandbox = project_with(2);
    sandbox.write(".mwa/.gitattributes", "*.md text\nledger.md merge=ours");
    pass(&sandbox, 1, "test -d .git").exits(0);
    assert_eq!(
        sandbox.read(".mwa/.gitattributes"),
        "*.md text\nledger.md merge=ours\n/progress.md merge=union\n/evidence.json merge=union\n"
    );
    sandbox.write(EVIDENCE, sandbox.read(EVIDENCE).replace('\t', "    "));
    sandbox.commit("Format it");
    pass(&sandbox, 2, "test -d .git").exits(0);
    assert_eq!(sandbox.git(&["diff", "--numstat", EVIDENCE]), format!("1\t0\t{EVIDENCE}"));
}
