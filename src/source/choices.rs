//! What a flag, `mwa.toml` and `mwa.local.toml` can each set for a harness.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::rules::settings::Kind;

/// `None` leaves a choice to the next in line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choices {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<bool>,
    /// Only the user can say so, never a source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trust_hooks: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager_model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalation_model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager_effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escalation_effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker_harness: Option<String>,
}

impl Choices {
    /// The choices that are made here and differently in `other`: the key, this value and that one.
    pub fn conflicts(&self, other: &Self) -> Vec<(String, Value, Value)> {
        let [own, other] = [self, other].map(|choices| serde_json::json!(choices));
        let differing = own
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| !other[key].is_null() && other[key] != **value);
        differing.map(|(key, value)| (key.clone(), value.clone(), other[key].clone())).collect()
    }

    /// These choices, with `fallback` for the rest. An empty value ends up as no choice.
    pub fn or(&self, fallback: &Self) -> Self {
        let pick =
            |field: fn(&Self) -> &Option<String>| given(field(self).as_ref().or(field(fallback).as_ref()));
        Self {
            guard: self.guard.or(fallback.guard),
            trust_hooks: self.trust_hooks.or(fallback.trust_hooks),
            manager_model: pick(|choices| &choices.manager_model),
            worker_model: pick(|choices| &choices.worker_model),
            escalation_model: pick(|choices| &choices.escalation_model),
            manager_effort: pick(|choices| &choices.manager_effort),
            worker_effort: pick(|choices| &choices.worker_effort),
            escalation_effort: pick(|choices| &choices.escalation_effort),
            worker_harness: pick(|choices| &choices.worker_harness),
        }
    }

    /// The model and the effort for roles of this kind.
    pub fn of_kind(&self, kind: Kind) -> (Option<String>, Option<String>) {
        match kind {
            Kind::Manager => (self.manager_model.clone(), self.manager_effort.clone()),
            Kind::Worker => (self.worker_model.clone(), self.worker_effort.clone()),
        }
    }
}

/// The value without the spaces around it, unless nothing is left.
pub fn given(value: Option<&String>) -> Option<String> {
    value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
