//! What git says of one repository, and what it is told not to look at.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::model::{File, Head, Stat};
use crate::rules::caches::CACHES;
use crate::rules::content::{Content, Tracking};
use crate::rules::scope::Scope;
use crate::store::objects::Format;
use crate::store::project::Project;
use crate::store::repository::Repository;
use crate::sys::paths::{to_path, to_text};
use crate::sys::text::{self, sha256};
use crate::sys::{git, private};

/// With these, git neither forgets nor makes up the marks of a sparse checkout as it reads the index.
const AS_STORED: [&str; 4] = ["-c", "sparse.expectFilesOutsideOfPatterns=true", "-c", "index.sparse=false"];
const STATUS: [&str; 9] = [
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--no-renames",
    "--untracked-files=all",
    "--ignored=matching",
    "--ignore-submodules=all",
];

#[derive(Default)]
pub struct Listing {
    pub head: Head,
    /// Their contents are not read yet.
    pub files: BTreeMap<String, File>,
    /// A folder ends in `/`.
    pub ignored: Vec<String>,
    pub unreadable_folders: Vec<String>,
    /// Submodules and other repositories inside it, each ending in `/`.
    pub nested: BTreeSet<String>,
    /// Marked skip-worktree or assume-unchanged, so that `git status` passes over them.
    pub marked: Vec<(String, Content)>,
    /// The tracked files in the folders and patterns that were asked for.
    pub tracked: Vec<(String, Content)>,
}

/// What only the whole index tells. It is kept until the index changes.
#[derive(Default, Serialize, Deserialize)]
struct IndexFacts {
    stat: Stat,
    marked: Vec<(String, Content)>,
    submodules: Vec<String>,
}

pub fn list(project: &Project, repository: &Repository, wide: &Scope) -> Result<Listing> {
    repository.prepare()?;
    let mut status = repository.git();
    if repository.is_private {
        let caches = project.state("repository/caches");
        private::replace(&caches, format!("{}\ntarget/\n", CACHES.replace(' ', "\n")).as_bytes())?;
        status
            .arg("-c")
            .arg([std::ffi::OsStr::new("core.excludesFile"), caches.as_os_str()].join("=".as_ref()));
    }
    status.args(AS_STORED).args(STATUS).env("LC_ALL", "C");
    let (status, rest) = std::thread::scope(|threads| {
        let status = threads.spawn(|| git::output_and_warnings(&mut status));
        let rest = || {
            anyhow::Ok((settings(repository), index_facts(project, repository)?, tracked(repository, wide)?))
        };
        let rest = rest();
        (status.join().ok().context("git status broke off"), rest)
    });
    let (status, warnings) =
        status?.context("cannot look at the work tree; try again, or fix what git names")?;
    let (settings, facts, tracked) = rest?;

    let mut listing = Listing { tracked, marked: facts.marked, ..Listing::default() };
    listing.nested.extend(facts.submodules);
    status.split(|&byte| byte == 0).for_each(|record| listing.read(repository, &to_text(record)));
    let unopened = warnings
        .lines()
        .filter_map(|line| line.strip_prefix("warning: could not open directory '")?.rsplit_once("': "));
    let denied = unopened.filter(|(_, why)| !why.starts_with("No such file"));
    listing.unreadable_folders =
        denied.map(|(folder, _)| repository.outer(folder.trim_end_matches('/').as_bytes())).collect();

    let is = |key: &str, value: &str| settings.get(key).is_some_and(|found| found == value);
    listing.head.format = if is("extensions.objectformat", "sha256") { Format::Sha256 } else { Format::Sha1 };
    listing.head.excludes =
        project.objects().add(&excludes(project, repository, settings.get("core.excludesfile")))?;
    if is("core.sparsecheckout", "true") {
        let names: Vec<&str> = listing.marked.iter().map(|(path, _)| path.as_str()).collect();
        listing.head.outside_cone = Some(project.objects().add(names.join("\0").as_bytes())?);
    }
    Ok(listing)
}

impl Listing {
    fn read(&mut self, repository: &Repository, record: &str) {
        let Some((kind, rest)) = record.split_once(' ') else { return };
        let outer = |path: &str| format!("{}{path}", repository.prefix);
        let fields: Vec<&str> = rest.splitn(if kind == "u" { 10 } else { 8 }, ' ').collect();
        match (kind, &fields[..]) {
            ("#", ["branch.oid", commit]) if *commit != "(initial)" => {
                self.head.commit = Some(commit.to_string())
            }
            ("#", ["branch.head", branch]) => self.head.branch = branch.to_string(),
            ("1", [_, "N...", head_mode, index_mode, _, head, index, path]) => {
                let (committed, index) =
                    (Content::in_git(head_mode, head), Content::in_git(index_mode, index));
                let staged = Some(index).filter(|index| *index != committed);
                self.files.insert(outer(path), File { committed, staged, ..File::new(Tracking::Modified) });
            }
            ("u", [_, "N...", _, our_mode, _, _, _, ours, _, path]) => {
                let committed = Content::in_git(our_mode, ours);
                self.files.insert(outer(path), File { committed, ..File::new(Tracking::Modified) });
            }
            ("?", _) if rest.ends_with('/') => drop(self.nested.insert(outer(rest))),
            ("?", _) => drop(self.files.entry(outer(rest)).or_insert(File::new(Tracking::Untracked))),
            ("!", _) => self.ignored.push(outer(rest)),
            _ => {}
        }
    }
}

fn settings(repository: &Repository) -> BTreeMap<String, String> {
    let keys = r"^(core\.(excludesfile|sparsecheckout)|extensions\.objectformat)$";
    let found = git::output(repository.git().args(["config", "-z", "--type=path", "--get-regexp", keys]));
    let found = text::lossy(&found.unwrap_or_default());
    found
        .split('\0')
        .filter_map(|entry| entry.split_once('\n'))
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// The user's rules, then the repository's, which win.
fn excludes(project: &Project, repository: &Repository, configured: Option<&String>) -> Vec<u8> {
    let folder =
        |variable: &str| std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = folder("XDG_CONFIG_HOME").or(folder("HOME").map(|home| home.join(".config")));
    let users = match configured {
        _ if repository.is_private => Some(project.state("repository/caches")),
        Some(file) => Some(repository.folder.join(file)),
        None => usual.map(|folder| folder.join("git/ignore")),
    };
    let files = users.into_iter().chain([repository.common_folder().join("info/exclude")]);
    files.filter_map(|file| std::fs::read(file).ok()).collect::<Vec<_>>().join(&b'\n')
}

fn index_facts(project: &Project, repository: &Repository) -> Result<IndexFacts> {
    let Ok(stat) = repository.git_folder.join("index").metadata().map(|found| Stat::of(&found)) else {
        return Ok(IndexFacts::default());
    };
    let cache = project.state(&format!("cache/index-{}", &sha256(repository.prefix.as_bytes())[..16]));
    let known =
        std::fs::read(&cache).ok().and_then(|bytes| serde_json::from_slice::<IndexFacts>(&bytes).ok());
    if let Some(facts) = known.filter(|facts| facts.stat == stat) {
        return Ok(facts);
    }
    let mut facts = IndexFacts { stat, ..IndexFacts::default() };
    let entries = git::output(repository.git().args(AS_STORED).args(["ls-files", "-z", "-s", "-v"]))?;
    for entry in entries
        .split(|&byte| byte == 0)
        .filter(|entry| !entry.starts_with(b"H 1") || entry.starts_with(b"H 16"))
    {
        let (Some(mark), Some((path, content))) =
            (entry.first(), entry.get(2..).and_then(|rest| index_entry(repository, rest)))
        else {
            continue;
        };
        if content.is_absent() {
            facts.submodules.push(format!("{path}/"));
        } else if *mark == b'S' || mark.is_ascii_lowercase() {
            facts.marked.push((path, content));
        }
    }
    private::replace(&cache, &serde_json::to_vec(&facts)?)?;
    Ok(facts)
}

fn tracked(repository: &Repository, wide: &Scope) -> Result<Vec<(String, Content)>> {
    let start = |entry: &String| {
        let fixed = entry.split('*').next().unwrap_or_default();
        let folder = &fixed[..fixed.rfind('/').map_or(0, |end| end + 1)];
        let inner = folder
            .strip_prefix(&repository.prefix)
            .or(repository.prefix.starts_with(folder).then_some(""))?;
        Some(to_path(&format!("./{inner}")))
    };
    let folders: Vec<PathBuf> = wide.entries().iter().filter_map(start).collect();
    if folders.is_empty() || repository.is_private {
        return Ok(Vec::new());
    }
    let entries = git::output(
        repository.git().args(["--literal-pathspecs", "ls-files", "-z", "-s", "--"]).args(folders),
    )?;
    let entries = entries.split(|&byte| byte == 0).filter_map(|entry| index_entry(repository, entry));
    Ok(entries.filter(|(path, content)| !content.is_absent() && wide.contains(path)).collect())
}

/// Reads `mode id stage`, a tab, and the path. A submodule has no content.
fn index_entry(repository: &Repository, entry: &[u8]) -> Option<(String, Content)> {
    let (head, path) = entry.split_at(entry.iter().position(|&byte| byte == b'\t')?);
    let mut fields = str::from_utf8(head).ok()?.split(' ');
    Some((repository.outer(&path[1..]), Content::in_git(fields.next()?, fields.next()?)))
}
