//! Claude Code in a mixed pair.

use std::process::Command;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{ClaudeCode, deny, files};
use crate::harness::checks::Probe;
use crate::harness::finding::Finding;
use crate::harness::hook::field;
use crate::harness::launch::Launch;
use crate::harness::mixed::{self, Job, Mixed, News};
use crate::harness::setup::Setup;
use crate::harness::usage::HEADLESS_WORKER;

const EVENTS: &[&str] = &["SessionStart", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"];

impl Mixed for ClaudeCode {
    /// Other names that start with `CLAUDE_CODE_` are the user's.
    fn own_variables(&self) -> &'static [&'static str] {
        &[
            "CLAUDECODE",
            "AI_AGENT",
            "CLAUDE_PROJECT_DIR",
            "CLAUDE_CODE_AGENT",
            "CLAUDE_CODE_ENTRYPOINT",
            "CLAUDE_CODE_SESSION_ID",
            "CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS",
            "CLAUDE_CODE_CHILD_NOTES_DIR",
            "CLAUDE_CODE_MESSAGING_SOCKET",
            "CLAUDE_CODE_MESSAGING_TOKEN",
        ]
    }

    fn session(&self, _: &Map<String, Value>) -> Option<String> {
        std::env::var("CLAUDE_CODE_SESSION_ID").ok()
    }

    /// It still asks the user. The hint lets a call through plan mode, so the hook refuses that.
    fn needs_read_only_hint(&self) -> bool {
        true
    }

    fn front_matter(&self, setup: &Setup, role: &str) -> Result<Map<String, Value>> {
        Ok(Map::from_iter([(
            "tools".into(),
            files::tools(setup, role, &setup.settings.agents[role])?.into(),
        )]))
    }

    fn listing(&self) -> &'static str {
        "/model, inside Claude Code"
    }

    fn start(&self, command: &mut Command, launch: &Launch, job: &Job) -> Result<()> {
        let mut definition = Value::from(job.front_matter.clone());
        definition["tools"] = json!(deny::split(field(&definition, "/tools")));
        definition["prompt"] = job.prompt.as_str().into();
        definition["hooks"] = files::hooks(&job.binary, launch.harness, EVENTS).into();
        command.env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        command.args(["--print", "--verbose", "--output-format=stream-json", "--permission-mode=dontAsk"]);
        command.args(["--agents", &json!({ HEADLESS_WORKER: definition }).to_string()]);
        command.args(["--agent", HEADLESS_WORKER]);
        if !job.agent.tools.iter().any(|tool| tool.starts_with("mcp__")) {
            command.arg("--strict-mcp-config");
        }
        if launch.folders().len() > 1 {
            command.arg(format!("--add-dir={}", launch.project.root().display()));
        }
        let options = [("model", &job.agent.model), ("effort", &job.agent.effort), ("resume", &job.thread)];
        command
            .args(options.iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?))));
        Ok(())
    }

    fn read(&self, event: &Value) -> Option<News> {
        let result = || field(event, "/result").to_owned();
        match field(event, "/type") {
            "assistant" if event["error"].is_null() => Some(News::Step),
            "result" if event["is_error"] == true => Some(News::Error(result())),
            "result" => Some(News::Words(result())),
            _ => None,
        }
    }

    fn examine(&self, launch: &Launch, job: &Job) -> Result<Vec<Finding>> {
        let mut command = self.command(launch, job, 0)?;
        command.args(["--input-format=stream-json", "--no-session-persistence"]);
        command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let request =
            json!({ "type": "control_request", "request_id": "1", "request": { "subtype": "initialize" } });
        let probe = Probe::run(command, &format!("{request}\n"))?;
        Ok(match probe.answer.stdout.contains("control_response") {
            false => vec![probe.failure(launch)],
            true if probe.reached_mwa => Vec::new(),
            true => vec![mixed::unguarded(
                launch,
                "remove `disableAllHooks` or `allowManagedHooksOnly` from its settings",
            )],
        })
    }
}
