//! `mwa run` and `mwa doctor` with stand-ins for the harnesses. The real ones are in `tests/e2e`.

use std::fs;

use crate::support::{MWA, Sandbox, run};

/// Passes every probe. Started for real, it prints how, and then does what `THEN` says.
const STAND_IN: &str = r#"#!/bin/sh
if [ "$1" = --version ]; then echo "$VERSION"; exit; fi
if [ -n "$MWA_PROBE" ]; then
  : >"$MWA_PROBE"
  case $0 in
    *claude) echo '{"response": {"request_id": "initialize", "response": {"agents": [{"name": "project-manager"}, {"name": "worker"}]}}}' ;;
    *opencode) echo '{"agent": {"project-manager": {"mode": "primary"}, "worker": {"mode": "subagent"}}}' ;;
    *codex) echo '{"type": "thread.started"}' ;;
  esac
  exit
fi
printf '[%s]' "$@"
eval "$THEN"
"#;

/// Only the stand-ins and the system's programs are on the PATH.
fn with_stand_ins() -> Sandbox {
    let mut sandbox = Sandbox::new();
    let bin = sandbox.root.join("bin");
    for name in ["claude", "opencode", "codex"] {
        sandbox.write_executable(bin.join(name), STAND_IN);
    }
    sandbox.set_env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
    sandbox
}

fn installed(args: &[&str]) -> Sandbox {
    let sandbox = with_stand_ins();
    sandbox.mwa(&[&["install"], args].concat()).exits(0);
    sandbox
}

#[test]
fn an_interactive_prompt_stays_text() {
    for (harness, start, end) in [
        ("claude-code", "[--agent][project-manager]", "[--verbose][--][- one item ]"),
        ("opencode", "[--agent][project-manager]", "[--prompt=- one item][--verbose]"),
        ("codex", "[--no-daemon][--profile][mwa]", "[--verbose][--][- one item]"),
    ] {
        let outcome = installed(&[harness]).mwa(&["run", harness, "- one item", "--", "--verbose"]).exits(0);
        assert!(outcome.stdout.starts_with(start) && outcome.stdout.ends_with(end), "{outcome}");
    }
}

#[test]
fn the_users_effort_replaces_the_installed_one() {
    let sandbox = installed(&["claude-code", "--manager-effort", "high"]);
    let started = |args: &[&str]| sandbox.mwa(&[&["run", "claude-code"], args].concat()).exits(0).stdout;
    assert!(started(&[]).starts_with("[--agent][project-manager][--effort][high]"));
    let own = started(&["--", "--effort=low"]);
    assert!(own.ends_with("[--effort=low]") && !own.contains("[--effort]"), "{own}");
}

#[test]
fn the_users_agents_and_instructions_join_mwas() {
    let sandbox = installed(&["claude-code"]);
    sandbox.write("style.md", "Be brief.");
    let flags = ["--agents", r#"{"mine":{"prompt":"Hi"}}"#, "--append-system-prompt-file=style.md"];
    let started = sandbox.mwa(&[&["run", "claude-code", "--"], &flags[..]].concat()).exits(0).stdout;
    assert!(started.contains(r#"[--agents][{"mine":{"prompt":"Hi"},"project-manager":{"#), "{started}");
    assert!(started.ends_with("\n\nBe brief.][--system-prompt-snapshot][off]"), "{started}");

    sandbox.mwa(&["install", "codex"]).exits(0);
    let started =
        sandbox.mwa(&["run", "codex", "--", "-c", "developer_instructions=Be brief."]).exits(0).stdout;
    let (_, last) = started.rsplit_once("[--config]").unwrap();
    assert!(last.contains("Be brief.") && last.contains("spawn_agent"), "{last}");
}

#[test]
fn a_flag_that_turns_delegation_off_stops_the_run() {
    let sandbox = installed(&["claude-code"]);
    sandbox.mwa(&["install", "codex"]).exits(0);
    for flags in [
        &["claude-code", "--", "--disallowed-tools", "Edit", "Task(worker)"][..],
        &["claude-code", "--", "--tools=Read,Bash"],
        &["codex", "--", "-c", "agents.enabled=false"],
    ] {
        sandbox.mwa(&[&["run"], flags].concat()).exits(1).stderr_has("the manager cannot delegate");
    }
    sandbox.mwa(&["run", "claude-code", "--", "--disallowedTools", "Agent(Explore)"]).exits(0);
}

#[test]
fn a_teammate_without_mwa_is_told_how_to_get_it() {
    let sandbox = installed(&["claude-code", "--project"]);
    let file = sandbox.read(".claude/agents/worker.md");
    let front_matter: serde_json::Value = serde_yaml::from_str(file.split_once("\n---").unwrap().0).unwrap();
    let line = front_matter["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    run(&mut sandbox.command("sh", &["-c", line])).exits(2).stderr_has("Install mwa");
}

#[test]
fn a_read_only_role_has_no_edit_tool() {
    let sandbox = with_stand_ins();
    sandbox.mwa(&["init"]).exits(0);
    sandbox.write(
        ".mwa/roles/reviewer.md",
        "---\ndescription: Reviews\nkind: worker\nread_only: true\n---\nReview.\n",
    );
    sandbox.mwa(&["install", "claude-code", "--project"]).exits(0);
    assert!(sandbox.read(".claude/agents/reviewer.md").contains("\ntools: Read, Bash\n"));
}

#[test]
fn the_harness_takes_over_stdin_the_exit_code_and_signals() {
    let mut sandbox = installed(&["claude-code"]);
    sandbox.set_env("THEN", "cat; exit 42");
    sandbox
        .mwa_with_stdin(&["run", "claude-code", "--headless"], "Piped")
        .exits(42)
        .stdout_has("[--print]Piped");
    sandbox.set_env("THEN", "kill -INT $$");
    assert_eq!(sandbox.mwa(&["run", "claude-code"]).code, None);
}

#[test]
fn only_what_was_asked_for_is_in_the_environment() {
    let mut sandbox = installed(&["claude-code"]);
    for name in ["MWA_UNATTENDED", "MWA_LOOP", "MWA_ROLE", "MWA_PROBE"] {
        sandbox.set_env(name, "1");
    }
    sandbox.set_env("THEN", "echo; env | grep -e ^MWA_ -e ^CLAUDE | sort");
    let variables = |args: &[&str]| {
        let outcome = sandbox.mwa(&[&["run", "claude-code"], args].concat()).exits(0);
        outcome.stdout.rsplit("]\n").next().unwrap().lines().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(variables(&[]), "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1");
    assert_eq!(variables(&["--unattended"]), "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1 MWA_UNATTENDED=1");
}

#[test]
fn agents_find_this_mwa_by_name() {
    let mut sandbox = installed(&["claude-code"]);
    sandbox.set_env("THEN", "command -v mwa");
    sandbox.mwa(&["run", "claude-code"]).exits(0).stdout_has(MWA);
    sandbox.write_executable(sandbox.root.join("bin/mwa"), "#!/bin/sh\necho an older mwa");
    sandbox.mwa(&["run", "claude-code"]).exits(0).stdout_has(MWA);
}

#[test]
fn what_is_missing_or_mistyped_gets_its_fix() {
    let mut sandbox = installed(&["claude-code", "--no-guard"]);
    for (args, fix) in [
        (&["opencode"][..], "run `mwa install opencode`"),
        (&["generic"], "reads AGENTS.md"),
        (&["claude-code", "--role", "initialiser"], "did you mean `initializer`?"),
        (&["claude-code", "--role", "worker"], "choose from initializer, project-manager"),
        (&["claude-code", "--unattended"], "run `mwa install claude-code --guard`"),
        (&["claude-code", "--continue"], "go after `--`"),
        (&["claude-code", " "], "the prompt is empty"),
        (&["claude-code", "--", "--agent=other"], "choose the manager with --role"),
        (&["claude-code", "--", "--background"], "has not checked the guard"),
        (&["claude-code", "--", "--cloud"], "has not checked the guard"),
        (&["claude-code", "--", "--desktop"], "has not checked the guard"),
    ] {
        let outcome = sandbox.mwa(&[&["run"], args].concat()).exits(2).stderr_has(fix);
        assert_eq!(outcome.stdout, "");
    }
    sandbox.set_env("PATH", sandbox.root.join("tmp"));
    sandbox.mwa(&["run", "claude-code"]).exits(2).stderr_has("npm install -g @anthropic-ai/claude-code");
    sandbox.mwa(&["doctor"]).exits(1).stdout_has("npm install -g @anthropic-ai/claude-code");
}

#[test]
fn an_edited_file_is_a_warning_and_a_missing_one_stops_the_run() {
    let sandbox = installed(&["claude-code"]);
    let worker = sandbox.home.join(".claude/agents/worker.md");
    sandbox.write(&worker, sandbox.read(&worker) + "Be brief.\n");
    sandbox.mwa(&["run", "claude-code"]).exits(0).stderr_has("worker.md was changed");
    fs::remove_file(worker).unwrap();
    sandbox
        .mwa(&["run", "claude-code"])
        .exits(1)
        .stderr_has("worker.md is missing; run `mwa install claude-code`");
}

#[test]
fn a_moved_binary_is_a_fault() {
    let sandbox = with_stand_ins();
    let old = sandbox.root.join("mwa");
    // `cp`, since a file that this process has open for writing cannot be run by its other threads' children.
    run(&mut sandbox.command("cp", &[MWA, old.to_str().unwrap()])).exits(0);
    run(&mut sandbox.command(&old, &["install", "opencode"])).exits(0);
    fs::remove_file(&old).unwrap();
    let fault = format!("{}, which is no longer there; run `mwa install opencode`", old.display());
    sandbox.mwa(&["doctor"]).exits(1).stdout_has(&fault);
    sandbox.mwa(&["run", "opencode"]).exits(1).stderr_has(&fault);
}

#[test]
fn doctor_knows_broken_and_untested_versions() {
    let mut sandbox = installed(&["opencode"]);
    for (version, finding) in [
        ("1.14.46", Some("fault: in opencode 1.14.46, a worker inherits")),
        ("1.17.0-beta.2", Some("warning: opencode 1.17.0-beta.2 is older than")),
        ("1.99.0", Some("warning: opencode 1.99.0 is newer than")),
        ("1.19.5", None),
    ] {
        sandbox.set_env("VERSION", version);
        let outcome = sandbox.mwa(&["doctor"]).stdout_has(&format!("opencode {version}, installed in"));
        assert_eq!(
            outcome.stdout.contains(&format!("opencode {version} is")) || version == "1.14.46",
            finding.is_some(),
            "{outcome}"
        );
        outcome.stdout_has(finding.unwrap_or_default());
    }
}

#[test]
fn doctor_passes_on_the_words_of_a_harness_that_cannot_start() {
    let sandbox = installed(&["codex"]);
    sandbox
        .write_executable(sandbox.root.join("bin/codex"), "#!/bin/sh\necho 'no such\nlibrary' >&2; exit 127");
    sandbox.mwa(&["doctor"]).exits(1).stdout_has("`codex` did not answer (exit 127): no such library;");
    sandbox.mwa(&["run", "codex"]).exits(1).stderr_has("no such library");
}

#[test]
fn doctor_checks_the_section_and_who_reads_it() {
    let sandbox = with_stand_ins();
    sandbox.mwa(&["doctor"]).exits(1).stderr_has("run `mwa install`");
    sandbox.mwa(&["doctor", "codex"]).exits(1).stdout_has("run `mwa install codex`");
    assert!(!sandbox.exists(".mwa"));

    sandbox.mwa(&["install", "generic"]).exits(0);
    sandbox.write("CLAUDE.md", "Our rules\n");
    sandbox.write("AGENTS.override.md", "Our rules\n");
    let outcome = sandbox.mwa(&["doctor"]).exits(0).stdout_has("tier 2").stdout_has("`mwa` is not on PATH");
    outcome.stdout_has("add the line `@AGENTS.md` to CLAUDE.md").stdout_has("Codex reads AGENTS.override.md");

    sandbox.write("CLAUDE.md", "@AGENTS.md\n");
    sandbox.write("AGENTS.md", "The section is gone\n");
    let outcome = sandbox.mwa(&["doctor", "--json"]).exits(1);
    assert_eq!(outcome.json()["ok"], false);
    assert_eq!(outcome.json()["harnesses"][0]["findings"][0]["mend"], "run `mwa install generic`");
}
