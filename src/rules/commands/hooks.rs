//! The ways to commit past a project's own git hooks, none of which is open to the manager.

use crate::rules::{Rule, Ruling};
use crate::shell::args::among;
use crate::shell::git::Git;
use crate::shell::words::Word;
use crate::sys::text::one_line;
use crate::sys::worktree::Worktree;

pub fn refuse<T>(way: &str) -> Ruling<T> {
    Rule::CommitHooks.refuse(format!(
        "`{}` would skip the project's git hooks. Leave it out, and send the worker a packet for what a hook finds.",
        one_line(way, 60)
    ))
}

/// Whether this `NAME=value` turns hooks off.
pub fn is_off_switch(setting: &Word) -> bool {
    let (name, value) = setting.text.split_once('=').unwrap_or_default();
    let skips = "SKIP PREK_SKIP HUSKY_SKIP_HOOKS LEFTHOOK_EXCLUDE OVERCOMMIT_DISABLE SKIP_SIMPLE_GIT_HOOKS HK_SKIP_HOOK";
    (among(name, "HUSKY LEFTHOOK HK") && among(value, "0 false"))
        || (among(name, skips) && !value.is_empty())
        || (name.starts_with("GIT_CONFIG_") && value.to_lowercase().contains("core.hookspath"))
}

/// `switch` is a variable that turns hooks off for this command.
pub fn check_git(git: &Git, switch: Option<&Word>, tree: &Worktree) -> Ruling<()> {
    if among(&git.subcommand, "commit merge rebase cherry-pick revert pull push am") {
        if let Some(way) = git.skips_hooks().or(switch.map(|switch| switch.text.as_str())) {
            return refuse(way);
        }
    } else if git.subcommand == "config" {
        let args = git.args("-f --file");
        let at = args.operands.iter().position(|key| key.text.eq_ignore_ascii_case("core.hooksPath"));
        // A project's set-up points it at the project's own hooks.
        let is_own = |folder: &Word| {
            git.place.paths(folder).iter().any(|path| path.is_dir() && tree.locate(path).is_some())
        };
        let unsets = args.has("--unset --unset-all") || args.operand(0) == "unset";
        if at.is_some_and(|at| unsets || args.operands.get(at + 1).is_some_and(|folder| !is_own(folder))) {
            return refuse("git config core.hooksPath");
        }
    }
    Ok(())
}
