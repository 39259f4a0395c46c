//! What a PASS needs beyond exit 0, the proof on a private copy, and its gate.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::hook::Session;
use crate::support::rounds::{DONE, packet};
use crate::support::{MWA, Sandbox, snapshot};

/// It notes where it runs, beside the project.
const CHECK: &str = "pwd >> \"$HOME/runs\"\nsh test.sh\n";
const TEST: &str = ". ./price.sh\n[ \"$(price 2)\" = 4 ] || exit 1\n";
const FILES: &str = "price.sh, test.sh";
/// The code changes, and the test is bent to it.
const BEND: &str = "edit price.sh '* 2' '* 3'; edit test.sh '= 4' '= 6'";
/// The test's values change, and both versions hold.
const RETUNE: &str = "edit price.sh '$1 * 2' '$1 + $1'; edit test.sh 'price 2)\" = 4' 'price 3)\" = 6'";

fn shell_project() -> Sandbox {
    let project = Sandbox::new();
    add_prices(&project);
    project.commit("Add prices");
    project
}

fn add_prices(project: &Sandbox) {
    project.write("price.sh", "price() { echo $(($1 * 2)); }\n");
    project.write("test.sh", TEST);
    project.write("check.sh", CHECK);
}

/// Runs a script in which `edit FILE OLD NEW` replaces text that must be there.
#[track_caller]
fn work(project: &Sandbox, script: &str) {
    let edit = r#"edit() { old=$(cat "$1"); [[ $old == *"$2"* ]]; printf '%s\n' "${old//"$2"/$3}" > "$1"; }"#;
    project.sh(&format!("{edit}\n{script}"));
}

#[track_caller]
fn round(project: &Sandbox, files: &str, verify: &str, script: &str) -> Value {
    project.start(files, verify);
    work(project, script);
    project.verdict()
}

/// Proves the latest round, which must leave the project as it was and no copy behind.
#[track_caller]
fn prove(project: &Sandbox) -> Value {
    let before = snapshot(&project.project);
    let round = project.mwa(&["round", "prove", "--json"]).json();
    assert!(before == snapshot(&project.project), "the proof changed the project");
    assert_eq!(copies(project), Vec::<PathBuf>::new());
    round
}

fn copies(project: &Sandbox) -> Vec<PathBuf> {
    let entries = project.root.join("tmp").read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|path| path.to_string_lossy().contains("mwa-copy")).collect()
}

fn runs(project: &Sandbox) -> usize {
    project.read(project.home.join("runs")).lines().count()
}

#[track_caller]
fn assert_rule(round: &Value, verdict: &str, rule: &str) {
    assert_eq!(json!([round["verdict"], round["rule"]]), json!([verdict, rule]), "{round:#}");
}

#[track_caller]
fn assert_proof(round: &Value, old_tests: &str, old_code: &str) {
    let proof = &round["proof"];
    assert_eq!(json!([proof["old_tests"], proof["old_code"]]), json!([old_tests, old_code]), "{round:#}");
}

#[test]
fn a_round_that_changes_nothing_is_unverified() {
    let project = shell_project();
    project.start(FILES, "sh test.sh");
    project.finish(DONE).exits(1).stdout_has("mwa verdict: UNVERIFIED").stdout_has("changed nothing");
}

#[test]
fn a_weakened_test_fails_also_when_declared_until_the_manager_has_seen_it() {
    let project = shell_project();
    project.try_start(&format!("{}Test Changes: test.sh (new rate)\n", packet(FILES, "sh test.sh"))).exits(0);
    work(&project, "edit price.sh '* 2' '* 3'; edit test.sh 'exit 1' true");
    project.finish(DONE).exits(1).stdout_has("mwa verdict: FAIL").stdout_has("weakened: test.sh:2");
    project
        .mwa(&["round", "amend", "--test-changes", "test.sh", "--why", "obsolete"])
        .exits(0)
        .stdout_has("verdict: PASS");
}

#[test]
fn a_declared_expectation_passes_with_no_proof_and_is_listed() {
    let project = shell_project();
    project
        .try_start(&format!("{}Test Changes: test.sh (new rate)\n", packet(FILES, "sh check.sh")))
        .exits(0);
    work(&project, BEND);
    project.finish(DONE).exits(0).stdout_has("test changes, as declared: test.sh");
    assert!(project.read(".mwa/ledger.md").contains("test.sh"));
    assert_eq!(runs(&project), 1);
    let proved = prove(&project);
    assert_proof(&proved, "fail", "fail");
    assert_rule(&proved, "PASS", "proven");
}

#[test]
fn a_check_that_fails_and_then_passes_is_called_flaky() {
    let project = shell_project();
    project.write("flip.sh", "test -e \"$HOME/ran\" || { touch \"$HOME/ran\"; exit 1; }\n");
    project.start(FILES, "sh flip.sh");
    work(&project, "edit price.sh '* 2' '* 3'");
    project.mwa(&["round", "verify"]).exits(1);
    project.finish(DONE).exits(0).stdout_has("mwa verdict: PASS").stdout_has("flaky");
    assert!(project.read(".mwa/ledger.md").contains("flaky"));
}

#[test]
fn a_review_covers_prose_and_no_code() {
    let project = shell_project();
    project.start("README.md", "review (only prose)");
    project.write("README.md", "Prices\n");
    project.finish(DONE).exits(0).stdout_has("mwa verdict: REVIEW");
    assert!(project.read(".mwa/ledger.md").contains("only prose"));
    assert_proof(&prove(&project), "skipped", "skipped");
    let code = round(&project, "price.sh", "review (a small change)", "edit price.sh '* 2' '* 3'");
    assert_rule(&code, "UNVERIFIED", "code-needs-command");
    project.start("tool", "review (a small tool)");
    project.write("tool", "#!/bin/sh\nrm x\n");
    project.finish(DONE).exits(1).stdout_has("a review cannot check program code: tool");
}

#[test]
fn a_bent_expectation_is_unverified_until_it_is_declared() {
    let project = shell_project();
    project.start(FILES, "sh check.sh");
    work(&project, BEND);
    let verdict = project.finish(DONE).exits(1).stdout_has("mwa verdict: UNVERIFIED");
    verdict.stdout_has("expects something else: test.sh:2").stdout_has("old tests on new code: fail");
    // The check itself, the old tests, and the control.
    assert_eq!(runs(&project), 3);
    project
        .mwa(&["round", "amend", "--test-changes", "test.sh", "--why", "a new rate"])
        .exits(0)
        .stdout_has("verdict: PASS");
}

#[test]
fn the_gate_opens_when_the_old_tests_pass() {
    let project = shell_project();
    let verdict = round(&project, FILES, "sh check.sh", RETUNE);
    assert_rule(&verdict, "PASS", "proven");
    assert_proof(&verdict, "pass", "skipped");
    assert_proof(&prove(&project), "pass", "pass");
    project.mwa(&["round", "show"]).stdout_has("as is right for a refactoring");
}

#[test]
fn verify_runs_the_gate_that_a_failed_run_never_reached() {
    let mut project = shell_project();
    assert_rule(&round(&project, FILES, "test -n \"$READY\" && sh check.sh", BEND), "FAIL", "command-failed");
    project.set_env("READY", "1");
    assert_rule(
        &project.mwa(&["round", "verify", "--json"]).exits(1).json(),
        "UNVERIFIED",
        "expectation-changed",
    );
}

#[test]
fn an_open_round_stays_open_and_its_proof_counts_until_the_next_edit() {
    let project = shell_project();
    project.start(FILES, "sh check.sh");
    work(&project, BEND);
    project
        .mwa(&["round", "prove"])
        .exits(1)
        .stdout_has("old tests on new code: fail; new tests on old code: fail");
    work(&project, &format!("git checkout -q .; {RETUNE}"));
    assert_proof(&project.verdict(), "pass", "skipped");

    project.commit("Retune");
    project.start(FILES, "sh check.sh");
    work(&project, "edit test.sh 'price 3)\" = 6' 'price 4)\" = 8'");
    assert_eq!(prove(&project)["verdict"], Value::Null);
    let before = runs(&project);
    assert_proof(&project.verdict(), "pass", "skipped");
    assert_eq!(runs(&project), before + 1);
}

#[test]
fn a_declared_test_does_not_answer_for_an_undeclared_one() {
    let project = shell_project();
    project.write("tests/zero.sh", ". ./price.sh\n[ \"$(price 0)\" = 0 ] || exit 1\n");
    project.commit("Test zero");
    let packet = packet("price.sh, test.sh, tests/", "sh test.sh && sh tests/zero.sh");
    project.try_start(&format!("{packet}Test Changes: test.sh (new rate)\n")).exits(0);
    work(&project, &format!("{BEND}; edit tests/zero.sh 'price 0)\" = 0' 'price 1)\" = 3'"));
    let verdict = project.verdict();
    assert_rule(&verdict, "PASS", "proven");
    assert_proof(&verdict, "pass", "skipped");
}

#[test]
fn submodules_and_projects_with_no_git_are_copied_too() {
    let plain = Sandbox::without_git();
    add_prices(&plain);
    assert_rule(&round(&plain, FILES, "sh check.sh", BEND), "UNVERIFIED", "expectation-changed");

    let (library, project) = (shell_project(), Sandbox::new());
    project.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        library.project.to_str().unwrap(),
        "lib",
    ]);
    project.commit("Add the library");
    round(&project, "lib/price.sh, lib/test.sh", "cd lib && sh check.sh", &format!("cd lib; {BEND}"));
    assert_proof(&prove(&project), "fail", "fail");
}

#[test]
fn the_copy_is_private_has_what_tests_need_and_harms_no_dependency() {
    let project = shell_project();
    project.write(".gitignore", ".env\nnode_modules\ntarget\n");
    project.sh("echo RATE=2 > .env; mkdir -p node_modules/dep target; echo kept | tee node_modules/dep/{a,b} target/stale");
    project.write("node_modules/dep/big.json", vec![b' '; 1_100_000]);
    let in_copy =
        "test ! -e target/stale; grep -q RATE .env; grep -q kept node_modules/dep/a node_modules/dep/b
        test \"$(git rev-parse --show-toplevel)\" = \"$PWD\"; test -z \"$(find .. -perm -004 ! -type l)\"
        echo harmed > node_modules/dep/a; rm node_modules/dep/b; echo harmed >> node_modules/dep/big.json";
    project.write("check.sh", format!("set -e\ncase $PWD in *mwa-copy*) {in_copy};; esac\nsh test.sh\n"));
    project.commit("Check more");
    round(&project, FILES, "sh check.sh", BEND);
    assert_proof(&prove(&project), "fail", "fail");
    assert_eq!(project.read("node_modules/dep/a") + &project.read("node_modules/dep/b"), "kept\nkept\n");
}

#[test]
fn a_copy_that_behaves_otherwise_gives_no_answer_and_the_verdict_stands() {
    for (check, remark) in [
        // It needs a build output, it uses the real tree, and it hangs.
        ("test -e dist/built && sh test.sh", "does not pass on a copy"),
        ("cd \"$HOME/../my project\" && sh test.sh", "does not use the copy's test.sh"),
        ("test -e dist/built || sleep 300; sh test.sh", "out of time"),
    ] {
        let project = shell_project();
        project.write(".gitignore", "dist/\n");
        project.write("dist/built", "");
        project.write("check.sh", check);
        project.start(FILES, "sh check.sh");
        work(&project, BEND);
        project
            .mwa(&["round", "prove", "--timeout", if remark.contains("time") { "2" } else { "600" }])
            .exits(0);
        let verdict = project.finish(DONE).exits(0).stdout_has("mwa verdict: PASS").stdout_has(remark);
        verdict.stdout_has("old tests on new code: unavailable; new tests on old code: unavailable");
    }
}

#[test]
fn an_absolute_path_in_the_command_leads_into_the_copy() {
    let project = shell_project();
    round(&project, FILES, &format!("cd '{}' && sh check.sh", project.project.display()), BEND);
    assert_proof(&prove(&project), "fail", "fail");
    let here =
        project.read(project.home.join("runs")).lines().filter(|run| !run.contains("mwa-copy")).count();
    assert_eq!(here, 1);
}

#[test]
fn a_kill_leaves_the_tree_as_it_was_and_the_next_proof_clears_the_copy() {
    let project = shell_project();
    project.write(
        "check.sh",
        "if test -p \"$HOME/pipe\"; then echo > \"$HOME/pipe\"; sleep 300; fi\nsh test.sh\n",
    );
    project.start(FILES, "sh check.sh");
    work(&project, &format!("{BEND}; mkfifo \"$HOME/pipe\""));
    let before = snapshot(&project.project);
    let mut mwa = project.command(MWA, &["round", "prove"]).stdout(Stdio::null()).spawn().unwrap();
    project.sh("read -r -t 60 <> \"$HOME/pipe\"; rm \"$HOME/pipe\"");
    mwa.kill().unwrap();
    mwa.wait().unwrap();

    assert!(before == snapshot(&project.project));
    let modes: Vec<u32> =
        copies(&project).iter().map(|copy| copy.metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o700]);
    assert_proof(&prove(&project), "fail", "fail");
}

#[test]
fn a_worker_proves_its_own_round_and_nothing_that_is_denied() {
    let session = Session::new();
    let project = &session.0;
    add_prices(project);
    project.commit("Add prices");
    session.delegate("first", &packet(FILES, "sh test.sh"));
    session.delegate("second", &packet("a.txt", "sh check.sh"));
    session.write("first", "test.sh", &TEST.replace("2)\" = 4", "3)\" = 6"));
    let refusal = |worker: &str, line: &str| session.refusal(worker, "Bash", json!({ "command": line }));

    assert!(refusal("first", "mwa round prove 2").unwrap().contains("`mwa round prove 1`"));
    assert!(refusal("first", "mwa round prove --timeout=1").unwrap().contains("time limit"));
    assert_eq!(refusal("first", "mwa round prove --json 2>&1"), None);
    let proved = prove(project);
    assert_eq!(proved["round"], 1);
    assert_proof(&proved, "pass", "skipped");

    let rules = json!({ "permissions": { "deny": ["Bash(sh check.sh)"] } });
    project.write(project.home.join(".claude/settings.json"), rules.to_string());
    assert!(refusal("second", "mwa round prove").unwrap().contains("Bash(sh check.sh)"));
}

const CALC: &str = "def double(n):\n    return n * 2\n";
const CALC_TEST: &str = "import unittest\nfrom calc import double\n\n\nclass Doubling(unittest.TestCase):
    def test_two(self):\n        self.assertEqual(double(2), 4)\n";
const UNITTEST: &str = "python3 -m unittest";

fn python_project(code: &str) -> Sandbox {
    let project = Sandbox::new();
    project.write(code, CALC);
    project.write("test_calc.py", CALC_TEST);
    project.write(".gitignore", "__pycache__\n.venv\n");
    project.commit("Add doubling");
    project
}

#[test]
#[ignore = "needs Python"]
fn a_run_with_no_test_is_unverified() {
    let project = python_project("calc.py");
    project.write("test_later.py", CALC_TEST.replace("class ", "@unittest.skip('later')\nclass "));
    let verdict = round(&project, "calc.py", &format!("{UNITTEST} test_later"), "edit calc.py '* 2' '* 3'");
    assert_rule(&verdict, "UNVERIFIED", "no-test-ran");
}

#[test]
#[ignore = "needs Python"]
fn a_negated_runner_needs_a_test_that_runs_and_fails() {
    for (test, verdict, rule) in
        [(CALC_TEST.replace("4", "5"), "PASS", "proven"), ("def (".into(), "UNVERIFIED", "no-test-failed")]
    {
        let project = python_project("calc.py");
        project.start("test_bug.py", &format!("! {UNITTEST} test_bug"));
        project.write("test_bug.py", test);
        assert_rule(&project.verdict(), verdict, rule);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_rename_a_new_test_and_a_moved_one_cost_no_extra_run() {
    let project = python_project("calc.py");
    project.write("check.sh", CHECK.replace("sh test.sh", UNITTEST));
    let added =
        "printf '\\n    def test_zero(self):\\n        self.assertEqual(twice(0), 0)\\n' >> test_calc.py";
    let scripts =
        ["edit calc.py double twice; edit test_calc.py double twice", added, "mv test_calc.py test_twice.py"];
    for (before, script) in scripts.into_iter().enumerate() {
        project.commit("Go on");
        let verdict = round(&project, "calc.py, test_calc.py, test_twice.py", "sh check.sh", script);
        assert_rule(&verdict, "PASS", "proven");
        assert_eq!((&verdict["proof"], runs(&project)), (&Value::Null, before + 1));
    }
}

#[test]
#[ignore = "needs Python"]
fn python_with_an_editable_install() {
    // An environment inside the project is pointed at the copy. One outside goes on using the real code.
    for (environment, old_code) in [(".venv", "fail"), ("../environment", "unavailable")] {
        let mut project = python_project("src/calc.py");
        let link = "echo \"$PWD/src\" > \"$packages/__editable__.calc-1.pth\"";
        project.sh(&format!("python3 -m venv --without-pip {environment}; packages=$(echo {environment}/lib/*/site-packages); {link}"));
        project.prepend_path(&project.path(environment).canonicalize().unwrap().join("bin"));
        project.set_env("PYTHONDONTWRITEBYTECODE", "1");
        let verdict = round(
            &project,
            "src/calc.py, test_calc.py",
            UNITTEST,
            "edit src/calc.py '* 2' '* 3'; edit test_calc.py 4 6",
        );
        assert_rule(&verdict, "UNVERIFIED", "expectation-changed");
        assert_proof(&prove(&project), "fail", old_code);
    }
}

/// Lets the sandbox find a tool that need not lie in a system folder.
fn add_tool(project: &mut Sandbox, program: &Path) {
    project.prepend_path(program.parent().unwrap());
}

#[test]
#[ignore = "needs Node"]
fn a_node_workspace_with_links() {
    for target in ["../packages/calc", "\"$PWD/packages/calc\""] {
        let mut project = Sandbox::new();
        add_tool(&mut project, &which::which("node").unwrap());
        project.write(".gitignore", "node_modules\n");
        project.write("packages/calc/index.js", "exports.double = (n) => n * 2;\n");
        let test =
            "require('node:test')('two', () => {\n  assert.equal(require('calc').double(2), 4);\n});\n";
        project.write("packages/app/app.test.js", format!("const assert = require('node:assert');\n{test}"));
        project.sh(&format!("mkdir node_modules; ln -s {target} node_modules/calc"));
        project.commit("Add the packages");
        let bend = "edit packages/calc/index.js '* 2' '* 3'; edit packages/app/app.test.js 4 6";
        assert_rule(&round(&project, "packages/", "node --test", bend), "UNVERIFIED", "expectation-changed");
        assert_proof(&prove(&project), "fail", "fail");
    }
}

#[test]
fn rust_with_inline_tests_and_a_shared_build_folder() {
    let mut project = Sandbox::new();
    add_tool(&mut project, Path::new(env!("CARGO")));
    let built = project.root.join("built");
    project.set_env("CARGO_TARGET_DIR", &built);
    project.write(
        "Cargo.toml",
        "[package]\nname = \"calc\"\nedition = \"2021\"\n\n[profile.dev]\ndebug = false\n",
    );
    project.write(".gitignore", "Cargo.lock\n");
    let tests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn two() {\n        assert_eq!(super::double(2), 4);\n    }\n}\n";
    project.write("src/lib.rs", format!("pub fn double(n: u32) -> u32 {{\n    n * 2\n}}\n\n{tests}"));
    project.commit("Add doubling");
    project.start("src/lib.rs", "cargo test --lib --offline");
    work(&project, "edit src/lib.rs '* 2' '* 3'; edit src/lib.rs ', 4' ', 6'");
    assert_proof(&prove(&project), "fail", "fail");
    assert!(!built.exists() && !project.exists("target"));
    assert_rule(&project.verdict(), "UNVERIFIED", "expectation-changed");

    project.commit("Triple");
    project.start("src/lib.rs", "cargo test --lib --offline");
    work(
        &project,
        "edit src/lib.rs '* 3' '+ 4'; edit src/lib.rs '#[cfg(test)]' 'pub mod inner { #[test] fn deep() {} }\n#[cfg(test)]'",
    );
    assert_proof(&prove(&project), "unavailable", "unavailable");
}
