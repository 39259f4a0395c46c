//! The commands of a shell script, and whether each one's failure reaches the script's exit code.

use std::collections::HashSet;

use super::shapes::{Ref, has_any, is_assertive};
use crate::rules::weakened::paths::{Language, among, name};
use crate::rules::weakened::runs::runner;
use crate::rules::weakened::syntax::{Unread, with_tree};
use crate::rules::weakened::tokens::{Lexer, Token, hash};
use crate::rules::weakened::unit::{Check, Dead, Excerpt, Form, Mark, MarkKind, Rank, Role, Row, Step, Unit};

/// Whether the shell stops at the first failure, as under `set -e`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Stops,
    GoesOn,
}

/// What becomes of a statement's exit code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    /// Thrown away on purpose, as by `|| true`.
    Dropped,
    Unread,
    Counts,
    /// Tested, with a failure to follow.
    Tested,
}

#[derive(Clone, Default)]
struct Flow {
    unit: usize,
    dead: Option<Dead>,
    guards: Vec<Excerpt>,
}

struct Reader<'l> {
    lexer: &'l Lexer,
    units: Vec<Unit>,
    on_failure: OnFailure,
    has_pipefail: bool,
    /// The functions that fail the script by themselves.
    failing: HashSet<String>,
}

/// The script's top level comes first.
pub fn units(text: &str, on_failure: OnFailure, lexer: &Lexer) -> Result<Vec<Unit>, Unread> {
    let first = text.lines().next().unwrap_or_default();
    let stops = first.starts_with("#!") && first.contains(" -e") || text.contains("@test ");
    let on_failure = if stops { OnFailure::Stops } else { on_failure };
    with_tree(Language::Shell, &without_bats(text), |root| {
        let units = vec![Unit { role: Role::Script, line: 1, ..Unit::default() }];
        let mut reader = Reader { lexer, units, on_failure, has_pipefail: false, failing: HashSet::new() };
        reader.sequence(&root.children.iter().collect::<Vec<_>>(), Status::Counts, &Flow::default());
        reader.units.iter_mut().for_each(Unit::collect_words);
        reader.units
    })
}

/// Each `@test "a name" {` as the function that Bats makes of it.
fn without_bats(text: &str) -> String {
    let line = |line: &str| match line.strip_prefix("@test ").and_then(|rest| rest.rsplit_once(" {")) {
        Some((title, rest)) => {
            let name = title.trim_matches(['"', '\'']).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            format!("test_{name}() {{{rest}\n")
        }
        None => format!("{line}\n"),
    };
    text.lines().map(line).collect()
}

impl Reader<'_> {
    fn sequence(&mut self, parts: &[Ref], last: Status, flow: &Flow) {
        let mut flow = flow.clone();
        for (at, part) in parts.iter().enumerate().filter(|(_, part)| part.is_named) {
            let next = parts[at + 1..].iter().find(|next| next.is_named);
            let status = match next {
                _ if last == Status::Dropped || parts.get(at + 1).is_some_and(|end| end.kind == "&") => {
                    Status::Dropped
                }
                Some(next) if next.text.contains("$?") && !next.text.starts_with("echo") => Status::Counts,
                _ if self.on_failure == OnFailure::Stops => Status::Counts,
                None => last,
                Some(next) if among(next.text, "exit return") => Status::Counts,
                Some(_) => Status::Unread,
            };
            self.statement(part, status, &flow);
            if leaves(part) {
                flow.dead = flow.dead.or(Some(Dead::AfterReturn));
            } else if among(part.kind, "list if_statement")
                && !self.fails(part)
                && part.find(&|inner| leaves(inner)).is_some()
            {
                flow.guards.push(Excerpt::first_line(part));
            }
        }
    }

    fn statement(&mut self, node: Ref, status: Status, flow: &Flow) {
        let (parts, named): (Vec<Ref>, Vec<Ref>) = (node.children.iter().collect(), node.named().collect());
        match (node.kind, &named[..]) {
            ("list", [left, right]) => {
                let is_or = parts.iter().any(|part| part.kind == "||");
                if self.fails(right) && status != Status::Dropped && (is_or || right.text.starts_with("exit"))
                {
                    return self.statement(left, Status::Tested, flow);
                }
                let is_hidden = is_or && (is_trivial(right) || right.kind == "compound_statement");
                self.statement(left, if is_hidden { Status::Dropped } else { status }, flow);
                self.statement(right, status.min(Status::Counts), flow);
            }
            ("pipeline", [stages @ .., last]) if is_trivial(last) => {
                let piped = if self.has_pipefail { status } else { Status::Dropped };
                stages.iter().for_each(|stage| self.statement(stage, piped, flow));
            }
            ("redirected_statement", [body, ..]) if body.kind != "command" => {
                self.statement(body, status, flow)
            }
            ("if_statement" | "elif_clause", _) => {
                let then = parts.iter().position(|part| part.kind == "then").unwrap_or(0);
                let (condition, branches) = parts.split_at(then);
                let is_check = branches
                    .iter()
                    .any(|part| self.is_failure(part) || part.kind == "else_clause" && self.fails(part));
                let mut inner = flow.clone();
                for test in condition.iter().filter(|test| test.is_named) {
                    self.statement(test, if is_check { Status::Tested } else { Status::Dropped }, flow);
                    if test.text == "false" {
                        inner.dead = Some(Dead::NeverRuns);
                    } else if test.text != "true" {
                        inner.guards.push(Excerpt::of(test));
                    }
                }
                if !is_check {
                    self.sequence(branches, status, &inner);
                }
            }
            ("function_definition", [title, .., body]) => {
                let role = if title.text.starts_with("test") { Role::Test } else { Role::Helper };
                if self.fails(body) {
                    self.failing.insert(title.text.to_owned());
                }
                self.units.push(Unit {
                    role,
                    name: title.text.to_owned(),
                    line: node.line,
                    ..Unit::default()
                });
                self.statement(body, Status::Counts, &Flow { unit: self.units.len() - 1, ..Flow::default() });
            }
            ("for_statement" | "while_statement" | "c_style_for_statement", [.., body]) => {
                let values = named.iter().filter(|part| part.field == "value");
                let rows = values.map(|value| Row {
                    at: Excerpt::of(value),
                    tokens: self.tokens(&[unquoted(value)]),
                    is_skipped: false,
                });
                let rows: Vec<_> = rows.collect();
                self.units[flow.unit].rows.extend(rows);
                self.statement(body, status, flow);
            }
            (
                "compound_statement" | "subshell" | "do_group" | "else_clause" | "case_statement"
                | "case_item",
                _,
            ) => {
                self.sequence(&parts, status, flow);
            }
            _ => self.command(node, status, flow),
        }
    }

    fn command(&mut self, node: Ref, status: Status, flow: &Flow) {
        let mut words = Vec::new();
        push_words(node, &mut words);
        let Some(program) = words.iter().find(|word| *word != "!").map(|word| name(word).to_owned()) else {
            return;
        };
        if program == "set" {
            self.set(&words[1..]);
        }
        let (at, tokens) = (Excerpt::of(node), self.tokens(&words));
        let is_helper = self.failing.contains(&program) || is_assertive(&program);
        let is_own = self.units.iter().any(|unit| unit.name == program);
        let has = |programs| words.iter().any(|word| among(word, programs));
        let is_check = status == Status::Tested
            || is_helper
            || is_own
            || node.kind != "variable_assignment" && (has("[ [[ grep diff cmp") || runner(&words).is_some())
            || among(&program, "test sh bash python python3 node ruby")
            || words[0].starts_with("./")
            || among(&program, "exit return") && words.get(1).is_some_and(|code| code != "0");
        let (rank, subject, expected) = claim(&words);
        let (subject, expected) = (self.tokens(subject), self.tokens(expected));
        let unit = &mut self.units[flow.unit];
        if program == "skip" {
            let kind = if flow.guards.is_empty() { MarkKind::Skip } else { MarkKind::SkipIf };
            unit.marks.push(Mark { kind, at: at.clone() });
        }
        if is_check {
            let counts = status >= Status::Counts || is_helper || among(&program, "exit return");
            unit.checks.push(Check {
                at: at.clone(),
                key: hash(&tokens),
                subject,
                expected,
                rank,
                form: if is_helper || is_own { Form::Helper } else { Form::Value },
                dead: flow.dead.or((!counts).then_some(Dead::FailureIgnored)),
                guards: flow.guards.clone(),
                step: unit.steps.len(),
                command: words,
                ..Check::default()
            });
        }
        if !among(&program, "echo printf") || is_check {
            let binds =
                node.get("name").filter(|_| node.kind == "variable_assignment").and(tokens.first().copied());
            unit.steps.push(Step { at, tokens, is_check, binds: binds.into_iter().collect() });
        }
    }

    fn set(&mut self, options: &[String]) {
        for (at, option) in options.iter().enumerate() {
            let named = options.get(at + 1).filter(|_| option.ends_with('o')).map_or("", String::as_str);
            let is_on = option.starts_with('-');
            if option.starts_with(['-', '+']) && (option.contains('e') || named == "errexit") {
                self.on_failure = if is_on { OnFailure::Stops } else { OnFailure::GoesOn };
            }
            if named == "pipefail" {
                self.has_pipefail = is_on;
            }
        }
    }

    fn tokens(&self, words: &[String]) -> Vec<Token> {
        let parts = words.iter().flat_map(|word| word.split([' ', '(', ')', '"', '\'', '$', '{', '}']));
        let token = |part: &str| match part.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            true => self.lexer.name(part),
            false if part.contains(char::is_alphanumeric) => Token::literal(part),
            false => Token::other(part),
        };
        parts.filter(|part| !part.is_empty()).map(token).collect()
    }

    fn fails(&self, node: Ref) -> bool {
        node.find(&|part| self.is_failure(part)).is_some()
    }

    /// `exit 1`, a function that does so, or a count of failures.
    fn is_failure(&self, node: Ref) -> bool {
        let program = node.text_of("name");
        match node.kind {
            "command" if among(program, "exit return") => node.text_of("argument") != "0",
            "command" => among(program, "false fail die") || self.failing.contains(program),
            "variable_assignment" => {
                has_any(&program.to_lowercase(), "fail err status rc ret code bad result")
                    && node.text_of("value") != "0"
                    && !node.text.contains("$(")
                    || node.text.contains("$((")
            }
            _ => node.text.starts_with("(("),
        }
    }
}

fn leaves(node: Ref) -> bool {
    node.kind == "command"
        && (among(node.text_of("name"), "exit return") && among(node.text_of("argument"), " 0")
            || among(node.text, "continue break"))
}

/// A command that succeeds whatever came before it.
fn is_trivial(node: Ref) -> bool {
    let node = node.get("body").unwrap_or(node);
    leaves(node) || among(node.text_of("name"), "true : echo printf tee tail head cat sed sort wc /bin/true")
}

fn unquoted(node: Ref) -> String {
    node.text.replace(['"', '\''], "")
}

fn push_words(node: Ref, words: &mut Vec<String>) {
    let is_compound = node.kind.ends_with("_expression")
        || among(
            node.kind,
            "command test_command negated_command pipeline redirected_statement variable_assignment",
        );
    match node.kind {
        "file_redirect" => {}
        "command" => node
            .named()
            .filter(|part| part.kind != "variable_assignment")
            .for_each(|part| push_words(part, words)),
        _ if is_compound => node.children.iter().for_each(|part| push_words(part, words)),
        _ => words.push(unquoted(node)),
    }
}

/// How strict a command is, with its subject and what it expects.
fn claim(words: &[String]) -> (Rank, &[String], &[String]) {
    if let Some(at) = words.iter().position(|word| word == "grep") {
        let takes_all = words[at..].iter().any(|word| among(word, " . .* ^"));
        let rank = if takes_all { Rank::Exists } else { Rank::Partial };
        return (rank, &words[..at.saturating_sub(1)], &words[at..]);
    }
    let inner = match words {
        [open, inner @ .., _] if among(open, "[ [[") => inner,
        [test, inner @ ..] if test == "test" => inner,
        [only] if among(only, "true :") => return (Rank::Empty, words, &[]),
        _ => return (Rank::Exact, words, &[]),
    };
    match inner {
        [left, _, right] if left == right || !has_any(left, "$ `") && !has_any(right, "$ `") => {
            (Rank::Empty, inner, &[])
        }
        [left, operator, right] => {
            let rank = match &**operator {
                "=" | "==" | "-eq" if !right.contains('*') => Rank::Exact,
                "!=" | "-ne" => Rank::Exists,
                _ => Rank::Partial,
            };
            if left.contains('$') {
                (rank, &inner[..1], &inner[2..])
            } else {
                (rank, &inner[2..], &inner[..1])
            }
        }
        [operator, _] if operator != "-z" => (Rank::Exists, &inner[1..], &[]),
        [_] => (Rank::Exists, inner, &[]),
        _ => (Rank::Exact, inner, &[]),
    }
}
