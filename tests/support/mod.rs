//! A throwaway home folder and git project, in which tests run the real binary.
#![allow(dead_code, reason = "each test binary uses its own part of these helpers")]

pub mod rounds;
pub mod team;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const MWA: &str = env!("CARGO_BIN_EXE_mwa");

/// File helpers take a path relative to `project`, or an absolute one such as `home.join("x")`.
pub struct Sandbox {
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
    /// The whole environment of every command.
    pub env: BTreeMap<String, OsString>,
    _folder: tempfile::TempDir,
}

impl Sandbox {
    /// The project is a git repository on `main`, with one empty commit.
    pub fn new() -> Self {
        let sandbox = Self::without_git();
        sandbox.git(&["init", "-q", "-b", "main"]);
        sandbox.commit("Start");
        sandbox
    }

    pub fn without_git() -> Self {
        let folder = tempfile::Builder::new().prefix("mwa-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        // The spaces make every test a test of quoting.
        let [home, project, tmp] = ["my home", "my project", "tmp"].map(|name| root.join(name));
        for path in [&home, &project, &tmp] {
            fs::create_dir(path).unwrap();
        }
        let mut sandbox = Self { root, home: home.clone(), project, env: BTreeMap::new(), _folder: folder };
        sandbox.set_env("HOME", home);
        sandbox.set_env("TMPDIR", tmp);
        sandbox.set_env("PATH", "/usr/local/bin:/usr/bin:/bin");
        sandbox.prepend_path(Path::new(MWA).parent().unwrap());
        for (name, value) in [
            ("LANG", "C.UTF-8"),
            ("TERM", "dumb"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_AUTHOR_NAME", "Test"),
            ("GIT_AUTHOR_EMAIL", "test@example.invalid"),
            ("GIT_COMMITTER_NAME", "Test"),
            ("GIT_COMMITTER_EMAIL", "test@example.invalid"),
        ] {
            sandbox.set_env(name, value);
        }
        sandbox
    }

    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.insert(name.into(), value.as_ref().into());
    }

    pub fn prepend_path(&mut self, folder: &Path) {
        let folders = [folder.to_owned()].into_iter().chain(std::env::split_paths(&self.env["PATH"]));
        self.set_env("PATH", std::env::join_paths(folders).unwrap());
    }

    /// A command in the project with only the sandbox's environment. Adjust it, then give it to [`run`].
    pub fn command(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(&self.env).current_dir(&self.project);
        command
    }

    pub fn mwa(&self, args: &[&str]) -> Outcome {
        run(&mut self.command(MWA, args))
    }

    pub fn mwa_with_stdin(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Outcome {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(stdin.as_ref()).unwrap();
        input.rewind().unwrap();
        run(self.command(MWA, args).stdin(input))
    }

    /// Runs git, which must succeed, and gives its output without the last line break.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        run(&mut self.command("git", args)).exits(0).stdout.trim_end().to_owned()
    }

    /// Commits everything in the project.
    #[track_caller]
    pub fn commit(&self, message: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project.join(path)
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn write_executable(&self, path: impl AsRef<Path>, content: &str) {
        self.write(&path, content);
        File::open(self.path(path)).unwrap().set_permissions(PermissionsExt::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    /// Everything in the home folder and the project, to compare before and after a command.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Entry> {
        snapshot(&self.root)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    Folder,
    Link(PathBuf),
    /// The bytes are escaped, which loses nothing and reads well in a failed assertion.
    File {
        mode: u32,
        bytes: String,
    },
}

/// Every folder, link and file under `root`, except for `.git`.
pub fn snapshot(root: &Path) -> BTreeMap<PathBuf, Entry> {
    let mut tree = BTreeMap::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let entry = if path.ends_with(".git") {
                continue;
            } else if metadata.is_symlink() {
                Entry::Link(path.read_link().unwrap())
            } else if metadata.is_dir() {
                folders.push(path.clone());
                Entry::Folder
            } else {
                let bytes = fs::read(&path).unwrap().escape_ascii().to_string();
                Entry::File { mode: metadata.permissions().mode() & 0o7777, bytes }
            };
            tree.insert(path.strip_prefix(root).unwrap().to_owned(), entry);
        }
    }
    tree
}

pub fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    Outcome::new(command, output)
}

/// A finished command. Its assertions chain, and show all its output when they fail.
pub struct Outcome {
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Outcome {
    pub fn new(command: &Command, output: Output) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        Self {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            command: words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" "),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit {code}\n{self}");
        self
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on stdout\n{self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on stderr\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { code, stdout, stderr, command } = self;
        let code = code.map_or("by a signal".into(), |code| code.to_string());
        write!(f, "$ {command}\n--- exit {code}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}

/// The limit only ends a hang.
#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed() < std::time::Duration::from_secs(120));
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

/// Whether none of these processes runs any more. Their ids are separated by spaces.
pub fn have_ended(pids: &str) -> bool {
    let states = run(Command::new("ps").args(["-o", "state=", "-p", &pids.trim().replace(' ', ",")]));
    states.stdout.lines().all(|state| state.trim().starts_with('Z'))
}
