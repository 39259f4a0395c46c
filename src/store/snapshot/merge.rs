//! Trees that take some files from one tree and the rest from another.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::{Change, Snapshot, Store, for_paths};
use crate::sys::{git, text};

impl Store {
    /// The tree of `base`, but with these files as `source` has them.
    pub fn graft(&self, base: &Snapshot, source: &Snapshot, changes: &[Change]) -> Result<String> {
        self.merge(|| self.git(&self.root), &base.tree, &source.tree, changes)
    }

    /// Adds a commit to `head` that gives these files the content that they had in the commit `earlier`.
    /// What the user has staged stays out of it.
    pub fn revert(&self, head: &str, earlier: Option<&str>, changes: &[Change], message: &str) -> Result<()> {
        let git = || git::command(&self.root);
        let tree = self.merge(git, head, &self.or_empty(earlier)?, changes)?;
        let commit = line_of(git().args(["commit-tree", "-p", head, "-m", message, &tree]))?;
        git::output(git().args(["update-ref", "-m", message, "HEAD", &commit, head]))?;
        self.unstage(changes)
    }

    fn merge(
        &self,
        git: impl Fn() -> Command,
        base: &str,
        source: &str,
        changes: &[Change],
    ) -> Result<String> {
        let index = self.folder.join("merge");
        let _ = fs::remove_file(index.with_extension("lock"));
        let git = || {
            let mut git = git();
            git.env("GIT_INDEX_FILE", &index);
            git
        };
        git::output(git().args(["read-tree", base]))?;
        for_paths(git, &["reset", "-q", source], changes)?;
        line_of(git().arg("write-tree"))
    }
}

fn line_of(git: &mut Command) -> Result<String> {
    Ok(text::lossy(&git::output(git)?).trim_end().to_owned())
}
