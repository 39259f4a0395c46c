//! `mwa init`, and how source folders are found, read and refused.

use serde_json::json;

use crate::generated::{WORKER, with_sources};
use crate::support::{MWA, Sandbox, run, snapshot};

const BUILT_WORKER: &str = ".mwa/harnesses/opencode/agents/worker.md";
const BUILT_MANAGER: &str = ".mwa/harnesses/opencode/agents/project-manager.md";
const BUILT_SECTION: &str = ".mwa/harnesses/generic/AGENTS.md";

#[test]
fn init_writes_the_built_in_sources_and_never_overwrites() {
    let sandbox = Sandbox::new();
    sandbox.write("team/roles/worker.md", WORKER);
    sandbox
        .mwa(&["init", "team"])
        .exits(0)
        .stdout_has("worker.md (already there)")
        .stdout_has("mwa build --source team");
    assert_eq!(sandbox.read("team/roles/worker.md"), WORKER);
    assert_eq!(sandbox.read("team/CONTRACT.md"), include_str!("../../CONTRACT.md"));
    assert_eq!(
        sandbox.mwa_changing_nothing(&["init", "team", "--json"]).exits(0).json()["created"],
        json!([])
    );
}

#[test]
fn the_example_settings_are_valid_once_uncommented() {
    let sandbox = with_sources();
    let uncomment = |line: &str| match line.strip_prefix("# ") {
        Some(setting) if setting.starts_with('[') || setting.contains(" = ") => format!("{setting}\n"),
        _ => format!("{line}\n"),
    };
    sandbox.write(".mwa/mwa.toml", sandbox.read(".mwa/mwa.toml").lines().map(uncomment).collect::<String>());
    sandbox.mwa(&["build"]).exits(0);
    assert_eq!(sandbox.front_matter(BUILT_WORKER)["model"], "provider/cheap-model");
}

#[test]
fn the_nearest_source_is_used_up_to_the_git_root_only() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.root.join("mwa.toml"), "");
    sandbox.write("app/src/x", "");
    let build = || run(sandbox.command(MWA, &["build"]).current_dir(sandbox.path("app/src")));
    build().exits(2).stderr_has("mwa init");
    sandbox.mwa(&["build", "--check"]).exits(2).stderr_has("mwa init");
    sandbox.mwa(&["build", "--source", "app"]).exits(2).stderr_has("no mwa.toml in app");

    sandbox.write("mwa.toml", "");
    sandbox.write("app/.mwa/mwa.toml", "");
    build().exits(0);
    assert!(sandbox.exists("app/.mwa/harnesses/opencode") && !sandbox.exists("harnesses"));
}

#[test]
fn roles_replace_the_built_in_ones_as_a_whole_and_templates_one_by_one() {
    let sandbox = Sandbox::new();
    sandbox.write("mwa.toml", "");
    sandbox
        .write("roles/boss.md", "---\ndescription: Leads.\nkind: manager\ndelegates_to: [a, b]\n---\nLead.");
    sandbox.write("roles/a.md", WORKER);
    sandbox.write("roles/b.md", WORKER);
    sandbox.write("roles/README.md", "Our roles.");
    sandbox.write("roles/.#a.md", "an editor's lock file");
    sandbox.write("templates/opencode/worker.md", "I am {{ name }}. {{ body }}");
    sandbox.write("templates/opencode/manger.md", "");
    sandbox.mwa(&["build"]).exits(0).stderr_has("did you mean templates/opencode/manager.md?");

    assert!(!sandbox.exists("harnesses/opencode/agents/worker.md"));
    assert!(sandbox.read("harnesses/opencode/agents/a.md").ends_with("---\n\nI am a. Edit.\n"));
    assert!(sandbox.read("harnesses/claude-code/agents/a.md").contains("STATUS: DONE"));
    let boss = sandbox.front_matter("harnesses/claude-code/agents/boss.md");
    assert_eq!(boss["tools"], format!("Agent(a, b), {}", crate::install::MANAGER_TOOLS));
    sandbox.mwa(&["install", "opencode", "--project"]).exits(0).stdout_has("mwa run opencode --role boss");
}

#[test]
fn each_audience_gets_only_its_parts_of_the_contract() {
    let sandbox = with_sources();
    let contract = "=first=\n<!-- for: readers -->\n=readers=\n```\n<!-- for: nobody -->\n```\n<!--FOR : Worker-->\n=worker=\n\
                    <!-- for: manager,generic -->\n=shared=\n  <!-- for: all -->\n=all=\n";
    sandbox.write(".mwa/CONTRACT.md", contract);
    sandbox.mwa(&["build"]).exits(0);
    let parts = |path| sandbox.read(path).lines().filter(|line| line.starts_with('=')).collect::<String>();
    assert_eq!(parts(BUILT_WORKER), "=first==worker==all=");
    assert_eq!(parts(BUILT_MANAGER), "=first==shared==all=");
    assert_eq!(parts(BUILT_SECTION), "=first==shared==all=");
}

#[test]
fn sources_saved_with_a_bom_crlf_or_other_letter_case_give_the_same_output() {
    let sandbox = with_sources();
    sandbox.mwa(&["build"]).exits(0);
    for path in snapshot(&sandbox.path(".mwa")).into_keys().filter(|path| !path.starts_with("harnesses")) {
        let path = sandbox.path(".mwa").join(path);
        if path.is_file() {
            sandbox.write(&path, format!("\u{feff}{}", sandbox.read(&path).trim_end().replace('\n', "\r\n")));
        }
    }
    sandbox.append_to(".mwa/templates/opencode/plugin.js", "\r\n");
    let worker = sandbox.read(".mwa/roles/worker.md").replace("---\r\n", "--- \r\n");
    std::fs::remove_file(sandbox.path(".mwa/roles/worker.md")).unwrap();
    sandbox.write(".mwa/roles/Worker.MD", worker.replace('\u{feff}', "\r\n"));
    sandbox.mwa(&["build", "--check"]).exits(0);
}

#[test]
fn descriptions_and_bodies_stay_text() {
    let sandbox = with_sources();
    let body = "Keep {{ this }} and {% that %} <b>&</b>.\n\n---\n\nmwa:sum 0123456789abcdef";
    for description in [r#"Use when: "a" #1 C:\x"#, "no", "2024-01-01", "a\n---\nb", "* é 日本 {{ x }} -----"]
    {
        let role = format!("---\ndescription: {}\nkind: worker\n---\n{body}\n", json!(description));
        sandbox.write(".mwa/roles/worker.md", role);
        sandbox.mwa(&["build"]).exits(0);
        for path in [BUILT_WORKER, ".mwa/harnesses/claude-code/agents/worker.md"] {
            assert_eq!(
                sandbox.front_matter(path)["description"],
                format!("{description} Only for mwa's managers.")
            );
            assert!(sandbox.read(path).contains(body));
        }
    }
    assert!(!sandbox.exists(".mwa/harnesses/opencode/mwa"), "its own files were taken for edited ones");
}

/// Each case is a file's text, and what the error says after the file's name.
#[track_caller]
fn refuses(path: &str, cases: &[(&str, &str)]) {
    let sandbox = with_sources();
    for (text, error) in cases {
        sandbox.write(path, text);
        sandbox.mwa_changing_nothing(&["build"]).exits(2).stderr_has(&format!("{path}{error}"));
    }
}

#[test]
fn a_bad_role_is_refused_with_its_line_and_the_fix() {
    let role = |fields: &str| format!("---\ndescription: d\n{fields}\n---\nBody\n");
    let cases = [
        (
            role("kind: worker\nmodle: x"),
            ":4: unknown key `modle`; did you mean `model`? Set `model` in mwa.toml",
        ),
        (role("kind: worker\nmodel: x"), ":4: unknown key `model`; Set `model` in mwa.toml"),
        (
            role("kind: manager\ndelegate_to: [worker]"),
            ":4: unknown key `delegate_to`; did you mean `delegates_to`?",
        ),
        (role("kind: manager\ndelegates_to: [wroker]"), ":4: unknown role `wroker`; did you mean `worker`?"),
        (role("kind: manager\ndelegates_to: [initializer]"), ":4: `initializer` is a manager"),
        (role("kind: manager\ndelegates_to: worker"), ":4: delegates_to: invalid type"),
        (role("kind: worker\ndelegates_to: [worker]"), ":4: a worker cannot delegate"),
        (role("kind: worker\nreadonly: true"), ":4: unknown key `readonly`; did you mean `read_only`?"),
        (role("kind: worker\nread_only: please"), ":4: read_only: invalid type"),
        (role("kind: manager\nread_only: true"), ":4: `read_only` limits a worker"),
        (role("kind: worker\nallowed_files:"), ":4: `allowed_files` is empty"),
        (role("kind: worker\nallowed_files: docs/"), ":4: allowed_files: invalid type"),
        (role("kind: worker\nallowed_files:\n- a\n- ../b"), ":6: allowed_files: `../b` is not inside"),
        (role("kind: worker\nread_only: true\nallowed_files: [a]"), ":5: `allowed_files` has no use"),
        (role("kind: manager"), ":1: a manager needs a worker"),
        (role("kind: Manger"), ":3: unknown value `Manger`; did you mean `manager`?"),
        (role("kind: worker\nkind: worker"), ":2: duplicate field `kind`"),
        (role(""), ":2: missing field `kind`"),
        (role(&"[".repeat(20_000)), ":1: the front matter is larger than the limit"),
        ("---\ndescription: Use when: a\nkind: worker\n---\n".into(), ":2: broken YAML"),
        ("---\nkind: worker\ndescription: ' '\n---\n".into(), ":3: say in plain text"),
        ("---\ndescription: d\nkind: worker\nBody\n".into(), ":1: the front matter never ends"),
        ("Only a body\n".into(), ":1: a role starts with"),
        ("\n\0".into(), ":2: this is not UTF-8 text"),
        ("x".repeat((1 << 20) + 1), " is larger than the limit of 1 MiB"),
    ];
    refuses(".mwa/roles/extra.md", &cases.each_ref().map(|(text, error)| (text.as_str(), *error)));
    refuses(".mwa/roles/my role.md", &[(WORKER, ":1: a role's name is its file name")]);
}

#[test]
fn bad_settings_are_refused_with_their_line_and_the_fix() {
    refuses(
        ".mwa/mwa.toml",
        &[
            ("\n[opencde]\n", ":2: unknown key `opencde`; did you mean `opencode`?"),
            (
                "[opencode]\nworker-model = 'a/b'\n",
                ":2: unknown key `worker-model`; did you mean `worker_model`?",
            ),
            (
                "[guard]\n\nworker_serach = true\n",
                ":3: unknown key `worker_serach`; did you mean `worker_search`?",
            ),
            ("[guard]\nworker_search = 'yes'\n", ":2: invalid type"),
            ("[guard]\nverify_timeout = 0\n", ":2: verify_timeout must be at least 1"),
            ("worker_model = 'a'\n", ":1: `worker_model` belongs in a harness's table"),
            ("\n[opencode.roles.wroker]\n", ":2: unknown role `wroker`; did you mean `worker`?"),
            ("[opencode.roles.worker]\nmodle = 'a'\n", ":2: unknown key `modle`; did you mean `model`?"),
            (
                "[claude-code.roles.worker]\ntools = ['Agent']\n",
                ":2: `Agent` would let worker break the contract",
            ),
            (
                "[claude-code.roles.worker]\ntools = ['Read, Agent']\n",
                ":2: `Read, Agent` is not the name of one tool",
            ),
            ("[opencode.roles.initializer]\ntools = ['edit']\n", ":2: `edit` would let initializer break"),
            ("[prices.m]\ninput = 1\ncached = 0\noutput = -1\n", ":1: a price is US dollars"),
            ("[prices.m]\ninput = 1\n", ":1: missing field `cached`"),
            ("new_key = 1\nversion = 2\n", ":2: this mwa reads `version = 1`"),
            ("version = 1\n[guard\n", ":2: "),
            ("[guard]\nchecks = 'ruff'\n", ":2: invalid type: string \"ruff\", expected a list"),
            ("[guard]\nchecks = [\n'a',\n'b || true']\n", ":4: checks: `b || true` cannot fail"),
            ("[guard]\nprotected = ['/etc']\n", ":2: protected: `/etc` is not inside the project"),
            ("[guard]\nprotected = ['./']\n", ":2: protected: `./` is the whole project"),
            ("[guard]\nworker_commands = ['a; b']\n", ":2: worker_commands: `a; b` is more than"),
            ("[codex]\nchecks = ['a']\n", ":2: `checks` belongs to the guard"),
            ("[codex]\nworker_harness = 'opencod'\n", ":2: unknown worker_harness `opencod`; did you mean"),
            ("[codex]\nfeature_list = 'a'\n", ":2: `feature_list` belongs to no table"),
            ("\nfeature_list = '../a.json'\n", ":2: feature_list: `../a.json` is not inside"),
        ],
    );
    refuses(
        ".mwa/mwa.local.toml",
        &[
            ("\n[guard]\nchecks = []\n", ":2: this file holds only models and efforts; move `guard` to"),
            ("[codex]\nguard = false\n", ":2: this file holds only models and efforts"),
            ("[codex.roles.worker]\ntools = ['a']\n", ":2: this file holds only models and efforts"),
            (
                "worker_model = 'a'\n",
                ":1: this file holds only models and efforts; move `worker_model` right",
            ),
            ("[codex]\nroles.wroker.model = 'a'\n", ":2: unknown role `wroker`"),
        ],
    );
}

#[test]
fn a_bad_contract_or_template_is_refused_with_its_line() {
    refuses(
        ".mwa/CONTRACT.md",
        &[
            ("a\n<!-- for: manager, wroker -->\n", ":2: unknown audience `wroker`; did you mean `worker`?"),
            ("```\n<!-- for: worker -->\n", ":2: this marker is inside a code fence"),
            ("a\n<!-- mwa:end -->\n", ":2: mwa writes the section's markers itself"),
        ],
    );
    let cases = [("\n{{ bdoy }}", ":2: `bdoy` is undefined"), ("{% if %}", ":1: unexpected")];
    refuses(".mwa/templates/opencode/worker.md", &cases);
}

#[test]
fn the_built_in_prompts_fit_their_budgets_and_longer_ones_are_named() {
    let sandbox = with_sources();
    assert_eq!(sandbox.mwa(&["build"]).exits(0).stderr, "");
    for harness in ["opencode", "claude-code"] {
        for (role, budget) in [("worker", 4000), ("project-manager", 8000), ("initializer", 8000)] {
            assert!(sandbox.read(format!(".mwa/harnesses/{harness}/agents/{role}.md")).len() <= budget);
        }
    }
    assert!(sandbox.read(BUILT_SECTION).len() <= 5000);

    sandbox.append_to(".mwa/roles/worker.md", &"More words. ".repeat(300));
    sandbox.mwa(&["build"]).exits(0).stderr_has("over its budget of 4000");
    sandbox.mwa(&["install", "opencode", "--project"]).exits(0).stderr_has("over its budget of 4000");
}
