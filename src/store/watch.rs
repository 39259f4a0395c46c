//! The work tree as something other than a round last saw it: `watches/<name>.json` in the state.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use super::project::Project;
use super::restore;
use super::snapshot::{self, Focus, Snapshot};
use super::stored::{self, Stored};
use crate::rules::Halt;
use crate::rules::content::Change;
use crate::rules::record::{Knowledge, Record, Records};
use crate::rules::scope::Scope;

/// What it names stays in the store until it is removed. Callers hold the lock while they change one.
#[derive(Default, Serialize, Deserialize)]
pub struct Watch {
    pub first: Option<String>,
    pub latest: Option<String>,
    pub files: Records,
}

impl Stored for Watch {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str = stored::STATE_WAY_OUT;
}

impl Watch {
    fn path(project: &Project, name: &str) -> PathBuf {
        project.state(&format!("watches/{name}.json"))
    }

    pub fn load(project: &Project, name: &str) -> Result<Self> {
        Ok(stored::load(&Self::path(project, name))?.unwrap_or_default())
    }

    pub fn all(project: &Project) -> Result<Vec<Self>> {
        let files = std::fs::read_dir(project.state("watches"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        files
            .filter(|path| path.extension().is_some_and(|it| it == "json"))
            .filter_map(|path| stored::load(&path).transpose())
            .collect()
    }

    pub fn save(&self, project: &Project, name: &str) -> Result<()> {
        stored::save_privately(&Self::path(project, name), self)
    }

    pub fn remove(project: &Project, name: &str) {
        let _ = std::fs::remove_file(Self::path(project, name));
    }

    /// What has changed since the last look.
    pub fn look(&mut self, project: &Project) -> Result<Vec<Change>> {
        let load = |id: &Option<String>| Snapshot::load(&project.objects(), id.as_ref()?);
        let (start, previous) = (load(&self.first), load(&self.latest));
        let (scope, paths) = (&Scope::default(), &BTreeSet::new());
        let focus = Focus { scope, start: start.as_ref(), previous: previous.as_ref(), recent: None, paths };
        let now = Halt::split(snapshot::take(project, focus))?.map_err(|refusal| anyhow!("{refusal}"))?;
        self.latest = Some(now.save(&project.objects())?);
        if start.is_none() {
            self.first.clone_from(&self.latest);
        }
        Ok(previous
            .map(|previous| snapshot::compare(project, &previous, &now, paths).changes)
            .unwrap_or_default())
    }

    /// Takes these changes for the watched work's own.
    pub fn record(&mut self, project: &Project, changes: &[Change]) -> Result<()> {
        for change in changes {
            let record = self
                .files
                .entry(change.path.clone())
                .or_insert_with(|| Record::new(change, &change.before, Knowledge::Inferred));
            record.write(&change.before, &change.after);
        }
        restore::import(
            project,
            changes.iter().flat_map(|change| [(&change.path, &change.before), (&change.path, &change.after)]),
        )
    }
}
