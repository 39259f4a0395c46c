//! Putting files back, after saving what they hold.

use std::collections::BTreeSet;
use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::objects::{Format, blob_of};
use super::project::Project;
use super::repository::{Repository, is_reachable, read_objects};
use crate::rules::content::{Blob, Content, Source};
use crate::sys::files::{self, Staged};
use crate::sys::paths::{folders_above, to_path, to_text};
use crate::sys::{git, private, text};

/// A path, what it is to hold, and what it holds now.
#[derive(Clone)]
pub struct Reversal {
    pub path: String,
    pub wanted: Content,
    pub found: Content,
}

/// Copies from git the contents that so far only git has, so that no `git gc` can take them.
pub fn import<'a>(
    project: &Project,
    contents: impl IntoIterator<Item = (&'a String, &'a Content)>,
) -> Result<()> {
    let objects = project.objects();
    let blobs = contents.into_iter().filter_map(|(path, content)| Some((path, content.blob()?)));
    let missing: Vec<(&String, &Blob)> =
        blobs.filter(|(_, blob)| blob.source != Source::Disk && !objects.path(&blob.id).exists()).collect();
    for (repository, paths) in Repository::holding(project, missing.iter().map(|(path, _)| *path)) {
        let paths: BTreeSet<&str> = paths.into_iter().collect();
        let ids = missing
            .iter()
            .filter(|(path, _)| paths.contains(path.as_str()))
            .map(|(_, blob)| blob.id.as_str());
        if !repository.is_private {
            read_objects(repository.git(), &ids.collect::<Vec<_>>(), |id, bytes| objects.put(id, bytes))?;
        }
    }
    Ok(())
}

/// Makes sure of the very bytes to put back. Returns the paths for which they cannot be had.
pub fn prepare(project: &Project, reversals: &mut Vec<Reversal>) -> Result<Vec<String>> {
    import(project, reversals.iter().map(|reversal| (&reversal.path, &reversal.wanted)))?;
    let is_from_checkout = |reversal: &Reversal| {
        reversal.wanted.blob().is_some_and(|blob| blob.source == Source::Checkout && !blob.is_link())
    };
    let paths: Vec<String> =
        reversals.iter().filter(|it| is_from_checkout(it)).map(|it| it.path.clone()).collect();
    for (repository, paths) in Repository::holding(project, &paths) {
        let converted = repository.converted(&paths)?;
        for Reversal { path, wanted, .. } in
            reversals.iter_mut().filter(|reversal| converted.contains(&reversal.path))
        {
            let Some(blob) = wanted.blob().cloned() else { continue };
            let mut git = repository.git();
            git.args(["cat-file", "--filters", "--path"]).arg(to_path(repository.inner(path))).arg(&blob.id);
            *wanted = match git::output(&mut git) {
                Ok(bytes) => {
                    let blob = Blob { source: Source::Git, ..blob_of(&bytes, blob.mode, Format::Sha1) };
                    project.objects().put(&blob.id, &bytes)?;
                    Content::Blob(blob)
                }
                Err(_) => Content::Noted(Default::default()),
            };
        }
    }
    let is_at_hand = |content: &Content| {
        content.is_absent() || content.blob().is_some_and(|blob| project.objects().is_sound(blob))
    };
    let lost =
        reversals.extract_if(.., |reversal| !is_at_hand(&reversal.wanted) || !is_at_hand(&reversal.found));
    Ok(lost.map(|reversal| reversal.path).collect())
}

/// The folder beside a patch, for the files that `git apply` might not give back byte for byte.
pub fn copies_of(patch: &Path) -> PathBuf {
    patch.with_extension("files")
}

/// Saves a patch that brings back what is found now, under a name that no other has. Returns it, and the
/// paths that were also copied.
pub fn save(project: &Project, name: &str, reversals: &[Reversal]) -> Result<(PathBuf, Vec<String>)> {
    let (scratch, folder) = (project.scratch("patch")?, project.undone_folder()?);
    for (side, is_old) in [("a", true), ("b", false)] {
        private::create_folder(&scratch.path().join(side))?;
        for Reversal { path, wanted, found } in reversals {
            copy_out(
                project,
                if is_old { wanted } else { found },
                &scratch.path().join(side).join(to_path(path)),
            )?;
        }
    }
    // No repository and no setting of the user's may convert what is compared.
    let mut git = git::command(scratch.path());
    git.env("GIT_DIR", "/dev/null").env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    let diff = git
        .args(["diff", "--no-index", "--binary", "--no-renames", "--no-prefix", "--no-ext-diff", "a", "b"])
        .output()?;
    ensure!(
        !diff.stdout.is_empty(),
        "git made no patch: {}",
        text::one_line(&text::lossy(&diff.stderr), 300)
    );

    let suffixes = std::iter::once(String::new()).chain((2u32..).map(|number| format!("-{number}")));
    let mut names = suffixes.map(|suffix| folder.join(format!("{name}{suffix}.patch")));
    let patch = names.find(|path| !path.exists()).context("no free name for the patch")?;
    private::replace(&patch, &diff.stdout)?;
    files::sync(&patch)?;

    let mut copied = BTreeSet::new();
    let present = reversals.iter().filter(|reversal| !reversal.found.is_absent());
    for (repository, paths) in Repository::holding(project, present.clone().map(|reversal| &reversal.path)) {
        copied.extend(repository.converted(&paths)?);
    }
    for Reversal { path, found, .. } in present.filter(|reversal| copied.contains(&reversal.path)) {
        copy_out(project, found, &copies_of(&patch).join(to_path(path)))?;
    }
    Ok((patch, copied.into_iter().collect()))
}

fn copy_out(project: &Project, content: &Content, to: &Path) -> Result<()> {
    let Some(blob) = content.blob() else { return Ok(()) };
    let object = project.objects().path(&blob.id);
    if blob.is_link() {
        to.parent().map_or(Ok(()), private::create_folder)?;
        return Ok(symlink(to_path(&to_text(&fs_err::read(object)?)), to)?);
    }
    let mut copy = private::create(to)?;
    std::io::copy(&mut fs_err::File::open(object)?, &mut copy)?;
    Ok(copy.set_permissions(Permissions::from_mode(0o600 | blob.mode & 0o100))?)
}

/// Each file is written beside its place and then renamed, so that it is whole at every moment. Returns the
/// paths that were left, because something else is in their way.
pub fn put_back(project: &Project, reversals: &[Reversal]) -> Result<Vec<String>> {
    let root = project.root();
    // New files go first, to make room.
    for Reversal { path, .. } in reversals.iter().filter(|reversal| reversal.wanted.is_absent()) {
        fs_err::remove_file(root.join(to_path(path)))?;
        let _ =
            folders_above(path).rev().try_for_each(|folder| std::fs::remove_dir(root.join(to_path(folder))));
    }
    let mut blocked = Vec::new();
    for (path, blob) in
        reversals.iter().filter_map(|reversal| Some((&reversal.path, reversal.wanted.blob()?)))
    {
        let file = root.join(to_path(path));
        let is_folder = file.symlink_metadata().is_ok_and(|found| found.is_dir());
        if !is_reachable(root, path) || (is_folder && std::fs::remove_dir(&file).is_err()) {
            blocked.push(path.clone());
            continue;
        }
        file.parent().map_or(Ok(()), files::create_folder)?;
        let temporary = Staged::temporary_for(&file);
        let _ = std::fs::remove_file(&temporary);
        let written =
            write(project, blob, &file, &temporary).and_then(|()| Ok(fs_err::rename(&temporary, &file)?));
        written.inspect_err(|_| drop(std::fs::remove_file(&temporary)))?;
    }
    Ok(blocked)
}

fn write(project: &Project, blob: &Blob, file: &Path, temporary: &Path) -> Result<()> {
    let object = project.objects().path(&blob.id);
    if blob.is_link() {
        return Ok(symlink(to_path(&to_text(&fs_err::read(object)?)), temporary)?);
    }
    // Git knows only whether a file is executable, and would make a private one readable.
    let present =
        file.symlink_metadata().ok().filter(|found| found.is_file()).map(|found| found.permissions().mode());
    let mode = match present.filter(|_| blob.source != Source::Disk) {
        Some(mode) if mode & 0o100 == blob.mode & 0o100 => mode,
        Some(mode) => mode & 0o666 | (blob.mode & 0o111 & mode >> 2),
        None => blob.mode,
    };
    let mut copy = private::create(temporary)?;
    std::io::copy(&mut fs_err::File::open(object)?, &mut copy)?;
    copy.flush()?;
    copy.set_permissions(Permissions::from_mode(mode & 0o7777))?;
    Ok(copy.sync_all()?)
}
