//! OpenCode's database, read through `opencode db`.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::OpenCode;
use crate::harness::hook::field;
use crate::harness::usage::{Meter, Response, Tally, Tokens};
use crate::harness::{folder_from, home};
use crate::source::config::Price;
use crate::store::Project;
use crate::sys::{program, text};

const TIME_LIMIT: Duration = Duration::from_secs(300);

/// The responses to one prompt, which all fall into one round.
#[derive(Deserialize)]
struct Turn {
    session: String,
    parent: Option<String>,
    folder: PathBuf,
    agent: String,
    model: String,
    time: i64,
    input: u64,
    cached: u64,
    cache_write: u64,
    output: u64,
    cost: Option<f64>,
}

/// One JSON object per turn; a message of an unknown shape makes one that does not parse. A fork's copies
/// keep their times, and so are older than their session. Compaction is paid for by the session's agent.
fn query(root: &str, since: i64) -> String {
    let root = root.trim_end_matches('/').replace('\'', "''");
    format!(
        "SELECT json_object('session', session, 'parent', parent, 'folder', folder, 'agent', agent,
            'model', model, 'time', min(time), 'cost', sum(data ->> '$.cost'),
            'input', sum(data ->> '$.tokens.input') + sum(data ->> '$.tokens.cache.write'),
            'cached', sum(data ->> '$.tokens.cache.read'), 'cache_write', sum(data ->> '$.tokens.cache.write'),
            'output', sum(data ->> '$.tokens.output') + sum(data ->> '$.tokens.reasoning')) AS turn
        FROM (SELECT *, coalesce(nullif(data ->> '$.agent', 'compaction'), owner, '') AS agent,
                (data ->> '$.providerID') || '/' || (data ->> '$.modelID') AS model
            FROM (SELECT s.id AS session, s.parent_id AS parent, s.directory AS folder, s.agent AS owner, m.id,
                    m.time_created AS time, iif(json_valid(m.data), m.data, '{{}}') AS data
                FROM session s JOIN message m ON m.session_id = s.id
                WHERE instr(s.directory || '/', '{root}/') = 1 AND m.time_created >= max(s.time_created, {since})))
        WHERE data ->> '$.role' IS NOT 'user'
        GROUP BY session, agent, model, iif(data -> '$.tokens' IS NULL, id, data ->> '$.parentID')"
    )
}

impl Meter for OpenCode {
    fn read(&self, tally: &mut Tally) -> Result<()> {
        // Asking would create the database.
        let data = folder_from("XDG_DATA_HOME").unwrap_or(home()?.join(".local/share"));
        if !data.join("opencode").exists() {
            return Ok(());
        }
        let query = query(&tally.project.root().to_string_lossy(), tally.since.as_millisecond());
        let answer = ask(tally.project, &["db", &query, "--format", "tsv"])?;
        let mut is_ours = HashMap::<String, bool>::new();
        // The first line is the column's name.
        for line in answer.lines().skip(1) {
            let Ok(turn) = serde_json::from_str::<Turn>(line) else {
                tally.skipped_rows += 1;
                continue;
            };
            let Turn { agent, session, model, input, cached, output, cache_write, .. } = turn;
            if !tally.covers(&turn.folder) {
                continue;
            }
            let time = Timestamp::from_millisecond(turn.time).unwrap_or(Timestamp::MAX);
            let account = tally.account(&Response { agent: &agent, thread: &session, model: &model, time });
            *is_ours.entry(turn.parent.unwrap_or(session)).or_default() |= account.is_some();
            if let Some(account) = account {
                tally.add(account, Tokens { input, cached, output, cache_write }, turn.cost);
            }
        }
        tally.other_sessions += is_ours.values().filter(|is_ours| !**is_ours).count() as u64;
        Ok(())
    }

    /// The provider may be left out.
    fn means(&self, name: &str, id: &str) -> bool {
        let without_provider = id.split_once('/').map_or(id, |(_, model)| model);
        name.eq_ignore_ascii_case(id) || name.eq_ignore_ascii_case(without_provider)
    }

    fn prices(&self, project: &Project) -> Result<BTreeMap<String, Price>> {
        let listing = ask(project, &["models", "--verbose"])?;
        // Each model is a line with its name, then indented JSON.
        let price = |text: &str| {
            let model: Value = serde_json::from_str(&format!("{{{}}}", text.split_once("\n{")?.1)).ok()?;
            let amount = |pointer| model.pointer(pointer)?.as_f64().filter(|&amount| amount > 0.0);
            let price = Price {
                input: amount("/cost/input")?,
                cached: amount("/cost/cache/read").unwrap_or(0.0),
                output: amount("/cost/output")?,
                cache_write: amount("/cost/cache/write"),
            };
            Some((format!("{}/{}", field(&model, "/providerID"), field(&model, "/id")), price))
        };
        Ok(listing.split("\n}").filter_map(price).collect())
    }
}

fn ask(project: &Project, args: &[&str]) -> Result<String> {
    let mut command = Command::new("opencode");
    command.args(args).arg("--pure").current_dir(project.root()).env("PWD", project.root());
    command.envs([("OPENCODE_DISABLE_AUTOUPDATE", "1"), ("OPENCODE_DISABLE_MODELS_FETCH", "1")]);
    let answer = program::ask(&mut command, "", TIME_LIMIT)
        .context("only `opencode` can read its usage records, so it must be on PATH")?;
    match answer.exit {
        Some(0) => Ok(answer.stdout),
        Some(_) => bail!(
            "`opencode {}` failed: {}; fix that, or upgrade OpenCode",
            args[0],
            text::one_line(&answer.stderr, 300)
        ),
        None => bail!("`opencode {}` gave no answer in {} seconds", args[0], TIME_LIMIT.as_secs()),
    }
}
