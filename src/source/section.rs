//! The marked section of a file that is otherwise the user's. Pure, and on bytes: nothing outside the
//! section is ever decoded and written back.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use serde::{Deserialize, Serialize};

use super::seal;
use crate::source::fence::Fence;
use crate::sys::text;

const BEGIN: &str = "<!-- mwa:begin -->";
const END: &str = "<!-- mwa:end -->";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// With both marker lines.
    pub outer: Range<usize>,
    pub inner: Range<usize>,
    line_break: &'static str,
}

/// How the section came into its file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "placement")]
pub enum Placement {
    CreatedFile,
    /// After this many line breaks of mwa's own.
    Appended {
        separator: usize,
    },
    /// Between the user's markers, in place of this white space.
    Filled {
        blank: String,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Damage {
    pub line: usize,
    pub cause: &'static str,
}

/// The one section, if there is one. Markers in a code fence are an example, unless a seal follows: mwa
/// may have appended its section after a fence that was never closed.
pub fn find(bytes: &[u8]) -> Result<Option<Section>, Damage> {
    let is_wide = Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8);
    let binary = lines(bytes).find(|line| line.text.contains(&0)).map(|line| line.number);
    if let Some(line) = is_wide.then_some(1).or(binary) {
        return Err(Damage { line, cause: "this is UTF-16, or not text; save it as UTF-8" });
    }
    let (mut found, mut open, mut fence) = (None, None::<Line>, Fence::default());
    let mut lines = lines(bytes).peekable();
    while let Some(line) = lines.next() {
        let text = text::lossy(line.text);
        let damage = |cause| Err(Damage { line: line.number, cause });
        if let Some(begin) = &open {
            if is_marker(&text, BEGIN) {
                break;
            } else if is_marker(&text, END) {
                let (outer, inner) = (begin.span.start..line.span.end, begin.span.end..line.span.start);
                found = Some(Section { outer, inner, line_break: begin.line_break });
                open = None;
            }
            continue;
        }
        let example = fence.covers(&text);
        if is_marker(&text, BEGIN)
            && (!example || lines.peek().is_some_and(|next| seal::is_present(next.text)))
        {
            if found.is_some() {
                return damage("a second mwa section begins here; delete one of the two");
            }
            open = Some(line);
        } else if is_marker(&text, END) && !example {
            return damage(
                "this end marker has no `<!-- mwa:begin -->` above it; add that line, or delete this one",
            );
        }
    }
    match open {
        Some(begin) => Err(Damage {
            line: begin.number,
            cause: "this begin marker has no `<!-- mwa:end -->`; add that line where mwa's text ends, or delete this one",
        }),
        None => Ok(found),
    }
}

/// The file, or a new one, with a section at its end.
pub fn append(file: Option<&[u8]>, inner: &str) -> (Vec<u8>, Placement) {
    let bytes = file.unwrap_or_default();
    let line_break = lines(bytes).map(|line| line.line_break).find(|end| !end.is_empty()).unwrap_or("\n");
    let separator = if lines(bytes).next().is_none() { 0 } else { 2 - trailing_breaks(bytes, line_break) };
    let added = format!("{}{BEGIN}\n{inner}{END}\n", "\n".repeat(separator)).replace('\n', line_break);
    let placement = if file.is_some() { Placement::Appended { separator } } else { Placement::CreatedFile };
    ([bytes, added.as_bytes()].concat(), placement)
}

impl Section {
    /// The file with `inner` between the markers, in the section's line endings.
    pub fn fill(&self, file: &[u8], inner: &str) -> Vec<u8> {
        self.splice(file, inner.replace('\n', self.line_break).as_bytes())
    }

    pub fn splice(&self, file: &[u8], inner: &[u8]) -> Vec<u8> {
        [&file[..self.inner.start], inner, &file[self.inner.end..]].concat()
    }

    /// Undoes the placement, or the likeliest one if none was recorded. `None` means no file.
    pub fn remove(&self, file: &[u8], placement: Option<&Placement>) -> Option<Vec<u8>> {
        let (before, after) = (&file[..self.outer.start], &file[self.outer.end..]);
        let separator = match placement {
            Some(Placement::Filled { blank }) => return Some(self.splice(file, blank.as_bytes())),
            None | Some(Placement::CreatedFile) if before.is_empty() && after.is_empty() => return None,
            Some(Placement::CreatedFile) => 0,
            Some(Placement::Appended { separator }) => *separator,
            None => 1,
        };
        // Only a blank line can be mwa's own, and text that was added below must keep a line of its own.
        let spare = match trailing_breaks(before, self.line_break) {
            2 if after.is_empty() => 2,
            2 => 1,
            _ => 0,
        };
        Some([&before[..before.len() - separator.min(spare) * self.line_break.len()], after].concat())
    }
}

pub fn is_any_marker(line: &str) -> bool {
    is_marker(line, BEGIN) || is_marker(line, END)
}

fn is_marker(line: &str, marker: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_ascii_lowercase())
    }
    letters(line).eq(letters(marker))
}

/// How many line breaks end the text, counting up to two.
fn trailing_breaks(bytes: &[u8], line_break: &str) -> usize {
    (1..=2).filter(|&count| bytes.ends_with(line_break.repeat(count).as_bytes())).count()
}

struct Line<'a> {
    number: usize,
    text: &'a [u8],
    /// With the line break.
    span: Range<usize>,
    line_break: &'static str,
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut start = Encoding::for_bom(bytes).map_or(0, |(_, length)| length);
    (1..).map_while(move |number| {
        let rest = bytes.get(start..).filter(|rest| !rest.is_empty())?;
        let (text, end) =
            rest.split_at(rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(rest.len()));
        let line_break =
            ["\r\n", "\n", "\r"].into_iter().find(|kind| end.starts_with(kind.as_bytes())).unwrap_or("");
        let span = start..start + text.len() + line_break.len();
        start = span.end;
        Some(Line { number, text, span, line_break })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BOM: &[u8] = b"\xef\xbb\xbf";
    const INNER: &str = "<!-- mwa:sum 0 -->\n```\nrules\n```\n";

    fn inside(text: &str) -> Result<Option<&str>, usize> {
        find(text.as_bytes())
            .map(|found| found.map(|section| &text[section.inner]))
            .map_err(|damage| damage.line)
    }

    #[test]
    fn markers_are_whole_lines_in_any_case_and_spacing() {
        assert_eq!(inside("\u{feff}  <!--MWA: Begin-->\t\r\nx\r\n<!-- mwa:END -->"), Ok(Some("x\r\n")));
        assert_eq!(inside("Text between `<!-- mwa:begin -->` and its end is generated.\n"), Ok(None));
    }

    #[test]
    fn fenced_markers_are_an_example_unless_sealed() {
        assert_eq!(inside(&format!("~~~~\n~~~\n{BEGIN}\n{END}\n~~~~\n")), Ok(None));
        assert_eq!(inside(&format!("```\n{BEGIN}\n```\n{BEGIN}\nx\n{END}\n")), Ok(Some("x\n")));
        assert_eq!(inside(&format!("```sh\nnever closed\n{BEGIN}\n{INNER}{END}\n")), Ok(Some(INNER)));
    }

    #[test]
    fn damage_names_its_line() {
        assert_eq!(inside(&format!("a\n{BEGIN}\nnotes\n")), Err(2));
        assert_eq!(inside(&format!("a\n\n{END}\n")), Err(3));
        assert_eq!(inside(&format!("{BEGIN}\nnotes\n{BEGIN}\n{END}\n")), Err(1));
        assert_eq!(inside(&format!("{BEGIN}\n{END}\n{BEGIN}\n{END}\n")), Err(3));
    }

    #[test]
    fn removal_keeps_the_lines_that_were_added_around_the_section() {
        let remove = |text: String, separator| {
            let section = find(text.as_bytes()).unwrap().unwrap();
            section.remove(text.as_bytes(), Some(&Placement::Appended { separator })).unwrap()
        };
        assert_eq!(remove(format!("old\n\n{BEGIN}\n{END}\nbelow\n"), 2), b"old\nbelow\n");
        assert_eq!(remove(format!("old\n\nabove\n{BEGIN}\n{END}\n"), 1), b"old\n\nabove\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn removing_an_appended_section_gives_back_every_byte(
            pieces in prop::collection::vec(
                prop::sample::select(vec![b"\n".as_slice(), b"\r", b"\r\n", b"a", b"\xe9", b"```", BOM, BEGIN.as_bytes(), END.as_bytes()]),
                0..9,
            )
        ) {
            let file = pieces.concat();
            if find(&file) == Ok(None) {
                let (with, placement) = append(Some(&file), INNER);
                let section = find(&with).unwrap().unwrap();
                prop_assert_eq!(text::lossy(&with[section.inner.clone()]), INNER);
                prop_assert_eq!(section.remove(&with, Some(&placement)), Some(file));
            }
        }
    }
}
