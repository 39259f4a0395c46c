//! The list is frozen: between two of its versions, only pass fields may change and features be appended.

use std::fmt;

use anyhow::{Context, Result};
use serde::Serialize;

use super::evidence::Evidence;
use super::json::{Json, changed_keys};
use super::list::{List, USUAL_PATHS};
use crate::rules::report::disarm;
use crate::store::Project;
use crate::store::base::Base;
use crate::sys::git;
use crate::sys::text::one_line;

#[derive(Debug, Serialize)]
pub struct Breach {
    /// `None` for a change beside the features.
    pub feature: Option<usize>,
    pub problem: String,
}

impl fmt::Display for Breach {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.feature.map_or(Ok(()), |number| write!(out, "feature {number} "))?;
        out.write_str(&self.problem)
    }
}

pub fn breaches(before: &List, after: &List, evidence: &Evidence) -> Result<Vec<Breach>> {
    let mut found = Vec::from_iter(changed_wrapper(before, after));
    for number in 1..=before.features.len().max(after.features.len()) {
        let mut breach = |problem: String| found.push(Breach { feature: Some(number), problem });
        let old = before.features.get(number - 1);
        let Some(new) = after.features.get(number - 1) else {
            breach("was removed".into());
            continue;
        };
        if let Some(old) = old
            && before.text()[old.span.clone()] != after.text()[new.span.clone()]
            && let Some(key) = changed_keys(&before.frozen_part(old)?, &after.frozen_part(new)?).first()
        {
            breach(format!("was reworded or moved: `{}` changed", one_line(key, 40)));
        } else if new.passes && !old.is_some_and(|old| old.passes) && evidence.of(new).is_none() {
            breach("was marked as passing with no evidence".into());
        }
    }
    Ok(found)
}

/// A counter such as `next_id` may move with an append.
fn changed_wrapper(before: &List, after: &List) -> Option<Breach> {
    let (was, is) = (before.wrapper.as_ref()?, after.wrapper.as_ref()?);
    let is_counter = |key: &str| {
        after.features.len() > before.features.len()
            && is.iter().any(|(own, value)| own == key && matches!(value, Json::Literal(_)))
    };
    let key = changed_keys(was, is).into_iter().find(|key| !is_counter(key))?;
    Some(Breach { feature: None, problem: format!("`{}`, beside the features, changed", one_line(key, 40)) })
}

/// Without its commands, a passing feature could never be seen to regress.
fn lost_evidence(list: &List, before: &Evidence, after: &Evidence) -> Vec<Breach> {
    let passing = list.features.iter().filter(|feature| feature.passes);
    let bare = passing.filter(|feature| before.of(feature).is_some() && after.of(feature).is_none());
    let problem = "still passes, but has lost its evidence";
    bare.map(|feature| Breach { feature: Some(feature.number), problem: problem.into() }).collect()
}

/// The passing features that now rest on other commands. `mwa features pass` gives each such proof a new time.
fn other_commands<'a>(
    list: &'a List,
    before: &'a Evidence,
    after: &'a Evidence,
) -> impl Iterator<Item = (Breach, bool)> + 'a {
    list.features.iter().filter(|feature| feature.passes).filter_map(|feature| {
        let (old, new) = (before.last_of(feature)?, after.of(feature)?);
        let [was, is] = [old, new].map(|proof| {
            let place = if proof.folder.is_empty() { "" } else { " in " };
            disarm(&one_line(&format!("`{}`{place}{}", proof.commands.join("`, `"), proof.folder), 200))
        });
        let is_by_hand = new.at.is_none() || new.at == old.at;
        let how = if is_by_hand { ", which `mwa features pass` did not record" } else { "" };
        let problem = format!("passed on {was}, and now on {is}{how}");
        ((&old.folder, &old.commands) != (&new.folder, &new.commands))
            .then_some((Breach { feature: Some(feature.number), problem }, is_by_hand))
    })
}

pub struct Checked {
    /// As it is in the work tree.
    pub list: List,
    pub breaches: Vec<Breach>,
    /// Changes that are allowed, but that a review should see.
    pub notes: Vec<Breach>,
}

/// How the list and its evidence depart from those of `base`.
pub fn since(base: &Base, project: &Project) -> Result<Checked> {
    let (before, now) = match list_at(base, project)? {
        Some(before) => (before, List::find(project)?.unwrap_or_else(List::empty)),
        None => (List::empty(), List::load(project)?),
    };
    let evidence = Evidence::load(project)?;
    let (mut found, mut notes) = (breaches(&before, &now, &evidence)?, Vec::new());
    // Damaged evidence at the base proved nothing, and the change that repairs it must hold.
    let earlier = file_at(base, project, Evidence::PATH)?;
    if let Some(Ok(earlier)) = earlier.map(|(name, bytes)| Evidence::parse(&bytes, &name, &before)) {
        found.extend(lost_evidence(&now, &earlier, &evidence));
        for (change, is_by_hand) in other_commands(&now, &earlier, &evidence) {
            if is_by_hand { found.push(change) } else { notes.push(change) }
        }
    }
    Ok(Checked { list: now, breaches: found, notes })
}

/// Taking another file for the list does not hide a change: the base's list is found by the same rule.
fn list_at(base: &Base, project: &Project) -> Result<Option<List>> {
    let own = List::relative_path(project);
    for path in project.feature_list.as_deref().into_iter().chain(USUAL_PATHS) {
        let Some((name, bytes)) = file_at(base, project, path)? else { continue };
        match List::parse(&bytes, &name) {
            // A `prd.json` may be some other document.
            Err(_) if path != own => {}
            list => {
                return list.map(Some).context("the base's list is malformed; choose another with --base");
            }
        }
    }
    Ok(None)
}

/// Its name for git, and its bytes.
fn file_at(base: &Base, project: &Project, path: &str) -> Result<Option<(String, Vec<u8>)>> {
    let Some(commit) = &base.commit else { return Ok(None) };
    // Of a symlink, git stores only where it leads.
    let located = project.tree.locate(&project.root().join(path));
    let name = format!("{commit}:{}", located.as_deref().unwrap_or(path));
    let Some(blob) = git::ask(project.root(), &["rev-parse", "--verify", "-q", &name]) else {
        return Ok(None);
    };
    Ok(Some((name, git::output(git::command(project.root()).args(["cat-file", "blob", &blob]))?)))
}
