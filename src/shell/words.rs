//! A command's words once the quotes are gone, and the paths that they name.

use std::fs;
use std::path::{Path, PathBuf};

use globset::Glob;

/// The most words that one `{a,b}` word may become.
const MAX_ALTERNATIVES: usize = 256;
/// The most paths that a wildcard is followed to. Past it, the folder above stands for them all.
const MAX_MATCHES: usize = 10_000;
/// No file name is longer, and a far longer pattern would not compile.
const MAX_NAME: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Bare,
    Quoted,
    /// The source of an expansion whose value only the shell knows.
    Unknown,
}

pub type Letters = Vec<(char, Quoting)>;

pub fn letters(text: &str, quoting: Quoting) -> Letters {
    text.chars().map(|letter| (letter, quoting)).collect()
}

/// Removes backslashes as the shell does outside quotes (`Bare`) or within double quotes.
pub fn unescape(text: &str, quoting: Quoting) -> Letters {
    let mut found = Letters::new();
    let mut rest = text.chars().peekable();
    while let Some(letter) = rest.next() {
        let escapes =
            |next: &char| letter == '\\' && (quoting == Quoting::Bare || "$`\"\\\n".contains(*next));
        match rest.next_if(escapes) {
            Some('\n') => {}
            Some(escaped) => found.push((escaped, Quoting::Quoted)),
            None => found.push((letter, quoting)),
        }
    }
    found
}

/// The words that `{a,b}` stands for. Too many of them become one unknown word.
pub fn alternatives(word: Letters) -> Vec<Letters> {
    let (mut done, mut pending) = (Vec::new(), vec![word.clone()]);
    while let Some(next) = pending.pop() {
        let Some(marks) = first_braces(&next) else {
            done.push(next);
            continue;
        };
        if done.len() + pending.len() + marks.len() > MAX_ALTERNATIVES {
            return vec![word.into_iter().map(|(letter, _)| (letter, Quoting::Unknown)).collect()];
        }
        let (before, after) = (&next[..marks[0]], &next[marks[marks.len() - 1] + 1..]);
        pending
            .extend(marks.windows(2).rev().map(|ends| [before, &next[ends[0] + 1..ends[1]], after].concat()));
    }
    done
}

/// The positions of a `{`, its commas and its `}`.
fn first_braces(word: &Letters) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, letter) in word.iter().enumerate() {
        match letter {
            ('{', Quoting::Bare) => open.push(vec![at]),
            (',', Quoting::Bare) => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            ('}', Quoting::Bare) => match open.pop() {
                Some(marks) if marks.len() > 1 => return Some([marks, vec![at]].concat()),
                _ => {}
            },
            _ => {}
        }
    }
    None
}

#[derive(Clone, Debug)]
pub struct Word {
    pub text: String,
    /// False when `text` still holds an expansion, as it was typed.
    pub known: bool,
    /// It has an unquoted `*`, `?` or `[`.
    pub wildcard: bool,
}

/// Quoting makes no difference between two words.
impl PartialEq for Word {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.known == other.known
    }
}

impl Word {
    pub fn new(letters: &[(char, Quoting)]) -> Self {
        Self {
            text: letters.iter().map(|(letter, _)| letter).collect(),
            known: letters.iter().all(|(_, quoting)| *quoting != Quoting::Unknown),
            wildcard: letters.iter().any(|letter| matches!(letter, ('*' | '?' | '[', Quoting::Bare))),
        }
    }

    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), known: true, wildcard: false }
    }

    /// Stands for files somewhere below this folder.
    pub fn files_in(folder: &str) -> Self {
        Self { text: format!("{folder}/*"), known: false, wildcard: false }
    }

    /// The program that this word starts, without its folder.
    pub fn program(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_device(&self) -> bool {
        let is_descriptor =
            self.text.strip_prefix("/dev/fd/").is_some_and(|number| number.parse::<u8>().is_ok());
        is_descriptor
            || matches!(self.text.as_str(), "/dev/null" | "/dev/stdout" | "/dev/stderr" | "/dev/tty")
    }

    /// It begins with a substitution such as `$(git ls-files)`, which names files of its folder.
    fn lists_files(&self) -> bool {
        let inner = self.text.strip_prefix("$(").or(self.text.strip_prefix('`')).unwrap_or_default();
        let mut words = inner.split([' ', ')', '`']);
        matches!(words.next(), Some("git" | "grep" | "rg" | "find" | "fd" | "ls"))
            && !words.any(|word| word.starts_with(['/', '~', '$']))
    }
}

/// Where a command runs.
#[derive(Clone, Debug, Default)]
pub struct Place {
    /// `None` after a `cd` to a folder that only the shell knows.
    pub cwd: Option<PathBuf>,
    /// The command runs even if an earlier `cd` failed or was skipped.
    pub in_doubt: bool,
    /// What a `mkdir` earlier on the line will have made.
    pub new_folders: Vec<PathBuf>,
}

impl Place {
    pub fn at(cwd: &Path) -> Self {
        Self { cwd: Some(crate::sys::worktree::resolve(cwd)), ..Self::default() }
    }

    /// This place after a change to `folder`.
    pub fn within(&self, folder: &Word) -> Self {
        let path = self.paths(folder).into_iter().next().filter(|_| folder.known);
        Self { cwd: path.as_deref().map(crate::sys::worktree::resolve), ..self.clone() }
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        path.is_dir() || self.new_folders.iter().any(|folder| folder.starts_with(path))
    }

    /// The absolute paths that a word names: none when not even their beginning is known.
    pub fn paths(&self, word: &Word) -> Vec<PathBuf> {
        if !word.known && word.lists_files() {
            return self.paths(&Word::files_in("."));
        }
        if word.text.is_empty() || (!word.known && word.text.starts_with(['$', '`', '~', '<', '>'])) {
            return Vec::new();
        }
        let Some(start) =
            (if word.text.starts_with('/') { Some(Path::new("/")) } else { self.cwd.as_deref() })
        else {
            return Vec::new();
        };
        let matches = if word.wildcard { matches(start, &word.text) } else { Vec::new() };
        // The shell passes on a pattern that matches nothing, such as `app/[id]/page.tsx`.
        if matches.is_empty() { vec![start.join(&word.text)] } else { matches }
    }
}

fn matches(start: &Path, pattern: &str) -> Vec<PathBuf> {
    let is_wild = |part: &str| part.contains(['*', '?', '[']);
    let mut found = vec![start.to_owned()];
    for part in pattern.split('/') {
        let escaped = part.replace('{', r"\{").replace('}', r"\}");
        let glob = (is_wild(part) && part.len() <= MAX_NAME).then(|| Glob::new(&escaped).ok()).flatten();
        let Some(matcher) = glob.map(|glob| glob.compile_matcher()) else {
            found = found
                .iter()
                .map(|path| path.join(part))
                .filter(|path| path.symlink_metadata().is_ok())
                .collect();
            continue;
        };
        let entries = found.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
        let wanted = entries.filter(|entry| {
            let name = entry.file_name();
            (part.starts_with('.') || !name.to_string_lossy().starts_with('.')) && matcher.is_match(&name)
        });
        found = wanted.map(|entry| entry.path()).take(MAX_MATCHES).collect();
        if found.len() == MAX_MATCHES {
            let above = pattern.split('/').take_while(|part| !is_wild(part));
            return vec![above.fold(start.to_owned(), |path, part| path.join(part))];
        }
    }
    found.sort();
    found
}
