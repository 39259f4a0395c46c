//! `mwa.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::{BUILT_IN_CONFIG, CONFIG, Catalog, File, Role, problem};
use crate::rules::settings::DEFAULT_VERIFY_TIMEOUT;
use crate::sys::text;

const VERSION: u32 = 1;

pub struct Config {
    pub guard: Guard,
    /// By model.
    pub prices: BTreeMap<String, Price>,
    harnesses: BTreeMap<String, Table>,
    file: File,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [guard]")]
pub struct Guard {
    pub worker_search: bool,
    /// In seconds.
    pub verify_timeout: u64,
}

impl Default for Guard {
    fn default() -> Self {
        Self { worker_search: false, verify_timeout: DEFAULT_VERIFY_TIMEOUT }
    }
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [prices.\"model\"], with input, cached and output")]
pub struct Price {
    pub input: f64,
    pub cached: f64,
    pub output: f64,
    pub cache_write: Option<f64>,
}

/// What can be set by a flag or in a harness's table. `None` leaves it to the next in line.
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
}

impl Choices {
    /// The flags among these that set something else than `config` does, and are not among those `given` now.
    pub fn overriding(&self, config: &Self, given: &Self) -> Vec<String> {
        let [own, config, given] = [self, config, given].map(|choices| serde_json::json!(choices));
        let beats = |(key, value): &(&String, &serde_json::Value)| {
            config[key].is_string() && config[key] != **value && given[key].is_null()
        };
        own.as_object().into_iter().flatten().filter(beats).map(|(key, _)| key.replace('_', "-")).collect()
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
        }
    }
}

/// The value without the spaces around it, unless nothing is left.
pub fn given(value: Option<&String>) -> Option<String> {
    value.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// `[<harness>]`. It repeats the fields of [`Choices`], because serde's `flatten` loses the lines of errors.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of settings for this harness")]
struct Table {
    guard: Option<bool>,
    manager_model: Option<String>,
    worker_model: Option<String>,
    escalation_model: Option<String>,
    manager_effort: Option<String>,
    worker_effort: Option<String>,
    escalation_effort: Option<String>,
    roles: BTreeMap<Spanned<String>, RoleOptions>,
}

/// `[<harness>.roles.<name>]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table with model, effort or tools")]
pub struct RoleOptions {
    pub model: Option<String>,
    pub effort: Option<String>,
    tools: Vec<Spanned<String>>,
}

impl Config {
    /// Reads only the folder's `mwa.toml`, or the built-in one.
    pub fn load(folder: Option<&Path>, catalog: &Catalog) -> Result<Self> {
        let file = match folder {
            Some(folder) => File::read(&folder.join(CONFIG))?,
            None => File::built_in(CONFIG, BUILT_IN_CONFIG),
        };
        let (mut guard, mut prices, mut harnesses) = (Guard::default(), BTreeMap::new(), BTreeMap::new());
        let mut entries: Vec<_> =
            DeTable::parse(&file.text).map_err(|e| misread(&file, &e))?.into_inner().into_iter().collect();
        // A file from a newer mwa should say so, and not stumble over its first new key.
        entries.sort_by_key(|(key, _)| key.get_ref() != "version");
        for (key, value) in entries {
            let problem = |cause: &str| Err(file.problem(text::line_at(&file.text, key.span().start), cause));
            match key.get_ref().as_ref() {
                "version" => {
                    if read::<u32>(&file, value)? != VERSION {
                        return problem("this mwa reads `version = 1`; write that, or upgrade mwa");
                    }
                }
                "guard" => {
                    let timeout = value.get_ref().get("verify_timeout").map(|timeout| timeout.span().start);
                    guard = read(&file, value)?;
                    if let Some(at) = timeout.filter(|_| guard.verify_timeout == 0) {
                        let line = text::line_at(&file.text, at);
                        return Err(file.problem(line, "verify_timeout must be at least 1 second"));
                    }
                }
                "prices" => prices = read_prices(&file, value)?,
                name if catalog.harnesses.contains(&name) => {
                    harnesses.insert(name.to_owned(), read(&file, value)?);
                }
                name if name.ends_with("_model") || name.ends_with("_effort") => {
                    let tables = catalog.harnesses.join("], [");
                    return problem(&format!(
                        "`{name}` belongs in a harness's table; move it below one of [{tables}]"
                    ));
                }
                name => {
                    let known = [&["version", "guard", "prices"], catalog.harnesses.as_slice()].concat();
                    return problem(&problem::unknown("key", name, &known));
                }
            }
        }
        Ok(Self { guard, prices, harnesses, file })
    }

    pub fn choices(&self, harness: &str) -> Choices {
        let Some(table) = self.harnesses.get(harness) else { return Choices::default() };
        Choices {
            guard: table.guard,
            trust_hooks: None,
            manager_model: given(table.manager_model.as_ref()),
            worker_model: given(table.worker_model.as_ref()),
            escalation_model: given(table.escalation_model.as_ref()),
            manager_effort: given(table.manager_effort.as_ref()),
            worker_effort: given(table.worker_effort.as_ref()),
            escalation_effort: given(table.escalation_effort.as_ref()),
        }
    }

    pub fn role(&self, harness: &str, role: &str) -> Option<&RoleOptions> {
        self.harnesses.get(harness)?.roles.get(role)
    }

    /// A role's extra tools. Those in `barred` would undo what the role's kind stands for, and are refused.
    pub fn tools(&self, harness: &str, role: &str, barred: &[&str]) -> Result<Vec<&str>> {
        let mut names = Vec::new();
        for tool in self.role(harness, role).map_or(&[][..], |options| &options.tools) {
            let name = tool.get_ref().trim();
            let problem = |cause| Err(self.problem(tool, format!("`{}` {cause}", text::one_line(name, 60))));
            if barred.iter().any(|barred| barred.eq_ignore_ascii_case(name)) {
                return problem(format!("would let {role} break the contract; remove it"));
            } else if !name.starts_with(char::is_alphanumeric)
                || !name.chars().all(|c| c.is_alphanumeric() || "_-.:*".contains(c))
            {
                return problem("is not the name of one tool; write each name as a string of its own".into());
            }
            names.push(name);
        }
        Ok(names)
    }

    pub(super) fn check_roles(&self, roles: &BTreeMap<String, Role>) -> Result<()> {
        let mut named = self.harnesses.values().flat_map(|table| table.roles.keys());
        let Some(name) = named.find(|name| !roles.contains_key(name.get_ref())) else { return Ok(()) };
        let known: Vec<_> = roles.keys().map(String::as_str).collect();
        Err(self.problem(name, problem::unknown("role", name.get_ref(), &known)))
    }

    fn problem(&self, at: &Spanned<String>, cause: String) -> anyhow::Error {
        self.file.problem(text::line_at(&self.file.text, at.span().start), cause)
    }
}

fn read_prices(file: &File, value: Spanned<DeValue>) -> Result<BTreeMap<String, Price>> {
    let mut prices = BTreeMap::new();
    let is_nested = |price: &Spanned<DeValue>| {
        price.get_ref().as_table().is_some_and(|table| table.values().any(|value| value.get_ref().is_table()))
    };
    if let Some((model, _)) =
        value.get_ref().as_table().into_iter().flatten().find(|(_, price)| is_nested(price))
    {
        let line = text::line_at(&file.text, model.span().start);
        return Err(
            file.problem(line, "a model's name with a dot needs quotes, as in [prices.\"model-1.5\"]")
        );
    }
    for (model, price) in read::<BTreeMap<Spanned<String>, Price>>(file, value)? {
        let amounts = [price.input, price.cached, price.output, price.cache_write.unwrap_or(0.0)];
        if !amounts.iter().all(|amount| amount.is_finite() && *amount >= 0.0) {
            let line = text::line_at(&file.text, model.span().start);
            return Err(file.problem(line, "a price is US dollars per million tokens, 0 or more"));
        }
        prices.insert(model.into_inner(), price);
    }
    Ok(prices)
}

fn read<T: DeserializeOwned>(file: &File, value: Spanned<DeValue>) -> Result<T> {
    T::deserialize(ValueDeserializer::from(value)).map_err(|error| misread(file, &error))
}

fn misread(file: &File, error: &toml::de::Error) -> anyhow::Error {
    let line = text::line_at(&file.text, error.span().map_or(0, |span| span.start));
    file.syntax_problem(line, problem::explain(error.message()))
}
