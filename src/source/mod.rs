//! Loads and checks a source folder, and renders prompts from it.

mod artifact;
pub mod canonical;
mod catalog;
mod choices;
pub mod config;
mod contract;
mod entries;
pub mod fence;
mod file;
pub mod formatters;
pub mod local;
pub mod originals;
mod problem;
mod role;
pub mod seal;
pub mod section;
mod templates;
pub mod yaml;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use crate::store::Project;
use crate::sys::paths::shown;
use crate::sys::text;
use crate::sys::worktree::resolve;
pub use artifact::{Artifact, Layout};
use catalog::{BUILT_IN_CONTRACT, BUILT_IN_ROLES, CONTRACT};
pub use catalog::{CONFIG, Catalog};
pub use config::Config;
pub use contract::{Audience, Contract};
use file::File;
use local::Local;
use originals::Originals;
pub use role::Role;
pub use templates::Templates;

pub struct Source {
    /// `None` for the built-in copy.
    pub folder: Option<PathBuf>,
    pub config: Config,
    pub contract: Contract,
    pub roles: BTreeMap<String, Role>,
    pub templates: Templates,
    /// Files that look like sources, but that nothing reads.
    pub warnings: Vec<String>,
}

impl Source {
    pub fn load(folder: Option<&Path>, catalog: &Catalog) -> Result<Self> {
        let own = Listing::of(folder)?;
        let config = Config::load(folder, catalog)?;
        let contract_file = own.file_or(CONTRACT, BUILT_IN_CONTRACT)?;
        let contract = Contract::parse(&contract_file)?;

        let mut role_files = Vec::new();
        for path in own.paths.keys() {
            if let Some(name) = path.strip_prefix("roles/").filter(|name| is_role(name)) {
                let file = match BUILT_IN_ROLES.iter().find(|(known, _)| *known == name) {
                    Some((_, built_in)) => own.file_or(path, built_in)?,
                    None => File::read(&own.paths[path])?,
                };
                role_files.push((name, file));
            }
        }
        if role_files.is_empty() {
            role_files.extend(
                BUILT_IN_ROLES.map(|(name, text)| (name, File::built_in(&format!("roles/{name}"), text))),
            );
        }
        let roles = role::parse_all(&role_files)?;
        let names: Vec<_> = roles.keys().map(String::as_str).collect();
        config.check_roles(&names)?;
        if let Some(folder) = folder
            && let Some(local) = Local::load(folder, || catalog.clone())?
        {
            local.check_roles(&names)?;
        }

        let mut templates = Templates::default();
        for (path, text) in &catalog.templates {
            templates.add(path, own.file_or(&format!("templates/{path}"), text)?);
        }
        let mut warnings = own.unread(catalog);
        if !contract.has_parts() {
            warnings.push(format!(
                "{} has no `<!-- for: … -->` line, so all of it goes to every agent, in place of mwa's contract; \
                 if it is not meant for them, keep mwa.toml in .mwa/",
                contract_file.name
            ));
        }
        if let Some(folder) = folder.filter(|folder| folder.join(".mwa").join(CONFIG).is_file()) {
            let (inner, outer) = (shown(&folder.join(".mwa")), shown(&folder.join(CONFIG)));
            warnings.push(format!(
                "the sources in {inner} are not used, since {outer} comes first; keep only one {CONFIG}"
            ));
        }
        Ok(Self { folder: folder.map(Path::to_owned), config, contract, roles, templates, warnings })
    }
}

/// The edited copies in a source folder whose built-in original has changed since `mwa init` made them.
pub fn outdated_copies(folder: &Path, catalog: &Catalog) -> Result<Vec<PathBuf>> {
    let (own, originals, mut outdated) = (Listing::of(Some(folder))?, Originals::load(folder)?, Vec::new());
    for (path, built_in) in catalog.built_in_files() {
        if let Some(copy) = own.paths.get(&path.to_lowercase())
            && originals.has_moved_on(&path, &text::read(copy)?, built_in)
        {
            outdated.push(copy.clone());
        }
    }
    Ok(outdated)
}

/// The nearest source folder from `start` up to the project's root.
pub fn nearest(start: &Path, project: &Project) -> Option<PathBuf> {
    resolve(start).ancestors().take_while(|folder| folder.starts_with(project.root())).find_map(at)
}

/// The source folder that `--source` names.
pub fn named(folder: &Path) -> Result<PathBuf> {
    at(&resolve(folder)).with_context(|| {
        let folder = folder.display().to_string();
        format!(
            "there is no {CONFIG} in {folder}; name the folder that holds it, or run `mwa init {}`",
            text::shell_quote(&folder)
        )
    })
}

/// The source folder that is `folder` itself, or its `.mwa`.
pub fn at(folder: &Path) -> Option<PathBuf> {
    [folder.to_owned(), folder.join(".mwa")].into_iter().find(|folder| folder.join(CONFIG).is_file())
}

fn is_role(name: &str) -> bool {
    name.ends_with(".md") && name != "readme.md" && !name.contains('/')
}

/// A folder's own source files, by their path in lower case, so that every file system gives the same result.
#[derive(Default)]
struct Listing {
    paths: BTreeMap<String, PathBuf>,
    folder: PathBuf,
    /// Read only once a copy differs from the built-in file.
    originals: OnceCell<Originals>,
}

impl Listing {
    fn of(folder: Option<&Path>) -> Result<Self> {
        let mut listing = Self::default();
        let Some(folder) = folder else { return Ok(listing) };
        listing.folder = folder.to_owned();
        let is_source = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            ["contract.md", "roles", "templates"].contains(&name.as_str())
        };
        // The second walk enters `roles` also when that is a symlink.
        let top = WalkDir::new(folder).min_depth(1).max_depth(1).into_iter().flatten().filter(is_source);
        for entry in top.flat_map(|entry| WalkDir::new(entry.path()).max_depth(2)) {
            let path =
                entry.with_context(|| format!("cannot read the sources in {}", shown(folder)))?.into_path();
            let key = path.strip_prefix(folder)?.to_string_lossy().to_lowercase();
            if path.is_dir() || key.contains("/.") {
                continue;
            }
            if let Some(twin) = listing.paths.insert(key, path.clone()) {
                bail!("{} and {} differ only in letter case; remove one", shown(&twin), shown(&path));
            }
        }
        Ok(listing)
    }

    /// The folder's own file, unless it has none or nobody has edited it.
    fn file_or(&self, path: &str, built_in: &str) -> Result<File> {
        let Some(own) = self.paths.get(&path.to_lowercase()) else {
            return Ok(File::built_in(path, built_in));
        };
        let file = File::read(own)?;
        let is_untouched =
            file.text == originals::copy_of(path, built_in) || self.originals()?.matches(path, &file.text);
        Ok(if is_untouched { File { text: built_in.into(), ..file } } else { file })
    }

    fn originals(&self) -> Result<&Originals> {
        match self.originals.get() {
            Some(originals) => Ok(originals),
            None => Originals::load(&self.folder).map(|loaded| self.originals.get_or_init(|| loaded)),
        }
    }

    /// Warnings for misplaced roles and misspelt templates. A project's other templates are none of mwa's business.
    fn unread(&self, catalog: &Catalog) -> Vec<String> {
        let known = || catalog.templates.iter().map(|(path, _)| *path);
        let warning = |(key, path): (&String, &PathBuf)| {
            let fix = match key.split_once('/')? {
                ("roles", name) if name.split_once('/').is_some_and(|(_, nested)| is_role(nested)) => {
                    "move it up into roles/".into()
                }
                ("templates", name) if !known().any(|path| path == name) => {
                    format!("did you mean templates/{}?", text::nearest(name, known())?)
                }
                _ => return None,
            };
            Some(format!("{} is not used; {fix}", shown(path)))
        };
        self.paths.iter().filter_map(warning).collect()
    }
}
