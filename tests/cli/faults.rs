//! Kills a command at each of its writes, and fails each of them, by strace's fault injection.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::support::{Entry, MWA, Outcome, Sandbox, run};

const TRACED: &str = "trace=/^(openat|write|rename.*|mkdir.*|unlink.*|rmdir|f?chmod.*|copy_file_range)$";
/// A kill, a full disk and a read-only folder.
const FAULTS: [&str; 3] = ["signal=KILL", "error=ENOSPC", "error=EROFS"];

/// Runs `args` once for every fault at every write, each time in a new sandbox. `check` gets the sandbox,
/// the tree before the command, and how the command ended.
fn at_each_write(prepare: fn() -> Sandbox, args: &[&str], check: impl Fn(&Sandbox, &Files, &Outcome)) {
    let strace = |sandbox: &Sandbox, options: &[&str]| {
        let log = tempfile::NamedTempFile::new().unwrap();
        let own = ["-o", log.path().to_str().unwrap(), "-e", TRACED];
        let outcome = run(&mut sandbox.command("strace", &[&own, options, &[MWA], args].concat()));
        (outcome, std::fs::read_to_string(log.path()).unwrap())
    };
    let (clean, log) = strace(&prepare(), &[]);
    clean.exits(0);

    let (mut counts, mut writes) = (BTreeMap::<&str, u32>::new(), Vec::new());
    for (name, arguments) in log.lines().filter_map(|line| line.split_once('(')) {
        let count = counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
        let only_reads = name == "openat" && !arguments.contains("O_CREAT");
        let only_prints = name == "write" && (arguments.starts_with("1,") || arguments.starts_with("2,"));
        if !only_reads && !only_prints && !arguments.contains("= -1 ") {
            writes.push((name, *count, arguments));
        }
    }
    assert!(writes.len() >= 4, "too few writes were seen:\n{log}");

    for ((name, count, arguments), fault) in
        writes.iter().flat_map(|write| FAULTS.map(|fault| (write, fault)))
    {
        println!("{fault} at {name}({arguments}");
        let sandbox = prepare();
        let before = files(&sandbox);
        let (outcome, log) = strace(&sandbox, &["-e", &format!("inject={name}:{fault}:when={count}")]);
        assert!(
            log.contains("INJECTED") || log.contains("killed by SIGKILL"),
            "nothing was injected:\n{log}"
        );
        assert!(matches!(outcome.code, None | Some(0 | 2)), "{outcome}");
        check(&sandbox, &before, &outcome);
    }
}

type Files = BTreeMap<PathBuf, Entry>;

/// Without folders, since a kill between making one and recording it leaves it behind, empty.
fn files(sandbox: &Sandbox) -> Files {
    sandbox.snapshot().into_iter().filter(|(_, entry)| *entry != Entry::Folder).collect()
}

fn with_the_users_files() -> Sandbox {
    let sandbox = Sandbox::without_git();
    sandbox.write_executable(sandbox.home.join(".claude/agents/worker.md"), "The user's own worker\n");
    sandbox.write("AGENTS.md", "# The user's notes\r\nKeep this");
    sandbox
}

fn survives_faults_in_install(harness: &str) {
    let install = ["install", harness, "--force"];
    at_each_write(with_the_users_files, &install, |sandbox, before, outcome| {
        assert!(outcome.code != Some(2) || files(sandbox) == *before, "a failed install changed something");
        sandbox.mwa(&install).exits(0);
        sandbox.mwa(&["install", harness, "--check"]).exits(0);
        sandbox.mwa(&["uninstall", harness]).exits(0);
        assert_eq!(files(sandbox), *before);
    });
}

#[test]
#[ignore = "needs strace: run scripts/test"]
fn install() {
    ["claude-code", "generic"].into_iter().for_each(survives_faults_in_install);
}

#[test]
#[ignore = "needs strace: run scripts/test"]
fn uninstall() {
    fn installed() -> Sandbox {
        let sandbox = with_the_users_files();
        sandbox.mwa(&["install", "claude-code", "--force"]).exits(0);
        sandbox.mwa(&["install", "generic"]).exits(0);
        sandbox
    }
    let original = files(&with_the_users_files());
    for harness in ["claude-code", "generic"] {
        at_each_write(installed, &["uninstall", harness], |sandbox, before, outcome| {
            assert!(
                outcome.code != Some(2) || files(sandbox) == *before,
                "a failed uninstall changed something"
            );
            sandbox.mwa(&["uninstall", "claude-code"]).exits(0);
            sandbox.mwa(&["uninstall", "generic"]).exits(0);
            assert_eq!(files(sandbox), original);
        });
    }
}

#[test]
#[ignore = "needs strace: run scripts/test"]
fn round_finish() {
    fn at_work() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write(".mwa/ledger.md", "- [ ] 1. the user's own item\n");
        sandbox.write("../report.md", "STATUS: DONE\nFiles changed: a.txt\nASSUMPTIONS:\n- it is text\n");
        sandbox
            .mwa_with_stdin(&["round", "start"], "Allowed Files: a.txt\nVerify Command: test -s a.txt")
            .exits(0);
        sandbox.write("a.txt", "work\n");
        sandbox
    }
    let finish = ["round", "finish", "../report.md"];
    at_each_write(at_work, &finish, |sandbox, _, outcome| {
        if outcome.code != Some(0) {
            // It may have been killed after its last write, and the round is then closed already.
            let again = sandbox.mwa(&finish);
            assert!(again.code == Some(0) || again.stderr.contains("no round is open"), "{again}");
        }
        let round = sandbox.mwa(&["round", "show", "--json"]).exits(0).json();
        assert!(round["verdict"] == "PASS" && round["changed"] == serde_json::json!(["a.txt"]), "{round}");
        let ledger = "- [ ] 1. the user's own item\n- [ ] 2. ASSUMPTION (round 1): it is text\n";
        assert_eq!(sandbox.read(".mwa/ledger.md"), ledger);
        let status = sandbox.git(&["status", "--porcelain", "-uall"]);
        assert_eq!(status, "?? .mwa/.gitattributes\n?? .mwa/ledger.md\n?? a.txt");
    });
}

#[test]
#[ignore = "needs strace: run scripts/test"]
fn features_pass() {
    const LIST: &str =
        "[\r\n\t{\"category\": \"a\", \"description\": \"It works\", \"steps\": [], \"passes\": false}\r\n]";
    fn with_a_list() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("feature_list.json", LIST);
        sandbox.commit("Add the list");
        sandbox
    }
    let pass = ["features", "pass", "1", "--verify", "test -s feature_list.json"];
    at_each_write(with_a_list, &pass, |sandbox, _, _| {
        // So the list is whole, and says `true` only with its evidence.
        sandbox.mwa(&["features", "check"]).exits(0);
        sandbox.mwa(&pass).exits(0);
        sandbox.mwa(&["features", "check"]).exits(0);
        assert_eq!(sandbox.read("feature_list.json"), LIST.replace("false", "true"));
        assert_eq!(
            sandbox.git(&["status", "--porcelain", "-uall"]),
            " M feature_list.json\n?? .mwa/.editorconfig\n?? .mwa/.gitattributes\n?? .mwa/evidence.json"
        );
    });
}
