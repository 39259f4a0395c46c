//! Passes that prove nothing: a command that held before any work was done, or a test that was weakened later.

use std::collections::BTreeSet;

use anyhow::Result;

use super::pilot::Loop;
use super::state::{Objection, Weakened};
use crate::features::Features;
use crate::features::evidence::{Evidence, Proof};
use crate::round::proof::{Commands, Tried};
use crate::rules::caches::is_cache;
use crate::rules::commands::{simple_commands, strict};
use crate::rules::content::Change;
use crate::rules::packet::Packet;
use crate::rules::weakened::{self, FileChange, Finding, Reach, Severity};
use crate::store::restore;
use crate::store::watch::Watch;
use crate::sys::paths::{lossy, to_path};
use crate::sys::text::{one_line, sha256};

/// The watch that keeps the tree at which the loop first started.
const FIRST: &str = "loop-first";
/// Programs that look at something, and run none of the project's tests.
const PROBES: [&str; 11] = ["test", "[", "[[", "grep", "rg", "ls", "cat", "cmp", "diff", "curl", "cd"];

impl Loop<'_> {
    pub(super) fn remember_first_tree(&self) -> Result<()> {
        let _lock = self.project.lock()?;
        let mut watch = Watch::load(self.project, FIRST)?;
        if watch.first.is_none() {
            watch.look(self.project)?;
            watch.save(self.project, FIRST)?;
        }
        Ok(())
    }

    /// Takes in what changed during a feature's context.
    pub(super) fn note_changes(&mut self, changes: &[Change]) -> Result<()> {
        let changes: Vec<&Change> = changes.iter().filter(|change| self.is_in_project(change)).collect();
        let scripts = self.state.unjudged.iter().flat_map(|before| before.evidence.features.values());
        let scripts: Vec<String> = scripts.flat_map(|proof| self.scripts(proof)).collect();
        let (Some(work), Some(unjudged)) = (&mut self.state.work, &mut self.state.unjudged) else {
            return Ok(());
        };
        work.has_changed_files |= !changes.is_empty();

        let matters = |change: &&Change| weakened::matters(&change.path) || scripts.contains(&change.path);
        let changes: Vec<&Change> = changes.into_iter().filter(matters).collect();
        let lock = self.project.lock()?;
        restore::import(
            self.project,
            changes.iter().flat_map(|it| [(&it.path, &it.before), (&it.path, &it.after)]),
        )?;
        let objects = self.project.objects();
        let read = |change: &&Change| {
            let [old, new] = [&change.before, &change.after].map(|content| objects.beginning(content));
            // A file that is too big to be copied is not a deleted one.
            (new.is_some() || change.after.is_absent()).then(|| FileChange {
                path: lossy(&change.path),
                old,
                new,
            })
        };
        let files: Vec<FileChange> = changes.iter().filter_map(read).collect();
        drop(lock);
        self.state.tests.entry(work.feature).or_default().extend(files.iter().map(|file| file.path.clone()));
        let findings = weakened::compare(&files, &scripts).findings;
        unjudged
            .weakened
            .extend(findings.into_iter().filter(|finding| finding.severity == Severity::Weakened));
        self.state.save(self.project)
    }

    /// Turns back the features whose tests the context has weakened.
    pub(super) fn withdraw_weakened(&mut self) -> Result<()> {
        let Some(before) = self.state.unjudged.clone().filter(|before| !before.weakened.is_empty()) else {
            return Ok(());
        };
        let (list, passed, rounds) = (self.list()?, before.list()?, self.unjudged_rounds()?);
        let earlier =
            passed.features.iter().filter(|was| was.passes && list.get(was.number).is_ok_and(|is| is.passes));
        let proofs: Vec<(usize, &Proof)> =
            earlier.filter_map(|feature| Some((feature.number, before.evidence.of(feature)?))).collect();
        let rests = |finding: &Finding| self.resting_on(&finding.path, &proofs);
        let resting: Vec<(&Finding, BTreeSet<usize>)> =
            before.weakened.iter().map(|it| (it, rests(it))).collect();
        for (number, proof) in proofs {
            let own = || {
                resting.iter().filter(|(_, features)| features.contains(&number)).map(|(finding, _)| *finding)
            };
            let Some(first) = own().next() else { continue };
            // What the manager has seen and allowed needs a new pass, but not the old test.
            let is_allowed = |finding: &Finding| {
                rounds
                    .iter()
                    .flat_map(|round| &round.allowed_findings)
                    .any(|allowed| allowed.path == finding.path)
            };
            let files = own().filter(|finding| !is_allowed(finding));
            let files = files.map(|finding| (finding.path.clone(), self.hash_of(&finding.path))).collect();
            let reason =
                format!("a later context weakened its test ({first}); restore that test, or write another");
            self.object(number, reason, Some(Weakened { commands: proof.commands.clone(), files }))?;
        }
        Ok(())
    }

    /// A new pass is accepted, refused, or left for [`Self::check_unproven_passes`], which runs commands.
    pub(super) fn note_new_passes(&mut self) -> Result<()> {
        let (Some(before), Some(work)) = (self.state.unjudged.clone(), self.state.work.clone()) else {
            return Ok(());
        };
        let (list, passed, evidence) = (self.list()?, before.list()?, Evidence::load(self.project)?);
        let is_new = |number| !passed.get(number).is_ok_and(|was| was.passes);
        for feature in list.features.iter().filter(|feature| feature.passes && is_new(feature.number)) {
            let (number, Some(proof)) = (feature.number, evidence.of(feature)) else { continue };
            let is_back = before
                .evidence
                .last_of(feature)
                .is_some_and(|old| old.regressed && old.commands == proof.commands);
            match self.state.objections.remove(&number) {
                Some(objection) if self.is_still_weakened(&objection, proof) => {
                    self.object(number, objection.reason, objection.weakened)?
                }
                _ if work.has_changed_files || is_back => {}
                _ => drop(self.state.unproven.insert(number)),
            }
        }
        Ok(())
    }

    /// A pass for which no file changed counts only if its commands fail on the first tree.
    pub(super) fn check_unproven_passes(&mut self) -> Result<()> {
        while let Some(&number) = self.state.unproven.first() {
            let (list, evidence) = (self.list()?, Evidence::load(self.project)?);
            let proof = list
                .get(number)
                .ok()
                .filter(|feature| feature.passes)
                .and_then(|feature| evidence.of(feature));
            if let Some(proof) = proof
                && self.passes_on_first_tree(proof)?
            {
                let reason = format!(
                    "its context changed no file, and `{}` already passed before the loop began; write a test of this \
                     feature's own",
                    one_line(&proof.commands.join(" && "), 200)
                );
                self.object(number, reason, None)?;
            }
            self.state.unproven.remove(&number);
            self.state.save(self.project)?;
        }
        Ok(())
    }

    pub(super) fn is_still_weakened(&self, objection: &Objection, proof: &Proof) -> bool {
        objection.weakened.as_ref().is_some_and(|Weakened { commands, files }| {
            *commands == proof.commands && files.iter().any(|(path, hash)| self.hash_of(path) == *hash)
        })
    }

    /// False also where that cannot be told.
    fn passes_on_first_tree(&self, proof: &Proof) -> Result<bool> {
        let mut changes = {
            let _lock = self.project.lock()?;
            let mut watch = Watch::load(self.project, FIRST)?;
            watch.latest.clone_from(&watch.first);
            watch.look(self.project)?
        };
        changes.retain(|change| self.is_in_project(change));
        // This is the first tree still, and the commands have passed on it.
        if changes.is_empty() {
            return Ok(true);
        }
        let lines: Vec<String> = proof.commands.iter().map(|line| strict(line).into_owned()).collect();
        let commands = Commands { folder: &proof.folder, lines: &lines, limit: self.limit, environment: &[] };
        let contents = changes.into_iter().map(|change| (change.path, change.before)).collect();
        Ok(match commands.try_on(self.project, &contents)? {
            Tried::Passes => true,
            // Either they use nothing that the loop has built, or they ask an app that serves the real tree.
            Tried::PassesWithout(_) => {
                let has_address = lines.iter().any(|line| line.contains("://") || line.contains("localhost"));
                !(has_address || (runs_code(proof) && self.project.root().join("init.sh").exists()))
            }
            Tried::Fails | Tried::Unknown(_) => false,
        })
    }

    fn object(&mut self, number: usize, reason: String, weakened: Option<Weakened>) -> Result<()> {
        Features(self.project).fail(&[number])?;
        self.warn(format!("the pass of feature {number} does not count: {reason}"));
        self.state.objections.insert(number, Objection { reason, weakened });
        Ok(())
    }

    /// The features whose commands name this file, or whose contexts wrote it. With none, it is a runner's
    /// settings or part of an older suite, on which every command rests that names no test.
    fn resting_on(&self, path: &str, proofs: &[(usize, &Proof)]) -> BTreeSet<usize> {
        let names = |proof: &Proof| self.scripts(proof).iter().any(|script| script == path);
        let runs_suite = |proof: &Proof| {
            runs_code(proof) && !self.scripts(proof).iter().any(|script| weakened::is_test(script))
        };
        let may_have_written = |number| self.state.tests.get(number).is_none_or(|tests| tests.contains(path));
        let own = proofs
            .iter()
            .filter(|(number, proof)| names(proof) || (may_have_written(number) && runs_suite(proof)));
        let mut features: BTreeSet<usize> = own.map(|(number, _)| *number).collect();
        if features.is_empty() {
            let names_none = |reach: Reach| reach.scripts.is_empty() || !reach.recipes.is_empty();
            let suites =
                proofs.iter().filter(|(_, proof)| runs_suite(proof) && names_none(self.reach(proof)));
            features.extend(suites.map(|(number, _)| *number));
        }
        features
    }

    fn scripts(&self, proof: &Proof) -> Vec<String> {
        self.reach(proof).scripts
    }

    fn reach(&self, proof: &Proof) -> Reach {
        let packet =
            Packet { folder: proof.folder.clone(), verify: proof.commands.clone(), ..Packet::default() };
        packet.reach(self.project.root())
    }

    fn hash_of(&self, path: &str) -> Option<String> {
        std::fs::read(self.project.root().join(to_path(path))).ok().map(|bytes| sha256(&bytes))
    }

    fn is_in_project(&self, Change { path, is, .. }: &Change) -> bool {
        self.is_work(path) && !path.starts_with(".mwa/") && !is.is_ignored() && !is_cache(path)
    }
}

fn runs_code(proof: &Proof) -> bool {
    let mut commands = proof.commands.iter().flat_map(|line| simple_commands(line));
    commands.any(|command| !PROBES.contains(&command.split(' ').next().unwrap_or_default()))
}
