//! `mwa init`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::Outcome;
use super::output::{self, CAUTION, GOOD};
use crate::harness::{self, catalog};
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
    for (name, text) in catalog().built_in_files() {
        let path = dir.join(name);
        if path.symlink_metadata().is_ok() {
            kept.push(path.display().to_string());
        } else {
            files::replace(&path, text.as_bytes())?;
            created.push(path.display().to_string());
        }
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
        "\nEdit what you like. If you delete CONTRACT.md, a template or all of roles/, the built-in one is used.\n\
         Render them:              mwa build{unless_found}\n\
         Install in this project:  mwa install <harness> --project{unless_found}\n\
         Install for yourself:     mwa install <harness>{source}"
    ));
    Ok(Outcome::Holds)
}
