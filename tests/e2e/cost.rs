//! `mwa cost` against what the scripted server reported.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::lab::*;
use crate::pair::*;

scenarios!(totals_equal_the_servers_through_a_whole_ladder, forks_and_ordinary_sessions_add_nothing);
scenarios!([opencode, claude_code]: a_model_without_a_price_is_not_free);

fn cost(lab: &Lab, flags: &[&str]) -> Value {
    lab.mwa(&[&["cost", "--json"], flags].concat()).exits(0).json()
}

fn usage(amount: &Value) -> Usage {
    let [input, cached, output] =
        ["input_tokens", "cached_tokens", "output_tokens"].map(|key| amount[key].as_u64().unwrap());
    Usage { input, cached, output }
}

/// By the model id in the requests, which has no provider.
fn by_model(report: &Value) -> BTreeMap<String, Usage> {
    let entry = |line: &Value| (line["model"].as_str().unwrap().replace("lab/", ""), usage(line));
    report["roles"].as_array().unwrap().iter().map(entry).collect()
}

fn reported(lab: &Lab) -> BTreeMap<String, Usage> {
    lab.usage().into_iter().filter(|(_, usage)| *usage != Usage::default()).collect()
}

#[track_caller]
fn assert_dollars(found: &Value, expected: f64) {
    assert!(found.as_f64().is_some_and(|found| (found - expected).abs() < 1e-9), "{found} is not {expected}");
}

fn totals_equal_the_servers_through_a_whole_ladder(lab: Lab) {
    lab.install_pair(if lab.harness == Harness::OpenCode {
        &["--escalation-model", "lab/middle"]
    } else {
        &[]
    });
    let rewritten = format!("{PACKET}\nCONTEXT: the line must be exactly good");
    let twice = together([shell("git status"), shell("git log -1")]);
    lab.manager([twice, delegate(PACKET), resume("It still fails."), delegate(&rewritten), say("Done")]);
    let first = lab.worker([attempt("bad"), attempt("worse")].concat());
    let third = lab.worker(attempt("good"));
    lab.run_manager();
    assert_eq!(lab.verdicts(), ["1 FAIL", "2 FAIL", "3 PASS"]);

    let report = cost(&lab, &[]);
    assert_eq!(by_model(&report), reported(&lab));
    let roles = report["roles"].as_array().unwrap();
    assert_eq!(roles[0]["role"], "project-manager");
    assert!(roles[1..].iter().all(|line| line["role"] == "worker"), "{report:#}");
    assert_eq!((&report["warnings"], &report["skipped_rows"]), (&serde_json::json!([]), &0.into()));

    assert_eq!(report["manager_requests"]["tasks"], 1);

    // The server's nth answer has 1000 + 7n input tokens and 50 + n output tokens.
    let Usage { input, output, .. } = usage(&report["retries"]);
    let requests = first.requests().into_iter();
    let second = requests.skip_while(|request| !request.heard.concat().contains("It still fails."));
    assert_eq!((input - 7 * output) / 650, (second.count() + third.requests().len()) as u64);

    let total = usage(&report["total"]);
    match lab.harness {
        Harness::OpenCode => {
            let at = |price: f64, used: Usage| {
                price * (used.input as f64 + used.cached as f64 / 10.0 + used.output as f64 * 5.0) / 1e6
            };
            for (line, price) in roles.iter().zip([10.0, 1.0, 3.0]) {
                assert_dollars(&line["cost"], at(price, usage(line)));
            }
            assert_dollars(&report["estimate_on_manager_model"]["cost"], at(10.0, total));
            let output = Usage { output: total.output - usage(&roles[0]).output, ..Usage::default() };
            let workers = at(1.0, usage(&roles[1])) + at(3.0, usage(&roles[2]));
            assert_dollars(&report["saving"]["low"], at(10.0, output) - workers);
        }
        Harness::ClaudeCode => assert_dollars(&report["total"]["cost"], billed_by_claude_code(&lab)),
        Harness::Codex | Harness::CodexV1 => assert!(report["total"]["cost"].is_null()),
    }
    assert_eq!(cost(&lab, &[lab.name, "--since", "1h"])["total"], report["total"]);
    assert_eq!(cost(&lab, &["--since", "2999-01-01"])["roles"], serde_json::json!([]));
}

fn billed_by_claude_code(lab: &Lab) -> f64 {
    let files = walkdir::WalkDir::new(lab.home.join(".claude/projects")).into_iter().map(Result::unwrap);
    let text: String = files.filter(|file| file.path().is_file()).map(|file| lab.read(file.path())).collect();
    let row = text.lines().rfind(|line| line.contains("\"cost-state\"")).unwrap();
    serde_json::from_str::<Value>(row).unwrap()["totalCostUSD"].as_f64().unwrap()
}

/// Continues the manager's session, or a fork of it.
fn go_on(lab: &Lab, fork: bool) {
    if lab.name == "codex" {
        // Thread ids rise with time, so the manager's is the lowest.
        let files = walkdir::WalkDir::new(lab.home.join(".codex/sessions")).into_iter().map(Result::unwrap);
        let id = |file: walkdir::DirEntry| {
            let name = file.file_name().to_str()?.strip_suffix(".jsonl")?;
            Some(name["rollout-2000-01-01T00-00-00-".len()..].to_owned())
        };
        let session = &files.filter_map(id).min().unwrap();
        let args = ["exec", "-p", "mwa", if fork { "fork" } else { "resume" }, session, "Go"];
        lab.finish(lab.start("codex", &args)).exits(0);
    } else {
        let mut flags = [lab.manager_flags(), vec!["--continue"]].concat();
        flags.extend(fork.then_some(if lab.harness == Harness::OpenCode {
            "--fork"
        } else {
            "--fork-session"
        }));
        lab.run_harness(&flags).exits(0);
    }
}

fn forks_and_ordinary_sessions_add_nothing(lab: Lab) {
    lab.install_pair(&[]);
    lab.manager([delegate(PACKET), say("Done"), say("Resumed")]);
    lab.worker(attempt("good"));
    lab.run_manager();
    go_on(&lab, false);
    lab.manager([say("Forked")]);
    go_on(&lab, true);
    let pairs = reported(&lab);

    lab.manager([say("An ordinary answer")]);
    lab.run_plain();

    let report = cost(&lab, &[]);
    assert_ne!(reported(&lab), pairs);
    assert_eq!(by_model(&report), pairs);
    assert_eq!(report["other_sessions"], 1);
}

fn a_model_without_a_price_is_not_free(lab: Lab) {
    let model = if lab.harness == Harness::OpenCode { "lab/homemade" } else { "homemade" };
    if lab.harness == Harness::OpenCode {
        lab.write("opencode.json", r#"{"provider": {"lab": {"models": {"homemade": {}, "strong": {"cost": {"input": 10, "cache_read": 1, "output": 70}}}}}}"#);
    }
    lab.install_pair(&[]);
    lab.mwa(&["install", lab.name, "--worker-model", model]).exits(0);
    lab.manager([delegate(PACKET), say("Done")]);
    lab.worker(attempt("good"));
    lab.run_manager();

    let report = cost(&lab, &[]);
    assert_eq!(by_model(&report), reported(&lab));
    assert_eq!((&report["roles"][1]["model"], &report["roles"][1]["cost"]), (&model.into(), &Value::Null));

    if lab.harness == Harness::OpenCode {
        let Usage { input, cached, output } = usage(&report["total"]);
        let listed = (10 * input + cached + 70 * output) as f64 / 1e6;
        assert_dollars(&report["estimate_on_manager_model"]["cost"], listed);
    }

    lab.write("mwa.toml", "[prices.homemade]\ninput = 2\ncached = 0\noutput = 0\n");
    assert_dollars(&cost(&lab, &[])["roles"][1]["cost"], 2e-6 * reported(&lab)["homemade"].input as f64);
}
