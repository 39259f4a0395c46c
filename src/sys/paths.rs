//! Project paths as text that loses no byte: each byte that is not UTF-8 stands as a private-use character.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

const BASE: u32 = 0xF700;
const ESCAPES: RangeInclusive<char> = '\u{F780}'..='\u{F7FF}';

pub fn to_text(bytes: &[u8]) -> String {
    let escape = |byte: &u8| char::from_u32(BASE + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match ESCAPES.contains(&c) {
                true => text.extend(c.to_string().as_bytes().iter().filter_map(escape)),
                false => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escape));
    }
    text
}

pub fn to_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match ESCAPES.contains(&c) {
            true => bytes.push(u32::from(c).to_le_bytes()[0]),
            false => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

pub fn to_path(text: &str) -> PathBuf {
    OsString::from_vec(to_bytes(text)).into()
}

/// For showing only.
pub fn lossy(text: &str) -> String {
    String::from_utf8_lossy(&to_bytes(text)).into_owned()
}

/// A project path as it is reached from the project's `folder` ("" for the root).
pub fn seen_from(folder: &str, path: &str) -> String {
    let folder: Vec<&str> = folder.split('/').filter(|part| !part.is_empty()).collect();
    let parts: Vec<&str> = path.split('/').collect();
    let shared =
        folder.iter().zip(&parts[..parts.len() - 1]).take_while(|(ours, theirs)| ours == theirs).count();
    [vec![".."; folder.len() - shared], parts[shared..].to_vec()].concat().join("/")
}

/// The folders above a project path, outermost first, each ending in `/`.
pub fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..=end])
}

/// Whether `path` is `place`, or lies below it.
pub fn is_within(path: &str, place: &str) -> bool {
    path.strip_prefix(place.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A path for people: relative to the current folder if it lies below it.
pub fn shown(path: &Path) -> String {
    match std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()) {
        Some(below) if below.as_os_str().is_empty() => ".".into(),
        below => below.unwrap_or(path).display().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_names_share_a_text() {
        let names: [&[u8]; 4] = [b"caf\xe9", b"caf\xe8", "caf\u{F7E9}".as_bytes(), "café".as_bytes()];
        for name in names {
            assert_eq!(to_bytes(&to_text(name)), name);
        }
    }

    #[test]
    fn a_path_is_reached_from_any_folder() {
        assert_eq!(seen_from("", "a/b"), "a/b");
        assert_eq!(seen_from("a", "a/b"), "b");
        assert_eq!(seen_from("a/b", "a/c/d"), "../c/d");
        assert_eq!(seen_from("a", "a"), "../a");
    }
}
