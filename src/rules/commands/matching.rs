//! Finds a packet's commands in a line, however they are quoted and however their folder was reached.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::evidence::{hides_failure, strict};
use crate::rules::packet::Packet;
use crate::shell::read::{Command, Join, Shape, join_before, read};
use crate::shell::words::{Place, Word};
use crate::sys::worktree::resolve;

/// A Verify Command or an Allowed Command.
pub struct Granted {
    pub text: String,
    /// Its position among the Verify Commands.
    pub verify: Option<usize>,
    /// The same, if its exit code 0 shows that all of it passed.
    pub proves: Option<usize>,
    pub folder: PathBuf,
    /// Empty when only its exact text can be recognised.
    commands: Vec<Command>,
}

impl Granted {
    pub fn all_of(packet: &Packet, root: &Path) -> Vec<Self> {
        let folder = resolve(&root.join(&packet.folder));
        let mut all = Vec::new();
        for (position, text) in packet.verify.iter().enumerate() {
            let (strict, position) = (strict(text), Some(position));
            let proves = position.filter(|_| hides_failure(&strict).is_none());
            all.push(Self { proves, ..Self::new(&strict, position, folder.clone()) });
            // A packet that an older mwa stored may hide a failure.
            all.extend((strict != *text).then(|| Self::new(text, position, folder.clone())));
        }
        all.extend(packet.commands.iter().map(|text| Self::new(text, None, folder.clone())));
        all
    }

    fn new(text: &str, verify: Option<usize>, folder: PathBuf) -> Self {
        let script = read(text, Place::at(&folder)).ok().filter(|script| !script.broken);
        let mut commands = without_cd(script.map(|script| script.commands).unwrap_or_default());
        while let [group] = commands.as_mut_slice()
            && group.shape == Shape::Group
            && !group.negated
            && group.outputs.is_empty()
            && group.inputs.is_empty()
            && group.stdin.is_none()
        {
            commands = std::mem::take(&mut group.body);
        }
        Self { text: text.trim().to_owned(), verify, proves: None, folder, commands }
    }

    /// Whether the line is this very text, in its folder or after a `cd` to it. This needs no parsing.
    pub fn is_exactly(&self, line: &str, cwd: &Path) -> bool {
        let line = line.trim();
        let bare = line.strip_suffix(" 2>&1").unwrap_or(line).trim_end();
        let Some(before) = line.strip_suffix(&self.text).or(bare.strip_suffix(&self.text)) else {
            return false;
        };
        let leads_here = |cd: &str| match read(cd, Place::at(cwd))
            .as_ref()
            .map(|script| (script.broken, &script.commands[..]))
        {
            Ok((false, [cd])) if cd.is_plain() && cd.name() == "cd" && cd.join == Join::Then => {
                matches!(cd.arguments(), [folder] if cd.place.within(folder).cwd.as_ref() == Some(&self.folder))
            }
            _ => false,
        };
        match before.trim_end().strip_suffix("&&") {
            Some(cd) => !cd.contains('#') && leads_here(cd),
            None => before.is_empty() && resolve(cwd) == self.folder,
        }
    }

    /// Each run of `commands` that is one of `all`, in its own folder.
    pub fn runs_of<'a>(all: &'a [Self], commands: &[Command]) -> Vec<(&'a Self, Range<usize>)> {
        all.iter().flat_map(|one| one.find(commands, true).into_iter().map(move |run| (one, run))).collect()
    }

    /// Whether the command at `position` would be part of this one, were it in the right folder.
    pub fn runs_in_any_folder(&self, commands: &[Command], position: usize) -> bool {
        self.find(commands, false).iter().any(|run| run.contains(&position))
    }

    fn find(&self, commands: &[Command], in_folder: bool) -> Vec<Range<usize>> {
        let length = self.commands.len();
        let runs = (0..commands.len()).map(|start| start..start + length);
        runs.filter(|run| {
            length > 0
                && commands.get(run.clone()).is_some_and(|run| same_list(&self.commands, run, in_folder))
        })
        .collect()
    }

    /// How many words `command` shares with a part of this one that starts the same program.
    pub fn likeness(&self, command: &Command) -> usize {
        likeness(&self.commands, command)
    }

    /// Whether the part at `offset` of this command has that redirect itself.
    pub fn redirects(&self, offset: usize, output: &Word) -> bool {
        self.commands[offset].outputs.contains(output)
    }
}

fn likeness(parts: &[Command], command: &Command) -> usize {
    let of_part = |part: &Command| {
        let starts = |word: &Word| part.words.first().is_some_and(|name| name.program() == word.program());
        let shared = || part.words.iter().filter(|word| command.words.contains(word)).count().max(1);
        let own = if command.words.iter().any(starts) { shared() } else { 0 };
        own.max(likeness(&part.body, command)).max(likeness(&part.substitutions, command))
    };
    parts.iter().map(of_part).max().unwrap_or(0)
}

fn same_list(wanted: &[Command], found: &[Command], in_folder: bool) -> bool {
    let mut joins = wanted.iter().zip(found).rev().skip(1);
    wanted.len() == found.len()
        && joins.all(|(wanted, found)| wanted.join == found.join)
        && wanted.iter().zip(found).all(|(wanted, found)| same(wanted, found, in_folder))
}

/// `found` may redirect its output to more files, which the caller must check.
fn same(wanted: &Command, found: &Command, in_folder: bool) -> bool {
    wanted.shape == found.shape
        && (wanted.shape == Shape::Simple || wanted.text == found.text)
        && wanted.negated == found.negated
        && wanted.assignments == found.assignments
        && wanted.words == found.words
        && wanted.stdin == found.stdin
        && wanted
            .inputs
            .iter()
            .eq(found.inputs.iter().filter(|input| !input.is_device() || wanted.inputs.contains(input)))
        && wanted.outputs.iter().all(|output| found.outputs.contains(output))
        && wanted.substitutions.len() == found.substitutions.len()
        && (!in_folder || wanted.place.cwd == found.place.cwd)
}

/// Drops each `cd` that only says where the next command runs, since that command knows its folder.
pub fn without_cd(commands: Vec<Command>) -> Vec<Command> {
    let is_dropped = |(position, command): (usize, &Command)| {
        let leads_on = command.join == Join::And
            || (command.join == Join::Then && join_before(&commands, position) == Join::Then);
        let is_known = commands.get(position + 1).is_some_and(|next| next.place.cwd.is_some());
        command.name() == "cd" && command.is_plain() && leads_on && is_known
    };
    let dropped: Vec<bool> = commands.iter().enumerate().map(is_dropped).collect();
    let kept = commands.into_iter().zip(dropped).filter(|(_, dropped)| !dropped);
    kept.map(|(command, _)| Command { body: without_cd(command.body), ..command }).collect()
}

/// Whether the list can exit 0 only after this run of it has exited 0.
pub fn decides(commands: &[Command], run: Range<usize>) -> bool {
    let is_chained = |command: &Command| matches!(command.join, Join::And | Join::Pipe);
    let (first, last) = (&commands[run.start], run.end - 1);
    let starts_surely = match join_before(commands, run.start) {
        Join::Then | Join::Background => true,
        // `x && a || b` would reach `b` without `a`.
        Join::And => commands[run.start..last].iter().all(is_chained),
        Join::Or | Join::Pipe => false,
    };
    let ends_list = match &commands[last..] {
        [only] => only.join == Join::Then,
        [own, between @ .., end] => {
            own.join == Join::And && between.iter().all(is_chained) && end.join == Join::Then
        }
        [] => false,
    };
    starts_surely && ends_list && !first.place.in_doubt
}
