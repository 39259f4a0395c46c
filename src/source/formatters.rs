//! Text that Prettier and Biome both accept, though one indents with spaces and the other with tabs.

use serde_json::Value;

const PRETTIER_IGNORE: &str = "// prettier-ignore\n";
const BIOME_IGNORE: &str = "// biome-ignore-all ";
const WIDTH: usize = 80;

/// A file's name and text, for folders in which no comment can keep Biome away: JSON has none, and none may
/// stand before front matter, which Biome 2.6 reads as prose and so breaks.
pub const BIOME_CONFIG: (&str, &str) =
    ("biome.json", "{ \"root\": false, \"formatter\": { \"enabled\": false } }\n");

/// A JavaScript file that both pass over. Prettier has no comment for a whole file, so each statement gets one.
pub fn with_ignore_comments(code: &str) -> String {
    let mut marked =
        ["format", "lint", "assist"].map(|part| format!("{BIOME_IGNORE}{part}: from mwa\n")).concat();
    let mut in_template = false;
    for line in without_ignore_comments(code).split_inclusive('\n') {
        if !in_template && line.starts_with(|c: char| c.is_ascii_alphabetic()) {
            marked += PRETTIER_IGNORE;
        }
        if !line.trim_start().starts_with("//") {
            in_template ^= (line.matches('`').count() - line.matches("\\`").count()) % 2 == 1;
        }
        marked += line;
    }
    marked
}

pub fn without_ignore_comments(code: &str) -> String {
    code.split_inclusive('\n')
        .filter(|line| *line != PRETTIER_IGNORE && !line.starts_with(BIOME_IGNORE))
        .collect()
}

/// As Prettier lays it out: a short list of strings stays on one line.
pub fn json(value: &Value) -> String {
    block(value, 0, 0) + "\n"
}

/// `taken` is the width of all else on the value's first line.
fn block(value: &Value, depth: usize, taken: usize) -> String {
    let (brackets, entries): (_, Vec<_>) = match value {
        Value::Object(map) if !map.is_empty() => (
            ["{", "}"],
            map.iter().map(|(key, value)| (format!("{}: ", Value::from(key.as_str())), value)).collect(),
        ),
        Value::Array(items) => {
            let line = format!("[{}]", items.iter().map(Value::to_string).collect::<Vec<_>>().join(", "));
            if items.is_empty() || items.iter().all(Value::is_string) && taken + line.chars().count() <= WIDTH
            {
                return line;
            }
            (["[", "]"], items.iter().map(|item| (String::new(), item)).collect())
        }
        _ => return value.to_string(),
    };
    let mut text = format!("{}\n", brackets[0]);
    for (index, (key, value)) in entries.iter().enumerate() {
        let (start, comma) = ("  ".repeat(depth + 1) + key, if index + 1 < entries.len() { "," } else { "" });
        text += &format!("{start}{}{comma}\n", block(value, depth + 1, start.chars().count() + comma.len()));
    }
    text + &"  ".repeat(depth) + brackets[1]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_are_added_once_and_never_inside_a_string() {
        let code = "const a = `\nword \\`\n`;\nexport { a };\n";
        let marked = with_ignore_comments(code);
        assert!(marked.ends_with("ignore\nconst a = `\nword \\`\n`;\n// prettier-ignore\nexport { a };\n"));
        assert_eq!([with_ignore_comments(&marked), without_ignore_comments(&marked)], [&marked, code]);
    }

    #[test]
    fn a_list_breaks_only_past_the_width() {
        let lines = |length| json(&serde_json::json!({ "a": ["x".repeat(length)], "b": {} })).lines().count();
        assert_eq!([lines(68), lines(69)], [4, 6]);
    }
}
