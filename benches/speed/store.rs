//! What the store costs: the time of an undo, and the room that a big file takes.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use walkdir::WalkDir;

use crate::measure::{Job, medians};
use crate::support::Sandbox;
use crate::support::rounds::packet;
use crate::table::Goal::AtMost;
use crate::table::{Figure, Table};

pub fn undo(table: &mut Table) {
    let [few, many] = [100, 1000].map(|files| {
        let sandbox = Sandbox::new();
        write_all(&sandbox, files, "old");
        sandbox.commit("Add the project");
        move || undo_round(&sandbox, files)
    });
    let [few, many] = medians(5, [&few, &many]);
    table.ratio("`round undo`, 1,000 files", many, ("100 files", few), AtMost(12.0));
}

fn write_all(sandbox: &Sandbox, files: usize, word: &str) {
    for number in 0..files {
        sandbox.write(format!("src/{}/{}.txt", number / 20, number % 20), format!("{word} {number}\n"));
    }
}

fn undo_round(sandbox: &Sandbox, files: usize) -> Duration {
    // An undone task keeps its count of attempts.
    sandbox
        .mwa_with_stdin(&["round", "start", "--force"], packet("src/", "grep -q new src/0/0.txt"))
        .exits(0);
    write_all(sandbox, files, "new");
    let round = sandbox.verdict();
    assert_eq!(round["verdict"], "PASS");
    let time = Job::mwa(sandbox, &["round", "undo", &round["round"].to_string()], "Put back").time();
    assert_eq!(sandbox.git(&["status", "--porcelain", "src"]), "");
    time
}

pub fn big_file(table: &mut Table) {
    const SIZE: u64 = 100_000_000;
    let sandbox = Sandbox::with_files();
    // Random, so that no copy of it can be smaller.
    let mut noise = File::open("/dev/urandom").unwrap().take(SIZE);
    std::io::copy(&mut noise, &mut File::create(sandbox.path("dump.bin")).unwrap()).unwrap();
    let stored_after = |task: u32| {
        let (check, work) = (format!("grep -qx {task} a.txt"), format!("echo {task} > a.txt"));
        assert_eq!(sandbox.round("a.txt", &check, &work)["verdict"], "PASS");
        sandbox.git(&["commit", "-qam", "Pass a round"]);
        let files = WalkDir::new(&sandbox.root).into_iter().map(|entry| entry.unwrap().metadata().unwrap());
        files.map(|file| file.len()).sum::<u64>() - SIZE
    };
    let peak = (0..40).map(stored_after).max().unwrap();
    let work = "All that is stored over 40 tasks beside an untracked file";
    // One copy, and a tenth of it for all the rest.
    table.ratio(work, Figure::bytes(peak), ("that file", Figure::bytes(SIZE)), AtMost(1.1));
}
