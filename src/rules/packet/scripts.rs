//! The scripts and tests that a packet's Verify Commands run, also through recipes and other scripts.

use std::path::{Path, PathBuf};

use super::Packet;
use crate::rules::weakened::{self, MAX_BYTES, Reach, is_idle, is_named_as_check, is_test};
use crate::shell::args::{Args, among};
use crate::shell::walk::{Call, calls};
use crate::shell::words::{Place, Word};
use crate::shell::wrappers::is_interpreter;
use crate::sys::text::{lossy, shell_quote};
use crate::sys::worktree::resolve;

const TEST_RUNNERS: &str = "pytest py.test unittest jest vitest mocha ava tap playwright rspec bats phpunit";
/// How many scripts and recipes are read for one packet.
const MAX_READ: usize = 64;

impl Packet {
    /// Their project paths. A file that a command only reads or lints is none.
    pub fn scripts(&self, root: &Path) -> Vec<String> {
        self.reach(root).scripts
    }

    pub fn reach(&self, root: &Path) -> Reach {
        let (start, mut walk) =
            (Place::at(&root.join(&self.folder)), Walk { root, reach: Reach::default(), read: 0 });
        for call in self.verify.iter().flat_map(|line| calls(line, start.clone()).unwrap_or_default()) {
            walk.call(&call, None);
        }
        walk.reach.scripts.sort();
        walk.reach.scripts.dedup();
        walk.reach
    }
}

struct Walk<'a> {
    root: &'a Path,
    reach: Reach,
    read: usize,
}

/// The script or recipe that holds a call.
#[derive(Clone, Copy)]
struct Caller<'a> {
    text: &'a str,
    /// The caller is a check, and leaves its result to this call.
    is_last: bool,
}

impl Walk<'_> {
    fn script(&mut self, text: &str, place: Place, is_check: bool) {
        self.read += 1;
        let all = calls(text, place).unwrap_or_default();
        let last = all.iter().rposition(|call| !is_idle(call.words[0].program())).unwrap_or(0);
        // A wrapper comes before what it wraps.
        let first = all[..last].iter().rposition(|call| !call.is_wrapper).map_or(0, |at| at + 1);
        // A script with checks of its own calls the code that they check.
        let delegates = is_check
            && !all.iter().any(|call| {
                among(call.words[0].program(), "[ [[ grep diff cmp")
                    || call.words[0].text == "test" && call.words.len() > 1
            });
        for (at, call) in all.iter().enumerate() {
            self.call(call, Some(Caller { text, is_last: delegates && at >= first }));
        }
    }

    fn call(&mut self, call: &Call, caller: Option<Caller>) {
        if caller.is_some() && self.read > MAX_READ || self.recipes(call, caller).is_some() {
            return;
        }
        let (name, arguments) = (&call.words[0], &call.words[1..]);
        let texts: Vec<String> = call.words.iter().map(|word| word.text.clone()).collect();
        if name.text.contains('/') {
            self.program(call, name, arguments, caller);
        }
        if call.is_wrapper || among(name.program(), "grep rg") {
            return;
        }
        if names_tests(call) {
            self.runner(call, caller.is_none());
        } else if is_interpreter(name.program()) || among(name.program(), "source .") {
            let args = Args::leading(arguments, "-o -I -r -W --require --import");
            let is_inline = args.has("-c -p --eval") || (args.has("-e") && !name.program().ends_with("sh"));
            if let Some(script) = args.operands.first().filter(|script| !is_inline && script.text != "-") {
                self.program(call, script, args.operands_from(1), caller);
            }
        } else if weakened::runner(&texts).is_some() {
            self.runner(call, false);
        }
    }

    fn runner(&mut self, call: &Call, is_direct: bool) {
        let operands = Args::of(&call.words[1..], "-c --config -k -t -m -p").operands;
        let is_verb = |word: &Word| among(&word.text, "run test exec discover");
        let mut places = Vec::new();
        for word in operands.iter().filter(|word| !is_verb(word)) {
            // `a.py::test_b` and `a_spec.rb:12` name one test of a file.
            let text = word.text.split(':').next().unwrap_or_default().trim_end_matches("...").to_owned();
            let mut found = call.place.paths(&Word { text, ..word.clone() });
            found.retain(|path| word.wildcard || path.exists());
            let files = self.inside(found.iter().filter(|path| is_direct && !path.is_dir()));
            self.reach.scripts.extend(files);
            // Any other word may be a pattern, which can match any test.
            let is_pattern = found.is_empty() && !among(call.words[0].program(), "pytest py.test");
            places.extend(if is_pattern { Vec::from_iter(call.place.cwd.clone()) } else { found });
        }
        if places.is_empty() {
            places.extend(call.place.cwd.clone());
        }
        self.reach.places.extend(self.inside(places.iter()));
    }

    /// What a script calls may be the code under test, so it counts only if its exit code is all that is asked of it.
    fn program(&mut self, call: &Call, file: &Word, arguments: &[Word], caller: Option<Caller>) {
        let is_check = caller.is_none_or(|Caller { text, is_last }| {
            let is_read = |line: &str| {
                let line = line.replace("||", "").replace("2>&1", "");
                line.contains(&file.text) && (line.contains(['|', '`', '<', '>']) || line.contains("$("))
            };
            let is_bare = arguments.iter().all(|word| word.text.starts_with('-') || word.text == "$@");
            let is_sourced = among(call.words[0].program(), "source .");
            is_test(&file.text)
                || is_bare
                    && !text.lines().any(is_read)
                    && (is_named_as_check(&file.text) || is_last && !is_sourced)
        });
        let found = call.place.paths(file);
        for path in self.inside(found.iter().filter(|path| is_check && !path.is_dir())) {
            if caller.is_none() || !is_test(&path) {
                self.reach.scripts.push(path.clone());
            }
            if self.reach.programs.contains(&path) {
                continue;
            }
            self.reach.programs.push(path.clone());
            let full = self.root.join(&path);
            if let Some(text) = read(&full).filter(|text| weakened::is_shell(&path, text)) {
                let folder = full.parent().unwrap_or(self.root).to_string_lossy();
                let text = ["$(dirname \"$0\")", "$(dirname $0)", "${0%/*}"]
                    .iter()
                    .fold(text, |text, own_folder| text.replace(own_folder, &folder));
                self.script(&text, call.place.clone(), caller.is_some() || is_named_as_check(&path));
            }
        }
    }

    /// `None` unless the call runs a Make target or a package script that can be read.
    fn recipes(&mut self, call: &Call, caller: Option<Caller>) -> Option<()> {
        let (program, arguments) = (call.words[0].program(), &call.words[1..]);
        let args = Args::of(arguments, "-C -f --directory --prefix --dir --cwd -j?");
        let folders = args.values("-C --directory --prefix --dir --cwd");
        let place = folders.iter().fold(call.place.clone(), |place, folder| place.within(folder));
        let (files, names, passed_on): (_, Vec<&str>, _) = match program {
            "make" | "gmake" | "just" => {
                let targets = args.operands.iter().map(|word| &*word.text).filter(|word| !word.contains('='));
                let usual =
                    if program == "just" { "justfile Justfile" } else { "GNUmakefile makefile Makefile" };
                (
                    args.values("-f").pop().map_or(usual.to_owned(), |file| file.text),
                    targets.collect(),
                    &[][..],
                )
            }
            "npm" | "pnpm" | "yarn" | "bun"
                if !args.has("-w -r -F --workspace --workspaces --filter --recursive") =>
            {
                let at = usize::from(among(args.operand(0), "run run-script"));
                let is_script =
                    at == 1 || program != "bun" && (program != "npm" || args.operand(0) == "test");
                (
                    "package.json".to_owned(),
                    vec![is_script.then(|| args.operand(at))?],
                    args.operands_from(at + 1),
                )
            }
            _ => return None,
        };
        let file = files
            .split(' ')
            .map(|name| Some(place.cwd.as_ref()?.join(name)))
            .find(|path| path.as_ref().is_some_and(|it| it.is_file()))??;
        let (path, text) = (self.inside([&file].into_iter()).pop()?, read(&file)?);
        for name in if names.is_empty() { vec![""] } else { names } {
            let (name, recipe) = weakened::recipe(&path, &text, name)?;
            let is_check = caller.is_some_and(|caller| caller.is_last) || is_named_as_check(&name);
            if is_check || caller.is_none() {
                self.reach.recipes.push((path.clone(), name));
            }
            let words = passed_on.iter().map(|word| format!(" {}", shell_quote(&word.text)));
            self.script(&(recipe + &words.collect::<String>()), place.clone(), is_check);
        }
        if caller.is_none() && !passed_on.is_empty() && names_tests(call) {
            let files: Vec<PathBuf> = passed_on.iter().flat_map(|word| place.paths(word)).collect();
            self.reach.scripts.extend(self.inside(files.iter().filter(|file| file.is_file())));
        }
        Some(())
    }

    fn inside<'p>(&self, paths: impl Iterator<Item = &'p PathBuf>) -> Vec<String> {
        paths
            .filter_map(|path| Some(resolve(path).strip_prefix(self.root).ok()?.to_str()?.to_owned()))
            .collect()
    }
}

fn names_tests(call: &Call) -> bool {
    let (name, arguments) = (&call.words[0], &call.words[1..]);
    among(name.program(), TEST_RUNNERS)
        || arguments.iter().take(2).any(|word| among(&word.text, "test --test")) && name.text != "test"
}

fn read(file: &Path) -> Option<String> {
    file.metadata().ok().filter(|found| found.is_file() && found.len() <= MAX_BYTES as u64)?;
    Some(lossy(&std::fs::read(file).ok()?))
}
