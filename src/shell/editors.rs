//! Programs that only the manager's rules know: wrappers, formatters and other editors.

use super::args::{Args, among};
use super::programs::{Change, Write, arrivals, writes};
use super::scripts;
use super::words::{Place, Word};

enum Writes {
    With(&'static str),
    Unless(&'static str),
}

fn formatter(name: &str) -> Option<Writes> {
    Some(match name {
        "prettier" | "gofmt" | "goimports" | "gofumpt" | "shfmt" => Writes::With("-w --write"),
        "eslint" | "stylelint" | "oxlint" | "standard" | "markdownlint" | "ruff" | "golangci-lint"
        | "cargo clippy" => Writes::With("--fix"),
        "biome" => Writes::With("--write --fix --apply --apply-unsafe"),
        "clang-format" | "autopep8" | "yapf" | "autoflake" | "yq" => Writes::With("-i --in-place --inplace"),
        "rubocop" => Writes::With("-a -A --autocorrect --autocorrect-all"),
        "black" | "isort" | "rustfmt" | "ruff format" | "cargo fmt" | "cargo fix" | "go fmt" | "deno fmt"
        | "mix format" | "terraform fmt" | "dotnet format" => {
            Writes::Unless("--check -check --check-only -c --check-formatted --verify-no-changes --emit -")
        }
        _ => return None,
    })
}

fn formats(program: &str, arguments: &[Word]) -> bool {
    let has = |names: &str| {
        arguments.iter().any(|word| among(word.text.split('=').next().unwrap_or_default(), names))
    };
    let subcommand = arguments.iter().find(|word| !word.text.starts_with('+')).map_or("", |word| &word.text);
    let program = program.split('@').next().unwrap_or_default();
    let is_script = among(program, "npm pnpm yarn bun") && !among(subcommand, "audit install add update");
    match formatter(&format!("{program} {subcommand}")).or_else(|| formatter(program)) {
        _ if has("--help -h --version -V --diff") => false,
        Some(Writes::With(flags)) => has(flags),
        Some(Writes::Unless(flags)) => !has(flags),
        None => is_script && has("--fix --write"),
    }
}

/// What an editor that the worker has no use for plainly changes.
pub fn edits(program: &str, arguments: &[Word], stdin: Option<&Word>, place: &Place) -> Vec<Write> {
    let args = |valued: &str| Args::of(arguments, valued);
    let content = |words: &[Word]| writes(words, Change::Content, place);
    let or_here =
        |files: Vec<Word>| content(&if files.is_empty() { vec![Word::files_in(".")] } else { files });
    match program {
        "perl" | "ruby" if Args::leading(arguments, "-e -E -M -m -I -r -i?").has("-i") => {
            let args = args("-e -E -M -m -I -r -i?");
            content(args.operands_from(usize::from(!args.has("-e -E"))))
        }
        "truncate" | "shred" | "sponge" | "dos2unix" | "unix2dos" | "ed" => {
            content(&args("-s -r -n --size").operands)
        }
        "dd" => {
            let output =
                |word: &Word| Some(Word { text: word.text.strip_prefix("of=")?.to_owned(), ..word.clone() });
            content(&arguments.iter().filter_map(output).collect::<Vec<_>>())
        }
        "install" if args("").has("-d") => Vec::new(),
        "rsync"
            if args("").has("-n --dry-run")
                || args("").operands.last().is_some_and(|target| target.text.contains(':')) =>
        {
            Vec::new()
        }
        "rsync" => arrivals(&args("-e --exclude --include"), Change::Entry, place),
        "ln" if args("-t").operands.len() == 1 => {
            arrivals(&Args::of(&[arguments, &[Word::literal(".")]].concat(), "-t"), Change::Entry, place)
        }
        "install" | "ln" => arrivals(&args("-t -m -o -g --target-directory"), Change::Entry, place),
        "curl" => content(
            &args("-o -H -d -X -w -u --output")
                .values("-o --output")
                .into_iter()
                .filter(|file| file.text != "-")
                .collect::<Vec<_>>(),
        ),
        "patch" => {
            let args = args("-p -i -d -o -F --input --directory --output");
            let folder = args.values("-d --directory").pop().map(|folder| Word::files_in(&folder.text));
            let file = args.values("-o --output").pop().or(folder).or(args.operands.first().cloned());
            if args.has("--dry-run --help --version") { Vec::new() } else { or_here(Vec::from_iter(file)) }
        }
        _ if formats(program, arguments) => {
            let is_path = |word: &Word| {
                word.text.contains(['/', '*']) || place.paths(word).iter().any(|path| path.exists())
            };
            or_here(args("--config --ignore-path").operands.into_iter().filter(is_path).collect())
        }
        _ => content(&scripts::inline(program, arguments, stdin)),
    }
}
