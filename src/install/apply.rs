//! Carries out plans: all of them, or nothing.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::destination::Found;
use super::plan::{Action, Backup, Change, Plan};
use crate::sys::files::{self, Staged};
use crate::sys::worktree::resolve;

/// The caller holds the destinations' locks, and has the user's consent to any collision.
pub fn apply(plans: &[&Plan]) -> Result<()> {
    for leftover in plans.iter().flat_map(|plan| plan.destination.leftovers()) {
        let _ = fs::remove_file(leftover);
    }
    let steps: Vec<_> = plans.iter().flat_map(|plan| steps(plan)).collect();
    let (mut created, mut done) = (Vec::new(), 0);
    if let Err(error) = carry_out(&steps, &mut created, &mut done) {
        // Undoing stops at its first failure, so that a backup outlives the file that it stands for.
        let undone = steps[..done].iter().rev().try_for_each(Step::undo);
        prune(created.iter().rev());
        return Err(match undone {
            Ok(()) => {
                anyhow!("{error:#}; nothing was changed. Check the folder's permissions and free space")
            }
            Err(_) => anyhow!("{error:#}; fix that, then run the same command again to finish"),
        });
    }
    for Plan { destination, .. } in plans.iter().filter(|plan| plan.destination.backups().is_empty()) {
        let _ = fs::remove_file(destination.backup_ignore_file());
    }
    prune(plans.iter().flat_map(|plan| &plan.prune));
    Ok(())
}

/// Whatever can fail for lack of space or permission does so while staging, before anything has changed.
fn carry_out(steps: &[Step], created: &mut Vec<PathBuf>, done: &mut usize) -> Result<()> {
    let mut staged = Vec::new();
    for step in steps {
        let missing: Vec<_> = step.path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            files::create_folder(folder)?;
            created.push(folder.to_owned());
        }
        if let Some(folder) = step.path.parent().filter(|_| step.is_backup && step.after.is_some()) {
            fs_err::set_permissions(folder, Permissions::from_mode(0o700))?;
        }
        // For a removal, an empty file proves that the folder can be written.
        staged.push(stage(&step.path, step.after.unwrap_or_default(), step.permissions.as_ref())?);
    }
    for (step, staged) in steps.iter().zip(staged) {
        match step.after {
            Some(_) => staged.commit()?,
            None => remove(&step.path)?,
        }
        *done += 1;
    }
    Ok(())
}

/// In this order a kill loses nothing: a file is backed up before it is overwritten, recorded before it is
/// written, and gone or restored before the record forgets it.
fn steps(plan: &Plan) -> Vec<Step<'_>> {
    let (mut backups, mut retired, mut written) = (Vec::new(), Vec::new(), Vec::new());
    for change in plan.changes.iter().filter(|change| change.writes()) {
        let retiring = matches!(change.action, Action::Restore | Action::Remove);
        if retiring { &mut retired } else { &mut written }.push(Step::of(change));
        if let Some((backup, choices)) =
            change.saved_choices.as_ref().filter(|(backup, _)| backup.found.is_none())
        {
            backups.push(Step::private(backup.path.clone(), choices.as_bytes()));
        }
        match (&change.backup, &change.before) {
            (Some(Backup { path, found }), _) if retiring => {
                retired.push(Step {
                    before: found.as_ref(),
                    after: None,
                    ..Step::private(path.clone(), &[])
                });
            }
            (Some(Backup { path, found: None }), Some(found)) => {
                backups.push(Step::private(path.clone(), &found.bytes))
            }
            _ => {}
        }
    }
    let ignore_file = plan.destination.backup_ignore_file();
    let has_backups = !backups.is_empty() || !plan.destination.backups().is_empty();
    if has_backups && !ignore_file.exists() {
        backups.insert(0, Step::private(ignore_file, b"*\n"));
    }
    let record = plan.record.iter().filter(|record| record.writes()).map(Step::of);
    backups.into_iter().chain(retired).chain(record).chain(written).collect()
}

/// One file is replaced or removed.
struct Step<'a> {
    path: PathBuf,
    before: Option<&'a Found>,
    after: Option<&'a [u8]>,
    permissions: Option<Permissions>,
    is_backup: bool,
}

impl<'a> Step<'a> {
    fn of(change: &'a Change) -> Self {
        let Change { path, before, after, permissions, .. } = change;
        Self {
            path: path.clone(),
            before: before.as_ref(),
            after: after.as_deref(),
            permissions: permissions.clone(),
            is_backup: false,
        }
    }

    /// A new file in the folder of backups, which only its owner can read.
    fn private(path: PathBuf, bytes: &'a [u8]) -> Self {
        let permissions = Some(Permissions::from_mode(0o600));
        Self { path, before: None, after: Some(bytes), permissions, is_backup: true }
    }

    fn undo(&self) -> Result<()> {
        match self.before {
            Some(found) => stage(&self.path, &found.bytes, Some(&found.permissions))?.commit(),
            None => remove(&self.path),
        }
    }
}

fn stage(path: &Path, bytes: &[u8], permissions: Option<&Permissions>) -> Result<Staged> {
    let staged = Staged::new(path, bytes)?;
    if let Some(permissions) = permissions {
        fs::set_permissions(Staged::temporary_for(&resolve(path)), permissions.clone())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(staged)
}

/// A symlink is the user's, so the file that it leads to goes instead.
fn remove(path: &Path) -> Result<()> {
    fs::remove_file(resolve(path)).with_context(|| format!("cannot remove {}", path.display()))
}

/// A folder that holds anything stays.
fn prune<'a>(folders: impl Iterator<Item = &'a PathBuf>) {
    for folder in folders {
        let _ = fs::remove_dir(folder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::install::destination::Destination;
    use crate::install::manifest::Manifest;
    use crate::source::{Artifact, Layout};

    #[test]
    fn a_failure_after_staging_undoes_the_steps_before_it() {
        static LAYOUT: Layout =
            Layout { files: &["*.js"], section: None, state: "state", harness_tables: &[] };
        let temporary = tempfile::tempdir().unwrap();
        let folder = temporary.path();
        let destination = Destination { folder: folder.into(), anchor: folder.into(), layout: &LAYOUT };
        let [a, b, c] = ["a.js", "b.js", "c.js"].map(|name| Artifact::code(name.into(), "//", "code\n"));
        for (name, text) in [("a.js", a.text.as_str()), ("b.js", &b.text), ("c.js", "the user's")] {
            fs::write(folder.join(name), text).unwrap();
        }
        let plan = Plan::new(destination, &[c], &Manifest::default()).unwrap();
        // So the backup of c.js and the removal of a.js succeed, and the removal of b.js fails.
        fs::remove_file(folder.join("b.js")).unwrap();

        let error = apply(&[&plan]).unwrap_err().to_string();

        assert!(error.contains("b.js") && error.contains("nothing was changed"), "{error}");
        assert_eq!(fs::read_to_string(folder.join("a.js")).unwrap(), a.text);
        assert_eq!(fs::read_to_string(folder.join("c.js")).unwrap(), "the user's");
        assert_eq!(fs::read_dir(folder).unwrap().count(), 2);
    }
}
