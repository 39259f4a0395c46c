//! The MCP server, on stdin and stdout. This is the only code that runs on an async runtime.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, RwLock};
use std::task::{self, Poll};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, ReadBuf, Stdin};
use tokio::time::timeout;

use super::delegate::{Answer, Call, not_started};
use crate::harness;
use crate::install::Installed;
use crate::rules::settings::Kind;
use crate::session::Guard;
use crate::store::Project;
use crate::sys::process;

const TOOL: &str = "delegate";
const DESCRIPTION: &str = "Give the worker a packet or a QUESTION, and wait for its report and mwa's verdict. Paths and commands are relative to the folder in which this session started. Approving the call approves the packet's edits and commands.";
/// Progress keeps a harness from timing the call out.
const PROGRESS: Duration = Duration::from_secs(10);
const FIRST_PROGRESS: Duration = Duration::from_secs(1);
const SIGNAL_POLL: Duration = Duration::from_millis(200);

/// Makes the guard for a manager in this harness.
pub type Wiring = fn(&'static dyn harness::Harness) -> Result<Guard>;

/// The manager has closed the server's input, or has died.
static INPUT_ENDED: AtomicBool = AtomicBool::new(false);
/// Each call holds this for reading, so that the server can wait for them all.
static CALLS: RwLock<()> = RwLock::new(());

/// Serves until the input ends or a signal comes, and then ends the workers.
pub fn serve(wiring: Wiring) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let served = runtime.block_on(async {
        let service = match (Server { wiring }).serve((Input(tokio::io::stdin()), tokio::io::stdout())).await
        {
            Err(_) if INPUT_ENDED.load(Ordering::Relaxed) => return Ok(()),
            service => service.context("`mwa mcp` speaks MCP on stdin; only a harness starts it")?,
        };
        let mut ended = std::pin::pin!(service.waiting());
        while timeout(SIGNAL_POLL, &mut ended).await.is_err() && !process::interrupted() {}
        Ok(())
    });
    INPUT_ENDED.store(true, Ordering::Relaxed);
    drop(CALLS.write());
    // A read of stdin cannot be called off.
    runtime.shutdown_background();
    served
}

/// rmcp would let calls go on for seconds after the input has ended.
struct Input(Stdin);

impl AsyncRead for Input {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut task::Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let read = Pin::new(&mut self.0).poll_read(task, buffer);
        if read.is_ready() && room > 0 && buffer.remaining() == room {
            INPUT_ENDED.store(true, Ordering::Relaxed);
        }
        read
    }
}

struct Server {
    wiring: Wiring,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("mwa", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![tool()]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != TOOL {
            return Err(ErrorData::invalid_params(format!("the only tool is `{TOOL}`"), None));
        }
        let (wiring, arguments) = (self.wiring, Value::from(request.arguments.unwrap_or_default()));
        let meta = serde_json::from_value(json!(context.meta)).unwrap_or_default();
        let heading = Arc::new(OnceLock::new());
        let (opened, cancellation) = (Arc::clone(&heading), context.ct.clone());
        let mut call = tokio::task::spawn_blocking(move || {
            let _running = CALLS.read();
            let is_cancelled = || cancellation.is_cancelled() || INPUT_ENDED.load(Ordering::Relaxed);
            answer(wiring, &arguments, &meta, &is_cancelled, &|heading| drop(opened.set(heading)))
        });
        let (start, mut pause) = (Instant::now(), FIRST_PROGRESS);
        let answer = loop {
            if let Ok(answer) = timeout(std::mem::replace(&mut pause, PROGRESS), &mut call).await {
                break answer.context("mwa crashed").flatten();
            }
            if let Some(token) = context.meta.get_progress_token() {
                let (seconds, heading) =
                    (start.elapsed().as_secs(), heading.get().map_or("starting", String::as_str));
                let progress = ProgressNotificationParam::new(token, seconds as f64);
                let _ = context
                    .peer
                    .notify_progress(progress.with_message(format!("{heading} ({seconds} s)")))
                    .await;
            }
        };
        // Text only: a harness may show structured content in its place.
        let text = |text: String| vec![ContentBlock::text(text)];
        let result = match answer {
            Ok(Answer::Judged(verdict)) => CallToolResult::success(text(verdict)),
            Ok(Answer::NotTried(reason)) => CallToolResult::error(text(reason)),
            Err(error) => CallToolResult::error(text(format!(
                "The mwa guard failed: {error:#}. Stop, and tell the user."
            ))),
        };
        Ok(result.into())
    }
}

fn answer(
    wiring: Wiring,
    arguments: &Value,
    meta: &Map<String, Value>,
    is_cancelled: &dyn Fn() -> bool,
    on_open: &dyn Fn(String),
) -> Result<Answer> {
    let installed = installed()?;
    let manager = installed.harness();
    let guard = wiring(manager)?;
    let workers = match installed.workers(&guard.engine.project) {
        Ok(workers) => workers,
        Err(error) => return Ok(not_started(&format!("{error:#}. Tell the user."))),
    };
    let session = manager.mixed().and_then(|manager| manager.session(meta));
    let session = session.unwrap_or_else(|| format!("mcp-{}", std::process::id()));
    Call { guard: &guard, session: &session, arguments, is_cancelled, on_open }.answer(&workers)
}

/// The mixed pair that this server serves. Its files name the manager's harness; without that, the first serves.
fn installed() -> Result<Installed> {
    let project = Project::here()?;
    for manager in harness::of_manager().map_or(harness::ALL.to_vec(), |manager| vec![manager]) {
        if let Some(found) =
            Installed::find(manager, &project)?.filter(|it| it.record.settings.worker_harness.is_some())
        {
            return Ok(found);
        }
    }
    anyhow::bail!("no mixed pair is installed here; run `mwa install HARNESS --worker-harness OTHER`")
}

fn tool() -> Tool {
    let mut schema = json!({
        "type": "object",
        "properties": {
            "packet": { "type": "string", "description": "The packet; with `resume`, your message to that worker" },
            "resume": { "type": "integer", "description": "The number of the round whose worker goes on. Leave it out for a new worker" },
        },
        "required": ["packet"],
    });
    // What is wrong with the install is for a call to report.
    let installed = installed().ok();
    let agents = installed.iter().flat_map(|installed| &installed.record.settings.agents);
    let workers: Vec<_> =
        agents.filter(|(_, agent)| agent.kind == Kind::Worker).map(|(name, _)| name).collect();
    if workers.len() > 1 {
        schema["properties"]["worker"] =
            json!({ "type": "string", "enum": workers, "description": "A new worker's role" });
    }
    let tool = Tool::new(TOOL, DESCRIPTION, schema.as_object().cloned().unwrap_or_default());
    match harness::of_manager().and_then(|manager| manager.mixed()) {
        Some(manager) if manager.needs_read_only_hint() => {
            tool.annotate(ToolAnnotations::new().read_only(true))
        }
        _ => tool,
    }
}
