#![no_main]

use mwa::fuzzing::commands::{cannot_fail, for_manager, for_worker};
use mwa::fuzzing::packet::Packet;
use mwa::fuzzing::scope::Scope;
use mwa_fuzz::{bounds, is_inside, is_protected};

const FOLDERS: [&str; 2] = ["lib/", "tools/"];
const FILES: [&str; 3] = ["src/a.ts", "src/new.ts", "app/[id]/page.tsx"];

libfuzzer_sys::fuzz_target!(|line: &str| {
    // Wildcards outside the project would list the folders of the machine.
    let leaves = line.contains("..")
        || line.contains("away")
        || line.match_indices('/').any(|(at, _)| !line[..at].ends_with(char::is_alphanumeric));
    if leaves && line.contains(['*', '?', '[']) {
        return;
    }
    let bounds = bounds();
    let root = &bounds.tree.root;
    let scope = Scope::new(FOLDERS.into_iter().chain(FILES).map(String::from));
    let packet = Packet { scope, verify: vec!["npm test".into()], ..Packet::default() };

    let always_passes = cannot_fail(line);
    let manager = for_manager(line, root, std::slice::from_ref(&packet), &bounds);
    let Ok(worker) = for_worker(line, root, &packet, &Default::default(), &bounds) else { return };
    for path in &worker.writes {
        let in_folder = FOLDERS.iter().any(|folder| format!("{path}/").starts_with(folder));
        assert!((in_folder || FILES.contains(&path.as_str())) && is_inside(path) && !is_protected(path));
    }
    assert!(worker.proves.is_empty() || (worker.runs_packet_command && !always_passes));
    if let Ok(manager) = manager {
        assert!(manager.commits.is_empty() || line.contains("git commit"), "the worker may commit");
        assert!(worker.writes.is_empty() || !manager.routine, "a write is routine");
    }
});
