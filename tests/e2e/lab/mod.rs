//! A sandbox in which a real harness talks to a scripted model.
//!
//! A test gives each conversation a script of [`Step`]s, runs the harness or `mwa`, and then checks the
//! files and what each [`Thread`] was told. A test that fails prints the whole transcript.

mod dialect;
mod mcp_server;
mod process;
mod server;
mod setup;
mod step;
mod wire;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::process::Command;

pub use mcp_server::MCP_ANSWER;
pub use process::Running;
use server::Server;
pub use server::Thread;
pub use step::*;
pub use wire::{Request, Usage};

use crate::support::{MWA, Outcome, Sandbox};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Harness {
    /// Both versions; see [`Lab::is_opencode2`].
    OpenCode,
    ClaudeCode,
    Codex,
    /// Codex with models that get its older tools for subagents.
    CodexV1,
}

pub struct Lab {
    pub harness: Harness,
    /// The harness as `mwa` calls it.
    pub name: &'static str,
    /// The two models, as a user would name them to this harness.
    pub strong: &'static str,
    pub cheap: &'static str,
    pub is_opencode2: bool,
    /// The harness of a mixed pair's workers, as `mwa` calls it.
    pub worker_harness: Option<&'static str>,
    sandbox: Sandbox,
    server: Server,
    /// The provider of a mixed pair's workers.
    workers_server: Option<Server>,
}

impl Lab {
    /// Version 1 with all that it does at a user's start, for measuring.
    pub fn opencode() -> Self {
        Self::new(Harness::OpenCode, "opencode", "lab/strong", "lab/cheap")
    }

    pub fn opencode1() -> Self {
        let mut lab = Self::opencode();
        setup::hurry_opencode(&mut lab);
        lab
    }

    pub fn opencode2() -> Self {
        let mut lab = Self::opencode1();
        lab.upgrade_opencode();
        lab
    }

    pub fn upgrade_opencode(&mut self) {
        setup::link_opencode2(self);
        self.is_opencode2 = true;
    }

    pub fn claude_code() -> Self {
        Self::new(Harness::ClaudeCode, "claude-code", "opus", "haiku")
    }

    pub fn codex() -> Self {
        Self::new(Harness::Codex, "codex", "gpt-6.2-sol", "gpt-6-luna")
    }

    pub fn codex_v1() -> Self {
        Self::new(Harness::CodexV1, "codex", "gpt-5.5", "gpt-5.6-luna")
    }

    fn new(harness: Harness, name: &'static str, strong: &'static str, cheap: &'static str) -> Self {
        let mut sandbox = Sandbox::new();
        let server = Server::start(harness, sandbox.project.clone());
        setup::prepare(&mut sandbox, harness, &server.url);
        Self {
            harness,
            name,
            strong,
            cheap,
            is_opencode2: false,
            worker_harness: None,
            sandbox,
            server,
            workers_server: None,
        }
    }

    /// Makes it a mixed pair, whose workers have a provider of their own in `claude-code`, `codex`,
    /// `opencode1` or `opencode2`. `install_pair`, `delegate`, `resume` and `worker` then follow.
    pub fn with_workers_in(mut self, other: &str) -> Self {
        let (harness, name, cheap) = match other {
            "claude-code" => (Harness::ClaudeCode, "claude-code", "haiku"),
            "codex" => (Harness::Codex, "codex", "gpt-6-luna"),
            _ => (Harness::OpenCode, "opencode", "lab/cheap"),
        };
        let server = Server::start(harness, self.project.clone());
        setup::connect(&mut self, harness, &server.url);
        if harness == Harness::OpenCode {
            setup::hurry_opencode(&mut self);
        }
        if other == "opencode2" {
            setup::link_opencode2(&self);
        }
        (self.worker_harness, self.cheap, self.workers_server) = (Some(name), cheap, Some(server));
        self
    }

    fn servers(&self) -> impl Iterator<Item = &Server> {
        [&self.server].into_iter().chain(&self.workers_server)
    }

    /// Gives the user an MCP server named `lab`, with the tools `lookup` and `write_file` (`path`, `content`).
    pub fn add_mcp_server(&self) {
        setup::declare_mcp_server(self, self.harness, &format!("{}/mcp", self.server.url));
    }

    /// Scripts the next manager context that starts.
    pub fn manager(&self, steps: impl IntoIterator<Item = Step>) -> Thread {
        self.server.script(false, "", steps.into_iter().collect())
    }

    /// Scripts the next worker that starts. A resumed worker goes on with its own script.
    pub fn worker(&self, steps: impl IntoIterator<Item = Step>) -> Thread {
        self.worker_for("", steps)
    }

    /// Scripts the next worker whose packet holds `cue`, for workers that start in no fixed order.
    pub fn worker_for(&self, cue: &str, steps: impl IntoIterator<Item = Step>) -> Thread {
        match &self.workers_server {
            // To its own harness it is a main thread.
            Some(server) => server.script(false, cue, steps.into_iter().collect()),
            None => self.server.script(true, cue, steps.into_iter().collect()),
        }
    }

    /// Runs the harness itself, headless, with the prompt `Go` and these flags.
    #[track_caller]
    pub fn run_harness(&self, flags: &[&str]) -> Outcome {
        self.finish(Running::start(self.harness_command(flags)))
    }

    pub fn harness_command(&self, flags: &[&str]) -> Command {
        let (program, headless) = match self.harness {
            Harness::OpenCode => ("opencode", "run"),
            Harness::ClaudeCode => ("claude", "-p"),
            Harness::Codex | Harness::CodexV1 => ("codex", "exec"),
        };
        // Its shared service has one port for the whole machine, and would outlive the test.
        let private: &[&str] = if self.is_opencode2 { &["--standalone"] } else { &[] };
        self.command_in_project(program, &[&[headless, "Go"], private, flags].concat())
    }

    #[track_caller]
    pub fn mwa(&self, args: &[&str]) -> Outcome {
        self.finish(self.start(MWA, args))
    }

    pub fn start(&self, program: &str, args: &[&str]) -> Running {
        Running::start(self.command_in_project(program, args))
    }

    fn command_in_project(&self, program: &str, args: &[&str]) -> Command {
        let mut command = self.command(program, args);
        // OpenCode believes this variable over its real working folder.
        command.env("PWD", &self.project);
        command
    }

    /// Waits for the command, and fails if a conversation had no script, or a step could not be played.
    #[track_caller]
    pub fn finish(&self, running: Running) -> Outcome {
        let outcome = running.finish();
        let faults: Vec<_> = self.servers().flat_map(Server::faults).collect();
        assert!(faults.is_empty(), "{}\n{outcome}", faults.join("\n"));
        outcome
    }

    /// The tokens that the server has reported, by the model id in the requests.
    pub fn usage(&self) -> BTreeMap<String, Usage> {
        self.servers().flat_map(Server::usage).collect()
    }
}

impl Deref for Lab {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for Lab {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let transcript: String = self.servers().map(Server::transcript).collect();
            eprintln!("--- transcript on {:?}\n{transcript}", self.harness);
        }
    }
}
