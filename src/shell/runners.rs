//! Which tool a command runs, and what it has it do, apart from the arguments that only narrow a run.

use std::collections::VecDeque;

use super::args::{Args, among};
use super::recipes::{self, PackageScript};
use super::walk::calls;
use super::words::{Place, Word};
use super::wrappers::{is_interpreter, unwrap};
use crate::sys::worktree::resolve;

/// Tools that have one job, whatever their operands.
const SINGLE: &str = "pytest unittest doctest jest vitest mocha ava tap jasmine rspec cucumber bats phpunit ctest \
    mypy pyright flake8 pylint bandit black isort eslint oxlint stylelint prettier tsc vue-tsc rubocop standardrb \
    shellcheck staticcheck gofmt goimports gofumpt rustfmt gotestsum";
/// Tools whose operands name the project's own tasks.
const TASKS: &str = "make gmake just task rake gradle gradlew mvn mvnw turbo tox nox";
/// Tools whose first operand is their subcommand.
const SUBCOMMANDS: &str = "cargo go deno bun dotnet mix swift ruff biome golangci-lint playwright cypress rails \
    manage.py django-admin react-scripts nx ng next vite";
/// With other arguments, these do something else altogether.
const NO_RUNNERS: &str = "git docker podman docker-compose kubectl ssh curl wget psql mysql sqlite3 redis-cli sudo \
    find xargs awk sed rm mv cp ln tar kill pkill npm pnpm yarn pip pip3 uv poetry bundle gem gh mwa eval source . \
    export set trap env";
/// How many scripts and targets one command is followed through.
const MAX_RECIPES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Its `actions` say what it does. With none, it does its default.
    Chosen,
    /// It does one job, whatever else it is given.
    Single,
}

pub struct Runner {
    /// A program's name, or the absolute path of a script.
    pub tool: String,
    pub kind: Kind,
    /// Its subcommand, or the tasks that it is given.
    pub actions: Vec<String>,
    /// Without wrappers.
    pub words: Vec<Word>,
    pub place: Place,
}

impl Runner {
    pub fn of(words: &[Word], place: &Place) -> Option<Self> {
        let (words, place) = unwrap(words, place);
        let (tool, kind, actions) = identify(&words, &place)?;
        Some(Self { tool, kind, actions, words, place })
    }

    /// The runners of a line, and those of the scripts and targets that it names.
    pub fn all_in(line: &str, place: &Place) -> Vec<Self> {
        let (mut runners, mut lines) = (Vec::new(), VecDeque::from([(line.to_owned(), place.clone())]));
        for _ in 0..MAX_RECIPES {
            let Some((line, place)) = lines.pop_front() else { break };
            for call in calls(&line, place).unwrap_or_default().iter().filter(|call| !call.is_wrapper) {
                runners.extend(Self::of(&call.words, &call.place));
                if let Some(recipe) = recipes::of(&call.words, &call.place) {
                    lines.extend(recipe.lines.into_iter().map(|line| (line, recipe.place.clone())));
                }
            }
        }
        runners
    }

    /// Such as `cargo test`.
    pub fn name(&self) -> String {
        self.actions.iter().fold(self.tool.clone(), |name, action| format!("{name} {action}"))
    }

    /// Whether it plainly runs tests or other checks.
    pub fn is_check(&self) -> bool {
        let names_check = |name: &String| {
            ["test", "spec", "check", "lint", "verify", "e2e", "vet", "clippy"]
                .iter()
                .any(|word| name.contains(word))
        };
        self.kind == Kind::Single || (!self.actions.is_empty() && self.actions.iter().all(names_check))
    }
}

fn identify(words: &[Word], place: &Place) -> Option<(String, Kind, Vec<String>)> {
    let (name, arguments) = words.split_first().filter(|(name, _)| name.known)?;
    let program = name.program().split('@').next()?.replace("py.test", "pytest");
    let chosen = |tool: String, actions: Vec<String>| Some((tool, Kind::Chosen, actions));
    if let Some(script) = PackageScript::of(words, place) {
        return chosen("npm".to_owned(), vec![script.name]);
    }
    if among(&program, SINGLE) {
        let sets_up = arguments.first().is_some_and(|first| among(&first.text, "init --init"));
        return (!sets_up).then_some((program, Kind::Single, Vec::new()));
    }
    if among(&program, TASKS) {
        let args = Args::of(arguments, "-C -f -e -s -k -p --file --filter --tests --directory");
        let mut tasks = args.values(if among(&program, "tox nox") { "-e -s" } else { "-f --file" });
        tasks.extend_from_slice(&args.operands[..args.before_dashes.unwrap_or(args.operands.len())]);
        let is_task = |text: &String| {
            !text.contains('=') && text.parse::<u16>().is_err() && (program != "turbo" || text != "run")
        };
        return chosen(program.clone(), tasks.into_iter().map(|task| task.text).filter(is_task).collect());
    }
    if among(&program, SUBCOMMANDS) {
        let toolchain = usize::from(arguments.first().is_some_and(|first| first.text.starts_with('+')));
        let rest = Args::leading(&arguments[toolchain..], "-C -Z --color --config --settings").operands;
        let first = rest.first().map_or("", |first| &first.text);
        let second = Args::leading(rest.get(1..).unwrap_or_default(), "").operands.into_iter().next();
        let has_second = among(first, "nextest insta xtask mod tool task")
            || (first == "run" && among(&program, "go deno nx"));
        let action = second
            .filter(|_| has_second)
            .map_or(first.to_owned(), |second| format!("{first} {}", second.text));
        return chosen(program, vec![action]);
    }
    if is_interpreter(&program) {
        let args = Args::leading(
            arguments,
            "-o -I -r -W -X --require --import --loader --test-name-pattern --test-reporter",
        );
        if args.has("--test") {
            return Some(("node --test".to_owned(), Kind::Single, Vec::new()));
        }
        let is_inline =
            args.has("-c -p --eval --print") || (args.has("-e -E -i") && !program.ends_with("sh"));
        let (script, rest) =
            args.operands.split_first().filter(|(script, _)| !is_inline && script.text != "-")?;
        return match among(script.program(), SUBCOMMANDS) || among(script.program(), SINGLE) {
            true => identify(&args.operands, place),
            false => Some(unknown(path_of(script, place)?, script, rest)),
        };
    }
    // In a container, what leads up to the runner must stay as it is.
    if among(&program, "docker podman docker-compose") {
        let end = words.iter().position(|word| among(&word.text, SINGLE) || word.text == "test")?;
        let start: Vec<&str> = words[..=end].iter().map(|word| word.text.as_str()).collect();
        return Some((start.join(" "), Kind::Single, Vec::new()));
    }
    let tool = if name.text.contains('/') { path_of(name, place)? } else { program.clone() };
    (!among(&program, NO_RUNNERS)).then(|| unknown(tool, name, arguments))
}

fn path_of(script: &Word, place: &Place) -> Option<String> {
    Some(resolve(place.paths(script).first()?).to_string_lossy().into_owned())
}

/// A test script takes the names of tests. For any other program, a first plain word may be a subcommand.
fn unknown(tool: String, name: &Word, arguments: &[Word]) -> (String, Kind, Vec<String>) {
    if ["test", "spec", "check", "verify"].iter().any(|word| name.text.contains(word)) {
        return (tool, Kind::Single, Vec::new());
    }
    let first = Args::of(arguments, "").operands.into_iter().next().map(|first| first.text);
    let is_word = |text: &String| text.starts_with(char::is_alphabetic) && !text.contains(['.', '/', ' ']);
    (tool, Kind::Chosen, Vec::from_iter(first.filter(is_word)))
}
