//! The benchmark that `scripts/bench` runs. It times the binary that `MWA_BINARY` names, and prints a table.

/// The tests' helpers run the binary that Cargo builds beside them. Here they get the one that is timed.
macro_rules! env {
    ("CARGO_BIN_EXE_mwa") => {
        concat!(std::env!("CARGO_TARGET_TMPDIR"), "/speed/mwa")
    };
    ($name:literal) => {
        std::env!($name)
    };
}

/// The benchmark plays a scenario itself, and declares no tests.
macro_rules! scenarios {
    ($($tests:tt)*) => {};
}

mod harnesses;
mod history;
#[allow(dead_code, unused_imports, reason = "the benchmark plays a few of the tests' many scenarios")]
#[path = "../../tests/e2e/lab/mod.rs"]
mod lab;
mod measure;
#[allow(dead_code, reason = "as for `lab`")]
#[path = "../../tests/e2e/pair.rs"]
mod pair;
mod records;
#[allow(dead_code, reason = "as for `lab`")]
#[path = "../../tests/e2e/requests.rs"]
mod requests;
mod sources;
mod start;
mod store;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod trees;
mod weakened;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use support::MWA;
use table::Table;

type Group = (&'static str, fn(&mut Table));

/// The quick ones come first.
const GROUPS: &[Group] = &[
    ("start", start::version),
    ("mcp", start::mcp),
    ("install", sources::install),
    ("store", store::big_file),
    ("undo", store::undo),
    ("tests", weakened::check),
    ("hooks", history::hooks_and_rounds),
    ("tree", trees::large),
    ("build", sources::build),
    ("cost", records::cost),
    ("claude-code", harnesses::claude_code),
    ("opencode1", harnesses::opencode1),
    ("opencode2", harnesses::opencode2),
    ("requests", harnesses::requests),
    ("huge-tree", trees::huge),
    ("features", records::features),
];

fn main() -> ExitCode {
    let (flags, chosen): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return ExitCode::SUCCESS;
    }
    match run(&chosen) {
        Ok(table) => ExitCode::from(u8::from(!table.all_hold)),
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::from(2)
        }
    }
}

fn run(chosen: &[String]) -> Result<Table> {
    let names: Vec<&str> = GROUPS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("there is no group `{unknown}`; choose from: {}", names.join(", "));
    }
    let binary = std::env::var_os("MWA_BINARY").context("set MWA_BINARY to the binary to time")?;
    fs_err::create_dir_all(Path::new(MWA).with_file_name(""))?;
    // As an installer does: one large write would leave it in huge pages, all of which count as resident.
    fs_err::copy(&binary, MWA).context("MWA_BINARY must name the binary to time")?;

    let mut table = Table::start();
    for (name, group) in GROUPS {
        if chosen.is_empty() || chosen.iter().any(|wanted| wanted == name) {
            table.heading(name);
            if catch_unwind(AssertUnwindSafe(|| group(&mut table))).is_err() {
                table.broken_off();
            }
        }
    }
    Ok(table)
}
