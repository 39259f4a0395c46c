//! OpenCode's SQLite file. Versions 1 and 2 share it, each with its own tables.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;
use serde_json::Value;

use super::{OpenCode, provider_fault};
use crate::harness::folders::{folder_from, home};
use crate::harness::hook::field;
use crate::harness::usage::{Meter, Query, Response, Sink, Tokens};
use crate::source::config::Price;
use crate::sys::program;

const TIME_LIMIT: Duration = Duration::from_secs(300);

/// A message's `data`, in either version.
#[derive(Deserialize)]
struct Message {
    role: Option<String>,
    agent: Option<String>,
    /// Version 1 names the model in these two, and version 2 in `model`.
    #[serde(rename = "providerID")]
    provider: Option<String>,
    #[serde(rename = "modelID")]
    model_id: Option<String>,
    model: Option<Value>,
    cost: Option<f64>,
    /// Version 2 leaves it out until the answer is complete.
    tokens: Option<Usage>,
    error: Option<Value>,
    /// Version 2's latest error, while it tries again.
    #[serde(default)]
    retry: Value,
}

impl Message {
    fn model(&self) -> Option<String> {
        let (provider, id) = match &self.model {
            Some(model) => (model["providerID"].as_str()?, model["id"].as_str()?),
            None => (self.provider.as_deref()?, self.model_id.as_deref()?),
        };
        Some(format!("{provider}/{id}"))
    }
}

/// The input leaves out the cache, and the output leaves out reasoning.
#[derive(Deserialize)]
struct Usage {
    input: u64,
    output: u64,
    reasoning: u64,
    cache: Cache,
}

#[derive(Deserialize)]
struct Cache {
    read: u64,
    write: u64,
}

impl Usage {
    fn tokens(&self) -> Tokens {
        Tokens {
            input: self.input.saturating_add(self.cache.write),
            cached: self.cache.read,
            output: self.output.saturating_add(self.reasoning),
            cache_write: self.cache.write,
            cache_write_1h: 0,
        }
    }
}

impl Meter for OpenCode {
    fn read(&self, query: &Query, sink: &mut dyn Sink) -> Result<()> {
        let data = folder_from("XDG_DATA_HOME").unwrap_or(home()?.join(".local/share")).join("opencode");
        let file = data.join(folder_from("OPENCODE_DB").unwrap_or("opencode.db".into()));
        if !file.exists() {
            return Ok(());
        }
        read_database(&file, query, sink).with_context(|| format!("cannot read {}", file.display()))
    }

    /// The provider may be left out.
    fn means(&self, name: &str, id: &str) -> bool {
        let without_provider = id.split_once('/').map_or(id, |(_, model)| model);
        name.eq_ignore_ascii_case(id) || name.eq_ignore_ascii_case(without_provider)
    }

    fn prices(&self, root: &Path) -> Result<BTreeMap<String, Price>> {
        // Version 1 prints the bare number.
        let models: Vec<Value> = if ask(root, &["--version"])?.trim().starts_with("1.") {
            // Each model is a line with its name, then indented JSON.
            let model = |text: &str| serde_json::from_str(&format!("{{{}}}", text.split_once("\n{")?.1)).ok();
            ask(root, &["models", "--verbose", "--pure"])?.split("\n}").filter_map(model).collect()
        } else {
            // The answer holds API keys, so no message may quote it.
            let request = || ask(root, &["api", "--standalone", "get", "/api/model"]);
            // On a busy machine its server may answer 503 before it is ready.
            let answer = request().or_else(|_| request())?;
            let list = serde_json::from_str::<Value>(&answer).ok();
            list.and_then(|list| list["data"].as_array().cloned())
                .context("`opencode api` gave no list of models; give the prices in mwa.toml")?
        };
        Ok(models.iter().filter_map(listed_price).collect())
    }
}

fn read_database(file: &Path, query: &Query, sink: &mut dyn Sink) -> Result<()> {
    let database = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let count = |condition: &str| {
        let sql = format!("SELECT count(*) FROM sqlite_master WHERE type = 'table' AND {condition}");
        database.query_row(&sql, [], |row| row.get::<_, i64>(0))
    };
    let (has_1, has_2) = (count("name = 'message'")? > 0, count("name = 'session_v2'")? > 0);
    ensure!(
        has_1 || has_2 || count("true")? == 0,
        "its tables are not those of OpenCode 1 or 2; upgrade mwa"
    );
    if has_1 {
        read_messages(&database, "session s CROSS JOIN message m WHERE true", query, sink)?;
    }
    if has_2 {
        // Version 2 copies version 1's messages under the same ids, and either may go on with the session.
        let once = if has_1 { "AND m.id NOT IN (SELECT id FROM message)" } else { "" };
        let tables = "session_v2 s CROSS JOIN session_message m WHERE m.type IN ('assistant', 'compaction')";
        read_messages(&database, &format!("{tables} {once}"), query, sink)?;
    }
    Ok(())
}

/// `source` is a join of sessions `s` and messages `m`, with a `WHERE`. In that order, an index passes over
/// other projects' and older messages. A fork's copies keep their times, and so are older than their session.
fn read_messages(database: &Connection, source: &str, query: &Query, sink: &mut dyn Sink) -> Result<()> {
    let mut statement = database.prepare(&format!(
        "SELECT s.id, coalesce(s.parent_id, s.id), s.directory, coalesce(s.agent, ''), m.time_created, m.data
        FROM {source} AND instr(s.directory || '/', ?1) = 1
            AND m.session_id = s.id AND m.time_created >= max(s.time_created, ?2)"
    ))?;
    let root = format!("{}/", query.root.to_string_lossy().trim_end_matches('/'));
    let mut rows = statement.query((root, query.since.as_millisecond()))?;
    let mut covered = HashMap::new();
    while let Some(row) = rows.next()? {
        let text = |column| anyhow::Ok(row.get_ref(column)?.as_str()?);
        let (thread, session, folder, owner) = (text(0)?, text(1)?, text(2)?, text(3)?);
        if !*covered.entry(folder.to_owned()).or_insert_with(|| query.covers(Path::new(folder))) {
            continue;
        }
        let Some(message) = text(5).ok().and_then(|data| serde_json::from_str::<Message>(data).ok()) else {
            sink.skipped(1);
            continue;
        };
        let Some(model) = &message.model() else {
            sink.skipped(u64::from(message.tokens.is_some() || message.role.as_deref() == Some("assistant")));
            continue;
        };
        // Compaction is paid for by the session's agent.
        let agent = message.agent.as_deref().filter(|agent| *agent != "compaction").unwrap_or(owner);
        let time = Timestamp::from_millisecond(row.get(4)?).unwrap_or(Timestamp::MAX);
        let tokens = message.tokens.as_ref().map(Usage::tokens).unwrap_or_default();
        let response = Response { session, thread, agent, model, time, tokens, cost: message.cost };
        sink.response(&response);
        let error = message.error.as_ref().or(message.retry.get("error").filter(|_| tokens.count() == 0));
        if let Some(fault) = error.and_then(|error| provider_fault::of_error(error, &response.local_time())) {
            sink.fault(&response, fault);
        }
    }
    Ok(())
}

fn listed_price(model: &Value) -> Option<(String, Price)> {
    // Version 2 lists a price for each size of context, the plain one first.
    let cost = model["cost"].get(0).unwrap_or(&model["cost"]);
    let amount = |pointer| cost.pointer(pointer)?.as_f64().filter(|&amount| amount > 0.0);
    let price = Price {
        input: amount("/input")?,
        cached: amount("/cache/read").unwrap_or(0.0),
        output: amount("/output")?,
        cache_write: amount("/cache/write"),
    };
    Some((format!("{}/{}", field(model, "/providerID"), field(model, "/id")), price))
}

fn ask(root: &Path, args: &[&str]) -> Result<String> {
    let mut command = Command::new("opencode");
    command.args(args).current_dir(root).env("PWD", root);
    command.envs([("OPENCODE_DISABLE_AUTOUPDATE", "1"), ("OPENCODE_DISABLE_MODELS_FETCH", "1")]);
    let answer = program::ask(&mut command, "", TIME_LIMIT)
        .context("only `opencode` can list its prices, so it must be on PATH")?;
    ensure!(
        answer.exit == Some(0),
        "`opencode {}` failed; run it to see why, or give the prices in mwa.toml",
        args.join(" ")
    );
    Ok(answer.stdout)
}
