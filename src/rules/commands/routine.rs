//! What an unattended run approves for the manager. Nobody is asked, so any doubt means no.

use std::path::Path;

use super::matching::{Granted, without_cd};
use super::worker::effects;
use crate::rules::packet::Packet;
use crate::shell::args::{Args, among};
use crate::shell::git::Git;
use crate::shell::read::{Command, Script, Shape};
use crate::shell::words::{Place, Word};
use crate::sys::worktree::{Worktree, resolve};

pub fn covers(line: &str, script: Script, cwd: &Path, packets: &[Packet], tree: &Worktree) -> bool {
    let granted: Vec<Granted> =
        packets.iter().flat_map(|packet| Granted::all_of(packet, &tree.root)).collect();
    let routine = Routine { granted: &granted, cwd, tree };
    granted.iter().any(|granted| granted.is_exactly(line, cwd))
        || (!script.broken && !script.commands.is_empty() && routine.list(&without_cd(script.commands)))
}

struct Routine<'a> {
    granted: &'a [Granted<'a>],
    cwd: &'a Path,
    tree: &'a Worktree,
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
            || !self.is_inside(place)
            || !command.substitutions.is_empty()
            || !self.stays_inside(&command.inputs, place)
        {
            return false;
        }
        match command.shape {
            Shape::Simple
                if command.assignments.is_empty() && (command.name() == "mwa" || self.is_init(command)) =>
            {
                true
            }
            Shape::Simple => {
                let git = (command.name() == "git").then(|| Git::new(command.arguments(), place));
                let effects = effects(command, true);
                let only_looks = !effects.goes_further && effects.writes.is_empty();
                let commits =
                    command.assignments.is_empty() && git.as_ref().is_some_and(Git::stages_or_commits);
                let place = git.as_ref().map_or(place, |git| &git.place);
                (only_looks || commits)
                    && self.is_inside(place)
                    && self.stays_inside(command.arguments(), place)
            }
            Shape::Group => self.list(&command.body),
            Shape::Control | Shape::Opaque => false,
        }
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

    fn is_inside(&self, place: &Place) -> bool {
        !place.in_doubt && place.cwd.as_ref().is_some_and(|cwd| cwd.starts_with(&self.tree.root))
    }

    /// No word, and no value attached to an option, names something that exists outside the project.
    fn stays_inside(&self, words: &[Word], place: &Place) -> bool {
        let attached = words.iter().filter(|word| word.text.starts_with('-')).filter_map(|word| {
            word.text.split_once('=').map(|(_, value)| value).or(word.text.get(2..)).map(Word::literal)
        });
        let words = words.iter().cloned().chain(attached).filter(|word| !word.is_device());
        words
            .flat_map(|word| place.paths(&word))
            .all(|path| !path.exists() || self.tree.locate(&path).is_some())
    }
}
