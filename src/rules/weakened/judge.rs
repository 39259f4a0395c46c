//! Decides which losses are weakenings: those for which nothing in the change makes up.

use std::collections::{HashMap, HashSet};

use super::difference::{Difference, changed_step, is_looser};
use super::finding::{Comparison, quote};
use super::pairing::pair;
use super::reach::Reach;
use super::tokens::{Token, Words, likeness, share};
use super::unit::{Check, Dead, Excerpt, Form, Mark, MarkKind, Rank, Role, Row, Unit};

/// How many changed tests are searched for one lost check, which bounds the work on a huge change.
const MAX_GAINS: usize = 2000;

/// What a change did besides editing the tests that were read.
pub struct Facts<'a> {
    /// The names and strings that the code no longer has.
    pub removed: Words,
    /// The test files whose code was deleted with them.
    pub orphans: HashSet<&'a str>,
    pub deleted: HashSet<&'a str>,
    pub added: HashSet<&'a str>,
    /// The new test files that did not parse, into which a test may have moved.
    pub unread: Vec<&'a str>,
    pub reach: &'a Reach,
}

/// A new unit that checks something which it did not check before.
struct Gain<'u> {
    unit: &'u Unit,
    checks: Vec<&'u Check>,
    has_rows: bool,
    /// Its words, and those of its helpers and hooks.
    words: Words,
}

struct Judge<'u> {
    facts: Facts<'u>,
    helpers: HashMap<Token, Vec<&'u Unit>>,
    gains: Vec<Gain<'u>>,
}

pub fn compare<'u>(old: &'u [Unit], new: &'u [Unit], mut facts: Facts<'u>, out: &mut Comparison) {
    let heirs = pair(old, new);
    let pairs: Vec<Option<(&Unit, Difference)>> = (old.iter().zip(&heirs))
        .map(|(was, heir)| heir.map(|at| (&new[at], Difference::between(was, &new[at]))))
        .collect();
    facts.removed.retain(|word| !new.iter().any(|unit| unit.words.contains(word)));
    let mut judge = Judge { facts, helpers: HashMap::new(), gains: Vec::new() };
    for helper in new.iter().filter(|unit| unit.role == Role::Helper) {
        judge.helpers.entry(Token::name(&helper.name)).or_default().push(helper);
    }
    let taken: HashSet<usize> = heirs.iter().flatten().copied().collect();
    let added: Vec<(&Unit, Difference)> = (0..new.len())
        .filter(|at| !taken.contains(at))
        .map(|at| (&new[at], Difference::of_new(&new[at])))
        .collect();
    let hooks: Vec<&Unit> = new.iter().filter(|unit| unit.role == Role::Hook).collect();
    for (unit, difference) in pairs.iter().flatten().chain(&added) {
        let has_rows = !difference.gained_rows.is_empty();
        let is_running = !unit.marks.iter().any(|mark| mark.kind == MarkKind::Skip);
        if (has_rows || !difference.gained.is_empty()) && is_running && judge.gains.len() < MAX_GAINS {
            let mut words = unit.words.clone();
            let around =
                hooks.iter().filter(|hook| hook.path == unit.path && unit.group.starts_with(&hook.group));
            words.extend(around.flat_map(|hook| &hook.words));
            let is_in_scope =
                |helper: &&Unit| helper.path != unit.path || unit.group.starts_with(&helper.group);
            let reached: Vec<&Unit> = judge.reached(&words).filter(is_in_scope).collect();
            words.extend(reached.iter().flat_map(|helper| &helper.words));
            judge.gains.push(Gain { unit, checks: difference.gained.clone(), has_rows, words });
        }
    }
    for (was, pair) in old.iter().zip(&pairs) {
        match pair {
            Some((is, difference)) => {
                if judge.is_out_of_reach(was, is) {
                    let message = format!(
                        "{} moved to {}, which the Verify Command does not run",
                        was.title(),
                        quote(&is.path)
                    );
                    out.weakened(&was.path, was.line, "tests-deselected", message);
                }
                marks(was, is, out);
                judge.checks(was, is, difference, out);
                judge.rows(was, is, difference, out);
                changes(was, is, difference, out);
            }
            None if was.role == Role::Test || was.role == Role::Script && was.live_checks().count() > 0 => {
                judge.gone(was, new, out)
            }
            None => {}
        }
    }
    for (unit, _) in &added {
        if let Some(mark) = unit.marks.iter().find(|mark| mark.kind == MarkKind::Only) {
            let report =
                if judge.facts.added.contains(&*unit.path) { Comparison::note } else { Comparison::weakened };
            report(
                out,
                &unit.path,
                mark.at.line,
                "only-added",
                format!("{} keeps other tests from running", mark.at.quote),
            );
        }
    }
}

fn marks(was: &Unit, is: &Unit, out: &mut Comparison) {
    let count = |unit: &Unit, kind| unit.marks.iter().filter(|mark| mark.kind == kind).count();
    // A test that did not run has nothing to lose.
    if count(was, MarkKind::Skip) > 0 {
        return;
    }
    let checked_a_failure =
        was.checks.iter().any(|check| check.form == Form::Raises || check.at.quote.contains("is_err"));
    let is_new = |mark: &&Mark| {
        count(is, mark.kind) > count(was, mark.kind)
            && !was.marks.iter().any(|old| old.at.quote == mark.at.quote)
    };
    for mark in is.marks.iter().filter(is_new) {
        let (kind, effect) = match mark.kind {
            MarkKind::Skip => ("skip-added", "is now skipped"),
            MarkKind::SkipIf => ("skip-added", "can now be skipped"),
            MarkKind::ExpectFailure
                if checked_a_failure
                    && is.checks.len() <= was.checks.len()
                    && mark.at.quote.contains("panic") =>
            {
                continue;
            }
            MarkKind::ExpectFailure => ("expected-failure-added", "is now expected to fail"),
            MarkKind::Only => ("only-added", "now keeps other tests from running"),
            MarkKind::Hidden => ("test-hidden", "is no longer found by the runner"),
        };
        out.weakened(&is.path, mark.at.line, kind, format!("{} {effect}: {}", is.title(), mark.at.quote));
    }
}

/// Lists the unit if its old version might fail where the new one passes.
fn changes(was: &Unit, is: &Unit, difference: &Difference, out: &mut Comparison) {
    let (before, now) = match (changed_step(was, is), difference.lost_rows.first()) {
        (Some((before, now)), _) => (before.map(|step| &step.at), now.map(|step| &step.at)),
        (None, Some(row)) => (Some(&row.at), difference.gained_rows.first().map(|row| &row.at)),
        (None, None) => return,
    };
    let what = match (before, now) {
        (Some(before), Some(now)) => format!("{} became {}", before.quote, now.quote),
        (Some(before), None) => format!("{} is gone", before.quote),
        (None, now) => format!("{} was put in", now.map_or("", |now| &now.quote)),
    };
    out.change(
        &is.path,
        now.map_or(is.line, |now| now.line),
        "test-changed",
        format!("in {}, {what}", is.title()),
    );
}

impl<'u> Judge<'u> {
    /// The helpers that these words name, and those that the helpers name.
    fn reached(&self, words: &Words) -> impl Iterator<Item = &'u Unit> {
        let named = |words: &Words| -> Vec<&'u Unit> {
            words.iter().filter_map(|word| self.helpers.get(word)).flatten().copied().take(100).collect()
        };
        let direct = named(words);
        let further: Vec<&Unit> = direct.iter().flat_map(|helper| named(&helper.words)).collect();
        direct.into_iter().chain(further)
    }

    fn is_out_of_reach(&self, was: &Unit, is: &Unit) -> bool {
        let is_skipped = was.marks.iter().any(|mark| mark.kind == MarkKind::Skip);
        is.role == Role::Test
            && !is_skipped
            && self.facts.reach.runs(&was.path)
            && !self.facts.reach.runs(&is.path)
    }

    fn checks(&self, was: &Unit, is: &Unit, difference: &Difference, out: &mut Comparison) {
        let title = is.title();
        let is_reshaped = !difference.gained.is_empty() || !difference.gained_rows.is_empty();
        for &(before, now) in &difference.kept {
            let (old, new) = (&before.at.quote, &now.at.quote);
            let (kind, message) = match now.dead {
                Some(Dead::AfterReturn) => ("check-unreachable", format!("{title} now ends before {new}")),
                Some(Dead::NeverRuns) => ("check-unreachable", format!("in {title}, {new} never runs")),
                Some(Dead::FailureIgnored) => {
                    ("failure-ignored", format!("in {title}, a failure of {new} is now ignored"))
                }
                None if now.rank == Rank::Empty => {
                    ("check-cannot-fail", format!("in {title}, {old} became {new}, which cannot fail"))
                }
                None if is_looser(before, now) && old == new => {
                    ("check-loosened", format!("in {title}, {new} now compares a value with itself"))
                }
                None if is_looser(before, now) => {
                    ("check-loosened", format!("in {title}, {old} was loosened to {new}"))
                }
                None if now.guards.len() > before.guards.len() && before.key == now.key && !is_reshaped => {
                    let is_new = |guard: &&Excerpt| !before.guards.iter().any(|old| old.quote == guard.quote);
                    let guard = now.guards.iter().find(is_new).unwrap_or(&now.guards[0]);
                    let message =
                        format!("{} now decides whether {title} checks anything further", guard.quote);
                    out.weakened(&is.path, guard.line, "check-made-conditional", message);
                    continue;
                }
                None => continue,
            };
            let has_equal = |check: &&Check| {
                check.key != now.key && check.subject == before.subject && check.rank >= before.rank
            };
            if before.key == now.key || !difference.gained.iter().any(has_equal) {
                out.weakened(&is.path, now.at.line, kind, message);
            }
            if now.dead == Some(Dead::AfterReturn) {
                break;
            }
        }
        let mut credit = self.credit(was, is, difference);
        for &before in &difference.lost {
            if self.is_merged(before, difference, is) || self.is_elsewhere(before, was, is) {
                continue;
            } else if credit > 0 {
                credit -= 1;
            } else if self.names_removed_code(before.tokens().chain(was.setup(before)), was) {
                out.note(
                    &is.path,
                    is.line,
                    "removed-with-code",
                    format!("{title} lost {}, with the code that it checked", before.at.quote),
                );
            } else {
                out.weakened(
                    &is.path,
                    is.line,
                    "check-removed",
                    format!("{title} no longer checks {}", before.at.quote),
                );
            }
        }
        let does_something = |unit: &Unit| unit.words.iter().any(Token::is_name);
        if was.role == Role::Test && was.checks.is_empty() && does_something(was) && !does_something(is) {
            out.weakened(&is.path, is.line, "check-removed", format!("{title} no longer runs any code"));
        }
    }

    /// How many lost checks the helpers that the unit now calls make up for.
    fn credit(&self, was: &Unit, is: &Unit, difference: &Difference) -> usize {
        if difference.lost.is_empty() {
            return 0;
        }
        let fresh: Words = is.words.difference(&was.words).copied().collect();
        let is_unseen = |check: &&Check| {
            let name = check.subject.first().filter(|_| check.form == Form::Helper);
            name.is_some_and(|name| !was.words.contains(name) && !self.helpers.contains_key(name))
        };
        if difference.gained.iter().any(is_unseen) {
            return usize::MAX;
        }
        let calls = difference.gained.iter().filter(|check| check.form == Form::Helper).count().max(1);
        let old_helpers = self.gains.iter().filter(|gain| {
            gain.unit.role == Role::Helper && was.words.contains(&Token::name(&gain.unit.name))
        });
        let inside: usize = self.reached(&fresh).map(|helper| helper.live_checks().count()).sum();
        inside * calls + old_helpers.map(|gain| gain.checks.len()).sum::<usize>()
    }

    /// Whether the unit's own new checks or rows say what a lost check said.
    fn is_merged(&self, lost: &Check, difference: &Difference, is: &Unit) -> bool {
        let rows = difference.gained_rows.iter().flat_map(|row| &row.tokens);
        let mut words: Words = difference
            .gained
            .iter()
            .flat_map(|check| check.tokens().chain(is.setup(check)))
            .chain(rows)
            .copied()
            .collect();
        let constants: Vec<&Unit> = self.reached(&words).collect();
        words.extend(constants.iter().flat_map(|constant| &constant.words));
        let values = share(lost.tokens().filter(|token| token.is_literal()), &words);
        let is_as_strict = difference.gained.iter().any(|check| check.rank >= lost.rank)
            || !difference.gained_rows.is_empty();
        is_as_strict
            && values.map_or_else(
                || share(lost.tokens().filter(|token| token.is_name()), &words) >= Some(0.5),
                |kept| kept >= 0.75,
            )
    }

    /// Whether another test now checks the same, after the same steps.
    fn is_elsewhere(&self, lost: &Check, was: &Unit, is: &Unit) -> bool {
        let context = || lost.tokens().chain(was.setup(lost));
        self.gains
            .iter()
            .filter(|gain| !std::ptr::eq(gain.unit, is) && !self.is_out_of_reach(was, gain.unit))
            .any(|gain| {
                let kept = |tokens: &mut dyn Iterator<Item = &Token>, class: fn(&Token) -> bool| {
                    share(tokens.filter(|token| class(token)), &gain.words)
                };
                if gain.unit.role != Role::Test {
                    let is_used =
                        gain.unit.role != Role::Helper || is.words.contains(&Token::name(&gain.unit.name));
                    return is_used && gain.checks.iter().any(|check| check.key == lost.key);
                }
                let own: Vec<Token> = lost.tokens().copied().collect();
                let is_as_strict = |check: &&Check| {
                    let is_related = check.form == Form::Helper
                        || lost.form == Form::Helper
                        || gain.has_rows
                        || likeness(&own, &check.tokens().copied().collect::<Vec<_>>()) >= 0.4;
                    is_related && !is_looser(lost, check)
                };
                // With no value to tell it by, the check must be there with all its names.
                let has_values = lost.tokens().any(Token::is_literal);
                let is_local = |name: &&Token| was.steps.iter().any(|step| step.binds.contains(name));
                let names_needed = if has_values { 0.5 } else { 0.99 };
                let is_whole_test = std::ptr::eq(was, is);
                let mut names = lost.tokens().filter(|name| !(is_whole_test && is_local(name)));
                (gain.checks.iter().any(is_as_strict) || gain.has_rows && gain.checks.is_empty())
                    && kept(&mut lost.tokens(), Token::is_literal).is_none_or(|kept| kept >= 0.99)
                    && kept(&mut names, Token::is_name).is_none_or(|kept| kept >= names_needed)
                    && kept(&mut context(), Token::is_literal)
                        .or_else(|| kept(&mut context(), Token::is_name))
                        >= Some(0.75)
            })
    }

    fn rows(&self, was: &Unit, is: &Unit, difference: &Difference, out: &mut Comparison) {
        let Difference { lost_rows: lost, gained_rows: gained, .. } = difference;
        let skipped = |rows: &[&Row]| rows.iter().filter(|row| row.is_skipped).count();
        if let Some(row) = gained
            .iter()
            .find(|row| row.is_skipped)
            .filter(|_| skipped(gained) > skipped(lost) && skipped(lost) < lost.len())
        {
            let is_old =
                |old: &&Row| share(old.tokens.iter(), &row.tokens.iter().copied().collect()) >= Some(0.99);
            if lost.iter().any(is_old) {
                out.weakened(
                    &is.path,
                    row.at.line,
                    "skip-added",
                    format!("a case of {} is now skipped: {}", is.title(), row.at.quote),
                );
            }
        }
        let values = |row: &Row| -> Vec<Token> {
            let literals: Vec<Token> = row.tokens.iter().copied().filter(Token::is_literal).collect();
            if literals.is_empty() { row.tokens.clone() } else { literals }
        };
        let has_moved = |row: &Row| {
            self.gains.iter().any(|gain| {
                let is_own = std::ptr::eq(gain.unit, is);
                (!is_own || is.rows.is_empty()) && share(values(row).iter(), &gain.words) >= Some(0.99)
            })
        };
        if lost.len() <= gained.len() {
            return;
        }
        let missing: Vec<&Row> = (lost.iter().copied())
            .filter(|row| {
                !row.is_skipped
                    && !has_moved(row)
                    && !row.tokens.iter().any(|token| self.facts.removed.contains(token))
            })
            .collect();
        // A table that now comes from elsewhere cannot be counted.
        let is_imported =
            is.rows.is_empty() && is.words.iter().any(|word| word.is_name() && !was.words.contains(word));
        let added_checks = difference
            .gained
            .len()
            .saturating_sub(difference.kept.iter().filter(|(was, is)| was.key != is.key).count());
        if missing.len() > gained.len() + added_checks && !is_imported {
            let gained: Words = gained.iter().flat_map(|row| &row.tokens).copied().collect();
            let kept = |row: &&Row| share(row.tokens.iter(), &gained).unwrap_or(0.0);
            let row = missing.into_iter().min_by(|one, other| kept(one).total_cmp(&kept(other)));
            out.weakened(
                &is.path,
                is.line,
                "case-removed",
                format!("{} lost the case {}", is.title(), row.map_or("", |row| &row.at.quote)),
            );
        }
    }

    fn gone(&self, was: &Unit, new: &[Unit], out: &mut Comparison) {
        let (path, title) = (&*was.path, was.title());
        let has_twin = || {
            new.iter().any(|is| {
                is.role == Role::Test
                    && !self.is_out_of_reach(was, is)
                    && is.group == was.group
                    && is.words == was.words
                    && is.body() == was.body()
            })
        };
        let is_covered = was.live_checks().count() > 0
            && was.live_checks().all(|check| self.is_elsewhere(check, was, was));
        let is_module = [".rs", "/mod.rs"].iter().any(|end| {
            let name = format!("/{}{end}", was.name);
            self.facts.deleted.iter().any(|file| file.ends_with(&name))
        });
        let was_skipped = was.marks.iter().any(|mark| mark.kind == MarkKind::Skip);
        let is_unread = !was.name.is_empty() && self.facts.unread.iter().any(|text| text.contains(&was.name));
        if was_skipped || is_covered || is_module || is_unread || has_twin() {
            return;
        }
        if self.facts.orphans.contains(path) || self.names_removed_code(was.words.iter(), was) {
            let message = format!("{title} was removed, with code that it tested");
            out.change(path, was.line, "removed-with-code", message.clone());
            out.note(path, was.line, "removed-with-code", message);
        } else if let Some(is) = new.iter().find(|is| {
            is.role == Role::Helper && !is.steps.is_empty() && is.path == path && is.body() == was.body()
        }) {
            let is_called = self
                .gains
                .iter()
                .any(|gain| gain.unit.role == Role::Test && gain.words.contains(&Token::name(&is.name)));
            if !is_called {
                out.weakened(
                    path,
                    is.line,
                    "test-hidden",
                    format!("{title} is no longer a test that the runner finds"),
                );
            }
        } else {
            let how = if self.facts.deleted.contains(path) { "deleted with its file" } else { "deleted" };
            let check = was.live_checks().next().map(|check| format!(", which checked {},", check.at.quote));
            out.weakened(
                path,
                was.line,
                "test-removed",
                format!("{title}{} was {how}", check.unwrap_or_default()),
            );
        }
    }

    fn names_removed_code<'t>(&self, mut tokens: impl Iterator<Item = &'t Token>, unit: &Unit) -> bool {
        tokens.any(|token| {
            self.facts.removed.contains(token) && !unit.steps.iter().any(|step| step.binds.contains(token))
        })
    }
}
