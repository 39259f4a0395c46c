//! What a copy of the project needs: its sources, its dependencies and its small ignored files, and no build output.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use crate::rules::caches::{CACHES, is_build_output};
use crate::store::Project;
use crate::store::repository::Repository;
use crate::sys::git;
use crate::sys::paths::{folders_above, to_path, to_text};

const DEPENDENCIES: &str = "node_modules bower_components vendor deps .venv venv .yarn .bundle Pods";
/// What tools keep inside a folder of dependencies about the project's own files.
const TOOL_CACHES: [&str; 4] = [".cache", ".vite", ".vite-temp", ".tmp"];
/// An ignored folder past either limit is left out. If the tests need it, the control run shows that.
const IGNORED_BYTES: u64 = 64 << 20;
const IGNORED_FILES: usize = 5000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Source,
    Dependency,
    Ignored,
    EmptyFolder,
}

pub struct Inventory<'a> {
    project: &'a Project,
    /// What git does not ignore, with the folders above it. No name ends in `/`.
    sources: BTreeSet<String>,
    items: Vec<(String, Kind)>,
}

impl<'a> Inventory<'a> {
    pub fn of(project: &'a Project) -> Result<Vec<(String, Kind)>> {
        let mut inventory = Self { project, sources: BTreeSet::new(), items: Vec::new() };
        inventory.add_folder("")?;
        Ok(inventory.items)
    }

    fn add_folder(&mut self, prefix: &str) -> Result<()> {
        if let Some(repository) = Repository::at(self.project, prefix) {
            self.add_sources(&repository)?;
        }
        let folder = self.project.root().join(to_path(prefix));
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let (place, kind) = (entry.path(), entry.file_type()?);
            let path = format!("{prefix}{}", to_text(entry.file_name().as_encoded_bytes()));
            if entry.file_name() == ".git" || path == ".mwa/state" {
                continue;
            }
            let is_source = self.sources.contains(&path);
            if kind.is_dir() && place.join("pyvenv.cfg").exists() || !is_source && holds_dependencies(&place)
            {
                let is_cache = |entry: &DirEntry| TOOL_CACHES.iter().any(|name| entry.file_name() == *name);
                let files =
                    walk(&path, WalkDir::new(&place), &place, |entry| entry.depth() > 1 || !is_cache(entry));
                self.items.extend(files.map(|(path, _)| (path, Kind::Dependency)));
            } else if kind.is_dir() && is_build_folder(&place) {
                continue;
            } else if !is_source {
                self.add_ignored(&path, &place);
            } else if kind.is_dir() {
                self.add_folder(&format!("{path}/"))?;
            } else if kind.is_file() || kind.is_symlink() {
                self.items.push((path, Kind::Source));
            }
        }
        Ok(())
    }

    fn add_sources(&mut self, repository: &Repository) -> Result<()> {
        repository.prepare()?;
        let mut list = repository.git();
        list.args(["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--exclude=/target"]);
        list.args(CACHES.split(' ').map(|name| format!("--exclude={name}")));
        for name in git::output(&mut list)?.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            let path = repository.outer(name);
            self.sources.extend(
                folders_above(&path).chain([&*path]).map(|path| path.trim_end_matches('/').to_owned()),
            );
        }
        Ok(())
    }

    /// Such as `.env`, a generated file, or an empty folder.
    fn add_ignored(&mut self, path: &str, place: &Path) {
        let is_wanted = |entry: &DirEntry| {
            let is_other_tree = entry.path().join(".git").exists();
            !is_build_output(&entry.file_name().to_string_lossy())
                && !is_build_folder(entry.path())
                && !is_other_tree
        };
        let files = walk(path, WalkDir::new(place).follow_root_links(false), place, is_wanted);
        let files: Vec<(String, u64)> = files.take(IGNORED_FILES + 1).collect();
        if files.len() <= IGNORED_FILES && files.iter().map(|(_, size)| size).sum::<u64>() <= IGNORED_BYTES {
            self.items.extend(files.into_iter().map(|(path, _)| (path, Kind::Ignored)));
        }
        if !place.is_symlink() && place.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            self.items.push((path.to_owned(), Kind::EmptyFolder));
        }
    }
}

fn holds_dependencies(place: &Path) -> bool {
    place.is_dir() && DEPENDENCIES.split(' ').any(|name| place.ends_with(name))
}

/// Cargo's or CMake's, under any name.
pub fn is_build_folder(place: &Path) -> bool {
    [".rustc_info.json", "CMakeCache.txt"].iter().any(|mark| place.join(mark).exists())
}

/// The files and links at or below `place`, with their sizes. `path` is its name in the project.
fn walk(
    path: &str,
    entries: WalkDir,
    place: &Path,
    is_wanted: impl FnMut(&DirEntry) -> bool,
) -> impl Iterator<Item = (String, u64)> {
    let is_followed = holds_dependencies(place);
    entries.into_iter().filter_entry(is_wanted).flatten().filter_map(move |entry| {
        let found = entry.metadata().ok().filter(|found| found.is_file() || found.is_symlink())?;
        match entry.path().strip_prefix(place).ok()?.as_os_str().as_encoded_bytes() {
            [] => (!is_followed).then(|| (path.to_owned(), found.len())),
            below => Some((format!("{path}/{}", to_text(below)), found.len())),
        }
    })
}
