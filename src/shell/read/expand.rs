//! Words and redirects: quotes, and those expansions whose value is plain from the line itself.

use std::path::Path;

use tree_sitter::Node;

use super::{Command, Reader, Reading, Shape, children};
use crate::shell::args::among;
use crate::shell::words::{Letters, Quoting, Word, alternatives, letters, unescape};
use crate::sys::worktree::Worktree;

/// Longer words are not searched for `{a,b}`.
const MAX_PATH: usize = 4096;

impl Reader<'_> {
    pub(super) fn words(&mut self, nodes: &[Node], command: &mut Command) -> Reading<Vec<Word>> {
        Ok(self.expand(nodes, command)?.iter().map(|word| Word::new(word)).collect())
    }

    pub(super) fn expand(&mut self, nodes: &[Node], command: &mut Command) -> Reading<Vec<Letters>> {
        let mut words = Vec::new();
        for touching in nodes.chunk_by(|left, right| left.end_byte() == right.start_byte()) {
            let word = self.word(touching, command)?;
            for word in if word.len() <= MAX_PATH { alternatives(word) } else { vec![word] } {
                self.spend(word.len())?;
                words.push(word);
            }
        }
        Ok(words)
    }

    pub(super) fn assignment(&mut self, node: Node, command: &mut Command) -> Reading<(String, Letters)> {
        let name = node.child_by_field_name("name").map_or("", |name| self.text(name));
        let value = self.word(&Vec::from_iter(node.child_by_field_name("value")), command)?;
        command
            .assignments
            .push(Word::new(&[letters(&format!("{name}="), Quoting::Quoted), value.clone()].concat()));
        Ok((name.to_owned(), value))
    }

    /// Returns what the grammar put inside a heredoc's node, but belongs after it.
    pub(super) fn redirect<'t>(&mut self, node: Node<'t>, command: &mut Command) -> Reading<Vec<Node<'t>>> {
        let parts = children(node);
        let field = |name: &str| node.children_by_field_name(name, &mut node.walk()).collect::<Vec<_>>();
        let operator = parts.iter().find(|part| !part.is_named()).map_or("", |part| part.kind());
        if node.kind() == "heredoc_redirect" {
            let arguments = field("argument");
            let words = self.words(&arguments, command)?;
            command.words.extend(words);
            self.heredoc(&parts, command)?;
            let is_own = |part: &Node| {
                among(part.kind(), "heredoc_start heredoc_body heredoc_end") || arguments.contains(part)
            };
            return Ok(parts.into_iter().filter(|part| !is_own(part)).collect());
        }
        let targets = parts.iter().filter(|part| part.is_named() && part.kind() != "file_descriptor");
        let mut words = self.words(&targets.copied().collect::<Vec<_>>(), command)?.into_iter();
        let target = if operator.ends_with('-') { None } else { words.next() };
        // Only the first word after a redirect is its target.
        command.words.extend(words);
        match (operator, target) {
            ("<<<", text) => command.stdin = text,
            ("<", Some(file)) => command.inputs.push(file),
            ("<&", _) | (_, None) => {}
            (">&", Some(file)) if file.text.parse::<u8>().is_ok() => {}
            (_, Some(file)) if file.is_device() => {}
            (_, Some(file)) => command.outputs.push(file),
        }
        Ok(Vec::new())
    }

    fn heredoc(&mut self, parts: &[Node], command: &mut Command) -> Reading<()> {
        let part = |kind: &str| parts.iter().copied().find(|part| part.kind() == kind);
        let is_quoted =
            part("heredoc_start").is_some_and(|start| self.text(start).contains(['\'', '"', '\\']));
        let body = part("heredoc_body");
        let text = body.map_or("", |body| self.text(body));
        self.spend(text.len())?;
        let expands = |marks: &[&str]| !is_quoted && marks.iter().any(|mark| text.contains(mark));
        command.stdin = Some(Word { known: !expands(&["$", "`"]), ..Word::literal(text) });
        if expands(&["$(", "`"]) {
            command.shape = Shape::Opaque;
            command.substitutions.extend(self.nested(Vec::from_iter(body))?);
        }
        Ok(())
    }

    fn word(&mut self, nodes: &[Node], command: &mut Command) -> Reading<Letters> {
        let mut word = Letters::new();
        for &node in nodes {
            word.extend(self.piece(node, command)?);
        }
        if word.first() == Some(&('~', Quoting::Bare)) {
            let is_own_home = word.get(1).is_none_or(|(next, _)| *next == '/');
            let home = self.variable("HOME").filter(|_| is_own_home);
            word.splice(..1, home.unwrap_or_else(|| letters("~", Quoting::Unknown)));
        }
        Ok(word)
    }

    fn piece(&mut self, node: Node, command: &mut Command) -> Reading<Letters> {
        let text = self.text(node);
        let inside = |opening: &str| text.strip_prefix(opening).and_then(|rest| rest.strip_suffix('\''));
        let value = match node.kind() {
            "command_name" | "concatenation" => {
                let pieces = children(node).into_iter().map(|piece| self.piece(piece, command));
                Some(pieces.collect::<Reading<Vec<_>>>()?.concat())
            }
            "raw_string" => inside("'").map(|text| letters(text, Quoting::Quoted)),
            "ansi_c_string" => {
                let text = inside("$'").map(|text| text.replace(r"\n", "\n").replace(r"\t", "\t"));
                text.filter(|text| !text.contains('\\')).map(|text| letters(&text, Quoting::Quoted))
            }
            "string" => Some(self.string(node, command)?),
            "command_substitution" | "process_substitution" => self.substitution(node, command)?,
            "simple_expansion" | "expansion" => {
                command.substitutions.extend(self.nested(children(node))?);
                let value = self.variable(text.trim().trim_start_matches(['$', '{']).trim_end_matches('}'));
                // Outside quotes, the shell would split it into several words.
                let splits = |value: &Letters| {
                    value.iter().any(|letter| matches!(letter, (' ' | '\t' | '\n', Quoting::Quoted)))
                };
                value.filter(|value| {
                    !splits(value) || node.parent().is_some_and(|parent| parent.kind() == "string")
                })
            }
            _ if node.named_child_count() == 0 => {
                // The grammar takes a line that starts with a backslash for more of the last word.
                self.broken |= text.replace("\\\n", "").contains('\n');
                Some(unescape(text, Quoting::Bare))
            }
            _ => {
                command.substitutions.extend(self.nested(children(node))?);
                None
            }
        };
        let value = value.unwrap_or_else(|| letters(text.trim_start(), Quoting::Unknown));
        self.spend(value.len())?;
        Ok(value)
    }

    fn string(&mut self, node: Node, command: &mut Command) -> Reading<Letters> {
        let mut value = Letters::new();
        let mut from = node.start_byte() + self.text(node).find('"').map_or(0, |quote| quote + 1);
        for part in
            children(node).into_iter().filter(|part| part.is_named() && part.kind() != "string_content")
        {
            // An expansion's node can include the blanks before it.
            let start = part.end_byte() - self.text(part).trim_start().len();
            value.extend(unescape(self.between(from, start), Quoting::Quoted));
            value.extend(self.piece(part, command)?);
            from = part.end_byte();
        }
        value.extend(unescape(self.between(from, node.end_byte().saturating_sub(1)), Quoting::Quoted));
        Ok(value)
    }

    fn variable(&self, name: &str) -> Option<Letters> {
        self.shell.variables.get(name).cloned().or_else(|| match name {
            // Some number, which can be neither an option nor a path out of the folder.
            "?" => Some(letters("$?", Quoting::Quoted)),
            "PWD" => self.shell.place.cwd.as_deref().map(path_letters),
            "HOME" => std::env::home_dir().as_deref().map(path_letters),
            _ => None,
        })
    }

    /// The value of `$(cat <<'EOF' …)`, `$(pwd)` and git's top folder. Any other is kept to be checked.
    fn substitution(&mut self, node: Node, command: &mut Command) -> Reading<Option<Letters>> {
        let body = self.subshell(node)?;
        let value = match body.as_slice() {
            [only] if only.is_plain() && node.kind() == "command_substitution" => {
                let cwd = only.place.cwd.as_deref();
                match only.words.iter().map(|word| word.text.as_str()).collect::<Vec<_>>()[..] {
                    ["cat"] => only
                        .stdin
                        .as_ref()
                        .filter(|text| text.known)
                        .map(|text| letters(text.text.trim_end_matches('\n'), Quoting::Quoted)),
                    ["pwd"] => cwd.map(path_letters),
                    ["git", "rev-parse", "--show-toplevel"] => {
                        cwd.map(|cwd| path_letters(&Worktree::around(cwd).root))
                    }
                    _ => None,
                }
            }
            _ => None,
        };
        if value.is_none() {
            command.substitutions.extend(body);
        }
        Ok(value)
    }
}

fn path_letters(path: &Path) -> Letters {
    letters(&path.to_string_lossy(), Quoting::Quoted)
}
