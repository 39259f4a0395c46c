//! One shape of syntax tree for every language, without comments.

use std::ops::ControlFlow;

use tree_sitter::{ParseOptions, ParseState, Parser, TreeCursor};

use super::paths::Language;

/// The largest file that is read.
pub const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 200;
/// Recovering from broken syntax can take very many steps, and a scanner may read the same text again
/// and again. Both are bounded by the size of the text.
const CHUNK: usize = 256;
const MAX_READINGS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    TooLarge,
    TooDeep,
    Broken(usize),
    Language,
}

#[derive(Debug)]
pub struct Node<'a> {
    pub kind: &'a str,
    /// Its role in its parent, or "".
    pub field: &'a str,
    pub text: &'a str,
    pub start: usize,
    pub line: usize,
    pub is_named: bool,
    pub children: Vec<Node<'a>>,
}

/// Parses `text` and gives its tree to `read`.
pub fn with_tree<T>(language: Language, text: &str, read: impl FnOnce(&Node) -> T) -> Result<T, Unread> {
    if text.len() > MAX_BYTES {
        return Err(Unread::TooLarge);
    }
    let grammar = match language {
        Language::Rust => tree_sitter_rust::LANGUAGE,
        Language::Go => tree_sitter_go::LANGUAGE,
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::JavaScript => tree_sitter_javascript::LANGUAGE,
        Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Language::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        Language::Ruby => tree_sitter_ruby::LANGUAGE,
        Language::Shell => tree_sitter_bash::LANGUAGE,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).map_err(|_| Unread::Language)?;
    let bytes = for_parser(language, text);
    let (mut rounds, mut chunks) = (0, 0);
    let mut progress = |_: &ParseState| {
        rounds += 1;
        if rounds > 100 + text.len() / 20 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let max_chunks = 10_000 + MAX_READINGS * text.len() / CHUNK;
    let mut input = |at: usize, _| {
        chunks += 1;
        let rest = bytes.get(at..).filter(|_| chunks <= max_chunks).unwrap_or_default();
        &rest[..rest.len().min(CHUNK)]
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    let tree = parser.parse_with_options(&mut input, None, Some(options));
    let tree = tree.filter(|_| chunks <= max_chunks).ok_or(Unread::TooDeep)?;
    let root = convert(&mut tree.walk(), text, 0)?;
    Ok(read(&root))
}

/// The text with every offset kept, in a form that the grammar reads better.
fn for_parser(language: Language, text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    match language {
        // A macro's arguments are only tokens to the grammar, but these take plain expressions.
        Language::Rust => {
            for (at, _) in text.match_indices('!') {
                let before = text[..at].rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
                let path_start = at - before.map_or(0, str::len);
                match (before.unwrap_or_default(), bytes.get(at + 1)) {
                    ("assert" | "assert_eq" | "assert_ne", Some(b'(')) => bytes[at] = b' ',
                    // Since the edition of 2018 `try` is a keyword.
                    ("try", _) => bytes[at - 1] = b'_',
                    ("vec", Some(b'[')) if !text[..path_start].ends_with(':') => {
                        bytes[path_start..=at].fill(b' ');
                    }
                    _ => {}
                }
            }
        }
        // The scanner gives whole code points to `isdigit`, which is defined for bytes only.
        Language::Shell => bytes.iter_mut().filter(|byte| !byte.is_ascii()).for_each(|byte| *byte = b'x'),
        _ => {}
    }
    bytes
}

fn convert<'a>(cursor: &mut TreeCursor<'a>, text: &'a str, depth: usize) -> Result<Node<'a>, Unread> {
    let node = cursor.node();
    let line = node.start_position().row + 1;
    if depth > MAX_DEPTH {
        return Err(Unread::TooDeep);
    } else if node.is_error() || node.is_missing() {
        return Err(Unread::Broken(line));
    }
    let field = cursor.field_name().unwrap_or_default();
    let mut children = Vec::new();
    if cursor.goto_first_child() {
        loop {
            let child = cursor.node();
            if !child.is_extra() || child.is_error() || child.kind() == "heredoc_body" {
                children.push(convert(cursor, text, depth + 1)?);
            }
            if !cursor.goto_next_sibling() {
                break;
            }
        }
        cursor.goto_parent();
    }
    let (start, is_named) = (node.start_byte(), node.is_named());
    let text = text.get(node.byte_range()).unwrap_or_default();
    Ok(Node { kind: node.kind(), field, text, start, line, is_named, children })
}

impl<'a> Node<'a> {
    pub fn get(&self, field: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.field == field)
    }

    pub fn text_of(&self, field: &str) -> &'a str {
        self.get(field).map_or("", |child| child.text)
    }

    pub fn named(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.children.iter().filter(|child| child.is_named)
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// This node or the first one below it that passes the test.
    pub fn find(&self, test: &impl Fn(&Self) -> bool) -> Option<&Self> {
        if test(self) { Some(self) } else { self.children.iter().find_map(|child| child.find(test)) }
    }
}
