//! `mwa init`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::outcome::Outcome;
use super::output::{self, CAUTION, GOOD};
use crate::harness::{self, catalog};
use crate::source::CONFIG;
use crate::source::formatters::BIOME_CONFIG;
use crate::source::local::{self, LOCAL};
use crate::source::originals::{self, LOCK, Originals};
use crate::store::Project;
use crate::sys::files;
use crate::sys::text::shell_quote;
use crate::sys::worktree::resolve;

#[derive(clap::Args)]
pub struct Args {
    /// Where the sources go
    #[arg(default_value = ".mwa")]
    dir: PathBuf,
}

pub fn run(Args { dir }: Args, json: bool) -> Result<Outcome> {
    files::create_folder(&dir)?;
    let _lock = files::lock(&dir)?;
    let (mut created, mut kept) = (Vec::new(), Vec::new());
    let (mut originals, mut missing) = (Originals::load(&dir)?, Vec::new());
    for (name, text) in catalog().built_in_files() {
        let path = dir.join(&name);
        if path.symlink_metadata().is_ok() {
            kept.push(path.display().to_string());
            continue;
        }
        if name != CONFIG {
            originals.note(&name, text);
        }
        missing.push((path, originals::copy_of(&name, text)));
    }
    // First, so that a kill leaves no copy that is not noted.
    if missing.iter().any(|(path, _)| !path.ends_with(CONFIG)) {
        missing.insert(0, (dir.join(LOCK), originals.to_text()?));
    }
    let biome_config = dir.join("roles").join(BIOME_CONFIG.0);
    if biome_config.symlink_metadata().is_err() {
        missing.push((biome_config, BIOME_CONFIG.1.into()));
    }
    let ignore_file = dir.join(".gitignore");
    if ignore_file.symlink_metadata().is_err() {
        missing.push((ignore_file, format!("{LOCAL}\n")));
    } else if !local::is_listed_in(&ignore_file) && !ignore_file.is_symlink() {
        local::list_in(&ignore_file)?;
        output::message(format_args!("Added {LOCAL} to {}.", ignore_file.display()));
    }
    for (path, text) in missing {
        let is_new = !path.exists();
        files::replace(&path, text.as_bytes())?;
        created.extend(is_new.then(|| path.display().to_string()));
    }
    if json {
        output::json(&json!({ "folder": dir.display().to_string(), "created": created, "kept": kept }));
        return Ok(Outcome::Holds);
    }
    for path in created {
        output::result(format_args!("{GOOD}created{GOOD:#}  {path}"));
    }
    for path in kept {
        output::result(format_args!("{CAUTION}kept{CAUTION:#}     {path} (already there)"));
    }
    let source = format!(" --source {}", shell_quote(&dir.to_string_lossy()));
    let is_found =
        harness::nearest_source(&Project::here()?).map(|folder| resolve(&folder)) == Some(resolve(&dir));
    let unless_found = if is_found { "" } else { &source };
    output::result(format_args!(
        "\nEdit what you like. A file that nobody edits follows mwa's upgrades.\n\
         Render them for review:   mwa build{unless_found}\n\
         Install in this project:  mwa install <harness> --project{unless_found}\n\
         Install for yourself:     mwa install <harness>{source}"
    ));
    Ok(Outcome::Holds)
}
