//! The sources and the choices for one harness, worked out: all that its files are rendered from.

use std::collections::BTreeSet;

use anyhow::Result;
use minijinja::context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rules::settings::{Agent, DEFAULT_MANAGER, INITIALIZER, Kind, Settings};
use crate::source::config::{Choices, given};
use crate::source::{Artifact, Audience, Source, yaml};
use crate::sys::text::one_line;

const DEFAULT_WORKER: &str = "worker";
/// How files that get committed call mwa.
pub const BINARY_BY_NAME: &str = "mwa";

/// Sizes of whole files, in bytes. A prompt is paid for on every request.
pub const SECTION_BUDGET: usize = 5000;

pub fn budget(kind: Kind) -> usize {
    match kind {
        Kind::Manager => 8000,
        Kind::Worker => 4000,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    User,
    Project,
}

/// A value in `mwa.toml` that a flag beats.
pub struct HiddenSetting {
    /// Which value hides which.
    pub cause: String,
    /// The command that lets `mwa.toml` decide again.
    pub fix: String,
}

#[derive(Clone)]
pub struct Setup<'a> {
    pub harness: &'static str,
    pub source: &'a Source,
    pub level: Level,
    /// What hooks call.
    pub binary: String,
    /// The command that makes this install again.
    pub command: String,
    pub guarded: bool,
    /// The user has agreed that the hooks are marked as trusted.
    pub trusts_hooks: bool,
    pub settings: Settings,
}

impl Setup<'_> {
    /// The added roles to which `mwa.toml` gives a model of their own. A person's model for the pair leaves them alone.
    pub fn own_models(&self) -> BTreeSet<String> {
        let has_own = |name: &&String| {
            let own = self.source.config.role(self.harness, name);
            own.is_some_and(|own| given(own.model.as_ref()).is_some())
                && ![DEFAULT_MANAGER, INITIALIZER, DEFAULT_WORKER].contains(&name.as_str())
        };
        self.settings.agents.keys().filter(has_own).cloned().collect()
    }

    pub fn hidden_by(&self, flags: &Choices) -> Vec<HiddenSetting> {
        let (config, harness) = (&self.source.config, self.harness);
        let mut conflicts = Vec::new();
        for (key, flag, value) in flags.conflicts(&config.choices(harness)) {
            conflicts.push((format!("{key} = {value} under [{harness}]"), key, flag));
        }
        for (name, agent) in &self.settings.agents {
            let Some(own) = config.role(harness, name) else { continue };
            let kind = if agent.kind == Kind::Manager { "manager" } else { "worker" };
            for (key, set, used) in
                [("model", &own.model, &agent.model), ("effort", &own.effort, &agent.effort)]
            {
                if let Some(set) = given(set.as_ref()).filter(|set| Some(set) != used.as_ref()) {
                    let setting = format!("{key} = {} under [{harness}.roles.{name}]", json!(set));
                    conflicts.push((setting, format!("{kind}_{key}"), json!(used)));
                }
            }
        }
        let explain = |(setting, key, value): (String, String, Value)| {
            let flag = format!("--{}", key.replace('_', "-"));
            let (flag, given, undo) = match value.as_bool() {
                Some(true) => (flag, "the guard is on".into(), "--no-guard".into()),
                Some(false) => ("--no-guard".into(), "the guard is off".into(), flag),
                None => (flag.clone(), format!("its value {value} is installed"), format!("{flag} ''")),
            };
            HiddenSetting {
                cause: format!("an earlier {flag} beats mwa.toml: {given}, which hides {setting}"),
                fix: format!("{} {undo}", self.command),
            }
        };
        conflicts.into_iter().map(explain).collect()
    }

    pub fn is_mixed(&self) -> bool {
        self.settings.worker_harness.is_some()
    }

    /// A role's prompt, from the harness's template for its kind.
    pub fn prompt(&self, name: &str) -> Result<String> {
        let role = &self.source.roles[name];
        let (template, audience) = match role.kind {
            Kind::Manager if self.is_mixed() => ("mixed-manager.md", Audience::Manager),
            Kind::Manager => ("manager.md", Audience::Manager),
            Kind::Worker => ("worker.md", Audience::Worker),
        };
        let values = context! {
            name => name,
            body => role.body.as_str(),
            contract => self.source.contract.text_for(audience),
            read_only => role.read_only,
            workers => role.delegates_to.clone(),
            guarded => self.guarded,
            worker_search => self.settings.worker_search,
        };
        self.source.templates.render(&format!("{}/{template}", self.harness), values)
    }

    /// `agents/<agent>.md`: the role's description and these fields, then its prompt.
    pub fn agent_file(&self, agent: &str, name: &str, fields: &impl Serialize) -> Result<Artifact> {
        let role = &self.source.roles[name];
        let front_matter = yaml::front_matter(&role.description, fields)?;
        Ok(Artifact::markdown(format!("agents/{agent}.md"), &front_matter, &self.prompt(name)?)
            .within(budget(role.kind)))
    }

    /// The extra tools that `mwa.toml` grants a role.
    pub fn extra_tools(&self, name: &str, barred: &[&str]) -> Result<Vec<&str>> {
        self.source.config.tools(self.harness, name, barred)
    }

    /// The manager that the user will start.
    pub fn manager(&self) -> Option<(&String, &Agent)> {
        self.settings.default_manager()
    }

    /// `mwa run`, or without the guard the harness's own command for a manager.
    pub fn start(&self, unguarded: impl Fn(&str, &Agent) -> String) -> Option<String> {
        let (name, agent) = self.manager()?;
        Some(match name.as_str() {
            _ if !self.guarded => unguarded(name, agent),
            DEFAULT_MANAGER => format!("mwa run {}", self.harness),
            _ => format!("mwa run {} --role {name}", self.harness),
        })
    }

    /// Says so if the models save nothing. `listing` tells how to see the harness's models.
    pub fn model_warning(&self, listing: &str) -> Option<String> {
        let cause = no_saving(&self.settings)?;
        let set = &self.command;
        Some(format!(
            "the pair costs as much as one model, so nothing is saved until two different models are set: {cause}.\n  List them: {listing}\n  Set them:  {set} --manager-model STRONG --worker-model CHEAP"
        ))
    }

    /// What holds on a harness with agent permissions. `guard` names what carries the guard there.
    pub fn enforced(&self, guard: &str) -> Vec<String> {
        let permissions = "Enforced by the agent files: the manager has no edit tool and reaches only its workers; a worker reaches no agent.";
        vec![permissions.into(), self.enforced_by_guard(guard)]
    }

    pub fn enforced_by_guard(&self, guard: &str) -> String {
        if self.guarded {
            format!(
                "Enforced by the guard ({guard}): valid packets, Allowed Files, the real exit code of the Verify Command, the limit on retries, no commit before a PASS."
            )
        } else {
            "Not enforced, as the guard is off: packets, Allowed Files, the Verify Command, the limit on retries, commits. Turn it on with --guard.".into()
        }
    }

    pub fn worker_disclosure(&self) -> String {
        let workers = self.settings.agents.iter().filter(|(_, agent)| agent.kind == Kind::Worker);
        let names = workers.map(|(name, _)| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        format!("Other agents can see {} in their list of subagents.", one_line(&names, 200))
    }
}

/// Why a worker may cost as much as its manager, if one may.
pub fn no_saving(settings: &Settings) -> Option<String> {
    let pairs = settings
        .agents
        .iter()
        .flat_map(|(name, agent)| agent.delegates_to.iter().map(move |to| (name, agent, to)));
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_by_key(|(manager, ..)| *manager != DEFAULT_MANAGER);
    pairs.into_iter().find_map(|(manager, agent, worker)| {
        // A reviewer is meant to be strong.
        let editor = settings.agents.get(worker).filter(|worker| !worker.read_only)?;
        match (agent.model.as_deref(), editor.model.as_deref()) {
            (_, None | Some("inherit")) => {
                Some(format!("`{worker}` has no model of its own, so it runs on the manager's"))
            }
            (None, Some(_)) => Some(format!(
                "`{manager}` has no model, so it runs on the default, which may be the worker's"
            )),
            (Some(strong), Some(cheap)) if strong.eq_ignore_ascii_case(cheap) => {
                Some(format!("`{manager}` and `{worker}` run on the same model, {}", one_line(cheap, 80)))
            }
            _ => None,
        }
    })
}
