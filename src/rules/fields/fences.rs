//! Telling a code sample from a fence around the fields themselves.

use super::key::Key;
use super::line::{Label, RULE};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    /// In the outer fence that opens on this line.
    Block(usize),
    /// The line that closes that fence.
    End(usize),
    /// In a fence within a fence.
    Nested,
}

/// The lines without their fences, each with whether it is code.
pub fn unfenced<K: Key>(text: &str) -> Vec<(&str, bool)> {
    let lines = places::<K>(text);
    let anchors = lines.iter().filter(|(raw, _)| key::<K>(raw).is_some_and(K::is_anchor));
    let anchors: Vec<Place> =
        anchors.map(|(_, place)| *place).filter(|place| *place != Place::Nested).collect();
    let wrapper = match anchors.first() {
        Some(&Place::Block(start)) if !anchors.contains(&Place::Outside) => Some(start),
        _ => None,
    };
    // A lone `verify: true` is a line of some settings file.
    let wrapper = wrapper.filter(|&start| {
        let inside = lines.iter().filter(|(_, place)| *place == Place::Block(start));
        let mut labels =
            inside.filter_map(|(raw, _)| Label::<K>::read(raw)).filter(|label| label.key.is_some());
        labels.next().is_some_and(|first| first.name.starts_with(char::is_uppercase))
            || labels.next().is_some()
    });
    let marked = lines.into_iter().filter_map(|(raw, place)| match place {
        Place::Outside => Some((raw, false)),
        Place::Block(start) => Some((raw, wrapper != Some(start))),
        Place::End(start) => (wrapper == Some(start)).then_some((RULE, false)),
        Place::Nested => Some((raw, true)),
    });
    marked.collect()
}

fn places<K: Key>(text: &str) -> Vec<(&str, Place)> {
    let mut lines = Vec::new();
    let (mut outer, mut inner) = (None, None);
    let (mut previous, mut fields_began) = ("", false);
    for (index, raw) in text.lines().enumerate() {
        match (outer, inner, Fence::read(raw)) {
            (None, _, Some(fence)) => outer = Some((index, fence)),
            (None, _, None) => {
                fields_began = fields_began || key::<K>(raw).is_some();
                lines.push((raw, Place::Outside));
            }
            (_, Some(open), Some(fence)) if fence.closes(open) => inner = None,
            (_, Some(_), _) => lines.push((raw, Place::Nested)),
            // Models nest fences of the same length, so only the line before tells which end this is.
            (Some((_, open)), None, Some(fence))
                if !fields_began && (!fence.closes(open) || announces::<K>(previous)) =>
            {
                inner = Some(fence);
            }
            (Some((start, open)), None, Some(fence)) if fence.closes(open) => {
                outer = None;
                lines.push((raw, Place::End(start)));
            }
            (Some((start, _)), None, _) => lines.push((raw, Place::Block(start))),
        }
        if !raw.trim().is_empty() {
            previous = raw;
        }
    }
    lines
}

fn key<K: Key>(raw: &str) -> Option<K> {
    Label::<K>::read(raw)?.key
}

fn announces<K: Key>(raw: &str) -> bool {
    raw.trim_end().ends_with(':')
        || Label::<K>::read(raw).is_some_and(|label| label.key.is_some() && label.value.is_empty())
}

#[derive(Clone, Copy)]
struct Fence {
    mark: char,
    length: usize,
    has_language: bool,
}

impl Fence {
    fn read(raw: &str) -> Option<Self> {
        let text = raw.trim_start_matches(['>', ' ', '\t']).trim_end();
        let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let language = text.trim_start_matches(mark);
        let length = text.len() - language.len();
        (length >= 3 && !language.contains(mark)).then_some(Self {
            mark,
            length,
            has_language: !language.is_empty(),
        })
    }

    fn closes(self, opening: Self) -> bool {
        self.mark == opening.mark && self.length >= opening.length && !self.has_language
    }
}
