//! What OpenCode says that it loaded, in one shape for both versions.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::overrides;
use super::permissions::{self, Rule};
use super::version::{Major, major};
use crate::harness::checks::Probe;
use crate::harness::launch::Launch;

/// OpenCode 2 gives its plugins five seconds to start, which a busy machine can miss.
const TRIES: usize = 10;

#[derive(Default)]
pub struct Agent {
    pub is_disabled: bool,
    pub mode: String,
    pub prompt: String,
    pub model: Option<String>,
    pub variant: Option<String>,
    /// In order. OpenCode 2 puts its defaults and the user's general rules first.
    pub rules: Vec<Rule>,
    /// Keys that OpenCode does not know, and sends to the model's provider.
    pub options: Vec<String>,
}

pub struct Loaded {
    pub agents: BTreeMap<String, Agent>,
    /// Only OpenCode 1 says.
    pub default_model: Option<String>,
    pub reached_mwa: bool,
}

/// The agents; or the answer that was none.
pub fn agents(launch: &Launch) -> Result<Result<Loaded, Probe>> {
    // Reading the catalogue of models takes most of a start, and the agents do not need it.
    let catalogue = tempfile::NamedTempFile::new()?;
    std::fs::write(&catalogue, "{}")?;
    let question = if major() == Major::One { ["debug", "config"] } else { ["debug", "agents"] };
    let probe = ask(launch, &question, |command| command.env("OPENCODE_MODELS_PATH", catalogue.path()))?;
    let Some(answer) = probe.json() else { return Ok(Err(probe)) };
    let agents = match &answer {
        Value::Array(agents) => agents.iter().map(agent_of_version_2).collect(),
        config => config["agent"].as_object().into_iter().flatten().map(agent_of_version_1).collect(),
    };
    Ok(Ok(Loaded { agents, default_model: text(&answer["model"]), reached_mwa: probe.reached_mwa }))
}

fn agent_of_version_1((name, found): (&String, &Value)) -> (String, Agent) {
    let agent = Agent {
        is_disabled: found["disable"] == true,
        mode: text(&found["mode"]).unwrap_or_default(),
        prompt: text(&found["prompt"]).unwrap_or_default(),
        model: text(&found["model"]),
        variant: text(&found["variant"]),
        rules: permissions::read(&found["permission"]),
        options: keys(&found["options"]),
    };
    (name.clone(), agent)
}

fn agent_of_version_2(found: &Value) -> (String, Agent) {
    let agent = Agent {
        is_disabled: false,
        mode: text(&found["mode"]).unwrap_or_default(),
        prompt: text(&found["system"]).unwrap_or_default(),
        model: model_name(&found["model"]),
        variant: text(&found["model"]["variant"]),
        rules: permissions::read(&found["permissions"]),
        options: keys(&found["request"]["body"]),
    };
    (text(&found["id"]).unwrap_or_default(), agent)
}

/// Each model's variants, by its name. `None` if OpenCode gave no list: its answer can hold keys, and is never shown.
pub fn models(launch: &Launch) -> Result<Option<BTreeMap<String, Vec<String>>>> {
    if major() == Major::One {
        let answer = ask(launch, &["models", "--verbose"], |command| command)?.answer;
        // Each model is a line with its name, and then an indented JSON object.
        let entries =
            answer.stdout.split_inclusive("\n}\n").filter_map(|entry| entry.trim_start().split_once('\n'));
        let variants =
            |details| keys(&serde_json::from_str::<Value>(details).unwrap_or_default()["variants"]);
        let models = entries.map(|(name, details)| (name.to_owned(), variants(details)));
        return Ok((answer.exit == Some(0)).then(|| models.collect()));
    }
    let answer = ask(launch, &["api", "get", "/api/model"], |command| command)?.json().unwrap_or_default();
    let entry = |model: &Value| {
        let variants = model["variants"].as_array().into_iter().flatten();
        Some((model_name(model)?, variants.filter_map(|variant| text(&variant["id"])).collect()))
    };
    Ok(answer["data"].as_array().map(|models| models.iter().filter_map(entry).collect()))
}

fn ask(launch: &Launch, question: &[&str], adjust: impl Fn(&mut Command) -> &mut Command) -> Result<Probe> {
    ask_with(launch, question, |command| overrides::apply(adjust(command), launch, None))
}

pub fn ask_with(
    launch: &Launch,
    question: &[&str],
    adjust: impl Fn(&mut Command) -> Result<()>,
) -> Result<Probe> {
    let mut tries = 1..;
    loop {
        let mut command = launch.bare_command()?;
        adjust(command.args(question))?;
        match major() {
            Major::One => command.args(launch.args.only(&["--pure"], &[])),
            _ => command.arg("--standalone"),
        };
        // Without a network, OpenCode would wait over a minute for an npm install that the plugin does not need.
        command.env("npm_config_offline", "true").env("npm_config_dry_run", "true");
        // A `debug` command can end while it holds that install's lock, which would stall the next start.
        let locks = tempfile::tempdir()?;
        command.env("XDG_STATE_HOME", locks.path());
        command.env("OPENCODE_DISABLE_AUTOUPDATE", "1").env("OPENCODE_DISABLE_MODELS_FETCH", "1");
        let probe = Probe::run(command, "")?;
        let is_late = [&probe.answer.stdout, &probe.answer.stderr]
            .iter()
            .any(|it| it.contains("did not finish activating"));
        if !is_late || tries.next() == Some(TRIES) {
            return Ok(probe);
        }
    }
}

fn model_name(model: &Value) -> Option<String> {
    Some(format!("{}/{}", model["providerID"].as_str()?, model["id"].as_str()?))
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn keys(value: &Value) -> Vec<String> {
    value.as_object().into_iter().flat_map(|object| object.keys().cloned()).collect()
}
