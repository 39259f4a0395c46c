//! What a fresh context needs to know. It is paid for on every request, so it has a fixed size.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::changes::Features;
use super::evidence::Evidence;
use super::list::{Feature, List};
use crate::rules::bounds::FEATURE_LIST;
use crate::rules::report::disarm;
use crate::store::ledger::Ledger;
use crate::store::{Project, progress};
use crate::sys::git;
use crate::sys::text::one_line;

/// In bytes, with the line break that ends it.
const LIMIT: usize = 2000;
/// A line with less room than this is left out.
const SHORTEST: usize = 24;

const GUIDANCE: &str = "This is a long project. In this context:
1. Run `./init.sh`, then `mwa features verify`. If something broke, fix that first.
2. Take ONE feature, the next. Put `Feature: N` in its packet, with a Verify Command that tests its steps end \
to end as a user would (a web page: in a real browser). A step that could not be run is UNVERIFIED.
3. After a PASS, run `mwa features pass N` and `mwa progress \"what was done\"`.
4. Commit, including feature_list.json and .mwa/, and stop.";

/// Every text in it is one short line that cannot pose as a verdict.
#[derive(Default, Serialize)]
pub struct Brief {
    folder: String,
    features: Option<Counts>,
    next: Option<Next>,
    /// Files that could not be read, or that leave doubt. They must not keep a session from starting.
    problems: Vec<String>,
    progress: Vec<String>,
    commits: Vec<String>,
    open_ledger_items: usize,
    ledger: Vec<String>,
    guidance: Option<String>,
}

#[derive(Serialize)]
struct Counts {
    passing: usize,
    total: usize,
}

#[derive(Serialize)]
struct Next {
    number: usize,
    description: String,
    /// Its steps, or what else must be known of it.
    details: Vec<String>,
}

impl Brief {
    /// Creates nothing.
    pub fn of(project: &Project) -> Self {
        let mut problems = Vec::new();
        let mut problem = |error: anyhow::Error| problems.push(clip(&format!("{error:#}"), 200));
        let list = List::find(project).map_err(&mut problem).ok().flatten();
        let notes = progress::latest(project, 3).map_err(&mut problem).unwrap_or_default();
        let mut ledger =
            Ledger::load(project).map(|ledger| ledger.items()).map_err(problem).unwrap_or_default();
        ledger.retain(|item| !item.resolved);
        let log = ["log", "-5", "--no-show-signature", "--format=%h %s"];
        let commits =
            project.tree.in_git.then(|| git::ask(project.root(), &log)).flatten().unwrap_or_default();

        let next = list.as_ref().and_then(Features::next);
        if let Some(order) = list.as_ref().map(List::order) {
            let stuck = order.waiting.first().filter(|_| next.is_none());
            let stuck =
                stuck.map(|first| format!("no feature can be next: feature {} {first}", first.feature));
            problems.extend(order.doubts.first().or(stuck.as_ref()).map(|problem| clip(problem, 200)));
        }
        let mut brief = Self {
            folder: clip(&project.root().to_string_lossy(), 200),
            features: list
                .as_ref()
                .map(|list| Counts { passing: list.passing(), total: list.features.len() }),
            next: next.map(|feature| Next {
                number: feature.number,
                description: clip(&feature.label(), 200),
                details: Vec::new(),
            }),
            problems,
            open_ledger_items: ledger.len(),
            guidance: list.as_ref().map(|list| GUIDANCE.replace(FEATURE_LIST, &clip(list.name(), 100))),
            ..Self::default()
        };

        // Each part takes its share of the room that is left, and passes on what it does not use.
        let room = |brief: &Self, share: usize| (LIMIT - 1).saturating_sub(brief.to_string().len()) / share;
        brief.commits = fit(commits.lines(), 80, room(&brief, 4), COMMITS);
        brief.ledger = fit(ledger.iter().rev(), 160, room(&brief, 4), "");
        let details =
            fit(next.map(|feature| details(project, feature)).unwrap_or_default(), 200, room(&brief, 2), "");
        brief.next.iter_mut().for_each(|next| next.details.clone_from(&details));
        brief.progress = fit(notes, 500, room(&brief, 1), PROGRESS);
        brief
    }
}

const COMMITS: &str = "Recent commits:";
const PROGRESS: &str = "Latest progress, newest first (.mwa/progress.md):";

fn details(project: &Project, feature: &Feature) -> Vec<String> {
    if feature.passes {
        return vec!["It passes now. Note progress and commit, if you have not, and stop.".into()];
    }
    let evidence = Evidence::load(project).unwrap_or_default();
    let regressed =
        evidence.last_of(feature).map(|proof| format!("It once passed with: {}", proof.commands.join("; ")));
    regressed
        .into_iter()
        .chain((1..).zip(&feature.steps).map(|(number, step)| format!("{number}) {step}")))
        .collect()
}

/// As many lines as fit into `room` bytes, with their heading, indents and line breaks.
fn fit(
    lines: impl IntoIterator<Item = impl Display>,
    longest: usize,
    room: usize,
    heading: &str,
) -> Vec<String> {
    let mut room = room.saturating_sub(heading.len() + 1);
    let fitted = lines.into_iter().map_while(|line| {
        let own = room.checked_sub("\n  ".len()).filter(|own| *own >= SHORTEST)?;
        let line = clip(&line.to_string(), own.min(longest));
        room = own - line.len();
        Some(line)
    });
    fitted.collect()
}

fn clip(text: &str, bytes: usize) -> String {
    let mut line = disarm(&one_line(text, bytes));
    if line.len() > bytes {
        let end = (0..=bytes - '…'.len_utf8()).rfind(|end| line.is_char_boundary(*end)).unwrap_or(0);
        line.replace_range(end.., "…");
    }
    line
}

impl Display for Brief {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let indented = |lines: &[String]| lines.iter().map(|line| format!("\n  {line}")).collect::<String>();
        write!(out, "Folder: {}", self.folder)?;
        for problem in &self.problems {
            write!(out, "\nTell the user: {problem}")?;
        }
        for (heading, lines) in [(COMMITS, &self.commits), (PROGRESS, &self.progress)] {
            if !lines.is_empty() {
                write!(out, "\n{heading}{}", indented(lines))?;
            }
        }
        if let count @ 1.. = self.open_ledger_items {
            write!(out, "\nOpen ledger items: {count} (`mwa ledger`){}", indented(&self.ledger))?;
        }
        if let Some(Counts { passing, total }) = self.features {
            write!(out, "\nFeatures: {passing} of {total} pass.")?;
        }
        if let Some(Next { number, description, details }) = &self.next {
            write!(
                out,
                "\nNext is feature {number} (in full: `mwa features next`): {description}{}",
                indented(details)
            )?;
        }
        self.guidance.as_ref().map_or(Ok(()), |guidance| write!(out, "\n{guidance}"))
    }
}
