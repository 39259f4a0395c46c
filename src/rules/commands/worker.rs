//! The worker's allow-list.

use std::path::Path;

use super::evidence::strict;
use super::files::{check_search, check_write, ignored_among};
use super::matching::{Granted, decides, without_cd};
use super::mwa::{MwaCall, check_grant, is_mwa};
use super::narrower::{self, Narrower, is_safe_setting};
use super::routine::{is_inside, stays_inside};
use crate::rules::bounds::Bounds;
use crate::rules::caches::is_cache;
use crate::rules::packet::Packet;
use crate::rules::settings::Settings;
use crate::rules::{Refusal, Rule, Ruling};
use crate::shell::args::among;
use crate::shell::git::Git;
use crate::shell::programs::{self, Change, Write};
use crate::shell::read::{Command, Join, MAX_SCRIPTS, Shape, TooBig, join_before, read};
use crate::shell::runners::Runner;
use crate::shell::words::{Place, Word};
use crate::shell::wrappers::{self, Inner};
use crate::shell::{formatters, plain};
use crate::sys::text::{one_line, shell_quote};

const MANAGERS_GIT: &str = "add commit push stash checkout switch restore reset clean merge rebase";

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
    if line.contains("mwa") {
        check_grant(line, bounds)?;
    }
    let granted = Granted::all_of(packet, &bounds.tree.root);
    let found = WorkerCommand { routine: true, ..WorkerCommand::default() };
    let mut worker = Worker { granted: &granted, packet, settings, bounds, found, so_far: SoFar::default() };
    let exact: Vec<&Granted> = granted.iter().filter(|granted| granted.is_exactly(line, cwd)).collect();
    let proves = worker.script(line, Place::at(cwd));
    exact.iter().for_each(|granted| worker.note_run(granted));
    let Worker { mut found, so_far, .. } = worker;
    found.proves = if exact.is_empty() { proves? } else { proves.unwrap_or_default() };
    found.proves.extend(exact.iter().filter_map(|granted| granted.proves));
    found.proves.sort_unstable();
    found.proves.dedup();
    found.routine |= !exact.is_empty();
    found.writes.sort();
    found.writes.dedup();
    found.ignored_at_risk = ignored_among(&so_far.removed, &packet.scope, &bounds.tree);
    found.advice = so_far.verify_runs.iter().find(|position| !found.proves.contains(position)).map(|&position| {
        format!(
            "This run is no evidence, since its exit code is not the Verify Command's alone. After your last edit, run it plain, with no pipe and nothing after it: {}",
            strict(&packet.verify[position])
        )
    });
    Ok(found)
}

struct Worker<'a> {
    granted: &'a [Granted],
    packet: &'a Packet,
    settings: &'a Settings,
    bounds: &'a Bounds,
    found: WorkerCommand,
    so_far: SoFar,
}

/// What the earlier parts of the line have done.
#[derive(Default)]
struct SoFar {
    /// How many of them may have changed files.
    changes: usize,
    /// No later run proves anything: an `exit` may skip it, or an `export` has changed what it does.
    spoils_proof: bool,
    /// The Verify Commands that ran, whether or not their exit code shows.
    verify_runs: Vec<usize>,
    removed: Vec<String>,
    scripts: usize,
}

impl Worker<'_> {
    fn script(&mut self, text: &str, place: Place) -> Ruling<Vec<usize>> {
        self.so_far.scripts += 1;
        if self.so_far.scripts > MAX_SCRIPTS {
            return Err(TooBig::Complexity.into());
        }
        let script = read(text, place)?;
        if script.broken {
            return Rule::UnreadableCommand.refuse(format!(
                "This line's shell syntax cannot be read. Send one simple command at a time. {}",
                self.reminder()
            ));
        }
        self.list(&without_cd(script.commands))
    }

    fn note_run(&mut self, granted: &Granted) {
        (self.found.runs_packet_command, self.found.runs_program) = (true, true);
        self.found.runs_allowed_command |= granted.verify.is_none();
        self.so_far.verify_runs.extend(granted.verify);
    }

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
            let changes_before = self.so_far.changes;
            let mut proved = Vec::new();
            if here.is_empty() {
                self.in_wrong_folder(commands, position).map_or(Ok(()), Err)?;
                let inner = self.own_command(command, join_before(commands, position))?;
                proved.extend(inner.into_iter().filter(|_| decides(commands, position..position + 1)));
            }
            let ending =
                here.iter().filter(|(_, run)| run.end == position + 1 && decides(commands, run.clone()));
            proved.extend(ending.filter_map(|(granted, _)| granted.proves));
            here.iter().for_each(|(granted, _)| self.note_run(granted));

            // An Allowed Command, such as a formatter, counts as a write.
            let is_allowed_command =
                !here.is_empty() && here.iter().all(|(granted, _)| granted.verify.is_none());
            self.so_far.changes += usize::from(is_allowed_command);
            if self.so_far.changes > changes_before || (here.is_empty() && answers_by_exit(command)) {
                proves.clear();
            }
            proves.extend(proved.into_iter().filter(|_| !self.so_far.spoils_proof));
            if !outputs.is_empty() {
                check_is_plain(command, &outputs)?;
                self.check_writes(programs::writes(&outputs, Change::Content, &command.place))?;
                proves.clear();
            }
        }
        Ok(proves)
    }

    /// Checks a command that is not the packet's. Returns what its exit code 0 proves.
    fn own_command(&mut self, command: &Command, before: Join) -> Ruling<Vec<usize>> {
        // The harness raises a patch event for it afterwards, which is where its paths are checked.
        if command.name() == "apply_patch" && command.is_plain() && !self.packet.question {
            self.so_far.changes += 1;
            self.found.routine = false;
            return Ok(Vec::new());
        }
        if command.shape == Shape::Opaque {
            return Rule::UnreadableCommand.refuse(format!(
                "This shell construct cannot be checked. Use plain commands, and quote a heredoc's marker (<<'EOF'). {}",
                self.reminder()
            ));
        }
        self.list(&command.substitutions)?;
        self.found.routine &= self.stays_in_project(command);
        if command.shape == Shape::Simple {
            return self.simple(command, before).map(|()| Vec::new());
        }
        let mut proves = self.list(&command.body)?;
        // Before `&&`, the shell ignores a `set -e` in the block.
        proves.retain(|_| command.join == Join::Then || !command.text.contains("set -"));
        Ok(if command.shape == Shape::Group && !command.negated { proves } else { Vec::new() })
    }

    fn stays_in_project(&self, command: &Command) -> bool {
        let words = [command.arguments(), &command.inputs].concat();
        let is_known = |word: &Word| word.known || word.text.contains("PIPESTATUS");
        is_inside(&command.place, &self.bounds.tree)
            && words.iter().all(is_known)
            && stays_inside(&words, &command.place, &self.bounds.tree)
    }

    fn simple(&mut self, command: &Command, before: Join) -> Ruling<()> {
        let effects = plain::effects(command, before == Join::Pipe);
        if effects.goes_further {
            return self.program(command);
        }
        for folder in &effects.searched {
            let paths = command.place.paths(folder);
            // A word that only the shell can expand may lead anywhere.
            for path in if folder.known && !paths.is_empty() { paths } else { vec!["/".into()] } {
                check_search(&path, self.packet, self.settings, self.bounds)?;
            }
        }
        // The names that it reads are known only once they arrive.
        self.found.routine &= command.name() != "xargs";
        if command.name() == "exit" {
            let fails = |code: &Word| code.text.parse::<u8>().is_ok_and(|code| code > 0);
            self.so_far.spoils_proof |= !command.arguments().first().is_some_and(fails);
        } else if !programs::is_inert(command.name())
            && (!effects.writes.is_empty()
                || command.place.cwd.is_none()
                || command.words.iter().any(|word| !word.known))
        {
            check_is_plain(command, &command.words)?;
        }
        self.check_writes(effects.writes)
    }

    /// Checks a command that is no plain file tool.
    fn program(&mut self, command: &Command) -> Ruling<()> {
        let (words, place) = wrappers::unwrap(&command.words, &command.place);
        let (name, arguments) =
            words.split_first().map_or(("", &[][..]), |(name, rest)| (name.program(), rest));
        let are_safe = command.assignments.iter().all(is_safe_setting);
        let only = |text: &str| matches!(arguments, [only] if only.text.ends_with(text));
        if (name == "export" && arguments.is_empty()) || (among(name, "source .") && only("/bin/activate")) {
            self.so_far.spoils_proof = true;
            return if are_safe { Ok(()) } else { Err(self.not_allowed(command)) };
        }
        if are_safe
            && asks_version(name, arguments)
            && !command.name().contains('/')
            && words.len() == command.words.len()
        {
            self.found.routine = false;
            return Ok(());
        }
        if let Some(Inner::Script(script)) = wrappers::inner(name, arguments, None, &[], &place)
            && script.known
            && command.assignments.is_empty()
            && !command.words[..command.words.len() - words.len()].iter().any(|word| word.text.contains('='))
        {
            return self.script(&script.text, place).map(drop);
        }
        self.so_far.changes += 1;
        self.found.runs_program = true;
        // With arguments that it does not take, mwa only prints its usage.
        if words.first().is_some_and(is_mwa)
            && are_safe
            && let call = MwaCall::read(arguments, self.bounds)?
            && call.as_ref().is_none_or(|call| call.name == "round prove")
        {
            self.found.proves_old_tests |= call.is_some();
            self.found.routine &= name == command.name();
            return Ok(());
        }
        if are_safe && self.is_always_allowed(command, &words) {
            return Ok(());
        }
        match narrower::classify(command, self.packet, &self.bounds.tree.root) {
            None => Err(self.not_allowed(command)),
            Some(Narrower::Writes) => Rule::WorkerShell.refuse(format!(
                "`{}` would rewrite files, as a fix or a snapshot update does. Edit them yourself; if the task needs this command, answer STATUS: BLOCKED and name it.",
                one_line(&command.text, 80)
            )),
            Some(Narrower::Wrapped(position, run)) => {
                self.so_far.verify_runs.push(position);
                self.check_run(command, &run)
            }
            Some(Narrower::Other(run)) => self.check_run(command, &run),
        }
    }

    /// Whether it starts as one of `worker_commands` does. No setting lets a worker commit.
    fn is_always_allowed(&self, command: &Command, unwrapped: &[Word]) -> bool {
        let starts_with = |words: &[Word], listed: &String| {
            let start = shlex::split(listed).unwrap_or_default();
            !start.is_empty() && start.iter().eq(words.iter().take(start.len()).map(|word| &word.text))
        };
        let mut listed = self.settings.worker_commands.iter();
        listed.any(|listed| starts_with(&command.words, listed) || starts_with(unwrapped, listed))
            && managers_git(unwrapped, &command.place).is_none()
    }

    /// A narrower run stays in the project, and its options write nowhere that matters.
    fn check_run(&mut self, command: &Command, run: &Runner) -> Ruling<()> {
        check_is_plain(command, &command.words)?;
        let tree = &self.bounds.tree;
        if !is_inside(&run.place, tree) {
            return Rule::WrongFolder.refuse(format!("Run it inside the project. {}", self.reminder()));
        }
        let outputs = formatters::outputs(run.words[0].program(), &run.words[1..]);
        let mut writes = programs::deep_writes(&outputs, Change::Content, &run.place);
        let is_scratch = |write: &Write| match tree.locate(&write.path) {
            Some(path) => {
                self.bounds.protection(&path).is_none()
                    && (is_cache(&path) || (!write.path.exists() && tree.ignores(&path)))
            }
            None => write.path.parent() == Some(Path::new("/tmp")) && !write.path.is_dir(),
        };
        writes.retain(|write| !is_scratch(write));
        self.check_writes(writes)
    }

    fn check_writes(&mut self, writes: Vec<Write>) -> Ruling<()> {
        for write in writes {
            let Some(path) = check_write(&write, &self.packet.scope, self.bounds)? else { continue };
            self.so_far.changes += 1;
            self.so_far.removed.extend((write.change == Change::Removal).then(|| path.clone()));
            self.found.writes.push(path);
        }
        Ok(())
    }

    fn in_wrong_folder(&self, commands: &[Command], position: usize) -> Option<Refusal> {
        let granted = self.granted.iter().find(|granted| granted.runs_in_any_folder(commands, position))?;
        let folder = shell_quote(&granted.folder.to_string_lossy());
        Some(Rule::WrongFolder.refusal(format!(
            "This is the wrong folder for that command. Run exactly: cd {folder} && {}",
            granted.text
        )))
    }

    fn not_allowed(&self, command: &Command) -> Refusal {
        let shown = one_line(&command.text, 80);
        if let Some(subcommand) = managers_git(&command.words, &command.place) {
            return Rule::WorkerShell.refusal(format!(
                "`git {subcommand}` is not yours to run: only the manager stages, commits and discards. Leave your changes in the work tree, and undo a mistake by editing."
            ));
        }
        let likest = self.granted.iter().rev().max_by_key(|granted| granted.likeness(command));
        Rule::WorkerShell.refusal(match likest.filter(|granted| granted.likeness(command) > 0) {
            _ if self.packet.question => {
                format!("`{shown}` is not allowed: for a question, only read and search. Answer from the files.")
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
        match &self.packet.verify[..] {
            [] => "Your packet has no command to run.".to_owned(),
            commands => format!("Your Verify Command: {}", commands.join(" && ")),
        }
    }
}

/// The subcommand, if this is git at a job that is the manager's.
fn managers_git(words: &[Word], place: &Place) -> Option<String> {
    let (_, arguments) = words.split_first().filter(|(name, _)| name.program() == "git")?;
    Some(Git::new(arguments, place).subcommand).filter(|subcommand| among(subcommand, MANAGERS_GIT))
}

fn asks_version(program: &str, arguments: &[Word]) -> bool {
    let short = match program {
        "node" | "npm" | "pnpm" | "yarn" | "ruby" | "bundle" => "-v",
        "go" => "version",
        _ if program.starts_with("python") || among(program, "cargo rustc") => "-V",
        _ => "",
    };
    matches!(arguments, [only] if only.text == "--version" || among(&only.text, short))
}

/// Its ordinary answer "no" would be taken for the failure of a Verify Command before it.
fn answers_by_exit(command: &Command) -> bool {
    among(command.name(), "grep egrep fgrep rg test diff cmp false")
}

fn check_is_plain(command: &Command, words: &[Word]) -> Ruling<()> {
    if let Some(word) = words.iter().find(|word| !word.known) {
        return Rule::UnreadableCommand.refuse(format!(
            "{} cannot be checked before the shell expands it. Write the value out in full.",
            one_line(&word.text, 80)
        ));
    }
    if command.place.cwd.is_none() || command.place.in_doubt {
        return Rule::UnreadableCommand.refuse(
            "It is not certain which folder this would run in. Leave out the `cd`, or name the folder in full and join with `&&`.",
        );
    }
    Ok(())
}
