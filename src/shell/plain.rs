//! What a whole simple command does, with its variables, where it is a builtin, git or a common file tool.

use super::args::among;
use super::git::Git;
use super::programs::{self, Effects};
use super::read::Command;
use super::words::Word;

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
        "exit" | "break" | "continue" => Effects::default(),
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
