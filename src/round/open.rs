//! Opening a round.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use walkdir::WalkDir;

use super::engine::Engine;
use crate::rules::caches::is_cache;
use crate::rules::commands::simple_commands;
use crate::rules::content::Content;
use crate::rules::ladder::{self, Count, Hand, RUNGS, Task};
use crate::rules::packet::{Accepted, Packet};
use crate::rules::record::Record;
use crate::rules::report::disarm;
use crate::rules::timeline::{self, Entry};
use crate::rules::{Guarded, Halt, Rule, Ruling};
use crate::store::index::{Index, KEPT_TASKS, Open};
use crate::store::journal;
use crate::store::repository::Repository;
use crate::store::round::{Origin, Resolution, Round};
use crate::store::snapshot::{MAX_FILES, Snapshot};
use crate::sys::worktree::resolve;
use crate::sys::{git, process};

/// After this long without a sign of life, a round no longer holds its files against another.
const IDLE: Duration = Duration::from_secs(30 * 60);
/// The same for a delegation whose worker never started, as when the user declined it.
const NEVER_STARTED: Duration = Duration::from_secs(30);

pub struct Request<'a> {
    /// A packet; or, where the origin names a thread, any message to that worker.
    pub text: &'a str,
    pub cwd: &'a Path,
    pub origin: Option<Origin>,
    /// A person resets the task's count, and ends open rounds on the same files.
    pub force: bool,
}

/// A packet that holds by itself, and the round that its worker last had.
pub struct Draft {
    pub accepted: Accepted,
    resumed: Option<Round>,
    /// It comes from a context that `mwa loop` started for a feature.
    pub in_loop: bool,
}

impl<'a> Request<'a> {
    pub fn delegated(text: &'a str, cwd: &'a Path, origin: Origin) -> Self {
        Self { text, cwd, origin: Some(origin), force: false }
    }
}

impl Engine {
    pub fn draft(&self, request: &Request) -> Guarded<Draft> {
        let origin = request.origin.as_ref();
        let resumed = match origin.and_then(|origin| origin.thread.as_deref()) {
            Some(thread) => Some(self.last_round_of(thread)?.ok_or_else(|| {
                Rule::Delegation.refusal("That is none of your workers. Use the id from its result, or give a packet to a new worker.")
            })?),
            None => None,
        };
        let accepted = match &resumed {
            Some(round) => round.packet.amend(request.text, request.cwd, &self.bounds)?,
            None => Packet::read(request.text, request.cwd, &self.bounds)?,
        };
        let role = origin.and_then(|origin| self.settings.agents.get(&origin.role));
        let accepted = accepted.under(&self.settings, role, &self.bounds)?;
        self.check_place(request.cwd)?;
        if self.project.is_state_in_sight() || origin.is_some_and(|origin| !origin.name.is_empty()) {
            check_searches(&accepted.packet)?;
        }
        Ok(Draft { accepted, resumed, in_loop: false })
    }

    pub fn open(&self, request: &Request, draft: Draft) -> Guarded<Round> {
        Ok(self.change(|index| Halt::split(self.begin(index, request, draft)))??)
    }

    /// Refuses a folder in which the audit would see nothing, or far too much.
    fn check_place(&self, cwd: &Path) -> Ruling<()> {
        let (tree, root) = (&self.project.tree, self.project.root());
        let folder = tree.locate(cwd).unwrap_or_default();
        let fix = "Run `git init` in the project's own folder, and start there.";
        if !tree.in_git {
            let entries = WalkDir::new(root).into_iter().filter_entry(|entry| {
                entry.depth() == 0
                    || !entry
                        .file_name()
                        .to_str()
                        .is_some_and(|name| is_cache(name) || [".git", ".mwa", "target"].contains(&name))
            });
            if entries.flatten().filter(|entry| !entry.file_type().is_dir()).nth(MAX_FILES).is_some() {
                return Rule::Unauditable.refuse(format!(
                    "{} is in no git repository, and has more than {MAX_FILES} files, which is more than mwa audits without one. {fix}",
                    root.display()
                ));
            }
        } else if !folder.is_empty() {
            let is_home = std::env::home_dir().is_some_and(|home| resolve(&home) == root);
            let has_tracked_files = || git::ask(cwd, &["ls-files"]).is_some_and(|files| !files.is_empty());
            if (is_home || tree.ignores(&folder)) && !has_tracked_files() {
                return Rule::Unauditable.refuse(format!(
                    "The git repository around this folder is {}, which does not track it, so mwa cannot audit it. {fix}",
                    root.display()
                ));
            }
        }
        Ok(())
    }

    fn begin(&self, index: &mut Index, request: &Request, draft: Draft) -> Guarded<Round> {
        let Draft { accepted: Accepted { packet, notes }, resumed, in_loop } = draft;
        self.make_way(index, request, &packet)?;
        self.release_what_is_gone(index)?;

        let id = index.last_round + 1;
        let (task, hand) = self.task_for(index, &packet, resumed.as_ref())?;
        let task = task.unwrap_or(Task { id, ..Task::default() });
        let before = if request.force { Count::default() } else { task.count };
        let count = before.climb(packet.replan.is_some(), hand)?;

        let mut round = Round {
            id,
            task: task.id,
            attempt: count.attempts + 1,
            started: Timestamp::now(),
            text: request.text.to_owned(),
            origin: request.origin.clone(),
            folder: self.project.tree.locate(request.cwd).unwrap_or_default(),
            notes,
            in_loop,
            count,
            packet,
            ..Round::default()
        };
        let mut last_seen = None;
        if let Some(previous) = Round::find(&self.project, task.last_round)? {
            (round.holds, round.ledger) = (previous.holds.clone(), previous.ledger.clone());
            if previous.resolution() != Some(Resolution::Undone)
                && !previous.records().is_empty()
                && !self.is_committed(&previous)
            {
                last_seen = self.last_snapshot(&previous)?;
                inherit(&mut round, previous);
            }
        }
        let reach = round.packet.reach(self.project.root());
        let leftovers = self.leftovers(index, &round, &round.inherited, &reach)?;
        let note = round.uncleared(&leftovers).next().map(|finding| {
            format!(
                "{}. This round cannot pass until that check is back, or that round is undone.",
                disarm(&finding.to_string())
            )
        });
        round.notes.extend(note);
        let (look, start) = self.look_from(index, &round, None, last_seen.as_ref(), BTreeSet::new())?;
        if round.follows.is_none() {
            round.heads = start.heads;
        }
        let recent = look.snapshot.clone();
        let _ = std::fs::remove_file(journal::path(&self.project, id));
        journal::append(&self.project, id, &[Entry::Looked(look)])?;
        if let Some(replan) = round.packet.replan.clone().filter(|_| !before.replanned) {
            self.add_to_ledger(index, &mut round, vec![("REPLAN", replan)])?;
        }
        round.save(&self.project)?;

        index.recent = Some(recent);
        index.begin(Task { count, ..task }, &round);
        Ok(round)
    }

    /// The task that this packet continues, if any.
    fn task_for(
        &self,
        index: &Index,
        packet: &Packet,
        resumed: Option<&Round>,
    ) -> Guarded<(Option<Task>, Hand)> {
        let idle: Vec<&Task> = index.tasks.iter().filter(|task| !index.is_open(task.last_round)).collect();
        let is_closed = |task: &Task| -> Result<bool> {
            let last = Round::find(&self.project, task.last_round)?;
            Ok(last.is_none_or(|last| last.packet.question || (task.passed && self.is_committed(&last))))
        };
        if let Some(round) = resumed {
            let busy = || Rule::Overlap.refusal("Another worker has this task now. Wait for its verdict.");
            let task = idle.iter().copied().find(|task| task.id == round.task).ok_or_else(busy)?;
            let is_new = packet.question || is_closed(task)?;
            return Ok(((!is_new).then(|| task.clone()), Hand::Resumed { escalated: round.is_escalated() }));
        }
        // A PASS that the manager sent back was an attempt like any other, and the third needs a new worker.
        let sent_back = idle
            .iter()
            .copied()
            .rfind(|task| task.passed && task.count.attempts >= RUNGS - 1 && task.has_title_of(packet));
        let task = match (ladder::continued(&idle, packet), sent_back) {
            _ if packet.question => None,
            (None, Some(task)) if !is_closed(task)? => Some(task),
            (task, _) => task,
        };
        Ok((task.cloned(), Hand::New))
    }

    /// Whether commits since the task began hold all of its files.
    pub(super) fn is_committed(&self, round: &Round) -> bool {
        let visible =
            round.records().iter().filter(|(_, record)| !record.tracking.is_ignored()).map(|(path, _)| path);
        let repositories = Repository::holding(&self.project, visible);
        let holds_all = |(repository, paths): &(Repository, Vec<&str>)| {
            let then = round.heads.get(&repository.prefix).and_then(|head| head.commit.as_deref());
            let Ok(committed) = repository.differences(then, git::head(&repository.folder).as_deref()) else {
                return true;
            };
            let committed: BTreeSet<String> =
                committed.into_iter().map(|difference| difference.path).collect();
            paths.iter().all(|path| committed.contains(*path))
        };
        !repositories.is_empty() && repositories.iter().all(|found| !found.0.is_private && holds_all(found))
    }

    pub(super) fn last_snapshot(&self, round: &Round) -> Result<Option<Snapshot>> {
        let entries = journal::read(&self.project, round.id)?;
        Ok(timeline::looks(&entries)
            .next_back()
            .and_then(|look| Snapshot::load(&self.project.objects(), &look.snapshot)))
    }

    /// An old task whose work is no longer in the tree holds nothing back, and may age out.
    fn release_what_is_gone(&self, index: &mut Index) -> Result<()> {
        let old = index.tasks.len().saturating_sub(KEPT_TASKS - 1);
        for task in index.tasks[..old].iter_mut().filter(|task| task.holds) {
            let round = Round::find(&self.project, task.last_round)?;
            task.holds = round.is_some_and(|round| !self.held_in_tree(&round).is_empty());
        }
        Ok(())
    }

    /// The paths at which this task's failed work still lies.
    pub(super) fn held_in_tree(&self, round: &Round) -> Vec<(String, Content)> {
        let found = round.held().map(|(path, hold)| (path, hold, self.content_of(round, path)));
        found
            .filter(|(_, hold, content)| hold.holder(content).is_some())
            .map(|(path, _, content)| (path.clone(), content))
            .collect()
    }

    /// Refuses a packet whose files an open round has, unless nobody is working on that round any more.
    fn make_way(&self, index: &mut Index, request: &Request, packet: &Packet) -> Guarded<()> {
        for open in index.open.clone() {
            let Some(shared) = open.scope.overlap(&packet.scope) else { continue };
            if !request.force && !self.is_abandoned(&open, request.origin.as_ref()) {
                return Ok(refuse_overlap(&open, shared)?);
            }
            self.abandon(index, open.round)?;
        }
        Ok(())
    }

    fn is_abandoned(&self, open: &Open, newcomer: Option<&Origin>) -> bool {
        let written = [journal::path(&self.project, open.round), Round::path(&self.project, open.round)];
        let idle =
            written.iter().filter_map(|path| path.metadata().ok()?.modified().ok()?.elapsed().ok()).min();
        let idle = idle.unwrap_or_default();
        idle > IDLE
            || open.origin.as_ref().is_some_and(|origin| {
                let is_elsewhere = newcomer.is_none_or(|newcomer| newcomer.session != origin.session);
                let never_started = origin.thread.is_none() && (is_elsewhere || idle > NEVER_STARTED);
                never_started || (is_elsewhere && has_died(origin))
            })
    }

    /// A person has written to the manager, which starts every task's count anew.
    pub fn reset_counts(&self) -> Result<()> {
        if Index::load(&self.project)?.tasks.iter().all(|task| task.count == Count::default()) {
            return Ok(());
        }
        self.change(|index| {
            index.tasks.iter_mut().for_each(|task| task.count = Count::default());
            Ok(())
        })
    }

    /// Closes the rounds whose harness has died.
    pub fn sweep(&self) -> Result<()> {
        let dead = |index: &Index| index.open_where(has_died);
        if dead(&Index::load(&self.project)?).is_none() {
            return Ok(());
        }
        self.change(|index| {
            while let Some(round) = dead(index) {
                self.abandon(index, round)?;
            }
            Ok(())
        })
    }
}

fn inherit(round: &mut Round, previous: Round) {
    let strays =
        previous.judgement().map(|judgement| judgement.audit.out_of_scope.clone()).unwrap_or_default();
    let carried = |(path, record): (&String, &Record)| {
        (path.clone(), Record { is_granted: !strays.contains(path), ..record.clone() })
    };
    round.inherited = previous.records().iter().map(carried).collect();
    (round.follows, round.heads) = (Some(previous.id), previous.heads);
    round.allowed_findings = previous.allowed_findings;
}

pub(super) fn refuse_overlap(open: &Open, shared: &str) -> Ruling<()> {
    let round = open.round;
    let fix = match open.origin {
        Some(_) => format!(
            "Wait for its verdict, or choose other files. If its worker has stopped, run `mwa round verify {round}`."
        ),
        None => format!(
            "End it with `mwa round finish --round {round}` or `mwa round undo {round}`, or choose other files."
        ),
    };
    Rule::Overlap
        .refuse(format!("Allowed Files overlap round {round}, which is still open, in {shared}. {fix}"))
}

/// Where the packet lies in `.mwa/`, a search of the whole project would find the packet itself.
fn check_searches(packet: &Packet) -> Ruling<()> {
    let searches_all = |command: &String| {
        let words: Vec<&str> = command.split(' ').collect();
        let is_recursive = |word: &&str| {
            *word == "--recursive"
                || (!word.starts_with("--") && word.starts_with('-') && word.contains(['r', 'R']))
        };
        words.first() == Some(&"grep")
            && words.iter().any(is_recursive)
            && words.iter().any(|word| [".", "./"].contains(word))
            && !command.contains(".mwa")
    };
    if packet.folder.is_empty()
        && packet.verify.iter().flat_map(|line| simple_commands(line)).any(|command| searches_all(&command))
    {
        return Rule::Packet.refuse("The Verify Command would search .mwa/ too, and find this packet there. Add `--exclude-dir=.mwa` to its grep.");
    }
    Ok(())
}

fn has_died(origin: &Origin) -> bool {
    origin.pid.is_some_and(|pid| !process::is_alive(pid))
}
