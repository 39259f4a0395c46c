//! Brings the state of format 1, which lay in `.mwa/state/`, into today's format and place.
//!
//! The old files are set aside first and removed last, so the next command finishes what a kill cut short.

mod old;
mod rounds;
mod trees;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::committed::Written;
use super::index::Index;
use super::project::{Project, copy_folder};
use super::round::Round;
use super::watch::Watch;
use crate::rules::bounds::FEATURE_LIST;
use crate::sys::{files, private};
use old::load;
use trees::Trees;

const OLD: [&str; 5] = ["rounds", "snapshots", "features.json", "loop.json", "index.json"];
const ASIDE: &str = "format-1";

/// Where there is nothing to do, it costs one failed look at the disk.
pub fn upgrade(project: &Project) -> Result<()> {
    let folder = project.file("state");
    let aside = folder.join(ASIDE);
    let has_old_files =
        || !folder.join("format").exists() && OLD.iter().any(|name| folder.join(name).exists());
    if !folder.exists() || !(aside.exists() || has_old_files()) {
        return Ok(());
    }
    let _lock = files::lock(&folder)?;
    if has_old_files() {
        private::create_folder(&aside)?;
        for name in OLD.iter().filter(|name| folder.join(name).exists()) {
            fs_err::rename(folder.join(name), aside.join(name))?;
        }
    }
    if aside.exists() {
        fs_err::set_permissions(&folder, Permissions::from_mode(0o700))?;
        convert(project, &aside)
            .context("cannot bring the state that an earlier mwa left into today's format")?;
        // The patches stay too, since notes name them.
        if project.undone_folder()? != folder.join("undone") {
            copy_folder(&folder.join("undone"), &project.undone_folder()?)?;
        }
        fs_err::rename(&aside, folder.join("removing"))?;
        fs_err::remove_dir_all(folder.join("removing"))?;
    }
    Ok(())
}

fn convert(project: &Project, old: &Path) -> Result<()> {
    project.create_state()?;
    let old_index = load(&old.join("index.json"))?;
    let mut index = old_index.clone().map(index_of).transpose()?;
    for entry in std::fs::read_dir(old.join("rounds")).into_iter().flatten().flatten() {
        if entry.path().extension().is_some_and(|ending| ending == "json")
            && let Some(round) = load(&entry.path())?
        {
            let round: Round = rounds::convert(
                project,
                old,
                &round,
                index.as_ref(),
                old_index.as_ref().map(|index| &index["held"]),
            )?;
            round.save(project)?;
            index.iter_mut().for_each(|index| index.update(&round));
        }
    }
    if let Some(features) = load(&old.join("features.json"))? {
        let written = features["written"].as_str().map(|hash| (FEATURE_LIST.to_owned(), hash.to_owned()));
        Written { files: written.into_iter().collect() }.save(project)?;
        private::replace(&project.state("features.json"), &serde_json::to_vec(&features)?)?;
    }
    if let Some(state) = load(&old.join("loop.json"))? {
        let (mut watch, mut trees) = (Watch::default(), Trees::new(project, old, "loop")?);
        watch.record(project, &trees.changes(&state["work"]["baseline"], &state["work"]["seen"])?)?;
        watch.save(project, "loop")?;
        private::replace(&project.state("loop.json"), &serde_json::to_vec(&state)?)?;
    }
    index.map_or(Ok(()), |mut index| index.save(project))
}

fn index_of(mut old: Value) -> Result<Index> {
    old["leavings"] = old["byproducts"].take();
    let mut index: Index = serde_json::from_value(old)?;
    index.unread.iter_mut().for_each(|(_, origin)| rounds::split_name(origin));
    Ok(index)
}
