//! The hook's answers about the person's own set-up, for what needs no real harness.

use serde_json::json;

use crate::hook::Session;

const PACKET: &str = "TASK: Make a good\nAllowed Files: a.txt\nVerify Command: sh check.sh";

#[test]
fn another_work_tree_can_be_read_but_not_changed() {
    let session = Session::new();
    session.0.write(".gitignore", ".trees/\n");
    session.0.git(&["worktree", "add", "-q", ".trees/inner"]);
    session.0.git(&["worktree", "add", "-q", "../beside"]);
    let shell = |command: &str| session.refusal("", "Bash", json!({ "command": command }));

    for command in [
        "cd .trees/inner && echo new > a.txt",
        "sed -i s/old/new/ ../beside/a.txt",
        "git -C .trees/inner commit -am New",
        "cd ../beside && git commit -am New",
    ] {
        assert!(shell(command).is_some_and(|reason| reason.contains("another git work tree")), "{command}");
    }
    for command in [
        "cat ../beside/a.txt",
        "git commit -m 'Move the inner loop beside it'",
        "git worktree remove ../beside",
    ] {
        assert_eq!(shell(command), None, "{command}");
    }
    assert!(
        session.refusal("", "Write", json!({ "file_path": session.0.root.join("beside/a.txt") })).is_some()
    );
}

#[test]
fn outside_the_project_a_manager_writes_all_but_settings() {
    let session = Session::new();
    session.0.write(".gitignore", "shots/\n");
    let (home, root) = (&session.0.home, &session.0.root);
    std::os::unix::fs::symlink(&session.0.project, root.join("link")).unwrap();
    for (path, is_refused) in [
        (home.join(".claude/plans/a.md"), false),
        (home.join(".claude/projects/p/memory/MEMORY.md"), false),
        (root.join("tmp/notes.md"), false),
        (home.join(".claude/agents/worker.md"), true),
        (home.join(".claude/mwa/install.json"), true),
        (home.join(".claude.json"), true),
        (home.join(".config/opencode/opencode.json"), true),
        (root.join("link/a.txt"), true),
    ] {
        for tool in ["Write", "mcp__files__write_file"] {
            let refusal = session.refusal("", tool, json!({ "file_path": path }));
            assert_eq!(refusal.is_some(), is_refused, "{tool} {}: {refusal:?}", path.display());
        }
    }
    assert_eq!(session.refusal("", "mcp__browser__save_page", json!({ "path": "shots/a.png" })), None);
}

#[test]
fn a_proof_is_no_way_round_a_deny_rule() {
    let session = Session::new();
    session.delegate("w", PACKET);
    let prove = || session.refusal("w", "Bash", json!({ "command": "mwa round prove" }));
    assert_eq!(prove(), None);
    session
        .0
        .write(".claude/settings.local.json", "\u{feff}{\"permissions\": {\"deny\": [\"Bash(sh *)\"]}}\r\n");
    assert!(prove().unwrap().contains("Bash(sh *)"));
}

#[test]
fn the_guard_gives_a_worker_the_persons_own_model() {
    let session = Session::new();
    session.0.mwa(&["install", "claude-code", "--project"]).exits(0);
    session.0.write(".mwa/mwa.local.toml", "[claude-code]\nworker_model = 'sonnet'\nworker_effort = 'low'\n");
    let input = &session.delegate("w", PACKET)["hookSpecificOutput"]["updatedInput"];
    assert_eq!([&input["model"], &input["effort"]], ["sonnet", "low"]);
}
