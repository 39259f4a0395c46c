//! Points a harness in the sandbox at the scripted model, and at nothing else.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::Harness::{self, ClaudeCode, Codex, CodexV1, OpenCode};
use crate::support::Sandbox;

/// Two packages bring a program named `opencode`, so npm's link could be to either.
const PROGRAMS: [(&str, &str); 3] =
    [("opencode", "opencode-ai/bin/opencode.exe"), ("claude", ".bin/claude"), ("codex", ".bin/codex")];
const OPENCODE_2: &str = "@opencode/cli/bin/opencode.exe";

const SWITCHES: [&str; 7] = [
    "DISABLE_TELEMETRY",
    "DISABLE_AUTOUPDATER",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
];

pub fn prepare(sandbox: &mut Sandbox, harness: Harness, url: &str) {
    link_programs(sandbox);
    for name in SWITCHES {
        sandbox.set_env(name, "1");
    }
    for (name, value) in [("http_proxy", url), ("https_proxy", url), ("no_proxy", "127.0.0.1,localhost")] {
        sandbox.set_env(name, value);
        sandbox.set_env(&name.to_uppercase(), value);
    }
    // With any plugin, OpenCode waits over a minute for an npm install that cannot succeed.
    sandbox.set_env("npm_config_offline", "true");
    connect(sandbox, harness, url);
}

pub fn connect(sandbox: &mut Sandbox, harness: Harness, url: &str) {
    match harness {
        OpenCode => opencode(sandbox, url),
        ClaudeCode => claude_code(sandbox, url),
        Codex | CodexV1 => codex(sandbox, url),
    }
}

/// All three are linked, so that no command can find a copy of the user's further down the PATH.
fn link_programs(sandbox: &mut Sandbox) {
    let bin = sandbox.root.join("bin");
    std::fs::create_dir(&bin).unwrap();
    for (name, file) in PROGRAMS {
        symlink(pinned(file), bin.join(name)).unwrap();
    }
    // Node itself is asked, since a version manager's shim would not work in a cleared environment.
    static NODE: LazyLock<String> = LazyLock::new(|| {
        let script = "node -p process.execPath && echo \"$npm_execpath\"";
        crate::support::run(std::process::Command::new("npm").args(["exec", "-c", script])).exits(0).stdout
    });
    for (name, file) in ["node", "npm"].into_iter().zip(NODE.lines()) {
        symlink(file, bin.join(name)).unwrap();
    }
    // OpenCode would download ripgrep for its searches and skills. Codex's package brings one.
    let mut files = walkdir::WalkDir::new(pinned("@openai")).into_iter().map(Result::unwrap);
    symlink(files.find(|file| file.file_name() == "rg").unwrap().path(), bin.join("rg")).unwrap();
    sandbox.prepend_path(&bin);
    // Plain Codex runs commands in a login shell, where the system's profile replaces the PATH.
    sandbox
        .write(sandbox.home.join(".profile"), format!("export PATH='{}'\n", sandbox.env["PATH"].display()));
}

fn pinned(file: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/harnesses/node_modules").join(file);
    assert!(path.exists(), "{} is missing: run scripts/test, which installs it", path.display());
    path
}

pub fn link_opencode2(sandbox: &Sandbox) {
    let link = sandbox.root.join("bin/opencode");
    std::fs::remove_file(&link).unwrap();
    symlink(pinned(OPENCODE_2), link).unwrap();
}

/// Leaves out the parts of OpenCode's start and turns that cost the most, and that mwa has no part in.
pub fn hurry_opencode(sandbox: &mut Sandbox) {
    let catalogue = sandbox.root.join("models.json");
    sandbox.write(&catalogue, "{}");
    sandbox.set_env("OPENCODE_MODELS_PATH", catalogue);
    for name in ["OPENCODE_DISABLE_FFF", "OPENCODE_DISABLE_FILEWATCHER"] {
        sandbox.set_env(name, "1");
    }
    // As if its npm install had once succeeded.
    let folder = sandbox.home.join(".config/opencode");
    std::fs::create_dir(folder.join("node_modules")).unwrap();
    let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
    sandbox.write(folder.join("package-lock.json"), lock.to_string());
    configure(sandbox, ".config/opencode/opencode.json", "snapshot", false.into());
}

/// Sets one key of a JSON file in the home folder.
pub fn configure(sandbox: &Sandbox, file: &str, key: &str, value: Value) {
    let path = sandbox.home.join(file);
    let mut settings: Value = serde_json::from_str(&sandbox.read(&path)).unwrap();
    settings[key] = value;
    sandbox.write(path, settings.to_string());
}

fn opencode(sandbox: &Sandbox, url: &str) {
    let model = |input: f64| {
        let variants = ["low", "medium", "high"].map(|name| (name.into(), json!({"reasoningEffort": name})));
        json!({
            "cost": {"input": input, "cache_read": input / 10.0, "output": input * 5.0},
            "limit": {"context": 200_000, "output": 8000},
            "variants": serde_json::Map::from_iter(variants),
        })
    };
    let config = json!({
        "$schema": "https://opencode.ai/config.json",
        "model": "lab/strong",
        "enabled_providers": ["lab"],
        "provider": {"lab": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy"},
            // An id like the last one gets `apply_patch` in place of `edit` and `write`.
            "models": {"strong": model(10.0), "middle": model(3.0), "cheap": model(1.0), "gpt-5-mini": model(1.0)},
        }},
    });
    sandbox.write(sandbox.home.join(".config/opencode/opencode.json"), config.to_string());
}

fn claude_code(sandbox: &mut Sandbox, url: &str) {
    sandbox.set_env("ANTHROPIC_BASE_URL", url);
    sandbox.set_env("ANTHROPIC_API_KEY", "dummy");
    sandbox.set_env("CLAUDE_CODE_TMPDIR", sandbox.env["TMPDIR"].clone());
    let trust = json!({"projects": {sandbox.project.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    sandbox.write(sandbox.home.join(".claude.json"), trust.to_string());
}

fn codex(sandbox: &mut Sandbox, url: &str) {
    sandbox.set_env("LAB_API_KEY", "dummy");
    let project = &sandbox.project;
    let config = format!(
        r#"model_provider = "lab"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"

[features]
plugins = false
apps = false
daemon_auto_start = false

[model_providers.lab]
name = "lab"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "LAB_API_KEY"
request_max_retries = 0
stream_max_retries = 0

[projects.{project:?}]
trust_level = "trusted"
"#
    );
    sandbox.write(sandbox.home.join(".codex/config.toml"), config);
}

pub fn declare_mcp_server(sandbox: &Sandbox, harness: Harness, url: &str) {
    match harness {
        OpenCode => {
            let servers = json!({"lab": {"type": "remote", "url": url, "oauth": false}});
            configure(sandbox, ".config/opencode/opencode.json", "mcp", servers);
        }
        ClaudeCode => {
            configure(sandbox, ".claude.json", "mcpServers", json!({"lab": {"type": "http", "url": url}}))
        }
        Codex | CodexV1 => {
            let path = sandbox.home.join(".codex/config.toml");
            let server =
                format!("[mcp_servers.lab]\nurl = \"{url}\"\ndefault_tools_approval_mode = \"approve\"\n");
            sandbox.write(&path, format!("{}\n{server}", sandbox.read(&path)));
        }
    }
}
