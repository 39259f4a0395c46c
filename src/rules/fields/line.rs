//! One line: the Markdown around it, and the label that it may start with.

use super::key::Key;
use super::wording::plain;

pub const RULE: &str = "---";

/// The most bytes in a label, its remark included.
const LABEL_LIMIT: usize = 100;

/// How much further nested a label counts as when it is in a block quote or in backticks.
const QUOTED: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// On the label's own line.
    Inline,
    Bullet,
    Plain,
    /// Inside a code fence.
    Code,
}

#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// Without its bullet and the white space around it.
    pub text: &'a str,
    pub raw: &'a str,
    pub form: Form,
    /// In steps of two columns.
    pub indent: usize,
}

impl<'a> Line<'a> {
    pub(super) fn read(raw: &'a str, code: bool) -> Self {
        let margin = Margin::read(raw);
        let (text, form) = match without_bullet(margin.rest) {
            _ if code => (raw.trim(), Form::Code),
            Some(text) => (text, Form::Bullet),
            None => (margin.rest, Form::Plain),
        };
        Self { text, raw, form, indent: margin.indent }
    }
}

struct Margin<'a> {
    quoted: bool,
    /// In steps of two columns, so that a stray space is none.
    indent: usize,
    rest: &'a str,
}

impl<'a> Margin<'a> {
    fn read(raw: &'a str) -> Self {
        let unquoted = raw.trim_start().strip_prefix('>');
        let text = unquoted.unwrap_or(raw);
        let columns: usize =
            text.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum();
        Self { quoted: unquoted.is_some(), indent: columns / 2, rest: text.trim() }
    }
}

pub(super) fn without_bullet(text: &str) -> Option<&str> {
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match after_number.len() < text.len() {
        true => after_number.strip_prefix(['.', ')'])?,
        false => text.strip_prefix(['-', '*', '+', '•', '–'])?,
    };
    let item = rest.strip_prefix(char::is_whitespace).or((text == "-").then_some(""))?.trim_start();
    Some(["[ ] ", "[x] "].iter().find_map(|checkbox| item.strip_prefix(checkbox)).unwrap_or(item))
}

pub(super) struct Label<'a, K> {
    pub key: Option<K>,
    pub name: &'a str,
    pub aside: &'a str,
    pub value: &'a str,
    /// How far it is nested: 0 at the margin, more under a bullet, an indent or a quote.
    pub depth: usize,
    /// Neither a colon nor a `#` marks it as a label.
    pub alone: bool,
}

impl<'a, K: Key> Label<'a, K> {
    /// Anything that can end a field is a label: a heading, a rule, a closing `DO NOT COMMIT`.
    pub fn read(raw: &'a str) -> Option<Self> {
        let margin = Margin::read(raw);
        let after_hashes = margin.rest.trim_start_matches('#');
        let heading = after_hashes.len() < margin.rest.len() && after_hashes.starts_with(' ');
        let text = if heading { after_hashes.trim_start() } else { margin.rest };
        let item = without_bullet(text);
        let bullet = item.is_some() && !heading;

        let text = item.unwrap_or(text).trim_start_matches(is_ornament);
        let body = text.trim_start_matches(is_emphasis);
        let emphasis = &text[..text.len() - body.len()];
        let body = without_bullet(body).unwrap_or(body).trim_start_matches(is_ornament);
        let quoted = margin.quoted || emphasis.contains('`');
        let depth = margin.indent * 2 + usize::from(bullet) + if quoted { QUOTED } else { 0 };
        let ending = Self { key: None, name: "", aside: "", value: "", depth, alone: false };
        if is_closing(margin.rest) || is_closing(body) {
            return Some(Self { depth: 0, ..ending });
        }

        let Some((name, separator, value)) = split(body) else { return heading.then_some(ending) };
        let key = known(name);
        let stands_out = heading || !emphasis.is_empty() || !name.contains(char::is_lowercase);
        let is_label = match (key, separator) {
            (Some(_), Separator::Colon) => !value.starts_with(':'),
            (Some(_), Separator::End) => stands_out || (!bullet && name.starts_with(char::is_uppercase)),
            (Some(_), Separator::Dash) => stands_out,
            (None, Separator::Colon) => {
                name.starts_with(char::is_uppercase) && !value.starts_with(char::is_alphanumeric)
            }
            (None, Separator::End) => heading || (!bullet && emphasis == "**"),
            (None, Separator::Dash) => heading,
        };
        let aside = &body[name.len()..body.len() - value.len()];
        let value = if aside.contains(is_emphasis) { value } else { without_closing(value, emphasis) };
        // In YAML, these say that the value is on the lines below.
        let value = if ["|", "|-", ">", ">-"].contains(&value.trim()) { "" } else { value };
        let alone = !heading && matches!(separator, Separator::End);
        is_label.then_some(Self { key, name, aside, value: value.trim(), depth, alone })
    }
}

pub(super) fn known<K: Key>(name: &str) -> Option<K> {
    let spelling = plain(name);
    K::SPELLINGS.iter().find(|(known, _)| *known == spelling).map(|(_, key)| *key)
}

#[derive(Clone, Copy)]
enum Separator {
    Colon,
    Dash,
    End,
}

/// `Name (a remark)**: value` as its name, what follows it, and its value.
fn split(body: &str) -> Option<(&str, Separator, &str)> {
    let in_name = |c: char| c.is_alphabetic() || " _-/'".contains(c);
    let run = &body[..body.find(|c| !in_name(c)).unwrap_or(body.len())];
    let name = run.split(" -").next().unwrap_or(run).trim_end_matches([' ', '_']);
    if name.is_empty() || name.len() > LABEL_LIMIT {
        return None;
    }
    let skip = |c: char| c == ' ' || is_emphasis(c);
    let mut rest = body[name.len()..].trim_start_matches(skip);
    if let Some((remark, after)) = rest.strip_prefix('(').and_then(|inside| inside.split_once(')'))
        && remark.len() <= LABEL_LIMIT
    {
        rest = after.trim_start_matches(skip);
    }
    if rest.is_empty() {
        Some((name, Separator::End, rest))
    } else if let Some(value) = rest.strip_prefix([':', '：']) {
        Some((name, Separator::Colon, value))
    } else {
        rest.strip_prefix(['-', '–', '—', '='])
            .filter(|value| value.starts_with(' '))
            .map(|value| (name, Separator::Dash, value))
    }
}

/// The emphasis that opened before the label closes after its colon, or at the end of the line.
fn without_closing<'a>(value: &'a str, emphasis: &str) -> &'a str {
    let closing: String = emphasis.chars().rev().collect();
    value.strip_prefix(&closing).or_else(|| value.strip_suffix(&closing)).unwrap_or(value)
}

fn is_emphasis(c: char) -> bool {
    matches!(c, '*' | '_' | '`')
}

/// Emoji and invisible characters, but not the quotation marks that set prose apart.
fn is_ornament(c: char) -> bool {
    c == ' ' || !(c.is_ascii() || c.is_alphanumeric() || "“‘«„".contains(c))
}

fn is_closing(text: &str) -> bool {
    let is_rule = text.len() >= 3 && ['-', '=', '*', '_'].iter().any(|&mark| text.chars().all(|c| c == mark));
    let is_end_tag = text.starts_with("</") && text.ends_with('>');
    let says =
        |phrase: &str| text.get(..phrase.len()).is_some_and(|start| start.eq_ignore_ascii_case(phrase));
    is_rule || is_end_tag || says("do not commit") || says("don't commit")
}
