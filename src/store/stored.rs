//! mwa's own JSON files, each of which names the version of its format.

use std::path::Path;

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sys::{files, private, text};

pub const STATE_WAY_OUT: &str = "move that file away, or the whole folder that it lies in, to go on; your work and the ledger are not affected";

pub trait Stored: Serialize + DeserializeOwned {
    const VERSION: u32;
    /// What a person does when the file is damaged.
    const WAY_OUT: &'static str;
}

#[derive(Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

pub fn load<T: Stored>(path: &Path) -> Result<Option<T>> {
    files::read_optional(path)?.map(|bytes| parse(&bytes, &path.display().to_string())).transpose()
}

pub fn parse<T: Stored>(bytes: &[u8], name: &str) -> Result<T> {
    let json = text::lossy(bytes);
    let content = match serde_json::from_str(&json) {
        Ok(Version { version }) if version > T::VERSION => {
            bail!("{name} has format version {version}, and this mwa reads up to {}; upgrade mwa", T::VERSION)
        }
        Ok(_) => serde_json::from_str(&json),
        Err(error) => Err(error),
    };
    content.or_else(|error| {
        bail!("{name}:{}: this file is damaged ({error}); {}", error.line().max(1), T::WAY_OUT)
    })
}

pub fn to_bytes<T: Stored>(content: &T) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(&Versioned { version: T::VERSION, content })?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// For the state, which only its owner reads.
pub fn save_privately<T: Stored>(path: &Path, content: &T) -> Result<()> {
    private::replace(path, &serde_json::to_vec(&Versioned { version: T::VERSION, content })?)
}
