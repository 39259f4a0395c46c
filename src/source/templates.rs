//! Templates write prose only. Serializers write the YAML, TOML and JSON around it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};

use super::file::File;

#[derive(Default)]
pub struct Templates {
    files: BTreeMap<&'static str, File>,
}

impl Templates {
    pub(super) fn add(&mut self, path: &'static str, file: File) {
        self.files.insert(path, file);
    }

    /// A template as it stands, for one that is code.
    pub fn file(&self, path: &str) -> Result<&File> {
        self.files.get(path).with_context(|| format!("there is no template {path}"))
    }

    /// Values are only ever text: a `{{` in one stays `{{`. The result ends with one line break.
    pub fn render(&self, path: &str, values: Value) -> Result<String> {
        let file = self.file(path)?;
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        let text = environment.render_str(&file.text, values).map_err(|error| {
            let cause = error.detail().map_or(error.kind().to_string(), String::from);
            let fix = "fix the template, or delete it to use the built-in one";
            file.problem(error.line().unwrap_or(1), format!("{cause}; {fix}"))
        })?;
        Ok(format!("{}\n", text.trim_start_matches('\n').trim_end()))
    }
}
