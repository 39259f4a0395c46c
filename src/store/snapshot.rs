//! The work tree as git trees, kept in a private store: the user's index, stash and objects are untouched.

mod merge;
mod restore;

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::sys::{files, git, text};

/// The private index is written often and read by nothing else, so it needs no checksum or compression.
const SETTINGS: [&str; 6] = [
    "core.looseCompression=0",
    "index.skipHash=true",
    "core.splitIndex=false",
    "core.hooksPath=/dev/null",
    "core.safecrlf=false",
    "core.fsync=none",
];
/// Keeps a command line within the system's limit.
const PATHS_PER_CALL: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: String,
    /// `None` before the first commit.
    pub head: Option<String>,
}

/// A file's mode and blob, or `None` where there is no file.
pub type Content = Option<String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    pub before: Content,
    pub after: Content,
    /// The name as the disk has it, which need not be UTF-8.
    exact: OsString,
}

impl Change {
    /// A submodule or nested repository, of which a snapshot holds only the commit.
    pub fn is_repository(&self) -> bool {
        self.before.iter().chain(&self.after).any(|content| content.starts_with("160000"))
    }
}

/// Callers hold the project's lock while they change a store.
pub struct Store {
    root: PathBuf,
    folder: PathBuf,
}

impl Store {
    pub fn new(root: &Path, folder: PathBuf) -> Self {
        Self { root: root.to_owned(), folder }
    }

    pub fn exists(&self) -> bool {
        self.folder.join("objects").exists()
    }

    pub fn take(&self) -> Result<Snapshot> {
        let last_tree = self.folder.join("tree");
        let known = fs::read_to_string(&last_tree).ok().filter(|tree| tree.ends_with('\n'));
        let _ = fs::remove_file(&last_tree);
        let _ = fs::remove_file(self.folder.join("index.lock"));
        let add = || self.git(&self.root).args(["add", "-A", "--ignore-errors", "--verbose"]).output();
        // A store that is in use needs no preparing first, unless the project has moved.
        let (head, early) = std::thread::scope(|scope| {
            let early = self.folder.join("index").exists().then(|| scope.spawn(add));
            (self.prepare(), early.and_then(|early| early.join().ok()?.ok()))
        });
        let head = head?;
        let added = early.filter(|added| added.status.code() != Some(128)).map_or_else(add, Ok)?;
        // Exit 1 means that it passed over something, such as a nested repository with no commit.
        if !matches!(added.status.code(), Some(0 | 1)) {
            // The fault may lie in the copy of the index, which the next call makes anew.
            self.rest();
            bail!(
                "cannot snapshot the work tree; try again, or fix what git names: {}",
                text::one_line(&text::lossy(&added.stderr), 400)
            );
        }
        let tree = match known {
            Some(tree) if added.stdout.is_empty() => tree,
            _ => text::lossy(&git::output(self.git(&self.root).arg("write-tree"))?),
        };
        let _ = fs::write(&last_tree, &tree);
        Ok(Snapshot { tree: tree.trim_end().to_owned(), head })
    }

    /// Drops the copy of the index, which is large, and keeps the trees.
    pub fn rest(&self) {
        for name in ["tree", "index", "index.lock"] {
            let _ = fs::remove_file(self.folder.join(name));
        }
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }

    /// Between two trees or commits; `None` stands for the empty tree.
    pub fn changes(&self, from: Option<&str>, to: Option<&str>) -> Result<Vec<Change>> {
        if from == to {
            return Ok(Vec::new());
        }
        let (from, to) = (self.or_empty(from)?, self.or_empty(to)?);
        changes_from(self.git(&self.root).args(["diff-tree", "-r", "-z", "--no-renames", &from, &to]))
            .with_context(|| {
                let folder = self.folder.display();
                format!("the snapshots in {folder} are damaged; move .mwa/state away to go on, which affects neither your work nor the ledger")
            })
    }

    pub fn between(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>> {
        self.changes(Some(&from.tree), Some(&to.tree))
    }

    /// A patch that `git apply` turns from `from` into `to` with, for these changes alone.
    pub fn patch(&self, from: &Snapshot, to: &Snapshot, changes: &[Change]) -> Result<Vec<u8>> {
        let args = ["diff-tree", "-r", "-p", "--binary", "--no-renames", &from.tree, &to.tree];
        for_paths(|| self.git(&self.root), &args, changes)
    }

    /// Those of these files that the user's index has.
    pub fn tracked(&self, changes: &[Change]) -> Result<Vec<String>> {
        Ok(names(&for_paths(|| git::command(&self.root), &["ls-files", "-z"], changes)?))
    }

    /// The files that no snapshot holds. A folder that a rule names stands for its files, and ends in `/`.
    pub fn ignored(&self) -> Result<Vec<String>> {
        let args =
            ["status", "--porcelain", "-z", "--no-renames", "--ignored=matching", "--untracked-files=all"];
        let status = names(&git::output(git::command(&self.root).args(args))?);
        Ok(status.iter().filter_map(|entry| entry.strip_prefix("!! ")).map(str::to_owned).collect())
    }

    /// What a commit would change if the `git add` calls in `adds`, each with its folder, ran first.
    pub fn staged_after<'a>(
        &self,
        from_head: bool,
        adds: impl IntoIterator<Item = (&'a Path, &'a [String])>,
    ) -> Result<Vec<Change>> {
        self.rest();
        let head = self.prepare()?;
        let head = self.or_empty(head.as_deref())?;
        if from_head {
            git::output(self.git(&self.root).args(["read-tree", "--reset", &head]))?;
        }
        for (folder, args) in adds {
            // An add that fails here fails for the real commit too.
            let _ = self.git(folder).arg("add").args(args).output();
        }
        changes_from(self.git(&self.root).args(["diff-index", "--cached", "-z", "--no-renames", &head]))
    }

    /// Takes these changes out of the user's own index.
    pub fn unstage(&self, changes: &[Change]) -> Result<()> {
        for_paths(|| git::command(&self.root), &["reset", "-q"], changes).map(drop)
    }

    /// Makes sure of the store and its index, and returns `HEAD`.
    fn prepare(&self) -> Result<Option<String>> {
        let asked = ["rev-parse", "--git-path", "index", "--git-path", "objects", "--revs-only", "HEAD"];
        let answer = git::output(git::command(&self.root).args(asked))?;
        let mut lines = answer.split(|&byte| byte == b'\n').map(|line| OsString::from_vec(line.to_vec()));
        let mut path =
            || lines.next().map(|line| self.root.join(line)).context("git did not name its folders");
        let (real_index, real_objects) = (path()?, path()?);
        let head = lines.next().and_then(|line| line.into_string().ok()).filter(|head| !head.is_empty());

        // Checked every time, because the project may have been moved.
        let (alternates, real_objects) =
            (self.folder.join("objects/info/alternates"), real_objects.as_os_str().as_encoded_bytes());
        if files::read_optional(&alternates)?.as_deref() != Some(real_objects) {
            files::replace(&alternates, real_objects)?;
        }
        if !self.folder.join("index").exists() {
            self.rest();
            if real_index.exists() {
                self.copy_index(&real_index)
                    .with_context(|| format!("cannot write in {}", self.folder.display()))?;
            }
        }
        Ok(head)
    }

    fn copy_index(&self, real: &Path) -> std::io::Result<()> {
        let temporary = self.folder.join("index.new");
        // With a newer mtime, git would miss a same-size edit made in the second of the last `git add`.
        let modified = real.metadata()?.modified()?;
        fs::copy(real, &temporary)?;
        File::open(&temporary)?.set_modified(modified)?;
        fs::rename(temporary, self.folder.join("index"))
    }

    fn or_empty(&self, tree: Option<&str>) -> Result<String> {
        match tree {
            Some(tree) => Ok(tree.to_owned()),
            None => git::ask(&self.root, &["hash-object", "-t", "tree", "--stdin"])
                .context("git cannot name the empty tree"),
        }
    }

    fn git(&self, folder: &Path) -> Command {
        let mut git = git::command(folder);
        git.env("GIT_INDEX_FILE", self.folder.join("index"))
            .env("GIT_OBJECT_DIRECTORY", self.folder.join("objects"));
        git.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        git
    }
}

fn names(output: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(output).split_terminator('\0').map(str::to_owned).collect()
}

fn for_paths(git: impl Fn() -> Command, args: &[&str], changes: &[Change]) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    for chunk in changes.chunks(PATHS_PER_CALL) {
        let paths = chunk.iter().map(|change| &change.exact);
        output.extend(git::output(git().arg("--literal-pathspecs").args(args).arg("--").args(paths))?);
    }
    Ok(output)
}

/// Reads git's raw format: `:mode mode blob blob status`, then the path.
fn changes_from(diff: &mut Command) -> Result<Vec<Change>> {
    let output = git::output(diff)?;
    let records: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
    let changes = records.chunks_exact(2).filter_map(|record| {
        let mut fields = str::from_utf8(record[0]).ok()?.strip_prefix(':')?.split(' ');
        let (old_mode, new_mode) = (fields.next()?, fields.next()?);
        let mut content =
            |mode: &str| fields.next().filter(|_| mode != "000000").map(|blob| format!("{mode} {blob}"));
        Some(Change {
            before: content(old_mode),
            after: content(new_mode),
            path: String::from_utf8_lossy(record[1]).into_owned(),
            exact: OsString::from_vec(record[1].to_vec()),
        })
    });
    Ok(changes.collect())
}
