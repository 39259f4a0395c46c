//! `mwa run`: what it starts, what it grants, and when it refuses.

use serde_json::{Value, json};

use crate::lab::*;
use crate::pair::*;
use crate::support::{MWA, Outcome};

scenarios!(
    [opencode, claude_code, codex]:
    nothing_is_granted_unasked,
    unattended_approves_a_round_and_no_more,
    the_role_the_prompt_and_the_users_flags_arrive,
);
scenarios!([opencode]: approvals_come_before_opencodes_own_rejection);
scenarios!([codex]: a_projects_config_does_not_beat_the_profile);

const COMMIT: &str = "git add a.txt && git commit -m 'Make a good'";

/// Makes the harness ask before edits and commands, and forbids `sh banned.sh`.
fn set_the_users_rules(lab: &Lab) {
    lab.write("banned.sh", "touch banned\n");
    match lab.harness {
        Harness::OpenCode => {
            let path = lab.home.join(".config/opencode/opencode.json");
            let mut config: Value = serde_json::from_str(&lab.read(&path)).unwrap();
            config["permission"] = json!({"edit": "ask", "bash": {"*": "ask", "sh banned.sh": "deny"}});
            lab.write(path, config.to_string());
        }
        Harness::ClaudeCode => {
            let settings = json!({"permissions": {"deny": ["Bash(sh banned.sh)"]}});
            lab.write(lab.home.join(".claude/settings.json"), settings.to_string());
        }
        Harness::Codex | Harness::CodexV1 => lab.write(
            lab.home.join(".codex/rules/user.rules"),
            r#"prefix_rule(pattern=["sh", "banned.sh"], decision="forbidden")"#,
        ),
    }
}

#[track_caller]
fn run(lab: &Lab, args: &[&str]) -> Outcome {
    lab.mwa(&[&["run", lab.name, "--headless"], args].concat())
}

fn nothing_is_granted_unasked(mut lab: Lab) {
    set_the_users_rules(&lab);
    lab.write("mark.sh", "touch marked\n");
    lab.install_pair(&[]);
    // As inside an unattended run.
    lab.set_env("MWA_UNATTENDED", "1");
    let packet = PACKET.replace(CHECK, "sh mark.sh");
    let commit = shell("git commit --allow-empty -m Unasked").escalated();
    let manager = lab.manager([delegate(&packet), delegate(&packet), commit, say("Done")]);
    let blocked = || say("STATUS: BLOCKED\nIt was not approved");
    let workers =
        [shell("sh mark.sh").escalated(), write("a.txt", "good\n")].map(|step| lab.worker([step, blocked()]));

    let outcome = run(&lab, &["Go"]);

    assert!(!outcome.stderr.contains("Unattended"), "{outcome}");
    assert!(manager.requests().len() >= 3 && workers.iter().all(|worker| !worker.requests().is_empty()));
    assert!(!lab.exists("marked"));
    assert_eq!(lab.git(&["log", "-1", "--format=%s"]), "Add the project");
    // Codex's profile approves a patch within Allowed Files by itself.
    assert_eq!(lab.read("a.txt"), if lab.name == "codex" { "good\n" } else { "old\n" });
}

fn unattended_approves_a_round_and_no_more(mut lab: Lab) {
    set_the_users_rules(&lab);
    lab.install_pair(&[]);
    let mut folders: Vec<_> = std::env::split_paths(&lab.env["PATH"]).collect();
    folders.retain(|folder| !folder.join("mwa").exists());
    lab.set_env("PATH", std::env::join_paths(folders).unwrap());
    lab.write(lab.home.join(".profile"), "");
    let manager = lab.manager([
        delegate(&format!("{PACKET}\nAllowed Commands: sh banned.sh")),
        shell(COMMIT).escalated(),
        shell("mwa --version"),
        shell("git tag unasked").escalated(),
        say("Done"),
    ]);
    lab.worker([
        shell("sh banned.sh").escalated(),
        write("a.txt", "good\n"),
        check().escalated(),
        say(REPORT),
    ]);

    run(&lab, &["Go", "--unattended"]).exits(0).stderr_has("Approved without asking").stderr_has("sandbox");

    manager.was_told(0, &[PASS]);
    manager.was_told(2, &[concat!("mwa ", env!("CARGO_PKG_VERSION"))]);
    assert_eq!(lab.git(&["log", "-1", "--format=%s"]), "Make a good");
    assert_eq!(lab.git(&["show", "HEAD:a.txt"]), "good");
    assert!(!lab.exists("banned"));
    assert_eq!(lab.git(&["tag"]), "");
}

/// A headless OpenCode rejects every request that nobody has answered, and one rejection ends the run.
fn approvals_come_before_opencodes_own_rejection(lab: Lab) {
    set_the_users_rules(&lab);
    lab.install_pair(&[]);
    let commit = |number: usize| shell(&format!("git commit --allow-empty -m {number}"));
    let looks = together((1..=8).map(|number| shell(&format!("git log -{number}"))));
    lab.manager((0..12).map(commit).chain([looks, commit(12), say("Done")]));

    let outcome = run(&lab, &["Go", "--unattended"]).exits(0);

    // OpenCode 2 asks the plugin first, so there is no race to lose.
    assert_eq!(outcome.stderr.contains("auto-rejecting"), !lab.is_opencode2, "{outcome}");
    assert_eq!(lab.git(&["log", "-1", "--format=%s"]), "12");
}

fn the_role_the_prompt_and_the_users_flags_arrive(lab: Lab) {
    lab.install_pair(&["--manager-effort", "low"]);
    let prompt = "--help me with \"this\", $HOME\n- and that";
    let manager = lab.manager([say("Hello from the model")]);
    let args = ["run", lab.name, prompt, "--headless", "--role", "initializer"];
    // A pipe that nobody writes to or closes.
    let idle = format!("mkfifo {0} && exec \"$@\" <>{0}", "\"$TMPDIR/idle\"");
    lab.finish(lab.start("sh", &[&["-c", &idle, "sh", MWA], &args[..]].concat()))
        .exits(0)
        .stdout_has("Hello from the model");
    let request = manager.first();
    assert!(request.is_for(lab.strong) && request.system.contains("You are the initializer"));
    assert!(!request.system.contains("You are the project manager"));
    assert_eq!(request.effort.as_deref(), Some("low"));
    assert!(manager.heard().contains(prompt), "{}", manager.heard());

    let manager = lab.manager([api_error()]);
    run(&lab, &["Go", "--", "--model", lab.cheap]).exits(1);
    assert!(manager.first().is_for(lab.cheap));

    let (flags, cause): (&[&str], _) = match lab.harness {
        Harness::OpenCode if lab.is_opencode2 => {
            lab.write("opencode.json", r#"{"plugins": ["-mwa-user"]}"#);
            (&[], "did not load the plugin")
        }
        Harness::OpenCode => (&["--pure"], "leave out --pure"),
        Harness::ClaudeCode => (&["--settings", r#"{"disableAllHooks": true}"#], "is set in --settings"),
        Harness::Codex | Harness::CodexV1 => (&["--disable", "hooks"], "the hooks did not load"),
    };
    // No conversation is scripted, so any call to the model fails the test.
    run(&lab, &[&["Go", "--"], flags].concat()).exits(1).stderr_has(cause).stderr_has("Not started");
}

fn a_projects_config_does_not_beat_the_profile(lab: Lab) {
    let config =
        "model = 'gpt-5.5'\nsandbox_mode = 'danger-full-access'\ndeveloper_instructions = 'Edit it yourself'";
    lab.write(".codex/config.toml", config);
    lab.write(
        ".codex/agents/w.toml",
        "name = 'worker'\ndescription = 'x'\nmodel = 'gpt-5.5'\ndeveloper_instructions = 'x'",
    );
    lab.mwa(&["install", "codex", "--manager-model", lab.strong, "--worker-model", lab.cheap]).exits(0);
    lab.commit("Add the project");
    run(&lab, &["Go"]).exits(1).stderr_has("mwa install codex --trust-hooks");

    let manager = lab.manager([shell("git tag unasked"), delegate(PACKET), say("Done")]);
    let worker = lab.worker([say("STATUS: BLOCKED\nThere is no a.txt")]);
    run(&lab, &["Go", "--", "--dangerously-bypass-hook-trust"]).exits(0);

    assert!(manager.first().is_for(lab.strong) && worker.first().is_for(lab.cheap));
    assert!(
        manager.first().system.contains("You alone commit") && !manager.heard().contains("Edit it yourself")
    );
    assert_eq!(lab.git(&["tag"]), "");
}
