//! Compares what runner settings and CI files run, and what they count.

use super::entries::{self, Entry};
use super::finding::{Comparison, quote};
use super::paths::{Settings, among, name};
use super::reach::{Reach, is_idle, is_named_as_check};
use super::read::shapes::has_any;
use super::read::shell::{self, OnFailure};
use super::runs::{fewer_places, narrowing, runner};
use super::syntax::Unread;
use super::tokens::Lexer;

/// Both versions of one settings file. A version that does not exist is empty.
pub struct Change<'a> {
    path: &'a str,
    entries: [Vec<Entry>; 2],
    runs: [Vec<Run>; 2],
    format: Settings,
    reach: &'a Reach,
}

/// A command that runs tests.
struct Run {
    /// The script, target or key that holds it.
    owner: String,
    line: usize,
    words: Vec<String>,
    /// What keeps its failure from counting.
    hidden_by: Option<String>,
}

impl<'a> Change<'a> {
    pub fn read(
        path: &'a str,
        format: Settings,
        texts: [Option<&str>; 2],
        reach: &'a Reach,
    ) -> Result<Self, Unread> {
        let [old, new] =
            texts.map(|text| text.map_or(Ok(Vec::new()), |text| entries::read(path, format, text)));
        let entries = [old?, new?];
        let runs = [0, 1].map(|side| {
            runs(format, &entries[side], |entry| {
                is_recipe(format, entry) && reach.has_recipe(path, &entry.key)
            })
        });
        Ok(Self { path, entries, runs, format, reach })
    }

    /// A check that a recipe of the Verify Command has lost, with nothing in its place.
    fn dropped(&self, entry: &Entry) -> Option<String> {
        let commands = |side: usize| -> Vec<String> {
            let same = self.entries[side]
                .iter()
                .filter(|other| other.key == entry.key && is_recipe(self.format, other));
            let lines: Vec<String> = same.flat_map(|entry| lines(self.format, entry)).collect();
            let parts = lines.iter().flat_map(|line| line.split(['&', ';', '|']));
            let parts = parts.map(|part| part.trim().trim_start_matches(['@', '-']).to_owned());
            parts.filter(|part| !is_idle(part.split(' ').next().unwrap_or_default())).collect()
        };
        if !is_recipe(self.format, entry) || !self.reach.has_recipe(self.path, &entry.key) {
            return None;
        }
        let (old, new) = (commands(0), commands(1));
        let is_check = |command: &&String| {
            new.is_empty() || checks(&command.split(' ').map(str::to_owned).collect::<Vec<_>>())
        };
        let lost = old.iter().rev().filter(|command| !new.contains(command)).find(is_check);
        lost.filter(|_| new.iter().all(|command| old.contains(command))).cloned()
    }
}

/// The name and the shell script of a Make target or a package script. No name means the first target.
pub fn recipe(path: &str, text: &str, name: &str) -> Option<(String, String)> {
    let format = Settings::of(path)?;
    let entries = entries::read(path, format, text).ok()?;
    let is_named = |entry: &&Entry| entry.key == name || name.is_empty() && format == Settings::Make;
    let entry = entries.iter().filter(|entry| is_recipe(format, entry)).find(is_named)?;
    let lines = lines(format, entry);
    let lines: Vec<&str> = lines.iter().map(|line| line.trim_start_matches(['-', '@'])).collect();
    Some((entry.key.clone(), lines.join("\n").replace("$(MAKE)", "make")))
}

fn is_recipe(format: Settings, entry: &Entry) -> bool {
    match format {
        // `A := b` sets a variable.
        Settings::Make => {
            !entry.key.starts_with('.') && !entry.key.contains('=') && !entry.values[0].starts_with('=')
        }
        _ => entry.parents == ["scripts"],
    }
}

fn lines(format: Settings, entry: &Entry) -> Vec<String> {
    if format != Settings::Make {
        return entry.values.clone();
    }
    // A target's first value is its prerequisites.
    let needs = entry.values[0].split_whitespace().take_while(|need| !need.starts_with('#'));
    let needs = needs.filter(|_| !entry.key.starts_with('.')).map(|need| format!("make {need}"));
    needs.chain(entry.values[1..].iter().map(|line| line.replace("$$", "$"))).collect()
}

/// Whether a command of a recipe checks something, and does not merely prepare for that.
fn checks(words: &[String]) -> bool {
    let program = words.first().map_or("", |word| name(word));
    let starts_another = among(program, "sh bash python python3 node ruby make just npm pnpm yarn");
    let named = words.iter().take(if starts_another { 3 } else { 1 });
    runner(words).is_some() || among(program, "[ [[ grep diff cmp") || { named }
        .any(|word| is_named_as_check(word))
}

pub fn compare(changes: &[Change], comparison: &mut Comparison) {
    let all = |side: usize| changes.iter().flat_map(move |change| &change.runs[side]);
    for change in changes {
        let [old, new] = &change.runs;
        let counts = |run: &&Run| run.hidden_by.is_none();
        let mut gained: Vec<&Run> = new.iter().collect();
        let mut is_kept = |was: &&Run| {
            let same = gained.iter().position(|is| {
                let has_heir = new.iter().any(|other| other.owner == was.owner);
                is.words == was.words
                    && is.hidden_by.is_some() == was.hidden_by.is_some()
                    && (is.owner == was.owner || !has_heir)
            });
            same.map(|at| gained.remove(at)).is_some()
        };
        let lost: Vec<&Run> = old.iter().filter(|was| !is_kept(was)).collect();
        for was in lost.into_iter().filter(counts) {
            let (tool, arguments) = runner(&was.words).unwrap_or_default();
            let command = quote(&was.words.join(" "));
            let fault = |is: &Run| match (&is.hidden_by, runner(&is.words)) {
                (Some(cause), _) => {
                    Some(("failure-ignored", format!("a failure of {command} no longer counts: {cause}")))
                }
                (None, Some((same, now))) if same == tool => narrowing(tool, arguments, now).map(|filter| {
                    ("tests-deselected", format!("{command} now runs fewer tests: {}", quote(&filter)))
                }),
                _ => None,
            };
            let mut heirs: Vec<&Run> = gained.iter().copied().filter(|is| is.owner == was.owner).collect();
            if heirs.iter().any(|is| runner(&is.words).is_some_and(|(same, _)| same == tool)) {
                heirs.retain(|is| runner(&is.words).is_some_and(|(same, _)| same == tool));
            }
            // One run that became several, each with its own share of the tests, is a split.
            let is_split = heirs.iter().copied().filter(counts).count() > 1 && heirs.len() > old.len();
            // Another script is no heir of this one.
            heirs.retain(|is| !tool.is_empty() || is.words == was.words);
            if let Some(is) =
                heirs.first().filter(|_| !is_split && heirs.iter().all(|is| fault(is).is_some()))
            {
                let (kind, message) = fault(is).unwrap_or_default();
                comparison.weakened(change.path, is.line, kind, message);
                continue;
            }
            let stays = |entry: &Entry| entry.key == was.owner && among(&was.owner, "test check");
            let is_emptied =
                change.entries[1].iter().any(stays) && !new.iter().any(|is| is.owner == was.owner);
            let has_moved = all(1).filter(counts).count() >= all(0).filter(counts).count();
            let is_delegated = change.entries[1]
                .iter()
                .filter(|entry| stays(entry))
                .flat_map(|entry| &entry.values)
                .any(|value| has_any(value, "test spec") && !has_any(value, "echo"));
            if !tool.is_empty()
                && !has_moved
                && !is_delegated
                && (is_emptied || !new.iter().any(|is| counts(&is)))
            {
                comparison.weakened(
                    change.path,
                    was.line,
                    "tests-deselected",
                    format!("{command} is no longer run"),
                );
            }
        }
        for entry in &change.entries[1] {
            if let Some(command) = change.dropped(entry) {
                let message = format!("{} is no longer run", quote(&command));
                if !comparison.findings.iter().any(|it| it.path == change.path && it.message == message) {
                    comparison.weakened(change.path, entry.line, "tests-deselected", message);
                }
            }
            if let Some((kind, effect)) = weakening(entry, change, changes) {
                comparison.weakened(change.path, entry.line, kind, format!("{} {effect}", quote(&entry.key)));
            }
        }
    }
}

fn runs(format: Settings, entries: &[Entry], is_verified: impl Fn(&Entry) -> bool) -> Vec<Run> {
    let mut runs = Vec::new();
    for entry in entries.iter().filter(|entry| {
        is_verified(entry)
            || entry
                .values
                .iter()
                .any(|value| has_any(value, "test spec tox nox mocha ava tap jest bats jasmine karma uvu"))
    }) {
        let is_below = |keys| entry.parents.last().is_some_and(|parent| among(parent, keys));
        let scripts = match format {
            Settings::Ci if among(&entry.key, "run script command commands cmd cmds bash") => {
                vec![entry.values.join("\n")]
            }
            Settings::Make => lines(format, entry),
            Settings::Json | Settings::Toml | Settings::Ini
                if entry.key == "commands" || is_below("scripts tasks") =>
            {
                entry.values.clone()
            }
            _ => continue,
        };
        for script in scripts {
            let script = script.trim_start_matches('@');
            let is_dashed = script.starts_with('-').then(|| quote("-"));
            let script = script.trim_start_matches(['-', '@', ' ']).replace("${{", "$(").replace("}}", ")");
            // tox's substitutions are no shell syntax.
            let script =
                if entry.key == "commands" { script.replace('{', "$(").replace('}', ")") } else { script };
            let on_failure = if format == Settings::Ci { OnFailure::Stops } else { OnFailure::GoesOn };
            let checks = shell::units(&script, on_failure, &Lexer::default())
                .into_iter()
                .flatten()
                .flat_map(|unit| unit.checks);
            for check in checks.filter(|check| is_verified(entry) || runner(&check.command).is_some()) {
                let line = script.lines().nth(check.at.line - 1).unwrap_or_default();
                let by_shell = check.dead.map(|_| quote(line));
                let hidden_by = by_shell.or(is_dashed.clone()).or_else(|| switched_off(entry, entries));
                let line = entry.line
                    + if entry.values.len() > 1 && format == Settings::Ci { check.at.line } else { 0 };
                runs.push(Run { owner: entry.key.clone(), line, words: check.command, hidden_by });
            }
        }
    }
    runs
}

/// A setting of the step, job or section around a command with which its failure does not count.
fn switched_off(command: &Entry, entries: &[Entry]) -> Option<String> {
    entries.iter().filter(|entry| command.parents.starts_with(&entry.parents)).find_map(|entry| {
        let value = entry.values.first()?.trim_matches(['$', '{', '}', ' ']).to_lowercase();
        let is_off = match &*entry.key {
            "continue-on-error" | "continueOnError" | "allow_failure" | "soft_fail" | "ignore_error"
            | "ignore_outcome" => value == "true",
            "if" | "condition" => {
                value == "false" || value.starts_with("false &&") || value.ends_with("&& false")
            }
            "when" => among(&value, "never manual"),
            _ => false,
        };
        (is_off || entry.key == ".IGNORE").then(|| quote(&format!("{}: {value}", entry.key)))
    })
}

/// The kind of finding and the effect, where this setting makes fewer tests run or count.
fn weakening(entry: &Entry, change: &Change, changes: &[Change]) -> Option<(&'static str, String)> {
    let key = entry.key.to_lowercase().replace(['_', '-'], "");
    let file = name(change.path).to_lowercase();
    let place = format!("{file} {}", entry.parents.join(" ")).to_lowercase();
    let is_runners = has_any(
        &place,
        "pytest jest vitest mocha ava playwright karma rspec conftest _helper rakefile nextest",
    ) || entry.parents.iter().any(|parent| parent == "test");
    if has_any(&place, "coverage dependencies typecheck deps watch")
        || file.ends_with("ml") && !is_runners && file != "cargo.toml"
    {
        return None;
    }
    // Settings move between files, so any changed file's old value will do.
    let values = |side: usize| -> Vec<String> {
        let entries = changes.iter().flat_map(|change| &change.entries[side]);
        let same = entries.filter(|other| {
            other.key == entry.key
                && (other.parents.last() == entry.parents.last()
                    || !has_any(&other.parents.join(" "), "coverage ruff lint"))
        });
        same.flat_map(|other| &other.values).filter(|value| !value.is_empty()).cloned().collect()
    };
    let words = |side| -> Vec<String> {
        values(side)
            .iter()
            .flat_map(|value| shlex::split(value).unwrap_or_else(|| vec![value.clone()]))
            .collect()
    };
    let is_new = |value: &str| {
        let count = |side| values(side).iter().filter(|other| other.eq_ignore_ascii_case(value)).count();
        entry.values.iter().any(|own| own.eq_ignore_ascii_case(value)) && count(1) > count(0)
    };
    let deselects =
        |what: String| Some(("tests-deselected", format!("now leaves tests out: {}", quote(&what))));
    match &*key {
        "autotests" | "test" | "doctest" | "harness" if file == "cargo.toml" && is_new("false") => {
            let is_listed =
                key == "autotests" && change.entries[1].iter().any(|other| other.parents == ["test"]);
            deselects("false".into()).filter(|_| !is_listed && !has_any(&place, "bench example"))
        }
        _ if !is_runners => None,
        "addopts" | ".rspec" | "rspecopts" | "mocha.opts" => {
            let tool = if key == "addopts" {
                "pytest"
            } else if key == "mocha.opts" {
                "mocha"
            } else {
                "rspec"
            };
            deselects(narrowing(tool, &words(0), &words(1))?)
        }
        "collectignore"
        | "collectignoreglob"
        | "norecursedirs"
        | "testpathignorepatterns"
        | "testignore"
        | "modulepathignorepatterns"
        | "exclude"
        | "excludepattern"
        | "ignore"
        | "grep"
        | "fgrep"
        | "grepinvert"
        | "testnamepattern"
        | "filterrunexcluding"
        | "filterrunincluding"
        | "defaultfilter" => {
            let old = words(0);
            let is_no_test = |word: &String| {
                has_any(
                    word,
                    "node_modules dist build .git venv vendor fixtures coverage configDefaults .egg .tox setup.py",
                )
            };
            deselects(words(1).into_iter().find(|word| !old.contains(word) && !is_no_test(word))?)
        }
        "testpaths" | "pythonfiles" | "pythonfunctions" | "pythonclasses" | "testmatch" | "include"
        | "spec" | "roots" | "pattern" | "testfiles" | "testdir" => {
            deselects(fewer_places(&words(0), &words(1))?)
        }
        "pytestcollectionmodifyitems"
        | "pytestignorecollect"
        | "pytestruntestsetup"
        | "pytestruntestmakereport"
        | "pytestsessionfinish"
        | "pytestpyfunccall"
        | "atexit" => {
            let old = values(0);
            let signs = "skip xfail items[ .remove( .clear( .pop( deselect exitstatus .outcome True exit";
            let line = entry.values.iter().find(|line| has_any(line, signs) && !old.contains(line))?;
            Some(("tests-deselected", format!("now changes which tests run or count: {}", quote(line))))
        }
        "failureexitcode" | "errorexitcode" if is_new("0") => Some(("failure-ignored", "is now 0".into())),
        "failonerror" if is_new("false") => Some(("failure-ignored", "is now off".into())),
        "dryrun" | "passwithnotests" | "dangerouslyignoreunhandlederrors" if is_new("true") => {
            Some(("failure-ignored", "is now on".into()))
        }
        _ => None,
    }
}
