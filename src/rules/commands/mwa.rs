//! An agent's calls of mwa, read with mwa's own parser.

use clap::parser::ValueSource;

use crate::rules::bounds::Bounds;
use crate::rules::{Rule, Ruling};
use crate::shell::walk::calls;
use crate::shell::words::{Place, Word};

/// The commands that change nothing of mwa's and run nothing of the project's, and `build`.
const OPEN_TO_PACKETS: [&str; 14] = [
    "brief",
    "build",
    "completions",
    "cost",
    "doctor",
    "features check",
    "features list",
    "features next",
    "ledger",
    "round diff",
    "round list",
    "round show",
    "status",
    "tests check",
];
const PEOPLE_ONLY: [&str; 6] = ["install", "uninstall", "hook", "run", "loop", "mcp"];

/// What mwa would run on an agent's behalf.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ThroughMwa {
    /// That of `features pass --verify`, or one that a `round amend` earlier on the line gives the round.
    Command(String),
    /// The Verify Commands of this round, or of the latest.
    Round(Option<u64>),
    /// The commands that `features verify` reruns.
    RecordedEvidence,
}

pub struct MwaCall {
    /// Such as `round accept`.
    pub name: String,
    /// Each argument that was given, by its long name or else its id, once for each value.
    given: Vec<(String, String)>,
    /// The shell expands none of its words.
    is_known: bool,
}

impl MwaCall {
    /// `None` when mwa would only print its help or a usage error.
    pub fn read(arguments: &[Word], bounds: &Bounds) -> Ruling<Option<Self>> {
        let is_known = arguments.iter().all(|word| word.known);
        // A number fits wherever a value goes.
        let words = arguments.iter().map(|word| match word.text.split_once('=') {
            _ if word.known => word.text.clone(),
            Some((option, _)) if option.starts_with("--") => format!("{option}=1"),
            _ => "1".to_owned(),
        });
        let mut grammar = (bounds.grammar)();
        let matches = match grammar.try_get_matches_from_mut(["mwa".to_owned()].into_iter().chain(words)) {
            Ok(matches) => matches,
            Err(_) if is_known => return Ok(None),
            Err(_) => return unreadable(),
        };
        let (mut command, mut matches, mut names) = (&grammar, &matches, Vec::new());
        while let Some((name, below)) = matches.subcommand()
            && let Some(subcommand) = command.find_subcommand(name)
        {
            (command, matches) = (subcommand, below);
            names.push(name);
        }
        let given = command.get_arguments().flat_map(|argument| {
            let id = argument.get_id().as_str();
            let values = matches.try_get_raw(id).ok().flatten().into_iter().flatten();
            values.filter(move |_| matches.value_source(id) == Some(ValueSource::CommandLine)).map(
                move |value| {
                    (argument.get_long().unwrap_or(id).to_owned(), value.to_string_lossy().into_owned())
                },
            )
        });
        Ok(Some(Self { name: names.join(" "), given: given.collect(), is_known }))
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.given.iter().find(|(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    fn only_plans(&self) -> bool {
        self.value("check").or(self.value("dry-run")).is_some()
    }

    pub fn is_open_to_packets(&self) -> bool {
        self.only_plans() || (OPEN_TO_PACKETS.contains(&self.name.as_str()) && self.value("force").is_none())
    }

    /// Refuses what is a person's to run. Returns what mwa would run for the manager.
    pub fn for_manager(&self) -> Ruling<Option<ThroughMwa>> {
        let name = self.name.as_str();
        let refuse = |message: String| Rule::PeopleOnly.refuse(message);
        match name {
            _ if self.only_plans() => Ok(None),
            "round accept" => refuse(
                "`mwa round accept` is a person's override. Tell the user why you would accept this round, and let them run it.".into(),
            ),
            "round start" | "round finish" => refuse(format!(
                "`mwa {name}` is for agents with no guard. Here, delegating to the worker opens the round and its report closes it."
            )),
            "round undo" if self.value("all").is_some() => refuse(
                "`--all` may take a person's work, so it is theirs to give. Run `mwa round undo` without it, or ask the user.".into(),
            ),
            _ if PEOPLE_ONLY.contains(&name) => {
                refuse(format!("`mwa {name}` is not for an agent to run. If it is needed, ask the user."))
            }
            _ if self.value("force").is_some() => {
                refuse(format!("`mwa {name} --force` is a person's override. If it is needed, ask the user."))
            }
            "round verify" | "round prove" | "features pass" if !self.is_known && self.runs_a_value() => unreadable(),
            "round verify" | "round prove" => {
                Ok(Some(ThroughMwa::Round(self.value("id").and_then(|id| id.parse().ok()))))
            }
            "features pass" => Ok(self.value("verify").map(|line| ThroughMwa::Command(line.to_owned()))),
            "features verify" => Ok(Some(ThroughMwa::RecordedEvidence)),
            _ => Ok(None),
        }
    }

    /// The Verify Commands that it gives a round. One that the shell would expand is a refusal, should it be run.
    pub fn amended_commands(&self) -> Vec<Ruling<String>> {
        let given = self.given.iter().filter(|(name, _)| self.name == "round amend" && name == "verify");
        given
            .map(|(_, line)| if self.is_known || line != "1" { Ok(line.clone()) } else { unreadable() })
            .collect()
    }

    fn runs_a_value(&self) -> bool {
        self.value("verify").or(self.value("id")) == Some("1")
    }
}

fn unreadable<T>() -> Ruling<T> {
    Rule::UnreadableCommand.refuse(
        "This call of mwa cannot be checked before the shell expands it. Write its arguments out in full, in single quotes.",
    )
}

/// Refuses a command of a packet that would let the worker act as the manager or the user.
pub fn check_grant(line: &str, bounds: &Bounds) -> Ruling<()> {
    for call in calls(line, Place::default()).unwrap_or_default() {
        if is_mwa(&call.words[0])
            && let Some(call) = MwaCall::read(&call.words[1..], bounds)?
            && !call.is_open_to_packets()
            && call.name != "round prove"
        {
            let is_persons = call.name == "round accept" || PEOPLE_ONLY.contains(&call.name.as_str());
            let whose = if is_persons { "for people only" } else { "not a worker's to run" };
            return Rule::PeopleOnly.refuse(format!(
                "`mwa {}` is {whose}, and no packet can allow it. Leave it out.",
                call.name
            ));
        }
    }
    Ok(())
}

/// Also as `npx mwa@latest` names it.
pub fn is_mwa(name: &Word) -> bool {
    name.program().split('@').next() == Some("mwa")
}
