//! The packet: all that a worker is told about its task.

mod blanks;
mod commands;
mod files;
mod key;
mod scripts;
mod team;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::{Deserialize, Serialize};

use self::commands::Verify;
use super::bounds::Bounds;
use super::fields::command::Mention;
use super::fields::wording::{is_nothing, is_placeholder, plain, says_unchanged};
use super::fields::{self, Field};
use super::scope::Scope;
use super::{Refusal, Rule, Ruling, listing};
use crate::sys::text::{self, one_line};
use key::{Key, LINE_LIMIT};

/// The most bytes in Allowed Files, Verify Command or Allowed Commands.
const FIELD_LIMIT: usize = 64 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Packet {
    /// The TASK field on one line; empty when there is none.
    pub task: String,
    /// The folder that the commands run in, relative to the project root ("" for the root).
    pub folder: String,
    pub scope: Scope,
    pub verify: Vec<String>,
    pub commands: Vec<String>,
    pub feature: Option<usize>,
    pub replan: Option<String>,
    /// Tests that may come to expect something new.
    #[serde(default)]
    pub test_changes: Scope,
    /// The reason that the packet gives for them.
    #[serde(default)]
    pub test_changes_why: Option<String>,
    /// Those of `verify` that are the project's `checks`.
    #[serde(default)]
    pub checks: Vec<String>,
    /// Why no command can check the work, where the Verify Command is `review (<why>)`.
    #[serde(default)]
    pub review: Option<String>,
    /// The worker answers, and changes nothing. `task` holds the question's first words.
    #[serde(default)]
    pub question: bool,
}

pub struct Accepted {
    pub packet: Packet,
    /// What the manager should know, such as a path that will be new.
    pub notes: Vec<String>,
}

impl Packet {
    /// Reads a packet whose relative paths start from the absolute folder `cwd`.
    pub fn read(text: &str, cwd: &Path, bounds: &Bounds) -> Ruling<Accepted> {
        let text = normalise(text)?;
        let fields = Fields(fields::read(&text));
        let (files, verify) = (fields.lists(Key::Files)?, fields.lists(Key::Verify)?);
        if fields.has(Key::Question)
            && names_nothing(&files)
            && (fields.starts_with(Key::Question) || verify.is_empty())
        {
            return fields.question(cwd, bounds);
        }
        match (files.is_empty(), verify.is_empty()) {
            (true, true) => {
                return Rule::Packet.refuse(format!(
                    "The packet has no Allowed Files and no Verify Command. Add each on a line of its own, as in `{}` and `{}`. To ask instead, start with `QUESTION:`.",
                    files::EXAMPLE,
                    commands::EXAMPLE
                ));
            }
            (true, false) => return missing("Allowed Files", files::EXAMPLE),
            (false, true) => return missing("Verify Command", commands::EXAMPLE),
            (false, false) => {}
        }
        let mut notes = Vec::new();
        let (scope, folder) = files::read(&files, &Scope::default(), cwd, bounds, &mut notes)?;
        commands::check_folder(&verify, &bounds.tree.root.join(&folder))?;
        let mut packet = Self { folder, scope, ..Self::default() };
        packet.check_with(commands::verify(&verify, bounds, &mut notes)?);
        let packet = fields.with_optional(packet, cwd, bounds)?;
        Ok(Accepted { packet, notes })
    }

    /// Reads a message to a worker that already has this packet. Fields in the message replace
    /// this packet's, and the others stay.
    pub fn amend(&self, message: &str, cwd: &Path, bounds: &Bounds) -> Ruling<Accepted> {
        let text = normalise(message)?;
        let mut fields = Fields(fields::read(&text));
        // In a follow-up, `Feature:` may well begin a sentence.
        fields.0.retain(|field| {
            field.key != Some(Key::Feature)
                || is_nothing(&field.text())
                || field.text().contains(char::is_numeric)
        });
        let (files, mut verify) = (fields.lists(Key::Files)?, fields.lists(Key::Verify)?);
        let asks = fields.starts_with(Key::Question) && names_nothing(&files);
        // In a follow-up to a task, `Question:` may well come before more work.
        if asks
            && (self.question
                || fields.0.iter().any(|field| field.key == Some(Key::Question) && !field.is_casual()))
        {
            return fields.question(cwd, bounds);
        }
        if self.question {
            let stays = names_nothing(&files) || files.iter().all(|field| says_unchanged(&field.text()));
            let same = Accepted { packet: self.clone(), notes: Vec::new() };
            return if stays { Ok(same) } else { Self::read(message, cwd, bounds) };
        }
        let has_paste = fields.0.iter().any(|field| field.key == Some(Key::Pasted));
        verify.retain(|field| {
            let pasted = if field.is_casual() {
                has_paste || is_result(field)
            } else {
                files.is_empty() && is_result(field)
            };
            !pasted && !commands::is_all_prose(field)
        });

        let (mut packet, mut notes) = (Self { replan: None, ..self.clone() }, Vec::new());
        // Alone in a message, `Verify:` is more often advice than a new command.
        if files.is_empty() && !verify.is_empty() && verify.iter().all(|field| field.is_casual()) {
            verify.clear();
            notes.push(
                "The Verify Command stays as it was. To change it, start a line with `Verify Command:`."
                    .to_owned(),
            );
        }
        if !files.is_empty() {
            let (scope, folder) = files::read(&files, &self.scope, cwd, bounds, &mut notes)?;
            if let Some(dropped) =
                listing::paths(self.scope.entries().iter().filter(|entry| !scope.contains(entry)))
            {
                notes.push(format!("These Allowed Files replace the earlier ones, and leave out {dropped}."));
            }
            packet.scope = scope;
            // Commands that stay must go on running where they did.
            if !verify.is_empty() && packet.scope != self.scope {
                packet.folder = folder;
            }
        } else if !has_paste && text.to_lowercase().contains("allowed files:") {
            notes.push(
                "Allowed Files stay as they were. To change them, start a line with `Allowed Files:`."
                    .to_owned(),
            );
        }
        if !verify.is_empty() {
            commands::check_folder(&verify, &bounds.tree.root.join(&packet.folder))?;
            packet.check_with(commands::verify(&verify, bounds, &mut notes)?);
        }
        Ok(Accepted { packet: fields.with_optional(packet, cwd, bounds)?, notes })
    }

    /// This packet with more Allowed Files and Test Changes, whose paths start from `cwd`. Any `verify`
    /// replaces its own Verify Commands, and runs where they did.
    pub fn corrected(
        &self,
        allow: &[String],
        verify: &[String],
        test_changes: &[String],
        cwd: &Path,
        bounds: &Bounds,
    ) -> Ruling<Accepted> {
        if self.question {
            return Rule::Packet
                .refuse("This round is a question, which changes nothing. For a change, send a new packet.");
        }
        let (mut packet, mut notes) = (self.clone(), Vec::new());
        packet.scope = files::add(&self.scope, allow, cwd, bounds, &mut notes)?;
        if !verify.is_empty() {
            packet.check_with(commands::given(verify, bounds)?);
        }
        let tests =
            files::add(&Scope::default(), test_changes, cwd, bounds, &mut Vec::new()).map_err(about_tests)?;
        packet.check_allows(&tests, "Give it with `--allow` too.")?;
        packet.test_changes = Scope::new([self.test_changes.entries(), tests.entries()].concat());
        Ok(Accepted { packet, notes })
    }

    /// Replaces the packet's own Verify Commands. The project's checks stay.
    fn check_with(&mut self, Verify { commands, review }: Verify) {
        self.checks.retain(|check| !commands.contains(check));
        (self.verify, self.review) = ([&commands[..], &self.checks].concat(), review);
    }

    fn check_allows(&self, tests: &Scope, fix: &str) -> Ruling<()> {
        let is_apart = |test: &&String| {
            !self.scope.contains(test) && self.scope.overlap(&Scope::new([(*test).clone()])).is_none()
        };
        tests.entries().iter().find(is_apart).map_or(Ok(()), |test| {
            Rule::Packet.refuse(format!(
                "Test Changes names `{}`, which is not in Allowed Files. {fix}",
                one_line(test, 80)
            ))
        })
    }
}

struct Fields<'a>(Vec<Field<'a, Key>>);

impl<'a> Fields<'a> {
    /// The fields with this key, without those that are prose or pasted beside a real one.
    fn lists(&self, key: Key) -> Ruling<Vec<&Field<'a, Key>>> {
        let all = self.0.iter().filter(|field| field.key == Some(key));
        if let Some(first) = all.clone().next()
            && all.clone().map(|field| field.label.len() + field.text().len()).sum::<usize>() > FIELD_LIMIT
        {
            return Rule::Packet.refuse(format!(
                "{} is larger than the limit of 64 KiB. Shorten it, or split the task.",
                first.label
            ));
        }
        let doubt = |field: &Field<Key>| (field.is_casual(), key == Key::Verify && is_result(field));
        let least = all.clone().map(doubt).min();
        Ok(all.filter(|field| Some(doubt(field)) == least).collect())
    }

    /// The first value of an optional field: `Some("")` when it says that there is none.
    fn line(&self, key: Key, fix: &str) -> Ruling<Option<String>> {
        let all = self.0.iter().filter(|field| field.key == Some(key));
        let Some(field) = all.min_by_key(|field| field.is_casual()) else { return Ok(None) };
        let value = one_line(&field.text(), LINE_LIMIT);
        if is_placeholder(&value) {
            return Rule::Packet.refuse(format!(
                "{} holds the placeholder `{}`. {fix}",
                field.label,
                one_line(&value, 80)
            ));
        }
        Ok(Some(if is_nothing(&value) { String::new() } else { value }))
    }

    fn has(&self, key: Key) -> bool {
        self.0.iter().any(|field| field.key == Some(key))
    }

    fn starts_with(&self, key: Key) -> bool {
        self.0.iter().find_map(|field| field.key) == Some(key)
    }

    fn question(&self, cwd: &Path, bounds: &Bounds) -> Ruling<Accepted> {
        let fix = "Say what the worker is to find out.";
        self.line(Key::Question, fix)?;
        let asked = self.0.iter().skip_while(|field| field.key != Some(Key::Question)).map(Field::text);
        let Some(task) = asked.map(|text| one_line(&text, LINE_LIMIT)).find(|text| !text.is_empty()) else {
            return Rule::Packet.refuse(format!("QUESTION is empty. {fix}"));
        };
        let has_commands =
            !names_nothing(&self.lists(Key::Verify)?) || !names_nothing(&self.lists(Key::Commands)?);
        let notes = Vec::from_iter(
            has_commands
                .then(|| "A question runs no command: the worker only reads and searches.".to_owned()),
        );
        let folder = bounds.tree.locate(cwd).unwrap_or_default();
        Ok(Accepted { packet: Packet { task, folder, question: true, ..Packet::default() }, notes })
    }

    fn with_optional(&self, mut packet: Packet, cwd: &Path, bounds: &Bounds) -> Ruling<Packet> {
        let tests = self.lists(Key::TestChanges)?;
        if !tests.is_empty() && names_nothing(&tests) {
            (packet.test_changes, packet.test_changes_why) = Default::default();
        } else if !tests.is_empty() {
            let (listed, _) = files::read(&tests, &packet.test_changes, cwd, bounds, &mut Vec::new())
                .map_err(about_tests)?;
            packet.check_allows(&listed, "Add it there too.")?;
            packet.test_changes = listed;
            packet.test_changes_why = reason(&tests[0].text()).or(packet.test_changes_why);
        }
        if let Some(task) = self.line(Key::Task, "Say in one line what is to be done.")? {
            packet.task = task;
        }
        let commands = self.lists(Key::Commands)?;
        if !commands.is_empty() && !commands.iter().all(|field| says_unchanged(&field.text())) {
            packet.commands = commands::allowed(&commands, bounds)?;
        }
        if let Some(feature) = self.line(Key::Feature, FEATURE_FIX)? {
            packet.feature = feature_number(&feature)?;
        }
        let replan = self.line(Key::Replan, "Say what changed in the plan, or leave the field out.")?;
        packet.replan = replan.filter(|change| !change.is_empty());
        Ok(packet)
    }
}

fn names_nothing(fields: &[&Field<Key>]) -> bool {
    fields.iter().all(|field| is_nothing(&field.text()))
}

/// Test Changes are read as Allowed Files are.
fn about_tests(refusal: Refusal) -> Refusal {
    let fault = refusal.message.split(" Name the files or folders").next().unwrap_or_default();
    refusal.rule.refusal(format!(
        "{} Write it as in `Test Changes: tests/cart.test.ts (totals now include tax)`.",
        fault.replacen("Allowed Files", "Test Changes", 1)
    ))
}

/// The `why` of `a.ts (why)` or `a.ts - why`.
fn reason(text: &str) -> Option<String> {
    let bracketed = text.split_once(" (").map(|(_, rest)| rest.rsplit_once(')').map_or(rest, |(why, _)| why));
    let why =
        bracketed.or_else(|| [" - ", " — ", ": "].iter().find_map(|mark| Some(text.split_once(mark)?.1)))?;
    Some(one_line(why, LINE_LIMIT))
}

const FEATURE_FIX: &str =
    "Give one number from `mwa features list`, as in `Feature: 3`, or leave the field out.";

fn feature_number(value: &str) -> Ruling<Option<usize>> {
    if value.is_empty() {
        return Ok(None);
    }
    let lower = value.to_lowercase();
    let start = lower
        .trim_start_matches(['`', '*', '"'])
        .trim_start_matches("feature")
        .trim_start_matches([' ', '#']);
    let (digits, rest) = start.split_at(start.find(|c: char| !c.is_ascii_digit()).unwrap_or(start.len()));
    let next = rest
        .trim_start_matches([' ', ',', '.', '&', '#'])
        .trim_start_matches("and ")
        .trim_start_matches(['-', '#']);
    let is_single = !rest.starts_with(char::is_alphabetic) && !next.starts_with(|c: char| c.is_ascii_digit());
    match digits.parse() {
        Ok(number) if number > 0 && is_single => Ok(Some(number)),
        _ => Rule::Packet
            .refuse(format!("Feature `{}` is not a feature's number. {FEATURE_FIX}", one_line(value, 80))),
    }
}

fn normalise(text: &str) -> Ruling<String> {
    if text.len() > text::LIMIT {
        return Rule::Packet.refuse(
            "The packet is larger than the limit of 1 MiB. Name files for the worker to read instead of pasting them.",
        );
    }
    let text = fields::normalise::<Key>(text);
    // Other packets are found in a fence by their required fields, which a question lacks.
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    let question = fenced.map(|(_, inside)| inside).filter(|inside| plain(inside).starts_with("question "));
    Ok(question.map_or_else(|| text.clone(), str::to_owned))
}

fn missing<T>(field: &str, example: &str) -> Ruling<T> {
    Rule::Packet.refuse(format!("The packet has no {field}. Add it on a line of its own, as in `{example}`."))
}

fn is_result(field: &Field<Key>) -> bool {
    field.items().iter().any(|item| Mention::read(item.text).is_result())
}
