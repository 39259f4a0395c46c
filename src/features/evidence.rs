//! `.mwa/evidence.json`: for each feature that has passed, the commands that showed it. It is committed.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::features::list::Feature;
use crate::rules::commands::cannot_fail;
use crate::store::Project;
use crate::store::stored::{self, Stored};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub features: BTreeMap<usize, Proof>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    /// Of the feature's category, description and steps.
    pub text_sha256: String,
    /// Where the commands run, relative to the project's root ("" for the root).
    pub folder: String,
    pub commands: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<u64>,
    /// The feature has failed since. The commands stay, as a hint for whoever fixes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
}

impl Stored for Evidence {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str = "fix it, or take it back with `git restore .mwa/evidence.json`";
}

impl Proof {
    pub fn new(feature: &Feature, folder: &str, commands: Vec<String>) -> Self {
        Self {
            text_sha256: feature.text_hash(),
            folder: folder.to_owned(),
            commands,
            round: None,
            withdrawn: false,
        }
    }

    /// Whether `mwa features pass` could have written it.
    fn is_plausible(&self) -> bool {
        Path::new(&self.folder).components().all(|part| matches!(part, Component::Normal(_)))
            && self.commands.iter().any(|command| !cannot_fail(command))
    }
}

impl Evidence {
    pub fn path(project: &Project) -> PathBuf {
        project.file("evidence.json")
    }

    pub fn load(project: &Project) -> Result<Self> {
        Ok(stored::load(&Self::path(project))?.unwrap_or_default())
    }

    pub fn save(&self, project: &Project) -> Result<()> {
        stored::save(&Self::path(project), self)
    }

    /// The proof that stands for this feature as it is worded now.
    pub fn of(&self, feature: &Feature) -> Option<&Proof> {
        self.last_of(feature).filter(|proof| !proof.withdrawn)
    }

    /// As [`Self::of`], also when the feature has failed since.
    pub fn last_of(&self, feature: &Feature) -> Option<&Proof> {
        self.features
            .get(&feature.number)
            .filter(|proof| proof.text_sha256 == feature.text_hash() && proof.is_plausible())
    }
}
