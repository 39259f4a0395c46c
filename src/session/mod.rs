//! What happens in a manager's session, for every harness: an [`Event`] in, a [`Reply`] out.

mod delegation;
mod event;
mod guard;
mod guest;
mod handle;
mod manager;
mod marks;
mod mixed;
mod outside;
mod packet_files;
mod reply;
#[cfg(test)]
mod tests;
mod tools;
mod worker;
mod worktrees;

pub use event::{
    Agent, CallEnd, Clues, Delegation, DelegationEnd, Event, Message, NoTranscripts, Occasion, Prompt,
    Provider, Recipient, Tool, Transcripts,
};
pub use guard::{Capabilities, Guard, Supervision, ToolNames};
pub use handle::{fail_closed, handle, handle_headless};
pub use manager::HEARTBEAT;
pub use mixed::worker_role;
pub use reply::{Assignment, Reply};
