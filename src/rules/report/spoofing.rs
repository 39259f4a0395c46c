//! Text of the worker's that could be taken for mwa's verdict.

const PHRASE: &[u8] = b"mwaverdict";

/// The brackets keep it from forming the phrase anew with the text around it.
const HARMLESS: &str = "[worker's claim]";

/// `text` with everything that could be taken for mwa's verdict line made harmless.
pub fn disarm(text: &str) -> String {
    let mut disarmed = String::with_capacity(text.len());
    let (mut matched, mut start) = (0, 0);
    for c in text.chars() {
        let at = disarmed.len();
        disarmed.push(c);
        if is_filler(c) {
            continue;
        }
        // No letter occurs twice in the phrase, so a failed match can only start anew here.
        let letter = fold(c);
        if letter == char::from(PHRASE[0]) {
            (matched, start) = (1, at);
        } else if letter == char::from(PHRASE[matched]) {
            matched += 1;
        } else {
            matched = 0;
        }
        if matched == PHRASE.len() {
            disarmed.replace_range(start.., HARMLESS);
            matched = 0;
        }
    }
    disarmed
}

/// Spacing, Markdown marks, and characters that show as nothing.
fn is_filler(c: char) -> bool {
    const BLANK_LETTERS: [char; 4] = ['\u{115f}', '\u{1160}', '\u{3164}', '\u{ffa0}'];
    c.is_control()
        || " *_~`-".contains(c)
        || !(c.is_ascii() || c.is_alphanumeric())
        || BLANK_LETTERS.contains(&c)
}

/// The lower-case ASCII letter for its capital and its full-width forms.
fn fold(c: char) -> char {
    let narrow = matches!(c, 'Ａ'..='ｚ').then(|| char::from_u32(u32::from(c) - 0xfee0)).flatten();
    narrow.unwrap_or(c).to_ascii_lowercase()
}
