//! `mwa build`, and its check for drift.

use std::fs;

use serde_json::json;

use crate::generated::{WORKER, with_sources};
use crate::support::{MWA, Sandbox, run, snapshot};

const AGENTS: &str = ".mwa/harnesses/opencode/agents";

#[test]
fn the_repositorys_own_harnesses_are_up_to_date() {
    Sandbox::new().mwa(&["build", "--check", "--source", env!("CARGO_MANIFEST_DIR")]).exits(0);
}

#[test]
fn output_is_the_same_everywhere_and_a_second_build_changes_nothing() {
    let [one, other] = [with_sources(), with_sources()].map(|sandbox| {
        sandbox.mwa(&["build"]).exits(0);
        sandbox.mwa(&["install", "claude-code", "--project"]).exits(0);
        sandbox.mwa(&["install", "opencode", "--project"]).exits(0);
        sandbox.mwa_changing_nothing(&["build"]).exits(0).stdout_has("Up to date");
        snapshot(&sandbox.project)
    });
    assert_eq!(one, other);
    assert!(!format!("{one:?}").contains(MWA));
}

#[test]
fn check_shows_every_stale_missing_and_orphaned_file_and_the_fix() {
    let sandbox = with_sources();
    sandbox.mwa(&["build"]).exits(0);
    sandbox.append_to(".mwa/roles/worker.md", "A new rule.\n");
    sandbox.write(".mwa/roles/tester.md", WORKER);
    fs::remove_file(sandbox.path(".mwa/roles/initializer.md")).unwrap();

    let check = sandbox.mwa_changing_nothing(&["build", "--check"]).exits(1).stdout_has("\n+A new rule.\n");
    for harness in ["opencode", "claude-code"] {
        for (verb, role) in [("update", "worker"), ("create", "tester"), ("remove", "initializer")] {
            assert!(
                check
                    .stdout
                    .contains(&format!("would {verb} .mwa/harnesses/{harness}/agents/{role}.md\n--- ")),
                "{check}"
            );
        }
    }
    assert!(check.stdout.ends_with("run:\n  mwa build\n"), "{check}");
    assert_eq!(sandbox.mwa_changing_nothing(&["build", "--dry-run"]).exits(0).stdout, check.stdout);
    let report = sandbox.mwa(&["build", "--check", "--json", "--source", ".mwa"]).exits(1).json();
    assert_eq!(
        (&report["up_to_date"], &report["mend"]),
        (&json!(false), &json!(["mwa build --source .mwa"]))
    );

    sandbox.mwa(&["build"]).exits(0);
    sandbox.mwa(&["build", "--check"]).exits(0);
}

#[test]
fn only_its_own_orphans_are_removed() {
    let sandbox = with_sources();
    sandbox.mwa(&["build"]).exits(0);
    sandbox.write(format!("{AGENTS}/notes.md"), "mine");
    sandbox.write(format!("{AGENTS}/copy.md"), sandbox.read(format!("{AGENTS}/worker.md")));
    sandbox.append_to(".mwa/harnesses/claude-code/agents/initializer.md", "my edit\n");
    fs::remove_file(sandbox.path(".mwa/roles/initializer.md")).unwrap();

    sandbox
        .mwa(&["build"])
        .exits(0)
        .stdout_has("claude-code/agents/initializer.md (edited since mwa wrote it)");
    let left: Vec<_> =
        snapshot(&sandbox.path(AGENTS)).into_keys().map(|path| path.display().to_string()).collect();
    assert_eq!(left, ["copy.md", "notes.md", "project-manager.md", "worker.md"]);
    assert!(sandbox.read(".mwa/harnesses/claude-code/agents/initializer.md").ends_with("my edit\n"));
    sandbox.mwa(&["build", "--check"]).exits(0);
}

#[test]
fn an_edit_to_a_generated_file_is_drift_and_is_backed_up() {
    let sandbox = with_sources();
    sandbox.mwa(&["build"]).exits(0);
    sandbox.append_to(format!("{AGENTS}/worker.md"), "my edit\n");
    sandbox.mwa(&["build", "--check"]).exits(1).stdout_has("\n-my edit\n");

    let backup = ".mwa/harnesses/opencode/mwa/backups/worker.md.1.bak";
    sandbox.mwa(&["build"]).exits(0).stdout_has(backup);
    assert!(sandbox.read(backup).ends_with("my edit\n"));
    sandbox.mwa(&["build", "--check"]).exits(0);
}

#[test]
fn a_clone_with_autocrlf_passes_the_check() {
    let sandbox = with_sources();
    sandbox.mwa(&["build"]).exits(0);
    for harness in ["opencode", "claude-code", "generic"] {
        sandbox.mwa(&["install", harness, "--project"]).exits(0);
    }
    sandbox.commit("Add mwa");
    sandbox.git(&["clone", "-q", "-c", "core.autocrlf=true", ".", "../clone"]);
    let worker = "../clone/.claude/agents/worker.md";
    assert!(sandbox.read(worker).contains("\r\n"));
    sandbox.write(worker, format!("\u{feff}{}", sandbox.read(worker)));

    run(sandbox.command(MWA, &["build", "--check"]).current_dir(sandbox.path("../clone"))).exits(0);
}

#[test]
fn check_covers_the_projects_installs_with_their_recorded_flags() {
    let sandbox = with_sources();
    sandbox.mwa(&["build"]).exits(0);
    sandbox.mwa(&["install", "opencode", "--project", "--worker-model", "a/b", "--no-guard"]).exits(0);
    sandbox.mwa(&["install", "generic"]).exits(0);
    sandbox.mwa(&["build", "--check"]).exits(0);

    sandbox.append_to(".mwa/CONTRACT.md", "<!-- for: all -->\nA new rule.\n");
    sandbox.mwa(&["build"]).exits(0).stdout_has("mwa install opencode --project");
    let report = sandbox.mwa(&["build", "--check", "--json"]).exits(1).json();
    assert_eq!(report["mend"], json!(["mwa install opencode --project", "mwa install generic"]));

    sandbox.mwa(&["install", "opencode", "--project"]).exits(0);
    sandbox.mwa(&["install", "generic"]).exits(0);
    sandbox.mwa(&["build", "--check"]).exits(0);
}

#[test]
fn check_needs_no_source_of_its_own_for_installs() {
    let sandbox = Sandbox::new();
    sandbox.write("the team/mwa.toml", "[claude-code]\nworker_model = 'cheap'\n");
    sandbox.mwa(&["install", "claude-code", "--project", "--source", "the team"]).exits(0);
    sandbox.mwa(&["install", "opencode", "--project"]).exits(0);
    sandbox.mwa(&["build", "--check"]).exits(0);

    sandbox.append_to(".claude/agents/worker.md", "my edit\n");
    sandbox
        .mwa(&["build", "--check"])
        .exits(1)
        .stdout_has("mwa install claude-code --project --source 'the team' --force\n");
}

#[test]
fn a_projects_links_do_not_reach_the_users_settings() {
    let sandbox = with_sources();
    sandbox.mwa(&["install", "opencode"]).exits(0);
    sandbox.sh("mkdir .mwa/harnesses .opencode; echo '// ours' >> .mwa/templates/opencode/plugin.js");
    sandbox.sh("ln -s ~/.config/opencode .mwa/harnesses/; ln -s ~/.config/opencode/plugins .opencode/");
    sandbox.sh("touch ~/.profile; ln -s ~/.profile AGENTS.md");
    for command in ["build", "install opencode --project", "uninstall opencode --project", "install generic"]
    {
        let args: Vec<_> = command.split(' ').collect();
        sandbox.mwa_changing_nothing(&args).exits(2).stderr_has("among your own settings");
    }
}

#[test]
fn an_install_whose_record_was_not_committed_fails_the_check() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", ".claude/*\n!.claude/agents/\n");
    sandbox
        .mwa(&["install", "claude-code", "--project"])
        .exits(0)
        .stderr_has("git ignores .claude/mwa/install.json");
    sandbox.sh("git add -A; git clean -qfdX");
    sandbox.mwa_changing_nothing(&["build", "--check"]).exits(1).stderr_has("install.json is missing");
}

#[test]
fn sources_that_are_passed_over_are_named() {
    let sandbox = Sandbox::new();
    sandbox.mwa(&["install", "claude-code", "--project", "--worker-model", "sonnet"]).exits(0);
    sandbox.mwa(&["init", "agents"]).exits(0);
    sandbox
        .mwa(&["build", "--source", "agents"])
        .exits(0)
        .stderr_has(".claude was installed from the built-in");

    sandbox.mwa(&["init"]).exits(0);
    sandbox.write("mwa.toml", "[claude-code]\nworker_model = 'haiku'\n");
    sandbox.write("CONTRACT.md", "# Contractor agreement\n");
    sandbox
        .mwa(&["install", "claude-code", "--project"])
        .exits(0)
        .stderr_has("the sources in .mwa are not used")
        .stderr_has("CONTRACT.md has no `<!-- for:")
        .stderr_has("an earlier --worker-model beats mwa.toml");
}

#[test]
fn a_role_cannot_replace_a_harnesss_own_agent_and_a_dotted_model_needs_quotes() {
    let sandbox = with_sources();
    sandbox.sh("cp .mwa/roles/worker.md .mwa/roles/build.md");
    sandbox.mwa_changing_nothing(&["build"]).exits(2).stderr_has("opencode has an agent of that name");
    sandbox.write(".mwa/mwa.toml", "\n[prices.gpt-5.1]\ninput = 1\n");
    sandbox.mwa(&["build"]).exits(2).stderr_has("mwa.toml:2: a model's name with a dot needs quotes");
}
