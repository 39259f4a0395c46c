//! The manager's deny-list.

use std::collections::HashSet;
use std::path::Path;

use super::mwa::ThroughMwa;
use super::routine;
use crate::rules::bounds::Bounds;
use crate::rules::caches::is_cache;
use crate::rules::packet::Packet;
use crate::rules::{Rule, Ruling};
use crate::shell::args::{Args, among};
use crate::shell::chore::Chore;
use crate::shell::editors;
use crate::shell::git::{Add, Commit, Git};
use crate::shell::programs::{self, Change, Write};
use crate::shell::read::{Command, Join, MAX_NESTING, MAX_SCRIPTS, Script, TooBig, read};
use crate::shell::words::{Place, Word};
use crate::shell::wrappers::{self, Inner};
use crate::sys::text::one_line;
use crate::sys::worktree::{Worktree, resolve};

const DELEGATE: &str = "Every change is the worker's, however small: send it a packet.";

/// A command line that the manager may run.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ManagerCommand {
    pub commits: Vec<Commit>,
    pub chores: Vec<Chore>,
    pub runs_through_mwa: Vec<ThroughMwa>,
    /// All of it is what an unattended run approves: `init.sh`, `mwa`, a packet's commands, staging
    /// and committing, and looking at the result.
    pub routine: bool,
}

/// `packets` are those of recent rounds, whose commands count as routine.
pub fn for_manager(line: &str, cwd: &Path, packets: &[Packet], bounds: &Bounds) -> Ruling<ManagerCommand> {
    let mut manager = Manager {
        bounds,
        adds: Vec::new(),
        commits: Vec::new(),
        ignored: HashSet::new(),
        scripts: 0,
        depth: 0,
    };
    let script = manager.script(line, Place::at(cwd))?;
    Ok(ManagerCommand {
        commits: manager.commits,
        chores: Vec::new(),
        runs_through_mwa: Vec::new(),
        routine: routine::covers(line, script, cwd, packets, &bounds.tree),
    })
}

struct Manager<'a> {
    bounds: &'a Bounds,
    adds: Vec<Add>,
    commits: Vec<Commit>,
    /// Paths and kinds of file that git was asked about, and ignores.
    ignored: HashSet<String>,
    scripts: usize,
    depth: usize,
}

impl Manager<'_> {
    fn script(&mut self, text: &str, place: Place) -> Ruling<Script> {
        self.scripts += 1;
        if self.scripts > MAX_SCRIPTS {
            return Err(TooBig::Complexity.into());
        }
        let script = read(text, place)?;
        self.list(&script.commands)?;
        if script.broken && self.commits.is_empty() && text.contains("git commit") {
            self.commits.push(Commit {
                repository: self.bounds.tree.root.clone(),
                adds: vec![Add::everything(&self.bounds.tree.root)],
                ..Commit::default()
            });
        }
        Ok(script)
    }

    fn list(&mut self, commands: &[Command]) -> Ruling<()> {
        let mut fed = None;
        for command in commands {
            self.list(&command.substitutions)?;
            self.check_writes(programs::writes(&command.outputs, Change::Content, &command.place))?;
            self.list(&command.body)?;
            let names = fed.take().unwrap_or_else(|| listed_by(command));
            self.run(&command.words, command.stdin.as_ref(), &names, &command.place)?;
            fed = (command.join == Join::Pipe).then_some(names);
        }
        Ok(())
    }

    fn run(&mut self, words: &[Word], stdin: Option<&Word>, fed: &[Word], place: &Place) -> Ruling<()> {
        let Some((name, arguments)) = words.split_first() else { return Ok(()) };
        let program = name.program();
        match program {
            "mwa" => return check_mwa(arguments),
            "git" => return self.git(&Git::new(arguments, place)),
            _ => {}
        }
        self.depth += 1;
        match wrappers::inner(program, arguments, stdin, fed, place) {
            _ if self.depth > MAX_NESTING => return Err(TooBig::Complexity.into()),
            Some(Inner::Script(text)) => drop(self.script(&text.text, place.clone())?),
            Some(Inner::Commands(commands, place)) => {
                commands.iter().try_for_each(|words| self.run(words, stdin, fed, &place))?
            }
            None => self.check_writes(editors::edits(program, arguments, stdin, place))?,
        }
        self.depth -= 1;
        self.check_writes(programs::effects(program, arguments, place, true).writes)
    }

    fn git(&mut self, git: &Git) -> Ruling<()> {
        self.check_writes(git.effects().writes)?;
        let root = &self.bounds.tree.root;
        let cwd = git.place.cwd.as_deref();
        if cwd.is_some_and(|cwd| {
            Worktree::around(cwd).root != *root && (self.bounds.tree.in_git || !cwd.starts_with(root))
        }) {
            return Ok(());
        }
        let subcommand = &git.subcommand;
        if cwd.is_some() && git.discards() {
            return Rule::ManagerShell.refuse(format!(
                "This `git {subcommand}` would overwrite files in the work tree. To take back a round, run `mwa round undo ID`; for any other change, send the worker a packet."
            ));
        }
        if cwd.is_some() && git.applies_patch() {
            return Rule::ManagerShell
                .refuse(format!("`git {subcommand}` would change the work tree. {DELEGATE}"));
        }
        self.commits.extend(git.commit(&self.adds, root));
        self.adds.extend(git.add(root));
        Ok(())
    }

    fn check_writes(&mut self, writes: Vec<Write>) -> Ruling<()> {
        let tree = &self.bounds.tree;
        for write in writes {
            let located = match write.change {
                Change::Folder | Change::Mode => continue,
                Change::Content => tree.locate(&write.path),
                Change::Entry => tree.locate_entry(&write.path),
                Change::Removal if write.tree.is_some() && tree.root.starts_with(resolve(&write.path)) => {
                    Some(String::new())
                }
                Change::Removal => tree.locate_entry(&write.path),
            };
            let Some(path) = located else { continue };
            let shown = if path.is_empty() || path == "*" {
                "the project's files".to_owned()
            } else {
                one_line(&path, 200)
            };
            if let Some(reason) = self.bounds.protection(&path) {
                return Rule::ManagerShell.refuse(format!(
                    "{shown} {reason}. Leave it as it is; `mwa --help` lists what you can change through mwa."
                ));
            }
            let is_litter = is_cache(&path) || path.ends_with(".pyc");
            if path.is_empty() || !is_litter && !self.is_ignored(&path, &write) {
                return Rule::ManagerShell.refuse(format!(
                    "This would change {shown}. {DELEGATE} Keep your own scratch files outside the project."
                ));
            }
        }
        Ok(())
    }

    /// Asks git once for each kind of file that a wildcard finds in a folder.
    fn is_ignored(&mut self, path: &str, write: &Write) -> bool {
        let kind =
            Path::new(path).with_file_name("*").with_extension(write.path.extension().unwrap_or_default());
        let key = if write.one_of_many { format!("/{}", kind.display()) } else { path.to_owned() };
        let tree = &self.bounds.tree;
        // A rule such as `dist/` matches only what git can tell is a folder.
        let is_ignored = self.ignored.contains(&key)
            || tree.ignores(path)
            || (!write.path.exists() && tree.ignores(&format!("{path}/")));
        if is_ignored {
            self.ignored.insert(key);
        }
        is_ignored
    }
}

/// Words that stand for the file names that the first command of a pipeline prints.
fn listed_by(command: &Command) -> Vec<Word> {
    let operands = Args::of(command.arguments(), "").operands;
    match command.name() {
        "find" => programs::found_by_find(command.arguments()),
        "ls" | "echo" if !operands.is_empty() => operands,
        _ => vec![Word::files_in(
            operands.last().filter(|last| last.text.starts_with('/')).map_or(".", |last| &last.text),
        )],
    }
}

fn check_mwa(arguments: &[Word]) -> Ruling<()> {
    let args = Args::of(arguments, "");
    match (args.operand(0), args.operand(1)) {
        _ if args.has("--help -h") => Ok(()),
        ("install" | "uninstall", _) if args.has("--check --dry-run") => Ok(()),
        ("round", "accept") => Rule::ManagerShell.refuse(
            "`mwa round accept` is a person's override. Tell the user why you would accept this round, and let them run it.",
        ),
        ("round", step @ ("start" | "finish")) => Rule::ManagerShell.refuse(format!(
            "`mwa round {step}` is for agents with no guard. Here, delegating to the worker opens the round and its report closes it."
        )),
        (name, _) if among(name, "install uninstall hook run loop") => {
            Rule::ManagerShell.refuse(format!("`mwa {name}` is not for an agent to run. If it is needed, ask the user."))
        }
        _ => Ok(()),
    }
}
