//! The person's deny rules in their harness, which must also hold for what mwa runs or reads for an agent.

use std::path::Path;

pub trait DenyRules {
    /// The rule that keeps an agent from running this command, which has no pipe or list.
    fn refuses_command(&self, simple_command: &str) -> Option<String>;

    /// Whether a rule keeps agents from reading this absolute path.
    fn refuses_reading(&self, path: &Path) -> bool;
}

pub struct NoRules;

impl DenyRules for NoRules {
    fn refuses_command(&self, _: &str) -> Option<String> {
        None
    }

    fn refuses_reading(&self, _: &Path) -> bool {
        false
    }
}

/// The rules of a mixed pair's two harnesses. Each half judges its own commands, but an answer's lines
/// go from the worker's to the manager's.
pub struct Both(pub Box<dyn DenyRules>, pub Box<dyn DenyRules>);

impl DenyRules for Both {
    fn refuses_command(&self, simple_command: &str) -> Option<String> {
        self.0.refuses_command(simple_command)
    }

    fn refuses_reading(&self, path: &Path) -> bool {
        self.0.refuses_reading(path) || self.1.refuses_reading(path)
    }
}

/// Whether all of `text` fits a pattern in which `*` stands for any text, and nothing else is special.
pub fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inside
        .and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["git push -f", "git *", "*", "git * -f", "* push *", "git push -f*"] {
            assert!(fits(pattern, "git push -f"), "{pattern}");
        }
        for pattern in ["git push", "git * pull *", "git push -f *", "git push * push -f", "git pus? -f"] {
            assert!(!fits(pattern, "git push -f"), "{pattern}");
        }
    }
}
