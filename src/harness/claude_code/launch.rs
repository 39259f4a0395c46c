//! How Claude Code is started.

use std::process::Command;

use anyhow::Result;

use super::{ClaudeCode, probe};
use crate::harness::doctor::{Finding, Versions};
use crate::harness::launch::{Launch, Program, Start};
use crate::install::section;
use crate::store::Project;
use crate::sys::text;

impl Program for ClaudeCode {
    fn file_name(&self) -> &'static str {
        "claude"
    }

    fn package(&self) -> &'static str {
        "@anthropic-ai/claude-code"
    }

    fn versions(&self) -> Versions {
        Versions {
            tested: [2, 1, 358],
            broken: &[([0, 0, 0], [2, 1, 139], "hooks take no arguments, so the guard never runs")],
        }
    }

    fn barred_flags(&self) -> &'static [(&'static [&'static str], &'static str)] {
        &[(&["--agent"], "choose the manager with --role")]
    }

    fn start(&self, command: &mut Command, launch: &Launch, start: Start) -> Result<()> {
        // A worker in the foreground has its verdict in the result of the call that started it.
        command.env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        command.args(["--agent", start.role]).args(start.headless.then_some("--print"));
        // Claude Code ignores the effort in the file of the agent that it starts with.
        if let Some(effort) =
            launch.agent(start.role).effort.as_ref().filter(|_| !launch.args.has(&["--effort"]))
        {
            command.args(["--effort", effort]);
        }
        command.args(&launch.args.0);
        if let Some(prompt) = start.prompt.filter(|_| !start.headless) {
            // Even after `--`, a lone word such as `update` would be taken for a subcommand.
            command.args(["--", &format!("{prompt} ")]);
        }
        Ok(())
    }

    fn confinement(&self) -> &'static str {
        "Those commands run with your full rights, unless you have turned on Claude Code's sandbox."
    }

    fn preflight(&self, launch: &Launch, role: &str) -> Result<Vec<Finding>> {
        probe::preflight(launch, role)
    }

    fn examine(&self, launch: &Launch) -> Result<Vec<Finding>> {
        probe::examine(launch)
    }

    fn misses_section(&self, project: &Project, _end: usize) -> Option<Finding> {
        let read = |name: &'static str| Some((name, text::read(&project.root().join(name)).ok()?));
        let files: Vec<_> = ["CLAUDE.md", "CLAUDE.local.md"].into_iter().filter_map(read).collect();
        let has_section = files
            .iter()
            .any(|(_, text)| text.contains("@AGENTS.md") || text.lines().any(section::is_any_marker));
        let (name, _) = files.first().filter(|_| !has_section)?;
        let problem = format!("Claude Code reads {name} in place of AGENTS.md, and so misses mwa's section");
        Some(Finding::warning(problem, format!("add the line `@AGENTS.md` to {name}")))
    }
}
