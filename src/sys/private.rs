//! The one way to write what only its owner may read: state, copies, patches and logs.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result};
use fs_err::os::unix::fs::OpenOptionsExt;
use fs_err::{File, OpenOptions};

use super::files::Staged;

pub fn create_folder(path: &Path) -> Result<()> {
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create the folder {}", path.display()))
}

/// An empty file, in a folder that is created if need be.
pub fn create(path: &Path) -> Result<File> {
    open(path, OpenOptions::new().write(true).truncate(true))
}

/// One write, so that the lines of two processes do not mix.
pub fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    Ok(open(path, OpenOptions::new().append(true))?.write_all(bytes)?)
}

/// Replaces the file in one step. The caller holds a lock, as for [`Staged`].
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let temporary = Staged::temporary_for(path);
    create(&temporary)?.write_all(bytes)?;
    Ok(fs_err::rename(temporary, path)?)
}

fn open(path: &Path, options: &mut OpenOptions) -> Result<File> {
    options.create(true).mode(0o600).open(path).or_else(|_| {
        path.parent().map_or(Ok(()), create_folder)?;
        Ok(options.open(path)?)
    })
}
