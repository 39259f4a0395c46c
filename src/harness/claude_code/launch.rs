//! How Claude Code is started.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use jiff::ZonedDateTime;
use serde_json::{Value, json};

use super::agents::Agents;
use super::{ClaudeCode, deny, probe, provider_fault};
use crate::harness::finding::Finding;
use crate::harness::launch::{self, Launch, Program, Start, Versions};
use crate::harness::provider_fault::ProviderFault;
use crate::rules::settings::role_of;
use crate::source::section;
use crate::store::Project;
use crate::sys::text;

const ELSEWHERE: &str = "it starts the session where mwa has not checked the guard, so leave it out";
const APPEND: &str = "--append-system-prompt";
const APPEND_FILE: &str = "--append-system-prompt-file";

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
        &[
            (&["--agent"], "choose the manager with --role"),
            (&["--cloud"], ELSEWHERE),
            (&["--environment"], ELSEWHERE),
            (&["--desktop"], ELSEWHERE),
            (&["--bg", "--background"], ELSEWHERE),
        ]
    }

    fn start(&self, command: &mut Command, launch: &Launch, start: Start) -> Result<()> {
        // A worker in the foreground has its verdict in the result of the call that started it.
        command.env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        command.args(["--agent", start.role]);
        let settings = launch.settings()?;
        let manager = &settings.agents[start.role];
        // Claude Code ignores the effort in the file of the agent that it starts with.
        if let Some(effort) = manager.effort.as_ref().filter(|_| !launch.args.has(&["--effort"])) {
            command.args(["--effort", effort]);
        }
        // With `=`, an option that takes a list takes none of the words after it.
        let is_worker = |name: &&String| manager.delegates_to.iter().any(|worker| worker == role_of(name));
        let others = launch.listed_agents.get().into_iter().flatten().filter(|name| !is_worker(name));
        command.args(others.map(|name| format!("--disallowedTools=Agent({name})")));
        if launch.folders().len() > 1 {
            command.arg(format!("--add-dir={}", launch.project.root().display()));
        }
        command.args(without_section(launch).map(|settings| format!("--settings={settings}")));
        command.envs(deny::from_flags(&launch.args).map(|rules| (deny::FLAGS, rules.to_string())));

        let Agents { definitions, appended } = Agents::of(launch, &settings, start.role)?;
        if !definitions.is_empty() {
            command.args(["--agents", &Value::from(definitions).to_string()]);
        }
        // Of two texts to append, only the last would count.
        let mut texts = Vec::from_iter(appended);
        texts.extend(launch.args.values(&[APPEND]).into_iter().map(String::from));
        for file in launch.args.values(&[APPEND_FILE]) {
            texts.push(text::read(Path::new(file))?);
        }
        if !texts.is_empty() {
            command.args([APPEND, &texts.join("\n\n")]);
        }
        // A session that began without mwa would go on with the prompt that it recorded then.
        command.args(["--system-prompt-snapshot", "off"]).args(start.headless.then_some("--print"));
        command.args(launch.args.without(&["--agents", APPEND, APPEND_FILE]));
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

    fn provider_fault(&self, lines: &[&str], now: &ZonedDateTime) -> Option<ProviderFault> {
        provider_fault::read(lines, now)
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

/// Claude Code can leave out only a whole file, and takes only one `--settings`.
fn without_section(launch: &Launch) -> Option<Value> {
    let (path, bytes, section) =
        launch::section(&launch.project).filter(|_| !launch.args.has(&["--settings"]))?;
    let is_alone =
        [&bytes[..section.start], &bytes[section.end..]].iter().all(|rest| rest.trim_ascii().is_empty());
    is_alone.then(|| json!({ "claudeMdExcludes": [path] }))
}
