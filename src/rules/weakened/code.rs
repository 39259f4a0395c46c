//! What a change did to the names in the program's code: which it renamed, and which it removed.

use std::collections::HashSet;

use super::inline::is_for_tests;
use super::paths::{Language, among, stem};
use super::read::shapes::{Ref, binding, is_closure, is_function};
use super::syntax::with_tree;
use super::tokens::{Lexer, Token, Words, is_name, likeness, string_content};

/// Past this many pairs of a removed and an added name, none counts as renamed.
const MAX_PAIRS: usize = 40_000;

/// What one version of a file defines and says.
#[derive(Default)]
pub struct Code {
    definitions: Vec<Definition>,
    words: Words,
    /// The strings that are long enough to tell a feature by.
    texts: Words,
}

struct Definition {
    name: Token,
    kind: String,
    /// The tokens around the name.
    body: Vec<Token>,
}

impl Code {
    pub fn read(path: &str, text: &str) -> Option<Self> {
        with_tree(Language::of(path)?, text, |root| {
            let mut code = Self::default();
            code.walk(root, Scope::File);
            let (name, body) = (Token::name(stem(path)), code.words.iter().copied().collect());
            code.definitions.push(Definition { name, kind: "file".into(), body });
            code
        })
        .ok()
    }

    fn walk(&mut self, node: Ref, scope: Scope) {
        if let Some(content) = string_content(node) {
            self.words.insert(Token::literal(&content));
            self.texts.extend((content.len() > 3).then(|| Token::literal(&content)));
            return;
        } else if is_name(node) {
            self.words.insert(Token::name(node.text.trim_start_matches(':')));
        }
        let is_use = among(
            node.kind,
            "scoped_identifier scoped_type_identifier scope_resolution keyword_argument qualified_type command \
             import_from_statement import_statement import_specifier struct_expression",
        );
        let assigned = binding(node).map(|(left, _)| left).filter(|left| {
            scope == Scope::File
                || left.text.starts_with(['@'])
                || left.text.starts_with("self.")
                || left.text.starts_with("this.")
        });
        let mut names: Vec<Ref> = match assigned {
            Some(left) => vec![left.named().next_back().unwrap_or(left)],
            None if node.kind.ends_with("parameters") => node.named().collect(),
            None => node.get("name").filter(|_| !is_use && binding(node).is_none()).into_iter().collect(),
        };
        names.retain(|name| is_name(name) || name.kind == "word");
        for name in names {
            let name = Token::name(name.text);
            let body = Lexer::default().tokens(node).into_iter().filter(|token| *token != name).collect();
            self.words.insert(name);
            self.definitions.push(Definition { name, kind: node.kind.to_owned(), body });
        }
        let inner = if is_function(node) || is_closure(node) { Scope::Function } else { scope };
        for item in node.children.split_inclusive(|child| child.kind != "attribute_item") {
            if !item.iter().any(is_for_tests) {
                item.iter().for_each(|child| self.walk(child, inner));
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    File,
    Function,
}

/// A lexer that knows the renames, and the names and strings that the code no longer has.
pub fn compare(old: &[Code], new: &[Code]) -> (Lexer, Words) {
    let (gone, mut came) = (only_in(old, new), only_in(new, old));
    let (mut lexer, mut removed) = (Lexer::default(), Words::new());
    if gone.len() * came.len() > MAX_PAIRS {
        came.clear();
    }
    let is_used = |token: &Token| new.iter().any(|code| code.words.contains(token));
    for was in gone {
        let alike =
            came.iter().filter(|is| is.kind == was.kind).map(|is| (likeness(&was.body, &is.body), is.name));
        match alike.max_by(|one, other| one.0.total_cmp(&other.0)).filter(|(likeness, _)| *likeness >= 0.6) {
            Some((_, name)) => lexer.renames.extend([(was.name, name)]),
            None => removed.extend(Some(was.name).filter(|name| !is_used(name))),
        }
    }
    removed.extend(old.iter().flat_map(|code| &code.texts).filter(|text| !is_used(text)));
    (lexer, removed)
}

fn only_in<'c>(these: &'c [Code], others: &[Code]) -> Vec<&'c Definition> {
    let key = |definition: &Definition| (definition.name, definition.kind == "file");
    let others: HashSet<_> = others.iter().flat_map(|code| &code.definitions).map(key).collect();
    these
        .iter()
        .flat_map(|code| &code.definitions)
        .filter(|definition| !others.contains(&key(definition)))
        .collect()
}
