//! Git commands that change the work tree by way of the history: restore, stash, merge and their kind.

use std::path::{Path, PathBuf};

use super::args::{Args, among};
use super::git::Git;
use super::words::Word;
use crate::sys::git;

/// The options of a subcommand that take a value.
fn valued(subcommand: &str) -> &'static str {
    match subcommand {
        "checkout" | "switch" | "restore" => "-b -B -c -C -s --orphan --create --force-create --source",
        "rebase" => "-s -X -x --strategy --strategy-option --onto --exec",
        "cherry-pick" | "revert" => "-m -X --mainline --strategy --strategy-option",
        _ => "-m -F -s -X --message --file --strategy --strategy-option",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chore {
    /// Such as `git stash`.
    pub name: String,
    /// It overwrites uncommitted work in its paths, and git keeps no copy.
    pub discards: bool,
    /// Where its paths are not known, untracked files may be among them.
    pub takes_untracked: bool,
    /// The stashes that it deletes.
    pub drops: Option<Stashes>,
    /// It puts work into a new stash.
    stashes: bool,
    root: PathBuf,
    /// `None` when the paths cannot be known beforehand.
    plan: Option<Plan>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stashes {
    pub repository: PathBuf,
    /// `None` for all of them.
    only: Option<String>,
}

impl Stashes {
    /// Those that are there now, as `git stash show` takes them.
    pub fn entries(&self) -> Vec<String> {
        let listed = git::ask(&self.repository, &["stash", "list", "--format=%gd"]).unwrap_or_default();
        let is_meant =
            |entry: &&str| self.only.as_ref().is_none_or(|only| entry.ends_with(&format!("{{{only}}}")));
        listed.lines().filter(is_meant).map(str::to_owned).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Plan {
    cwd: PathBuf,
    /// Read-only git commands that list the paths.
    questions: Vec<Vec<String>>,
}

type Questions = Option<Vec<Vec<String>>>;

impl Chore {
    /// One whose paths nobody can know beforehand.
    pub fn unknown(name: String, root: &Path) -> Self {
        Self {
            name,
            discards: false,
            takes_untracked: false,
            drops: None,
            stashes: false,
            root: root.to_owned(),
            plan: None,
        }
    }

    pub fn of(git: &Git, root: &Path) -> Option<Self> {
        let subcommand = git.subcommand.as_str();
        let args = git.args(valued(subcommand));
        let (discards, questions) = match subcommand {
            _ if args.has("--help -h --quit --edit-todo --show-current-patch") => return None,
            "restore" if !git.only_unstages() => (true, restore(&args, git)),
            "checkout" | "switch" => checkout(&args, git)?,
            "stash" => (false, stash(&args, git)?),
            "reset" if args.has("--merge --keep") => (args.has("--merge"), None),
            "merge" | "rebase" | "cherry-pick" | "revert" | "pull" => {
                (args.has("--abort --skip"), combine(subcommand, &args))
            }
            _ => return None,
        };
        let is_known = git.words().iter().all(|word| word.known) && !args.has("--pathspec-from-file");
        let plan = git.place.cwd.clone().zip(questions).filter(|_| is_known);
        let plan = plan.map(|(cwd, questions)| Plan { cwd, questions });
        let is_stash = |actions: &str| subcommand == "stash" && among(args.operand(0), actions);
        let drops = is_stash("drop clear").then(|| {
            let named = args.operands.get(1).map_or("0", |entry| &entry.text);
            let number = named.trim_start_matches("stash@{").trim_end_matches('}');
            let only = (is_stash("drop") && number.parse::<u32>().is_ok()).then(|| number.to_owned());
            Stashes { repository: git.repository(root), only }
        });
        Some(Self {
            discards,
            takes_untracked: among(subcommand, "checkout switch") && args.has("-f --force --discard-changes"),
            drops,
            stashes: subcommand == "stash" && !is_stash("drop clear pop apply branch"),
            plan,
            ..Self::unknown(format!("git {subcommand}"), root)
        })
    }

    /// A forced `git submodule update` or `deinit`, as one chore in each submodule.
    pub fn in_submodules(git: &Git, root: &Path) -> Vec<Self> {
        let args = git.args("");
        if git.subcommand != "submodule"
            || !among(args.operand(0), "update deinit")
            || !args.has("-f --force")
        {
            return Vec::new();
        }
        let mut questions = uncommitted(&[]);
        if args.operand(0) == "deinit" {
            questions.push(question("ls-files --others --exclude-standard --full-name -z", &[]));
        }
        let chore = |cwd| Self {
            discards: true,
            takes_untracked: true,
            plan: Some(Plan { cwd, questions: questions.clone() }),
            ..Self::unknown("git submodule".to_owned(), root)
        };
        git.submodules().into_iter().map(chore).collect()
    }

    /// The project paths that it would change, as the repository is now. `None` when git cannot tell.
    pub fn paths(&self) -> Option<Vec<String>> {
        let Plan { cwd, questions } = self.plan.as_ref()?;
        let top = PathBuf::from(git::ask(cwd, &["rev-parse", "--show-toplevel"])?);
        let mut paths = Vec::new();
        for question in questions {
            let listed =
                git::output(git::command(cwd).args(["-c", "diff.relative=false"]).args(question)).ok()?;
            let listed = String::from_utf8_lossy(&listed);
            let names =
                listed.split('\0').map(|name| name.trim_start_matches('\n')).filter(|name| !name.is_empty());
            let inside =
                |name| Some(top.join(name).strip_prefix(&self.root).ok()?.to_string_lossy().into_owned());
            paths.extend(names.filter_map(inside));
        }
        paths.sort();
        paths.dedup();
        Some(paths)
    }

    /// Joins the earlier ones of its line, which may change what this one finds.
    pub fn follow(mut self, earlier: &mut Vec<Self>) {
        let moves_head =
            |chore: &Self| !among(chore.name.trim_start_matches("git "), "stash restore submodule");
        self.plan = self.plan.filter(|_| !earlier.iter().any(moves_head));
        if let Some(dropped) = &mut self.drops {
            for chore in earlier.iter_mut().filter(|chore| chore.name == self.name) {
                // A stash that the line both makes and drops is no copy, and each shifts the numbers of the others.
                (chore.discards, chore.takes_untracked) = (chore.stashes, chore.stashes);
                dropped.only = None;
            }
        }
        earlier.push(self);
    }
}

fn question(start: &str, rest: &[String]) -> Vec<String> {
    start.split(' ').map(str::to_owned).chain(rest.iter().cloned()).collect()
}

fn differing(revisions: &[&str], pathspecs: &[String]) -> Vec<String> {
    let revisions = revisions.iter().chain(&["--"]).map(|revision| (*revision).to_owned());
    question(
        "diff --name-only --no-renames -z",
        &revisions.chain(pathspecs.iter().cloned()).collect::<Vec<_>>(),
    )
}

fn uncommitted(pathspecs: &[String]) -> Vec<Vec<String>> {
    vec![differing(&[], pathspecs), differing(&["--cached"], pathspecs)]
}

/// `-` is the branch before this one.
fn revision(word: &Word) -> &str {
    if word.text == "-" { "@{-1}" } else { &word.text }
}

fn restore(args: &Args, git: &Git) -> Questions {
    let source = args.values("-s --source").pop().or(args.has("-S --staged").then(|| Word::literal("HEAD")));
    Some(restored(source.as_ref(), &args.operands, git))
}

/// What differs from the source, and each file that is named, since it may differ by the time that git runs.
fn restored(source: Option<&Word>, names: &[Word], git: &Git) -> Vec<Vec<String>> {
    let pathspecs = git.pathspecs(names);
    let source = Vec::from_iter(source.map(revision));
    let mut questions = vec![differing(&source, &pathspecs)];
    if !source.is_empty() {
        questions.push(differing(&["--cached", source[0]], &pathspecs));
    }
    let is_file = |name: &String| git.place.cwd.as_ref().is_some_and(|cwd| cwd.join(name).is_file());
    let files: Vec<String> = pathspecs.into_iter().filter(is_file).collect();
    questions.extend((!files.is_empty()).then(|| question("ls-files --full-name -z --", &files)));
    questions
}

/// `None` when it only names a new branch.
fn checkout(args: &Args, git: &Git) -> Option<(bool, Questions)> {
    let creates = args.has("-b -B -c -C --orphan --create --force-create");
    let is_path = |word: &Word| {
        let is_revision = || {
            let commit = format!("{}^{{commit}}", word.text);
            git.place
                .cwd
                .as_ref()
                .is_some_and(|cwd| git::ask(cwd, &["rev-parse", "--verify", "-q", &commit]).is_some())
        };
        !word.known
            || word.text.contains('*')
            || (git.place.paths(word).iter().any(|path| path.exists()) && !is_revision())
    };
    let revisions =
        args.before_dashes.unwrap_or(usize::from(args.operands.first().is_some_and(|first| !is_path(first))));
    let (source, names) = args.operands.split_at(revisions);
    let takes_files = !names.is_empty() || args.has("-p --patch --pathspec-from-file");
    if git.subcommand == "checkout" && !creates && takes_files {
        return Some((true, Some(restored(source.first(), names, git))));
    }
    let discards = args.has("-f --force --discard-changes -m --merge");
    let mut questions = if discards { uncommitted(&[]) } else { Vec::new() };
    questions.extend(args.operands.first().map(|target| differing(&["HEAD", revision(target)], &[])));
    let empties_tree = git.subcommand == "switch" && args.has("--orphan");
    (empties_tree || !questions.is_empty()).then_some((discards, (!empties_tree).then_some(questions)))
}

/// `None` when it only looks.
fn stash(args: &Args, git: &Git) -> Option<Questions> {
    let action = if args.before_dashes == Some(0) { "" } else { args.operand(0) };
    let shown = |entry: &[Word]| {
        let entry: Vec<String> = entry.iter().map(|word| word.text.clone()).collect();
        Some(vec![question("stash show --include-untracked --name-only --no-renames -z", &entry)])
    };
    Some(match action {
        "list" | "show" | "create" | "store" => return None,
        "drop" | "clear" => Some(Vec::new()),
        "pop" | "apply" => shown(args.operands_from(1)),
        "branch" => None,
        _ => {
            let names =
                if action == "save" { &[] } else { args.operands_from(usize::from(action == "push")) };
            let pathspecs = if names.is_empty() { vec![":/".to_owned()] } else { git.pathspecs(names) };
            let mut questions = uncommitted(&pathspecs);
            if args.has("-a --all") {
                questions.push(question("ls-files --others --full-name -z --", &pathspecs));
            } else if args.has("-u --include-untracked") {
                questions
                    .push(question("ls-files --others --exclude-standard --full-name -z --", &pathspecs));
            }
            Some(questions)
        }
    })
}

fn combine(subcommand: &str, args: &Args) -> Questions {
    let onto = args.values("--onto");
    let mut revisions: Vec<&str> = args.operands.iter().chain(&onto).map(revision).collect();
    if revisions.is_empty() {
        revisions.push("@{upstream}");
    }
    let since_fork = |from: &str, to: &str| differing(&[&format!("{from}...{to}")], &[]);
    let mut questions = match subcommand {
        "merge" if args.has("--continue") => Vec::new(),
        "merge" | "cherry-pick" | "revert" if args.has("--abort") => uncommitted(&[]),
        _ if args.has("--continue --abort --skip --root") => return None,
        "merge" => revisions.iter().map(|other| since_fork("HEAD", other)).collect(),
        "rebase" => revisions
            .iter()
            .flat_map(|other| [since_fork("HEAD", other), since_fork(other, "HEAD")])
            .collect(),
        "cherry-pick" | "revert" => {
            let commits: Vec<String> =
                revisions.iter().chain(&["--"]).map(|commit| (*commit).to_owned()).collect();
            vec![question("log --no-walk -m --format= --name-only --no-renames -z", &commits)]
        }
        // What a pull brings is still on the remote.
        _ => return None,
    };
    if args.has("--autostash") {
        questions.extend(uncommitted(&[]));
    }
    Some(questions)
}
