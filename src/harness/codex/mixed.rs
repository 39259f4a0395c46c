//! Codex in a mixed pair.

use std::process::Command;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::{Codex, files, probe, trust};
use crate::harness::checks;
use crate::harness::finding::Finding;
use crate::harness::hook::field;
use crate::harness::launch::Launch;
use crate::harness::mixed::{self, Job, Mixed, News};
use crate::harness::setup::Setup;

/// The file that Codex takes its `--config` flags to be.
const FLAGS: &str = "/<session-flags>/config.toml";

impl Mixed for Codex {
    fn own_variables(&self) -> &'static [&'static str] {
        &[]
    }

    fn session(&self, meta: &Map<String, Value>) -> Option<String> {
        meta.get("sessionId")?.as_str().map(String::from)
    }

    fn front_matter(&self, _: &Setup, _: &str) -> Result<Map<String, Value>> {
        Ok(Map::new())
    }

    fn listing(&self) -> &'static str {
        "codex debug models"
    }

    fn start(&self, command: &mut Command, _: &Launch, job: &Job) -> Result<()> {
        let events = files::EVENTS.iter().filter(|event| !event.starts_with("Subagent"));
        let handlers: Vec<_> = events.map(|event| (*event, files::handler(&job.binary, event))).collect();
        let mut hooks = files::hooks(&handlers);
        // This trusts mwa's own hooks, for this process. Any other still needs the user's review.
        hooks.insert("state".into(), trust::state_in(FLAGS, &handlers).into());
        let settings = [
            ("approval_policy", Some(json!("on-request"))),
            ("allow_login_shell", Some(json!(false))),
            ("agents.enabled", Some(json!(false))),
            ("developer_instructions", Some(json!(job.prompt))),
            ("model", job.agent.model.as_deref().map(Value::from)),
            ("model_reasoning_effort", job.agent.effort.as_deref().map(Value::from)),
            ("hooks", Some(hooks.into())),
        ];
        command.args(["exec", "--json", "--skip-git-repo-check", "--sandbox", "read-only"]);
        for (key, value) in settings.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            command.args(["--config", &format!("{key}={}", toml::Value::try_from(value)?)]);
        }
        command.args(job.thread.iter().flat_map(|thread| ["resume", thread, "-"]));
        Ok(())
    }

    fn read(&self, event: &Value) -> Option<News> {
        match (field(event, "/type"), field(event, "/item/type")) {
            ("item.completed", "agent_message") => Some(News::Words(field(event, "/item/text").into())),
            ("item.started" | "item.completed", kind) if kind != "error" => Some(News::Step),
            ("turn.failed", _) => Some(News::Error(field(event, "/error/message").into())),
            _ => None,
        }
    }

    fn examine(&self, launch: &Launch, job: &Job) -> Result<Vec<Finding>> {
        let mut command = self.command(launch, job, 0)?;
        command.arg("--ephemeral");
        let probe = probe::ask(command, "mwa is checking that its hooks load")?;
        if !probe.answer.stdout.contains("thread.started") {
            return Ok(vec![probe.failure(launch)]);
        }
        let fix = "remove `features.hooks = false` from its config.toml, or upgrade mwa";
        let mut findings = Vec::from_iter((!probe.reached_mwa).then(|| mixed::unguarded(launch, fix)));

        let mut command = launch.bare_command()?;
        command.args(["debug", "models"]);
        let catalog = probe::ask(command, "")?.json().unwrap_or_default();
        let models = catalog["models"].as_array().into_iter().flatten();
        let known: Vec<_> = models.map(|model| field(model, "/slug")).collect();
        // A local provider's models are in no catalogue.
        let unknown = |model| checks::unknown_model(launch, model, &known, "`codex debug models`");
        findings
            .extend(checks::models_of(&mixed::workers(launch)?).filter_map(unknown).map(Finding::softened));
        Ok(findings)
    }
}
