//! `tests check` on a change to 20 test files, beside `git diff`.

use std::time::Duration;

use crate::measure::{Job, medians};
use crate::support::Sandbox;
use crate::table::Goal::AtMostPlus;
use crate::table::Table;
use crate::trees::repository;

const TESTS_IN_A_FILE: usize = 20;

/// A test file's path and start, and one test. `@` stands for a number.
const LANGUAGES: [(&str, &str, &str); 4] = [
    (
        "tests/test_cart_@.py",
        "from shop import cart_of\n",
        "def test_total_@():\n    cart = cart_of(@)\n    assert cart.count == 1\n    assert cart.total == @\n",
    ),
    (
        "tests/cart-@.test.ts",
        "import { cartOf } from \"../shop\";\n",
        "test(\"total @\", () => {\n  const cart = cartOf(@);\n  expect(cart.count).toBe(1);\n  expect(cart.total).toBe(@);\n});\n",
    ),
    (
        "shop@/cart_test.go",
        "package shop\n",
        "func TestTotal@(t *testing.T) {\n\tcart := CartOf(@)\n\tassert.Equal(t, 1, cart.count)\n\tassert.Equal(t, @, cart.total)\n}\n",
    ),
    (
        "tests/cart_@.rs",
        "use shop::cart_of;\n",
        "#[test]\nfn total_@() {\n    let cart = cart_of(@);\n    assert_eq!(cart.count, 1);\n    assert_eq!(cart.total, @);\n}\n",
    ),
];

pub fn check(table: &mut Table) {
    for (sandbox, place) in [(Sandbox::new(), "alone"), (repository(20_000), "among 20,000 files")] {
        test_files(TESTS_IN_A_FILE).for_each(|(path, text)| sandbox.write(path, text));
        sandbox.commit("Add the tests");
        // Each file gains a test and loses a check, so that the answer shows that all were read.
        for (path, text) in test_files(TESTS_IN_A_FILE + 1) {
            let check = text.lines().find(|line| line.contains("cart.total")).unwrap();
            sandbox.write(path, text.replacen(&format!("{check}\n"), "", 1));
        }
        let check = Job::mwa(&sandbox, &["tests", "check"], "weaker in 20 places").exits(1);
        let diff = Job::git(&sandbox, &["--no-optional-locks", "diff"], "cart.total");
        let [check, diff] = medians(21, [&|| check.time(), &|| diff.time()]);
        let work = format!("`tests check`, 20 changed test files {place}");
        table.ratio(&work, check, ("`git diff`", diff), AtMostPlus(3.0, Duration::from_millis(50)));
    }
}

fn test_files(tests: usize) -> impl Iterator<Item = (String, String)> {
    (0..20).zip(LANGUAGES.into_iter().cycle()).map(move |(file, (path, start, test))| {
        let tests = (0..tests).map(|number| test.replace('@', &(100 * (file + 1) + number).to_string()));
        (path.replace('@', &file.to_string()), tests.fold(start.to_owned(), |text, test| text + "\n" + &test))
    })
}
