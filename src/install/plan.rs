//! Compares what is wanted, what was last written and what is found. Nothing here writes.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::destination::{Destination, Found};
use super::manifest::{Entry, Manifest};
use super::tables::Shared;
use crate::source::formatters::BIOME_CONFIG;
use crate::source::section::{self, Placement, Section};
use crate::source::{Artifact, seal};
use crate::sys::paths::shown;
use crate::sys::text;

/// Past this, a diff is still right but no longer the shortest.
const DIFF_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// It is as wanted.
    Keep,
    Create,
    /// Only mwa's own text changes.
    Update,
    /// A collision: the user's text is backed up and replaced.
    Overwrite,
    /// The user's original comes back.
    Restore,
    /// mwa's file, or its section, is no longer wanted.
    Remove,
    /// It is no longer wanted, but was edited.
    Leave,
}

pub struct Change {
    /// Absolute.
    pub path: PathBuf,
    pub action: Action,
    /// Whether only the marked section is concerned.
    pub section: bool,
    /// Where an overwritten file goes, or where a restored one comes from.
    pub backup: Option<Backup>,
    /// The backup of the choices that the harness had saved in a file that goes.
    pub saved_choices: Option<(Backup, String)>,
    pub(super) before: Option<Found>,
    /// The whole file afterwards; `None` for no file.
    pub(super) after: Option<Vec<u8>>,
    /// `None` keeps the file's own.
    pub(super) permissions: Option<Permissions>,
}

pub struct Backup {
    pub path: PathBuf,
    /// What it holds now.
    pub(super) found: Option<Found>,
}

pub struct Plan {
    pub destination: Destination,
    pub changes: Vec<Change>,
    /// How the destination stands once the plan is applied.
    pub manifest: Manifest,
    pub(super) record: Option<Change>,
    /// Folders to remove at the end, if they are empty.
    pub(super) prune: Vec<PathBuf>,
}

impl Plan {
    pub fn new(destination: Destination, wanted: &[Artifact], last: &Manifest) -> Result<Self> {
        let (mut changes, mut manifest) = (Vec::new(), Manifest::default());
        for artifact in wanted {
            let (change, entry) = place(&destination, artifact, last.files.get(&artifact.path))?;
            changes.push(change);
            manifest.files.insert(artifact.path.clone(), entry);
        }
        let is_wanted = |path: &str| manifest.files.contains_key(path);
        let mut others = destination.candidates(is_wanted);
        others.extend(last.files.keys().filter(|path| destination.covers(path) && !is_wanted(path)).cloned());
        for path in &others {
            changes.extend(retire(&destination, path, last)?);
        }
        let record = destination.record();
        let paths = changes.iter().map(|change| change.path.as_path()).chain([record.as_path()]);
        manifest.folders = &last.folders | &destination.new_folders(paths);
        Ok(Self { destination, changes, manifest, record: None, prune: Vec::new() })
    }

    /// Takes out everything: the files, the record and the folders that mwa made.
    pub fn removal(destination: Destination, last: &Manifest) -> Result<Self> {
        let mut plan = Self::new(destination, &[], last)?;
        let record = Change::at(plan.destination.record())?;
        plan.record = record.before.is_some().then(|| record.with(Action::Remove, None));
        for config in plan.destination.biome_configs().into_iter().map(Change::at) {
            let config = Some(config?).filter(|config| same_json(config.bytes(), BIOME_CONFIG.1.as_bytes()));
            plan.changes.extend(config.map(|config| config.with(Action::Remove, None)));
        }
        let unrecorded = plan.destination.new_folders([].into_iter());
        plan.prune = plan.destination.folders_to_prune(&(&last.folders | &unrecorded));
        Ok(plan)
    }

    /// Adds the record, which holds [`Self::manifest`], to what is written.
    pub fn record(&mut self, bytes: Vec<u8>) -> Result<()> {
        let record = Change::at(self.destination.record())?;
        let action = match &record.before {
            None => Action::Create,
            Some(found) if same_json(&found.bytes, &bytes) => Action::Keep,
            Some(_) => Action::Update,
        };
        self.record = Some(record.with(action, Some(bytes)));
        Ok(())
    }

    /// For files that get committed. A file of the user's at that place stays.
    pub fn add_biome_config(&mut self, path: PathBuf) -> Result<()> {
        let config = Change::at(path)?;
        let action = if config.before.is_some() { Action::Keep } else { Action::Create };
        self.changes.push(config.with(action, Some(BIOME_CONFIG.1.into())));
        Ok(())
    }

    /// Whether mwa has written to this destination before.
    pub fn finds_own_files(&self) -> bool {
        self.changes.iter().any(|change| seal::is_present(change.bytes()))
    }

    /// The files and then the record.
    pub fn all(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().chain(&self.record)
    }

    pub fn is_up_to_date(&self) -> bool {
        !self.all().any(Change::writes)
    }

    pub fn collisions(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.action == Action::Overwrite)
    }
}

fn same_json(found: &[u8], wanted: &[u8]) -> bool {
    let value = |bytes| serde_json::from_str::<Value>(&text::lossy(bytes)).ok();
    found == wanted || value(found) == value(wanted)
}

impl Change {
    pub fn writes(&self) -> bool {
        !matches!(self.action, Action::Keep | Action::Leave)
    }

    /// For a collision: whether mwa once wrote the file, or never did.
    pub fn was_edited(&self) -> bool {
        seal::is_present(self.bytes())
    }

    /// A unified diff, in which line endings and a BOM do not show.
    pub fn diff(&self) -> String {
        let name = |exists: bool| if exists { shown(&self.path) } else { "/dev/null".into() };
        let (old, new) = (text::lossy(self.bytes()), text::lossy(self.after.as_deref().unwrap_or_default()));
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old.as_str(), new.as_str());
        diff.unified_diff().header(&name(self.before.is_some()), &name(self.after.is_some())).to_string()
    }

    fn at(path: PathBuf) -> Result<Self> {
        let before = Found::read(&path)?;
        Ok(Self {
            path,
            action: Action::Keep,
            section: false,
            backup: None,
            saved_choices: None,
            before,
            after: None,
            permissions: None,
        })
    }

    fn with(self, action: Action, after: Option<Vec<u8>>) -> Self {
        Self { action, after, ..self }
    }

    fn bytes(&self) -> &[u8] {
        self.before.as_ref().map_or(&[], |found| &found.bytes)
    }
}

/// The part of a file that is mwa's to write: all of it, the inside of its section, or all but the
/// harness's tables.
struct Slot {
    change: Change,
    section: Option<Section>,
    shared: Option<Shared>,
}

impl Slot {
    fn at(path: PathBuf, is_section: bool) -> Result<Self> {
        let change = Change { section: is_section, ..Change::at(path)? };
        let section = if is_section { section::find(change.bytes()) } else { Ok(None) };
        let section =
            section.map_err(|damage| anyhow!("{}:{}: {}", shown(&change.path), damage.line, damage.cause))?;
        Ok(Self { change, section, shared: None })
    }

    fn of(destination: &Destination, path: &str) -> Result<Self> {
        let slot = Self::at(destination.folder.join(path), destination.is_section(path))?;
        let tables = destination.layout.harness_tables;
        let text = slot.content().filter(|_| !tables.is_empty()).and_then(|bytes| str::from_utf8(bytes).ok());
        Ok(Self { shared: text.map(|text| Shared::split(text, tables)), ..slot })
    }

    fn content(&self) -> Option<&[u8]> {
        if let Some(shared) = &self.shared {
            return Some(shared.ours.as_bytes());
        }
        match &self.section {
            Some(section) => Some(&self.change.bytes()[section.inner.clone()]),
            None if self.change.section => None,
            None => self.change.before.as_ref().map(|found| found.bytes.as_slice()),
        }
    }

    /// Markers with nothing between them are the user's way to say where the section goes.
    fn is_placeholder(&self) -> bool {
        self.section.is_some() && self.content().is_some_and(|inner| inner.trim_ascii().is_empty())
    }
}

fn place(destination: &Destination, artifact: &Artifact, last: Option<&Entry>) -> Result<(Change, Entry)> {
    let Artifact { path, text, .. } = artifact;
    let slot = Slot::of(destination, path)?;
    let mut entry = last.cloned().unwrap_or_default();
    let before = slot.change.before.as_ref();
    let tables = destination.layout.harness_tables;
    let wanted = (!tables.is_empty()).then(|| Shared::split(text, tables));
    let shared = slot.shared.as_ref().zip(wanted.as_ref());
    let sealed = wanted.as_ref().map_or(text, |wanted| &wanted.ours);
    if slot.content().is_some_and(|content| seal::is_same(path, content, sealed))
        && shared.is_none_or(|(found, wanted)| found.has_tables_of(wanted))
    {
        return Ok((slot.change, entry));
    }
    let text = shared.map_or(text.clone(), |(found, wanted)| found.updated(wanted));
    let text = &seal::complete(path, &text, sealed);
    let after = match &slot.section {
        Some(section) => section.fill(slot.change.bytes(), text),
        None if slot.change.section => {
            let (after, placement) = section::append(before.map(|found| found.bytes.as_slice()), text);
            entry.section = Some(placement);
            after
        }
        None => text.clone().into_bytes(),
    };
    let mut backup = None;
    let action = match (before, slot.content()) {
        (None, _) => Action::Create,
        (_, None) => Action::Update,
        (_, Some(content)) if seal::is_intact(path, content) => Action::Update,
        (_, Some(blank)) if slot.is_placeholder() => {
            entry.section.get_or_insert(Placement::Filled { blank: String::from_utf8_lossy(blank).into() });
            Action::Update
        }
        (Some(found), Some(_)) => {
            let (name, held) = destination.backup_for(path, &found.bytes, entry.original.as_deref())?;
            backup = Some(Backup { path: destination.backup_folder().join(&name), found: held });
            if last.is_none() {
                (entry.original, entry.mode) = (Some(name), Some(found.permissions.mode() & 0o7777));
            }
            Action::Overwrite
        }
    };
    Ok((Change { backup, ..slot.change.with(action, Some(after)) }, entry))
}

/// What becomes of a path that is not wanted. `None` if it is no concern of mwa's.
fn retire(destination: &Destination, path: &str, last: &Manifest) -> Result<Option<Change>> {
    let mut slot = Slot::of(destination, path)?;
    let entry = last.files.get(path);
    let is_ours = slot.content().is_some_and(|content| seal::is_intact(path, content));

    let name = entry.and_then(|entry| Path::new(entry.original.as_ref()?).file_name());
    let original =
        name.map(|name| Slot::at(destination.backup_folder().join(name), slot.change.section)).transpose()?;
    if let Some(shared) = slot.shared.as_ref().filter(|_| is_ours)
        && let Some(choices) =
            shared.choices(path, &text::lossy(original.as_ref().map_or(&[], |it| it.change.bytes())))
    {
        let (name, found) =
            destination.backup_for(path, choices.as_bytes(), name.and_then(|name| name.to_str()))?;
        slot.change.saved_choices =
            Some((Backup { path: destination.backup_folder().join(name), found }, choices));
    }
    if let Some(original) = original
        && let Some(content) = original.content()
        // A killed run may have restored it already.
        && (is_ours || slot.change.bytes() == content || slot.content().map_or(!slot.change.section, |now| now == content))
    {
        let (after, permissions) = match &slot.section {
            Some(section) => (section.splice(slot.change.bytes(), content), None),
            None => {
                let recorded =
                    entry.and_then(|entry| entry.mode).map(|mode| Permissions::from_mode(mode & 0o7777));
                let kept = original.change.before.as_ref().map(|found| found.permissions.clone());
                (content.to_vec(), recorded.or(kept))
            }
        };
        let backup = Some(Backup { path: original.change.path, found: original.change.before });
        return Ok(Some(Change { backup, permissions, ..slot.change.with(Action::Restore, Some(after)) }));
    }
    if is_ours {
        let placement = entry.and_then(|entry| entry.section.as_ref());
        let after = slot.section.and_then(|section| section.remove(slot.change.bytes(), placement));
        return Ok(Some(slot.change.with(Action::Remove, after)));
    }
    // Without a record, a broken seal is the only sign that the file was once mwa's.
    let was_ours = |content| entry.is_some() || last.files.is_empty() && seal::is_present(content);
    let edited = slot.content().is_some_and(was_ours) && !slot.is_placeholder();
    Ok(edited.then(|| slot.change.with(Action::Leave, None)))
}
