//! Programs that run another: shells, `env`, `timeout`, `npx`, `xargs` and their kind.

use super::args::{Args, among};
use super::programs::found_by_find;
use super::read::MAX_NESTING;
use super::words::{Place, Word};

/// What Node's package managers run by name, when no script has that name.
const PACKAGE_PROGRAMS: &str = "prettier eslint stylelint oxlint standard markdownlint biome dprint tsc jest vitest \
    mocha ava playwright turbo nx tsx";

/// What a program runs on its caller's behalf.
pub enum Inner {
    Commands(Vec<Vec<Word>>, Place),
    Script(Word),
}

/// `fed` stands for the file names that arrive on standard input.
pub fn inner(
    program: &str,
    arguments: &[Word],
    stdin: Option<&Word>,
    fed: &[Word],
    place: &Place,
) -> Option<Inner> {
    let args = |valued: &str| Args::leading(arguments, valued);
    let run = |words: &[Word]| Some(Inner::Commands(vec![words.to_vec()], place.clone()));
    match program {
        "sh" | "bash" | "zsh" | "dash" => {
            let args = args("-o -O");
            let script = if args.has("-c") {
                args.operands.first()
            } else {
                stdin.filter(|_| args.operands.is_empty())
            };
            script.map(|script| Inner::Script(script.clone()))
        }
        "eval" => {
            let text = arguments.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join(" ");
            Some(Inner::Script(Word {
                known: arguments.iter().all(|word| word.known),
                ..Word::literal(text)
            }))
        }
        "env" | "cross-env" | "sudo" | "doas" => {
            let args = args("-u -g -C -D --unset --user --chdir");
            let place =
                args.values("-C -D --chdir").iter().fold(place.clone(), |place, folder| place.within(folder));
            let words = args.operands.into_iter().skip_while(|word| word.text.contains('='));
            Some(Inner::Commands(vec![words.collect()], place))
        }
        "command" if args("").has("-v -V") => None,
        "command" | "builtin" | "exec" | "nohup" | "setsid" | "time" | "nice" | "stdbuf" | "xvfb-run"
        | "c8" | "nyc" => run(&args("-n -f -o -e -i -r --reporter").operands),
        "timeout" | "gtimeout" => run(args("-s -k --signal --kill-after").operands_from(1)),
        "npx" | "bunx" | "uvx" => run(&args("-p --package --from --with").operands),
        "npm" | "pnpm" | "yarn" | "bun" | "uv" | "poetry" | "pipenv" | "pdm" | "conda" | "pixi" | "rye"
        | "hatch" | "pipx" | "bundle" => {
            const VALUED: &str = "-C -F -n -p -w --name --dir --cwd --prefix --directory --filter --workspace --with --python \
                --project --package --group --extra --env-file";
            let args = args(VALUED);
            let (after, runs_scripts) =
                (Args::leading(args.operands_from(1), VALUED), among(program, "npm pnpm yarn bun"));
            let words = match args.operand(0) {
                "exec" | "dlx" | "x" => &after.operands,
                "run" if !runs_scripts => &after.operands,
                tool if runs_scripts && among(tool, PACKAGE_PROGRAMS) => &args.operands,
                _ => return None,
            };
            let folders =
                [&args, &after].map(|args| args.values("-C --dir --cwd --prefix --directory")).concat();
            let place = folders.iter().fold(place.clone(), |place, folder| place.within(folder));
            Some(Inner::Commands(vec![words.clone()], place))
        }
        _ if program.starts_with("python") => module(arguments).and_then(run),
        "coverage" if args("").operand(0) == "run" => module(arguments.get(1..)?).and_then(run),
        "xargs" => {
            let args = args("-I -n -P -L -d -s -E -a -i?");
            let mark =
                args.values("-I").pop().map(|mark| mark.text).or(args.has("-i").then(|| "{}".to_owned()));
            let words =
                mark.map_or_else(|| [&args.operands, fed].concat(), |mark| fill(&args.operands, &mark, fed));
            run(&words).filter(|_| !args.operands.is_empty())
        }
        "find" => {
            let found = found_by_find(arguments);
            let actions = arguments.split(|word| among(&word.text, "-exec -execdir -ok -okdir")).skip(1);
            let commands = actions.filter_map(|action| action.split(|word| among(&word.text, "; +")).next());
            Some(Inner::Commands(commands.map(|words| fill(words, "{}", &found)).collect(), place.clone()))
        }
        "fd" | "fdfind" => {
            let action = arguments.split(|word| among(&word.text, "-x -X --exec --exec-batch")).nth(1)?;
            run(&[action, &[Word::files_in(".")]].concat())
        }
        _ => None,
    }
}

/// Puts the files in place of `mark`. Inside a longer word, the first stands for them all.
fn fill(words: &[Word], mark: &str, files: &[Word]) -> Vec<Word> {
    let filled = words.iter().flat_map(|word| match files.first() {
        Some(_) if word.text == mark => files.to_vec(),
        Some(file) if !mark.is_empty() && word.text.contains(mark) => {
            vec![Word { text: word.text.replacen(mark, &file.text, 8), ..file.clone() }]
        }
        _ => vec![word.clone()],
    });
    filled.take(super::read::MAX_COMMANDS).collect()
}

/// The command inside wrappers that only change how it runs, and its folder.
pub fn unwrap(words: &[Word], place: &Place) -> (Vec<Word>, Place) {
    let (mut words, mut place) = (words.to_vec(), place.clone());
    for _ in 0..MAX_NESTING {
        let Some((name, arguments)) = words.split_first() else { break };
        match inner(name.program(), arguments, None, &[], &place) {
            _ if among(name.program(), "sudo doas xargs find fd fdfind") => break,
            Some(Inner::Commands(mut one, moved)) if one.len() == 1 && !one[0].is_empty() => {
                (words, place) = (one.remove(0), moved);
            }
            _ => break,
        }
    }
    (words, place)
}

/// Whether the program runs the script that its first operand names.
pub fn is_interpreter(program: &str) -> bool {
    program.starts_with("python")
        || among(program, "sh bash zsh dash node tsx ts-node bun deno ruby perl php")
}

/// What follows the `-m` among Python's own options.
fn module(arguments: &[Word]) -> Option<&[Word]> {
    let at = arguments.iter().position(|word| word.text == "-m")?;
    let before = Args::leading(&arguments[..at], "-W -X --source --rcfile");
    (before.operands.is_empty() && !before.has("-c")).then(|| &arguments[at + 1..])
}
