//! Finds each old unit among the new ones, wherever it moved and whatever it is now called.

use std::collections::HashMap;

use super::tokens::{Token, Words, hash, share};
use super::unit::{Role, Unit};

/// Past this many pairs of a changed old and a changed new unit, only those of one name are compared.
const MAX_PAIRS: usize = 100_000;

/// For each old unit, the position of the new one that it became.
pub fn pair(old: &[Unit], new: &[Unit]) -> Vec<Option<usize>> {
    let mut pairs = Pairs { heirs: vec![None; old.len()], is_taken: vec![false; new.len()] };
    let body = |unit: &Unit| hash((unit.body(), unit.rows.first().map(|row| &row.tokens)));
    pairs.by(old, new, |unit| Some(hash((&unit.path, &unit.group, &unit.name, body(unit)))));
    let mut namesakes: HashMap<_, usize> = HashMap::new();
    for (side, unit) in old.iter().map(|unit| (0, unit)).chain(new.iter().map(|unit| (1, unit))) {
        *namesakes.entry((side, &unit.path, &unit.group, &unit.name)).or_default() += 1;
    }
    pairs.by(old, new, |unit| {
        let is_alone = |side| namesakes.get(&(side, &unit.path, &unit.group, &unit.name)) == Some(&1);
        (is_alone(0) && is_alone(1)).then(|| hash((&unit.path, &unit.group, &unit.name)))
    });
    pairs.by(old, new, |unit| Some(hash((&unit.name, body(unit)))).filter(|_| !unit.steps.is_empty()));
    pairs.by(old, new, |unit| Some(body(unit)).filter(|_| !unit.steps.is_empty()));
    pairs.by_likeness(old, new);
    pairs.by(old, new, |unit| Some(hash((&unit.path, &unit.group, &unit.name))));
    pairs.heirs
}

struct Pairs {
    heirs: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl Pairs {
    fn by(&mut self, old: &[Unit], new: &[Unit], key: impl Fn(&Unit) -> Option<u64>) {
        let mut free: HashMap<(Role, u64), Vec<usize>> = HashMap::new();
        for (at, unit) in new.iter().enumerate().rev().filter(|(at, _)| !self.is_taken[*at]) {
            if let Some(key) = key(unit) {
                free.entry((unit.role, key)).or_default().push(at);
            }
        }
        for (heir, unit) in self.heirs.iter_mut().zip(old).filter(|(heir, _)| heir.is_none()) {
            *heir = key(unit).and_then(|key| free.get_mut(&(unit.role, key))?.pop());
            heir.iter().for_each(|&at| self.is_taken[at] = true);
        }
    }

    fn by_likeness(&mut self, old: &[Unit], new: &[Unit]) {
        let lost: Vec<(usize, Words)> =
            (0..old.len()).filter(|&at| self.heirs[at].is_none()).map(|at| (at, title(&old[at]))).collect();
        let gained: Vec<(usize, Words)> =
            (0..new.len()).filter(|&at| !self.is_taken[at]).map(|at| (at, title(&new[at]))).collect();
        let is_many = lost.len() * gained.len() > MAX_PAIRS;
        let mut scores = Vec::new();
        for (was, old_title) in &lost {
            for (is, new_title) in gained
                .iter()
                .filter(|(is, _)| !is_many || new[*is].name == old[*was].name)
                .take(MAX_PAIRS / lost.len() + 1)
            {
                let titles = 2.0 * old_title.intersection(new_title).count() as f64
                    / (old_title.len() + new_title.len()).max(1) as f64;
                scores.extend(score(&old[*was], &new[*is], titles).map(|score| (score, *was, *is)));
            }
        }
        scores.sort_by(|one, other| other.0.total_cmp(&one.0));
        for (_, was, is) in scores {
            if self.heirs[was].is_none() && !self.is_taken[is] {
                (self.heirs[was], self.is_taken[is]) = (Some(is), true);
            }
        }
    }
}

fn title(unit: &Unit) -> Words {
    let mut spaced = String::new();
    for c in unit.name.chars() {
        spaced.extend(c.is_uppercase().then_some(' ').into_iter().chain(c.to_lowercase()));
    }
    let words = spaced.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty() && *word != "test").map(Token::name).collect()
}

/// `None` where the new unit is another test. Tests of one file share most of their names, so it is
/// the values that tell them apart.
fn score(old: &Unit, new: &Unit, titles: f64) -> Option<f64> {
    let kept = |class: fn(&Token) -> bool| share(old.words.iter().filter(|word| class(word)), &new.words);
    let names = kept(Token::is_name).unwrap_or(0.0);
    let values = kept(Token::is_literal).unwrap_or(names);
    let is_same = match old.name == new.name && !old.name.is_empty() {
        true => names + values >= 0.6,
        false if old.role == Role::Test => names >= 0.4 && values + names / 2.0 + titles / 2.0 >= 1.1,
        false => names >= 0.8 && values >= 0.8,
    };
    let size =
        old.words.len().min(new.words.len()) as f64 / old.words.len().max(new.words.len()).max(1) as f64;
    let place = f64::from(u8::from(old.path == new.path) + u8::from(old.group == new.group));
    (old.role == new.role && is_same).then_some(values + names + titles + size / 2.0 + place / 10.0)
}
