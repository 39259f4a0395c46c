//! Codex's rollouts: `sessions/<date>/rollout-<time>-<thread>.jsonl`, one for each thread.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::Codex;
use super::files::RoleFile;
use crate::harness::hook::field;
use crate::harness::setup::DEFAULT_MANAGER;
use crate::harness::setup::role_of;
use crate::harness::usage::rows::{self, Rows};
use crate::harness::usage::{Meter, Response, Tally, Tokens};
use crate::harness::{Harness, home};
use crate::rules::settings::Kind;
use crate::sys::text;

#[derive(Deserialize)]
struct Row<P> {
    r#type: String,
    timestamp: Option<Timestamp>,
    #[serde(default)]
    payload: P,
}

/// The first row.
#[derive(Default, Deserialize)]
struct Thread {
    id: String,
    cwd: PathBuf,
    parent_thread_id: Option<String>,
    forked_from_id: Option<String>,
    agent_role: Option<String>,
}

#[derive(Default, Deserialize)]
struct Payload {
    role: Option<String>,
    thread_id: Option<String>,
    response_id: Option<String>,
    model: Option<String>,
    usage: Option<Usage>,
}

/// The input includes what was read from the cache and written to it, and the output includes reasoning.
#[derive(Deserialize)]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
    cached_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
}

impl Usage {
    fn tokens(&self) -> Tokens {
        let cached = self.cached_input_tokens.unwrap_or(0);
        let input = self.input_tokens.saturating_sub(cached);
        let cache_write = self.cache_write_input_tokens.unwrap_or(0).min(input);
        Tokens { input, cached, output: self.output_tokens, cache_write }
    }
}

impl Meter for Codex {
    fn read(&self, tally: &mut Tally) -> Result<()> {
        let Some(folder) = self.user_folder(&home()?) else { return Ok(()) };
        let managers = installed_managers(&folder, tally);
        let mut files = rows::files(&folder.join("sessions"), 4)?;
        files.extend(rows::files(&folder.join("archived_sessions"), 4)?);
        // Thread ids rise with time, so a parent comes before its workers and forks.
        files.sort_by_cached_key(|file| {
            file.file_name()?.to_str()?.get("rollout-2000-01-01T00-00-00-".len()..).map(String::from)
        });
        let mut roles = HashMap::new();
        for file in files {
            let mut rows = Rows::open(&file)?;
            let Some(Row::<Thread> { payload: thread, .. }) = rows.read()? else {
                tally.skipped_rows += rows.skipped;
                continue;
            };
            if tally.covers(&thread.cwd) {
                let role = known_role(&thread, &roles, tally);
                let role = read_thread(&mut rows, &thread, role, &managers, tally.predates(&file), tally)?;
                roles.extend(role.map(|role| (thread.id, role)));
                tally.skipped_rows += rows.skipped;
            }
        }
        Ok(())
    }
}

fn installed_managers(folder: &Path, tally: &Tally) -> Vec<RoleFile> {
    let names = tally.settings.agents.iter().filter(|(_, agent)| agent.kind == Kind::Manager);
    let file = |name: &str| toml::from_str(&text::read(&folder.join(RoleFile::path(name))).ok()?).ok();
    names.filter_map(|(name, _)| file(name)).collect()
}

/// Codex has a `worker` of its own, so a subagent is mwa's only if its parent is.
fn known_role(thread: &Thread, roles: &HashMap<String, String>, tally: &Tally) -> Option<String> {
    if let Some(parent) = &thread.parent_thread_id {
        let role = thread.agent_role.as_deref().filter(|_| roles.contains_key(parent));
        return role.map(|role| role_of(role).to_owned());
    }
    let inherited = thread.forked_from_id.as_ref().and_then(|original| roles.get(original)).cloned();
    inherited.or_else(|| tally.has_delegated(&thread.id).then(|| DEFAULT_MANAGER.into()))
}

/// A rollout does not name its profile, so a manager is known by its instructions. The first line is
/// enough, as the rest may have changed since.
fn instructed<'a>(managers: &'a [RoleFile], row: &[u8]) -> Option<&'a str> {
    let row: Value = serde_json::from_slice(row).ok()?;
    let texts: Vec<_> =
        row.pointer("/payload/content")?.as_array()?.iter().map(|part| field(part, "/text")).collect();
    let told = |words: &str| texts.iter().any(|text| text.contains(words));
    let whole = managers.iter().find(|role| told(role.developer_instructions.trim()));
    let opening =
        || managers.iter().find(|role| role.developer_instructions.trim().lines().next().is_some_and(told));
    whole.or_else(opening).map(|role| role.name.as_str())
}

/// Adds the thread's responses, and gives its role. Of an old thread only the role is needed.
fn read_thread(
    rows: &mut Rows,
    thread: &Thread,
    mut role: Option<String>,
    managers: &[RoleFile],
    is_old: bool,
    tally: &mut Tally,
) -> Result<Option<String>> {
    let is_main = thread.parent_thread_id.is_none();
    let (mut is_active, mut last) = (false, None);
    while let Some(Row::<Payload> { r#type, timestamp, payload }) = rows.read()? {
        if is_main && payload.role.as_deref() == Some("developer") {
            role = instructed(managers, rows.head()).map(String::from).or(role);
        }
        // A thread that began as a copy of another may hold that one's records.
        if r#type != "token_usage_record" || payload.thread_id.is_some_and(|id| id != thread.id) {
            continue;
        }
        if is_old {
            break;
        }
        let (Some(time), Some(model), Some(usage)) = (timestamp, payload.model, payload.usage) else {
            rows.skipped += 1;
            continue;
        };
        if payload.response_id.is_some() && payload.response_id == last {
            continue;
        }
        last = payload.response_id;
        is_active |= time >= tally.since;
        let response =
            Response { agent: role.as_deref().unwrap_or_default(), thread: &thread.id, model: &model, time };
        if let Some(account) = tally.account(&response) {
            tally.add(account, usage.tokens(), None);
        }
    }
    tally.other_sessions += u64::from(is_main && is_active && role.is_none());
    Ok(role)
}
