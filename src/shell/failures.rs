//! Where a line goes on to exit 0 after one of its checks has failed.

use super::args::{Args, among};
use super::outcome::{Options, can_fail_alone};
use super::read::{Command, Join, MAX_SCRIPTS, Shape, read};
use super::runners::Runner;
use super::words::{Place, Word};
use super::wrappers::{self, Inner};

/// Programs that prepare or clear up. Their failure says nothing about the code.
const SETUP: &str = "source . mkdir mktemp trap unset umask ulimit pushd popd shopt alias declare local readonly \
    kill pkill killall break continue read dirname basename realpath nproc uname yes seq env clear";
/// Programs that only feed a pipe.
const SOURCES: &str = "ls find sort cut tr sed awk jq xxd od base64 which";
const FILTERS: &str = "grep egrep fgrep rg";
/// Programs whose exit code is the answer to a question.
const PROBES: &str = "test grep egrep fgrep rg which type command hash ls cmp diff pgrep nc";
/// What talks to a server, or ends one.
const CLIENTS: &str = "curl wget nc wait-on kill pkill trap";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// `a | b`
    Pipe,
    /// `a; b`, with the byte of the line at which `a` ends. In an inner script there is none.
    Sequence(Option<usize>),
    /// `a || true`
    Fallback,
    /// `a & b`
    Background,
    /// `if a`, `echo $(a)`, `grep x <(a)`, `export X=$(a)`, `! a | b` and `find -exec a \;`
    Dropped,
    /// `trap 'exit 0' EXIT`
    Trap,
}

pub fn hidden(line: &str) -> Vec<Cause> {
    let mut search = Search::default();
    search.script(line, Options::default());
    search.hidden
}

/// How a failed check can leave a command.
#[derive(Clone, Copy, Default)]
struct Flow {
    /// As an exit code that `set -e` acts on.
    fails: bool,
    /// As one that `set -e` passes over: `a && b` after `a`, or `! a`.
    slips: bool,
    /// It ends the shell.
    exits: bool,
}

impl Flow {
    fn failing(fails: bool) -> Self {
        Self { fails, ..Self::default() }
    }

    fn any(self) -> bool {
        self.fails || self.slips || self.exits
    }
}

#[derive(Default)]
struct Search {
    hidden: Vec<Cause>,
    /// The text of each `exit` and test, which may look at a saved exit code.
    checks: String,
    has_client: bool,
    scripts: usize,
    in_inner_script: bool,
    /// Left of `&&` and `||`, and under `!`, the shell ignores `set -e`, also inside a block.
    ignores_errexit: bool,
}

impl Search {
    fn script(&mut self, text: &str, mut options: Options) -> bool {
        self.scripts += 1;
        match read(text, Place::default()) {
            Ok(script) if !script.broken && self.scripts <= MAX_SCRIPTS => {
                self.survey(&script.commands);
                self.list(&script.commands, &mut options).any()
            }
            _ => true,
        }
    }

    fn survey(&mut self, commands: &[Command]) {
        for command in commands {
            if among(command.name(), "exit return test wait") || command.text.starts_with("((") {
                self.checks.push_str(&command.text);
            }
            self.has_client |= command.words.iter().take(2).any(|word| among(word.program(), CLIENTS));
            self.survey(&command.body);
        }
    }

    fn list(&mut self, commands: &[Command], options: &mut Options) -> Flow {
        let (mut all, mut rest) = (Flow::default(), commands);
        for statement in
            commands.split_inclusive(|command| matches!(command.join, Join::Then | Join::Background))
        {
            rest = &rest[statement.len()..];
            let (flow, last) = (self.statement(statement, options), &statement[statement.len() - 1]);
            if last.join == Join::Background {
                let is_awaited =
                    rest.iter().any(|next| next.name() == "wait" && !next.arguments().is_empty());
                if flow.any() && !is_awaited && !self.has_client && !statement.iter().any(is_server) {
                    self.hidden.push(Cause::Background);
                }
            } else if rest.is_empty() {
                all = Flow { exits: all.exits || flow.exits, ..flow };
            } else if !self.reads_exit_code(&rest[0]) {
                all.exits |= self.go_on(flow, last, *options);
            }
        }
        all
    }

    /// The shell goes on after `last`. Returns whether a failure ends it there.
    fn go_on(&mut self, flow: Flow, last: &Command, options: Options) -> bool {
        let stops = options.errexit && !self.ignores_errexit;
        if flow.slips || (flow.fails && !stops) {
            self.hidden.push(Cause::Sequence((!self.in_inner_script).then_some(last.end)));
        }
        flow.any()
    }

    fn reads_exit_code(&self, next: &Command) -> bool {
        let is_bare_exit = next.name() == "exit" && next.arguments().is_empty();
        let mentions = next.text.contains("$?") || next.text.contains("PIPESTATUS");
        let decides = next.shape != Shape::Simple || among(next.name(), "exit test return");
        is_bare_exit || (mentions && (decides || self.is_checked_later(next)))
    }

    /// Whether it only sets a variable, which an `exit` or a test then looks at.
    fn is_checked_later(&self, command: &Command) -> bool {
        let names = command.assignments.iter().filter_map(|setting| setting.text.split('=').next());
        command.words.is_empty() && names.into_iter().any(|name| self.checks.contains(name))
    }

    /// Pipelines joined by `&&` and `||`.
    fn statement(&mut self, commands: &[Command], options: &mut Options) -> Flow {
        // The first command of each pipeline whose failure the exit code so far may hold.
        let mut pending: Vec<&Command> = Vec::new();
        let (mut all, mut before) = (Flow::default(), Join::Then);
        for pipeline in commands.split_inclusive(|command| command.join != Join::Pipe) {
            let (first, last) = (&pipeline[0], &pipeline[pipeline.len() - 1]);
            let outer = self.ignores_errexit;
            self.ignores_errexit |= first.negated || matches!(last.join, Join::And | Join::Or);
            let mut flow = self.pipeline(pipeline, options);
            self.ignores_errexit = outer;
            if before == Join::Or {
                if !always_fails(last) && !self.is_checked_later(last) {
                    let is_choice = |(at, tried): (usize, &&Command)| {
                        among(&program(tried), PROBES)
                            || (flow.any() && at + 1 == pending.len() && is_same_program(tried, first))
                    };
                    if !pending.iter().enumerate().all(is_choice) {
                        self.hidden.push(Cause::Fallback);
                    }
                }
                pending.clear();
            } else if among(last.name(), "break continue") || (flow.exits && always_fails(last)) {
                // In `a && break` and `a && exit 1`, `a` is a condition.
                pending.clear();
            }
            flow.slips |= !pending.is_empty();
            all = Flow { exits: all.exits || flow.exits, ..flow };
            pending.extend((flow.fails || flow.slips).then_some(first));
            before = last.join;
        }
        all
    }

    fn pipeline(&mut self, stages: &[Command], options: &mut Options) -> Flow {
        let negated = stages[0].negated;
        let Some((last, sources)) = stages.split_last().filter(|(_, sources)| !sources.is_empty()) else {
            let flow = self.command(&stages[0], options);
            return if negated { Flow { slips: flow.any(), ..Flow::default() } } else { flow };
        };
        let ends_in_check =
            self.command(last, &mut options.clone()).any() && !among(&program(last), "tee cut tr uniq");
        let mut fails = ends_in_check;
        for source in sources {
            let name = program(source);
            let only_feeds = among(&name, SOURCES)
                || among(&name, "tee uniq")
                || (ends_in_check && among(&name, FILTERS))
                || (name == "git"
                    && !source.text.contains("--exit-code")
                    && !source.text.contains("--check"));
            if self.command(source, &mut options.clone()).any() && !only_feeds {
                fails = true;
                if negated {
                    self.hidden.push(Cause::Dropped);
                } else if !options.pipefail && !self.checks.contains("PIPESTATUS") {
                    self.hidden.push(Cause::Pipe);
                }
            }
        }
        Flow { fails: fails && !negated, slips: fails && negated, exits: false }
    }

    fn command(&mut self, command: &Command, options: &mut Options) -> Flow {
        let keyword = command.text.split([' ', '\t', '\n', '(']).next().unwrap_or_default();
        match command.shape {
            Shape::Group if command.text.starts_with('{') => self.list(&command.body, options),
            Shape::Group => Flow::failing(self.list(&command.body, &mut options.clone()).any()),
            _ if !command.words.is_empty() || command.shape == Shape::Simple => self.simple(command, options),
            _ if among(keyword, "if case for while until") => self.control(command, keyword, options),
            _ if command.text.starts_with("((") => Flow::failing(true),
            // A function, whose failure shows where it is called.
            _ => Flow { fails: false, slips: false, ..self.list(&command.body, &mut options.clone()) },
        }
    }

    fn control(&mut self, command: &Command, keyword: &str, options: &mut Options) -> Flow {
        let (mut all, mut tests_a_check) = (Flow::default(), false);
        for part in command.body.chunk_by(|a, b| a.is_condition == b.is_condition && !b.opens_branch) {
            if part[0].is_condition {
                let is_check = |test: &Command| is_check(&test.words) && !among(&program(test), PROBES);
                tests_a_check |= keyword == "if" && part.iter().any(is_check);
                continue;
            }
            let flow = self.list(part, options);
            if among(keyword, "if case") {
                all.fails |= flow.fails;
                all.slips |= flow.slips;
                all.exits |= flow.exits;
            } else {
                // The next turn of the loop comes after it.
                all.exits |= self.go_on(flow, &part[part.len() - 1], *options);
            }
        }
        if tests_a_check && !all.any() && !command.body.iter().any(|step| self.is_checked_later(step)) {
            self.hidden.push(Cause::Dropped);
        }
        all
    }

    fn simple(&mut self, command: &Command, options: &mut Options) -> Flow {
        let (words, place) = wrappers::unwrap(&command.words, &command.place);
        let Some((name, arguments)) = words.split_first() else {
            let mut inherited = Options { errexit: false, ..*options };
            return Flow::failing(self.list(&command.substitutions, &mut inherited).any());
        };
        let has = |text: &str| arguments.iter().any(|word| word.text == text);
        let inner = wrappers::inner(name.program(), arguments, command.stdin.as_ref(), &[], &place);
        match (name.program(), inner) {
            ("set", _) => options.set(arguments),
            ("exit" | "return", _) => return Flow { exits: !has("0"), ..Flow::default() },
            ("wait", _) => return Flow::failing(!arguments.is_empty()),
            ("echo" | "printf", _) => {
                if substitutes_check(command) {
                    self.hidden.push(Cause::Dropped);
                }
            }
            ("export" | "local" | "declare" | "readonly", _) => {
                self.hidden.extend(command.substitutions.iter().any(runs_project).then_some(Cause::Dropped));
            }
            ("trap", _) if has("EXIT") || has("ERR") || has("0") => {
                let forces_success = arguments[0].text.trim_end_matches([' ', ';']).ends_with("exit 0");
                self.hidden.extend(forces_success.then_some(Cause::Trap));
            }
            (filter, _) if among(filter, FILTERS) => {
                let is_fed = command.stdin.is_some()
                    || arguments.iter().chain(&command.inputs).any(|word| word.text.starts_with("<("));
                self.hidden.extend((is_fed && substitutes_check(command)).then_some(Cause::Dropped));
                return Flow::failing(true);
            }
            ("find", Some(Inner::Commands(actions, _))) if !actions.is_empty() => {
                let runs_check =
                    actions.iter().any(|action| is_check(action) && !among(&action[0].text, PROBES));
                self.hidden.extend((runs_check && has(";")).then_some(Cause::Dropped));
                return Flow::failing(runs_check);
            }
            (_, Some(Inner::Commands(inner, _))) if inner.len() == 1 && inner[0].len() < words.len() => {
                let words = inner.concat();
                self.scripts += 1;
                if self.scripts > MAX_SCRIPTS || words.is_empty() {
                    return Flow::failing(!words.is_empty());
                }
                return self.simple(&Command { words, ..Command::default() }, options);
            }
            (shell, Some(Inner::Script(text))) => {
                let mut inner = if shell == "eval" { *options } else { Options::default() };
                inner.set(arguments);
                let outer = (self.in_inner_script, self.ignores_errexit);
                (self.in_inner_script, self.ignores_errexit) = (true, false);
                let fails = self.script(&text.text, inner);
                (self.in_inner_script, self.ignores_errexit) = outer;
                return Flow::failing(fails);
            }
            _ => return Flow::failing(is_check(&words)),
        }
        Flow::default()
    }
}

fn is_check(words: &[Word]) -> bool {
    let Some((name, arguments)) = words.split_first() else { return false };
    let clears_up = among(name.program(), "docker podman docker-compose")
        && arguments.iter().take(2).any(|word| among(&word.text, "rm stop kill down"));
    !clears_up && !among(name.program(), SETUP) && name.program() != "rm" && can_fail_alone(words)
}

fn substitutes_check(command: &Command) -> bool {
    command.substitutions.iter().any(|inner| is_check(&inner.words) && !feeds(inner))
}

/// A script or a test runner, unlike the `go env` of `export PATH=$(go env GOPATH)/bin`.
fn runs_project(command: &Command) -> bool {
    script_of(command).is_some()
        || Runner::of(&command.words, &command.place).is_some_and(|run| run.is_check())
}

/// The file that an interpreter is given.
fn script_of(command: &Command) -> Option<String> {
    let (words, _) = wrappers::unwrap(&command.words, &command.place);
    let (_, arguments) = words.split_first().filter(|(name, _)| wrappers::is_interpreter(name.program()))?;
    Args::leading(arguments, "-c -e -p -r -o").operands.into_iter().next().map(|script| script.text)
}

fn is_same_program(one: &Command, other: &Command) -> bool {
    let check = |command: &Command| {
        Runner::of(&command.words, &command.place).filter(Runner::is_check).map(|runner| runner.name())
    };
    program(one) == program(other) && script_of(one) == script_of(other) && check(one) == check(other)
}

fn feeds(command: &Command) -> bool {
    among(command.name(), SOURCES) || among(command.name(), FILTERS) || command.name() == "git"
}

fn program(command: &Command) -> String {
    let (words, _) = wrappers::unwrap(&command.words, &command.place);
    words.first().map_or("", Word::program).to_owned()
}

fn always_fails(command: &Command) -> bool {
    match command.name() {
        "exit" | "return" => command.arguments().first().is_none_or(|code| code.text != "0"),
        "false" => true,
        _ => command.shape == Shape::Group && command.body.last().is_some_and(always_fails),
    }
}

fn is_server(command: &Command) -> bool {
    let names_one = |word: &Word| {
        among(&word.text, "start dev preview up uvicorn gunicorn flask puma Xvfb")
            || word.text.contains("serve")
    };
    command.words.iter().any(names_one) || command.body.iter().any(is_server)
}
