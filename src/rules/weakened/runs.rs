//! Commands that run tests, and the arguments that make them run fewer.

use super::paths::{among, name};

/// The tool that this command runs tests with, and the arguments that it gets.
pub fn runner(words: &[String]) -> Option<(&str, &[String])> {
    const RUNNERS: &str = "pytest py.test unittest nose2 tox nox jest vitest mocha _mocha ava tap tape uvu \
        jasmine karma rspec bats phpunit ctest gotestsum nextest";
    const TOOLS: &str = "cargo cross go npm pnpm yarn bun deno node tsx make $(MAKE) just rake rails turbo nx \
        playwright mix dotnet mvn gradle gradlew swift manage.py hatch";
    let is_other = |word: &String| among(word, "install add echo which uninstall --version");
    if words.iter().take(4).any(is_other) {
        return None;
    }
    if let Some(at) = words.iter().position(|word| among(name(word), RUNNERS)) {
        return Some((name(&words[at]), &words[at + 1..]));
    }
    let tool = words.iter().position(|word| among(name(word), TOOLS))?;
    let is_task = |word: &String| {
        among(word, "test tests --test spec")
            || ["test:", "test-", "test_"].iter().any(|start| word.starts_with(start))
    };
    let task = tool + words[tool..].iter().position(is_task)?;
    Some((name(&words[tool]), &words[task + 1..]))
}

/// An argument with which the new command runs or counts fewer tests than the old one.
pub fn narrowing(tool: &str, old: &[String], new: &[String]) -> Option<String> {
    let (old, new) = (Arguments::of(tool, old), Arguments::of(tool, new));
    if let Some(filter) = new.filters.iter().find(|filter| !old.filters.contains(filter)) {
        return Some(filter.clone());
    }
    if let Some(lost) = old.wideners.iter().find(|_| new.wideners.is_empty()) {
        return Some(format!("no {lost}"));
    }
    fewer_places(&old.places, &new.places)
}

/// Compares two lists of the files, folders or patterns to take tests from. An empty one means all.
pub fn fewer_places(old: &[String], new: &[String]) -> Option<String> {
    let root = |place: &str| {
        let fixed = place.split(['*', '{']).next().unwrap_or_default();
        fixed.trim_start_matches("<rootDir>").trim_end_matches("...").trim_matches(['.', '/']).to_owned()
    };
    let is_whole = |place: &String| among(&root(place), " test tests spec src lib __tests__ test_");
    if new.is_empty() || old.is_empty() && new.iter().any(is_whole) {
        return None;
    } else if old.is_empty() {
        return Some(new.join(" "));
    }
    let is_kept = |place: &&String| {
        let (place, is_all) = (root(place), root(place).is_empty());
        new.iter().any(|kept| place.starts_with(&root(kept)) || is_all && is_whole(kept))
    };
    let lost = old.iter().find(|place| !is_kept(place))?;
    // The same number of other places is a move.
    let inner = new.iter().find(|place| root(place).starts_with(&root(lost)) && !old.contains(place));
    inner.cloned().or_else(|| (new.len() < old.len()).then(|| format!("no {lost}")))
}

#[derive(Default)]
struct Arguments {
    filters: Vec<String>,
    wideners: Vec<String>,
    places: Vec<String>,
}

impl Arguments {
    fn of(tool: &str, words: &[String]) -> Self {
        let mut arguments = Self::default();
        let mut words = words.iter().filter(|word| *word != "--").peekable();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                let is_variable = word.contains(['$', '=', '|']) || word.starts_with('{');
                let is_place = word.contains(['/', '.', ':', '_'])
                    || among(tool, "cargo jest")
                    || word.starts_with("test");
                if is_place && !is_variable {
                    arguments.places.push(word.clone());
                }
                continue;
            }
            let (flag, joined) =
                word.split_once('=').map_or((&**word, None), |(flag, value)| (flag, Some(value)));
            let is_switch = among(
                flag,
                "-v -vv -q -x -s -race -cover -short --verbose --quiet --run --ci --coverage --release --locked \
                 --workspace --all --all-features --lib --nocapture --runInBand --recursive --color",
            );
            let value = joined
                .or_else(|| words.next_if(|next| !is_switch && !next.starts_with('-')).map(|next| &**next));
            if is_filter(tool, flag) {
                arguments.filters.push(format!("{flag} {}", value.unwrap_or_default()).trim().to_owned());
            } else if among(flag, "--workspace --all --recursive --include-ignored") {
                arguments.wideners.push(flag.to_owned());
            }
        }
        arguments
    }
}

fn is_filter(tool: &str, flag: &str) -> bool {
    let word = flag.trim_start_matches('-').to_lowercase().replace(['-', '_'], "");
    let has = |parts: &str| parts.split(' ').any(|part| word.contains(part));
    let own = match tool {
        "pytest" | "py.test" | "unittest" => "-k -m --co --lf --last-failed",
        "go" | "gotestsum" => "-run -short -list",
        "cargo" | "cross" | "nextest" => "--lib --bin --bins --doc --test -p --package -E --list",
        "rspec" => "-e -t -P --example --tag",
        "mocha" | "_mocha" => "-g -f -i --invert",
        "jest" | "vitest" | "npm" | "pnpm" | "yarn" | "bun" => "-t -g -o -u --changed --update",
        _ => "",
    };
    among(flag, own)
        || has(
            "skip ignore exclude deselect filter grep only pattern norun dryrun passwithno exitcode updatesnap",
        ) && !has("cov missing install scripts includeignored forbid watch engines warning")
}
