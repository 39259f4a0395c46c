//! Where the user's own folders are.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub fn home() -> Result<PathBuf> {
    let folders = directories::BaseDirs::new().context("cannot find the home folder; set HOME")?;
    Ok(folders.home_dir().to_owned())
}

/// The folder that a variable names, unless it is unset or empty.
pub fn folder_from(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
