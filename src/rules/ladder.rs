//! How often a task may be tried, and by whom.

use serde::{Deserialize, Serialize};

use super::packet::Packet;
use super::scope::Scope;
use super::verdict::Verdict;
use super::{Rule, Ruling};

pub const RUNGS: u32 = 3;
const FREE_BLOCKS: u32 = 2;

/// All the attempts at one piece of work. Its number is that of its first round.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub id: u64,
    pub last_round: u64,
    pub title: String,
    pub scope: Scope,
    pub verify: Vec<String>,
    /// The workers' threads, each with its latest round.
    pub threads: Vec<(String, u64)>,
    pub passed: bool,
    /// Some of its work may not be committed.
    #[serde(default)]
    pub holds: bool,
    #[serde(flatten)]
    pub count: Count,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub attempts: u32,
    pub blocks: u32,
    pub replanned: bool,
}

/// Who is to make the attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hand {
    New,
    Resumed { escalated: bool },
}

impl Task {
    pub fn round_of(&self, thread: &str) -> Option<u64> {
        self.threads.iter().find(|(known, _)| known == thread).map(|(_, round)| *round)
    }

    pub fn has_title_of(&self, packet: &Packet) -> bool {
        let words = |title: &str| title.trim_end_matches('.').to_lowercase();
        !packet.task.is_empty() && words(&self.title) == words(&packet.task)
    }

    fn is_continued_by(&self, packet: &Packet) -> bool {
        self.has_title_of(packet) || (self.scope == packet.scope && self.verify == packet.verify)
    }
}

/// The unpassed task, of those given oldest first, that a packet for a new worker continues.
pub fn continued<'a>(tasks: &[&'a Task], packet: &Packet) -> Option<&'a Task> {
    let latest = |matches: &dyn Fn(&Task) -> bool| {
        tasks.iter().rev().copied().find(|task| !task.passed && matches(task))
    };
    // A changed plan may share nothing with the old one, and must not get a free ladder for that.
    let replanned = || {
        packet.replan.as_ref()?;
        latest(&|task| task.scope.overlap(&packet.scope).is_some())
            .or_else(|| latest(&|task| task.count.attempts >= RUNGS))
    };
    latest(&|task| task.is_continued_by(packet)).or_else(replanned)
}

impl Count {
    /// The count with which the next attempt begins.
    pub fn climb(self, replan: bool, hand: Hand) -> Ruling<Self> {
        if replan && !self.replanned {
            return Ok(Self { replanned: true, ..Self::default() });
        }
        match (self.attempts + 1, hand) {
            (next, _) if next > RUNGS => {
                Rule::Ladder.refuse(format!("This task has had its {RUNGS} attempts. {}", self.advice()))
            }
            (RUNGS, Hand::Resumed { escalated: false }) => Rule::Ladder
                .refuse(format!("Attempt {RUNGS} may not resume the worker that failed. {}", self.advice())),
            _ => Ok(self),
        }
    }

    pub fn record(&mut self, verdict: Verdict) {
        self.blocks += u32::from(verdict == Verdict::Blocked);
        self.attempts += u32::from(verdict != Verdict::Blocked || self.blocks > FREE_BLOCKS);
    }

    /// The next step for a task that has not passed.
    pub fn advice(self) -> &'static str {
        match self.attempts {
            0 => "Delegate the packet again.",
            1 => "Send the fault back to the same worker (attempt 2).",
            2 => {
                "Rewrite the packet, with the same TASK line, and give it to a new worker (attempt 3, escalated)."
            }
            _ if self.replanned => "Its one REPLAN is used too. Stop, and ask the user.",
            _ => {
                "Ask the user, or change the plan: a packet with `REPLAN: <what changed>` opens one more ladder."
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(verdicts: &[Verdict]) -> Count {
        let mut count = Count::default();
        verdicts.iter().for_each(|verdict| count.record(*verdict));
        count
    }

    #[test]
    fn the_third_block_is_an_attempt() {
        assert_eq!(after(&[Verdict::Blocked; 2]).attempts, 0);
        assert_eq!(after(&[Verdict::Blocked; 3]).attempts, 1);
    }

    #[test]
    fn the_third_attempt_needs_a_new_or_already_escalated_worker() {
        let count = after(&[Verdict::Fail, Verdict::Unverified]);
        assert!(
            count
                .climb(false, Hand::Resumed { escalated: false })
                .unwrap_err()
                .message
                .contains("new worker")
        );
        assert_eq!(count.climb(false, Hand::Resumed { escalated: true }), Ok(count));
        assert_eq!(count.climb(false, Hand::New), Ok(count));
    }

    #[test]
    fn replan_opens_one_more_ladder_once() {
        let spent = after(&[Verdict::Fail; 3]);
        assert!(spent.climb(false, Hand::New).unwrap_err().message.contains("REPLAN:"));
        let mut second = spent.climb(true, Hand::New).unwrap();
        for attempts in 0..RUNGS {
            assert_eq!(second.climb(true, Hand::New).unwrap().attempts, attempts);
            second.record(Verdict::Fail);
        }
        assert!(second.climb(true, Hand::New).unwrap_err().message.contains("ask the user"));
    }
}
