//! What editors, unpackers and formatters plainly change. The worker has no use for these.

use super::args::{Args, among};
use super::programs::{Change, Write, arrivals, is_inert, writes};
use super::words::{Place, Word};
use super::{formatters, inline};

pub fn edits(program: &str, arguments: &[Word], stdin: Option<&Word>, place: &Place) -> Vec<Write> {
    let args = |valued: &str| Args::of(arguments, valued);
    let content = |words: &[Word]| writes(words, Change::Content, place);
    match program {
        "perl" | "ruby" if Args::leading(arguments, "-e -E -M -m -I -r -i?").has("-i") => {
            let args = args("-e -E -M -m -I -r -i?");
            content(args.operands_from(usize::from(!args.has("-e -E"))))
        }
        "truncate" | "shred" | "sponge" | "dos2unix" | "unix2dos" => {
            content(&args("-s -r -n --size").operands)
        }
        "ed" | "ex" | "vi" | "vim" | "nvim" | "nano" | "emacs" => {
            let args = args("-c -u -S -p -f -l --cmd --eval --funcall --load");
            let files: Vec<Word> = args
                .operands
                .iter()
                .filter(|word| !word.text.starts_with('+') && word.text != "-")
                .cloned()
                .collect();
            if args.has("--version --help") { Vec::new() } else { or_here(files, place) }
        }
        "sd" | "rpl" | "fastmod" if !args("").has("-p --preview -s --dry-run") => {
            content(args("-f -n").operands_from(2))
        }
        "dd" => {
            let output =
                |word: &Word| Some(Word { text: word.text.strip_prefix("of=")?.to_owned(), ..word.clone() });
            content(&arguments.iter().filter_map(output).collect::<Vec<_>>())
        }
        "install" if args("").has("-d") => Vec::new(),
        "rsync" | "scp"
            if args("").has("-n --dry-run")
                || args("").operands.last().is_some_and(|target| target.text.contains(':')) =>
        {
            Vec::new()
        }
        "rsync" | "scp" => arrivals(&args("-e --exclude --include"), Change::Entry, place),
        "ln" if args("-t").operands.len() == 1 => {
            arrivals(&Args::of(&[arguments, &[Word::literal(".")]].concat(), "-t"), Change::Entry, place)
        }
        "install" | "ln" => arrivals(&args("-t -m -o -g --target-directory"), Change::Entry, place),
        "patch" => {
            let args = args("-p -i -d -o -F --input --directory --output");
            let folder = args.values("-d --directory").pop().map(|folder| Word::files_in(&folder.text));
            let file = args.values("-o --output").pop().or(folder).or(args.operands.first().cloned());
            if args.has("--dry-run --help --version") {
                Vec::new()
            } else {
                or_here(Vec::from_iter(file), place)
            }
        }
        "json.tool" => content(args("--indent").operands_from(1)),
        "zipfile" | "tarfile" if args("").has("-e --extract") => {
            content(&[inside(args("").operands_from(1).to_vec())])
        }
        "npm" | "pnpm" if args("").operand(0) == "pkg" && among(args("").operand(1), "set delete fix") => {
            content(&[Word::literal("package.json")])
        }
        "curl" | "wget" => content(&downloaded(program, arguments)),
        "tar" | "gtar" | "bsdtar" | "unzip" | "7z" | "gzip" | "gunzip" | "bunzip2" | "unxz" => {
            content(&unpacked(program, arguments))
        }
        _ if is_inert(program) || program == "rg" => Vec::new(),
        _ if formatters::rewrites(program, arguments) => rewritten(arguments, place),
        _ => content(&inline::written(program, arguments, stdin)),
    }
}

/// What a formatter with these arguments changes.
pub fn rewritten(arguments: &[Word], place: &Place) -> Vec<Write> {
    let is_path =
        |word: &Word| word.text.contains(['/', '*']) || place.paths(word).iter().any(|path| path.exists());
    or_here(
        Args::of(arguments, "--config --ignore-path").operands.into_iter().filter(is_path).collect(),
        place,
    )
}

fn or_here(files: Vec<Word>, place: &Place) -> Vec<Write> {
    writes(&if files.is_empty() { vec![Word::files_in(".")] } else { files }, Change::Content, place)
}

fn inside(folders: Vec<Word>) -> Word {
    Word::files_in(folders.last().map_or(".", |folder| &folder.text))
}

fn downloaded(program: &str, arguments: &[Word]) -> Vec<Word> {
    let mut files;
    if program == "curl" {
        let args = Args::of(arguments, "-o -H -d -X -w -u --output --output-dir");
        files = args.values("-o --output");
        files.extend(
            args.has("-O --remote-name --remote-name-all").then(|| inside(args.values("--output-dir"))),
        );
    } else {
        let args = Args::of(arguments, "-O -P -T -t --output-document --directory-prefix");
        files = args.values("-O --output-document");
        let saves = files.is_empty() && !args.has("--spider --help --version");
        files.extend(saves.then(|| inside(args.values("-P --directory-prefix"))));
    }
    files.retain(|file| file.text != "-");
    files
}

fn unpacked(program: &str, arguments: &[Word]) -> Vec<Word> {
    let mut arguments = arguments.to_vec();
    match program {
        "unzip" => {
            let args = Args::of(&arguments, "-d");
            let only_looks = args.has("-l -t -p -c -v -Z") || args.operands.is_empty();
            Vec::from_iter((!only_looks).then(|| inside(args.values("-d"))))
        }
        "7z" => {
            let args = Args::of(&arguments, "-o");
            Vec::from_iter(among(args.operand(0), "x e").then(|| inside(args.values("-o"))))
        }
        "gzip" | "gunzip" | "bunzip2" | "unxz" => {
            let args = Args::of(&arguments, "");
            if args.has("-c -l -t --stdout --list --test") { Vec::new() } else { args.operands }
        }
        _ => {
            // `tar xf` has no dash.
            if let Some(first) = arguments.first_mut().filter(|first| !first.text.starts_with('-')) {
                first.text.insert(0, '-');
            }
            let args = Args::of(&arguments, "-f -C --file --directory");
            match args.has("-x --extract --get") {
                true if !args.has("-O --to-stdout") => vec![inside(args.values("-C --directory"))],
                false if args.has("-c -r -u --create") => {
                    args.values("-f --file").into_iter().filter(|file| file.text != "-").collect()
                }
                _ => Vec::new(),
            }
        }
    }
}
