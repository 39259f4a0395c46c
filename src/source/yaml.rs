//! Front matter, read and written. The only file that uses serde_yaml.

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
    let lines = block(&serde_json::to_value(fields)?)?.unwrap_or_default();
    Ok(format!(
        "description: {}\n{}",
        quoted(description),
        lines.into_iter().map(|line| line + "\n").collect::<String>()
    ))
}

/// The lines of a map or a list that holds something.
fn block(value: &Value) -> Result<Option<Vec<String>>> {
    let mut lines = Vec::new();
    for (key, value) in value.as_object().into_iter().flatten() {
        let key = scalar(&key.as_str().into())?;
        match block(value)? {
            Some(inner) => lines
                .extend([format!("{key}:")].into_iter().chain(inner.iter().map(|line| format!("  {line}")))),
            None => lines.push(format!("{key}: {}", scalar(value)?)),
        }
    }
    for item in value.as_array().into_iter().flatten() {
        let inner = block(item)?.map_or_else(|| scalar(item).map(|line| vec![line]), Ok)?;
        lines.extend(
            inner.iter().enumerate().map(|(at, line)| format!("{} {line}", if at == 0 { '-' } else { ' ' })),
        );
    }
    Ok(Some(lines).filter(|lines| !lines.is_empty()))
}

fn scalar(value: &Value) -> Result<String> {
    let Some(text) = value.as_str() else { return Ok(value.to_string()) };
    // Most are keys, and the serializer is slow to start.
    let is_word = !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphabetic())
        && !["true", "false", "null"].iter().any(|special| special.eq_ignore_ascii_case(text));
    let is_plain = is_word || serde_yaml::to_string(text)?.trim_end() == text && !text.contains("---");
    Ok(if is_plain { text.into() } else { quoted(text) })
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
