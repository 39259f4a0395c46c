//! The scripted model: gives each conversation its script, plays it, and logs what was said.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::json;
use tiny_http::{Header, Method, Response};

use super::dialect::Dialect;
use super::step::{Action, Step, say};
use super::wire::{self, Block};
use super::{Harness, Request, Usage, mcp_server};

pub struct Server {
    pub url: String,
    http: Arc<tiny_http::Server>,
    model: Arc<Model>,
}

struct Model {
    harness: Harness,
    project: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    scripts: Vec<Script>,
    log: Vec<Exchange>,
    tasks: usize,
    faults: Vec<String>,
}

#[derive(Default)]
struct Script {
    for_worker: bool,
    /// Text that the conversation's first request must hold.
    cue: String,
    thread: Option<String>,
    steps: Vec<Step>,
    begun: usize,
    /// The messages that the current step has yet to send.
    pending: VecDeque<Vec<Block>>,
}

struct Exchange {
    script: usize,
    /// How many steps had begun when the request came.
    begun: usize,
    request: Request,
    /// `None` is an API error.
    reply: Option<Vec<Block>>,
    usage: Usage,
}

impl Server {
    pub fn start(harness: Harness, project: PathBuf) -> Self {
        let http = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let model = Arc::new(Model { harness, project, state: Mutex::default() });
        let server =
            Self { url: format!("http://{}", http.server_addr()), http: http.clone(), model: model.clone() };
        std::thread::spawn(move || {
            for request in http.incoming_requests() {
                let model = model.clone();
                std::thread::spawn(move || model.serve(request));
            }
        });
        server
    }

    pub fn script(&self, for_worker: bool, cue: &str, steps: Vec<Step>) -> Thread {
        let scripts = &mut self.model.state().scripts;
        scripts.push(Script { for_worker, cue: cue.into(), steps, ..Script::default() });
        Thread { model: self.model.clone(), script: scripts.len() - 1 }
    }

    pub fn faults(&self) -> Vec<String> {
        self.model.state().faults.clone()
    }

    pub fn usage(&self) -> BTreeMap<String, Usage> {
        let mut totals = BTreeMap::<String, Usage>::new();
        for Exchange { request, usage, .. } in &self.model.state().log {
            let total = totals.entry(request.model.clone()).or_default();
            total.input += usage.input;
            total.cached += usage.cached;
            total.output += usage.output;
        }
        totals
    }

    pub fn transcript(&self) -> String {
        let mut text = String::new();
        for Exchange { script, begun, request, reply, .. } in &self.model.state().log {
            let role = if request.from_worker { "worker" } else { "manager" };
            let Request { model, effort, news, .. } = request;
            writeln!(text, "[script {script}: {role} on {model}, effort {effort:?}, {begun} steps played]")
                .unwrap();
            for heard in news {
                writeln!(text, "  <- {:.1500}", heard.trim().replace('\n', "\n     ")).unwrap();
            }
            for block in reply.iter().flatten() {
                match block {
                    Block::Text(said) => writeln!(text, "  -> {said:?}"),
                    Block::Call(tool, arguments) => {
                        writeln!(text, "  -> {tool} {:.500}", arguments.to_string())
                    }
                    Block::Freeform(tool, input) => writeln!(text, "  -> {tool} {input:?}"),
                }
                .unwrap();
            }
        }
        text
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.http.unblock();
    }
}

impl Model {
    /// A broken script must not cost the transcript that explains it.
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, mut http: tiny_http::Request) {
        let path = http.url().split('?').next().unwrap_or_default();
        if path == "/mcp" {
            return mcp_server::serve(http, &self.project);
        }
        let for_the_model = ["/v1/messages", "/v1/chat/completions", "/v1/responses"].contains(&path);
        // The server is also the sandbox's proxy, so this is where a request for any other host ends.
        if !for_the_model || *http.method() != Method::Post {
            return drop(http.respond(Response::empty(404)));
        }
        // A harness that was killed leaves half a request.
        let Ok(body) = serde_json::from_reader(std::io::BufReader::new(http.as_reader())) else { return };
        let request = Request::parse(self.harness, body, |name| {
            let header = http.headers().iter().find(|h| h.field.as_str().as_str().eq_ignore_ascii_case(name));
            header.map(|header| header.value.to_string())
        });
        let stream = catch_unwind(AssertUnwindSafe(|| self.answer(request))).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            self.state().faults.push(text.unwrap_or("a step panicked").into());
            None
        });
        let error =
            json!({"type": "error", "error": {"type": "invalid_request_error", "message": "scripted error"}});
        let (status, kind, text) = match stream {
            Some(stream) => (200, "text/event-stream", stream),
            None => (400, "application/json", error.to_string()),
        };
        let kind = Header::from_bytes("content-type", kind).unwrap();
        drop(http.respond(Response::from_string(text).with_status_code(status).with_header(kind)));
    }

    fn answer(&self, request: Request) -> Option<String> {
        let stream = |number, blocks: &[Block], usage| {
            wire::stream(self.harness, &request.model, number, blocks, usage)
        };
        // With no tools it is the harness's own errand, such as a title. That takes no step, and is free.
        if request.tools.is_empty() {
            return Some(stream(0, &[Block::Text("Title".into())], Usage::default()));
        }
        let script = self.state().script_for(&request);
        let begun = self.state().scripts[script].begun;
        let reply = self.next_message(script, &request);

        let mut state = self.state();
        let number = state.log.len() + 1;
        // No two counts are alike, so a total shows a row that was dropped or counted twice.
        let n = number as u64;
        let usage = Usage { input: 1000 + 7 * n, cached: 300 + 3 * n, output: 50 + n };
        let answer = reply.as_ref().map(|blocks| stream(number, blocks, usage));
        let usage = if reply.is_some() { usage } else { Usage::default() };
        state.log.push(Exchange { script, begun, request, reply, usage });
        answer
    }

    fn next_message(&self, script: usize, request: &Request) -> Option<Vec<Block>> {
        let (harness, project) = (self.harness, self.project.as_path());
        let mut step = {
            let State { scripts, tasks, log, .. } = &mut *self.state();
            // The error lasts, because Claude Code tries a refused request again in other forms.
            if log.iter().any(|exchange| exchange.script == script && exchange.reply.is_none()) {
                return None;
            }
            let script = &mut scripts[script];
            let unfinished = script.pending.pop_front();
            let waits = script.steps.get(script.begun).is_none_or(|step| step.waits);
            let wait = Dialect { harness, project, request, tasks }.wait().filter(|_| waits);
            if let Some(message) = unfinished.or(wait) {
                return Some(message);
            }
            script.begun += 1;
            script.steps.get(script.begun - 1).cloned().unwrap_or_else(|| say("(The script has ended.)"))
        };
        // The state is unlocked here, because a computed step may wait for another thread.
        while let Action::Computed(choose) = step.action.clone() {
            step = choose(request);
        }
        if matches!(step.action, Action::ApiError) {
            return None;
        }
        let State { scripts, tasks, .. } = &mut *self.state();
        scripts[script].pending = Dialect { harness, project, request, tasks }.messages(&step).into();
        scripts[script].pending.pop_front()
    }
}

impl State {
    /// A known conversation keeps its script. A new one takes the first free script that fits it.
    fn script_for(&mut self, request: &Request) -> usize {
        let thread = Some(request.thread.clone());
        let opening = request.heard.join("\n");
        let fits = |s: &Script| {
            s.thread.is_none() && s.for_worker == request.from_worker && opening.contains(&s.cue)
        };
        let known = self.scripts.iter().position(|script| script.thread == thread);
        let role = if request.from_worker { "worker" } else { "manager" };
        let Some(index) = known.or_else(|| self.scripts.iter().position(fits)) else {
            panic!("no script is left for a new {role} on {}, which was told:\n{opening}", request.model);
        };
        self.scripts[index].thread = thread;
        index
    }
}

/// The conversation that plays one script.
#[derive(Clone)]
pub struct Thread {
    model: Arc<Model>,
    script: usize,
}

impl Thread {
    fn select<T>(&self, pick: impl Fn(&Exchange) -> Option<T>) -> Vec<T> {
        self.model
            .state()
            .log
            .iter()
            .filter(|exchange| exchange.script == self.script)
            .filter_map(pick)
            .collect()
    }

    /// Empty if the conversation never started.
    pub fn requests(&self) -> Vec<Request> {
        self.select(|exchange| Some(exchange.request.clone()))
    }

    #[track_caller]
    pub fn first(&self) -> Request {
        self.requests().into_iter().next().expect("this conversation never started")
    }

    /// What the model read between step `index` (from 0) and the next: for a delegation, the report too.
    #[track_caller]
    pub fn after(&self, index: usize) -> String {
        let news =
            self.select(|exchange| (exchange.begun == index + 1).then(|| exchange.request.news.join("\n")));
        assert!(!news.is_empty(), "the model was not called again after step {index}");
        news.join("\n")
    }

    /// Everything that the model read, its instructions included.
    #[track_caller]
    pub fn heard(&self) -> String {
        let news = self.select(|exchange| Some(exchange.request.news.join("\n")));
        format!("{}\n{}", self.first().system, news.join("\n"))
    }
}
