//! A pair that one person commits and a team uses.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::generated::with_sources;
use crate::hook::Session;
use crate::support::rounds::{self, packet};
use crate::support::team::blocks;
use crate::support::{MWA, Sandbox, run};

const FORMATTERS: &str = "prettier --check . && biome check --colors off --error-on-warnings .";
const CHECK: &[&str] = &["build", "--check"];

fn install_all(sandbox: &Sandbox) {
    sandbox.sh("for harness in opencode claude-code generic; do mwa install $harness --project; done");
}

fn replace(sandbox: &Sandbox, path: &str, old: &str, new: &str) {
    let text = sandbox.read(path);
    assert!(text.contains(old), "{path} has no {old:?}:\n{text}");
    sandbox.write(path, text.replacen(old, new, 1));
}

fn pass_ci(sandbox: &Sandbox) {
    let lines: Vec<_> =
        blocks("yaml")[0].lines().filter_map(|line| line.trim().strip_prefix("- run: ")).collect();
    assert_eq!(lines.len(), 3);
    sandbox.sh(&format!("export CI=true\n{}", lines.join("\n")));
}

#[test]
#[ignore = "needs Node and the pinned formatters: run scripts/test"]
fn the_documented_set_up_passes_formatters_and_ci_in_a_clone() {
    let mut sandbox = Sandbox::new();
    sandbox.add_workspace();
    let [set_up, own_models] = blocks("sh")[..] else { panic!("the page has other commands") };
    sandbox.sh(set_up);
    sandbox.become_clone();
    sandbox.sh(&format!("{own_models}{FORMATTERS} && pnpm -w run lint"));
    pass_ci(&sandbox);
    assert_eq!(sandbox.git(&["status", "--short"]), "");

    sandbox
        .sh("prettier --write --prose-wrap always --print-width 50 --tab-width 4 --single-quote --no-semi .");
    assert!(sandbox.git(&["status", "--short"]).contains(".claude/agents/reviewer.md"));
    pass_ci(&sandbox);
    replace(&sandbox, ".opencode/agents/project-manager.md", "edit: deny", "edit: allow");
    sandbox.mwa(CHECK).exits(1).stdout_has("would replace .opencode/agents/project-manager.md");
}

#[test]
#[ignore = "needs Node and the pinned formatters: run scripts/test"]
fn no_layout_is_drift_or_an_edit() {
    let mut sandbox = Sandbox::new();
    sandbox.add_workspace();
    sandbox.mwa(&["init"]).exits(0);
    sandbox.write(".mwa/roles/extra.md", "---\ndescription: 'Say \"hi\"'\nkind: worker\n---\n\nEdit.\n");
    sandbox.append_to(".mwa/templates/opencode/plugin.js", "\n// Ours.\n");
    install_all(&sandbox);
    sandbox.sh(&format!("mwa build; {FORMATTERS}"));

    let body = "Title\n=====\n* one *two*\n* snake_case_\n\n|a|b|\n|-|-|\n|1|2|\n\n```js\nf( 'a' )\n```\n";
    sandbox.append_to(".mwa/roles/extra.md", &format!("\n{body}"));
    sandbox.append_to(".mwa/templates/opencode/plugin.js", "export const ours = x => ({ 'a': x })\n");
    install_all(&sandbox);
    sandbox.mwa(&["build"]).exits(0);
    for formatter in [
        "prettier --write --prose-wrap always --print-width 30 --tab-width 8 --single-quote --no-semi .",
        "prettier --write --prose-wrap never --use-tabs --end-of-line crlf --no-bracket-spacing .",
        "biome check --write --indent-style space --md-formatter-indent-width 4 --semicolons as-needed .",
    ] {
        sandbox.sh(formatter);
        sandbox.mwa(CHECK).exits(0);
        sandbox.mwa_changing_nothing(&["install", "claude-code", "--project"]).exits(0);
    }

    sandbox.append_to(".mwa/roles/extra.md", "A new rule.\n");
    sandbox
        .mwa(&["install", "opencode", "--project"])
        .exits(0)
        .stdout_has("updated  .opencode/agents/extra.md");
    sandbox.sh("for harness in opencode claude-code generic; do mwa uninstall $harness --project; done");
    for path in [".opencode", ".claude", "AGENTS.md", ".mwa/biome.json"] {
        assert!(!sandbox.exists(path), "{path}");
    }
}

#[test]
fn layout_is_no_drift_but_a_word_or_a_permission_is() {
    let sandbox = Sandbox::new();
    install_all(&sandbox);
    let (manager, record) = (".opencode/agents/project-manager.md", ".opencode/mwa/install.json");
    replace(&sandbox, manager, "\"*\": deny", "'*':   \"deny\"");
    replace(&sandbox, manager, "You are the", "You\nare  the");
    sandbox.write(record, sandbox.read(record).replace("  ", "\t"));
    sandbox.mwa(CHECK).exits(0);
    for (path, old, new) in [
        (manager, "edit: deny", "edit: ask"),
        (manager, "are  the", "are not the"),
        (record, "\"worker_search\": false", "\"worker_search\": true"),
        (".opencode/plugins/mwa.js", "\"binary\":\"mwa\"", "\"binary\":\"mw a\""),
    ] {
        replace(&sandbox, path, old, new);
        sandbox.mwa(CHECK).exits(1).stdout_has(path);
        replace(&sandbox, path, new, old);
    }
    sandbox.mwa(&["uninstall", "opencode", "--project"]).exits(0);
    assert!(!sandbox.exists(".opencode"));
}

#[test]
fn harnesses_is_asked_for_only_where_it_was_built() {
    let sandbox = with_sources();
    sandbox.mwa(CHECK).exits(1);
    install_all(&sandbox);
    sandbox.write(".mwa/harnesses/notes.md", "mine");
    sandbox.mwa(CHECK).exits(0);
    sandbox.sh("mwa build; rm -r .mwa/harnesses/codex");
    sandbox.mwa(CHECK).exits(1).stdout_has("would create .mwa/harnesses/codex/");
}

#[test]
fn a_remembered_flag_that_hides_a_setting_fails_the_check() {
    for (flag, setting, hidden) in [
        (
            "--worker-model=old",
            "worker_model = 'new'",
            "\"old\" is installed, which hides worker_model = \"new\"",
        ),
        (
            "--worker-effort=low",
            "roles.worker.effort = 'max'",
            "effort = \"max\" under [claude-code.roles.worker]",
        ),
        ("--no-guard", "guard = true", "the guard is off, which hides guard = true"),
    ] {
        let sandbox = with_sources();
        sandbox.mwa(&["install", "claude-code", "--project", flag]).exits(0);
        sandbox.mwa(CHECK).exits(0);
        sandbox.write(".mwa/mwa.toml", format!("[claude-code]\n{setting}\n"));
        let check = sandbox.mwa(CHECK).exits(1).stdout_has(hidden);
        sandbox.sh(check.stdout.lines().last().unwrap());
        sandbox.mwa(CHECK).exits(0);
    }
}

#[test]
fn the_teams_rules_reach_the_record() {
    let sandbox = with_sources();
    let settings = "[guard]\nchecks = [' ruff check . ']\nprotected = ['./.github//workflows/']\n\
                    worker_commands = ['cargo  fmt']\n[claude-code.roles.reviewer]\nmodel = 'opus'\n";
    sandbox.write(".mwa/mwa.toml", settings);
    sandbox
        .write(".mwa/roles/reviewer.md", "---\ndescription: Reviews.\nkind: worker\nread_only: true\n---\n");
    sandbox.write(
        ".mwa/roles/docs.md",
        "---\ndescription: Writes.\nkind: worker\nallowed_files: [./docs/]\n---\n",
    );
    sandbox.mwa(&["install", "claude-code", "--project", "--worker-model", "cheap"]).exits(0);
    let record: Value = serde_json::from_str(&sandbox.read(".claude/mwa/install.json")).unwrap();
    let (settings, agents) = (&record["settings"], &record["settings"]["agents"]);
    assert_eq!(
        json!([settings["checks"], settings["protected"], settings["worker_commands"]]),
        json!([["ruff check ."], [".github/workflows/"], ["cargo fmt"]])
    );
    assert_eq!(agents["reviewer"], json!({ "kind": "worker", "model": "opus", "read_only": true }));
    assert_eq!(agents["docs"], json!({ "kind": "worker", "model": "cheap", "allowed_files": ["docs/"] }));
    for role in agents.as_object().unwrap().keys() {
        let description =
            sandbox.front_matter(format!(".claude/agents/{role}.md"))["description"].to_string();
        assert_eq!(description.matches("Only for mwa's managers").count(), 1, "{description}");
    }
}

#[test]
fn no_packet_allows_settings_that_would_replace_or_hide_those_in_force() {
    let sandbox = Sandbox::with_files();
    let refuses = |path| {
        drop(sandbox.try_start(&packet(path, rounds::CHECK)).exits(1).stderr_has("mwa's own settings"))
    };
    refuses("mwa.toml");
    refuses("mwa.local.toml");
    assert_eq!(
        sandbox.round("sample/mwa.toml", "test -d sample", "mkdir sample; touch sample/mwa.toml")["verdict"],
        "PASS"
    );
    sandbox.write("mwa.toml", "[guard]\nprotected = ['b.txt']\n");
    refuses("sample/mwa.toml");
    let round = sandbox.round("*.toml, *.txt", rounds::CHECK, ": > mwa.toml; echo new | tee a.txt > b.txt");
    assert_eq!(json!([round["verdict"], round["out_of_scope"]]), json!(["FAIL", ["mwa.toml"]]));
}

#[test]
fn the_teams_rules_hold_under_a_users_own_install() {
    let session = Session::new();
    session.0.write(".mwa/mwa.toml", "[guard]\nchecks = ['sh lint.sh']\nprotected = ['b.txt']\n");
    assert!(
        session
            .delegate("w", &packet("b.txt", rounds::CHECK))
            .to_string()
            .contains("is protected in mwa.toml")
    );
    session.delegate("w", &packet("a.txt", rounds::CHECK));
    session.edit("w", "a.txt", "new\n");
    session.shell("w", rounds::CHECK).unwrap();
    assert!(session.stop("w", "STATUS: DONE").to_string().contains("sh lint.sh"));
}

#[test]
fn sources_that_nobody_edited_follow_an_upgrade() {
    let [old, new] = [Sandbox::new(), with_sources()];
    let released = format!("{}/tests/fixtures/sources-1", env!("CARGO_MANIFEST_DIR"));
    run(&mut old.command("cp", &["-R", &released, ".mwa"])).exits(0);
    replace(&old, ".mwa/CONTRACT.md", "You decide what", "You decide\r\nwhat");
    // A later release's copy is known by the lock: here, one whose template had another's text.
    new.write(".mwa/templates/opencode/worker.md", new.read(".mwa/templates/generic/section.md"));
    let mut lock: toml::Table = new.read(".mwa/mwa.lock").parse().unwrap();
    lock["sums"]["templates/opencode/worker.md"] = lock["sums"]["templates/generic/section.md"].clone();
    new.write(".mwa/mwa.lock", lock.to_string());

    let built_in = Sandbox::new();
    let [old_files, new_files, wanted] = [&old, &new, &built_in].map(|sandbox| {
        install_all(sandbox);
        crate::support::snapshot(&sandbox.path(".opencode"))
    });
    assert!(old_files == wanted && new_files == wanted);

    old.append_to(".mwa/roles/worker.md", "Our own rule.\n");
    old.mwa(CHECK).exits(1).stdout_has("+Our own rule.");
}

#[test]
fn an_install_that_git_ignores_gives_the_lines_that_let_it_through() {
    for rule in [".claude/", ".claude/*", "*.json", ".*/"] {
        let sandbox = with_sources();
        sandbox.write(".gitignore", format!("{rule}\n"));
        sandbox.write(".claude/settings.local.json", "{}");
        let install = || sandbox.mwa(&["install", "claude-code", "--project"]).exits(0);
        let warning = install().stderr_has("git ignores .claude/mwa/install.json").stderr;
        let lines = warning.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix("  ")?)));
        sandbox.append_to(".gitignore", &lines.collect::<String>());
        assert_eq!(install().stderr, "", "{rule}");
        sandbox.sh("git add -A; git clean -qfdX; mwa build --check; test ! -e .claude/settings.local.json");
    }
}

#[test]
fn the_section_does_not_hide_a_projects_claude_md() {
    let sandbox = Sandbox::new();
    sandbox.write("CLAUDE.md", "Our rules.\n");
    let refusal = sandbox.mwa_changing_nothing(&["install", "generic"]).exits(2).stderr_has("stops reading");
    sandbox.sh(refusal.stderr.rsplit(": ").next().unwrap());
    sandbox.mwa(&["install", "generic"]).exits(0);
    assert!(sandbox.read("AGENTS.md").starts_with("Our rules.\n\n<!-- mwa:begin -->"));
}

#[test]
fn backups_are_private_and_stay_out_of_git() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "AGENTS.md\n");
    sandbox.write("AGENTS.md", "<!-- mwa:begin -->\nPrivate.\n<!-- mwa:end -->\n");
    let before = sandbox.snapshot();
    sandbox.mwa(&["install", "generic", "--force"]).exits(0);
    let mode = |path| sandbox.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode(".mwa/backups"), mode(".mwa/backups/AGENTS.md.1.bak")], [0o700, 0o600]);
    assert!(!sandbox.git(&["status", "--short", "-uall"]).contains("backups"));
    sandbox.mwa(&["uninstall", "generic"]).exits(0);
    assert_eq!(sandbox.snapshot(), before);
}

#[test]
fn a_binary_in_a_runners_cache_is_copied_and_goes_with_the_last_install() {
    let sandbox = Sandbox::new();
    let (cached, lasting) = (sandbox.root.join("_npx/1a/bin/mwa"), sandbox.home.join(".mwa/bin/mwa"));
    let before = sandbox.snapshot();
    sandbox.sh(&format!("mkdir -p ../_npx/1a/bin; cp '{MWA}' ../_npx/1a/bin/"));
    let elsewhere = sandbox.root.join("elsewhere");
    run(&mut sandbox.command(&cached, &["install", "opencode", "--check"])).exits(1).stderr_has("would copy");
    assert!(!lasting.exists());
    run(&mut sandbox.command(&cached, &["install", "opencode"])).exits(0).stderr_has("copied");
    run(sandbox.command(&cached, &["install", "claude-code"]).env("CLAUDE_CONFIG_DIR", &elsewhere)).exits(0);
    sandbox.sh("rm -r ../_npx");

    let hooks = &sandbox.front_matter(elsewhere.join("agents/worker.md"))["hooks"];
    assert_eq!(hooks["PreToolUse"][0]["hooks"][0]["command"], json!(lasting));
    run(&mut sandbox.command(&lasting, &["install", "opencode", "--check"])).exits(0);
    sandbox.mwa(&["uninstall", "opencode"]).exits(0);
    run(sandbox.command(&lasting, &["uninstall", "claude-code"]).env("CLAUDE_CONFIG_DIR", &elsewhere))
        .exits(0)
        .stdout_has("no install calls it");
    assert_eq!(sandbox.snapshot(), before);
}
