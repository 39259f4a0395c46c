//! The list is frozen: between two of its versions, only `passes` may change and features be appended.

use std::fmt;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::list::List;
use crate::features::evidence::Evidence;
use crate::rules::bounds::FEATURE_LIST;
use crate::store::Project;
use crate::sys::git;
use crate::sys::text::one_line;

#[derive(Debug, Serialize)]
pub struct Breach {
    pub feature: usize,
    pub problem: String,
}

impl fmt::Display for Breach {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "feature {} {}", self.feature, self.problem)
    }
}

pub fn breaches(before: &List, after: &List, evidence: &Evidence) -> Result<Vec<Breach>> {
    let mut found = Vec::new();
    for number in 1..=before.features.len().max(after.features.len()) {
        let mut breach = |problem: String| found.push(Breach { feature: number, problem });
        let old = before.features.get(number - 1);
        let Some(new) = after.features.get(number - 1) else {
            breach("was removed".into());
            continue;
        };
        if let Some(old) = old {
            let (was, is) = (before.frozen_part(old)?, after.frozen_part(new)?);
            if let Some(key) = was.keys().chain(is.keys()).find(|key| was.get(*key) != is.get(*key)) {
                breach(format!("was reworded or moved: `{}` changed", one_line(key, 40)));
                continue;
            }
        }
        if new.passes && !old.is_some_and(|old| old.passes) && evidence.of(new).is_none() {
            breach("was marked as passing with no evidence".into());
        }
    }
    Ok(found)
}

/// The version of the list that `mwa features check` compares with.
#[derive(Serialize)]
pub struct Base {
    pub name: String,
    /// `None` before the first commit.
    pub commit: Option<String>,
}

impl Base {
    pub fn find(project: &Project, revision: Option<&str>) -> Result<Self> {
        let root = project.root();
        ensure!(
            project.tree.in_git,
            "{} is not in git, so the list has no earlier version; run `git init`",
            root.display()
        );
        let commit = |revision: &str| {
            git::ask(
                root,
                &["rev-parse", "--verify", "-q", "--end-of-options", &format!("{revision}^{{commit}}")],
            )
        };
        if let Some(revision) = revision {
            let name = one_line(revision, 200);
            let commit = commit(revision).with_context(|| {
                format!("git knows no commit `{name}`; check the name, or fetch it first")
            })?;
            return Ok(Self { name, commit: Some(commit) });
        }
        let remotes = git::ask(root, &["remote"]).unwrap_or_default();
        // A checkout made by CI often has the remote's branches but not its HEAD.
        let mut defaults = ["origin"].into_iter().chain(remotes.lines()).flat_map(|remote| {
            ["HEAD", "main", "master"].map(|branch| format!("refs/remotes/{remote}/{branch}"))
        });
        let merge_base = defaults.find_map(|branch| {
            let commit = git::ask(root, &["merge-base", "HEAD", &branch])?;
            let branch = git::ask(root, &["rev-parse", "--abbrev-ref", &branch])?;
            Some(Self { name: format!("the merge base with {branch}"), commit: Some(commit) })
        });
        Ok(merge_base.unwrap_or_else(|| Self { name: "HEAD".into(), commit: commit("HEAD") }))
    }

    pub fn list(&self, project: &Project) -> Result<Option<List>> {
        let Some(commit) = &self.commit else { return Ok(None) };
        // Of a symlink, git stores only where it leads.
        let path = project.tree.locate(&List::path(project)).unwrap_or(FEATURE_LIST.into());
        let name = format!("{commit}:{path}");
        let Some(blob) = git::ask(project.root(), &["rev-parse", "--verify", "-q", &name]) else {
            return Ok(None);
        };
        let bytes = git::output(git::command(project.root()).args(["cat-file", "blob", &blob]))?;
        List::parse(&bytes, &name)
            .map(Some)
            .context("the base's list is malformed; choose another with --base")
    }
}

impl fmt::Display for Base {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({:.12})", self.name, self.commit.as_deref().unwrap_or("no commit"))
    }
}
