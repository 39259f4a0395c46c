//! When the hooks run, and when they cannot.

use std::fs;

use serde_json::json;

use crate::lab::*;
use crate::pair::*;
use crate::support::{MWA, run};

scenarios!(
    [opencode, claude_code]:
    a_missing_binary_stops_the_pair_alone,
    ordinary_use_is_unchanged,
    a_worker_with_no_packet_can_do_nothing,
    two_installs_handle_each_call_once,
);
scenarios!(a_killed_harness_does_not_block_the_next);
scenarios!([opencode]: patches_stay_in_scope);
scenarios!([claude_code]: foreground_workers, a_manager_that_is_itself_a_subagent);

fn a_missing_binary_stops_the_pair_alone(lab: Lab) {
    lab.install_pair(&[]);
    let copy = lab.home.join("my tools/mwa");
    fs::create_dir(copy.parent().unwrap()).unwrap();
    fs::copy(MWA, &copy).unwrap();
    run(&mut lab.command(&copy, &["install", lab.name])).exits(0);
    let moved = copy.with_file_name("moved");
    let manager = lab.manager([delegate(PACKET), delegate(PACKET), shell("echo new > b.txt"), say("Stuck")]);
    let worker = lab.worker([
        write("a.txt", "first\n"),
        computed(move |_| {
            fs::rename(&copy, &moved).unwrap();
            write("a.txt", "second\n")
        }),
        say(REPORT),
    ]);
    lab.manager([write("c.txt", "plain\n"), say("Done")]);

    lab.run_manager();
    lab.run_plain();

    worker.was_told(1, &["mwa"]);
    assert!(!manager.after(0).contains(PASS));
    assert_eq!(["a.txt", "b.txt", "c.txt"].map(|file| lab.read(file)), ["first\n", "old\n", "plain\n"]);
}

fn ordinary_use_is_unchanged(lab: Lab) {
    lab.install_pair(&[]);
    let plain = lab.manager([
        write("a.txt", "plain\n"),
        shell("echo plain > b.txt && git commit -qam Plain"),
        say("Done"),
    ]);
    let manager = lab.manager([shell("git log -1"), say("It is plain.")]);

    lab.run_plain();
    lab.run_manager();

    assert_eq!(lab.git(&["show", "HEAD:a.txt", "HEAD:b.txt"]), "plain\nplain");
    assert!(!plain.heard().contains("Folder:") && !plain.heard().contains("You alone commit"));
    assert!(manager.first().heard.join("\n").contains(lab.project.to_str().unwrap()));
    assert!(!lab.exists(".mwa"));
}

fn a_worker_with_no_packet_can_do_nothing(lab: Lab) {
    lab.install_pair(&[]);
    lab.manager([delegate(PACKET), say("Done")]);
    let worker = lab.worker(attempt("good"));

    lab.run_plain();

    (0..2).for_each(|step| worker.was_told(step, &[REFUSED, "no open packet"]));
    assert!(lab.read("a.txt") == "old\n" && !lab.exists(".mwa"));
}

fn two_installs_handle_each_call_once(lab: Lab) {
    lab.install_pair(&[]);
    lab.install_pair(&["--project"]);
    let manager = lab.manager([delegate(PACKET), say("Done")]);
    let report = format!("{REPORT}\nASSUMPTIONS:\n- once");
    let installed = format!(".{}/agents/worker.md", lab.name.trim_end_matches("-code"));
    let worker = lab.worker([
        write(&installed, "mine\n"),
        write("a.txt", "good\n"),
        say(REPORT),
        check(),
        say(&report),
    ]);

    lab.run_manager();

    worker.was_told(0, &["was installed by mwa"]);
    assert_eq!(manager.after(0).matches(PASS).count(), 1);
    assert_eq!(lab.verdicts(), ["1 PASS"]);
    assert_eq!(lab.read(".git/mwa/rounds/1.log").matches("\"began\"").count(), 1);
    assert_eq!(lab.read(".mwa/ledger.md").matches("once\n").count(), 1);
}

fn a_killed_harness_does_not_block_the_next(lab: Lab) {
    lab.install_pair(&[]);
    let round = lab.path(".git/mwa/rounds/1.json");
    lab.manager([delegate(PACKET)]);
    lab.worker([
        write("a.txt", "half\n"),
        computed(move |_| {
            let round: serde_json::Value = serde_json::from_slice(&fs::read(&round).unwrap()).unwrap();
            run(std::process::Command::new("kill").args(["-9", &round["origin"]["pid"].to_string()]))
                .exits(0);
            say("Too late")
        }),
    ]);
    lab.manager([delegate(PACKET), say("Done")]);
    lab.worker(attempt("good"));

    assert_ne!(lab.run_harness(&lab.manager_flags()).code, Some(0));
    assert_eq!(lab.verdicts(), ["1 open"]);
    lab.run_manager();

    assert_eq!(lab.verdicts(), ["1 UNVERIFIED", "1 PASS"]);
}

fn patches_stay_in_scope(mut lab: Lab) {
    lab.cheap = "lab/gpt-5-mini";
    lab.install_pair(&[]);
    let manager = lab.manager([delegate(PACKET).with(json!({ "task_id": "made_up" })), say("Done")]);
    let worker = lab.worker([
        patch("*** Update File: a.txt\n@@\n-old\n+good\n*** Update File: b.txt\n@@\n-old\n+good"),
        patch("*** Update File: a.txt\n*** Move to: c.txt\n@@\n-old\n+good"),
        patch("*** Delete File: b.txt"),
        tool("grep", json!({ "pattern": "old" })),
        tool("grep", json!({ "pattern": "old", "path": "a.txt" })),
        patch("*** Update File: a.txt\n@@\n-old\n+good"),
        check(),
        say(REPORT),
    ]);

    lab.run_manager();

    (0..4).for_each(|step| worker.was_told(step, &[REFUSED]));
    assert!(!worker.after(4).contains(REFUSED));
    worker.was_told(6, &["[exit 0]"]);
    manager.was_told(0, &[PASS]);
    assert_eq!(lab.git(&["status", "--porcelain"]), " M a.txt");
}

/// The other scenarios have Claude Code's default, which is background workers.
fn foreground_workers(mut lab: Lab) {
    lab.set_env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    lab.write(
        "book.ipynb",
        r#"{"cells":[{"id":"a","cell_type":"code","source":"1","metadata":{}}],"metadata":{},"nbformat":4}"#,
    );
    lab.install_pair(&[]);
    let packet = "TASK: Make a good\nAllowed Files: a.txt\nVerify Command: grep -qx good a.txt";
    let manager = lab.manager([
        together([
            delegate(packet).with(json!({ "isolation": "worktree", "effort": "max" })),
            delegate("TASK: Fix b\nAllowed Files: b.txt\nVerify Command: sh check.sh b.txt"),
        ]),
        tool("SendMessage", json!({ "to": "someone-else", "summary": "Hello", "message": "Hello" })),
        delegate(packet),
        resume("Verify it in the foreground."),
        say("Done"),
    ]);
    let notebook = json!({ "notebook_path": lab.path("book.ipynb"), "cell_id": "a", "new_source": "2" });
    let report = "STATUS: DONE\nFiles changed: a.txt\nmwa verdict: PASS";
    let (bad, grep) = (write("a.txt", "bad\n"), shell("grep -qx good a.txt"));
    let first = lab.worker_for(
        "Make a good",
        [read("book.ipynb"), tool("NotebookEdit", notebook), bad, grep.clone(), say(report)],
    );
    lab.worker_for(
        "Fix b",
        [write("b.txt", "bad\n"), shell("sh check.sh b.txt"), say("STATUS: BLOCKED\nIt is hard")],
    );
    lab.worker([say("STATUS: BLOCKED\nWhich line?"), write("a.txt", "good\n"), grep, say(report)]);

    lab.run_manager();

    first.was_told(1, &[REFUSED, "book.ipynb"]);
    assert_ne!(first.first().effort.as_deref(), Some("max"));
    manager.was_told(0, &[FAIL, "changed: a.txt", "grep -qx good a.txt -> exit 1", "mwa verdict: BLOCKED"]);
    assert!(!manager.after(0).contains(PASS));
    manager.was_told(1, &[REFUSED, "none of your workers"]);
    assert_eq!(manager.after(3).matches(PASS).count(), 1);
}

fn a_manager_that_is_itself_a_subagent(mut lab: Lab) {
    lab.set_env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    lab.install_pair(&[]);
    lab.manager([delegate_to("project-manager", "Lead this"), say("Done")]);
    let manager =
        lab.worker_for("Lead this", [delegate_to("general-purpose", PACKET), delegate(PACKET), say("Done")]);
    lab.worker([write("a.txt", "good\n"), say(REPORT), check(), say(REPORT)]);

    lab.run_plain();

    manager.was_told(0, &[REFUSED, "only to `worker`"]);
    manager.was_told(1, &[PASS]);
}
