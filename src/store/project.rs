//! Where a project's files and mwa's state lie.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::objects::Objects;
use crate::sys::files::{self, Lock};
use crate::sys::private;
use crate::sys::worktree::Worktree;

/// In `.mwa/state/`, it says that the state lies there, and in which format.
const MARK: &str = "format";

/// Finding a project creates nothing in it.
#[derive(Clone, Debug)]
pub struct Project {
    pub tree: Worktree,
    /// `feature_list` in `mwa.toml`, relative to the root.
    pub feature_list: Option<String>,
}

/// An empty private folder, which goes when this is dropped. After a kill, its next user clears it.
pub struct Scratch(PathBuf);

impl Project {
    pub fn around(folder: &Path) -> Self {
        Self { tree: Worktree::around(folder), feature_list: None }
    }

    pub fn here() -> Result<Self> {
        Ok(Self::around(&std::env::current_dir().context("cannot find the current folder")?))
    }

    pub fn root(&self) -> &Path {
        &self.tree.root
    }

    /// A file in `.mwa/`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.root().join(".mwa").join(name)
    }

    /// A file of mwa's state. That lies under the git folder, where neither `git clean` nor a search of the
    /// project reaches it; or in `.mwa/state/`, where there is no git folder or a sandbox keeps it read-only.
    pub fn state(&self, name: &str) -> PathBuf {
        self.state_under_git().unwrap_or_else(|| self.file("state")).join(name)
    }

    pub fn is_state_in_sight(&self) -> bool {
        self.state_under_git().is_none()
    }

    fn state_under_git(&self) -> Option<PathBuf> {
        let folder = self.tree.git_folder.as_ref()?.join("mwa");
        (!self.file("state").join(MARK).exists()).then_some(folder)
    }

    /// Makes sure that the state can be written, and returns its folder.
    pub fn create_state(&self) -> Result<PathBuf> {
        let under_git = self.state_under_git();
        if let Some(folder) = &under_git
            && can_write_in(folder)?
        {
            return Ok(folder.clone());
        }
        let folder = self.ignored_folder("state")?;
        if !folder.join(MARK).exists() {
            under_git.map_or(Ok(()), |old| copy_folder(&old, &folder))?;
            private::append(&folder.join(MARK), b"2\n")?;
        }
        Ok(folder)
    }

    /// Where undone work is saved: under the git folder whenever that can be written.
    pub fn undone_folder(&self) -> Result<PathBuf> {
        match self.tree.git_folder.as_ref().map(|folder| folder.join("mwa")) {
            Some(folder) if can_write_in(&folder)? => Ok(folder.join("undone")),
            _ => Ok(self.state("undone")),
        }
    }

    /// Creates a private folder in `.mwa/` that ignores itself in git.
    pub fn ignored_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.file(name);
        let ignore = folder.join(".gitignore");
        if !ignore.metadata().is_ok_and(|found| found.len() > 0) {
            files::create_folder(&self.file(""))?;
            private::append(&ignore, b"*\n")?;
        }
        Ok(folder)
    }

    pub fn objects(&self) -> Objects {
        Objects(self.state("objects"))
    }

    /// The caller holds the lock, or has a name that nobody else uses.
    pub fn scratch(&self, name: &str) -> Result<Scratch> {
        let folder = self.state("scratch").join(name);
        let _ = std::fs::remove_dir_all(&folder);
        private::create_folder(&folder).map(|()| Scratch(folder))
    }

    /// Held for every change to what is stored, and never while a project's command runs.
    pub fn lock(&self) -> Result<Lock> {
        files::lock(&self.create_state()?)
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// Only trying tells: a sandbox does not show in a folder's mode.
fn can_write_in(folder: &Path) -> Result<bool> {
    let Err(error) = private::append(&folder.join("writable"), b"") else { return Ok(true) };
    match error.chain().find_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind) {
        Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => Ok(false),
        _ => Err(error),
    }
}

pub(super) fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let mut copy = private::create(&to.join(entry.path().strip_prefix(from)?))?;
        std::io::copy(&mut fs_err::File::open(entry.path())?, &mut copy)?;
    }
    Ok(())
}
