#![no_main]

use mwa::fuzzing::weakened::{FileChange, Severity, compare, with_tests_of};

// The input is as in the case tables: `@ path`, then lines after `-` (old), `+` (new) or a space (both).
libfuzzer_sys::fuzz_target!(|case: &str| {
    let files: Vec<FileChange> = format!("\n{case}").split("\n@ ").skip(1).filter_map(file).collect();
    let comparison = compare(&files, &["check.sh".into()]);
    for finding in comparison.findings.iter().chain(&comparison.changed) {
        assert!(files.iter().any(|file| file.path == finding.path) && !finding.to_string().contains('\n'));
    }
    for FileChange { path, old, new } in &files {
        with_tests_of(path, new.as_deref().unwrap_or_default(), old.as_deref().unwrap_or_default());
        let crlf = old.as_ref().map(|old| String::from_utf8_lossy(old).replace('\n', "\r\n").into_bytes());
        let saved = compare(&[FileChange { path: path.clone(), old: old.clone(), new: crlf }], &[]);
        assert!(saved.findings.iter().all(|finding| finding.severity == Severity::Note), "{saved:?}");
    }
});

fn file(section: &str) -> Option<FileChange> {
    let (path, lines) = section.split_once('\n')?;
    let side = |other: char| {
        let lines = lines.split(['\r', '\n']).filter(|line| !line.starts_with(other));
        let text: String = lines.filter_map(|line| Some(format!("{}\n", line.get(1..)?))).collect();
        (!text.is_empty()).then(|| text.into_bytes())
    };
    Some(FileChange { path: path.to_owned(), old: side('+'), new: side('-') })
}
