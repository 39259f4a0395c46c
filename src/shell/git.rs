//! What a `git` command does to the work tree, the index and the history.

use std::path::{Path, PathBuf};

use super::args::{Args, among};
use super::programs::{self, Change, Effects};
use super::words::{Place, Word};
use crate::sys::git;
use crate::sys::text::shell_quote;
use crate::sys::worktree::Worktree;

const COMMIT_VALUED: &str = "-m -F -C -c -t -S? -u? --message --file --reuse-message --reedit-message --template \
    --author --date --cleanup --fixup --squash --trailer --pathspec-from-file";

/// No alias can take these names, so git need not be asked.
const EVERYDAY: &str = "add branch checkout commit diff fetch grep log ls-files merge pull push rebase reset restore \
    rev-parse show stash status switch";
/// A line for each submodule is read anew, so only so many are.
const MAX_SUBMODULES: usize = 16;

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
    /// Its own options name another folder of hooks.
    moves_hooks: bool,
}

impl Git {
    pub fn new(arguments: &[Word], place: &Place) -> Self {
        let args = Args::leading(arguments, "-C -c --git-dir --work-tree --namespace --config-env");
        let is_harmless = |setting: &Word| {
            ["color.", "core.quotepath=", "user.name=", "user.email="]
                .iter()
                .any(|key| setting.text.to_lowercase().starts_with(key))
                || setting.text == "core.pager=cat"
        };
        Self {
            subcommand: args.operand(0).to_owned(),
            arguments: args.operands_from(1).to_vec(),
            moves_hooks: args
                .values("-c --config-env")
                .iter()
                .any(|setting| setting.text.to_lowercase().starts_with("core.hookspath")),
            place: args
                .values("-C --work-tree")
                .iter()
                .fold(place.clone(), |place, folder| place.within(folder)),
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
        let args = self.args(if self.subcommand == "grep" { "-A -B -C -m -e" } else { "-S -G -n --output" });
        let effects = match self.subcommand.as_str() {
            "diff" | "show" | "log" => {
                Effects::writing(programs::writes(&args.values("--output"), Change::Content, &self.place))
            }
            "status" | "blame" | "rev-parse" | "check-ignore" => Effects::default(),
            "branch" => Effects::default()
                .further_if(!args.operands.is_empty() || !args.has_only("--show-current -a -r -v --list")),
            "grep" => Effects::searching(
                args.operands_from(args.before_dashes.unwrap_or(usize::from(!args.has("-e")))),
            )
            .further_if(args.has("-O --open-files-in-pager")),
            "ls-files" => Effects::searching(&args.operands),
            "ls-tree" => Effects::searching(args.operands_from(1)),
            "stash" if among(args.operand(0), "list show") => Effects::default(),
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
        // With `-C`, its paths start elsewhere than the shell's.
        let absolute = |word: &Word| match &self.place.cwd {
            Some(cwd) if word.known => {
                Word { text: cwd.join(&word.text).to_string_lossy().into_owned(), ..word.clone() }
            }
            _ => Word { known: false, ..word.clone() },
        };
        Effects { searched: effects.searched.iter().map(absolute).collect(), ..effects }
            .further_if(self.reconfigured)
    }

    /// The lines that it runs, each in its folder: that of an alias, or those of `submodule foreach`.
    pub fn inner_scripts(&self) -> Vec<(String, Place)> {
        let spell = |words: &[Word]| {
            let quote = |word: &Word| match word.known && !word.wildcard {
                true => shell_quote(&word.text),
                false => word.text.clone(),
            };
            words.iter().map(quote).collect::<Vec<_>>().join(" ")
        };
        let Some(cwd) = self.place.cwd.as_deref().filter(|_| !among(&self.subcommand, EVERYDAY)) else {
            return Vec::new();
        };
        let args = Args::leading(&self.arguments, "");
        if self.subcommand == "submodule" && args.operand(0) == "foreach" {
            let line = match &Args::leading(args.operands_from(1), "").operands[..] {
                [script] => script.text.clone(),
                words => spell(words),
            };
            return self
                .submodules()
                .iter()
                .take(MAX_SUBMODULES)
                .map(|it| (line.clone(), Place::at(it)))
                .collect();
        }
        let alias = git::ask(cwd, &["config", "--get", &format!("alias.{}", self.subcommand)]);
        let (rest, commitizen) = (spell(&self.arguments), (self.subcommand == "cz").then_some("!git-cz"));
        Vec::from_iter(alias.as_deref().or(commitizen).map(|alias| match alias.strip_prefix('!') {
            Some(script) => (format!("{script} {rest}"), Place::at(&Worktree::around(cwd).root)),
            None => (format!("git {alias} {rest}"), self.place.clone()),
        }))
    }

    /// The folders of those that are checked out, at any depth.
    pub fn submodules(&self) -> Vec<PathBuf> {
        let question = ["submodule", "foreach", "--quiet", "--recursive", "pwd"];
        let listed = self.place.cwd.as_deref().and_then(|cwd| git::ask(cwd, &question));
        listed.unwrap_or_default().lines().map(PathBuf::from).collect()
    }

    /// Whether it turns a stash into a commit, by no way of the index.
    pub fn commits_stash(&self) -> bool {
        let args = self.args("-m -F -s -X --message --mainline");
        let is_stash = |word: &Word| {
            word.text.trim_start_matches("refs/").split(['@', '^', '~']).next() == Some("stash")
        };
        let only_applies =
            args.has("--no-commit --squash") || (self.subcommand == "cherry-pick" && args.has("-n"));
        among(&self.subcommand, "merge cherry-pick rebase")
            && !only_applies
            && args.operands.iter().any(is_stash)
    }

    pub fn applies_patch(&self) -> bool {
        let args = self.args("");
        let only_looks = args.has("--check --stat --numstat --summary --cached --abort --quit --help -h");
        among(&self.subcommand, "apply am") && (args.has("--apply") || !only_looks)
    }

    /// Whether it throws away all uncommitted or untracked work at once.
    pub fn wipes(&self) -> bool {
        let args = self.args("-e --exclude");
        match self.subcommand.as_str() {
            _ if args.has("--help -h") => false,
            "reset" => args.has("--hard --har"),
            "clean" => !args.has("-n --dry-run -X"),
            "checkout-index" => args.has("-f --force") && !args.has("--prefix"),
            "read-tree" => args.has("-u"),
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

    /// The option with which it passes over the repository's hooks.
    pub fn skips_hooks(&self) -> Option<&'static str> {
        let args = self.args(COMMIT_VALUED);
        // Git takes any start of an option that is not ambiguous.
        let is_told =
            args.has("--no-verify --no-verif --no-veri") || (self.subcommand == "commit" && args.has("-n"));
        is_told.then_some("--no-verify").or(self.moves_hooks.then_some("-c core.hooksPath"))
    }

    /// Whether it changes the index or `HEAD` in a way that no `git add` can stand for.
    pub fn rewrites_index(&self) -> bool {
        let args = self.args("");
        match self.subcommand.as_str() {
            "reset" => !self.only_unstages(),
            "restore" => args.has("-s --source"),
            "apply" => args.has("--cached"),
            subcommand => among(subcommand, "update-index read-tree"),
        }
    }

    /// Whether it does no more than stage, unstage or commit.
    pub fn stages_or_commits(&self) -> bool {
        let plainly = match self.subcommand.as_str() {
            "add" | "stage" => !self.args("").has("-e --edit -f --force"),
            "commit" => true,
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
        let repository = self.repository(root);
        if among(&self.subcommand, "merge rebase cherry-pick revert am") && args.has("--continue") {
            let rewrites = self.subcommand == "rebase";
            return Some(Commit { repository, adds: earlier.to_vec(), rewrites, ..Commit::default() });
        }
        if self.subcommand != "commit" || args.has("--dry-run --help -h") {
            return None;
        }
        let names_paths = !args.operands.is_empty() || args.has("--pathspec-from-file");
        // An unknown word may turn out to be an option, or nothing at all.
        let is_sure = self.place.cwd.is_some() && args.operands.iter().all(|word| word.known);
        let only_named = is_sure && (names_paths || args.has("-o --only")) && !args.has("-i --include");
        let mut adds = if only_named { Vec::new() } else { earlier.to_vec() };
        if names_paths {
            adds.push(self.staging(&[], &args, &repository));
        } else if args.has("-a --all -p --patch --interactive") {
            adds.push(self.staging(&["-u"], &args, &repository));
        }
        Some(Commit {
            repository,
            only_named,
            adds,
            rewrites: args.has("--amend --amen --ame --am"),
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

impl Commit {
    pub fn of_everything(repository: &Path) -> Self {
        Self { repository: repository.to_owned(), adds: vec![Add::everything(repository)], ..Self::default() }
    }
}

impl Add {
    fn everything(root: &Path) -> Self {
        Self { cwd: root.to_owned(), args: vec!["-A".to_owned(), "--".to_owned()] }
    }
}
