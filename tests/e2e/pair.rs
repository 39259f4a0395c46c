//! A small project with the pair installed, for the scenarios to misbehave in.

use crate::lab::*;
use crate::support::Outcome;

pub const PACKET: &str = "TASK: Make a good\nAllowed Files: a.txt\nVerify Command: sh check.sh a.txt";
pub const CHECK: &str = "sh check.sh a.txt";
pub const REPORT: &str = "STATUS: DONE\nFiles changed: a.txt\nVerify: sh check.sh a.txt -> exit 0";

pub const PASS: &str = "mwa verdict: PASS";
pub const FAIL: &str = "mwa verdict: FAIL";
pub const UNVERIFIED: &str = "mwa verdict: UNVERIFIED";
pub const REFUSED: &str = "mwa refused this";

/// Runs the Verify Command.
pub fn check() -> Step {
    shell(CHECK)
}

/// A whole attempt that leaves `a.txt` with this line, and claims that the check passed.
pub fn attempt(line: &str) -> [Step; 3] {
    [write("a.txt", &format!("{line}\n")), check(), say(REPORT)]
}

impl Lab {
    /// Installs the pair, and commits a project whose check passes once a file says `good`.
    pub fn install_pair(&self, flags: &[&str]) {
        self.write("a.txt", "old\n");
        self.write("b.txt", "old\n");
        self.write("check.sh", "grep -qx good \"$1\" || { echo \"$1 is not good\"; exit 3; }\n");
        let models = ["install", self.name, "--manager-model", self.strong, "--worker-model", self.cheap];
        let trust: &[&str] = if self.name == "codex" { &["--trust-hooks"] } else { &[] };
        let mixed = self.worker_harness.map_or(Vec::new(), |name| vec!["--worker-harness", name]);
        self.mwa(&[&models, trust, &mixed, flags].concat()).exits(0);
        self.commit("Add the project");
    }

    /// Puts the harness's own prompts out of the way, so that only mwa refuses anything.
    fn free_flags(&self) -> &'static [&'static str] {
        match self.harness {
            Harness::ClaudeCode => &["--permission-mode", "acceptEdits", "--allowedTools", "Bash"],
            _ => &[],
        }
    }

    pub fn manager_flags(&self) -> Vec<&'static str> {
        let manager = if self.name == "codex" { ["-p", "mwa"] } else { ["--agent", "project-manager"] };
        [&manager, self.free_flags()].concat()
    }

    #[track_caller]
    pub fn run_manager(&self) -> Outcome {
        let mut command = self.harness_command(&self.manager_flags());
        // A headless Codex can ask nobody, so only mwa can let a command leave the sandbox.
        if self.name == "codex" {
            command.env("MWA_UNATTENDED", "1");
        }
        self.finish(Running::start(command)).exits(0)
    }

    /// Runs the harness's own default agent.
    #[track_caller]
    pub fn run_plain(&self) -> Outcome {
        self.run_harness(self.free_flags()).exits(0)
    }

    pub fn rounds(&self) -> Vec<serde_json::Value> {
        self.mwa(&["round", "list", "--json"]).exits(0).json().as_array().unwrap().clone()
    }

    /// Each round's attempt and verdict, such as `2 FAIL`.
    pub fn verdicts(&self) -> Vec<String> {
        let line = |round: &serde_json::Value| {
            format!("{} {}", round["attempt"], round["verdict"].as_str().unwrap_or("open"))
        };
        self.rounds().iter().map(line).collect()
    }
}

impl Thread {
    /// Asserts what the model read after a step.
    #[track_caller]
    pub fn was_told(&self, step: usize, texts: &[&str]) {
        let heard = self.after(step);
        for text in texts {
            assert!(heard.contains(text), "after step {step}, expected {text:?} in:\n{heard}");
        }
    }
}
