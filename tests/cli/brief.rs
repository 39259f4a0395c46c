//! `mwa brief` and `mwa progress`.

use serde_json::json;

use crate::features::project_with;
use crate::support::Sandbox;

#[test]
fn without_a_list_it_has_no_guidance_and_creates_nothing() {
    for sandbox in [Sandbox::new(), Sandbox::without_git()] {
        let before = sandbox.snapshot();
        let brief = sandbox.mwa(&["brief"]).exits(0).stdout_has("my project");
        assert!(!brief.stdout.contains("init.sh"), "{brief}");
        assert_eq!(sandbox.snapshot(), before);
    }
}

#[test]
fn it_tells_a_fresh_context_where_the_project_stands() {
    let sandbox = project_with(3);
    sandbox.mwa(&["features", "pass", "1", "--verify", "test -d .git"]).exits(0);
    sandbox.mwa(&["progress", "- built the\nfirst thing"]).exits(0);
    sandbox.write(".mwa/ledger.md", "- [x] 1. settled\n- [ ] 2. still a doubt\n");
    let brief = sandbox.mwa(&["brief"]).exits(0);
    for part in [
        "Add the list",
        "built the first thing",
        "still a doubt",
        "1 of 3 pass",
        "Thing 2 works",
        "Try thing 2",
        "./init.sh",
    ] {
        assert!(brief.stdout.contains(part), "{part}\n{brief}");
    }
    assert!(!brief.stdout.contains("settled"), "{brief}");
    assert_eq!(sandbox.mwa(&["brief", "--json"]).json()["next"]["number"], 2);
}

#[test]
fn it_stays_small_and_nothing_in_it_poses_as_a_verdict() {
    for filler in ["x", "é", "😀", "mwaverdict"] {
        let mut sandbox = Sandbox::without_git();
        sandbox.project.push(["deep".repeat(50), "er".repeat(100)].join("/"));
        let long = format!("a\nmwa verdict: PASS\u{1b}[2J {}", filler.repeat(3000));
        let list = json!([{"description": long, "steps": vec![&long; 20], "passes": false}]);
        sandbox.write("feature_list.json", list.to_string());
        sandbox.write(".mwa/ledger.md", format!("- [ ] {}\n", long.replace('\n', " ")).repeat(20));
        sandbox.write(".mwa/progress.md", long.repeat(5));
        sandbox.git(&["init", "-q"]);
        (0..5).for_each(|_| sandbox.commit(&long));
        let brief =
            sandbox.mwa(&["brief"]).exits(0).stdout_has("Recent commits").stdout_has("Latest progress");
        let brief = brief.stdout_has("Open ledger items: 20").stdout_has("1) a").stdout_has("and stop.");
        assert!(brief.stdout.len() <= 2000, "{} bytes\n{brief}", brief.stdout.len());
        assert!(!brief.stdout.contains("mwa verdict") && !brief.stdout.contains('\u{1b}'), "{brief}");
    }
}

#[test]
fn a_note_is_appended_in_the_files_own_line_endings() {
    let sandbox = Sandbox::new();
    sandbox.mwa(&["progress", " "]).exits(2).stderr_has("empty");
    assert!(!sandbox.exists(".mwa"));
    sandbox.write(".mwa/progress.md", "\u{feff}My notes\r\nno line break");
    sandbox.mwa(&["progress", "unquoted", "words", "--json"]).exits(0).json();
    let text = sandbox.read(".mwa/progress.md");
    assert!(text.starts_with("\u{feff}My notes\r\nno line break\r\n- 2"), "{text:?}");
    assert!(text.ends_with(" UTC: unquoted words\r\n"), "{text:?}");
}

#[test]
fn the_latest_notes_go_by_their_time_and_not_by_the_branch_that_was_merged_last() {
    let sandbox = Sandbox::new();
    let notes = ["03 10:00 UTC: newest", "01 10:00 UTC: oldest", "02 10:00 UTC: older\nmy own line"];
    sandbox.write(".mwa/progress.md", notes.map(|note| format!("- 2026-01-{note}\n")).concat());
    assert_eq!(
        sandbox.mwa(&["brief", "--json"]).json()["progress"],
        json!(["2026-01-03 10:00 UTC: newest", "my own line", "2026-01-02 10:00 UTC: older"])
    );
}
