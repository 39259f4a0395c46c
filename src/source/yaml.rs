//! Front matter, read and written. The only file that uses serde_yaml.

use std::borrow::Cow;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// YAML parsers take long over deep nesting, and real front matter is a few lines.
pub const FRONT_MATTER_LIMIT: usize = 16 << 10;

pub struct Misread {
    pub line: usize,
    pub message: String,
}

pub fn parse<T: DeserializeOwned>(yaml: &str) -> Result<T, Misread> {
    let misread = |error: serde_yaml::Error| Misread {
        line: error.location().map_or(1, |location| location.line()),
        message: error.to_string(),
    };
    serde_yaml::from_str(yaml).map_err(|error| {
        // Broken syntax comes first: it would otherwise show as some misleading complaint about a key.
        match serde_yaml::from_str::<serde::de::IgnoredAny>(yaml).map_err(misread) {
            Ok(_) => misread(error),
            Err(Misread { line, message }) => Misread {
                line,
                message: format!(
                    "broken YAML ({message}); put quotes around a value that holds `: ` or ` #`"
                ),
            },
        }
    })
}

/// An agent's front matter, laid out as Prettier would. The description is free text, so it is always quoted:
/// serde_yaml leaves `no` and dates bare.
pub fn front_matter(description: &str, fields: &impl Serialize) -> Result<String> {
    let mut text = format!("description: {}\n", quoted(description));
    push_block(&mut text, &serde_json::to_value(fields)?, 0)?;
    Ok(text)
}

/// The lines of a map or a list. The first may go on after an item's dash.
fn push_block(text: &mut String, value: &Value, depth: usize) -> Result<()> {
    let fields = value.as_object().into_iter().flatten().map(|(key, value)| (Some(key), value));
    for (key, value) in fields.chain(value.as_array().into_iter().flatten().map(|item| (None, item))) {
        if text.ends_with('\n') {
            text.extend(std::iter::repeat_n("  ", depth));
        }
        let is_block = value.as_object().is_some_and(|it| !it.is_empty()) || value.get(0).is_some();
        match key {
            Some(key) => text.extend([&*scalar(key)?, if is_block { ":\n" } else { ": " }]),
            None => *text += "- ",
        }
        match value {
            _ if is_block => push_block(text, value, depth + 1)?,
            Value::String(value) => text.extend([&*scalar(value)?, "\n"]),
            _ => text.extend([&*value.to_string(), "\n"]),
        }
    }
    Ok(())
}

fn scalar(text: &str) -> Result<Cow<'_, str>> {
    // Most are single words, and the serializer is slow to start.
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && !["true", "false", "null"].iter().any(|special| special.eq_ignore_ascii_case(text));
    let is_plain = (is_word || serde_yaml::to_string(text)?.trim_end() == text) && !text.contains("---");
    Ok(if is_plain { text.into() } else { quoted(text).into() })
}

/// A harness may end the front matter at any `---`.
fn quoted(text: &str) -> String {
    let json = Value::from(text).to_string().replace("---", r"--\u002d");
    // Prettier takes single quotes wherever that saves every escape.
    if text.contains('"') && !json.replace("\\\"", "").contains('\\') {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        json
    }
}
