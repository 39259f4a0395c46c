//! New features, written under the list's own keys and in its own layout.

use anyhow::{Result, ensure};

use super::json::{Json, Object, Source, quoted};
use super::list::{self, Feature, List};
use super::shape::{self, DESCRIPTIONS, FORMAT, PassField, STEPS, TITLES, folded};
use crate::rules::secrets;
use crate::store::Project;

/// Where Prettier and Biome break a line, and how they count a tab.
const WIDTH: usize = 80;
const TAB: &str = "  ";

/// A feature from the input of `mwa features add`.
pub struct New {
    fields: Vec<(String, Json)>,
    pass_field: Option<PassField>,
}

impl New {
    /// An array of features, an object that wraps one, or one feature.
    pub fn read_all(input: &[u8]) -> Result<Vec<Self>> {
        let text = list::decode(input, "stdin")?;
        let source = Source { text: &text, name: "stdin" };
        let root = source.root()?;
        let entries = match root.as_bytes().first() {
            Some(b'[') => source.elements(root)?,
            Some(b'{') => match shape::wrapped_list(source, &source.read(root)?)? {
                // A feature may have tasks of its own.
                Some((key, array))
                    if matches!(&*folded(&key), "features" | "userstories" | "stories")
                        || Feature::read(source, root, 1).is_err() =>
                {
                    source.elements(array)?
                }
                _ => vec![root],
            },
            _ => vec![root],
        };
        ensure!(!entries.is_empty(), "stdin holds no feature; {FORMAT}");
        (1..).zip(entries).map(|(number, entry)| Self::read(source, entry, number)).collect()
    }

    fn read<'a>(source: Source<'a>, entry: &'a str, number: usize) -> Result<Self> {
        let feature = Feature::read(source, entry, number)?;
        let object: Object = source.read(entry)?;
        if feature.description.trim().is_empty() {
            return Err(source.fault(entry, format!("feature {number} has an empty description")));
        }
        if let Some(steps) = object.get("steps").filter(|steps| !steps.starts_with('[') && *steps != "null") {
            return Err(source.fault(steps, format!("feature {number} needs `steps` as an array; {FORMAT}")));
        }
        let fields = object.0.into_iter().map(|(key, value)| Ok((key, masked(source.json(value)?))));
        Ok(Self { fields: fields.collect::<Result<_>>()?, pass_field: feature.pass_field })
    }

    /// As a failing feature of `list`, with the keys that its last feature has.
    fn spelt_as(&self, list: &List) -> Result<Json> {
        let (mut fields, last) = (self.fields.clone(), list.features.last());
        let own = last.map(|last| list.frozen_part(last)).transpose()?.unwrap_or_default();
        for names in [STEPS, &[DESCRIPTIONS, TITLES].concat()] {
            let is_named = |key: &String| names.contains(&&*folded(key));
            let wanted: Vec<_> = own.iter().map(|(key, _)| key).filter(|key| is_named(key)).collect();
            let mut given: Vec<_> =
                fields.iter_mut().map(|(key, _)| key).filter(|key| is_named(key)).collect();
            if let ([wanted], [given]) = (&wanted[..], &mut given[..]) {
                given.clone_from(wanted);
            }
        }
        let given = self.pass_field.as_ref();
        let (key, open) = match last.and_then(|last| last.pass_field.as_ref()).or(given) {
            Some(PassField { key, word: Some(_), .. }) => (&**key, Json::Text(list.words.open().to_owned())),
            other => (other.map_or("passes", |field| &field.key), Json::Literal("false".into())),
        };
        // A status beside a flag is only a label, and stays. Any other flag would contradict the new one.
        let is_pass_field = |other: &str, value: &Json| {
            let is_flag = matches!(value, Json::Literal(flag) if flag.parse::<bool>().is_ok());
            folded(other) == folded(key)
                || (is_flag && shape::is_finished(other) && key != "passes")
                || given.is_some_and(|given| given.key == other)
        };
        let place = fields.iter().position(|(other, value)| is_pass_field(other, value));
        fields.retain(|(other, value)| !is_pass_field(other, value));
        fields.insert(place.unwrap_or(fields.len()), (key.to_owned(), open));
        Ok(Json::Object(fields))
    }
}

/// The list gets committed.
fn masked(value: Json) -> Json {
    match value {
        Json::Text(text) => Json::Text(secrets::mask(&text).into_owned()),
        Json::Array(all) => Json::Array(all.into_iter().map(masked).collect()),
        Json::Object(fields) => {
            Json::Object(fields.into_iter().map(|(key, one)| (key, masked(one))).collect())
        }
        Json::Literal(_) => value,
    }
}

impl List {
    /// The list that `mwa features add` starts from. No indent suits both Prettier and Biome, so the
    /// project's settings choose.
    pub(super) fn start(project: &Project, new: &[New]) -> Result<Self> {
        let uses_biome = ["biome.json", "biome.jsonc"].iter().any(|name| project.root().join(name).exists());
        let empty = Self::parse(b"[]\n", &Self::relative_path(project))?;
        empty.with_first(new, if uses_biome { "\t" } else { "  " })
    }

    /// New features are laid out as the last one is.
    pub(super) fn with_appended(&self, new: &[New]) -> Result<Self> {
        let Some(last) = self.features.last() else {
            return self.with_first(
                new,
                Some(self.indent_of_array()).filter(|step| !step.is_empty()).unwrap_or("  "),
            );
        };
        let before = &self.text()[..last.span.start];
        let gap = &before[before.trim_end().len()..];
        let written = &self.text()[last.span.clone()];
        let mut indents = written.lines().skip(1).filter(|line| !line.trim().is_empty()).map(indent_of);
        let layout = indents.next().map(|first| {
            let outer = indents.last().unwrap_or(first);
            let step = first.strip_prefix(outer).unwrap_or(first);
            (Layout { newline: self.newline(), step, width: self.width() }, outer)
        });
        let mut added = String::new();
        for feature in new {
            let feature = feature.spelt_as(self)?;
            let feature = match &layout {
                Some((layout, outer)) => layout.write(&feature, outer, 0),
                None => feature.on_one_line(if written.contains("\": ") { " " } else { "" }),
            };
            added += &format!(",{gap}{feature}");
        }
        let (before, after) = self.text().split_at(last.span.end);
        self.with_text(&[before, &added, after].concat())
    }

    fn with_first(&self, new: &[New], step: &str) -> Result<Self> {
        let features = Json::Array(new.iter().map(|feature| feature.spelt_as(self)).collect::<Result<_>>()?);
        let array = Layout { newline: self.newline(), step, width: WIDTH }.write(
            &features,
            self.indent_of_array(),
            0,
        );
        self.with_text(&[&self.text()[..self.array.start], &array, &self.text()[self.array.end..]].concat())
    }

    fn newline(&self) -> &'static str {
        if self.text().contains("\r\n") { "\r\n" } else { "\n" }
    }

    fn indent_of_array(&self) -> &str {
        indent_of(self.text()[..self.array.start].rsplit('\n').next().unwrap_or_default())
    }

    /// How long a line with a whole array on it may be: 0 unless the list has arrays, as a formatter leaves them.
    fn width(&self) -> usize {
        let (source, mut width) = (self.source(), 0);
        for feature in self.features.iter().rev().take(50) {
            let Object(fields) = source.read(&self.text()[feature.span.clone()]).unwrap_or_default();
            for (_, array) in fields.iter().filter(|(_, value)| value.starts_with('[') && value.contains('"'))
            {
                let before = self.text()[..source.span(array).start].rsplit('\n').next().unwrap_or_default();
                if array.contains('\n')
                    && source.json(array).is_ok_and(|array| fits(&array, columns(before) + 1, WIDTH))
                {
                    return 0;
                }
                width = WIDTH;
            }
        }
        width
    }
}

struct Layout<'a> {
    newline: &'a str,
    step: &'a str,
    width: usize,
}

impl Layout<'_> {
    /// `taken` is the number of columns that the rest of the value's line needs.
    fn write(&self, value: &Json, indent: &str, taken: usize) -> String {
        let (parts, [open, close]): (Vec<(String, &Json)>, _) = match value {
            Json::Array(all) if !all.is_empty() && !fits(value, taken, self.width) => {
                (all.iter().map(|one| (String::new(), one)).collect(), ['[', ']'])
            }
            Json::Object(fields) if !fields.is_empty() => (
                fields.iter().map(|(key, value)| (format!("{}: ", quoted(key)), value)).collect(),
                ['{', '}'],
            ),
            _ => return value.on_one_line(" "),
        };
        let (Self { newline, step, .. }, count) = (self, parts.len());
        let inner = format!("{indent}{step}");
        let lines = (1..).zip(parts).map(|(position, (key, value))| {
            let (start, comma) = (format!("{inner}{key}"), if position < count { "," } else { "" });
            format!("{newline}{start}{}{comma}", self.write(value, &inner, columns(&start) + comma.len()))
        });
        format!("{open}{}{newline}{indent}{close}", lines.collect::<String>())
    }
}

fn fits(array: &Json, taken: usize, width: usize) -> bool {
    matches!(array, Json::Array(all) if all.iter().all(|one| matches!(one, Json::Text(_) | Json::Literal(_))))
        && taken + columns(&array.on_one_line(" ")) <= width
}

fn columns(text: &str) -> usize {
    text.replace('\t', TAB).chars().count()
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}
