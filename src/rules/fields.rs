//! Labelled fields as models write them, for packets and reports alike.

pub mod command;
mod fences;
mod key;
mod layout;
mod line;
pub mod paths;
#[cfg(test)]
pub mod testing;
pub mod wording;

pub use key::Key;
pub use layout::normalise;
use line::Label;
pub use line::{Form, Line};

pub struct Field<'a, K> {
    /// `None` for a label that has no meaning here, and only ends the field before it.
    pub key: Option<K>,
    /// As it was written.
    pub label: &'a str,
    /// What stands between the label and its value, such as a remark in brackets.
    pub aside: &'a str,
    depth: usize,
    /// The rest of the label's line, and the lines below it.
    lines: Vec<Line<'a>>,
}

impl<'a, K> Field<'a, K> {
    /// Whether the label is one everyday word, such as `Verify`, which prose may begin with too.
    pub fn is_casual(&self) -> bool {
        !self.label.contains([' ', '_', '-']) && self.label.contains(char::is_lowercase)
    }

    /// The value's lines, up to where other text begins: after a blank line only a list goes on.
    pub fn items(&self) -> Vec<Line<'a>> {
        let mut items: Vec<Line> = Vec::new();
        let (mut gap, mut listing) = (false, false);
        for line in &self.lines {
            if line.text.is_empty() {
                gap |= line.form != Form::Code;
                continue;
            }
            let goes_on = listing && (line.form == Form::Bullet || line.indent > 0);
            if gap && !goes_on && items.last().is_some_and(|last| !last.text.ends_with(':')) {
                break;
            }
            listing |= line.form == Form::Bullet;
            gap = false;
            items.push(*line);
        }
        items
    }

    fn is_empty(&self) -> bool {
        self.lines.iter().rev().all(|line| line.text.is_empty())
    }

    pub fn text(&self) -> String {
        self.items().iter().map(|item| item.text).collect::<Vec<_>>().join(" ")
    }

    /// The text between the value and the next label.
    pub fn afterword(&self) -> String {
        self.after_items().map(|line| line.text).collect::<Vec<_>>().join(" ")
    }

    pub fn after_items(&self) -> impl Iterator<Item = Line<'a>> {
        self.lines.iter().copied().filter(|line| !line.text.is_empty()).skip(self.items().len())
    }
}

/// The fields of a text from [`normalise`], in their order.
pub fn read<K: Key>(text: &str) -> Vec<Field<'_, K>> {
    let lines = fences::unfenced::<K>(text);
    let label = |&(raw, code): &(_, bool)| if code { None } else { Label::<K>::read(raw) };

    // Labels nested further than the real ones are part of some field's text.
    let mut shallowest: Vec<(K, usize)> = Vec::new();
    for (key, depth) in lines.iter().filter_map(label).filter_map(|label| Some((label.key?, label.depth))) {
        match shallowest.iter_mut().find(|(seen, _)| *seen == key) {
            Some((_, least)) => *least = depth.min(*least),
            None => shallowest.push((key, depth)),
        }
    }
    let level =
        shallowest.iter().filter(|(key, _)| key.is_anchor()).map(|(_, depth)| *depth).min().unwrap_or(0);

    let mut fields: Vec<Field<K>> = Vec::new();
    for entry @ &(raw, code) in &lines {
        let awaited =
            fields.last().is_some_and(|field| matches!(field.lines[..], [only] if only.text.is_empty()));
        let is_sentence = |label: &Label<K>| {
            let above = fields.last().filter(|field| field.key.is_some_and(K::holds_sentences));
            above.is_some_and(|field| label.depth > field.depth.max(level))
        };
        // What looks like an unknown label may be the value that a field still lacks.
        let opening = label(entry).filter(|label| match label.key {
            Some(key) if is_sentence(label) && !key.holds_sentences() => false,
            Some(key) => label.depth <= level || (key.may_nest() && shallowest.contains(&(key, label.depth))),
            None if label.alone => label.depth <= level && !fields.last().is_some_and(Field::is_empty),
            None => label.depth <= level && (!awaited || label.value.is_empty()),
        });
        if let Some(label) = opening {
            let first = Line { text: label.value, raw: label.value, form: Form::Inline, indent: 0 };
            fields.push(Field {
                key: label.key,
                label: label.name,
                aside: label.aside,
                depth: label.depth,
                lines: vec![first],
            });
        } else if let Some(field) = fields.last_mut() {
            field.lines.push(Line::read(raw, code));
        }
    }
    fields
}
