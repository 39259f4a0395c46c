//! How OpenCode is started.

use std::process::Command;

use anyhow::Result;
use jiff::ZonedDateTime;

use super::version::{Major, major};
use super::{OpenCode, overrides, probe, provider_fault};
use crate::harness::finding::Finding;
use crate::harness::launch::{Launch, Program, Start, Versions};
use crate::harness::provider_fault::ProviderFault;

impl Program for OpenCode {
    fn file_name(&self) -> &'static str {
        "opencode"
    }

    fn package(&self) -> &'static str {
        if major() == Major::One { "opencode-ai" } else { "@opencode/cli" }
    }

    fn versions(&self) -> Versions {
        Versions {
            tested: if major() == Major::One { [1, 19, 5] } else { [2, 2, 5] },
            broken: &[(
                [1, 14, 46],
                [1, 17, 0],
                "a worker inherits its manager's `edit: deny`, and cannot edit",
            )],
        }
    }

    fn barred_flags(&self) -> &'static [(&'static [&'static str], &'static str)] {
        &[
            (&["--agent"], "choose the manager with --role"),
            (&["--dir"], "go into that folder, and run mwa there"),
            (&["--attach"], "mwa cannot check a server that already runs, so leave it out"),
            (&["--server"], "mwa cannot check a server that already runs, so leave it out"),
        ]
    }

    fn start(&self, command: &mut Command, launch: &Launch, start: Start) -> Result<()> {
        command.args(start.headless.then_some("run"));
        // OpenCode 2's terminal has no flag for the agent.
        let takes_agent = start.headless || major() == Major::One;
        if takes_agent {
            command.args(["--agent", start.role]);
        }
        overrides::apply(command, launch, Some(start.role).filter(|_| !takes_agent))?;
        // Its shared service would not get this run's variables, or would keep them for everyone.
        if major() != Major::One && !launch.args.has(&["--standalone"]) {
            command.arg("--standalone");
        }
        command.args(start.prompt.filter(|_| !start.headless).map(|prompt| format!("--prompt={prompt}")));
        command.args(&launch.args.0);
        Ok(())
    }

    fn confinement(&self) -> &'static str {
        "OpenCode has no sandbox, so those commands run with your full rights."
    }

    fn preflight(&self, launch: &Launch, role: &str) -> Result<Vec<Finding>> {
        probe::preflight(launch, role)
    }

    fn examine(&self, launch: &Launch) -> Result<Vec<Finding>> {
        probe::examine(launch)
    }

    fn provider_fault(&self, lines: &[&str], now: &ZonedDateTime) -> Option<ProviderFault> {
        provider_fault::read(lines, now)
    }

    fn fault_log_variables(&self) -> &'static [(&'static str, &'static str)] {
        if major() == Major::One {
            &[("OPENCODE_PRINT_LOGS", "1"), ("OPENCODE_LOG_LEVEL", "ERROR")]
        } else {
            &[]
        }
    }
}
