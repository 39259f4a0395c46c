//! Finds the tests that a change weakened, by comparing what each test still checks.
//!
//! `read` turns both versions of each file into units, `pairing` finds each old unit among the new ones,
//! `difference` lists what it lost, and `judge` looks in the whole change for what makes up for that.
//! Runner settings take their own way, through `entries` and `settings`, and `surroundings` looks at what
//! lies around the tests.

mod code;
mod difference;
mod entries;
mod finding;
mod inline;
mod judge;
mod pairing;
mod paths;
mod reach;
mod read;
mod runs;
mod settings;
mod surroundings;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;
mod unit;

use std::collections::HashSet;
use std::thread;

pub use finding::{Comparison, FileChange, Finding, Severity};
pub use inline::{has_inline_tests, with_tests_of};
pub use paths::{is_program_code, is_shell, is_test, matters};
pub use reach::{Reach, is_idle, is_named_as_check};
pub use runs::runner;
pub use settings::recipe;
pub use syntax::MAX_BYTES;

use crate::sys::text;
use code::Code;
use paths::{Language, Settings};
use surroundings::Surroundings;
use syntax::Unread;
use tokens::Lexer;
use unit::Unit;

/// Enough for the deepest tree that is read.
const STACK_BYTES: usize = 16 << 20;

/// A changed file as text.
struct File<'a> {
    path: &'a str,
    old: Option<String>,
    new: Option<String>,
    /// The Verify Command names it.
    is_script: bool,
}

/// `scripts` are the files that the Verify Command names: each counts as a test, whatever its name.
pub fn compare(files: &[FileChange], scripts: &[String]) -> Comparison {
    compare_within(files, &Reach::of_scripts(scripts))
}

pub fn compare_within(files: &[FileChange], reach: &Reach) -> Comparison {
    let files: Vec<File> = (files.iter())
        .filter(|file| file.old != file.new || file.old.as_ref().is_some_and(|old| old.len() > MAX_BYTES))
        .map(|file| {
            let [old, new] = [&file.old, &file.new].map(|side| side.as_deref().map(text::lossy));
            File { path: &file.path, old, new, is_script: reach.scripts.contains(&file.path) }
        })
        .filter(|file| file.is_script || matters(file.path))
        .filter(|file| {
            file.old != file.new
                || file.sides().any(|text| text.len() > MAX_BYTES || text.contains('\u{fffd}'))
        })
        .collect();
    let mut comparison = Comparison::default();
    compare_tests(&files, reach, &mut comparison);
    let mut changes = Vec::new();
    for (file, format) in files.iter().filter_map(|file| Some((file, Settings::of(file.path)?))) {
        match settings::Change::read(file.path, format, [file.old.as_deref(), file.new.as_deref()], reach) {
            Ok(change) => changes.push(change),
            Err(cause) => note_unread(file, cause, &mut comparison),
        }
    }
    settings::compare(&changes, &mut comparison);
    for list in [&mut comparison.findings, &mut comparison.changed] {
        list.sort_by(|a, b| (a.severity, &a.path, a.line).cmp(&(b.severity, &b.path, b.line)));
        // One mark on a group, or one table, is one finding for all its tests.
        list.dedup_by(|a, b| (&a.path, a.line, &a.kind) == (&b.path, b.line, &b.kind));
    }
    comparison
}

fn compare_tests(files: &[File], reach: &Reach, comparison: &mut Comparison) {
    let tests: Vec<&File> = files.iter().filter(|file| file.holds_tests()).collect();
    // The code matters only for what it renamed or removed under tests that were there.
    let has_old_tests = tests.iter().any(|file| file.old.is_some());
    let sources: Vec<&File> =
        files.iter().filter(|file| has_old_tests && !is_test(file.path) && !file.is_script).collect();
    let versions = side_by_side(&sources, |file| {
        let read = |text: &Option<String>| {
            text.as_ref().map_or(Some(Code::default()), |text| Code::read(file.path, text))
        };
        read(&file.old).zip(read(&file.new))
    });
    let (old_code, new_code): (Vec<Code>, Vec<Code>) = versions.into_iter().flatten().unzip();
    let (lexer, removed) = code::compare(&old_code, &new_code);
    let versions =
        side_by_side(&tests, |file| [&file.old, &file.new].map(|text| file.read(text.as_deref(), &lexer)));
    let (mut changes, mut units) = (Vec::new(), Vec::new());
    for (&&File { path, .. }, [(before, old), (now, new)]) in tests.iter().zip(versions) {
        let is_program = reach.programs.iter().any(|it| it == path);
        changes.extend(old.zip(new).map(|(old, new)| surroundings::Change { path, is_program, old, new }));
        units.push(now.map(|now| (before, now)));
    }
    surroundings::compare(&changes, comparison);
    if !has_old_tests {
        return;
    }
    let (mut old, mut new, mut unread) = (Vec::new(), Vec::new(), Vec::new());
    for (file, versions) in tests.iter().zip(units) {
        match versions {
            Ok((Ok(before), now)) => {
                old.extend(before);
                new.extend(now);
            }
            Ok((Err(cause), _)) | Err(cause) => {
                unread.extend(file.new.as_deref().filter(|_| cause != Unread::Language));
                compare_text(file, cause, files, comparison);
            }
        }
    }
    let paths = |test: fn(&File) -> bool| -> HashSet<&str> {
        files.iter().filter(|file| test(file)).map(|file| file.path).collect()
    };
    let (deleted, added) = (paths(|file| file.new.is_none()), paths(|file| file.old.is_none()));
    let is_orphan = |test: &&str| {
        sources.iter().filter(|source| source.new.is_none()).any(|source| {
            source.path == *test
                || paths::subject(test) == paths::stem(source.path)
                    && !added.iter().any(|path| paths::stem(path) == paths::stem(source.path))
        })
    };
    let orphans = deleted.iter().copied().filter(is_orphan).collect();
    judge::compare(&old, &new, judge::Facts { removed, orphans, deleted, added, unread, reach }, comparison);
}

/// For snapshots, fixtures and tests that could not be read: all that is known is whether old lines changed.
fn compare_text(file: &File, cause: Unread, files: &[File], comparison: &mut Comparison) {
    let Some(old) = &file.old else { return };
    if files.iter().any(|other| other.old.is_none() && file.new.is_none() && other.new == file.old) {
        return;
    }
    let is_code = is_program_code(file.path) && !paths::is_snapshot(file.path) || file.is_script;
    let new = file.new.as_deref().unwrap_or_default();
    // A test or a named snapshot can be added to a file; to any other data an added line is a change.
    let can_grow = is_code || has_named_snapshots(old);
    let mut lines = new.lines().map(str::trim);
    let lost = old
        .lines()
        .map(str::trim)
        .enumerate()
        .find(|(_, line)| !line.is_empty() && !lines.any(|kept| kept == *line));
    let is_binary = old.contains('\u{fffd}');
    if lost.is_some() || is_binary || !can_grow && !old.split_whitespace().eq(new.split_whitespace()) {
        let what = lost.filter(|_| !is_binary).map(|(_, line)| format!(", from {} on", finding::quote(line)));
        let how = if file.new.is_some() { "changed" } else { "was deleted" };
        let (kind, noun) =
            if is_code { ("test-changed", "test file") } else { ("snapshot-changed", "snapshot or fixture") };
        let (line, message) =
            (lost.map_or(1, |(at, _)| at + 1), format!("this {noun} {how}{}", what.unwrap_or_default()));
        if !is_code {
            comparison.note(file.path, line, kind, message.clone());
        }
        comparison.change(file.path, line, kind, message);
    }
    if is_code {
        note_unread(file, cause, comparison);
    }
}

fn has_named_snapshots(text: &str) -> bool {
    text.contains("exports[`") || text.contains("# name: ")
}

fn note_unread(file: &File, cause: Unread, comparison: &mut Comparison) {
    let (line, reason) = match cause {
        Unread::TooLarge => (1, "it is past the limit of 1 MiB or 200,000 table rows"),
        Unread::TooDeep => (1, "it is nested too deeply, or takes too long to parse"),
        Unread::Broken(line) => (line, "one of its versions does not parse"),
        Unread::Language => (1, "mwa does not read this language"),
    };
    let how = if file.new.is_some() { "changed" } else { "was deleted" };
    comparison.note(
        file.path,
        line,
        "unread",
        format!("this file {how} and was not compared, because {reason}"),
    );
}

impl File<'_> {
    fn sides(&self) -> impl Iterator<Item = &String> {
        self.old.iter().chain(&self.new)
    }

    /// One of its versions, which is empty where the file does not exist.
    fn read(&self, text: Option<&str>, lexer: &Lexer) -> (Result<Vec<Unit>, Unread>, Option<Surroundings>) {
        let Some(language) = self.language() else { return (Err(Unread::Language), None) };
        let Some(text) = text else { return (Ok(Vec::new()), Some(Surroundings::default())) };
        let mut surroundings = None;
        let units = read::units(self.path, text, language, lexer, |root| {
            surroundings = Some(Surroundings::read(self.path, root, language, lexer));
        });
        (units, surroundings)
    }

    fn holds_tests(&self) -> bool {
        let is_settings = Settings::of(self.path).is_some_and(|format| format != Settings::Code);
        let is_inline = Language::of(self.path) == Some(Language::Rust)
            && self.sides().any(|text| inline::may_hold_tests(text));
        (self.is_script || is_test(self.path) || is_inline) && !is_settings
    }

    fn language(&self) -> Option<Language> {
        let text = self.sides().next()?;
        let is_bare_script =
            paths::extension(self.path).is_empty() && (self.is_script || text.starts_with("#!"));
        let language = if is_bare_script { Language::of_script(text) } else { Language::of(self.path) };
        language.filter(|_| !paths::is_snapshot(self.path))
    }
}

/// Parsing is most of the work, so files are shared out among the cores.
fn side_by_side<T: Send>(files: &[&File], read: impl Fn(&File) -> T + Sync) -> Vec<T> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let read_all = |files: &[&File]| files.iter().map(|file| read(file)).collect::<Vec<T>>();
    thread::scope(|scope| {
        let start = |files| {
            (
                files,
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || read_all(files)),
            )
        };
        let threads: Vec<_> = files.chunks(files.len().div_ceil(cores).max(1)).map(start).collect();
        let finish = |(files, thread): (_, std::io::Result<thread::ScopedJoinHandle<_>>)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => read_all(files),
        };
        threads.into_iter().flat_map(finish).collect()
    })
}
