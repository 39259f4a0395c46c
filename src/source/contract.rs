//! `CONTRACT.md`, cut into parts by lines such as `<!-- for: manager, worker -->`.

use anyhow::Result;

use super::fence::Fence;
use super::file::File;
use super::problem;
use super::section;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Manager,
    Worker,
    /// An agent that plays both parts, from a section of the project's instructions.
    Generic,
}

const EVERYONE: &[Audience] = &[Audience::Manager, Audience::Worker, Audience::Generic];
const NAMES: [(&str, &[Audience]); 5] = [
    ("manager", &[Audience::Manager]),
    ("worker", &[Audience::Worker]),
    ("generic", &[Audience::Generic]),
    ("all", EVERYONE),
    ("readers", &[]),
];

pub struct Contract {
    parts: Vec<(Vec<Audience>, String)>,
}

impl Contract {
    pub fn parse(file: &File) -> Result<Self> {
        let mut parts = Vec::new();
        let (mut audiences, mut text, mut fence) = (EVERYONE.to_vec(), String::new(), Fence::default());
        for (line, number) in file.text.split_inclusive('\n').zip(1..) {
            let fenced = fence.covers(line);
            if let Some(names) = marked_names(line).filter(|_| !fenced) {
                let next = audiences_of(&names).map_err(|cause| file.problem(number, cause))?;
                parts.push((std::mem::replace(&mut audiences, next), std::mem::take(&mut text)));
            } else if fenced && marked_names(line).is_some() && !audiences.is_empty() {
                return Err(
                    file.problem(number, "this marker is inside a code fence; close the fence above it")
                );
            } else if audiences.contains(&Audience::Generic) && section::is_any_marker(line) {
                return Err(file.problem(number, "mwa writes the section's markers itself; remove this line"));
            } else {
                text.push_str(line);
            }
        }
        parts.push((audiences, text));
        Ok(Self { parts })
    }

    pub fn has_parts(&self) -> bool {
        self.parts.len() > 1
    }

    pub fn text_for(&self, audience: Audience) -> String {
        let parts = self.parts.iter().filter(|(audiences, _)| audiences.contains(&audience));
        let mut text = String::new();
        for (_, part) in parts {
            // No blank line is added, so that a part can go on with the list of the part before it.
            text += if text.ends_with("\n\n") { part.trim_start_matches('\n') } else { part };
        }
        text.trim_start_matches('\n').trim_end().to_owned()
    }
}

/// What follows `for:` on a marker line, in lower case.
fn marked_names(line: &str) -> Option<String> {
    let comment = line.trim().strip_prefix("<!--")?.strip_suffix("-->")?.to_lowercase();
    Some(comment.trim_start().strip_prefix("for")?.trim_start().strip_prefix(':')?.to_owned())
}

fn audiences_of(names: &str) -> Result<Vec<Audience>, String> {
    let mut audiences = Vec::new();
    for name in names.split(',').map(str::trim) {
        match NAMES.iter().find(|(known, _)| *known == name) {
            Some((_, named)) => audiences.extend(*named),
            None => return Err(problem::unknown("audience", name, &NAMES.map(|(known, _)| known))),
        }
    }
    Ok(audiences)
}
