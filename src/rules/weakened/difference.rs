//! What one unit lost and gained.

use super::runs::{narrowing, runner};
use super::tokens::{Token, Words, likeness};
use super::unit::{Check, Form, Rank, Row, Step, Unit};

/// How many candidates are weighed for one lost check, which bounds the work on a huge test.
const WINDOW: usize = 200;

#[derive(Default)]
pub struct Difference<'u> {
    /// Each old check that could fail, with the new check that took its place.
    pub kept: Vec<(&'u Check, &'u Check)>,
    pub lost: Vec<&'u Check>,
    /// The new checks that can fail and say something new, whether or not they took an old one's place.
    pub gained: Vec<&'u Check>,
    pub lost_rows: Vec<&'u Row>,
    pub gained_rows: Vec<&'u Row>,
}

impl<'u> Difference<'u> {
    pub fn of_new(new: &'u Unit) -> Self {
        Self {
            gained: new.live_checks().collect(),
            gained_rows: new.rows.iter().collect(),
            ..Self::default()
        }
    }

    pub fn between(old: &'u Unit, new: &'u Unit) -> Self {
        let mut this = Self { lost: old.live_checks().collect(), ..Self::default() };
        let mut free: Vec<&Check> = new.checks.iter().collect();
        for was in old.checks.iter().filter(|was| !was.can_fail()) {
            take(&mut free, |is| is.key == was.key && !is.can_fail());
        }
        let is_same = |was: &Check, is: &Check| is.key == was.key && is.dead.is_none();
        this.match_up(&mut free, |was, is| is_same(was, is) && old.setup(was).eq(new.setup(is)));
        this.match_up(&mut free, is_same);
        this.gained = free.iter().copied().filter(|is| is.can_fail()).collect();
        this.match_up(&mut free, |was, is| is.key == was.key);
        this.match_up(&mut free, |was, is| has_same_subject(was, is) && is.can_fail() && is.rank >= was.rank);
        this.match_up(&mut free, has_same_subject);
        for was in std::mem::take(&mut this.lost) {
            let own: Vec<Token> = was.tokens().copied().collect();
            let score = |is: &Check| {
                likeness(&own, &is.tokens().copied().collect::<Vec<_>>()) + f64::from(is.rank as u8) / 20.0
            };
            let best = free
                .iter()
                .take(WINDOW)
                .enumerate()
                .rev()
                .map(|(at, is)| (score(is), at))
                .max_by(|one, other| one.0.total_cmp(&other.0));
            match best {
                Some((_, at)) => this.kept.push((was, free.remove(at))),
                None => this.lost.push(was),
            }
        }
        this.gained_rows = new.rows.iter().collect();
        let is_lost = |was: &&Row| take(&mut this.gained_rows, |is| is.tokens == was.tokens).is_none();
        this.lost_rows = old.rows.iter().filter(is_lost).collect();
        this
    }

    fn match_up(&mut self, free: &mut Vec<&'u Check>, matches: impl Fn(&Check, &Check) -> bool) {
        self.lost
            .retain(|&was| take(free, |is| matches(was, is)).map(|is| self.kept.push((was, is))).is_none());
    }
}

pub fn take<'t, T>(items: &mut Vec<&'t T>, test: impl Fn(&T) -> bool) -> Option<&'t T> {
    let at = items.iter().position(|item| test(item))?;
    Some(items.remove(at))
}

fn has_same_subject(was: &Check, is: &Check) -> bool {
    let is_a_side = |subject: &[Token], check: &Check| subject == check.subject || subject == check.expected;
    !is.subject.is_empty()
        && is_a_side(&is.subject, was)
        && (was.form == Form::Raises) == (is.form == Form::Raises)
}

/// Whether the new check lets through much that the old one stopped.
pub fn is_looser(was: &Check, is: &Check) -> bool {
    if let Some(((tool, before), (same, now))) = runner(&was.command).zip(runner(&is.command)) {
        return tool == same && narrowing(tool, before, now).is_some();
    } else if was.tolerance.zip(is.tolerance).is_some_and(|(before, now)| now > before) {
        return true;
    }
    let has =
        |part: &[Token]| !part.is_empty() && is.subject.windows(part.len()).any(|window| window == part);
    match (was.form, is.form) {
        (Form::Raises, Form::Raises) => is.rank < was.rank,
        (_, Form::Helper | Form::Raises) | (Form::IsTrue, Form::Bare) => false,
        (Form::Helper | Form::Raises, _) => {
            is.rank == Rank::Exists && !was.subject.is_empty() && is.subject.len() > 1
        }
        // `assert x` and `assert x is not None` mostly stand for each other, but not for a predicate.
        _ if was.rank == Rank::Truthy && was.subject.len() == 1 => false,
        _ if has_same_subject(was, is) => is.rank < was.rank,
        _ => {
            let measures = ["len", "length", "size", "count", "type", "typeof", "bool", "Boolean", "class"];
            let is_measure = |token: &Token| {
                measures.iter().any(|word| [Token::name(word), Token::other(word)].contains(token))
            };
            let is_measured =
                has(&was.subject) && is.subject.iter().any(is_measure) && !was.subject.iter().any(is_measure);
            // A predicate that is given the expected value may well be as strict.
            let keeps_expected = is.form == Form::Bare && has(&was.expected);
            is_measured && was.rank >= Rank::Partial && is.expected != [Token::literal("0")]
                || was.rank >= Rank::Partial && is.rank < was.rank && has(&was.subject) && !keeps_expected
                || was.rank >= Rank::Partial
                    && was.form != Form::IsTrue
                    && is.rank <= Rank::Truthy
                    && !keeps_expected
        }
    }
}

/// The first old step that is gone or changed, with what stands in its place; or a step that was put
/// in before old ones. Checks and new variables may be added anywhere, and variables renamed.
pub fn changed_step<'u>(old: &'u Unit, new: &'u Unit) -> Option<(Option<&'u Step>, Option<&'u Step>)> {
    let own = |unit: &Unit, other: &Unit| -> Words {
        unit.steps
            .iter()
            .flat_map(|step| &step.binds)
            .filter(|name| !other.words.contains(name))
            .copied()
            .collect()
    };
    let (gone, came) = (own(old, new), own(new, old));
    let is_same = |was: &Step, is: &Step| {
        let is_alike =
            |(one, other): (&Token, &Token)| one == other || gone.contains(one) && came.contains(other);
        was.tokens.len() == is.tokens.len() && was.tokens.iter().zip(&is.tokens).all(is_alike)
    };
    let mut rest = &new.steps[..];
    for was in &old.steps {
        let Some(at) = rest.iter().position(|is| is_same(was, is)) else {
            return Some((Some(was), rest.first()));
        };
        let is_harmless = |is: &&Step| {
            is.is_check || !is.binds.is_empty() && is.binds.iter().all(|name| came.contains(name))
        };
        if let Some(added) = rest[..at].iter().find(|is| !is_harmless(is)) {
            return Some((None, Some(added)));
        }
        rest = &rest[at + 1..];
    }
    None
}
