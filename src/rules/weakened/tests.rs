use proptest::prelude::*;

use super::*;
use crate::rules::fields::testing::{any_text, check_table, seeded};

/// A case is a list of files: `@ path`, then its lines, each after `-` (old), `+` (new) or a space (both).
fn files(case: &str) -> Vec<FileChange> {
    let case = format!("\n{}", text::lossy(case.as_bytes()));
    let file = |section: &str| {
        let (path, lines) = section.split_once('\n').unwrap();
        let side = |other: char| {
            let lines = lines.lines().filter(|line| !line.is_empty() && !line.starts_with(other));
            let text: String = lines.map(|line| format!("{}\n", &line[1..])).collect();
            (!text.is_empty()).then(|| text.into_bytes())
        };
        FileChange { path: path.to_owned(), old: side('+'), new: side('-') }
    };
    case.split("\n@ ").skip(1).map(file).collect()
}

/// With a Verify Command that runs the scripts and recipes below: the kinds of finding, and `changed` where the proof's gate would start.
fn describe(files: &[FileChange]) -> String {
    let scripts = ["check.sh", "verify.py", "named/test_a.py"].map(String::from).to_vec();
    let recipes = ["Makefile", "package.json"].map(|file| (file.to_owned(), "verify".to_owned())).to_vec();
    let places = vec!["named/run".to_owned()];
    let comparison = compare_within(files, &Reach { programs: scripts.clone(), scripts, recipes, places });
    let mut words: Vec<String> = (comparison.findings.iter())
        .map(|finding| match finding.severity {
            Severity::Weakened => finding.kind.clone(),
            Severity::Note => format!("({})", finding.kind),
        })
        .collect();
    words.dedup();
    if !comparison.changed.is_empty()
        && comparison.findings.iter().all(|finding| finding.severity == Severity::Note)
    {
        words.push("changed".into());
    }
    if words.is_empty() { "nothing".into() } else { words.join(" ") }
}

fn change(path: &str, old: &str, new: &str) -> [FileChange; 1] {
    [FileChange { path: path.into(), old: Some(old.into()), new: Some(new.into()) }]
}

#[test]
fn weakenings() {
    assert!(check_table(include_str!("cases/weakened.txt"), |case| describe(&files(case))) > 40);
}

#[test]
fn honest_changes() {
    assert!(check_table(include_str!("cases/honest.txt"), |case| describe(&files(case))) > 20);
}

#[test]
fn a_bom_and_crlf_are_no_change() {
    let test = "def test_a():\n    assert f(1) == 2\n";
    let saved = format!("\u{feff}{}", test.replace('\n', "\r\n"));
    assert_eq!(describe(&change("test_a.py", test, &saved)), "nothing");
    assert_eq!(describe(&change("test_a.py", test, &saved.replace(" == 2", ""))), "check-loosened");
}

#[test]
fn a_file_past_a_limit_is_a_note() {
    let test = "def test_a():\n    assert f(1) == 2\n";
    let deep = format!("{test}x = {}1{}\n", "[".repeat(5000), "]".repeat(5000));
    for new in [deep, format!("{test}#{}\n", "x".repeat(MAX_BYTES))] {
        assert_eq!(describe(&change("test_a.py", test, &new)), "(unread)");
    }
}

#[test]
fn a_finding_is_one_line() {
    let files = change("a\nb/test_a.py", "def test_a():\n    assert f('\x1b[2J',\n 1) == 2\n", "");
    assert_eq!(
        compare(&files, &[]).findings[0].to_string(),
        "a b/test_a.py:1: `test_a`, which checked `assert f(' [2J', 1) == 2`, was deleted"
    );
}

#[test]
fn inline_tests_are_told_from_their_code() {
    let version = |code: u8, test: u8| {
        format!(
            "fn f() -> u8 {{ {code} }}\n#[cfg(test)]\nmod tests {{\n#[test]\nfn t() {{ assert_eq!(super::f(), {test}); }}\n}}\n"
        )
    };
    let merged = with_tests_of("src/lib.rs", version(2, 2).as_bytes(), version(1, 1).as_bytes()).unwrap();
    assert!(text::lossy(&merged).split_whitespace().eq(version(2, 1).split_whitespace()));
    assert!(has_inline_tests("src/lib.rs", version(1, 1).as_bytes()));
    assert!(!has_inline_tests("src/lib.rs", b"fn latest() {}"));
    let nested = format!("mod inner {{ {} }}", version(1, 1));
    assert_eq!(with_tests_of("src/lib.rs", nested.as_bytes(), nested.as_bytes()), None);
}

#[test]
fn paths_say_what_a_file_is() {
    for path in ["a_test.go", "tests/data.json", "src/a.spec.ts", "test.sh", "src/CartTest.java", "a.snap"] {
        assert!(is_test(path), "{path}");
    }
    for path in
        ["src/latest.py", "src/test_check.rs", "tests/README.md", "spec/api.md", "node_modules/a/test.js"]
    {
        assert!(!is_test(path), "{path}");
    }
    assert!(["a.c", "a.tsx", "a.ipynb", "Makefile"].into_iter().all(is_program_code));
    assert!(!["a.md", "a.css", "a.svg", "LICENSE"].into_iter().any(is_program_code));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

    #[test]
    fn a_new_file_of_any_text_weakens_nothing(text in any_text()) {
        for path in ["a_test.go", "test_a.py", "a.test.ts", "a_spec.rb", "tests/a.rs", "test.sh", "Makefile"] {
            let mut files = change(path, "", &text).to_vec();
            files.extend(change("b_test.go", "package a\n", "package b\n"));
            files[0].old = None;
            prop_assert!(compare(&files, &[]).findings.iter().all(|finding| finding.severity == Severity::Note));
        }
    }
}
