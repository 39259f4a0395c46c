//! What is known of one test, in no language's terms.

use super::finding::quote;
use super::syntax::Node;
use super::tokens::{Token, Words};

/// A test, or something that tests lean on.
#[derive(Debug, Default)]
pub struct Unit {
    pub role: Role,
    pub path: String,
    pub line: usize,
    /// The names of the classes, modules or `describe` blocks around it.
    pub group: String,
    pub name: String,
    /// Its own, and those of its groups and file.
    pub marks: Vec<Mark>,
    pub checks: Vec<Check>,
    /// The rows of the tables that drive it.
    pub rows: Vec<Row>,
    pub steps: Vec<Step>,
    /// The tokens of its steps and rows.
    pub words: Words,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    Test,
    /// A function, fixture or constant.
    #[default]
    Helper,
    /// Runs around each test without being named.
    Hook,
    /// The top level of a file.
    Script,
}

#[derive(Clone, Debug, Default)]
pub struct Excerpt {
    pub line: usize,
    pub quote: String,
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub kind: MarkKind,
    pub at: Excerpt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Skip,
    SkipIf,
    ExpectFailure,
    Only,
    /// The runner does not find it.
    Hidden,
}

#[derive(Debug, Default)]
pub struct Check {
    pub at: Excerpt,
    /// What is checked, and against what. Its message is in neither.
    pub subject: Vec<Token>,
    pub expected: Vec<Token>,
    /// Equal for two checks that say the same.
    pub key: u64,
    pub rank: Rank,
    pub form: Form,
    pub tolerance: Option<f64>,
    pub dead: Option<Dead>,
    /// The conditions under which it is passed over.
    pub guards: Vec<Excerpt>,
    /// The position of its step.
    pub step: usize,
    /// The words of a shell command.
    pub command: Vec<String>,
}

/// How few values a check lets through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rank {
    /// It holds whatever the code does.
    Empty,
    Exists,
    Truthy,
    Partial,
    #[default]
    Exact,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Value,
    /// `== true`, which `assert x` says as well.
    IsTrue,
    /// `assert x`, with no comparison.
    Bare,
    Raises,
    /// A call of a function that holds checks.
    Helper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dead {
    AfterReturn,
    NeverRuns,
    FailureIgnored,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub at: Excerpt,
    pub tokens: Vec<Token>,
    pub is_skipped: bool,
}

/// A statement, without the blocks and tables inside it.
#[derive(Debug, Default)]
pub struct Step {
    pub at: Excerpt,
    pub tokens: Vec<Token>,
    pub is_check: bool,
    /// The names that it assigns.
    pub binds: Vec<Token>,
}

impl Excerpt {
    pub fn of(node: &Node) -> Self {
        Self { line: node.line, quote: quote(node.text) }
    }

    pub fn first_line(node: &Node) -> Self {
        Self { line: node.line, quote: quote(node.text.lines().next().unwrap_or_default()) }
    }
}

impl Check {
    pub fn can_fail(&self) -> bool {
        self.dead.is_none() && self.rank != Rank::Empty
    }

    pub fn tokens(&self) -> impl Iterator<Item = &Token> + Clone {
        self.subject.iter().chain(&self.expected)
    }
}

impl Unit {
    pub fn live_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(|check| check.can_fail())
    }

    pub fn body(&self) -> Vec<&[Token]> {
        self.steps.iter().map(|step| &step.tokens[..]).collect()
    }

    /// The statements that lead up to a check: the nearest run of them that are no checks.
    pub fn setup(&self, check: &Check) -> impl Iterator<Item = &Token> + Clone {
        // A block that must raise comes after the line that says so.
        let end = check.step + if check.subject.is_empty() && check.form == Form::Raises { 2 } else { 0 };
        let before = self.steps[..end.min(self.steps.len())].iter().rev().take(50);
        before
            .skip_while(|step| step.is_check)
            .take_while(|step| !step.is_check)
            .flat_map(|step| &step.tokens)
    }

    pub fn title(&self) -> String {
        match self.role {
            Role::Script => "the script".to_owned(),
            _ if self.name.is_empty() => format!("a test of {}", quote(&self.group)),
            _ => quote(&self.name),
        }
    }

    pub fn collect_words(&mut self) {
        let rows = self.rows.iter().flat_map(|row| &row.tokens);
        self.words = self.steps.iter().flat_map(|step| &step.tokens).chain(rows).copied().collect();
    }
}
