//! Each generated text carries its own checksums, which tell an old version from a user's edit even in a
//! fresh clone. The path is part of each sum, so a copy under another name is the user's.
//!
//! The first sum is of the exact text. The second, after a `-`, leaves out the layout and so outlasts a
//! formatter. It takes a parser, so it is worked out only for a file that is written or that differs.

use crate::source::canonical;
use crate::sys::text;

pub const LABEL: &str = "mwa:sum ";
/// The seal without its digits, which is how it is summed.
pub const BLANK: &str = "mwa:sum  (generated; sources: `mwa init`)";
const DIGITS: usize = 16;

/// Puts the exact sum into the first seal of `text`.
pub fn fill(path: &str, text: &str) -> String {
    text.replacen(LABEL, &format!("{LABEL}{}", sum(path, text)), 1)
}

/// A filled `text` with the second sum too. `sealed` is the part of it that the seal covers.
pub fn complete(path: &str, text: &str, sealed: &str) -> String {
    let Some(seal) = Seal::read(sealed.as_bytes()) else { return text.into() };
    let first = format!("{LABEL}{}", seal.exact);
    text.replacen(&first, &format!("{first}-{}", seal.canonical_sum(path)), 1)
}

/// Whether mwa wrote this to this path, in whatever layout.
pub fn is_intact(path: &str, bytes: &[u8]) -> bool {
    Seal::read(bytes)
        .is_some_and(|seal| seal.exact == sum(path, &seal.blank) || seal.holds_but_for_layout(path))
}

/// Whether `found` is mwa's, and is `wanted` but for its layout.
pub fn is_same(path: &str, found: &[u8], wanted: &str) -> bool {
    // The usual case needs no copy: the very bytes, with the second sum put in.
    if let Some((head, tail)) =
        wanted.find(LABEL).and_then(|at| wanted.split_at_checked(at + LABEL.len() + DIGITS))
        && let Some([b'-', rest @ ..]) = found.strip_prefix(head.as_bytes())
        && rest
            .split_at_checked(DIGITS)
            .is_some_and(|(sum, rest)| sum.iter().all(u8::is_ascii_hexdigit) && rest == tail.as_bytes())
    {
        return true;
    }
    let (Some(found), Some(wanted)) = (Seal::read(found), Seal::read(wanted.as_bytes())) else {
        return false;
    };
    (&found.exact, &found.blank) == (&wanted.exact, &wanted.blank)
        || found.canonical.as_ref().is_some_and(|sum| *sum == wanted.canonical_sum(path))
            && found.holds_but_for_layout(path)
}

pub fn is_present(bytes: &[u8]) -> bool {
    text::lossy(bytes).contains(LABEL)
}

struct Seal {
    exact: String,
    /// The first release wrote none.
    canonical: Option<String>,
    /// The text without the sums, a BOM, CRs or its last line breaks.
    blank: String,
}

impl Seal {
    /// `None` also for anything but UTF-8, which no harness would load.
    fn read(bytes: &[u8]) -> Option<Self> {
        let text = text::lossy(str::from_utf8(bytes).ok()?.as_bytes());
        let (before, rest) = text.trim_end_matches('\n').split_once(LABEL)?;
        let (exact, rest) = rest.split_at_checked(DIGITS)?;
        let second = rest.strip_prefix('-').and_then(|rest| rest.split_at_checked(DIGITS));
        Some(Self {
            exact: exact.into(),
            canonical: second.map(|(digits, _)| digits.into()),
            blank: [before, LABEL, second.map_or(rest, |(_, after)| after)].concat(),
        })
    }

    fn holds_but_for_layout(&self, path: &str) -> bool {
        self.canonical.as_ref().is_some_and(|sum| *sum == self.canonical_sum(path))
    }

    fn canonical_sum(&self, path: &str) -> String {
        sum(path, &canonical::of(path, &self.blank))
    }
}

fn sum(path: &str, text: &str) -> String {
    text::sha256(format!("{path}\n{}", text.trim_end_matches('\n')).as_bytes())[..DIGITS].to_owned()
}
