//! What no kept task needs leaves the store.

use std::collections::HashSet;

use anyhow::Result;

use super::index::Index;
use super::journal;
use super::project::Project;
use super::snapshot::Snapshot;
use super::watch::Watch;
use crate::rules::content::Content;
use crate::rules::record::Records;
use crate::rules::timeline::{self, Entry};

/// How many of the latest tasks keep their snapshots, with which a later judgement names what changed meanwhile.
const KEPT_SNAPSHOTS: usize = 5;

struct Needed<'a> {
    project: &'a Project,
    ids: HashSet<String>,
}

/// The caller holds the lock, and has saved the index.
pub fn sweep(project: &Project, index: &Index) -> Result<()> {
    let mut needed = Needed { project, ids: HashSet::new() };
    index.recent.iter().for_each(|id| needed.add_snapshot_and_files(id));
    for watch in Watch::all(project)? {
        watch.first.iter().chain(&watch.latest).for_each(|id| needed.add_snapshot_and_files(id));
        needed.add_records(&watch.files);
    }
    for (age, round) in index.latest_rounds(project, |_| true)?.iter().rev().enumerate() {
        needed.add_records(round.records());
        needed.add_records(&round.inherited);
        let is_open = index.is_open(round.id);
        if !is_open && age >= KEPT_SNAPSHOTS {
            continue;
        }
        let entries = journal::read(project, round.id)?;
        let mut looks = timeline::looks(&entries);
        for look in [looks.next(), looks.next_back()].into_iter().flatten() {
            if is_open {
                needed.add_snapshot_and_files(&look.snapshot)
            } else {
                drop(needed.add_snapshot(&look.snapshot))
            }
        }
        for entry in entries.iter().filter(|_| is_open) {
            match entry {
                Entry::Looked(look) => {
                    needed.add(look.changes.iter().flat_map(|change| [&change.before, &change.after]))
                }
                Entry::Edit { files, .. } | Entry::Edited { files, .. } => needed.add(files.values()),
                _ => {}
            }
        }
    }
    project.objects().keep_only(&needed.ids);
    Ok(())
}

impl Needed<'_> {
    fn add<'c>(&mut self, contents: impl Iterator<Item = &'c Content>) {
        self.ids.extend(contents.filter_map(|content| Some(content.blob()?.id.clone())));
    }

    fn add_records(&mut self, records: &Records) {
        self.add(
            records
                .values()
                .flat_map(|record| [&record.original, &record.before, &record.left, &record.current]),
        );
    }

    fn add_snapshot(&mut self, id: &str) -> Option<Snapshot> {
        let snapshot = Snapshot::load(&self.project.objects(), id)?;
        self.ids.insert(id.to_owned());
        self.ids.extend(snapshot.objects().0.cloned());
        Some(snapshot)
    }

    fn add_snapshot_and_files(&mut self, id: &str) {
        let snapshot = self.add_snapshot(id);
        self.ids.extend(snapshot.iter().flat_map(|snapshot| snapshot.objects().1).cloned());
    }
}
