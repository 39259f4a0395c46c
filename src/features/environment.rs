//! The environment in which a feature passed. It belongs to one machine, so it is private and never committed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::evidence::Proof;
use crate::rules::secrets::{is_secret_name, mask};
use crate::store::Project;
use crate::store::stored::{self, Stored};

/// These describe one terminal, login or sandbox, and would be wrong in another.
const OF_THE_SESSION: &[&str] = &[
    "_",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "SHELLOPTS",
    "HOME",
    "USER",
    "LOGNAME",
    "TMPDIR",
    "TMP",
    "TEMP",
    "DISPLAY",
    "COLUMNS",
    "LINES",
];
const PREFIXES_OF_THE_SESSION: &[&str] =
    &["MWA_", "BASH_", "TERM", "TMUX", "SSH_", "GPG_", "GIT_", "XDG_", "DBUS_", "WAYLAND_", "XAUTH"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Environment {
    values: BTreeMap<String, String>,
    /// Of a secret, only the name is kept.
    secrets: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
struct Recorded {
    commands: Vec<String>,
    environment: Environment,
}

impl Stored for Recorded {
    const VERSION: u32 = 1;
    const WAY_OUT: &'static str = "delete it, and the feature's commands run in your own environment";
}

impl Environment {
    pub(super) fn current() -> Self {
        let mut environment = Self::default();
        for (name, value) in std::env::vars_os() {
            let (Ok(name), Ok(value)) = (name.into_string(), value.into_string()) else { continue };
            if is_of_the_session(&name) {
                continue;
            }
            let assignment = format!("{name}={value}");
            if is_secret_name(&name) || mask(&assignment) != assignment {
                environment.secrets.insert(name);
            } else {
                environment.values.insert(name, value);
            }
        }
        environment
    }

    /// Empty for a proof that was recorded on another machine.
    pub(super) fn load(project: &Project, number: usize, proof: &Proof) -> Result<Self> {
        let recorded: Option<Recorded> = stored::load(&path(project, number))?;
        Ok(recorded
            .filter(|one| one.commands == proof.commands)
            .map(|one| one.environment)
            .unwrap_or_default())
    }

    pub(super) fn save(self, project: &Project, number: usize, proof: &Proof) -> Result<()> {
        stored::save_privately(
            &path(project, number),
            &Recorded { commands: proof.commands.clone(), environment: self },
        )
    }

    /// To put over the variables of this process. A program that has moved since is still found.
    pub(super) fn variables(&self) -> Vec<(OsString, OsString)> {
        let mut values = self.values.clone();
        if let (Some(then), Ok(now)) = (values.get_mut("PATH"), std::env::var("PATH"))
            && *then != now
        {
            *then = format!("{then}:{now}");
        }
        values.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// The names of its variables that `command` has as `$NAME` or `${NAME}`.
    pub(super) fn expanded_by(&self, command: &str) -> Vec<String> {
        let names = command.split('$').skip(1).filter_map(|rest| {
            rest.trim_start_matches('{').split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
        });
        names
            .filter(|name| self.values.contains_key(*name) || self.secrets.contains(*name))
            .map(str::to_owned)
            .collect()
    }

    /// Whether a rerun gets this variable, from here or from this process.
    pub(super) fn provides(&self, name: &str) -> bool {
        self.values.contains_key(name) || std::env::var_os(name).is_some()
    }

    pub(super) fn missing_secrets(&self) -> impl Iterator<Item = &String> {
        self.secrets.iter().filter(|name| !self.provides(name))
    }

    /// The variables that this process has with another value.
    pub(super) fn changed_since(&self) -> impl Iterator<Item = &String> {
        let changed =
            self.values.iter().filter(|(name, then)| std::env::var(name).is_ok_and(|now| now != **then));
        changed.map(|(name, _)| name)
    }

    pub(super) fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        self.values
            .keys()
            .chain(other.values.keys())
            .filter(|name| self.values.get(*name) != other.values.get(*name))
    }
}

fn is_of_the_session(name: &str) -> bool {
    OF_THE_SESSION.contains(&name)
        || PREFIXES_OF_THE_SESSION.iter().any(|prefix| name.starts_with(prefix))
        || name.to_uppercase().ends_with("_PROXY")
}

fn path(project: &Project, number: usize) -> PathBuf {
    project.state(&format!("environments/{number}.json"))
}
