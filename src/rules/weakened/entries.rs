//! A settings file of any format as a flat list of keys and values.

use super::paths::{Language, Settings, name};
use super::read::shapes::{Ref, binding, chain, is_call, is_function, option};
use super::syntax::{MAX_BYTES, Unread, with_tree};
use super::tokens::{is_collection, string_content};
use crate::sys::text::line_at;

#[derive(Debug, Default)]
pub struct Entry {
    /// The keys above it. An item of a YAML list is `-` and its line.
    pub parents: Vec<String>,
    pub key: String,
    /// The items of a list, or the lines of a text.
    pub values: Vec<String>,
    pub line: usize,
}

pub fn read(path: &str, format: Settings, text: &str) -> Result<Vec<Entry>, Unread> {
    if text.len() > MAX_BYTES {
        return Err(Unread::TooLarge);
    }
    let mut entries = Vec::new();
    match format {
        // As JavaScript, so that comments may be there and lines are known.
        Settings::Json => {
            with_tree(Language::JavaScript, &format!("({text}\n)"), |root| of_code(root, &[], &mut entries))?
        }
        Settings::Code => {
            let language = Language::of(path).unwrap_or(Language::Ruby);
            with_tree(language, text, |root| of_code(root, &[], &mut entries))?;
        }
        Settings::Toml => {
            let broken = |error: toml::de::Error| {
                Unread::Broken(line_at(text, error.span().map_or(0, |span| span.start)))
            };
            of_toml(&text.parse().map_err(broken)?, &[], &mut entries);
            for entry in entries.iter_mut().take(1000) {
                let is_its = |line: &str| line.split('=').next().is_some_and(|key| key.trim() == entry.key);
                entry.line = text.lines().position(is_its).unwrap_or(0) + 1;
            }
        }
        Settings::Arguments => {
            let values = text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect();
            entries.push(Entry { key: name(path).to_owned(), values, line: 1, ..Entry::default() });
        }
        Settings::Ini => entries = of_sections(text, '='),
        Settings::Make => entries = of_sections(text, ':'),
        Settings::Yaml | Settings::Ci => entries = of_yaml(text)?,
    }
    Ok(entries)
}

fn of_code(node: Ref, parents: &[String], entries: &mut Vec<Entry>) {
    let text = |node: Ref| string_content(node).unwrap_or_else(|| node.text.to_owned());
    let mut add = |key: &str, values| {
        entries.push(Entry { parents: parents.to_vec(), key: key.to_owned(), values, line: node.line });
    };
    let added = node.get("left").zip(node.get("right")).filter(|_| node.kind == "augmented_assignment");
    let assigned = binding(node)
        .or(added)
        .map(|(left, value)| (left.text.rsplit('.').next().unwrap_or_default(), value));
    if let Some((key, value)) = option(node).or(assigned) {
        let is_nested = value.find(&|part| part.kind == "pair").is_some();
        match is_collection(value) {
            _ if is_nested => {}
            true => add(key, value.named().map(text).collect()),
            false => add(key, vec![text(value)]),
        }
        return of_code(value, &[parents, &[key.to_owned()]].concat(), entries);
    } else if is_function(node) {
        add(node.text_of("name"), node.text_of("body").lines().map(|line| line.trim().to_owned()).collect());
    } else if is_call(node) {
        let links = chain(node);
        let key = links
            .iter()
            .rfind(|link| !["append", "extend"].contains(&link.name))
            .map_or("", |link| link.name);
        let last = &links[links.len() - 1];
        add(key, last.arguments().iter().copied().chain(last.block).map(text).collect());
    }
    node.named().for_each(|child| of_code(child, parents, entries));
}

fn of_toml(table: &toml::Table, parents: &[String], entries: &mut Vec<Entry>) {
    for (key, value) in table {
        let mut values = Vec::new();
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let text = |item: &toml::Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
            match item {
                toml::Value::Table(inner) => {
                    of_toml(inner, &[parents, std::slice::from_ref(key)].concat(), entries)
                }
                toml::Value::Array(words) => values
                    .push(words.iter().filter(|word| word.is_str()).map(text).collect::<Vec<_>>().join(" ")),
                _ => values.push(text(item)),
            }
        }
        entries.push(Entry { parents: parents.to_vec(), key: key.clone(), values, line: 1 });
    }
}

/// INI files and Makefiles: a key at the margin, and indented lines below it.
fn of_sections(text: &str, separator: char) -> Vec<Entry> {
    let (mut entries, mut parents) = (Vec::<Entry>::new(), Vec::new());
    for (at, line) in text.lines().enumerate() {
        let content = line.trim();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        } else if line.starts_with('[') {
            parents = vec![content.trim_matches(['[', ']']).to_owned()];
        } else if let Some(last) = entries.last_mut().filter(|_| line.starts_with([' ', '\t'])) {
            match last.values.last_mut().filter(|before| before.ends_with('\\')) {
                Some(before) => *before = format!("{} {content}", before.trim_end_matches('\\')),
                None => last.values.push(content.to_owned()),
            }
        } else if let Some((key, value)) = content.split_once(separator) {
            let (key, values) = (key.trim().to_owned(), vec![value.trim().to_owned()]);
            entries.push(Entry { parents: parents.clone(), key, values, line: at + 1 });
        }
    }
    entries
}

/// By indentation, which gives each entry its line and takes templates that are not valid YAML.
fn of_yaml(text: &str) -> Result<Vec<Entry>, Unread> {
    const MAX_DEPTH: usize = 50;
    let (mut entries, mut open) = (Vec::<Entry>::new(), Vec::<(usize, String)>::new());
    let mut lines = text.lines().enumerate().peekable();
    let margin = |line: &str| line.len() - line.trim_start().len();
    while let Some((at, line)) = lines.next() {
        let (mut indent, mut content) = (margin(line), line.split(" #").next().unwrap_or_default().trim());
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let item = content.strip_prefix("- ");
        // A list may stand at its key's own margin.
        open.retain(|(above, _)| *above < 2 * indent + usize::from(item.is_some()));
        let owner = open.last().map(|(_, key)| key.clone()).unwrap_or_default();
        if let Some(item) = item {
            open.push((2 * indent + 1, format!("-{at}")));
            (indent, content) = (indent + 2, item.trim());
        }
        let pair = content.split_once(": ").or(content.strip_suffix(':').map(|key| (key, "")));
        let pair = pair.filter(|(key, _)| !key.contains(' '));
        let (key, value) = pair.map_or((&*owner, content), |(key, value)| (key, value.trim()));
        let mut values = Vec::new();
        if value.starts_with(['|', '>']) {
            let floor = if pair.is_some() { indent } else { margin(line) };
            while let Some((_, line)) =
                lines.next_if(|(_, line)| line.trim().is_empty() || margin(line) > floor)
            {
                values.push(line.trim().to_owned());
            }
            if value.starts_with('>') {
                values = vec![values.join(" ")];
            }
        } else if let Some(list) = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            values.extend(list.split(',').map(|item| unquoted(item.trim())));
        } else if !value.is_empty() {
            values.push(unquoted(value));
        }
        let parents = open.iter().map(|(_, key)| key.clone()).collect();
        entries.push(Entry { parents, key: key.to_owned(), values, line: at + 1 });
        if pair.is_some() {
            open.push((2 * indent, key.to_owned()));
        }
        if open.len() > MAX_DEPTH {
            return Err(Unread::TooDeep);
        }
    }
    Ok(entries)
}

fn unquoted(value: &str) -> String {
    let inner = ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
    inner.unwrap_or(value).to_owned()
}
