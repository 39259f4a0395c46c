//! `mwa tests`: what a change did to the tests.

use anyhow::{Result, bail};
use clap::Subcommand;

use super::Outcome;

#[derive(Subcommand)]
pub enum Command {
    /// Find the tests that a change weakened; runs nothing
    Check,
}

pub fn run(_: Command, _json: bool) -> Result<Outcome> {
    bail!("not built yet")
}
