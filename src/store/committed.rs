//! The one way to write mwa's files that get committed. It remembers what it wrote, so that the audit can
//! tell mwa's change from a worker's.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::project::Project;
use super::stored::{self, Stored};
use crate::sys::files;
use crate::sys::text::sha256;

/// The hash of each file as mwa last wrote it, by its project path.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Written {
    pub files: BTreeMap<String, String>,
}

impl Stored for Written {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str = stored::STATE_WAY_OUT;
}

impl Written {
    fn load(project: &Project) -> Result<Self> {
        Ok(stored::load(&project.state("written.json"))?.unwrap_or_default())
    }

    pub(super) fn save(&self, project: &Project) -> Result<()> {
        stored::save_privately(&project.state("written.json"), self)
    }
}

/// The caller holds the lock, and has masked any secret.
pub fn write(project: &Project, path: &Path, bytes: &[u8]) -> Result<()> {
    let mut written = Written::load(project)?;
    written.files.extend(project.tree.locate(path).map(|path| (path, sha256(bytes))));
    written.save(project)?;
    files::replace(path, bytes)
}

/// Whether this project path holds, byte for byte, what mwa last wrote there.
pub fn is_as_written(project: &Project, path: &str) -> Result<bool> {
    let Some(hash) = Written::load(project)?.files.remove(path) else { return Ok(false) };
    Ok(files::read_optional(&project.root().join(path))?.is_some_and(|bytes| sha256(&bytes) == hash))
}
