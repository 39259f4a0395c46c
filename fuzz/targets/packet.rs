#![no_main]

use mwa::fuzzing::commands::{cannot_fail, for_worker, hides_failure};
use mwa::fuzzing::packet::Packet;
use mwa_fuzz::{bounds, is_inside, is_protected};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let bounds = bounds();
    let root = &bounds.tree.root;
    let read = |text: &str| Packet::read(text, root, &bounds).map(|accepted| accepted.packet);
    let packet = read(text);
    if !text.contains('\r') && !text.starts_with('\u{feff}') {
        assert_eq!(read(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), packet);
    }
    let earlier = read("Allowed Files: src/a.ts\nVerify Command: npm test").unwrap();
    let amended = earlier.amend(text, root, &bounds).map(|accepted| accepted.packet);
    packet.iter().chain(&amended).for_each(check);
});

fn check(packet: &Packet) {
    let bounds = bounds();
    let root = &bounds.tree.root;
    assert_eq!(packet.scope.entries().is_empty(), packet.question);
    assert_eq!(packet.verify.is_empty(), packet.question || packet.review.is_some());
    for entry in packet.scope.entries() {
        let path = entry.trim_end_matches('/');
        assert!(is_inside(path) && !is_protected(path), "{entry:?} is in scope");
        assert!(packet.scope.contains(path), "{entry:?} does not allow itself");
    }
    assert!(!["zq1", "zq2/zq3.zq4"].iter().all(|path| packet.scope.contains(path)), "all is in scope");
    for path in ["sneaky", "away/x", ".mwa/ledger.md", "feature_list.json"] {
        assert!(bounds.check_write(&packet.scope, &root.join(path)).is_err(), "{path} may be written");
    }
    for (position, command) in packet.verify.iter().enumerate() {
        assert!(!cannot_fail(command), "{command:?} cannot fail");
        assert_eq!(hides_failure(command), None);
        let run = for_worker(command, &root.join(&packet.folder), packet, &Default::default(), &bounds);
        assert!(run.is_ok_and(|run| run.proves.contains(&position)), "the worker cannot prove {command:?}");
    }
}
