//! How soon the binary answers.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::measure::{Job, medians, timed};
use crate::support::{MWA, Sandbox};
use crate::table::Goal::AtMost;
use crate::table::{Figure, Table};

pub fn version(table: &mut Table) {
    let sandbox = Sandbox::without_git();
    let (version, floor) = (Job::mwa(&sandbox, &["--version"], "mwa "), Job::floor(&sandbox));
    let [version, floor] = medians(501, [&|| version.time(), &|| floor.time()]);
    table.ratio("`--version`", version, ("`true`", floor), AtMost(1.5));
}

pub fn mcp(table: &mut Table) {
    let sandbox = Sandbox::new();
    sandbox.mwa(&["install", "claude-code", "--worker-harness", "opencode"]).exits(0);
    let [time] = medians(51, [&|| timed(|| Server::initialized(&sandbox)).0]);
    table.limit("`mcp`, from its start to its answer to `initialize`", time, Duration::from_millis(20));

    let mut server = Server::initialized(&sandbox);
    server.send(json!({"method": "notifications/initialized"}));
    assert_eq!(server.ask(json!({"id": 2, "method": "tools/list"}))["tools"][0]["name"], "delegate");
    let status = sandbox.read(format!("/proc/{}/status", server.child.id()));
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    table.limit("The same, memory when idle", Figure::kib(peak), Figure::Mib(15.0));
}

struct Server {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Server {
    fn initialized(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.command(MWA, &["mcp"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { answers: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({"name": "claude-code", "version": "1"});
        let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        let result = server.ask(json!({"id": 1, "method": "initialize", "params": params}));
        assert!(result["capabilities"]["tools"].is_object(), "{result}");
        server
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn ask(&mut self, request: Value) -> Value {
        self.send(request);
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }
}

impl Drop for Server {
    /// Waiting closes its stdin, which ends it.
    fn drop(&mut self) {
        self.child.wait().ok();
    }
}
