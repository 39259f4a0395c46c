//! What an assertion says, and how strictly, in any of the usual styles.

use super::shapes::{
    Link, Ref, bare, chain, has_any, is_call, is_constant, number, operation, option, truth,
};
use crate::rules::weakened::paths::{Language, among};
use crate::rules::weakened::tokens::string_content;
use crate::rules::weakened::unit::{Form, Rank};

#[derive(Default)]
pub struct Claim<'n> {
    pub subject: Vec<Ref<'n>>,
    pub expected: Vec<Ref<'n>>,
    /// The matcher or operator, in lower case.
    pub verb: String,
    pub rank: Rank,
    pub form: Form,
    pub tolerance: Option<f64>,
}

/// What must be so for a condition to come out as `wanted`.
pub fn of_condition(node: Ref<'_>, wanted: bool) -> Vec<Claim<'_>> {
    let node = bare(node);
    let claim =
        |rank, form| Claim { subject: vec![node], verb: wanted.to_string(), rank, form, ..Claim::default() };
    if let Some(holds) = truth(node) {
        return vec![claim(if holds == wanted { Rank::Empty } else { Rank::Exact }, Form::Value)];
    }
    match operation(node).as_ref().map(|(operator, operands)| (*operator, &operands[..])) {
        Some(("!" | "not", [inner])) => return of_condition(inner, !wanted),
        Some((operator @ ("&&" | "and" | "||" | "or"), [left, right])) => {
            let mut parts = of_condition(left, wanted);
            parts.extend(of_condition(right, wanted));
            if matches!(operator, "&&" | "and") == wanted {
                return parts;
            }
            // Either part will do, so the whole is no stricter than its weakest part.
            let weakest = parts.iter().map(|part| part.rank).min().unwrap_or_default();
            return vec![claim(weakest.min(Rank::Partial), Form::Value)];
        }
        Some((operator, [left, right])) => {
            if let Some(verb) = comparison(operator, wanted) {
                let (left, right) = if verb.ends_with("in") { (*right, *left) } else { (*left, *right) };
                return vec![matcher(verb, vec![left], vec![right])];
            }
        }
        _ => {}
    }
    let links = chain(node);
    let last = &links[links.len() - 1];
    let verb = plain(last.name);
    if is_call(node)
        && has_any(&verb, "equal contain include startswith endswith prefix suffix instance empty")
        || is_call(node) && among(&verb, "eq issome isnone isok iserr nil?")
    {
        let receiver = links.iter().rev().nth(1).filter(|_| last.arguments().len() < 2).map(|link| link.node);
        let mut sides = receiver.into_iter().chain(last.arguments().iter().copied());
        let verb = if wanted { verb } else { format!("not{verb}") };
        return vec![matcher(&verb, sides.next().into_iter().collect(), sides.collect())];
    }
    // Few values are false, so that pins the subject down.
    let is_strict = !wanted || node.kind == "macro_invocation";
    vec![if is_strict { claim(Rank::Exact, Form::IsTrue) } else { claim(Rank::Truthy, Form::Bare) }]
}

fn comparison(operator: &str, wanted: bool) -> Option<&'static str> {
    let (holds, fails) = match operator {
        "==" | "===" | "is" => ("equal", "notequal"),
        "!=" | "!==" | "is not" => ("notequal", "equal"),
        "in" => ("in", "notin"),
        "not in" => ("notin", "in"),
        "=~" => ("match", "notmatch"),
        "instanceof" => ("instance", "notinstance"),
        "<" => ("less", "greaterequal"),
        "<=" => ("lessequal", "greater"),
        ">" => ("greater", "lessequal"),
        ">=" => ("greaterequal", "less"),
        _ => return None,
    };
    Some(if wanted { holds } else { fails })
}

/// The claims of a call such as `expect(a).toBe(b)` or `assert_equal(a, b)`; none of any other call.
pub fn of_call<'n>(links: &[Link<'n>], language: Language) -> Vec<Claim<'n>> {
    of_expect(links).map(|claim| vec![claim]).or_else(|| of_assert(links, language)).unwrap_or_default()
}

fn of_expect<'n>(links: &[Link<'n>]) -> Option<Claim<'n>> {
    let start = links.iter().enumerate().position(|(at, link)| match link.name {
        "expect" | "expectTypeOf" | "Expect" | "assertThat" | "assert_that" | "soft" | "poll" => {
            let is_called = link.arguments.is_some() || link.block.is_some();
            is_called && (at == 0 || at == 1 && among(links[0].name, "expect chai t g"))
        }
        "is_expected" | "expect_any_instance_of" => at == 0,
        name => among(name, "should should_not") || name.starts_with("must_") || name.starts_with("wont_"),
    })?;
    let is_infix = !has_any(links[start].name, "xpect assert soft poll");
    let subject: Vec<Ref> = match is_infix {
        true => links[..start].last().map(|link| link.node).into_iter().collect(),
        false => links[start].arguments().first().copied().or(links[start].block).into_iter().collect(),
    };
    let rest = &links[if is_infix { start } else { start + 1 }..];
    let (mut verb, mut expected) = (String::new(), Vec::new());
    for link in rest {
        let name = plain(link.name);
        let Some(inner) =
            link.arguments().first().filter(|_| among(&name, "to notto tonot should shouldnot"))
        else {
            verb += &name.replace("wont", "not");
            expected.extend(link.arguments());
            continue;
        };
        // RSpec's matcher is an argument.
        verb += if name.contains("not") { "not" } else { "" };
        if let Some((operator, operands)) = operation(bare(inner)) {
            verb += comparison(operator, true).unwrap_or_default();
            expected.extend(operands.last());
            continue;
        }
        for link in chain(inner) {
            verb += &plain(link.name);
            expected.extend(link.arguments().iter().copied().chain(link.block));
        }
    }
    let is_uncalled =
        |last: &Link| last.arguments.is_none() && last.name.len() > 2 && last.name.starts_with("to");
    let is_idle = rest.last().is_none_or(is_uncalled);
    let claim = matcher(&verb, subject, expected);
    Some(if is_idle { Claim { rank: Rank::Empty, ..claim } } else { claim })
}

fn of_assert<'n>(links: &[Link<'n>], language: Language) -> Option<Vec<Claim<'n>>> {
    let (last, before) = links.split_last()?;
    let (name, owner) = (plain(last.name), before.last().map_or("", |link| link.name));
    let mut arguments = last.arguments.clone().or(last.block.map(|_| Vec::new()))?;
    let is_library = |link: &Link| link.arguments.is_none() && among(link.name, "assert require");
    let verb = match name.strip_prefix("refute") {
        Some(rest) => format!("not{rest}"),
        None if name.starts_with("assert") => name["assert".len()..].to_owned(),
        None if before.iter().any(is_library) && name != "resolve" => name,
        None if among(&name, "raises warns deprecatedcall") && among(owner, " pytest") => name,
        None if owner == "t" && language.is_ecmascript() && is_known(&name) => name,
        None => return None,
    };
    if language == Language::Go && arguments.first().is_some_and(|first| first.text == "t") {
        arguments.remove(0);
    }
    if among(&verb, " true ok false not notok") && last.node.kind != "macro_invocation" {
        return Some(of_condition(arguments.first()?, among(&verb, " true ok")));
    } else if has_any(&verb, "called awaited anycall hascalls") {
        return Some(vec![matcher(
            &verb,
            before.last().map(|link| link.node).into_iter().collect(),
            arguments,
        )]);
    } else if !is_known(&verb) || last.node.kind == "macro_invocation" {
        return Some(vec![Claim { subject: arguments, verb, form: Form::Helper, ..Claim::default() }]);
    } else if is_raising(&verb) && !language.is_ecmascript() && language != Language::Go {
        return Some(vec![matcher(&verb, last.block.into_iter().collect(), arguments)]);
    }
    let sides = match &*verb {
        verb if has_any(verb, "almost delta close epsilon") => 4,
        verb if has_any(verb, "none nil null empty truthy falsy defined exist") => 1,
        "noerror" | "error" | "iferror" => 1,
        _ => 2,
    };
    arguments.truncate(sides);
    let expected = arguments.split_off(arguments.len().min(1));
    Some(vec![matcher(&verb, arguments, expected)])
}

/// Whether the usual libraries have an assertion of this name.
fn is_known(verb: &str) -> bool {
    let verb = verb.replace("doesnot", "").replace("not", "");
    has_any(&verb, "equal raise throw reject instance regex greater less")
        || among(
            &verb,
            " eq ne is in isnone nil null empty true false ok truthy falsy same match include includes \
             contains len error noerror iferror errorcontains erroris panics indelta closeto kindof \
             isdefined exists warns like snapshot",
        )
}

fn is_raising(verb: &str) -> bool {
    has_any(verb, "throw raise reject panics warns")
}

fn plain(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}

fn matcher<'n>(verb: &str, mut subject: Vec<Ref<'n>>, mut expected: Vec<Ref<'n>>) -> Claim<'n> {
    let are_constant = |nodes: &[Ref]| nodes.iter().all(|node| is_constant(node));
    if !subject.is_empty() && are_constant(&subject) && !are_constant(&expected) && !is_raising(verb) {
        std::mem::swap(&mut subject, &mut expected);
    }
    let tolerance = tolerance(verb, &subject, &expected);
    let is_negated = verb.contains("not") || verb == "ne";
    let (rank, form) = match expected[..] {
        _ if is_raising(verb) && !is_negated => (rank_of_raising(verb, &expected), Form::Raises),
        _ if !subject.is_empty() && are_constant(&subject) && !is_raising(verb) => (Rank::Empty, Form::Value),
        [only] if !is_negated && matches!(only.text, "true" | "True") => (Rank::Exact, Form::IsTrue),
        _ if is_negated => (rank_of_negation(verb), Form::Value),
        _ => (rank(verb, &expected), Form::Value),
    };
    Claim { subject, expected, verb: verb.to_owned(), rank, form, tolerance }
}

fn rank(verb: &str, expected: &[Ref]) -> Rank {
    let is_wildcard = |node: Ref| {
        let links = chain(node);
        among(links[links.len() - 1].name, "ANY anything any be_truthy")
    };
    let is_approximate = |node: &Ref| {
        let names = "ANY anything any approx objectContaining arrayContaining stringContaining stringMatching \
            hash_including";
        node.find(&|part| part.kind.ends_with("identifier") && among(part.text, names)).is_some()
    };
    let core = verb.trim_start_matches("to").trim_start_matches("be");
    let is_floor = has_any(verb, "greater above least") && matches!(expected, [only] if only.text == "0");
    if has_any(verb, "undefined snapshot exactly matcharray typeof") && !verb.ends_with("betypeof") {
        Rank::Exact
    } else if is_floor
        || matches!(expected, [only] if is_wildcard(only))
        || has_any(verb, "defined instance kindof respond exist issome betypeof")
        || among(core, "a an")
    {
        Rank::Exists
    } else if has_any(verb, "truthy present")
        || among(core, "ok isok iserr error")
        || expected.is_empty() && (verb.ends_with("called") || core.is_empty())
    {
        Rank::Truthy
    } else if has_any(verb, "contain includ match start endwith endswith prefix suffix regex subset like")
        || has_any(verb, "greater less above below least most close within between delta haskey havekey")
        || expected.len() < 2 && verb.contains("property")
        || verb == "in"
        || expected.iter().any(is_approximate)
    {
        Rank::Partial
    } else {
        Rank::Exact
    }
}

fn rank_of_negation(verb: &str) -> Rank {
    if has_any(verb, "called received truthy defined exist") && !verb.contains("undefined") {
        Rank::Exact
    } else if has_any(verb, "contain includ match regex start prefix property") || verb == "notin" {
        Rank::Partial
    } else {
        Rank::Exists
    }
}

/// By how much it says of the error: nothing, its type, or its message too.
fn rank_of_raising(verb: &str, expected: &[Ref]) -> Rank {
    let is_generic = |node: &Ref| {
        let value = option(node).map_or(*node, |(_, value)| value);
        among(value.text, "Exception BaseException Error StandardError Warning")
            || string_content(value).is_some_and(|pattern| among(&pattern, " . .* .+"))
    };
    match expected.iter().filter(|node| !is_generic(node)).count() {
        0 if !verb.contains("snapshot") => Rank::Truthy,
        1 => Rank::Partial,
        _ => Rank::Exact,
    }
}

fn tolerance(verb: &str, subject: &[Ref], expected: &[Ref]) -> Option<f64> {
    let named = |node: Ref| match option(node)? {
        ("abs" | "rel" | "delta" | "atol" | "rtol" | "abs_tol" | "rel_tol", value) => number(value),
        ("places", value) => Some(10f64.powf(-number(value)?)),
        _ => None,
    };
    if let Some(found) = expected.iter().find_map(|node| node.find(&|part| named(part).is_some())) {
        named(found)
    } else if has_any(verb, "tobecloseto almost") {
        Some(
            10f64.powf(
                -expected
                    .get(1)
                    .map_or(Some(if verb.contains("almost") { 7.0 } else { 2.0 }), |digits| number(digits))?,
            ),
        )
    } else if has_any(verb, "delta closeto epsilon") {
        number(expected.get(1)?)
    } else if verb.contains("bewithin")
        || verb.contains("less") && has_any(subject.first()?.text, "abs( Abs(")
    {
        number(expected.first()?)
    } else {
        expected.iter().any(|node| node.text.contains("approx(")).then_some(1e-6)
    }
}
