//! What a manager may write outside the work tree: plans, memory and scratch files.

use std::path::Path;

use super::guard::Guard;
use crate::round::{Action, Call};
use crate::rules::{Rule, Ruling};
use crate::sys::text::one_line;
use crate::sys::worktree::resolve;

/// Whether the call edits only files outside the work tree. One that would reach settings there is refused.
pub fn is_written_by(guard: &Guard, call: &Call) -> Ruling<bool> {
    let Action::Edit(targets) = &call.action else { return Ok(false) };
    let tree = &guard.engine.project.tree;
    let paths: Vec<_> = targets.iter().map(|target| call.cwd.join(&target.path)).collect();
    if paths.is_empty() || paths.iter().any(|path| tree.locate(path).or(tree.locate_entry(path)).is_some()) {
        return Ok(false);
    }
    paths.iter().try_for_each(|path| check(guard, path)).map(|()| true)
}

pub fn check(guard: &Guard, path: &Path) -> Ruling<()> {
    let resolved = resolve(path);
    // Letter case is ignored because macOS ignores it.
    let lower = |path: &Path| path.to_string_lossy().to_lowercase();
    let user_files = guard.capabilities.user_files.map(|list| list()).unwrap_or_default();
    let is_setting =
        user_files.iter().any(|file| Path::new(&lower(&resolved)).starts_with(lower(&resolve(file))));
    let reason = is_setting.then_some("belongs to mwa or to a harness's settings");
    match reason
        .or_else(|| guard.engine.bounds.protection(resolved.to_string_lossy().trim_start_matches('/')))
    {
        Some(reason) => Rule::Protected.refuse(format!(
            "{} {reason}. Leave it as it is; if it must change, ask the user.",
            one_line(&path.to_string_lossy(), 200)
        )),
        None => Ok(()),
    }
}
