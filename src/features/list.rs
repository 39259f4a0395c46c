//! `feature_list.json`. It is the user's file, so it is kept as text and changed only in place.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::ser::PrettyFormatter;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::rules::bounds::FEATURE_LIST;
use crate::store::Project;
use crate::sys::text::{line_at, one_line, sha256};

/// 2,000 features of 8 KB each.
const LIMIT: usize = 16 << 20;
const FORMAT: &str =
    r#"write an array of {"category": "…", "description": "…", "steps": ["…"], "passes": false}"#;
const BOM: char = '\u{feff}';

pub type Fields = Map<String, Value>;

pub struct List {
    text: String,
    pub features: Vec<Feature>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Feature {
    pub number: usize,
    pub category: Option<String>,
    pub description: String,
    pub steps: Vec<String>,
    pub passes: bool,
    /// Where it is in the list's text, and where its `passes` value is.
    #[serde(skip)]
    span: Range<usize>,
    #[serde(skip)]
    flag: Range<usize>,
}

#[derive(Deserialize)]
struct Written<'a> {
    category: Option<String>,
    description: String,
    steps: Option<Vec<String>>,
    #[serde(borrow)]
    passes: Option<&'a RawValue>,
}

impl Feature {
    /// What evidence is bound to.
    pub fn text_hash(&self) -> String {
        sha256(json!([self.category, self.description, self.steps]).to_string().as_bytes())
    }
}

impl List {
    pub fn path(project: &Project) -> PathBuf {
        project.root().join(FEATURE_LIST)
    }

    pub fn empty() -> Self {
        Self { text: "[]\n".into(), features: Vec::new() }
    }

    pub fn find(project: &Project) -> Result<Option<Self>> {
        match File::open(Self::path(project)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => {
                let bytes =
                    file.and_then(read_limited).with_context(|| format!("cannot read {FEATURE_LIST}"))?;
                Self::parse(&bytes, FEATURE_LIST).map(Some)
            }
        }
    }

    pub fn load(project: &Project) -> Result<Self> {
        Self::find(project)?.with_context(|| {
            format!(
                "there is no {FEATURE_LIST} in {}; `mwa features add` creates it from JSON on stdin, and `mwa loop --goal FILE` from a goal",
                project.root().display()
            )
        })
    }

    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let source = Source::new(bytes, name)?;
        let mut features = Vec::new();
        for (number, entry) in (1..).zip(source.read::<Vec<&RawValue>>(source.body(), "")?) {
            let Written { category, description, steps, passes } = source.feature(entry, number)?;
            let flag = passes.map_or(entry.get(), RawValue::get);
            let passes = flag.parse().map_err(|_| {
                source.fault(flag, 1, &format!("feature {number} needs `passes`, as true or false"))
            })?;
            let (steps, span, flag) =
                (steps.unwrap_or_default(), source.span(entry.get()), source.span(flag));
            features.push(Feature { number, category, description, steps, passes, span, flag });
        }
        Ok(Self { text: source.text.to_owned(), features })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn passing(&self) -> usize {
        self.features.iter().filter(|feature| feature.passes).count()
    }

    pub fn get(&self, number: usize) -> Result<&Feature> {
        number.checked_sub(1).and_then(|index| self.features.get(index)).with_context(|| {
            let count = self.features.len();
            format!("{FEATURE_LIST} has no feature {number}; `mwa features list` shows its {count}, numbered from 1")
        })
    }

    /// Every key of a feature but `passes`. Two of these are equal whatever their layout and order.
    pub fn frozen_part(&self, feature: &Feature) -> Result<Fields> {
        let mut fields: Fields = serde_json::from_str(&self.text[feature.span.clone()])
            .with_context(|| format!("{FEATURE_LIST}:{}: cannot read this feature", self.line_of(feature)))?;
        fields.remove("passes");
        Ok(fields)
    }

    pub fn line_of(&self, feature: &Feature) -> usize {
        line_at(&self.text, feature.span.start)
    }

    pub fn with_passes(&self, numbers: &[usize], passes: bool) -> Result<Self> {
        numbers.iter().try_for_each(|number| self.get(*number).map(drop))?;
        let (mut text, mut copied) = (String::new(), 0);
        for feature in self.features.iter().filter(|feature| numbers.contains(&feature.number)) {
            text += &self.text[copied..feature.flag.start];
            text += &passes.to_string();
            copied = feature.flag.end;
        }
        Self::parse((text + &self.text[copied..]).as_bytes(), FEATURE_LIST)
    }

    /// New features are laid out as the last one is.
    pub fn with_appended(&self, new: &[Fields]) -> Result<Self> {
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let mut text = self.text.clone();
        match self.features.last() {
            Some(Feature { span, .. }) => {
                let before = &self.text[..span.start];
                let gap = &before[before.trim_end().len()..];
                let layout = Layout::of(&self.text[span.clone()], newline);
                let added = new.iter().map(|fields| Ok(format!(",{gap}{}", layout.write(fields)?)));
                text.insert_str(span.end, &added.collect::<Result<String>>()?);
            }
            None => {
                let brackets = text.find('[').unwrap_or(0)..text.trim_end().len();
                text.replace_range(brackets, &serde_json::to_string_pretty(new)?.replace('\n', newline));
            }
        }
        Self::parse(text.as_bytes(), FEATURE_LIST)
    }
}

/// One byte more than the limit, so that parsing can refuse it.
pub fn read_limited(reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(LIMIT as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// The input of `mwa features add`: an array of features, or one. None of them comes out passing.
pub fn read_new(input: &[u8]) -> Result<Vec<Fields>> {
    let source = Source::new(input, "stdin")?;
    let entries: Vec<&RawValue> = if source.body().trim_start().starts_with('{') {
        vec![source.read(source.body(), "")?]
    } else {
        source.read(source.body(), "")?
    };
    ensure!(!entries.is_empty(), "stdin holds no feature; {FORMAT}");
    let new = (1..).zip(entries).map(|(number, entry)| {
        if source.feature(entry, number)?.description.trim().is_empty() {
            return Err(source.fault(entry.get(), 1, &format!("feature {number} has an empty description")));
        }
        let mut fields: Fields = source.read(entry.get(), "")?;
        fields.insert("passes".into(), false.into());
        Ok(fields)
    });
    new.collect()
}

/// JSON text whose parts are read one by one, with errors that name the line in the whole.
struct Source<'a> {
    text: &'a str,
    name: &'a str,
}

impl<'a> Source<'a> {
    fn new(bytes: &'a [u8], name: &'a str) -> Result<Self> {
        ensure!(bytes.len() <= LIMIT, "{name} is larger than the limit of 16 MiB; shorten it");
        match str::from_utf8(bytes) {
            Ok(text) => Ok(Self { text, name }),
            Err(error) => {
                let line = line_at(&String::from_utf8_lossy(bytes), error.valid_up_to());
                bail!("{name}:{line}: this is not UTF-8 text; save it as UTF-8")
            }
        }
    }

    fn body(&self) -> &'a str {
        self.text.trim_start_matches(BOM)
    }

    fn span(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }

    fn feature(&self, entry: &'a RawValue, number: usize) -> Result<Written<'a>> {
        if !entry.get().starts_with('{') {
            return Err(self.fault(entry.get(), 1, &format!("feature {number} is not an object")));
        }
        self.read(entry.get(), &format!("feature {number}: "))
    }

    fn read<T: Deserialize<'a>>(&self, part: &'a str, subject: &str) -> Result<T> {
        serde_json::from_str(part).map_err(|error| {
            let message = error.to_string();
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            self.fault(part, error.line(), &format!("{subject}{}", one_line(cause, 160)))
        })
    }

    fn fault(&self, part: &str, line_in_part: usize, cause: &str) -> anyhow::Error {
        let line = line_at(self.text, self.span(part).start) + line_in_part.saturating_sub(1);
        anyhow!("{}:{line}: {cause}; {FORMAT}", self.name)
    }
}

enum Layout<'a> {
    OneLine { spaced: bool },
    Indented { line_start: String, step: &'a str },
}

impl<'a> Layout<'a> {
    fn of(feature: &'a str, newline: &str) -> Self {
        let indent = |line: &'a str| &line[..line.len() - line.trim_start().len()];
        let mut lines = feature.lines().skip(1).filter(|line| !line.trim().is_empty()).map(indent);
        let Some(first) = lines.next() else { return Self::OneLine { spaced: feature.contains("\": ") } };
        let last = lines.last().unwrap_or(first);
        Self::Indented {
            line_start: format!("{newline}{last}"),
            step: first.strip_prefix(last).unwrap_or(first),
        }
    }

    fn write(&self, fields: &Fields) -> Result<String> {
        let indented = |step: &str| -> Result<String> {
            let (mut bytes, formatter) = (Vec::new(), PrettyFormatter::with_indent(step.as_bytes()));
            fields.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter))?;
            Ok(String::from_utf8(bytes)?)
        };
        // A line break within a JSON string is escaped, so only those of the layout are replaced.
        Ok(match self {
            Self::OneLine { spaced: false } => serde_json::to_string(fields)?,
            Self::OneLine { spaced: true } => indented("")?.replace(",\n", ", ").replace('\n', ""),
            Self::Indented { line_start, step } => indented(step)?.replace('\n', line_start),
        })
    }
}
