//! One call of `delegate`: the same events as a hook's, with a headless worker between them.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use serde_json::Value;

use super::worker::{Ending, Turn};
use crate::harness::mixed::{Job, Workers};
use crate::round::text::Shown;
use crate::rules::report::disarm;
use crate::session::{
    self, Agent, DelegationEnd, Event, Guard, NoTranscripts, Occasion, Provider, Reply, Tool,
};
use crate::store::index::Index;
use crate::store::round::Round;
use crate::sys::{process, supervised};

/// Starts the name of a call, before the server's process id.
const CALL: &str = "mcp-";

pub enum Answer {
    /// The report and the verdict.
    Judged(String),
    /// No worker has made an attempt.
    NotTried(String),
}

pub struct Call<'a> {
    pub guard: &'a Guard,
    pub session: &'a str,
    pub arguments: &'a Value,
    pub is_cancelled: &'a dyn Fn() -> bool,
    /// Takes the heading of the round, once it is open.
    pub on_open: &'a dyn Fn(String),
}

impl Call<'_> {
    pub fn answer(&self, workers: &Workers) -> Result<Answer> {
        static CALLS: AtomicU64 = AtomicU64::new(1);
        let call = &format!("{CALL}{}-{}", std::process::id(), CALLS.fetch_add(1, Ordering::Relaxed));
        let (engine, project) = (&self.guard.engine, &self.guard.engine.project);
        self.close_orphans()?;
        let tool = Tool { call, name: "delegate", arguments: self.arguments, provider: Provider::Mwa };
        let opened = self.tell(Occasion::CallingTool(tool))?;
        if let Some(reason) = opened.reason() {
            return Ok(Answer::NotTried(reason));
        }
        let id = Index::load(project)?
            .open_where(|origin| origin.call == *call)
            .context("the round was closed at once")?;
        engine.note_launch(id)?;
        let round = Round::load(project, id)?;
        (self.on_open)(round.heading());

        let (ending, verdict) = self
            .work(workers, &round, call)
            .unwrap_or_else(|error| (Ending::Failed(format!("{error:#}")), None));
        let (words, verdict) = match ending {
            Ending::Reported(report) => (report, verdict),
            // The verdict waits for the manager's next turn.
            Ending::Cancelled => {
                return self.close(id).map(|()| Answer::NotTried("The call was cancelled.".into()));
            }
            Ending::Failed(cause) => {
                let verdict = self.ended(call, None, DelegationEnd::Ended(""))?.verdict;
                if Round::load(project, id)?.end.is_none_or(|end| !end.is_attempt) {
                    return Ok(not_started(&cause));
                }
                (format!("The worker ended with no report: {cause}"), verdict)
            }
        };
        // One of the manager's hooks may have taken the verdict in the meantime.
        let shown =
            || anyhow::Ok(Shown { round: &Round::load(project, id)?, folder: &round.folder }.to_string());
        let parts = [Some(disarm(words.trim())), opened.context, Some(verdict.map_or_else(shown, Ok)?)];
        Ok(Answer::Judged(
            parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"),
        ))
    }

    /// Runs the worker, and again if it is sent back and its harness has no hook for that.
    fn work(&self, workers: &Workers, round: &Round, call: &str) -> Result<(Ending, Option<String>)> {
        let scratch = tempfile::tempdir().context("cannot create a temporary folder; check TMPDIR")?;
        let (Workers { launch, mixed }, origin) = (workers, round.origin.clone().unwrap_or_default());
        let mut job = Job { thread: origin.thread, ..Job::new(launch, &origin.role, scratch.path())? };
        if round.is_escalated() {
            let stronger = self.guard.engine.settings.escalation.clone();
            job.agent.model = stronger.model.or(job.agent.model);
            job.agent.effort = stronger.effort.or(job.agent.effort);
        }
        let mut message = round.text.clone();
        loop {
            let turn = Turn {
                launch,
                mixed: *mixed,
                job: &job,
                round: round.id,
                call,
                is_cancelled: self.is_cancelled,
            };
            let (ending, thread) = (turn.run(&message)?, turn.thread()?);
            let Ending::Reported(report) = &ending else { return Ok((ending, None)) };
            thread
                .as_ref()
                .with_context(|| format!("{} ended without starting the worker", launch.harness))?;
            let reply = self.ended(call, thread.clone(), DelegationEnd::Reported(report))?;
            let Some(fault) = reply.send_back else { return Ok((ending, reply.verdict)) };
            (message, job.thread) = (fault, thread);
        }
    }

    fn ended(&self, call: &str, thread: Option<String>, end: DelegationEnd) -> Result<Reply> {
        self.tell(Occasion::Delegated { call, thread, end })
    }

    fn tell(&self, occasion: Occasion) -> Result<Reply> {
        // The call does not say which manager made it. That manager's hook has checked that the worker is its own.
        let settings = &self.guard.engine.settings;
        let worker = session::worker_role(settings, self.arguments);
        let manager =
            settings.agents.iter().find(|(_, agent)| agent.delegates_to.iter().any(|name| name == worker));
        let event = Event {
            agent: Agent::Manager(manager.map(|(name, _)| name.clone())),
            session: self.session,
            cwd: std::env::current_dir().context("cannot find the current folder")?,
            occasion,
            transcripts: Box::new(NoTranscripts),
        };
        Ok(session::handle(self.guard, &event))
    }

    fn close(&self, round: u64) -> Result<()> {
        let engine = &self.guard.engine;
        engine.change(
            |index| if index.is_open(round) { engine.abandon(index, round).map(drop) } else { Ok(()) },
        )
    }

    /// Ends what a server that was killed has left: its workers, and their rounds.
    fn close_orphans(&self) -> Result<()> {
        for open in Index::load(&self.guard.engine.project)?.open {
            let call = open.origin.map(|origin| origin.call).unwrap_or_default();
            let server = call.strip_prefix(CALL).and_then(|rest| rest.split('-').next()?.parse().ok());
            if server.is_some_and(|server| !process::is_alive(server)) {
                supervised::end_marked(&call);
                self.close(open.round)?;
            }
        }
        Ok(())
    }
}

pub fn not_started(cause: &str) -> Answer {
    Answer::NotTried(format!(
        "The worker could not start: {}\nThis was no attempt, and nothing was changed. Do not make the change yourself.",
        disarm(cause)
    ))
}
