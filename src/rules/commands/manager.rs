//! The manager's deny-list.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::mwa::{MwaCall, ThroughMwa, is_mwa};
use super::{hooks, routine};
use crate::rules::bounds::Bounds;
use crate::rules::caches::is_cache;
use crate::rules::packet::Packet;
use crate::rules::{Rule, Ruling, patch};
use crate::shell::args::{Args, among};
use crate::shell::chore::Chore;
use crate::shell::git::{Add, Commit, Git};
use crate::shell::programs::{self, Change, Write};
use crate::shell::read::{Command, Join, MAX_NESTING, MAX_SCRIPTS, Script, TooBig, piped_text, read};
use crate::shell::runners::Runner;
use crate::shell::words::{Place, Word};
use crate::shell::wrappers::{self, Inner};
use crate::shell::{editors, formatters, inline, recipes};
use crate::sys::git;
use crate::sys::text::one_line;
use crate::sys::worktree::resolve;

const DELEGATE: &str = "Every change is the worker's, however small: send it a packet.";
const PACKETS: &str = ".mwa/packets/";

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
    let mut manager = Manager { bounds, found: ManagerCommand::default(), so_far: SoFar::default() };
    let script = manager.script(line, Place::at(cwd))?;
    let mut found = manager.found;
    let is_routine_evidence = |run: &ThroughMwa| match run {
        ThroughMwa::Command(line) => routine::covers_evidence(line, packets, &bounds.tree),
        _ => true,
    };
    found.routine = found.chores.is_empty()
        && !found.commits.iter().any(|commit| commit.rewrites)
        && routine::covers(line, script, cwd, packets, &bounds.tree)
        && found.runs_through_mwa.iter().all(is_routine_evidence);
    Ok(found)
}

struct Manager<'a> {
    bounds: &'a Bounds,
    found: ManagerCommand,
    so_far: SoFar,
}

/// What the earlier parts of the line have done.
#[derive(Default)]
struct SoFar {
    /// Each with its repository.
    adds: Vec<(PathBuf, Add)>,
    has_unknown_change: bool,
    /// A program ran, which may have made files that are not there yet.
    has_run_program: bool,
    /// What a program's options told it to write.
    made: Vec<PathBuf>,
    hooks_switch: Option<Word>,
    /// The Verify Commands that it has given a round, and that the stored round does not show yet.
    amended: Vec<Ruling<String>>,
    /// Paths and kinds of file that git was asked about, and ignores.
    ignored: HashSet<String>,
    scripts: usize,
    depth: usize,
}

impl Manager<'_> {
    fn script(&mut self, text: &str, place: Place) -> Ruling<Script> {
        self.so_far.scripts += 1;
        if self.so_far.scripts > MAX_SCRIPTS {
            return Err(TooBig::Complexity.into());
        }
        let script = read(text, place)?;
        self.list(&script.commands)?;
        if script.broken && self.found.commits.is_empty() && text.contains("git commit") {
            self.commit(Commit::of_everything(&self.bounds.tree.root));
        }
        Ok(script)
    }

    fn list(&mut self, commands: &[Command]) -> Ruling<()> {
        let mut fed = None;
        for (position, command) in commands.iter().enumerate() {
            self.list(&command.substitutions)?;
            self.check_writes(programs::writes(&command.outputs, Change::Content, &command.place))?;
            self.list(&command.body)?;
            let names = fed.take().unwrap_or_else(|| listed_by(command));
            let outer_switch = self.take_in_settings(command)?;
            self.run(&command.words, piped_text(commands, position).as_ref(), &names, &command.place)?;
            if !among(command.name(), "export declare") && !command.words.is_empty() {
                self.so_far.hooks_switch = outer_switch;
            }
            fed = (command.join == Join::Pipe).then_some(names);
        }
        Ok(())
    }

    /// Looks at the variables that a command sets, also through `env`. Returns the switch from before it.
    fn take_in_settings(&mut self, command: &Command) -> Ruling<Option<Word>> {
        let wrapped = wrappers::unwrap(&command.words, &command.place).0.len();
        let own = if among(command.name(), "make rake") { 0 } else { wrapped };
        let mut settings =
            command.assignments.iter().chain(&command.words[..command.words.len().saturating_sub(own)]);
        if !command.words.is_empty() && settings.clone().any(formatters::setting_rewrites) {
            self.check_writes(editors::rewritten(&[], &command.place))?;
        }
        let switch = settings
            .find(|setting| hooks::is_off_switch(setting))
            .or(self.so_far.hooks_switch.as_ref())
            .cloned();
        Ok(std::mem::replace(&mut self.so_far.hooks_switch, switch))
    }

    fn run(&mut self, words: &[Word], stdin: Option<&Word>, fed: &[Word], place: &Place) -> Ruling<()> {
        let Some((name, arguments)) = words.split_first() else { return Ok(()) };
        let (program, first) = (name.program(), arguments.first().map_or("", |first| &first.text));
        match program {
            _ if is_mwa(name) => return self.mwa(arguments),
            "git" => return self.git(&Git::new(arguments, place)),
            "cz" | "git-cz"
                if first.is_empty() || first.starts_with('-') || among(first, "commit c bump") =>
            {
                let args = Args::of(arguments, "");
                let all = (first == "bump" || args.has("-a --all")).then_some("-a");
                if !args.has("-h --help --version --dry-run") {
                    self.script(&format!("git commit {}", all.unwrap_or_default()), place.clone())?;
                }
            }
            "jj" => self.jj(&Args::of(arguments, "-R -m -r --repository --config"), place),
            "apply_patch" | "applypatch" => return self.apply_patch(arguments.first().or(stdin), place),
            "pre-commit" | "prek" | "lefthook" | "husky" | "overcommit" if first.ends_with("uninstall") => {
                return hooks::refuse(&format!("{program} {first}"));
            }
            // They run the project's formatters.
            "pre-commit" | "prek" | "lefthook" | "lint-staged" => self.so_far.has_unknown_change = true,
            _ => {}
        }
        self.so_far.depth += 1;
        match wrappers::inner(program, arguments, stdin, fed, place) {
            _ if self.so_far.depth > MAX_NESTING => return Err(TooBig::Complexity.into()),
            Some(Inner::Script(text)) => drop(self.script(&text.text, place.clone())?),
            Some(Inner::Commands(commands, place)) => {
                commands.iter().try_for_each(|words| self.run(words, stdin, fed, &place))?
            }
            None => {
                self.check_writes(editors::edits(program, arguments, stdin, place))?;
                for line in inline::commands(program, arguments, stdin) {
                    self.script(&line, place.clone())?;
                }
                self.check_recipe(words, place)?;
                self.check_outputs(programs::writes(
                    &formatters::outputs(program, arguments),
                    Change::Content,
                    place,
                ))?;
            }
        }
        self.so_far.depth -= 1;
        let effects = programs::effects(program, arguments, place, true);
        self.check_writes(effects.writes)?;
        self.so_far.has_run_program |= effects.goes_further;
        Ok(())
    }

    /// A script of the project may build and clean as it likes, but it is no way round a formatter.
    fn check_recipe(&mut self, words: &[Word], place: &Place) -> Ruling<()> {
        let Some(recipe) = recipes::of(words, place) else { return Ok(()) };
        for run in recipe.lines.iter().flat_map(|line| Runner::all_in(line, &recipe.place)) {
            if formatters::rewrites(run.words[0].program(), &run.words[1..]) {
                self.check_writes(editors::rewritten(&run.words[1..], &run.place))?;
            }
        }
        Ok(())
    }

    /// A build or a report may go anywhere but over a tracked file.
    fn check_outputs(&mut self, outputs: Vec<Write>) -> Ruling<()> {
        let is_tracked = |write: &Write| {
            let (path, folder) = (write.path.to_string_lossy(), write.path.parent().unwrap_or(&write.path));
            write.path.exists() && git::ask(folder, &["ls-files", "--error-unmatch", "--", &path]).is_some()
        };
        let (tracked, own): (Vec<Write>, Vec<Write>) = outputs.into_iter().partition(is_tracked);
        self.check_writes(tracked.into_iter().filter(|write| write.path.is_file()).collect())?;
        self.so_far
            .made
            .extend(own.iter().filter(|write| !write.path.is_dir()).map(|write| resolve(&write.path)));
        Ok(())
    }

    fn mwa(&mut self, arguments: &[Word]) -> Ruling<()> {
        let Some(call) = MwaCall::read(arguments, self.bounds)? else { return Ok(()) };
        self.so_far.amended.extend(call.amended_commands());
        let Some(run) = call.for_manager()? else { return Ok(()) };
        if matches!(run, ThroughMwa::Round(_)) {
            for line in std::mem::take(&mut self.so_far.amended) {
                self.through_mwa(ThroughMwa::Command(line?))?;
            }
        }
        self.through_mwa(run)
    }

    fn through_mwa(&mut self, run: ThroughMwa) -> Ruling<()> {
        if let ThroughMwa::Command(line) = &run {
            self.script(line, Place::at(&self.bounds.tree.root))?;
        }
        self.found.runs_through_mwa.push(run);
        Ok(())
    }

    fn apply_patch(&mut self, text: Option<&Word>, place: &Place) -> Ruling<()> {
        let targets = text.map(|text| patch::targets(&text.text)).unwrap_or_default();
        let mut files: Vec<Word> = targets.into_iter().map(|target| Word::literal(target.path)).collect();
        if files.is_empty() {
            files.push(Word::files_in("."));
        }
        let mut writes = programs::writes(&files, Change::Content, place);
        writes.retain(|write| {
            !self.bounds.tree.locate(&write.path).is_some_and(|path| path.starts_with(PACKETS))
        });
        self.check_writes(writes)
    }

    fn is_elsewhere(&self, place: &Place) -> bool {
        place.cwd.as_ref().is_some_and(|cwd| !cwd.starts_with(&self.bounds.tree.root))
    }

    fn git(&mut self, git: &Git) -> Ruling<()> {
        self.check_writes(git.effects().writes)?;
        if self.is_elsewhere(&git.place) {
            return Ok(());
        }
        for (line, place) in git.inner_scripts() {
            self.script(&line, place)?;
        }
        let (root, subcommand) = (&self.bounds.tree.root, &git.subcommand);
        hooks::check_git(git, self.so_far.hooks_switch.as_ref(), &self.bounds.tree)?;
        if git.place.cwd.is_some() && git.wipes() {
            return Rule::ManagerShell.refuse(format!(
                "This `git {subcommand}` would throw away work that git cannot bring back. To take back a round, run `mwa round undo ID`; for single files, use `git restore`."
            ));
        }
        if git.place.cwd.is_some() && git.applies_patch() {
            return Rule::ManagerEdit
                .refuse(format!("`git {subcommand}` would change the work tree. {DELEGATE}"));
        }
        if git.commits_stash() {
            return Rule::Commit.refuse(format!(
                "`git {subcommand}` would commit a stash, which may hold work that did not pass. Run `git stash apply`, and commit in a separate command."
            ));
        }
        let repository = git.repository(root);
        let own = self.so_far.adds.iter().filter(|(top, _)| *top == repository);
        let earlier: Vec<Add> = own.map(|(_, add)| add.clone()).collect();
        if let Some(commit) = git.commit(&earlier, root) {
            self.commit(commit);
        }
        self.so_far.adds.extend(git.add(&repository).map(|add| (repository, add)));
        let chores: Vec<Chore> =
            Chore::of(git, root).into_iter().chain(Chore::in_submodules(git, root)).collect();
        self.so_far.has_unknown_change |= !chores.is_empty() || git.rewrites_index();
        chores.into_iter().for_each(|chore| chore.follow(&mut self.found.chores));
        Ok(())
    }

    /// Jujutsu has no index: each of its commits holds the whole work tree.
    fn jj(&mut self, args: &Args, place: &Place) {
        let (root, subcommand) = (&self.bounds.tree.root, args.operand(0));
        if self.is_elsewhere(place) || args.has("-h --help") {
            return;
        }
        if among(subcommand, "commit ci describe desc new squash amend split absorb") {
            let rewrites = among(subcommand, "squash amend split absorb");
            self.commit(Commit { rewrites, ..Commit::of_everything(&Git::new(&[], place).repository(root)) });
        } else if among(subcommand, "restore abandon undo edit rebase revert next prev") {
            self.so_far.has_unknown_change = true;
            self.found.chores.push(Chore::unknown(format!("jj {subcommand}"), root));
        }
    }

    fn commit(&mut self, commit: Commit) {
        self.found.commits.push(Commit { after_unknown_change: self.so_far.has_unknown_change, ..commit });
    }

    fn check_writes(&mut self, writes: Vec<Write>) -> Ruling<()> {
        let tree = &self.bounds.tree;
        for write in writes {
            let located = match write.change {
                Change::Mode if write.path.to_string_lossy().contains(".git/hooks") => {
                    tree.locate(&write.path)
                }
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
                return Rule::Protected.refuse(format!(
                    "{shown} {reason}. Leave it as it is; `mwa --help` lists what you can change through mwa."
                ));
            }
            let is_litter = is_cache(&path) || path.ends_with(".pyc") || self.clears_up(&write, &path);
            if path.is_empty() || !is_litter && !self.is_ignored(&path, &write) {
                return Rule::ManagerEdit.refuse(format!(
                    "This would change {shown}. {DELEGATE} Keep your own scratch files outside the project."
                ));
            }
        }
        Ok(())
    }

    /// Whether it removes only what the line itself made.
    fn clears_up(&self, write: &Write, path: &str) -> bool {
        let SoFar { has_run_program, has_unknown_change, made, .. } = &self.so_far;
        let is_new = write.path.symlink_metadata().is_err() && !path.contains(['*', '?', '$', '`']);
        write.change == Change::Removal
            && ((is_new && *has_run_program && !has_unknown_change) || made.contains(&resolve(&write.path)))
    }

    /// Asks git once for each kind of file that a wildcard finds in a folder.
    fn is_ignored(&mut self, path: &str, write: &Write) -> bool {
        let kind =
            Path::new(path).with_file_name("*").with_extension(write.path.extension().unwrap_or_default());
        let key = if write.one_of_many { format!("/{}", kind.display()) } else { path.to_owned() };
        let tree = &self.bounds.tree;
        // A rule such as `dist/` matches only what git can tell is a folder.
        let is_ignored = self.so_far.ignored.contains(&key)
            || tree.ignores(path)
            || (!write.path.exists() && tree.ignores(&format!("{path}/")));
        if is_ignored {
            self.so_far.ignored.insert(key);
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
