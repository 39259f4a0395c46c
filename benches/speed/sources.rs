//! `build --check` beside rulesync on the same roles, and `install`.

use std::path::Path;
use std::time::Duration;

use serde_json::json;

use crate::measure::{Job, median, medians};
use crate::support::{Sandbox, run};
use crate::table::Goal::{AtMost, Fraction};
use crate::table::{Figure, Table};

const NODE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/node/bin/node");
const RULESYNC: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/node_modules/.bin/rulesync");
const CONTRACT: &str = include_str!("../../CONTRACT.md");
const MANAGER: &str = include_str!("../../roles/project-manager.md");
const WORKER: &str = include_str!("../../roles/worker.md");

pub fn build(table: &mut Table) {
    for (roles, times_faster) in [(2, 300.0), (200, 60.0)] {
        let sandbox = built(roles);
        generate_with_rulesync(&sandbox, roles);
        let ours = check(&sandbox);
        let theirs = Job::new(&sandbox, NODE, &[RULESYNC, "generate", "--check"], "All files are up to date");
        // Our side is so short that one stray delay would decide it.
        let several = || median((0..9).map(|_| ours.time()));
        let [our_time, their_time] = medians(5, [&several, &|| theirs.time()]);
        let work = format!("`build --check`, {roles} roles");
        table.ratio(&work, our_time, ("rulesync", their_time), Fraction(times_faster));
        if roles == 2 {
            let memory = ours.memory();
            table.ratio("The same, memory", memory, ("rulesync", theirs.memory()), Fraction(10.0));
            table.limit("The same, memory", memory, Figure::Mib(10.0));
        }
    }
    let (some, many) = (built(200), built(2000));
    let [some, many] = medians(5, [&|| check(&some).time(), &|| check(&many).time()]);
    table.ratio("`build --check`, 2,000 roles", many, ("10 × 200 roles", some * 10), AtMost(1.25));
}

pub fn install(table: &mut Table) {
    for harness in ["opencode", "claude-code", "codex"] {
        let args = ["install", harness];
        let start = format!("mwa run {harness}");
        let [time] = medians(31, [&|| Job::mwa(&Sandbox::without_git(), &args, &start).time()]);
        table.limit(&format!("`install {harness}`"), time, Duration::from_millis(10));
        let memory = Job::mwa(&Sandbox::without_git(), &args, &start).memory();
        table.limit("The same, memory", memory, Figure::Mib(10.0));
    }
}

fn check(sandbox: &Sandbox) -> Job<'_> {
    Job::mwa(sandbox, &["build", "--check"], "Up to date")
}

/// Pairs of the built-in manager and worker, by name and text.
fn roles(count: usize) -> impl Iterator<Item = (String, String)> {
    (0..count / 2).flat_map(|pair| {
        let suffix = if pair == 0 { String::new() } else { format!("-{pair}") };
        let manager = MANAGER.replace("[worker]", &format!("[worker{suffix}]"));
        [(format!("project-manager{suffix}"), manager), (format!("worker{suffix}"), WORKER.to_owned())]
    })
}

fn built(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("mwa.toml", include_str!("../../mwa.toml"));
    sandbox.write("CONTRACT.md", CONTRACT);
    roles(count).for_each(|(name, text)| sandbox.write(format!("roles/{name}.md"), text));
    sandbox.mwa(&["build"]).exits(0);
    let check = || sandbox.mwa(&["build", "--check"]).exits(1);
    notices_drift(&sandbox, "harnesses/claude-code/agents", count, check);
    sandbox
}

fn generate_with_rulesync(sandbox: &Sandbox, count: usize) {
    assert!(Path::new(RULESYNC).exists(), "rulesync is missing: run scripts/bench, which installs it");
    let targets = ["agentsmd", "opencode", "claudecode", "codexcli"];
    sandbox
        .write("rulesync.jsonc", json!({"targets": targets, "features": ["rules", "subagents"]}).to_string());
    sandbox.write(".rulesync/rules/contract.md", format!("---\nroot: true\n---\n{CONTRACT}"));
    for (name, text) in roles(count) {
        let text = text.replacen("---\n", &format!("---\nname: {name}\ntargets: ['*']\n"), 1);
        sandbox.write(format!(".rulesync/subagents/{name}.md"), text);
    }
    let rulesync = |args: &[&str]| run(sandbox.command(NODE, &[RULESYNC]).args(args));
    rulesync(&["generate"]).exits(0).stdout_has(&format!("Written {} subagents", 3 * count));
    notices_drift(sandbox, ".claude/agents", count, || rulesync(&["generate", "--check"]).exits(1));
}

/// Proves that a check reads the roles' output: it must fail while the last role's file is edited.
fn notices_drift<T>(sandbox: &Sandbox, folder: &str, count: usize, must_fail: impl Fn() -> T) {
    let path = format!("{folder}/{}.md", roles(count).last().unwrap().0);
    let generated = sandbox.read(&path);
    sandbox.write(&path, format!("{generated}Edited.\n"));
    must_fail();
    sandbox.write(&path, generated);
}
