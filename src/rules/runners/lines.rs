//! Each runner's wording, a line at a time.

use serde::{Deserialize, Serialize};

use Finding::{Broken, Failed, Listed, NoSuch, NoTest, Nothing, Perhaps, Ran, Skipped};

#[derive(Clone, Copy)]
pub(super) enum Finding {
    /// The line is understood, and decides nothing yet.
    Nothing,
    /// Tests may have run that cannot be counted.
    Perhaps,
    Ran,
    Failed,
    /// A file did not compile or load.
    Broken,
    NoTest(&'static str),
    Skipped(&'static str),
    Listed(&'static str),
    NoSuch(&'static str, &'static str),
}

/// Lines that their first words decide.
const OPENINGS: [(&str, Finding); 26] = [
    ("error: could not compile `", Broken),
    ("--- PASS: ", Ran),
    ("--- FAIL: ", Failed),
    ("No tests found, exiting with code", NoTest("jest")),
    ("No tests found related to files changed", NoTest("jest")),
    ("No test files found, exiting with code", NoTest("vitest")),
    ("Error: No test files found", NoTest("mocha")),
    ("Exception during run: ", Broken),
    // These count files, and a file with no test in it passes.
    ("Test Files ", Nothing),
    ("Test Suites: ", Nothing),
    ("npm error Missing script: ", NoSuch("npm", "script")),
    ("npm error No workspaces found", NoSuch("npm", "package")),
    ("No projects matched the filters", NoSuch("pnpm", "package")),
    ("None of the selected packages has a ", NoSuch("pnpm", "script")),
    ("ERR_PNPM_NO_SCRIPT", NoSuch("pnpm", "script")),
    ("error Command \"", NoSuch("yarn", "script")),
    ("error Unknown workspace \"", NoSuch("yarn", "package")),
    ("Usage Error: Couldn't find a script named", NoSuch("yarn", "script")),
    ("Usage Error: Workspace '", NoSuch("yarn", "package")),
    ("WARNING  No tasks were executed as part of this run", NoSuch("turbo", "package or script")),
    ("No tasks were executed as part of this run", NoSuch("turbo", "package or script")),
    ("x Missing tasks in project", NoSuch("turbo", "script")),
    ("x No package found with name", NoSuch("turbo", "package")),
    ("NX   No tasks were run", NoSuch("nx", "package or script")),
    ("NX   Cannot find project", NoSuch("nx", "package")),
    ("NX   Cannot find configuration for task", NoSuch("nx", "script")),
];

/// What a runner said in an earlier line, and a later line needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Carried {
    /// Cargo started a test program that has given no result yet. One with a harness of its own never does.
    cargo_started: bool,
    go_skipped: bool,
    go_found_none: bool,
    unittest_ran: Option<u64>,
    /// Unittest counts a module that does not load as a test with an error.
    unittest_unloaded: u64,
    node_started: bool,
    /// Node counts a file that does not load as a failed test, under the file's name.
    node_named_failure: bool,
    /// It counts a file that ran no test as a test that passed.
    node_idle_files: u64,
}

impl Carried {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn leaves_doubt(&self) -> bool {
        self.cargo_started || self.unittest_ran.is_some()
    }

    pub fn read(&mut self, line: &str) -> Option<Finding> {
        let first = line.as_bytes().first()?;
        let opens = |opening: &str| opening.as_bytes()[0] == *first && line.starts_with(opening);
        (OPENINGS.iter().find(|(opening, _)| opens(opening)).map(|(_, finding)| *finding))
            .or_else(|| self.cargo(line))
            .or_else(|| self.go(line))
            .or_else(|| self.unittest(line))
            .or_else(|| self.node(line))
            .or_else(|| jest_or_vitest(line))
            .or_else(|| pytest(line))
            .or_else(|| mocha_or_ruby(line))
    }

    fn cargo(&mut self, line: &str) -> Option<Finding> {
        let starts_program = line.starts_with("Running ") && line.ends_with(')') && line.contains(".rs (");
        if starts_program || line.starts_with("Doc-tests ") {
            return Some(if std::mem::replace(&mut self.cargo_started, true) { Perhaps } else { Nothing });
        }
        if line.starts_with("Summary [") && line.contains(" run: ") {
            let ran = count(line, &["test", "tests"]);
            return Some(outcome("nextest", ran, count(line, &["failed", "timed"]), 0));
        }
        let result = line.strip_prefix("test result: ")?;
        self.cargo_started = false;
        let passed = count(result, &["passed", "measured"]);
        Some(outcome("cargo", passed, count(result, &["failed"]), count(result, &["ignored"])))
    }

    fn go(&mut self, line: &str) -> Option<Finding> {
        if line.starts_with("--- SKIP: ") {
            self.go_skipped = true;
        } else if line == "testing: warning: no tests to run" {
            self.go_found_none = true;
        } else if line.starts_with("?   \t") && line.ends_with("[no test files]") {
            return Some(NoTest("go"));
        } else if line.starts_with("FAIL\t") && line.ends_with(" failed]") {
            return Some(Broken);
        } else if line.starts_with("ok  \t") {
            let found_none = std::mem::take(&mut self.go_found_none) || line.ends_with("[no tests to run]");
            let skipped = std::mem::take(&mut self.go_skipped);
            return Some(outcome("go", u64::from(!found_none && !skipped), 0, skipped.into()));
        } else {
            return None;
        }
        Some(Nothing)
    }

    fn unittest(&mut self, line: &str) -> Option<Finding> {
        if line.starts_with("ERROR: ") && line.contains("(unittest.loader._FailedTest") {
            self.unittest_unloaded += 1;
            return Some(Broken);
        }
        if line.starts_with("Ran ") && (line.contains(" test in ") || line.contains(" tests in ")) {
            let earlier = self.unittest_ran.replace(count(line, &["test", "tests"]));
            return Some(if earlier.is_some() { Perhaps } else { Nothing });
        }
        let ran = self.unittest_ran?;
        let details = ["OK", "FAILED", "NO TESTS RAN"].iter().find_map(|word| line.strip_prefix(word))?;
        let number = |name: &str| {
            let mut details = details.split(['(', ',', ')']);
            details.find_map(|detail| detail.trim().strip_prefix(name)?.parse().ok()).unwrap_or(0_u64)
        };
        let unloaded = std::mem::take(&mut self.unittest_unloaded);
        self.unittest_ran = None;
        let (failures, errors, skipped) = (number("failures="), number("errors="), number("skipped="));
        Some(match ran {
            0 => outcome("unittest", 0, 0, skipped),
            _ if failures > 0 || errors > unloaded => Failed,
            _ if unloaded == ran => Broken,
            // Skipped subtests are counted too, so more skips than tests prove nothing.
            _ => outcome("unittest", ran.abs_diff(skipped), 0, skipped),
        })
    }

    fn node(&mut self, line: &str) -> Option<Finding> {
        let tap = line.strip_prefix("not ok ").filter(|_| !line.contains(" # TODO"));
        let spec = || Some(line.strip_prefix("✖ ")?.strip_suffix("ms)")?.rsplit_once(" (")?.0);
        if let Some(name) = tap.or_else(spec) {
            self.node_named_failure |= !is_node_file(name);
            return Some(Nothing);
        }
        let tap =
            line.strip_prefix("ok ").filter(|_| self.node_started).and_then(|rest| rest.split_once(" - "));
        let spec = || Some(line.strip_prefix("✔ ")?.strip_suffix("ms)")?.rsplit_once(" (")?.0);
        if tap
            .map(|(_, name)| name)
            .or_else(spec)
            .is_some_and(|name| is_node_file(name) && checks_nothing(name))
        {
            self.node_idle_files += 1;
            return Some(Nothing);
        }
        if line.strip_prefix("ok ").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
            return Some(if self.node_started { Nothing } else { Perhaps });
        }
        let (name, number) = line.strip_prefix("# ").or(line.strip_prefix("ℹ "))?.split_once(' ')?;
        if name == "Subtest:" {
            self.node_started = true;
            return Some(Nothing);
        }
        Some(match (name, number.trim().parse::<u64>().ok()?) {
            ("tests", 0) => NoTest("node --test"),
            ("pass", passed @ 1..) if passed <= std::mem::take(&mut self.node_idle_files) => {
                NoTest("node --test")
            }
            ("pass", 1..) => Ran,
            ("fail" | "cancelled", 1..) if self.node_named_failure => Failed,
            ("fail" | "cancelled", 1..) => Broken,
            ("skipped" | "todo", 1..) => Skipped("node --test"),
            ("suites", _) => {
                self.node_started = false;
                Nothing
            }
            _ => Nothing,
        })
    }
}

fn is_node_file(name: &str) -> bool {
    [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"].iter().any(|end| name.ends_with(end))
}

/// Node reports a script of bare assertions just as it does a file with no test, so only the file can tell.
/// One that is not found from here gets the benefit of the doubt.
fn checks_nothing(file: &str) -> bool {
    let text = std::path::Path::new(file).is_file().then(|| std::fs::read_to_string(file).ok()).flatten();
    text.is_some_and(|text| {
        text.contains("node:test")
            || !["assert", "throw", "exit", "import", "require"].iter().any(|sign| text.contains(sign))
    })
}

fn jest_or_vitest(line: &str) -> Option<Finding> {
    let rest = line.strip_prefix("Tests")?;
    let runner = match rest.trim_start() {
        "no tests" => return Some(NoTest("vitest")),
        rest if rest.starts_with(':') && rest.ends_with(" total") => "jest",
        rest if rest.starts_with(|c: char| c.is_ascii_digit()) && rest.ends_with(')') => "vitest",
        _ => return None,
    };
    let (passed, failed) = (count(rest, &["passed", "expected"]), count(rest, &["failed"]));
    let skipped = count(rest, &["skipped", "todo"]);
    (passed > 0 || failed > 0 || skipped > 0 || rest.ends_with(" 0 total"))
        .then(|| outcome(runner, passed, failed, skipped))
}

fn pytest(line: &str) -> Option<Finding> {
    const RAN: [&str; 4] = ["passed", "xfailed", "xpassed", "subtests"];
    const OTHER: [&str; 8] =
        ["failed", "skipped", "deselected", "warning", "warnings", "error", "errors", "rerun"];
    // With -qq the progress is all that there is.
    if let Some(progress) = line.strip_suffix("%]") {
        let marks = progress.rsplit_once(" [")?.0.split_whitespace().next_back()?;
        return marks.chars().all(|mark| ".sxXFE".contains(mark)).then(|| match marks {
            _ if marks.contains('F') => Failed,
            _ if marks.contains(['.', 'x', 'X']) => Ran,
            _ if marks.contains('E') => Broken,
            _ => Skipped("pytest"),
        });
    }
    let line = line.trim_matches(['=', ' ']);
    if !line.starts_with(|c: char| c.is_ascii_digit() || c == 'n') {
        return None;
    }
    let (summary, time) = line.split_once(" in ")?;
    time.split(['s', ' ']).next()?.parse::<f64>().ok()?;
    if (summary.contains(" tests collected") || summary.contains(" test collected"))
        && !summary.contains("error")
    {
        return Some(Listed("pytest"));
    }
    let is_count = |part: &str| !part.contains('(') && (count(part, &RAN) > 0 || count(part, &OTHER) > 0);
    if summary != "no tests ran" && !summary.split(", ").all(is_count) {
        return None;
    }
    Some(
        match outcome(
            "pytest",
            count(summary, &RAN),
            count(summary, &["failed"]),
            count(summary, &["skipped"]),
        ) {
            NoTest(_) | Skipped(_) if count(summary, &["error", "errors"]) > 0 => Broken,
            // Linters and compilers count warnings in the same words.
            NoTest(_) if summary != "no tests ran" && count(summary, &["deselected"]) == 0 => return None,
            finding => finding,
        },
    )
}

fn mocha_or_ruby(line: &str) -> Option<Finding> {
    if !line.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let (number, rest) = line.split_once(' ')?;
    let number: u64 = number.parse().ok()?;
    let ruby = |runner, failures: &[&str], skips: &str| {
        let skipped = count(line, &[skips]);
        line.contains(" failure")
            .then(|| outcome(runner, number.saturating_sub(skipped), count(line, failures), skipped))
    };
    match rest.split(' ').next()? {
        "passing" if rest.ends_with(')') => Some(outcome("mocha", number, 0, 0)),
        "failing" if rest == "failing" && number > 0 => Some(Failed),
        "examples," if number == 0 && line.ends_with("outside of examples") => Some(Broken),
        "example," | "examples," => ruby("rspec", &["failure", "failures"], "pending"),
        "runs," => ruby("minitest", &["failures", "errors"], "skips"),
        _ => None,
    }
}

/// Signs that tests ran, in the words of no runner in particular.
pub(super) fn other_runner(line: &str) -> Option<Finding> {
    // A class that unittest skips while setting it up is among the skips, and not among the tests.
    let is_progress =
        line.bytes().all(|mark| b".s".contains(&mark)) && line.contains('.') && line.contains('s');
    let is_sign = is_progress
        || line.ends_with(" ... ok")
        || ["PASS ", "PASS: ", "OK (", "Tests run: ", "Passed!"].iter().any(|start| line.starts_with(start))
        || (line.contains("pass")
            && (line.contains("\"pass\"")
                || line.contains("tests passed")
                || count(line, &["pass", "passed"]) > 0))
        || line.contains(", 0 failures");
    is_sign.then_some(Perhaps)
}

fn outcome(runner: &'static str, passed: u64, failed: u64, skipped: u64) -> Finding {
    match (passed, failed, skipped) {
        (_, 1.., _) => Failed,
        (1.., _, _) => Ran,
        (_, _, 1..) => Skipped(runner),
        _ => NoTest(runner),
    }
}

/// The sum of the numbers that stand before any of these words.
fn count(text: &str, names: &[&str]) -> u64 {
    let words = text.split([' ', ',', ';', '(', ')']).filter(|word| !word.is_empty());
    let named = words.clone().zip(words.skip(1)).filter(|(_, name)| names.contains(name));
    named.filter_map(|(number, _)| number.parse().ok()).fold(0, u64::saturating_add)
}
