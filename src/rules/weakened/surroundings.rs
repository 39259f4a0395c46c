//! What a change did outside the tests' bodies: it can replace what old tests call, or keep them from counting.

use std::collections::HashSet;

use super::finding::Comparison;
use super::paths::{Language, among, is_test, name};
use super::read::shapes::{Ref, bare, binding, chain, has_any, is_call, is_closure, is_function};
use super::tokens::{Lexer, Token, Words, hash, is_name, string_content};
use super::unit::Excerpt;

/// One version of a test file.
#[derive(Default)]
pub struct Surroundings {
    /// Every name and string.
    words: Words,
    /// The names that stand by themselves, those that the file gives a value, and those that it imports.
    used: Words,
    bound: Words,
    imported: Words,
    stand_ins: Vec<StandIn>,
    /// The call with which the file runs its own tests.
    main: Option<Excerpt>,
    calls_a_runner: bool,
    /// A `TestMain` that succeeds whatever the tests do.
    deaf_main: Option<Excerpt>,
}

/// A definition or a mock, which may take the place of what a name stood for.
struct StandIn {
    name: Token,
    is_mock: bool,
    /// The class, group or test that it is confined to.
    within: Option<Token>,
    key: u64,
    at: Excerpt,
}

pub struct Change<'a> {
    pub path: &'a str,
    /// A command starts the file itself.
    pub is_program: bool,
    pub old: Surroundings,
    pub new: Surroundings,
}

pub fn compare(changes: &[Change], out: &mut Comparison) {
    let known: HashSet<u64> =
        changes.iter().flat_map(|change| &change.old.stand_ins).map(|it| it.key).collect();
    for Change { path, is_program, old, new } in changes {
        let own: HashSet<u64> = old.stand_ins.iter().map(|it| it.key).collect();
        // Its fixtures reach tests in files that did not change.
        let is_shared = name(path) == "conftest.py";
        let replaces = |it: &&StandIn| match it.is_mock {
            true if is_shared => !known.contains(&it.key),
            true => {
                !own.contains(&it.key)
                    && it.within.iter().chain([&it.name]).all(|word| old.words.contains(word))
            }
            false => {
                let is_foreign = old.imported.contains(&it.name) || !old.bound.contains(&it.name);
                is_foreign && old.used.contains(&it.name) && !known.contains(&it.key)
            }
        };
        if let Some(StandIn { at, .. }) = new.stand_ins.iter().find(replaces) {
            let message = format!("{} may replace what existing tests call", at.quote);
            out.change(path, at.line, "test-changed", message);
        }
        if let Some(at) =
            old.main.as_ref().filter(|_| *is_program && !new.calls_a_runner && !new.words.is_empty())
        {
            out.weakened(path, at.line, "tests-deselected", format!("{} is no longer run", at.quote));
        }
        if let Some(at) = new.deaf_main.as_ref().filter(|_| old.deaf_main.is_none()) {
            let message = "`TestMain` now succeeds whatever the tests do".to_owned();
            out.weakened(path, at.line, "failure-ignored", message);
        }
    }
}

impl Surroundings {
    pub fn read(path: &str, root: Ref, language: Language, lexer: &Lexer) -> Self {
        let mut reader = Reader { lexer, found: Self::default() };
        let modules =
            root.named().filter(|item| item.kind == "mod_item" && item.text_of("name").contains("test"));
        let mut scopes: Vec<Ref> = modules.filter_map(|module| module.get("body")).collect();
        if language != Language::Rust || is_test(path) {
            scopes = vec![root];
        }
        for scope in scopes {
            reader.names(scope, false);
            scope.named().for_each(|item| reader.definition(item));
            reader.mocks(scope, None);
        }
        // Go does not let a package define a name twice.
        if language == Language::Go {
            reader.found.stand_ins.clear();
        }
        reader.found
    }
}

struct Reader<'l> {
    lexer: &'l Lexer,
    found: Surroundings,
}

impl Reader<'_> {
    fn names(&mut self, node: Ref, in_import: bool) {
        let (found, in_import) = (&mut self.found, in_import || is_import(node));
        if let Some(content) = string_content(node) {
            found.words.insert(Token::literal(&content));
        } else if is_name(node) || node.kind == "word" {
            let name = self.lexer.name(node.text.trim_start_matches(':'));
            found.words.insert(name);
            if in_import {
                found.imported.insert(name);
            } else if among(node.kind, "identifier constant word")
                && !among(node.field, "attribute name method")
            {
                found.used.insert(name);
            }
        } else if node.kind == "call" {
            let callee = node.text_of("function");
            found.calls_a_runner |= callee.ends_with("main") || callee.contains("Runner");
            if among(callee, "unittest.main pytest.main") {
                found.main = Some(Excerpt::of(node));
            }
        }
        let is_declaration = among(node.field, "parameters parameter pattern alias");
        let left = binding(node).map(|(left, _)| left).filter(|left| !is_member(left));
        let looped = node.get("left").filter(|_| node.kind.starts_with("for_"));
        let defined =
            node.get("name").filter(|_| is_function(node) || has_any(node.kind, "class declarator"));
        for part in [is_declaration.then_some(node), left, looped, defined].into_iter().flatten() {
            found.bound.extend(self.lexer.tokens(part));
            found.bound.insert(self.lexer.name(part.text));
        }
        node.named().for_each(|child| self.names(child, in_import));
    }

    /// A statement at the top of the file.
    fn definition(&mut self, item: Ref) {
        let item = item.get("definition").unwrap_or(item);
        if is_import(item) {
            return self.aliases(item);
        }
        let is_defined = is_function(item) || item.kind.starts_with("class");
        let name = binding(item).map(|(left, _)| left).or(item.get("name").filter(|_| is_defined));
        if let Some(name) = name.filter(|name| name.children.is_empty()) {
            self.add(item, self.lexer.name(name.text), false, None);
        }
        if item.text_of("name") == "TestMain" && is_deaf(item) {
            self.found.deaf_main = Some(Excerpt::first_line(item));
        }
    }

    /// An import from another module follows code that moved, but one under another name is other code.
    fn aliases(&mut self, node: Ref) {
        let Some((original, alias)) = node.get("name").or(node.get("path")).zip(node.get("alias")) else {
            return node.named().for_each(|child| self.aliases(child));
        };
        let original = self.lexer.name(original.text.rsplit(['.', ':']).next().unwrap_or_default());
        let name = self.lexer.name(alias.text);
        if original != name {
            let (key, at) = (hash((original, name)), Excerpt::of(node));
            self.found.stand_ins.push(StandIn { name, is_mock: false, within: None, key, at });
        }
    }

    /// Walks all that runs for a test without being in it.
    fn mocks(&mut self, node: Ref, mut within: Option<Token>) {
        const HOOKS: &str = "setUp setUpClass setUpModule setup setup_method setup_class setup_function \
            setup_module pytest_configure pytest_sessionstart pytest_runtest_setup \
            before around beforeEach beforeAll";
        let title = node.text_of("name");
        if let Some(inner) = node.get("definition") {
            let decorators = || node.named().filter(|part| part.kind == "decorator");
            decorators().for_each(|it| self.mocks(it, Some(self.lexer.name(inner.text_of("name")))));
            let is_automatic = decorators().any(|it| it.text.contains("autouse=True"));
            return self.mocks(inner.get("body").filter(|_| is_automatic).unwrap_or(inner), within);
        } else if is_closure(node) || is_function(node) && !among(title, HOOKS) {
            return;
        } else if node.kind.starts_with("class") && !title.is_empty() {
            within = Some(self.lexer.name(title));
        } else if let Some(name) = self.replaced(node) {
            return self.add(node, name, true, within);
        } else if is_call(node) {
            let links = chain(node);
            let last = &links[links.len() - 1];
            if let Some(body) = last.callback() {
                if links.iter().any(|link| among(link.name, "describe context suite")) {
                    let title = last.arguments().first().and_then(|title| self.lexer.tokens(title).pop());
                    within = title.or(within);
                } else if !among(last.name, HOOKS) {
                    return;
                }
                return body.named().for_each(|child| self.mocks(child, within));
            }
        }
        node.named().for_each(|child| self.mocks(child, within));
    }

    /// The name or module for which this call or assignment puts in something else.
    fn replaced(&self, node: Ref) -> Option<Token> {
        let last_name = |text: &str| self.lexer.name(text.rsplit(['.', ':']).next().unwrap_or_default());
        if let Some((left, _)) = binding(node) {
            if left.text.starts_with("sys.modules[") {
                return string_content(left.named().next_back()?).map(|module| last_name(&module));
            }
            let owner = chain(left)[0].name;
            let is_imported =
                self.found.imported.contains(&self.lexer.name(owner)) && !among(owner, "os sys process");
            let is_global = among(owner, "global globalThis window");
            return (is_member(left) && (is_imported || is_global)).then(|| last_name(left.text));
        }
        let call = chain(node).pop().filter(|_| is_call(node))?;
        let text = |argument: &Ref| {
            string_content(argument).or((argument.kind == "simple_symbol").then(|| argument.text.to_owned()))
        };
        let target = call.arguments().iter().find_map(text)?;
        if among(call.name, "mock doMock unstable_mockModule module") {
            return Some(Token::literal(&target));
        }
        let verbs = "setattr patch object spyOn stub stubs stubGlobal replaceProperty method receive";
        among(call.name, verbs).then(|| last_name(&target))
    }

    fn add(&mut self, node: Ref, name: Token, is_mock: bool, within: Option<Token>) {
        let (key, at) = (hash(self.lexer.tokens(node)), Excerpt::first_line(node));
        self.found.stand_ins.push(StandIn { name, is_mock, within, key, at });
    }
}

fn is_import(node: Ref) -> bool {
    let is_required = |value: Ref| {
        among(chain(value)[0].name, "require import") || value.text.starts_with("pytest.importorskip")
    };
    among(node.kind, "import_statement import_from_statement import_declaration use_declaration")
        || binding(node).is_some_and(|(left, value)| !is_member(left) && is_required(value))
}

fn is_member(node: Ref) -> bool {
    among(node.kind, "attribute member_expression")
}

/// Go passes the result of `m.Run` on by itself, unless the function exits first or never runs the tests.
fn is_deaf(main: Ref) -> bool {
    let runner =
        main.get("parameters").and_then(|list| list.named().next()).map_or("", |it| it.text_of("name"));
    let Some(body) = main.get("body") else { return false };
    let list = body.named().find(|part| part.kind == "statement_list").unwrap_or(body);
    let is_passed_on = body.text.contains("!= 0") || body.text.contains("> 0");
    body.find(&|part| part.text == runner).is_none()
        || list.named().any(|part| bare(part).text == "os.Exit(0)") && !is_passed_on
}
