//! The sources that are built into mwa.

pub const CONFIG: &str = "mwa.toml";
pub const CONTRACT: &str = "CONTRACT.md";

pub const BUILT_IN_CONFIG: &str = include_str!("../../mwa.toml");
pub const BUILT_IN_CONTRACT: &str = include_str!("../../CONTRACT.md");
pub const BUILT_IN_ROLES: [(&str, &str); 3] = [
    ("initializer.md", include_str!("../../roles/initializer.md")),
    ("project-manager.md", include_str!("../../roles/project-manager.md")),
    ("worker.md", include_str!("../../roles/worker.md")),
];

/// What the harnesses bring to the sources.
#[derive(Clone)]
pub struct Catalog {
    /// Each may have a table in `mwa.toml`.
    pub harnesses: Vec<&'static str>,
    /// Those that a worker can run in.
    pub worker_harnesses: Vec<&'static str>,
    /// The built-in templates: the path below `templates/`, and the text.
    pub templates: Vec<(&'static str, &'static str)>,
}

impl Catalog {
    /// The whole built-in copy, by path in a source folder.
    pub fn built_in_files(&self) -> Vec<(String, &'static str)> {
        let mut files = vec![(CONFIG.into(), BUILT_IN_CONFIG), (CONTRACT.into(), BUILT_IN_CONTRACT)];
        files.extend(BUILT_IN_ROLES.map(|(name, text)| (format!("roles/{name}"), text)));
        files.extend(self.templates.iter().map(|(path, text)| (format!("templates/{path}"), *text)));
        files
    }
}
