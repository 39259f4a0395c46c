//! Looking at the work tree for a round, and writing into its timeline what has changed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};

use super::engine::Engine;
use crate::rules::content::{Change, Content, Tracking};
use crate::rules::record::Records;
use crate::rules::timeline::{self, Commits, Entry, Look};
use crate::rules::{Guarded, Halt};
use crate::store::index::Index;
use crate::store::objects::{self, Format};
use crate::store::repository::is_reachable;
use crate::store::round::Round;
use crate::store::snapshot::{self, Comparison, Focus, Snapshot};
use crate::store::{committed, journal};
use crate::sys::paths::{folders_above, to_path};

impl Engine {
    /// Adds a look to the timeline, and then the entries in `then`. The caller holds the lock.
    pub(super) fn look(
        &self,
        index: &Index,
        round: &Round,
        then: impl IntoIterator<Item = Entry>,
    ) -> Result<Vec<Entry>> {
        let mut entries = self.timeline(index, round.id)?;
        let added: Vec<Entry> =
            [Entry::Looked(self.peek(index, round, &entries)?)].into_iter().chain(then).collect();
        journal::append(&self.project, round.id, &added)?;
        entries.extend(added);
        Ok(entries)
    }

    /// A close that was cut short has not happened.
    pub(super) fn timeline(&self, index: &Index, round: u64) -> Result<Vec<Entry>> {
        let mut entries = journal::read(&self.project, round)?;
        entries.retain(|entry| !matches!(entry, Entry::Closed) || !index.is_open(round));
        Ok(entries)
    }

    /// What has changed since the last look of this timeline.
    pub(super) fn peek(&self, index: &Index, round: &Round, entries: &[Entry]) -> Result<Look> {
        let load = |look: Option<&Look>| Snapshot::load(&self.project.objects(), &look?.snapshot);
        let (start, previous) =
            (load(timeline::looks(entries).next()), load(timeline::looks(entries).next_back()));
        let mut edited = BTreeSet::new();
        for entry in entries.iter().rev().take_while(|entry| !matches!(entry, Entry::Looked(_))) {
            if let Entry::Edit { files, .. } | Entry::Edited { files, .. } = entry {
                edited.extend(files.keys().cloned());
            }
        }
        let looked =
            self.look_from(index, round, start.as_ref().or(previous.as_ref()), previous.as_ref(), edited);
        Ok(Halt::split(looked)?.map_err(|refusal| anyhow!("{refusal}"))?.0)
    }

    /// With no `start`, this is the look that the round begins with.
    pub(super) fn look_from(
        &self,
        index: &Index,
        round: &Round,
        start: Option<&Snapshot>,
        previous: Option<&Snapshot>,
        edited: BTreeSet<String>,
    ) -> Guarded<(Look, Snapshot)> {
        let (project, records) = (&self.project, round.records());
        let recent = index
            .recent
            .as_ref()
            .filter(|_| start.is_none() || round.end.is_some())
            .and_then(|id| Snapshot::load(&project.objects(), id));
        let paths = edited.iter().chain(records.keys()).cloned().collect();
        let now = snapshot::take(
            project,
            Focus { scope: &round.packet.scope, start, previous, recent: recent.as_ref(), paths: &paths },
        )?;
        let Comparison { changes, touched, committed, is_partial } = match previous {
            Some(previous) => snapshot::compare(project, previous, &now, &edited),
            None => since_records(records, &now),
        };
        let is_mwas = |path: &&String| path.starts_with(".mwa/") || **path == self.bounds.feature_list;
        let mut by_mwa = BTreeSet::new();
        for path in changes.iter().map(|change| &change.path).filter(is_mwas) {
            by_mwa.extend(committed::is_as_written(project, path)?.then(|| path.clone()));
        }
        let commit_of =
            |snapshot: &Snapshot, prefix: &String| snapshot.heads.get(prefix).map(|head| head.commit.clone());
        let look = Look {
            snapshot: now.save(&project.objects())?,
            leavings: changes
                .iter()
                .filter(|change| index.is_leaving(change))
                .map(|change| change.path.clone())
                .collect(),
            commits: committed.map(|committed| commits(committed, start, &now)),
            head_moved: start.is_some_and(|start| {
                start.heads.keys().any(|prefix| {
                    commit_of(&now, prefix).is_some_and(|now| Some(now) != commit_of(start, prefix))
                })
            }),
            changes,
            touched,
            by_mwa,
            is_partial,
        };
        Ok((look, now))
    }

    /// What lies at a project path, with no copy made.
    pub(super) fn content_of(&self, round: &Round, path: &str) -> Content {
        let root = self.project.root();
        if is_reachable(root, path) {
            objects::look_at(&root.join(to_path(path)), format_of(round, path))
        } else {
            Content::Absent
        }
    }

    /// As [`Self::content_of`], with copies. The caller holds the lock.
    pub(super) fn keep(
        &self,
        round: &Round,
        paths: impl IntoIterator<Item = String>,
    ) -> Result<BTreeMap<String, Content>> {
        let keep = |path: String| {
            let content = self
                .project
                .objects()
                .keep(&self.project.root().join(to_path(&path)), format_of(round, &path))?;
            Ok((path, content))
        };
        paths.into_iter().map(keep).collect()
    }
}

fn format_of(round: &Round, path: &str) -> Format {
    folders_above(path)
        .rev()
        .chain([""])
        .find_map(|prefix| round.heads.get(prefix))
        .map(|head| head.format)
        .unwrap_or_default()
}

/// Without the last snapshot, only the task's own files can be compared.
fn since_records(records: &Records, now: &Snapshot) -> Comparison {
    let changes = records.iter().filter_map(|(path, record)| {
        let file = now.files.get(path).filter(|file| file.content != record.current)?;
        let (before, after) = (record.current.clone(), file.content.clone());
        Some(Change {
            path: path.clone(),
            before,
            after,
            was: record.tracking,
            is: file.tracking,
            staged: None,
        })
    });
    Comparison { changes: changes.collect(), is_partial: true, ..Comparison::default() }
}

fn commits(committed: BTreeMap<String, Content>, start: Option<&Snapshot>, now: &Snapshot) -> Commits {
    let was_there = |path: &String, content: &Content| {
        let Some(then) =
            start.and_then(|start| start.files.get(path)).filter(|then| then.tracking != Tracking::Clean)
        else {
            return false;
        };
        // A filter makes what git has differ from the file.
        then.content == *content
            || now.files.get(path).is_some_and(|file| file.content == then.content && now.is_clean(path))
    };
    let fresh = committed
        .iter()
        .filter(|(path, content)| !was_there(path, content))
        .map(|(path, _)| path.clone())
        .collect();
    Commits { fresh, paths: committed.into_keys().collect() }
}
