//! A round of format 1, with its journal.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::trees::Trees;
use crate::rules::Halt;
use crate::rules::claims::Claims;
use crate::rules::content::{Change, Content, Stamp, Tracking};
use crate::rules::record::{Audit, Knowledge, Record};
use crate::rules::runners::Tally;
use crate::rules::timeline::{Command, Entry, Look, Outcome, Purpose};
use crate::rules::verdict::{Ground, Verdict};
use crate::store::index::Index;
use crate::store::journal;
use crate::store::objects::Format;
use crate::store::project::Project;
use crate::store::round::{End, Judgement, Origin, Round, Undoing};
use crate::store::snapshot::{self, Focus, Head};
use crate::sys::{git, text};

fn read<T: DeserializeOwned>(value: &Value) -> Result<T> {
    Ok(T::deserialize(value)?)
}

/// A worker's name used to stand before the call's id.
pub fn split_name(origin: &mut Origin) {
    if let Some((name, call)) = origin.call.clone().split_once(' ') {
        (origin.name, origin.call) = (name.to_owned(), call.to_owned());
    }
}

pub fn convert(
    project: &Project,
    folder: &Path,
    old: &Value,
    index: Option<&Index>,
    held: Option<&Value>,
) -> Result<Round> {
    let mut round = Round {
        id: read(&old["id"])?,
        task: read(&old["task"])?,
        attempt: read(&old["attempt"])?,
        started: read(&old["started"])?,
        packet: read(&old["packet"])?,
        text: read(&old["text"])?,
        notes: read(&old["notes"])?,
        origin: read(&old["origin"])?,
        in_loop: old["in_loop"] == true,
        follows: read(&old["follows"])?,
        ..Round::default()
    };
    round.origin.iter_mut().for_each(split_name);
    round.folder.clone_from(&round.packet.folder);
    let task = index.and_then(|index| index.tasks.iter().find(|task| task.last_round == round.id));
    round.count = task.map(|task| task.count).unwrap_or_default();
    // Only a task's latest round can still be undone or judged again.
    let is_current = task.is_some() || old["end"].is_null();
    let mut trees =
        Trees::new(project, folder, &if is_current { round.task.to_string() } else { "none".into() })?;
    if is_current {
        let commit: Option<String> = read(&old["baseline"]["head"])?;
        let branch = git::ask(project.root(), &["symbolic-ref", "-q", "--short", "HEAD"])
            .unwrap_or("(detached)".into());
        let format = if old["baseline"]["tree"].as_str().is_some_and(|tree| tree.len() == 64) {
            Format::Sha256
        } else {
            Format::Sha1
        };
        round.heads.insert(String::new(), Head { commit, branch, format, ..Head::default() });
    }

    let mut attempts = vec![old.clone()];
    while let Some(id) = attempts.last().and_then(|last| last["follows"].as_u64()).filter(|_| is_current) {
        let Some(earlier) = super::old::load(&folder.join(format!("rounds/{id}.json")))? else { break };
        attempts.push(earlier);
    }
    for attempt in attempts.iter().rev().filter(|attempt| !attempt["end"].is_null()) {
        add_records(&mut round, &mut trees, attempt)?;
    }
    for (path, hold) in held
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .filter(|(_, hold)| is_current && hold["task"] == round.task)
    {
        round
            .holds
            .entry(path.clone())
            .or_default()
            .fail(&trees.keep(path, content_of(&hold["content"]))?, read(&hold["round"])?);
    }

    let _ = std::fs::remove_file(journal::path(project, round.id));
    if old["end"].is_null() {
        journal::append(project, round.id, &timeline(project, folder, &round, &mut trees, &old["start"])?)?;
        return Ok(round);
    }
    round.end = Some(end(&round, &old["end"])?);
    for (path, record) in
        round.inherited.clone().into_iter().filter(|_| round.is_cleared() && is_current).collect::<Vec<_>>()
    {
        round.holds.entry(path).or_default().clear(&record.left);
    }
    if is_current {
        journal::append(project, round.id, &[Entry::Looked(Look::default()), Entry::Closed])?;
    }
    Ok(round)
}

fn judgement_of(end: &Value) -> &Value {
    if end["review"].is_null() { &end["judgement"] } else { &end["review"] }
}

fn content_of(old: &Value) -> Content {
    old.as_str()
        .and_then(|content| content.split_once(' '))
        .map(|(mode, id)| Content::in_git(mode, id))
        .unwrap_or_default()
}

/// Adds what one attempt left to the records of those before it.
fn add_records(round: &mut Round, trees: &mut Trees, attempt: &Value) -> Result<()> {
    let (audit, start) = (&judgement_of(&attempt["end"])["audit"], trees.of(&attempt["start"]));
    let (report, strays): (_, Option<BTreeSet<String>>) =
        (read(&attempt["end"]["report"])?, read(&audit["out_of_scope"])?);
    let left = audit["left"].as_object().cloned().unwrap_or_default();
    round.inherited.retain(|path, _| left.contains_key(path));
    for (path, content) in &left {
        let before = start
            .as_ref()
            .map_or(Content::Noted(Stamp::default()), |start| start.get(path).cloned().unwrap_or_default());
        let (before, after) = (trees.keep(path, before)?, trees.keep(path, content_of(content))?);
        let is_stray = strays.as_ref().is_some_and(|strays| strays.contains(path));
        let known_by = match attempt["origin"] {
            Value::Null
                if is_stray && !(Claims { report: &report, root: "", folder: &round.folder }).names(path) =>
            {
                Knowledge::Unknown
            }
            Value::Null => Knowledge::Inferred,
            _ => Knowledge::Call,
        };
        let is = if before.is_absent() { Tracking::Untracked } else { Tracking::Modified };
        let change = Change { path: path.clone(), before, after, was: Tracking::Clean, is, staged: None };
        let is_new = !round.inherited.contains_key(path);
        let record = round
            .inherited
            .entry(path.clone())
            .or_insert_with(|| Record::new(&change, &change.before, known_by));
        if is_new || change.before != change.after {
            record.write(&change.before, &change.after);
        }
        (record.current, record.is_granted) = (change.after, !is_stray);
    }
    Ok(())
}

fn end(round: &Round, old: &Value) -> Result<End> {
    let judgement = judgement_of(old);
    let audit = Audit {
        files: round.inherited.clone(),
        out_of_scope: read::<Option<_>>(&judgement["audit"]["out_of_scope"])?.unwrap_or_default(),
        excused: read::<Option<_>>(&judgement["audit"]["excused"])?.unwrap_or_default(),
        committed: judgement["audit"]["committed"] == true,
        is_partial: false,
    };
    let ground = match read(&judgement["verdict"])? {
        Verdict::Pass => Ground::Proven,
        Verdict::Blocked => Ground::Blocked,
        Verdict::Fail if audit.committed => Ground::WorkerCommitted,
        Verdict::Fail if !audit.out_of_scope.is_empty() => Ground::OutOfScope,
        Verdict::Fail => Ground::CommandFailed,
        _ => Ground::NotRun,
    };
    let (differences, next) = (read(&judgement["differences"])?, read(&judgement["next"])?);
    let undone =
        if old["settled"] == "undone" { round.inherited.keys().cloned().collect() } else { BTreeSet::new() };
    Ok(End {
        finished: read(&old["finished"])?,
        report: read(&old["report"])?,
        neighbours: Vec::new(),
        is_attempt: false,
        citations: Vec::new(),
        judgement: Judgement {
            differences,
            next,
            ..Judgement::new(ground, audit, read(&judgement["verify"])?)
        },
        resolution: read(&old["settled"])?,
        undo: Undoing { pending: None, done: undone },
    })
}

/// An open round goes on from a new snapshot. Each of its old ones becomes a look.
fn timeline(
    project: &Project,
    folder: &Path,
    round: &Round,
    trees: &mut Trees,
    start: &Value,
) -> Result<Vec<Entry>> {
    let paths = &round.inherited.keys().cloned().collect();
    let focus = Focus { scope: &round.packet.scope, start: None, previous: None, recent: None, paths };
    let now = Halt::split(snapshot::take(project, focus))?.map_err(|refusal| anyhow!("{refusal}"))?;
    let id = now.save(&project.objects())?;
    let look = |changes| Entry::Looked(Look { snapshot: id.clone(), changes, ..Look::default() });

    let (mut entries, mut last, mut edits) = (vec![look(Vec::new())], start.clone(), Vec::new());
    let journal =
        text::lossy(&std::fs::read(folder.join(format!("rounds/{}.log", round.id))).unwrap_or_default());
    for line in journal.lines().filter(|line| !line.is_empty()) {
        let old: Value = serde_json::from_str(line).unwrap_or_default();
        let (began, ended) = (&old["began"], &old["ended"]);
        for snapshot in [&began["before"], &ended["after"]].into_iter().filter(|snapshot| !snapshot.is_null())
        {
            entries.push(look(trees.changes(&last, snapshot)?));
            (last, edits) = (snapshot.clone(), Vec::new());
        }
        entries.push(if let Ok(writes) = read::<Vec<String>>(&old["edit"]) {
            edits.push(Entry::Began(Command { writes: writes.clone(), ..Command::default() }));
            Entry::Began(Command { writes, ..Command::default() })
        } else if !began.is_null() {
            let proves: Vec<String> = read::<Vec<usize>>(&began["proves"])?
                .into_iter()
                .filter_map(|at| round.packet.verify.get(at).cloned())
                .collect();
            let purpose = if proves.is_empty() { Purpose::Allowed } else { Purpose::Check };
            Entry::Began(Command {
                call: read(&began["call"])?,
                line: read(&began["line"])?,
                purpose,
                proves,
                ..Command::default()
            })
        } else if !ended.is_null() {
            let output: String = read(&ended["output"])?;
            let outcome =
                Outcome { exit: read(&ended["exit"])?, timed_out: false, tally: Tally::of(&output), output };
            Entry::Ended { call: read(&ended["call"])?, outcome }
        } else {
            read(&old).unwrap_or(Entry::Unseen)
        });
    }
    let head = now.heads.get("").and_then(|head| head.commit.as_deref());
    let mut today = head.and_then(|head| trees.named(head)).unwrap_or_default();
    let in_git = |path: &&String| now.repository_of(path).is_empty();
    for (path, file) in now.files.iter().filter(|(path, file)| in_git(path) && !file.tracking.is_ignored()) {
        today.insert(path.clone(), file.content.clone());
    }
    if let Some(mut then) = trees.of(&last) {
        // Format 1 had a copy of each big file and cache, of which there is none now.
        then.extend(
            today
                .iter()
                .filter(|(_, content)| matches!(content, Content::Noted(_)))
                .map(|(path, content)| (path.clone(), content.clone())),
        );
        entries.push(look(trees.between(&then, &today)?));
    }
    // An edit that was allowed last may not have happened yet.
    entries.extend(edits);
    Ok(entries)
}
