//! The person's own set-up on Claude Code and Codex: what the manager keeps of it, and what still holds.

use serde_json::json;

use crate::lab::*;
use crate::pair::*;
use crate::support::{MWA, Outcome};

scenarios!(
    [claude_code, codex]:
    the_manager_keeps_its_tools_and_the_worker_has_none,
    a_teammate_works_from_a_package,
    deny_rules_hold_by_way_of_mwa,
);
scenarios!([claude_code]: a_session_that_wanders, an_interrupted_worker_gets_its_verdict);
scenarios!([codex]: a_compacted_worker_gets_its_packet_again);

const OWN_TEXT: &str = "Answer in the user's own style";

/// Claude Code asks before an MCP tool or a skill, and a headless run cannot answer.
#[track_caller]
fn run_in(lab: &Lab, folder: &str, flags: &[&str]) -> Outcome {
    let allowed: &[&str] = if lab.name == "codex" { &[] } else { &["--allowedTools=mcp__lab,Skill"] };
    let args = [&["run", lab.name, "Go", "--headless", "--unattended", "--"], allowed, flags].concat();
    lab.finish(Running::start(in_folder(lab, folder, &args))).exits(0)
}

fn in_folder(lab: &Lab, folder: &str, args: &[&str]) -> std::process::Command {
    let mut command = lab.command(MWA, args);
    command.current_dir(lab.path(folder));
    command
}

fn add_skill(lab: &Lab, front_matter: &str) {
    let folder = lab.home.join(if lab.name == "codex" { ".agents" } else { ".claude" });
    let text =
        format!("---\nname: tidy\ndescription: Tidies the lab\n{front_matter}---\nSweep the floor first.\n");
    lab.write(folder.join("skills/tidy/SKILL.md"), text);
}

fn add_to_codex_config(lab: &Lab, line: &str) {
    let path = lab.home.join(".codex/config.toml");
    lab.write(&path, format!("{line}\n{}", lab.read(&path)));
}

fn write_by_mcp(path: &str) -> Step {
    mcp("write_file", json!({ "path": path, "content": "good\n" }))
}

fn the_manager_keeps_its_tools_and_the_worker_has_none(lab: Lab) {
    lab.add_mcp_server();
    add_skill(&lab, "");
    lab.install_pair(&[]);
    let plan = lab.home.join(".claude/plans/plan.md");
    let (other, skill, flags): (_, _, &[&str]) = if lab.name == "codex" {
        add_to_codex_config(&lab, &format!("developer_instructions = {OWN_TEXT:?}"));
        ("explorer", shell("cat ~/.agents/skills/tidy/SKILL.md"), &[])
    } else {
        ("general-purpose", tool("Skill", json!({ "skill": "tidy" })), &["--append-system-prompt", OWN_TEXT])
    };
    let manager = lab.manager([
        mcp("lookup", json!({})),
        skill,
        write_by_mcp("a.txt"),
        write("a.txt", "mine\n"),
        write(lab.home.join(".claude/settings.json").to_str().unwrap(), "{}\n"),
        write(plan.to_str().unwrap(), "A plan\n"),
        delegate_to(other, PACKET),
        delegate(PACKET),
        say("Done"),
    ]);
    let worker = lab.worker([mcp("lookup", json!({})), say("STATUS: BLOCKED\nI have no tool")]);

    run_in(&lab, "", flags);

    manager.was_told(0, &[MCP_ANSWER]);
    manager.was_told(1, &["Sweep the floor"]);
    [2, 3, 4, 6].into_iter().for_each(|step| manager.was_told(step, &[REFUSED]));
    assert!(!manager.after(5).contains(REFUSED));
    assert_eq!(lab.read("a.txt"), "old\n");
    let first = manager.first();
    assert!(first.system.contains(OWN_TEXT) && first.system.contains("project manager"));
    assert!(manager.heard().contains("Tidies the lab"));
    assert!(!worker.heard().contains(MCP_ANSWER) && !worker.heard().contains(OWN_TEXT));
    if lab.name == "claude-code" {
        assert!(first.system.contains("# Harness"), "Claude Code's own prompt is gone:\n{}", first.system);
        let offered = |tool: &str| first.offers(tool) || manager.heard().contains(&format!("\n{tool}\n"));
        assert_eq!(["WebFetch", "Workflow", "EnterWorktree"].map(offered), [true, false, false]);
        assert!(!manager.heard().contains("- general-purpose:"));
    }
}

/// With their own models, an MCP server that the team grants, and a section in AGENTS.md for other agents.
fn a_teammate_works_from_a_package(lab: Lab) {
    lab.add_mcp_server();
    let (strong, cheap) =
        if lab.name == "codex" { ("gpt-6.1-sol", "gpt-5.5") } else { ("sonnet", "local-coder") };
    lab.write(".mwa/mwa.toml", format!("[{}.roles.worker]\ntools = ['mcp__lab']\n", lab.name));
    lab.write("packages/url/index.js", "");
    lab.write(".gitignore", "mwa.local.toml\n");
    lab.mwa(&["install", "generic"]).exits(0);
    lab.install_pair(if lab.name == "codex" { &["--source", ".mwa"] } else { &["--project"] });
    let models = format!("manager_model = '{strong}'\nworker_model = '{cheap}'\nworker_effort = 'low'\n");
    lab.write(".mwa/mwa.local.toml", format!("[{}]\nmanager_effort = 'medium'\n{models}", lab.name));
    let (file, verify) = (lab.path("a.txt"), "sh ../../check.sh ../../a.txt");
    let packet = format!("TASK: Make a good\nAllowed Files: ../../a.txt\nVerify Command: {verify}");
    let packet_file = lab.path(".mwa/packets/fix.md");
    let delegation = match lab.harness {
        Harness::Codex => vec![
            write(packet_file.to_str().unwrap(), &packet),
            tool(
                "collaboration.spawn_agent",
                json!({ "task_name": "fix", "agent_type": "worker", "message": "Go" }),
            ),
        ],
        _ => vec![read("b.txt"), delegate(&packet)],
    };
    let manager = lab.manager(delegation.into_iter().chain([say("Done")]));
    let worker = lab.worker([
        read(file.to_str().unwrap()),
        write_by_mcp(lab.path("b.txt").to_str().unwrap()),
        write_by_mcp(file.to_str().unwrap()),
        shell(verify),
        say(&format!("STATUS: DONE\nFiles changed: ../../a.txt\nVerify: {verify} -> exit 0")),
    ]);

    run_in(&lab, "packages/url", &[]);

    worker.was_told(0, &["old"]);
    worker.was_told(1, &[REFUSED, "Allowed Files"]);
    manager.was_told(1, &[PASS]);
    assert_eq!(lab.git(&["status", "--porcelain"]), " M a.txt");
    for (thread, model, effort) in [(&manager, strong, "medium"), (&worker, cheap, "low")] {
        let first = thread.first();
        assert_eq!((first.is_for(model), first.effort.as_deref()), (true, Some(effort)), "{}", first.model);
        assert!(!thread.heard().contains("mwa round finish"));
    }
    assert!(lab.read("AGENTS.md").contains("mwa round finish"));
    assert!(!manager.after(1).contains("differs"), "{}", manager.after(1));
}

fn deny_rules_hold_by_way_of_mwa(lab: Lab) {
    let remote = lab.root.join("remote.git");
    lab.git(&["init", "-q", "--bare", remote.to_str().unwrap()]);
    lab.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
    lab.git(&["config", "push.default", "current"]);
    lab.write(
        "feature_list.json",
        r#"[{"category": "a", "description": "It works", "steps": [], "passes": false}]"#,
    );
    lab.write("mark.sh", "touch \"$1\"\n");
    lab.install_pair(&[]);
    let flags: &[&str] = if lab.name == "codex" {
        let rules = r#"
for step in ["push", "gc"]:
    prefix_rule(pattern=["git", step], decision="forbidden")
prefix_rule(pattern=["git", "commit"], decision="prompt")
prefix_rule(pattern=["sh", "mark.sh", ["asked", "flagged"]], decision="prompt")
"#;
        lab.write(lab.home.join(".codex/rules/own.rules"), rules);
        &[]
    } else {
        let rules =
            json!({ "deny": ["Bash(git push:*)"], "ask": ["Bash(sh mark.sh asked)", "Bash(git commit *)"] });
        lab.write(lab.home.join(".claude/settings.json"), json!({ "permissions": rules }).to_string());
        &["--disallowedTools", "Bash(sh mark.sh flagged)"]
    };
    let pass = |command: &str| shell(&format!("mwa features pass 1 --verify '{command}'")).escalated();
    let steps = ["git push", "sh mark.sh asked", "sh mark.sh flagged", "git diff --quiet"].map(pass);
    let commit = shell("git commit --allow-empty -m Unasked").escalated();
    let manager = lab.manager(steps.into_iter().chain([commit, say("Done")]));

    run_in(&lab, "", flags);

    (0..3).for_each(|step| manager.was_told(step, &[REFUSED, "rule"]));
    assert_eq!(lab.git(&["ls-remote", "origin"]), "");
    assert!(!lab.exists("asked") && !lab.exists("flagged"));
    assert!(lab.read("feature_list.json").contains("true"));
    assert_eq!(lab.git(&["log", "-1", "--format=%s"]), "Add the project");
}

/// It began without mwa, has a system prompt of the user's, forks a skill, and changes folders.
fn a_session_that_wanders(lab: Lab) {
    add_skill(&lab, "context: fork\n");
    lab.write(".gitignore", ".trees/\n");
    lab.write("src/main.c", "");
    lab.install_pair(&[]);
    lab.git(&["worktree", "add", "-q", ".trees/side"]);
    let from_root = format!("cd '{}'", lab.project.display());
    let slow = "sleep 20 && sh check.sh a.txt";
    let manager = lab.manager([
        say("Hello"),
        tool("Skill", json!({ "skill": "tidy" })),
        shell("cd .trees/side"),
        delegate(PACKET),
        shell("echo mine > a.txt"),
        shell("git commit --allow-empty -m Side"),
        shell("cd ../../src"),
        delegate(PACKET),
        shell(&from_root),
        delegate(&format!("TASK: Wait\nAllowed Files: b.txt\nVerify Command: {slow}")),
        say("Done"),
    ]);
    let guest = lab.worker_for(
        "Sweep the floor",
        [write("b.txt", "mine\n"), shell("git commit --allow-empty -m Guest"), say("Swept")],
    );
    let in_src = lab.worker_for(
        "Make a good",
        [write("a.txt", "good\n"), check(), shell(&format!("{from_root} && {CHECK}")), say(REPORT)],
    );
    let done = || say("STATUS: DONE\nFiles changed: b.txt");
    let cut_short = shell(slow).with(json!({ "timeout": 300 }));
    let hasty = lab.worker_for("TASK: Wait", [write("b.txt", "new\n"), cut_short, done(), done()]);
    lab.run_plain();

    run_in(&lab, "", &["--continue", "--system-prompt", OWN_TEXT]);

    let system = manager.requests().pop().unwrap().system;
    assert!(system.contains(OWN_TEXT) && system.contains("project manager"));
    (0..2).for_each(|step| guest.was_told(step, &[REFUSED]));
    (3..6).for_each(|step| manager.was_told(step, &[REFUSED, "another git work tree"]));
    in_src.was_told(1, &[REFUSED, &from_root]);
    manager.was_told(7, &[PASS]);
    hasty.was_told(1, &["longer `timeout`"]);
    manager.was_told(9, &[UNVERIFIED]);
}

fn an_interrupted_worker_gets_its_verdict(lab: Lab) {
    lab.install_pair(&[]);
    let says = |text| json!({ "type": "user", "message": { "role": "user", "content": text } });
    let interrupt =
        json!({ "type": "control_request", "request_id": "1", "request": { "subtype": "interrupt" } });
    let (first, then) = (says("Go"), says("Carry on"));
    let person = format!("echo '{first}'; cat \"$TMPDIR/cue\"; echo '{interrupt}'; echo '{then}'");
    let flags = "--input-format stream-json --output-format stream-json --verbose";
    let line = format!(
        "mkfifo \"$TMPDIR/cue\"; ({person}) | mwa run claude-code --headless --unattended -- {flags}"
    );
    let manager = lab.manager([
        delegate(&format!("{PACKET}\nAllowed Commands: sleep 60")),
        delegate(PACKET),
        say("Done"),
    ]);
    let cue = lab.root.join("tmp/cue");
    lab.worker([
        write("a.txt", "half\n"),
        computed(move |_| {
            std::fs::write(&cue, "").unwrap();
            shell("sleep 60")
        }),
    ]);
    lab.worker(attempt("good"));

    lab.finish(lab.start("sh", &["-c", &line]));

    manager.was_told(0, &["Carry on", UNVERIFIED]);
    manager.was_told(1, &[PASS]);
}

fn a_compacted_worker_gets_its_packet_again(lab: Lab) {
    lab.install_pair(&[]);
    // The server reports more tokens with each request, so the limit is passed within the worker's turn.
    add_to_codex_config(&lab, "model_auto_compact_token_limit = 1400");
    lab.manager([delegate(PACKET), say("Done")]);
    let worker = lab.worker((0..6).map(|_| read("a.txt")).chain(attempt("good")));

    run_in(&lab, "", &[]);

    let heard = worker.requests().pop().unwrap().heard.join("\n");
    assert!(heard.contains("your packet again") && heard.contains(PACKET), "{heard}");
}
