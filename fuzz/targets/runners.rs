#![no_main]

use mwa::fuzzing::runners::Tally;

libfuzzer_sys::fuzz_target!(|output: &str| {
    let tally = Tally::of(output);
    assert!(!(tally.a_test_failed() && tally.no_test_ran().is_some()));
    if !output.contains('\r') {
        assert_eq!(Tally::of(&output.replace('\n', "\r\n")).no_test_ran(), tally.no_test_ran());
    }
});
