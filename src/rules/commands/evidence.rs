//! Which lines can serve as evidence: those whose exit code shows each failure.

use std::borrow::Cow;

use crate::rules::{Refusal, Rule};
use crate::shell::args::among;
use crate::shell::failures::{Cause, hidden};
use crate::shell::outcome::cannot_fail;
use crate::shell::read::is_whole;
use crate::shell::walk::{Call, calls};
use crate::shell::words::Place;
use crate::sys::text::one_line;

const OPTIONS: [&str; 3] = ["set -o pipefail; ", "set -e; ", "set -e; set -o pipefail; "];

/// A longer line is not repeated in a refusal.
const SHOWN: usize = 600;

/// Why this line may exit 0 although a part of it has failed, with the line to use instead.
pub fn hides_failure(line: &str) -> Option<Refusal> {
    let (fault, by_hand) = explain(*hidden(line).first()?);
    let fix = match repaired(line) {
        Some(fixed) if fixed.len() <= SHOWN && !fixed.contains('\n') => format!("Use `{fixed}`"),
        Some(fixed) if fixed.ends_with(line) => {
            format!("Start it with `{}`", fixed[..fixed.len() - line.len()].trim_end())
        }
        _ => by_hand.to_owned(),
    };
    Some(Rule::HiddenFailure.refusal(format!("`{}` can hide a failure: {fault}. {fix}", one_line(line, 80))))
}

/// What to do about a part of the line that no option of the shell can fix.
pub fn fix_by_hand(line: &str) -> Option<&'static str> {
    Some(explain(*hidden(&strict(line)).last()?).1)
}

/// The fault, and its fix.
fn explain(cause: Cause) -> (&'static str, &'static str) {
    match cause {
        Cause::Pipe => ("a pipe exits as its last part does", "Start it with `set -o pipefail;`."),
        Cause::Sequence(_) => ("the shell goes on after a part that fails", "Join its parts with `&&`."),
        Cause::Fallback => ("`||` passes over a part that fails", "Leave out the `||` and what follows it."),
        Cause::Background => ("nothing waits for the part before `&`", "Join its parts with `&&`."),
        Cause::Dropped => {
            ("the exit code of one part is dropped", "Run that part on its own, as in `out=$(PART) && …`.")
        }
        Cause::Trap => ("its `trap` exits 0 whatever has failed", "Leave out the `exit 0`."),
    }
}

/// The line with the options that make each failure show. Where none can, it gets all of them, and
/// [`hides_failure`] still objects to it.
pub fn strict(line: &str) -> Cow<'_, str> {
    if hidden(line).is_empty() {
        return Cow::Borrowed(line);
    }
    Cow::Owned(repaired(line).unwrap_or_else(|| format!("{}{line}", OPTIONS[2])))
}

fn repaired(line: &str) -> Option<String> {
    let line =
        &if hidden(line).contains(&Cause::Pipe) { with_patient_readers(line) } else { line.to_owned() };
    let plain = OPTIONS.iter().map(|options| format!("{options}{line}"));
    let inner = OPTIONS.iter().map(|options| in_inner_shells(line, options));
    let both = std::iter::once_with(|| format!("{}{}", OPTIONS[2], in_inner_shells(line, OPTIONS[2])));
    let exiting = ["", OPTIONS[0]].into_iter().map(|options| with_exits(format!("{options}{line}")));
    let mut candidates = plain.chain(inner).chain(both).chain(exiting);
    candidates.find(|fixed| hidden(fixed).is_empty() && is_whole(fixed) && !cannot_fail(fixed))
}

/// `grep -q` and `head` stop reading early, and under `pipefail` the broken pipe fails a program that did no wrong.
fn with_patient_readers(line: &str) -> String {
    let mut stages: Vec<String> = line.split('|').map(str::to_owned).collect();
    for at in 1..stages.len() {
        if stages[at - 1].is_empty() {
            continue;
        }
        let stage = &stages[at];
        let end = stage.find([';', '&', ')', '\'', '"', '\n']).unwrap_or(stage.len());
        let words: Vec<&str> = stage[..end].split_whitespace().collect();
        let lines = match words[..] {
            ["head"] => "10",
            ["head", "-n", count] => count,
            ["head", count] => count.trim_start_matches(['-', 'n']),
            _ => "",
        };
        let is_quiet = |word: &&&str| {
            **word == "--quiet"
                || (word.starts_with('-')
                    && word[1..].chars().all(|c| "qiEFPvwxs".contains(c))
                    && word.contains('q'))
        };
        if lines.parse::<u32>().is_ok() {
            stages[at] = stage.replacen(stage[..end].trim(), &format!("sed -n 1,{lines}p"), 1);
        } else if let Some(quiet) =
            words.iter().find(is_quiet).filter(|_| among(words[0], "grep egrep fgrep rg"))
        {
            let others = if among(quiet, "-q --quiet") {
                String::new()
            } else {
                format!(" {}", quiet.replace('q', ""))
            };
            stages[at] = stage.replacen(&format!(" {quiet}"), &others, 1);
        }
    }
    stages.join("|")
}

/// A shell that the line starts does not inherit its options.
fn in_inner_shells(line: &str, options: &str) -> String {
    let starts = ["sh -c '", "sh -c \"", "sh -lc '", "sh -lc \""];
    let line =
        starts.iter().fold(line.to_owned(), |line, start| line.replace(start, &format!("{start}{options}")));
    // Not every `sh` knows `pipefail`.
    match options.contains("pipefail") {
        true => format!(" {line}").replace(" sh -c ", " bash -c ")[1..].to_owned(),
        false => line,
    }
}

/// `set -e` does not stop after `a && b` or `! a`, nor in a block before `&&`.
fn with_exits(mut line: String) -> String {
    // An `exit` in a block makes the block itself a part that can fail.
    for _ in 0..3 {
        let end = |cause| if let Cause::Sequence(end) = cause { end } else { None };
        let mut ends: Vec<usize> =
            hidden(&line).into_iter().filter_map(end).filter(|&end| line.is_char_boundary(end)).collect();
        ends.sort_unstable();
        ends.dedup();
        for end in ends.into_iter().rev() {
            line.insert_str(end, " || exit");
        }
    }
    line
}

/// Whether the line passes when a test fails, as `! pytest bug.py` does. A test must then have run.
pub fn is_negated(line: &str) -> bool {
    let runs_tests = |call: &Call| {
        let names_tests =
            |text: &str| ["test", "spec", "jest", "mocha"].iter().any(|mark| text.contains(mark));
        !among(call.words[0].program(), "test grep egrep fgrep rg git ls find diff cmp cat jq")
            && call.words.iter().any(|word| names_tests(&word.text) || among(&word.text, "ava tox nox bats"))
    };
    line.contains('!')
        && calls(line, Place::default())
            .is_ok_and(|calls| calls.iter().any(|call| call.negated && !call.is_wrapper && runs_tests(call)))
}
