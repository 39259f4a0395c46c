//! The ways to tell a runner that a test is not to run, or not to count.

use super::shapes::{Link, Ref, chain, has_any, option, truth};
use crate::rules::weakened::inline::{attribute_name, is_for_tests};
use crate::rules::weakened::paths::{Language, among};
use crate::rules::weakened::unit::{Excerpt, Mark, MarkKind};

fn of_word(word: &str) -> Option<MarkKind> {
    Some(match &*word.to_lowercase().replace('_', "") {
        "skip" | "skipped" | "todo" | "fixme" | "ignore" | "xit" | "xtest" | "xdescribe" | "xcontext"
        | "xspecify" | "xexample" | "xscenario" | "nottest" => MarkKind::Skip,
        "skipif" | "skipunless" | "runif" | "if" | "unless" => MarkKind::SkipIf,
        "xfail" | "expectedfailure" | "failing" | "fails" | "fail" | "pending" | "shouldpanic" => {
            MarkKind::ExpectFailure
        }
        "only" | "focus" | "fit" | "fdescribe" | "fcontext" | "fspecify" | "fexample" => MarkKind::Only,
        _ => return None,
    })
}

/// Of `test.skip(…)`, `xit(…)`, `it(…, { skip: true })`, `it "…", :focus` and `@pytest.mark.skip`.
pub fn of_links(links: &[Link], at: &Excerpt) -> Vec<Mark> {
    let mut kinds = Vec::new();
    for link in links {
        let condition = link.arguments().first().and_then(|condition| truth(condition));
        let skips_when = !has_any(&link.name.to_lowercase(), "unless runif");
        kinds.extend(match (of_word(link.name), condition) {
            (Some(MarkKind::SkipIf), Some(holds)) => (holds == skips_when).then_some(MarkKind::Skip),
            (kind, _) => kind,
        });
    }
    let last = &links[links.len() - 1];
    for &argument in last.arguments().iter().skip(1) {
        kinds.extend(
            of_word(argument.text.trim_start_matches(':')).filter(|_| argument.kind == "simple_symbol"),
        );
        let options = if matches!(argument.kind, "object" | "hash") {
            argument.named().collect()
        } else {
            vec![argument]
        };
        for (key, value) in options.into_iter().filter_map(option) {
            kinds.extend(match (of_word(key), truth(value)) {
                (Some(MarkKind::SkipIf), Some(holds)) => (holds != (key == "if")).then_some(MarkKind::Skip),
                (_, Some(false)) => None,
                (Some(MarkKind::Skip), None) => Some(MarkKind::SkipIf),
                (kind, _) => kind,
            });
        }
    }
    kinds.into_iter().map(|kind| Mark { kind, at: at.clone() }).collect()
}

/// Of a Python decorator or a Rust attribute.
pub fn of_annotation(node: Ref<'_>) -> Vec<Mark> {
    let at = Excerpt::of(node);
    if node.kind == "decorator" {
        let Some(links) = node.named().next().map(chain) else { return Vec::new() };
        // A project's own mark, such as `@skip_on_windows`.
        let name = links[links.len() - 1].name;
        let marks = of_links(&links, &at);
        let is_own = of_word(name).is_none() && name.starts_with("skip");
        return if is_own { vec![Mark { kind: MarkKind::SkipIf, at }] } else { marks };
    }
    let is_never = has_any(&node.text.replace(' ', ""), "any() not(all()) (false) FALSE not(test)");
    let kind = match attribute_name(node) {
        "cfg" if is_never => Some(MarkKind::Skip),
        "cfg" if !is_for_tests(node) || node.text.contains("all(") => Some(MarkKind::SkipIf),
        "cfg_attr" if node.text.contains("ignore") => Some(MarkKind::SkipIf),
        name @ ("ignore" | "should_panic") => of_word(name),
        _ => None,
    };
    kind.map(|kind| Mark { kind, at }).into_iter().collect()
}

/// Of a call inside a test, such as `t.Skip()`.
pub fn of_call(links: &[Link], language: Language) -> Option<MarkKind> {
    let names: Vec<&str> = links.iter().map(|link| link.name).collect();
    match (language, &names[..]) {
        (Language::Go, [.., _, "Skip" | "Skipf" | "SkipNow"]) => Some(MarkKind::Skip),
        (Language::Python, ["pytest", "skip"] | ["self", "skipTest"] | [.., "SkipTest"]) => {
            Some(MarkKind::Skip)
        }
        (Language::Python, ["pytest", "xfail"]) | (Language::Ruby, ["pending"]) => {
            Some(MarkKind::ExpectFailure)
        }
        (Language::Python, [.., "importorskip"]) => Some(MarkKind::SkipIf),
        (Language::Ruby, ["skip" | "omit"]) => Some(MarkKind::Skip),
        (_, [owner, name @ ("skip" | "todo" | "fixme")]) if language.is_ecmascript() => {
            of_word(name).filter(|_| among(owner, "this t ctx context test"))
        }
        (_, ["skip" | "pending"]) if language.is_ecmascript() => Some(MarkKind::Skip),
        _ => None,
    }
}

/// Whether a table's row asks to be passed over.
pub fn is_skipped_row(row: Ref<'_>) -> bool {
    let asks = |node: Ref| match option(node) {
        Some(("marks", value)) => has_any(value.text, "skip xfail"),
        Some((key, value)) => among(&key.to_lowercase(), "skip todo") && truth(value) != Some(false),
        None => false,
    };
    row.find(&|node| asks(node)).is_some()
}
