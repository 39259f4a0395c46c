#![no_main]

use mwa::fuzzing::report::{Report, disarm};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let disarmed = disarm(text);
    assert!(!spoofs(&disarmed));
    assert_eq!(disarm(&disarmed), disarmed);

    let report = Report::read(text);
    assert!(report.spoofs_verdict || !spoofs(text));
    let notes = report.notes.iter().map(|note| &note.text);
    let commands = report.verify.iter().map(|claim| &claim.command);
    // Each of these becomes part of one line of a verdict or the ledger.
    for kept in notes.chain(commands).chain(report.files.iter().flatten()).chain([&report.reason]) {
        assert!(!spoofs(kept) && !kept.contains(char::is_control) && kept.chars().count() <= 501, "{kept:?}");
    }
    if !text.contains('\r') && !text.starts_with('\u{feff}') {
        assert_eq!(Report::read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), report);
    }
});

fn spoofs(text: &str) -> bool {
    let shown = text.replace(|c: char| c.is_whitespace() || "*_`\u{200b}".contains(c), "");
    shown.to_ascii_lowercase().contains("mwaverdict")
}
