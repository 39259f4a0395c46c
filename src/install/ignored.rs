//! A project's install that git would keep from the team.

use std::path::{Path, PathBuf};

use super::plan::Plan;
use crate::sys::git;
use crate::sys::worktree::Worktree;

/// Says which of an applied plan's files, and of these `sources`, git ignores, and what lets them through.
pub fn warning(tree: &Worktree, plan: &Plan, sources: Option<PathBuf>) -> Option<String> {
    let written = plan.all().map(|change| change.path.clone()).filter(|path| path.exists());
    let files: Vec<_> = [plan.destination.record()].into_iter().chain(written).chain(sources).collect();
    let files: Vec<_> = files.iter().filter_map(|path| tree.locate_entry(path)).collect();
    let mut asked = vec!["-c", "core.quotePath=false", "check-ignore", "--"];
    asked.extend(files.iter().flat_map(|file| from_top(file)));
    let answer = git::ask(&tree.root, &asked).filter(|_| tree.in_git)?;
    let is_ignored = |path: &str| answer.lines().any(|ignored| ignored == path);

    let harness_folder = tree.locate(&plan.destination.folder).unwrap_or_default();
    let mut lines = Vec::new();
    let mut add = |line: String| {
        if !lines.contains(&line) {
            lines.push(line);
        }
    };
    for file in files.iter().filter(|file| is_ignored(file)) {
        for path in from_top(file).into_iter().filter(|path| is_ignored(path)) {
            if path == harness_folder {
                // The harness keeps personal files there too, which stay ignored.
                add(format!("!{path}/"));
                add(format!("{path}/*"));
            } else {
                add(format!("!{path}{}", if path == file { "" } else { "/" }));
                break;
            }
        }
    }
    let first = files.iter().find(|file| is_ignored(file))?;
    Some(format!(
        "git ignores {first}, so a teammate's clone and CI will not get this install. To let it through, add this to the end of the project's .gitignore:\n  {}",
        lines.join("\n  ")
    ))
}

/// The folders that lead to a file, and then the file.
fn from_top(file: &str) -> Vec<&str> {
    let mut paths: Vec<_> =
        Path::new(file).ancestors().filter_map(Path::to_str).filter(|path| !path.is_empty()).collect();
    paths.reverse();
    paths
}
