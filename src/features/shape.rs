//! The keys and words under which people keep a list, and how one feature is read from them.

use std::ops::Range;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::json::{Json, Object, Source};
use crate::sys::text::{one_line, sha256};

pub const FORMAT: &str =
    r#"write an array of {"category": "…", "description": "…", "steps": ["…"], "passes": false}"#;

// Keys and words are compared as `folded` gives them. Of two keys for one part, the earlier counts.
const LISTS: &[&str] = &["features", "featurelist", "userstories", "stories", "tasks", "items"];
pub const DESCRIPTIONS: &[&str] = &["description", "desc", "summary", "feature", "story", "task"];
pub const TITLES: &[&str] = &["title", "name"];
pub const STEPS: &[&str] = &[
    "steps",
    "teststeps",
    "acceptancecriteria",
    "acceptance",
    "criteria",
    "verification",
    "verificationsteps",
];
const DEPENDENCIES: &[&str] = &["dependencies", "dependson", "deps", "blockedby", "prerequisites"];
const STATUS: &[&str] = &["status", "state"];
/// As a key, each holds `true` or `false`; as a status, each says that a feature is finished.
const FINISHED: &[&str] =
    &["passes", "done", "pass", "passed", "passing", "complete", "completed", "finished"];
const NOT_BEGUN: &[&str] =
    &["pending", "notstarted", "todo", "open", "fail", "failing", "failed", "planned", "backlog", "new"];

#[derive(Clone, Debug, Serialize)]
pub struct Feature {
    pub number: usize,
    pub category: Option<String>,
    /// Its title, if it has no other text.
    pub description: String,
    pub steps: Vec<String>,
    pub passes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(skip)]
    pub priority: Option<String>,
    /// Ids, as they are written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<String>,
    /// How many of its steps are under `steps` itself. They come first.
    #[serde(skip)]
    plain_steps: usize,
    /// Where it is in the list's text.
    #[serde(skip)]
    pub(super) span: Range<usize>,
    #[serde(skip)]
    pub(super) pass_field: Option<PassField>,
}

#[derive(Clone, Debug)]
pub struct PassField {
    pub key: String,
    /// Where its value is in the list's text.
    pub span: Range<usize>,
    /// `None` where it holds `true` or `false`.
    pub word: Option<String>,
}

impl Feature {
    /// What new evidence is bound to.
    pub fn text_hash(&self) -> String {
        match &self.title {
            None => hash(&json!([self.category, self.description, self.steps])),
            Some(title) => hash(&json!([self.category, self.description, self.steps, title])),
        }
    }

    /// Evidence of format 1 was bound to `category`, `description` and `steps` alone.
    pub fn has_hash(&self, text_hash: &str) -> bool {
        text_hash == self.text_hash()
            || text_hash == hash(&json!([self.category, self.description, self.steps[..self.plain_steps]]))
    }

    pub fn id(&self) -> Option<String> {
        self.id.as_ref().map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned))
    }

    /// Its id, title and description.
    pub fn label(&self) -> String {
        let id = self.id().map(|id| format!("[{}] ", id.trim()));
        let title =
            self.title.iter().find(|title| **title != self.description).map(|title| format!("{title}: "));
        [id.unwrap_or_default(), title.unwrap_or_default(), self.description.clone()].concat()
    }

    pub fn is_blocked(&self) -> bool {
        !self.passes && self.status.as_deref().is_some_and(|status| folded(status) == "blocked")
    }

    /// A feature with no pass field is read too, since a new one needs none.
    pub(super) fn read<'a>(source: Source<'a>, entry: &'a str, number: usize) -> Result<Self> {
        if !entry.starts_with('{') {
            return Err(source.fault(entry, format!("feature {number} is not an object; {FORMAT}")));
        }
        let object: Object = source.read(entry)?;
        let fields = Fields::of(source, &object, number);
        let text = |names| -> Result<Option<String>> {
            let values = fields.each(names)?.into_iter().map(|(_, value)| Ok(source.json(value)?.shown()));
            let mut values: Vec<String> = values.filter_map(Result::transpose).collect::<Result<_>>()?;
            values.sort_by_key(|value| value.trim().is_empty());
            Ok(values.into_iter().next())
        };
        let all = |names| -> Result<Vec<String>> {
            let lists =
                fields.each(names)?.into_iter().map(|(_, value)| Ok(source.json(value)?.shown_each()));
            Ok(lists.collect::<Result<Vec<_>>>()?.concat())
        };
        let title = text(TITLES)?.map(|title| title.trim().to_owned()).filter(|title| !title.is_empty());
        let description = text(DESCRIPTIONS)?.filter(|text| !text.is_empty() || title.is_none());
        let Some(description) = description.or_else(|| title.clone()) else {
            let keys = object.keys();
            let cause = format!(
                "feature {number}: missing field `description`, `title` or `name` with text in it (its keys: {keys})"
            );
            return Err(source.fault(entry, format!("{cause}; {FORMAT}")));
        };
        let (pass_field, passes) = fields.pass_field()?.unzip();
        let mut steps = all(&STEPS[..1])?;
        let plain_steps = steps.len();
        steps.extend(all(&STEPS[1..])?);
        let whole_number = fields.each(&["id"])?.first().and_then(|(_, id)| id.parse::<i64>().ok());
        Ok(Self {
            number,
            category: text(&["category"])?,
            description,
            steps,
            passes: passes == Some(true),
            id: whole_number.map(Into::into).or(text(&["id"])?.map(Into::into)),
            title,
            status: text(STATUS)?,
            priority: text(&["priority"])?,
            dependencies: all(DEPENDENCIES)?.into_iter().filter(|id| !id.trim().is_empty()).collect(),
            plain_steps,
            span: source.span(entry),
            pass_field,
        })
    }
}

fn hash(text: &serde_json::Value) -> String {
    sha256(text.to_string().as_bytes())
}

/// A feature's fields: each one's folded key, its key, and its value.
struct Fields<'o, 'a> {
    source: Source<'a>,
    number: usize,
    fields: Vec<(String, &'o str, &'a str)>,
}

impl<'o, 'a> Fields<'o, 'a> {
    fn of(source: Source<'a>, object: &'o Object<'a>, number: usize) -> Self {
        let fields = object.0.iter().map(|(key, value)| (folded(key), key.as_str(), *value)).collect();
        Self { source, number, fields }
    }

    /// The key and value for each of `names` that the feature has.
    fn each(&self, names: &[&str]) -> Result<Vec<(&'o str, &'a str)>> {
        let mut found = Vec::new();
        for name in names {
            let mut named = self.fields.iter().filter(|(own, ..)| own == name);
            found.extend(named.next().map(|(_, key, value)| (*key, *value)));
            if let Some((_, key, value)) = named.next() {
                let cause =
                    format!("feature {}: duplicate field `{}`; keep one", self.number, one_line(key, 40));
                return Err(self.source.fault(value, cause));
            }
        }
        Ok(found)
    }

    /// `passes` decides; else the one other key that says `true` or `false`; else the status word.
    fn pass_field(&self) -> Result<Option<(PassField, bool)>> {
        let number = self.number;
        let field =
            |key: &str, value, word| PassField { key: key.to_owned(), span: self.source.span(value), word };
        let mut found = self.each(&FINISHED[..1])?;
        if found.is_empty() {
            found = self.each(FINISHED)?;
            found.retain(|(_, value)| value.parse::<bool>().is_ok());
        }
        if found.is_empty() {
            found = self.each(STATUS)?.into_iter().take(1).collect();
            if let [(key, value)] = found[..]
                && let Json::Text(word) = self.source.json(value)?
            {
                let passes = is_finished(&word);
                return Ok(Some((field(key, value, Some(word)), passes)));
            }
        }
        let cause = match found[..] {
            [] => return Ok(None),
            [(key, value)] => match value.parse() {
                Ok(passes) => return Ok(Some((field(key, value, None), passes))),
                Err(_) if STATUS.contains(&&*folded(key)) => {
                    format!("needs `{key}` as a word, such as \"pending\"")
                }
                Err(_) => format!("needs `{key}`, as true or false"),
            },
            [(one, _), (other, _), ..] => format!(
                "is ambiguous: both `{one}` and `{other}` could say that it passes; rename the one that does to `passes`"
            ),
        };
        Err(self.source.fault(found[0].1, format!("feature {number} {cause}")))
    }
}

/// Without letter case, and without what separates words.
pub fn folded(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub fn is_finished(word: &str) -> bool {
    FINISHED.contains(&&*folded(word))
}

pub fn is_not_begun(word: &str) -> bool {
    NOT_BEGUN.contains(&&*folded(word))
}

/// The array of features in an object that wraps it. `None` if no key holds one.
pub fn wrapped_list<'a>(source: Source<'a>, wrapper: &Object<'a>) -> Result<Option<(String, &'a str)>> {
    let arrays = || wrapper.0.iter().filter(|(_, value)| value.starts_with('['));
    let mut found: Vec<_> = arrays().filter(|(key, value)| is_list(key, value)).collect();
    if found.is_empty() {
        found.extend(arrays().find(|(key, value)| LISTS.contains(&&*folded(key)) && inside(value) == "]"));
    }
    if found.is_empty() {
        found.extend(arrays().filter(|(_, value)| holds_features(source, value)));
    }
    match found[..] {
        [] => Ok(None),
        [only] => Ok(Some(only.clone())),
        [(one, _), (other, value), ..] => {
            let (one, other) = (one_line(one, 40), one_line(other, 40));
            let cause = format!("the list is ambiguous: both `{one}` and `{other}` hold features");
            Err(source.fault(
                value,
                format!("{cause}; put them into one array, or rename the one that is not the list"),
            ))
        }
    }
}

/// An array's text from its first element on.
fn inside(array: &str) -> &str {
    array[1..].trim_start()
}

fn is_list(key: &str, value: &str) -> bool {
    LISTS.contains(&&*folded(key)) && value.starts_with('[') && inside(value).starts_with('{')
}

/// Under a key that mwa does not know, only what is plainly a feature counts, and no group of features.
fn holds_features<'a>(source: Source<'a>, array: &'a str) -> bool {
    let Some(first) = source.elements(array).ok().and_then(|entries| entries.first().copied()) else {
        return false;
    };
    Feature::read(source, first, 1).is_ok_and(|feature| feature.pass_field.is_some())
        && source
            .read::<Object>(first)
            .is_ok_and(|object| !object.0.iter().any(|(key, value)| is_list(key, value)))
}

/// The status words that a wrapper lists, as under `status_legend` or `rules.valid_status`.
pub fn legend(fields: &[(String, Json)]) -> Vec<String> {
    let words = |(key, value): &(String, Json)| {
        let is_legend = ["status", "state", "legend"].iter().any(|part| folded(key).contains(part));
        match value {
            Json::Array(_) if is_legend => value.clone().shown_each(),
            Json::Object(inner) if is_legend => {
                inner.iter().map(|(word, _)| word.clone()).chain(legend(inner)).collect()
            }
            Json::Object(inner) => legend(inner),
            _ => Vec::new(),
        }
    };
    fields.iter().flat_map(words).collect()
}
