//! Taking a snapshot.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::ignored;
use super::listing::{self, Listing};
use super::model::{File, Snapshot, Stat};
use crate::rules::caches::{is_build_output, is_cache};
use crate::rules::content::{Content, Stamp, Tracking};
use crate::rules::scope::Scope;
use crate::rules::{Guarded, Rule};
use crate::store::objects::{self, SMALL};
use crate::store::project::Project;
use crate::store::repository::{Repository, is_reachable};
use crate::sys::paths::{folders_above, to_path};

/// The most files that git does not track, and so mwa must copy, when a round starts.
pub const MAX_FILES: usize = 20_000;
/// The most bytes of clean Allowed Files that are read, to find those that git would not give back as they are.
const MAX_VERIFIED: u64 = 256 << 20;

/// What a snapshot is for.
#[derive(Clone, Copy)]
pub struct Focus<'a> {
    pub scope: &'a Scope,
    /// The snapshot from the start of the round; `None` if this is that one.
    pub start: Option<&'a Snapshot>,
    /// The snapshot that this one will be compared with. All its files are looked at again.
    pub previous: Option<&'a Snapshot>,
    /// Any recent snapshot, which spares reading the files that have not changed.
    pub recent: Option<&'a Snapshot>,
    /// More paths to copy, whatever git says of them.
    pub paths: &'a BTreeSet<String>,
}

/// The caller holds the lock.
pub fn take(project: &Project, focus: Focus) -> Guarded<Snapshot> {
    project.objects().drop_partial_copy();
    let is_wide = |entry: &&String| entry.ends_with('/') || entry.contains('*');
    let wide = Scope::new(focus.scope.entries().iter().filter(is_wide).cloned());
    let snapshot = Snapshot {
        taken: Timestamp::now().as_nanosecond().try_into().unwrap_or_default(),
        verified: focus.start.map_or(wide, |start| start.verified.clone()),
        ..Snapshot::default()
    };
    let mut taking = Taking {
        project,
        focus,
        snapshot,
        hidden: BTreeSet::new(),
        ignored: BTreeSet::new(),
        folders: HashMap::new(),
    };
    let mut prefixes = vec![String::new()];
    while let Some(prefix) = prefixes.pop() {
        if let Some(repository) = Repository::at(project, &prefix) {
            prefixes.extend(taking.add(&repository)?);
        }
    }
    taking.add_known_paths();
    taking.keep_ignored();

    let files = &taking.snapshot.files;
    let untracked =
        || files.iter().filter(|(path, file)| file.tracking == Tracking::Untracked && !is_cache(path));
    if focus.start.is_none() && untracked().count() > MAX_FILES {
        let mut counts = BTreeMap::<&str, usize>::new();
        untracked().for_each(|(path, _)| {
            *counts.entry(folders_above(path).next().unwrap_or("./")).or_default() += 1
        });
        let most =
            counts.into_iter().max_by_key(|(_, count)| *count).map(|(folder, _)| folder).unwrap_or_default();
        return Rule::Unauditable.halt(format!(
            "More than {MAX_FILES} files here are neither tracked nor ignored by git, most of them in {most}, which is more than mwa audits. Commit them, or name them in .gitignore."
        ));
    }
    Ok(taking.read_files()?)
}

struct Taking<'a> {
    project: &'a Project,
    focus: Focus<'a>,
    snapshot: Snapshot,
    /// Ignored only by a rule that came during the round.
    hidden: BTreeSet<String>,
    /// All that git lists as ignored.
    ignored: BTreeSet<String>,
    /// Whether each is a real folder, with no link on the way to it.
    folders: HashMap<String, bool>,
}

impl Taking<'_> {
    fn root(&self) -> &Path {
        self.project.root()
    }

    /// Returns the repositories inside it.
    fn add(&mut self, repository: &Repository) -> Result<BTreeSet<String>> {
        let wide = if self.focus.start.is_none() { self.snapshot.verified.clone() } else { Scope::default() };
        let Listing { head, files, ignored, unreadable_folders, nested, marked, tracked } =
            listing::list(self.project, repository, &wide)?;
        self.snapshot.files.extend(files.into_iter().filter(|(path, _)| !ignored::is_mwas_own(path)));
        for folder in unreadable_folders {
            let content = Content::Unreadable(Stamp::default());
            self.snapshot.files.insert(folder, File { content, ..File::new(Tracking::Untracked) });
        }
        for (path, committed) in marked {
            if head.outside_cone.is_none()
                || (self.has_folder(&path) && self.root().join(to_path(&path)).symlink_metadata().is_ok())
            {
                self.snapshot
                    .files
                    .entry(path)
                    .or_insert(File { committed, ..File::new(Tracking::Modified) });
            }
        }
        let mut budget = MAX_VERIFIED;
        for (path, committed) in tracked {
            let file = self.root().join(to_path(&path));
            let Ok(found) = file.symlink_metadata() else { continue };
            let Some(rest) = budget.checked_sub(found.len()) else {
                self.snapshot.verified = Scope::default();
                continue;
            };
            budget = rest;
            let content = objects::look_at(&file, head.format);
            if content != committed || content.blob().is_some_and(|blob| blob.mode & 0o644 != 0o644) {
                self.snapshot.files.entry(path).or_insert(File::new(Tracking::Clean));
            }
        }
        self.snapshot.heads.insert(repository.prefix.clone(), head);
        self.add_ignored(repository, ignored)?;
        Ok(nested)
    }

    fn add_ignored(&mut self, repository: &Repository, roots: Vec<String>) -> Result<()> {
        let Focus { scope, start, .. } = self.focus;
        let new: Vec<&String> = roots
            .iter()
            .filter(|root| {
                !is_cache(root)
                    && !ignored::is_mwas_own(root)
                    && start.is_some_and(|start| !start.ignored.contains(*root))
            })
            .collect();
        if let Some(start) =
            start.filter(|start| !new.is_empty() && self.rules_differ_from(start, repository, &new))
        {
            self.hidden.extend(ignored::hidden_since(self.project, repository, start, &new)?);
        }
        for root in roots {
            // A new ignored file outside the scope is nobody's concern, so only the first snapshot looks for them.
            let is_in_scope = scope.reaches_into(root.trim_end_matches('/'));
            if start.is_none() || is_in_scope {
                let (files, is_whole) = ignored::files_in(self.root(), &root, scope);
                for path in files.into_iter().filter(|path| start.is_none() || scope.contains(path)) {
                    let tracking = ignored::tracking(scope, &root, &path);
                    self.snapshot.files.entry(path).or_insert(File::new(tracking));
                }
                self.snapshot.unlisted.extend((!is_whole).then(|| root.clone()));
            }
            self.snapshot.ignored.extend((!is_cache(&root)).then(|| root.clone()));
            self.ignored.insert(root);
        }
        self.snapshot.unlisted.extend(start.iter().flat_map(|start| start.unlisted.clone()));
        Ok(())
    }

    /// It may also say so when they do not.
    fn rules_differ_from(&self, start: &Snapshot, repository: &Repository, new: &[&String]) -> bool {
        let is_rules = |path: &String| path.rsplit('/').next() == Some(".gitignore");
        let place = |snapshot: &Snapshot| {
            snapshot.heads.get(&repository.prefix).map(|head| (head.excludes.clone(), head.commit.clone()))
        };
        place(start) != place(&self.snapshot)
            || new.iter().copied().chain(self.snapshot.files.keys()).any(is_rules)
            || start.files.iter().any(|(path, file)| is_rules(path) && !file.tracking.is_ignored())
    }

    /// A file that was seen once stays in sight, whatever git is told about it later.
    fn add_known_paths(&mut self) {
        let Focus { scope, previous, paths, .. } = self.focus;
        let named = scope.entries().iter().filter(|entry| !entry.ends_with('/') && !entry.contains('*'));
        let earlier = previous.iter().flat_map(|previous| previous.files.keys());
        for path in named.chain(earlier).chain(paths).chain(&self.hidden) {
            if !self.snapshot.files.contains_key(path) {
                let root =
                    folders_above(path).chain([path.as_str()]).find(|place| self.ignored.contains(*place));
                let was = previous.and_then(|previous| previous.files.get(path)).map(|file| file.tracking);
                let is_gone = self.project.root().join(to_path(path)).symlink_metadata().is_err();
                let tracking = match root {
                    Some(root) => ignored::tracking(scope, root, path),
                    None if is_gone => was.filter(|was| was.is_ignored()).unwrap_or(Tracking::Untracked),
                    None => Tracking::Clean,
                };
                self.snapshot.files.insert(path.clone(), File::new(tracking));
            }
        }
    }

    /// A file that was ignored when the task began may hold secrets, so it stays ignored until it is committed.
    fn keep_ignored(&mut self) {
        let Focus { start, previous, .. } = self.focus;
        let earlier = start.or(previous).into_iter().flat_map(|then| &then.files);
        for (path, then) in
            earlier.filter(|(_, then)| then.tracking.is_ignored() && !then.content.is_absent())
        {
            let is_exposed = |file: &&mut File| {
                matches!(file.tracking, Tracking::Untracked | Tracking::Modified)
                    && file.committed.is_absent()
            };
            if let Some(file) = self.snapshot.files.get_mut(path).filter(is_exposed) {
                file.tracking = then.tracking;
            }
        }
    }

    fn read_files(mut self) -> Result<Snapshot> {
        let mut files = std::mem::take(&mut self.snapshot.files);
        for (path, file) in files.iter_mut().filter(|(_, file)| file.content.is_absent()) {
            self.read(path, file)?;
            if file.tracking == Tracking::Modified && file.staged.is_none() && file.content == file.committed
            {
                file.tracking = Tracking::Clean;
            }
        }
        Ok(Snapshot { files, ..self.snapshot })
    }

    fn read(&mut self, path: &str, file: &mut File) -> Result<()> {
        if !self.has_folder(path) {
            return Ok(());
        }
        let (on_disk, objects) = (self.root().join(to_path(path)), self.project.objects());
        let format = self
            .snapshot
            .heads
            .get(self.snapshot.repository_of(path))
            .map(|head| head.format)
            .unwrap_or_default();
        let found = match on_disk.symlink_metadata() {
            Ok(found) if found.is_dir() => return Ok(()),
            Ok(found) => found,
            Err(_) => {
                file.content = objects::look_at(&on_disk, format);
                return Ok(());
            }
        };
        file.stat = Stat::of(&found);
        if !self.is_copied(path, file) {
            file.content = Content::Noted(file.stat.0);
            return Ok(());
        }
        let known = [self.focus.previous, self.focus.recent].into_iter().flatten().find_map(|snapshot| {
            let known = snapshot
                .files
                .get(path)
                .filter(|known| known.stat == file.stat && known.stat.was_stable_at(snapshot.taken))?;
            objects.has(&known.content.blob()?.id, found.len()).then(|| known.content.clone())
        });
        file.content = known.map_or_else(|| objects.keep(&on_disk, format), Ok)?;
        Ok(())
    }

    fn is_copied(&self, path: &str, file: &File) -> bool {
        let Focus { scope, paths, previous, .. } = self.focus;
        let is_small = file.stat.0.size <= SMALL;
        let was_copied = || {
            previous
                .and_then(|previous| previous.files.get(path))
                .is_some_and(|file| file.content.blob().is_some())
        };
        match file.tracking {
            Tracking::Clean | Tracking::Modified | Tracking::Named => true,
            _ if paths.contains(path) || scope.names_exactly(path) || (is_small && was_copied()) => true,
            Tracking::Untracked => !is_cache(path) && (is_small || scope.contains(path)),
            Tracking::Ignored => {
                is_small && (self.hidden.contains(path) || (scope.contains(path) && !is_build_output(path)))
            }
        }
    }

    fn has_folder(&mut self, path: &str) -> bool {
        let (root, folder) = (self.project.root(), folders_above(path).next_back().unwrap_or_default());
        let is_there = || {
            is_reachable(root, folder) && !root.join(to_path(folder)).try_exists().is_ok_and(|exists| !exists)
        };
        match self.folders.get(folder) {
            Some(known) => *known,
            None => *self.folders.entry(folder.to_owned()).or_insert_with(is_there),
        }
    }
}
