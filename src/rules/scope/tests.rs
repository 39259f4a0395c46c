use proptest::prelude::*;

use super::Scope;
use crate::rules::fields::testing::seeded;

fn scope(entries: &str) -> Scope {
    Scope::new(entries.split(", ").map(str::to_owned))
}

#[test]
fn entries_hold_their_paths_and_no_others() {
    let table = [
        ("src/a.ts", "src/a.ts", "src/a.tsx, src, a.ts, src/a.ts/b, SRC/a.ts"),
        ("src/", "src, src/a, src/b/.c", "src2/a, lib/src/a, src/../a, Cargo.lock"),
        ("src/*.ts", "src/a.ts, src/.b.ts, src/é f.ts", "src/a/b.ts, a.ts, src/a.tsx"),
        ("src/**/*.ts", "src/a.ts, src/a/b/c.ts", "srcs/a.ts, src/a.js, src/../a.ts"),
        ("src/**", "src/a, src/a/b", "src2/a"),
        ("**/*.md", "a.md, a/b/c.md", "a.mdx, /a.md"),
        ("pkg/*/test/", "pkg/a/test/b, pkg/a/test/b/c", "pkg/a/b/test/c, pkg/a/src/b"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("{{name}}/a?\\*", "{{name}}/a?\\b", "name/a?\\b, {{name}}/ab\\b"),
        (
            "package.json",
            "package-lock.json, yarn.lock, pnpm-lock.yaml, bun.lock",
            "web/yarn.lock, Cargo.lock",
        ),
        (
            "crates/a/Cargo.toml",
            "crates/a/Cargo.lock, crates/Cargo.lock, Cargo.lock",
            "crates/b/Cargo.lock, Cargo.toml, */Cargo.lock",
        ),
        ("pkg/*/package.json", "pkg/a/yarn.lock, yarn.lock", "other/yarn.lock, pkg/a/b/yarn.lock"),
        (
            "go.mod, pyproject.toml, App.csproj",
            "go.sum, uv.lock, poetry.lock, packages.lock.json",
            "Pipfile.lock",
        ),
    ];
    for (entries, inside, outside) in table {
        let scope = scope(entries);
        for path in inside.split(", ") {
            assert!(scope.contains(path), "{entries} should hold {path}");
        }
        for path in outside.split(", ") {
            assert!(!scope.contains(path), "{entries} should not hold {path}");
        }
    }
}

#[test]
fn folders_on_the_way_may_be_created() {
    let scope = scope("a/b/c.ts, pkg/*/src/*.ts, docs/**/*.md");
    for folder in ["a", "a/b", "pkg/new", "pkg/new/src", "docs", "docs/x/y"] {
        assert!(scope.reaches_into(folder), "{folder}");
    }
    for folder in ["b", "a/c", "a/b/d", "pkg/new/lib", "pkg/new/src/deep"] {
        assert!(!scope.reaches_into(folder), "{folder}");
    }
}

#[test]
fn overlap_is_the_same_from_both_sides() {
    let table = [
        ("a.ts", "a.ts", true),
        ("a.ts", "b.ts", false),
        ("src/", "src/a/b.ts", true),
        ("src/", "src/a/", true),
        ("src/", "src2/", false),
        ("src/*.ts", "src/a.ts", true),
        ("src/*.ts", "src/a*", true),
        ("src/*.ts", "src/*.css", false),
        ("src/a*.ts", "src/b*.ts", false),
        ("src/*", "src/lib/", false),
        ("src/**/*.ts", "src/lib/", true),
        ("**/*.md", "docs/*", true),
        ("**/*.md", "src/**/*.rs", false),
        ("*a*b*", "ba", false),
        ("a/package.json", "b/package.json", false),
        ("a/package.json", "yarn.lock", true),
    ];
    for (a, b, overlaps) in table {
        assert_eq!(scope(a).overlap(&scope(b)), overlaps.then_some(a), "{a} with {b}");
        assert_eq!(scope(b).overlap(&scope(a)), overlaps.then_some(b), "{b} with {a}");
    }
}

#[test]
fn it_is_stored_as_a_list() {
    let stored = serde_json::to_string(&scope("src/*.ts, a, a")).unwrap();
    assert_eq!(stored, r#"["a","src/*.ts"]"#);
    assert!(serde_json::from_str::<Scope>(&stored).unwrap().contains("src/b.ts"));
}

fn joined(parts: &'static [&str], lengths: std::ops::Range<usize>) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(parts), lengths).prop_map(|parts| parts.join("/"))
}

fn any_entry() -> impl Strategy<Value = String> {
    let parts = joined(&["a", "b", "[ab]", "a.x", "*", "**", "a*", "*.x"], 1..4);
    (parts, any::<bool>()).prop_map(|(entry, folder)| if folder { entry + "/" } else { entry })
}

fn any_file() -> impl Strategy<Value = String> {
    joined(&["a", "b", "ab", "[ab]", "a.x", "b.x"], 1..5)
}

/// The meaning of an entry, spelt out the slow way.
fn means(entry: &[&str], path: &[&str]) -> bool {
    match (entry, path) {
        ([], []) => true,
        ([""] | ["**"] | ["**", ""], _) => !path.is_empty(),
        (["**", rest @ ..], _) => (0..=path.len()).any(|skipped| means(rest, &path[skipped..])),
        ([part, rest @ ..], [name, below @ ..]) => {
            let fits = part
                .split_once('*')
                .map_or(part == name, |(start, end)| name.starts_with(start) && name.ends_with(end));
            fits && means(rest, below)
        }
        _ => false,
    }
}

fn is_meant(entry: &str, path: &str) -> bool {
    means(&entry.split('/').collect::<Vec<_>>(), &path.split('/').collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn exactly_the_meant_paths_match(entry in any_entry(), path in any_file()) {
        let expected = is_meant(&entry, &path) || entry == format!("{path}/");
        prop_assert_eq!(scope(&entry).contains(&path), expected);
    }

    #[test]
    fn a_shared_file_is_an_overlap(a in any_entry(), b in any_entry(), paths in prop::collection::vec(any_file(), 20)) {
        let overlaps = scope(&a).overlap(&scope(&b)).is_some();
        prop_assert_eq!(overlaps, scope(&b).overlap(&scope(&a)).is_some());
        prop_assert!(overlaps || !paths.iter().any(|path| is_meant(&a, path) && is_meant(&b, path)));
    }
}

#[test]
fn a_test_brings_its_snapshots() {
    let scope = scope("t/a.test.ts, t/test_b.py, src/cart.rs, e2e/*.spec.ts");
    let brought = "t/__snapshots__/a.test.ts.snap t/a.test.ts.snapshot t/__snapshots__/test_b.ambr \
        t/snapshots/test_b/c/d.json src/snapshots/shop__cart__tests__total.snap e2e/x.spec.ts-snapshots/y.png";
    assert!(brought.split(' ').all(|path| scope.contains(path)));
    let others =
        "t/__snapshots__/b.test.ts.snap __snapshots__/a.test.ts.snap src/snapshots/shop__tax__cart.snap";
    assert!(!others.split(' ').any(|path| scope.contains(path)));
}
