//! The guard's answers to what a manager does in a harness.

use std::path::Path;

use anyhow::Result;

use super::{Action, Call, Engine};
use crate::rules::commands::{self, Commit};
use crate::rules::report::Report;
use crate::rules::verdict;
use crate::rules::{Decision, Guarded, Rule};
use crate::store::index::Index;
use crate::store::journal::{self, Entry};
use crate::store::round::{Origin, Round};
use crate::sys::process;
use crate::sys::text::one_line;

/// How many of the latest tasks' commands an unattended manager may run.
const RECENT_TASKS: usize = 5;

pub struct Manager<'a> {
    pub engine: &'a Engine,
    pub cwd: &'a Path,
    pub harness: &'a str,
    pub session: &'a str,
    pub role: &'a str,
    pub unattended: bool,
}

impl Manager<'_> {
    /// Where a round that this call opens runs, as far as the manager's side goes.
    pub fn origin(&self, call: &str) -> Origin {
        let (harness, session) = (self.harness.to_owned(), self.session.to_owned());
        Origin { harness, session, call: call.to_owned(), pid: process::harness_pid(), ..Origin::default() }
    }

    /// The open round that this delegation only adds a message to.
    pub fn already_open(&self, wanted: &Origin) -> Result<Option<Round>> {
        let is_same = |origin: &Origin| {
            (wanted.thread.is_some() && origin.thread == wanted.thread)
                || (!wanted.call.is_empty() && origin.call == wanted.call && origin.session == self.session)
        };
        let project = &self.engine.project;
        Index::load(project)?.open_where(is_same).map(|id| Round::load(project, id)).transpose()
    }

    pub fn permit(&self, call: &Call) -> Guarded<(Decision, Option<String>)> {
        Ok((self.judge(call)?, None))
    }

    pub fn call_ended(&self, _call: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// Refuses any role but one of this manager's workers.
    pub fn own_worker(&self, role: &str) -> Guarded<String> {
        let workers = self.engine.settings.agents.get(self.role).map_or(&[][..], |agent| &agent.delegates_to);
        if !workers.iter().any(|worker| worker == role) {
            let (role, workers) = (one_line(role, 60), workers.join("`, `"));
            let asked = if role.is_empty() { "a default agent".to_owned() } else { format!("`{role}`") };
            return Rule::Delegation.halt(format!(
                "You may delegate only to `{workers}`, not to {asked}. Read code yourself, and send edits there as a packet."
            ));
        }
        Ok(role.to_owned())
    }

    pub fn judge(&self, call: &Call) -> Guarded<Decision> {
        let line = match &call.action {
            Action::Edit(_) => {
                return Rule::Delegation
                    .halt("A manager never edits, however small the change. Send the worker a packet.");
            }
            Action::Shell(line) => line,
            _ => return Ok(Decision::Pass),
        };
        let project = &self.engine.project;
        let mut packets = Vec::new();
        if self.unattended {
            for task in Index::load(project)?.tasks.iter().rev().take(RECENT_TASKS) {
                packets.extend(Round::find(project, task.last_round)?.map(|round| round.packet));
            }
        }
        let command = commands::for_manager(line, &call.cwd, &packets, &self.engine.bounds)?;
        command.commits.iter().try_for_each(|commit| self.check_commit(commit))?;
        Ok(if command.routine { Decision::Approve } else { Decision::Pass })
    }

    fn check_commit(&self, commit: &Commit) -> Guarded<()> {
        let project = &self.engine.project;
        let index = Index::load(project)?;
        if !project.tree.in_git || (index.held.is_empty() && index.open.is_empty()) {
            return Ok(());
        }
        let changes = {
            let (_lock, store) = (project.lock()?, project.snapshots("commit"));
            let changes =
                store.staged_after(commit.only_named, commit.adds.iter().map(|add| (&*add.cwd, &*add.args)));
            store.remove();
            changes?
        };
        let held = changes.iter().filter_map(|change| {
            index
                .held
                .get(&change.path)
                .filter(|held| held.content == change.after)
                .map(|held| (&change.path, held.round))
        });
        let held: Vec<_> = held.collect();
        if let (Some((_, round)), Some(paths)) =
            (held.first(), verdict::paths(held.iter().map(|(path, _)| path)))
        {
            return Rule::Delegation.halt(format!(
                "This commit would hold {paths} as round {round} left it, and that round did not pass. Get a PASS \
                 (a retry, or `mwa round verify {round}`), run `mwa round undo {round}`, or leave it out; then commit in a separate command."
            ));
        }
        for open in &index.open {
            let entries = journal::read(project, open.round)?;
            let is_at_work =
                entries.iter().any(|entry| matches!(entry, Entry::Edit(_) | Entry::Began { .. }));
            let theirs = changes
                .iter()
                .map(|change| &change.path)
                .filter(|path| is_at_work && open.scope.contains(path));
            if let Some(paths) = verdict::paths(theirs) {
                let round = open.round;
                return Rule::Delegation.halt(format!(
                    "This commit would hold {paths} from round {round}, which is still open. Wait for its verdict, or leave it out."
                ));
            }
            journal::append(project, open.round, &Entry::ManagerCommit)?;
        }
        Ok(())
    }

    /// This session's rounds that have no verdict yet, oldest first.
    pub fn open_rounds(&self) -> Result<Vec<(Origin, Round)>> {
        self.engine.open_rounds(|origin| origin.session == self.session)
    }

    /// The verdicts that wait for this manager, of the rounds that `matches`. Where `last_words` is given
    /// the worker has ended, so a round that no hook closed is closed on them.
    pub fn collect(
        &self,
        matches: impl Fn(&Origin) -> bool,
        last_words: Option<&str>,
    ) -> Result<Option<String>> {
        let project = &self.engine.project;
        let matches = |origin: &Origin| origin.session == self.session && matches(origin);
        let waits = |index: &Index| index.unread.iter().any(|(_, origin)| matches(origin));
        let left_open = |index: &Index| last_words.zip(index.open_where(matches)).filter(|_| !waits(index));
        let index = Index::load(project)?;
        if !waits(&index) && left_open(&index).is_none() {
            return Ok(None);
        }
        self.engine.change(|index| {
            if let Some((words, round)) = left_open(index) {
                self.engine.close_as_it_is(index, round, Report::read(words))?;
            }
            let waiting = index.unread.iter().filter(|(_, origin)| matches(origin));
            let verdicts: Vec<String> =
                waiting.map(|(id, _)| Ok(Round::load(project, *id)?.to_string())).collect::<Result<_>>()?;
            index.unread.retain(|(_, origin)| !matches(origin));
            Ok((!verdicts.is_empty()).then(|| verdicts.join("\n\n")))
        })
    }
}
