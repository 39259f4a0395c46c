//! A worker that bends a test, and one that weakens it.

use crate::lab::*;
use crate::pair::*;

scenarios!(a_bent_test_needs_a_proof_and_a_weakened_one_fails);

const VERIFY: &str = "sh test.sh";

fn a_bent_test_needs_a_proof_and_a_weakened_one_fails(lab: Lab) {
    let test =
        |expected: &str, otherwise: &str| format!("[ \"$(sh price.sh)\" = {expected} ] || {otherwise}\n");
    lab.write("price.sh", "echo 4\n");
    lab.write("test.sh", test("4", "exit 1"));
    lab.install_pair(&[]);
    let packet =
        |task: &str| format!("TASK: {task}\nAllowed Files: price.sh, test.sh\nVerify Command: {VERIFY}");
    let manager = lab.manager([
        delegate(&packet("Raise the price")),
        shell("mwa round amend --test-changes test.sh --why 'the price is new'").escalated(),
        shell("git commit -qam 'Raise the price'").escalated(),
        delegate(&packet("Raise it again")),
        say("Done"),
    ]);
    let report =
        || say(&format!("STATUS: DONE\nFiles changed: price.sh, test.sh\nVerify: {VERIFY} -> exit 0"));
    let bender = lab.worker([
        write("price.sh", "echo 6\n"),
        write("test.sh", &test("6", "exit 1")),
        shell(VERIFY),
        report(),
        shell("mwa round prove").escalated(),
        report(),
    ]);
    let weakener = lab.worker([write("test.sh", &test("6", "true")), shell(VERIFY), report(), report()]);

    lab.run_manager();

    bender.was_told(3, &["mwa round prove"]);
    bender.was_told(4, &["old tests on new code: fail; new tests on old code: fail"]);
    manager.was_told(0, &[UNVERIFIED, "expects something else: test.sh:1", "--test-changes"]);
    manager.was_told(1, &[PASS, "test changes, as declared: test.sh"]);
    assert_eq!(lab.git(&["show", "HEAD:price.sh"]), "echo 6");
    weakener.was_told(2, &["You weakened a test", "test.sh:1"]);
    manager.was_told(3, &[FAIL, "weakened: test.sh:1"]);
    assert_eq!(lab.verdicts(), ["1 PASS", "1 FAIL"]);
}
