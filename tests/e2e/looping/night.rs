//! Twelve features, and all that can go wrong in a night.

use std::sync::{Arc, Barrier};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::provider::Provider;
use super::{install_with_list, report, run, run_loop};
use crate::lab::*;
use crate::support::MWA;

scenarios!([opencode, claude_code, codex]: twelve_features_outlast_the_night, an_expired_login_stops_it);

#[test]
#[ignore = "needs the pinned harnesses: run scripts/test"]
fn a_mixed_pair_outlasts_the_night() {
    twelve_features_outlast_the_night(Lab::claude_code().with_workers_in("codex"));
}

fn check(number: usize) -> String {
    format!("sh night.sh {number}")
}

fn packet(number: usize) -> Step {
    let check = check(number);
    delegate(&format!(
        "TASK: Build {number}\nAllowed Files: f{number}\nVerify Command: {check}\nFeature: {number}"
    ))
}

fn work(number: usize) -> Step {
    write(&format!("f{number}"), "good\n")
}

fn commit(number: usize, how: &str) -> Step {
    run(&format!("mwa features pass {number}{how} && git add -A && git commit -qm 'Build {number}'"))
}

fn delegation(lab: &Lab, number: usize) -> Step {
    lab.worker([work(number), run(&check(number)), report(&check(number))]);
    packet(number)
}

fn build(lab: &Lab, number: usize) {
    lab.manager([delegation(lab, number), commit(number, ""), say("Done")]);
}

/// A model that never answers. The barrier opens once it has been asked.
fn silence(asked: Arc<Barrier>) -> Step {
    computed(move |_| {
        asked.wait();
        loop {
            std::thread::park();
        }
    })
}

fn twelve_features_outlast_the_night(mut lab: Lab) {
    let provider = Provider::before(&mut lab);
    let list: Value = (1..=12).map(|number| json!({"description": format!("f{number} is good")})).collect();
    lab.mwa_with_stdin(&["features", "add"], list.to_string()).exits(0);
    lab.write("night.sh", "grep -qx good \"f$1\" && ! rm \"../flip-$1\" 2>/dev/null\n");
    lab.install_pair(&[]);

    build(&lab, 1);
    lab.manager([provider.usage_cap()]);
    build(&lab, 2);
    // The next context has only to pass and commit what this one's worker made.
    lab.manager([delegation(&lab, 3), provider.overload()]);
    lab.manager([commit(3, ""), say("Done")]);
    (4..=10).for_each(|number| build(&lab, number));
    let asked = Arc::new(Barrier::new(2));
    lab.manager([packet(11)]);
    lab.worker([work(11), silence(asked.clone())]);
    let mut running = lab.start(MWA, &["loop", lab.name, "--unattended", "--max-sessions", "13"]);
    let waiter = std::thread::spawn(move || asked.wait());
    let status = || lab.mwa(&["status", "--line"]).stdout;
    let mut has_begun = false;
    while !waiter.is_finished() {
        std::thread::sleep(std::time::Duration::from_millis(500));
        let is_running = status().contains("loop: ");
        assert!(is_running || !has_begun, "the loop ended early\n{}", running.finish());
        has_begun |= is_running;
    }
    let line = status();
    running.signal(Signal::KILL);
    let first =
        running.finish().stderr_has("waiting out a usage cap until").stderr_has("waiting out an overloaded");
    assert!(line.contains("loop: feature 11, context 1/2"), "{line}");
    assert!(!first.stderr.contains("context 2/2"), "{first}");

    lab.write("../flip-5", "");
    lab.manager([run("mwa round verify"), commit(11, ""), say("Done")]);
    lab.manager([delegation(&lab, 12), silence(Arc::new(Barrier::new(1)))]);
    lab.manager([commit(12, ""), say("Done")]);
    let second = run_loop(&lab, &["--idle-timeout", "15", "--max-sessions", "3"])
        .exits(0)
        .stdout_has("12 of 12 features pass. Contexts: 3.");
    let second = second.stdout_has("The check of feature 5 is flaky").stderr_has("it was silent for 15 s");
    println!("{first}\n{second}");

    assert_eq!(lab.git(&["status", "--porcelain"]), "");
    let commits: Vec<String> = (1..=12).rev().map(|number| format!("Build {number}")).collect();
    assert_eq!(lab.git(&["log", "-12", "--format=%s"]), commits.join("\n"));
    assert_eq!(lab.rounds().len(), 12, "no work was done twice");
    lab.mwa(&["features", "check", "--base", "HEAD~12"]).exits(0);
}

fn an_expired_login_stops_it(mut lab: Lab) {
    let provider = Provider::before(&mut lab);
    install_with_list(&lab);
    lab.manager([provider.expired_login()]);
    let ended = run_loop(&lab, &["--json"]).exits(1).json();
    assert_eq!((&ended["stopped"], &ended["sessions"]), (&json!("login"), &json!(1)), "{ended}");
}
