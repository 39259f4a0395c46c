use super::Tally;
use crate::rules::fields::testing::check_table;

const CARGO_FOUND_NONE: &str = "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 3 filtered out\n";

fn describe(tally: &Tally) -> String {
    match (tally.no_test_ran(), tally.a_test_failed(), tally.known) {
        (Some(cause), false, true) => cause,
        (None, true, true) => "a test failed".into(),
        (None, false, true) => "known".into(),
        (None, false, false) => "unknown".into(),
        contradiction => format!("{contradiction:?}"),
    }
}

#[test]
fn real_output_is_read_bare_and_behind_a_label() {
    for label in ["", "web:test: ", "packages/web test: ", "[web] "] {
        let cases = check_table(include_str!("cases.txt"), |output| {
            let lines = output.trim_start_matches('\u{feff}').split_inclusive('\n');
            let output: String = lines.map(|line| format!("{label}{}", line.replace('␛', "\x1b"))).collect();
            describe(&Tally::of(&output))
        });
        assert!(cases >= 100);
    }
}

#[test]
fn a_test_that_ran_anywhere_outweighs_a_runner_that_found_none() {
    for other in [
        "1 passed in 0.01s",
        "ok 1 adds two numbers",
        "OK (3 tests, 5 assertions)",
        "4 tests, 0 failures",
        "  12 passed (3.1s)",
        "all tests passed",
        ".s\nRan 1 test in 0.000s\n\nOK (skipped=1)",
        "     Running tests/own_harness.rs (target/debug/deps/own_harness-1)",
    ] {
        assert_eq!(Tally::of(&format!("{CARGO_FOUND_NONE}{other}")).no_test_ran(), None, "{other}");
        let mut merged = Tally::of(CARGO_FOUND_NONE);
        merged.merge(&Tally::of(other));
        assert_eq!(merged.no_test_ran(), None, "{other}");
    }
}

#[test]
fn a_linter_neither_runs_tests_nor_fails_to() {
    let mut tally =
        Tally::of("All checks passed!\n2 warnings in 0.3s\n✖ 3 problems (0 errors, 3 warnings)\n");
    assert_eq!(describe(&tally), "unknown");
    tally.merge(&Tally::of(CARGO_FOUND_NONE));
    let stored = serde_json::to_string(&tally).unwrap();
    assert_eq!(describe(&serde_json::from_str(&stored).unwrap()), "cargo found no test");
}

#[test]
fn a_file_that_node_passes_as_a_whole_is_a_test_only_if_it_checks_something() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("a.test.js");
    for (text, expected) in [
        ("// todo", "node --test found no test"),
        ("import { test } from 'node:test';", "node --test found no test"),
        ("require('assert').ok(1);", "known"),
    ] {
        std::fs::write(&file, text).unwrap();
        for output in ["✔ @ (5.1ms)\nℹ tests 1\nℹ pass 1", "# Subtest: @\nok 1 - @\n# tests 1\n# pass 1"]
        {
            assert_eq!(describe(&Tally::of(&output.replace('@', &file.to_string_lossy()))), expected);
        }
    }
}
