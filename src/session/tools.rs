//! Tools that mwa does not know. No harness says whether one writes, so that is guessed.

use std::path::Path;

use serde_json::Value;

use super::event::{Provider, Tool};
use super::guard::Guard;
use super::outside;
use crate::round::{Action, Call};
use crate::rules::deny::fits;
use crate::rules::patch::Target;
use crate::rules::{Rule, Ruling};
use crate::shell::args::among;
use crate::sys::text::one_line;

const WRITING: &str =
    "write edit create move rename delete replace insert patch append save remove overwrite";
/// A name that starts so only reads, as `get_edit_history` does.
const READING: &str = "get list read";
/// Words in the name of an argument that holds a path; that may hold a new one; and that holds none.
const PATH: &str = "path paths file files filename filepath dir directory folder";
const DESTINATION: &str = "destination dest dst target to output name";
const PROSE: &str = "content contents text string str title body message description comment query pattern";

/// The call as an edit of the files that it seems to write, or else as one of unknown effect.
pub fn as_call(guard: &Guard, tool: &Tool, cwd: &Path) -> Call {
    let (bounds, tree) = (&guard.engine.bounds, &guard.engine.project.tree);
    let matters = |path: &&str| match tree.locate(&cwd.join(path)) {
        // The root is how a server is told which project is meant.
        Some(inside) => {
            !inside.is_empty() && (bounds.protection(&inside).is_some() || !tree.ignores(&inside))
        }
        None => outside::check(guard, &cwd.join(path)).is_err(),
    };
    let paths = written_paths(tool.name, tool.arguments, cwd).into_iter().filter(matters);
    let targets: Vec<_> = paths.map(|path| Target { path: path.to_owned(), removed: false }).collect();
    let action = if targets.is_empty() { Action::Unknown } else { Action::Edit(targets) };
    Call { id: tool.call.to_owned(), cwd: cwd.to_owned(), action }
}

pub fn check_granted(guard: &Guard, role: &str, tool: &Tool) -> Ruling<()> {
    let granted = &guard.engine.settings.agents[role].tools;
    if tool.provider == Provider::Harness || granted.iter().any(|grant| grants(grant, tool.name)) {
        return Ok(());
    }
    Rule::Role.refuse(format!(
        "mwa.toml does not grant you `{}`. Do without it, and list what you could not check under UNVERIFIED.",
        one_line(tool.name, 80)
    ))
}

/// A grant names a tool, a pattern, or a whole server. A harness may write `_` for the `-` in a server's name.
fn grants(grant: &str, tool: &str) -> bool {
    let [grant, tool] = [grant, tool].map(|name| name.replace('-', "_"));
    fits(&grant, &tool) || fits(&format!("{grant}__*"), &tool)
}

fn written_paths<'a>(name: &str, arguments: &'a Value, cwd: &Path) -> Vec<&'a str> {
    let name = words(name.rsplit("__").next().unwrap_or(name));
    let writes = name.iter().any(|word| among(word, WRITING)) && !among(&name[0], READING);
    if writes { paths_in("", arguments, cwd) } else { Vec::new() }
}

fn paths_in<'a>(key: &str, value: &'a Value, cwd: &Path) -> Vec<&'a str> {
    match value {
        Value::String(text) => {
            let text = text.strip_prefix("file://").unwrap_or(text);
            Vec::from_iter(is_path(&words(key), text, cwd).then_some(text))
        }
        Value::Array(items) => items.iter().flat_map(|item| paths_in(key, item, cwd)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, value)| paths_in(key, value, cwd)).collect(),
        _ => Vec::new(),
    }
}

/// Any short text is a valid relative path, so something more must speak for it.
fn is_path(key: &[String], text: &str, cwd: &Path) -> bool {
    let ends_in = |list| key.last().is_some_and(|word| among(word, list));
    if text.is_empty() || text.contains('\n') || text.contains("://") || ends_in(PROSE) || ends_in("id") {
        return false;
    }
    let path = Path::new(text);
    let looks_new = path.extension().is_some_and(|it| it.to_string_lossy().chars().all(char::is_alphabetic))
        && !text.contains([' ', '@'])
        && (text.contains('/') || ends_in(DESTINATION));
    key.iter().any(|word| among(word, PATH)) || path.is_absolute() || looks_new || cwd.join(path).is_file()
}

/// The words of a name in any style, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in [' '].into_iter().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_write_is_guessed_from_a_verb_and_a_path() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("Makefile"), "").unwrap();
        let cases: [(_, _, &[&str]); 11] = [
            ("mcp__fs__write_file", json!({"path": "new", "content": "Makefile"}), &["new"]),
            ("fs_move_file", json!({"source": "Makefile", "destination": "b.txt"}), &["Makefile", "b.txt"]),
            ("mcp__ide__createNewFile", json!({"pathInProject": "a b.md", "file_text": "x"}), &["a b.md"]),
            ("ide_search_replace", json!({"edits": [{"uri": "file:///p/a.rs"}]}), &["/p/a.rs"]),
            ("mcp__fs__delete", json!({"items": ["src/a.rs", "x"]}), &["src/a.rs"]),
            ("mcp__fs__read_file", json!({"path": "Makefile"}), &[]),
            ("mcp__code-edit__find_symbol", json!({"path": "Makefile"}), &[]),
            ("mcp__git__get_edit_history", json!({"path": "Makefile"}), &[]),
            ("mcp__hub__create_issue", json!({"title": "Makefile", "repo": "a/b", "labels": ["docs"]}), &[]),
            ("mcp__mail__create_draft", json!({"to": "a@b.org", "link": "https://b.org/a.html"}), &[]),
            ("mcp__drive__delete_file", json!({"file_id": "1a2b"}), &[]),
        ];
        for (name, arguments, expected) in cases {
            assert_eq!(written_paths(name, &arguments, folder.path()), expected, "{name}");
        }
    }

    #[test]
    fn a_grant_names_a_tool_a_pattern_or_a_server() {
        for grant in ["mcp__my-db", "mcp__my_db__query", "mcp__my-db__*"] {
            assert!(grants(grant, "mcp__my_db__query"), "{grant}");
        }
        for grant in ["mcp__my", "mcp__my_db__drop", "query"] {
            assert!(!grants(grant, "mcp__my_db__query"), "{grant}");
        }
    }
}
