//! The commit that `features check` and `tests check` compare the work tree with.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::sys::git;
use crate::sys::text::one_line;
use crate::sys::worktree::Worktree;

#[derive(Serialize)]
pub struct Base {
    pub name: String,
    /// `None` before the first commit, and never in CI.
    pub commit: Option<String>,
}

/// The base when none is named and `CI` is not set.
#[derive(Clone, Copy)]
pub enum Locally {
    Head,
    /// With the remote's default branch, else `HEAD`.
    MergeBase,
}

impl Base {
    pub fn find(tree: &Worktree, revision: Option<&str>, locally: Locally) -> Result<Self> {
        let root = &tree.root;
        ensure!(
            tree.in_git,
            "{} is not in git, so there is no earlier version to compare with; run `git init` and commit",
            root.display()
        );
        if let Some(revision) = revision {
            let name = one_line(revision, 200);
            let commit = commit(root, revision).with_context(|| {
                format!("git knows no commit `{name}`; check the name, or fetch it first")
            })?;
            return Ok(Self { name, commit: Some(commit) });
        }
        if std::env::var("CI").is_ok_and(|ci| !matches!(&*ci.to_lowercase(), "" | "0" | "false")) {
            return Self::in_ci(root);
        }
        let merge_base = match locally {
            Locally::Head => None,
            Locally::MergeBase => remote_default(root).and_then(|branch| Self::merge_base(root, &branch)),
        };
        Ok(merge_base.unwrap_or_else(|| Self { name: "HEAD".into(), commit: git::head(root) }))
    }

    /// Where the base has moved on since the branch left it, what it gained is no loss of the branch's.
    pub fn shared_with_head(self, root: &Path) -> Self {
        let shared = self
            .commit
            .as_deref()
            .filter(|_| self.name != "HEAD")
            .and_then(|commit| Self::merge_base(root, commit));
        match shared.filter(|shared| shared.commit != self.commit) {
            Some(shared) => Self { name: format!("the merge base with {}", self.name), ..shared },
            None => self,
        }
    }

    /// In CI the work tree is `HEAD`, so a comparison with `HEAD` could never fail.
    fn in_ci(root: &Path) -> Result<Self> {
        let branch = remote_default(root).or_else(|| local_default(root));
        let merge_base = branch.as_ref().and_then(|branch| Self::merge_base(root, branch));
        let lack = match (merge_base, &branch) {
            (Some(base), _) if base.commit != git::head(root) => return Ok(base),
            (Some(_), _) => match commit(root, "HEAD^") {
                Some(before) => return Ok(Self { name: "the commit before".into(), commit: Some(before) }),
                None => "the commit before HEAD".to_owned(),
            },
            (None, Some(branch)) => format!("the merge base with {}", short(branch)),
            (None, None) => "the default branch".to_owned(),
        };
        let is_shallow = git::ask(root, &["rev-parse", "--is-shallow-repository"]).as_deref() == Some("true");
        bail!(
            "CI is set and this checkout lacks {lack}, so there is nothing to compare with; fetch it with \
             `git fetch {}origin '+refs/heads/*:refs/remotes/origin/*'` (in GitHub Actions, check out with \
             `fetch-depth: 0`), or name a commit with --base",
            if is_shallow { "--unshallow " } else { "" }
        )
    }

    fn merge_base(root: &Path, branch: &str) -> Option<Self> {
        let commit = git::ask(root, &["merge-base", "HEAD", branch])?;
        Some(Self { name: format!("the merge base with {}", short(branch)), commit: Some(commit) })
    }
}

impl fmt::Display for Base {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({:.12})", self.name, self.commit.as_deref().unwrap_or("no commit"))
    }
}

fn commit(root: &Path, revision: &str) -> Option<String> {
    git::ask(root, &["rev-parse", "--verify", "-q", "--end-of-options", &format!("{revision}^{{commit}}")])
}

/// A checkout made by CI often has the remote's branches but not its `HEAD`.
fn remote_default(root: &Path) -> Option<String> {
    let remotes = git::ask(root, &["remote"]).unwrap_or_default();
    let names = ["origin"].into_iter().chain(remotes.lines()).flat_map(|remote| {
        ["HEAD", "main", "master", "trunk"].map(|branch| format!("refs/remotes/{remote}/{branch}"))
    });
    first_that_exists(root, &names.collect::<Vec<_>>())
}

fn local_default(root: &Path) -> Option<String> {
    first_that_exists(root, &["main", "master", "trunk"].map(|branch| format!("refs/heads/{branch}")))
}

/// A symbolic name gives the branch that it points to.
fn first_that_exists(root: &Path, names: &[String]) -> Option<String> {
    let mut args = vec!["for-each-ref", "--format=%(refname) %(symref)"];
    args.extend(names.iter().map(String::as_str));
    let found = git::ask(root, &args)?;
    names.iter().find_map(|name| {
        let line = found.lines().find(|line| line.split(' ').next() == Some(name))?;
        line.split_whitespace().next_back().map(str::to_owned)
    })
}

fn short(branch: &str) -> &str {
    branch.trim_start_matches("refs/remotes/").trim_start_matches("refs/heads/")
}
