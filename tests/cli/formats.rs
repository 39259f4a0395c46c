//! Files that an earlier release stored. Never regenerate them: a new format gets a new folder and a migration.

use serde_json::json;

use crate::support::{Sandbox, run};

/// A home with two installs, and a project in the middle of its work, as a release with this format left them.
fn frozen(format: u32) -> Sandbox {
    let mut sandbox = Sandbox::without_git();
    // The stored snapshots name this very commit.
    sandbox.set_env("GIT_AUTHOR_DATE", "2026-01-01T00:00Z");
    sandbox.set_env("GIT_COMMITTER_DATE", "2026-01-01T00:00Z");
    sandbox.sh("git init -q -b main; echo old > a.txt; echo old > b.txt; git add .; git commit -qm Start");
    sandbox.write(".git/info/exclude", ".mwa\n.opencode\nAGENTS.md\nfeature_list.json\n");
    let state = (format > 1).then(|| ("git-state", sandbox.path(".git/mwa")));
    for (name, place) in
        [("home", sandbox.home.clone()), ("project", sandbox.project.clone())].into_iter().chain(state)
    {
        let frozen = format!("{}/tests/fixtures/formats-{format}/{name}/.", env!("CARGO_MANIFEST_DIR"));
        run(sandbox.command("cp", &["-R", &frozen]).arg(place)).exits(0);
    }
    sandbox
}

macro_rules! in_each_format {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn format_1() {
                super::$test(super::frozen(1));
            }

            #[test]
            fn format_2() {
                super::$test(super::frozen(2));
            }
        }
    )*};
}

in_each_format!(
    installs_are_updated_with_their_flags_and_taken_out_again,
    rounds_go_on_where_they_stood,
    a_long_project_goes_on_where_it_stood
);

fn installs_are_updated_with_their_flags_and_taken_out_again(sandbox: Sandbox) {
    sandbox.mwa(&["install", "claude-code", "--source", ".mwa"]).exits(0);
    // The recorded source folder was on another machine.
    sandbox.mwa(&["install", "codex", "--source", ".mwa"]).exits(0);
    sandbox.mwa(&["install", "opencode", "--project"]).exits(0);
    sandbox.mwa(&["install", "generic"]).exits(0);
    let worker = sandbox.home.join(".claude/agents/worker.md");
    assert!(
        ["model: sonnet", "You edit.", "For the worker."]
            .iter()
            .all(|text| sandbox.read(&worker).contains(text))
    );
    assert!(sandbox.read(".opencode/agents/worker.md").contains("model: x/cheap\nvariant: low\n"));
    assert!(sandbox.read(sandbox.home.join(".codex/mwa.config.toml")).contains("trusted_hash"));

    for args in [&["claude-code"][..], &["codex"], &["opencode", "--project"], &["generic"]] {
        sandbox.mwa(&[&["uninstall"], args].concat()).exits(0);
    }
    assert_eq!(sandbox.read(&worker), "The user's own worker\n");
    assert_eq!(sandbox.read("AGENTS.md"), "The notes of the user");
    assert!(!sandbox.exists(".opencode") && !sandbox.exists(sandbox.home.join(".codex")));
}

fn rounds_go_on_where_they_stood(sandbox: Sandbox) {
    let hook = |mut payload: serde_json::Value| {
        (payload["session_id"], payload["cwd"]) = (json!("session"), json!(sandbox.project));
        sandbox.mwa_with_stdin(&["hook", "claude-code"], payload.to_string()).exits(0)
    };
    let report = "STATUS: DONE\nFiles changed: b.txt\nUNVERIFIED:\n- the rest";
    hook(
        json!({ "hook_event_name": "SubagentStop", "agent_type": "worker", "agent_id": "w", "last_assistant_message": report }),
    );
    assert_eq!(
        sandbox.mwa(&["round", "list"]).exits(0).stdout.lines().map(|line| &line[..4]).collect::<Vec<_>>(),
        ["PASS", "FAIL", "PASS"]
    );
    let commit = json!({ "command": "git commit -am x" });
    hook(json!({ "hook_event_name": "PreToolUse", "agent_type": "project-manager", "tool_name": "Bash", "tool_input": commit }))
        .stdout_has("a.txt as round 2 left it");
    sandbox.mwa(&["round", "undo", "2"]).exits(0);
    assert_eq!(sandbox.read("a.txt"), "old\n");
    sandbox
        .try_start("TASK: Mend a\nAllowed Files: a.txt\nVerify Command: false")
        .exits(0)
        .stdout_has("round 4, attempt 2");
    assert_eq!(
        sandbox.mwa(&["ledger", "--all"]).exits(0).stdout,
        "[x] 1. ASSUMPTION (round 1): it is text — resolved: it is\n[ ] 2. DISAGREE (round 1): too small\n\
         [ ] 3. UNVERIFIED (round 3): the rest\n"
    );
}

fn a_long_project_goes_on_where_it_stood(sandbox: Sandbox) {
    sandbox.mwa(&["features", "check"]).exits(0);
    sandbox.mwa(&["brief"]).exits(0).stdout_has("One is built");

    // The feature at hand has had one context, so one more ends it, and its earlier work is undone.
    let sandbox = crate::looping::with_stand_in(sandbox, &["echo Nothing"]);
    sandbox.mwa(&["loop", "opencode"]).exits(1).stdout_has("skipped");
    assert_eq!(sandbox.read("../started"), "2\n");
    assert!(!sandbox.exists("c.txt") && sandbox.read(".git/mwa/undone/feature-2.patch").contains("+half"));

    std::fs::remove_file(sandbox.path("one.txt")).unwrap();
    sandbox.mwa(&["features", "verify"]).exits(1).stdout_has("test -f one.txt");
}
