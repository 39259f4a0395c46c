//! The manager's git chores, such as `restore` and `merge`: they keep off open rounds, and lose nothing.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::engine::Engine;
use crate::rules::commands::Chore;
use crate::rules::content::Tracking;
use crate::rules::scope::Scope;
use crate::rules::{Guarded, Rule, verdict};
use crate::store::index::Index;
use crate::store::repository::Repository;
use crate::store::restore::{self, Reversal};
use crate::store::snapshot::{self, Focus};
use crate::sys::text::shell_quote;

impl Engine {
    pub(super) fn check_chores(&self, chores: &[Chore]) -> Guarded<()> {
        let open = if chores.is_empty() { Vec::new() } else { Index::load(&self.project)?.open };
        for chore in chores.iter().filter(|_| !open.is_empty()) {
            let paths = chore.paths();
            for open in open.iter().filter(|open| !open.scope.entries().is_empty()) {
                let touched = match &paths {
                    Some(paths) => verdict::paths(paths.iter().filter(|path| open.scope.contains(path))),
                    None => Some("files".to_owned()),
                };
                if let Some(touched) = touched {
                    return Rule::ManagerShell.halt(format!(
                        "`{}` would change {touched} of round {}, which is still open. Wait for its verdict first.",
                        chore.name, open.round
                    ));
                }
            }
        }
        Ok(())
    }

    /// Saves the uncommitted work that these would discard, and says where.
    pub(super) fn save_before_chores(&self, chores: &[Chore]) -> Guarded<Option<String>> {
        let saved = [self.save_edits(chores)?, self.save_stashes(chores)?].concat();
        Ok((!saved.is_empty()).then(|| {
            format!(
                "From mwa: this discards uncommitted work, which is saved first. To have it again: {}",
                saved.join("; ")
            )
        }))
    }

    fn save_stashes(&self, chores: &[Chore]) -> Result<Vec<String>> {
        let (mut saved, mut seen) = (Vec::new(), BTreeSet::new());
        for stashes in chores.iter().filter_map(|chore| chore.drops.as_ref()) {
            let Some(repository) = self.repository_at(&stashes.repository) else { continue };
            let _lock = self.project.lock()?;
            for entry in
                stashes.entries().into_iter().filter(|it| seen.insert((&stashes.repository, it.clone())))
            {
                let show = [
                    "stash",
                    "show",
                    "--include-untracked",
                    "--raw",
                    "--no-abbrev",
                    "--no-renames",
                    "-z",
                    &entry,
                ];
                let differences = repository.raw_diff(repository.git().args(show))?.into_iter();
                let reversals =
                    differences.map(|it| Reversal { path: it.path, wanted: it.from, found: it.to });
                saved.extend(self.save_as("dropped-stash", reversals.collect())?);
            }
        }
        Ok(saved)
    }

    /// The project's repository, or one inside it, by the top of its work tree.
    pub(super) fn repository_at(&self, top: &Path) -> Option<Repository> {
        let place = self.project.tree.locate(top)?;
        let prefix = if place.is_empty() { place } else { place + "/" };
        Repository::at(&self.project, &prefix).filter(|repository| !repository.is_private)
    }

    fn save_edits(&self, chores: &[Chore]) -> Guarded<Vec<String>> {
        let paths: Option<Vec<Vec<String>>> =
            chores.iter().filter(|chore| chore.discards).map(Chore::paths).collect();
        let paths: Option<BTreeSet<String>> = paths.map(|paths| paths.into_iter().flatten().collect());
        if paths.as_ref().is_some_and(BTreeSet::is_empty) {
            return Ok(Vec::new());
        }
        let (project, _lock) = (&self.project, self.project.lock()?);
        let named = paths.clone().unwrap_or_default();
        let now = snapshot::take(
            project,
            Focus { scope: &Scope::default(), start: None, previous: None, recent: None, paths: &named },
        )?;
        let takes_untracked = chores.iter().any(|chore| chore.takes_untracked);
        let at_risk = now.files.into_iter().filter(|(path, file)| match &paths {
            Some(paths) => paths.contains(path) && file.tracking != Tracking::Clean,
            None if file.tracking == Tracking::Untracked => takes_untracked && file.content.blob().is_some(),
            None => file.tracking == Tracking::Modified,
        });
        let (mut in_tree, mut in_index) = (Vec::new(), Vec::new());
        for (path, file) in at_risk {
            let reversal = |found| Reversal { path: path.clone(), wanted: file.committed.clone(), found };
            in_index.extend(
                file.staged
                    .clone()
                    .filter(|staged| *staged != file.content && !staged.is_absent())
                    .map(reversal),
            );
            in_tree.extend((file.content != file.committed).then(|| reversal(file.content.clone())));
        }
        let saved = [self.save_as("discarded", in_tree)?, self.save_as("discarded-staged", in_index)?];
        Ok(saved.into_iter().flatten().collect())
    }

    fn save_as(&self, name: &str, mut reversals: Vec<Reversal>) -> Result<Option<String>> {
        restore::import(&self.project, reversals.iter().map(|reversal| (&reversal.path, &reversal.found)))?;
        restore::prepare(&self.project, &mut reversals)?;
        if reversals.is_empty() {
            return Ok(None);
        }
        let (patch, _) = restore::save(&self.project, name, &reversals)?;
        Ok(Some(format!(
            "git apply {}",
            shell_quote(&patch.strip_prefix(self.project.root()).unwrap_or(&patch).to_string_lossy())
        )))
    }
}
