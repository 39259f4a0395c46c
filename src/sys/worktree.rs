//! Where a project is, and where a path lies in it. Nothing here writes.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;

use super::paths::{to_path, to_text};

/// The kernel's own limit on a chain of symlinks.
const MAX_LINKS: u32 = 40;

#[derive(Clone, Debug)]
pub struct Worktree {
    /// Absolute, with symlinks resolved.
    pub root: PathBuf,
    pub in_git: bool,
    /// This work tree's own, where a repository has several.
    pub git_folder: Option<PathBuf>,
}

impl Worktree {
    /// The git work tree around `folder`, else the nearest folder with mwa's state, else `folder`.
    /// It starts no process, because hooks call it on every tool call.
    pub fn around(folder: &Path) -> Self {
        let folder = resolve(folder);
        let in_git = folder.ancestors().find_map(|above| Some((above, git_folder_of(above)?)));
        let with_state = || folder.ancestors().find(|above| above.join(".mwa/state").exists());
        match in_git {
            Some((root, git_folder)) => {
                Self { root: root.to_owned(), in_git: true, git_folder: Some(git_folder) }
            }
            None => {
                Self { root: with_state().unwrap_or(&folder).to_owned(), in_git: false, git_folder: None }
            }
        }
    }

    /// Where the absolute `path` really leads, relative to the root ("" for the root itself).
    /// `None` when that is outside the project.
    pub fn locate(&self, path: &Path) -> Option<String> {
        self.relative(&resolve(path))
    }

    /// As [`Self::locate`], but a last component that is a symlink stands for itself, as for `rm` and `mv`.
    pub fn locate_entry(&self, path: &Path) -> Option<String> {
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => self.relative(&resolve(parent).join(name)),
            _ => self.locate(path),
        }
    }

    fn relative(&self, resolved: &Path) -> Option<String> {
        Some(to_text(resolved.strip_prefix(&self.root).ok()?.as_os_str().as_encoded_bytes()))
    }

    /// Whether git ignores this project path. It starts a process.
    pub fn ignores(&self, path: &str) -> bool {
        let mut git = super::git::command(&self.root);
        git.args(["check-ignore", "-q", "--"]).arg(to_path(&format!("./{path}"))).stderr(Stdio::null());
        self.in_git && git.status().is_ok_and(|status| status.success())
    }
}

/// The git folder of the work tree whose root this is. A `.git` that git would not accept, such as the empty
/// folder that a sandbox leaves, is none.
pub fn git_folder_of(root: &Path) -> Option<PathBuf> {
    let mut folder = root.join(".git");
    if !folder.metadata().ok()?.is_dir() {
        let link = to_text(&fs::read(folder).ok()?);
        folder = resolve(&root.join(to_path(link.strip_prefix("gitdir:")?.trim())));
    }
    folder.join("HEAD").exists().then_some(folder)
}

/// Follows `..` and symlinks as the kernel would, also where the end of the path does not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    let (mut resolved, mut links) = (PathBuf::new(), 0);
    walk(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()), &mut resolved, &mut links);
    resolved
}

fn walk(path: &Path, resolved: &mut PathBuf, links: &mut u32) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved.pop();
            }
            Component::RootDir | Component::Prefix(_) => resolved.push(component),
            Component::Normal(name) => {
                let listed = cfg!(target_os = "macos").then(|| listed_name(resolved, name)).flatten();
                // On a volume that tells letter case apart, the other spelling is another file.
                resolved.push(
                    listed.filter(|_| resolved.join(name).symlink_metadata().is_ok()).unwrap_or(name.into()),
                );
                if *links < MAX_LINKS
                    && let Ok(target) = fs::read_link(&resolved)
                {
                    *links += 1;
                    resolved.pop();
                    walk(&target, resolved, links);
                }
            }
        }
    }
}

/// How `folder` spells `name`. macOS opens a file under any letter case, and git reports it under this one.
fn listed_name(folder: &Path, name: &OsStr) -> Option<OsString> {
    let lower = name.to_str()?.to_lowercase();
    let names = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
    names.filter(|it| it.to_str().is_some_and(|it| it.to_lowercase() == lower)).max_by_key(|it| it == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_takes_the_letter_case_of_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let listed = |name: &str| listed_name(folder.path(), name.as_ref());
        fs::write(folder.path().join("Été.md"), "").unwrap();
        assert_eq!(listed("éTÉ.MD").unwrap(), "Été.md");
        assert_eq!(listed("new.md"), None);
    }
}
