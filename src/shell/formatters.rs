//! The options and variables with which a formatter, a linter or a test runner writes files.

use super::args::{Args, among};
use super::words::Word;

/// These mean the same to every program that knows them.
const FIXES: &str = "--fix --fix-only --write --autofix --autocorrect --autocorrect-all --auto-correct \
    --auto-correct-all --snapshot-update --snapshot-overwrite --update-snapshot --update-snapshots \
    --updateSnapshot --test-update-snapshots --update-golden --update-goldens --update-baseline \
    --force-regen --regen-all --bless";

/// Options that name a file or folder to write.
const OUTPUTS: &str = "--junitxml --junit-xml --junitfile --html --report-log --log-file --basetemp --out --outfile \
    --output --output-file --outputFile --outDir --outFile --outdir --out-dir --target-dir --coverageDirectory \
    --coverage.reportsDirectory --test-reporter-destination --json-report-file --html-report --xml-report \
    --txt-report --cache-dir --cache-location --coverage-output -coverprofile -cpuprofile -memprofile \
    -blockprofile -mutexprofile -trace -outputdir -out";
/// The programs whose `-o` does so.
const WITH_SHORT_OUTPUT: &str =
    "go eslint stylelint ruff rspec rubocop rustc cc gcc g++ clang clang++ coverage iconv pandoc";

enum Writes {
    With(&'static str),
    Unless(&'static str),
}

fn formatter(name: &str) -> Option<Writes> {
    Some(match name {
        "prettier" | "gofmt" | "goimports" | "gofumpt" | "golines" | "shfmt" | "2to3" | "codespell"
        | "typos" => Writes::With("-w --write-changes"),
        "ruff" => Writes::With("--add-noqa"),
        "eslint" => Writes::With("--init --suppress-all --suppress-rule --prune-suppressions"),
        "biome" => Writes::With("--apply --apply-unsafe"),
        "clang-format" | "autopep8" | "yapf" | "autoflake" | "docformatter" | "yq" => {
            Writes::With("-i --in-place --inplace")
        }
        "rubocop" | "standardrb" => Writes::With(
            "-a -A -x --fix-layout --fix-unsafely --safe-auto-correct --auto-gen-config --regenerate-todo",
        ),
        "ast-grep" | "sg" => Writes::With("-U --update-all"),
        "jest" | "vitest" | "ava" | "playwright" | "react-scripts" | "bun test" | "deno test" => {
            Writes::With("-u --update")
        }
        "comby" => Writes::With("-i -in-place"),
        "mypy" => Writes::With("--install-types"),
        "tap" => Writes::With("--snapshot"),
        "pytest" | "py.test" => Writes::With("--accept --regtest-reset --record-mode --vcr-record"),
        "go test" => {
            Writes::With("-update --update -u -update-golden -update-snapshots -golden -overwrite -regen")
        }
        "cargo insta" => Writes::With("accept review --accept --accept-unseen --force-update-snapshots"),
        "black" | "isort" | "rustfmt" | "ruff format" | "cargo fmt" | "cargo fix" | "go fmt" | "go fix"
        | "deno fmt" | "dprint fmt" | "golangci-lint fmt" | "taplo fmt" | "mix format" | "terraform fmt"
        | "dotnet format" | "pyupgrade" | "stylua" | "rufo" | "mdformat" => Writes::Unless(
            "--check -check --check-only -c -d -diff --check-formatted --verify-no-changes --emit=stdout stdout \
             --stdin --stdin-filename --stdout -",
        ),
        _ => return None,
    })
}

/// Whether one of these options is on: `--fix=false` is not, and the `-a` of `-aD` is.
fn is_on(arguments: &[Word], names: &str) -> bool {
    // Where a long option has one dash, as in Go, letters do not cluster.
    let clusters =
        !names.split(' ').any(|name| name.len() > 2 && name.starts_with('-') && !name.starts_with("--"));
    arguments.iter().any(|word| {
        let (name, value) = word.text.split_once('=').unwrap_or((&word.text, "true"));
        let letters =
            name.strip_prefix('-').filter(|rest| clusters && rest.len() <= 3 && !rest.starts_with('-'));
        let is_clustered =
            letters.is_some_and(|letters| letters.chars().any(|c| among(&format!("-{c}"), names)));
        (among(name, names) || among(&word.text, names) || is_clustered) && !is_off(value)
    })
}

fn is_off(value: &str) -> bool {
    value.is_empty() || among(&value.to_lowercase(), "false 0 no off none never")
}

/// Whether it formats or fixes files in place, or updates snapshots.
pub fn rewrites(program: &str, arguments: &[Word]) -> bool {
    let program = program.split('@').next().unwrap_or_default();
    let subcommand =
        arguments.iter().find(|word| !word.text.starts_with(['+', '-'])).map_or("", |word| &word.text);
    let is_package_manager = among(program, "npm pnpm yarn bun");
    let only_shows = arguments.iter().any(|word| among(&word.text, "--help -h --version -V --diff"));
    let reads_input =
        program == "rustfmt" && Args::of(arguments, "--edition --config --config-path").operands.is_empty();
    if only_shows || reads_input || (is_package_manager && among(subcommand, "audit install add update")) {
        return false;
    }
    let inline_modes = Args::of(arguments, "--inline-snapshot").values("--inline-snapshot");
    let updates_inline = inline_modes
        .iter()
        .flat_map(|modes| modes.text.split(','))
        .any(|mode| among(mode, "fix create update trim review"));
    let passes_update = is_package_manager
        && arguments.iter().any(|word| word.text.starts_with("test") || word.text == "t")
        && is_on(arguments, "-u --update");
    let own = match formatter(&format!("{program} {subcommand}")).or_else(|| formatter(program)) {
        Some(Writes::With(options)) => is_on(arguments, options),
        Some(Writes::Unless(options)) => !is_on(arguments, options),
        None => false,
    };
    own || updates_inline || passes_update || is_on(arguments, FIXES)
}

/// Whether this `NAME=value` makes a test run update what it expects.
pub fn setting_rewrites(setting: &Word) -> bool {
    let Some((name, value)) = setting.text.split_once('=') else { return false };
    let options: Vec<Word> = value.split_whitespace().map(Word::literal).collect();
    let asks = |part: &str| among(part, "UPDATE BLESS OVERWRITE REGEN REGENERATE ACCEPT FIX");
    let is_notice = name.split('_').any(|part| among(part, "NO DISABLE SKIP EULA LICENSE"));
    let passes_options = ["OPTS", "OPTIONS", "FLAGS", "ARGS"].iter().any(|end| name.ends_with(end));
    (name.split('_').any(asks) && !is_notice && !is_off(value))
        || (value == "overwrite" || (name == "TAP_SNAPSHOT" && !is_off(value)))
        || (passes_options && (is_on(&options, FIXES) || is_on(&options, "-u -update --update")))
}

/// The files and folders that its options tell it to write.
pub fn outputs(program: &str, arguments: &[Word]) -> Vec<Word> {
    let mut found = Vec::new();
    for (at, word) in arguments.iter().enumerate() {
        let (name, value) = match word.text.split_once('=') {
            Some((name, value)) => (name, Some(Word { text: value.to_owned(), ..word.clone() })),
            None => (
                word.text.as_str(),
                arguments.get(at + 1).filter(|next| !next.text.starts_with('-')).cloned(),
            ),
        };
        if among(name, OUTPUTS)
            || name.starts_with("--outputFile.")
            || (name == "-o" && among(program, WITH_SHORT_OUTPUT))
        {
            found.extend(value);
        } else if among(name, "--cov-report --out-format") {
            // `xml:coverage.xml`, but not `term:skip-covered`.
            let file = |value: Word| match value.text.split_once(':')? {
                (kind, _) if kind.starts_with("term") => None,
                (_, path) => Some(Word { text: path.to_owned(), ..value.clone() }),
            };
            found.extend(value.and_then(file));
        }
    }
    found.retain(|file| !file.is_device() && !among(&file.text, "- stdout stderr"));
    found
}
