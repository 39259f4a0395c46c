//! The commit gate: no commit holds what an unpassed task left.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::engine::Engine;
use crate::rules::commands::{Chore, Commit, ManagerCommand};
use crate::rules::content::Content;
use crate::rules::record::Hold;
use crate::rules::timeline::{self, Entry};
use crate::rules::{Guarded, Rule, verdict};
use crate::store::index::Index;
use crate::store::journal;
use crate::store::repository::{Difference, Repository};
use crate::store::round::Round;
use crate::store::staging::Staging;
use crate::sys::paths::seen_from;
use crate::sys::text::sha256;
use crate::sys::{files, git, private};

/// What a commit that may be made would hold.
pub(super) struct Contents {
    /// Nothing but passed work and mwa's own files.
    pub is_all_passed: bool,
    /// A warning, if it differs from what passed.
    pub differing: Option<String>,
}

/// One path of a commit.
struct Staged {
    difference: Difference,
    /// The staged content; and, where that is the file as it is, the file's own bytes, which a filter may change.
    versions: Vec<Content>,
}

/// The paths that were held, or as they passed, when a command of the manager's began: by round.
type Watched = Vec<(u64, Vec<String>)>;

impl Engine {
    pub(super) fn check_commit(
        &self,
        commit: &Commit,
        is_unattended: bool,
        folder: &str,
    ) -> Guarded<Contents> {
        let (project, index) = (&self.project, Index::load(&self.project)?);
        let rounds = index.latest_rounds(project, |_| true)?;
        let repository = self.repository_at(&commit.repository);
        let has_stake =
            is_unattended || !index.open.is_empty() || rounds.iter().any(|round| !round.holds.is_empty());
        let Some(repository) = repository.filter(|_| has_stake) else {
            return Ok(Contents { is_all_passed: false, differing: None });
        };
        if let Some(round) =
            rounds.iter().find(|round| commit.after_unknown_change && round.held().next().is_some())
        {
            return Rule::Commit.halt(format!(
                "This line changes the files and then commits, so mwa cannot tell whether the commit would hold the work of round {}, which did not pass. Commit in a separate command.",
                round.id
            ));
        }
        let staged = self.staged(&repository, commit, &rounds)?;
        let show =
            |paths: Vec<&String>| verdict::paths(paths.into_iter().map(|path| seen_from(folder, path)));

        // A new file that no task knows may be a held one under another name.
        let gone =
            rounds.iter().flat_map(Round::held).filter(|(path, _)| !project.root().join(path).exists());
        let gone: Vec<&Hold> = gone.map(|(_, hold)| hold).collect();
        let holder = |staged: &Staged| {
            let Difference { path, from, .. } = &staged.difference;
            let own: Vec<&Hold> = rounds.iter().filter_map(|round| round.holds.get(path)).collect();
            let holds = if own.is_empty() && from.is_absent() { &gone } else { &own };
            holds
                .iter()
                .find_map(|hold| staged.versions.iter().rev().find_map(|version| hold.holder(version)))
        };
        let held: Vec<(&String, u64)> =
            staged.iter().filter_map(|it| Some((&it.difference.path, holder(it)?))).collect();
        if let (Some((_, round)), Some(paths)) =
            (held.first(), show(held.iter().map(|(path, _)| *path).collect()))
        {
            let latest = rounds.iter().find(|latest| {
                latest.holds.values().any(|hold| hold.failed.iter().any(|(_, id)| id == round))
            });
            return Rule::Commit.halt(match latest.filter(|latest| latest.is_cleared()) {
                Some(latest) => format!("This commit would hold {paths} as round {round} left it, which did not pass. Stage it again as round {} left it.", latest.id),
                None => {
                    let id = latest.map_or(*round, |latest| latest.id);
                    format!(
                        "This commit would hold {paths} as round {round} left it, and that round did not pass. Get a PASS (a retry, or `mwa round verify {id}`, \
                         after `mwa round amend {id} --verify CMD --why TEXT` if the command was wrong), run `mwa round undo {id}`, or leave it out; then commit in a \
                         separate command. To commit it anyway, the user runs `mwa round accept {id}`."
                    )
                }
            });
        }
        for open in &index.open {
            let is_at_work = timeline::is_active(&journal::read(project, open.round)?);
            let theirs = staged
                .iter()
                .map(|it| &it.difference.path)
                .filter(|path| is_at_work && open.scope.contains(path));
            if let Some(paths) = show(theirs.collect()) {
                return Rule::Commit.halt(format!(
                    "This commit would hold {paths} from round {}, which is still open. Wait for its verdict, or leave it out.",
                    open.round
                ));
            }
            journal::append(project, open.round, &[Entry::ManagerCommit])?;
        }

        let cleared_by = |it: &Staged| {
            rounds
                .iter()
                .rfind(|round| round.is_cleared() && round.records().contains_key(&it.difference.path))
        };
        let is_as_passed = |it: &Staged, round: &Round| {
            let cleared = round.holds.get(&it.difference.path).and_then(|hold| hold.cleared.as_ref());
            cleared.is_some_and(|cleared| it.versions.iter().any(|version| version.is_like(cleared)))
        };
        let is_passed = |it: &Staged| {
            let path = &it.difference.path;
            let is_shared =
                |round: &Round| round.judgement().is_some_and(|judgement| judgement.shared.contains(path));
            self.is_mwas_own(path)
                || cleared_by(it).is_some_and(|round| is_as_passed(it, round) && !is_shared(round))
        };
        let differs = |it: &&Staged| {
            cleared_by(it).is_some_and(|round| {
                round.records()[&it.difference.path].original == it.difference.from
                    && !is_as_passed(it, round)
            })
        };
        let differing: Vec<&Staged> = staged.iter().filter(differs).collect();
        let paths = show(differing.iter().map(|it| &it.difference.path).collect());
        let differing = differing
            .first()
            .and_then(|first| cleared_by(first))
            .zip(paths)
            .map(|(round, paths)| differs_from_pass(&paths, round.id));
        Ok(Contents {
            is_all_passed: !commit.rewrites && !commit.after_unknown_change && staged.iter().all(is_passed),
            differing,
        })
    }

    fn is_mwas_own(&self, path: &str) -> bool {
        crate::store::notes::FILES.contains(&path) || path == self.bounds.feature_list
    }

    fn staged(&self, repository: &Repository, commit: &Commit, rounds: &[Round]) -> Result<Vec<Staged>> {
        let _lock = self.project.lock()?;
        let staging = Staging::of_index(&self.project, repository)?;
        if commit.only_named {
            staging.reset()?;
        }
        commit.adds.iter().for_each(|add| staging.add(&add.cwd, &add.args));
        let mut differences = staging.differences()?;
        let round_of = |path: &String| rounds.iter().rfind(|round| round.holds.contains_key(path));
        let mut known: Vec<&mut Difference> =
            differences.iter_mut().filter(|difference| round_of(&difference.path).is_some()).collect();
        let edited = if known.is_empty() { BTreeSet::new() } else { staging.edited_further()? };
        staging.read_words(&mut known)?;
        let with_versions = |difference: Difference| {
            let round = round_of(&difference.path)
                .filter(|_| !edited.contains(&difference.path) && !difference.to.is_absent());
            let on_disk = round.map(|round| self.content_of(round, &difference.path));
            Staged { versions: [difference.to.clone()].into_iter().chain(on_disk).collect(), difference }
        };
        Ok(differences.into_iter().map(with_versions).collect())
    }

    /// Notes which files a command of the manager's could turn into something else: failed work, which stays held
    /// whatever the command does to it, and passed work that a commit hook may rewrite.
    pub(super) fn note_manager_call(&self, call: &str, command: &ManagerCommand) -> Result<()> {
        let is_commit = !command.commits.is_empty();
        let rounds = Index::load(&self.project)?
            .latest_rounds(&self.project, |task| task.holds || (is_commit && task.passed))?;
        // What a chore takes back to a version of git's is no version of the task's.
        let discarding = command.chores.iter().filter(|chore| chore.discards && !rounds.is_empty());
        let restored: Option<Vec<Vec<String>>> = discarding.map(Chore::paths).collect();
        let stays = |path: &String| {
            restored.as_ref().is_some_and(|all| !all.iter().any(|paths| paths.contains(path)))
        };
        let watched_in = |round: &Round| -> Vec<String> {
            let is_as_passed = |path: &&String| {
                round.holds.get(*path).and_then(|hold| hold.cleared.as_ref())
                    == Some(&self.content_of(round, path))
            };
            match round.is_cleared() {
                true if !command.chores.is_empty() => Vec::new(),
                true => round.records().keys().filter(is_as_passed).cloned().collect(),
                false => self.held_in_tree(round).into_iter().map(|(path, _)| path).filter(stays).collect(),
            }
        };
        let watched: Watched = rounds
            .iter()
            .map(|round| (round.id, watched_in(round)))
            .filter(|(_, paths)| !paths.is_empty())
            .collect();
        if watched.is_empty() {
            let _ = std::fs::remove_file(self.call_file(call));
            return Ok(());
        }
        private::replace(&self.call_file(call), &serde_json::to_vec(&(call, watched))?)
    }

    pub(super) fn manager_call_ended(&self, call: &str, folder: &str) -> Result<Option<String>> {
        let bytes = files::read_optional(&self.call_file(call))?.unwrap_or_default();
        let Some((_, watched)) =
            serde_json::from_slice::<(String, Watched)>(&bytes).ok().filter(|(noted, _)| noted == call)
        else {
            return Ok(None);
        };
        self.change(|index| {
            let _ = std::fs::remove_file(self.call_file(call));
            let mut warning = None;
            for (id, paths) in watched {
                let Some(mut round) = Round::find(&self.project, id)?
                    .filter(|round| !index.is_open(round.id) && round.resolution().is_none())
                else {
                    continue;
                };
                let mut differing = Vec::new();
                for path in paths {
                    let content = self.content_of(&round, &path);
                    match round.holds.get_mut(&path) {
                        Some(hold) if hold.cleared.is_none() && content != hold.original => {
                            // A stash and a change of branch leave git's version, which is not the task's.
                            let is_gits = hold.holder(&content).is_none() && self.is_as_committed(&path);
                            if !is_gits {
                                hold.fail(&content, id)
                            }
                        }
                        Some(hold)
                            if hold.cleared.as_ref().is_some_and(|cleared| !cleared.is_like(&content)) =>
                        {
                            differing.push(seen_from(folder, &path))
                        }
                        _ => {}
                    }
                }
                round.save(&self.project)?;
                warning = warning.or(verdict::paths(differing).map(|paths| differs_from_pass(&paths, id)));
            }
            Ok(warning)
        })
    }

    fn is_as_committed(&self, path: &str) -> bool {
        let file = self.project.root().join(path);
        let question = [
            "--literal-pathspecs",
            "status",
            "--porcelain",
            "-uall",
            "--ignored",
            "--",
            &file.to_string_lossy(),
        ];
        let folder = file.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(self.project.root());
        git::ask(folder, &question).is_some_and(|changes| changes.is_empty())
    }

    /// A few names serve all calls, since the end of a call does not always come.
    fn call_file(&self, call: &str) -> PathBuf {
        self.project.state(&format!("calls/{}", &sha256(call.as_bytes())[..1]))
    }
}

fn differs_from_pass(paths: &str, round: u64) -> String {
    format!(
        "From mwa: {paths} now differs from what passed in round {round}, by more than layout; a commit hook may have changed it. Run `mwa round verify {round}`, and tell the user if that fails."
    )
}
