//! `feature_list.json` as people save it: it keeps its form, and a malformed one is left alone.

use serde_json::{Value, json};

use crate::features::{pass, passing, project_with};
use crate::support::Sandbox;

const LIST: &str = "feature_list.json";

#[test]
fn a_list_keeps_its_bytes_and_new_features_take_its_layout() {
    // `@` marks where the new feature goes.
    let layouts = [
        (
            "\u{feff}[\r\n\t{\r\n\t\t\"passes\" : false,\r\n\t\t\"description\": \"caf\\u00e9\",\r\n\t\t\"cost\": 1.50\r\n\t}@\r\n]",
            ",\r\n\t{\r\n\t\t\"description\": \"New\",\r\n\t\t\"steps\": [\r\n\t\t\t\"a,\\nb\"\r\n\t\t],\r\n\t\t\"passes\": false\r\n\t}",
        ),
        (
            "[\n    {\n        \"passes\": false,\n        \"description\": \"x\", \"more\": {\"passes\": false}\n    }@\n]\n\n",
            ",\n    {\n        \"description\": \"New\",\n        \"steps\": [\n            \"a,\\nb\"\n        ],\n        \"passes\": false\n    }",
        ),
        (
            "[\n  {\"description\": \"x\", \"passes\": false}@\n]\n",
            ",\n  {\"description\": \"New\", \"steps\": [\"a,\\nb\"], \"passes\": false}",
        ),
        (
            r#"[{"description":"x","passes":false}@]"#,
            r#",{"description":"New","steps":["a,\nb"],"passes":false}"#,
        ),
    ];
    let sandbox = Sandbox::new();
    for (layout, appended) in layouts {
        let original = layout.replace('@', "");
        sandbox.write(LIST, &original);
        sandbox.mwa(&["features", "pass", "1", "--verify", "test -d .git"]).exits(0);
        assert_eq!(sandbox.read(LIST), original.replacen("false", "true", 1));
        sandbox.mwa(&["features", "fail", "1"]).exits(0);
        assert_eq!(sandbox.read(LIST), original);
        let new = "\u{feff}{\"description\": \"New\",\r\n \"steps\": [\"a,\\nb\"], \"passes\": true}\r\n";
        sandbox.mwa_with_stdin(&["features", "add"], new).exits(0).stdout_has("2  failing  New");
        assert_eq!(sandbox.read(LIST), layout.replace('@', appended));
    }
}

#[test]
fn an_empty_list_keeps_its_bom_and_line_endings() {
    let sandbox = Sandbox::new();
    sandbox.write(LIST, "\u{feff}[ ]\r\n");
    sandbox.mwa(&["features", "next"]).exits(0).stdout_has("No feature is failing");
    sandbox.mwa_with_stdin(&["features", "add"], r#"[{"description": "x", "id": 7}]"#).exits(0);
    let expected =
        "\u{feff}[\n  {\n    \"description\": \"x\",\n    \"id\": 7,\n    \"passes\": false\n  }\n]\n";
    assert_eq!(sandbox.read(LIST), expected.replace('\n', "\r\n"));
}

#[test]
fn a_malformed_list_is_named_with_its_line_and_never_rewritten() {
    let second = |feature: &str| {
        format!("[\n{{\"description\": \"a\", \"passes\": true}},\n{feature}\n]").into_bytes()
    };
    let cases = [
        (second(""), ":4: trailing comma"),
        (second("{\"description\": \"b\",\n\"passes\": \"false\"}"), ":4: feature 2 needs `passes`"),
        (second("{\"description\": \"b\"}"), ":3: feature 2 needs `passes`"),
        (second("{\"passes\": false}"), ":3: feature 2: missing field `description`"),
        (second(r#"{"name": "b", "done": true, "complete": false}"#), ":3: feature 2 is ambiguous"),
        (
            second("{\"description\": \"b\", \"passes\": false,\n\"passes\": true}"),
            ":4: feature 2: duplicate",
        ),
        (second("[\"a\", \"b\", [], false]"), ":3: feature 2 is not an object"),
        (
            br#"{"prd": {"productName": "x"}}"#.to_vec(),
            ":1: found no list of features (the keys at the top: `prd`)",
        ),
        (
            br#"{"phases": [{"name": "One", "status": "done", "tasks": [{"name": "Log in"}]}]}"#.to_vec(),
            ":1: found no list of features (the keys at the top: `phases`)",
        ),
        (
            br#"{"features": [{}], "tasks": [{}]}"#.to_vec(),
            ":1: the list is ambiguous: both `features` and `tasks`",
        ),
        (b"".to_vec(), ":1: EOF"),
        (b"[\n\"caf\xe9\"]".to_vec(), ":2: this is not UTF-8"),
        (b"\xff\xfe[\0]\0".to_vec(), ":1: this is not UTF-8"),
        (vec![b'['; 100_000], ":1:"),
        (vec![b' '; (16 << 20) + 1], " is larger than the limit of 16 MiB"),
    ];
    let sandbox = Sandbox::new();
    for (bytes, message) in cases {
        sandbox.write(LIST, &bytes);
        for command in ["list", "next", "add", "pass 1", "fail 1", "verify", "check"] {
            let args: Vec<&str> = ["features"].into_iter().chain(command.split(' ')).collect();
            sandbox
                .mwa_with_stdin(&args, r#"{"description": "x"}"#)
                .exits(2)
                .stderr_has(&format!("{LIST}{message}"));
        }
        sandbox.mwa(&["brief"]).exits(0).stdout_has(&format!("{LIST}{message}"));
        assert!(std::fs::read(sandbox.path(LIST)).unwrap() == bytes);
    }
}

#[test]
fn bad_input_adds_nothing() {
    let sandbox = Sandbox::new();
    for (input, message) in [
        ("", "stdin:1:"),
        ("[]", "no feature"),
        (
            "[{\"description\": \"fine\"},\n{\"description\": \" \"}]",
            "stdin:2: feature 2 has an empty description",
        ),
        ("{\"description\": \"x\",\n\"steps\": \"one\"}", "stdin:2:"),
    ] {
        sandbox.mwa_with_stdin(&["features", "add"], input).exits(2).stderr_has(message);
    }
    for args in [&["features", "list"][..], &["features", "pass", "1"], &["features", "fail", "1"]] {
        sandbox.mwa(args).exits(2).stderr_has("`mwa features add` creates it");
    }
    assert!(!sandbox.exists(LIST) && !sandbox.exists(".mwa"));
}

#[test]
fn two_thousand_long_features_are_within_the_limit() {
    let sandbox = Sandbox::new();
    let feature =
        |n| json!({"description": format!("Thing {n}"), "steps": vec!["Do one more thing. ".repeat(5); 10]});
    sandbox
        .mwa_with_stdin(&["features", "add"], (1..=2000).map(feature).collect::<Value>().to_string())
        .exits(0);
    assert!(sandbox.read(LIST).len() > 2 << 20);
    sandbox.commit("Add the list");
    sandbox.mwa(&["features", "pass", "2000", "--verify", "test -d .git"]).exits(0);
    sandbox.mwa(&["features", "check"]).exits(0);
    assert_eq!(passing(&sandbox), [2000]);
}

#[test]
fn additions_at_the_same_time_are_all_kept() {
    let sandbox = project_with(1);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| sandbox.mwa_with_stdin(&["features", "add"], r#"{"description": "x"}"#).exits(0));
        }
    });
    sandbox.mwa(&["features", "list"]).stdout_has("0 of 9 pass");
}

fn next(sandbox: &Sandbox) -> Value {
    sandbox.mwa(&["features", "next", "--json"]).exits(0).json()["number"].clone()
}

#[test]
fn each_shape_is_shown_passed_failed_and_added_to_in_its_own_spelling() {
    // The file, its text with `@` for a new feature, the heading, the two values of its pass field, the new feature.
    let shapes = [
        (
            LIST,
            r#"{"project": "x", "features": [{"id": "F1", "description": "Log in", "steps": ["It opens"], "passes": false}@]}"#,
            "[F1] Log in",
            ["false", "true"],
            r#"{"description": "New", "steps": ["Try"], "passes": false}"#,
        ),
        (
            LIST,
            r#"{"features": [{"id": 7, "name": "Log in", "acceptance": ["It opens"], "status": "not-started"}@], "next_id": 8}"#,
            "[7] Log in",
            ["not-started", "done"],
            r#"{"name": "New", "acceptance": ["Try"], "status": "not-started"}"#,
        ),
        (
            LIST,
            r#"{"Features": [{"Title": "Log in", "Steps": "It opens", "Status": "Todo"}@], "rules": {"valid_status": ["Pass"]}}"#,
            "Log in",
            ["Todo", "Pass"],
            r#"{"Title": "New", "Steps": ["Try"], "Status": "Todo"}"#,
        ),
        (
            "prd.json",
            r#"{"userStories": [{"id": "US-1", "title": "Log in", "description": "As a user", "acceptanceCriteria": ["It opens"], "passes": false}@]}"#,
            "[US-1] Log in: As a user",
            ["false", "true"],
            r#"{"description": "New", "acceptanceCriteria": ["Try"], "passes": false}"#,
        ),
        (
            "prd.json",
            r#"[{"description": "Log in", "acceptance_criteria": ["It opens"], "started": true, "complete": false}@]"#,
            "Log in",
            ["false", "true"],
            r#"{"description": "New", "acceptance_criteria": ["Try"], "complete": false}"#,
        ),
    ];
    for (file, shape, heading, [open, finished], added) in shapes {
        let (sandbox, original) = (Sandbox::new(), shape.replace('@', ""));
        sandbox.write(file, &original);
        sandbox.commit("Add the list");
        assert_eq!(
            sandbox.mwa(&["features", "next"]).stdout,
            format!("Feature 1: {heading}\n  1) It opens\n")
        );
        sandbox.mwa(&["brief"]).stdout_has(heading).stdout_has(&format!("including {file}"));
        pass(&sandbox, 1, "test -d .git").exits(0).stdout_has(file);
        assert_eq!(sandbox.read(file), original.replace(open, finished));
        sandbox.mwa(&["features", "check"]).exits(0);
        sandbox.mwa(&["features", "fail", "1"]).exits(0);
        assert_eq!(sandbox.read(file), original);
        let new = r#"{"description": "New", "steps": ["Try"], "passes": true}"#;
        sandbox.mwa_with_stdin(&["features", "add"], new).exits(0);
        assert_eq!(sandbox.read(file), shape.replace('@', &format!(",{added}")));
        assert_eq!(sandbox.exists(LIST), file == LIST);
    }
}

#[test]
fn an_empty_wrapped_list_is_filled_in_place_and_numbers_keep_their_digits() {
    let sandbox = Sandbox::new();
    sandbox.write(LIST, "{\n    \"tags\": [],\n    \"features\": [],\n    \"next_id\": 1\n}");
    let new =
        r#"{"id": 123456789012345678901234567890, "name": "A", "cost": [1.50, 1e999], "status": "done"}"#;
    sandbox
        .mwa_with_stdin(&["features", "add"], new)
        .exits(0)
        .stdout_has("[123456789012345678901234567890] A");
    let expected = r#"{
    "tags": [],
    "features": [
        {
            "id": 123456789012345678901234567890,
            "name": "A",
            "cost": [1.50, 1e999],
            "status": "pending"
        }
    ],
    "next_id": 1
}"#;
    assert_eq!(sandbox.read(LIST), expected);
}

#[test]
fn the_settings_can_name_another_path() {
    let sandbox = Sandbox::new();
    sandbox.write(".mwa/mwa.toml", "feature_list = \"plan/todo.json\"\n");
    sandbox.write(LIST, "not this one");
    sandbox
        .mwa_with_stdin(&["features", "add"], r#"{"description": "x"}"#)
        .exits(0)
        .stdout_has("plan/todo.json");
    pass(&sandbox, 1, "test -d .git").exits(0);
    assert!(sandbox.read("plan/todo.json").contains("\"passes\": true"));
}

#[test]
fn next_follows_priorities_and_dependencies_and_passes_over_blocked() {
    let sandbox = Sandbox::new();
    let list = json!({"features": [
        {"id": "A", "name": "a", "status": "pending"},
        {"id": "B", "name": "b", "status": "pending", "priority": 1, "depends_on": [5]},
        {"id": "C", "name": "c", "status": "blocked", "priority": 0},
        {"id": "D", "name": "d", "status": "analyzing", "priority": 10},
        {"id": 5, "name": "e", "status": "in_progress", "priority": "P2"},
        {"id": "F", "name": "f", "status": "pending", "priority": 0, "dependencies": ["c"]},
    ]});
    sandbox.write(LIST, list.to_string());
    for number in [5, 2, 4, 1] {
        assert_eq!(next(&sandbox), number);
        pass(&sandbox, number, "test -d .git").exits(0);
    }
    assert_eq!(next(&sandbox), Value::Null);
    sandbox
        .mwa(&["features", "next"])
        .stdout_has("3 is marked as blocked")
        .stdout_has("6 waits for feature 3");
    sandbox.mwa(&["brief"]).stdout_has("no feature can be next");

    let by_word =
        ["low", "Medium", "HIGH"].map(|word| json!({"name": "x", "priority": word, "passes": false}));
    sandbox.write(LIST, json!(by_word).to_string());
    assert_eq!(next(&sandbox), 3);
}

#[test]
fn a_dependency_that_is_unknown_ambiguous_or_circular_is_named() {
    let sandbox = Sandbox::new();
    let write = |features: &[(&str, &str)]| {
        let feature =
            |(id, on): &(&str, &str)| json!({"id": id, "name": "x", "dependencies": [on], "passes": false});
        sandbox.write(LIST, features.iter().map(feature).collect::<Value>().to_string());
    };
    write(&[("A", "Z")]);
    sandbox.mwa(&["features", "next"]).exits(0).stdout_has("[A]").stderr_has("`Z`, which is no feature's id");
    write(&[("A", "B"), ("B", ""), ("B", "")]);
    sandbox.mwa(&["features", "next"]).exits(0).stdout_has("Feature 2").stderr_has("`B`, which is ambiguous");
    write(&[("A", "B"), ("B", "C"), ("C", "B")]);
    sandbox.mwa(&["features", "next"]).exits(2).stderr_has("feature 2, 3 form a cycle");
}

#[test]
fn evidence_of_format_1_counts_and_new_evidence_is_bound_to_all_the_text() {
    let sandbox = Sandbox::new();
    let feature = r#"{"category": "functional", "title": "T", "description": "One", "steps": ["See it"],
        "acceptance": ["Strict"], "status": "pending", "passes": true}"#;
    sandbox.write(LIST, format!("[{feature}]"));
    sandbox.write(".mwa/evidence.json", include_str!("../fixtures/formats-1/project/.mwa/evidence.json"));
    sandbox.write("one.txt", "");
    sandbox.mwa(&["features", "verify"]).exits(0).stdout_has("1 still passing");
    pass(&sandbox, 1, "test -d .git").exits(0);
    sandbox.write(LIST, sandbox.read(LIST).replace("Strict", "Lax"));
    sandbox.mwa(&["features", "verify"]).stdout_has("lack of evidence: feature 1");
}
