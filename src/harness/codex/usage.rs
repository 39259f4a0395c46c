//! Codex's rollouts: `sessions/<date>/rollout-<time>-<thread>.jsonl`, one for each thread.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::config::user_folder;
use super::files::RoleFile;
use super::{Codex, provider_fault};
use crate::harness::folders::home;
use crate::harness::hook::field;
use crate::harness::usage::rows::{self, Rows};
use crate::harness::usage::{Meter, Query, Response, Sink, Tokens};
use crate::rules::settings::{DEFAULT_MANAGER, role_of};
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

impl Thread {
    fn response<'a>(
        &'a self,
        role: &'a Option<String>,
        model: &'a str,
        time: Timestamp,
        usage: Usage,
    ) -> Response<'a> {
        let session = self.parent_thread_id.as_ref().unwrap_or(&self.id);
        let agent = role.as_deref().unwrap_or_default();
        Response { session, thread: &self.id, agent, model, time, tokens: usage.tokens(), cost: None }
    }
}

#[derive(Default, Deserialize)]
struct Payload {
    role: Option<String>,
    thread_id: Option<String>,
    response_id: Option<String>,
    model: Option<String>,
    usage: Option<Usage>,
    r#type: Option<String>,
    info: Option<Value>,
    error: Option<Value>,
}

/// The `info` of a `token_count` event, which is all that older versions write.
#[derive(Deserialize)]
struct Count {
    total_token_usage: Usage,
    last_token_usage: Option<Usage>,
}

impl Payload {
    fn count(&mut self) -> Option<serde_json::Result<Count>> {
        self.info.take().filter(|_| self.r#type.as_deref() == Some("token_count")).map(serde_json::from_value)
    }
}

/// A role that runs as a main thread, and the instructions by which a rollout shows it.
#[derive(Deserialize)]
struct Instructed {
    #[serde(skip)]
    name: String,
    developer_instructions: String,
}

/// The input includes what was read from the cache and written to it, and the output includes reasoning.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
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
        Tokens { input, cached, output: self.output_tokens, cache_write, cache_write_1h: 0 }
    }

    fn after(self, before: Self) -> Self {
        let less = |now: Option<u64>, then: Option<u64>| Some(now?.saturating_sub(then.unwrap_or(0)));
        Self {
            input_tokens: self.input_tokens.saturating_sub(before.input_tokens),
            output_tokens: self.output_tokens.saturating_sub(before.output_tokens),
            cached_input_tokens: less(self.cached_input_tokens, before.cached_input_tokens),
            cache_write_input_tokens: less(self.cache_write_input_tokens, before.cache_write_input_tokens),
        }
    }
}

impl Meter for Codex {
    fn read(&self, query: &Query, sink: &mut dyn Sink) -> Result<()> {
        let folder = user_folder(&home()?);
        let mut files = rows::files(&folder.join("sessions"), 4)?;
        files.extend(rows::files(&folder.join("archived_sessions"), 4)?);
        let id = |file: &Path| {
            Some(file.file_stem()?.to_str()?.get("rollout-2000-01-01T00-00-00-".len()..)?.to_owned())
        };
        let mut rollouts = Rollouts {
            query,
            instructed: installed_roles(&folder, query),
            by_thread: files.iter().filter_map(|file| Some((id(file)?, file.as_path()))).collect(),
            roles: HashMap::new(),
        };
        files.iter().filter(|file| !query.predates(file)).try_for_each(|file| rollouts.read(file, sink))
    }
}

fn installed_roles(folder: &Path, query: &Query) -> Vec<Instructed> {
    let managers = query.managers.iter().map(|name| (*name, RoleFile::path(name)));
    let read = |(name, file): (&str, String)| {
        let role = toml::from_str(&text::read(&folder.join(file)).ok()?).ok()?;
        Some(Instructed { name: name.to_owned(), ..role })
    };
    managers.filter_map(read).collect()
}

/// A rollout from before the period is opened only as the parent or the original of a newer one.
struct Rollouts<'a> {
    query: &'a Query<'a>,
    instructed: Vec<Instructed>,
    by_thread: HashMap<String, &'a Path>,
    /// The role with which each parent or original began.
    roles: HashMap<String, Option<String>>,
}

impl Rollouts<'_> {
    fn read(&mut self, file: &Path, sink: &mut dyn Sink) -> Result<()> {
        let mut rows = Rows::open(file)?;
        if let Some(Row::<Thread> { payload: thread, .. }) = rows.read()? {
            if !self.query.covers(&thread.cwd) {
                return Ok(());
            }
            self.read_responses(&mut rows, &thread, sink)?;
        }
        sink.skipped(rows.skipped);
        Ok(())
    }

    fn read_responses(&mut self, rows: &mut Rows, thread: &Thread, sink: &mut dyn Sink) -> Result<()> {
        let mut role = self.inherited_role(thread)?;
        // Newer versions write both kinds, so counts are held back until a record shows that they repeat it.
        let (mut counted, mut has_records) = (Vec::new(), false);
        let (mut turn_model, mut turn_start, mut total, mut last_id) = (None, 0, Usage::default(), None);
        let mut unknown_counts = 0;
        while let Some(Row::<Payload> { r#type, timestamp, mut payload }) = rows.read()? {
            role = self.told_role(thread, &payload, rows).or(role);
            if r#type == "turn_context" {
                (turn_model, turn_start) = (payload.model, counted.len());
            } else if r#type == "token_usage_record" {
                has_records = true;
                counted.truncate(turn_start);
                let is_repeat = payload.response_id.is_some() && payload.response_id == last_id;
                // A thread that began as a copy of another may hold that one's records.
                if is_repeat || payload.thread_id.is_some_and(|id| id != thread.id) {
                    continue;
                }
                last_id = payload.response_id;
                match (timestamp, payload.model, payload.usage) {
                    (Some(time), Some(model), Some(usage)) => {
                        sink.response(&thread.response(&role, &model, time, usage))
                    }
                    _ => rows.skipped += 1,
                }
            } else if let (Some("task_complete"), Some(error), Some(time)) =
                (payload.r#type.as_deref(), &payload.error, timestamp)
            {
                let request = thread.response(&role, "", time, Usage::default());
                if let Some(fault) = provider_fault::of_error(field(error, "/message"), &request.local_time())
                {
                    sink.fault(&request, fault);
                }
            } else if let Some(count) = payload.count().filter(|_| !has_records) {
                match (count, timestamp, &turn_model) {
                    // The event comes again, unchanged, with each update of the rate limits.
                    (Ok(count), ..) if count.total_token_usage == total => {}
                    (Ok(Count { total_token_usage: now, last_token_usage }), Some(time), Some(model)) => {
                        let usage = last_token_usage.unwrap_or(now.after(total));
                        total = now;
                        counted.push((total, model.clone(), time, usage));
                    }
                    _ => unknown_counts += 1,
                }
            }
        }
        rows.skipped += if has_records { 0 } else { unknown_counts };
        let original = thread.forked_from_id.as_ref().filter(|_| !counted.is_empty());
        let copied = original.map(|id| self.totals_of(id)).transpose()?.unwrap_or_default();
        for (_, model, time, usage) in counted.iter().skip_while(|(total, ..)| copied.contains(total)) {
            sink.response(&thread.response(&role, model, *time, *usage));
        }
        Ok(())
    }

    fn totals_of(&self, id: &str) -> Result<HashSet<Usage>> {
        let mut totals = HashSet::new();
        let Some(file) = self.by_thread.get(id) else { return Ok(totals) };
        let mut rows = Rows::open(file)?;
        while let Some(mut row) = rows.read::<Row<Payload>>()? {
            totals.extend(row.payload.count().and_then(Result::ok).map(|count| count.total_token_usage));
        }
        Ok(totals)
    }

    /// Codex has a `worker` of its own, so a subagent is mwa's only if its parent is.
    fn inherited_role(&mut self, thread: &Thread) -> Result<Option<String>> {
        if let Some(parent) = &thread.parent_thread_id {
            let role = self.role_of_thread(parent)?.and(thread.agent_role.as_deref());
            return Ok(role.map(|role| role_of(role).to_owned()));
        }
        let original = thread.forked_from_id.as_ref().map(|id| self.role_of_thread(id)).transpose()?;
        let delegated = || self.query.delegating.contains(&thread.id).then(|| DEFAULT_MANAGER.into());
        Ok(original.flatten().or_else(delegated))
    }

    fn role_of_thread(&mut self, id: &str) -> Result<Option<String>> {
        if let Some(role) = self.roles.get(id) {
            return Ok(role.clone());
        }
        // Threads that name each other as parents end here.
        self.roles.insert(id.to_owned(), None);
        let Some(file) = self.by_thread.get(id) else { return Ok(None) };
        let mut rows = Rows::open(file)?;
        let Some(Row::<Thread> { payload: thread, .. }) = rows.read()? else { return Ok(None) };
        let mut told = None;
        while told.is_none()
            && let Some(row) = rows.read::<Row<Payload>>()?
        {
            told = self.told_role(&thread, &row.payload, &rows);
        }
        let role = told.or(self.inherited_role(&thread)?);
        self.roles.insert(id.to_owned(), role.clone());
        Ok(role)
    }

    /// A rollout does not name its profile, so a main thread is known by its instructions. The first line is
    /// enough, as the rest may have changed since.
    fn told_role(&self, thread: &Thread, payload: &Payload, rows: &Rows) -> Option<String> {
        if thread.parent_thread_id.is_some() || payload.role.as_deref() != Some("developer") {
            return None;
        }
        let row: Value = serde_json::from_slice(rows.head()).ok()?;
        let parts = row.pointer("/payload/content")?.as_array()?;
        let told =
            |words: &str| !words.is_empty() && parts.iter().any(|part| field(part, "/text").contains(words));
        let roles = || self.instructed.iter().map(|role| (&role.name, role.developer_instructions.trim()));
        let whole = roles().find(|(_, text)| told(text));
        let opening = || roles().find(|(_, text)| text.lines().next().is_some_and(told));
        whole.or_else(opening).map(|(name, _)| name.clone())
    }
}
