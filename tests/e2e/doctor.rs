//! `mwa doctor`, on installs that are broken in the ways that a harness does not report. No conversation is
//! scripted, so any call to a model fails the test.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::lab::*;
use crate::support::snapshot;

scenarios!([opencode, claude_code, codex]: a_sound_install_is_reported_and_left_alone);
scenarios!([opencode]: merged_agents_and_wrong_models, a_dead_plugin_and_broken_yaml);
scenarios!([claude_code]: shadowed_agents_and_hooks_that_do_not_load, settings_that_change_the_workers_model);
scenarios!([codex]: hooks_that_codex_skips, config_that_beats_or_breaks_the_profile);

/// Expects exactly these findings, each a severity and a part of its line.
#[track_caller]
fn finds(lab: &Lab, expected: &[(&str, &str)]) -> Value {
    let has_fault = expected.iter().any(|(severity, _)| *severity == "fault");
    let outcome = lab.mwa(&["doctor", lab.name, "--json"]).exits(has_fault.into());
    let report = outcome.json()["harnesses"][0].clone();
    let findings = report["findings"].as_array().unwrap();
    for (severity, part) in expected {
        let line = |finding: &Value| ["problem", "mend"].map(|key| finding[key].as_str().unwrap()).join("; ");
        let is_found =
            findings.iter().any(|finding| finding["severity"] == *severity && line(finding).contains(part));
        assert!(is_found, "expected a {severity} with {part:?}\n{outcome}");
    }
    assert_eq!(findings.len(), expected.len(), "{outcome}");
    report
}

#[track_caller]
fn is_not_started(lab: &Lab, cause: &str) {
    lab.mwa(&["run", lab.name, "--headless", "Go"]).exits(1).stderr_has(cause).stderr_has("Not started");
}

fn folder(lab: &Lab) -> PathBuf {
    lab.home.join(match lab.harness {
        Harness::OpenCode => ".config/opencode",
        Harness::ClaudeCode => ".claude",
        Harness::Codex | Harness::CodexV1 => ".codex",
    })
}

#[track_caller]
fn replace(lab: &Lab, path: &Path, old: &str, new: &str) {
    let text = lab.read(path);
    assert!(text.contains(old), "no {old:?} in {}", path.display());
    lab.write(path, text.replacen(old, new, 1));
}

fn a_sound_install_is_reported_and_left_alone(lab: Lab) {
    lab.install_pair(&[]);
    let (project, settings) = (snapshot(&lab.project), snapshot(&folder(&lab)));

    let outcome = lab.mwa(&["doctor"]).exits(0).stdout_has(": ok").stdout_has("Enforced by the guard");

    assert!(outcome.stdout.contains("writes by MCP tools"), "{outcome}");
    assert!(outcome.stdout.starts_with(lab.name) && !outcome.stdout.contains("warning"), "{outcome}");
    assert_eq!(snapshot(&lab.project), project);
    // A harness adds files of its own whenever it starts.
    let mut after = snapshot(&folder(&lab));
    after.retain(|path, _| settings.contains_key(path));
    assert_eq!(after, settings);
}

fn merged_agents_and_wrong_models(lab: Lab) {
    lab.mwa(&["install", "opencode", "--escalation-model", "lab/midle", "--manager-effort", "utmost"])
        .exits(0);
    let agents = json!({"agent": {
        "project-manager": {"permission": {"task": {"general": "allow"}}},
        "worker": {"permission": {"bash": "ask"}},
    }});
    lab.write(".opencode/agents/initializer.md", "---\ndescription: Mine\n---\nMy own prompt\n");
    lab.write(".opencode/agents/project-manager.md", "---\npermission:\n  '*': allow\n---\n");
    lab.write("opencode.json", agents.to_string());

    let effort = |role: &str| {
        if lab.is_opencode2 {
            format!("`{role}` has no model, so OpenCode 2 ignores its effort")
        } else {
            format!("no variant `utmost`, so `{role}`")
        }
    };
    finds(
        &lab,
        &[
            ("fault", "initializer.md sets: prompt"),
            ("fault", "permission.edit, permission.task"),
            ("fault", "`worker` has no model of its own"),
            ("fault", "`lab/midle` (the nearest is `lab/middle`)"),
            ("warning", "adds permission.bash"),
            ("warning", &effort("project-manager")),
            ("warning", &effort("initializer")),
        ],
    );
}

fn a_dead_plugin_and_broken_yaml(lab: Lab) {
    lab.install_pair(&[]);
    replace(&lab, &folder(&lab).join("plugins/mwa.js"), "const ATTACHED", "const const ATTACHED");
    replace(&lab, &folder(&lab).join("agents/project-manager.md"), "\"*\": deny", "*: deny");

    let report = finds(
        &lab,
        &[
            ("fault", "mwa.js was changed after mwa wrote it; run `mwa install opencode --force`"),
            ("fault", "project-manager.md was changed"),
            ("fault", "did not load the plugin"),
            ("fault", "did not load `project-manager` with `mode: primary`"),
        ],
    );
    assert_eq!(report["enforced"], json!([]));
    is_not_started(&lab, "did not load the plugin");
}

fn shadowed_agents_and_hooks_that_do_not_load(lab: Lab) {
    lab.install_pair(&[]);
    lab.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    finds(&lab, &[("fault", "`disableAllHooks` is set in .claude/settings.local.json")]);
    is_not_started(&lab, "disableAllHooks");
    lab.write(".claude/settings.local.json", r#"{"permissions": {"deny": ["Agent"]}}"#);
    is_not_started(&lab, "cannot delegate: `permissions.deny` in .claude/settings.local.json has `Agent`");
    finds(&lab, &[("fault", "cannot delegate")]);
    fs::remove_dir_all(lab.path(".claude")).unwrap();

    for (file, name) in [("team/boss", "project-manager"), ("helper", "\"worker\"")] {
        lab.write(
            format!(".claude/agents/{file}.md"),
            format!("---\r\nname: {name}\r\ndescription: Ours\r\n---\r\nHi\r\n"),
        );
    }
    replace(&lab, &folder(&lab).join("agents/initializer.md"), "---", "\n---");
    finds(
        &lab,
        &[
            ("fault", ".claude/agents/team/boss.md also defines `project-manager`"),
            ("fault", ".claude/agents/helper.md also defines `worker`"),
            ("fault", "initializer.md was changed"),
            ("fault", "did not load the agent `initializer`"),
        ],
    );
    is_not_started(&lab, "boss.md");
    fs::remove_dir_all(lab.path(".claude")).unwrap();

    lab.install_pair(&["--project"]);
    finds(&lab, &[]);
    lab.write(lab.home.join(".claude.json"), "{}");
    finds(&lab, &[("fault", "accept the trust dialog")]);
    is_not_started(&lab, "accept the trust dialog");
}

fn settings_that_change_the_workers_model(mut lab: Lab) {
    lab.install_pair(&["--escalation-model", "sonet"]);
    let settings = folder(&lab).join("settings.json");
    lab.write(&settings, json!({"availableModels": ["opus", "sonnet"]}).to_string());
    lab.set_env("CLAUDE_CODE_SUBAGENT_MODEL_FORCE", "1");
    let report = finds(
        &lab,
        &[
            ("fault", "leaves out `haiku`, so `worker`"),
            ("fault", "puts every worker on the manager's model"),
            ("fault", "`sonet` (the nearest is `sonnet`)"),
        ],
    );
    assert_ne!(report["enforced"], json!([]));

    lab.env.remove("CLAUDE_CODE_SUBAGENT_MODEL_FORCE");
    lab.install_pair(&["--escalation-model", "gateway/large"]);
    let env =
        json!({"ANTHROPIC_DEFAULT_HAIKU_MODEL": "one-model", "ANTHROPIC_DEFAULT_OPUS_MODEL": "one-model"});
    lab.write(&settings, json!({"env": env}).to_string());
    finds(
        &lab,
        &[
            ("fault", "run on the same model, one-model"),
            ("warning", "does not list the model `gateway/large`"),
        ],
    );
}

fn hooks_that_codex_skips(lab: Lab) {
    lab.mwa(&["install", "codex", "--manager-model", lab.strong, "--worker-model", lab.cheap]).exits(0);
    finds(&lab, &[("fault", "run `mwa install codex --trust-hooks`")]);

    lab.install_pair(&[]);
    let profile = folder(&lab).join("mwa.config.toml");
    let trusted = lab.read(&profile);
    replace(&lab, &profile, ":pre_tool_use:0:0\"]\n", ":pre_tool_use:0:0\"]\nenabled = false\n");
    is_not_started(&lab, "skips mwa's PreToolUse hook");
    lab.write(&profile, trusted.replace("onFailure = \"block\"\n", ""));
    finds(&lab, &[("fault", "mwa.config.toml was changed"), ("fault", "skips mwa's PreToolUse hook")]);

    lab.write(&profile, trusted);
    lab.write(".codex/config.toml", "features.hooks = false\nmodel = 'gpt-5.5'\nagents.enabled = false");
    finds(
        &lab,
        &[
            ("fault", ".codex/config.toml sets `features.hooks = false`"),
            ("fault", ".codex/config.toml sets `agents.enabled = false`"),
            ("warning", "beats the profile with model"),
        ],
    );
    is_not_started(&lab, "hooks are off");
}

fn config_that_beats_or_breaks_the_profile(lab: Lab) {
    lab.install_pair(&["--escalation-model", "gpt-6.2-soll"]);
    lab.write("AGENTS.md", "A rule.\n".repeat(4000));
    lab.mwa(&["install", "generic"]).exits(0);
    lab.write(".codex/config.toml", "sandbox_mode = 'workspace-write'");
    lab.write(".codex/agents/w.toml", "name = 'worker'\ndescription = 'Ours'\ndeveloper_instructions = 'x'");
    replace(&lab, &folder(&lab).join("mwa/worker.escalated.toml"), "name = ", "name = [");
    finds(
        &lab,
        &[
            ("fault", "Codex reads only 32768 bytes of AGENTS.md"),
            ("fault", "beats the profile with sandbox_mode"),
            ("fault", "another role named `worker`"),
            ("fault", "worker.escalated.toml was changed"),
            ("fault", "so `worker.escalated` runs on the manager's model"),
            ("fault", "(the nearest is `gpt-6.2-sol`)"),
        ],
    );

    fs::remove_dir_all(lab.path(".codex")).unwrap();
    lab.install_pair(&["--force"]);
    let config = folder(&lab).join("config.toml");
    lab.write(
        &config,
        format!("project_doc_max_bytes = 65536\n{}\n[profiles.mwa]\nmodel = 'x'\n", lab.read(&config)),
    );
    finds(&lab, &[("fault", "remove or rename [profiles.mwa]")]);
    is_not_started(&lab, "[profiles.mwa]");
}
