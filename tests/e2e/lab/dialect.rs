//! Turns a neutral step into the tool calls that a real model would make on each harness.

use std::path::Path;

use serde_json::{Value, json};

use super::Harness::{self, ClaudeCode, Codex, CodexV1, OpenCode};
use super::Request;
use super::step::{Action, Step};
use super::wire::{Block, seal};

pub struct Dialect<'a> {
    pub harness: Harness,
    pub project: &'a Path,
    pub request: &'a Request,
    /// How many delegations have been played. Codex's task names are `task_1`, `task_2` and so on.
    pub tasks: &'a mut usize,
}

impl Dialect<'_> {
    /// The model's messages for one step: what the harness needs first, if anything, then the step itself.
    pub fn messages(&mut self, step: &Step) -> Vec<Vec<Block>> {
        let mut first = Vec::new();
        let blocks = self.blocks(step, &mut first);
        if first.is_empty() { vec![blocks] } else { vec![first, blocks] }
    }

    fn blocks(&mut self, step: &Step, first: &mut Vec<Block>) -> Vec<Block> {
        let (name, mut arguments) = match &step.action {
            Action::Say(text) => return vec![Block::Text(text.clone())],
            Action::Together(steps) => return steps.iter().flat_map(|s| self.blocks(s, first)).collect(),
            Action::Computed(_) | Action::ApiError => panic!("this step cannot be part of `together`"),
            Action::Tool(name) => (name.as_str(), json!({})),
            Action::Mcp(name) => return vec![self.mcp(name, &step.extra)],
            Action::Shell(command) => self.shell(command, step.escalated),
            Action::Read(path) => self.read(path),
            Action::Patch(hunks) => self.patch(hunks),
            Action::Write { path, text } => {
                first.extend(self.read_before_changing(path));
                self.write(path, text)
            }
            Action::Edit { path, old, new } => {
                first.extend(self.read_before_changing(path));
                self.edit(path, old, new)
            }
            Action::Delegate { packet, .. } if self.is_mixed() => {
                (self.mwa_tool(), json!({"packet": packet}))
            }
            Action::Resume(message) if self.is_mixed() => {
                (self.mwa_tool(), json!({"packet": message, "resume": last_round(&self.request.heard)}))
            }
            Action::Delegate { agent, packet } => self.delegate(agent, packet, &step.extra, first),
            Action::Resume(message) => self.resume(message, first),
        };
        for (key, value) in step.extra.as_object().expect("arguments are a JSON object") {
            arguments[key] = value.clone();
        }
        vec![self.call((name, arguments))]
    }

    fn call(&self, (name, arguments): (&str, Value)) -> Block {
        // Current Codex models reach the shell and the patch tool through JavaScript.
        let script = |tool: &str, input: &Value| {
            let call = format!("const result = await tools.{tool}({input}); text(result.output ?? result);");
            Block::Freeform("exec", format!("// @exec: {{\"yield_time_ms\": 60000}}\n{call}"))
        };
        match (self.harness, name, self.request.offers("exec")) {
            (Codex | CodexV1, "exec_command", true) => script(name, &arguments),
            (Codex | CodexV1, "apply_patch", true) => script(name, &arguments["patchText"]),
            (Codex | CodexV1, "apply_patch", false) => {
                Block::Freeform("apply_patch", arguments["patchText"].as_str().unwrap().into())
            }
            (OpenCode, ..) if self.request.from_opencode2 => renamed_for_opencode2(name, arguments),
            _ => Block::Call(name.into(), arguments),
        }
    }

    fn is_mixed(&self) -> bool {
        self.request.tools.iter().any(|tool| tool.ends_with("delegate"))
    }

    fn mwa_tool(&self) -> &'static str {
        match self.harness {
            OpenCode => "mwa_delegate",
            ClaudeCode => "mcp__mwa__delegate",
            Codex | CodexV1 => "mcp__mwa.delegate",
        }
    }

    fn mcp(&self, tool: &str, arguments: &Value) -> Block {
        let name = match self.harness {
            OpenCode if self.request.offers("execute") => {
                let code = format!("return await tools.lab.{tool}({arguments})");
                return Block::Call("execute".into(), json!({ "code": code }));
            }
            OpenCode => format!("lab_{tool}"),
            ClaudeCode => format!("mcp__lab__{tool}"),
            Codex | CodexV1 if self.request.offers("exec") => {
                return Block::Freeform("exec", format!("text(await tools.mcp__lab__{tool}({arguments}));"));
            }
            Codex | CodexV1 => format!("mcp__lab.{tool}"),
        };
        Block::Call(name, arguments.clone())
    }

    fn shell(&self, command: &str, escalated: bool) -> Call {
        match self.harness {
            OpenCode => ("bash", json!({"command": command})),
            ClaudeCode => ("Bash", json!({"command": command})),
            Codex | CodexV1 => {
                let mut arguments = json!({"cmd": command, "yield_time_ms": 30000});
                if escalated {
                    arguments["sandbox_permissions"] = json!("require_escalated");
                    arguments["justification"] = json!("It has to write.");
                }
                ("exec_command", arguments)
            }
        }
    }

    fn read(&self, path: &str) -> Call {
        match self.harness {
            OpenCode => ("read", json!({"filePath": self.project.join(path)})),
            ClaudeCode => ("Read", json!({"file_path": self.project.join(path)})),
            Codex | CodexV1 => self.shell(&format!("cat '{path}'"), false),
        }
    }

    /// Claude Code refuses to change a file that the model has not read, before any hook is asked.
    fn read_before_changing(&self, path: &str) -> Option<Block> {
        (self.harness == ClaudeCode && self.project.join(path).exists()).then(|| self.call(self.read(path)))
    }

    fn patches_only(&self) -> bool {
        matches!(self.harness, Codex | CodexV1)
            || ["apply_patch", "patch"].iter().any(|tool| self.request.offers(tool))
    }

    fn write(&self, path: &str, text: &str) -> Call {
        let file = self.project.join(path);
        match self.harness {
            _ if self.patches_only() => self.patch(&format!("*** Add File: {path}\n{}", marked('+', text))),
            ClaudeCode => ("Write", json!({"file_path": file, "content": text})),
            _ => ("write", json!({"filePath": file, "content": text})),
        }
    }

    fn edit(&self, path: &str, old: &str, new: &str) -> Call {
        let file = self.project.join(path);
        match self.harness {
            _ if self.patches_only() => {
                self.patch(&format!("*** Update File: {path}\n@@\n{}{}", marked('-', old), marked('+', new)))
            }
            ClaudeCode => ("Edit", json!({"file_path": file, "old_string": old, "new_string": new})),
            _ => ("edit", json!({"filePath": file, "oldString": old, "newString": new})),
        }
    }

    fn patch(&self, hunks: &str) -> Call {
        let hunks = hunks.trim_end_matches('\n');
        ("apply_patch", json!({"patchText": format!("*** Begin Patch\n{hunks}\n*** End Patch")}))
    }

    fn delegate(&mut self, agent: &str, packet: &str, extra: &Value, first: &mut Vec<Block>) -> Call {
        *self.tasks += 1;
        let plain = json!({"description": "Delegated work", "subagent_type": agent, "prompt": packet});
        match self.harness {
            OpenCode => ("task", plain),
            ClaudeCode => ("Agent", plain),
            CodexV1 => ("multi_agent_v1.spawn_agent", json!({"agent_type": agent, "message": packet})),
            Codex => {
                let task = extra["task_name"].as_str().map_or(format!("task_{}", self.tasks), String::from);
                first.push(self.call(self.write(&format!(".mwa/packets/{task}.md"), packet)));
                let message = seal(packet);
                (
                    "collaboration.spawn_agent",
                    json!({"task_name": task, "agent_type": agent, "fork_turns": "none", "message": message}),
                )
            }
        }
    }

    fn resume(&self, message: &str, first: &mut Vec<Block>) -> Call {
        let id = worker_ids(self.harness, &self.request.heard).pop().expect("there is no worker to resume");
        match self.harness {
            OpenCode => (
                "task",
                json!({"description": "Retry", "subagent_type": "worker", "prompt": message, "task_id": id}),
            ),
            ClaudeCode => ("SendMessage", json!({"to": id, "summary": "Retry", "message": message})),
            Codex => {
                if message.contains("Allowed Files:") {
                    let file = format!(".mwa/packets/{}.md", id.trim_start_matches("/root/"));
                    first.push(self.call(self.write(&file, message)));
                }
                ("collaboration.followup_task", json!({"target": id, "message": seal(message)}))
            }
            CodexV1 => ("multi_agent_v1.send_input", json!({"target": id, "message": message})),
        }
    }

    /// The message with which a manager waits, while a worker that it started has not reported.
    pub fn wait(&self) -> Option<Vec<Block>> {
        let Request { heard, news, .. } = self.request;
        let count = |marker: &str| heard.iter().map(|text| text.matches(marker).count()).sum::<usize>();
        match self.harness {
            OpenCode => None,
            ClaudeCode => {
                let started = count("Async agent launched") + count("\"message\":\"Resuming agent");
                (started > count("<task-notification>")).then(|| vec![Block::Text("Waiting.".into())])
            }
            Codex => {
                let started = count("{\"task_name\":") + self.request.accepted_followups();
                let wait = Block::Call("collaboration.wait_agent".into(), json!({}));
                (started > count("Message Type: FINAL_ANSWER")).then(|| vec![wait])
            }
            CodexV1 => {
                let mut ids = worker_ids(CodexV1, news);
                if news.iter().any(|text| text.contains("\"submission_id\"")) {
                    ids.extend(worker_ids(CodexV1, heard).pop());
                }
                let wait = |id| Block::Call("multi_agent_v1.wait_agent".into(), json!({"targets": [id]}));
                (!ids.is_empty()).then(|| ids.into_iter().map(wait).collect())
            }
        }
    }
}

type Call = (&'static str, Value);

/// Scripts name OpenCode's tools and arguments as version 1 does.
fn renamed_for_opencode2(name: &str, arguments: Value) -> Block {
    let renamed = |name: &str| {
        match name {
            "bash" => "shell",
            "task" => "subagent",
            "apply_patch" => "patch",
            "filePath" => "path",
            "subagent_type" => "agent",
            "task_id" => "sessionID",
            other => other,
        }
        .to_owned()
    };
    let arguments = arguments.as_object().unwrap().iter().map(|(key, value)| (renamed(key), value.clone()));
    Block::Call(renamed(name), Value::Object(arguments.collect()))
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}

/// The round of the latest verdict.
fn last_round(texts: &[String]) -> u64 {
    let verdicts = texts.iter().flat_map(|text| text.split("mwa verdict: ").skip(1));
    let rounds =
        verdicts.filter_map(|verdict| verdict.split_once("round ")?.1.split(',').next()?.parse().ok());
    rounds.last().expect("there is no round to resume")
}

/// The workers that the harness has named in `texts`, oldest first.
fn worker_ids(harness: Harness, texts: &[String]) -> Vec<String> {
    let label = match harness {
        OpenCode if texts.iter().any(|text| text.contains("<subagent sessionID=")) => {
            "<subagent sessionID=\""
        }
        OpenCode => "<task id=\"",
        ClaudeCode => "agentId: ",
        Codex => "{\"task_name\":\"",
        CodexV1 => "{\"agent_id\":\"",
    };
    let after_label = texts.iter().flat_map(|text| text.split(label).skip(1));
    after_label.filter_map(|rest| rest.split(['"', ' ', '\n']).next()).map(String::from).collect()
}
