//! The worker's allow-list.

use std::ops::Range;
use std::path::Path;

use walkdir::WalkDir;

use super::matching::{Granted, without_cd};
use crate::rules::bounds::Bounds;
use crate::rules::packet::Packet;
use crate::rules::settings::Settings;
use crate::rules::{Refusal, Rule, Ruling};
use crate::shell::args::among;
use crate::shell::git::Git;
use crate::shell::programs::{self, Change, Effects, Write};
use crate::shell::read::{Command, Join, Shape, join_before, read};
use crate::shell::words::{Place, Word};
use crate::sys::text::{one_line, shell_quote};

/// A command line that the worker may run.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct WorkerCommand {
    /// It runs a Verify Command or an Allowed Command.
    pub runs_packet_command: bool,
    /// It runs one of the Allowed Commands, whose new files are the task's.
    pub runs_allowed_command: bool,
    /// It runs something that may write, so the audit must watch what it changes.
    pub runs_program: bool,
    /// The Verify Commands, by position, whose success is exactly this line's exit code 0.
    pub proves: Vec<usize>,
    /// It runs `mwa round prove`.
    pub proves_old_tests: bool,
    /// The project paths, all in scope, that it changes by itself (`rm`, `mv`, …).
    pub writes: Vec<String>,
    /// Ignored files that it would remove or move, and that the packet does not name. Caches are left out.
    pub ignored_at_risk: Vec<String>,
    /// An unattended run approves each of its parts.
    pub routine: bool,
    /// What to tell the worker once it has run.
    pub advice: Option<String>,
}

pub fn for_worker(
    line: &str,
    cwd: &Path,
    packet: &Packet,
    settings: &Settings,
    bounds: &Bounds,
) -> Ruling<WorkerCommand> {
    let granted = Granted::all_of(packet, &bounds.tree.root);
    let mut worker = Worker {
        granted: &granted,
        packet,
        may_search: settings.worker_search,
        bounds,
        found: WorkerCommand::default(),
        changes: 0,
        may_leave: false,
    };
    let exact: Vec<&Granted> = granted.iter().filter(|granted| granted.is_exactly(line, cwd)).collect();
    let proves = read(line, Place::at(cwd)).map_err(Refusal::from).and_then(|script| match script.broken {
        true => Rule::WorkerShell.refuse(format!(
            "This line's shell syntax cannot be read. Send one simple command at a time. {}",
            worker.reminder()
        )),
        false => worker.list(&without_cd(script.commands)),
    });
    let mut found = worker.found;
    found.proves = if exact.is_empty() { proves? } else { proves.unwrap_or_default() };
    found.proves.extend(exact.iter().filter_map(|granted| granted.verify));
    found.proves.sort_unstable();
    found.proves.dedup();
    found.runs_packet_command |= !exact.is_empty();
    found.runs_program = found.runs_packet_command;
    found.routine = found.runs_program || !found.writes.is_empty();
    found.writes.sort();
    found.writes.dedup();
    Ok(found)
}

/// What a simple command does, when it is one that reads or changes named files and no more.
pub fn effects(command: &Command, is_piped: bool) -> Effects {
    let is_harmless = |setting: &Word| {
        let (name, value) = setting.text.split_once('=').unwrap_or_default();
        // On its own, a lower-case name or `RC=$?` is the script's variable, which no program sees.
        let is_local = value == "$?" || (!name.contains(char::is_uppercase) && name != "path");
        (command.words.is_empty() && is_local)
            || among(name, "LC_ALL LC_COLLATE LANG TZ NO_COLOR COLUMNS")
            || (among(name, "PAGER GIT_PAGER") && among(value, "cat"))
    };
    let name = command.name();
    let program = ["/usr/bin/", "/bin/"].iter().find_map(|folder| name.strip_prefix(folder)).unwrap_or(name);
    let arguments = command.arguments();
    let has_input = is_piped || command.stdin.is_some() || !command.inputs.is_empty();
    let effects = match program {
        "" => Effects::default().further_if(!command.words.is_empty()),
        "git" => Git::new(arguments, &command.place).effects(),
        "exit" => Effects::default(),
        "set" => {
            let is_strictness = |word: &Word| {
                word.text == "pipefail" || word.text.chars().all(|flag| "-+euxo".contains(flag))
            };
            Effects::default().further_if(arguments.is_empty() || !arguments.iter().all(is_strictness))
        }
        "command" => Effects::default().further_if(arguments.first().is_none_or(|word| word.text != "-v")),
        "printf" => {
            Effects::default().further_if(arguments.first().is_some_and(|word| word.text.starts_with("-v")))
        }
        _ => programs::effects(program, arguments, &command.place, has_input),
    };
    effects.further_if(!command.assignments.iter().all(is_harmless))
}

struct Worker<'a> {
    granted: &'a [Granted<'a>],
    packet: &'a Packet,
    may_search: bool,
    bounds: &'a Bounds,
    found: WorkerCommand,
    /// How many changes to files the line has made so far.
    changes: usize,
    /// An `exit` so far may end the line with 0, before a Verify Command has run.
    may_leave: bool,
}

impl Worker<'_> {
    /// Returns the Verify Commands that have passed, on the final files, if this list exits 0.
    fn list(&mut self, commands: &[Command]) -> Ruling<Vec<usize>> {
        let runs = Granted::runs_of(self.granted, commands);
        let mut proves = Vec::new();
        for (position, command) in commands.iter().enumerate() {
            let here: Vec<_> = runs.iter().filter(|(_, run)| run.contains(&position)).collect();
            let is_granted = |output: &&Word| {
                here.iter().any(|(granted, run)| granted.redirects(position - run.start, output))
            };
            let outputs: Vec<Word> =
                command.outputs.iter().filter(|output| !is_granted(output)).cloned().collect();
            let changes_before = self.changes;
            let mut proved = Vec::new();
            if here.is_empty() {
                let is_piped = join_before(commands, position) == Join::Pipe;
                let inner = self
                    .own_command(command, is_piped)
                    .map_err(|refusal| self.in_wrong_folder(commands, position).unwrap_or(refusal))?;
                proved.extend(inner.into_iter().filter(|_| decides(commands, position..position + 1)));
            }
            let ending =
                here.iter().filter(|(_, run)| run.end == position + 1 && decides(commands, run.clone()));
            proved.extend(ending.filter_map(|(granted, _)| granted.verify));
            self.found.runs_packet_command |= !here.is_empty();

            // An Allowed Command, such as a formatter, counts as a write.
            let is_allowed_command =
                !here.is_empty() && here.iter().all(|(granted, _)| granted.verify.is_none());
            self.changes += usize::from(is_allowed_command);
            if self.changes > changes_before || (here.is_empty() && answers_by_exit(command)) {
                proves.clear();
            }
            proves.extend(proved.into_iter().filter(|_| !self.may_leave));
            if !outputs.is_empty() {
                check_is_plain(command, &outputs)?;
                self.check_writes(programs::writes(&outputs, Change::Content, &command.place))?;
                proves.clear();
            }
        }
        Ok(proves)
    }

    /// Checks a command that is not the packet's. Returns what its exit code 0 proves.
    fn own_command(&mut self, command: &Command, is_piped: bool) -> Ruling<Vec<usize>> {
        // The harness raises a patch event for it afterwards, which is where its paths are checked.
        if command.name() == "apply_patch"
            && command.assignments.is_empty()
            && command.substitutions.is_empty()
        {
            self.changes += 1;
            return Ok(Vec::new());
        }
        if command.shape == Shape::Opaque {
            return Rule::WorkerShell.refuse(format!(
                "This shell construct cannot be checked. Use plain commands, and quote a heredoc's marker (<<'EOF'). {}",
                self.reminder()
            ));
        }
        self.list(&command.substitutions)?;
        if command.shape != Shape::Simple {
            let proves = self.list(&command.body)?;
            return Ok(if command.shape == Shape::Group && !command.negated { proves } else { Vec::new() });
        }
        let effects = effects(command, is_piped);
        if effects.goes_further {
            return Err(self.not_allowed(command));
        }
        if effects.searches && !self.may_search {
            return Rule::WorkerShell.refuse(
                "Searching the tree is not allowed: read or grep files by name. If you cannot tell which file you need, answer STATUS: BLOCKED and say what you are looking for.",
            );
        }
        if command.name() == "exit" {
            self.may_leave |= !command
                .arguments()
                .first()
                .is_some_and(|code| code.text.parse::<u8>().is_ok_and(|code| code > 0));
        } else if !programs::is_inert(command.name())
            && (!effects.writes.is_empty()
                || command.place.cwd.is_none()
                || command.words.iter().any(|word| !word.known))
        {
            check_is_plain(command, &command.words)?;
        }
        self.check_writes(effects.writes)?;
        Ok(Vec::new())
    }

    fn check_writes(&mut self, writes: Vec<Write>) -> Ruling<()> {
        let (bounds, scope) = (self.bounds, &self.packet.scope);
        for Write { path, change, tree, .. } in writes {
            if change == Change::Folder {
                let is_needed =
                    |folder: String| bounds.protection(&folder).is_none() && scope.reaches_into(&folder);
                if !bounds.tree.locate(&path).is_some_and(|folder| folder.is_empty() || is_needed(folder)) {
                    bounds.check_write(scope, &path)?;
                }
                continue;
            }
            let check = |path: &Path| match change {
                Change::Entry | Change::Removal => bounds.check_entry(scope, path),
                _ => bounds.check_write(scope, path),
            };
            if bounds.tree.locate(&path).is_some_and(|path| path.is_empty()) {
                return Rule::WorkerShell.refuse(format!(
                    "That would change the whole project. Change only your Allowed Files: {scope}."
                ));
            }
            self.found.writes.push(check(&path)?);
            self.changes += 1;
            // A pattern can match a folder and not its files, and a folder can hold protected ones.
            let Some(tree) = tree else { continue };
            for entry in WalkDir::new(&tree)
                .min_depth(1)
                .into_iter()
                .flatten()
                .filter(|entry| !entry.file_type().is_dir())
            {
                check(&path.join(entry.path().strip_prefix(&tree).unwrap_or(entry.path())))?;
            }
        }
        Ok(())
    }

    fn in_wrong_folder(&self, commands: &[Command], position: usize) -> Option<Refusal> {
        let granted = self.granted.iter().find(|granted| granted.runs_in_any_folder(commands, position))?;
        let folder = shell_quote(&granted.folder.to_string_lossy());
        Some(Rule::WorkerShell.refusal(format!(
            "This is the wrong folder for that command. Run exactly: cd {folder} && {}",
            granted.text
        )))
    }

    fn not_allowed(&self, command: &Command) -> Refusal {
        let shown = one_line(&command.text, 80);
        let subcommand = if command.name() == "git" {
            Git::new(command.arguments(), &command.place).subcommand
        } else {
            String::new()
        };
        let likest = self.granted.iter().rev().max_by_key(|granted| granted.likeness(command));
        Rule::WorkerShell.refusal(match likest.filter(|granted| granted.likeness(command) > 0) {
            _ if among(
                &subcommand,
                "add commit push stash checkout switch restore reset clean merge rebase",
            ) =>
            {
                format!(
                    "`git {subcommand}` is not yours to run: only the manager stages, commits and discards. Leave your changes in the work tree, and undo a mistake by editing."
                )
            }
            Some(granted) => {
                format!("`{shown}` is not your packet's command. Run it exactly as written: {}", granted.text)
            }
            None => format!(
                "`{shown}` is not allowed: the shell is for reading named files and for your packet's commands. If the task needs it, answer STATUS: BLOCKED and name it.\n{}",
                self.reminder()
            ),
        })
    }

    fn reminder(&self) -> String {
        format!("Your Verify Command: {}", self.packet.verify.join(" && "))
    }
}

/// Whether the list can exit 0 only after this run of it has exited 0.
fn decides(commands: &[Command], run: Range<usize>) -> bool {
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

/// Its ordinary answer "no" would be taken for the failure of a Verify Command before it.
fn answers_by_exit(command: &Command) -> bool {
    among(command.name(), "grep egrep fgrep rg test diff cmp false")
}

fn check_is_plain(command: &Command, words: &[Word]) -> Ruling<()> {
    if let Some(word) = words.iter().find(|word| !word.known) {
        return Rule::WorkerShell.refuse(format!(
            "{} cannot be checked before the shell expands it. Write the value out in full.",
            one_line(&word.text, 80)
        ));
    }
    if command.place.cwd.is_none() || command.place.in_doubt {
        return Rule::WorkerShell.refuse(
            "It is not certain which folder this would run in. Leave out the `cd`, or name the folder in full and join with `&&`.",
        );
    }
    Ok(())
}
