//! What is wrong with an install, and how to fix it: the checks that every harness shares.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

use super::Harness;
use super::hook::PROBE;
use super::install::Installed;
use super::launch::{self, Launch, inherited_path, path_with_mwa};
use super::setup::{BINARY_BY_NAME, Level, no_saving};
use crate::install::{Action, Change, shown};
use crate::rules::settings::Settings;
use crate::store::Project;
use crate::sys::program::{self, Answer};
use crate::sys::text::{nearest, one_line};

/// A harness answers within seconds. This only ends a hang.
const PROBE_LIMIT: Duration = Duration::from_secs(60);

/// For the notes of a guarded install.
pub const MCP_WRITES: &str =
    "Not enforced: writes by MCP tools. mwa can only guess them, from a tool's name and arguments.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Fault,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    pub problem: String,
    #[serde(rename = "mend")]
    pub fix: String,
    /// Whether it leaves the contract's enforcement in doubt, as a wrong model does not.
    #[serde(skip)]
    unsettles: bool,
}

impl Finding {
    pub fn fault(problem: impl AsRef<str>, fix: impl Into<String>) -> Self {
        let problem = one_line(problem.as_ref(), 600);
        Self { severity: Severity::Fault, problem, fix: fix.into(), unsettles: true }
    }

    pub fn model_fault(problem: impl AsRef<str>, fix: impl Into<String>) -> Self {
        Self { unsettles: false, ..Self::fault(problem, fix) }
    }

    pub fn warning(problem: impl AsRef<str>, fix: impl Into<String>) -> Self {
        Self::fault(problem, fix).softened()
    }

    pub fn softened(self) -> Self {
        Self { severity: Severity::Warning, unsettles: false, ..self }
    }

    pub fn is_fault(&self) -> bool {
        self.severity == Severity::Fault
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}; {}", self.problem, self.fix)
    }
}

#[derive(Default, Serialize)]
pub struct Report {
    pub harness: &'static str,
    pub version: Option<String>,
    /// The name and version of the harness in which a mixed pair's workers run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_harness: Option<String>,
    pub level: Option<Level>,
    pub folder: Option<PathBuf>,
    /// The faults first.
    pub findings: Vec<Finding>,
    /// Empty while a fault puts it in doubt.
    pub enforced: Vec<String>,
}

pub fn examine(harness: &'static dyn Harness, project: &Project) -> Result<Report> {
    let mut report = Report { harness: harness.name(), ..Report::default() };
    let Some(installed) = Installed::find(harness, project)? else {
        report.findings.push(launch::not_installed(harness));
        return Ok(report);
    };
    (report.level, report.folder) = (Some(installed.level), Some(installed.folder.clone()));
    let (lost, enforced) =
        (lost_files(&installed), installed.prepare().map(|prepared| prepared.notes.enforced));
    let is_whole = lost.is_empty();
    report.findings = [lost, changed_files(&installed)].concat();
    report.findings.extend(unknown_by_name(&installed));
    report.findings.extend(outdated_sources(&installed));
    if let Err(error) = installed.settings() {
        report.findings.push(Finding::fault(format!("{error:#}"), "fix that file"));
        return Ok(report);
    }
    report.findings.extend(unread_section(harness, project)?);

    match harness.program().map(launch::locate) {
        Some(Err(missing)) => report.findings.push(missing),
        // With a part missing, the harness's answers would only repeat that.
        Some(Ok(_)) if is_whole => {
            let launch = Launch::new(harness, project, false, Vec::new())?;
            report.findings.extend(ask_version(&launch, &mut report.version)?);
            if report.version.is_some() {
                report.findings.extend(launch.program.examine(&launch)?);
            }
        }
        _ => {}
    }
    if let Some(missing) = missing_worker_harness(&installed) {
        report.findings.push(missing);
    } else if is_whole && installed.record.settings.worker_harness.is_some() {
        let (launch, mut version) = (Launch::of_workers(harness, project)?, None);
        report.findings.extend(ask_version(&launch, &mut version)?);
        if let Some((version, mixed)) = version.zip(launch.harness.mixed()) {
            report.findings.extend(mixed.examine_workers(&launch)?);
            report.worker_harness = Some(format!("{} {version}", launch.harness.name()));
        }
    }
    report.findings.sort_by_key(|finding| finding.severity);
    report.findings.dedup();
    if !report.findings.iter().any(|finding| finding.unsettles) {
        report.enforced = enforced?;
    }
    Ok(report)
}

pub(super) fn missing_worker_harness(installed: &Installed) -> Option<Finding> {
    let program = super::named(installed.record.settings.worker_harness.as_deref()?)?.program()?;
    launch::locate(program).err().map(|it| Finding::fault(format!("the worker's {}", it.problem), it.fix))
}

/// What the install needs and no longer has: its own files, and the binary that its hooks call.
pub(super) fn lost_files(installed: &Installed) -> Vec<Finding> {
    let Installed { record, folder, .. } = installed;
    let paths = record.manifest.files.keys().map(|path| folder.join(path));
    let missing = paths.filter(|path| !path.exists()).map(|path| format!("{} is missing", shown(&path)));
    let mut lost: Vec<_> = missing.map(|problem| Finding::fault(problem, reinstall(installed))).collect();
    let binary = &record.binary;
    if binary != BINARY_BY_NAME && !program::is_executable(Path::new(binary)) {
        let problem = format!("the hooks call {binary}, which is no longer there");
        lost.push(Finding::fault(problem, reinstall(installed)));
    }
    lost
}

/// The files that an install would now change.
pub(super) fn changed_files(installed: &Installed) -> Vec<Finding> {
    let plan = match installed.replan() {
        Ok(plan) => plan,
        Err(error) => return vec![Finding::fault(format!("{error:#}"), "fix that, and install again")],
    };
    let fix = format!("run `{}`", installed.fix(&plan));
    let edited = plan.collisions().map(|change| {
        let problem = format!("{} was changed after mwa wrote it", shown(&change.path));
        Finding::fault(problem, format!("{fix}, which keeps a backup"))
    });
    let is_stale = |change: &&Change| change.writes() && change.action != Action::Overwrite;
    let stale: Vec<_> = plan.all().filter(is_stale).map(|change| shown(&change.path)).collect();
    let stale = (!stale.is_empty() && lost_files(installed).is_empty())
        .then(|| Finding::fault(format!("the install is out of date: {}", stale.join(", ")), &fix));
    edited.chain(stale).collect()
}

/// Sources that cannot be read are a fault of their own.
fn outdated_sources(installed: &Installed) -> Vec<Finding> {
    let lines = installed.outdated_sources().unwrap_or_default();
    let parts = lines.iter().map(|line| line.rsplit_once(". ").unwrap_or((line, "")));
    parts.map(|(problem, fix)| Finding::warning(problem, fix)).collect()
}

/// The agents call `mwa` by name, and so do a project's hooks.
fn unknown_by_name(installed: &Installed) -> Option<Finding> {
    if program::find(BINARY_BY_NAME, &inherited_path()).is_some() {
        return None;
    }
    let is_found_by_run = program::find(BINARY_BY_NAME, &path_with_mwa().ok()?).is_some();
    let fix = "put it there under that name";
    match (installed.record.guarded, installed.level) {
        (true, Level::Project) => Some(Finding::fault("the hooks call `mwa`, which is not on PATH", fix)),
        _ if installed.harness().has_agents() && (is_found_by_run || !installed.record.guarded) => None,
        _ => Some(Finding::warning("`mwa` is not on PATH, so agents cannot run its commands", fix)),
    }
}

/// Why a harness on this machine would not read the section of AGENTS.md. A harness's own report tells
/// only of itself.
fn unread_section(harness: &'static dyn Harness, project: &Project) -> Result<Vec<Finding>> {
    let Some(end) = super::generic::section_end(project) else {
        return Ok(Vec::new());
    };
    let readers = if harness.has_agents() { &[harness] } else { super::ALL };
    let readers = readers.iter().filter_map(|reader| reader.program());
    let present = readers.filter(|reader| launch::locate(*reader).is_ok());
    Ok(present.filter_map(|reader| reader.misses_section(project, end)).collect())
}

pub type Version = [u32; 3];

pub struct Versions {
    /// The one that mwa's tests run.
    pub tested: Version,
    /// From which version, up to which fixed one, and what goes wrong.
    pub broken: &'static [(Version, Version, &'static str)],
}

fn ask_version(launch: &Launch, version: &mut Option<String>) -> Result<Option<Finding>> {
    let mut command = launch.bare_command()?;
    command.arg("--version");
    let probe = Probe::run(command, "")?;
    if probe.answer.exit != Some(0) {
        return Ok(Some(probe.failure(launch)));
    }
    let numbered = probe.answer.stdout.split_whitespace().find_map(|word| {
        let numbers = word.split(['.', '-', '+']).map_while(|number| number.parse().ok());
        Some((word, Version::try_from(numbers.take(3).collect::<Vec<_>>()).ok()?))
    });
    let word = version.insert(one_line(numbered.map_or(&probe.answer.stdout, |(word, _)| word), 40));
    let Versions { tested, broken } = launch.program.versions();
    let name = format!("{} {word}", launch.program.file_name());
    let fix = format!("update it: `npm install -g {}`", launch.program.package());
    Ok(numbered.and_then(|(_, found)| {
        if let Some((.., fault)) = broken.iter().find(|(from, until, _)| (*from..*until).contains(&found)) {
            return Some(Finding::fault(format!("in {name}, {fault}"), fix));
        }
        let shown = tested.map(|number| number.to_string()).join(".");
        if found > tested {
            return Some(Finding::warning(
                format!("{name} is newer than {shown}, which mwa is tested with"),
                "if a worker's report comes with no verdict, the guard is off: upgrade mwa",
            ));
        }
        (found < tested)
            .then(|| Finding::warning(format!("{name} is older than {shown}, which mwa is tested with"), fix))
    }))
}

/// The fix that writes the install again.
pub(super) fn reinstall(installed: &Installed) -> String {
    format!("run `{}`", install_command(installed))
}

pub(super) fn install_command(installed: &Installed) -> String {
    let command = installed.replan().map(|plan| installed.fix(&plan));
    command.unwrap_or_else(|_| installed.command())
}

/// The fault of a worker that costs what its manager does. `loaded` has the models that the harness will use.
pub(super) fn same_price(launch: &Launch, loaded: &Settings) -> Option<Finding> {
    let problem = format!("the pair costs as much as one model, so nothing is saved: {}", no_saving(loaded)?);
    let install = launch.installed.command();
    Some(Finding::model_fault(
        problem,
        format!("run `{install} --manager-model STRONG --worker-model CHEAP`"),
    ))
}

/// Every model that `loaded` names, once.
pub(super) fn models_of(loaded: &Settings) -> impl Iterator<Item = &str> {
    let models = loaded.agents.values().map(|agent| &agent.model).chain([&loaded.escalation.model]);
    models.flatten().map(String::as_str).collect::<BTreeSet<_>>().into_iter()
}

/// The fault of a model that is not `known`. `listing` is where the user sees those that are.
pub(super) fn unknown_model(launch: &Launch, model: &str, known: &[&str], listing: &str) -> Option<Finding> {
    (!known.contains(&model)).then(|| {
        let near = nearest(model, known.iter().copied()).map(|near| format!(" (the nearest is `{near}`)"));
        let (name, install) = (launch.program.file_name(), launch.installed.command());
        Finding::model_fault(
            format!("`{name}` does not list the model `{model}`{}", near.unwrap_or_default()),
            format!("choose one from {listing}, and give it to `{install}`"),
        )
    })
}

/// What a harness said when it was asked.
pub(super) struct Probe {
    pub answer: Answer,
    /// Whether one of its hooks called mwa.
    pub reached_mwa: bool,
}

impl Probe {
    pub fn run(mut command: Command, question: &str) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR")?;
        let proof = folder.path().join("proof");
        let answer = program::ask(command.env(PROBE, &proof), question, PROBE_LIMIT)?;
        Ok(Self { answer, reached_mwa: proof.exists() })
    }

    pub fn json(&self) -> Option<serde_json::Value> {
        serde_json::from_str(&self.answer.stdout).ok()
    }

    /// The fault of a harness that did not answer, in its own words.
    pub fn failure(&self, launch: &Launch) -> Finding {
        let (name, Answer { exit, stdout, stderr }) = (launch.program.file_name(), &self.answer);
        let words = anstream::adapter::strip_str(if stderr.trim().is_empty() { stdout } else { stderr });
        let problem = match exit {
            Some(exit) => format!("`{name}` did not answer (exit {exit}): {words}"),
            None => format!("`{name}` gave no answer within {} seconds", PROBE_LIMIT.as_secs()),
        };
        Finding::fault(problem, format!("start `{name}` by itself, and fix what stops it"))
    }
}
