//! JSON that is read in place, so that each value's position is known and a number keeps its digits.

use std::fmt;
use std::ops::Range;

use anyhow::{Result, anyhow};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::sys::text::{line_at, one_line};

const DEPTH: usize = 64;

/// A text whose parts are read one by one, with errors that name the line in the whole.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a str,
    pub name: &'a str,
}

/// An object's keys in their order, repeated ones too, each with the text of its value.
#[derive(Default)]
pub struct Object<'a>(pub Vec<(String, &'a str)>);

/// Two of these are equal whatever their layout, and the order of their keys.
#[derive(Clone, Debug)]
pub enum Json {
    /// A number, `true`, `false` or `null`, as it was written.
    Literal(String),
    Text(String),
    Array(Vec<Json>),
    Object(Vec<(String, Json)>),
}

impl<'a> Source<'a> {
    pub fn root(&self) -> Result<&'a str> {
        let body = self.text.trim_start_matches('\u{feff}');
        // A full parse names a fault better: "trailing comma", where skipping says "expected value".
        self.read(body)
            .map(RawValue::get)
            .map_err(|error| self.read::<serde_json::Value>(body).err().unwrap_or(error))
    }

    pub fn span(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    pub fn read<T: Deserialize<'a>>(&self, part: &'a str) -> Result<T> {
        serde_json::from_str(part).map_err(|error| {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let line = self.line_of(part) + error.line().saturating_sub(1);
            let fix = "write plain JSON, with no comments, code fence, NaN or trailing commas";
            anyhow!("{}:{line}: {}; {fix}", self.name, one_line(cause, 160))
        })
    }

    pub fn elements(&self, array: &'a str) -> Result<Vec<&'a str>> {
        Ok(self.read::<Vec<&RawValue>>(array)?.into_iter().map(RawValue::get).collect())
    }

    pub fn json(&self, part: &'a str) -> Result<Json> {
        self.nested(part, 0)
    }

    fn nested(&self, part: &'a str, depth: usize) -> Result<Json> {
        if depth > DEPTH {
            return Err(self.fault(part, format!("this is nested more than {DEPTH} deep; flatten it")));
        }
        let inner = |part| self.nested(part, depth + 1);
        Ok(match part.as_bytes().first() {
            Some(b'"') => Json::Text(self.read(part)?),
            Some(b'[') => Json::Array(self.elements(part)?.into_iter().map(inner).collect::<Result<_>>()?),
            Some(b'{') => {
                let fields = self.read::<Object>(part)?.0.into_iter();
                Json::Object(fields.map(|(key, value)| Ok((key, inner(value)?))).collect::<Result<_>>()?)
            }
            _ => Json::Literal(part.to_owned()),
        })
    }

    pub fn fault(&self, part: &str, cause: impl fmt::Display) -> anyhow::Error {
        anyhow!("{}:{}: {cause}", self.name, self.line_of(part))
    }

    fn line_of(&self, part: &str) -> usize {
        line_at(self.text, self.span(part).start)
    }
}

impl<'a> Object<'a> {
    /// The value under exactly this key.
    pub fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| *value)
    }

    /// For a message.
    pub fn keys(&self) -> String {
        let keys: Vec<String> = self.0.iter().take(20).map(|(key, _)| one_line(key, 40)).collect();
        if keys.is_empty() { "none".into() } else { format!("`{}`", keys.join("`, `")) }
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

impl Json {
    /// The value as a person reads it. `None` for `null`.
    pub fn shown(self) -> Option<String> {
        match self {
            Self::Literal(literal) if literal == "null" => None,
            Self::Text(text) => Some(text),
            other => Some(other.on_one_line(" ")),
        }
    }

    /// An array's elements as a person reads them, or any other value alone.
    pub fn shown_each(self) -> Vec<String> {
        match self {
            Self::Array(elements) => elements.into_iter().filter_map(Self::shown).collect(),
            other => other.shown().into_iter().collect(),
        }
    }

    /// With `space` after each comma and colon.
    pub fn on_one_line(&self, space: &str) -> String {
        let join = |parts: Vec<String>| parts.join(&format!(",{space}"));
        match self {
            Self::Literal(literal) => literal.clone(),
            Self::Text(text) => quoted(text),
            Self::Array(all) => format!("[{}]", join(all.iter().map(|one| one.on_one_line(space)).collect())),
            Self::Object(fields) => {
                let field = |(key, value): &(String, Self)| {
                    format!("{}:{space}{}", quoted(key), value.on_one_line(space))
                };
                format!("{{{}}}", join(fields.iter().map(field).collect()))
            }
        }
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        // A float tells apart only numbers of up to 15 digits.
        let short = |literal: &str| literal.parse::<f64>().ok().filter(|_| literal.len() <= 15);
        match (self, other) {
            (Self::Literal(one), Self::Literal(other)) => {
                one == other || short(one).is_some_and(|number| short(other) == Some(number))
            }
            (Self::Text(one), Self::Text(other)) => one == other,
            (Self::Array(one), Self::Array(other)) => one == other,
            (Self::Object(one), Self::Object(other)) => changed_keys(one, other).is_empty(),
            _ => false,
        }
    }
}

/// The keys that only one of two objects has, or that hold different values in them.
pub fn changed_keys<'a>(one: &'a [(String, Json)], other: &'a [(String, Json)]) -> Vec<&'a str> {
    let by_key = |fields: &'a [(String, Json)]| -> std::collections::HashMap<&'a str, &'a Json> {
        fields.iter().map(|(key, value)| (key.as_str(), value)).collect()
    };
    let (in_one, in_other) = (by_key(one), by_key(other));
    let keys = |fields: &'a [(String, Json)]| fields.iter().map(|(key, _)| key.as_str());
    let changed = keys(one).filter(|key| in_one.get(key) != in_other.get(key));
    changed.chain(keys(other).filter(|key| !in_one.contains_key(key))).collect()
}

pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
