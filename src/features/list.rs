//! The feature list. It is the user's file, so it is kept as text and changed only in place.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::json::{Json, Object, Source, quoted};
pub use super::shape::Feature;
use super::shape::{self, FORMAT};
use crate::rules::bounds::FEATURE_LIST;
use crate::store::Project;
use crate::sys::text::{self, line_at};

/// 2,000 features of 8 KB each.
const LIMIT: usize = 16 << 20;
/// Where a list is looked for, in this order, when the settings name none.
pub const USUAL_PATHS: [&str; 2] = [FEATURE_LIST, "prd.json"];

type Fields = Vec<(String, Json)>;

pub struct List {
    text: String,
    /// Its path in the project, or whatever else a message calls it.
    name: String,
    /// Where the array of features is in the text.
    pub(super) array: Range<usize>,
    /// The other fields of an object that wraps the array.
    pub(super) wrapper: Option<Fields>,
    pub(super) words: Words,
    pub features: Vec<Feature>,
}

/// The status words that a list uses for a feature that passes, and for one that does not.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Words {
    finished: Option<String>,
    open: Option<String>,
}

impl List {
    /// From the project's root. It reads no file.
    pub fn relative_path(project: &Project) -> String {
        if let Some(named) = &project.feature_list {
            return named.clone();
        }
        let usual = USUAL_PATHS.into_iter().find(|path| project.root().join(path).exists());
        usual.unwrap_or(FEATURE_LIST).to_owned()
    }

    pub fn path(project: &Project) -> PathBuf {
        project.root().join(Self::relative_path(project))
    }

    pub fn empty() -> Self {
        let (text, name) = ("[]\n".into(), FEATURE_LIST.into());
        Self { text, name, array: 0..2, wrapper: None, words: Words::default(), features: Vec::new() }
    }

    pub fn find(project: &Project) -> Result<Option<Self>> {
        let name = Self::relative_path(project);
        match File::open(project.root().join(&name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            file => {
                let bytes = file.and_then(read_limited).with_context(|| format!("cannot read {name}"))?;
                Self::parse(&bytes, &name).map(Some)
            }
        }
    }

    pub fn load(project: &Project) -> Result<Self> {
        Self::find(project)?.with_context(|| {
            format!(
                "there is no {} in {}; `mwa features add` creates it from JSON on stdin, and `mwa loop --goal FILE` from a goal",
                Self::relative_path(project),
                project.root().display()
            )
        })
    }

    pub fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        decode(bytes, name)?;
        // Positions must be those of the file, with its BOM and line endings.
        let text = str::from_utf8(bytes)
            .map_err(|_| anyhow!("{name}:1: this is not UTF-8 text; save it as UTF-8"))?;
        let source = Source { text, name };
        let (array, wrapper) = find_array(source)?;
        let mut features = Vec::new();
        for (number, entry) in (1..).zip(source.elements(array)?) {
            let feature = Feature::read(source, entry, number)?;
            if feature.pass_field.is_none() {
                let keys = source.read::<Object>(entry)?.keys();
                let cause = format!(
                    "feature {number} needs `passes`, as true or false, or a `status` (its keys: {keys})"
                );
                return Err(source.fault(entry, cause));
            }
            features.push(feature);
        }
        let words = Words::of(&features, wrapper.as_deref().unwrap_or_default());
        Ok(Self {
            text: text.to_owned(),
            name: name.to_owned(),
            array: source.span(array),
            wrapper,
            words,
            features,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn source(&self) -> Source<'_> {
        Source { text: &self.text, name: &self.name }
    }

    pub fn passing(&self) -> usize {
        self.features.iter().filter(|feature| feature.passes).count()
    }

    pub fn get(&self, number: usize) -> Result<&Feature> {
        number.checked_sub(1).and_then(|index| self.features.get(index)).with_context(|| {
            let (name, count) = (&self.name, self.features.len());
            format!("{name} has no feature {number}; `mwa features list` shows its {count}, numbered from 1")
        })
    }

    /// Every field of a feature but the one that says whether it passes.
    pub(super) fn frozen_part(&self, feature: &Feature) -> Result<Fields> {
        let (source, pass_key) = (self.source(), feature.pass_field.as_ref().map(|field| &field.key));
        let Object(fields) = source.read(&self.text[feature.span.clone()])?;
        let frozen = fields.into_iter().filter(|(key, _)| Some(key) != pass_key);
        frozen.map(|(key, value)| Ok((key, source.json(value)?))).collect()
    }

    pub fn line_of(&self, feature: &Feature) -> usize {
        line_at(&self.text, feature.span.start)
    }

    /// Once every feature passes, or none does, only an earlier version shows the other word.
    pub(super) fn recalling(mut self, earlier: &Words) -> Self {
        self.words.finished = self.words.finished.take().or_else(|| earlier.finished.clone());
        self.words.open = self.words.open.take().or_else(|| earlier.open.clone());
        self
    }

    pub fn with_passing(&self, numbers: &[usize]) -> Result<Self> {
        let word = quoted(self.words.finished.as_deref().unwrap_or("done"));
        self.with_pass_fields(numbers, |feature| !feature.passes, ["true", &word])
    }

    pub fn with_failing(&self, numbers: &[usize]) -> Result<Self> {
        self.with_pass_fields(numbers, |feature| feature.passes, ["false", &quoted(self.words.open())])
    }

    fn with_pass_fields(
        &self,
        numbers: &[usize],
        needs_it: fn(&Feature) -> bool,
        [flag, word]: [&str; 2],
    ) -> Result<Self> {
        numbers.iter().try_for_each(|number| self.get(*number).map(drop))?;
        let (mut text, mut copied) = (String::new(), 0);
        let changed =
            self.features.iter().filter(|feature| numbers.contains(&feature.number) && needs_it(feature));
        for field in changed.filter_map(|feature| feature.pass_field.as_ref()) {
            text += &self.text[copied..field.span.start];
            text += if field.word.is_some() { word } else { flag };
            copied = field.span.end;
        }
        self.with_text(&(text + &self.text[copied..]))
    }

    pub(super) fn with_text(&self, text: &str) -> Result<Self> {
        Ok(Self::parse(text.as_bytes(), &self.name)?.recalling(&self.words))
    }
}

impl Words {
    fn of(features: &[Feature], wrapper: &[(String, Json)]) -> Self {
        let legend = shape::legend(wrapper);
        let used = || features.iter().filter_map(|feature| feature.pass_field.as_ref()?.word.as_ref());
        let first = |is_wanted: fn(&str) -> bool| used().chain(&legend).find(|word| is_wanted(word)).cloned();
        Self { finished: first(shape::is_finished), open: first(shape::is_not_begun) }
    }

    pub(super) fn open(&self) -> &str {
        self.open.as_deref().unwrap_or("pending")
    }
}

/// The array of features, and the fields beside it.
fn find_array(source: Source<'_>) -> Result<(&str, Option<Fields>)> {
    let root = source.root()?;
    if root.starts_with('[') {
        return Ok((root, None));
    }
    let object: Object = if root.starts_with('{') { source.read(root)? } else { Object::default() };
    let Some((key, array)) = shape::wrapped_list(source, &object)? else {
        let cause = format!(
            "found no list of features (the keys at the top: {}); {FORMAT}, alone or under `features`, here or in \
             the file that `feature_list` in mwa.toml names",
            object.keys()
        );
        return Err(source.fault(root, cause));
    };
    let others = object.0.into_iter().filter(|(other, _)| *other != key);
    Ok((array, Some(others.map(|(key, value)| Ok((key, source.json(value)?))).collect::<Result<_>>()?)))
}

/// One byte more than the limit, so that decoding can refuse it.
pub fn read_limited(reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(LIMIT as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

pub(super) fn decode(bytes: &[u8], name: &str) -> Result<String> {
    ensure!(bytes.len() <= LIMIT, "{name} is larger than the limit of 16 MiB; shorten it");
    text::decode(bytes, name)
}
