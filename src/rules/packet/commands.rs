//! A packet's Verify Command and Allowed Commands.

use std::path::Path;

use super::key::{Key, LINE_LIMIT};
use crate::rules::bounds::Bounds;
use crate::rules::commands::evidence::{fix_by_hand, hides_failure, strict};
use crate::rules::commands::mwa::check_grant;
use crate::rules::fields::command::{Mention, mask_quotes, starts_with_runner, without_prompt};
use crate::rules::fields::wording::{is_among, is_negative, is_nothing, is_placeholder, says_unchanged};
use crate::rules::fields::{Field, Form, Line};
use crate::rules::{Rule, Ruling};
use crate::shell::outcome::cannot_fail;
use crate::shell::read::is_whole;
use crate::sys::text::one_line;
use crate::sys::worktree::resolve;

pub const EXAMPLE: &str = "Verify Command: npm test -- cart";

const COMMAND_LIMIT: usize = 50;

/// What checks the work: commands, or else the reason why none can.
pub struct Verify {
    pub commands: Vec<String>,
    pub review: Option<String>,
}

const REVIEW_FORM: &str = "`Verify Command: review (<why>)`";

fn fix() -> String {
    format!("Give a command that fails while the task is not done, as in `{EXAMPLE}`.")
}

pub fn verify(fields: &[&Field<Key>], bounds: &Bounds, notes: &mut Vec<String>) -> Ruling<Verify> {
    let texts: Vec<&str> = fields.iter().flat_map(|field| field.items()).map(|item| item.text).collect();
    let is_alone = |rest: &[&str]| {
        rest.iter().all(|text| Mention::read(text).commands.is_empty()) || !texts[0].contains(')')
    };
    if texts.first().is_some_and(|first| after_review(first).is_some()) && is_alone(&texts[1..]) {
        return given(&[texts.join(" ")], bounds);
    }
    let fix = fix();
    let Listed { commands, mut prose } = Listed::checked(fields, "Verify Command", &fix)?;
    let (reviews, commands): (Vec<String>, Vec<String>) =
        commands.iter().flat_map(|line| listed_on(line)).partition(|command| after_review(command).is_some());
    prose.extend(reviews);
    if commands.is_empty() {
        return match prose.first() {
            Some(text) => Rule::Packet.refuse(format!(
                "Verify Command `{}` is not a command. {fix} If no command can check the work, write {REVIEW_FORM}.",
                one_line(text, 80)
            )),
            None => Rule::Packet.refuse(format!("Verify Command is empty. {fix}")),
        };
    }
    commands.iter().try_for_each(|command| check_proves(command, bounds))?;
    if let Some(text) = prose.iter().find(|text| !text.ends_with(':')) {
        notes.push(format!(
            "`{}` under Verify Command is not a command, and is not checked.",
            one_line(text, 80)
        ));
    } else if let Some(command) = fields.iter().find_map(|field| passed_over(field, &commands)) {
        notes.push(format!(
            "`{}` stands in a remark under Verify Command, and is not checked. To check it, give it a line of its own.",
            one_line(command, 80)
        ));
    }
    Ok(Verify { commands, review: None })
}

/// A command in backticks that was not taken, and that its line does not forbid.
fn passed_over<'a>(field: &Field<'a, Key>, taken: &[String]) -> Option<&'a str> {
    let lines = field.items().into_iter().filter(|line| line.form != Form::Code && !is_negative(line.text));
    let mut spans = lines.flat_map(|line| line.text.split('`').skip(1).step_by(2)).take(COMMAND_LIMIT);
    let is_taken = |span: &str| taken.iter().any(|command| command.contains(span) || span.contains(command));
    spans.find(|span| starts_with_runner(span) && span.contains(' ') && !is_taken(span))
}

/// The field's lines, with those after a blank line that are plainly more commands.
fn with_later_commands<'a>(field: &Field<'a, Key>) -> Vec<Line<'a>> {
    let is_command = |line: &Line| {
        let text = line.text.trim_matches('`');
        let is_sentence = text.ends_with(['.', ':']) && !text.ends_with(" .")
            || text
                .split(' ')
                .any(|word| is_among(word, "a, the, is, are, was, to, of, it, if, you, sure, will"));
        line.form == Form::Plain && starts_with_runner(text) && text.contains(' ') && !is_sentence
    };
    field.items().into_iter().chain(field.after_items().take_while(is_command)).collect()
}

/// As [`verify`], for commands that are given exactly.
pub fn given(commands: &[String], bounds: &Bounds) -> Ruling<Verify> {
    if let [only] = commands
        && let Some(rest) = after_review(only)
    {
        let why = rest.trim_matches(|c: char| c.is_whitespace() || "`*():-—–.".contains(c));
        if why.is_empty() || is_placeholder(why) || rest.trim_start().starts_with(char::is_alphanumeric) {
            return Rule::Packet.refuse(
                "Say why no command can check this work, as in `Verify Command: review (only the wording changes)`.",
            );
        }
        return Ok(Verify { commands: Vec::new(), review: Some(one_line(why, LINE_LIMIT)) });
    }
    let commands: Vec<String> = commands.iter().map(|command| command.trim().to_owned()).collect();
    check_written_out(&commands, "Verify Command", &fix())?;
    commands.iter().try_for_each(|command| check_proves(command, bounds))?;
    Ok(Verify { commands, review: None })
}

/// What follows the word `review` at the start.
fn after_review(text: &str) -> Option<&str> {
    let (word, rest) = text.trim_start_matches(['`', '*', '"', ' ']).split_at_checked("review".len())?;
    let ends_word = rest.is_empty() || rest.starts_with([' ', '(', ':', '`', '*']);
    (word.eq_ignore_ascii_case("review") && ends_word).then_some(rest)
}

/// The commands of `a, b` and `a (unit) and b`.
fn listed_on(line: &str) -> Vec<String> {
    let pieces = split_at(line, &[", and ", ", ", " and "], starts_with_runner);
    if pieces.len() == 1 {
        return pieces;
    }
    let without_remark =
        |piece: &String| Mention::read(piece).commands.first().map_or(piece.clone(), |&bare| bare.to_owned());
    pieces.iter().map(without_remark).collect()
}

fn check_proves(command: &str, bounds: &Bounds) -> Ruling<()> {
    check_grant(command, bounds)?;
    if let Some(refusal) = hides_failure(command)
        && !cannot_fail(&strict(command))
    {
        return refusal.rule.refuse(format!("Verify Command {refusal}"));
    }
    if !cannot_fail(command) {
        return Ok(());
    }
    let fix = match fix_by_hand(command) {
        Some(fix) => fix.to_owned(),
        None => format!("{} If no command can check the work, write {REVIEW_FORM}.", fix()),
    };
    Rule::Packet.refuse(format!(
        "Verify Command `{}` cannot fail, so it proves nothing. {fix}",
        one_line(command, 80)
    ))
}

/// Refuses a remark such as `(run from web/)`, which no shell would follow. `start` is where commands run.
pub fn check_folder(fields: &[&Field<Key>], start: &Path) -> Ruling<()> {
    for field in fields {
        for item in field.items() {
            let Mention { commands, remark } = Mention::read(item.text);
            let Some(command) = commands.first().filter(|command| !command.starts_with("cd ")) else {
                continue;
            };
            let is_other = |name: &&str| start.join(name).is_dir() && resolve(&start.join(name)) != start;
            if let Some(folder) = [field.aside, remark].into_iter().filter_map(named_folder).find(is_other) {
                let (folder, command) = (one_line(folder, 80), one_line(command, 80));
                return Rule::Packet.refuse(format!(
                    "A remark does not change where the Verify Command runs. Write it as `cd {folder} && {command}`."
                ));
            }
        }
    }
    Ok(())
}

fn named_folder(remark: &str) -> Option<&str> {
    let words: Vec<&str> =
        remark.split([' ', '(', ')', '`', ':', ',']).filter(|word| !["", "the"].contains(word)).collect();
    match words[..] {
        ["from" | "cwd", folder, ..] | ["run" | "Run", "from" | "in" | "inside", folder, ..] => Some(folder),
        _ => None,
    }
}

pub fn allowed(fields: &[&Field<Key>], bounds: &Bounds) -> Ruling<Vec<String>> {
    let fix = "Give each exact command in backticks, or leave the field out.";
    let commands = Listed::checked(fields, "Allowed Commands", fix)?.commands;
    // Unlike a Verify Command, these are often written as a list on one line.
    let commands: Vec<String> =
        commands.iter().flat_map(|command| split_at(command, &[", "], |_| true)).collect();
    commands.iter().try_for_each(|command| check_grant(command, bounds))?;
    Ok(commands)
}

pub fn is_all_prose(field: &Field<Key>) -> bool {
    (Listed::read(&field.items()).commands.is_empty() && after_review(&field.text()).is_none())
        || says_unchanged(&field.text())
}

fn check_written_out(commands: &[String], label: &str, fix: &str) -> Ruling<()> {
    if commands.len() > COMMAND_LIMIT {
        return Rule::Packet.refuse(format!(
            "{label} has more than the limit of {COMMAND_LIMIT} commands. Put them in a script."
        ));
    }
    for command in commands {
        let (shown, syntax) = (one_line(command, 80), mask_quotes(command).0);
        let is_script = command.contains('\n');
        if is_placeholder(command) || (!is_script && has_blank(&syntax)) {
            return Rule::Packet.refuse(format!("{label} holds the placeholder `{shown}`. {fix}"));
        }
        if !is_script && opens_construct(command) && !is_whole(command) {
            return Rule::Packet.refuse(format!(
                    "{label} `{shown}` is unfinished. Close its quote or block, and put a command of several lines in a code fence."
                ));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Listed {
    commands: Vec<String>,
    /// What stands in a command's place and is none.
    prose: Vec<String>,
}

impl Listed {
    fn checked(fields: &[&Field<Key>], label: &str, fix: &str) -> Ruling<Self> {
        let mut all = Self::default();
        for Self { commands, prose } in fields.iter().map(|field| Self::read(&with_later_commands(field))) {
            all.commands.extend(commands);
            all.prose.extend(prose);
        }
        all.commands.dedup();
        check_written_out(&all.commands, label, fix)?;
        Ok(all)
    }

    fn read(items: &[Line]) -> Self {
        let mut listed = Self::default();
        let (mut in_list, mut announced) = (false, true);
        for run in items.chunk_by(|a, b| (a.form == Form::Code) == (b.form == Form::Code)) {
            if run[0].form == Form::Code {
                // A block below a command shows its output, unless a line with a colon brings it in.
                if announced || listed.commands.is_empty() {
                    listed.commands.extend(from_code(run));
                }
                continue;
            }
            if let [first, _, ..] = run
                && opens_construct(first.text)
                && Mention::read(first.text).commands == [first.text]
                && is_whole(&script(run))
            {
                listed.commands.push(script(run));
                continue;
            }
            for (line, text) in join_continued(run) {
                announced = text.ends_with(':');
                let mention = Mention::read(&text);
                // Without a bullet, only what starts as a command goes on with the list.
                let starts_as_command = mention
                    .commands
                    .first()
                    .is_some_and(|command| without_prompt(text.trim_start_matches('`')).starts_with(command));
                if line.form == Form::Plain && !listed.commands.is_empty() && (!starts_as_command || in_list)
                {
                    if line.indent > 0 {
                        continue;
                    }
                    return listed.with_setup_joined();
                }
                in_list |= line.form == Form::Bullet && !mention.commands.is_empty();
                if let Ok(commands) = serde_json::from_str::<Vec<String>>(&text) {
                    listed.commands.extend(commands.into_iter().filter(|command| !command.trim().is_empty()));
                } else if is_placeholder(&text) {
                    listed.commands.push(text.trim_matches('`').to_owned());
                } else if mention.commands.is_empty()
                    || (is_nothing(&text) && text.contains(char::is_alphabetic))
                {
                    listed.prose.push(text);
                } else {
                    listed.commands.extend(mention.commands.into_iter().map(str::to_owned));
                }
            }
        }
        listed.with_setup_joined()
    }

    /// Each command runs in a shell of its own, so a `cd` or `export` is joined to those it prepares.
    fn with_setup_joined(mut self) -> Self {
        let is_setup = |command: &String| {
            ["cd ", "export ", "source ", ". ", "set "].iter().any(|start| command.starts_with(start))
                && !command.contains(['&', ';', '\n'])
        };
        if let Some(first) = self.commands.iter().position(is_setup) {
            // Without brackets, the `b` of a last `a || b` would cover for every command before it.
            let enclose = |command: String| match mask_quotes(&command).0.replace("&&", "").replace(">&", "")
            {
                syntax if syntax.contains(['\n', '#']) => format!("({command}\n)"),
                syntax if syntax.contains("||") || syntax.contains([';', '&']) => format!("( {command} )"),
                _ => command,
            };
            let joined =
                self.commands.split_off(first).into_iter().map(enclose).collect::<Vec<_>>().join(" && ");
            self.commands.push(joined);
        }
        self
    }
}

/// A command for each line of a code block, or one for all of it when its lines depend on each other.
fn from_code(block: &[Line]) -> Vec<String> {
    let mut lines: Vec<String> = join_continued(block).into_iter().map(|(_, text)| text).collect();
    lines.retain(|line| !line.starts_with('#'));
    if lines.iter().any(|line| opens_construct(line)) {
        return vec![script(block)];
    }
    // Where there are prompts, the other lines are output.
    if lines.iter().any(|line| line.starts_with("$ ")) {
        lines.retain(|line| line.starts_with("$ "));
    }
    let without_comment =
        |line: &str| line[..mask_quotes(line).0.find(" #").unwrap_or(line.len())].trim().to_owned();
    lines.iter().map(|line| without_comment(without_prompt(line))).collect()
}

fn script(block: &[Line]) -> String {
    let margin = &block[0].raw[..block[0].raw.len() - block[0].raw.trim_start().len()];
    let lines: Vec<&str> =
        block.iter().map(|line| line.raw.strip_prefix(margin).unwrap_or(line.raw)).collect();
    without_prompt(&lines.join("\n")).to_owned()
}

fn opens_construct(line: &str) -> bool {
    let (syntax, closed) = mask_quotes(line);
    let last = syntax.rsplit([' ', ';']).next().unwrap_or_default();
    !closed || syntax.replace("<<<", "").contains("<<") || ["do", "then", "in", "{", "("].contains(&last)
}

/// Joins each line that ends in a backslash or an operator to the next.
fn join_continued<'a>(lines: &'a [Line<'a>]) -> Vec<(&'a Line<'a>, String)> {
    let mut joined: Vec<(&Line, String)> = Vec::new();
    for line in lines {
        match joined.last_mut() {
            Some((_, text)) if text.ends_with(['\\', '|']) || text.ends_with("&&") => {
                text.truncate(text.trim_end_matches('\\').trim_end().len());
                text.extend([" ", line.raw.trim()]);
            }
            _ => joined.push((line, line.text.to_owned())),
        }
    }
    joined
}

/// Whether it holds a `<test name>` that was to be filled in.
fn has_blank(syntax: &str) -> bool {
    syntax.split('<').skip(1).filter_map(|rest| rest.split_once('>')).any(|(name, _)| {
        let is_letter = char::is_alphabetic;
        name.starts_with(is_letter)
            && name.ends_with(is_letter)
            && name.chars().all(|c| is_letter(c) || " _-".contains(c))
    })
}

/// Splits a list on one line at each unquoted mark that a command follows.
fn split_at(line: &str, marks: &[&str], is_command: fn(&str) -> bool) -> Vec<String> {
    if line.contains('\n') {
        return vec![line.to_owned()];
    }
    let syntax = mask_quotes(line).0;
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, _) in syntax.char_indices() {
        let cuts = |mark: &&&str| at >= start && syntax[at..].strip_prefix(**mark).is_some_and(is_command);
        if let Some(mark) = marks.iter().find(cuts) {
            pieces.push(&line[start..at]);
            start = at + mark.len();
        }
    }
    pieces.push(&line[start..]);
    pieces.into_iter().map(|piece| piece.trim().to_owned()).filter(|piece| !piece.is_empty()).collect()
}
