//! Which paths a worker may write.

use std::path::Path;

use super::scope::Scope;
use super::{Rule, Ruling};
use crate::sys::text::one_line;
use crate::sys::worktree::Worktree;

pub const FEATURE_LIST: &str = "feature_list.json";

#[derive(Clone)]
pub struct Bounds {
    pub tree: Worktree,
    /// Files that mwa installed in the project. Like the next four, relative to the project's root.
    pub installed: Vec<String>,
    /// The harnesses' own settings, where a project can have them. A folder ends in `/`.
    pub harness_settings: Scope,
    /// The places of an `mwa.toml` or `mwa.local.toml` that is in force, or would hide the one that is.
    pub own_settings: Scope,
    /// `protected` in `mwa.toml`.
    pub protected: Scope,
    pub feature_list: String,
    /// mwa's own command line, so that an agent's call of mwa is read as mwa will read it.
    pub grammar: fn() -> clap::Command,
}

impl Bounds {
    /// A project with no install and no settings.
    pub fn of(tree: Worktree, grammar: fn() -> clap::Command) -> Self {
        let (harness_settings, protected) = (Scope::default(), Scope::default());
        Self {
            tree,
            installed: Vec::new(),
            harness_settings,
            own_settings: Scope::default(),
            protected,
            feature_list: FEATURE_LIST.into(),
            grammar,
        }
    }

    /// Why no packet can allow this project path, if that is so.
    pub fn protection(&self, path: &str) -> Option<&'static str> {
        // Letter case is ignored because macOS ignores it.
        let has_part = |name: &str| path.split('/').any(|part| part.eq_ignore_ascii_case(name));
        // It spares most hooks the compiling of a pattern.
        let is_toml = path.rsplit('.').next().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"));
        if has_part(".git") {
            Some("belongs to git")
        } else if has_part(".mwa") {
            Some("belongs to mwa")
        } else if path.eq_ignore_ascii_case(&self.feature_list) {
            Some("changes only through `mwa features`")
        } else if self.installed.iter().any(|file| file.eq_ignore_ascii_case(path)) {
            Some("was installed by mwa")
        } else if tails(path).any(|tail| self.harness_settings.shields(tail)) {
            Some("holds a harness's own settings")
        } else if is_toml && self.own_settings.shields(path) {
            Some("holds mwa's own settings")
        } else if self.protected.shields(path) {
            Some("is protected in mwa.toml")
        } else {
            None
        }
    }

    /// The project path that a write to the absolute `path` would change, if the worker may change it.
    pub fn check_write(&self, scope: &Scope, path: &Path) -> Ruling<String> {
        self.check(scope, path, self.tree.locate(path))
    }

    /// As [`Self::check_write`], for removing or renaming, which acts on a symlink and not on its target.
    pub fn check_entry(&self, scope: &Scope, path: &Path) -> Ruling<String> {
        self.check(scope, path, self.tree.locate_entry(path))
    }

    fn check(&self, scope: &Scope, path: &Path, located: Option<String>) -> Ruling<String> {
        let Some(inside) = located else {
            let path = one_line(&path.to_string_lossy(), 200);
            return Rule::Scope.refuse(format!(
                "{path} leads outside the project. Change only your Allowed Files: {scope}."
            ));
        };
        let shown = one_line(&inside, 200);
        if let Some(reason) = self.protection(&inside) {
            return Rule::Protected
                .refuse(format!("{shown} {reason}, and no packet can allow it. Leave it as it is."));
        }
        if scope.entries().is_empty() {
            return Rule::Scope.refuse(format!(
                "This is a question, so change nothing. Leave {shown} as it is, and answer."
            ));
        }
        if !scope.contains(&inside) {
            return Rule::Scope.refuse(format!(
                "{shown} is not in your Allowed Files ({scope}). If the task needs it, answer STATUS: BLOCKED and name the file."
            ));
        }
        Ok(inside)
    }
}

/// The path from each folder along it, since a harness reads settings in the folder where it starts.
fn tails(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.match_indices('/').map(|(at, _)| &path[at + 1..]))
}
