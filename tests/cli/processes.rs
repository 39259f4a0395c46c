//! How a project's command is run, and ended.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::rounds::DONE;
use crate::support::{MWA, Sandbox, run};

/// Starts a child that is deaf to TERM, in a process group of its own, as `timeout` makes one.
const OTHER_GROUP: &str = "set -m
bash -c 'trap \"\" TERM; echo $$ > ../new; mv ../new ../pid; exec sleep 300' &
until test -f ../pid; do sleep 0.01; done
";

/// A round whose work is done, and whose Verify Command is this script.
fn round_with(script: &str) -> Sandbox {
    let project = Sandbox::with_files();
    project.write("check.sh", script);
    project.write("../report", DONE);
    project.start("a.txt", "bash check.sh");
    project.write("a.txt", "new\n");
    project
}

fn lives(project: &Sandbox, pid_file: &str) -> bool {
    let state =
        run(&mut project.command("ps", &["-o", "state=", "-p", project.read(pid_file).trim()])).stdout;
    !state.trim().is_empty() && !state.contains('Z')
}

#[track_caller]
fn wait_until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_command_has_no_terminal_even_when_mwa_has_one() {
    let project = round_with("! stty -echo < /dev/tty && ! read -r answer < /dev/tty");
    let line = "stty < /dev/tty && mwa round finish --timeout 30 ../report";
    let in_terminal = "import pty, sys; pty.spawn(['bash', '-c', sys.argv[1]])";
    run(&mut project.command("python3", &["-c", in_terminal, line])).stdout_has("bash check.sh -> exit 0");
}

#[test]
fn the_limit_ends_other_process_groups_too() {
    let project = round_with(&format!("{OTHER_GROUP}wait"));
    project.mwa(&["round", "finish", "--timeout", "2", "../report"]).exits(1).stdout_has("timed out");
    assert!(!lives(&project, "../pid"));
}

#[test]
fn what_a_finished_command_left_in_another_group_ends() {
    let project = round_with(OTHER_GROUP);
    project.finish(DONE).exits(0);
    assert!(!lives(&project, "../pid"));
}

#[test]
fn the_command_ends_when_mwa_is_killed() {
    let project = round_with(&format!("echo $$ > ../script\n{OTHER_GROUP}sleep 300"));
    let mut command = project.command(MWA, &["round", "finish", "../report"]);
    let mut mwa = command.process_group(0).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| project.exists("../pid"));
    kill_process_group(Pid::from_child(&mwa), Signal::KILL).unwrap();
    mwa.wait().unwrap();
    wait_until(|| !lives(&project, "../script") && !lives(&project, "../pid"));
}

#[test]
fn a_daemon_that_holds_the_output_open_does_not_hold_up_the_verdict() {
    let daemon =
        "import subprocess; print(subprocess.Popen(['sleep', '300'], start_new_session=True, stdout=2).pid)";
    let project = round_with(&format!("python3 -c \"{daemon}\" > ../pid; echo last words; exit 3"));
    let round = project.verdict();
    let outlived_mwa = lives(&project, "../pid");
    kill_process(Pid::from_raw(project.read("../pid").trim().parse().unwrap()).unwrap(), Signal::KILL)
        .unwrap();
    assert!(outlived_mwa);
    assert_eq!(round["verify"][0]["exit"], 3);
    assert!(round.to_string().contains("last words"), "{round:#}");
}

#[test]
fn with_no_bash_the_command_does_not_run_in_another_shell() {
    let mut project = round_with("touch ../ran");
    project.sh(r#"mkdir ../bin; ln -s "$(command -v git)" "$(command -v sh)" ../bin"#);
    project.set_env("PATH", project.path("../bin"));
    project.finish(DONE).exits(2).stderr_has("bash is not on PATH");
}
