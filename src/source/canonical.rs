//! What a text says, without its layout: the same before and after a formatter, in any of its settings.
//!
//! Sums of these forms are stored in people's repositories, so a change here is a change of format.

use serde_json::Value;

use super::fence::Fence;
use super::{formatters, yaml};

/// The languages whose code Prettier formats inside a Markdown fence.
const EMBEDDED: &str = "js javascript jsx mjs cjs ts typescript tsx json jsonc json5 yaml yml css scss less graphql md markdown vue";

/// By the ending of `path`. A text that cannot be read that way stands for itself.
pub fn of(path: &str, text: &str) -> String {
    let form = match path.rsplit('.').next() {
        Some("md") => markdown(text),
        Some("js") => javascript(text),
        Some("toml") => toml(text),
        _ => None,
    };
    form.unwrap_or_else(|| text.trim_end().to_owned())
}

fn markdown(text: &str) -> Option<String> {
    let Some((head, body)) = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n")) else {
        return Some(prose(text));
    };
    if head.len() > yaml::FRONT_MATTER_LIMIT {
        return None;
    }
    // Values leave out comments, and one that a person added is an edit.
    Some(format!("{} {}\n{}", yaml::parse::<Value>(head).ok()?, head.matches('#').count(), prose(body)))
}

/// The words in order, and each line of code.
fn prose(text: &str) -> String {
    let (mut form, mut fence) = (String::new(), Fence::default());
    // The indentation of the open fence, and whether its code gets formatted.
    let mut code = None;
    for line in text.lines() {
        match (code, fence.covers(line)) {
            (None, true) => {
                let language = line.trim().trim_start_matches(['`', '~']).trim();
                let name = language.split([' ', '{']).next().unwrap_or_default();
                code = Some((line.len() - line.trim_start().len(), EMBEDDED.split(' ').any(|it| it == name)));
                form += &format!("\n```{language}\n");
            }
            (Some((_, true)), true) => {
                form.extend(line.chars().filter(|c| !c.is_whitespace() && !"'\";,()".contains(*c)));
            }
            (Some((indent, false)), true) => {
                let margin = line.bytes().take(indent).take_while(u8::is_ascii_whitespace).count();
                form += line[margin..].trim_end();
                form.push('\n');
            }
            (Some(_), false) => {
                code = None;
                form += "```\n";
            }
            (None, false) => push_words(&mut form, line),
        }
    }
    form
}

fn push_words(form: &mut String, line: &str) {
    let is_rule = line.chars().all(|c| c.is_whitespace() || "-*_=|:".contains(c));
    let is_marker = |word: &&str| {
        let number = word.strip_suffix(['.', ')']).filter(|digits| digits.parse::<u32>().is_ok());
        ["-", "*", "+"].contains(word) || number.is_some() || word.chars().all(|c| "#>".contains(c))
    };
    let line = if is_rule { String::new() } else { line.replace("\\|", "|").replace('|', " | ") };
    for word in line.split_whitespace().skip_while(is_marker) {
        // Lines break between any two Chinese or Japanese characters.
        if form.ends_with(|c: char| c.is_ascii()) && word.starts_with(|c: char| c.is_ascii()) {
            form.push(' ');
        }
        let mut letters = word.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                '\\' if letters.peek().is_some_and(char::is_ascii_punctuation) => {}
                '_' => form.push('*'),
                _ => form.push(letter),
            }
        }
    }
}

/// The syntax tree, without the tokens and nodes that a formatter adds or drops.
fn javascript(text: &str) -> Option<String> {
    const OPTIONAL: [&str; 9] =
        ["(", ")", ";", ",", "\"", "'", "empty_statement", "parenthesized_expression", "formal_parameters"];
    let text = formatters::without_ignore_comments(text);
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(&tree_sitter_javascript::LANGUAGE.into()).ok()?;
    let tree = parser.parse(&text, None).filter(|tree| !tree.root_node().has_error())?;
    // `None` closes a node.
    let (mut form, mut pending) = (String::new(), vec![Some(tree.root_node())]);
    while let Some(next) = pending.pop() {
        let Some(node) = next else {
            form.push(')');
            continue;
        };
        let source = &text[node.byte_range()];
        match node.kind() {
            "string" => form.push(' '),
            kind if OPTIONAL.contains(&kind) => {}
            "comment" => form.extend(source.split_whitespace()),
            "escape_sequence" if source.ends_with(['"', '\'']) => form += &source[1..],
            "string_fragment" | "escape_sequence" => form += source,
            _ if node.child_count() == 0 => form.extend([" ", source]),
            _ => {
                form.push('(');
                pending.push(None);
            }
        }
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        pending.extend(children.into_iter().rev().map(Some));
    }
    Some(form)
}

/// The values, of which the prompts are Markdown.
fn toml(text: &str) -> Option<String> {
    let mut table: toml::Table = text.parse().ok()?;
    let comments = text.matches('#').count().saturating_sub(table.to_string().matches('#').count());
    for (_, value) in &mut table {
        if let Some(prompt) = value.as_str().filter(|text| text.contains('\n')) {
            *value = prose(prompt).into();
        }
    }
    Some(format!("{} {comments}", serde_json::to_string(&table).ok()?))
}

#[cfg(test)]
mod tests {
    use super::of;

    #[test]
    fn layout_does_not_count() {
        for (path, before, after) in [
            ("a.md", "One two\nthree.\n* a\n* *b* c_d\n", "One\ntwo three.\n\n-   a\n-   _b_ c\\_d\n"),
            ("a.md", "Title\n=====\n1) a\n1) b\n***\n> x y\n", "# Title\n\n1. a\n2. b\n\n---\n\n> x\n> y\n"),
            ("a.md", "|a|b|\n|-|-|\n|1|2|\n", "| a   | b   |\n| --- | --- |\n| 1   | 2   |\n"),
            ("a.md", "日本語です", "日本\n語です"),
            ("a.md", "1. a\n   ```sh\n   b\n    c\n   ```\n", "1.  a\n\n    ```sh\n    b\n     c\n    ```\n"),
            ("a.md", "```js\nf( 'a' )\n```\n", "```js\nf(\"a\");\n```\n"),
            ("a.md", "---\na: \"b c\"\nd:\n- '*'\n---\nx", "---\na:\n    'b\n    c'\nd: [\"*\"]\n---\n\nx\n"),
            (
                "a.js",
                "f(x => ({ 'a': \"it's\" }));",
                "// prettier-ignore\nf(\n\t(x) => ({ a: 'it\\'s', }),\n)",
            ),
            ("a.toml", "a = '''\nb c\n'''", "a = \"b\\nc\\n\""),
        ] {
            assert_eq!(of(path, before), of(path, after));
        }
    }

    #[test]
    fn words_code_and_the_order_of_rules_count() {
        for (path, before, after) in [
            ("a.md", "not able", "notable"),
            ("a.md", "a > 2", "a = 2"),
            ("a.md", "a | b", "a b"),
            ("a.md", "```py\nif a:\n  b\n```", "```py\nif a:\nb\n```"),
            ("a.md", "---\n'*': deny\nw: allow\n---\n", "---\nw: allow\n'*': deny\n---\n"),
            ("a.md", "---\np:\n  edit: deny\n---\n", "---\np:\nedit: deny\n---\n"),
            ("a.md", "---\na: b\n---\n", "---\na: b # mine\n---\n"),
            ("a.js", "x = (a || b) && c", "x = a || b && c"),
            ("a.js", "f('a b')", "f('ab')"),
            ("a.js", "f(a, b)", "f(ab)"),
            ("a.js", "f()", "f() // mine"),
            ("a.toml", "a = 1", "a = 1 # mine"),
        ] {
            assert_ne!(of(path, before), of(path, after));
        }
    }
}
