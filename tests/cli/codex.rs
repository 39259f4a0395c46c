//! The Codex profile, and the hook's answers that need no real Codex.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{MWA, Sandbox};

/// As Codex 0.177.3 appends it to the profile in use.
const SAVED_BY_CODEX: &str = r#"
[hooks.state]

[hooks.state."PROFILE:stop:0:0"]
trusted_hash = "sha256:reviewed"

[tui]
screen_reader_detection_done = true

[tui.model_availability_nux]
"gpt-6.1-sol" = 1

[projects."/somewhere"]
trust_level = "trusted"
"#;

fn profile(sandbox: &Sandbox) -> PathBuf {
    sandbox.home.join(".codex/mwa.config.toml")
}

fn parsed(sandbox: &Sandbox, file: &str) -> Value {
    toml::from_str(&sandbox.read(sandbox.home.join(".codex").join(file))).unwrap()
}

fn let_codex_save(sandbox: &Sandbox) {
    let path = profile(sandbox);
    sandbox.write(&path, sandbox.read(&path) + &SAVED_BY_CODEX.replace("PROFILE", path.to_str().unwrap()));
}

fn hook(sandbox: &Sandbox, event: &str, mut payload: Value) -> String {
    (payload["hook_event_name"], payload["session_id"]) = (event.into(), "session".into());
    sandbox.mwa_with_stdin(&["hook", "codex"], payload.to_string()).exits(0).stdout
}

#[test]
fn each_role_has_its_model_and_only_tool_calls_fail_closed() {
    let sandbox = Sandbox::new();
    let models = ["--manager-model=strong", "--worker-model=che\"ap", "--escalation-model=middle"];
    sandbox.mwa(&[&["install", "codex"][..], &models].concat()).exits(0).stdout_has("mwa run codex");

    let profile = parsed(&sandbox, "mwa.config.toml");
    assert_eq!([&profile["model"], &profile["sandbox_mode"]], ["strong", "read-only"]);
    let manager = parsed(&sandbox, "mwa/project-manager.toml");
    assert_eq!(profile["developer_instructions"], manager["developer_instructions"]);
    assert_eq!(parsed(&sandbox, "mwa/initializer.toml")["model"], "strong");
    let roles = profile["agents"].as_object().unwrap().iter().map(|(name, agent)| {
        let role = parsed(&sandbox, agent["config_file"].as_str().unwrap());
        json!([name, role["model"], role["model_reasoning_effort"]])
    });
    let expected = json!([["worker", "che\"ap", null], ["worker.escalated", "middle", "high"]]);
    assert_eq!(Value::from_iter(roles), expected);
    for (event, groups) in profile["hooks"].as_object().unwrap() {
        let handler = &groups[0]["hooks"][0];
        assert!(handler["command"].as_str().unwrap().contains(MWA));
        assert_eq!(handler["onFailure"] == "block", event == "PreToolUse", "{event}");
    }
}

#[test]
fn what_cannot_be_opt_in_or_enforced_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.mwa_changing_nothing(&["install", "codex", "--project"]).exits(2).stderr_has("cannot be opt-in");
    sandbox.mwa_changing_nothing(&["install", "codex", "--no-guard"]).exits(2).stderr_has("leave out");
    sandbox.write("mwa.toml", "[codex]\ntrust_hooks = true\n");
    sandbox.mwa_changing_nothing(&["install", "codex", "--source", "."]).exits(2).stderr_has("trust_hooks");
}

#[test]
fn trust_is_written_only_when_asked_for_and_is_remembered() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CODEX_HOME", sandbox.home.join("elsewhere"));
    let trusted =
        || sandbox.read(sandbox.home.join("elsewhere/mwa.config.toml")).matches("trusted_hash").count();

    sandbox.mwa(&["install", "codex"]).exits(0).stderr_has("--trust-hooks");
    assert_eq!(trusted(), 0);
    sandbox.mwa_changing_nothing(&["install", "codex", "--trust-hooks", "--check"]).exits(1);
    sandbox.mwa(&["install", "codex", "--trust-hooks"]).exits(0);
    sandbox.mwa_changing_nothing(&["install", "codex"]).exits(0);
    std::fs::remove_file(sandbox.home.join("elsewhere/mwa.config.toml")).unwrap();
    sandbox.mwa(&["install", "codex"]).exits(0);
    assert_eq!(trusted(), 9);
    assert!(!sandbox.exists(sandbox.home.join(".codex")));
}

#[test]
fn what_codex_saves_in_the_profile_is_no_edit_and_is_kept() {
    let sandbox = Sandbox::new();
    // A prompt's lines can look like Codex's tables.
    sandbox.write("mwa.toml", "");
    sandbox.write("CONTRACT.md", "Rules\n[tui]\nlast = 'rule'\n");
    let before = sandbox.snapshot();
    let install = |flags: &[&str]| sandbox.mwa(&[&["install", "codex", "--source", "."], flags].concat());
    let saved = || {
        let profile = parsed(&sandbox, "mwa.config.toml");
        assert!(profile["developer_instructions"].as_str().unwrap().contains("[tui]\nlast = 'rule'"));
        [profile["hooks"]["state"].clone(), profile["tui"].clone(), profile["projects"].clone()]
    };
    install(&[]).exits(0);
    let_codex_save(&sandbox);
    let reviewed = saved();

    sandbox.mwa_changing_nothing(&["install", "codex", "--source", "."]).exits(0).stdout_has("Up to date");
    install(&["--manager-model", "other"]).exits(0);
    assert_eq!(saved(), reviewed);

    install(&["--trust-hooks"]).exits(0);
    assert_eq!(saved()[1..], reviewed[1..]);
    assert!(saved()[0].as_object().unwrap().len() == 9 && !saved()[0].to_string().contains("reviewed"));
    sandbox.write(profile(&sandbox), sandbox.read(profile(&sandbox)).replace('\n', "\r\n"));
    install(&["--check"]).exits(0);

    let backup = "mwa/backups/mwa.config.toml.1.bak";
    sandbox.mwa(&["uninstall", "codex"]).exits(0).stdout_has(&format!("{backup} (your choices"));
    assert_eq!(parsed(&sandbox, backup), json!({ "tui": reviewed[1], "projects": reviewed[2] }));
    sandbox.sh("cd ~/.codex; rm -r mwa/backups; rmdir mwa ../.codex");
    assert_eq!(sandbox.snapshot(), before);
}

#[test]
fn any_other_change_to_the_profile_collides() {
    for edit in ["[mcp_servers.mine]\ncommand = 'x'\n", "[tui\n", "[[hooks.Stop]]\n"] {
        let sandbox = Sandbox::new();
        sandbox.mwa(&["install", "codex"]).exits(0);
        let_codex_save(&sandbox);
        sandbox.append_to(profile(&sandbox).to_str().unwrap(), edit);
        let edited = sandbox.read(profile(&sandbox));

        sandbox.mwa_changing_nothing(&["install", "codex"]).exits(1).stderr_has("edited");
        sandbox.mwa(&["install", "codex", "--force"]).exits(0);

        assert_eq!(sandbox.read(sandbox.home.join(".codex/mwa/backups/mwa.config.toml.1.bak")), edited);
        assert_eq!(parsed(&sandbox, "mwa.config.toml")["projects"]["/somewhere"]["trust_level"], "trusted");
    }
}

#[test]
fn the_users_own_profile_comes_back() {
    let sandbox = Sandbox::new();
    sandbox.write(profile(&sandbox), "[tui]\ntheme = 'mine'");
    let before = sandbox.snapshot();
    sandbox.mwa_changing_nothing(&["install", "codex"]).exits(1);
    sandbox.mwa(&["install", "codex", "--force"]).exits(0);
    sandbox.mwa(&["uninstall", "codex"]).exits(0);
    assert_eq!(sandbox.snapshot(), before);
}

const PACKET: &str = "TASK: Fix\nAllowed Files: a.txt\nVerify Command: sh check.sh";

fn spawn(call: &str, role: &str) -> Value {
    let input = json!({ "agent_type": role, "message": PACKET });
    json!({ "tool_name": "spawn_agent", "tool_use_id": call, "tool_input": input })
}

#[test]
fn the_variable_names_the_manager() {
    let mut sandbox = Sandbox::new();
    sandbox.mwa(&["init"]).exits(0);
    sandbox.write(".mwa/roles/writer.md", crate::generated::WORKER);
    sandbox
        .write(".mwa/roles/editor.md", "---\ndescription: d\nkind: manager\ndelegates_to: [writer]\n---\n");
    sandbox.mwa(&["install", "codex", "--source", ".mwa"]).exits(0);

    assert!(hook(&sandbox, "PreToolUse", spawn("1", "writer")).contains("only to `worker`"));
    sandbox.set_env("MWA_ROLE", "editor");
    assert!(hook(&sandbox, "PreToolUse", spawn("2", "worker")).contains("only to `writer`"));
    assert!(!hook(&sandbox, "PreToolUse", spawn("3", "writer")).contains("deny"));
}

#[test]
fn only_a_person_resets_the_count() {
    let sandbox = Sandbox::new();
    sandbox.mwa(&["install", "codex"]).exits(0);
    let attempt = |thread: &str, prompt: &str| {
        hook(&sandbox, "UserPromptSubmit", json!({ "prompt": prompt }));
        hook(&sandbox, "PreToolUse", spawn(thread, "worker"));
        let worker = json!({ "agent_id": thread, "agent_type": "worker", "prompt": PACKET });
        for event in ["UserPromptSubmit", "SubagentStop", "SubagentStop"] {
            hook(&sandbox, event, worker.clone());
        }
        hook(&sandbox, "Stop", json!({}))
    };

    assert!(attempt("a", "Go").contains("attempt 1"));
    assert!(attempt("b", "<subagent_notification>\n{}\n</subagent_notification>").contains("attempt 2"));
    assert!(attempt("c", "<b>Try</b> again").contains("attempt 1"));
}

#[test]
fn damaged_state_refuses_calls_but_restarts_nobody() {
    let sandbox = Sandbox::new();
    sandbox.mwa(&["install", "codex"]).exits(0);
    sandbox.write(".mwa/state/index.json", "{");
    let call = json!({ "agent_id": "a", "agent_type": "worker", "tool_name": "Bash", "cwd": sandbox.home });

    for event in ["PreToolUse", "PermissionRequest"] {
        let answer = hook(&sandbox, event, call.clone());
        assert!(answer.contains("\"deny\"") && answer.contains("index.json"), "{answer}");
    }
    for answer in [hook(&sandbox, "SubagentStop", call), hook(&sandbox, "Stop", json!({}))] {
        assert!(answer.contains("systemMessage") && !answer.contains("decision"), "{answer}");
    }
    let wait = json!({ "tool_name": "collaborationwait_agent" });
    assert!(hook(&sandbox, "PostToolUse", wait).contains("mwa verdict: UNVERIFIED"));
    assert_eq!(hook(&sandbox, "PreToolUse", json!({ "agent_id": "b", "agent_type": "explorer" })), "");
}
