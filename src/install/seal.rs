//! Each generated text carries its own checksum, which tells an old version from a user's edit even in a
//! fresh clone. The path is part of the sum, so a copy under another name is the user's.

use crate::sys::text;

pub const LABEL: &str = "mwa:sum ";
/// The seal without its digits, which is how it is summed.
pub const BLANK: &str = "mwa:sum  (generated; `mwa init` gives you the sources)";
const DIGITS: usize = 16;

/// Puts the sum into the first seal of `text`.
pub fn fill(path: &str, text: &str) -> String {
    text.replacen(LABEL, &format!("{LABEL}{}", sum(path, text)), 1)
}

/// Whether mwa wrote exactly this to this path.
pub fn is_intact(path: &str, bytes: &[u8]) -> bool {
    let check = |text: String| {
        let (before, rest) = text.split_once(LABEL)?;
        let (digits, after) = rest.split_at_checked(DIGITS)?;
        Some(digits == sum(path, &format!("{before}{LABEL}{after}")))
    };
    normalised(bytes).and_then(check).unwrap_or(false)
}

pub fn is_present(bytes: &[u8]) -> bool {
    text::lossy(bytes).contains(LABEL)
}

/// Equal but for a BOM and line endings.
pub fn same_text(found: &[u8], wanted: &[u8]) -> bool {
    found == wanted || normalised(found) == normalised(wanted)
}

/// `None` for anything but UTF-8, which no harness would load.
fn normalised(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes).ok().map(|_| text::lossy(bytes).trim_end_matches('\n').to_owned())
}

fn sum(path: &str, text: &str) -> String {
    text::sha256(format!("{path}\n{}", text.trim_end_matches('\n')).as_bytes())[..DIGITS].to_owned()
}
