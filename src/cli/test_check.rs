//! `mwa tests`: what a change did to the tests.

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;

use super::outcome::Outcome;
use super::output::{self, BAD, CAUTION, GOOD};
use crate::rules::weakened::{self, FileChange, Severity};
use crate::store::base::{Base, Locally};
use crate::store::{Project, changes};

#[derive(Subcommand)]
pub enum Command {
    /// Find the tests that a change weakened; runs nothing
    Check {
        /// Compare the work tree with this commit, or with where the branch left it [default: HEAD; with CI set, the merge base with the
        /// default branch, or on that branch the commit before]
        #[arg(long, value_name = "REV")]
        base: Option<String>,
    },
}

pub fn run(Command::Check { base }: Command, json: bool) -> Result<Outcome> {
    let project = Project::here()?;
    let base = Base::find(&project.tree, base.as_deref(), Locally::Head)?.shared_with_head(project.root());
    let commit = base.commit.as_deref().context("there is no commit to compare with; commit first")?;
    let files: Vec<FileChange> =
        changes::since(project.root(), commit, weakened::matters, weakened::MAX_BYTES + 1)?
            .into_iter()
            .map(|(path, old, new)| FileChange { path, old, new })
            .collect();
    let findings = weakened::compare(&files, &[]).findings;
    let count = findings.iter().filter(|finding| finding.severity == Severity::Weakened).count();
    if json {
        output::json(&json!({ "base": base, "findings": findings }));
    } else {
        for finding in &findings {
            match finding.severity {
                Severity::Weakened => output::result(format_args!("{BAD}weakened:{BAD:#} {finding}")),
                Severity::Note => output::result(format_args!("{CAUTION}note:{CAUTION:#} {finding}")),
            }
        }
        output::result(match count {
            0 => format!("{GOOD}Found no weakened test{GOOD:#} since {base}."),
            1 => format!("The tests are weaker in 1 place than at {base}."),
            _ => format!("The tests are weaker in {count} places than at {base}."),
        });
    }
    Ok(Outcome::of(count == 0))
}
