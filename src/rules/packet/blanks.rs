//! Parts of a file's name that a tool fills in, as in `XXXX_add_price.py`.

const WORDS: [&str; 8] = ["timestamp", "ts", "date", "datetime", "number", "next", "hash", "revision"];

/// The `*` pattern that such a name means.
pub fn as_pattern(name: &str) -> Option<String> {
    let (folder, file) =
        name.rsplit_once('/').map_or(("", name), |(folder, file)| (&name[..=folder.len()], file));
    let mut marked = file.to_owned();
    for (open, close) in [('<', '>'), ('{', '}'), ('[', ']')] {
        if let Some((before, rest)) = marked.split_once(open)
            && let Some((blank, after)) = rest.split_once(close)
            && (open == '<'
                || (WORDS.contains(&blank.to_lowercase().as_str()) && after.starts_with(['_', '-'])))
        {
            marked = format!("{}*{after}", before.trim_end_matches('$'));
        }
    }
    let is_dated = file.to_lowercase().contains("yyyy");
    let spell = |piece: &str| {
        let word = piece.trim_end_matches(['_', '-', '.']);
        if is_blank(word) || (is_dated && word.chars().all(|c| "ymdhsYMDHST".contains(c)) && word.len() > 1) {
            format!("*{}", &piece[word.len()..])
        } else {
            piece.to_owned()
        }
    };
    let pattern: String = marked.split_inclusive(['_', '-', '.']).map(spell).collect();
    let keeps_a_name = pattern.split('.').next().is_some_and(|stem| stem.contains(char::is_alphanumeric));
    // Prisma numbers a folder, and not the file in it.
    let folder =
        folder.strip_suffix('/').and_then(as_pattern).map_or_else(|| folder.to_owned(), |above| above + "/");
    let pattern = folder + if keeps_a_name || !file.contains('<') { &pattern } else { file };
    (pattern != name).then_some(pattern)
}

fn is_blank(word: &str) -> bool {
    let marks = word.trim_start_matches('V').trim_start_matches(|c: char| c.is_ascii_digit());
    let repeats = |mark: char| !marks.is_empty() && marks.chars().all(|c| c == mark);
    let is_padded = word.starts_with('0') || word.starts_with("20");
    word == "TIMESTAMP"
        || (word.len() >= 3 && (marks.len() >= 3 || is_padded) && "XxN#?".chars().any(repeats))
}
