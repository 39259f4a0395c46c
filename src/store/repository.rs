//! A git repository of the project: its own, one inside it, or a private one where it has none.

use std::collections::BTreeSet;
use std::io::BufRead;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::project::Project;
use crate::rules::content::Content;
use crate::sys::paths::{folders_above, to_bytes, to_path, to_text};
use crate::sys::worktree::git_folder_of;
use crate::sys::{git, private};

pub struct Repository {
    /// Its place in the project: empty, or ending in `/`.
    pub prefix: String,
    pub folder: PathBuf,
    pub git_folder: PathBuf,
    pub is_private: bool,
}

/// A path on which two trees differ.
pub struct Difference {
    pub path: String,
    pub from: Content,
    pub to: Content,
}

impl Repository {
    /// `None` where there is none, except at the root.
    pub fn at(project: &Project, prefix: &str) -> Option<Self> {
        let folder = project.root().join(to_path(prefix));
        let own = git_folder_of(&folder);
        let is_private = own.is_none();
        let git_folder = own.or_else(|| prefix.is_empty().then(|| project.state("repository")))?;
        Some(Self { prefix: prefix.to_owned(), folder, git_folder, is_private })
    }

    /// An empty repository of mwa's own, with `folder` as its work tree.
    pub fn private(project: &Project, folder: PathBuf) -> Self {
        Self { prefix: String::new(), folder, git_folder: project.state("repository"), is_private: true }
    }

    /// Sorts project paths by the innermost repository that holds each.
    pub fn holding<'a>(
        project: &Project,
        paths: impl IntoIterator<Item = &'a String>,
    ) -> Vec<(Self, Vec<&'a str>)> {
        let (mut groups, mut plain) = (Vec::<(Self, Vec<&str>)>::new(), BTreeSet::new());
        for path in paths {
            for prefix in folders_above(path).rev().chain([""]) {
                if let Some((_, group)) = groups.iter_mut().find(|(known, _)| known.prefix == prefix) {
                    group.push(path);
                    break;
                } else if plain.insert(prefix)
                    && let Some(found) = Self::at(project, prefix)
                {
                    groups.push((found, vec![path]));
                    break;
                }
            }
        }
        groups
    }

    /// A private repository exists only once it is needed.
    pub fn prepare(&self) -> Result<()> {
        if self.is_private && !self.git_folder.join("HEAD").exists() {
            ["objects", "refs"]
                .iter()
                .try_for_each(|name| private::create_folder(&self.git_folder.join(name)))?;
            private::replace(&self.git_folder.join("HEAD"), b"ref: refs/heads/main\n")?;
        }
        Ok(())
    }

    pub fn git(&self) -> Command {
        let mut git = git::command(&self.folder);
        if self.is_private {
            git.env("GIT_DIR", &self.git_folder).env("GIT_WORK_TREE", &self.folder);
        }
        git
    }

    /// A project path as this repository names it.
    pub fn inner<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.prefix).unwrap_or(path)
    }

    /// The project path for a name that git printed.
    pub fn outer(&self, name: &[u8]) -> String {
        format!("{}{}", self.prefix, to_text(name))
    }

    /// For a command that reads names from stdin, each ended by a NUL.
    pub fn list(&self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<u8> {
        paths
            .into_iter()
            .flat_map(|path| to_bytes(self.inner(path.as_ref())).into_iter().chain([0]))
            .collect()
    }

    /// What all the work trees of a repository share.
    pub fn common_folder(&self) -> PathBuf {
        let named = std::fs::read_to_string(self.git_folder.join("commondir"));
        named.map_or(self.git_folder.clone(), |common| self.git_folder.join(common.trim_end()))
    }

    /// What git is in the middle of, if anything.
    pub fn unfinished(&self) -> Option<&'static str> {
        let marks = [
            ("MERGE_HEAD", "merge"),
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
        ];
        marks.into_iter().find(|(mark, _)| self.git_folder.join(mark).exists()).map(|(_, what)| what)
    }

    /// Between two commits or trees; `None` stands for the empty tree.
    pub fn differences(&self, from: Option<&str>, to: Option<&str>) -> Result<Vec<Difference>> {
        if from == to {
            return Ok(Vec::new());
        }
        let (from, to) = (self.or_empty(from)?, self.or_empty(to)?);
        self.raw_diff(self.git().args(["diff-tree", "-r", "-z", "--no-renames", &from, &to]))
    }

    pub fn or_empty(&self, tree: Option<&str>) -> Result<String> {
        match tree {
            Some(tree) => Ok(tree.to_owned()),
            None => git::line(self.git().args(["hash-object", "-t", "tree", "--stdin"])),
        }
    }

    /// Reads git's raw format: `:mode mode blob blob status`, then the path.
    pub fn raw_diff(&self, diff: &mut Command) -> Result<Vec<Difference>> {
        let output = git::output(diff)?;
        let records: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
        let differences = records.chunks_exact(2).filter_map(|record| {
            let fields: Vec<&str> = str::from_utf8(record[0]).ok()?.strip_prefix(':')?.split(' ').collect();
            let [old_mode, new_mode, old, new, ..] = fields[..] else { return None };
            let (from, to) = (Content::in_git(old_mode, old), Content::in_git(new_mode, new));
            (from != to).then(|| Difference { path: self.outer(record[1]), from, to })
        });
        Ok(differences.collect())
    }

    /// Gives paths these contents in the index that `git` uses.
    pub fn stage<'a>(
        &self,
        mut git: Command,
        entries: impl IntoIterator<Item = (&'a str, &'a Content)>,
    ) -> Result<()> {
        let mut entries: Vec<_> = entries.into_iter().collect();
        if entries.is_empty() {
            return Ok(());
        }
        // Removals come first, since a file may take the place of a folder.
        entries.sort_by_key(|(_, content)| !content.is_absent());
        let none = "0".repeat(self.or_empty(None)?.len());
        let lines = entries.into_iter().flat_map(|(path, content)| {
            let (mode, id) = content.blob().map_or((0, &none), |blob| (blob.git_mode(), &blob.id));
            [format!("{mode:o} {id}\t").into_bytes(), self.list([path])].concat()
        });
        git::feed(git.args(["update-index", "-z", "--index-info"]), &lines.collect::<Vec<u8>>()).map(drop)
    }

    /// Those of these paths that git changes as it reads or writes them, by a filter or their line endings.
    pub fn converted(&self, paths: &[&str]) -> Result<BTreeSet<String>> {
        self.prepare()?;
        if git::line(self.git().args(["config", "--bool", "core.autocrlf"]))
            .is_ok_and(|value| value == "true")
        {
            return Ok(paths.iter().map(|path| path.to_string()).collect());
        }
        let asked = ["check-attr", "-z", "--stdin", "filter", "ident", "working-tree-encoding", "eol"];
        let answer = git::feed(self.git().args(asked), &self.list(paths))?;
        let fields: Vec<&[u8]> = answer.split(|&byte| byte == 0).collect();
        let set = fields.chunks_exact(3).filter(|entry| !matches!(entry[2], b"unspecified" | b"unset"));
        Ok(set.map(|entry| self.outer(entry[0])).collect())
    }
}

/// Hands over the bytes of each of these objects that git has.
pub fn read_objects(
    mut git: Command,
    ids: &[&str],
    mut each: impl FnMut(&str, &[u8]) -> Result<()>,
) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let output = git::feed(git.args(["cat-file", "--batch"]), format!("{}\n", ids.join("\n")).as_bytes())?;
    let (mut rest, mut header) = (&output[..], String::new());
    while rest.read_line(&mut header)? > 0 {
        if let [id, "blob", size] = header.split_whitespace().collect::<Vec<_>>()[..] {
            let (bytes, after) =
                rest.split_at_checked(size.parse::<usize>()? + 1).context("git cut an object short")?;
            each(id, &bytes[..bytes.len() - 1])?;
            rest = after;
        }
        header.clear();
    }
    Ok(())
}

/// Whether only folders lie on the way to this project path, and no link or file.
pub fn is_reachable(root: &Path, path: &str) -> bool {
    let found = |folder: &str| root.join(to_path(folder.trim_end_matches('/'))).symlink_metadata().ok();
    folders_above(path).map_while(found).all(|found| found.is_dir())
}
