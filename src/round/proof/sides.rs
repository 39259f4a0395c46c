//! A task's files, sorted into tests and code, and laid out with one side old and the other new.

use std::collections::BTreeSet;

use super::copy::{File, Overlay};
use super::trial::Experiment;
use crate::rules::weakened::{self, FileChange, has_inline_tests, is_test, with_tests_of};
use crate::sys::text;

pub struct Sides<'a> {
    /// Both have the same paths.
    pub old: &'a Overlay,
    pub new: &'a Overlay,
    pub lines: &'a [String],
    /// The files that the lines run, which are tests whatever their names.
    pub scripts: &'a [String],
    /// Where a test expects something else, and the packet does not say so.
    pub gated: &'a BTreeSet<String>,
    pub is_declared: &'a dyn Fn(&str) -> bool,
}

pub enum Plan {
    /// Nothing on that side changed.
    Skip,
    Impossible(String),
    Try {
        experiment: Experiment,
        doubts: Doubts,
    },
}

/// Why one of the two results would not be worth believing.
#[derive(Default)]
pub struct Doubts {
    pub of_pass: Option<String>,
    pub of_failure: Option<String>,
}

impl Sides<'_> {
    pub fn old_tests(&self) -> Plan {
        let (mut all, mut control) = (Overlay::new(), Overlay::new());
        for (path, old) in self.old {
            if self.is_mixed(path) {
                let (Some(old), Some(new)) = (old, &self.new[path]) else { continue };
                match merged(path, new, old).zip(merged(path, new, new)) {
                    Some((with_old, with_new)) if with_old == with_new => {}
                    Some((with_old, with_new)) => {
                        all.insert(path.clone(), Some(with_old));
                        control.insert(path.clone(), Some(with_new));
                    }
                    None if self.gated.is_empty() || self.gated.contains(path) => {
                        return Plan::Impossible(inseparable(path));
                    }
                    None => {}
                }
            } else if (self.is_test(path) || self.gated.contains(path))
                && (old.is_some() || !self.is_named(path))
            {
                all.insert(path.clone(), old.clone());
            }
        }
        // A new file, such as a `conftest.py`, can change what the old tests do.
        if all.iter().all(|(path, old)| old.is_none() && !self.gated.contains(path)) {
            return self.gated.first().map_or(Plan::Skip, |path| Plan::Impossible(inseparable(path)));
        }
        // A declared test, or one that follows a rename, fails in its old form too, and must not answer for the others.
        let is_in_question = |path: &String| !(self.is_declared)(path) && self.loses_a_test(path);
        let mut in_question = all.clone();
        in_question.retain(|path, old| {
            self.gated.contains(path) || old.is_some() && !self.gated.is_empty() && is_in_question(path)
        });

        let only_script = all
            .keys()
            .find(|path| self.scripts.contains(path) && !is_test(path) && all.len() == self.old.len());
        let doubts = Doubts {
            of_pass: only_script.map(|path| inseparable(path)),
            of_failure: all
                .keys()
                .find_map(|path| self.new_test_named(path))
                .map(|name| format!("the command names {name}, which is new")),
        };
        let mut overlays = vec![in_question, all];
        overlays.retain(|overlay| !overlay.is_empty());
        overlays.dedup();
        Plan::Try { experiment: Experiment { overlays, control }, doubts }
    }

    pub fn old_code(&self) -> Plan {
        let (mut overlay, mut control, mut doubts) = (Overlay::new(), Overlay::new(), Doubts::default());
        for (path, old) in self.old.iter().filter(|(path, _)| !self.is_test(path)) {
            match (old, &self.new[path]) {
                (Some(old), Some(new)) if self.is_mixed(path) => {
                    let Some((with_old, with_new)) = merged(path, old, new).zip(merged(path, new, new))
                    else {
                        return Plan::Impossible(inseparable(path));
                    };
                    if with_old != with_new {
                        overlay.insert(path.clone(), Some(with_old));
                        control.insert(path.clone(), Some(with_new));
                    }
                }
                _ => _ = overlay.insert(path.clone(), old.clone()),
            }
            // Such tests go back with their code, so they cannot fail.
            if old.is_none() && self.is_mixed(path)
                || has_tests_in_code(&self.text(self.old, path), &self.text(self.new, path))
            {
                doubts.of_pass = Some(inseparable(path));
            }
        }
        match overlay.is_empty() {
            true => Plan::Skip,
            false => Plan::Try { experiment: Experiment { overlays: vec![overlay], control }, doubts },
        }
    }

    fn is_test(&self, path: &String) -> bool {
        is_test(path) || self.scripts.contains(path)
    }

    fn is_mixed(&self, path: &String) -> bool {
        [self.old, self.new]
            .iter()
            .flat_map(|side| &side[path])
            .any(|file| has_inline_tests(path, &file.bytes))
    }

    fn text(&self, side: &Overlay, path: &String) -> String {
        side[path].as_ref().map(|file| text::lossy(&file.bytes)).unwrap_or_default()
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-'))
    }

    /// Without a new file that it names, the command would fail for no test's fault.
    fn is_named(&self, path: &String) -> bool {
        let stem = path.rsplit('/').next().and_then(|name| name.split('.').next());
        self.scripts.contains(path) || self.words().any(|word| Some(word) == stem)
    }

    /// A test that the command selects by name, and that only the new version of this file has.
    fn new_test_named(&self, path: &String) -> Option<&str> {
        let (old, new) = (self.text(self.old, path), self.text(self.new, path));
        let defines = |text: &str, name: &str| {
            ["def", "class"].iter().any(|word| text.contains(&format!("{word} {name}(")))
        };
        self.words().find(|word| !old.is_empty() && defines(&new, word) && !defines(&old, word))
    }

    /// Whether a test has left this file. It may be the one that now expects something else in another.
    fn loses_a_test(&self, path: &String) -> bool {
        let version = |side: &Overlay, other: &String| {
            let bytes = &side[other].as_ref()?.bytes;
            Some(with_tests_of(other, bytes, b"").filter(|_| other != path).unwrap_or_else(|| bytes.clone()))
        };
        let with_code = self.old.keys().filter(|other| *other == path || !self.is_test(other));
        let change = |other: &String| FileChange {
            path: other.clone(),
            old: version(self.old, other),
            new: version(self.new, other),
        };
        let found = weakened::compare(&with_code.map(change).collect::<Vec<_>>(), self.scripts);
        found.findings.iter().chain(&found.changed).any(|finding| finding.path == *path)
    }
}

fn merged(path: &str, code: &File, tests: &File) -> Option<File> {
    Some(File { bytes: with_tests_of(path, &code.bytes, &tests.bytes)?, mode: code.mode })
}

/// Doctests and their kin.
fn has_tests_in_code(old: &str, new: &str) -> bool {
    new.lines().map(str::trim_start).any(|line| {
        [">>> ", "def test", "if (import.meta.vitest"].iter().any(|start| line.starts_with(start))
            || line.starts_with("///") && line.contains("assert") && !old.contains(line)
    })
}

fn inseparable(path: &str) -> String {
    format!("the tests in {path} cannot be told from its code")
}
