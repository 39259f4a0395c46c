//! Runs of a Verify Command's runner with other arguments. A worker may make them, and they are no evidence.

use std::path::Path;

use crate::rules::packet::Packet;
use crate::shell::args::among;
use crate::shell::formatters::{rewrites, setting_rewrites};
use crate::shell::read::Command;
use crate::shell::recipes;
use crate::shell::runners::{Kind, Runner};
use crate::shell::words::{Place, Word};

/// For each tool, its other checks.
const SIBLINGS: [(&str, &str); 9] = [
    (
        "cargo",
        "cargo check, cargo clippy, cargo test, cargo nextest run, cargo nextest list, cargo build, cargo fmt, \
         cargo tree, cargo metadata, cargo t, cargo c, rustfmt",
    ),
    ("go", "go test, go vet, go build, go list, go doc, gofmt"),
    ("gotestsum", "go test, go vet, go build"),
    ("deno", "deno test, deno check, deno lint, deno fmt"),
    ("dotnet", "dotnet test, dotnet build"),
    ("ruff", "ruff check, ruff format, ruff rule"),
    ("biome", "biome check, biome lint, biome format, biome ci"),
    ("manage.py", "manage.py test, manage.py check, manage.py showmigrations"),
    ("rails", "rails test"),
];

/// A file's extension, and the runners that would run such a test, which may also be run by itself.
const TEST_FILES: [(&str, &str); 3] =
    [("py", "pytest, unittest"), ("rb", "rake, rails"), ("js mjs cjs ts", "node --test")];

/// Options without which a check writes.
const ONLY_CHECKS: &str = "--check -check --noEmit --dry-run --check-only";

/// Variables that change which program runs.
const UNSAFE_SETTINGS: &str = "PATH path BASH_ENV ENV IFS LD_PRELOAD DYLD_INSERT_LIBRARIES RUSTC_WRAPPER";

pub enum Narrower {
    /// It is a run of the Verify Command at this position, but for its wrappers and variables.
    Wrapped(usize, Runner),
    Other(Runner),
    Writes,
}

/// `None` when it is no run of this packet's runners.
pub fn classify(command: &Command, packet: &Packet, root: &Path) -> Option<Narrower> {
    let run = Runner::of(&command.words, &command.place)?;
    let start = Place::at(&root.join(&packet.folder));
    let runners = packet.verify.iter().enumerate().flat_map(|(position, line)| {
        Runner::all_in(line, &start).into_iter().map(move |runner| (position, runner))
    });
    let related: Vec<(usize, Runner)> = runners.filter(|(_, own)| narrows(own, &run)).collect();
    let settings = || command.assignments.iter().chain(&command.words).filter(|word| is_setting(word));
    if related.is_empty() || !settings().all(is_safe_setting) && !settings().any(setting_rewrites) {
        return None;
    }
    if settings().any(setting_rewrites)
        || writes(&run)
        || related.iter().all(|(_, own)| stops_checking(own, &run))
    {
        return Some(Narrower::Writes);
    }
    let is_same = |(_, own): &&(usize, Runner)| own.words == run.words && own.place.cwd == run.place.cwd;
    Some(match related.iter().find(is_same) {
        Some((position, _)) => Narrower::Wrapped(*position, run),
        None => Narrower::Other(run),
    })
}

fn narrows(own: &Runner, run: &Runner) -> bool {
    let is_listed = |name: &str, list: &str| list.split(", ").any(|listed| listed == name);
    let same_actions = run.actions.iter().all(|action| own.actions.contains(action))
        && run.actions.is_empty() == own.actions.is_empty();
    let is_sibling =
        SIBLINGS.iter().any(|(tool, checks)| *tool == own.tool && is_listed(&run.name(), checks));
    let extension = run.tool.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_test_file = run.kind == Kind::Single
        && TEST_FILES
            .iter()
            .any(|(extensions, tools)| among(extension, extensions) && is_listed(&own.tool, tools));
    (own.tool == run.tool && same_actions)
        || is_sibling
        || is_test_file
        || (own.name() == "rake spec" && run.tool == "rspec")
}

fn writes(run: &Runner) -> bool {
    let rewrites = |run: &Runner| {
        // In a container, the runner is not the first word.
        let starts = run
            .words
            .iter()
            .enumerate()
            .filter(|(at, word)| *at == 0 || run.tool.ends_with(&format!(" {}", word.text)));
        starts.into_iter().any(|(at, name)| rewrites(name.program(), &run.words[at + 1..]))
    };
    let recipe = recipes::of(&run.words, &run.place);
    let mut inner = recipe
        .iter()
        .flat_map(|recipe| recipe.lines.iter().flat_map(|line| Runner::all_in(line, &recipe.place)));
    rewrites(run) || builds_program(run) || inner.any(|inner| rewrites(&inner))
}

/// `go build` leaves a program in the working folder, when it is given one main package.
fn builds_program(run: &Runner) -> bool {
    let arguments = &run.words[1..];
    if run.tool != "go" || arguments.iter().any(|word| word.text == "-o" || word.text.starts_with("-o=")) {
        return false;
    }
    let last = arguments.last().filter(|last| last.text != "build" && !last.text.starts_with('-'));
    let package = run.place.paths(last.unwrap_or(&Word::literal(".")));
    (run.name() == "go build" && package.iter().any(|path| path.is_file() || path.join("main.go").exists()))
        || (run.name() == "go test" && arguments.iter().any(|word| word.text == "-c"))
}

fn stops_checking(own: &Runner, run: &Runner) -> bool {
    let only_checks = |runner: &Runner| runner.words.iter().any(|word| among(&word.text, ONLY_CHECKS));
    // These write only with an option, or have other ways to only check, which `rewrites` knows.
    let is_known = among(&run.tool, "prettier black isort ruff cargo rustfmt deno");
    own.name() == run.name() && only_checks(own) && !only_checks(run) && !is_known
}

fn is_setting(word: &Word) -> bool {
    let name = word.text.split_once('=').map_or("", |(name, _)| name);
    name == "path"
        || (!name.is_empty()
            && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_'))
}

/// Whether a worker may give this `NAME=value` to a run.
pub fn is_safe_setting(setting: &Word) -> bool {
    let name = setting.text.split('=').next().unwrap_or_default();
    !among(name, UNSAFE_SETTINGS) && !name.starts_with("GIT_") && !setting_rewrites(setting)
}
