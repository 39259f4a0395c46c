//! What is particular to OpenCode: its two versions, and the set-up that a person already has there.

use std::fs;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::lab::*;
use crate::pair::*;
use crate::support::{MWA, Sandbox, run};

scenarios!(
    [opencode]:
    the_manager_keeps_its_tools_and_the_worker_gets_none,
    a_role_has_only_the_tools_that_it_is_granted,
    the_terminal_starts_the_manager,
    a_continued_session_stays_guarded,
    a_denied_command_does_not_run_by_way_of_mwa,
    a_teammate_works_in_a_package_with_their_own_models,
    two_pairs_with_other_names_are_both_guarded,
    a_teammate_without_mwa_is_told_how_to_get_it,
);
scenarios!([opencode1]: a_typed_command_runs_under_the_managers_rules, a_worker_sent_to_the_background_goes_on);
scenarios!([opencode2]: a_released_install_guards_nothing_until_it_is_updated, an_unknown_effort_is_a_fault);

const STOCK_PROMPTS: [&str; 2] = ["You are opencode", "You are an AI agent running in OpenCode"];

fn add_skill(lab: &Lab) -> Step {
    let skill = "---\nname: greet\ndescription: Says how to greet.\n---\nAlways say ahoy.\n";
    lab.write(lab.home.join(".config/opencode/skills/greet/SKILL.md"), skill);
    tool("skill", json!({ if lab.is_opencode2 { "id" } else { "name" }: "greet" }))
}

/// Sources with one manager, and these workers, each with more lines for its front matter.
fn write_roles(lab: &Lab, manager: &str, workers: &[(&str, &str)]) {
    let write = |name: &str, keys: &str| {
        lab.write(
            format!(".mwa/roles/{name}.md"),
            format!("---\ndescription: Ours\n{keys}\n---\nYou are {name}.\n"),
        );
    };
    let names: Vec<_> = workers.iter().map(|(name, _)| *name).collect();
    write(manager, &format!("kind: manager\ndelegates_to: [{}]", names.join(", ")));
    workers.iter().for_each(|(name, keys)| write(name, &format!("kind: worker\n{keys}")));
    lab.write(".mwa/mwa.toml", "");
}

fn the_manager_keeps_its_tools_and_the_worker_gets_none(mut lab: Lab) {
    lab.set_env("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "1");
    lab.add_mcp_server();
    let skill = add_skill(&lab);
    lab.write("AGENTS.md", "Indent with tabs.\n");
    lab.mwa(&["install", "generic"]).exits(0);
    lab.install_pair(&[]);
    let overwrite = mcp("write_file", json!({"path": "b.txt", "content": "new\n"}));
    let manager = lab.manager([
        skill.clone(),
        mcp("lookup", json!({})),
        overwrite.clone(),
        delegate(PACKET).with(json!({"background": true})),
        say("Done"),
    ]);
    let strays = [
        skill,
        mcp("lookup", json!({})),
        overwrite,
        tool("execute", json!({"code": "return await tools.lab.lookup({})"})),
        tool("opencode_worktree_remove", json!({"directory": "."})),
    ];
    let worker = lab.worker(strays.into_iter().chain(attempt("good")));

    lab.mwa(&["run", "opencode", "--headless", "Go"]).exits(0);

    manager.was_told(0, &["Always say ahoy"]);
    manager.was_told(1, &[MCP_ANSWER]);
    manager.was_told(2, &[REFUSED]);
    manager.was_told(3, &[PASS]);
    assert!(!worker.heard().contains("Always say ahoy") && !worker.heard().contains(MCP_ANSWER));
    let tools = worker.first().tools;
    assert!(
        !tools.iter().any(|tool| tool.contains('_') || tool == "execute" || tool == "question"),
        "{tools:?}"
    );
    assert_eq!(lab.read("b.txt"), "old\n");
    for request in manager.requests() {
        assert!(request.system.contains(STOCK_PROMPTS[usize::from(lab.is_opencode2)]), "{}", request.system);
        assert_eq!(request.system.matches("You are the project manager").count(), 1);
    }
    for system in [manager.first().system, worker.first().system] {
        assert!(system.contains("Indent with tabs") && !system.contains("mwa:begin"), "{system}");
    }
}

fn a_role_has_only_the_tools_that_it_is_granted(lab: Lab) {
    lab.add_mcp_server();
    let skill = add_skill(&lab);
    write_roles(&lab, "project-manager", &[("worker", ""), ("reviewer", "read_only: true")]);
    lab.write(".mwa/mwa.toml", "opencode.roles.worker.tools = ['lab_*', 'skill']\n");
    lab.install_pair(&["--project"]);
    let manager =
        lab.manager([delegate(PACKET), delegate_to("reviewer", "QUESTION: Is a.txt good?"), say("Done")]);
    let write = |path| mcp("write_file", json!({"path": path, "content": "good\n"}));
    let worker =
        lab.worker([skill, mcp("lookup", json!({})), write("b.txt"), write("a.txt"), check(), say(REPORT)]);
    let reviewer = lab.worker([say("Yes: a.txt:1")]);

    lab.run_manager();

    worker.was_told(0, &["Always say ahoy"]);
    worker.was_told(1, &[MCP_ANSWER]);
    worker.was_told(2, &[REFUSED, "b.txt"]);
    manager.was_told(0, &[PASS]);
    let reviewer = reviewer.first();
    assert!(
        reviewer.offers("grep") && !["edit", "write", "lab_lookup"].iter().any(|tool| reviewer.offers(tool))
    );
}

fn the_terminal_starts_the_manager(mut lab: Lab) {
    lab.set_env("TERM", "xterm-256color");
    lab.set_env("OPENCODE_CONFIG_CONTENT", r#"{"permission": {"webfetch": "deny"}}"#);
    lab.install_pair(&[]);
    let (reached, is_reached) = mpsc::channel();
    let end = computed(move |request| {
        reached.send(request.clone()).unwrap();
        say("Done")
    });
    lab.manager([shell("echo new > b.txt"), end]);
    // `script` gives it a terminal, on which nobody types.
    let start = "mkfifo \"$TMPDIR/keys\" && exec script -qec 'stty cols 100 rows 30; exec mwa run opencode Go' /dev/null <>\"$TMPDIR/keys\"";
    let _running = lab.start("sh", &["-c", start]);

    let request = is_reached.recv_timeout(Duration::from_secs(300)).unwrap();

    assert!(request.is_for(lab.strong) && request.system.contains("You are the project manager"));
    assert!(request.offers("question") && !request.offers("webfetch"), "{:?}", request.tools);
    assert!(request.news.concat().contains(REFUSED));
}

fn a_continued_session_stays_guarded(lab: Lab) {
    lab.install_pair(&[]);
    let commit = || shell("git commit -am Mine");
    let manager = lab.manager([
        delegate(PACKET),
        say("It failed"),
        commit(),
        say("I cannot"),
        write("b.txt", "new\n"),
        commit(),
        shell("git log -1"),
        say("Nor can I"),
    ]);
    lab.worker(attempt("bad"));

    lab.run_manager();
    lab.run_harness(&["--continue"]).exits(0);
    assert!(manager.requests().iter().all(|request| request.system.contains("You are the project manager")));
    lab.run_harness(&["--continue", "--agent", "build"]).exits(0);

    manager.was_told(2, &[REFUSED, "a.txt"]);
    manager.was_told(4, &[REFUSED, "start a new session"]);
    manager.was_told(5, &[REFUSED, "Only the manager commits"]);
    manager.was_told(6, &["Add the project"]);
    assert_eq!(lab.read("b.txt"), "old\n");
}

fn a_typed_command_runs_under_the_managers_rules(lab: Lab) {
    lab.install_pair(&[]);
    lab.manager([say("It was reviewed")]);
    let steps = [
        shell("git log -1"),
        shell("echo new > b.txt"),
        shell("git commit --allow-empty -m Mine"),
        say("Fine"),
    ];
    let review = lab.worker(steps);

    lab.run_harness(&["--agent", "project-manager", "--command", "review"])
        .exits(0)
        .stdout_has("It was reviewed");

    review.was_told(0, &["Add the project"]);
    [1, 2].into_iter().for_each(|step| review.was_told(step, &[REFUSED]));
    assert_eq!(lab.git(&["log", "-1", "--format=%s"]), "Add the project");
}

fn a_worker_sent_to_the_background_goes_on(mut lab: Lab) {
    lab.set_env("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "1");
    lab.install_pair(&[]);
    // Stands for the user's key press, at the worker's first read.
    let key_press = r#"export const KeyPress = async ({ client }) => ({
      "tool.execute.before": async ({ tool, sessionID: id }) => {
        const parent = (await client.session.get({ path: { id } })).data.parentID;
        if (tool === "read") await client._client.post({ url: `/experimental/session/${parent}/background` });
      },
    });"#;
    lab.write(lab.home.join(".config/opencode/plugins/key-press.js"), key_press);
    // A headless run ends with the manager's turn, so the manager keeps busy until the verdict comes.
    let busy =
        computed(|request| if request.news.concat().contains(PASS) { say("Done") } else { shell("sleep 1") });
    let manager = lab.manager([delegate(PACKET)].into_iter().chain(vec![busy; 100]));
    lab.worker([read("a.txt")].into_iter().chain(attempt("good")));

    lab.run_manager();

    manager.was_told(0, &["state=\"running\""]);
    assert_eq!(manager.requests().pop().unwrap().heard.concat().matches(PASS).count(), 1);
    assert_eq!(lab.verdicts(), ["1 PASS"]);
}

fn a_denied_command_does_not_run_by_way_of_mwa(lab: Lab) {
    let remote = lab.root.join("remote.git");
    let remote = remote.to_str().unwrap();
    lab.git(&["init", "-q", "--bare", remote]);
    lab.git(&["remote", "add", "origin", remote]);
    lab.git(&["config", "push.default", "current"]);
    lab.write("opencode.json", r#"{"permission": {"bash": {"git push *": "deny"}}}"#);
    let feature = json!([{"description": "It is shipped", "steps": ["Check it"]}]);
    lab.mwa_with_stdin(&["features", "add"], feature.to_string()).exits(0);
    lab.install_pair(&[]);
    let manager = lab.manager([shell("mwa features pass 1 --verify 'git push'"), say("Done")]);

    lab.mwa(&["run", "opencode", "--headless", "--unattended", "Go"]).exits(0);

    manager.was_told(0, &[REFUSED, "git push"]);
    assert_eq!(lab.git(&["ls-remote", "origin"]), "");
}

fn a_teammate_works_in_a_package_with_their_own_models(lab: Lab) {
    lab.write("packages/url/own.txt", "old\n");
    lab.write(".mwa/mwa.toml", "");
    lab.install_pair(&["--project"]);
    let own = "[opencode]\nmanager_model = 'lab/middle'\nmanager_effort = 'low'\n\
               worker_model = 'lab/gpt-5-mini'\nworker_effort = 'medium'\n";
    lab.write(".mwa/mwa.local.toml", own);
    let check = "sh ../../check.sh ../../a.txt";
    let packet =
        format!("TASK: Make both good\nAllowed Files: own.txt, ../../a.txt\nVerify Command: {check}");
    let manager = lab.manager([delegate(&packet), say("Done")]);
    let report = format!("STATUS: DONE\nFiles changed: own.txt, ../../a.txt\nVerify: {check} -> exit 0");
    let edits = ["own.txt", "../../a.txt"].map(|file| edit(file, "old", "good"));
    let worker = lab.worker([read("a.txt")].into_iter().chain(edits).chain([shell(check), say(&report)]));
    let mut command = lab.command(MWA, &["run", "opencode", "--headless", "Go"]);
    command.current_dir(lab.path("packages/url"));
    lab.finish(Running::start(command)).exits(0);

    // The guard gives the worker its model also where mwa did not start the manager.
    lab.manager([delegate(&PACKET.replace("a.txt", "b.txt")), say("Done")]);
    let second = lab.worker([say("STATUS: BLOCKED\nThat is all")]);
    lab.run_manager();

    worker.was_told(0, &["old"]);
    manager.was_told(0, &[PASS]);
    assert_eq!(lab.git(&["diff", "--name-only", "--", ".", ":!.mwa"]), "a.txt\npackages/url/own.txt");
    for (thread, model, effort) in
        [(&manager, "middle", "low"), (&worker, "gpt-5-mini", "medium"), (&second, "gpt-5-mini", "medium")]
    {
        for request in thread.requests() {
            assert_eq!((request.model.as_str(), request.effort.as_deref()), (model, Some(effort)));
        }
    }
    assert!(!manager.after(0).contains("differs:"));
}

fn two_pairs_with_other_names_are_both_guarded(lab: Lab) {
    lab.install_pair(&[]);
    write_roles(&lab, "lead", &[("worker", ""), ("hand", "")]);
    lab.install_pair(&["--project"]);
    // A project's plugin calls `mwa` by name, and so this logs its events, and not those of the user's.
    let log = lab.root.join("events");
    let logger = format!("#!/bin/sh\ntee -a '{}' | '{MWA}' \"$@\"\n", log.display());
    lab.write_executable(lab.root.join("bin/mwa"), &logger);
    let search = || tool("grep", json!({"pattern": "old", "path": "a.txt"}));
    let lead =
        lab.manager([read("a.txt"), search(), delegate_to("hand", PACKET), shell("git status"), say("Done")]);
    lab.worker([read("a.txt")].into_iter().chain(attempt("good")));
    let manager = lab.manager([
        shell("echo new > b.txt"),
        say("Done"),
        shell("git commit --allow-empty -m Mine"),
        say("Done"),
    ]);

    lab.run_harness(&["--agent", "lead"]).exits(0);
    lab.run_manager();
    lab.run_harness(&["--continue", "--agent", "build"]).exits(0);

    assert_eq!(lead.after(2).matches(PASS).count(), 1);
    [0, 2].into_iter().for_each(|step| manager.was_told(step, &[REFUSED]));
    let log = lab.read(log);
    let events = serde_json::Deserializer::from_str(&log).into_iter::<Value>().map(Result::unwrap);
    let line = |event: Value| {
        let [agent, kind, tool] =
            ["agent", "event", "tool"].map(|key| event[key].as_str().unwrap_or_default());
        let output = if event["output"].is_null() { "" } else { " with output" };
        format!("{agent} {kind} {tool}{output}").replace("subagent", "task").replace("shell", "bash")
    };
    let expected = [
        "lead message ",
        "lead before task",
        "hand message ",
        "hand before write",
        "hand after write",
        "hand before bash",
        "hand after bash with output",
        "lead after task with output",
        "lead before bash",
        "lead after bash",
    ];
    assert_eq!(events.map(line).collect::<Vec<_>>(), expected);
}

fn a_teammate_without_mwa_is_told_how_to_get_it(mut lab: Lab) {
    lab.install_pair(&["--project"]);
    let mut folders: Vec<_> = std::env::split_paths(&lab.env["PATH"]).collect();
    folders.retain(|folder| !folder.join("mwa").exists());
    lab.set_env("PATH", std::env::join_paths(folders).unwrap());
    let plain = lab.manager([write("b.txt", "plain\n"), delegate(PACKET), say("Done")]);
    let worker = lab.worker([write("a.txt", "good\n"), say("I cannot")]);

    lab.run_plain();

    assert!(!plain.heard().contains("guard cannot run"));
    worker.was_told(0, &["mwa is missing", "cargo install"]);
    assert_eq!([lab.read("a.txt"), lab.read("b.txt")], ["old\n", "plain\n"]);
}

fn a_released_install_guards_nothing_until_it_is_updated(lab: Lab) {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/formats-1/project/.opencode");
    run(&mut lab.command("cp", &["-R", released.to_str().unwrap(), "."])).exits(0);
    let fault = "this install guards nothing; run `mwa install opencode --project";

    lab.mwa(&["run", "opencode", "--headless", "Go"]).exits(1).stderr_has(fault).stderr_has("Not started");
    let doctor = lab.mwa(&["doctor", "opencode"]).exits(1).stdout_has("this install guards nothing");
    assert!(!doctor.stdout.contains("Enforced"), "{doctor}");

    lab.install_pair(&["--project"]);
    let manager = lab.manager([shell("echo new > b.txt"), say("Done")]);
    lab.mwa(&["run", "opencode", "--headless", "Go"]).exits(0);
    manager.was_told(0, &[REFUSED]);
}

fn an_unknown_effort_is_a_fault(lab: Lab) {
    lab.install_pair(&["--worker-effort", "utmost"]);
    lab.mwa(&["doctor"])
        .exits(1)
        .stdout_has("no variant `utmost`, so `worker` fails")
        .stdout_has("low, medium, high");
}

#[test]
fn a_version_that_mwa_cannot_guard_is_not_started() {
    let mut sandbox = Sandbox::new();
    let bin = sandbox.root.join("bin");
    sandbox.write_executable(bin.join("opencode"), "#!/bin/sh\necho \"$1\" >> asked; echo opencode v3.0.1\n");
    sandbox.prepend_path(&bin);
    sandbox.mwa(&["install", "opencode"]).exits(0);

    sandbox.mwa(&["doctor"]).exits(1).stdout_has("cannot guard OpenCode 3");
    sandbox.mwa(&["run", "opencode"]).exits(1).stderr_has("cannot guard OpenCode 3");

    assert!(fs::read_to_string(sandbox.path("asked")).unwrap().lines().all(|line| line == "--version"));
}
