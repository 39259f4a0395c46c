//! The paths in an `apply_patch` text.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub path: String,
    /// The patch deletes this path, or moves it away.
    pub removed: bool,
}

/// Every path that the patch would touch, both ends of a move included.
///
/// A header counts wherever it stands and however it is indented, because harnesses differ in
/// what they accept, and a missed path is worse than one too many.
pub fn targets(patch: &str) -> Vec<Target> {
    let mut targets: Vec<Target> = Vec::new();
    let mut updating = false;
    for line in patch.lines() {
        let Some((action, path)) = trim(line).strip_prefix("***").and_then(|header| header.split_once(':'))
        else {
            continue;
        };
        let (action, path) = (trim(action).to_ascii_lowercase(), trim(path));
        if path.is_empty()
            || !["add file", "update file", "delete file", "move to"].contains(&action.as_str())
        {
            continue;
        }
        if action == "move to"
            && updating
            && let Some(source) = targets.last_mut()
        {
            source.removed = true;
        }
        updating = action == "update file";
        targets.push(Target { path: path.to_owned(), removed: action == "delete file" });
    }
    targets
}

/// JavaScript counts a BOM as white space.
fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::rules::fields::testing::{any_text, seeded};

    fn touched(patch: &str) -> Vec<String> {
        let show = |target: Target| format!("{}{}", if target.removed { "-" } else { "+" }, target.path);
        targets(patch).into_iter().map(show).collect()
    }

    #[test]
    fn every_header_names_a_target() {
        let patch = "*** Begin Patch\n*** Add File: new file.md\n+hi\n*** Update File: a.rs\n@@\n-x\n+y\n\
                     *** End of File\n*** Update File: old.rs\n*** Move to: ../b:c.rs\n@@\n-x\n+y\n\
                     *** Delete File: /abs/gone.rs\n*** End Patch\n";
        let expected = ["+new file.md", "+a.rs", "-old.rs", "+../b:c.rs", "-/abs/gone.rs"];
        assert_eq!(touched(patch), expected);
        assert_eq!(touched(&patch.replace('\n', " \r\n\t ")), expected);
        assert_eq!(touched(&format!("apply_patch <<'END'\n{patch}END")), expected);
        assert_eq!(touched("\u{feff}*** Add File:a\u{feff}"), ["+a"]);
    }

    #[test]
    fn content_is_no_target() {
        let patch = "*** Update File: doc.md\n@@ *** Add File: w\n+*** Add File: x\n-*** Delete File: y\n*** Add File:\n";
        assert_eq!(touched(patch), ["+doc.md"]);
    }

    #[test]
    fn only_an_updated_file_moves() {
        assert_eq!(touched("*** Move to: a\n*** Add File: b\n*** Move to: c"), ["+a", "+b", "+c"]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_text_hides_a_later_header(text in any_text()) {
            let found = touched(&format!("{text}\n*** Delete File: last"));
            prop_assert_eq!(found.last().map(String::as_str), Some("-last"));
        }
    }
}
