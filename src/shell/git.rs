//! What a `git` command does to the work tree, the index and the history.

use std::path::{Path, PathBuf};

use super::args::{Args, among};
use super::programs::{self, Change, Effects};
use super::words::{Place, Word};
use crate::sys::worktree::Worktree;

const COMMIT_VALUED: &str = "-m -F -C -c -t -S? -u? --message --file --reuse-message --reedit-message --template \
    --author --date --cleanup --fixup --squash --trailer --pathspec-from-file";

/// What a commit would take.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Commit {
    /// The work tree in which it commits: the project's, or that of a submodule or a repository inside it.
    pub repository: PathBuf,
    /// It starts from `HEAD` and leaves out what is staged, as `git commit PATH` does.
    pub only_named: bool,
    /// The `git add` calls that stage what it takes: those earlier on the line, `-u` for `-a`, and
    /// its own paths. What cannot be read stands as `-A`.
    pub adds: Vec<Add>,
    /// It replaces a commit, as `--amend` does.
    pub rewrites: bool,
    /// An earlier part of the line changes the tree or the index in a way that cannot be foreseen.
    pub after_unknown_change: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Add {
    pub cwd: PathBuf,
    /// Of `git add`'s options only `-A`, `-u` and `-f`, then `--` and the pathspecs.
    pub args: Vec<String>,
}

pub struct Git {
    pub subcommand: String,
    arguments: Vec<Word>,
    /// Where it runs, after `-C`.
    pub place: Place,
    /// Its own options could make it start any program, as `-c core.pager=…` does.
    pub reconfigured: bool,
}

impl Git {
    pub fn new(arguments: &[Word], place: &Place) -> Self {
        let args = Args::leading(arguments, "-C -c --git-dir --work-tree --namespace");
        let is_harmless = |setting: &Word| {
            ["color.", "core.quotepath=", "user.name=", "user.email="]
                .iter()
                .any(|key| setting.text.to_lowercase().starts_with(key))
                || setting.text == "core.pager=cat"
        };
        Self {
            subcommand: args.operand(0).to_owned(),
            arguments: args.operands_from(1).to_vec(),
            place: args.values("-C").iter().fold(place.clone(), |place, folder| place.within(folder)),
            reconfigured: !args.has_only("-C -c -P --no-pager --no-optional-locks --literal-pathspecs")
                || !args.values("-c").iter().all(is_harmless),
        }
    }

    /// The subcommand and what follows it.
    pub fn words(&self) -> Vec<Word> {
        [&[Word::literal(&self.subcommand)], &self.arguments[..]].concat()
    }

    /// The work tree that it acts on. In a folder that only the shell knows, that is taken to be `root`.
    pub fn repository(&self, root: &Path) -> PathBuf {
        let around = self.place.cwd.as_deref().map(|cwd| Worktree::around(cwd).root);
        around.filter(|top| top.starts_with(root)).unwrap_or_else(|| root.to_owned())
    }

    pub fn args(&self, valued: &str) -> Args {
        Args::of(&self.arguments, valued)
    }

    pub fn effects(&self) -> Effects {
        let args = self.args(if self.subcommand == "grep" { "-A -B -C -m" } else { "-S -G -n --output" });
        let effects = match self.subcommand.as_str() {
            "diff" | "show" | "log" => {
                Effects::writing(programs::writes(&args.values("--output"), Change::Content, &self.place))
            }
            "status" | "blame" | "rev-parse" | "check-ignore" => Effects::default(),
            "branch" => Effects::default()
                .further_if(!args.operands.is_empty() || !args.has_only("--show-current -a -r -v --list")),
            "grep" => Effects::searching(!self.are_files(args.operands_from(1)))
                .further_if(args.has("-O --open-files-in-pager")),
            "ls-files" => Effects::searching(!self.are_files(&args.operands)),
            "ls-tree" => Effects::searching(true),
            "mv" | "rm" if self.args("").has("-n --dry-run") => Effects::default(),
            "mv" => programs::moves(&args, &self.place),
            "rm" if args.has("--cached") => Effects::unknown(),
            "rm" => {
                // Git expands a quoted pattern itself, and its `*` crosses folders.
                let is_pattern = |word: &Word| {
                    word.text.starts_with(':') || (!word.wildcard && word.text.contains(['*', '?']))
                };
                Effects::writing(programs::deep_writes(&args.operands, Change::Removal, &self.place))
                    .further_if(args.has("--pathspec-from-file") || args.operands.iter().any(is_pattern))
            }
            _ => Effects::unknown(),
        };
        effects.further_if(self.reconfigured)
    }

    fn are_files(&self, words: &[Word]) -> bool {
        let is_file = |word| self.place.paths(word).first().is_some_and(|path| path.is_file());
        !words.is_empty() && words.iter().all(is_file)
    }

    pub fn applies_patch(&self) -> bool {
        let args = self.args("");
        let only_looks = args.has("--check --stat --numstat --summary --cached --abort --quit --help -h");
        among(&self.subcommand, "apply am") && (args.has("--apply") || !only_looks)
    }

    /// Whether it throws away changes in the work tree.
    pub fn discards(&self) -> bool {
        let args = self.args("-b -B -s -e --orphan --source --exclude");
        let is_path = |word: &Word| {
            // A bare folder name is left out, since a branch may have that name too.
            word.text.ends_with(['.', '/'])
                || word.text.contains('*')
                || self.place.paths(word).iter().any(|path| path.is_file())
        };
        match self.subcommand.as_str() {
            _ if args.has("--help -h") => false,
            "restore" => !self.only_unstages(),
            "reset" => args.has("--hard"),
            "clean" => !args.has("-n --dry-run -X"),
            "switch" => args.has("-f --force --discard-changes"),
            "checkout" if args.has("-f --force -p --patch --ours --theirs") => true,
            "checkout" => match args.before_dashes {
                Some(revisions) => args.operands.len() > revisions,
                None => {
                    !args.has("-b -B --orphan")
                        && (args.operands.len() > 1 || args.operands.iter().any(is_path))
                }
            },
            _ => false,
        }
    }

    pub fn only_unstages(&self) -> bool {
        let args = self.args("-s --source");
        match self.subcommand.as_str() {
            "restore" => args.has("-S --staged") && !args.has("-W --worktree"),
            "reset" => {
                let revisions = &args.operands[..args.before_dashes.unwrap_or(args.operands.len().min(1))];
                let keeps_head = |word: &Word| {
                    word.text == "HEAD" || self.place.paths(word).iter().any(|path| path.exists())
                };
                args.has_only("-q --quiet") && revisions.iter().all(keeps_head)
            }
            _ => false,
        }
    }

    /// Whether it does no more than stage, unstage, or commit with the repository's hooks.
    pub fn stages_or_commits(&self) -> bool {
        let plainly = match self.subcommand.as_str() {
            "add" | "stage" => !self.args("").has("-e --edit -f --force"),
            "commit" => !self.args(COMMIT_VALUED).has("-n --no-verify"),
            _ => self.only_unstages(),
        };
        plainly && !self.reconfigured
    }

    /// What it stages, if it is a `git add`.
    pub fn add(&self, root: &Path) -> Option<Add> {
        let args = self.args("--pathspec-from-file");
        if !among(&self.subcommand, "add stage") || args.has("-n --dry-run --help -h") {
            return None;
        }
        let options =
            [("-A", "-A --all"), ("-u", "-u --update -p --patch -i --interactive"), ("-f", "-f --force")];
        let options: Vec<&str> =
            options.iter().filter(|(_, names)| args.has(names)).map(|(option, _)| *option).collect();
        Some(self.staging(&options, &args, root))
    }

    /// What it commits, if it is a `git commit`, after these `git add` calls.
    pub fn commit(&self, earlier: &[Add], root: &Path) -> Option<Commit> {
        let args = self.args(COMMIT_VALUED);
        if self.subcommand != "commit" || args.has("--dry-run --help -h") {
            return None;
        }
        let names_paths = !args.operands.is_empty() || args.has("--pathspec-from-file");
        // An unknown word may turn out to be an option, or nothing at all.
        let is_sure = self.place.cwd.is_some() && args.operands.iter().all(|word| word.known);
        let only_named = is_sure && (names_paths || args.has("-o --only")) && !args.has("-i --include");
        let mut adds = if only_named { Vec::new() } else { earlier.to_vec() };
        if names_paths {
            adds.push(self.staging(&[], &args, root));
        } else if args.has("-a --all -p --patch --interactive") {
            adds.push(self.staging(&["-u"], &args, root));
        }
        Some(Commit {
            repository: self.repository(root),
            only_named,
            adds,
            rewrites: args.has("--amend"),
            after_unknown_change: false,
        })
    }

    /// The words as git gets them, once the shell has expanded their wildcards.
    pub fn pathspecs(&self, words: &[Word]) -> Vec<String> {
        let cwd = self.place.cwd.as_deref().unwrap_or(Path::new(""));
        let shown = |path: &PathBuf| path.strip_prefix(cwd).unwrap_or(path).to_string_lossy().into_owned();
        let expand = |word: &Word| match word.wildcard {
            true => self.place.paths(word).iter().map(shown).collect(),
            false => vec![word.text.clone()],
        };
        words.iter().flat_map(expand).collect()
    }

    fn staging(&self, options: &[&str], args: &Args, root: &Path) -> Add {
        let is_readable = args.operands.iter().all(|word| word.known) && !args.has("--pathspec-from-file");
        let Some(cwd) = self.place.cwd.as_ref().filter(|_| is_readable) else { return Add::everything(root) };
        let pathspecs = self.pathspecs(&args.operands);
        let options = options.iter().chain(&["--"]).map(|option| (*option).to_owned());
        Add { cwd: cwd.clone(), args: options.chain(pathspecs).collect() }
    }
}

impl Add {
    pub fn everything(root: &Path) -> Self {
        Self { cwd: root.to_owned(), args: vec!["-A".to_owned(), "--".to_owned()] }
    }
}
