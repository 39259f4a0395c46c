//! `mwa.toml`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::catalog::{BUILT_IN_CONFIG, CONFIG, Catalog};
pub use super::choices::{Choices, given};
use super::entries::{self, Checked};
use super::file::File;
use super::problem;
use crate::rules::settings::DEFAULT_VERIFY_TIMEOUT;
use crate::sys::text;

const VERSION: u32 = 1;
const GUARD_KEYS: [&str; 5] = ["worker_search", "verify_timeout", "worker_commands", "checks", "protected"];
/// What only `mwa.toml` may set, besides the keys below these.
pub(super) const TEAM_KEYS: [&str; 5] = ["guard", "prices", "feature_list", "worker_harness", "tools"];

pub struct Config {
    pub guard: Guard,
    /// From the project's root.
    pub feature_list: Option<String>,
    /// By model.
    pub prices: BTreeMap<String, Price>,
    harnesses: BTreeMap<String, Table>,
    file: File,
}

#[derive(Clone, Debug)]
pub struct Guard {
    pub worker_search: bool,
    /// In seconds.
    pub verify_timeout: u64,
    pub worker_commands: Vec<String>,
    pub checks: Vec<String>,
    pub protected: Vec<String>,
}

/// `[guard]` as it is written.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [guard]")]
struct GuardTable {
    worker_search: bool,
    verify_timeout: Option<Spanned<u64>>,
    worker_commands: Vec<Spanned<String>>,
    checks: Vec<Spanned<String>>,
    protected: Vec<Spanned<String>>,
}

impl GuardTable {
    fn checked(self, file: &File) -> Result<Guard> {
        if let Some(timeout) = self.verify_timeout.as_ref().filter(|timeout| *timeout.get_ref() == 0) {
            return Err(problem_at(file, timeout, "verify_timeout must be at least 1 second".into()));
        }
        let each = |key: &str, list: &[Spanned<String>], check: fn(&str) -> Checked| {
            list.iter().map(|entry| checked(file, key, entry, check)).collect::<Result<Vec<_>>>()
        };
        Ok(Guard {
            worker_search: self.worker_search,
            verify_timeout: self.verify_timeout.map_or(DEFAULT_VERIFY_TIMEOUT, Spanned::into_inner),
            worker_commands: each("worker_commands", &self.worker_commands, entries::command_start)?,
            checks: each("checks", &self.checks, entries::check)?,
            protected: each("protected", &self.protected, entries::pattern)?,
        })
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
    worker_harness: Option<Spanned<String>>,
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

impl RoleOptions {
    pub fn tools(&self) -> Vec<String> {
        self.tools.iter().map(|tool| tool.get_ref().trim().to_owned()).collect()
    }
}

impl Config {
    /// Reads only the folder's `mwa.toml`, or the built-in one.
    pub fn load(folder: Option<&Path>, catalog: &Catalog) -> Result<Self> {
        let file = match folder {
            Some(folder) => File::read(&folder.join(CONFIG))?,
            None => File::built_in(CONFIG, BUILT_IN_CONFIG),
        };
        Self::parse(file, catalog)
    }

    pub(super) fn parse(file: File, catalog: &Catalog) -> Result<Self> {
        let (mut guard, mut feature_list) = (GuardTable::default(), None);
        let (mut prices, mut harnesses) = (BTreeMap::new(), BTreeMap::new());
        let mut top: Vec<_> =
            DeTable::parse(&file.text).map_err(|e| misread(&file, &e))?.into_inner().into_iter().collect();
        // A file from a newer mwa should say so, and not stumble over its first new key.
        top.sort_by_key(|(key, _)| key.get_ref() != "version");
        for (key, value) in top {
            let problem = |cause: &str| Err(file.problem(text::line_at(&file.text, key.span().start), cause));
            match key.get_ref().as_ref() {
                "version" => {
                    if read::<u32>(&file, value)? != VERSION {
                        return problem("this mwa reads `version = 1`; write that, or upgrade mwa");
                    }
                }
                "guard" => guard = read(&file, value)?,
                "feature_list" => {
                    feature_list = Some(checked(&file, "feature_list", &read(&file, value)?, entries::file)?);
                }
                "prices" => prices = read_prices(&file, value)?,
                name if catalog.harnesses.contains(&name) => {
                    let table: Table = read(&file, value)?;
                    if let Some(other) = &table.worker_harness
                        && !catalog.worker_harnesses.contains(&other.get_ref().trim())
                    {
                        let cause =
                            problem::unknown("worker_harness", other.get_ref(), &catalog.worker_harnesses);
                        return Err(problem_at(&file, other, cause));
                    }
                    harnesses.insert(name.to_owned(), table);
                }
                name if GUARD_KEYS.contains(&name) => return problem(&outside_guard(name)),
                name if name.ends_with("_model") || name.ends_with("_effort") || name == "worker_harness" => {
                    let tables = catalog.harnesses.join("], [");
                    return problem(&format!(
                        "`{name}` belongs in a harness's table; move it below one of [{tables}]"
                    ));
                }
                name => {
                    let known =
                        [&["version", "feature_list", "guard", "prices"], catalog.harnesses.as_slice()]
                            .concat();
                    return problem(&problem::unknown("key", name, &known));
                }
            }
        }
        Ok(Self { guard: guard.checked(&file)?, feature_list, prices, harnesses, file })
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
            worker_harness: given(table.worker_harness.as_ref().map(Spanned::get_ref)),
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
            let problem =
                |cause| Err(problem_at(&self.file, tool, format!("`{}` {cause}", text::one_line(name, 60))));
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

    pub(super) fn check_roles(&self, known: &[&str]) -> Result<()> {
        self.harnesses.keys().try_for_each(|harness| self.check_roles_of(harness, known))
    }

    pub(super) fn check_roles_of(&self, harness: &str, known: &[&str]) -> Result<()> {
        let mut named = self.harnesses.get(harness).into_iter().flat_map(|table| table.roles.keys());
        let Some(name) = named.find(|name| !known.contains(&name.get_ref().as_str())) else { return Ok(()) };
        Err(problem_at(&self.file, name, problem::unknown("role", name.get_ref(), known)))
    }
}

fn checked(file: &File, key: &str, entry: &Spanned<String>, check: fn(&str) -> Checked) -> Result<String> {
    check(entry.get_ref()).map_err(|cause| problem_at(file, entry, format!("{key}: {cause}")))
}

fn problem_at<T>(file: &File, at: &Spanned<T>, cause: String) -> anyhow::Error {
    file.problem(text::line_at(&file.text, at.span().start), cause)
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

fn outside_guard(key: &str) -> String {
    format!("`{key}` belongs to the guard; move it below [guard]")
}

pub(super) fn misread(file: &File, error: &toml::de::Error) -> anyhow::Error {
    let line = text::line_at(&file.text, error.span().map_or(0, |span| span.start));
    // A key that is added at the end of the file lands in whichever table comes last.
    let cause = match problem::unknown_name(error.message()) {
        Some((_, "feature_list", _)) => {
            "`feature_list` belongs to no table; move it above the first one".into()
        }
        Some((_, key, _)) if GUARD_KEYS.contains(&key) => outside_guard(key),
        _ => problem::explain(error.message()),
    };
    file.syntax_problem(line, cause)
}
