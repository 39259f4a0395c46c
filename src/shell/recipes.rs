//! What a project has given a name to: the scripts of a `package.json`, and the targets of a Makefile.

use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use super::args::{Args, among};
use super::words::{Place, Word};
use crate::sys::text::{self, shell_quote};

const VALUED: &str = "-C -F --dir --cwd --prefix --filter --workspace";
/// What pnpm, Yarn and Bun do themselves, whatever the scripts are called.
const BUILT_IN: &str = "install i ci add remove rm uninstall update up upgrade audit publish pack link init create \
    config list ls why outdated view info version deploy patch store cache dedupe prune rebuild";
/// How many entries are searched for a workspace's package.
const MAX_ENTRIES: usize = 5000;

/// A call such as `npm test -- cart`.
pub struct PackageScript {
    pub name: String,
    /// What the script's command gets after its own arguments.
    pub passed: Vec<Word>,
    place: Place,
    /// The workspace's package that an option selects.
    selected: Option<Word>,
}

/// Shell lines, and where they run.
pub struct Recipe {
    pub lines: Vec<String>,
    pub place: Place,
}

impl PackageScript {
    pub fn of(words: &[Word], place: &Place) -> Option<Self> {
        let (program, arguments) = (words.first()?.program(), &words[1..]);
        if !among(program, "npm pnpm yarn bun") {
            return None;
        }
        let valued = if program == "npm" { format!("{VALUED} -w") } else { VALUED.to_owned() };
        let (mut rest, mut selected) = (Args::leading(arguments, &valued).operands, None);
        if program == "yarn" && rest.first()?.text == "workspace" {
            selected = rest.get(1).cloned();
            rest = rest.get(2..)?.to_vec();
        }
        match rest.first()?.text.as_str() {
            "run" | "run-script" => rest = Args::leading(&rest[1..], &valued).operands,
            "test" | "build" if program == "bun" => return None,
            "t" | "tst" => rest[0].text = "test".to_owned(),
            name if among(name, BUILT_IN)
                || (program == "npm" && !among(name, "test start stop restart")) =>
            {
                return None;
            }
            _ => {}
        }
        let (name, after) = rest.split_first()?;
        let dashes = after.iter().position(|word| word.text == "--");
        // npm keeps the options before `--` for itself, and the others pass on all that follows the name.
        let (own, passed) = match (program, dashes) {
            ("npm", _) => (Args::of(arguments, &valued), Args::of(after, &valued).operands),
            (_, Some(0)) => {
                (Args::of(&arguments[..arguments.len() - after.len()], &valued), after[1..].to_vec())
            }
            _ => (Args::of(&arguments[..arguments.len() - after.len()], &valued), after.to_vec()),
        };
        let place = own
            .values("-C --dir --cwd --prefix")
            .iter()
            .fold(place.clone(), |place, folder| place.within(folder));
        let selected = selected.or(own.values("-F -w --filter --workspace").pop());
        Some(Self { name: name.text.clone(), passed, place, selected })
    }

    fn recipe(&self) -> Option<Recipe> {
        let nearest =
            self.place.cwd.as_deref()?.ancestors().find(|folder| folder.join("package.json").is_file())?;
        let folder = self
            .selected
            .as_ref()
            .map_or(Some(nearest.to_owned()), |name| package_named(&name.text, nearest))?;
        let script = manifest(&folder)?["scripts"][&self.name].as_str()?.to_owned();
        let line =
            self.passed.iter().fold(script, |line, word| format!("{line} {}", shell_quote(&word.text)));
        Some(Recipe { lines: vec![line], place: Place::at(&folder) })
    }
}

/// What this command runs, if it names a package's script or a target of make.
pub fn of(words: &[Word], place: &Place) -> Option<Recipe> {
    match words.first()?.program() {
        "make" | "gmake" => make(&Args::of(&words[1..], "-C -f -j? --directory --file"), place),
        _ => PackageScript::of(words, place)?.recipe(),
    }
}

fn manifest(folder: &Path) -> Option<Value> {
    serde_json::from_str(&text::read(&folder.join("package.json")).ok()?).ok()
}

fn package_named(name: &str, workspace: &Path) -> Option<PathBuf> {
    if workspace.join(name).join("package.json").is_file() {
        return Some(workspace.join(name));
    }
    let is_own = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.file_type().is_dir() && !name.starts_with('.') && name != "node_modules"
    };
    let folders = WalkDir::new(workspace).min_depth(1).max_depth(3).into_iter().filter_entry(is_own);
    folders.flatten().take(MAX_ENTRIES).map(walkdir::DirEntry::into_path).find(|folder| {
        let has_name = |full: &str| full == name || full.rsplit('/').next() == Some(name);
        manifest(folder).is_some_and(|package| package["name"].as_str().is_some_and(has_name))
    })
}

/// The lines below each named target, as far as they are plain shell.
fn make(args: &Args, place: &Place) -> Option<Recipe> {
    if args.has("-n --dry-run --just-print") {
        return None;
    }
    let place =
        args.values("-C --directory").iter().fold(place.clone(), |place, folder| place.within(folder));
    let file = args.values("-f --file").pop().map_or("Makefile".to_owned(), |file| file.text);
    let makefile = text::read(&place.cwd.as_ref()?.join(file)).ok()?.replace("\\\n", " ");
    let (mut lines, mut is_named) = (Vec::new(), false);
    for line in makefile.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix('\t') {
            Some(command) if is_named => {
                lines.push(command.trim_start_matches(['@', '-', '+', ' ']).to_owned())
            }
            Some(_) => {}
            None => {
                let targets = line.split_once(':').map_or("", |(targets, _)| targets);
                is_named = args.operands.iter().any(|target| among(&target.text, targets));
            }
        }
    }
    Some(Recipe { lines, place })
}
