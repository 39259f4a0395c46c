//! What the audit sees of the files that git ignores.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use walkdir::WalkDir;

use super::model::Snapshot;
use crate::rules::caches::{is_build_output, is_cache};
use crate::rules::content::{Content, Tracking};
use crate::rules::scope::Scope;
use crate::store::project::Project;
use crate::store::repository::Repository;
use crate::sys::paths::{folders_above, to_path, to_text};
use crate::sys::{git, private};

/// The most files that are listed in one ignored folder that the packet does not name.
const WATCHED: usize = 1000;
const OWN_FOLDERS: [&str; 3] = [".mwa/state/", ".mwa/packets/", ".mwa/backups/"];

pub fn is_mwas_own(path: &str) -> bool {
    OWN_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

/// Whether the packet means this ignored path, and not merely a folder that happens to hold it.
/// `root` is the file or folder that git lists as ignored.
pub fn tracking(scope: &Scope, root: &str, path: &str) -> Tracking {
    let means = |entry: &String| entry.starts_with(root) || (!entry.ends_with('/') && !is_build_output(path));
    let is_named = scope.contains(path)
        && Scope::new(scope.entries().iter().filter(|entry| means(entry)).cloned()).contains(path);
    if is_named { Tracking::Named } else { Tracking::Ignored }
}

/// The files of an ignored file or folder that are worth watching, and whether those are all of them.
pub fn files_in(project_root: &Path, root: &str, scope: &Scope) -> (Vec<String>, bool) {
    let is_wanted = |path: &str| {
        !is_mwas_own(path)
            && (!is_build_output(path)
                || scope.entries().iter().any(|entry| {
                    entry.starts_with(path)
                        || (path.starts_with(entry) && entry.starts_with(root) && !is_cache(path))
                }))
    };
    let limit =
        if scope.entries().iter().any(|entry| entry.starts_with(root)) { usize::MAX } else { WATCHED };
    let mut files = walk(project_root, root, is_wanted, limit.saturating_add(1));
    let is_whole = files.len() <= limit && is_wanted(root);
    files.truncate(limit);
    (files, is_whole)
}

fn walk(project_root: &Path, root: &str, is_wanted: impl Fn(&str) -> bool, limit: usize) -> Vec<String> {
    let name = |entry: &walkdir::DirEntry| {
        let path = to_text(
            entry.path().strip_prefix(project_root).unwrap_or(entry.path()).as_os_str().as_encoded_bytes(),
        );
        if entry.file_type().is_dir() { format!("{}/", path.trim_end_matches('/')) } else { path }
    };
    let entries = WalkDir::new(project_root.join(to_path(root))).follow_root_links(false).into_iter();
    // Another work tree in an ignored folder has its own rounds.
    let entries = entries.filter_entry(|entry| {
        is_wanted(&name(entry)) && !(entry.file_type().is_dir() && entry.path().join(".git").exists())
    });
    entries
        .flatten()
        .filter(|entry| !entry.file_type().is_dir())
        .take(limit)
        .map(|entry| name(&entry))
        .collect()
}

/// The files of these ignored paths that the ignore rules of `start` would not have hidden.
pub fn hidden_since(
    project: &Project,
    repository: &Repository,
    start: &Snapshot,
    roots: &[&String],
) -> Result<Vec<String>> {
    let Some(head) = start.heads.get(&repository.prefix) else { return Ok(Vec::new()) };
    let is_wanted = |path: &str| !is_cache(path) && !is_mwas_own(path);
    let files: Vec<String> =
        roots.iter().flat_map(|root| walk(project.root(), root, is_wanted, WATCHED)).collect();
    let scratch = project.scratch("rules")?;
    let folders: BTreeSet<&str> =
        files.iter().flat_map(|path| folders_above(repository.inner(path)).chain([""])).collect();
    for rules in folders.iter().map(|folder| format!("{folder}.gitignore")) {
        let path = format!("{}{rules}", repository.prefix);
        let old = match start.files.get(&path).map(|file| &file.content) {
            Some(Content::Blob(blob)) => project.objects().get(&blob.id),
            Some(Content::Absent) => None,
            Some(_) => std::fs::read(project.root().join(to_path(&path))).ok(),
            None => head.commit.as_ref().and_then(|commit| {
                git::output(
                    repository.git().args(["cat-file", "blob"]).arg(to_path(&format!("{commit}:{rules}"))),
                )
                .ok()
            }),
        };
        old.map_or(Ok(()), |old| private::replace(&scratch.path().join(to_path(&rules)), &old))?;
    }
    let then = Repository::private(project, scratch.path().to_owned());
    then.prepare()?;
    let excludes =
        [std::ffi::OsStr::new("core.excludesFile"), project.objects().path(&head.excludes).as_os_str()]
            .join("=".as_ref());
    let names = then.list(files.iter().map(|path| format!("./{}", repository.inner(path))));
    // It exits 1 when it finds none.
    let answer = git::feed(
        then.git().arg("-c").arg(excludes).args(["check-ignore", "--no-index", "-z", "--stdin"]),
        &names,
    );
    let answer = answer.unwrap_or_default();
    let ignored: BTreeSet<String> =
        answer.split(|&byte| byte == 0).filter_map(|name| Some(repository.outer(name.get(2..)?))).collect();
    Ok(files.into_iter().filter(|path| !ignored.contains(path)).collect())
}
