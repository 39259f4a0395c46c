//! Which passes the loop believes, and which failures of a recorded command are no regression.

use super::*;

fn pass(number: usize, command: &str) -> String {
    format!("mwa features pass {number} --verify '{command}' && git add -A && git commit -qm Pass")
}

#[test]
fn a_pass_with_no_change_counts_only_if_its_command_failed_at_the_start() {
    let (old, new) = (pass(2, "test -f README"), pass(3, "test -f f1"));
    let sandbox = project(3, &[&old.replace("pass 2", "pass 1"), "build 1", &old, &old, &new]);
    sandbox.write("README", "");
    sandbox.commit("Add a file");
    run_loop(&sandbox, &[])
        .exits(1)
        .stdout_has("Skipped feature 2")
        .stdout_has("already passed before the loop");
    assert_eq!((started(&sandbox), passing(&sandbox)), ("1 1 2 2 3".into(), vec![1, 3]));
    assert!(sandbox.read("../told-2").contains("write a test of this feature's own"));
}

#[test]
fn a_pass_whose_test_was_weakened_needs_that_test_again() {
    let test = r"mkdir -p tests; printf 'set -e\ngrep -q one f1\ngrep -q two f1\n' > tests/one.sh";
    let first = format!("{test}; echo one two > f1; {}", pass(1, "sh tests/one.sh"));
    let weaken = "sed -i /two/d tests/one.sh; echo one > f1; git add -A; build 3";
    let again = format!("touch other; {}", pass(1, "sh tests/one.sh"));
    let sandbox = project(3, &[&first, "build 2", weaken, &again, &first]);
    run_loop(&sandbox, &[])
        .exits(0)
        .stderr_has("feature 1 does not count: a later context weakened its test");
    assert_eq!(started(&sandbox), "1 2 3 1 1");
    assert!(sandbox.read("../told-4").contains("tests/one.sh:"));
}

#[test]
fn a_flaky_check_keeps_its_pass_and_is_named() {
    let flaky = format!("touch f1; {}; touch \"$T/flip\"", pass(1, "test -f f1 && ! rm \"$T/flip\""));
    let ended = result(&project(1, &[&flaky]), 0);
    assert_eq!((&ended["sessions"], &ended["flaky"][0]["feature"]), (&json!(1), &json!(1)));
}

#[test]
fn a_command_runs_again_with_the_harnesss_variables() {
    let script = format!("export MODE=test; touch f1; {}", pass(1, "test \"$MODE\" = test"));
    let ended = result(&project(1, &[&script]), 0);
    assert_eq!((&ended["sessions"], &ended["unchecked"]), (&json!(1), &json!([])));
}

#[test]
fn an_app_that_does_not_start_costs_no_pass() {
    let script = format!("touch f1 \"$T/up\"; {}; rm \"$T/up\"", pass(1, "test -f \"$T/up\""));
    let sandbox = project(1, &[&script]);
    sandbox.write_executable("init.sh", "#!/bin/sh\necho 'port in use'; exit 1\n");
    run_loop(&sandbox, &[])
        .exits(0)
        .stdout_has("init.sh ended with exit 1; see .git/mwa/loop/context-1.init.log");
    assert_eq!(sandbox.read(".git/mwa/loop/context-1.init.log"), "port in use\n");
}
