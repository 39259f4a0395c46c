//! Whether a line's exit code can say anything about the code.

use super::args::{Args, among};
use super::git::Git;
use super::read::{Command, Join, Shape, join_before, read};
use super::words::{Place, Word};
use super::wrappers;

/// How many `bash -c` inside each other are looked into.
const MAX_SHELLS: usize = 3;

/// Whether this command plainly exits 0 whatever the code does.
pub fn cannot_fail(line: &str) -> bool {
    !Options::default().script_can_fail(line)
}

pub(super) fn can_fail_alone(words: &[Word]) -> bool {
    Options::default().can_fail(&Command { words: words.to_vec(), ..Command::default() }, false)
}

#[derive(Clone, Copy, Default)]
pub(super) struct Options {
    pub errexit: bool,
    pub pipefail: bool,
    pub shells: usize,
}

impl Options {
    fn script_can_fail(self, text: &str) -> bool {
        match read(text, Place::default()) {
            Ok(script) if !script.broken => {
                may_exit_badly(&script.commands) || self.list_can_fail(&script.commands)
            }
            _ => true,
        }
    }

    fn list_can_fail(mut self, commands: &[Command]) -> bool {
        let (mut can_fail, mut position) = (false, 0);
        for pipeline in commands.split_inclusive(|command| command.join != Join::Pipe) {
            let last = &pipeline[pipeline.len() - 1];
            let counted = if self.pipefail { 0 } else { pipeline.len() - 1 };
            let own = pipeline[0].negated
                || (counted..pipeline.len()).any(|stage| self.can_fail(&pipeline[stage], stage > 0));
            can_fail = match join_before(commands, position) {
                Join::And => can_fail || own,
                Join::Or => can_fail && own,
                _ => own,
            };
            can_fail &= last.join != Join::Background;
            if can_fail && self.errexit && last.join == Join::Then {
                return true;
            }
            if last.name() == "set" {
                self.set(last.arguments());
            }
            position += pipeline.len();
        }
        can_fail
    }

    /// Takes in the options of a `set` or of a shell.
    pub fn set(&mut self, arguments: &[Word]) {
        let mut rest = arguments.iter().map(|word| word.text.as_str());
        while let Some(flags) = rest.next().filter(|flags| flags.starts_with(['-', '+'])) {
            let (on, is_long) = (flags.starts_with('-'), flags.starts_with("--"));
            let named = if flags.ends_with('o') && !is_long { rest.next() } else { None };
            if (flags.contains('e') && !is_long) || named == Some("errexit") {
                self.errexit = on;
            }
            if named == Some("pipefail") {
                self.pipefail = on;
            }
        }
    }

    fn can_fail(self, command: &Command, is_piped: bool) -> bool {
        match command.shape {
            Shape::Simple => {}
            Shape::Group => return self.list_can_fail(&command.body),
            Shape::Control => {
                let mut statements = command.body.split_inclusive(|command| command.join == Join::Then);
                return statements
                    .any(|statement| !statement[0].is_condition && self.list_can_fail(statement));
            }
            Shape::Opaque => return true,
        }
        let (words, _) = wrappers::unwrap(&command.words, &command.place);
        let arguments = words.get(1..).unwrap_or_default();
        let args = Args::of(arguments, "-n -o");
        match words.first().map_or("", Word::program) {
            "" => !command.substitutions.is_empty(),
            "ls" => !args.operands.iter().all(|folder| folder.text == "."),
            "git" => {
                let subcommand = Git::new(arguments, &command.place).subcommand;
                !among(&subcommand, "status diff log show")
                    || args.has("--exit-code --quiet --check --no-index")
            }
            "sh" | "bash" | "zsh" if args.has("-c") && self.shells < MAX_SHELLS => {
                let mut inner = Self { shells: self.shells + 1, ..Self::default() };
                inner.set(arguments);
                inner.script_can_fail(args.operand(0))
            }
            "cat" | "head" | "tail" | "wc" | "nl" | "less" | "more" | "bat" | "tac" => false,
            "sed" => args.operands.iter().any(|script| quits_badly(&script.text)),
            "kill" | "pkill" | "killall" => args.has("-0"),
            "rm" => !args.has("-f --force"),
            "sort" => args.has("-c -C --check"),
            "tee" | "uniq" | "cut" | "tr" => !is_piped,
            // Any other `exit` was found before.
            program => !among(program, "true : echo printf pwd cd sleep date set export exit"),
        }
    }
}

fn may_exit_badly(commands: &[Command]) -> bool {
    commands.iter().any(|command| {
        let is_bad_exit =
            command.name() == "exit" && command.arguments().first().is_none_or(|code| code.text != "0");
        is_bad_exit || command.name() == "exec" || may_exit_badly(&command.body)
    })
}

/// Whether a sed script has a `q1`.
fn quits_badly(script: &str) -> bool {
    script.split(['q', 'Q']).skip(1).any(|code| code.trim_start().starts_with(|c: char| c.is_ascii_digit()))
}
