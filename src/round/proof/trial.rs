//! Commands on other versions of the files, with the control runs that make their result worth believing.
//!
//! A failure counts only if the same copy passes with the files as they are. A pass counts only if the commands
//! fail once the files in question are broken; otherwise they may have used the real tree, or a server.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::copy::{self, File, Overlay, PrivateCopy};
use super::relocate::Relocation;
use crate::rules::content::Content;
use crate::rules::runners::Tally;
use crate::rules::weakened::is_program_code;
use crate::store::Project;
use crate::sys::paths::{folders_above, to_path};
use crate::sys::process::{self, Shell};

/// They run in order, and all must pass.
#[derive(Clone, Copy)]
pub struct Commands<'a> {
    /// Relative to the project's root.
    pub folder: &'a str,
    /// Each in a shape that hides no failure.
    pub lines: &'a [String],
    /// For each line, and for making the copy.
    pub limit: Duration,
    pub environment: &'a [(OsString, OsString)],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tried {
    Passes,
    Fails,
    /// They pass even with this path broken: they do not use it, or they use the real tree's.
    PassesWithout(String),
    /// Why it cannot be told.
    Unknown(String),
}

/// One question, such as whether the old tests pass on the new code.
#[derive(Default)]
pub struct Experiment {
    /// Ways to lay out the files. The answer is a failure only if each fails.
    pub overlays: Vec<Overlay>,
    /// The files as they are, where the overlays had to rewrite some.
    pub control: Overlay,
}

pub struct Bench<'a> {
    project: &'a Project,
    commands: Commands<'a>,
    copy: Option<PrivateCopy>,
    /// The controls that have passed, so that two experiments need only one.
    passed: Vec<Overlay>,
}

enum Ended {
    Passed,
    Failed,
    NoTest(String),
}

impl Commands<'_> {
    /// Runs them on a private copy of the project in which these paths hold these contents. The caller does
    /// not hold the lock. The only errors are an interrupt and those of the store.
    pub fn try_on(self, project: &Project, contents: &BTreeMap<String, Content>) -> Result<Tried> {
        let overlay = project.lock().and_then(|_lock| copy::load(project, contents.iter()))?;
        match contents.keys().find(|path| !overlay.contains_key(*path)) {
            Some(path) => Ok(Tried::Unknown(format!("mwa has no copy of the earlier {path}"))),
            None => Bench::new(project, self)
                .run(&Experiment { overlays: vec![overlay], ..Experiment::default() }),
        }
    }
}

impl<'a> Bench<'a> {
    pub fn new(project: &'a Project, commands: Commands<'a>) -> Self {
        Self { project, commands, copy: None, passed: Vec::new() }
    }

    pub fn run(&mut self, experiment: &Experiment) -> Result<Tried> {
        let tried = self.answer(experiment);
        ensure!(!process::interrupted(), "interrupted");
        Ok(tried.unwrap_or_else(|cause| Tried::Unknown(format!("{cause:#}"))))
    }

    fn answer(&mut self, Experiment { overlays, control }: &Experiment) -> Result<Tried> {
        let mut ends = Vec::new();
        for overlay in overlays {
            match self.run_on(overlay)? {
                Ended::Passed => return self.check_use(overlay),
                ended => ends.push(ended),
            }
        }
        if let Some(Ended::NoTest(cause)) = ends.first() {
            bail!("{cause} there");
        }
        if !self.passed.contains(control) {
            let passes = matches!(self.run_on(control)?, Ended::Passed);
            ensure!(passes, "the command does not pass on a copy of the files as they are, either");
            self.passed.push(control.clone());
        }
        Ok(Tried::Fails)
    }

    fn check_use(&mut self, overlay: &Overlay) -> Result<Tried> {
        for paths in packages(overlay) {
            let mut broken = overlay.clone();
            broken.extend(paths.iter().map(|path| (path.to_string(), Some(canary(path)))));
            if matches!(self.run_on(&broken)?, Ended::Passed) {
                return Ok(Tried::PassesWithout(paths[0].to_owned()));
            }
        }
        Ok(Tried::Passes)
    }

    fn run_on(&mut self, overlay: &Overlay) -> Result<Ended> {
        let Commands { folder, lines, limit, environment } = self.commands;
        let copy = match &mut self.copy {
            Some(copy) => copy,
            none => none.insert(PrivateCopy::new(self.project)?),
        };
        ensure!(
            !lines.iter().any(|line| copy.places.is_left_by(line)),
            "the command would build or install outside the copy"
        );
        copy.arrange(overlay, limit)?;
        let places: &Relocation = &copy.places;
        let (folder, environment) = (places.to.join(to_path(folder)), places.environment(environment));
        let mut all = Tally::default();
        for line in lines {
            let mut tally = Tally::default();
            let shell = Shell { line: &places.line(line), folder: &folder, limit, environment: &environment };
            match shell.run(|line| tally.read_line(line))?.exit {
                Some(0) => all.merge(&tally),
                Some(_) => {
                    // Go does not fail for a package with no test, so another package did not compile.
                    let idle = tally.no_test_ran().filter(|cause| !cause.starts_with("go "));
                    return Ok(idle.map_or(Ended::Failed, Ended::NoTest));
                }
                None => bail!("the command ran out of time, after {} s", limit.as_secs()),
            }
        }
        Ok(all.no_test_ran().map_or(Ended::Passed, Ended::NoTest))
    }
}

/// The paths whose use must be shown, by their two outermost folders: one package may come from the copy while
/// another comes from the real tree. Code counts before prose, and a file before the lack of one.
fn packages(overlay: &Overlay) -> Vec<Vec<&str>> {
    let rank = |(path, file): (&String, &Option<File>)| (is_program_code(path), file.is_some());
    let (best, mut packages) = (overlay.iter().map(rank).max(), BTreeMap::<_, Vec<&str>>::new());
    for (path, _) in overlay.iter().filter(|entry| Some(rank(*entry)) == best) {
        packages.entry(folders_above(path).take(2).last()).or_default().push(path);
    }
    packages.into_values().collect()
}

/// A file that fails whatever uses it. Where it can, it fails only when run, so that a linter does not answer for the tests.
fn canary(path: &str) -> File {
    let text = match Path::new(path).extension().and_then(|extension| extension.to_str()).unwrap_or_default()
    {
        "py" => "raise RuntimeError(\"broken by mwa\")\n",
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => {
            "throw new Error(\"broken by mwa\");\n"
        }
        "sh" | "bash" => "#!/bin/sh\nexit 97\n",
        _ => ") broken by mwa (\n",
    };
    File { bytes: text.into(), mode: 0o100_755 }
}
