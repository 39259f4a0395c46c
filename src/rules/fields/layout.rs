//! Other layouts of the fields, rewritten as one `Label: value` to a line.

use serde_json::{Map, Value};

use super::key::Key;
use super::line::{Label, known};
use crate::sys::text;

/// Marks around a label, as in `<task>`, `[TASK]`, `=== TASK ===` and a table's `| TASK |`.
const WRAPPERS: [(char, char); 4] = [('<', '>'), ('[', ']'), ('=', '='), ('|', '|')];

/// What stands between fields that share a line. The first is a line break that was escaped twice.
const BREAKS: [&str; 4] = [r"\n", ". ", "; ", " | "];

/// `text` as [`super::read`] takes it. A text in the usual layout is not rewritten, because the
/// marks of the other layouts may be part of its values.
pub fn normalise<K: Key>(text: &str) -> String {
    let text = anstream::adapter::strip_str(&text::with_lf(text)).to_string();
    let text = text.trim_start_matches('\u{feff}');
    let thought = text.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    let text = thought.map_or(text, |(_, answer)| answer);

    let is_one_line = !text.trim().contains('\n');
    if !is_one_line && is_anchored::<K>(text) {
        return text.to_owned();
    }
    let rewritten = from_json(text).unwrap_or_else(|| text.lines().map(from_line::<K>).collect());
    if is_anchored::<K>(&rewritten) { rewritten } else { text.to_owned() }
}

fn is_anchored<K: Key>(text: &str) -> bool {
    let keys: Vec<K> = text.lines().filter_map(|raw| Label::<K>::read(raw)?.key).collect();
    K::SPELLINGS.iter().all(|(_, key)| !key.is_anchor() || keys.contains(key))
}

fn from_json(text: &str) -> Option<String> {
    let unfenced = text.trim().trim_matches('`').trim_start_matches("json");
    let object: Map<String, Value> = serde_json::from_str(unfenced).ok()?;
    let written = |value: &Value| value.as_str().map_or_else(|| value.to_string(), text::with_lf);
    let field = |(label, value): (&String, &Value)| {
        let value = match value {
            Value::Array(items) => items.iter().map(|item| format!("\n- {}", written(item))).collect(),
            value => written(value),
        };
        format!("## {label}: {value}\n")
    };
    Some(object.iter().map(field).collect())
}

fn from_line<K: Key>(raw: &str) -> String {
    let wrapped = WRAPPERS.iter().find_map(|&(open, close)| {
        let (label, value) = raw.trim().strip_prefix(open)?.trim_start_matches(open).split_once(close)?;
        known::<K>(label).filter(|_| !label.starts_with('/'))?;
        let value = value.strip_suffix(&format!("</{label}>")).unwrap_or(value);
        let value = if open == close { value.trim_matches(close) } else { value.trim_start_matches(':') };
        Some(format!("{}: {value}\n", label.trim()))
    });
    wrapped
        .unwrap_or_else(|| BREAKS.iter().fold(raw.to_owned(), |line, mark| break_at::<K>(&line, mark)) + "\n")
}

/// Starts a new line at each `mark` before a known label, and at an escaped break before a bullet.
fn break_at<K: Key>(line: &str, mark: &str) -> String {
    let mut pieces = line.split(mark);
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |line, piece| {
        let is_label = Label::<K>::read(piece).is_some_and(|label| label.key.is_some() && !label.alone);
        let is_item = mark == BREAKS[0] && (piece.is_empty() || piece.starts_with("- "));
        line + if is_label || is_item { "\n" } else { mark } + piece
    })
}
