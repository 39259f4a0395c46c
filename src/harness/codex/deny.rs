//! The person's `.rules` files. They are programs, so Codex is asked what they say.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::harness::hook::field;
use crate::rules::deny::DenyRules;
use crate::sys::{program, text};

/// Codex answers at once. This only ends a hang.
const LIMIT: Duration = Duration::from_secs(30);

pub struct Rules {
    /// Each may hold a folder `rules`.
    pub folders: Vec<PathBuf>,
    /// The decisions under which a command may not run.
    pub binding: &'static [&'static str],
    /// The files that could give such a decision, with their text.
    pub loaded: OnceCell<Vec<(PathBuf, String)>>,
}

impl Rules {
    fn load(&self) -> Vec<(PathBuf, String)> {
        let entries =
            self.folders.iter().flat_map(|folder| std::fs::read_dir(folder.join("rules"))).flatten();
        let files = entries.flatten().map(|entry| entry.path());
        let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "rules"));
        let read = files.filter_map(|file| Some((text::lossy(&std::fs::read(&file).ok()?), file)));
        read.filter(|(text, _)| self.binding.iter().any(|word| text.contains(word)))
            .map(|(text, file)| (file, text))
            .collect()
    }
}

impl DenyRules for Rules {
    fn refuses_command(&self, simple_command: &str) -> Option<String> {
        let words = shlex::split(simple_command).unwrap_or_else(|| vec![simple_command.to_owned()]);
        let name = words.first()?;
        // Asking costs a process, and most commands are in no rule.
        let files = self.loaded.get_or_init(|| self.load()).iter().filter(|(_, text)| text.contains(name));
        files.into_iter().find_map(|(file, _)| match matched_rules(file, &words) {
            Some(rules) => {
                let mut rules = rules.iter().filter_map(|rule| rule.get("prefixRuleMatch"));
                let rule = rules.find(|rule| self.binding.contains(&field(rule, "/decision")))?;
                Some(format!("prefix_rule({})", rule["matchedPrefix"]))
            }
            None => Some(format!("file {}, which Codex could not check,", file.file_name()?.display())),
        })
    }

    /// The profile's sandbox lets both agents read every file.
    fn refuses_reading(&self, _: &Path) -> bool {
        false
    }
}

fn matched_rules(file: &Path, words: &[String]) -> Option<Vec<Value>> {
    let mut codex = Command::new("codex");
    codex.args(["execpolicy", "check", "--rules"]).arg(file).arg("--").args(words);
    let answer: Value = serde_json::from_str(&program::ask(&mut codex, "", LIMIT).ok()?.stdout).ok()?;
    answer["matchedRules"].as_array().cloned()
}
