//! An agent that is none of mwa's, in a manager's session: a forked skill, or a command that the user typed.

use super::event::{Event, Occasion};
use super::guard::Guard;
use super::manager;
use super::reply::Reply;
use crate::round::{Action, Call};
use crate::rules::{Guarded, Rule, commands};

/// Its calls are judged as those of the manager `role`. It takes no brief, and no verdict that waits for the manager.
pub fn handle(guard: &Guard, role: &str, event: &Event) -> Guarded<Reply> {
    match &event.occasion {
        Occasion::Calling(Call { action: Action::Shell(line), cwd, .. })
            if !commands::for_manager(line, cwd, &[], &guard.engine.bounds)?.commits.is_empty() =>
        {
            Rule::Commit.halt("Only the manager commits. Tell it what you would commit.")
        }
        Occasion::Called(end) => Ok(Reply::context(manager::of(guard, role, event).call_ended(end.id)?)),
        Occasion::Started
        | Occasion::Compacted
        | Occasion::Prompted(_)
        | Occasion::Waited
        | Occasion::Stopping { .. } => Ok(Reply::default()),
        _ => manager::handle(guard, role, event),
    }
}
