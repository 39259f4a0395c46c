//! What a snapshot holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::rules::content::{Content, Stamp, Tracking};
use crate::rules::scope::Scope;
use crate::store::objects::{Format, Objects, stamp};
use crate::sys::paths::folders_above;

/// The version of the round that names it covers it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub heads: Heads,
    pub files: BTreeMap<String, File>,
    /// The ignored files and folders as git lists them, caches aside.
    pub ignored: BTreeSet<String>,
    /// Ignored folders whose files are not all listed.
    pub unlisted: BTreeSet<String>,
    /// Here every clean file that is not listed has the very bytes that git has.
    pub verified: Scope,
    /// In nanoseconds.
    pub taken: i64,
}

/// By the repository's place in the project.
pub type Heads = BTreeMap<String, Head>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// `None` before the first commit.
    pub commit: Option<String>,
    pub branch: String,
    pub format: Format,
    /// The object with the ignore rules that are in no `.gitignore`.
    pub excludes: String,
    /// The object that lists the files outside a sparse checkout's cone.
    pub outside_cone: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    pub content: Content,
    pub tracking: Tracking,
    pub stat: Stat,
    /// What `HEAD` has, where git names it.
    #[serde(default, skip_serializing_if = "Content::is_absent")]
    pub committed: Content,
    /// What the index has, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged: Option<Content>,
}

/// While it stays the same, the file need not be read again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat(pub Stamp, pub i64, pub u64);

impl Stat {
    pub fn of(found: &Metadata) -> Self {
        Self(
            stamp(found),
            found.ctime().wrapping_mul(1_000_000_000).wrapping_add(found.ctime_nsec()),
            found.ino(),
        )
    }

    /// A second write within one tick of the clock would leave no trace. Some file systems count whole seconds.
    pub fn was_stable_at(self, time: i64) -> bool {
        let tick = if self.1 % 1_000_000_000 == 0 { 2_000_000_000 } else { 20_000_000 };
        self.1 < time - tick
    }
}

impl File {
    pub fn new(tracking: Tracking) -> Self {
        Self {
            content: Content::Absent,
            tracking,
            stat: Stat::default(),
            committed: Content::Absent,
            staged: None,
        }
    }
}

impl Snapshot {
    /// `None` when it has left the store.
    pub fn load(objects: &Objects, id: &str) -> Option<Self> {
        serde_json::from_slice(&objects.get(id)?).ok()
    }

    pub fn save(&self, objects: &Objects) -> Result<String> {
        objects.add(&serde_json::to_vec(self)?)
    }

    /// The objects that comparing it needs, and then those that restoring from it would.
    pub fn objects(&self) -> (impl Iterator<Item = &String>, impl Iterator<Item = &String>) {
        let lists = self.heads.values().flat_map(|head| head.outside_cone.iter().chain([&head.excludes]));
        (lists, self.files.values().filter_map(|file| Some(&file.content.blob()?.id)))
    }

    /// The place of the innermost repository around this path.
    pub fn repository_of<'a>(&self, path: &'a str) -> &'a str {
        folders_above(path).rfind(|folder| self.heads.contains_key(*folder)).unwrap_or_default()
    }

    /// Whether git has it as the work tree did.
    pub fn is_clean(&self, path: &str) -> bool {
        self.files.get(path).is_none_or(|file| {
            file.tracking == Tracking::Clean || (!file.tracking.is_tracked() && file.content.is_absent())
        })
    }
}
