//! What sed and awk scripts plainly do.

use std::iter::Peekable;
use std::str::Chars;

use super::words::Word;

#[derive(Default)]
pub struct Reach {
    pub files: Vec<Word>,
    /// It starts another program, or writes to a file that it does not name.
    pub goes_further: bool,
}

pub fn sed(script: &str) -> Reach {
    let mut reach = Reach::default();
    let mut rest = script.chars().peekable();
    let line = |rest: &mut Peekable<Chars>| rest.take_while(|&letter| letter != '\n').collect::<String>();
    while let Some(letter) = rest.next() {
        match letter {
            '/' => skip_past(&mut rest, '/'),
            // The `w` and `e` flags of `s` are then read as the commands of the same name.
            's' | 'y' | '\\' => {
                let Some(delimiter) = rest.next() else { break };
                skip_past(&mut rest, delimiter);
                if letter != '\\' {
                    skip_past(&mut rest, delimiter);
                    while rest.next_if(|flag| flag.is_ascii_digit() || "gpiImM".contains(*flag)).is_some() {}
                }
            }
            'w' | 'W' => reach.files.push(Word::literal(line(&mut rest).trim())),
            'e' => reach.goes_further = true,
            'a' | 'i' | 'c' | 'r' | 'R' | '#' => while line(&mut rest).ends_with('\\') {},
            ':' | 'b' | 't' | 'T' => while rest.next_if(|label| !";\n".contains(*label)).is_some() {},
            _ => {}
        }
    }
    reach
}

fn skip_past(rest: &mut Peekable<Chars>, delimiter: char) {
    while let Some(letter) = rest.next().filter(|&letter| letter != delimiter) {
        if letter == '\\' {
            rest.next();
        }
    }
}

pub fn awk(program: &str) -> Reach {
    let mut reach = Reach::default();
    let (mut code, mut depth, mut printing) = (String::new(), 0, false);
    let mut rest = program.chars().peekable();
    while let Some(letter) = rest.next() {
        match letter {
            '"' => skip_past(&mut rest, '"'),
            '/' if code.is_empty() || code.ends_with(['(', ',', '~', '!', '&', '|', '{', '}', ';', '\n']) => {
                skip_past(&mut rest, '/')
            }
            '(' => depth += 1,
            ')' => depth -= 1,
            ';' | '}' | '\n' => printing = false,
            '|' => reach.goes_further |= rest.next_if_eq(&'|').is_none(),
            '>' if printing && depth == 0 => {
                while rest.next_if(|next| " >".contains(*next)).is_some() {}
                match rest.next_if_eq(&'"') {
                    Some(_) => reach.files.push(Word::literal(
                        rest.by_ref().take_while(|&next| next != '"').collect::<String>(),
                    )),
                    None => reach.goes_further = true,
                }
            }
            _ => {}
        }
        if letter != ' ' {
            code.push(letter);
        }
        printing |= code.ends_with("print");
        reach.goes_further |= code.ends_with("system(");
    }
    reach
}
