//! mwa installed outside its checkout, in each way that a stranger would get it.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{MWA, Sandbox, run};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const NAME: &str = concat!("mwa-", env!("CARGO_PKG_VERSION"));

/// Cargo keeps the real environment, for its toolchain and its downloads; it installs only into the sandbox.
fn cargo(args: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // Not the test run's own folder, where the new binary would replace the one under test.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("package");
    cargo.args(args).arg("--locked").arg("--target-dir").arg(target).current_dir(REPOSITORY);
    cargo
}

fn cargo_installs(mut sandbox: Sandbox, source: &Path, from: &[&str]) {
    let root = sandbox.root.join("installed");
    run(cargo(&["install", "--debug"]).args(from).arg("--root").arg(&root)).exits(0);
    fs::remove_dir_all(source).unwrap();
    use_only(&mut sandbox, &root.join("bin"), &[]);
    guards_a_round(&sandbox);

    for harness in ["opencode", "codex", "generic"] {
        sandbox.sh(&format!("mwa install {harness}"));
    }
    sandbox.sh("mwa init && mwa build");
    let plugin = "harnesses/opencode/plugins/mwa.js";
    assert_eq!(sandbox.read(format!(".mwa/{plugin}")), sandbox.read(Path::new(REPOSITORY).join(plugin)));
}

/// Leaves on PATH only `bin`, the installers named, and what a round needs: no Rust, and no other mwa.
fn use_only(sandbox: &mut Sandbox, bin: &Path, installers: &[&str]) {
    let tools = tempfile::tempdir_in(&sandbox.root).unwrap().keep();
    for program in ["bash", "git", "sh"].iter().chain(installers) {
        symlink(which::which(program).unwrap(), tools.join(program)).unwrap();
    }
    sandbox.set_env("PATH", tools);
    sandbox.prepend_path(bin);
}

/// The `mwa` on PATH installs a hook that is a native binary and refuses an edit, and judges a round.
fn guards_a_round(sandbox: &Sandbox) {
    let mwa = |args: &[&str]| run(&mut sandbox.command("mwa", args));
    mwa(&["install", "claude-code"]).exits(0);
    mwa(&["install", "claude-code", "--check"]).exits(0);
    assert_native(&which::which_in("mwa", Some(&sandbox.env["PATH"]), &sandbox.project).unwrap());

    let manager = sandbox.read(sandbox.home.join(".claude/agents/project-manager.md"));
    let front: Value = serde_yaml::from_str(manager.split("---\n").nth(1).unwrap()).unwrap();
    let hook = &front["hooks"]["PreToolUse"][0]["hooks"][0];
    let program = Path::new(hook["command"].as_str().unwrap());
    assert!(program.starts_with(&sandbox.root), "{hook}");
    assert_native(program);
    let edit = json!({
        "hook_event_name": "PreToolUse", "session_id": "session", "agent_type": "project-manager",
        "cwd": sandbox.project, "transcript_path": sandbox.root.join("session.jsonl"),
        "tool_name": "Write", "tool_use_id": "call", "tool_input": { "file_path": sandbox.path("a.txt") },
    });
    sandbox.write("../payload", edit.to_string());
    let args: Vec<&str> = hook["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap()).collect();
    let payload = File::open(sandbox.path("../payload")).unwrap();
    let answer = run(sandbox.command(program, &args).stdin(payload)).exits(0).json();
    assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny", "{answer}");

    sandbox.write("../packet", "Allowed Files: a.txt\nVerify Command: test -s a.txt");
    sandbox.write("../report", "STATUS: DONE\nFiles changed: a.txt");
    mwa(&["round", "start", "../packet"]).exits(0);
    sandbox.write("a.txt", "work\n");
    mwa(&["round", "finish", "../report"]).exits(0).stdout_has("mwa verdict: PASS");
}

#[track_caller]
fn assert_native(program: &Path) {
    let magic = |path: &Path| fs::read(path).unwrap()[..4].to_vec();
    assert_eq!(magic(program), magic(Path::new(MWA)), "{} is a wrapper", program.display());
}

/// One test, because both builds share a folder.
#[test]
#[ignore = "builds mwa twice more: run scripts/test"]
fn from_the_crate_and_from_git() {
    run(&mut cargo(&["package", "--allow-dirty", "--no-verify"])).exits(0);
    let archive = format!("{}/package/package/{NAME}.crate", env!("CARGO_TARGET_TMPDIR"));
    let sandbox = Sandbox::new();
    run(sandbox.command("tar", &["-xf", &archive]).current_dir(&sandbox.root)).exits(0);
    let unpacked = sandbox.root.join(NAME);
    assert!(unpacked.join("man/mwa.1").exists());
    cargo_installs(sandbox, &unpacked, &["--path", unpacked.to_str().unwrap()]);

    let sandbox = Sandbox::new();
    // A repository of its own, since the checkout may be a shallow one.
    let copy = sandbox.root.join("copy");
    let prefix = format!("--prefix={}/", copy.display());
    run(Command::new("git").args(["checkout-index", "-a", &prefix]).current_dir(REPOSITORY)).exits(0);
    sandbox.sh("cd ../copy; git init -q; git add -A; git commit -qm Copy");
    cargo_installs(sandbox, &copy, &["--git", &format!("file://{}", copy.display())]);
}

/// This machine's target, and npm's name for it.
fn platform() -> (String, String) {
    let (system, os) =
        if OS == "macos" { ("apple-darwin", "darwin") } else { ("unknown-linux-musl", "linux") };
    (format!("{ARCH}-{system}"), format!("{os}-{}", if ARCH == "aarch64" { "arm64" } else { "x64" }))
}

/// The one package with this in its name: from the folder that `MWA_DIST` names, else with the binary
/// under test in it.
fn package(part: &str, end: &str) -> String {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(folder) = std::env::var_os("MWA_DIST") {
            return fs::canonicalize(folder).unwrap();
        }
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dist");
        let _ = fs::remove_dir_all(&folder);
        let binary = format!("{}={MWA}", platform().0);
        run(Command::new(Path::new(REPOSITORY).join("packaging/pack.py")).arg(&folder).arg(binary)).exits(0);
        folder
    });
    let names =
        fs::read_dir(&*FOLDER).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let found: Vec<String> = names.filter(|name| name.contains(part) && name.ends_with(end)).collect();
    assert_eq!(found.len(), 1, "{found:?}");
    FOLDER.join(&found[0]).into_os_string().into_string().unwrap()
}

fn npm_main() -> String {
    package(NAME, ".tgz")
}

fn npm_platform() -> String {
    package(&platform().1, ".tgz")
}

/// Afterwards PATH holds no Node either, only what the main package's launcher calls.
fn npm_install(flags: &[&str], packages: &[String], bin: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let prefix = sandbox.home.join("npm");
    let bin = prefix.join(bin);
    use_only(&mut sandbox, &bin, &["node", "npm"]);
    let quiet = ["install", "--offline", "--ignore-scripts", "--no-audit", "--no-update-notifier"];
    run(sandbox.command("npm", &quiet).args(flags).args(packages).arg("--prefix").arg(prefix)).exits(0);
    use_only(&mut sandbox, &bin, &["ln", "mv", "readlink", "rm", "uname"]);
    sandbox
}

#[test]
#[ignore = "needs Python: run scripts/test"]
fn from_the_archive() {
    let (mut sandbox, target) = (Sandbox::new(), platform().0);
    let archive = package(&target, ".tar.gz");
    let sums = package("SHA256SUMS", "");
    let check = ["-a", "256", "--check", &sums];
    run(sandbox.command("shasum", &check).current_dir(Path::new(&sums).parent().unwrap()))
        .exits(0)
        .stdout_has(&format!("{target}.tar.gz: OK"));

    let bin = sandbox.home.join(format!("{NAME}-{target}"));
    use_only(&mut sandbox, &bin, &["gzip", "tar"]);
    run(sandbox.command("tar", &["-xzf", &archive]).current_dir(&sandbox.home)).exits(0);
    assert!(bin.join("man/mwa.1").exists());
    guards_a_round(&sandbox);
}

#[test]
#[ignore = "needs Python and npm: run scripts/test"]
fn from_a_platforms_npm_package() {
    guards_a_round(&npm_install(&["--global"], &[npm_platform()], "bin"));
}

#[test]
#[ignore = "needs Python and npm: run scripts/test"]
fn from_the_main_npm_package() {
    let sandbox = npm_install(&["--global"], &[npm_main()], "bin");
    run(&mut sandbox.command("mwa", &["--version"])).exits(2).stderr_has(&platform().1);

    // Where npm puts an optional dependency of a global package.
    let main = sandbox.home.join("npm/lib/node_modules/mwa");
    let manifest: Value = serde_json::from_str(&sandbox.read(main.join("package.json"))).unwrap();
    let dependency = format!("mwa-{}", platform().1);
    assert_eq!(manifest["optionalDependencies"][&dependency], VERSION);
    let nested = main.join("node_modules").join(dependency);
    fs::create_dir_all(&nested).unwrap();
    run(Command::new("tar").args(["-xzf", &npm_platform(), "--strip-components=1"]).current_dir(nested))
        .exits(0);
    guards_a_round(&sandbox);
}

#[test]
#[ignore = "needs Python and npm: run scripts/test"]
fn from_both_npm_packages() {
    for (flags, bin) in [(&["--global"][..], "bin"), (&[], "node_modules/.bin")] {
        guards_a_round(&npm_install(flags, &[npm_main(), npm_platform()], bin));
    }
}

#[test]
#[ignore = "needs Python: run scripts/test"]
fn from_the_wheel() {
    let mut sandbox = Sandbox::new();
    let environment = sandbox.home.join("venv");
    run(Command::new("python3").args(["-m", "venv"]).arg(&environment)).exits(0);
    use_only(&mut sandbox, &environment.join("bin"), &[]);
    // pip itself chooses the wheel, by its tags.
    let folder = Path::new(&package("SHA256SUMS", "")).with_file_name("");
    let install =
        ["-m", "pip", "install", "--no-index", "--disable-pip-version-check", "mwa", "--find-links"];
    run(sandbox.command("python3", &install).arg(folder)).exits(0);
    guards_a_round(&sandbox);
}
