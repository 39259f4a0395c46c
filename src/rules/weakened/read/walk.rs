//! Walks a test file, and finds its tests, their tables and their helpers as the runner would.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::marks;
use super::shapes::{Link, Ref, bare, binding, chain, has_any, is_block, is_closure, is_function, truth};
use crate::rules::weakened::inline::{attribute_name, is_for_tests, is_test_attribute};
use crate::rules::weakened::paths::{Language, among};
use crate::rules::weakened::syntax::Node;
use crate::rules::weakened::tokens::{Lexer, is_collection, is_name, string_content};
use crate::rules::weakened::unit::{Dead, Excerpt, Mark, MarkKind, Role, Row, Step, Unit};

/// A table drives each test inside its loop, so a file could ask for rows times tests of memory.
const MAX_ROWS: usize = 200_000;

/// What is known of the place that the walk has reached.
#[derive(Clone, Default)]
pub struct Flow<'n> {
    /// The position of the unit that is being read.
    pub unit: usize,
    pub dead: Option<Dead>,
    pub guards: Vec<Ref<'n>>,
    /// Inside a function that the unit defines.
    pub is_nested: bool,
    pub group: String,
    pub marks: Vec<Mark>,
    pub rows: Vec<Ref<'n>>,
}

pub struct Reader<'n> {
    pub language: Language,
    pub lexer: &'n Lexer,
    pub units: Vec<Unit>,
    /// Each unit's code, and where its checks are.
    pub bodies: Vec<(Ref<'n>, Vec<Range<usize>>)>,
    /// The file's functions that hold checks.
    pub checkers: HashSet<&'n str>,
    pub values: HashMap<&'n str, Ref<'n>>,
    /// What each name stood for before it was last assigned.
    pub shadowed: Vec<(&'n str, Option<Ref<'n>>)>,
    /// Tables and units, which are no part of the steps around them.
    pub apart: HashSet<*const Node<'n>>,
    pub rows_read: usize,
    /// The names that the top level of a Python file deletes, or sets to `None`.
    unbound: Vec<(&'n str, Ref<'n>)>,
}

/// What a definition is to the runner.
pub enum Definition<'n> {
    Group(String, Ref<'n>),
    Unit(Role, String, Ref<'n>),
}

impl<'n> Reader<'n> {
    pub fn new(root: Ref<'n>, language: Language, lexer: &'n Lexer) -> Self {
        let mut reader = Self {
            language,
            lexer,
            units: vec![Unit { role: Role::Script, line: 1, ..Unit::default() }],
            bodies: vec![(root, Vec::new())],
            checkers: HashSet::new(),
            values: HashMap::new(),
            shadowed: Vec::new(),
            apart: HashSet::new(),
            rows_read: 0,
            unbound: Vec::new(),
        };
        for item in root.named().filter(|_| language == Language::Python) {
            let deleted = item.text.strip_prefix("del ").into_iter().flat_map(|names| names.split(','));
            let cleared = binding(item).filter(|(_, value)| value.text == "None").map(|(name, _)| name.text);
            reader.unbound.extend(deleted.chain(cleared).map(|name| (name.trim(), item)));
        }
        // A constant may be declared below the tests that use it.
        root.named().for_each(|item| reader.bind(item));
        reader.find_checkers(root);
        reader
    }

    fn find_checkers(&mut self, node: Ref<'n>) {
        let function = match binding(node) {
            Some((name, value)) if is_closure(value) => Some((name.text, value)),
            _ => is_function(node).then(|| (node.text_of("name"), node)),
        };
        let signs = "assert expect( .Error .Fatal .Fail .fail( exit( panic!";
        if let Some((name, _)) = function.filter(|(_, code)| has_any(code.text, signs)) {
            self.checkers.insert(name);
        }
        node.named().for_each(|child| self.find_checkers(child));
    }

    pub fn bind(&mut self, node: Ref<'n>) {
        if let Some((name, value)) = binding(node).filter(|(name, _)| is_name(name)) {
            self.shadowed.push((name.text, self.values.insert(name.text, value)));
        }
    }

    /// Where `node` defines a test, a group or a helper: what it is, and the flow inside it.
    pub fn definition(
        &mut self,
        node: Ref<'n>,
        annotations: &[Ref<'n>],
        flow: &Flow<'n>,
    ) -> Option<(Definition<'n>, Flow<'n>)> {
        let is_outside = flow.unit == 0;
        let name = node.text_of("name");
        let mut marks = Vec::new();
        let mut tables = Vec::new();
        let definition = match node.kind {
            "call" | "call_expression"
                if self.language.is_ecmascript() || self.language == Language::Ruby =>
            {
                let links = chain(node);
                let definition = self.declared(node, &links, flow)?;
                marks = marks::of_links(&links, &Excerpt::first_line(node));
                let each = links.iter().filter(|link| among(link.name, "each for"));
                tables.extend(each.filter_map(|link| link.arguments().first()));
                definition
            }
            _ if !is_outside => return None,
            "class_definition" | "class" | "module" | "mod_item" if node.get("body").is_some() => {
                let is_found = name.starts_with("Test") || node.text_of("superclasses").len() > "(object)".len()
// A mixin, whose tests run in the classes that name it.
|| self.bodies[0].0.named().any(|other| other.text_of("superclasses").contains(name));
                // pytest passes over a class that has a constructor.
                let is_constructed = node.get("superclasses").is_none()
                    && node.get("body")?.named().any(|item| item.text_of("name") == "__init__");
                if self.language == Language::Python && (!is_found || is_constructed) {
                    marks.push(Mark { kind: MarkKind::Hidden, at: Excerpt::first_line(node) });
                }
                Definition::Group(name.to_owned(), node.get("body")?)
            }
            "mod_item" if has_any(name, "common util support helper fixture macro mock") => return None,
            "mod_item" => Definition::Unit(Role::Test, name.to_owned(), node),
            "macro_invocation" if has_any(node.text, "test case assert check") => {
                let first = node.children.last()?.named().next().map_or("", |first| first.text);
                Definition::Unit(Role::Test, format!("{}! {first:.40}", node.text_of("macro")), node)
            }
            "macro_definition" => Definition::Unit(Role::Helper, name.to_owned(), node),
            _ if is_function(node) => {
                let role = self.role(node, annotations);
                Definition::Unit(role, name.to_owned(), node.get("body").unwrap_or(node))
            }
            _ => {
                let (name, value) = binding(node).filter(|(name, _)| is_name(name))?;
                self.bind(node);
                Definition::Unit(Role::Helper, name.text.to_owned(), value)
            }
        };
        let mut inner = flow.clone();
        inner.marks.extend(marks);
        for &annotation in annotations {
            inner.marks.extend(marks::of_annotation(annotation));
            if annotation.kind == "decorator" {
                let Some(link) = annotation.named().next().and_then(|call| chain(call).pop()) else {
                    continue;
                };
                if among(link.name, "parametrize expand fixture") {
                    tables.extend(
                        link.arguments().iter().skip(usize::from(link.name == "parametrize")).take(1),
                    );
                }
            } else if among(attribute_name(annotation), "case test_case") {
                inner.rows.push(annotation);
            }
        }
        for table in tables {
            inner.rows.extend(self.rows(table, 0));
        }
        Some((definition, inner))
    }

    fn role(&self, function: Ref<'n>, annotations: &[Ref<'n>]) -> Role {
        let name = function.text_of("name");
        let is_annotated = |word| annotations.iter().any(|annotation| annotation.text.contains(word));
        let is_test = match self.language {
            Language::Rust => annotations.iter().any(|annotation| is_test_attribute(annotation)),
            Language::Go => ["Test", "Fuzz", "Example"].iter().any(|start| {
                name.strip_prefix(start).is_some_and(|rest| !rest.starts_with(char::is_lowercase))
            }),
            Language::Python => name.starts_with("test") && !is_annotated("fixture"),
            Language::Ruby => name.starts_with("test_"),
            _ => false,
        };
        let hooks = "TestMain setUp setUpClass setUpModule setup setup_method setup_class tearDown teardown";
        match is_test {
            _ if among(name, hooks) || is_annotated("autouse=True") => Role::Hook,
            true => Role::Test,
            false => Role::Helper,
        }
    }

    /// A test, group or hook that a call declares, as in Jest and RSpec.
    fn declared(&self, node: Ref<'n>, links: &[Link<'n>], flow: &Flow<'n>) -> Option<Definition<'n>> {
        let last = links.last()?;
        let skipped = usize::from(
            links.len() > 1 && (among(links[0].name, "RSpec Deno") || links[1].name == "describe"),
        );
        let is_subtest = links.len() == 2 && links[0].name == "t" && last.name == "test";
        let (word, body) = (links[skipped + usize::from(is_subtest)].name, last.callback());
        let title =
            last.arguments().first().filter(|first| body.is_none_or(|body| body.start != first.start));
        let name = title.map(|title| {
            string_content(title).unwrap_or_else(|| title.text.replace(char::is_whitespace, ""))
        });
        let code = body.map(|body| body.get("body").unwrap_or(body));
        let groups = "describe context suite feature shared_examples shared_examples_for shared_context \
            xdescribe fdescribe xcontext fcontext";
        let tests = "it test specify example scenario its xit fit xtest xspecify xexample xscenario fspecify \
            it_behaves_like include_examples";
        let hooks = "before after around beforeEach afterEach beforeAll afterAll setup teardown";
        let is_outside = self.units[flow.unit].role != Role::Test;
        if among(word, groups) {
            Some(Definition::Group(name.unwrap_or_default(), code?))
        } else if among(word, hooks) || among(last.name, hooks) && word == "test" {
            Some(Definition::Unit(Role::Hook, last.name.to_owned(), code?))
        } else if among(word, "let let! subject subject!") && flow.unit == 0 {
            let name = name.map_or("subject".into(), |name| name.trim_start_matches(':').to_owned());
            Some(Definition::Unit(Role::Helper, name, code?))
        } else if among(word, tests) && (code.is_some() || is_outside && name.is_some())
            || among(word, "skip pending focus") && code.is_some()
        {
            Some(Definition::Unit(Role::Test, name.unwrap_or_default(), code.unwrap_or(node)))
        } else {
            None
        }
    }

    /// Starts a unit or a group, and gives the code to walk for it.
    pub fn open(&mut self, node: Ref<'n>, definition: Definition<'n>, flow: &mut Flow<'n>) -> Ref<'n> {
        self.apart.insert(node);
        let (role, name, body) = match definition {
            Definition::Unit(role, name, body) => (role, name, body),
            Definition::Group(name, body) => {
                flow.group = format!("{} {name}", flow.group).trim().to_owned();
                flow.marks.extend(self.shared_marks(body));
                return body;
            }
        };
        let mut unit = Unit { role, name, line: node.line, group: flow.group.clone(), ..Unit::default() };
        if role == Role::Test {
            unit.marks.clone_from(&flow.marks);
            let owner = flow.group.split(' ').next().unwrap_or_default();
            let unbinds = |(name, _): &&(&str, Ref)| {
                [owner, &unit.name].contains(name) || name.split_once('.') == Some((owner, &unit.name))
            };
            let later = self.unbound.iter().filter(|(_, at)| at.start > node.start).find(unbinds);
            unit.marks.extend(later.map(|(_, at)| Mark { kind: MarkKind::Hidden, at: Excerpt::of(at) }));
            if flow.dead.is_some() {
                unit.marks.push(Mark { kind: MarkKind::Hidden, at: Excerpt::first_line(node) });
            }
            unit.marks.extend(
                flow.guards.last().map(|guard| Mark { kind: MarkKind::SkipIf, at: Excerpt::of(guard) }),
            );
        }
        self.units.push(unit);
        self.bodies.push((body, Vec::new()));
        let (unit, rows) = (self.units.len() - 1, std::mem::take(&mut flow.rows));
        self.add_rows(unit, &rows);
        *flow = Flow {
            unit,
            group: std::mem::take(&mut flow.group),
            marks: std::mem::take(&mut flow.marks),
            ..Flow::default()
        };
        body
    }

    /// The marks that a module or class gives to all its tests.
    pub fn shared_marks(&self, body: Ref<'n>) -> Vec<Mark> {
        let mut marks = Vec::new();
        for item in body.named() {
            match binding(item) {
                Some((name, value)) if name.text == "pytestmark" => {
                    let each = if is_collection(value) { value.named().collect() } else { vec![value] };
                    marks.extend(
                        each.into_iter().flat_map(|mark| marks::of_links(&chain(mark), &Excerpt::of(item))),
                    );
                }
                Some((name, value)) if name.text.ends_with("__test__") && truth(value) == Some(false) => {
                    marks.push(Mark { kind: MarkKind::Hidden, at: Excerpt::of(item) });
                }
                _ if item.kind == "inner_attribute_item" && item.text != "#![cfg(test)]" => {
                    marks.extend(marks::of_annotation(item));
                }
                _ => {}
            }
        }
        marks
    }

    /// The rows of the table that an expression is, names or wraps.
    pub fn rows(&mut self, node: Ref<'n>, depth: usize) -> Vec<Ref<'n>> {
        let node = bare(node);
        if depth > 6 {
            Vec::new()
        } else if is_collection(node) {
            self.apart.insert(node);
            let spread =
                |row: Ref<'n>| has_any(row.kind, "spread splat").then(|| row.named().next()).flatten();
            node.named()
                .flat_map(|row| spread(row).map_or(vec![row], |inner| self.rows(inner, depth + 3)))
                .collect()
        } else if is_name(node) {
            self.values.get(node.text).copied().map(|value| self.rows(value, depth + 2)).unwrap_or_default()
        } else {
            node.named()
                .map(|child| self.rows(child, depth + 1))
                .find(|rows| !rows.is_empty())
                .unwrap_or_default()
        }
    }

    pub fn add_rows(&mut self, unit: usize, rows: &[Ref<'n>]) {
        self.rows_read += rows.len();
        if self.rows_read <= MAX_ROWS {
            self.units[unit].rows.extend(rows.iter().map(|row| Row {
                at: Excerpt::of(row),
                tokens: self.lexer.tokens(row),
                is_skipped: marks::is_skipped_row(row),
            }));
        }
    }

    /// `None` where the tables were too large.
    pub fn finish(mut self) -> Option<Vec<Unit>> {
        let mut units = std::mem::take(&mut self.units);
        for (unit, (body, ranges)) in units.iter_mut().zip(&self.bodies) {
            let mut statements = Vec::new();
            self.steps(body, body, &mut statements);
            let mut sorted = ranges.clone();
            sorted.sort_by_key(|range| range.start);
            for (check, range) in unit.checks.iter_mut().zip(ranges) {
                check.step =
                    statements.partition_point(|(node, _)| node.start <= range.start).saturating_sub(1);
            }
            for (node, mut step) in statements {
                let before = sorted.partition_point(|range| range.start < node.end());
                step.is_check = before.checked_sub(1).is_some_and(|last| sorted[last].end > node.start);
                unit.steps.push(step);
            }
            unit.collect_words();
        }
        (self.rows_read <= MAX_ROWS).then_some(units)
    }

    fn steps(&self, node: Ref<'n>, body: Ref<'n>, steps: &mut Vec<(Ref<'n>, Step)>) {
        let is_import = has_any(node.kind, "import use_declaration");
        if is_block(node) {
            return node.named().for_each(|child| self.steps(child, body, steps));
        } else if is_import || node.kind == "expression_statement" && string_content(bare(node)).is_some() {
            return;
        }
        let (mut blocks, mut tokens) = (Vec::new(), Vec::new());
        let mut leave_out = |part: Ref<'n>| {
            blocks.extend(is_block(part).then_some(part));
            let is_own = std::ptr::eq(part, body) && !is_collection(part);
            is_block(part) || !is_own && self.apart.contains(&std::ptr::from_ref(part))
        };
        self.lexer.push(node, &mut leave_out, &mut tokens);
        if !tokens.is_empty() {
            let left = binding(node).map(|(left, _)| self.lexer.tokens(left)).unwrap_or_default();
            let binds = left.into_iter().filter(|token| token.is_name()).collect();
            let at = if blocks.is_empty() { Excerpt::of(node) } else { Excerpt::first_line(node) };
            steps.push((node, Step { at, tokens, is_check: false, binds }));
        }
        blocks.into_iter().for_each(|block| self.steps(block, body, steps));
    }
}

/// The items of a Rust file that are not part of the program, each after its attributes.
pub fn test_items<'n>(block: Ref<'n>, items: &mut Vec<Ref<'n>>) {
    for item in block.children.split_inclusive(|child| child.kind != "attribute_item") {
        if item.iter().any(is_for_tests)
            || item.iter().any(|part| part.kind == "mod_item" && part.find(&is_test_attribute).is_some())
        {
            items.extend(item);
        }
    }
}
