//! The paths and commands that sources list. An error is the cause and the fix; the caller adds the line.

use crate::shell;
use crate::sys::text::one_line;

pub type Checked = Result<String, String>;

/// A file, a folder or a `*` pattern from the project's root, as a scope spells it.
pub fn pattern(entry: &str) -> Checked {
    let path = inside_project(entry)?;
    if path.chars().all(|c| "*/".contains(c)) {
        fault(entry, "is the whole project; name files or folders, as in \"docs/\"")
    } else if path.starts_with('!') {
        fault(entry, "is an exception, and mwa knows none; list only the paths that you mean")
    } else if path.contains(", ") || path.contains('{') && path.contains(',') {
        fault(entry, "holds several paths; write each as a string of its own")
    } else {
        Ok(path.replace("**.", "**/*."))
    }
}

/// One file, from the project's root.
pub fn file(entry: &str) -> Checked {
    let path = inside_project(entry)?;
    if path.is_empty() || path.ends_with('/') || path.contains('*') {
        return fault(entry, "is not one file; name it, as in \"docs/features.json\"");
    }
    Ok(path)
}

fn inside_project(entry: &str) -> Checked {
    let path = entry.trim();
    let parts: Vec<_> = path.split('/').filter(|part| !["", "."].contains(part)).collect();
    if path.is_empty() {
        Err("a path is empty; fill it in, or remove it".into())
    } else if path.starts_with('/') || path.starts_with("~/") || parts.contains(&"..") {
        fault(
            entry,
            "is not inside the project; write it from the project's root, with no leading `/` and no `..`",
        )
    } else if path.contains(|c: char| c == '\\' || c.is_control()) {
        fault(entry, "is not a path; write it on one line, with `/` between folders")
    } else {
        Ok(parts.join("/") + if path.ends_with('/') { "/" } else { "" })
    }
}

/// A command that joins the Verify Commands.
pub fn check(entry: &str) -> Checked {
    let command = entry.trim();
    if command.is_empty() {
        Err("a check is empty; write a command such as \"ruff check .\", or remove it".into())
    } else if !shell::is_whole(command) {
        fault(entry, "is unfinished; close its quote or block")
    } else if shell::cannot_fail(command) {
        fault(
            entry,
            "cannot fail, so it checks nothing; write the plain command, with no `| …`, `; …` or `|| …`",
        )
    } else {
        Ok(command.into())
    }
}

/// The first words of a command.
pub fn command_start(entry: &str) -> Checked {
    let words: Vec<_> = entry.split_whitespace().collect();
    if words.is_empty() {
        Err("a command is empty; write its first words, as in \"cargo fmt\", or remove it".into())
    } else if entry.contains(|c| "|&;<>()$`*\n".contains(c)) {
        fault(entry, "is more than a command's first words; write only those, as in \"cargo fmt\"")
    } else {
        Ok(words.join(" "))
    }
}

fn fault(entry: &str, cause: &str) -> Checked {
    Err(format!("`{}` {cause}", one_line(entry, 80)))
}
