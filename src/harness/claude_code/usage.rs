//! Claude Code's transcripts: `projects/<folder>/<session>.jsonl`, and one more file for each subagent.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::config::user_folder;
use super::escalation::ALIASES;
use super::{ClaudeCode, provider_fault};
use crate::harness::folders::home;
use crate::harness::hook::field;
use crate::harness::usage::rows::{self, Rows, Seen};
use crate::harness::usage::{Bill, Meter, Query, Response, Sink, Tokens};
use crate::rules::settings::role_of;

/// Each content block repeats its message's usage, and only the last has the final count. They come
/// together, so few messages need to be held open.
const OPEN_MESSAGES: usize = 16;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    r#type: String,
    cwd: Option<PathBuf>,
    timestamp: Option<Timestamp>,
    message: Option<Message>,
    agent_setting: Option<String>,
    attribution_agent: Option<String>,
    model_usage: Option<BTreeMap<String, Total>>,
    has_unknown_model_cost: Option<bool>,
    is_api_error_message: Option<bool>,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
    model: Option<String>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Usage {
    #[serde(alias = "inputTokens")]
    input_tokens: u64,
    #[serde(alias = "outputTokens")]
    output_tokens: u64,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Option<u64>,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheWrites>,
}

#[derive(Deserialize)]
struct CacheWrites {
    ephemeral_1h_input_tokens: Option<u64>,
}

impl Usage {
    fn tokens(&self) -> Tokens {
        let cache_write_1h =
            self.cache_creation.as_ref().and_then(|writes| writes.ephemeral_1h_input_tokens).unwrap_or(0);
        let cache_write = self.cache_creation_input_tokens.unwrap_or(0).max(cache_write_1h);
        let cached = self.cache_read_input_tokens.unwrap_or(0);
        let input = self.input_tokens.saturating_add(cache_write);
        Tokens { input, cached, output: self.output_tokens, cache_write, cache_write_1h }
    }
}

/// A session's total on one model, written when it ends.
#[derive(Deserialize)]
struct Total {
    #[serde(flatten)]
    usage: Usage,
    #[serde(rename = "costUSD")]
    cost: f64,
}

/// A message whose usage may still grow.
struct Open {
    id: String,
    agent: String,
    model: String,
    time: Timestamp,
    tokens: Tokens,
}

impl Meter for ClaudeCode {
    fn read(&self, query: &Query, sink: &mut dyn Sink) -> Result<()> {
        let folder = user_folder(&home()?);
        let mut sessions = Vec::new();
        for main in rows::files(&folder.join("projects"), 2)? {
            let subagents = rows::files(&main.with_extension("").join("subagents"), usize::MAX)?;
            let is_old = query.predates(&main) && subagents.iter().all(|file| query.predates(file));
            if !is_old && started_here(&main, query)? {
                sessions.push((main, subagents));
            }
        }
        // A fork copies its original's rows, which belong to the original.
        sessions.sort_by_cached_key(|(main, _)| {
            main.metadata().and_then(|found| found.created().or(found.modified())).ok()
        });
        let mut seen = Seen::default();
        for (main, subagents) in sessions {
            let session = &main.file_stem().unwrap_or_default().to_string_lossy();
            let totals = read_thread(&main, session, &mut seen, sink)?;
            for file in &subagents {
                read_thread(file, session, &mut seen, sink)?;
            }
            for (model, Total { usage, cost }) in &totals {
                sink.bill(&Bill { session, model, tokens: usage.tokens(), cost: *cost });
            }
        }
        Ok(())
    }

    fn means(&self, name: &str, id: &str) -> bool {
        let (name, id) = (plain(name), plain(id));
        let is_alias = ALIASES.contains(&name.as_str());
        let is_dated = |rest: &str| rest.len() == 9 && rest.bytes().skip(1).all(|byte| byte.is_ascii_digit());
        name == id
            || id.strip_prefix(&name).is_some_and(is_dated)
            || (is_alias && id.split(|c: char| !c.is_alphabetic()).any(|word| word == name))
            || (is_alias && remapped(&name).is_some_and(|model| plain(&model) == id))
    }

    fn bills(&self, name: &str) -> bool {
        let name = plain(&remapped(&plain(name)).unwrap_or_else(|| name.to_owned()));
        ALIASES.iter().any(|alias| name.contains(alias))
    }

    fn budget_flags(&self, dollars: f64) -> Vec<String> {
        vec!["--max-budget-usd".into(), dollars.to_string()]
    }
}

/// Without a suffix such as `[1m]`, which chooses a context size.
fn plain(model: &str) -> String {
    model.split('[').next().unwrap_or_default().to_lowercase()
}

/// The model that the user has put behind an alias.
fn remapped(alias: &str) -> Option<String> {
    let variable = format!("ANTHROPIC_DEFAULT_{}_MODEL", alias.to_uppercase());
    let settings = json_file(&user_folder(&home().ok()?).join("settings.json"));
    let model = settings["env"][&variable].as_str().map(String::from);
    model.or_else(|| std::env::var(variable).ok()).filter(|model| !model.is_empty())
}

fn json_file(path: &Path) -> Value {
    crate::sys::text::read(path).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

/// The folder's name cannot tell: `app/web` and `app-web` share one.
fn started_here(transcript: &Path, query: &Query) -> Result<bool> {
    let mut rows = Rows::open(transcript)?;
    while let Some(row) = rows.read::<Row>()? {
        if let Some(folder) = row.cwd {
            return Ok(query.covers(&folder));
        }
    }
    Ok(false)
}

/// Gives `sink` the file's responses, and returns its latest totals by model.
fn read_thread(
    file: &Path,
    session: &str,
    seen: &mut Seen,
    sink: &mut dyn Sink,
) -> Result<BTreeMap<String, Total>> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let subagent = stem.strip_prefix("agent-");
    let thread = subagent.unwrap_or(session);
    let close = |Open { agent, model, time, tokens, .. }, sink: &mut dyn Sink| {
        let agent = role_of(&agent);
        sink.response(&Response { session, thread, agent, model: &model, time, tokens, cost: None });
    };
    let mut agent = field(&json_file(&file.with_extension("meta.json")), "/agentType").to_owned();
    let (mut open, mut totals) = (VecDeque::<Open>::new(), BTreeMap::new());
    let mut rows = Rows::open(file)?;
    while let Some(row) = rows.read::<Row>()? {
        let named = if subagent.is_some() { row.attribution_agent } else { row.agent_setting };
        agent = named.unwrap_or(agent);
        if row.r#type == "cost-state" {
            // Claude Code guesses for a model that it does not know, and does not say for which.
            let is_sure = row.has_unknown_model_cost != Some(true);
            totals = row.model_usage.filter(|_| is_sure).unwrap_or_default();
        }
        if row.r#type != "assistant" {
            continue;
        }
        let (Some(Message { id: Some(id), model: Some(model), usage: Some(usage) }), Some(time)) =
            (row.message, row.timestamp)
        else {
            rows.skipped += 1;
            continue;
        };
        if row.is_api_error_message == Some(true) {
            let (agent, tokens) = (role_of(&agent), Tokens::default());
            let request = Response { session, thread, agent, model: &model, time, tokens, cost: None };
            let row = serde_json::from_slice(rows.head()).unwrap_or_default();
            if let Some(fault) = provider_fault::of_message(&row, &request.local_time()) {
                sink.fault(&request, fault);
            }
        } else if let Some(message) = open.iter_mut().rfind(|message| message.id == id) {
            message.tokens = usage.tokens();
        } else if seen.insert(&id) {
            open.push_back(Open { id, agent: agent.clone(), model, time, tokens: usage.tokens() });
            open.drain(..open.len().saturating_sub(OPEN_MESSAGES)).for_each(|message| close(message, sink));
        }
    }
    open.into_iter().for_each(|message| close(message, sink));
    sink.skipped(rows.skipped);
    Ok(totals)
}
