//! Scripted rounds on the real harnesses: their time, and the manager's requests. The model answers at once.

use std::time::Duration;

use serde_json::json;

use crate::lab::{Lab, delegate, say};
use crate::measure::{TRUE, in_turns, median, processor_time, timed};
use crate::pair::{PACKET, PASS, attempt};
use crate::requests::{TASKS, requests_of};
use crate::support::MWA;
use crate::table::{Goal, Table};

/// A run's wall time, and the processor time of all its processes, which other load disturbs less.
#[derive(Clone, Copy)]
struct Took {
    wall: Duration,
    processor: Duration,
}

pub fn opencode1(table: &mut Table) {
    opencode(table, "OpenCode 1", opencode_once_online);
}

pub fn opencode2(table: &mut Table) {
    opencode(table, "OpenCode 2", || {
        let mut lab = opencode_once_online();
        lab.upgrade_opencode();
        lab
    });
}

fn opencode(table: &mut Table, name: &str, lab: fn() -> Lab) {
    let [guarded, bare] = [&[][..], &["--no-guard"]].map(|flags| installed(lab(), flags));
    let [guarded, bare] = in_turns(7, [&|| guarded_round(&guarded), &|| unguarded_round(&bare)]).map(medians);
    compare(table, name, guarded, ("`--no-guard`", bare));
}

fn medians(runs: Vec<Took>) -> Took {
    Took {
        wall: median(runs.iter().map(|run| run.wall)),
        processor: median(runs.iter().map(|run| run.processor)),
    }
}

fn compare(table: &mut Table, harness: &str, ours: Took, (name, theirs): (&str, Took)) {
    table.ratio(&format!("A whole round on {harness}"), ours.wall, (name, theirs.wall), Goal::AtMost(1.05));
    table.remark("The same, processor time", ours.processor, (name, theirs.processor));
}

/// OpenCode tries an npm install at every start until one has succeeded, which none can in the sandbox.
fn opencode_once_online() -> Lab {
    let lab = Lab::opencode();
    let folder = lab.home.join(".config/opencode");
    std::fs::create_dir(folder.join("node_modules")).unwrap();
    let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
    lab.write(folder.join("package-lock.json"), lock.to_string());
    lab
}

/// With foreground workers, as `mwa run` starts it.
fn claude_code_in_the_foreground() -> Lab {
    let mut lab = Lab::claude_code();
    lab.set_env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    lab
}

pub fn claude_code(table: &mut Table) {
    let [guarded, bare, idle] =
        [&[][..], &["--no-guard"], &[]].map(|flags| installed(claude_code_in_the_foreground(), flags));
    // What Claude Code itself spends on calling a hook.
    for agent in ["project-manager", "worker"] {
        let path = idle.home.join(format!(".claude/agents/{agent}.md"));
        idle.write(&path, idle.read(&path).replace(MWA, TRUE));
    }
    let [guarded, bare, idle] =
        in_turns(21, [&|| guarded_round(&guarded), &|| unguarded_round(&bare), &|| unguarded_round(&idle)])
            .map(medians);
    compare(table, "Claude Code", guarded, ("hooks that run `true`", idle));
    table.remark("The same, wall time", guarded.wall, ("`--no-guard`", bare.wall));
}

pub fn requests(table: &mut Table) {
    for (harness, lab) in [
        ("Claude Code", Lab::claude_code as fn() -> Lab),
        ("OpenCode 1", Lab::opencode1),
        ("OpenCode 2", Lab::opencode2),
        ("Codex, less each packet's file and wait", Lab::codex),
    ] {
        let lab = installed(lab(), &[]);
        for (task, (name, most)) in TASKS.into_iter().enumerate() {
            table.count(
                &format!("The manager's requests on {harness}: {name}"),
                requests_of(&lab, task),
                most,
            );
        }
    }
}

fn installed(lab: Lab, flags: &[&str]) -> Lab {
    lab.install_pair(flags);
    lab
}

fn guarded_round(lab: &Lab) -> Took {
    let (took, told) = round(lab);
    assert!(told.contains(PASS), "{told}");
    took
}

fn unguarded_round(lab: &Lab) -> Took {
    let (took, told) = round(lab);
    assert!(!told.contains("mwa verdict"), "{told}");
    took
}

/// Also returns what the manager was told.
fn round(lab: &Lab) -> (Took, String) {
    lab.write("a.txt", "old\n");
    let manager = lab.manager([delegate(PACKET), say("APPROVE")]);
    lab.worker(attempt("good"));
    let before = processor_time();
    let (wall, _) = timed(|| lab.run_manager());
    let took = Took { wall, processor: processor_time() - before };
    manager.was_told(0, &["STATUS: DONE"]);
    assert_eq!(lab.read("a.txt"), "good\n");
    (took, manager.after(0))
}
