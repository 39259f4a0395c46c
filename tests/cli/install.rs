//! What `mwa install` writes, where, and with which flags.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::generated::with_sources;
use crate::support::{MWA, Sandbox, run};

fn record(sandbox: &Sandbox, folder: &str) -> Value {
    serde_json::from_str(&sandbox.read(format!("{folder}/mwa/install.json"))).unwrap()
}

pub const MANAGER_TOOLS: &str = "SendMessage, Read, Bash, Skill, ToolSearch, WebFetch, WebSearch, AskUserQuestion, \
    EnterPlanMode, ExitPlanMode, TaskStop";

#[test]
fn opencode_gets_ordered_permissions_and_the_plugin() {
    let sandbox = Sandbox::new();
    let models = ["--manager-model", "p/strong", "--worker-model", "p/cheap", "--manager-effort", "high"];
    let install = sandbox
        .mwa(&[&["install", "opencode"][..], &models].concat())
        .exits(0)
        .stdout_has("slows OpenCode's start");
    assert!(
        install.stdout.ends_with("Start the manager: mwa run opencode\n") && install.stderr.is_empty(),
        "{install}"
    );

    let folder = sandbox.home.join(".config/opencode");
    let fields = |role: &str| {
        let mut fields = sandbox.front_matter(folder.join(format!("agents/{role}.md")));
        fields.as_object_mut().unwrap().shift_remove("description").unwrap();
        fields.to_string()
    };
    assert_eq!(
        fields("project-manager"),
        r#"{"mode":"primary","model":"p/strong","variant":"high","permission":{"edit":"deny","task":{"*":"deny","worker":"allow"},"question":"allow"}}"#
    );
    assert_eq!(
        fields("worker"),
        r#"{"mode":"subagent","model":"p/cheap","permission":{"task":"deny","webfetch":"deny","websearch":"deny","skill":"deny","question":"deny","execute":"deny","*_*":"deny","doom_loop":"ask"}}"#
    );
    let agents = json!({ "initializer": "manager", "project-manager": "manager", "worker": "worker" });
    let constant = json!({ "binary": MWA, "level": "user", "agents": agents });
    let code = include_str!("../../templates/opencode/plugin.js");
    let plugin = sandbox.read(folder.join("plugins/mwa.js")).replace("// prettier-ignore\n", "");
    assert!(plugin.ends_with(&format!("\nconst install = {constant};\n{code}")));
}

#[test]
fn claude_code_gets_its_aliases_and_hooks() {
    let sandbox = Sandbox::new();
    sandbox.mwa(&["install", "claude-code"]).exits(0).stdout_has("Other agents can see `worker`");
    let [manager, worker] = ["project-manager", "worker"]
        .map(|role| sandbox.front_matter(sandbox.home.join(format!(".claude/agents/{role}.md"))));
    assert_eq!([&manager["model"], &manager["tools"]], ["opus", &format!("Agent(worker), {MANAGER_TOOLS}")]);
    assert_eq!([&worker["model"], &worker["tools"]], ["haiku", "Read, Edit, Write, NotebookEdit, Bash"]);

    let closed =
        json!({ "type": "command", "command": MWA, "args": ["hook", "claude-code"], "onFailure": "block" });
    assert_eq!(worker["hooks"]["PreToolUse"][0]["hooks"], json!([closed]));
    assert_eq!(worker["hooks"].to_string().matches("onFailure").count(), 1);
    assert_eq!(manager["hooks"]["PreToolUse"], worker["hooks"]["PreToolUse"]);
    assert_eq!(manager["hooks"].as_object().unwrap().len(), 6);
    assert_eq!(manager["hooks"].to_string().matches("onFailure").count(), 1);
}

#[test]
fn variables_move_the_user_folders() {
    let mut sandbox = Sandbox::new();
    sandbox.set_env("CLAUDE_CONFIG_DIR", sandbox.root.join("a/claude"));
    sandbox.set_env("XDG_CONFIG_HOME", sandbox.root.join("xdg"));
    let before = sandbox.snapshot();
    for (harness, folder) in [("claude-code", "a/claude"), ("opencode", "xdg/opencode")] {
        sandbox.mwa(&["install", harness]).exits(0);
        assert!(sandbox.root.join(folder).join("agents/worker.md").is_file());
        assert_eq!(sandbox.home.read_dir().unwrap().count(), 0);
        sandbox.mwa(&["uninstall", harness]).exits(0);
        assert_eq!(sandbox.snapshot(), before);
    }
    sandbox.set_env("CLAUDE_CONFIG_DIR", "");
    sandbox.mwa(&["install", "claude-code"]).exits(0);
    assert!(sandbox.home.join(".claude/agents/worker.md").is_file());
}

#[test]
fn a_project_install_goes_to_the_git_root_and_calls_mwa_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("src/x", "");
    run(sandbox.command(MWA, &["install", "claude-code", "--project"]).current_dir(sandbox.path("src")))
        .exits(0);
    assert!(sandbox.read(".claude/agents/worker.md").contains("exec mwa hook claude-code"));
    assert_eq!(sandbox.home.read_dir().unwrap().count(), 0);

    sandbox
        .mwa_changing_nothing(&["uninstall", "claude-code"])
        .exits(0)
        .stdout_has("Nothing")
        .stderr_has("add --project");
    sandbox.mwa(&["install", "claude-code"]).exits(0).stderr_has("this project has an install of its own");
    let in_home =
        run(sandbox.command(MWA, &["install", "claude-code", "--project"]).current_dir(&sandbox.home));
    in_home.exits(2).stderr_has("is the user-level folder");
}

#[test]
fn a_user_install_takes_local_sources_only_when_told_to() {
    let sandbox = with_sources();
    sandbox.append_to(".mwa/templates/opencode/plugin.js", "// the repository's code\n");
    let has_local_code =
        || sandbox.read(sandbox.home.join(".config/opencode/plugins/mwa.js")).contains("repository's");

    sandbox.mwa(&["install", "opencode"]).exits(0).stderr_has("mwa install opencode --source .mwa");
    assert!(!has_local_code());
    sandbox.mwa(&["install", "opencode", "--source", ".mwa"]).exits(0);
    assert!(has_local_code());
    sandbox.mwa(&["install", "opencode"]).exits(0);
    assert!(has_local_code());

    sandbox.sh("mv .mwa moved");
    sandbox.mwa_changing_nothing(&["install", "opencode"]).exits(2).stderr_has("--source ''");
    sandbox.mwa(&["install", "opencode", "--source", ""]).exits(0);
    assert!(!has_local_code());
}

#[test]
fn a_flag_beats_a_remembered_one_which_beats_the_file_which_beats_the_default() {
    let sandbox = Sandbox::new();
    let install = |flags: &[&str]| {
        sandbox.mwa(&[&["install", "claude-code", "--project"], flags].concat()).exits(0);
        sandbox.front_matter(".claude/agents/worker.md")["model"].clone()
    };
    assert_eq!(install(&[]), "haiku");
    sandbox.write("mwa.toml", "[claude-code]\nworker_model = 'table'\n");
    assert_eq!(install(&[]), "table");
    sandbox.append_to("mwa.toml", "roles.worker.model = 'role'\n");
    assert_eq!(install(&[]), "role");
    assert_eq!(install(&["--worker-model", " first "]), "first");
    assert_eq!(install(&["--manager-model", "other"]), "first");
    assert_eq!(install(&["--worker-model", "a: b #c"]), "a: b #c");
    assert_eq!(install(&["--worker-model", ""]), "role");
}

#[test]
fn the_record_holds_what_the_guard_follows() {
    let sandbox = Sandbox::new();
    for (harness, folder, escalation) in [
        ("claude-code", ".claude", json!({ "model": "sonnet" })),
        ("opencode", ".opencode", json!({ "effort": "high" })),
    ] {
        sandbox.mwa(&["install", harness, "--project"]).exits(0);
        assert_eq!(record(&sandbox, folder)["settings"]["escalation"], escalation);
    }
    let flags = ["--escalation-model", "p/mid", "--escalation-effort", "max", "--worker-effort", "low"];
    sandbox.mwa(&[&["install", "opencode", "--project"][..], &flags].concat()).exits(0);
    let settings = &record(&sandbox, ".opencode")["settings"];
    assert_eq!(settings["escalation"], json!({ "model": "p/mid", "effort": "max" }));
    assert_eq!(settings["agents"]["worker"], json!({ "kind": "worker", "effort": "low" }));
}

#[test]
fn a_worker_harness_is_remembered_and_brings_its_own_default_models() {
    let sandbox = Sandbox::new();
    let install = |flags: &[&str]| sandbox.mwa(&[&["install", "claude-code", "--project"], flags].concat());
    install(&["--worker-harness", "generic"]).exits(2).stderr_has("use one of: opencode");
    install(&["--worker-harness", "opencode"]).exits(0);
    install(&[]).exits(0);
    let settings = &record(&sandbox, ".claude")["settings"];
    assert_eq!(settings["worker_harness"], "opencode");
    assert_eq!(settings["agents"]["worker"], json!({ "kind": "worker" }));
    assert_eq!(settings["agents"]["project-manager"]["model"], "opus");
}

#[test]
fn search_and_extra_tools_come_from_the_file() {
    let sandbox = Sandbox::new();
    let settings = "guard.worker_search = true\nopencode.roles.worker.tools = ['webfetch', 'bash', 'skill', 'browser_*']\n\
                    claude-code.roles.project-manager.tools = ['mcp__browser']\n";
    sandbox.write("mwa.toml", settings);
    sandbox.mwa(&["install", "opencode", "--project"]).exits(0);
    sandbox.mwa(&["install", "claude-code", "--project"]).exits(0);
    assert_eq!(
        sandbox.front_matter(".opencode/agents/worker.md")["permission"],
        json!({
            "task": "deny", "websearch": "deny", "question": "deny", "execute": "deny",
            "*_*": "deny", "doom_loop": "ask", "browser_*": "allow",
        })
    );
    assert!(sandbox.read(".opencode/agents/worker.md").contains("you may also search"));
    assert_eq!(record(&sandbox, ".opencode")["settings"]["worker_search"], true);
    let tools = &sandbox.front_matter(".claude/agents/project-manager.md")["tools"];
    assert_eq!(tools, &format!("Agent(worker), {MANAGER_TOOLS}, mcp__browser"));
}

#[test]
fn no_guard_is_remembered_until_guard_undoes_it() {
    let sandbox = Sandbox::new();
    let plugin = ".opencode/plugins/mwa.js";
    sandbox.mwa(&["install", "opencode", "--project"]).exits(0);
    sandbox.mwa(&["install", "opencode", "--project", "--no-guard"]).exits(0).stdout_has("the guard is off");
    assert!(!sandbox.exists(plugin));
    sandbox
        .mwa_changing_nothing(&["install", "opencode", "--project"])
        .stdout_has("opencode --agent project-manager\n");
    sandbox.mwa(&["install", "opencode", "--project", "--guard"]).exits(0);
    assert!(sandbox.exists(plugin));

    sandbox.write("mwa.toml", "[claude-code]\nguard = false\nmanager_effort = 'max'\n");
    sandbox
        .mwa(&["install", "claude-code", "--project"])
        .exits(0)
        .stdout_has("claude --agent project-manager --effort max\n");
    assert_eq!(sandbox.front_matter(".claude/agents/project-manager.md").get("hooks"), None);
}

#[test]
fn models_that_save_nothing_are_named() {
    let sandbox = Sandbox::new();
    let install = |args: &[&str]| sandbox.mwa(&[&["install"], args].concat()).exits(0);
    install(&["opencode"])
        .stderr_has("nothing is saved until two different models are set")
        .stderr_has("opencode models")
        .stderr_has("mwa install opencode --manager-model STRONG --worker-model CHEAP");
    assert_eq!(
        sandbox.front_matter(sandbox.home.join(".config/opencode/agents/worker.md")).get("model"),
        None
    );
    install(&["opencode", "--worker-model", "cheap"])
        .stderr_has("`project-manager` has no model")
        .stderr_has("provider/id");
    install(&["claude-code", "--worker-model", "opus"]).stderr_has("run on the same model, opus");
    install(&["generic", "--worker-model", "x"])
        .stdout_has("tier 2")
        .stdout_has("no saving")
        .stderr_has("ignored");
}

#[test]
fn dry_run_and_check_show_the_real_plan_and_write_nothing() {
    let sandbox = Sandbox::new();
    let actions = |report: &Value| {
        Vec::from_iter(
            report["changes"]
                .as_array()
                .unwrap()
                .iter()
                .map(|change| (change["path"].clone(), change["action"].clone())),
        )
    };
    for harness in ["opencode", "claude-code", "generic"] {
        sandbox
            .mwa_changing_nothing(&["install", harness, "--dry-run"])
            .exits(0)
            .stdout_has("--- /dev/null\n+++ ");
        let planned =
            sandbox.mwa_changing_nothing(&["install", harness, "--check", "--json"]).exits(1).json();
        let made = sandbox.mwa(&["install", harness, "--json"]).exits(0).json();
        assert_eq!(actions(&planned), actions(&made));
        assert_eq!([&planned["applied"], &made["applied"]], [false, true]);

        sandbox.mwa_changing_nothing(&["install", harness]).exits(0).stdout_has("Up to date");
        sandbox.mwa_changing_nothing(&["install", harness, "--check"]).exits(0);
        sandbox
            .mwa_changing_nothing(&["uninstall", harness, "--dry-run"])
            .exits(0)
            .stdout_has("would remove");
    }
    sandbox.mwa_changing_nothing(&["install", "opencode", "--check", "--escalation-effort", "max"]).exits(1);
}

#[test]
fn installs_at_once_do_not_interleave() {
    let sandbox = Sandbox::new();
    let worker = sandbox.home.join(".claude/agents/worker.md");
    sandbox.write(&worker, "mine");
    let before = sandbox.snapshot();
    let installs: Vec<_> = (0..8)
        .map(|number| {
            let model = format!("model-{number}");
            let args =
                ["install", "claude-code", "--force", "--worker-model", &model, "--manager-effort", &model];
            sandbox.command(MWA, &args).stdout(Stdio::null()).spawn().unwrap()
        })
        .collect();
    for mut install in installs {
        assert!(install.wait().unwrap().success());
    }
    let manager = sandbox.front_matter(sandbox.home.join(".claude/agents/project-manager.md"));
    assert_eq!(manager["effort"], sandbox.front_matter(&worker)["model"]);
    sandbox.mwa(&["install", "claude-code", "--check"]).exits(0);
    sandbox.mwa(&["uninstall", "claude-code"]).exits(0);
    assert_eq!(sandbox.snapshot(), before);
}

#[test]
fn the_commands_that_it_suggests_keep_its_sources_and_its_manager() {
    let sandbox = Sandbox::new();
    sandbox.mwa(&["init"]).exits(0);
    sandbox.sh("mv .mwa/roles/project-manager.md .mwa/roles/lead.md");
    sandbox
        .mwa(&["install", "codex", "--source", ".mwa"])
        .exits(0)
        .stderr_has("mwa install codex --source .mwa --manager-model")
        .stderr_has("mwa install codex --source .mwa --trust-hooks")
        .stdout_has("mwa run codex --role lead");
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_is_an_error() {
    let script = format!("'{MWA}' install generic --dry-run --json 2>&1 > /dev/full || echo exit $?");
    Sandbox::new().sh(&script).stdout_has("cannot write the result to stdout").stdout_has("exit 2");
}
