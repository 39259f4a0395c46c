//! Which files a worker's command may search, change and remove.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::rules::bounds::Bounds;
use crate::rules::caches::is_cache;
use crate::rules::packet::Packet;
use crate::rules::scope::Scope;
use crate::rules::settings::Settings;
use crate::rules::{Rule, Ruling};
use crate::shell::programs::{Change, Write};
use crate::sys::git;
use crate::sys::worktree::Worktree;

/// Refuses a search of this absolute path, unless it is one file or lies inside what the worker may search.
pub fn check_search(path: &Path, packet: &Packet, settings: &Settings, bounds: &Bounds) -> Ruling<()> {
    let holds_only_allowed = |folder: String| {
        let files = WalkDir::new(path)
            .into_iter()
            .filter_entry(|entry| !is_cache(&entry.file_name().to_string_lossy()));
        let mut files = files.flatten().filter(|entry| !entry.file_type().is_dir());
        let is_allowed =
            |file: &Path| bounds.tree.locate_entry(file).is_some_and(|file| packet.scope.contains(&file));
        packet.question
            || packet.scope.contains(&folder)
            || (packet.scope.reaches_into(&folder) && files.all(|file| is_allowed(file.path())))
    };
    if settings.worker_search || path.is_file() || bounds.tree.locate(path).is_some_and(holds_only_allowed) {
        return Ok(());
    }
    Rule::Search.refuse(match packet.question {
        true => "Searching outside the project is not allowed. Name a folder inside it.".to_owned(),
        false => format!(
            "Searching the tree is not allowed: search only inside your Allowed Files ({}), and read or grep other files by name. If you cannot tell which file you need, answer STATUS: BLOCKED and say what you are looking for.",
            packet.scope
        ),
    })
}

/// The project path that this write changes, if it is allowed. A new folder is no change.
pub fn check_write(write: &Write, scope: &Scope, bounds: &Bounds) -> Ruling<Option<String>> {
    let Write { path, change, tree, .. } = write;
    if *change == Change::Folder {
        let is_needed = |folder: String| bounds.protection(&folder).is_none() && scope.reaches_into(&folder);
        if !bounds.tree.locate(path).is_some_and(|folder| folder.is_empty() || is_needed(folder)) {
            bounds.check_write(scope, path)?;
        }
        return Ok(None);
    }
    let check = |path: &Path| match change {
        Change::Entry | Change::Removal => bounds.check_entry(scope, path),
        _ => bounds.check_write(scope, path),
    };
    if bounds.tree.locate(path).is_some_and(|path| path.is_empty()) {
        return Rule::Scope.refuse(format!(
            "That would change the whole project. Change only your Allowed Files: {scope}."
        ));
    }
    let changed = check(path)?;
    // A pattern can match a folder and not its files, and a folder can hold protected ones.
    if let Some(tree) = tree {
        for entry in
            WalkDir::new(tree).min_depth(1).into_iter().flatten().filter(|entry| !entry.file_type().is_dir())
        {
            check(&path.join(entry.path().strip_prefix(tree).unwrap_or(entry.path())))?;
        }
    }
    Ok(Some(changed))
}

/// The ignored files at or below these project paths, which no snapshot holds. Caches are left out,
/// and so is what the scope names one by one.
pub fn ignored_among(removed: &[String], scope: &Scope, tree: &Worktree) -> Vec<String> {
    let is_unsaved = |path: &&String| !is_cache(path) && !scope.names_exactly(path);
    let paths = removed.iter().filter(is_unsaved).map(|path| tree.root.join(path));
    // A submodule has ignore rules of its own.
    let repository = |path: &Path| Worktree::around(path.parent().unwrap_or(path)).root;
    let mut paths: Vec<(PathBuf, PathBuf)> = paths
        .filter(|path| tree.in_git && path.symlink_metadata().is_ok())
        .map(|path| (repository(&path), path))
        .collect();
    paths.sort();
    let mut ignored = Vec::new();
    for group in paths.chunk_by(|a, b| a.0 == b.0) {
        let mut list = git::command(&group[0].0);
        list.args([
            "--literal-pathspecs",
            "ls-files",
            "--others",
            "--ignored",
            "--exclude-standard",
            "-z",
            "--",
        ]);
        let listed = git::output(list.args(group.iter().map(|(_, path)| path))).unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        ignored.extend(
            listed.split_terminator('\0').filter_map(|name| tree.locate_entry(&group[0].0.join(name))),
        );
    }
    ignored.retain(|path| is_unsaved(&path));
    ignored
}
