//! Writes that a kill cannot tear, and locks.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::worktree::resolve;

/// Ends the name of a file that is being written, which a kill can leave behind.
pub const STAGED_SUFFIX: &str = ".mwa-new";

/// The file's bytes, or `None` when there is no such file.
pub fn read_optional(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create the folder {}", path.display()))
}

/// New content that waits beside its file. Dropped without [`Staged::commit`], it leaves no trace.
pub struct Staged {
    temporary: PathBuf,
    target: PathBuf,
}

impl Staged {
    /// A symlink stays a link and the file keeps its mode. The caller holds a lock: the temporary name
    /// is fixed, so that the next run replaces what a killed one left.
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self> {
        let target = resolve(path);
        let staged = Self { temporary: Self::temporary_for(&target), target };
        let write = || -> std::io::Result<()> {
            let _ = fs::remove_file(&staged.temporary);
            let mut file = File::create_new(&staged.temporary)?;
            if let Ok(old) = fs::metadata(&staged.target) {
                file.set_permissions(old.permissions())?;
            }
            // Otherwise a power cut just after the rename could leave the file empty.
            file.write_all(bytes).and_then(|()| file.sync_all())
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(staged)
    }

    pub fn temporary_for(target: &Path) -> PathBuf {
        target.with_file_name(format!(
            ".{}{STAGED_SUFFIX}",
            target.file_name().unwrap_or_default().to_string_lossy()
        ))
    }

    pub fn commit(self) -> Result<()> {
        fs::rename(&self.temporary, &self.target)
            .with_context(|| format!("cannot write {}", self.target.display()))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
    }
}

/// Replaces a person's file in one step, creating its folder if need be.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    if let Some(folder) = path.parent() {
        create_folder(folder)?;
    }
    Staged::new(path, bytes)?.commit()
}

/// Waits until the file is on the disk: for a copy that a power cut must not lose with its original.
pub fn sync(path: &Path) -> Result<()> {
    File::open(path)
        .and_then(|file| file.sync_all())
        .with_context(|| format!("cannot write {}", path.display()))
}

/// One write, so that the lines of two processes do not mix.
pub fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    let file = OpenOptions::new().append(true).create(true).open(path);
    file.and_then(|mut file| file.write_all(bytes))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Held until it is dropped or the process dies. It is not re-entrant.
pub struct Lock(#[expect(dead_code, reason = "closing it releases the lock")] File);

/// Waits for the lock on an existing folder, which leaves no lock file behind.
pub fn lock(folder: &Path) -> Result<Lock> {
    let locked = File::open(folder).and_then(|file| file.lock().map(|()| Lock(file)));
    locked.with_context(|| format!("cannot lock {}", folder.display()))
}

/// As [`lock`], but `None` at once where another process holds it.
pub fn try_lock(folder: &Path) -> Result<Option<Lock>> {
    let locked = File::open(folder).and_then(|file| match file.try_lock() {
        Ok(()) => Ok(Some(Lock(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    });
    locked.with_context(|| format!("cannot lock {}", folder.display()))
}
