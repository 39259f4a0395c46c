//! The copies of files that all tasks share, each under the name that git would give its bytes.

use std::collections::HashSet;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::rules::content::{Blob, Content, Source, Stamp, without_layout};
use crate::sys::private;
use crate::sys::text::{hex, sha256};

/// A larger file is never held in memory whole, and has no hash of its words.
pub const SMALL: u64 = 1 << 20;
/// The one name of a copy that is being made, so that the next replaces what a kill left.
const INCOMING: &str = "incoming";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Sha1,
    Sha256,
}

/// Callers hold the project's lock while they add to it.
pub struct Objects(pub PathBuf);

impl Objects {
    pub fn path(&self, id: &str) -> PathBuf {
        self.0.join(id)
    }

    /// Copies what lies at `file`. One that vanishes meanwhile is simply absent.
    pub fn keep(&self, file: &Path, format: Format) -> Result<Content> {
        let (content, bytes) = read(file, format);
        let Content::Blob(blob) = &content else { return Ok(content) };
        let size = bytes
            .as_ref()
            .map_or_else(|| file.metadata().map_or(0, |found| found.len()), |bytes| bytes.len() as u64);
        if self.has(&blob.id, size) {
            return Ok(content);
        }
        if let Some(bytes) = bytes {
            return self.put(&blob.id, &bytes).map(|()| content);
        }
        // The file may change while it is copied, so it is the copy that gets named.
        let (Ok(mut original), incoming) = (std::fs::File::open(file), self.path(INCOMING)) else {
            return Ok(Content::Absent);
        };
        std::io::copy(&mut original, private::create(&incoming)?.file_mut())?;
        let Content::Blob(copy) = read(&incoming, format).0 else { return Ok(Content::Absent) };
        fs_err::rename(incoming, self.path(&copy.id))?;
        Ok(Content::Blob(Blob { mode: blob.mode, ..copy }))
    }

    /// The size tells a whole copy from one that a power cut left empty.
    pub fn has(&self, id: &str, size: u64) -> bool {
        self.path(id).metadata().is_ok_and(|found| found.len() == size)
    }

    pub fn put(&self, id: &str, bytes: &[u8]) -> Result<()> {
        private::create(&self.path(INCOMING))?.write_all(bytes)?;
        Ok(fs_err::rename(self.path(INCOMING), self.path(id))?)
    }

    /// Keeps something of mwa's own, such as a snapshot's list of files.
    pub fn add(&self, bytes: &[u8]) -> Result<String> {
        let id = sha256(bytes);
        if !self.has(&id, bytes.len() as u64) {
            self.put(&id, bytes)?;
        }
        Ok(id)
    }

    pub fn get(&self, id: &str) -> Option<Vec<u8>> {
        std::fs::read(self.path(id)).ok()
    }

    /// At most one byte more than [`SMALL`], which shows that there is more. `None` where there is no copy.
    pub fn beginning(&self, content: &Content) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        std::fs::File::open(self.path(&content.blob()?.id))
            .ok()?
            .take(SMALL + 1)
            .read_to_end(&mut bytes)
            .ok()?;
        Some(bytes)
    }

    /// Whether the copy is there, and still has the bytes that it is named after.
    pub fn is_sound(&self, blob: &Blob) -> bool {
        let format = if blob.id.len() == 64 { Format::Sha256 } else { Format::Sha1 };
        look_at(&self.path(&blob.id), format).blob().is_some_and(|copy| copy.id == blob.id)
    }

    pub fn drop_partial_copy(&self) {
        let _ = std::fs::remove_file(self.path(INCOMING));
    }

    pub fn keep_only(&self, ids: &HashSet<String>) {
        for entry in std::fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if !entry.file_name().to_str().is_some_and(|name| ids.contains(name)) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
}

/// What lies at `file`, with no copy made. A folder, a pipe or a socket is no file.
pub fn look_at(file: &Path, format: Format) -> Content {
    read(file, format).0
}

pub fn stamp(found: &std::fs::Metadata) -> Stamp {
    Stamp {
        size: found.len(),
        modified: found.mtime().wrapping_mul(1_000_000_000).wrapping_add(found.mtime_nsec()),
    }
}

pub fn blob_of(bytes: &[u8], mode: u32, format: Format) -> Blob {
    let id = name(bytes, bytes.len() as u64, format).unwrap_or_default();
    let is_text = bytes.len() as u64 <= SMALL && !bytes.contains(&0);
    Blob {
        id,
        mode,
        source: Source::Disk,
        words: is_text.then(|| hex(&Sha1::digest(without_layout(bytes))[..10])),
        written: None,
    }
}

fn read(file: &Path, format: Format) -> (Content, Option<Vec<u8>>) {
    let failed = |error: std::io::Error, stamp: Stamp| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory => (Content::Absent, None),
        _ => (Content::Unreadable(stamp), None),
    };
    let found = match file.symlink_metadata() {
        Ok(found) if found.is_file() || found.is_symlink() => found,
        Ok(_) => return (Content::Absent, None),
        Err(error) => return failed(error, Stamp::default()),
    };
    let read = if found.is_symlink() {
        std::fs::read_link(file).map(|target| target.into_os_string().into_encoded_bytes())
    } else if found.len() <= SMALL {
        std::fs::read(file)
    } else {
        return match std::fs::File::open(file)
            .and_then(|big| name(big.take(found.len()), found.len(), format))
        {
            Ok(id) => (
                Content::Blob(Blob {
                    id,
                    mode: found.mode(),
                    source: Source::Disk,
                    words: None,
                    written: None,
                }),
                None,
            ),
            Err(error) => failed(error, stamp(&found)),
        };
    };
    match read {
        Ok(bytes) => {
            let blob = Blob { written: Some(found.mtime()), ..blob_of(&bytes, found.mode(), format) };
            (Content::Blob(blob), Some(bytes))
        }
        Err(error) => failed(error, stamp(&found)),
    }
}

fn name(bytes: impl Read, size: u64, format: Format) -> std::io::Result<String> {
    fn with<D: Digest>(mut bytes: impl Read, size: u64) -> std::io::Result<String> {
        let (mut hasher, mut chunk) = (D::new(), vec![0; size.clamp(1, 1 << 16) as usize]);
        hasher.update(format!("blob {size}\0"));
        while let count @ 1.. = bytes.read(&mut chunk)? {
            hasher.update(&chunk[..count]);
        }
        Ok(hex(&hasher.finalize()))
    }
    match format {
        Format::Sha1 => with::<Sha1>(bytes, size),
        Format::Sha256 => with::<Sha256>(bytes, size),
    }
}
