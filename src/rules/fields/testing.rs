//! What the parsers' tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Any characters, mixed with the pieces that the parsers look for.
pub fn any_text() -> impl Strategy<Value = String> {
    const PIECES: &str = "\n¦\n¦\r\n¦ ¦ ¦\nAllowed Files: ¦\nVerify Command: ¦\nVerify: ¦\nAllowed Commands: ¦\nFeature: ¦\
        \nSTATUS: ¦DONE¦BLOCKED¦\nFiles changed: ¦\nASSUMPTIONS:¦\nOutput:¦\n```\n¦`¦**¦*¦- ¦# ¦> ¦:¦,¦, ¦\"¦'¦“¦”¦(¦)¦[¦]¦{¦}¦<¦>¦\\¦\
        /¦.¦..¦src¦a.ts¦.git¦é¦İ¦→¦ -> ¦exit¦ 1¦$ ¦&&¦npm test¦same¦mwa¦m¦wa¦verdict¦\u{200b}¦*** Add File: ¦*** Move to: ";
    let known = prop::sample::select(PIECES.split('¦').collect::<Vec<_>>()).prop_map(str::to_owned);
    let piece = prop_oneof![9 => known, 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

/// Texts of about `size` bytes that are slow for a parser that is not linear.
pub fn hostile_values(size: usize) -> impl Iterator<Item = String> {
    let units = [
        "a",
        "a ",
        "a.ts, ",
        "\n- a/b.ts",
        "(",
        "{a,",
        "{a,b}",
        "[",
        "`",
        "`a` ",
        "*",
        "a \\\n",
        "\n```",
        " exit",
        "<a",
        "\nVerify: x",
        "mwa ",
    ];
    units.into_iter().map(move |unit| unit.repeat(size / unit.len()))
}

/// Checks a table of cases: `=== name`, the text, `--- gives`, and what `describe` must say of it.
/// The same text with a BOM and CRLF must give the same. Returns the number of cases.
pub fn check_table(table: &str, describe: impl Fn(&str) -> String) -> usize {
    let table = crate::sys::text::with_lf(table);
    let cases: Vec<&str> = table.split("\n=== ").skip(1).collect();
    let mut failures = Vec::new();
    for case in &cases {
        let (name, rest) = case.split_once('\n').unwrap();
        let (text, expected) = rest.split_once("\n--- gives\n").unwrap();
        let variants = [text.to_owned(), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))];
        if let Some(actual) =
            variants.iter().map(|text| describe(text)).find(|actual| actual.trim() != expected.trim())
        {
            failures.push(format!("=== {name}\n{}\n--- but gave\n{actual}", expected.trim()));
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    cases.len()
}
