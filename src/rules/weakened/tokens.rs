//! Code as a list of tokens, in which layout, comments and the style of quotes do not show.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::syntax::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    Name(u64),
    /// A string or a number.
    Literal(u64),
    /// A keyword, an operator, or a constant such as `true`.
    Other(u64),
}

pub type Words = HashSet<Token>;

impl Token {
    pub fn name(text: &str) -> Self {
        Self::Name(hash(text))
    }

    pub fn literal(text: &str) -> Self {
        Self::Literal(hash(text))
    }

    pub fn other(text: &str) -> Self {
        Self::Other(hash(text))
    }

    pub fn is_name(&self) -> bool {
        matches!(self, Self::Name(_))
    }

    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Literal(_))
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Reads tokens, and gives each name that the change renamed in the code its new spelling.
#[derive(Default)]
pub struct Lexer {
    pub renames: HashMap<Token, Token>,
}

impl Lexer {
    pub fn name(&self, text: &str) -> Token {
        let token = Token::name(text);
        *self.renames.get(&token).unwrap_or(&token)
    }

    pub fn tokens(&self, node: &Node) -> Vec<Token> {
        let mut tokens = Vec::new();
        self.push(node, &mut |_| false, &mut tokens);
        tokens
    }

    pub fn push<'n>(
        &self,
        node: &'n Node<'n>,
        leave_out: &mut impl FnMut(&'n Node<'n>) -> bool,
        tokens: &mut Vec<Token>,
    ) {
        if leave_out(node) {
            return;
        }
        if let Some(content) = string_content(node) {
            tokens.push(Token::literal(&content));
        } else if is_number(node) {
            tokens.push(Token::literal(&node.text.to_lowercase().replace('_', "")));
        } else if is_name(node) {
            tokens.push(self.name(node.text.trim_start_matches(':')));
        } else if is_collection(node) && node.named().next().is_none() {
            tokens.push(Token::other(node.kind));
        } else if !node.children.is_empty() {
            node.children.iter().for_each(|child| self.push(child, leave_out, tokens));
        } else if node.kind.ends_with("_content") || node.kind == "string_fragment" {
            tokens.push(Token::literal(node.text));
        } else if !is_layout(node) {
            node.text.split_whitespace().for_each(|word| tokens.push(Token::other(word)));
        }
    }
}

/// What formatters add and remove.
fn is_layout(node: &Node) -> bool {
    matches!(node.text, "(" | ")" | "{" | "}" | "," | ";" | ":" | "=>" | "do" | "end" | "\"" | "'" | "`")
        || matches!(node.kind, "string_start" | "string_end")
}

pub fn is_name(node: &Node) -> bool {
    node.children.is_empty()
        && (node.kind.ends_with("identifier")
            || matches!(
                node.kind,
                "constant" | "instance_variable" | "simple_symbol" | "hash_key_symbol" | "variable_name"
            ))
}

pub fn is_number(node: &Node) -> bool {
    node.is_named
        && matches!(
            node.kind,
            "integer" | "float" | "number" | "int_literal" | "integer_literal" | "float_literal"
        )
}

pub fn is_collection(node: &Node) -> bool {
    node.is_named
        && matches!(
            node.kind,
            "list"
                | "tuple"
                | "set"
                | "dictionary"
                | "array"
                | "object"
                | "hash"
                | "string_array"
                | "symbol_array"
                | "array_expression"
                | "literal_value"
        )
}

/// The text of a string that has no code inside it.
pub fn string_content(node: &Node) -> Option<String> {
    let is_string = matches!(node.kind, "string" | "template_string" | "raw_string" | "bare_string")
        || node.kind.ends_with("string_literal");
    let is_code = |child: &Node| {
        ["interpolation", "substitution", "expansion"].iter().any(|end| child.kind.ends_with(end))
    };
    if node.kind == "concatenated_string" {
        return node.named().map(string_content).collect();
    } else if !is_string || !node.is_named || node.children.iter().any(is_code) {
        return None;
    }
    let is_content = |child: &&Node| child.is_named && !is_layout(child);
    let content: String = match node.children.is_empty() {
        true => node.text.trim_matches('\'').to_owned(),
        false => node.children.iter().filter(is_content).map(|child| child.text).collect(),
    };
    Some(if content.contains('\\') { content.replace("\\'", "'").replace("\\\"", "\"") } else { content })
}

/// How much of two lists is the same, from 0 to 1.
pub fn likeness(one: &[Token], other: &[Token]) -> f64 {
    let (one, other): (Words, Words) = (one.iter().copied().collect(), other.iter().copied().collect());
    match one.len() + other.len() {
        0 => 1.0,
        both => 2.0 * one.intersection(&other).count() as f64 / both as f64,
    }
}

/// The share of `tokens` that is among `words`; `None` of no tokens.
pub fn share<'t>(tokens: impl Iterator<Item = &'t Token>, words: &Words) -> Option<f64> {
    let tokens: Words = tokens.copied().collect();
    (!tokens.is_empty()).then(|| tokens.intersection(words).count() as f64 / tokens.len() as f64)
}
