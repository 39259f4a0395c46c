//! The lines that an answer cites, taken from the files and not from the worker.

use std::collections::BTreeSet;
use std::path::Path;

use super::engine::Engine;
use crate::rules::report::disarm;
use crate::rules::secrets;
use crate::store::round::Round;
use crate::sys::text::{self, one_line};

/// The most bytes of cited lines, and the most places.
const LIMIT: usize = 6000;
const PLACES: usize = 40;
const FILE_LIMIT: u64 = 8 << 20;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Place<'a> {
    path: &'a str,
    from: usize,
    to: usize,
}

impl Engine {
    pub(super) fn citations(&self, round: &Round, answer: &str) -> Vec<String> {
        let (mut seen, mut room) = (BTreeSet::new(), LIMIT);
        let places = places(answer).filter(|place| seen.insert(place.clone())).take(PLACES);
        let cite = |place: Place| {
            let range = if place.to > place.from { format!("-{}", place.to) } else { String::new() };
            let name = format!("{}:{}{range}", disarm(&one_line(place.path, 200)), place.from);
            match self.lines_at(round, &place, &mut room) {
                Ok(lines) => format!("cited: {name}{lines}"),
                Err(why) => format!("cited: {name} {why}"),
            }
        };
        places.map(cite).collect()
    }

    fn lines_at(&self, round: &Round, place: &Place, room: &mut usize) -> Result<String, &'static str> {
        let (tree, root) = (&self.project.tree, self.project.root());
        let candidates = [root.join(&round.folder).join(place.path), root.join(place.path)];
        let is_inside = |file: &&std::path::PathBuf| tree.locate(file).is_some();
        if !candidates.iter().any(|file| is_inside(&file)) {
            return Err("is outside the project, so it is not shown");
        }
        let file = candidates.iter().filter(is_inside).find(|file| file.is_file()).ok_or("does not exist")?;
        let names: Vec<String> = [tree.locate(file), tree.locate_entry(file)].into_iter().flatten().collect();
        if names.iter().any(|name| {
            name.split('/').any(|part| part.eq_ignore_ascii_case(".git"))
                || name.starts_with(".mwa/state")
                || self.is_ignored(name)
        }) {
            return Err("is ignored by git, so it is not shown");
        }
        if names.iter().any(|name| self.deny.refuses_reading(&root.join(name))) {
            return Err("is denied by the harness's rules, so it is not shown");
        }
        let content = read(file).ok_or("cannot be read as text")?;
        let mut lines = (1..)
            .zip(content.lines())
            .skip(place.from.saturating_sub(1))
            .take_while(|(number, _)| *number <= place.to)
            .peekable();
        lines.peek().filter(|_| place.from > 0).ok_or("does not exist: the file has no such line")?;
        let mut shown = String::new();
        for (number, line) in lines {
            let line: String = line.chars().filter(|c| *c == '\t' || !c.is_control()).take(300).collect();
            let line = format!("\n  {number}| {}", disarm(&secrets::mask(&line)));
            let Some(rest) = room.checked_sub(line.len()) else {
                return Ok(shown + "\n  (the rest is past the limit)");
            };
            *room = rest;
            shown += &line;
        }
        Ok(shown)
    }

    /// Also where there is a `.gitignore` but no repository, or one inside the project.
    fn is_ignored(&self, path: &String) -> bool {
        use crate::store::repository::Repository;
        Repository::holding(&self.project, [path]).iter().any(|(repository, _)| {
            let inner = format!("./{}", repository.inner(path));
            crate::sys::git::output(repository.git().args(["check-ignore", "-q", "--", &inner])).is_ok()
        })
    }
}

fn read(file: &Path) -> Option<String> {
    let bytes = (file.metadata().ok()?.len() <= FILE_LIMIT).then(|| std::fs::read(file).ok())??;
    Some(text::lossy(&bytes)).filter(|text| !text.contains('\0'))
}

/// Each `path:line` and `path:from-to`. A path with spaces stands in backticks.
fn places(answer: &str) -> impl Iterator<Item = Place<'_>> {
    let words = answer.split('`').flat_map(|part| {
        let whole = Some(part).filter(|part| {
            part.contains(' ')
                && place(part).is_some_and(|place| !place.path.contains([':', '\n', ',']))
                && part.ends_with(|c: char| c.is_ascii_digit())
                && !part.starts_with(' ')
                && answer.contains(&format!("`{part}`"))
        });
        whole
            .into_iter()
            .chain(part.split([' ', '\n', '\t', ',', ';', '"', '*']).filter(move |_| whole.is_none()))
    });
    words.filter_map(place)
}

fn place(word: &str) -> Option<Place<'_>> {
    let (path, lines) = word.split_once(':')?;
    let is_balanced = path.matches(['(', '[']).count() == path.matches([')', ']']).count();
    let path =
        if is_balanced { path } else { path.trim_start_matches(['(', '[']) }.trim_start_matches(['\'', '<']);
    let mut numbers = lines.trim_start_matches('L').splitn(2, ['-', '–']).map(|part| {
        let digits = part.trim_start_matches('L').split(|c: char| !c.is_ascii_digit()).next();
        digits.and_then(|digits| digits.parse::<usize>().ok())
    });
    let from = numbers.next()??;
    // A time of day or a host's port is no place in a file.
    let is_name = path.contains(char::is_alphabetic) && (path.contains(['.', '/']) || path.ends_with("file"));
    is_name.then(|| Place { path, from, to: numbers.next().flatten().unwrap_or(from).max(from) })
}
