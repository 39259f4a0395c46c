//! Whether a line's exit code can say anything about the code.

use super::args::{Args, among};
use super::git::Git;
use super::read::{Command, Join, Shape, join_before, read};
use super::words::{Place, Word};

/// How many `bash -c` inside each other are looked into.
const MAX_SHELLS: usize = 3;

/// Whether this command plainly exits 0 whatever the code does.
pub fn cannot_fail(line: &str) -> bool {
    !Options::default().script_can_fail(line)
}

#[derive(Clone, Copy, Default)]
struct Options {
    errexit: bool,
    pipefail: bool,
    shells: usize,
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

    fn set(&mut self, arguments: &[Word]) {
        let args = Args::leading(arguments, "-o");
        let has_named = |name: &str| args.values("-o").iter().any(|value| value.text == name);
        self.errexit = (self.errexit || args.has("-e") || has_named("errexit")) && args.operand(0) != "+e";
        self.pipefail |= has_named("pipefail");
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
        let args = Args::of(command.arguments(), "-n -o");
        match command.words.first().map_or("", Word::program) {
            "" => !command.substitutions.is_empty(),
            "ls" => !args.operands.iter().all(|folder| folder.text == "."),
            "git" => {
                let subcommand = Git::new(command.arguments(), &command.place).subcommand;
                !among(&subcommand, "status diff log") || args.has("--exit-code --quiet --check --no-index")
            }
            "sh" | "bash" | "zsh" if args.has("-c") && self.shells < MAX_SHELLS => {
                let mut inner = Self { shells: self.shells + 1, ..Self::default() };
                inner.set(command.arguments());
                inner.script_can_fail(args.operand(0))
            }
            "cat" | "head" | "tail" | "wc" => !is_piped || !args.operands.is_empty(),
            "kill" | "pkill" | "killall" => args.has("-0"),
            "rm" => !args.has("-f --force"),
            "sort" => !is_piped || args.has("-c -C --check"),
            "tee" | "uniq" | "cut" | "tr" | "nl" | "less" | "more" => !is_piped,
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
