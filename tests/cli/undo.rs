//! After the verdict: `undo`, `verify` and `accept`.

use crate::support::rounds::{CHECK, DONE, assert_verdict};
use crate::support::{Outcome, Sandbox, snapshot};

fn undo(project: &Sandbox, id: &str) -> Outcome {
    project.mwa(&["round", "undo", id, "--all"]).exits(0)
}

#[test]
fn undo_gives_back_the_tree_and_the_patch_gives_back_the_work() {
    for work in [
        "echo new >> a.txt; echo new >> draft",
        r"printf '\0\377\1' > a.txt; printf '\0\2' > image.png",
        "mkdir -p new/deep; echo 1 > new/deep/file",
        "rm -r src a.txt draft",
        "chmod +x a.txt; ln -s a.txt link; rm b.txt; ln -s a.txt b.txt",
        "rm -r src; echo file > src",
        "rm b.txt; mkdir b.txt; echo 1 > b.txt/inside",
        "mkdir many; touch many/{1..900}",
    ] {
        let project = Sandbox::with_files();
        project.sh("mkdir src; echo 1 > src/x; git add src; echo mine >> a.txt; echo mine > draft");
        let tree = || {
            let mut tree = snapshot(&project.project);
            tree.retain(|path, _| !path.starts_with(".mwa"));
            (tree, project.git(&["diff", "--cached"]))
        };
        let before = tree();
        project.round("a.txt", CHECK, work);
        let after = tree();
        undo(&project, "1").stdout_has("git apply .git/mwa/undone/round-1.patch");
        assert_eq!(tree(), before, "{work}");
        project.git(&["apply", ".git/mwa/undone/round-1.patch"]);
        assert_eq!(tree(), after, "{work}");
    }
}

#[test]
fn what_the_worker_staged_is_unstaged_and_what_the_user_staged_is_not() {
    for (mine, work) in [
        ("echo mine > b.txt; git add b.txt", "git mv a.txt c.txt"),
        ("", "git mv a.txt c.txt; echo new >> c.txt"),
        ("", "git rm -q a.txt"),
        ("git rm -q b.txt", "echo new > b.txt"),
        ("echo mine > a.txt; git add a.txt", "echo new > a.txt"),
    ] {
        let project = Sandbox::with_files();
        project.sh(mine);
        let before = project.git(&["status", "--short"]);
        project.round("a.txt, c.txt", CHECK, work);
        undo(&project, "1");
        assert_eq!(project.git(&["status", "--short"]), before, "{work}");
    }
}

#[test]
fn undo_covers_all_attempts_and_an_open_round_but_no_other_work() {
    let project = Sandbox::with_files();
    project.round("a.txt, c.txt", CHECK, "echo wrong > a.txt");
    project.write("b.txt", "the user's\n");
    project.start("a.txt, c.txt", CHECK);
    project.write("c.txt", "new\n");
    undo(&project, "1").stdout_has("Put back a.txt, c.txt.");
    assert_eq!(project.git(&["status", "--short"]), " M b.txt");
    assert_eq!(project.mwa(&["round", "list"]).stdout.matches("(undone)").count(), 2);
    project.start("a.txt, c.txt", CHECK).stdout_has("attempt 3");
}

#[test]
fn a_second_undo_takes_nothing_away() {
    let project = Sandbox::with_files();
    project.round("a.txt", CHECK, "echo wrong > a.txt");
    undo(&project, "1");
    project.round("a.txt", CHECK, "echo new > a.txt");
    undo(&project, "1").stdout_has("no changes to put back");
    assert_eq!(project.read("a.txt"), "new\n");
    for command in ["verify", "accept"] {
        project.mwa(&["round", command, "1"]).exits(2).stderr_has("was undone");
    }
}

#[test]
fn a_file_that_no_patch_holds_is_never_overwritten() {
    for (work, later, precious) in [
        ("rm b.txt", "mkdir b.txt; echo precious > b.txt/mine", "b.txt/mine"),
        ("rm -r src", "echo precious > src", "src"),
        ("echo new > draft", "echo draft > .gitignore; echo precious > draft", "draft"),
    ] {
        let project = Sandbox::with_files();
        project.sh("mkdir src; touch src/x draft");
        project.round("a.txt", CHECK, work);
        project.sh(later);
        let undone = project.mwa(&["round", "undo", "1", "--all", "--json"]).exits(1).json();
        assert_eq!(undone["kept"].as_array().unwrap().len(), 1, "{undone}");
        assert_eq!(project.read(precious), "precious\n");
    }
}

#[test]
fn content_that_git_has_pruned_still_comes_back() {
    let project = Sandbox::with_files();
    project.sh("echo staged > b.txt; git add b.txt");
    project.round("a.txt", CHECK, "echo new > a.txt; echo new > b.txt; git add b.txt; git gc -q --prune=now");
    undo(&project, "1");
    assert_eq!(["a.txt", "b.txt"].map(|file| project.read(file)), ["old\n", "staged\n"]);
}

#[test]
fn verify_judges_the_files_as_they_are_now() {
    let project = Sandbox::with_files();
    project.round("a.txt", CHECK, "echo new > a.txt; echo new > b.txt; git commit -qam Mine");
    let verify = || project.mwa(&["round", "verify", "--json"]);
    assert_verdict(&verify().exits(1).json(), "FAIL", &["a.txt", "b.txt"], &["b.txt"]);
    project.write("b.txt", "old\n");
    assert_verdict(&verify().exits(1).json(), "FAIL", &["a.txt"], &[]);
    project.git(&["reset", "-q", "HEAD~"]);
    assert_verdict(&verify().exits(0).json(), "PASS", &["a.txt"], &[]);
    project.write("a.txt", "broken\n");
    assert_eq!(verify().exits(1).json()["verify"][0]["exit"], 1);
    project.start("a.txt", CHECK).stdout_has("attempt 2");
}

#[test]
fn verify_leaves_an_open_round_open_and_points_past_an_earlier_attempt() {
    let project = Sandbox::with_files();
    project.round("a.txt", CHECK, "");
    project.start("a.txt", CHECK);
    project.mwa(&["round", "verify", "1"]).exits(2).stderr_has("`mwa round verify 2`");
    project.mwa(&["round", "verify", "2"]).exits(1).stdout_has("no verdict yet").stdout_has("-> exit 1");
    project.write("a.txt", "new\n");
    project.mwa(&["round", "verify"]).exits(0);
    project.finish(DONE).exits(0);
}

#[test]
fn accept_closes_the_task_and_keeps_the_verdict() {
    let project = Sandbox::with_files();
    project.round("a.txt", CHECK, "echo other > a.txt");
    project.mwa(&["round", "accept", "1"]).exits(0).stdout_has("may be committed");
    project.mwa(&["round", "show"]).stdout_has("mwa verdict: FAIL").stdout_has("a person overrode");
    project.start("a.txt", CHECK).stdout_has("attempt 1");
}

#[test]
fn undo_saves_what_a_filter_hides_and_keeps_a_file_private() {
    let project = Sandbox::with_files();
    project.sh("git config filter.strip.clean 'sed /^OUTPUT/d'; echo 'a.txt filter=strip' > .gitattributes");
    project.sh("echo 'OUTPUT of mine' >> a.txt; chmod 600 b.txt");
    project.round("a.txt, b.txt", CHECK, "echo new | tee -a a.txt >> b.txt");
    let work = project.read("a.txt");

    undo(&project, "1").stdout_has("byte for byte in .git/mwa/undone/round-1.files: a.txt\n");
    assert_eq!(project.read(".git/mwa/undone/round-1.files/a.txt"), work);
    assert_eq!(project.sh("ls -l b.txt | cut -c -10").stdout, "-rw-------\n");
}

#[test]
fn verify_does_not_pass_work_that_is_stashed() {
    let project = Sandbox::with_files();
    project.round("a.txt", "grep -q old a.txt", "echo broken > a.txt");
    project.git(&["stash", "-q"]);
    project.mwa(&["round", "verify"]).exits(2).stderr_has("none of the work of round 1 is in the tree");
    project.mwa(&["round", "show"]).stdout_has("mwa verdict: FAIL");
}

#[test]
fn a_change_between_attempts_is_named() {
    let project = Sandbox::with_files();
    project.round("a.txt", "grep -q new b.txt", "echo new > a.txt");
    project.write("b.txt", "new\n");
    let named = "not counted (changed outside this attempt): b.txt\n";
    project.mwa(&["round", "verify"]).exits(0).stdout_has(named);
    project.write("b.txt", "old\n");
    project.mwa(&["round", "verify"]).exits(1);
    project.write("b.txt", "new\n");
    project.start("a.txt", "grep -q new b.txt");
    project.finish(DONE).exits(0).stdout_has(named);
}

#[test]
fn what_the_managers_own_runs_wrote_may_be_written_again() {
    let project = Sandbox::with_files();
    let verify = "test -f stop || date +%N | tee .coverage > report.xml; grep -q new a.txt";
    project.sh("echo first > .coverage; touch stop");
    project.round("a.txt", verify, "echo bad > a.txt");
    project.sh("rm stop");
    project.mwa(&["round", "verify"]).exits(1);
    assert_verdict(&project.round("a.txt", verify, "echo new > a.txt"), "PASS", &["a.txt"], &[]);
}
