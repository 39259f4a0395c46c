//! What a file is, by its path alone.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Go,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Ruby,
    Shell,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match &*extension(path) {
            "rs" => Self::Rust,
            "go" => Self::Go,
            "py" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "rb" => Self::Ruby,
            "sh" | "bash" | "bats" => Self::Shell,
            _ => return None,
        })
    }

    /// For a script with no extension, by its `#!` line.
    pub fn of_script(text: &str) -> Option<Self> {
        let Some(line) = text.lines().next().and_then(|line| line.strip_prefix("#!")) else {
            return Some(Self::Shell);
        };
        line.split([' ', '/']).find_map(|word| match word.trim_end_matches(|c: char| !c.is_alphabetic()) {
            "sh" | "bash" | "dash" | "zsh" | "bats" => Some(Self::Shell),
            "python" => Some(Self::Python),
            "node" => Some(Self::JavaScript),
            "ruby" => Some(Self::Ruby),
            _ => None,
        })
    }

    pub fn is_ecmascript(self) -> bool {
        matches!(self, Self::JavaScript | Self::TypeScript | Self::Tsx)
    }
}

/// The kinds of file that say which tests run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settings {
    Json,
    Toml,
    Ini,
    Yaml,
    Ci,
    Make,
    /// A runner's arguments, as in `.rspec`.
    Arguments,
    Code,
}

impl Settings {
    pub fn of(path: &str) -> Option<Self> {
        let (name, extension) = (name(path).to_lowercase(), extension(path));
        let tool = name.trim_start_matches('.').split('.').next().unwrap_or_default();
        let is_runners = among(tool, "jest vitest vite playwright ava") && name.contains(".config")
            || among(tool, "mocharc karma");
        let is_ci = folders(path).any(|folder| among(folder, ".github .circleci .buildkite .woodpecker"))
            || among(tool, "gitlab-ci travis azure-pipelines bitbucket-pipelines appveyor drone taskfile");
        Some(match &*extension {
            "json" | "jsonc" if is_runners || among(tool, "package deno") => Self::Json,
            "toml" if among(tool, "cargo pyproject pytest tox nextest") => Self::Toml,
            "ini" | "cfg" if among(tool, "pytest tox setup") => Self::Ini,
            "yml" | "yaml" if is_runners => Self::Yaml,
            "yml" | "yaml" if is_ci => Self::Ci,
            "mk" => Self::Make,
            _ if among(&name, "makefile gnumakefile justfile") => Self::Make,
            _ if among(&name, ".rspec mocha.opts") => Self::Arguments,
            _ if among(&name, "conftest.py spec_helper.rb rails_helper.rb rakefile") => Self::Code,
            _ if is_runners && Language::of(path).is_some() => Self::Code,
            _ => return None,
        })
    }
}

/// Whether a comparison wants this changed file's content.
pub fn matters(path: &str) -> bool {
    !is_foreign(path) && (is_test(path) || Settings::of(path).is_some() || Language::of(path).is_some())
}

/// A test file, a test's helper or fixture, or a snapshot.
pub fn is_test(path: &str) -> bool {
    let in_tests = folders(path).any(|folder| {
        among(&folder.to_lowercase(), "test tests __tests__ __mocks__ __fixtures__ testdata e2e")
            || among(folder, "spec specs") && is_program_code(path)
    });
    let is_guide = among(&stem(path).to_lowercase(), "readme changelog license .gitignore .gitkeep");
    let is_script = extension(path).is_empty() && stem(path) == "test";
    !is_foreign(path)
        && !is_guide
        && (in_tests || is_script || is_snapshot(path) || is_named_as_test(path) && is_source(path))
}

/// Whether the name is one by which runners find a file.
pub fn is_named_as_test(path: &str) -> bool {
    let stem = stem(path);
    let lower = stem.to_lowercase();
    let words: Vec<&str> = lower.split(['_', '-', '.']).collect();
    let (first, last) = (words[0], words[words.len() - 1]);
    match Language::of(path) {
        Some(Language::Go) => stem.ends_with("_test"),
        // Inline tests are found by their attributes, and `test_check.rs` is a module like any other.
        Some(Language::Rust) => last == "tests" || last == "test",
        Some(Language::Python) => among(first, "test tests conftest") || among(last, "test tests"),
        Some(Language::Shell) if extension(path) == "bats" => true,
        Some(_) => {
            among(first, "test tests")
                || words.len() > 1 && among(last, "test tests spec cy")
                || lower.ends_with(".test-d")
        }
        None => {
            first == "test"
                || among(last, "test tests spec")
                || ["Test", "Tests", "Spec"].iter().any(|end| stem.ends_with(end))
        }
    }
}

/// The name of the module that a test file is named after.
pub fn subject(path: &str) -> &str {
    let stem = stem(path).trim_start_matches("test_");
    ["_test", "_spec", ".test", ".spec"].iter().find_map(|end| stem.strip_suffix(end)).unwrap_or(stem)
}

pub fn is_snapshot(path: &str) -> bool {
    among(&extension(path), "snap ambr golden snapshot")
        || name(path).contains(".approved.")
        || folders(path).any(|folder| folder == "__snapshots__" || folder.ends_with("-snapshots"))
}

/// Whether a command could check this file. Prose, pictures, styles and data are not program code.
pub fn is_program_code(path: &str) -> bool {
    is_source(path)
        || extension(path) == "ipynb"
        || among(&name(path).to_lowercase(), "makefile gnumakefile justfile rakefile dockerfile")
}

pub fn is_shell(path: &str, text: &str) -> bool {
    let language = if extension(path).is_empty() { Language::of_script(text) } else { Language::of(path) };
    language == Some(Language::Shell)
}

fn is_source(path: &str) -> bool {
    const OTHERS: &str = "c h cc cpp cxx hpp hh m mm cs fs vb java kt kts scala groovy gradle clj cljs swift \
        dart php pl pm lua r jl ex exs erl hs ml elm zig nim cr sol sql vue svelte astro pyx pyi rake \
        zsh fish ps1 bat cmd tf asm coffee";
    Language::of(path).is_some() || among(&extension(path), OTHERS)
}

/// Dependencies and caches, where a project does not ignore them.
fn is_foreign(path: &str) -> bool {
    const FOLDERS: &str = "node_modules vendor site-packages .venv .tox __pycache__ .pytest_cache .mwa";
    folders(path).any(|folder| among(folder, FOLDERS))
}

pub fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn stem(path: &str) -> &str {
    name(path).rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).map_or(name(path), |(stem, _)| stem)
}

pub fn extension(path: &str) -> String {
    name(path).get(stem(path).len() + 1..).unwrap_or_default().to_lowercase()
}

pub fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit('/').skip(1)
}

/// Whether `word` is one of the space-separated `words`.
pub fn among(word: &str, words: &str) -> bool {
    words.as_bytes().split(|&byte| byte == b' ').any(|one| one == word.as_bytes())
}
