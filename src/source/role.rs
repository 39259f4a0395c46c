//! `roles/*.md`: harness-neutral front matter, then the prompt.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::file::File;
use super::yaml::{self, FRONT_MATTER_LIMIT, Misread};
use super::{entries, problem};
use crate::rules::settings::Kind;
use crate::sys::text;

const NAME_LIMIT: usize = 64;
/// People look for these in a role, but they differ between harnesses.
const HARNESS_KEYS: [&str; 3] = ["model", "effort", "tools"];
const AUDIENCE: &str = "Only for mwa's managers";
const NO_PATHS: &str = "is empty; list paths, as in [docs/], or write `read_only: true` in its place";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "front matter with `description` and `kind`")]
pub struct Role {
    pub description: String,
    pub kind: Kind,
    #[serde(default)]
    pub delegates_to: Vec<String>,
    /// Bounds every packet that this worker is given.
    pub allowed_files: Option<Vec<String>>,
    /// This worker takes only questions.
    #[serde(default)]
    pub read_only: bool,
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
    // An ordinary session sees every agent's description, and the guard would refuse all that it tried with one.
    if !role.description.contains(AUDIENCE) {
        role.description += &match role.kind {
            Kind::Manager => format!(" {AUDIENCE}: a person starts this role, and no agent may call it."),
            Kind::Worker => format!(" {AUDIENCE}."),
        };
    }
    role.delegates_to.iter_mut().for_each(|name| *name = name.trim().to_lowercase());
    check_limits(&mut role, file)?;
    role.body = body.trim_start_matches('\n').trim_end().to_owned();
    Ok(role)
}

fn check_limits(role: &mut Role, file: &File) -> Result<()> {
    let problem = |key, cause: &str| Err(file.problem(line_of(file, key), format!("`{key}` {cause}")));
    let for_workers = "limits a worker, and this role is a manager; remove it, or make the role a worker";
    if role.kind == Kind::Manager && role.read_only {
        return problem("read_only", for_workers);
    }
    let Some(paths) = &mut role.allowed_files else {
        // A key with no value must not read as no limit.
        let is_bare = split(file)?.0.lines().any(|line| line.starts_with("allowed_files"));
        return if is_bare { problem("allowed_files", NO_PATHS) } else { Ok(()) };
    };
    if role.kind == Kind::Manager {
        return problem("allowed_files", for_workers);
    } else if role.read_only {
        return problem(
            "allowed_files",
            "has no use in a read-only role, which changes no file; remove one of the two",
        );
    } else if paths.is_empty() {
        return problem("allowed_files", NO_PATHS);
    }
    let first = line_of(file, "allowed_files");
    for path in paths {
        let below = file.text.lines().skip(first - 1).position(|line| line.contains(path.as_str()));
        *path = entries::pattern(path)
            .map_err(|cause| file.problem(first + below.unwrap_or(0), format!("allowed_files: {cause}")))?;
    }
    Ok(())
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
