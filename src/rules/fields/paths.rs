//! A list of paths among the words around it.

use std::cell::RefCell;

use super::wording::{inside, is_among, is_negative, is_nothing, is_placeholder, plain, starts_sentence};
use super::{Form, Line};

/// The most words in a name that has spaces and no quotes around it.
const NAME_WORDS: usize = 8;

/// Words between two paths.
const JOINERS: &str = "and, or, plus, to, &, +, |, ->, =>, →";

/// Words that may stand before a path, and the letters of `git status`.
const LEADS: &str = "a, add, added, all, also, any, anything, can, changed, create, created, d, delete, \
    deleted, directory, edit, edited, everything, existing, file, files, folder, in, inside, its, just, m, \
    may, modified, modify, move, moved, new, only, r, remove, removed, rename, renamed, the, their, these, \
    touch, under, update, updated, you";

/// The same, but with a capital they may start a name, as in `Change Log.md`.
const LOWER_LEADS: [&str; 2] = ["change", "test"];

/// Marks after which the rest is a remark.
const DASHES: &[&str] = &["-", "--", "–", "—", "#", "//", "<-", "←", ":"];

/// Remarks that take their path back.
const HANDS_OFF: &str = "read only, readonly, reference only, for reference, for reference only, \
    do not edit, do not modify, do not touch, do not change, no changes, not changed, \
    for context, for context only, context only, context, reference, just for context, only for context, \
    just for reference, only for reference, don t edit, don t modify, don t touch, don t change, no edits, \
    do not edit it, do not modify it, do not change it, do not touch it, must not change, not to be changed, \
    unchanged, leave unchanged, leave as is, leave alone, view only, read, to read, for reading, for reading only";

/// The paths that these lines name, as written but without quotes and remarks. A placeholder is
/// kept as it stands. `exists` settles where a name with spaces ends.
pub fn list(items: &[Line], exists: &dyn Fn(&str) -> bool) -> Vec<String> {
    with_read_only(items, exists).0
}

/// As [`list`], and beside it the paths that a remark such as `(read-only)` takes back.
pub fn with_read_only(items: &[Line], exists: &dyn Fn(&str) -> bool) -> (Vec<String>, Vec<String>) {
    let read_only = RefCell::default();
    let mut paths = Vec::new();
    // The last line that was read, and whether it named a path.
    let mut previous: Option<(&Line, bool)> = None;
    for item in items {
        let title = item.text.split_once(':').and_then(|(title, _)| title.split('(').next());
        if title.is_some_and(|title| !title.contains(['.', '/']) && forbids(title)) {
            // With nothing after it, such a title heads a list of its own.
            if item.text.trim_end_matches('*').ends_with(':') && !paths.is_empty() {
                break;
            }
            continue;
        }
        // What is indented below a bullet is a remark on it, unless that bullet leads up to it.
        let is_remark = previous.is_some_and(|(last, named)| {
            let goes_on = item.form == Form::Plain && !last.text.ends_with([':', ',']);
            last.form == Form::Bullet
                && item.indent > last.indent
                && (goes_on || (named && item.form == Form::Bullet))
        });
        if is_remark && !(item.form == Form::Bullet && starts_with_path(item.text)) {
            continue;
        }
        let text = match item.text.strip_prefix('|') {
            Some(row) => row.split('|').map(str::trim).find(|cell| cell.split(' ').any(is_path)),
            None => Some(item.text),
        };
        let Some(text) = text else { continue };
        let unmarked = matches!(item.form, Form::Plain | Form::Code) && text == item.text;
        let reader = Reader { exists, read_only: &read_only, listed: !unmarked || paths.is_empty() };
        let (found, has_prose) = reader.line(text, item.form == Form::Bullet);
        // A line with no bullet may be a sentence after the list.
        if unmarked && has_prose && !paths.is_empty() {
            break;
        }
        previous = Some((item, !found.is_empty()));
        paths.extend(found);
    }
    (paths, read_only.into_inner())
}

/// The paths that the text leaves out, as `src/ (but not src/b.py)` and `src/ except src/b.py` do.
pub fn exceptions(text: &str) -> Vec<&str> {
    let words: Vec<&str> = text.split(' ').map(|word| word.trim_matches(['(', ')', ',', ';', '`'])).collect();
    let words: Vec<&str> = words.into_iter().filter(|word| *word != "for").collect();
    let pairs =
        words.windows(2).filter(|pair| is_among(pair[0], "not, except, excluding") && is_path(pair[1]));
    pairs.map(|pair| bare(pair[1]).trim_end_matches([')', '`'])).collect()
}

fn takes_back(remark: &str) -> bool {
    let start = plain(remark);
    ["read only ", "readonly ", "for context ", "for reference "]
        .iter()
        .any(|phrase| start.starts_with(phrase))
        || remark
            .split([',', ';', ':', '—', '–'])
            .flat_map(|part| part.split(" - "))
            .any(|part| is_among(&plain(part), HANDS_OFF))
}

fn starts_with_path(text: &str) -> bool {
    text.split(' ').next().is_some_and(|word| word.contains('/'))
}

struct Reader<'a> {
    exists: &'a dyn Fn(&str) -> bool,
    read_only: &'a RefCell<Vec<String>>,
    /// The line is surely part of the list, so that any single word on it is a name.
    listed: bool,
}

impl Reader<'_> {
    /// The line's paths, and whether it holds prose that is not marked as a remark.
    fn line(&self, text: &str, bullet: bool) -> (Vec<String>, bool) {
        if (self.exists)(text) || is_placeholder(text) {
            return (vec![text.to_owned()], false);
        }
        if text.contains(char::is_alphabetic) && is_nothing(text) && !looks_complete(text) {
            return (Vec::new(), false);
        }
        let text = inside(text, "[", "]").unwrap_or(text);
        let (mut paths, mut has_prose, mut in_remark) = (Vec::new(), false, false);
        for clause in clauses(text) {
            let words = self.without_title(&clause);
            let (words, remark) = split_remark(words);
            let (asides, words): (Vec<&str>, Vec<&str>) = words.into_iter().partition(|word| is_aside(word));
            let (found, prose) = self.clause(&words, self.listed && !in_remark);
            let trailing =
                words.rsplit(|word| is_path(word)).next().filter(|_| prose).map(|rest| rest.join(" "));
            if asides.iter().copied().chain(remark.as_deref()).chain(trailing.as_deref()).any(takes_back) {
                self.read_only.borrow_mut().extend(found);
            } else if !(in_remark && prose) {
                paths.extend(found);
            }
            has_prose |= prose && !in_remark;
            in_remark |= remark.is_some() || prose;
            // Under a bullet, a remark runs to the end of the line, commas and all.
            if in_remark && (bullet || paths.is_empty() || (prose && is_negative(&words.join(" ")))) {
                break;
            }
        }
        (paths, has_prose)
    }

    /// Drops the `Tests:` of `Tests: a.test.ts`, but not the `Makefile:` of `Makefile: add a target`.
    fn without_title<'a, 'w>(&self, words: &'a [&'w str]) -> &'a [&'w str] {
        let Some(end) = words.iter().take(3).position(|word| word.trim_end_matches('*').ends_with(':'))
        else {
            return words;
        };
        let (title, rest) = words.split_at(end + 1);
        let is_word = |word: &&str| {
            word.trim_matches(['*', ':']).chars().all(char::is_alphabetic) && !looks_complete(bare(word))
        };
        let introduces = rest.first().is_none_or(|word| is_path(word) || is_any(LEADS, title[0]));
        if title.iter().all(is_word) && introduces && !forbids(&title.join(" ")) { rest } else { words }
    }

    /// The paths that these words start with, and whether prose follows them.
    fn clause(&self, words: &[&str], listed: bool) -> (Vec<String>, bool) {
        let phrase = words.join(" ");
        if is_placeholder(&phrase) && !(self.exists)(&phrase) {
            return (if listed { vec![phrase] } else { Vec::new() }, !listed);
        }
        let all_names =
            words.iter().all(|word| is_path(word) || is_any(JOINERS, word) || (self.exists)(bare(word)));
        let (mut paths, mut rest, mut expecting) = (Vec::new(), words, true);
        while let [word, after @ ..] = rest {
            let name = bare(word);
            let mut taken = 1;
            if let Some(quoted) = unquote(word) {
                paths.extend(self.quoted(quoted));
            } else if let Some(count) = self.spaced_name(rest, expecting) {
                paths.push(bare(&rest[..count].join(" ")).to_owned());
                taken = count;
            } else if is_path(word) || ((all_names || (expecting && after.is_empty())) && (self.exists)(name))
            {
                paths.push(name.to_owned());
            } else if is_any(JOINERS, word)
                || (expecting && (is_any(LEADS, word) || LOWER_LEADS.contains(word)))
                || rest == ["only"]
            {
                (rest, expecting) = (after, true);
                continue;
            } else if listed
                && words.len() == 1
                && word.parse::<usize>().is_err()
                && !starts_sentence(word)
                && !is_nothing(word)
            {
                paths.push(name.to_owned());
            } else {
                return (paths, true);
            }
            (rest, expecting) = (&rest[taken..], false);
        }
        (paths, false)
    }

    /// One name, unless the quotes hold a whole list or a remark too.
    fn quoted(&self, text: &str) -> Vec<String> {
        let is_list = text.contains(", ") || text.ends_with(')') || text.split(' ').all(looks_complete);
        if is_list && text.contains(' ') && !text.contains(['`', '"', '\'', '“']) {
            self.line(text, false).0
        } else {
            vec![without_position(text).to_owned()]
        }
    }

    /// How many of these words make one name with spaces in it, if they start with one.
    fn spaced_name(&self, words: &[&str], expecting: bool) -> Option<usize> {
        let words = &words[..words.len().min(NAME_WORDS)];
        let joined = |count: usize| bare(&words[..count].join(" ")).to_owned();
        if let Some(count) = (2..=words.len()).rev().find(|&count| (self.exists)(&joined(count))) {
            return Some(count);
        }
        // A new name runs to the first word that ends like a path, unless that is a path of its own.
        let last = words.iter().position(|word| looks_complete(bare(word))).filter(|&last| last > 0)?;
        let (first, name) = (words[0], joined(last + 1));
        if name.rsplit_once('/').is_some_and(|(folder, _)| folder.contains(' ') && (self.exists)(folder)) {
            return Some(last + 1);
        }
        let top = |word| bare(word).split('/').next().unwrap_or_default();
        let stands_alone =
            (self.exists)(top(words[last])) || top(words[last]) == top(first) || (self.exists)(first);
        let is_sentence =
            !first.contains('/') && (!expecting || starts_sentence(first) || is_any(LEADS, first));
        let is_broken = words[..=last].iter().any(|word| unquote(word).is_some() || is_any(JOINERS, word));
        (!stands_alone && !is_sentence && !is_broken).then_some(last + 1)
    }
}

/// Whether the paths under this title are named for another reason than to be changed.
fn forbids(title: &str) -> bool {
    let first = plain(title).split(' ').next().unwrap_or_default().to_owned();
    is_negative(title)
        || ["note", "reference", "read", "context", "see", "forbidden"].contains(&first.as_str())
}

/// The words between commas. Quotes and brackets keep their spaces and commas.
fn clauses(text: &str) -> Vec<Vec<&str>> {
    let mut clauses = Vec::new();
    let (mut words, mut start, mut depth, mut quote) = (Vec::new(), 0, 0_usize, None);
    for (at, c) in text.char_indices().chain([(text.len(), ',')]) {
        let ends_word = at == text.len()
            || (quote.is_none() && depth == 0 && (c.is_whitespace() || matches!(c, ',' | ';')));
        if ends_word {
            words.extend(Some(&text[start..at]).filter(|word| !word.is_empty()));
            start = at + c.len_utf8();
            if !c.is_whitespace() && !words.is_empty() {
                clauses.push(std::mem::take(&mut words));
            }
            continue;
        }
        match (quote, c) {
            (Some(close), _) => quote = Some(close).filter(|&close| close != c),
            (None, '`') => quote = Some(c),
            (None, '"' | '\'') if at == start => quote = Some(c),
            (None, '“') => quote = Some('”'),
            (None, '(' | '[' | '{' | '<') if !text[at..].starts_with("<-") => depth += 1,
            (None, ')' | ']' | '}' | '>') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    clauses
}

/// The words before a ` - why` or `: why`, and the remark.
fn split_remark<'a>(words: &[&'a str]) -> (Vec<&'a str>, Option<String>) {
    match words.iter().position(|word| DASHES.contains(word) || word.ends_with(':')) {
        Some(at) if DASHES.contains(&words[at]) => (words[..at].to_vec(), Some(words[at + 1..].join(" "))),
        Some(at) => (words[..=at].to_vec(), Some(words[at + 1..].join(" "))),
        None => (words.to_vec(), None),
    }
}

/// Whether it is a `(new)` or `[NEW]`, unlike `(auth)/page.tsx`.
fn is_aside(word: &str) -> bool {
    let word = word.trim_matches(['*', '_', '.', ':']);
    (word.starts_with('(') && word.ends_with(')') && !word.contains(")/")) || inside(word, "[", "]").is_some()
}

fn is_any(list: &str, word: &str) -> bool {
    is_among(word.trim_matches(['*', ':']), list)
}

/// What is in the backticks or quotes, or where a Markdown link leads.
fn unquote(word: &str) -> Option<&str> {
    let word = word.trim_end_matches(['.', ':']);
    let word = inside(word, "**", "**").unwrap_or(word);
    let link = word.strip_prefix('[').and_then(|rest| rest.strip_suffix(')')?.split_once("]("));
    let mut pairs = [("`", "`"), ("``", "``"), ("\"", "\""), ("'", "'"), ("“", "”")].into_iter();
    link.map(|(_, target)| target)
        .or_else(|| pairs.find_map(|(open, close)| inside(word, open, close)))
        .map(str::trim)
}

/// Without bold marks, a closing colon or full stop, and a line number.
fn bare(word: &str) -> &str {
    let word = word.strip_suffix(':').unwrap_or(word);
    let word = word.strip_suffix('.').filter(|rest| !rest.is_empty() && !rest.ends_with('.')).unwrap_or(word);
    let bold = inside(word, "**", "**").filter(|inner| !inner.starts_with('/'));
    without_position(bold.unwrap_or(word).trim_end_matches(':'))
}

fn without_position(path: &str) -> &str {
    let is_position = |rest: &str| {
        rest.starts_with(|c: char| c.is_ascii_digit())
            && rest.chars().all(|c| c.is_ascii_digit() || ":-L".contains(c))
    };
    let cut = [":", "#L"].iter().find_map(|mark| path.split_once(mark).filter(|(_, rest)| is_position(rest)));
    cut.map_or(path, |(path, _)| path)
}

fn is_path(word: &str) -> bool {
    let name = bare(word);
    let is_phrase = ["n/a", "and/or"].iter().any(|phrase| phrase.eq_ignore_ascii_case(name));
    unquote(word).is_some() || (name.contains('/') && !is_phrase) || looks_complete(name)
}

/// Whether a path can end like this: with an extension, a slash, a wildcard or a well-known name.
fn looks_complete(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    let has_extension =
        name.rsplit_once('.').is_some_and(|(_, end)| end.contains(char::is_alphabetic) && !end.contains(' '));
    let is_known =
        ["Makefile", "Dockerfile", "Gemfile", "Pipfile", "Procfile", "Rakefile", "LICENSE", "README"]
            .contains(&name);
    (has_extension && !["e.g", "i.e"].contains(&name))
        || is_known
        || name.contains('*')
        || (!word.is_empty() && ["", ".", ".."].contains(&name))
}
