//! Each change of a path during a round, with what was running at the time.

use std::collections::BTreeMap;

use super::content::{Change, Content};
use super::timeline::{self, Entry, Look, Purpose, Span};
use crate::sys::paths::is_within;

/// The last that applies wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// Hooks saw every call, and none made this change.
    Person,
    /// It came before the round, or after the worker was done.
    Outside,
    /// No hook was watching.
    Unwatched,
    Check,
    AllowedCommand,
    Tool,
    /// An edit, or a command such as `rm`, that names the path.
    Edit,
}

pub struct Step<'a> {
    /// Where in the timeline it was seen.
    pub at: usize,
    pub from: &'a Content,
    pub to: &'a Content,
    pub cause: Cause,
    pub change: &'a Change,
    pub look: &'a Look,
}

pub struct Activity<'a> {
    pub spans: Vec<Span<'a>>,
    /// By path, from the start of each edit to its end.
    edits: BTreeMap<&'a str, Vec<(usize, usize)>>,
    unwatched_from: Option<usize>,
    closed_at: usize,
}

/// Whether the harness's hooks watch the round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    Hooks,
    Nothing,
}

impl<'a> Activity<'a> {
    /// The first entry is the look that the round began with.
    pub fn of(entries: &'a [Entry], watch: Watch) -> Self {
        let first = |wanted: fn(&Entry) -> bool| entries.iter().position(wanted);
        let mut edits = BTreeMap::<&str, Vec<(usize, usize)>>::new();
        for (position, entry) in entries.iter().enumerate() {
            let Entry::Edit { call, files } = entry else { continue };
            let later = || entries.iter().enumerate().skip(position + 1);
            let of_call = later().find(|(_, entry)| matches!(entry, Entry::Edit { call: other, .. } | Entry::Edited { call: other, .. } if other == call));
            let end = of_call.filter(|(_, entry)| matches!(entry, Entry::Edited { .. }));
            // One that was never seen to end may have run until the next look.
            let end = end.or_else(|| later().find(|(_, entry)| matches!(entry, Entry::Looked(_))));
            files.keys().for_each(|path| {
                edits.entry(path).or_default().push((position, end.map_or(usize::MAX, |(end, _)| end)))
            });
        }
        Self {
            spans: timeline::spans(entries),
            edits,
            unwatched_from: if watch == Watch::Nothing {
                Some(0)
            } else {
                first(|entry| matches!(entry, Entry::Unseen))
            },
            closed_at: entries.iter().rposition(|entry| matches!(entry, Entry::Closed)).unwrap_or(usize::MAX),
        }
    }

    /// What may have changed this path between two positions.
    pub fn cause(&self, path: &str, since: usize, at: usize) -> Cause {
        let overlaps = |from: usize, until: usize| from < at && until > since;
        let of_span = |span: &Span| match span.command.purpose {
            _ if span.command.writes.iter().any(|place| is_within(path, place)) => Some(Cause::Edit),
            Purpose::Files => None,
            Purpose::Check | Purpose::Proof => Some(Cause::Check),
            Purpose::Allowed => Some(Cause::AllowedCommand),
            Purpose::Tool => Some(Cause::Tool),
        };
        let running = self.spans.iter().filter(|span| overlaps(span.from, span.until)).filter_map(of_span);
        let edited = self
            .edits
            .get(path)
            .is_some_and(|edits| edits.iter().any(|(from, until)| overlaps(*from, *until)));
        let otherwise = match self.unwatched_from {
            _ if at == 0 || at > self.closed_at => Cause::Outside,
            Some(from) if from < at => Cause::Unwatched,
            _ => Cause::Person,
        };
        running.chain(edited.then_some(Cause::Edit)).fold(otherwise, Cause::max)
    }

    /// A look lists each path that was edited since the one before, so its changes frame what the edits saw.
    pub fn steps(&self, entries: &'a [Entry]) -> Vec<Step<'a>> {
        let (mut steps, mut last_look) = (Vec::new(), 0);
        let mut sightings = BTreeMap::<&str, Vec<(usize, &Content)>>::new();
        for (position, entry) in entries.iter().enumerate() {
            match entry {
                Entry::Edit { files, .. } | Entry::Edited { files, .. } => {
                    files.iter().for_each(|(path, content)| {
                        sightings.entry(path).or_default().push((position, content))
                    });
                }
                Entry::Looked(look) => {
                    for change in &look.changes {
                        let seen = sightings.remove(change.path.as_str()).unwrap_or_default();
                        let (mut since, mut from) = (last_look, &change.before);
                        for (at, to) in seen.into_iter().chain([(position, &change.after)]) {
                            if from != to {
                                steps.push(Step {
                                    at,
                                    from,
                                    to,
                                    cause: self.cause(&change.path, since, at),
                                    change,
                                    look,
                                });
                            }
                            (since, from) = (at, to);
                        }
                    }
                    for path in &look.touched {
                        sightings.remove(path.as_str());
                    }
                    last_look = position;
                }
                _ => {}
            }
        }
        steps
    }
}
