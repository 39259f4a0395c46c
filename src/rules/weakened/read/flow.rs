//! Follows the flow of control through a test, to tell the checks that can fail from those that cannot.

use super::claims::{self, Claim};
use super::marks;
use super::shapes::{
    Link, Ref, bare, chain, has_any, is_assertive, is_block, is_call, is_closure, is_constant, is_function,
    option, truth,
};
use super::walk::{Flow, Reader};
use crate::rules::weakened::paths::{Language, among};
use crate::rules::weakened::tokens::{Token, hash, is_collection, is_name};
use crate::rules::weakened::unit::{Check, Dead, Excerpt, Form, Mark, MarkKind, Rank, Role};

impl<'n> Flow<'n> {
    fn dead(&self, cause: Dead) -> Self {
        Self { dead: self.dead.or(Some(cause)), ..self.clone() }
    }

    fn guarded(&self, condition: Ref<'n>) -> Self {
        let mut flow = self.clone();
        flow.guards.push(condition);
        flow
    }
}

/// An `if`, or Ruby's `unless`: the branch for a true condition, and the one for a false one.
struct Branches<'n> {
    condition: Ref<'n>,
    on_true: Option<Ref<'n>>,
    on_false: Option<Ref<'n>>,
}

fn branches(node: Ref<'_>) -> Option<Branches<'_>> {
    let is_unless = matches!(node.kind, "unless" | "unless_modifier");
    let is_if = matches!(
        node.kind,
        "if_statement" | "if_expression" | "if" | "if_modifier" | "elif_clause" | "elsif"
    );
    let condition = node.get("condition").filter(|_| is_if || is_unless)?;
    let (first, second) = (node.get("consequence").or(node.get("body")), node.get("alternative"));
    let (on_true, on_false) = if is_unless { (second, first) } else { (first, second) };
    Some(Branches { condition, on_true, on_false })
}

/// The statements of a branch, which may be one bare statement.
fn statements(node: Ref<'_>) -> Vec<Ref<'_>> {
    match is_block(node) || node.kind == "else_clause" {
        true => node.named().flat_map(statements).collect(),
        false => vec![node],
    }
}

impl<'n> Reader<'n> {
    pub fn sequence(&mut self, items: impl Iterator<Item = Ref<'n>>, flow: &Flow<'n>) {
        let (mut flow, mut annotations) = (flow.clone(), Vec::new());
        for item in items {
            if matches!(item.kind, "attribute_item" | "decorator") {
                annotations.push(item);
                continue;
            }
            self.statement(item, &std::mem::take(&mut annotations), &flow);
            if self.leaves(item) {
                flow = flow.dead(Dead::AfterReturn);
            } else if let Some(Branches { condition, on_true, on_false }) = branches(bare(item)) {
                for (branch, when) in [(on_true, true), (on_false, false)] {
                    let Some(branch) = branch.filter(|branch| !self.may_check(branch)) else { continue };
                    if statements(branch).last().is_some_and(|last| self.leaves(last)) {
                        flow = match truth(condition) {
                            Some(holds) if holds == when => flow.dead(Dead::AfterReturn),
                            Some(_) => flow,
                            None => flow.guarded(condition),
                        };
                    }
                }
            }
        }
    }

    fn statement(&mut self, node: Ref<'n>, annotations: &[Ref<'n>], flow: &Flow<'n>) {
        let inner = bare(node);
        if self.define(inner, annotations, flow) {
            return;
        }
        let links = chain(inner);
        let last = &links[links.len() - 1];
        let count = self.units[flow.unit].checks.len();
        if inner.kind == "identifier" {
            self.mark(inner, &links, flow);
        } else if inner.kind == "member_expression" {
            // Chai's assertions can be properties.
            self.add(inner, claims::of_call(&links, self.language), flow);
        }
        let is_promise = links.iter().any(|link| among(link.name, "rejects resolves"));
        let is_dropped = is_promise && self.language.is_ecmascript() && !node.text.starts_with("await");
        match is_dropped {
            true => self.walk(node, &flow.dead(Dead::FailureIgnored)),
            false => self.walk(node, flow),
        }
        let takes_t =
            self.language == Language::Go && last.arguments().first().is_some_and(|first| first.text == "t");
        let is_own = links.len() == 1 || among(links[0].name, "self this");
        let is_helper = takes_t
            || is_own && self.checkers.contains(last.name)
            || is_assertive(last.name) && (is_own || last.name.contains("ssert"))
            || among(last.name, "check_call execSync execFileSync")
            || last.arguments().iter().any(|argument| argument.text == "check=True");
        if is_call(inner) && is_helper && count == self.units[flow.unit].checks.len() {
            let (subject, verb) = (last.arguments().to_vec(), last.name.to_owned());
            self.add(inner, vec![Claim { subject, verb, form: Form::Helper, ..Claim::default() }], flow);
        }
    }

    fn define(&mut self, node: Ref<'n>, annotations: &[Ref<'n>], flow: &Flow<'n>) -> bool {
        let Some((definition, mut inner)) = self.definition(node, annotations, flow) else { return false };
        let (body, scope) = (self.open(node, definition, &mut inner), self.shadowed.len());
        if let Some(&panics) = annotations.iter().find(|annotation| annotation.text.contains("should_panic"))
        {
            let rank = if panics.text.contains('"') { Rank::Partial } else { Rank::Truthy };
            self.add(
                panics,
                vec![Claim { expected: vec![panics], rank, form: Form::Raises, ..Claim::default() }],
                &inner,
            );
        }
        match body {
            _ if is_closure(body) || std::ptr::eq(body, node) => self.parts(body, &inner),
            _ => self.walk(body, &inner),
        }
        for (name, value) in self.shadowed.split_off(scope).into_iter().rev() {
            match value {
                Some(value) => self.values.insert(name, value),
                None => self.values.remove(name),
            };
        }
        true
    }

    fn walk(&mut self, node: Ref<'n>, flow: &Flow<'n>) {
        if node.children.is_empty() {
            return;
        } else if let Some(branches) = branches(node) {
            return self.branch(node, &branches, flow);
        }
        match node.kind {
            "assert_statement" => {
                let claims = node.named().next().map(|condition| claims::of_condition(condition, true));
                self.add(node, claims.unwrap_or_default(), flow);
            }
            "try_statement" | "begin" | "body_statement" | "rescue_modifier" => self.attempt(node, flow),
            "with_statement" if node.named().next().is_some_and(|with| is_suppressing(with.text)) => {
                self.parts(node, &flow.dead(Dead::FailureIgnored));
            }
            // What must raise is no check itself, and any assertion after it is never reached.
            "with_statement" if node.named().next().is_some_and(|with| with.text.contains("aises(")) => {
                for part in node.named() {
                    self.walk(
                        part,
                        &if is_block(part) { flow.dead(Dead::FailureIgnored) } else { flow.clone() },
                    );
                }
            }
            "for_statement" | "for_in_statement" | "for_expression" | "for" | "while_statement" => {
                let header = node.named().find(|part| part.kind == "range_clause").unwrap_or(node);
                let over = ["right", "value", "condition"].iter().find_map(|field| header.get(field));
                self.repeat(node, over, flow);
            }
            "token_tree" => self.macro_body(node, flow),
            "decorated_definition" => self.sequence(node.named(), flow),
            _ if is_block(node) => self.sequence(node.named(), flow),
            _ if is_call(node) => self.call(node, flow),
            _ if self.fails(node, flow) => self.add(node, vec![failure(node)], flow),
            _ if is_function(node) || is_closure(node) => {
                let name = node.text_of("name");
                let body = self.bodies[flow.unit].0;
                let is_unused =
                    !name.is_empty() && is_function(node) && node.kind != "method_definition" && {
                        let before = &body.text[..node.start.saturating_sub(body.start).min(body.text.len())];
                        let is_decorated =
                            before.trim_end().lines().next_back().is_some_and(|line| has_any(line, "@ )"));
                        !is_decorated
                            && !node.text.contains("self")
                            && body.text.matches(name).nth(1).is_none()
                    };
                let inner = if is_unused { flow.dead(Dead::NeverRuns) } else { flow.clone() };
                self.parts(node, &Flow { is_nested: true, ..inner });
            }
            _ => {
                self.parts(node, flow);
                self.bind(node);
            }
        }
    }

    fn parts(&mut self, node: Ref<'n>, flow: &Flow<'n>) {
        node.named().for_each(|part| self.walk(part, flow));
    }

    fn call(&mut self, node: Ref<'n>, flow: &Flow<'n>) {
        if node.kind != "macro_invocation" && self.define(node, &[], flow) {
            return;
        }
        let links = chain(node);
        let last = &links[links.len() - 1];
        self.mark(node, &links, flow);
        let claims = claims::of_call(&links, self.language);
        if !claims.is_empty() {
            self.add(node, claims, flow);
            let callbacks = links.iter().filter_map(Link::callback);
            return callbacks.for_each(|code| self.walk(code, &Flow { is_nested: true, ..flow.clone() }));
        } else if self.fails(node, flow) {
            return self.add(node, vec![failure(node)], flow);
        }
        let is_loop = among(last.name, "forEach each each_pair each_with_index for_each map");
        let swallows = last.name == "catch" && last.callback().is_some_and(|code| !self.may_check(code));
        if is_loop && links.len() > 1 && last.callback().is_some() {
            self.repeat(node, Some(links[links.len() - 2].node), flow);
        } else if swallows || last.name == "catch_unwind" {
            self.parts(node, &flow.dead(Dead::FailureIgnored));
        } else {
            self.parts(node, flow);
        }
    }

    fn mark(&mut self, node: Ref<'n>, links: &[Link<'n>], flow: &Flow<'n>) {
        if let Some(kind) = marks::of_call(links, self.language).filter(|_| flow.dead.is_none()) {
            let kind =
                if kind == MarkKind::Skip && !flow.guards.is_empty() { MarkKind::SkipIf } else { kind };
            self.units[flow.unit].marks.push(Mark { kind, at: Excerpt::of(node) });
        }
    }

    fn branch(&mut self, node: Ref<'n>, branches: &Branches<'n>, flow: &Flow<'n>) {
        let &Branches { condition, on_true, on_false } = branches;
        node.get("initializer").into_iter().chain([condition]).for_each(|part| self.walk(part, flow));
        let both_check =
            [on_true, on_false].iter().all(|branch| branch.is_some_and(|code| self.may_check(code)));
        // Python lists each `elif` and the `else` side by side.
        let further = node.children.iter().filter(|part| part.field == "alternative").skip(1);
        let all =
            [(on_true, true), (on_false, false)].into_iter().chain(further.map(|part| (Some(part), false)));
        for (branch, when) in all {
            let Some(branch) = branch else { continue };
            let (failures, rest): (Vec<Ref>, Vec<Ref>) =
                statements(branch).into_iter().partition(|statement| self.fails(bare(statement), flow));
            if !failures.is_empty() {
                self.add(node, claims::of_condition(condition, !when), flow);
            }
            let inner = match truth(condition) {
                Some(holds) if holds != when => flow.dead(Dead::NeverRuns),
                None if !both_check && !condition.text.contains("__name__") => flow.guarded(condition),
                _ => flow.clone(),
            };
            self.sequence(rest.into_iter(), &inner);
        }
    }

    fn attempt(&mut self, node: Ref<'n>, flow: &Flow<'n>) {
        let is_handler =
            |part: &Ref| among(part.kind, "except_clause catch_clause rescue") || part.field == "handler";
        let swallows = node.named().filter(is_handler).any(|handler| {
            let caught =
                handler.named().next().filter(|first| handler.kind != "catch_clause" && !is_block(first));
            let is_broad = |caught: Ref| {
                let mut names = caught.text.split(|c: char| !c.is_alphanumeric());
                names.any(|name| {
                    has_any(name, "Assertion Expectation")
                        || among(name, "Exception BaseException StandardError")
                })
            };
            let catches_failures = node.kind == "rescue_modifier"
                || caught.is_none_or(|caught| caught.kind == "exception_variable" || is_broad(caught));
            catches_failures && !self.may_check(handler)
        });
        let (after, tried): (Vec<Ref>, Vec<Ref>) = node
            .named()
            .partition(|part| is_handler(part) || among(part.kind, "finally_clause ensure else_clause"));
        self.sequence(
            tried.into_iter(),
            &if swallows { flow.dead(Dead::FailureIgnored) } else { flow.clone() },
        );
        after.into_iter().for_each(|part| self.walk(part, flow));
    }

    fn repeat(&mut self, node: Ref<'n>, over: Option<Ref<'n>>, flow: &Flow<'n>) {
        let mut inner = flow.clone();
        let Some(over) = over.filter(|_| self.may_check(node)) else { return self.parts(node, flow) };
        let rows = if over.field == "condition" { Vec::new() } else { self.rows(over, 0) };
        let is_cut = |part: Ref| {
            matches!(part.kind, "slice" | "slice_expression")
                || part.kind == "index_expression" && part.text.contains("..")
                || is_name(part)
                    && !part.field.is_empty()
                    && among(part.text, "slice take skip first filter drop select reject")
        };
        if truth(over) == Some(false) {
            inner = inner.dead(Dead::NeverRuns);
        } else if !is_collection(bare(over)) && over.find(&|part| is_cut(part)).is_some() {
            inner = inner.guarded(over);
        }
        inner.rows.extend(&rows);
        let count = self.units[flow.unit].checks.len();
        self.parts(node, &inner);
        if self.units[flow.unit].checks.len() > count {
            self.add_rows(flow.unit, &rows);
        }
    }

    /// Inside a Rust macro only tokens are known.
    fn macro_body(&mut self, node: Ref<'n>, flow: &Flow<'n>) {
        let named: Vec<Ref> = node.named().collect();
        for (at, &part) in named.iter().enumerate() {
            match at.checked_sub(1).map(|before| named[before]) {
                Some(name) if part.kind == "token_tree" && is_name(name) && is_assertive(name.text) => {
                    let rank = if is_constant(part) { Rank::Empty } else { Rank::Exact };
                    let claim =
                        Claim { subject: vec![part], verb: name.text.into(), rank, ..Claim::default() };
                    self.add(part, vec![claim], flow);
                }
                _ => self.walk(part, flow),
            }
        }
    }

    fn leaves(&self, statement: Ref<'n>) -> bool {
        let node = bare(statement);
        let is_jump =
            node.kind.split('_').next().is_some_and(|word| among(word, "return continue break next"));
        is_jump || is_call(node) && exit_code(&chain(node)).is_some_and(|code| among(code, " 0"))
    }

    /// Whether this statement fails the test outright.
    fn fails(&self, node: Ref<'n>, flow: &Flow<'n>) -> bool {
        let unit = &self.units[flow.unit];
        // Elsewhere, raising is what a stand-in for the code does.
        let raising_fails = node.text.contains("Assert")
            || !flow.is_nested
                && (unit.role != Role::Helper || is_assertive(&unit.name) || among(&unit.name, "main check"));
        if matches!(node.kind, "raise_statement" | "throw_statement") {
            return raising_fails && node.named().next().is_some() && !node.text.contains("Skip");
        } else if !is_call(node) {
            return node.kind == "assignment_expression" && node.text_of("left") == "process.exitCode";
        }
        let links = chain(node);
        let last = &links[links.len() - 1];
        match (self.language, last.name) {
            (Language::Go, "Error") => !last.arguments().is_empty() && among(links[0].name, "t b tb f tt"),
            (Language::Go, "Errorf" | "Fatal" | "Fatalf" | "Fail" | "FailNow") => links[0].name != "fmt",
            (Language::Rust, "panic" | "unreachable") => !flow.is_nested,
            (Language::Ruby, "raise" | "abort") => raising_fails,
            (_, "fail" | "flunk") => links.len() == 1 || among(links[0].name, "pytest self assert t expect"),
            _ => exit_code(&links).is_some_and(|code| !among(code, " 0")) && !flow.is_nested,
        }
    }

    /// A quick look, by words, for whether this code could fail a test.
    fn may_check(&self, code: Ref<'n>) -> bool {
        let signs =
            "assert expect refute should require. raise throw fail Fail Error Fatal panic reject done";
        let is_sign = |part: Ref| {
            let is_word = is_name(part) && part.field != "value" || !part.is_named;
            let is_type = part.text.ends_with("Error") && part.text != "Error" || part.kind == "constant";
            is_word && !is_type && (has_any(part.text, signs) || self.checkers.contains(part.text))
                || is_call(part) && exit_code(&chain(part)).is_some_and(|code| !among(code, " 0"))
                || self.language == Language::Go
                    && part.kind == "argument_list"
                    && part.text.starts_with("(t,")
        };
        code.find(&|part| is_sign(part)).is_some()
    }

    fn add(&mut self, node: Ref<'n>, claims: Vec<Claim<'n>>, flow: &Flow<'n>) {
        for claim in claims {
            let tokens = |nodes: &[Ref<'n>]| -> Vec<Token> {
                let is_message = |node: &&Ref| option(node).is_some_and(|(key, _)| key == "msg");
                nodes
                    .iter()
                    .filter(|node| !is_message(node))
                    .flat_map(|node| self.lexer.tokens(node))
                    .collect()
            };
            let (mut subject, expected) = (tokens(&claim.subject), tokens(&claim.expected));
            if claim.form == Form::Helper {
                subject.insert(0, self.lexer.name(&claim.verb));
            } else if claim.verb.ends_with("length") || claim.verb == "len" {
                subject.push(Token::name("length"));
            }
            let rank = match (&claim.subject[..], &claim.expected[..]) {
                ([one], [other]) if claim.form == Form::Value && subject == expected => {
                    // Two calls can differ, so a test may well compare them.
                    let is_twice = [one, other].iter().all(|side| side.find(&is_call).is_some());
                    if is_twice { Rank::Exists } else { Rank::Empty }
                }
                ([one], [other]) if claim.form == Form::Value && self.are_one_value(one, other) => {
                    Rank::Exists
                }
                _ => claim.rank,
            };
            let at = if branches(node).is_some() { Excerpt::first_line(node) } else { Excerpt::of(node) };
            let verb = if claim.form == Form::Helper { "" } else { &claim.verb };
            self.units[flow.unit].checks.push(Check {
                at,
                key: hash((&subject, &expected, verb)),
                subject,
                expected,
                rank: rank.min(claim.rank),
                form: claim.form,
                tolerance: claim.tolerance,
                dead: flow.dead,
                guards: flow.guards.iter().map(|guard| Excerpt::of(guard)).collect(),
                ..Check::default()
            });
            self.bodies[flow.unit].1.push(node.start..node.end());
        }
    }

    /// Whether one side was assigned from the other, or both from the same expression.
    fn are_one_value(&self, one: Ref<'n>, other: Ref<'n>) -> bool {
        let value = |side: Ref<'n>| {
            self.values.get(bare(side).text).filter(|value| !is_constant(value)).map(|value| value.text)
        };
        let (first, second) = (value(one), value(other));
        first == Some(other.text) || second == Some(one.text) || first.is_some() && first == second
    }
}

/// A failure that no condition of its own leads to, as in the last case of a `switch`.
fn failure(node: Ref<'_>) -> Claim<'_> {
    let code = chain(node).pop().filter(|link| link.name.ends_with("xit")).and_then(|link| link.arguments);
    Claim { subject: code.unwrap_or_default(), verb: "fail".into(), form: Form::Helper, ..Claim::default() }
}

fn exit_code<'n>(links: &[Link<'n>]) -> Option<&'n str> {
    let last = links.last()?;
    let is_exit = among(last.name, "exit _exit Exit") && among(links[0].name, "exit sys os process std");
    is_exit.then(|| last.arguments().first().map_or("", |code| code.text))
}

fn is_suppressing(with: &str) -> bool {
    with.contains("suppress(") && has_any(with, "Exception AssertionError")
}
