//! What small inline programs plainly do: sed and awk scripts, and `python -c` and its kind.

use std::iter::Peekable;
use std::str::Chars;

use super::args::Args;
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

/// The files that an interpreter's inline script plainly writes or removes.
pub fn inline(program: &str, arguments: &[Word], stdin: Option<&Word>) -> Vec<Word> {
    let options = match program {
        "node" | "bun" => "-e --eval -p --print",
        "ruby" => "-e",
        "php" => "-r",
        _ if program.starts_with("python") => "-c",
        _ => return Vec::new(),
    };
    let args = Args::leading(arguments, options);
    let from_stdin = stdin.filter(|_| matches!(args.operand(0), "" | "-"));
    let script = args.values(options).into_iter().next().or(from_stdin.cloned());
    script.map(|script| written_by(&script.text)).unwrap_or_default()
}

/// Calls that change the file in their first argument.
const CALLS: &str = "writeFileSync( writeFile( appendFileSync( appendFile( createWriteStream( unlinkSync( rmSync( \
    renameSync( Bun.write( os.remove( os.unlink( os.rename( os.replace( shutil.rmtree( shutil.move( File.write( \
    File.delete( file_put_contents(";
/// Calls that change the file in their second argument.
const COPIES: &str =
    "copyFileSync( cpSync( renameSync( os.rename( os.replace( shutil.copy( shutil.copyfile( shutil.move(";
/// Methods that change the path that they are called on.
const METHODS: &str = ".write_text( .write_bytes( .unlink( .touch(";
/// How many calls of each kind are looked at.
const MAX_CALLS: usize = 64;

fn written_by(script: &str) -> Vec<Word> {
    let around = |names: &'static str| {
        let found =
            names.split_ascii_whitespace().flat_map(|name| script.match_indices(name).take(MAX_CALLS));
        found.map(|(at, name)| (&script[..at], &script[at + name.len()..]))
    };
    let second = |arguments| str::split_once(arguments, ',').map(|(_, second)| second);
    let mut targets: Vec<&str> = around(CALLS).map(|(_, arguments)| arguments).collect();
    targets.extend(around(COPIES).filter_map(|(_, arguments)| second(arguments)));
    targets.extend(around(METHODS).map(|(before, _)| receiver(before)));
    for (_, arguments) in around("open(") {
        let call = arguments.split(['\n', ')']).next().unwrap_or_default();
        let mode = second(call).and_then(|mode| string(mode.trim_start().trim_start_matches("mode=")));
        if mode.is_some_and(|mode| mode.contains(['w', 'a', 'x', '+'])) {
            targets.push(arguments);
        }
    }
    targets
        .into_iter()
        .filter_map(|target| string(target).or_else(|| assigned(target, script)))
        // After a change of folder, a relative path may lead anywhere.
        .filter(|path| path.starts_with('/') || !script.contains("chdir("))
        .map(Word::literal)
        .collect()
}

fn is_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// `p` or `Path("a")`, at the end of this code.
fn receiver(code: &str) -> &str {
    match code.strip_suffix(')') {
        Some(call) => {
            call.rsplit_once('(').filter(|(name, _)| name.ends_with("Path")).map_or("", |(_, path)| path)
        }
        None => &code[code.trim_end_matches(is_name).len()..],
    }
}

/// The string that this code starts with, bare or in `Path(…)`.
fn string(code: &str) -> Option<&str> {
    let code = code.trim_start().trim_start_matches("pathlib.").trim_start_matches("Path(");
    let quote = code.chars().next().filter(|quote| "'\"`".contains(*quote))?;
    code[1..].split(quote).next().filter(|text| !text.starts_with('$'))
}

/// The string that the script gives to the variable that this code starts with.
fn assigned<'a>(code: &str, script: &'a str) -> Option<&'a str> {
    let name = code.trim_start().split(|letter| !is_name(letter)).next().filter(|name| !name.is_empty())?;
    let uses = script.match_indices(name).filter(|(at, _)| !script[..*at].ends_with(is_name));
    uses.filter_map(|(at, _)| script[at + name.len()..].trim_start().strip_prefix('=')).find_map(string)
}
