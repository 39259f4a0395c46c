//! Which feature comes next: by priority, and only after what it depends on.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use super::list::{Feature, List};
use super::shape::folded;
use crate::rules::verdict;
use crate::sys::text::one_line;

/// From the first to be done to the last.
const PRIORITIES: [&[&str]; 5] = [
    &["critical", "highest", "urgent", "blocker"],
    &["high", "must", "musthave"],
    &["medium", "normal", "should", "shouldhave"],
    &["low", "could", "couldhave", "nicetohave"],
    &["lowest", "optional"],
];

/// Every failing feature is either ready or waiting.
#[derive(Default)]
pub struct Order<'a> {
    /// The next comes first.
    pub ready: Vec<&'a Feature>,
    pub waiting: Vec<Waiting>,
    /// Dependencies that name no feature, or several, or that go round in a circle.
    pub doubts: Vec<String>,
}

pub struct Waiting {
    pub feature: usize,
    /// The failing features that it depends on. None for a feature whose status is `blocked`.
    pub on: BTreeSet<usize>,
}

impl List {
    pub fn order(&self) -> Order<'_> {
        let (mut order, mut names) = (Order::default(), None);
        for feature in self.features.iter().filter(|feature| !feature.passes) {
            let mut on = BTreeSet::new();
            for dependency in feature.dependencies.iter().filter(|_| !feature.is_blocked()) {
                let named = names.get_or_insert_with(|| self.names()).get(&key(dependency));
                let named = named.map_or(&[][..], Vec::as_slice);
                on.extend(named.iter().filter(|other| !other.passes).map(|other| other.number));
                let doubt = match named {
                    [] => "which is no feature's id, so it does not wait for that; correct the id".to_owned(),
                    [_] => continue,
                    _ => format!(
                        "which is ambiguous, so it waits for features {}; give each an id of its own",
                        numbers(named.iter().map(|other| other.number))
                    ),
                };
                let (number, dependency) = (feature.number, one_line(dependency, 60));
                order
                    .doubts
                    .push(format!("{}: feature {number} depends on `{dependency}`, {doubt}", self.name()));
            }
            if feature.is_blocked() || !on.is_empty() {
                order.waiting.push(Waiting { feature: feature.number, on });
            } else {
                order.ready.push(feature);
            }
        }
        let mut ranked: Vec<_> = order.ready.iter().map(|feature| (rank(feature), *feature)).collect();
        ranked.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        order.ready = ranked.into_iter().map(|(_, feature)| feature).collect();
        if let Some(circle) = order.circle() {
            let (name, circle) = (self.name(), numbers(circle));
            let doubt =
                format!("{name}: the dependencies of feature {circle} form a cycle; take one of them out");
            order.doubts.insert(0, doubt);
        }
        order
    }

    /// What a dependency may call a feature: its id, else its title, and in a list with no ids its number.
    fn names(&self) -> HashMap<String, Vec<&Feature>> {
        let by = |name: fn(&Feature) -> Option<String>| {
            let mut named: HashMap<String, Vec<&Feature>> = HashMap::new();
            for feature in &self.features {
                name(feature).into_iter().for_each(|name| named.entry(key(&name)).or_default().push(feature));
            }
            named
        };
        let (mut names, ids) = (by(|feature| feature.title.clone()), by(Feature::id));
        names.extend(if ids.is_empty() { by(|feature| Some(feature.number.to_string())) } else { ids });
        names
    }
}

impl Order<'_> {
    /// Features that wait for each other, and so for ever.
    pub fn circle(&self) -> Option<Vec<usize>> {
        let mut left: HashMap<usize, _> =
            self.waiting.iter().map(|one| (one.feature, one.on.iter())).collect();
        for start in &self.waiting {
            let (mut path, mut on_path) = (vec![start.feature], BTreeSet::from([start.feature]));
            while let Some(&last) = path.last() {
                match left.get_mut(&last).and_then(Iterator::next) {
                    Some(next) if on_path.insert(*next) => path.push(*next),
                    Some(next) => return Some(path.into_iter().skip_while(|one| one != next).collect()),
                    None => {
                        on_path.remove(&last);
                        path.pop();
                    }
                }
            }
        }
        None
    }
}

/// Follows "feature N".
impl fmt::Display for Waiting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.on.is_empty() {
            out.write_str("is marked as blocked")
        } else {
            write!(out, "waits for feature {}", numbers(self.on.iter().copied()))
        }
    }
}

/// As in `1, 2, 5`, and shortened if there are many.
pub fn numbers(features: impl IntoIterator<Item = usize>) -> String {
    verdict::paths(features.into_iter().map(|number| number.to_string())).unwrap_or_default()
}

fn key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// A number, as in `2` or `P2`, or a word. A feature with neither comes last.
fn rank(feature: &Feature) -> f64 {
    let Some(priority) = &feature.priority else { return f64::INFINITY };
    let (number, word) = (priority.trim().trim_start_matches(['p', 'P']).parse().ok(), folded(priority));
    let by_word =
        || (0..).zip(PRIORITIES).find(|(_, words)| words.contains(&&*word)).map(|(rank, _)| rank.into());
    number.or_else(by_word).unwrap_or(f64::INFINITY)
}
