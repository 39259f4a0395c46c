//! What an unattended run approves for the manager. Nobody is asked, so any doubt means no.

use std::path::Path;

use super::matching::{Granted, without_cd};
use crate::rules::packet::Packet;
use crate::shell::args::{Args, among};
use crate::shell::git::Git;
use crate::shell::plain;
use crate::shell::read::{Command, Script, Shape, read};
use crate::shell::runners::Runner;
use crate::shell::words::{Place, Word};
use crate::sys::worktree::{Worktree, resolve};

pub fn covers(line: &str, script: Script, cwd: &Path, packets: &[Packet], tree: &Worktree) -> bool {
    is_covered(line, script, cwd, packets, tree, Reach::Packets)
}

/// As [`covers`], for the command of `mwa features pass --verify`, which may be any plain check.
pub fn covers_evidence(line: &str, packets: &[Packet], tree: &Worktree) -> bool {
    let script = read(line, Place::at(&tree.root));
    script.is_ok_and(|script| is_covered(line, script, &tree.root, packets, tree, Reach::Checks))
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Packets,
    Checks,
}

fn is_covered(
    line: &str,
    script: Script,
    cwd: &Path,
    packets: &[Packet],
    tree: &Worktree,
    reach: Reach,
) -> bool {
    let granted: Vec<Granted> =
        packets.iter().flat_map(|packet| Granted::all_of(packet, &tree.root)).collect();
    let routine = Routine { granted: &granted, cwd, tree, reach };
    granted.iter().any(|granted| granted.is_exactly(line, cwd))
        || (!script.broken && !script.commands.is_empty() && routine.list(&without_cd(script.commands)))
}

struct Routine<'a> {
    granted: &'a [Granted],
    cwd: &'a Path,
    tree: &'a Worktree,
    reach: Reach,
}

impl Routine<'_> {
    fn list(&self, commands: &[Command]) -> bool {
        let runs = Granted::runs_of(self.granted, commands);
        commands.iter().enumerate().all(|(position, command)| {
            let mut here = runs.iter().filter(|(_, run)| run.contains(&position));
            let is_granted = here.any(|(granted, run)| {
                command.outputs.iter().all(|output| granted.redirects(position - run.start, output))
            });
            is_granted || (command.outputs.is_empty() && self.command(command))
        })
    }

    fn command(&self, command: &Command) -> bool {
        let place = &command.place;
        let is_known =
            command.words.iter().chain(&command.inputs).chain(&command.stdin).all(|word| word.known);
        if !is_known
            || !is_inside(place, self.tree)
            || !command.substitutions.is_empty()
            || !stays_inside(&command.inputs, place, self.tree)
        {
            return false;
        }
        match command.shape {
            Shape::Simple
                if command.assignments.is_empty() && (command.name() == "mwa" || self.is_init(command)) =>
            {
                true
            }
            Shape::Simple if self.reach == Reach::Checks && self.is_check(command) => true,
            Shape::Simple => {
                let git = (command.name() == "git").then(|| Git::new(command.arguments(), place));
                let effects = plain::effects(command, true);
                let only_looks =
                    !effects.goes_further && effects.writes.is_empty() && command.name() != "xargs";
                let commits =
                    command.assignments.is_empty() && git.as_ref().is_some_and(Git::stages_or_commits);
                let place = git.as_ref().map_or(place, |git| &git.place);
                (only_looks || commits)
                    && is_inside(place, self.tree)
                    && stays_inside(command.arguments(), place, self.tree)
            }
            Shape::Group => self.list(&command.body),
            Shape::Control | Shape::Opaque => false,
        }
    }

    /// A test runner, a script of the project, or a request to a server on this machine.
    fn is_check(&self, command: &Command) -> bool {
        let is_local = |word: &Word| {
            let host = word.text.trim_start_matches("http://").split([':', '/']).next().unwrap_or_default();
            among(host, "localhost 127.0.0.1")
        };
        let args = Args::of(command.arguments(), "-o -w -m --max-time --retry");
        let asks_server = command.name() == "curl" && args.operands.iter().all(is_local);
        let is_own = |run: Runner| run.is_check() || Path::new(&run.tool).starts_with(&self.tree.root);
        (asks_server || Runner::of(&command.words, &command.place).is_some_and(is_own))
            && stays_inside(command.arguments(), &command.place, self.tree)
    }

    fn is_init(&self, command: &Command) -> bool {
        let args = Args::leading(command.arguments(), "");
        let script = match command.name() {
            name if among(name, "sh bash") => args.operands.first().filter(|_| args.has_only("-e -u -x")),
            // Without a slash, the shell would look on its PATH.
            name => command.words.first().filter(|_| name.contains('/')),
        };
        let own = [self.tree.root.join("init.sh"), resolve(self.cwd).join("init.sh")];
        script.is_some_and(
            |script| matches!(&command.place.paths(script)[..], [path] if own.contains(&resolve(path))),
        )
    }
}

pub fn is_inside(place: &Place, tree: &Worktree) -> bool {
    !place.in_doubt && place.cwd.as_ref().is_some_and(|cwd| cwd.starts_with(&tree.root))
}

/// No word, and no value attached to an option, names something that exists outside the project.
pub fn stays_inside(words: &[Word], place: &Place, tree: &Worktree) -> bool {
    let attached = words.iter().filter(|word| word.text.starts_with('-')).filter_map(|word| {
        word.text.split_once('=').map(|(_, value)| value).or(word.text.get(2..)).map(Word::literal)
    });
    let words = words.iter().cloned().chain(attached).filter(|word| !word.is_device());
    words.flat_map(|word| place.paths(&word)).all(|path| !path.exists() || tree.locate(&path).is_some())
}
