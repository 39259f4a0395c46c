#![no_main]

use mwa::fuzzing::list::List;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(list) = List::parse(bytes, "feature_list.json") else { return };
    assert_eq!(list.text().as_bytes(), bytes);
    let all: Vec<usize> = (1..=list.features.len()).collect();
    let passed = list.with_passing(&all).unwrap();
    assert_eq!(passed.passing(), all.len());
    let failed = passed.with_failing(&all).unwrap();
    assert_eq!(failed.passing(), 0);
    for (before, after) in list.features.iter().zip(&failed.features) {
        assert_eq!(before.text_hash(), after.text_hash(), "more than the pass field changed");
    }
});
