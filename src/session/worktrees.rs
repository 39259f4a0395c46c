//! The repository's other work trees. A session is audited in one, so its manager changes nothing in the others.

use std::path::{Path, PathBuf};

use super::guard::Guard;
use crate::round::{Action, Call};
use crate::rules::bounds::Bounds;
use crate::rules::{Rule, Ruling, commands};
use crate::sys::text::{one_line, shell_quote};
use crate::sys::worktree::{Worktree, resolve};

/// A worker starts in its manager's folder.
pub fn check_delegation(guard: &Guard, cwd: &Path) -> Ruling<()> {
    let (tree, here) = (&guard.engine.project.tree, Worktree::around(cwd));
    let is_hidden = || tree.locate(&here.root).is_some_and(|folder| tree.ignores(&folder));
    match here.root != tree.root && (others(tree).contains(&here.root) || is_hidden()) {
        true => refuse(guard, &here.root),
        false => Ok(()),
    }
}

pub fn check_call(guard: &Guard, call: &Call) -> Ruling<()> {
    let changes = |root: &PathBuf| match &call.action {
        Action::Edit(targets) => targets.iter().any(|it| resolve(&call.cwd.join(&it.path)).starts_with(root)),
        Action::Shell(line) => {
            let name = root.file_name().unwrap_or_default().to_string_lossy();
            (resolve(&call.cwd).starts_with(root) || line.contains(&*name))
                && line_changes(guard, line, &call.cwd, root)
        }
        _ => false,
    };
    others(&guard.engine.project.tree).into_iter().find(changes).map_or(Ok(()), |root| refuse(guard, &root))
}

/// Whether the manager's rules would refuse or gate the line, if that work tree were the project.
fn line_changes(guard: &Guard, line: &str, cwd: &Path, root: &Path) -> bool {
    let own = &guard.engine.bounds;
    match commands::for_manager(line, cwd, &[], &Bounds { tree: Worktree::around(root), ..own.clone() }) {
        Ok(command) => command.commits.iter().any(|commit| commit.repository == root),
        // What is refused here too has a better reason.
        Err(_) => commands::for_manager(line, cwd, &[], own).is_ok(),
    }
}

/// Their roots, but for one that holds this work tree. It starts no process, because every call comes here.
fn others(tree: &Worktree) -> Vec<PathBuf> {
    let linked = |file: PathBuf| {
        let text = std::fs::read_to_string(&file).ok()?;
        Some(resolve(&file.with_file_name(text.trim())))
    };
    let Some(own) = tree.git_folder.clone() else { return Vec::new() };
    let common = linked(own.join("commondir")).unwrap_or(own);
    let entries = std::fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
    let links = entries.filter_map(|entry| linked(entry.path().join("gitdir"))).chain([common]);
    let roots =
        links.filter(|link| link.ends_with(".git")).filter_map(|link| link.parent().map(PathBuf::from));
    roots.filter(|root| !tree.root.starts_with(root) && root.exists()).collect()
}

fn refuse(guard: &Guard, other: &Path) -> Ruling<()> {
    Rule::Unauditable.refuse(format!(
        "{} is another git work tree, which this session's guard cannot audit. Work here (`cd {}`), or ask the user to start a session there.",
        one_line(&other.to_string_lossy(), 200),
        shell_quote(&guard.engine.project.root().to_string_lossy())
    ))
}
