//! A packet's Allowed Files: from the names as written to entries of a scope.

use std::fs;
use std::path::Path;

use super::blanks;
use super::key::Key;
use crate::rules::bounds::Bounds;
use crate::rules::fields::wording::{is_placeholder, plain, says_unchanged};
use crate::rules::fields::{Field, Line, paths};
use crate::rules::scope::Scope;
use crate::rules::{Rule, Ruling};
use crate::sys::text::{nearest, one_line};

pub const EXAMPLE: &str = "Allowed Files: src/cart.ts, tests/";

const ENTRY_LIMIT: usize = 500;
const PATH_LIMIT: usize = 1024;

/// The most new paths that get a note each.
const NOTE_LIMIT: usize = 8;

/// The most names of one folder that are searched for a near match.
const NEIGHBOUR_LIMIT: usize = 2000;

/// The scope, and the project folder that its relative paths start from. `before` is the scope
/// that a follow-up's `same as before` means.
pub fn read(
    fields: &[&Field<Key>],
    before: &Scope,
    cwd: &Path,
    bounds: &Bounds,
    notes: &mut Vec<String>,
) -> Ruling<(Scope, String)> {
    let root = bounds.tree.root.as_path();
    let cwd = root.join(bounds.tree.locate(cwd).unwrap_or_default());
    let exists = |name: &str| !name.is_empty() && (is_there(&cwd.join(name)) || is_there(&root.join(name)));

    let (mut names, mut entries, mut read_only) = (Vec::new(), Vec::new(), Vec::new());
    for field in fields {
        let mut items = field.items();
        if let Some(first) = items.first_mut().filter(|_| !before.entries().is_empty())
            && let Some(added) = addition(first.text)
        {
            *first = Line { text: added, ..*first };
            entries = before.entries().to_vec();
        }
        let wording = format!("{} {}", field.aside, field.text()).to_lowercase();
        if ["(add)", "(also", "(additional", "in addition"].iter().any(|phrase| wording.contains(phrase)) {
            entries = before.entries().to_vec();
        }
        let (listed, taken_back) = paths::with_read_only(&items, &exists);
        read_only.extend(taken_back);
        let text = field.text();
        let left_out = paths::exceptions(&text).into_iter().take(ENTRY_LIMIT);
        read_only.extend(
            left_out.filter(|name| exists(name) && !listed.iter().any(|it| it == name)).map(str::to_owned),
        );
        for name in listed {
            names.extend(spell_out(&name, &exists, ENTRY_LIMIT - names.len())?);
        }
        if plain(&field.text()).split(' ').any(|word| ["except", "excluding"].contains(&word)) {
            notes
                .push("Allowed Files knows no exceptions: all of a folder or pattern is allowed.".to_owned());
        }
    }
    if names.is_empty() && entries.is_empty() {
        let written = one_line(&fields.iter().map(|field| field.text()).collect::<String>(), 80);
        let fault =
            if written.is_empty() { "is empty".to_owned() } else { format!("`{written}` names no file") };
        return Rule::Packet.refuse(format!("Allowed Files {fault}. {}", fix()));
    }

    let (scope, folder) = place(&names, entries, &cwd, bounds, notes)?;
    let is_allowed = |name: &&String| {
        bounds.tree.locate(&root.join(&folder).join(name)).is_some_and(|path| scope.contains(&path))
    };
    if let Some(name) = read_only.iter().find(is_allowed) {
        return Rule::Packet.refuse(format!(
            "`{}` is marked as read-only, but another entry of Allowed Files allows it. Name the files to change one by one.",
            one_line(name, 80)
        ));
    }
    Ok((scope, folder))
}

/// The scope with these paths added, each of which is one whole name.
pub fn add(
    before: &Scope,
    paths: &[String],
    cwd: &Path,
    bounds: &Bounds,
    notes: &mut Vec<String>,
) -> Ruling<Scope> {
    let exists = |name: &str| is_there(&cwd.join(name)) || is_there(&bounds.tree.root.join(name));
    let mut names = Vec::new();
    for path in paths {
        let room = ENTRY_LIMIT.saturating_sub(names.len() + before.entries().len());
        names.extend(spell_out(path.trim(), &exists, room)?);
    }
    Ok(place(&names, before.entries().to_vec(), cwd, bounds, notes)?.0)
}

/// Adds the names to `entries`. They start from `cwd`, unless they are found only from the root.
fn place(
    names: &[String],
    mut entries: Vec<String>,
    cwd: &Path,
    bounds: &Bounds,
    notes: &mut Vec<String>,
) -> Ruling<(Scope, String)> {
    let root = bounds.tree.root.as_path();
    let here = bounds.tree.locate(cwd).unwrap_or_default();
    let cwd = root.join(&here);
    let leanings: Vec<_> =
        names.iter().map(|name| known_depth(root, name).cmp(&known_depth(&cwd, name))).collect();
    let from_root = leanings.iter().any(|lean| lean.is_gt()) && !leanings.iter().any(|lean| lean.is_lt());
    let (base, folder) = if from_root { (root, String::new()) } else { (cwd.as_path(), here) };
    let mut new = Vec::new();
    for name in names {
        let candidates = [base, root].map(|start| start.join(name));
        let found = candidates.iter().find(|path| is_there(path) && !name.starts_with(".."));
        let located = locate(name, found.unwrap_or(&candidates[0]), bounds, notes)?;
        new.extend(located.iter().filter(|entry| is_new(root, entry)).cloned());
        entries.extend(located);
    }
    new.dedup();
    notes.extend(new.iter().take(NOTE_LIMIT).map(|entry| new_path_note(root, entry)));
    if new.len() > NOTE_LIMIT {
        notes.push(format!("{} more paths will be new.", new.len() - NOTE_LIMIT));
    }
    Ok((Scope::new(entries), folder))
}

fn fix() -> String {
    format!("Name the files or folders that the worker may change, as in `{EXAMPLE}`.")
}

/// What a value such as `same as before, plus b.ts` adds to the earlier scope, if it keeps that.
fn addition(text: &str) -> Option<&str> {
    let adds = |word: &str| word == "+" || ["plus", "also", "add", "and"].contains(&plain(word).as_str());
    if !says_unchanged(text) && !text.split(' ').next().is_some_and(|word| !word.contains('.') && adds(word))
    {
        return None;
    }
    let skipped: usize = text
        .split_inclusive(' ')
        .take_while(|word| !word.contains(['.', '/', '`']) && !adds(word.trim()))
        .map(str::len)
        .sum();
    Some(&text[skipped..])
}

/// The at most `room` paths that one written name stands for.
fn spell_out(name: &str, exists: &dyn Fn(&str) -> bool, room: usize) -> Ruling<Vec<String>> {
    let shown = one_line(name, 80);
    if name.len() > PATH_LIMIT {
        return Rule::Packet.refuse(format!(
            "Allowed Files entry `{shown}` is longer than the limit of {PATH_LIMIT} bytes. {}",
            fix()
        ));
    }
    let (mut pending, mut names) = (vec![name.to_owned()], Vec::new());
    if !exists(name) {
        if let Some(pattern) = blanks::as_pattern(name) {
            return Rule::Packet.refuse(format!(
                "Allowed Files entry `{shown}` has a part that is still to be filled in. Write it as the pattern `{}`.",
                one_line(&pattern, 200)
            ));
        }
        let is_blank =
            |part: &str| part == "..." || part == "…" || (part.contains('<') && part.contains('>'));
        if is_placeholder(name) || name.split('/').any(is_blank) || name.starts_with("path/to/") {
            return Rule::Packet.refuse(format!("Allowed Files holds the placeholder `{shown}`. {}", fix()));
        }
        if name.contains(['├', '└', '│']) {
            return Rule::Packet.refuse(format!(
                "Allowed Files is drawn as a tree. Give each path in full, as in `{EXAMPLE}`."
            ));
        }
        if name.starts_with('!') {
            return Rule::Packet.refuse(format!("Allowed Files cannot leave out `{shown}`. {}", fix()));
        }
        // `@src/a.ts` is how a harness's prompt mentions a file.
        let name = name.strip_prefix('@').filter(|rest| exists(rest)).unwrap_or(name);
        // `tests/test_a.py::test_b` names one test of a file.
        pending = vec![without_backslashes(name.split_once("::").map_or(name, |(file, _)| file))];
    }
    while let Some(name) = pending.pop() {
        match brace_list(&name).filter(|_| !exists(&name)) {
            Some((start, choices, end)) => {
                pending.extend(choices.rsplit(',').map(|choice| format!("{start}{}{end}", choice.trim())))
            }
            None => names.push(name),
        }
        if pending.len() + names.len() > room {
            return Rule::Packet.refuse(format!(
                "Allowed Files has more than the limit of {ENTRY_LIMIT} entries. Use folders or `*` patterns, or split the task."
            ));
        }
    }
    Ok(names)
}

/// A backslash is a Markdown escape before punctuation, and else a Windows separator.
fn without_backslashes(name: &str) -> String {
    let mut pieces = name.split('\\');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |name, piece| {
        name + if piece.starts_with(['_', '*', '[', ']', '(', ')', ' ']) { "" } else { "/" } + piece
    })
}

/// An innermost `{a,b}`: the text before it, its choices, and the text after it.
fn brace_list(name: &str) -> Option<(&str, &str, &str)> {
    name.rmatch_indices('{').find_map(|(open, _)| {
        let (choices, end) = name[open + 1..].split_at(name[open + 1..].find(['{', '}'])?);
        choices.contains(',').then_some((&name[..open], choices, end.strip_prefix('}')?))
    })
}

fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// How many of the name's leading parts exist below `start`.
fn known_depth(start: &Path, name: &str) -> usize {
    let mut path = start.to_owned();
    let parts = name.split('/').take_while(|part| !name.starts_with('/') && *part != "..");
    parts
        .take_while(|part| {
            path.push(part);
            is_there(&path)
        })
        .count()
}

/// The entries for one path: its own, and for a symlink also its target's.
fn locate(name: &str, path: &Path, bounds: &Bounds, notes: &mut Vec<String>) -> Ruling<Vec<String>> {
    let shown = one_line(name, 80);
    let is_folder = name.ends_with('/') || path.is_dir();
    let target = bounds.tree.locate(path).filter(|_| !name.starts_with("~/") && !name.starts_with("$HOME/"));
    let link = bounds.tree.locate_entry(path).filter(|link| bounds.tree.root.join(link).is_symlink());
    if target.is_none() {
        if link.is_none() || name.ends_with('/') {
            let root = one_line(&bounds.tree.root.to_string_lossy(), 200);
            return Rule::Packet.refuse(format!(
                "Allowed Files entry `{shown}` is outside the project. Name only paths inside {root}."
            ));
        }
        notes.push(format!("{shown} is a symlink that leads out of the project: the worker may move or remove it, but not edit it."));
    }
    for entry in link.iter().chain(&target) {
        if entry.chars().all(|c| "*/.".contains(c)) {
            return Rule::Packet
                .refuse(format!("Allowed Files entry `{shown}` is the whole project. {}", fix()));
        }
        if let Some(reason) = bounds.protection(entry) {
            return Rule::Protected.refuse(format!(
                "Allowed Files entry `{shown}` {reason}, and no packet can allow it. Take it out."
            ));
        }
    }
    // Models write `src/**.ts` for `src/**/*.ts`.
    let target = target.map(|entry| entry.replace("**.", "**/*.") + if is_folder { "/" } else { "" });
    Ok(link.into_iter().chain(target).collect())
}

/// Whether the path, or the folder that a pattern starts from, is missing.
fn is_new(root: &Path, entry: &str) -> bool {
    let fixed: Vec<&str> = entry.split('/').take_while(|part| !part.contains('*')).collect();
    !is_there(&root.join(fixed.join("/")))
}

fn new_path_note(root: &Path, entry: &str) -> String {
    let note = format!("{} does not exist, so it will be new.", one_line(entry, 200));
    match near_match(root, entry) {
        Some(near) => format!("{note} Did you mean {}?", one_line(&near, 200)),
        None => note,
    }
}

/// The entry with its first missing part replaced by the most similar name in the same folder.
fn near_match(root: &Path, entry: &str) -> Option<String> {
    let mut parts: Vec<&str> = entry.split('/').collect();
    let missing = known_depth(root, entry);
    let wants_folder = missing + 1 < parts.len();
    let listing = fs::read_dir(root.join(parts[..missing].join("/"))).ok()?.take(NEIGHBOUR_LIMIT).flatten();
    let candidates = listing.filter(|item| !wants_folder || item.path().is_dir());
    let mut neighbours: Vec<String> =
        candidates.filter_map(|item| item.file_name().into_string().ok()).collect();
    neighbours.sort();
    parts[missing] = nearest(parts.get(missing)?, neighbours.iter().map(String::as_str))?;
    Some(parts.join("/"))
}
