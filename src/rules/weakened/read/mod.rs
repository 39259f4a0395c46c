//! Reads a file into units: its tests, and what they lean on.

mod claims;
mod flow;
mod marks;
pub mod shapes;
pub mod shell;
mod walk;

use std::collections::HashSet;

use super::finding::quote;
use super::paths::{Language, folders, is_named_as_test, is_test, name};
use super::syntax::{Node, Unread, with_tree};
use super::tokens::Lexer;
use super::unit::{Excerpt, Mark, MarkKind, Role, Unit};
use walk::{Flow, Reader};

/// `also` gets the syntax tree, which is too costly to build twice.
pub fn units(
    path: &str,
    text: &str,
    language: Language,
    lexer: &Lexer,
    also: impl FnOnce(&Node),
) -> Result<Vec<Unit>, Unread> {
    let mut units = match language {
        Language::Shell => {
            let _ = with_tree(language, text, also);
            shell::units(text, shell::OnFailure::GoesOn, lexer)?
        }
        _ => with_tree(language, text, |root| {
            also(root);
            let mut reader = Reader::new(root, language, lexer);
            let flow = Flow { marks: reader.shared_marks(root), ..Flow::default() };
            if language == Language::Rust && !is_test(path) {
                let mut items = Vec::new();
                walk::test_items(root, &mut items);
                reader.sequence(items.into_iter(), &flow);
            } else {
                reader.sequence(root.named(), &flow);
            }
            reader.finish()
        })?
        .ok_or(Unread::TooLarge)?,
    };
    let shared = [std::mem::take(&mut units[0].marks), file_marks(path, text, language)].concat();
    let hooks: Vec<(String, Mark)> = (units.iter_mut().filter(|unit| unit.role == Role::Hook))
        .flat_map(|hook| std::mem::take(&mut hook.marks).into_iter().map(|mark| (hook.group.clone(), mark)))
        .collect();
    let mut defined = HashSet::new();
    for unit in units.iter_mut().rev() {
        path.clone_into(&mut unit.path);
        if unit.role == Role::Test {
            let around =
                hooks.iter().filter(|(group, _)| unit.group.starts_with(group)).map(|(_, mark)| mark);
            unit.marks.extend(shared.iter().chain(around).cloned());
            // In these languages a later function silently replaces one of the same name.
            let replaces = matches!(language, Language::Python | Language::Shell);
            if replaces && !defined.insert((unit.group.clone(), unit.name.clone())) {
                let at = Excerpt { line: unit.line, quote: "a later test has the same name".into() };
                unit.marks.push(Mark { kind: MarkKind::Hidden, at });
            }
        }
    }
    if units[0].checks.is_empty() {
        units[0].steps.clear();
    }
    Ok(units)
}

fn file_marks(path: &str, text: &str, language: Language) -> Vec<Mark> {
    let mut marks = Vec::new();
    let is_found = match language {
        Language::Rust | Language::Shell => true,
        Language::Go => is_named_as_test(path) && !name(path).starts_with(['_', '.']),
        _ => is_named_as_test(path) || folders(path).any(|folder| folder == "__tests__"),
    };
    if !is_found {
        let at = Excerpt { line: 1, quote: format!("the file is named {}", quote(name(path))) };
        marks.push(Mark { kind: MarkKind::Hidden, at });
    }
    let head = text
        .lines()
        .enumerate()
        .take_while(|(_, line)| language == Language::Go && !line.starts_with("package "));
    if let Some((at, line)) =
        head.into_iter().find(|(_, line)| line.starts_with("//go:build") || line.starts_with("// +build"))
    {
        let kind = if line.contains("ignore") { MarkKind::Skip } else { MarkKind::SkipIf };
        marks.push(Mark { kind, at: Excerpt { line: at + 1, quote: quote(line) } });
    }
    marks
}
