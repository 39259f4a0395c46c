//! Reads a command line into a flat list of commands, each with the folder that it runs in.
//!
//! tree-sitter's tree does not follow the shell's precedence: it hangs the redirect of `a && b > f`
//! on the whole list, and what follows a heredoc on the heredoc. So only its order is trusted.

mod expand;
mod syntax;

use std::collections::HashMap;
pub use syntax::MAX_BYTES;

use tree_sitter::Node;

use super::args::Args;
use super::words::{Letters, Place, Quoting, Word, letters};

pub const MAX_NESTING: usize = 32;
pub const MAX_COMMANDS: usize = 1000;
/// Variables, loops and braces multiply the text. This bounds the letters that they come to.
const MAX_LETTERS: usize = 16 * MAX_BYTES;
/// A `for` loop over more values is read for the first ones only, and is opaque.
const MAX_TURNS: usize = 16;
/// The most `bash -c` scripts on one line, since each is parsed anew.
pub const MAX_SCRIPTS: usize = 64;

/// The limit that a line is past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TooBig {
    Length,
    Complexity,
}

pub type Reading<T> = Result<T, TooBig>;

/// The operator after a command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Join {
    /// `;`, a new line, or the end.
    #[default]
    Then,
    And,
    Or,
    Pipe,
    Background,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Simple,
    /// `( … )` or `{ …; }`, whose exit code is its body's.
    Group,
    /// `if`, `for` or `while`.
    Control,
    /// It may do more than its fields show.
    Opaque,
}

#[derive(Clone, Debug, Default)]
pub struct Command {
    pub shape: Shape,
    /// As typed, without the redirects that follow it.
    pub text: String,
    /// The byte of the line after it and its redirects.
    pub end: usize,
    pub place: Place,
    pub negated: bool,
    /// It is the test of an `if` or a `while`.
    pub is_condition: bool,
    /// It is the first after an `else`, or after a pattern of a `case`.
    pub opens_branch: bool,
    /// `NAME=value` words.
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    /// The files that it is redirected to, without `/dev/null` and the like.
    pub outputs: Vec<Word>,
    pub inputs: Vec<Word>,
    /// A heredoc or a here-string.
    pub stdin: Option<Word>,
    pub body: Vec<Command>,
    pub substitutions: Vec<Command>,
    pub join: Join,
}

impl Command {
    /// The first word as typed, or "".
    pub fn name(&self) -> &str {
        self.words.first().map_or("", |word| &word.text)
    }

    pub fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// Nothing but its words and its standard input.
    pub fn is_plain(&self) -> bool {
        self.shape == Shape::Simple
            && !self.negated
            && self.assignments.is_empty()
            && self.outputs.is_empty()
            && self.substitutions.is_empty()
    }
}

/// The operator before the command at this position.
pub fn join_before(commands: &[Command], position: usize) -> Join {
    commands[..position].last().map_or(Join::Then, |command| command.join)
}

/// The text that the command at this position reads: its heredoc, or what `echo` or `cat` pipes to it.
pub fn piped_text(commands: &[Command], position: usize) -> Option<Word> {
    let source = commands[..position].last().filter(|source| source.join == Join::Pipe);
    commands[position].stdin.clone().or_else(|| match source?.name() {
        "cat" => source?.stdin.clone(),
        "echo" | "printf" => {
            let words = Args::leading(source?.arguments(), "").operands;
            let texts = words.iter().map(|word| word.text.as_str()).filter(|text| !text.starts_with("%s"));
            let text = texts.collect::<Vec<_>>().join(" ").replace(r"\n", "\n");
            Some(Word { known: words.iter().all(|word| word.known), ..Word::literal(text) })
        }
        _ => None,
    })
}

pub struct Script {
    pub commands: Vec<Command>,
    /// Some of it could not be parsed, so `commands` is a guess.
    pub broken: bool,
}

pub fn read(line: &str, place: Place) -> Reading<Script> {
    if line.len() > MAX_BYTES {
        return Err(TooBig::Length);
    }
    let tree = syntax::parse(line).ok_or(TooBig::Complexity)?;
    let broken = tree.root_node().has_error();
    let mut reader = Reader { line, broken, shell: Shell { place, ..Shell::default() }, ..Reader::default() };
    let commands = reader.nested(children(tree.root_node()))?;
    Ok(Script { commands, broken: reader.broken })
}

/// Whether every quote, block and heredoc in this text is closed.
pub fn is_whole(text: &str) -> bool {
    read(text, Place::default()).is_ok_and(|script| !script.broken)
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

/// What a subshell changes only for itself.
#[derive(Clone, Default)]
struct Shell {
    place: Place,
    previous: Place,
    /// A `cd` in the present `&&` chain may fail or be skipped.
    unsure_move: bool,
    variables: HashMap<String, Letters>,
}

#[derive(Default)]
struct Reader<'a> {
    line: &'a str,
    shell: Shell,
    broken: bool,
    depth: usize,
    commands_read: usize,
    letters_read: usize,
}

impl<'a> Reader<'a> {
    fn text(&self, node: Node) -> &'a str {
        self.between(node.start_byte(), node.end_byte())
    }

    fn between(&self, start: usize, end: usize) -> &'a str {
        self.line.get(start..end).unwrap_or_default()
    }

    fn spend(&mut self, letters: usize) -> Reading<()> {
        self.letters_read += letters;
        let within = self.letters_read <= MAX_LETTERS
            && self.commands_read <= MAX_COMMANDS
            && self.depth <= MAX_NESTING;
        if within { Ok(()) } else { Err(TooBig::Complexity) }
    }

    fn nested(&mut self, nodes: Vec<Node>) -> Reading<Vec<Command>> {
        self.depth += 1;
        self.spend(0)?;
        let commands = self.sequence(nodes)?;
        self.depth -= 1;
        Ok(commands)
    }

    fn subshell(&mut self, node: Node) -> Reading<Vec<Command>> {
        let outer = self.shell.clone();
        let commands = self.nested(children(node));
        self.shell = outer;
        commands
    }

    /// A loop and not a recursion, since a long `&&` chain is a deep tree.
    fn sequence(&mut self, mut pending: Vec<Node>) -> Reading<Vec<Command>> {
        pending.reverse();
        let mut list: Vec<Command> = Vec::new();
        let (mut negated, mut is_condition, mut opens_branch) = (false, false, false);
        while let Some(node) = pending.pop() {
            let count = list.len();
            match node.kind() {
                "&&" => self.join(&mut list, Join::And),
                "||" => self.join(&mut list, Join::Or),
                "|" | "|&" => self.join(&mut list, Join::Pipe),
                "&" => self.join(&mut list, Join::Background),
                "!" => negated = true,
                "if" | "elif" | "while" | "until" if !node.is_named() => is_condition = true,
                "else" => opens_branch = true,
                "case_item" => {
                    opens_branch = true;
                    pending.extend(children(node).into_iter().rev());
                }
                "then" | "do" => is_condition = false,
                "redirected_statement" if node.child_by_field_name("body").is_none() => {
                    self.start(&mut list, node, Shape::Simple)?;
                    pending.extend(children(node).into_iter().rev());
                }
                "file_redirect" | "herestring_redirect" | "heredoc_redirect" => {
                    let mut command = list
                        .pop()
                        .unwrap_or_else(|| Command { place: self.shell.place.clone(), ..Command::default() });
                    pending.extend(self.redirect(node, &mut command)?.into_iter().rev());
                    command.end = node.end_byte();
                    list.push(command);
                }
                "command" | "variable_assignments" | "declaration_command" | "unset_command" => {
                    self.simple(&mut list, node, children(node))?;
                }
                "variable_assignment" => self.simple(&mut list, node, vec![node])?,
                "subshell"
                | "command_substitution"
                | "process_substitution"
                | "compound_statement"
                | "test_command"
                | "if_statement"
                | "while_statement"
                | "for_statement"
                | "c_style_for_statement"
                | "case_statement"
                | "function_definition" => self.compound(&mut list, node)?,
                _ => pending.extend(children(node).into_iter().rev()),
            }
            if let Some(command) = list.get_mut(count) {
                command.negated = std::mem::take(&mut negated);
                command.is_condition = is_condition;
                command.opens_branch = std::mem::take(&mut opens_branch);
            }
        }
        Ok(list)
    }

    fn join(&mut self, list: &mut [Command], join: Join) {
        let Some(last) = list.last_mut() else { return };
        last.join = join;
        if matches!(join, Join::Pipe | Join::Background) {
            // It ran in a subshell, so a `cd` in it moved nothing.
            self.shell.place.cwd.clone_from(&last.place.cwd);
        }
    }

    fn start<'l>(
        &mut self,
        list: &'l mut Vec<Command>,
        node: Node,
        shape: Shape,
    ) -> Reading<&'l mut Command> {
        self.commands_read += 1;
        self.spend(node.byte_range().len())?;
        let position = list.len();
        let chained = list.last().is_none_or(|last| matches!(last.join, Join::And | Join::Pipe));
        self.shell.place.in_doubt |= self.shell.unsure_move && !chained;
        let (text, place) = (self.text(node).to_owned(), self.shell.place.clone());
        list.push(Command { shape, text, end: node.end_byte(), place, ..Command::default() });
        Ok(&mut list[position])
    }

    fn compound(&mut self, list: &mut Vec<Command>, node: Node) -> Reading<()> {
        let is_conditional = join_before(list, list.len()) != Join::Then;
        let command = self.start(list, node, Shape::Control)?;
        match node.kind() {
            "subshell" | "command_substitution" | "process_substitution" => {
                (command.shape, command.body) = (Shape::Group, self.subshell(node)?);
            }
            "compound_statement" if command.text.starts_with('{') => {
                (command.shape, command.body) = (Shape::Group, self.nested(children(node))?);
            }
            "test_command" => {
                // Between single brackets, `>` is a redirect, though the grammar sees a comparison.
                let redirects = !command.text.starts_with("[[") && command.text.contains(" > ");
                command.shape = if redirects { Shape::Opaque } else { Shape::Simple };
                command.words = vec![Word::literal("test"), Word::literal(&command.text)];
                command.words[1].known = !command.text.contains(['$', '`']);
                command.substitutions = self.nested(children(node))?;
            }
            "for_statement" => self.unroll(node, command)?,
            "if_statement" | "while_statement" => command.body = self.nested(children(node))?,
            _ => (command.shape, command.body) = (Shape::Opaque, self.subshell(node)?),
        }
        let has_moved = command.place.cwd != self.shell.place.cwd;
        self.shell.place.in_doubt |= has_moved && (is_conditional || command.shape != Shape::Group);
        Ok(())
    }

    fn unroll(&mut self, node: Node, command: &mut Command) -> Reading<()> {
        let name = node.child_by_field_name("variable").map_or("", |name| self.text(name));
        let values: Vec<Node> = node.children_by_field_name("value", &mut node.walk()).collect();
        let mut values = self.expand(&values, command)?;
        if values.is_empty() || values.len() > MAX_TURNS {
            command.shape = Shape::Opaque;
            values.push(letters("$@", Quoting::Unknown));
        }
        for value in values.into_iter().take(MAX_TURNS) {
            self.shell.variables.insert(name.to_owned(), value);
            command.body.extend(self.nested(Vec::from_iter(node.child_by_field_name("body")))?);
        }
        Ok(())
    }

    fn simple(&mut self, list: &mut Vec<Command>, node: Node, parts: Vec<Node>) -> Reading<()> {
        // After a long pipeline, the grammar can take the next line for more arguments.
        let on_one_line = |left: &Node, right: &Node| {
            !self.between(left.end_byte(), right.start_byte()).replace("\\\n", "").contains('\n')
        };
        for parts in parts.chunk_by(on_one_line).collect::<Vec<_>>() {
            let before = join_before(list, list.len());
            let command = self.start(list, node, Shape::Simple)?;
            let (mut words, mut assigned) = (Vec::new(), Vec::new());
            for &part in parts {
                match part.kind() {
                    "variable_assignment" => assigned.push(self.assignment(part, command)?),
                    "file_redirect" | "herestring_redirect" => drop(self.redirect(part, command)?),
                    "subshell" => command.substitutions.extend(self.subshell(part)?),
                    "comment" => {}
                    _ => words.push(part),
                }
            }
            let words = self.words(&words, command)?;
            command.words.splice(..0, words);
            if command.words.is_empty() || node.kind() == "declaration_command" {
                self.shell.variables.extend(assigned);
            }
            self.follow(command, before);
        }
        Ok(())
    }

    /// Takes in what this command changes for those after it.
    fn follow(&mut self, command: &Command, before: Join) {
        let shell = &mut self.shell;
        let operands = || Args::of(command.arguments(), "").operands;
        match command.name() {
            "cd" | "pushd" | "popd" if before != Join::Pipe => {
                let place = match operands().first() {
                    Some(folder) if folder.text != "-" => shell.place.within(folder),
                    None if command.name() == "cd" => Place { cwd: None, ..shell.place.clone() },
                    _ => Place { cwd: shell.previous.cwd.clone(), ..shell.place.clone() },
                };
                shell.unsure_move |=
                    before == Join::And || !place.cwd.as_ref().is_some_and(|cwd| place.is_folder(cwd));
                shell.previous = std::mem::replace(&mut shell.place, place);
                shell.place.in_doubt |= before == Join::Or;
            }
            "mkdir" => {
                let folders = operands().into_iter().flat_map(|folder| command.place.paths(&folder));
                let room = MAX_TURNS.saturating_sub(shell.place.new_folders.len());
                shell.place.new_folders.extend(folders.take(room));
            }
            // What a loop reads is taken for the name of a file in its folder.
            "read" => shell.variables.extend(operands().into_iter().map(|name| {
                let value = letters(&format!("./${}", name.text), Quoting::Unknown);
                (name.text, value)
            })),
            _ => {}
        }
    }
}
