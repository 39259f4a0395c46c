//! A task's diff, from its records.

use std::collections::BTreeSet;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use crate::rules::content::Content;
use crate::rules::record::{Record, Records};
use crate::store::Project;
use crate::store::objects::SMALL;
use crate::store::round::FileDiff;

/// The most bytes of hunks in a verdict.
const BRIEF: usize = 6000;
/// The most files that a verdict counts one by one.
const COUNTED: usize = 40;
const PATIENCE: Duration = Duration::from_secs(1);

/// For a verdict: the hunks if all of them fit, and otherwise the counts.
pub fn brief(project: &Project, records: &Records) -> Vec<FileDiff> {
    let mut diffs: Vec<FileDiff> = whole(project, records).take(COUNTED).collect();
    diffs.iter_mut().filter(|diff| is_lock_file(&diff.path)).for_each(|diff| diff.hunks = None);
    let size: usize =
        diffs.iter().map(|diff| diff.path.len() + diff.hunks.as_ref().map_or(0, String::len)).sum();
    if size > BRIEF || records.len() > COUNTED {
        diffs.iter_mut().for_each(|diff| diff.hunks = None);
    }
    diffs
}

/// The lines of an ignored file may be secrets, also once it has another name.
pub fn whole<'a>(project: &'a Project, records: &'a Records) -> impl Iterator<Item = FileDiff> + 'a {
    let ignored = records.values().filter(|record| record.tracking.is_ignored());
    let secrets: BTreeSet<&String> = ignored.filter_map(|record| Some(&record.original.blob()?.id)).collect();
    records.iter().map(move |(path, record)| {
        let is_secret = record.tracking.is_ignored()
            || record.current.blob().is_some_and(|blob| secrets.contains(&blob.id));
        let diff = of_file(project, path, record);
        FileDiff { hunks: diff.hunks.filter(|_| !is_secret), ..diff }
    })
}

fn of_file(project: &Project, path: &str, record: &Record) -> FileDiff {
    let described =
        |summary: &str| FileDiff { path: path.to_owned(), summary: summary.to_owned(), hunks: None };
    let read = |content: &Content| {
        if content.is_absent() { Some(Vec::new()) } else { project.objects().beginning(content) }
    };
    let (Some(old), Some(new)) = (read(&record.original), read(&record.current)) else {
        return described("no copy was kept");
    };
    if [&old, &new].iter().any(|bytes| bytes.contains(&0) || bytes.len() as u64 > SMALL) {
        return described("binary or large");
    }
    let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old.as_ref(), new.as_ref());
    let count = |tag: ChangeTag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
    let mode = |content: &Content| content.blob().map(|blob| blob.git_mode());
    let kind = match (mode(&record.original), mode(&record.current)) {
        _ if record.tracking.is_ignored() => ", ignored by git".to_owned(),
        (None, Some(mode)) if mode != 0o100_644 => format!(", new, mode {mode:o}"),
        (None, _) => ", new".to_owned(),
        (_, None) => ", deleted".to_owned(),
        (Some(old), Some(new)) if old != new => format!(", mode {new:o}"),
        _ => String::new(),
    };
    FileDiff {
        hunks: Some(diff.unified_diff().context_radius(3).to_string()),
        ..described(&format!("+{} -{}{kind}", count(ChangeTag::Insert), count(ChangeTag::Delete)))
    }
}

fn is_lock_file(path: &str) -> bool {
    [".lock", ".lockb", "-lock.json", "-lock.yaml", "npm-shrinkwrap.json", "go.sum", ".lockfile"]
        .iter()
        .any(|ending| path.ends_with(ending))
}
