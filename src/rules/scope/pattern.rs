//! What entries with `*` match, and whether two entries can match the same file.

use globset::{GlobBuilder, GlobSet};

const ANY_FOLDERS: &str = "**";

/// The entries that have a `*`. One that cannot be compiled matches nothing.
pub fn compile(entries: &[String]) -> GlobSet {
    let globs = entries.iter().filter(|entry| entry.contains('*')).filter_map(|entry| {
        let escaped: Vec<String> = parts(entry).join("/").split('*').map(globset::escape).collect();
        GlobBuilder::new(&escaped.join("*")).literal_separator(true).backslash_escape(false).build().ok()
    });
    GlobSet::new(globs).unwrap_or_default()
}

/// The names along an entry, with a folder spelt out as every file below it.
fn parts(entry: &str) -> Vec<&str> {
    let mut parts: Vec<&str> = entry.split('/').collect();
    if matches!(parts.last(), Some(&"" | &ANY_FOLDERS)) {
        parts.pop();
        parts.extend([ANY_FOLDERS, "*"]);
    }
    parts.dedup_by(|a, b| *a == ANY_FOLDERS && *b == ANY_FOLDERS);
    parts
}

/// Whether some file matches both entries.
pub fn meet(a: &str, b: &str) -> bool {
    (a.contains('*') || b.contains('*'))
        && intersect(&parts(a), &parts(b), |part| *part == ANY_FOLDERS, |a, b| name_matches(a, b))
}

/// Whether a file below `folder` can match `entry`.
pub fn reaches_into(entry: &str, folder: &str) -> bool {
    let parts = parts(entry);
    let fixed = parts.iter().take_while(|part| **part != ANY_FOLDERS).count();
    let agree = parts[..fixed].iter().zip(folder.split('/')).all(|(part, name)| name_matches(part, name));
    agree && (fixed < parts.len() || folder.split('/').count() < fixed)
}

/// Whether some name matches both, each of which may hold `*`.
pub fn name_matches(a: &str, b: &str) -> bool {
    intersect(a.as_bytes(), b.as_bytes(), |byte| *byte == b'*', u8::eq)
}

/// Whether some sequence matches both, where a wildcard stands for any run of elements.
fn intersect<T>(a: &[T], b: &[T], is_wild: fn(&T) -> bool, fits: fn(&T, &T) -> bool) -> bool {
    let all_fit = |a: &[T], b: &[T]| a.iter().zip(b).all(|(a, b)| fits(a, b));
    let (wild, other) = if a.iter().any(is_wild) { (a, b) } else { (b, a) };
    let pieces: Vec<&[T]> = wild.split(is_wild).collect();
    let [first, middle @ .., last] = pieces.as_slice() else {
        return a.len() == b.len() && all_fit(a, b);
    };
    let starts_agree = first.iter().zip(other).take_while(|(_, b)| !is_wild(b)).all(|(a, b)| fits(a, b));
    let ends = last.iter().rev().zip(other.iter().rev());
    if !starts_agree || !ends.take_while(|(_, b)| !is_wild(b)).all(|(a, b)| fits(a, b)) {
        return false;
    }
    // With a wildcard on both sides, each one can take in the other's middle.
    if other.iter().any(is_wild) {
        return true;
    }
    let Some(mut rest) = other.len().checked_sub(last.len()).and_then(|end| other.get(first.len()..end))
    else {
        return false;
    };
    for piece in middle.iter().filter(|piece| !piece.is_empty()) {
        match rest.windows(piece.len()).position(|window| all_fit(piece, window)) {
            Some(at) => rest = &rest[at + piece.len()..],
            None => return false,
        }
    }
    true
}
