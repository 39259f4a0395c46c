//! `mwa cost` on made-up records, in the shapes that the pinned harnesses write.

use std::path::Path;

use serde_json::{Value, json};

use crate::hook::Session;
use crate::support::Sandbox;

const OPUS: &str = "claude-opus-5-6";
const HAIKU: &str = "claude-haiku-5-5";
const DATABASE: &str = ".local/share/opencode/opencode.db";
const TIME: &str = "2026-03-02T10:00:00Z";

fn installed(harness: &str, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.mwa(&[&["install", harness], flags].concat()).exits(0);
    sandbox
}

fn write_rows(sandbox: &Sandbox, path: &str, rows: &[Value]) {
    let line = |row: &Value| row.as_str().map_or_else(|| row.to_string(), String::from) + "\n";
    sandbox.write(sandbox.home.join(path), rows.iter().map(line).collect::<String>());
}

/// 1,000 new tokens, 200 written to the cache, and 5,000 read from it.
fn message(id: &str, model: &str, output: u64) -> Value {
    let usage = json!({
        "input_tokens": 1000, "cache_creation_input_tokens": 200,
        "cache_read_input_tokens": 5000, "output_tokens": output,
    });
    json!({"type": "assistant", "timestamp": TIME, "message": {"id": id, "model": model, "usage": usage}})
}

/// Claude Code's total for one such message with 100 output tokens.
fn bill(model: &str, cost: f64) -> Value {
    json!({"type": "cost-state", "hasUnknownModelCost": false, "modelUsage": {model: {
        "inputTokens": 1000, "cacheCreationInputTokens": 200, "cacheReadInputTokens": 5000,
        "outputTokens": 100, "costUSD": cost,
    }}})
}

fn session(sandbox: &Sandbox, name: &str, agent: Option<&str>, folder: &Path, rows: &[Value]) {
    let start =
        [json!({"type": "agent-setting", "agentSetting": agent}), json!({"type": "user", "cwd": folder})];
    write_rows(sandbox, &format!(".claude/projects/any/{name}.jsonl"), &[&start, rows].concat());
}

fn manager(sandbox: &Sandbox, name: &str, rows: &[Value]) {
    session(sandbox, name, Some("project-manager"), &sandbox.project, rows);
}

fn worker(sandbox: &Sandbox, session: &str, rows: &[Value]) {
    let base = format!(".claude/projects/any/{session}/subagents/agent-1");
    write_rows(sandbox, &format!("{base}.meta.json"), &[json!({"agentType": "worker"})]);
    write_rows(sandbox, &format!("{base}.jsonl"), rows);
}

fn cost(sandbox: &Sandbox, flags: &[&str]) -> Value {
    sandbox.mwa(&[&["cost", "--json"], flags].concat()).exits(0).json()
}

/// Each line as `role model input cached output`.
fn lines(report: &Value) -> Vec<String> {
    let keys = ["role", "model", "input_tokens", "cached_tokens", "output_tokens"];
    let line = |line: &Value| keys.map(|key| line[key].to_string().replace('"', "")).join(" ");
    report["roles"].as_array().unwrap().iter().map(line).collect()
}

const PRICES: &str = "[prices.opus]\ninput = 100\ncached = 10\noutput = 1000\ncache_write = 200\n
[prices.haiku]\ninput = 10\ncached = 1\noutput = 100\n";

#[test]
fn the_table_prices_aliases_and_cache_writes_from_mwa_toml() {
    let sandbox = installed("claude-code", &[]);
    sandbox.write("mwa.toml", PRICES);
    manager(&sandbox, "s", &[message("1", OPUS, 100), bill(OPUS, 99.0)]);
    worker(&sandbox, "s", &[message("2", HAIKU, 100)]);

    let before = sandbox.snapshot();
    let outcome = sandbox.mwa(&["cost"]).exits(0);
    let expected = "\
harness      role             model             input  cached  output     cost
claude-code  project-manager  claude-opus-5-6   1,200   5,000     100    $0.29
claude-code  worker           claude-haiku-5-5  1,200   5,000     100  $0.0270
total                                           2,400  10,000     200    $0.32

Estimate: the manager's model (claude-opus-5-6) alone would have cost from $0.39 to $0.58.
The pair's result lies between a saving of $0.0730 and a saving of $0.26.
The manager's requests per task: 1.0 (1 for 1).
Retries: 0% of the cost.
";
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), (expected, ""));
    assert_eq!(sandbox.snapshot(), before);
}

#[test]
fn repeated_and_copied_rows_count_once_and_bad_ones_are_counted() {
    let sandbox = installed("claude-code", &[]);
    let mut huge = message("3", OPUS, 7);
    huge["message"]["content"] = "x".repeat(3 << 20).into();
    let bad =
        [json!(r#"{"type":"assistant","mess"#), json!("[1]"), json!({"type": "assistant", "message": {}})];
    let good = [message("1", OPUS, 1), message("2", OPUS, 20), message("1", OPUS, 100), huge];
    manager(&sandbox, "s", &[&bad[..], &good, &[json!({"type": "something-new"})]].concat());
    manager(&sandbox, "fork", &[message("1", OPUS, 100), message("4", OPUS, 3000)]);

    let report = cost(&sandbox, &[]);
    assert_eq!(lines(&report), ["project-manager claude-opus-5-6 4800 20000 3127"]);
    assert_eq!(report["skipped_rows"], 3);
    sandbox.mwa(&["cost"]).stderr_has("Rows skipped as torn or unknown: 3");
}

#[test]
fn only_this_projects_pair_counts() {
    let sandbox = installed("claude-code", &[]);
    sandbox.write("vendor/other/.git/HEAD", "");
    for (output, agent, folder) in [
        (1, Some("project-manager"), sandbox.project.clone()),
        (2, Some("initializer"), sandbox.path("src/deep")),
        (4, Some("project-manager"), sandbox.root.join("my project-2")),
        (8, Some("project-manager"), sandbox.path("vendor/other")),
        (16, Some("reviewer"), sandbox.project.clone()),
        (32, None, sandbox.project.clone()),
        (64, None, sandbox.root.clone()),
    ] {
        let name = output.to_string();
        session(&sandbox, &name, agent, &folder, &[message(&name, OPUS, output)]);
    }

    let report = cost(&sandbox, &[]);
    assert_eq!((&report["total"]["output_tokens"], &report["other_sessions"]), (&3.into(), &2.into()));
}

#[test]
fn money_is_the_harnesss_own_figure_or_unknown() {
    let sandbox = installed("claude-code", &[]);
    let mut guessed = bill(OPUS, 5.0);
    guessed["hasUnknownModelCost"] = true.into();
    manager(&sandbox, "guessed", &[message("1", OPUS, 100), guessed]);
    manager(&sandbox, "zero", &[message("2", OPUS, 100), bill(OPUS, 0.0)]);
    manager(&sandbox, "running", &[message("3", OPUS, 100)]);
    let report = cost(&sandbox, &[]);
    assert!(report["roles"][0]["cost"].is_null() && report["estimate_on_manager_model"].is_null());
    sandbox.mwa(&["cost"]).stdout_has("unknown").stderr_has("[prices]");

    manager(&sandbox, "billed", &[message("4", OPUS, 100), bill(OPUS, 0.25), bill(OPUS, 0.5)]);
    let total = &cost(&sandbox, &[])["total"];
    assert_eq!((&total["cost"], &total["unpriced_tokens"]), (&0.5.into(), &(3 * 6300).into()));
    worker(&sandbox, "running", &[message("5", HAIKU, 100)]);
    sandbox
        .mwa(&["cost"])
        .stdout_has("result is unknown")
        .stdout_has("over $0.50")
        .stdout_has("of the tokens");
}

#[test]
fn a_worker_on_another_model_gets_a_warning() {
    for (own, remapped, ran_on, warned) in [
        ("haiku", "", HAIKU, false),
        ("Haiku", "", "us.anthropic.claude-haiku-4-5-20251001-v1:0", false),
        ("sonnet[1m]", "", "claude-sonnet-4-6", false),
        ("claude-haiku-4-5", "", "claude-haiku-4-5-20251001", false),
        ("haiku", "homemade", "homemade", false),
        ("haiku", "", OPUS, true),
        ("haiku", "", "claude-sonnet-4-6", true),
        ("claude-haiku-4", "", "claude-haiku-4-5", true),
    ] {
        let mut sandbox = installed("claude-code", &["--worker-model", own]);
        sandbox.set_env("ANTHROPIC_DEFAULT_HAIKU_MODEL", remapped);
        manager(&sandbox, "s", &[]);
        worker(&sandbox, "s", &[message("1", ran_on, 1)]);
        let stderr = sandbox.mwa(&["cost"]).exits(0).stderr;
        let warning = format!("`worker` ran on {ran_on}, but its own model is {own}");
        assert_eq!(stderr.contains(&warning), warned, "{own} as {ran_on}: {stderr}");
    }
}

#[test]
fn since_takes_a_date_a_timestamp_or_a_span() {
    let mut sandbox = installed("claude-code", &[]);
    sandbox.set_env("TZ", "<+14>-14");
    let mut recent = message("2", OPUS, 2);
    recent["timestamp"] = json!(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(3));
    manager(&sandbox, "s", &[message("1", OPUS, 1), recent]);
    for (since, output) in [
        ("2026-03-03", 3),
        ("2026-03-03 00:01", 2),
        (TIME, 3),
        ("2026-03-02T12:00:01+02:00", 2),
        ("2h", 0),
        ("200m", 2),
        (" 1d ", 2),
        ("100y", 3),
    ] {
        assert_eq!(cost(&sandbox, &["--since", since])["total"]["output_tokens"], output, "{since}");
    }
    for bad in ["soon", "7", "2026-02-30", ""] {
        sandbox.mwa(&["cost", "--since", bad]).exits(2).stderr_has("a span (30m, 2h, 7d)");
    }
}

#[test]
fn a_codex_manager_is_known_by_its_instructions_and_a_worker_by_its_parent() {
    let sandbox = installed("codex", &["--manager-model", "strong", "--worker-model", "cheap"]);
    sandbox.write("mwa.toml", "[prices.cheap]\ninput = 1000\ncached = 0\noutput = 0\ncache_write = 2000\n");
    let role: toml::Table = sandbox.read(sandbox.home.join(".codex/mwa/initializer.toml")).parse().unwrap();
    let content = json!([{"text": role["developer_instructions"]}]);
    let told = |by: &str| json!({"type": "response_item", "payload": {"role": by, "content": content}});
    let used = |thread: &str, model: &str| {
        let usage = json!({
            "input_tokens": 1000, "cached_input_tokens": 600, "cache_write_input_tokens": 100,
            "output_tokens": 50, "reasoning_output_tokens": 20,
        });
        let payload = json!({"thread_id": thread, "response_id": thread, "model": model, "usage": usage});
        json!({"type": "token_usage_record", "timestamp": TIME, "payload": payload})
    };
    let child = |parent: &str| json!({"parent_thread_id": parent, "agent_role": "worker"});
    for (id, mut meta, rows) in [
        ("1", json!({}), vec![told("developer"), used("1", "strong"), used("1", "strong")]),
        ("2", child("1"), vec![used("1", "strong"), used("2", "cheap")]),
        ("3", json!({"forked_from_id": "1"}), vec![used("3", "strong")]),
        ("4", json!({}), vec![told("user"), used("4", "strong")]),
        ("5", child("4"), vec![used("5", "strong")]),
    ] {
        (meta["id"], meta["cwd"]) = (id.into(), json!(sandbox.project));
        let rows = [vec![json!({"type": "session_meta", "payload": meta})], rows].concat();
        write_rows(
            &sandbox,
            &format!(".codex/sessions/2026/03/02/rollout-2026-03-02T10-00-00-{id}.jsonl"),
            &rows,
        );
    }

    let report = cost(&sandbox, &["codex"]);
    assert_eq!(lines(&report), ["initializer strong 800 1200 100", "worker cheap 400 600 50"]);
    assert_eq!((&report["roles"][0]["cost"], &report["roles"][1]["cost"]), (&Value::Null, &0.5.into()));
    assert_eq!((&report["other_sessions"], &report["warnings"]), (&1.into(), &json!([])));
}

#[test]
fn a_harness_that_cannot_be_read_is_named() {
    let sandbox = Sandbox::new();
    sandbox.mwa(&["cost"]).exits(0).stderr_has("No usage by mwa's roles is recorded for this project.");
    sandbox.mwa(&["cost", "generic"]).exits(2).stderr_has("generic keeps no usage records");

    sandbox.write(sandbox.home.join(DATABASE), "");
    sandbox.mwa(&["cost", "opencode"]).exits(0).stderr_has("No usage");
    database(&sandbox, "CREATE TABLE something_new (id)");
    sandbox.mwa(&["cost", "opencode"]).exits(2).stderr_has("not those of OpenCode 1 or 2");
    sandbox.write(sandbox.home.join(DATABASE), "no database ".repeat(100));
    sandbox
        .mwa(&["cost"])
        .exits(0)
        .stderr_has("opencode is left out: cannot read")
        .stderr_has("not a database");

    sandbox.write("mwa.toml", "[prices.opus]\ninput = -1\ncached = 0\noutput = 0\n");
    sandbox.mwa(&["cost"]).exits(2).stderr_has("mwa.toml:1");
}

#[track_caller]
fn assert_dollars(found: &Value, expected: f64) {
    assert!(found.as_f64().is_some_and(|found| (found - expected).abs() < 1e-9), "{found} is not {expected}");
}

#[test]
fn a_loss_is_shown_as_a_loss() {
    for (worker_price, low, high, words) in [
        (10, -0.011, 0.189, "between a loss of $0.0110 and a saving of $0.19."),
        (1000, -1.199, -0.999, "between a loss of $1.20 and a loss of $1.00."),
    ] {
        let sandbox = installed("claude-code", &[]);
        let prices =
            "[prices.opus]\ninput = 125\ncached = 10\noutput = 1000\n[prices.haiku]\ncached = 0\noutput = 0";
        sandbox.write("mwa.toml", format!("{prices}\ninput = {worker_price}\n"));
        manager(&sandbox, "s", &[message("1", OPUS, 100), message("2", OPUS, 100), message("3", OPUS, 100)]);
        sandbox.mwa(&["cost"]).stdout_has("No worker has run");
        assert_eq!(cost(&sandbox, &[])["saving"], Value::Null);
        worker(&sandbox, "s", &[message("4", HAIKU, 1)]);

        let report = cost(&sandbox, &[]);
        assert_dollars(&report["saving"]["low"], low);
        assert_dollars(&report["saving"]["high"], high);
        assert_eq!(report["manager_requests"], json!({"requests": 3, "tasks": 1, "per_task": 3.0}));
        sandbox.mwa(&["cost"]).stdout_has(words);
    }
}

#[test]
fn cache_writes_that_last_an_hour_cost_twice_the_input() {
    let sandbox = installed("claude-code", &[]);
    let mut written = message("1", OPUS, 0);
    written["message"]["usage"] = json!({
        "input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 3_000_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 1_000_000, "ephemeral_5m_input_tokens": 2_000_000},
    });
    let total =
        json!({"inputTokens": 0, "outputTokens": 0, "cacheCreationInputTokens": 3_000_000, "costUSD": 7});
    manager(&sandbox, "s", &[written, json!({"type": "cost-state", "modelUsage": {OPUS: total}})]);
    assert_dollars(&cost(&sandbox, &[])["total"]["cost"], 7.0);

    sandbox.write("mwa.toml", "[prices.opus]\ninput = 5\ncached = 0.5\noutput = 25\ncache_write = 6.25\n");
    assert_dollars(&cost(&sandbox, &[])["total"]["cost"], 10.0 + 2.0 * 6.25);
}

fn rollout(sandbox: &Sandbox, id: &str, mut meta: Value, rows: &[Value]) {
    (meta["id"], meta["cwd"]) = (id.into(), json!(sandbox.project));
    let path = format!(".codex/sessions/2026/03/02/rollout-2026-03-02T10-00-00-{id}.jsonl");
    write_rows(sandbox, &path, &[&[json!({"type": "session_meta", "payload": meta})], rows].concat());
}

fn usage_record(model: &str, output: u64) -> Value {
    let payload = json!({"model": model, "usage": {"input_tokens": 100, "output_tokens": output}});
    json!({"type": "token_usage_record", "timestamp": jiff::Timestamp::now(), "payload": payload})
}

#[test]
fn an_older_codexs_token_counts_are_counted_once() {
    let sandbox = installed("codex", &[]);
    let role: toml::Table = sandbox.read(sandbox.home.join(".codex/mwa/initializer.toml")).parse().unwrap();
    let content = json!([{"text": role["developer_instructions"]}]);
    let told = json!({"type": "response_item", "payload": {"role": "developer", "content": content}});
    let turn = |model: &str| json!({"type": "turn_context", "payload": {"model": model}});
    let event = |info: Value| json!({"type": "event_msg", "timestamp": TIME, "payload": {"type": "token_count", "info": info}});
    let usage =
        |n: u64| json!({"input_tokens": 100 * n, "cached_input_tokens": 40 * n, "output_tokens": 10 * n});
    let count = |n: u64| event(json!({"total_token_usage": usage(n), "last_token_usage": usage(1)}));
    let old = [told, turn("a"), event(Value::Null), count(1), count(1), count(2)];
    let total_alone = [turn("b"), event(json!({"total_token_usage": usage(5)}))];
    let upgraded = [turn("c"), count(6), usage_record("c", 7), count(7)];
    rollout(&sandbox, "1", json!({}), &[&old[..], &total_alone, &upgraded].concat());
    rollout(&sandbox, "2", json!({"forked_from_id": "1"}), &[&old[..], &[turn("d"), count(3)]].concat());
    rollout(&sandbox, "3", json!({"parent_thread_id": "1", "agent_role": "worker"}), &[turn("e"), count(1)]);
    rollout(&sandbox, "4", json!({}), &[count(1)]);

    let report = cost(&sandbox, &[]);
    let managers =
        ["a 120 80 20", "b 180 120 30", "c 100 0 7", "d 60 40 10"].map(|line| format!("initializer {line}"));
    assert_eq!(lines(&report), [&managers[..], &["worker e 60 40 10".into()]].concat());
    assert_eq!(report["skipped_rows"], 1, "a count with no model");
}

#[test]
fn a_codex_worker_counts_although_its_parents_rollout_is_older_than_the_period() {
    let sandbox = installed("codex", &[]);
    let role: toml::Table = sandbox.read(sandbox.home.join(".codex/mwa/initializer.toml")).parse().unwrap();
    let payload = json!({"role": "developer", "content": [{"text": role["developer_instructions"]}]});
    rollout(&sandbox, "1", json!({}), &[json!({"type": "response_item", "payload": payload})]);
    let parent = sandbox.home.join(".codex/sessions/2026/03/02/rollout-2026-03-02T10-00-00-1.jsonl");
    std::fs::File::open(parent).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    for (id, parent) in [("2", "1"), ("3", "4"), ("4", "3")] {
        let meta = json!({"parent_thread_id": parent, "agent_role": "worker"});
        rollout(&sandbox, id, meta, &[usage_record("cheap", 1)]);
    }
    assert_eq!(lines(&cost(&sandbox, &["--since", "1h"])), ["worker cheap 100 0 1"]);
}

fn database(sandbox: &Sandbox, sql: &str) {
    let file = sandbox.home.join(DATABASE);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    let sql = sql.replace("PROJECT", sandbox.project.to_str().unwrap());
    rusqlite::Connection::open(file).unwrap().execute_batch(&format!("BEGIN; {sql}; COMMIT")).unwrap();
}

const BOTH_VERSIONS: &str = include_str!("../fixtures/opencode-usage.sql");

#[test]
fn opencodes_two_versions_count_each_request_once() {
    let later_on_1 = "INSERT INTO message SELECT 'new', session_id, time_created, data FROM message
        WHERE data ->> 'modelID' = 'cheap'";
    let compacted = "INSERT INTO session_message SELECT 'new', session_id, 'compaction', time_created,
        json_remove(data, '$.agent') FROM session_message WHERE data LIKE '%cheap%' ORDER BY 4 DESC LIMIT 1";
    for (change, managers, workers, skipped) in [
        ("", 6, 3, 0),
        ("DROP TABLE message; DROP TABLE session", 6, 3, 0),
        ("DROP TABLE session_message; DROP TABLE session_v2", 2, 1, 0),
        (later_on_1, 6, 4, 0),
        (compacted, 6, 4, 0),
        ("UPDATE message SET data = '{\"role' WHERE data ->> 'modelID' = 'cheap'", 6, 2, 1),
        ("UPDATE session_v2 SET directory = 'PROJECT-2'", 2, 1, 0),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("mwa.toml", "[prices.strong]\ninput = 20\ncached = 5\noutput = 100\n");
        database(&sandbox, &format!("{BOTH_VERSIONS} {change}"));

        let before = sandbox.snapshot();
        let report = cost(&sandbox, &["opencode"]);
        let line = |name: &str, n: u32| format!("{name} {} {} {}", 800 * n, 200 * n, 100 * n);
        let expected = [line("project-manager mock/strong", managers), line("worker mock/cheap", workers)];
        assert_eq!((lines(&report), &report["skipped_rows"]), (expected.into(), &skipped.into()), "{change}");
        assert_dollars(&report["roles"][1]["cost"], 0.0027 * f64::from(workers));
        assert_eq!(sandbox.snapshot(), before);
    }
}

#[test]
fn a_mixed_pairs_worker_counts_as_the_worker_of_its_round() {
    let hooks = Session::new();
    let sandbox = &hooks.0;
    for thread in ["on-codex", "on-opencode"] {
        hooks.delegate(thread, "TASK: Make a good\nAllowed Files: a.txt\nVerify Command: sh check.sh");
        hooks.attempt(thread, 1);
        hooks.stop(thread, "STATUS: DONE\nFiles changed: a.txt\nVerify: sh check.sh -> exit 1");
    }
    sandbox.write("mwa.toml", format!("{PRICES}[prices.cheap]\ninput = 10\ncached = 0\noutput = 0\n"));
    manager(sandbox, "session", &[message("1", OPUS, 100), message("2", OPUS, 100)]);
    rollout(sandbox, "on-codex", json!({}), &[usage_record("cheap", 1)]);
    let now = jiff::Timestamp::now().as_millisecond();
    let worker = "parent_id IS NOT NULL AND id NOT IN (SELECT id FROM session)";
    database(
        sandbox,
        &format!(
            "{BOTH_VERSIONS}
            UPDATE session_message SET session_id = 'on-opencode', time_created = {now},
                data = json_set(data, '$.agent', 'mwa-worker')
                WHERE session_id IN (SELECT id FROM session_v2 WHERE {worker});
            UPDATE session_v2 SET id = 'on-opencode', parent_id = NULL, time_created = 0 WHERE {worker}"
        ),
    );

    // OpenCode's own pair is not this manager's.
    let report = cost(sandbox, &["claude-code"]);
    let managers = "project-manager claude-opus-5-6 2400 10000 200";
    assert_eq!(lines(&report), [managers, "worker cheap 100 0 1", "worker mock/cheap 1600 400 200"]);
    assert_dollars(&report["total"]["cost"], 0.58 + 0.001 + 0.016);
    assert_dollars(&report["retries"]["cost"], 0.016);
    assert_dollars(&report["saving"]["low"], 0.201 - 0.017);
    assert_eq!(report["manager_requests"], json!({"requests": 2, "tasks": 1, "per_task": 2.0}));
    sandbox
        .mwa(&["cost", "claude-code"])
        .stderr_has("ran on cheap, but its own model is haiku; run `mwa doctor claude-code`");

    // Its name is enough, if the round is gone.
    session(sandbox, "headless", Some("mwa-worker"), &sandbox.project, &[message("3", HAIKU, 5)]);
    assert_eq!(lines(&cost(sandbox, &["claude-code"]))[1], "worker claude-haiku-5-5 1200 5000 5");
}
