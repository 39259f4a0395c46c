//! `.mwa/evidence.json`: for each feature that has passed, the commands that showed it. It is committed.
//!
//! Git merges it by keeping the lines of both sides. So each proof is one string, which no formatter
//! breaks, and a fixed last line gives every proof its comma.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::json::quoted;
use super::list::{Feature, List};
use crate::rules::commands::{cannot_fail, strict};
use crate::store::stored::{self, Stored};
use crate::store::{Project, notes};
use crate::sys::files;
use crate::sys::text::{self, shell_quote};

/// Too long for a formatter to put the array on one line.
const LAST_LINE: &str =
    "Each line above is one feature's evidence. This one stays last, so that branches merge.";
/// Biome indents with tabs, and this tells Prettier to.
const EDITORCONFIG: &str =
    "# Written by mwa, so that Prettier and Biome agree.\n[evidence.json]\nindent_style = tab\n";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub features: BTreeMap<usize, Proof>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    /// Of the feature's text and steps.
    pub text_sha256: String,
    /// Where the commands run, relative to the project's root ("" for the root).
    pub folder: String,
    pub commands: Vec<String>,
    /// The names of the variables that the commands expand, and that were set when they passed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub variables: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<u64>,
    /// When it was recorded, which tells the proofs of two branches apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    /// The feature has failed since. The commands stay, as a hint for whoever fixes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
    /// It was withdrawn because its commands failed, so it counts again once they pass.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub regressed: bool,
}

#[derive(Serialize, Deserialize)]
struct File {
    /// Format 1 has an object of proofs here, and format 2 an array of lines.
    features: serde_json::Value,
}

impl Stored for File {
    const VERSION: u32 = 2;
    const WAY_OUT: &'static str = "fix it, or take it back with `git restore .mwa/evidence.json`";
}

impl Proof {
    pub fn new(feature: &Feature, folder: &str, commands: Vec<String>) -> Self {
        Self { text_sha256: feature.text_hash(), folder: folder.to_owned(), commands, ..Self::default() }
    }

    /// Whether `mwa features pass` could have written it.
    fn is_plausible(&self) -> bool {
        Path::new(&self.folder).components().all(|part| matches!(part, Component::Normal(_)))
            && self.commands.iter().any(|command| !cannot_fail(command) || !cannot_fail(&strict(command)))
    }

    /// Shell words, then each command as a terminal shows it: after `$ `, and its further lines after `> `.
    fn to_line(&self, number: usize) -> String {
        let words = [
            Some(format!("feature={number}")),
            self.withdrawn.then(|| "withdrawn".to_owned()),
            self.regressed.then(|| "regressed".to_owned()),
            self.round.map(|round| format!("round={round}")),
            (!self.folder.is_empty()).then(|| format!("folder={}", shell_quote(&self.folder))),
            self.at.map(|at| format!("at={at}")),
            Some(format!("text_sha256={}", self.text_sha256)),
        ];
        let variables = self.variables.iter().map(|name| format!("variable={name}"));
        let words = words.into_iter().flatten().chain(variables).collect::<Vec<_>>().join(" ");
        let parts = std::iter::once(&words).chain(&self.commands).map(|part| part.replace('\n', "\n> "));
        parts.collect::<Vec<_>>().join("\n$ ")
    }

    fn from_line(line: &str) -> Option<(usize, Self)> {
        let mut parts = line.split("\n$ ").map(|part| part.replace("\n> ", "\n"));
        let words = shlex::split(&parts.next()?)?;
        let (mut number, mut proof) = (None, Self { commands: parts.collect(), ..Self::default() });
        for word in &words {
            match word.split_once('=').unwrap_or((word, "")) {
                ("feature", value) => number = value.parse().ok(),
                ("withdrawn", "") => proof.withdrawn = true,
                ("regressed", "") => proof.regressed = true,
                ("round", value) => proof.round = Some(value.parse().ok()?),
                ("folder", value) => value.clone_into(&mut proof.folder),
                ("variable", value) => drop(proof.variables.insert(value.to_owned())),
                ("at", value) => proof.at = Some(value.parse().ok()?),
                ("text_sha256", value) => value.clone_into(&mut proof.text_sha256),
                _ => return None,
            }
        }
        Some((number?, proof))
    }
}

impl Evidence {
    pub const PATH: &str = ".mwa/evidence.json";

    pub fn path(project: &Project) -> PathBuf {
        project.root().join(Self::PATH)
    }

    pub fn load(project: &Project) -> Result<Self> {
        let Some(bytes) = files::read_optional(&Self::path(project))? else { return Ok(Self::default()) };
        Self::parse(&bytes, Self::PATH, &List::find(project).ok().flatten().unwrap_or_else(List::empty))
    }

    pub fn parse(bytes: &[u8], name: &str, list: &List) -> Result<Self> {
        let damaged = |line: usize| format!("{name}:{line}: this file is damaged; {}", File::WAY_OUT);
        let proofs = match stored::parse::<File>(bytes, name)?.features {
            serde_json::Value::Array(lines) => {
                let lines = (4..).zip(&lines).filter(|(_, line)| **line != LAST_LINE);
                let proof = |(at, line): (usize, &serde_json::Value)| {
                    line.as_str().and_then(Proof::from_line).with_context(|| damaged(at))
                };
                lines.map(proof).collect::<Result<_>>()?
            }
            proofs => Vec::from_iter(BTreeMap::deserialize(proofs).with_context(|| damaged(1))?),
        };
        Ok(Self::merged(proofs, list))
    }

    /// One proof for each feature, of the several that a merge can leave.
    fn merged(mut proofs: Vec<(usize, Proof)>, list: &List) -> Self {
        // A line that one side has withdrawn comes back as it was, if the other side changed its neighbour.
        proofs.sort_by_key(|(number, proof)| (*number, proof.at, Reverse(proof.withdrawn), proof.regressed));
        proofs.dedup_by_key(|(number, proof)| (*number, proof.at, proof.text_sha256.clone()));
        proofs.sort_by_key(|(_, proof)| (proof.withdrawn, Reverse(proof.at)));
        let is_for = |feature: &Feature, proof: &Proof| feature.has_hash(&proof.text_sha256);
        let (in_place, displaced): (Vec<_>, Vec<_>) = proofs
            .into_iter()
            .partition(|(number, proof)| list.get(*number).is_ok_and(|feature| is_for(feature, proof)));
        // Where both sides appended features, those of one side now have higher numbers.
        let mut features: BTreeMap<usize, Proof> = in_place.into_iter().rev().collect();
        let mut free = BTreeMap::new();
        for feature in list.features.iter().rev().filter(|_| !displaced.is_empty()) {
            if feature.passes && !features.contains_key(&feature.number) {
                free.insert(feature.text_hash(), feature.number);
            }
        }
        let mut unplaced = Vec::new();
        for (number, proof) in displaced {
            match free.remove(&proof.text_sha256) {
                Some(moved) => drop(features.insert(moved, proof)),
                None => unplaced.push((number, proof)),
            }
        }
        for (number, proof) in unplaced {
            features.entry(number).or_insert(proof);
        }
        Self { features }
    }

    /// It keeps the indent that a project's formatter has given the file.
    pub fn save(&self, project: &Project) -> Result<()> {
        let old = text::lossy(&files::read_optional(&Self::path(project))?.unwrap_or_default());
        let indent = old.lines().find_map(|line| line.strip_suffix("\"version\": 2,")).unwrap_or("\t");
        let lines = self.features.iter().map(|(number, proof)| proof.to_line(*number));
        let lines: Vec<String> = lines.chain([LAST_LINE.to_owned()]).map(|line| quoted(&line)).collect();
        let text = format!(
            "{{\n\t\"version\": {},\n\t\"features\": [\n\t\t{}\n\t]\n}}\n",
            File::VERSION,
            lines.join(",\n\t\t")
        );
        if !project.file(".editorconfig").exists() {
            notes::write(project, ".editorconfig", EDITORCONFIG.as_bytes())?;
        }
        notes::write(project, "evidence.json", text.replace('\t', indent).as_bytes())
    }

    /// The proof that stands for this feature as it is worded now.
    pub fn of(&self, feature: &Feature) -> Option<&Proof> {
        self.last_of(feature).filter(|proof| !proof.withdrawn)
    }

    /// As [`Self::of`], also when the feature has failed since.
    pub fn last_of(&self, feature: &Feature) -> Option<&Proof> {
        let proof = self.features.get(&feature.number);
        proof.filter(|proof| feature.has_hash(&proof.text_sha256) && proof.is_plausible())
    }
}

#[cfg(test)]
mod tests {
    use super::Proof;

    #[test]
    fn any_folder_and_command_come_back_from_their_line() {
        let awkward = ["it's \"a\" #b \\", "one\n$ two\n> three\n", "$ x", "", "é\t="];
        for text in awkward {
            let commands = awkward.map(str::to_owned).to_vec();
            let proof =
                Proof { folder: text.into(), commands, round: Some(3), withdrawn: true, ..Proof::default() };
            assert_eq!(Proof::from_line(&proof.to_line(7)), Some((7, proof)));
        }
    }
}
