//! A shell command among the words around it.

use super::line::without_bullet;
use super::wording::{inside, is_among, is_negative, plain, starts_sentence};

/// Where a command without backticks ends and a remark on it begins.
const REMARKS: &[&str] = &[" -> ", " --> ", " => ", "→", "⇒", " — ", " – ", " # ", "✅", "❌", "✓"];

/// What follows the `should` or `must` of a remark, as in `npm test should pass`.
const OUTCOMES: &str = "pass, succeed, exit, be, show, print, report, return, still, now";

/// Programs that tell `Run npm test` from `Run unit tests`.
const RUNNERS: &str =
    "npm, npx, pnpm, yarn, bun, node, python, python3, pytest, ruff, mypy, uv, cargo, go, make, bash, sh";

/// What a line of text says: its commands, and the remark after them.
pub struct Mention<'a> {
    /// Empty when it is all prose.
    pub commands: Vec<&'a str>,
    pub remark: &'a str,
}

impl<'a> Mention<'a> {
    pub fn read(text: &'a str) -> Self {
        let text = without_bullet(text).unwrap_or(text);
        let text = without_title(inside(text, "**", "**").unwrap_or(text));
        let text = text.strip_prefix("**").filter(|rest| rest.starts_with('`')).unwrap_or(text);
        let text = match text.splitn(3, ' ').collect::<Vec<_>>()[..] {
            [verb, program, ..] if is_among(verb, "run, ran") && is_among(program, RUNNERS) => {
                &text[verb.len() + 1..]
            }
            _ => text,
        };
        match text.split_once('`') {
            Some((before, _)) if before.is_empty() || (is_prose(before) && !is_negative(before)) => {
                Self::in_backticks(&text[before.len()..])
            }
            _ if is_prose(text) => Self { commands: Vec::new(), remark: text },
            _ => Self::bare(text),
        }
    }

    fn in_backticks(text: &'a str) -> Self {
        let mut mention = Self { commands: Vec::new(), remark: text };
        let mut rest = text;
        loop {
            let (ticks, body) = rest.split_at(rest.len() - rest.trim_start_matches('`').len());
            let (code, after) = body.split_once(ticks).unwrap_or((body, ""));
            let Self { commands, remark } = Self::bare(code.trim());
            mention.commands.extend(commands);
            mention.remark = if exit_code(remark).is_some() { remark } else { after };
            // A remark in brackets may stand between two commands.
            let bracketed =
                after.trim_start_matches([' ', '*']).strip_prefix('(').and_then(|rest| rest.split_once(')'));
            let adds = |inner: &str| {
                inner.split_once('`').is_some_and(|(lead, next)| {
                    is_among(&plain(lead), "and, also, and also, plus, then, and then")
                        && starts_with_runner(next)
                })
            };
            let after = match bracketed {
                Some((inner, _)) if adds(inner) => after.trim_start_matches([' ', '*', '(']),
                Some((_, after)) => after,
                None => after,
            };
            match after.split_once('`') {
                Some((between, next)) if joins(between) || leads_on(between, next) => {
                    rest = &after[between.len()..]
                }
                _ => return mention,
            }
        }
    }

    fn bare(text: &'a str) -> Self {
        let text = without_prompt(text);
        let syntax = mask_quotes(text).0.to_ascii_lowercase();
        let marks = REMARKS.iter().filter_map(|mark| syntax.find(mark));
        let end = marks.chain(exit_remark(&syntax)).chain(expectation(&syntax)).min().unwrap_or(text.len());
        let end = bracketed_remark(&syntax[..end]).unwrap_or(end);
        let (mut command, remark) = (text[..end].trim(), &text[end..]);
        if !remark.is_empty() {
            command = command.trim_end_matches([',', ':']).trim_end_matches(" -");
        }
        // A full stop, unlike the dots of `pytest .` and `go test ./...`.
        command =
            command.strip_suffix('.').filter(|rest| rest.ends_with(char::is_alphanumeric)).unwrap_or(command);
        let unquoted = [("\"", "\""), ("'", "'"), ("“", "”")]
            .iter()
            .find_map(|(open, close)| inside(command, open, close));
        let command = unquoted.filter(|inner| !inner.starts_with(['.', '/'])).unwrap_or(command);
        Self { commands: Some(command).filter(|command| !command.is_empty()).into_iter().collect(), remark }
    }

    /// Whether it tells how a run went, as a report or a verdict does.
    pub fn is_result(&self) -> bool {
        exit_code(self.remark).is_some()
            || ["->", "→"].iter().any(|arrow| self.remark.trim_start().starts_with(arrow))
    }
}

pub fn starts_with_runner(text: &str) -> bool {
    text.split(' ').next().is_some_and(|word| RUNNERS.split(", ").any(|runner| runner == word))
}

pub fn without_prompt(text: &str) -> &str {
    text.strip_prefix("$ ").map_or(text, str::trim_start)
}

/// Drops the `Unit tests:` of `Unit tests: npm test`.
fn without_title(text: &str) -> &str {
    let Some((title, rest)) = text.split_once(": ") else { return text };
    let is_title = title.chars().all(|c| c.is_alphabetic() || c == ' ')
        && (rest.starts_with('`') || !title.contains(' ') || is_prose(title));
    let is_aside =
        is_negative(title) || ["note", "expected", "output", "result"].contains(&plain(title).as_str());
    if is_title
        && !is_aside
        && exit_remark(&rest.to_ascii_lowercase()) != Some(0)
        && !plain(title).starts_with("exit")
    {
        rest.trim_start()
    } else {
        text
    }
}

fn is_prose(text: &str) -> bool {
    let first = text.split_whitespace().next().unwrap_or_default();
    let word = first.trim_start_matches(['(', '*']).trim_end_matches([',', '.', ':', '!', '*', ')']);
    let mut letters = word.chars();
    let capitalised = letters.next().is_some_and(char::is_uppercase)
        && word.len() > 1
        && letters.all(|c| c.is_lowercase() || c == '\'');
    (capitalised && word != "Rscript")
        || starts_sentence(word)
        || (first.ends_with(':') && !text.contains("exit"))
        || ["make sure ", "tests "].iter().any(|start| text.starts_with(start))
}

/// Whether these words between two backticked spans make the second one a command too.
fn joins(between: &str) -> bool {
    !between.contains(['(', '|', '-', '—', '.', ':'])
        && ["", "and", "then", "and then"].contains(&plain(between).as_str())
}

/// As [`joins`], past a few words on the first command, as in ``for the unit tests, and `b` ``.
fn leads_on(between: &str, next: &str) -> bool {
    let words = plain(between);
    let ends_in_joiner = between.trim_end().ends_with([',', ';'])
        || words.rsplit(' ').next().is_some_and(|last| is_among(last, "and, then, plus, also, run, by"))
        || ["so must", "so should", "as must", "as should", "as well as"]
            .iter()
            .any(|end| words.ends_with(end));
    let is_command = starts_with_runner(next.split('`').next().unwrap_or_default());
    ends_in_joiner
        && !is_negative(between)
        && !between.contains(['(', '>', '→'])
        && (is_command || words.starts_with("for "))
}

/// Where `exit 0` starts as a claim, which the `exit 1` of `test -f x || exit 1` is not.
fn exit_remark(syntax: &str) -> Option<usize> {
    let (at, _) = syntax.rmatch_indices("exit").next()?;
    let before = syntax[..at].trim_end_matches(['(', '[']);
    let is_word = before.is_empty() || before.ends_with(' ');
    (is_word && !expects_command(before) && exit_code(&syntax[at..]).is_some()).then_some(before.len())
}

fn expectation(syntax: &str) -> Option<usize> {
    [" should ", " must "].iter().find_map(|mark| {
        let (command, rest) = syntax.split_once(mark)?;
        is_among(rest.split([' ', '.', ',']).next()?, OUTCOMES).then_some(command.len())
    })
}

/// Where a closing ` (must pass)` starts, which the subshell of `a && (b)` is not.
fn bracketed_remark(syntax: &str) -> Option<usize> {
    let (before, remark) = syntax.trim_end_matches([' ', '.']).strip_suffix(')')?.rsplit_once(" (")?;
    (!remark.contains(['(', ')']) && !expects_command(before)).then_some(before.len())
}

fn expects_command(syntax: &str) -> bool {
    let last = syntax.split_whitespace().next_back().unwrap_or_default();
    last.ends_with(['&', '|', ';', '{']) || ["then", "else", "do", "!"].contains(&last)
}

/// The exit code in a remark such as `-> exit 0`, `(exited with code 2)` or `=> 1`.
pub fn exit_code(remark: &str) -> Option<i32> {
    let remark = remark.to_lowercase();
    let words = remark.split(|c: char| !c.is_alphanumeric() && c != '-');
    let words: Vec<&str> = words.filter(|word| word.contains(char::is_alphanumeric)).collect();
    if let [only] = words[..] {
        return only.parse().ok();
    }
    let start = words.iter().position(|word| {
        ["exit", "exited", "exits", "exitcode", "exit-code", "rc", "returned"].contains(word)
    })?;
    words[start + 1..]
        .iter()
        .find(|word| !["with", "code", "status", "was", "is"].contains(word))?
        .parse()
        .ok()
}

/// `line` with each quoted or escaped byte blanked out, and whether every quote is closed.
pub fn mask_quotes(line: &str) -> (String, bool) {
    let mut masked = String::with_capacity(line.len());
    let (mut quote, mut escaped, mut comment) = (None, false, false);
    for c in line.chars() {
        let hidden = quote.is_some() || escaped;
        match (quote, c) {
            _ if comment => {}
            _ if escaped => escaped = false,
            (None | Some('"'), '\\') => escaped = true,
            (None, '#') => comment = masked.ends_with(' '),
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
        match hidden {
            true => masked.extend(std::iter::repeat_n('_', c.len_utf8())),
            false => masked.push(c),
        }
    }
    (masked, quote.is_none())
}
