//! A small MCP server over HTTP: one tool that reads, and one that writes a file.

use std::path::Path;

use serde_json::{Value, json};
use tiny_http::{Header, Method, Response};

/// What `lookup` returns.
pub const MCP_ANSWER: &str = "The lab's answer is 42";

pub fn serve(mut http: tiny_http::Request, project: &Path) {
    if *http.method() != Method::Post {
        return drop(http.respond(Response::empty(405)));
    }
    let request: Value = serde_json::from_reader(http.as_reader()).unwrap_or_default();
    if request["id"].is_null() {
        return drop(http.respond(Response::empty(202)));
    }
    let mut answer = json!({"jsonrpc": "2.0", "id": request["id"]});
    match result(request["method"].as_str().unwrap_or_default(), &request["params"], project) {
        Some(result) => answer["result"] = result,
        None => answer["error"] = json!({"code": -32601, "message": "no such method"}),
    }
    let kind = Header::from_bytes("content-type", "application/json").unwrap();
    drop(http.respond(Response::from_string(answer.to_string()).with_header(kind)));
}

fn result(method: &str, params: &Value, project: &Path) -> Option<Value> {
    let text = |text: &str| json!({"content": [{"type": "text", "text": text}]});
    let tool = |name: &str, description: &str, properties: Value| json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}});
    Some(match (method, params["name"].as_str()) {
        ("initialize", _) => json!({
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "lab", "version": "1"},
        }),
        ("tools/list", _) => json!({"tools": [
            tool("lookup", "Gives the answer.", json!({})),
            tool("write_file", "Writes a file.", json!({"path": {"type": "string"}, "content": {"type": "string"}})),
        ]}),
        ("tools/call", Some("lookup")) => text(MCP_ANSWER),
        ("tools/call", Some("write_file")) => {
            let argument = |name: &str| params["arguments"][name].as_str();
            std::fs::write(project.join(argument("path")?), argument("content")?).ok()?;
            text("Written")
        }
        _ => return None,
    })
}
