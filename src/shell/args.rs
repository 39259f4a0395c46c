//! A program's arguments, split as `getopt` would.

use super::words::Word;

/// Whether a list of names, separated by spaces, holds `name`.
pub fn among(name: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|listed| listed == name)
}

#[derive(Default)]
pub struct Args {
    options: Vec<(String, Option<Word>)>,
    pub operands: Vec<Word>,
    /// How many operands stand before a `--`.
    pub before_dashes: Option<usize>,
}

impl Args {
    /// `valued` lists the options that take a value; `-i?` takes one only when it is attached.
    pub fn of(words: &[Word], valued: &str) -> Self {
        Self::split(words, valued, false)
    }

    /// For programs such as `env` and `git`, whose own options end at the first operand.
    pub fn leading(words: &[Word], valued: &str) -> Self {
        Self::split(words, valued, true)
    }

    fn split(words: &[Word], valued: &str, only_leading: bool) -> Self {
        let mut args = Self::default();
        let mut rest = words.iter();
        while let Some(word) = rest.next() {
            let part = |text: &str| Word { text: text.to_owned(), ..word.clone() };
            if word.text == "--" {
                args.before_dashes = Some(args.operands.len());
                break;
            } else if word.text.starts_with("--") {
                args.options.push(match word.text.split_once('=') {
                    Some((name, value)) => (name.to_owned(), Some(part(value))),
                    None => {
                        (word.text.clone(), among(&word.text, valued).then(|| rest.next().cloned()).flatten())
                    }
                });
            } else if word.text.starts_with('-') && word.text != "-" {
                for (at, letter) in word.text.char_indices().skip(1) {
                    let (name, attached) = (format!("-{letter}"), &word.text[at + letter.len_utf8()..]);
                    let value = match among(&name, valued) {
                        true if attached.is_empty() => rest.next().cloned(),
                        true => Some(part(attached)),
                        false => among(&format!("{name}?"), valued).then(|| part(attached)),
                    };
                    let is_last = value.is_some();
                    args.options.push((name, value));
                    if is_last {
                        break;
                    }
                }
            } else {
                args.operands.push(word.clone());
                if only_leading {
                    break;
                }
            }
        }
        args.operands.extend(rest.cloned());
        args
    }

    pub fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| among(name, names))
    }

    pub fn has_only(&self, names: &str) -> bool {
        self.options.iter().all(|(name, _)| among(name, names))
    }

    pub fn values(&self, names: &str) -> Vec<Word> {
        self.options
            .iter()
            .filter(|(name, _)| among(name, names))
            .filter_map(|(_, value)| value.clone())
            .collect()
    }

    /// The text of an operand, or "" when there are fewer.
    pub fn operand(&self, position: usize) -> &str {
        self.operands.get(position).map_or("", |word| &word.text)
    }

    pub fn operands_from(&self, position: usize) -> &[Word] {
        self.operands.get(position..).unwrap_or_default()
    }
}
