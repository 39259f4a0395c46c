//! What changed from one snapshot to the next.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{File, Snapshot};
use crate::rules::content::{Change, Content, Source, Stamp, Tracking};
use crate::store::project::Project;
use crate::store::repository::{Difference, Repository};
use crate::sys::paths::folders_above;

#[derive(Default)]
pub struct Comparison {
    pub changes: Vec<Change>,
    /// Untracked files that were written again with the same bytes.
    pub touched: BTreeSet<String>,
    /// What the move of `HEAD` changed, with the new content. `None` if it did not move.
    pub committed: Option<BTreeMap<String, Content>>,
    /// Git no longer has a commit that the older snapshot stood on.
    pub is_partial: bool,
}

/// `after` was taken with `before` as its previous snapshot. The `wanted` paths are listed even if unchanged.
pub fn compare(
    project: &Project,
    before: &Snapshot,
    after: &Snapshot,
    wanted: &BTreeSet<String>,
) -> Comparison {
    let mut comparison = Comparison::default();
    let moved = moves_of_head(project, before, after, &mut comparison);
    let lists = before.heads.values().filter_map(|head| project.objects().get(head.outside_cone.as_ref()?));
    let lists: Vec<String> = lists.filter_map(|list| String::from_utf8(list).ok()).collect();
    let outside_cone: BTreeSet<&str> = lists.iter().flat_map(|list| list.split('\0')).collect();
    let as_checked_out = |path: &str, content: &Content| match content.clone() {
        _ if outside_cone.contains(path) => Content::Absent,
        Content::Blob(mut blob) if before.verified.contains(path) => {
            blob.source = Source::Git;
            Content::Blob(blob)
        }
        content => content,
    };

    for (path, new) in &after.files {
        let old = before.files.get(path);
        let content = match old {
            Some(old) if is_same_file(old, new) => new.content.clone(),
            Some(old) => old.content.clone(),
            None if moved.contains_key(path) => as_checked_out(path, &moved[path].from),
            None if is_out_of_sight(before, path) && new.stat.1 < before.taken => new.content.clone(),
            None if is_out_of_sight(before, path) && !new.content.is_absent() => {
                Content::Noted(Stamp::default())
            }
            None if new.tracking == Tracking::Clean => new.content.clone(),
            None => as_checked_out(path, &new.committed),
        };
        if content != new.content || wanted.contains(path) {
            let was = old.map_or(Tracking::Clean, |old| old.tracking);
            let staged = old.and_then(|old| old.staged.clone());
            comparison.changes.push(Change {
                path: path.clone(),
                before: content,
                after: new.content.clone(),
                was,
                is: new.tracking,
                staged,
            });
        } else if !new.tracking.is_tracked() && old.is_some_and(|old| old.stat.0 != new.stat.0) {
            comparison.touched.insert(path.clone());
        }
    }
    for (path, Difference { from, to, .. }) in &moved {
        if !after.files.contains_key(path) && !outside_cone.contains(path.as_str()) {
            let (before, after) = (as_checked_out(path, from), to.clone());
            comparison.changes.push(Change {
                path: path.clone(),
                before,
                after,
                was: Tracking::Clean,
                is: Tracking::Clean,
                staged: None,
            });
        }
    }
    comparison
}

fn moves_of_head(
    project: &Project,
    before: &Snapshot,
    after: &Snapshot,
    comparison: &mut Comparison,
) -> BTreeMap<String, Difference> {
    let mut moved = BTreeMap::new();
    for (prefix, head) in &after.heads {
        let old = before.heads.get(prefix);
        let from = old.and_then(|old| old.commit.as_deref());
        let Some(repository) = Repository::at(project, prefix).filter(|_| from != head.commit.as_deref())
        else {
            continue;
        };
        let differences = repository.differences(from, head.commit.as_deref());
        comparison.is_partial |= differences.is_err();
        let differences = differences.unwrap_or_default();
        // A repository that has only just appeared brings its files, and that is no commit in the project.
        if old.is_some() {
            let committed =
                differences.iter().map(|difference| (difference.path.clone(), difference.to.clone()));
            comparison.committed.get_or_insert_default().extend(committed);
        }
        moved.extend(differences.into_iter().map(|difference| (difference.path.clone(), difference)));
    }
    // Its objects went with it, so nothing more can be said of its files.
    for prefix in before.heads.keys().filter(|prefix| !after.heads.contains_key(*prefix)) {
        let (path, before) = (format!("{prefix}.git"), Content::Noted(Stamp::default()));
        comparison.changes.push(Change {
            path,
            before,
            after: Content::Absent,
            was: Tracking::Clean,
            is: Tracking::Modified,
            staged: None,
        });
    }
    moved
}

/// Where one of the two has no copy, only the size and the time can tell.
fn is_same_file(old: &File, new: &File) -> bool {
    match (&old.content, &new.content) {
        (Content::Blob(_), Content::Blob(_)) | (Content::Absent, _) | (_, Content::Absent) => {
            old.content == new.content
        }
        _ => old.stat.0 == new.stat.0,
    }
}

/// Whether the file could have been there without the snapshot listing it.
fn is_out_of_sight(snapshot: &Snapshot, path: &str) -> bool {
    let is_unreadable = |folder: &str| {
        snapshot
            .files
            .get(folder.trim_end_matches('/'))
            .is_some_and(|file| matches!(file.content, Content::Unreadable(_)))
    };
    folders_above(path).chain([path]).any(|place| snapshot.unlisted.contains(place) || is_unreadable(place))
}
