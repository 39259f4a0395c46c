//! What a harness reports, in no harness's dialect.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;

use crate::round::Call;

pub struct Event<'a> {
    pub agent: Agent<'a>,
    /// The manager's session; or a worker's own thread, where that is a session that does not name the manager's.
    pub session: &'a str,
    /// The absolute folder in which the agent works.
    pub cwd: PathBuf,
    pub occasion: Occasion<'a>,
    pub transcripts: Box<dyn Transcripts + 'a>,
}

pub enum Agent<'a> {
    /// `name` is a role, or its stronger stand-in. `thread` tells one worker from another.
    Named { name: &'a str, thread: &'a str, model: Option<&'a str> },
    /// A main thread that is known to be a manager's, of this role or else of the usual one.
    Manager(Option<String>),
}

pub enum Occasion<'a> {
    /// The agent's context begins.
    Started,
    /// Its context was replaced by a summary.
    Compacted,
    Prompted(Prompt<'a>),
    /// It is about to call a tool.
    Calling(Call),
    /// The same, for a tool that mwa does not know, such as an MCP server's.
    CallingTool(Tool<'a>),
    /// The harness would now ask the user about a call that the guard has already let through.
    AskingPermission(Call),
    Called(CallEnd<'a>),
    /// It is about to start a worker, or to write to one.
    Delegating(Delegation<'a>),
    /// That call has returned.
    Delegated {
        call: &'a str,
        thread: Option<String>,
        end: DelegationEnd<'a>,
    },
    /// A manager has waited for its workers.
    Waited,
    /// It ends its turn. A worker's last words are its report.
    Stopping {
        last_words: &'a str,
        was_sent_back: bool,
    },
}

pub struct Tool<'a> {
    pub call: &'a str,
    /// As `tools` in `mwa.toml` would name it.
    pub name: &'a str,
    pub arguments: &'a Value,
    pub provider: Provider,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Harness,
    /// A worker needs a grant for it.
    McpServer,
    /// `delegate`, of a mixed pair's own server.
    Mwa,
}

#[derive(Default)]
pub struct Prompt<'a> {
    /// False for a harness's own notices.
    pub is_from_person: bool,
    /// No [`Occasion::Started`] has come before it.
    pub starts_context: bool,
    /// The workers' threads that it reports as ended, each with its last words.
    pub ended: Vec<(&'a str, &'a str)>,
}

#[derive(Default)]
pub struct CallEnd<'a> {
    pub id: &'a str,
    /// `None` for a command that was interrupted, or whose code comes later, and for other tools.
    pub exit: Option<i32>,
    pub output: String,
    /// The command goes on in the background.
    pub is_still_running: bool,
}

pub struct Delegation<'a> {
    pub call: &'a str,
    pub to: Recipient<'a>,
    pub message: Message<'a>,
}

pub enum Recipient<'a> {
    /// A new worker of this role, and the name that the manager gives it, if any.
    New { role: &'a str, name: &'a str },
    /// A worker that exists, by its thread or its name.
    Resumed(&'a str),
    /// The same, but the message does not start a worker that has stopped.
    Notified(&'a str),
    /// This thread, or a new worker if there is no such thread.
    ResumedOrNew { thread: &'a str, role: &'a str },
}

pub enum Message<'a> {
    Plain(&'a str),
    /// Hooks cannot read it, so the packet travels in a file.
    Encrypted,
}

pub enum DelegationEnd<'a> {
    /// The worker has only been started.
    Running,
    /// The worker has reported, and can still be sent back.
    Reported(&'a str),
    /// The worker is gone; these were its last words.
    Ended(&'a str),
}

/// What may tell which delegation a new worker belongs to.
#[derive(Default)]
pub struct Clues {
    pub call: Option<String>,
    pub name: Option<String>,
    pub packet: Option<String>,
}

/// What only a harness's own files tell. They are read when the answer is needed, which is seldom.
pub trait Transcripts {
    /// For an agent that is none of mwa's: the agent in whose session it runs, or "" for the usual manager.
    /// If that is a manager, the agent is its guest: it keeps to the manager's rules, and does not commit.
    fn host(&self) -> Option<String> {
        None
    }

    /// For a worker that has no round yet, while `waiting` rounds have no worker. `None` if this event cannot tell.
    fn clues(&self, _waiting: usize) -> Option<Clues> {
        None
    }

    /// The exit code of each of this worker's commands, by call, where no event holds it.
    fn exit_codes(&self) -> Vec<(String, i32)> {
        Vec::new()
    }

    /// The last words of a worker's thread, if it has ended since then with no event.
    fn last_words(&self, _thread: &str, _since: Timestamp) -> Option<String> {
        None
    }
}

pub struct NoTranscripts;

impl Transcripts for NoTranscripts {}
