//! What the loop shows while it runs: a line for each event, and below them, on a terminal, a bar.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::autopilot::state::Skipped;
use crate::autopilot::{Event, Job, TRIES};
use crate::cli::cost::dollars;
use crate::cli::output::{self, BAD, CAUTION, GOOD};
use crate::features::list::List;
use crate::install::shown;
use crate::rules::ladder::RUNGS;
use crate::store::Project;
use crate::sys::text::one_line;

const TEMPLATE: &str = "{spinner} {bar:12} {pos}/{len} pass · {prefix} · {wide_msg} {elapsed}";

pub struct Display {
    project: Project,
    bar: ProgressBar,
    /// The running context, in short and in words.
    context: RefCell<(String, String)>,
    cost: Cell<Option<f64>>,
}

impl Display {
    pub fn new(project: &Project) -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        Self { project: project.clone(), bar, context: RefCell::default(), cost: Cell::new(Some(0.0)) }
    }

    pub fn set_cost(&self, cost: Option<f64>) {
        self.cost.set(cost);
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    pub fn tell(&self, event: Event) {
        let line = match event {
            Event::Began { job, context, log } => {
                let (name, words) = match job {
                    Job::Initialize { .. } => {
                        ("initializer".into(), "from the goal to a feature list".into())
                    }
                    Job::Feature(feature) => {
                        (format!("feature {}", feature.number), one_line(&feature.description, 100))
                    }
                };
                let name = format!("{name}, context {context}/{TRIES}");
                let standing = self.show(format!("{name}: {words}"));
                let line = format!("[{standing}] {name}: {words}\n  log: {}", shown(log));
                self.context.replace((name, words));
                line
            }
            Event::Round(round) => {
                let (name, words) = &*self.context.borrow();
                self.show(format!("{name}, attempt {}/{RUNGS}: {words}", round.attempt));
                let Some(judgement) = round.judgement() else { return };
                format!("  {} {}", judgement.ground.verdict(), round.heading())
            }
            Event::Verifying => return drop(self.show("rerunning the recorded commands".into())),
            Event::Regressed(regression) => {
                let run = regression.run.to_string().replace('\n', "\n  ");
                format!("  {BAD}feature {} is turned back to failing{BAD:#}\n  {run}", regression.feature)
            }
            Event::Passed(feature) => format!("  {GOOD}feature {feature} passes{GOOD:#}"),
            Event::NotPassed(feature) => format!("  {CAUTION}feature {feature} does not pass{CAUTION:#}"),
            Event::Skipped(feature) => skipped(feature),
            Event::Warning(warning) => return self.bar.suspend(|| output::warning(warning)),
        };
        self.bar.suspend(|| output::message(line));
    }

    /// Brings the bar up to date, and returns its counts for a plain line.
    fn show(&self, message: String) -> String {
        if let Ok(Some(list)) = List::find(&self.project) {
            self.bar.set_length(list.features.len() as u64);
            self.bar.set_position(list.passing() as u64);
        }
        let cost = self.cost.get().map_or("cost unknown".into(), dollars);
        self.bar.set_prefix(cost.clone());
        self.bar.set_message(message);
        self.bar.enable_steady_tick(Duration::from_millis(200));
        format!("{}/{} pass, {cost}", self.bar.position(), self.bar.length().unwrap_or(0))
    }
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
