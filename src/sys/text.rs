//! Text as people save it, and text as mwa shows it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

/// The most that mwa reads of a packet, a report or a source file.
pub const LIMIT: usize = 1 << 20;

pub fn read(path: &Path) -> Result<String> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    read_from(file, &path.display().to_string())
}

/// Reads at most [`LIMIT`] bytes as text with LF line endings and no BOM.
pub fn read_from(reader: impl Read, name: &str) -> Result<String> {
    let mut bytes = Vec::new();
    reader.take(LIMIT as u64 + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    if bytes.len() > LIMIT {
        bail!("{name} is larger than the limit of 1 MiB; shorten it");
    }
    decode(&bytes, name)
}

pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        let line = line_at(&text, text.find(['\u{fffd}', '\0']).unwrap_or(0));
        bail!("{name}:{line}: this is not UTF-8 text; save it as UTF-8");
    }
    Ok(with_lf(&text))
}

/// For comparing and showing only: bytes that are not text are replaced.
pub fn lossy(bytes: &[u8]) -> String {
    with_lf(&encoding_rs::UTF_8.decode(bytes).0)
}

pub fn with_lf(text: &str) -> String {
    // Looking is many times faster than replacing, and most text has none.
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.to_owned() }
}

/// The line, from 1, that holds this byte offset.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// One line of at most `limit` characters, with nothing in it that a terminal would act on.
pub fn one_line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// The candidate that `word` most likely misspells.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.into_iter().map(|candidate| {
        (strsim::normalized_damerau_levenshtein(&word, &candidate.to_lowercase()), candidate)
    });
    scored.filter(|(score, _)| *score >= 0.6).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, best)| best)
}

/// `word` as one word of a shell command.
pub fn shell_quote(word: &str) -> String {
    // shlex also quotes `=`, `%` and `,`, which are plain in an argument.
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:=@%+,".contains(c)) {
        return word.to_owned();
    }
    shlex::Quoter::new().allow_nul(true).quote(word).expect("only a NUL is ever refused").into_owned()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

pub fn hex(bytes: &[u8]) -> String {
    let digit = |value: u8| char::from_digit(value.into(), 16);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).flatten().collect()
}
