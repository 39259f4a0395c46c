//! A private copy of the project, in which some paths hold other contents.
//!
//! It lies in the folder for temporary files. Inside the project or its git folder, tools that search upwards
//! would find the real repository, workspace and `node_modules`, and Jest would find no test.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::inventory::{Inventory, Kind};
use super::relocate::{Relocation, holds_places};
use crate::rules::content::{Content, Stamp};
use crate::store::Project;
use crate::store::objects::{SMALL, stamp};
use crate::store::repository::{Repository, is_reachable};
use crate::store::restore::{self, Reversal};
use crate::sys::files::{self, Lock};
use crate::sys::paths::{to_path, to_text};
use crate::sys::worktree::resolve;
use crate::sys::{private, process};

const PREFIX: &str = "mwa-copy-";
/// The folder for temporary files is often held in memory.
const MAX_BYTES: u64 = 2 << 30;

#[derive(Clone, PartialEq, Eq)]
pub struct File {
    pub bytes: Vec<u8>,
    /// As git has it.
    pub mode: u32,
}

/// What these paths hold instead of what the project has. `None` is no file.
pub type Overlay = BTreeMap<String, Option<File>>;

/// Reads contents from the store, and leaves out those that it lacks. The caller holds the lock.
pub fn load<'a>(
    project: &Project,
    contents: impl Iterator<Item = (&'a String, &'a Content)>,
) -> Result<Overlay> {
    let reversal = |(path, wanted): (&String, &Content)| Reversal {
        path: path.clone(),
        wanted: wanted.clone(),
        found: Content::Absent,
    };
    let mut reversals = contents.map(reversal).collect();
    restore::prepare(project, &mut reversals)?;
    let read = |Reversal { path, wanted, .. }| match wanted.blob() {
        Some(blob) => {
            Some((path, Some(File { bytes: project.objects().get(&blob.id)?, mode: blob.git_mode() })))
        }
        None => Some((path, None)),
    };
    Ok(reversals.into_iter().filter_map(read).collect())
}

/// It goes when this is dropped. After a kill, the next one removes it.
pub struct PrivateCopy {
    pub places: Relocation,
    folder: PathBuf,
    _in_use: Lock,
    items: Vec<(String, Kind)>,
    /// The files that came from the project, as they were left.
    placed: HashMap<PathBuf, Stamp>,
    /// These get a new time whenever they are written, since build tools go by it.
    overlaid: BTreeSet<String>,
}

impl PrivateCopy {
    pub fn new(project: &Project) -> Result<Self> {
        let outside = [std::env::temp_dir(), "/tmp".into()].map(|folder| resolve(&folder));
        let parent = outside.iter().find(|folder| !folder.starts_with(project.root()));
        let parent = parent.context("the folder for temporary files lies inside the project")?;
        let items = Inventory::of(project)?;
        // Another run may take a new folder for a leftover, until it is locked.
        let claim = || {
            let folder = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(parent)?
                .keep();
            let lock = files::lock(&folder)?;
            anyhow::Ok((lock, fs_err::canonicalize(folder)?))
        };
        remove_leftovers(parent);
        let (_in_use, folder) = claim().or_else(|_| claim())?;
        let to = folder.join(project.root().file_name().unwrap_or("project".as_ref()));
        let places = Relocation { from: project.root().to_owned(), to };
        Ok(Self { places, folder, _in_use, items, placed: HashMap::new(), overlaid: BTreeSet::new() })
    }

    /// Makes it the project with `overlay`, and takes away what an earlier run has left or changed.
    pub fn arrange(&mut self, overlay: &Overlay, limit: Duration) -> Result<()> {
        let (root, start) = (self.places.to.clone(), Instant::now());
        self.overlaid.extend(overlay.keys().cloned());
        overlay.keys().for_each(|path| _ = self.placed.remove(&root.join(to_path(path))));
        let (mut intact, mut copied) = (HashSet::new(), 0);
        private::create_folder(&root)?;
        self.clear(&root, &mut intact)?;
        if self.places.from.join(".git").exists() {
            // An empty one, so that git and what asks it take the copy for the root.
            Repository {
                prefix: String::new(),
                folder: root.clone(),
                git_folder: root.join(".git"),
                is_private: true,
            }
            .prepare()?;
        }
        for (path, kind) in self.items.iter().filter(|(path, _)| !overlay.contains_key(path)) {
            let to = root.join(to_path(path));
            if *kind == Kind::EmptyFolder {
                private::create_folder(&to)?;
            } else if !intact.contains(&to) {
                copied += self.place(path, *kind, &to)?;
                self.placed.extend(to.symlink_metadata().ok().map(|found| (to, stamp(&found))));
            }
            ensure!(copied <= MAX_BYTES, "the project is past the limit of 2 GiB for a copy");
            ensure!(
                start.elapsed() < limit && !process::interrupted(),
                "copying the project ran out of time"
            );
        }
        overlay
            .iter()
            .filter_map(|(path, file)| Some((path, file.as_ref()?)))
            .try_for_each(|(path, file)| self.write(path, file))
    }

    /// Only cargo's own folder stays, which spares it from building every dependency again.
    fn clear(&self, folder: &Path, intact: &mut HashSet<PathBuf>) -> Result<()> {
        fs_err::set_permissions(folder, Permissions::from_mode(0o700))?;
        for entry in fs_err::read_dir(folder)? {
            let (place, found) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
            if found.is_dir() {
                if !place.join(".rustc_info.json").exists() {
                    self.clear(&place, intact)?;
                    let _ = std::fs::remove_dir(place);
                }
            } else if self.placed.get(&place) == Some(&stamp(&found)) {
                intact.insert(place);
            } else {
                fs_err::remove_file(place)?;
            }
        }
        Ok(())
    }

    /// Returns the bytes that it took. A file that is gone or cannot be read is left out.
    fn place(&self, path: &str, kind: Kind, to: &Path) -> Result<u64> {
        let from = self.places.from.join(to_path(path));
        if let Ok(target) = from.read_link() {
            return self.link(path, &target).map(|()| 0);
        }
        let Ok(mut original) = std::fs::File::open(&from) else { return Ok(0) };
        let found = original.metadata()?;
        if kind == Kind::Dependency && found.len() > SMALL && is_compiled(path, found.mode()) {
            to.parent().map_or(Ok(()), private::create_folder)?;
            if std::fs::hard_link(&from, to).is_ok() {
                return Ok(0);
            }
        }
        ensure!(found.len() <= MAX_BYTES, "{path} is past the limit of 2 GiB for a copy");
        let mut copy = private::create(to)?;
        if kind != Kind::Source && found.len() <= SMALL && holds_places(path) {
            let bytes = fs_err::read(&from)?;
            copy.write_all(&if bytes.contains(&0) { bytes } else { self.places.text(&bytes) })?;
        } else {
            std::io::copy(&mut original, copy.file_mut())?;
        }
        copy.set_permissions(Permissions::from_mode(found.mode() & 0o700))?;
        if !self.overlaid.contains(path) {
            copy.file().set_modified(found.modified()?)?;
        }
        Ok(found.len())
    }

    fn write(&self, path: &str, file: &File) -> Result<()> {
        ensure!(is_reachable(&self.places.to, path), "a link or a file is in the way of {path}");
        if file.mode == 0o120_000 {
            return self.link(path, &to_path(&to_text(&file.bytes)));
        }
        let mut copy = private::create(&self.places.to.join(to_path(path)))?;
        copy.write_all(&file.bytes)?;
        Ok(copy.set_permissions(Permissions::from_mode(file.mode & 0o700))?)
    }

    fn link(&self, path: &str, target: &Path) -> Result<()> {
        let to = self.places.to.join(to_path(path));
        to.parent().map_or(Ok(()), private::create_folder)?;
        Ok(symlink(self.places.link(&to_path(path), target), to)?)
    }
}

impl Drop for PrivateCopy {
    fn drop(&mut self) {
        remove(&self.folder);
    }
}

/// Programs and libraries are most of a dependency's size, and nothing writes to them in place.
fn is_compiled(path: &str, mode: u32) -> bool {
    let mut endings = path.rsplit('/').next().unwrap_or_default().split('.').skip(1);
    mode & 0o100 != 0 || endings.any(|ending| ["so", "dylib", "node", "a", "wasm"].contains(&ending))
}

fn remove_leftovers(parent: &Path) {
    let is_mine =
        |found: std::fs::Metadata| found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
    for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(is_mine)
            && let Ok(Some(_unused)) = files::try_lock(&entry.path())
        {
            remove(&entry.path());
        }
    }
}

fn remove(folder: &Path) {
    // Go makes the folders of its modules read-only.
    if std::fs::remove_dir_all(folder).is_err() {
        for entry in
            walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_dir())
        {
            let _ = std::fs::set_permissions(entry.path(), Permissions::from_mode(0o700));
        }
        let _ = std::fs::remove_dir_all(folder);
    }
}
