//! What a commit would hold, worked out on a copy of the index.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::objects::{Format, blob_of};
use super::project::{Project, Scratch};
use super::repository::{Difference, Repository, read_objects};
use crate::rules::content::Content;
use crate::sys::{git, private};

/// The user's index and objects are only read. The caller holds the lock.
pub struct Staging<'a> {
    repository: &'a Repository,
    scratch: Scratch,
    head: String,
}

impl<'a> Staging<'a> {
    pub fn of_index(project: &Project, repository: &'a Repository) -> Result<Self> {
        let scratch = project.scratch("staging")?;
        let objects = repository.common_folder().join("objects");
        private::replace(
            &scratch.path().join("objects/info/alternates"),
            objects.as_os_str().as_encoded_bytes(),
        )?;
        let (index, copy) = (repository.git_folder.join("index"), scratch.path().join("index"));
        if let Ok(found) = index.metadata() {
            fs_err::copy(index, &copy)?;
            // With a newer time, git would miss a same-size edit made in the second of the last `git add`.
            std::fs::File::open(copy)?.set_modified(found.modified()?)?;
        }
        let head = repository.or_empty(git::head(&repository.folder).as_deref())?;
        Ok(Self { repository, scratch, head })
    }

    /// Leaves out what is staged, as `git commit PATH` does.
    pub fn reset(&self) -> Result<()> {
        git::output(self.git(&self.repository.folder).args(["read-tree", "--reset", &self.head])).map(drop)
    }

    /// An add that fails here fails for the real commit too.
    pub fn add(&self, folder: &Path, arguments: &[String]) {
        let _ = self.git(folder).args(["add", "--sparse"]).args(arguments).output();
    }

    pub fn differences(&self) -> Result<Vec<Difference>> {
        let mut diff = self.git(&self.repository.folder);
        self.repository.raw_diff(diff.args(["diff-index", "--cached", "-z", "--no-renames", &self.head]))
    }

    /// The paths whose staged version is not what adding the file would give.
    pub fn edited_further(&self) -> Result<BTreeSet<String>> {
        let names = git::output(self.git(&self.repository.folder).args([
            "diff",
            "--name-only",
            "-z",
            "--no-renames",
            "--ignore-submodules",
        ]))?;
        Ok(names.split(|&byte| byte == 0).map(|name| self.repository.outer(name)).collect())
    }

    /// Adds to each staged content the hash of its words.
    pub fn read_words(&self, differences: &mut [&mut Difference]) -> Result<()> {
        let ids: Vec<&str> = differences.iter().filter_map(|it| Some(it.to.blob()?.id.as_str())).collect();
        let mut words = BTreeMap::new();
        read_objects(self.git(&self.repository.folder), &ids, |id, bytes| {
            words.insert(id.to_owned(), blob_of(bytes, 0, Format::Sha1).words);
            Ok(())
        })?;
        for difference in differences {
            if let Content::Blob(blob) = &mut difference.to {
                blob.words = words.get(&blob.id).cloned().flatten();
            }
        }
        Ok(())
    }

    fn git(&self, folder: &Path) -> Command {
        let mut git = git::command(folder);
        git.env("GIT_INDEX_FILE", self.scratch.path().join("index"))
            .env("GIT_OBJECT_DIRECTORY", self.scratch.path().join("objects"));
        let settings = [
            "core.looseCompression=0",
            "core.splitIndex=false",
            "core.hooksPath=/dev/null",
            "core.safecrlf=false",
            "core.fsync=none",
        ];
        git.args(settings.iter().flat_map(|setting| ["-c", setting]));
        git
    }
}
