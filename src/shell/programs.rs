//! What the common file tools read and write, for both roles.

use std::path::{Path, PathBuf};

use super::args::{Args, among};
use super::scripts::{self, Reach};
use super::words::{Place, Word};

/// No argument makes these write a file or start a program.
const INERT: &str = "cat head tail nl wc ls diff cmp comm stat cut tr paste column fold rev tac od hexdump strings \
    jq grep egrep fgrep pwd echo printf test true false : cd pushd popd basename dirname realpath readlink which type \
    sleep seq du md5sum sha1sum sha256sum shasum cksum whoami uname expand";
const GREP_VALUED: &str = "-e -f -m -A -B -C -d -D --regexp --file --max-count --after-context --before-context \
    --context --include --exclude --exclude-dir";
const RG_VALUED: &str = "-e -f -m -A -B -C -g -t -T -r -j -M -E -d --regexp --file --max-count --after-context \
    --before-context --context --glob --iglob --type --type-not --replace --max-columns --max-depth --color --sort";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It writes through a symlink.
    Content,
    /// It puts a new entry there, in place of a symlink too.
    Entry,
    Removal,
    Mode,
    /// It makes a folder, or removes an empty one.
    Folder,
}

#[derive(Debug)]
pub struct Write {
    /// Absolute.
    pub path: PathBuf,
    pub change: Change,
    /// For each file below this folder, the same name below `path` changes too.
    pub tree: Option<PathBuf>,
    /// It comes from a wildcard, so there may be very many like it.
    pub one_of_many: bool,
}

#[derive(Debug, Default)]
pub struct Effects {
    pub writes: Vec<Write>,
    /// Where it looks through files that it does not name.
    pub searched: Vec<Word>,
    /// It may do more than is listed here, so only the manager may run it.
    pub goes_further: bool,
}

impl Effects {
    pub fn unknown() -> Self {
        Self { goes_further: true, ..Self::default() }
    }

    /// With no folder, that is the working one.
    pub fn searching(folders: &[Word]) -> Self {
        let searched = if folders.is_empty() { vec![Word::literal(".")] } else { folders.to_vec() };
        Self { searched, ..Self::default() }
    }

    pub fn writing(writes: Vec<Write>) -> Self {
        Self { writes, ..Self::default() }
    }

    pub fn further_if(self, goes_further: bool) -> Self {
        Self { goes_further: self.goes_further || goes_further, ..self }
    }
}

pub fn is_inert(program: &str) -> bool {
    among(program, INERT)
}

pub fn writes(words: &[Word], change: Change, place: &Place) -> Vec<Write> {
    let of_word = |word: &Word| {
        let one_of_many = word.wildcard;
        place.paths(word).into_iter().map(move |path| Write { path, change, tree: None, one_of_many })
    };
    words.iter().filter(|word| !word.is_device()).flat_map(of_word).collect()
}

/// As [`writes`], with all that lies below each folder.
pub fn deep_writes(words: &[Word], change: Change, place: &Place) -> Vec<Write> {
    let deepen = |write: Write| Write { tree: tree_at(&write.path), ..write };
    writes(words, change, place).into_iter().map(deepen).collect()
}

fn tree_at(path: &Path) -> Option<PathBuf> {
    path.symlink_metadata().is_ok_and(|entry| entry.is_dir()).then(|| path.to_owned())
}

/// `has_input` says that a pipe or a redirect feeds the program.
pub fn effects(program: &str, arguments: &[Word], place: &Place, has_input: bool) -> Effects {
    let args = |valued: &str| Args::of(arguments, valued);
    let content = |words: &[Word]| Effects::writing(writes(words, Change::Content, place));
    match program {
        "grep" | "egrep" | "fgrep" => {
            let args = args(GREP_VALUED);
            let recurses = args.has("-r -R --recursive --dereference-recursive -d --directories");
            grep(&args, place, if recurses { Reading::Folders } else { Reading::Files })
        }
        "rg" | "ag" | "ack" => {
            let args = args(RG_VALUED);
            let reading = if has_input { Reading::FoldersOrInput } else { Reading::Folders };
            let effects = if args.has("--files") {
                Effects::searching(&args.operands)
            } else {
                grep(&args, place, reading)
            };
            effects.further_if(args.has("--pre --hostname-bin --pager"))
        }
        "ls" if args("").has("-R --recursive") => Effects::searching(&args("").operands),
        "tree" => {
            let args = args("-o -L -I -P");
            Effects { writes: content(&args.values("-o")).writes, ..Effects::searching(&args.operands) }
        }
        "fd" | "fdfind" => {
            let args = args("-e -t -E -d --extension --type --exclude --max-depth --search-path");
            Effects::searching(&[args.operands_from(1), &args.values("--search-path")].concat())
                .further_if(args.has("-x -X --exec --exec-batch --base-directory"))
        }
        "find" => find(arguments, place),
        "xargs" => {
            let action = Args::leading(arguments, "-I -n -P -L -d -s -E -a -i?").operands;
            Effects::default().further_if(!action.is_empty() && !only_reads(&action))
        }
        "sort" => {
            let args = args("-o -k -t -S -T --output");
            content(&args.values("-o --output")).further_if(args.has("--compress-program"))
        }
        "uniq" => content(args("-f -s -w").operands_from(1)),
        "xxd" => content(args("-c -g -l -s -o").operands_from(1)),
        "file" => Effects::default().further_if(args("").has("-C --compile")),
        "date" => Effects::default().further_if(args("-d -r").has("-s --set")),
        "sed" | "gsed" => sed(&args("-e -f -l -i? --expression --file"), place),
        "awk" | "gawk" | "mawk" => awk(&args("-F -v -f -i"), place),
        "tee" => content(&args("").operands),
        "touch" => content(&args("-d -r -t --date --reference").operands),
        "mkdir" => Effects::writing(writes(&args("-m --mode").operands, Change::Folder, place)),
        "rmdir" => Effects::writing(writes(&args("").operands, Change::Folder, place)),
        "rm" | "unlink" => Effects::writing(deep_writes(&args("").operands, Change::Removal, place)),
        "chmod" => {
            // A mode such as `-x` looks like an option.
            let is_option = |word: &&Word| word.text.starts_with("--") || among(&word.text, "-R -v -f -c");
            let files: Vec<Word> =
                arguments.iter().filter(|word| !is_option(word)).skip(1).cloned().collect();
            Effects::writing(deep_writes(&files, Change::Mode, place)).further_if(args("").has("--reference"))
        }
        "mv" => moves(&args("-t -S --target-directory"), place),
        "cp" => {
            let args = args("-t -S --target-directory");
            Effects::writing(arrivals(&args, Change::Content, place))
                .further_if(args.has("-s -l -b --symbolic-link --link --backup --parents"))
        }
        _ => Effects::default().further_if(!is_inert(program)),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Files,
    /// It goes into folders, and with no operand into the working one.
    Folders,
    /// With no operand it reads its input.
    FoldersOrInput,
}

fn grep(args: &Args, place: &Place, reading: Reading) -> Effects {
    let files = args.operands_from(usize::from(!args.has("-e -f --regexp --file")));
    if files.is_empty() && reading == Reading::Folders {
        return Effects::searching(&[]);
    }
    let searched = |word: &Word| match word.text.split_once("**") {
        Some((folder, _)) if word.wildcard => Some(Word::literal(format!("{folder}."))),
        _ if reading == Reading::Files => None,
        _ => (!word.known || place.paths(word).iter().any(|path| path.is_dir())).then(|| word.clone()),
    };
    Effects { searched: files.iter().filter_map(searched).collect(), ..Effects::default() }
}

pub fn moves(args: &Args, place: &Place) -> Effects {
    let mut writes = deep_writes(sources(args), Change::Removal, place);
    writes.extend(arrivals(args, Change::Entry, place));
    Effects::writing(writes).further_if(args.has("-b --backup"))
}

fn sources(args: &Args) -> &[Word] {
    match args.operands.split_last() {
        Some((_, sources)) if !args.has("-t --target-directory") => sources,
        _ => &args.operands,
    }
}

/// Where `cp`, `mv` and their kind put their sources.
pub fn arrivals(args: &Args, change: Change, place: &Place) -> Vec<Write> {
    let folder = args.values("-t --target-directory").pop();
    let Some(target) = folder.as_ref().or(args.operands.last()).filter(|target| !target.is_device()) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    let targets = place.paths(target);
    let Some(destination) = targets.last() else { return found };
    let is_folder =
        folder.is_some() || (place.is_folder(destination) && !args.has("-T --no-target-directory"));
    for source in sources(args) {
        let paths = place.paths(source);
        for path in if paths.is_empty() { vec![PathBuf::from("*")] } else { paths } {
            let tree = tree_at(&path);
            let goes_inside =
                (is_folder || (target.text.ends_with('/') && tree.is_none())) && !source.text.ends_with("/.");
            let name = path.file_name().filter(|_| goes_inside);
            let path = name.map_or_else(|| destination.clone(), |name| destination.join(name));
            found.push(Write { path, change, tree, one_of_many: source.wildcard });
        }
    }
    // A wildcard at the end holds sources as well as the destination.
    if targets.len() > 1 {
        found.extend(deep_writes(std::slice::from_ref(target), change, place));
    }
    found
}

fn sed(args: &Args, place: &Place) -> Effects {
    // The `-i ''` of BSD sed leaves an empty operand.
    let mut files: Vec<Word> = args.operands.iter().filter(|word| !word.text.is_empty()).cloned().collect();
    let mut script = args.values("-e --expression");
    if script.is_empty() && !args.has("-f --file") && !files.is_empty() {
        script.push(files.remove(0));
    }
    let script = script.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join("\n");
    let mut effects = reaching(scripts::sed(&script), place).further_if(args.has("-f --file"));
    if args.has("-i --in-place") {
        let suffixes = args.values("-i --in-place").into_iter().filter(|suffix| !suffix.text.is_empty());
        let edited = writes(&files, Change::Content, place);
        let backups: Vec<Word> = suffixes
            .flat_map(|suffix| {
                edited
                    .iter()
                    .map(move |file| Word::literal(format!("{}{}", file.path.display(), suffix.text)))
            })
            .collect();
        effects.writes.extend(edited);
        effects.writes.extend(writes(&backups, Change::Content, place));
    }
    effects
}

fn awk(args: &Args, place: &Place) -> Effects {
    let mut effects = reaching(scripts::awk(args.operand(0)), place).further_if(!args.has_only("-F -v"));
    if args.values("-i").iter().any(|library| library.text == "inplace") {
        effects.writes.extend(writes(
            args.operands_from(usize::from(!args.has("-f"))),
            Change::Content,
            place,
        ));
    }
    effects
}

fn reaching(reach: Reach, place: &Place) -> Effects {
    Effects::writing(writes(&reach.files, Change::Content, place)).further_if(reach.goes_further)
}

fn find(arguments: &[Word], place: &Place) -> Effects {
    let has = |names: &str| arguments.iter().any(|word| among(&word.text, names));
    let removed =
        if has("-delete") { writes(&found_by_find(arguments), Change::Content, place) } else { Vec::new() };
    let mut actions = arguments.split(|word| among(&word.text, "-exec -execdir")).skip(1);
    Effects { writes: removed, ..Effects::searching(find_folders(arguments)) }
        .further_if(has("-delete -ok -okdir -fprint -fprint0 -fprintf -fls") || !actions.all(only_reads))
}

/// Whether this action of `find` or `xargs` does no more than read the files that it is given.
fn only_reads(action: &[Word]) -> bool {
    let recurses = Args::of(action, "").has("-r -R --recursive");
    action.first().is_some_and(|name| is_inert(&name.text)) && !recurses
}

fn find_folders(arguments: &[Word]) -> &[Word] {
    let start = arguments.iter().take_while(|word| among(&word.text, "-H -L -P")).count();
    let count = arguments[start..].iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count();
    &arguments[start..start + count]
}

/// Words that stand for what `find` finds. They keep its `-name`, which tells `*.pyc` from `*.py`.
pub fn found_by_find(arguments: &[Word]) -> Vec<Word> {
    let mut folders: Vec<&str> = find_folders(arguments).iter().map(|word| word.text.as_str()).collect();
    if folders.is_empty() {
        folders.push(".");
    }
    let is_name = |at: &usize| {
        among(&arguments[at - 1].text, "-name -iname")
            && (*at < 2 || !among(&arguments[at - 2].text, "! -not"))
    };
    let mut names: Vec<&str> =
        (1..arguments.len()).filter(is_name).map(|at| arguments[at].text.as_str()).collect();
    if names.is_empty() {
        names.push("*");
    }
    let pairs = folders.iter().flat_map(|folder| names.iter().map(move |name| format!("{folder}/{name}")));
    pairs.take(super::read::MAX_COMMANDS).map(|text| Word { text, known: false, wildcard: false }).collect()
}
