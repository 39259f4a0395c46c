//! The snapshots of format 1: git trees, in one folder of objects for each task.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::rules::content::{Change, Content, Tracking};
use crate::store::objects::{self, Format};
use crate::store::project::Project;
use crate::store::repository::{Repository, read_objects};
use crate::sys::paths::to_path;
use crate::sys::{git, private};

pub type Tree = BTreeMap<String, Content>;

pub struct Trees<'a> {
    project: &'a Project,
    /// `None` outside git, and where the task's snapshots are gone.
    store: Option<(Repository, PathBuf)>,
    known: BTreeMap<String, Option<Tree>>,
}

impl<'a> Trees<'a> {
    pub fn new(project: &'a Project, old: &Path, name: &str) -> Result<Self> {
        let objects = old.join(format!("snapshots/{name}/objects"));
        let repository =
            Repository::at(project, "").filter(|repository| !repository.is_private && objects.exists());
        if let Some(repository) = &repository {
            // The project may have been moved.
            private::replace(
                &objects.join("info/alternates"),
                repository.common_folder().join("objects").as_os_str().as_encoded_bytes(),
            )?;
        }
        Ok(Self {
            project,
            store: repository.map(|repository| (repository, objects)),
            known: BTreeMap::new(),
        })
    }

    fn git(&self) -> Option<Command> {
        let (repository, objects) = self.store.as_ref()?;
        let mut git = repository.git();
        git.env("GIT_OBJECT_DIRECTORY", objects);
        Some(git)
    }

    /// The files of a snapshot, which was `{tree, head}`.
    pub fn of(&mut self, snapshot: &Value) -> Option<Tree> {
        self.named(snapshot["tree"].as_str()?)
    }

    pub fn named(&mut self, id: &str) -> Option<Tree> {
        if !self.known.contains_key(id) {
            let listing = git::output(self.git()?.args(["ls-tree", "-r", "-z", id])).ok();
            let entry = |entry: &str| {
                let (head, path) = entry.split_once('\t')?;
                let [mode, _, id] = head.split(' ').collect::<Vec<_>>()[..] else { return None };
                Some((path.to_owned(), Content::in_git(mode, id)))
            };
            self.known.insert(
                id.to_owned(),
                listing.map(|listing| {
                    crate::sys::paths::to_text(&listing).split('\0').filter_map(entry).collect()
                }),
            );
        }
        self.known[id].clone()
    }

    pub fn changes(&mut self, from: &Value, to: &Value) -> Result<Vec<Change>> {
        self.of(from).zip(self.of(to)).map_or(Ok(Vec::new()), |(from, to)| self.between(&from, &to))
    }

    pub fn between(&self, from: &Tree, to: &Tree) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for path in from
            .keys()
            .chain(to.keys())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter(|path| from.get(*path) != to.get(*path))
        {
            let content = |tree: &Tree| self.keep(path, tree.get(path).cloned().unwrap_or_default());
            let (before, after) = (content(from)?, content(to)?);
            let is = if before.is_absent() { Tracking::Untracked } else { Tracking::Modified };
            changes.extend((before != after).then(|| Change {
                path: path.clone(),
                before,
                after,
                was: Tracking::Clean,
                is,
                staged: None,
            }));
        }
        Ok(changes)
    }

    /// Copies a content into today's store. Where the file still has it, that is the file's own bytes, and
    /// not what a filter of git's made of them.
    pub fn keep(&self, path: &str, content: Content) -> Result<Content> {
        let (Some(blob), Some(mut git)) = (content.blob(), self.git()) else { return Ok(content) };
        let (file, store) = (self.project.root().join(to_path(path)), self.project.objects());
        let format = if blob.id.len() == 64 { Format::Sha256 } else { Format::Sha1 };
        let found = objects::look_at(&file, format);
        let is_filtered = |git: &mut Command| {
            git::line(git.args(["hash-object", "--"]).arg(&file)).is_ok_and(|id| id == blob.id)
        };
        if found == content
            || (found.blob().is_some_and(|found| found.git_mode() == blob.git_mode())
                && is_filtered(&mut git))
        {
            return store.keep(&file, format);
        }
        self.git().map_or(Ok(()), |git| read_objects(git, &[&blob.id], |id, bytes| store.put(id, bytes)))?;
        Ok(content)
    }
}
