//! The person's deny rules, which the plugin sends with each event.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::permissions::{self, Rule};
use crate::rules::deny::{DenyRules, fits};
use crate::store::Project;
use crate::sys::private;

pub struct Rules {
    pub rules: Vec<Rule>,
    /// The folder that patterns for files start from.
    pub base: PathBuf,
}

impl Rules {
    fn denial(&self, tool: &str, subject: &str) -> Option<&Rule> {
        let matches = |rule: &&Rule| {
            // `?` stands for one character. Read as `*` in a denial alone, it errs on the safe side.
            let pattern =
                if rule.effect == "deny" { rule.pattern.replace('?', "*") } else { rule.pattern.clone() };
            let bare = pattern.strip_suffix(" *").unwrap_or(&pattern);
            fits(&rule.tool, tool) && (fits(&pattern, subject) || fits(bare, subject))
        };
        self.rules.iter().rfind(matches).filter(|rule| rule.effect == "deny")
    }
}

impl DenyRules for Rules {
    fn refuses_command(&self, simple_command: &str) -> Option<String> {
        self.denial("bash", simple_command).map(|rule| format!("permission.{}: {}", rule.tool, rule.pattern))
    }

    fn refuses_reading(&self, path: &Path) -> bool {
        let relative = self.base.ancestors().enumerate().find_map(|(steps, above)| {
            Some(PathBuf::from_iter(vec![".."; steps]).join(path.strip_prefix(above).ok()?))
        });
        self.denial("read", &relative.unwrap_or_default().to_string_lossy()).is_some()
    }
}

/// Only the plugin knows the rules, so its hook keeps them for the rest of a mixed pair.
pub struct Remembered(pub Project);

impl Remembered {
    const FILE: &str = "opencode-rules.json";

    pub fn save(&self, rules: &Value, base: &Path) {
        let bytes = serde_json::to_vec(&(rules, base)).unwrap_or_default();
        // State that cannot be written stops the round itself.
        let _ = self.0.lock().and_then(|_lock| private::replace(&self.0.state(Self::FILE), &bytes));
    }
}

impl DenyRules for Remembered {
    /// The hook has judged the commands.
    fn refuses_command(&self, _: &str) -> Option<String> {
        None
    }

    fn refuses_reading(&self, path: &Path) -> bool {
        let bytes = std::fs::read(self.0.state(Self::FILE)).unwrap_or_default();
        let saved = serde_json::from_slice::<(Value, PathBuf)>(&bytes);
        saved
            .is_ok_and(|(rules, base)| Rules { rules: permissions::read(&rules), base }.refuses_reading(path))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::permissions::read;
    use super::*;

    #[test]
    fn the_last_rule_that_matches_wins_in_both_spellings() {
        let first = json!([
            {"bash": {"git *": "deny", "git log *": "allow"}, "read": {"*secret?.txt": "deny"}},
            null,
            {"bash": {"git log -p": "deny"}, "*_*": "deny"},
        ]);
        let rule =
            |action, resource, effect| json!({"action": action, "resource": resource, "effect": effect});
        let second = json!([
            rule("*", "*", "allow"),
            rule("shell", "git *", "deny"),
            rule("shell", "git log *", "ask"),
            rule("read", "../*secret?.txt", "deny"),
            rule("shell", "git log -p", "deny"),
        ]);
        for rules in [first, second] {
            let rules = Rules { rules: read(&rules), base: "/project/app".into() };
            let commands = ["git", "git push", "git log -p", "git log", "git log -1", "gitk"];
            let refused = commands.map(|command| rules.refuses_command(command).is_some());
            assert_eq!(refused, [true, true, true, false, false, false]);
            assert!(rules.refuses_reading(Path::new("/project/keys/secret1.txt")));
            assert!(!rules.refuses_reading(Path::new("/project/app/a.txt")));
        }
    }
}
