//! A folder that mwa writes into, and what is found there. Nothing here writes.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::source::Layout;
use crate::source::formatters::BIOME_CONFIG;
use crate::sys::files::{self, Staged};
use crate::sys::text;

#[derive(Clone)]
pub struct Destination {
    /// Absolute.
    pub folder: PathBuf,
    /// The home or project folder, which mwa locks and never removes.
    pub anchor: PathBuf,
    pub layout: &'static Layout,
}

#[derive(Clone, PartialEq)]
pub struct Found {
    pub bytes: Vec<u8>,
    pub permissions: Permissions,
}

impl Found {
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = files::read_optional(path)? else { return Ok(None) };
        let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Some(Self { bytes, permissions: metadata.permissions() }))
    }
}

impl Destination {
    /// Held from the planning of a change to its end.
    pub fn lock(&self) -> Result<files::Lock> {
        files::lock(self.anchor.ancestors().find(|folder| folder.is_dir()).unwrap_or(&self.anchor))
    }

    /// What people call the destination: its folder, or the file if there is only a section.
    pub fn place(&self) -> PathBuf {
        self.layout.section.map_or(self.folder.clone(), |file| self.folder.join(file))
    }

    pub fn record(&self) -> PathBuf {
        self.state().join("install.json")
    }

    pub fn state(&self) -> PathBuf {
        self.folder.join(self.layout.state)
    }

    pub fn backup_folder(&self) -> PathBuf {
        self.state().join("backups")
    }

    pub fn backups(&self) -> Vec<PathBuf> {
        let folder = self.backup_folder();
        names_in(&folder).filter(|name| name.ends_with(".bak")).map(|name| folder.join(name)).collect()
    }

    /// The first backup name that is free or holds just this already, and what it holds. The name of an
    /// `original` is never free: a clone lacks that backup, and must not take a later one for it.
    pub(super) fn backup_for(
        &self,
        path: &str,
        bytes: &[u8],
        original: Option<&str>,
    ) -> Result<(String, Option<Found>)> {
        let mut number = 1;
        loop {
            let name = format!("{}.{number}.bak", split(path).1);
            let backup = self.backup_folder().join(&name);
            if backup.symlink_metadata().is_err() && original != Some(&name) {
                return Ok((name, None));
            } else if let Some(found) = Found::read(&backup)?.filter(|found| found.bytes == bytes) {
                return Ok((name, Some(found)));
            }
            number += 1;
        }
    }

    /// Makes the folder of backups ignore itself.
    pub(super) fn backup_ignore_file(&self) -> PathBuf {
        self.backup_folder().join(".gitignore")
    }

    /// The folders whose files have front matter.
    pub fn agent_folders(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.layout.files.iter().filter(|pattern| pattern.ends_with(".md"));
        files.map(|pattern| self.folder.join(split(pattern).0)).filter(|folder| *folder != self.state())
    }

    /// What keeps Biome's formatter off an install's agent files and record.
    pub fn biome_configs(&self) -> Vec<PathBuf> {
        self.agent_folders().chain([self.state()]).map(|folder| folder.join(BIOME_CONFIG.0)).collect()
    }

    pub fn is_section(&self, path: &str) -> bool {
        self.layout.section == Some(path)
    }

    pub(super) fn covers(&self, path: &str) -> bool {
        let (folder, name) = split(path);
        self.patterns().any(|(parent, pattern)| parent == folder && matches(pattern, name))
    }

    /// The existing files that mwa could have written, of those that are not `wanted`.
    pub(super) fn candidates(&self, wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        for (parent, pattern) in self.patterns() {
            let names = names_in(&self.folder.join(parent)).filter(|name| matches(pattern, name));
            paths.extend(names.map(|name| if parent.is_empty() { name } else { format!("{parent}/{name}") }));
        }
        paths.retain(|path| !wanted(path));
        // Someone else's file that cannot be read must not stop an install.
        paths.retain(|path| {
            let found = fs::metadata(self.folder.join(path));
            let fits = |found: fs::Metadata| found.is_file() && found.len() <= text::LIMIT as u64;
            self.is_section(path) || found.is_ok_and(fits) && fs::File::open(self.folder.join(path)).is_ok()
        });
        paths
    }

    /// Staged files that a killed run left.
    pub(super) fn leftovers(&self) -> Vec<PathBuf> {
        let generated = self.patterns().map(|(parent, pattern)| self.folder.join(parent).join(pattern));
        let mut paths = Vec::new();
        let own = [self.record(), self.backup_ignore_file(), self.backup_folder().join("*.bak")];
        for pattern in generated.chain(own).chain(self.biome_configs()) {
            let pattern = Staged::temporary_for(&pattern);
            let (Some(folder), Some(pattern)) = (pattern.parent(), pattern.file_name()) else { continue };
            let names = names_in(folder).filter(|name| matches(&pattern.to_string_lossy(), name));
            paths.extend(names.map(|name| folder.join(name)));
        }
        paths
    }

    /// The folders that are mwa's if it writes `paths`: the missing ones, and those that a killed run made
    /// before it could record them.
    pub(super) fn new_folders<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> BTreeSet<String> {
        let above = paths.flat_map(|path| path.ancestors().skip(1)).collect::<BTreeSet<_>>();
        let missing = above.into_iter().filter(|folder| folder.symlink_metadata().is_err());
        let mut folders: BTreeSet<_> = missing.map(|folder| self.folder_name(folder)).collect();

        let leftovers = self.leftovers();
        let is_hollow = |folder: &Path| {
            let is_trace = |entry: walkdir::DirEntry| {
                entry.file_type().is_dir() || leftovers.contains(&entry.into_path())
            };
            !self.anchor.starts_with(folder)
                && WalkDir::new(folder).into_iter().all(|entry| entry.is_ok_and(is_trace))
        };
        if !self.record().exists() && (!leftovers.is_empty() || is_hollow(&self.state())) {
            for start in self.patterns().map(|(parent, _)| self.folder.join(parent)).chain([self.state()]) {
                folders.extend(
                    start.ancestors().take_while(|folder| is_hollow(folder)).map(|f| self.folder_name(f)),
                );
            }
        }
        folders
    }

    fn folder_name(&self, folder: &Path) -> String {
        match self.folder.ancestors().position(|above| above == folder) {
            Some(0) => ".".into(),
            Some(steps) => vec![".."; steps].join("/"),
            None => folder
                .strip_prefix(&self.folder)
                .unwrap_or(folder)
                .to_string_lossy()
                .trim_end_matches('/')
                .into(),
        }
    }

    /// The recorded folders that the layout accounts for, children before their parents. The state folder
    /// goes late, because it shows the next run that this one was cut short.
    pub(super) fn folders_to_prune(&self, recorded: &BTreeSet<String>) -> Vec<PathBuf> {
        let is_ours = |folder: &PathBuf| recorded.contains(&self.folder_name(folder));
        let inside = self
            .patterns()
            .filter(|(parent, _)| !parent.is_empty())
            .map(|(parent, _)| self.folder.join(parent));
        let above = self.folder.ancestors().map(Path::to_owned);
        inside
            .filter(is_ours)
            .chain([self.backup_folder(), self.state()])
            .chain(above.filter(is_ours))
            .collect()
    }

    fn patterns(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.layout.files.iter().copied().chain(self.layout.section).map(split)
    }
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').filter(|(folder, _)| !folder.is_empty()).unwrap_or(("", path))
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    }
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name().into_iter();
    entries.filter_map(|entry| Some(entry.ok()?.file_name().to_str()?.to_owned()))
}
