#![no_main]

use mwa::fuzzing::secrets::{by_name, mask};

const KEY: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (mask(text), by_name(text));
    if !text.contains(KEY) {
        let text = format!("{text} {KEY}");
        assert!(!mask(&text).contains(KEY));
        assert!(!by_name(&text).is_ok_and(|stripped| stripped.command.contains(KEY)));
    }
});
