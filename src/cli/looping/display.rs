//! What the loop shows while it runs: a line for each event, and below them, on a terminal, a bar.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::autopilot::state::Skipped;
use crate::autopilot::{Activity, Event, Job, TRIES, Wait};
use crate::cli::cost::dollars;
use crate::cli::output::{self, BAD, CAUTION, GOOD};
use crate::features::Verified;
use crate::features::list::List;
use crate::harness::provider_fault::ProviderFault;
use crate::rules::ladder::RUNGS;
use crate::store::Project;
use crate::sys::paths::shown;
use crate::sys::text::one_line;

const TEMPLATE: &str = "{spinner} {bar:12} {pos}/{len} pass · {wide_msg} {elapsed}";

/// What the reruns of the recorded commands showed, by feature.
#[derive(Default)]
pub struct Remarks {
    pub flaky: BTreeMap<usize, String>,
    /// At the latest rerun.
    pub unchecked: BTreeMap<usize, String>,
}

/// It also keeps `mwa status` informed.
pub struct Display {
    project: Project,
    bar: ProgressBar,
    shown: RefCell<Shown>,
}

#[derive(Default)]
struct Shown {
    activity: Activity,
    /// The running context, in short and in words.
    context: Option<(String, String)>,
    is_verifying: bool,
    remarks: Remarks,
}

impl Display {
    pub fn new(project: &Project) -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        let shown =
            Shown { activity: Activity { cost: Some(0.0), ..Activity::default() }, ..Shown::default() };
        Self { project: project.clone(), bar, shown: RefCell::new(shown) }
    }

    pub fn finish(&self) -> Remarks {
        self.bar.finish_and_clear();
        self.shown.take().remarks
    }

    pub fn tell(&self, event: Event) {
        let shown = &mut *self.shown.borrow_mut();
        let before = shown.activity.clone();
        if let Some(line) = self.take_in(shown, event) {
            self.bar.suspend(|| output::message(line));
        }
        shown.activity.summary = shown.summary();
        if shown.activity != before {
            // The night does not end for a status line.
            let _ = shown.activity.publish(&self.project);
            let words = shown.context.as_ref().map(|(_, words)| format!(" · {words}")).unwrap_or_default();
            self.bar.set_message(format!("{}{words}", shown.activity));
            self.bar.enable_steady_tick(Duration::from_millis(200));
        }
    }

    /// Returns the event's line, if it has one.
    fn take_in(&self, now: &mut Shown, event: Event) -> Option<String> {
        match event {
            Event::Began { job, context, log } => {
                let (feature, name, words) = match job {
                    Job::Initialize { .. } => {
                        (None, "initializer".into(), "from the goal to a feature list".into())
                    }
                    Job::Feature(feature) => (
                        Some(feature.number),
                        format!("feature {}", feature.number),
                        one_line(&feature.label(), 100),
                    ),
                };
                let name = format!("{name}, context {context}/{TRIES}");
                let line =
                    format!("[{} pass, {}] {name}: {words}\n  log: {}", self.count(), now.cost(), shown(log));
                now.activity = Activity { feature, context, cost: now.activity.cost, ..Activity::default() };
                now.context = Some((name, words));
                return Some(line);
            }
            Event::Round(round) => {
                now.activity.attempt = Some(round.attempt);
                return round.verdict().map(|verdict| format!("  {verdict} {}", round.heading()));
            }
            Event::Spent(cost) => now.activity.cost = cost,
            Event::Retrying(fault, until) if now.activity.wait.is_none() => {
                return Some(now.wait(fault, until, " at the latest, while the harness tries again"));
            }
            Event::Retrying(..) => {}
            Event::Waiting(fault, until) => return Some(now.wait(fault, until, "")),
            Event::WaitEnded => now.activity.wait = None,
            Event::CutShort(reason) => {
                return Some(format!(
                    "  {CAUTION}the context is cut short{CAUTION:#}: {reason}; its work stays, and it uses no try"
                ));
            }
            Event::Verifying => {
                self.count();
                now.is_verifying = true;
            }
            Event::Verified(verified) => return self.take_in_reruns(now, verified),
            Event::Passed(feature) => return Some(format!("  {GOOD}feature {feature} passes{GOOD:#}")),
            Event::NotPassed(feature) => {
                return Some(format!("  {CAUTION}feature {feature} does not pass{CAUTION:#}"));
            }
            Event::Skipped(feature) => return Some(skipped(feature)),
            Event::Warning(warning) => self.bar.suspend(|| output::warning(warning)),
        }
        None
    }

    fn take_in_reruns(&self, now: &mut Shown, verified: &Verified) -> Option<String> {
        now.is_verifying = false;
        let mut lines = Vec::new();
        for regression in &verified.regressed {
            let (feature, run) = (regression.feature, regression.run.to_string().replace('\n', "\n  "));
            lines.push(format!("  {BAD}feature {feature} is turned back to failing{BAD:#}\n  {run}"));
        }
        lines.extend(
            verified.restored.iter().map(|feature| format!("  {GOOD}feature {feature} passes again{GOOD:#}")),
        );
        for remark in &verified.flaky {
            if now.remarks.flaky.insert(remark.feature, remark.reason.clone()).is_none() {
                lines.push(format!("  {}", flaky((&remark.feature, &remark.reason))));
            }
        }
        let known = std::mem::take(&mut now.remarks.unchecked);
        now.remarks
            .unchecked
            .extend(verified.unchecked.iter().map(|remark| (remark.feature, remark.reason.clone())));
        let new = now.remarks.unchecked.iter().filter(|(feature, _)| !known.contains_key(feature));
        lines.extend(new.map(|remark| format!("  {}", unchecked(remark))));
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// Brings the bar up to date, and returns its counts for a plain line.
    fn count(&self) -> String {
        if let Ok(Some(list)) = List::find(&self.project) {
            self.bar.set_length(list.features.len() as u64);
            self.bar.set_position(list.passing() as u64);
        }
        format!("{}/{}", self.bar.position(), self.bar.length().unwrap_or(0))
    }
}

impl Shown {
    fn cost(&self) -> String {
        self.activity.cost.map_or("cost unknown".into(), dollars)
    }

    fn wait(&mut self, fault: &ProviderFault, until: Timestamp, how: &str) -> String {
        let wait = self.activity.wait.insert(Wait { cause: fault.kind, until });
        format!("  {CAUTION}{}{CAUTION:#}{how}\n  | {}", waiting(wait), fault.message)
    }

    fn summary(&self) -> String {
        let parts = [
            self.context.as_ref().map(|(name, _)| name.clone()),
            self.activity.attempt.map(|attempt| format!("attempt {attempt}/{RUNGS}")),
            Some(self.cost()),
            self.activity.wait.as_ref().map(waiting),
            self.is_verifying.then(|| "rerunning the recorded commands".to_owned()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

fn waiting(Wait { cause, until }: &Wait) -> String {
    let is_soon = until.duration_since(Timestamp::now()).as_hours() < 12;
    let until = until.to_zoned_datetime(TimeZone::system());
    format!(
        "waiting out {cause} until {}",
        until.strftime(if is_soon { "%H:%M:%S" } else { "%Y-%m-%d %H:%M" })
    )
}

pub fn flaky((feature, reason): (&usize, &String)) -> String {
    format!("{CAUTION}The check of feature {feature} is flaky{CAUTION:#}: {reason}")
}

pub fn unchecked((feature, reason): (&usize, &String)) -> String {
    format!("{CAUTION}Feature {feature} keeps its pass, but could not be checked{CAUTION:#}: {reason}")
}

pub fn skipped(Skipped { feature, description, reason, patch }: &Skipped) -> String {
    let saved = patch.as_ref().map(|patch| {
        format!(
            "\n  its changes were undone; to have them again, run this at the project's root: git apply {}",
            patch.display()
        )
    });
    format!(
        "{CAUTION}Skipped feature {feature}{CAUTION:#} ({description}): {reason}{}",
        saved.unwrap_or_default()
    )
}
