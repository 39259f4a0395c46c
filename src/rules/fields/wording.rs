//! Telling a value from the words that models put in its place or around it.

const NOTHING: &str = "none, n a, na, nothing, not applicable, none needed, none required, none made, \
    none noted, nothing to report, no assumptions, no assumptions made, no disagreement, no disagreements, \
    no objections, no changes, no files, no files changed, no change";

const UNDECIDED: &str = "tbd, tba, todo, to be determined, to be decided, as needed, as required, \
    as appropriate, as necessary, whatever, any, etc, xxx, unknown, placeholder, various, manual";

/// Words that begin sentences, and neither a command nor a file's name.
const SENTENCE_STARTS: &str = "a, after, again, all, also, an, and, any, are, as, avoid, be, before, both, \
    but, by, can, cannot, check, confirm, could, did, do, does, don't, each, ensure, everything, except, \
    excluding, execute, expected, failed, failing, fails, from, i, in, is, it, its, keep, leave, manually, \
    must, never, no, none, not, nothing, of, ok, on, once, only, or, passed, passes, please, ran, re-run, \
    rerun, run, same, see, should, skipped, still, that, the, then, these, this, to, unchanged, use, \
    verify, was, we, when, which, with, without, you, your";

/// Whether a list with commas holds this phrase, in any letter case.
pub fn is_among(phrase: &str, list: &str) -> bool {
    list.split(", ").any(|listed| listed.eq_ignore_ascii_case(phrase))
}

/// Lower-case words with single spaces, and no punctuation.
pub fn plain(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Whether it says that there is nothing, as `none`, `(n/a)` and `None - all checked` do.
pub fn is_nothing(text: &str) -> bool {
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric());
    let end = [" (", " -", "—", "–", ". ", "; ", ", "].iter().filter_map(|mark| text.find(mark)).min();
    let (start, remark) = text.split_at(end.unwrap_or(text.len()));
    let qualified =
        plain(remark).split(' ').any(|word| is_among(word, "but, except, though, although, however"));
    // With more after them these begin a note, as in `Empty (no lines) carts are refused`.
    let is_bare = text.is_empty() || is_among(&plain(text), "no, nil, null, empty");
    is_bare || (is_among(&plain(start), NOTHING) && !qualified)
}

/// Whether it stands where a value should, as `<files>`, `TBD` and `...` do.
pub fn is_placeholder(text: &str) -> bool {
    let text = text.trim_matches(['`', '"', '\'', ' ']);
    let within = |open: &str, close: &str| {
        let inside = text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close));
        inside.is_some_and(|inside| {
            !inside.contains(close)
                && (open == "<" || inside.chars().all(|c| c.is_alphabetic() || " _-".contains(c)))
        })
    };
    let undecided = is_among(&plain(text), UNDECIDED) && !text.contains(['/', '*']);
    undecided
        || within("<", ">")
        || within("[", "]")
        || within("{", "}")
        || within("{{", "}}")
        || ["...", "…", "?", "???"].contains(&text)
}

/// Whether a follow-up's value refers to the packet before it, as `same as before` does.
pub fn says_unchanged(value: &str) -> bool {
    let first = value.split([' ', ',']).next().unwrap_or_default();
    ["same", "unchanged"].contains(&plain(first).as_str())
        || ["as before", "as above", "the same", "no change"]
            .iter()
            .any(|start| value.to_lowercase().starts_with(start))
}

pub fn starts_sentence(word: &str) -> bool {
    is_among(word.trim_end_matches([',', '.', ':', '!']), SENTENCE_STARTS)
}

/// Whether it forbids what it goes on to name.
pub fn is_negative(text: &str) -> bool {
    plain(text)
        .split(' ')
        .any(|word| is_among(word, "not, never, don, no, avoid, except, excluding, without"))
}

/// The text inside a pair of marks that wrap all of it, such as `**` or `"`.
pub fn inside<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.is_empty() && !inner.contains(close))
}
