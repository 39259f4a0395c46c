//! Writing a snapshot's files back into the work tree.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Change, Content, Snapshot, Store, for_paths};
use crate::sys::{files, text};

impl Store {
    /// Copies into `folder` each file that git converts as it reads it, by a filter or its line endings,
    /// so that no patch holds all of it. Returns their names. The last snapshot must be current.
    pub fn copy_converted(&self, changes: &[Change], folder: &Path) -> Result<Vec<String>> {
        let present: Vec<Change> =
            changes.iter().filter(|change| file_mode(&change.after).is_some()).cloned().collect();
        let raw =
            text::lossy(&for_paths(|| self.git(&self.root), &["hash-object", "--no-filters"], &present)?);
        let mut copied = Vec::new();
        for (change, blob) in present.into_iter().zip(raw.lines()) {
            if change.after.is_some_and(|content| !content.ends_with(blob)) {
                let copy = folder.join(&change.exact);
                files::create_folder(copy.parent().unwrap_or(folder))?;
                fs::copy(self.root.join(&change.exact), &copy)
                    .with_context(|| format!("cannot write {}", copy.display()))?;
                files::sync(&copy)?;
                copied.push(change.path);
            }
        }
        Ok(copied)
    }

    /// Gives these files the content that they have in `source`. The last snapshot must be current.
    /// Returns those that it left alone, because git would have destroyed something else in their place.
    pub fn restore(&self, source: &Snapshot, changes: &[Change]) -> Result<Vec<Change>> {
        let restore = |changes: &[Change]| {
            for_paths(|| self.git(&self.root), &["restore", "--worktree", "--source", &source.tree], changes)
        };
        let (deleted, present): (Vec<Change>, Vec<Change>) =
            changes.iter().cloned().partition(|change| change.after.is_none());
        // New files go first, to make room; by name, since git would take a file's name for a folder's too.
        let (new, modified): (Vec<Change>, Vec<Change>) =
            present.into_iter().partition(|change| change.before.is_none());
        new.iter().try_for_each(|change| self.delete(Path::new(&change.exact)))?;
        let (free, taken): (Vec<Change>, Vec<Change>) =
            deleted.into_iter().partition(|change| self.is_free(Path::new(&change.exact)));
        // Git knows only whether a file is executable, and would make a private one readable.
        let modes = modified
            .iter()
            .filter(|change| {
                file_mode(&change.after).is_some_and(|mode| file_mode(&change.before) == Some(mode))
            })
            .map(|change| self.root.join(&change.exact));
        let modes: Vec<_> =
            modes.filter_map(|path| Some((path.metadata().ok()?.permissions(), path))).collect();
        let restored = restore(&[modified, free].concat());
        self.rest();
        for (mode, path) in modes {
            let _ = fs::set_permissions(path, mode);
        }
        restored.map(|_| taken)
    }

    /// Removes a file, and the folders that this leaves empty.
    fn delete(&self, path: &Path) -> Result<()> {
        fs::remove_file(self.root.join(path)).with_context(|| format!("cannot remove {}", path.display()))?;
        let _ = folders_above(path).try_for_each(|folder| fs::remove_dir(self.root.join(folder)));
        Ok(())
    }

    /// Whether nothing lies at this path, and nothing but folders on the way to it.
    fn is_free(&self, path: &Path) -> bool {
        let found = |path: &Path| self.root.join(path).symlink_metadata().ok();
        found(path).is_none() && folders_above(path).filter_map(found).all(|found| found.is_dir())
    }
}

/// `None` for a link, a repository, or no file.
fn file_mode(content: &Content) -> Option<&str> {
    content.as_deref()?.split(' ').next().filter(|mode| mode.starts_with("100"))
}

fn folders_above(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty())
}
