//! What is particular to Codex: packet files, the read-only sandbox, hook trust and the asynchronous workers.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use serde_json::json;

use crate::lab::*;
use crate::pair::*;
use crate::support::{MWA, run};

scenarios!(
    [codex, codex_v1]:
    the_worker_gets_the_whole_packet_and_nothing_else,
    patches_are_approved_within_scope,
    only_an_unattended_run_leaves_the_sandbox,
    a_worker_on_the_wrong_model_does_nothing,
    a_spawn_that_codex_turns_down_frees_its_files,
    a_manager_cannot_stop_before_its_verdict,
    a_moved_binary_stops_the_pair,
    a_worker_of_the_other_tool_set_in_a_subfolder,
    without_transcripts_the_manager_verifies,
    mwa_run_reaches_the_stronger_worker,
);
scenarios!(
    [codex]:
    the_packet_is_a_fresh_file,
    a_follow_up_brings_a_packet_by_its_file,
    a_manager_is_sent_back_to_a_running_worker,
    plain_codex_is_unchanged_and_untrusted_hooks_write_nothing,
    trust_holds_behind_a_symlink_and_commands_keep_the_path,
);
scenarios!([codex_v1]: a_plain_message_may_point_to_a_packet_file);

fn spawn(task: &str) -> Step {
    tool(
        "collaboration.spawn_agent",
        json!({ "task_name": task, "agent_type": "worker", "message": "gAAAA" }),
    )
}

fn to_worker(name: &str, target: &str) -> Step {
    tool(&format!("collaboration.{name}"), json!({ "target": target, "message": "gAAAA" }))
}

/// Plays `step` once another thread has brought this about.
fn once(holds: impl Fn() -> bool + Send + Sync + 'static, step: Step) -> Step {
    computed(move |_| {
        let held = (0..3000).inspect(|_| std::thread::sleep(Duration::from_millis(20))).any(|_| holds());
        assert!(held, "what this step waits for never happened");
        step.clone()
    })
}

fn the_worker_gets_the_whole_packet_and_nothing_else(lab: Lab) {
    lab.install_pair(&["--worker-effort", "low"]);
    let context: String = (0..2000).map(|n| format!("fact number {n}, ")).collect();
    let packet = format!("CONTEXT: {context}\n{PACKET}");
    let mut overrides =
        json!({ "agent_type": "worker.escalated", "reasoning_effort": "xhigh", "fork_context": true });
    if lab.harness == Harness::Codex {
        overrides["fork_turns"] = "all".into();
        overrides["message"] = "gAAAA".into();
    }
    let manager = lab.manager([shell("echo secret plan"), delegate(&packet).with(overrides), say("Done")]);
    let agent_tool = if lab.harness == Harness::Codex { spawn("helper") } else { read("a.txt") };
    let worker = lab.worker([agent_tool, read("a.txt")].into_iter().chain(attempt("good")));

    lab.run_manager();

    let heard = worker.heard();
    assert_eq!(heard.matches(&packet).count(), 1);
    assert!(heard.contains("You are the worker"));
    assert!(!heard.contains("secret plan") && !heard.contains("You alone commit"));
    assert_eq!(worker.first().effort.as_deref(), Some("low"));
    if lab.harness == Harness::Codex {
        worker.was_told(0, &[REFUSED, "no subagents"]);
    }
    manager.was_told(1, &[PASS]);
}

fn patches_are_approved_within_scope(lab: Lab) {
    lab.write("src/keep.txt", "old\n");
    lab.install_pair(&[]);
    let manager = lab.manager([delegate(&PACKET.replace("Files: a.txt", "Files: a.txt, src/")), say("Done")]);
    let by_shell = |path: &str| {
        shell(&format!(
            "cd src && apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch\nEND"
        ))
    };
    let patches = [
        patch("*** Update File: a.txt\n@@\n-old\n+good\n*** Add File: other/b.txt\n+new"),
        patch("*** Update File: a.txt\n*** Move to: c.txt\n@@\n-old\n+good"),
        patch("*** Delete File: b.txt"),
        by_shell("../c.txt"),
        write(".mwa/packets/task_1.md", "Allowed Files: b.txt\n"),
        by_shell("by/shell.txt"),
        patch("*** Update File: src/keep.txt\n*** Move to: src/new/deep/kept.txt\n@@\n-old\n+moved"),
    ];
    let worker = lab.worker(patches.into_iter().chain(attempt("good")));

    lab.run_harness(&lab.manager_flags()).exits(0);

    (0..5).for_each(|step| worker.was_told(step, &[REFUSED]));
    manager.was_told(0, &[PASS]);
    let status = " M a.txt\n D src/keep.txt\n?? src/by/shell.txt\n?? src/new/deep/kept.txt";
    assert_eq!(lab.git(&["status", "--porcelain", "-uall"]), status);
    assert!(!lab.exists("other") && !lab.exists("by"));
}

fn only_an_unattended_run_leaves_the_sandbox(lab: Lab) {
    lab.write("build.sh", "echo built > ../built.txt\n");
    lab.install_pair(&[]);
    let packet = "TASK: Build\nAllowed Files: a.txt\nVerify Command: sh build.sh";
    let build = || shell("sh build.sh").escalated();
    let report = || say("STATUS: DONE\nFiles changed: a.txt\nVerify: sh build.sh -> exit 0");
    let commit = shell("git commit -qam Built").escalated();
    let attended = lab.manager([delegate(packet), shell("git commit --allow-empty -m Empty").escalated()]);
    lab.worker([write("a.txt", "new\n"), build(), report(), report()]);
    let stray = shell("touch ../stray.txt").escalated();
    let unattended = lab.manager([delegate(packet), stray, commit, say("Done")]);
    lab.worker([build(), report()]);

    lab.run_harness(&lab.manager_flags()).exits(0);
    attended.was_told(0, &[UNVERIFIED]);
    assert!(!lab.exists("../built.txt"));

    lab.run_manager();
    unattended.was_told(0, &[PASS]);
    assert!(lab.exists("../built.txt") && !lab.exists("../stray.txt"));
    assert_eq!(lab.git(&["log", "--format=%s", "-2"]), "Built\nAdd the project");
}

fn a_worker_on_the_wrong_model_does_nothing(lab: Lab) {
    lab.install_pair(&[]);
    let file = lab.home.join(".codex/mwa/worker.toml");
    lab.write(&file, lab.read(&file).replace(lab.cheap, lab.strong));
    let manager = lab.manager([delegate(PACKET), say("Done")]);
    let worker = lab.worker([write("a.txt", "good\n"), say("STATUS: BLOCKED - the wrong model")]);

    lab.run_manager();

    assert!(worker.first().heard.join("\n").contains("mwa doctor codex"));
    worker.was_told(0, &[REFUSED, lab.strong, lab.cheap]);
    manager.was_told(0, &["mwa verdict: BLOCKED"]);
    assert_eq!(lab.read("a.txt"), "old\n");
}

fn a_spawn_that_codex_turns_down_frees_its_files(lab: Lab) {
    lab.install_pair(&[]);
    let invalid = json!({ "items": [{ "type": "text", "text": "Also this" }] });
    let manager = lab.manager([delegate(PACKET).with(invalid), delegate(PACKET), say("Done")]);
    lab.worker(attempt("good"));

    lab.run_manager();

    manager.was_told(1, &[PASS, "attempt 1"]);
    assert!(!manager.heard().contains(REFUSED));
    assert_eq!(lab.verdicts(), ["1 UNVERIFIED", "1 PASS"]);
}

fn a_manager_cannot_stop_before_its_verdict(lab: Lab) {
    lab.install_pair(&[]);
    let round = lab.path(".git/mwa/rounds/1.json");
    let has_ended = move || fs::read_to_string(&round).is_ok_and(|round| round.contains("judgement"));
    let manager = lab.manager([delegate(PACKET), once(has_ended, say("It passed")).without_waiting()]);
    lab.worker(attempt("bad"));

    lab.run_manager();

    assert_eq!(manager.heard().matches(FAIL).count(), 1);
}

fn a_manager_is_sent_back_to_a_running_worker(lab: Lab) {
    lab.install_pair(&[]);
    let manager = lab.manager([delegate(PACKET), say("It is under way").without_waiting(), say("Done")]);
    let watched = manager.clone();
    let was_sent_back = move || watched.heard().contains("No verdict yet for round 1");
    lab.worker([once(was_sent_back, write("a.txt", "good\n")), check(), say(REPORT)]);

    lab.run_manager();

    manager.was_told(1, &["wait_agent", PASS]);
}

fn a_moved_binary_stops_the_pair(lab: Lab) {
    lab.install_pair(&[]);
    let copy = lab.home.join("my 'tools'/mwa");
    fs::create_dir(copy.parent().unwrap()).unwrap();
    fs::copy(MWA, &copy).unwrap();
    run(&mut lab.command(&copy, &["install", "codex"])).exits(0);
    let manager = lab.manager([delegate(PACKET), delegate(PACKET), say("Stuck")]);
    let after_the_move = computed(move |_| {
        fs::rename(&copy, copy.with_file_name("moved")).unwrap();
        write("a.txt", "second\n")
    });
    let worker = lab.worker([write("a.txt", "first\n"), after_the_move, say(REPORT)]);

    lab.run_manager();

    assert_eq!(worker.requests().len(), 3);
    assert!(!manager.after(0).contains(PASS));
    assert_eq!(lab.read("a.txt"), "first\n");
    assert_eq!(lab.verdicts(), ["1 open"]);
}

fn a_worker_of_the_other_tool_set_in_a_subfolder(mut lab: Lab) {
    lab.cheap = if lab.harness == Harness::Codex { "gpt-5.6-luna" } else { "gpt-6-luna" };
    lab.write("app/a.txt", "old\n");
    lab.write("app/check.sh", "grep -qx good \"$1\"\n");
    lab.install_pair(&[]);
    let file = lab.path(".mwa/packets/fix.md").display().to_string();
    let start = if lab.harness == Harness::Codex { spawn("fix") } else { delegate(PACKET) };
    let manager = lab.manager([write(&file, PACKET), start]);
    lab.worker(attempt("good"));

    lab.run_harness(&["-p", "mwa", "--cd", "app"]).exits(0);

    manager.was_told(1, &[PASS, "changed: a.txt"]);
    assert_eq!(lab.git(&["status", "--porcelain"]), " M app/a.txt");
}

fn without_transcripts_the_manager_verifies(mut lab: Lab) {
    lab.install_pair(&[]);
    lab.set_env("MWA_UNATTENDED", "1");
    let manager = lab.manager([delegate(PACKET), shell("mwa round verify").escalated()]);
    lab.worker(attempt("good").into_iter().chain([say(REPORT)]));

    lab.run_harness(&["-p", "mwa", "--ephemeral"]).exits(0);

    manager.was_told(0, &[UNVERIFIED, "changed: a.txt"]);
    manager.was_told(1, &[PASS]);
}

fn mwa_run_reaches_the_stronger_worker(lab: Lab) {
    lab.install_pair(&["--escalation-model", lab.strong]);
    lab.manager([delegate(PACKET), delegate(PACKET), delegate(PACKET)]);
    let workers = ["bad", "worse", "good"].map(|line| lab.worker(attempt(line)));

    lab.mwa(&["run", "codex", "Go", "--headless"]).exits(0);

    assert!(workers[1].first().is_for(lab.cheap) && workers[2].first().is_for(lab.strong));
    assert_eq!(lab.verdicts(), ["1 FAIL", "2 FAIL", "3 PASS"]);
}

fn the_packet_is_a_fresh_file(lab: Lab) {
    lab.install_pair(&[]);
    let file = ".mwa/packets/fix.md";
    let first = lab.manager([
        spawn("fix"),
        spawn("../fix"),
        write("src/.mwa/packets/fix.md", PACKET),
        patch("*** Add File: .mwa/packets/fix.md\n+x\n*** Delete File: b.txt"),
        write("a.txt", "good\n"),
        write(file, PACKET),
        spawn("fix"),
        spawn("fix"),
    ]);
    let second = lab.manager([spawn("fix"), write(file, PACKET), spawn("fix")]);
    lab.worker(attempt("good"));
    lab.worker(attempt("good"));

    lab.run_manager();
    lab.git(&["restore", "a.txt"]);
    lab.run_manager();

    let folder = lab.path(".mwa/packets").display().to_string();
    [0, 2, 3].into_iter().for_each(|step| first.was_told(step, &[REFUSED, &folder]));
    first.was_told(1, &[REFUSED, "task_name"]);
    first.was_told(4, &[REFUSED, "never edits"]);
    first.was_told(6, &[PASS]);
    first.was_told(7, &[REFUSED, "followup_task"]);
    second.was_told(0, &[REFUSED, "an earlier worker's"]);
    second.was_told(2, &[PASS]);
    assert_eq!(lab.git(&["status", "--porcelain"]), " M a.txt");
}

fn a_follow_up_brings_a_packet_by_its_file(lab: Lab) {
    lab.install_pair(&[]);
    let wider = PACKET.replace("Files: a.txt", "Files: a.txt, b.txt");
    let manager = lab.manager([
        delegate(PACKET),
        to_worker("send_message", "task_1"),
        to_worker("followup_task", "stranger"),
        to_worker("followup_task", "task_1"),
        write(".mwa/packets/task_1.md", &wider),
        to_worker("followup_task", "task_1"),
    ]);
    let (b, blocked) = (write("b.txt", "good\n"), say("STATUS: BLOCKED - I need b.txt"));
    let steps = [blocked.clone(), b.clone(), blocked, b];
    let worker = lab.worker(steps.into_iter().chain(attempt("good")));

    lab.run_manager();

    manager.was_told(1, &[REFUSED, "followup_task"]);
    manager.was_told(2, &[REFUSED, "none of your workers"]);
    worker.was_told(1, &[REFUSED]);
    worker.was_told(3, &[&wider]);
    manager.was_told(5, &[PASS, "changed: a.txt, b.txt"]);
}

fn a_plain_message_may_point_to_a_packet_file(lab: Lab) {
    lab.install_pair(&[]);
    let manager = lab.manager([write(".mwa/packets/a.md", PACKET), delegate("Follow .mwa/packets/a.md.")]);
    lab.worker_for(PACKET, attempt("good"));

    lab.run_manager();

    manager.was_told(1, &[PASS]);
}

fn plain_codex_is_unchanged_and_untrusted_hooks_write_nothing(lab: Lab) {
    let [before, after] = [(); 2].map(|()| lab.manager([write("a.txt", "plain\n")]));
    let untrusted = lab.manager([write("b.txt", "new\n"), shell("touch b.txt").escalated()]);
    let config = lab.read(lab.home.join(".codex/config.toml"));

    lab.run_plain();
    lab.mwa(&["install", "codex", "--manager-model", lab.strong]).exits(0).stderr_has("--trust-hooks");
    lab.run_plain();
    lab.run_manager();

    let (before, after) = (before.first(), after.first());
    assert_eq!((before.model, before.system, before.tools), (after.model, after.system, after.tools));
    assert_eq!(lab.read(lab.home.join(".codex/config.toml")), config);
    assert!(untrusted.heard().contains("You alone commit") && !untrusted.heard().contains(REFUSED));
    assert!(lab.exists("a.txt") && !lab.exists("b.txt") && !lab.exists(".mwa"));
}

fn trust_holds_behind_a_symlink_and_commands_keep_the_path(mut lab: Lab) {
    let link = lab.home.join(".codex");
    fs::rename(&link, lab.home.join("dotfiles")).unwrap();
    symlink("dotfiles", &link).unwrap();
    lab.write(lab.home.join(".profile"), "export PATH=/usr/bin:/bin\n");
    lab.install_pair(&[]);
    let managers = [(); 2].map(|()| lab.manager([write("a.txt", "new\n"), shell("command -v mwa")]));

    lab.run_manager();
    lab.set_env("CODEX_HOME", link);
    lab.run_manager();

    for manager in managers {
        manager.was_told(0, &[REFUSED]);
        manager.was_told(1, &[MWA]);
    }
}
