//! The time limit of a project's command.

use std::time::Duration;

use anyhow::Result;

use crate::harness;
use crate::store::Project;

#[derive(clap::Args)]
pub struct Limit {
    /// The time limit of each Verify Command [default: guard.verify_timeout in mwa.toml, else 600]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout: Option<u64>,
}

impl Limit {
    pub fn of(&self, project: &Project) -> Result<Duration> {
        let configured = || harness::nearest_config(project).map(|config| config.guard.verify_timeout);
        self.timeout.map_or_else(configured, Ok).map(Duration::from_secs)
    }
}
