//! The shape that CONTRIBUTING.md describes: imports point down its map, and no two files import each other.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

type Module = Vec<String>;

/// Each module below `folder`, with its code apart from comments and tests.
fn modules(folder: &Path, parent: &[String]) -> Vec<(Module, String)> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module = if name == "mod" { parent.to_vec() } else { [parent, &[name]].concat() };
        if path.is_dir() {
            found.extend(modules(&path, &module));
        } else if path.extension().unwrap() == "rs" && !path.ends_with("tests.rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            found.push((
                module,
                lines.filter(|line| !line.trim().starts_with("//")).collect::<Vec<_>>().join(" "),
            ));
        }
    }
    found
}

/// Every path with `::` in it; `a::{b, c}` gives `a::b` and `a::c`.
fn paths(code: &str) -> Vec<String> {
    let (mut found, mut prefixes, mut word) = (Vec::new(), vec![String::new()], String::new());
    for letter in code.chars() {
        if letter.is_alphanumeric() || "_:".contains(letter) {
            word.push(letter);
            continue;
        }
        let path = prefixes.last().unwrap().clone() + &word;
        if letter == '{' && word.ends_with("::") {
            prefixes.push(path);
        } else if !word.is_empty() && path.contains("::") {
            found.push(path);
        }
        if letter == '}' && prefixes.len() > 1 {
            prefixes.pop();
        }
        word.clear();
    }
    found
}

fn imports() -> BTreeSet<(Module, Module)> {
    let all = modules(&Path::new(ROOT).join("src"), &[]);
    let exists = |module: &[String]| all.iter().any(|(it, _)| it == module);
    let mut found = BTreeSet::new();
    for (from, code) in &all {
        for path in paths(code) {
            let mut to = from.clone();
            for part in path.split("::") {
                match part {
                    "crate" => to.clear(),
                    "super" => drop(to.pop()),
                    name if exists(&[&to[..], &[name.to_owned()]].concat()) => to.push(name.to_owned()),
                    _ => break,
                }
            }
            if to != *from && !to.is_empty() {
                found.insert((from.clone(), to));
            }
        }
    }
    assert!(found.len() > all.len(), "the imports were not read");
    found
}

#[test]
fn imports_point_down_the_map() {
    let guide = fs::read_to_string(Path::new(ROOT).join("CONTRIBUTING.md")).unwrap();
    let map: Vec<_> =
        guide.lines().filter_map(|row| Some(row.strip_prefix("| `")?.split_once("/` |")?.0)).collect();
    let rank = |module: &Module| {
        map.iter()
            .position(|folder| *folder == module[0])
            .unwrap_or_else(|| panic!("{module:?} is not on the map"))
    };
    let in_folders = imports().into_iter().filter(|(from, _)| from[0] != "fuzzing");
    assert_eq!(in_folders.filter(|(from, to)| rank(from) > rank(to)).collect::<Vec<_>>(), []);
}

#[test]
fn no_two_files_import_each_other() {
    let all = imports();
    let is_mutual = |(from, to): &&(Module, Module)| from < to && all.contains(&(to.clone(), from.clone()));
    let pairs =
        all.iter().filter(is_mutual).map(|(from, to)| format!("{} <-> {}", from.join("/"), to.join("/")));
    assert_eq!(pairs.collect::<Vec<_>>(), [""; 0]);
}
