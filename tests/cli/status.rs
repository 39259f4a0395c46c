//! `mwa status`, and the log behind its refusals.

use serde_json::json;

use crate::hook::Session;
use crate::support::Sandbox;
use crate::support::rounds::{CHECK, packet};

const TOKEN: &str = concat!("ghp_", "0123456789abcdefghijklmnopqrstuvwxyz");

#[test]
fn it_shows_open_rounds_held_work_and_refusals_without_their_secrets() {
    let session = Session::new();
    let project = &session.0;
    project.round("b.txt", CHECK, "echo wrong > b.txt");
    session.delegate("w", &packet("a.txt", CHECK));
    session.edit("w", "a.txt", "new\n");
    assert!(session.shell("w", &format!("./deploy --token {TOKEN}")).is_err());

    let status = project.mwa(&["status", "--json"]).exits(0).json();
    assert_eq!(json!([status["open"][0]["files"], status["open"][0]["model"]]), json!([["a.txt"], "haiku"]));
    assert_eq!(status["held"], json!([{ "path": "b.txt", "round": 1 }]));
    assert_eq!(status["refusals"][0]["rule"], "worker-shell");
    project
        .mwa(&["status"])
        .exits(0)
        .stdout_has("claude-code (user)")
        .stdout_has("b.txt: round 1 did not pass")
        .stdout_has("[masked]");
    assert_eq!(
        project.mwa(&["status", "--line"]).stdout,
        "mwa: round 2 (1/3) Change a.txt | not passed: round 1\n"
    );
    let log = project.read(".git/mwa/log");
    assert!(
        log.contains("round 1 is FAIL by rule command-failed")
            && !log.contains(TOKEN)
            && !log.contains("DEBUG"),
        "{log}"
    );
}

#[test]
fn it_creates_nothing() {
    let project = Sandbox::without_git();
    project.mwa(&["status"]).exits(0).stdout_has("mwa install");
    assert_eq!(project.mwa(&["status", "--line"]).exits(0).stdout, "mwa: idle\n");
    assert!(!project.exists(".mwa"));
}

#[test]
fn the_log_is_bounded_and_holds_every_event_when_asked() {
    let mut session = Session::new();
    session.0.set_env("MWA_LOG", "debug");
    session.0.write(".git/mwa/log", "x".repeat(200_000));
    assert_eq!(session.shell_refusal("ls"), None);
    let log = session.0.read(".git/mwa/log");
    assert!(log.contains("project-manager runs `ls`: Pass") && log.len() < 1000, "{log}");
}
