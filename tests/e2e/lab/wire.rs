//! The three model APIs: Anthropic Messages (Claude Code), chat completions (OpenCode), Responses (Codex).

use serde_json::{Value, json};

use super::Harness::{self, ClaudeCode, Codex, CodexV1, OpenCode};

/// One request, as the model saw it.
#[derive(Clone)]
pub struct Request {
    pub model: String,
    pub effort: Option<String>,
    /// The instructions that open the conversation.
    pub system: String,
    pub tools: Vec<String>,
    /// Every text that the model did not write itself: prompts, tool results and context from hooks.
    pub heard: Vec<String>,
    /// The end of `heard`: what came after the model's last message.
    pub news: Vec<String>,
    pub body: Value,
    pub(super) thread: String,
    pub(super) from_worker: bool,
    pub(super) from_opencode2: bool,
}

/// A part of the model's message.
#[derive(Debug, Clone)]
pub enum Block {
    Text(String),
    Call(String, Value),
    Freeform(&'static str, String),
}

/// `input` leaves out the cached tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

impl Request {
    pub(super) fn parse(harness: Harness, body: Value, header: impl Fn(&str) -> Option<String>) -> Self {
        let (messages, effort) = match harness {
            OpenCode => ("messages", &body["reasoning_effort"]),
            ClaudeCode => ("messages", &body["output_config"]["effort"]),
            Codex | CodexV1 => ("input", &body["reasoning"]["effort"]),
        };
        let (thread, worker_header) = match harness {
            OpenCode => (header("x-opencode-session-id"), "x-parent-session-id"),
            ClaudeCode => {
                let agent = "x-claude-code-agent-id";
                (header(agent).or(header("x-claude-code-session-id")), agent)
            }
            Codex | CodexV1 => (header("thread-id"), "x-codex-parent-thread-id"),
        };
        let mut system = texts(&body["system"]);
        let mut tools = tool_names(&body);
        let (mut heard, mut news) = (Vec::new(), Vec::new());
        for message in items(&body[messages]) {
            let role = message["role"].as_str().unwrap_or_default();
            if role == "assistant" || message["type"].as_str().is_some_and(|kind| kind.ends_with("_call")) {
                heard.append(&mut news);
            } else if matches!(role, "system" | "developer") && heard.is_empty() && news.is_empty() {
                system.extend(texts(message));
                tools.extend(tool_names(message));
            } else {
                news.extend(texts(message));
            }
        }
        heard.extend(news.clone());
        Self {
            model: body["model"].as_str().unwrap_or_default().into(),
            effort: effort.as_str().map(String::from),
            system: system.join("\n"),
            thread: thread.unwrap_or_default(),
            from_worker: header(worker_header).is_some(),
            from_opencode2: header("x-opencode-client").is_some(),
            tools,
            heard,
            news,
            body,
        }
    }

    /// `model` is named as a user would: requests drop the provider, and expand an alias.
    pub fn is_for(&self, model: &str) -> bool {
        self.model.contains(model.trim_start_matches("lab/"))
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    /// Codex answers a follow-up that it accepts with an empty result.
    pub(super) fn accepted_followups(&self) -> usize {
        let input = items(&self.body["input"]);
        let accepted =
            |call: &&Value| input.iter().any(|i| i["call_id"] == call["call_id"] && i["output"] == "");
        input.iter().filter(|item| item["name"] == "followup_task").filter(accepted).count()
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(parts) => parts.iter().flat_map(texts).collect(),
        Value::Object(_) => match value["encrypted_content"].as_str() {
            Some(sealed) => vec![unseal(sealed)],
            None => ["text", "content", "output"].iter().flat_map(|key| texts(&value[key])).collect(),
        },
        _ => Vec::new(),
    }
}

fn tool_names(holder: &Value) -> Vec<String> {
    let names = |tool: &Value| match tool["name"].as_str().or(tool["function"]["name"].as_str()) {
        Some(name) if tool["tools"].is_null() => vec![name.to_owned()],
        _ => tool_names(tool),
    };
    items(&holder["tools"]).iter().flat_map(names).collect()
}

const SEAL: &str = "gAAAA";

/// Stands for the encryption of Codex's real service: the models read the message, and hooks cannot.
pub fn seal(message: &str) -> String {
    message.bytes().fold(SEAL.into(), |sealed, byte| format!("{sealed}{byte:02x}"))
}

fn unseal(sealed: &str) -> String {
    let byte = |at| u8::from_str_radix(sealed.get(at..at + 2)?, 16).ok();
    let bytes: Option<Vec<u8>> = (SEAL.len()..sealed.len()).step_by(2).map(byte).collect();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(sealed.into())
}

/// The event stream for one message. `number` keeps its ids unique.
pub fn stream(harness: Harness, model: &str, number: usize, blocks: &[Block], usage: Usage) -> String {
    let events = match harness {
        OpenCode => chat_completion(model, number, blocks, usage),
        ClaudeCode => anthropic_message(model, number, blocks, usage),
        Codex | CodexV1 => response(number, blocks, usage),
    };
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.iter().map(frame).collect()
}

fn calls_a_tool(blocks: &[Block]) -> bool {
    blocks.iter().any(|block| !matches!(block, Block::Text(_)))
}

fn chat_completion(model: &str, number: usize, blocks: &[Block], usage: Usage) -> Vec<Value> {
    let chunk = |choice| json!({"id": format!("chat_{number}"), "model": model, "choices": [choice]});
    let mut events = Vec::new();
    let mut calls = 0..;
    for block in blocks {
        let delta = match block {
            Block::Text(text) => json!({"role": "assistant", "content": text}),
            Block::Call(name, arguments) => {
                let index = calls.next().unwrap();
                json!({"role": "assistant", "tool_calls": [{
                    "index": index, "id": format!("call_{number}_{index}"), "type": "function",
                    "function": {"name": name, "arguments": arguments.to_string()},
                }]})
            }
            Block::Freeform(..) => unreachable!("only Codex has free-form tools"),
        };
        events.push(chunk(json!({"index": 0, "delta": delta})));
    }
    let reason = if calls_a_tool(blocks) { "tool_calls" } else { "stop" };
    let mut last = chunk(json!({"index": 0, "delta": {}, "finish_reason": reason}));
    let Usage { input, cached, output } = usage;
    last["usage"] = json!({
        "prompt_tokens": input + cached, "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens": output, "total_tokens": input + cached + output,
    });
    events.push(last);
    events
}

fn anthropic_message(model: &str, number: usize, blocks: &[Block], usage: Usage) -> Vec<Value> {
    let mut events = vec![json!({"type": "message_start", "message": {
        "id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": model, "content": [],
        "usage": {
            "input_tokens": usage.input, "cache_read_input_tokens": usage.cached,
            "cache_creation_input_tokens": 0, "output_tokens": 1,
        },
    }})];
    for (index, block) in blocks.iter().enumerate() {
        let (start, delta) = match block {
            Block::Text(text) => {
                (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}))
            }
            Block::Call(name, arguments) => (
                json!({"type": "tool_use", "id": format!("toolu_{number}_{index}"), "name": name, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            ),
            Block::Freeform(..) => unreachable!("only Codex has free-form tools"),
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": if calls_a_tool(blocks) { "tool_use" } else { "end_turn" }});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": usage.output}}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn response(number: usize, blocks: &[Block], usage: Usage) -> Vec<Value> {
    let id = format!("resp_{number}");
    let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
    for (index, block) in blocks.iter().enumerate() {
        let call_id = format!("call_{number}_{index}");
        let item = match block {
            Block::Text(text) => json!({
                "type": "message", "id": format!("msg_{number}_{index}"), "role": "assistant",
                "content": [{"type": "output_text", "text": text}],
            }),
            Block::Call(name, arguments) => {
                let (namespace, name) = name.split_once('.').map_or((None, &**name), |(a, b)| (Some(a), b));
                json!({
                    "type": "function_call", "call_id": call_id, "namespace": namespace, "name": name,
                    "arguments": arguments.to_string(),
                })
            }
            Block::Freeform(name, input) => {
                json!({"type": "custom_tool_call", "call_id": call_id, "name": name, "input": input})
            }
        };
        events.push(json!({"type": "response.output_item.done", "item": item}));
    }
    let Usage { input, cached, output } = usage;
    events.push(json!({"type": "response.completed", "response": {"id": id, "usage": {
        "input_tokens": input + cached, "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": output, "total_tokens": input + cached + output,
    }}}));
    events
}
