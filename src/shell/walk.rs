//! Every simple command of a line: through wrappers, `bash -c`, blocks and substitutions.

use super::git::Git;
use super::read::{Command, MAX_COMMANDS, MAX_NESTING, MAX_SCRIPTS, Reading, TooBig, piped_text, read};
use super::words::{Place, Word};
use super::wrappers::{self, Inner};
use crate::sys::text::shell_quote;

/// One start of a program. A wrapper and what it wraps are one each.
pub struct Call {
    /// Never empty.
    pub words: Vec<Word>,
    pub place: Place,
    pub is_wrapper: bool,
    /// A `!` stands before it, or before what holds it.
    pub negated: bool,
}

pub fn calls(line: &str, place: Place) -> Reading<Vec<Call>> {
    let mut walk = Walk::default();
    walk.script(line, place)?;
    Ok(walk.calls)
}

/// Each simple command as text, for matching against a harness's patterns. One that names its program
/// by a path, or has git's own options, is given a second time without them.
pub fn simple_commands(line: &str) -> Vec<String> {
    let Ok(calls) = calls(line, Place::default()) else { return vec![line.to_owned()] };
    let spell = |words: &[Word]| {
        let quote = |word: &Word| match word.known && !word.wildcard {
            true => shell_quote(&word.text),
            false => word.text.clone(),
        };
        words.iter().map(quote).collect::<Vec<_>>().join(" ")
    };
    let mut texts = Vec::new();
    for Call { words, place, .. } in calls {
        let mut bare = vec![Word::literal(words[0].program())];
        match words[0].program() {
            "git" => bare.extend(Git::new(&words[1..], &place).words()),
            _ => bare.extend_from_slice(&words[1..]),
        }
        texts.extend([spell(&words), spell(&bare)]);
    }
    texts.dedup();
    texts
}

#[derive(Default)]
struct Walk {
    calls: Vec<Call>,
    negated: bool,
    scripts: usize,
    depth: usize,
}

impl Walk {
    fn script(&mut self, text: &str, place: Place) -> Reading<()> {
        self.scripts += 1;
        if self.scripts > MAX_SCRIPTS {
            return Err(TooBig::Complexity);
        }
        self.list(&read(text, place)?.commands)
    }

    fn list(&mut self, commands: &[Command]) -> Reading<()> {
        let outer = self.negated;
        for (position, command) in commands.iter().enumerate() {
            self.negated = outer != command.negated;
            self.list(&command.substitutions)?;
            self.list(&command.body)?;
            let stdin = piped_text(commands, position);
            self.call(&command.words, stdin.as_ref(), &command.place)?;
        }
        self.negated = outer;
        Ok(())
    }

    fn call(&mut self, words: &[Word], stdin: Option<&Word>, place: &Place) -> Reading<()> {
        let Some((name, arguments)) = words.split_first() else { return Ok(()) };
        self.depth += 1;
        if self.depth > MAX_NESTING || self.calls.len() > 4 * MAX_COMMANDS {
            return Err(TooBig::Complexity);
        }
        let inner = wrappers::inner(name.program(), arguments, stdin, &[Word::files_in(".")], place);
        let (is_wrapper, negated) = (inner.is_some(), self.negated);
        self.calls.push(Call { words: words.to_vec(), place: place.clone(), is_wrapper, negated });
        match inner {
            Some(Inner::Script(text)) => self.script(&text.text, place.clone())?,
            Some(Inner::Commands(commands, place)) => {
                commands.iter().try_for_each(|words| self.call(words, stdin, &place))?;
            }
            None => {}
        }
        self.depth -= 1;
        Ok(())
    }
}
