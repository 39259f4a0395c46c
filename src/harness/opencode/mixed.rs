//! OpenCode in a mixed pair.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};

use super::version::{Major, major};
use super::{OpenCode, files, loaded, overrides, probe};
use crate::harness::finding::Finding;
use crate::harness::hook::field;
use crate::harness::launch::Launch;
use crate::harness::mixed::{self, Job, Mixed, News};
use crate::harness::setup::Setup;
use crate::harness::usage::HEADLESS_WORKER;
use crate::sys::private;

impl Mixed for OpenCode {
    fn own_variables(&self) -> &'static [&'static str] {
        &["AGENT", "OPENCODE", "OPENCODE_PID"]
    }

    fn front_matter(&self, setup: &Setup, role: &str) -> Result<Map<String, Value>> {
        let permission = files::permission(setup, role, &setup.settings.agents[role])?;
        Ok(Map::from_iter([("permission".into(), permission.into())]))
    }

    fn listing(&self) -> &'static str {
        "opencode models"
    }

    fn start(&self, command: &mut Command, _: &Launch, job: &Job) -> Result<()> {
        ensure!(
            !matches!(major(), Major::Later(_)),
            "this mwa can guard only OpenCode 1 and 2; get a newer mwa"
        );
        configure(command, job)?;
        command.args(["run", "--agent", HEADLESS_WORKER, "--format=json", "--title", HEADLESS_WORKER]);
        match major() {
            // Without `--auto`, the plugin's answer to a prompt would race the run's own rejection. Only
            // the log tells of a provider's fault that OpenCode is waiting out.
            Major::One => command.args(["--auto", "--print-logs", "--log-level=ERROR"]),
            _ => command.arg("--standalone"),
        };
        command.args(job.thread.iter().map(|thread| format!("--session={thread}")));
        Ok(())
    }

    fn read(&self, event: &Value) -> Option<News> {
        match field(event, "/type") {
            "text" => Some(News::Words(field(event, "/part/text").into())),
            "tool_use" | "step_finish" => Some(News::Step),
            "error" => Some(News::Error(event["error"].to_string())),
            _ => None,
        }
    }

    fn examine(&self, launch: &Launch, job: &Job) -> Result<Vec<Finding>> {
        let question = if major() == Major::One { ["debug", "config"] } else { ["debug", "agents"] };
        let probe = loaded::ask_with(launch, &question, |command| configure(command, job))?;
        if probe.json().is_none() {
            return Ok(vec![probe.failure(launch)]);
        }
        let unguarded =
            (!probe.reached_mwa).then(|| mixed::unguarded(launch, "unset OPENCODE_PURE, or upgrade mwa"));
        Ok(unguarded.into_iter().chain(probe::unknown_models(launch, &mixed::workers(launch)?)?).collect())
    }
}

/// Gives OpenCode the agent and a plugin that guards it alone.
fn configure(command: &mut Command, job: &Job) -> Result<()> {
    let install = json!({ "binary": job.binary, "level": "worker", "agents": { HEADLESS_WORKER: "worker" }, "readOnly": job.agent.read_only });
    let plugin = job.scratch.join("index.js");
    private::replace(&plugin, format!("const install = {install};\n{}", files::PLUGIN_CODE).as_bytes())?;

    let mut agent = json!({ "mode": "primary", "prompt": job.prompt });
    agent["permission"] = job.front_matter.get("permission").cloned().unwrap_or(json!({}));
    // The plugin lifts these, so a worker without its guard can change nothing.
    for tool in ["edit", "bash"] {
        agent["permission"][tool] = "deny".into();
    }
    for (key, value) in [("model", &job.agent.model), ("variant", &job.agent.effort)] {
        value.iter().for_each(|value| agent[key] = value.as_str().into());
    }
    let config = json!({ "plugin": [job.scratch], "agent": { HEADLESS_WORKER: agent } });
    overrides::add(command, config)
}
