//! A lasting copy of the binary, for user-level installs that were run from a package runner's cache.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::sys::files::{self, Staged};
use crate::sys::text;
use crate::sys::worktree::resolve;

pub struct Binary {
    running: PathBuf,
    home: PathBuf,
    /// Where the lasting copy goes.
    pub copy: PathBuf,
}

impl Binary {
    pub fn of_user(home: &Path) -> Result<Self> {
        let running = std::env::current_exe().context("cannot find mwa's own path")?;
        Ok(Self { running, home: home.to_owned(), copy: home.join(".mwa/bin/mwa") })
    }

    /// What hooks call.
    pub fn lasting(&self) -> &Path {
        if self.vanishes() { &self.copy } else { &self.running }
    }

    /// In the cache of npx, uvx, pnpm dlx, yarn dlx or bunx, wherever that was put, or in any other of the user's.
    fn vanishes(&self) -> bool {
        let path = resolve(&self.running);
        let names: Vec<_> = path.iter().filter_map(|name| name.to_str()).collect();
        let is_numbered = |name: &str, start| {
            name.strip_prefix(start).is_some_and(|rest: &str| rest.starts_with(|c: char| c.is_ascii_digit()))
        };
        let is_cache = |pair: &[&str]| {
            ["_npx", "dlx"].contains(&pair[0])
                || ["archive-v", "environments-v", "builds-v", "dlx-", "bunx-"]
                    .iter()
                    .any(|it| is_numbered(pair[0], *it))
                || is_numbered(pair[0], "v") && pair[1] == "links"
        };
        names.windows(2).any(is_cache)
            || [".cache", "Library/Caches", ".bun/install/cache"]
                .iter()
                .any(|it| path.starts_with(self.home.join(it)))
    }

    /// Whether the copy is due, and is missing or of another build.
    pub fn needs_copy(&self) -> bool {
        self.vanishes() && fs::read(&self.copy).ok() != fs::read(&self.running).ok()
    }

    /// Makes the copy if it is due, and notes that the install with this record calls it.
    pub fn keep_for(&self, record: &Path) -> Result<()> {
        let mut users = self.users();
        if users.insert(record.to_string_lossy().into()) {
            self.save_users(&users)?;
        }
        if self.needs_copy() {
            let staged = Staged::new(&self.copy, &fs_err::read(&self.running)?)?;
            fs_err::set_permissions(
                Staged::temporary_for(&resolve(&self.copy)),
                Permissions::from_mode(0o755),
            )?;
            staged.commit()?;
        }
        Ok(())
    }

    /// Removes the copy once no install calls it, and says whether it did.
    pub fn remove_unless(&self, calls_it: impl Fn(&Path) -> bool) -> Result<bool> {
        if !self.list().exists() || self.users().iter().any(|record| calls_it(Path::new(record))) {
            return Ok(false);
        }
        let existed = self.copy.exists();
        for file in [&self.copy, &Staged::temporary_for(&self.copy), &self.list()] {
            if file.exists() {
                fs_err::remove_file(file)?;
            }
        }
        for folder in self.copy.ancestors().skip(1).take(2) {
            let _ = fs::remove_dir(folder);
        }
        Ok(existed)
    }

    /// Variables move a harness's folder, so only a list can name every install.
    fn list(&self) -> PathBuf {
        self.copy.with_file_name("installs.txt")
    }

    fn users(&self) -> BTreeSet<String> {
        text::read(&self.list()).unwrap_or_default().lines().map(String::from).collect()
    }

    fn save_users(&self, users: &BTreeSet<String>) -> Result<()> {
        files::replace(
            &self.list(),
            users.iter().map(|user| format!("{user}\n")).collect::<String>().as_bytes(),
        )
    }
}
