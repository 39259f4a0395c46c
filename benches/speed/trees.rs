//! A round in a large repository, beside `git status`.

use std::fmt::Write;
use std::time::Duration;

use crate::measure::{Job, medians};
use crate::support::Sandbox;
use crate::support::rounds::packet;
use crate::table::Goal::AtMost;
use crate::table::Table;

pub fn large(table: &mut Table) {
    let sandbox = repository(20_000);
    compare(table, &sandbox, 15, "20,000 files", 3.5);
    sandbox.write(".gitignore", "node_modules/\n");
    sandbox.commit("Ignore the dependencies");
    (0..50_000).for_each(|number| sandbox.write(format!("node_modules/{}", path(number)), ""));
    compare(table, &sandbox, 15, "20,000 files and an ignored `node_modules` of 50,000", 5.0);
}

pub fn huge(table: &mut Table) {
    compare(table, &repository(200_000), 5, "200,000 files", 3.5);
}

fn compare(table: &mut Table, sandbox: &Sandbox, runs: usize, files: &str, most: f64) {
    let file = path(1234);
    let start = Job::mwa(sandbox, &["round", "start"], "Opened")
        .stdin(packet(&file, &format!("grep -q edit {file}")));
    let finish = Job::mwa(sandbox, &["round", "finish"], "mwa verdict: PASS")
        .stdin(format!("STATUS: DONE\nFiles changed: {file}"));
    let round = || {
        let opening = start.time();
        sandbox.write(&file, sandbox.read(&file) + "// An edit.\n");
        let closing = finish.time();
        sandbox.git(&["commit", "-qam", "Pass a round"]);
        opening + closing
    };
    // At its fastest: a clean tree, and no rewrite of the index.
    let status = Job::git(sandbox, &["--no-optional-locks", "status"], "working tree clean");
    let [round, status] = medians(runs, [&round, &|| status.time()]);
    table.ratio(
        &format!("`round start` and `finish`, {files}"),
        round,
        ("`git status`", status),
        AtMost(most),
    );
}

/// Twenty files to a folder, and twenty folders to a package.
fn path(number: usize) -> String {
    format!("packages/package-{}/module-{}/file-{}.ts", number / 400, number / 20 % 20, number % 20)
}

/// Packed and checked out, as a fresh clone is.
pub fn repository(files: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut commit =
        "commit refs/heads/main\ncommitter Test <test@example.invalid> 0 +0000\ndata 0\nfrom main^0\n"
            .to_owned();
    for number in 0..files {
        let text = format!("export const number = {number};\n");
        write!(commit, "M 644 inline {}\ndata {}\n{text}", path(number), text.len()).unwrap();
    }
    Job::git(&sandbox, &["fast-import", "--quiet"], "").stdin(commit).time();
    sandbox.git(&["reset", "-q", "--hard"]);
    // git rereads the files that are as new as its index, until it has written a later one.
    std::thread::sleep(Duration::from_secs(1));
    sandbox.git(&["status"]);
    assert_eq!(sandbox.git(&["ls-files"]).lines().count(), files);
    sandbox
}
