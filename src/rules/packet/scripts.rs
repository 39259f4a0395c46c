//! The scripts and tests that a packet's Verify Commands name.

use std::path::Path;

use super::Packet;
use crate::shell::args::{Args, among};
use crate::shell::walk::{Call, calls};
use crate::shell::words::{Place, Word};
use crate::shell::wrappers::is_interpreter;
use crate::sys::worktree::resolve;

const TEST_RUNNERS: &str = "pytest py.test unittest jest vitest mocha ava tap playwright rspec bats phpunit";

impl Packet {
    /// Their project paths. A file that a command only reads or lints is none.
    pub fn scripts(&self, root: &Path) -> Vec<String> {
        let start = Place::at(&root.join(&self.folder));
        let all = self.verify.iter().flat_map(|line| calls(line, start.clone()).unwrap_or_default());
        let mut paths = Vec::new();
        for call in all {
            for word in named_by(&call) {
                // `a.py::test_b` and `a_spec.rb:12` name one test of a file.
                let file = Word { text: word.text.split(':').next().unwrap_or_default().to_owned(), ..word };
                let found = call
                    .place
                    .paths(&file)
                    .into_iter()
                    .map(|path| resolve(&path))
                    .filter(|path| !path.is_dir());
                paths.extend(
                    found.filter_map(|path| Some(path.strip_prefix(root).ok()?.to_str()?.to_owned())),
                );
            }
        }
        paths.sort();
        paths.dedup();
        paths
    }
}

fn named_by(call: &Call) -> Vec<Word> {
    let (name, arguments) = (&call.words[0], &call.words[1..]);
    let mut named = Vec::from_iter(name.text.contains('/').then(|| name.clone()));
    let is_file = |word: &Word| {
        let file = word.text.split(':').next().unwrap_or_default();
        word.wildcard || call.place.paths(&Word::literal(file)).iter().any(|path| path.is_file())
    };
    let runs_tests = among(name.program(), TEST_RUNNERS)
        || arguments.iter().take(2).any(|word| among(&word.text, "test --test")) && name.text != "test";
    if call.is_wrapper {
        return named;
    } else if runs_tests && !among(name.program(), "grep rg") {
        named.extend(Args::of(arguments, "-c --config -k -t").operands.into_iter().filter(is_file));
    } else if is_interpreter(name.program()) || among(name.program(), "source .") {
        let args = Args::leading(arguments, "-o -I -r -W --require --import");
        let is_inline = args.has("-c -p --eval") || (args.has("-e") && !name.program().ends_with("sh"));
        named.extend(args.operands.into_iter().take(1).filter(|script| !is_inline && script.text != "-"));
    }
    named
}
