//! What the sources are rendered into.

use super::{formatters, seal};

/// A sealed file, or the sealed inside of a marked section.
pub struct Artifact {
    /// Relative to the destination's folder, with `/`.
    pub path: String,
    pub text: String,
    /// The size in bytes that a prompt should stay within.
    pub budget: Option<usize>,
}

impl Artifact {
    /// `comment` starts a line comment in the file's language, such as `#`.
    pub fn code(path: String, comment: &str, text: &str) -> Self {
        let text = if path.ends_with(".js") { &formatters::with_ignore_comments(text) } else { text };
        Self::sealed(path, &format!("{comment} {}\n{text}", seal::BLANK))
    }

    /// The seal goes inside the front matter: harnesses skip a file with anything before it.
    pub fn markdown(path: String, front_matter: &str, body: &str) -> Self {
        Self::sealed(path, &format!("---\n# {}\n{front_matter}---\n\n{body}", seal::BLANK))
    }

    /// The blank lines are those that Prettier wants.
    pub fn section(path: String, body: &str) -> Self {
        let ends_in_paragraph =
            body.rsplit("\n\n").next().is_some_and(|last| last.starts_with(char::is_alphabetic));
        let gap = if ends_in_paragraph { "" } else { "\n" };
        Self::sealed(path, &format!("<!-- {} -->\n\n{body}{gap}", seal::BLANK))
    }

    pub fn within(self, budget: usize) -> Self {
        Self { budget: Some(budget), ..self }
    }

    fn sealed(path: String, text: &str) -> Self {
        Self { text: seal::fill(&path, text), path, budget: None }
    }
}

/// Every path that mwa may write below a destination's folder. It never touches another, whatever a record says.
pub struct Layout {
    /// Whole files. A `*` stands for part of a file's name.
    pub files: &'static [&'static str],
    /// The file in which mwa owns only the marked section.
    pub section: Option<&'static str>,
    /// The folder for the record and the backups.
    pub state: &'static str,
    /// The TOML tables that the harness itself adds to these files. They are no edit, and an install keeps them.
    pub harness_tables: &'static [&'static str],
}
