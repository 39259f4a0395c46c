//! Finds the tests that a change weakened, by comparing what each test still checks.

mod finding;
mod inline;
mod paths;
mod syntax;

pub use finding::{Comparison, FileChange, Finding, Severity};
pub use inline::{has_inline_tests, with_tests_of};
pub use paths::{is_program_code, is_test, matters};
pub use syntax::MAX_BYTES;

/// `scripts` are the files that the Verify Command names: each counts as a test, whatever its name.
pub fn compare(files: &[FileChange], scripts: &[String]) -> Comparison {
    let mut comparison = Comparison::default();
    for file in files.iter().filter(|file| is_test(&file.path) || scripts.contains(&file.path)) {
        if file.old.is_some() && file.old != file.new {
            comparison.note(&file.path, 1, "unread", "this test file changed, and was not read".into());
        }
    }
    comparison
}
