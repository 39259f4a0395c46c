//! What a round's Verify Commands run.

use super::paths::{among, is_test};

/// All paths are the project's.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// The files that count as tests, whatever their names.
    pub scripts: Vec<String>,
    /// The files that are started by themselves, and not by a runner.
    pub programs: Vec<String>,
    /// The Make targets and package scripts, each after its file.
    pub recipes: Vec<(String, String)>,
    /// The files and folders from which a runner takes tests. The root is "".
    pub places: Vec<String>,
}

impl Reach {
    pub fn of_scripts(scripts: &[String]) -> Self {
        // Nothing is known of the other tests, so all may run.
        Self { scripts: scripts.to_vec(), places: vec![String::new()], ..Self::default() }
    }

    pub fn runs(&self, path: &str) -> bool {
        let holds = |place: &String| std::path::Path::new(path).starts_with(place);
        self.scripts.iter().chain(&self.programs).any(|file| file == path)
            || self.recipes.iter().any(|(file, _)| file == path)
            || self.places.iter().any(holds)
    }

    pub(super) fn has_recipe(&self, path: &str, name: &str) -> bool {
        self.recipes.iter().any(|(file, recipe)| file == path && recipe == name)
    }
}

/// Whether the name of a script or a target says that it checks something.
pub fn is_named_as_check(name: &str) -> bool {
    let last = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let is_sign = |word| among(word, "check checks verify test tests spec unit integration e2e smoke ci");
    is_test(name) || last.split(['_', '-', '.', ':']).any(is_sign)
}

/// Whether a command checks nothing and does nothing.
pub fn is_idle(program: &str) -> bool {
    among(program, " true : echo printf exit set cd")
}
