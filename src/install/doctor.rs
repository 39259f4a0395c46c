//! What is wrong with an install, and how to fix it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::installed::{Installed, not_installed};
use super::plan::{Action, Change};
use crate::harness::checks::Probe;
use crate::harness::finding::Finding;
use crate::harness::installation::Installation;
use crate::harness::launch::{self, Launch, Version, Versions, inherited_path, path_with_mwa};
use crate::harness::mixed::Workers;
use crate::harness::setup::{BINARY_BY_NAME, Level};
use crate::harness::{self, Harness};
use crate::store::Project;
use crate::sys::paths::shown;
use crate::sys::program;
use crate::sys::text::one_line;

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
        report.findings.push(not_installed(harness));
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

    match harness.program().map(|program| installed.launch(program, project)) {
        Some(Err(missing)) => report.findings.push(missing),
        // With a part missing, the harness's answers would only repeat that.
        Some(Ok(launch)) if is_whole => {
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
        let (Workers { launch, mixed }, mut version) = (installed.workers(project)?, None);
        report.findings.extend(ask_version(&launch, &mut version)?);
        if let Some(version) = version {
            report.findings.extend(mixed.examine_workers(&launch)?);
            report.worker_harness = Some(format!("{} {version}", launch.harness));
        }
    }
    report.findings.sort_by_key(|finding| finding.severity);
    report.findings.dedup();
    if !report.findings.iter().any(|finding| finding.puts_enforcement_in_doubt) {
        report.enforced = enforced?;
    }
    Ok(report)
}

pub fn missing_worker_harness(installed: &Installed) -> Option<Finding> {
    let program = harness::of_workers(&installed.record.settings)?.program()?;
    launch::locate(program).err().map(|it| Finding::fault(format!("the worker's {}", it.problem), it.fix))
}

/// What the install needs and no longer has: its own files, and the binary that its hooks call.
pub fn lost_files(installed: &Installed) -> Vec<Finding> {
    let Installed { record, folder, .. } = installed;
    let paths = record.manifest.files.keys().map(|path| folder.join(path));
    let missing = paths.filter(|path| !path.exists()).map(|path| format!("{} is missing", shown(&path)));
    let mut lost: Vec<_> = missing.map(|problem| Finding::fault(problem, installed.reinstall())).collect();
    let binary = &record.binary;
    if binary != BINARY_BY_NAME && !program::is_executable(Path::new(binary)) {
        let problem = format!("the hooks call {binary}, which is no longer there");
        lost.push(Finding::fault(problem, installed.reinstall()));
    }
    lost
}

/// The files that an install would now change.
pub fn changed_files(installed: &Installed) -> Vec<Finding> {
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
    let Some((.., section)) = launch::section(project) else {
        return Ok(Vec::new());
    };
    let readers = if harness.has_agents() { &[harness] } else { harness::ALL };
    let readers = readers.iter().filter_map(|reader| reader.program());
    let present = readers.filter(|reader| launch::locate(*reader).is_ok());
    Ok(present.filter_map(|reader| reader.misses_section(project, section.end)).collect())
}

fn ask_version(launch: &Launch, version: &mut Option<String>) -> Result<Option<Finding>> {
    let mut command = launch.bare_command()?;
    command.arg("--version");
    let probe = Probe::run(command, "")?;
    if probe.answer.exit != Some(0) {
        return Ok(Some(probe.failure(launch)));
    }
    let numbered = version_in(&probe.answer.stdout);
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

/// The first word that is a version, and its numbers.
fn version_in(answer: &str) -> Option<(&str, Version)> {
    answer.split_whitespace().find_map(|word| {
        let word = word.strip_prefix('v').unwrap_or(word);
        let numbers = word.split(['.', '-', '+']).map_while(|number| number.parse().ok());
        Some((word, Version::try_from(numbers.take(3).collect::<Vec<_>>()).ok()?))
    })
}

#[cfg(test)]
mod tests {
    use super::version_in;

    #[test]
    fn a_version_is_found_among_words_and_behind_a_v() {
        assert_eq!(version_in("2.1.358 (Claude Code)\n"), Some(("2.1.358", [2, 1, 358])));
        assert_eq!(version_in("opencode v2.2.5-beta.1\n"), Some(("2.2.5-beta.1", [2, 2, 5])));
        assert_eq!(version_in("version local"), None);
    }
}
