//! Secrets, which stay out of logs and of files that get committed.

mod find;
mod names;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

use find::{Reading, find};
pub use names::is_secret_name;

const MASK: &str = "[masked]";

/// The text with `[masked]` in place of each secret.
pub fn mask(text: &str) -> Cow<'_, str> {
    let secrets = find(text, Reading::Prose);
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(replace(text, secrets.into_iter().map(|secret| (secret, MASK))))
}

/// A command that is safe to commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stripped {
    pub command: String,
    /// The variables whose values were taken out, and must now come from the environment.
    pub variables: Vec<String>,
}

/// Turns each `NAME=secret` into `NAME="$NAME"`. The error gives the fix for a secret in any other place.
pub fn by_name(command: &str) -> Result<Stripped, String> {
    let mut secrets = find(command, Reading::Command).into_iter().peekable();
    let mut assignments: Vec<(&str, Range<usize>)> = Vec::new();
    // A word in a here-document only looks like an assignment.
    let end = command.find("<<").unwrap_or(command.len());
    for word in shell_words(&command[..end]) {
        let Some((name, _)) = command[word.clone()].split_once('=') else { continue };
        let value = word.start + name.len() + 1..word.end;
        let is_inside = |secret: &Range<usize>| value.start <= secret.start && secret.end <= value.end;
        if is_variable(name) && std::iter::from_fn(|| secrets.next_if(is_inside)).count() > 0 {
            assignments.push((name, value));
        }
    }
    if secrets.next().is_some() {
        return Err("the command holds a secret, and would be committed with it; export the secret as a \
                    variable, and write \"$NAME\" in its place"
            .to_owned());
    }
    let (mut variables, mut values) = (Vec::new(), std::collections::HashMap::new());
    for (name, value) in &assignments {
        match values.insert(name, &command[value.clone()]) {
            None => variables.push((*name).to_owned()),
            Some(earlier) if earlier == &command[value.clone()] => {}
            Some(_) => {
                return Err(format!(
                    "the command gives {name} two secret values, and would be committed with them; export \
                     each as a variable of its own, and write {name}=\"$NAME\""
                ));
            }
        }
    }
    let references = assignments.into_iter().map(|(name, value)| (value, format!("\"${name}\"")));
    Ok(Stripped { command: replace(command, references), variables })
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Where each word of a command lies, with its quotes and the substitutions that it holds.
fn shell_words(command: &str) -> Vec<Range<usize>> {
    let (mut words, mut start, mut closers) = (Vec::new(), 0, Vec::new());
    let mut bytes = command.bytes().enumerate().peekable();
    while let Some((at, byte)) = bytes.next() {
        match (closers.last().copied(), byte) {
            (Some(closer), _) if closer == byte => drop(closers.pop()),
            (Some(b'\''), _) => {}
            (_, b'\\') => drop(bytes.next()),
            (_, b'$') if bytes.next_if(|(_, next)| *next == b'(').is_some() => closers.push(b')'),
            (Some(b'"'), _) => {}
            (_, b'\'' | b'"' | b'`') => closers.push(byte),
            (None, _) if byte.is_ascii_whitespace() || b";&|()<>".contains(&byte) => {
                words.push(start..at);
                start = at + 1;
            }
            _ => {}
        }
    }
    words.push(start..command.len());
    words
}

/// The ranges come in order, and do not overlap.
fn replace(text: &str, parts: impl Iterator<Item = (Range<usize>, impl AsRef<str>)>) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for (range, new) in parts {
        result.extend([&text[done..range.start], new.as_ref()]);
        done = range.end;
    }
    result + &text[done..]
}
