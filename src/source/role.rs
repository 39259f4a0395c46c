//! `roles/*.md`: harness-neutral front matter, then the prompt.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::yaml::{self, Misread};
use super::{File, problem};
use crate::rules::settings::Kind;
use crate::sys::text;

/// YAML parsers take long over deep nesting, and real front matter is a few lines.
const FRONT_MATTER_LIMIT: usize = 16 << 10;
const NAME_LIMIT: usize = 64;
/// People look for these in a role, but they differ between harnesses.
const HARNESS_KEYS: [&str; 3] = ["model", "effort", "tools"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "front matter with `description` and `kind`")]
pub struct Role {
    pub description: String,
    pub kind: Kind,
    #[serde(default)]
    pub delegates_to: Vec<String>,
    #[serde(skip)]
    pub body: String,
}

/// The roles by name, from their files by file name.
pub fn parse_all(files: &[(&str, File)]) -> Result<BTreeMap<String, Role>> {
    let name_of = |file_name: &str| file_name.strip_suffix(".md").unwrap_or(file_name).to_owned();
    let mut roles = BTreeMap::new();
    for (file_name, file) in files {
        let name = name_of(file_name);
        roles.insert(name.clone(), parse(&name, file)?);
    }
    for (file_name, file) in files {
        check_delegates(&roles[&name_of(file_name)], file, &roles)?;
    }
    match files.first() {
        Some((_, file)) if roles.values().all(|role| role.kind == Kind::Worker) => Err(file.problem(
            line_of(file, "kind"),
            "no role is a manager, and roles/ replaces all the built-in roles; add one (`mwa init` writes them)",
        )),
        _ => Ok(roles),
    }
}

fn parse(name: &str, file: &File) -> Result<Role> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic())
        || !name.chars().all(is_plain)
        || name.len() > NAME_LIMIT
    {
        let rule = format!("a letter, then letters, digits, `-` or `_`, {NAME_LIMIT} at most");
        return Err(file.problem(1, format!("a role's name is its file name: {rule}; rename the file")));
    }
    let (front_matter, body) = split(file)?;
    let mut role: Role = yaml::parse(front_matter).map_err(|Misread { line, message }| {
        let near = |word| Some((word, text::nearest(word, HARNESS_KEYS)?));
        match problem::unknown_name(&message)
            .filter(|(what, ..)| *what == "key")
            .and_then(|(_, word, _)| near(word))
        {
            Some((word, key)) => {
                let guess = if word == key { String::new() } else { format!("did you mean `{key}`? ") };
                let fix = format!(
                    "Set `{key}` in mwa.toml, under [<harness>.roles.{name}]: it differs between harnesses"
                );
                file.problem(line, format!("unknown key `{word}`; {guess}{fix}"))
            }
            None => file.syntax_problem(line, problem::explain(&message)),
        }
    })?;
    role.description = role.description.trim().to_owned();
    let is_unprintable =
        |c: char| c.is_control() && !"\n\t".contains(c) || "\u{2028}\u{2029}\u{fffe}\u{ffff}".contains(c);
    if role.description.is_empty() || role.description.contains(is_unprintable) {
        return Err(file.problem(line_of(file, "description"), "say in plain text what the role is for"));
    }
    role.delegates_to.iter_mut().for_each(|name| *name = name.trim().to_lowercase());
    role.body = body.trim_start_matches('\n').trim_end().to_owned();
    Ok(role)
}

/// The front matter keeps its opening `---`, so that the parser counts the file's own lines.
fn split(file: &File) -> Result<(&str, &str)> {
    let mut offset = 0;
    let mut lines = file.text.split_inclusive('\n').map(|line| {
        offset += line.len();
        (line.trim_end(), offset - line.len()..offset)
    });
    if lines.find(|(line, _)| !line.is_empty()).is_none_or(|(line, _)| line != "---") {
        return Err(file.problem(1, "a role starts with `description` and `kind` between two lines of `---`"));
    }
    match lines.find(|(line, _)| *line == "---") {
        None => Err(file.problem(1, "the front matter never ends; close it with a line of `---`")),
        Some((_, end)) if end.start > FRONT_MATTER_LIMIT => {
            Err(file.problem(1, "the front matter is larger than the limit of 16 KiB; shorten it"))
        }
        Some((_, end)) => Ok((&file.text[..end.start], &file.text[end.end..])),
    }
}

fn check_delegates(role: &Role, file: &File, roles: &BTreeMap<String, Role>) -> Result<()> {
    let problem = |cause: &str| Err(file.problem(line_of(file, "delegates_to"), cause));
    match (role.kind, role.delegates_to.is_empty()) {
        (Kind::Worker, false) => {
            return problem("a worker cannot delegate; remove `delegates_to`, or make it a manager");
        }
        (Kind::Manager, true) => return problem("a manager needs a worker; add `delegates_to: [worker]`"),
        _ => {}
    }
    for name in &role.delegates_to {
        match roles.get(name).map(|role| role.kind) {
            Some(Kind::Worker) => {}
            Some(Kind::Manager) => {
                return problem(&format!("`{name}` is a manager; delegate only to workers"));
            }
            None => {
                return problem(&problem::unknown(
                    "role",
                    name,
                    &roles.keys().map(String::as_str).collect::<Vec<_>>(),
                ));
            }
        }
    }
    Ok(())
}

fn line_of(file: &File, key: &str) -> usize {
    file.text.lines().position(|line| line.trim_start().starts_with(key)).map_or(1, |index| index + 1)
}
