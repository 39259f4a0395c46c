//! The loop believes the evidence, not the model: it checks the list, and reruns the commands.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::event::{Cause, Event, Stop};
use super::pilot::Loop;
use super::state::Unjudged;
use crate::features::evidence::Evidence;
use crate::features::list::List;
use crate::features::verify::{App, Runner};
use crate::features::{Features, check};
use crate::rules::verdict::Run;
use crate::sys::process::Group;
use crate::sys::{files, private, program};

impl Loop<'_> {
    /// Stops the loop if the context changed the list in any way but those of `mwa features`. The list
    /// and its evidence are put back first, and the context's version is kept.
    pub(super) fn check_list(&self) -> Result<()> {
        let Some(before) = &self.state.unjudged else { return Ok(()) };
        let Some(problem) = self.problem() else { return Ok(()) };
        let _lock = self.project.lock()?;
        let (path, mut reason) = (
            List::path(self.project),
            format!("a context changed the feature list, or its evidence: {problem}. Both are put back"),
        );
        if !self.is_uncommitted() {
            reason += "; commit them, since the last commit holds the context's version";
        }
        for file in [&path, &Evidence::path(self.project)] {
            if let Some(bytes) = files::read_optional(file)? {
                let copy = self.kept_file(&file.file_name().unwrap_or_default().to_string_lossy());
                private::replace(&copy, &bytes)?;
                reason += &format!("\n  the context's version: {}", self.relative(&copy).display());
            }
        }
        // A new file of another usual name takes the list's place.
        let own = before.list_path.as_ref().map_or(path.clone(), |own| self.project.root().join(own));
        if path.exists() && (path != own || before.list.is_none()) {
            fs_err::remove_file(&path)?;
        }
        if let Some(text) = &before.list {
            files::replace(&own, text.as_bytes())?;
        }
        if Evidence::path(self.project).exists() || !before.evidence.features.is_empty() {
            before.evidence.save(self.project)?;
        }
        bail!(Stop(Cause::ListChanged, reason))
    }

    /// After a kill, a committed change to the list may as well be a person's, so it is named once, and stays.
    pub(super) fn adopt_committed_list(&mut self) -> Result<()> {
        let Some(problem) = self.problem().filter(|_| !self.is_uncommitted()) else { return Ok(()) };
        self.state.unjudged = None;
        self.put_down()?;
        let reason = format!(
            "since the loop was killed, a commit has changed the feature list, or its evidence: {problem}. \
             Revert it unless it is yours, then run the loop again"
        );
        bail!(Stop(Cause::ListChanged, reason))
    }

    /// A context for one feature cannot give another a weaker test.
    pub(super) fn keep_earlier_proofs(&self, own: usize) -> Result<()> {
        let Some(before) = &self.state.unjudged else { return Ok(()) };
        let _lock = self.project.lock()?;
        let (mut evidence, mut replaced) = (Evidence::load(self.project)?, false);
        for feature in List::load(self.project)?.features.iter().filter(|feature| feature.number != own) {
            let (Some(was), Some(is)) = (before.evidence.of(feature), evidence.of(feature)) else { continue };
            if (&was.folder, &was.commands) != (&is.folder, &is.commands) {
                let number = feature.number;
                self.warn(format!(
                    "the context replaced the commands of feature {number}; they are put back"
                ));
                evidence.features.insert(number, was.clone());
                replaced = true;
            }
        }
        if replaced { evidence.save(self.project) } else { Ok(()) }
    }

    fn problem(&self) -> Option<String> {
        self.breach(self.state.unjudged.as_ref()?).unwrap_or_else(|error| Some(format!("{error:#}")))
    }

    fn breach(&self, before: &Unjudged) -> Result<Option<String>> {
        let (list, evidence) = (self.list()?, Evidence::load(self.project)?);
        if let Some(breach) = check::breaches(&before.list()?, &list, &evidence)?.first() {
            return Ok(Some(breach.to_string()));
        }
        // Without its commands, a feature could never be seen to regress.
        let mut passing = list.features.iter().filter(|feature| feature.passes);
        let bare =
            passing.find(|feature| evidence.of(feature).is_none() && before.evidence.of(feature).is_some());
        Ok(bare.map(|feature| format!("the evidence of feature {} was taken away", feature.number)))
    }

    /// The features that passed before the context, and fail now.
    pub(super) fn regressed(&self) -> Result<Vec<usize>> {
        let Some(before) = &self.state.unjudged else { return Ok(Vec::new()) };
        let (before, now) = (before.list()?, self.list()?);
        let pairs = before.features.iter().zip(&now.features);
        Ok(pairs.filter(|(was, is)| was.passes && !is.passes).map(|(_, is)| is.number).collect())
    }

    /// Reruns the commands of every passing feature, and of those in `fixed`, which pass again if they hold.
    pub(super) fn verify(&self, fixed: &[usize]) -> Result<()> {
        (self.tell)(Event::Verifying);
        let run: &mut Runner = &mut |folder, line, variables| {
            let run = self.engine.run_command(
                folder,
                &self.processes.mark.put_on_line(line),
                self.limit,
                variables,
            )?;
            Ok(Run { command: line.to_owned(), ..run })
        };
        // Some harnesses end what their commands started, so the app may merely be down.
        let (script, mut app) = (self.project.root().join("init.sh"), None);
        let mut start_app =
            || if script.exists() { self.start_app(&script, &mut app) } else { Ok(App::NotTried) };
        let verified = Features(self.project).rerun(fixed, run, &mut start_app)?;
        (self.tell)(Event::Verified(&verified));
        Ok(())
    }

    /// The app lives for as long as `app` is kept.
    fn start_app(&self, script: &Path, app: &mut Option<Group>) -> Result<App> {
        let log = self.kept_file("init.log");
        let output = private::create(&log)?.into_parts().0;
        // A worker's file tool cannot make a script executable.
        let line = if program::is_executable(script) { "./init.sh" } else { "bash init.sh" };
        let mut command = Command::new("sh");
        command.args(["-c", line]).current_dir(self.project.root()).stdin(Stdio::null());
        self.processes.mark.put_on(&mut command).stdout(output.try_clone()?).stderr(output);
        let ending =
            match app.insert(Group::spawn(&mut command).context("cannot run init.sh")?).wait(self.limit)? {
                Some(0) => return Ok(App::Started),
                Some(exit) => format!("ended with exit {exit}"),
                None => "did not return".to_owned(),
            };
        Ok(App::Failed(format!("init.sh {ending}; see {}", self.relative(&log).display())))
    }
}
