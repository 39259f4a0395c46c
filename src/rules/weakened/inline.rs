//! Rust files that hold both code and tests.

use std::ops::Range;

use super::paths::{Language, among, is_test};
use super::syntax::{Node, with_tree};

/// Whether this file is code with tests inside it.
pub fn has_inline_tests(path: &str, content: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(content) else { return false };
    Language::of(path) == Some(Language::Rust)
        && !is_test(path)
        && may_hold_tests(text)
        && with_tree(Language::Rust, text, |root| root.find(&is_for_tests).is_some()).unwrap_or(true)
}

/// The code of one version with the tests of the other. `None` where they cannot be told apart.
pub fn with_tests_of(path: &str, code: &[u8], tests: &[u8]) -> Option<Vec<u8>> {
    Language::of(path).filter(|language| *language == Language::Rust)?;
    let (mut merged, mut at) = (Vec::new(), 0);
    for range in test_items(code)? {
        merged.extend(&code[at..range.start]);
        at = range.end;
    }
    merged.extend(&code[at..]);
    for range in test_items(tests)? {
        merged.push(b'\n');
        merged.extend(&tests[range]);
        merged.push(b'\n');
    }
    Some(merged)
}

/// A look that needs no grammar.
pub fn may_hold_tests(text: &str) -> bool {
    ["test]", "test)", "test(", "test,"].iter().any(|sign| text.contains(sign))
}

/// `#[test]` and its kin from other crates.
pub fn is_test_attribute(node: &Node) -> bool {
    node.kind == "attribute_item" && {
        let name = attribute_name(node);
        name.ends_with("test") || among(name, "test_case quickcheck")
    }
}

/// The last part of the attribute's path.
pub fn attribute_name<'a>(node: &Node<'a>) -> &'a str {
    let path = node.text.trim_start_matches(['#', '!', '[', ' ']).split(['(', ']', '=']).next();
    path.unwrap_or_default().rsplit(':').next().unwrap_or_default().trim()
}

/// An attribute that keeps its item out of the program.
pub fn is_for_tests(node: &Node) -> bool {
    is_test_attribute(node)
        || node.kind == "attribute_item"
            && attribute_name(node) == "cfg"
            && node.find(&|word| word.kind == "identifier" && word.text == "test").is_some()
            && !node.text.contains("not(test")
            && !node.text.contains("any(test")
}

/// Where the test items are, each with its attributes and doc comments. `None` if a test is deeper in the code.
fn test_items(content: &[u8]) -> Option<Vec<Range<usize>>> {
    let ranges = |root: &Node| {
        let (mut ranges, mut start, mut is_tests) = (Vec::new(), 0, false);
        for item in &root.children {
            if item.kind == "attribute_item" {
                is_tests |= is_for_tests(item);
                continue;
            } else if std::mem::take(&mut is_tests) {
                ranges.push(start..item.end());
            } else if item.find(&is_test_attribute).is_some() {
                return None;
            }
            start = item.end();
        }
        // The first item's range would take the file's own `//!` comment along.
        if let Some(first) = ranges.first_mut().filter(|first| first.start == 0) {
            first.start = root.children[0].start;
        }
        Some(ranges)
    };
    with_tree(Language::Rust, str::from_utf8(content).ok()?, ranges).ok()?
}
