//! The files that an inline script, such as that of `python -c`, plainly writes or removes.

use super::args::{Args, among};
use super::words::Word;
use crate::sys::text::shell_quote;

/// Calls that change the file in their first argument.
const CALLS: &str = "writeFileSync( writeFile( appendFileSync( appendFile( createWriteStream( unlinkSync( rmSync( \
    renameSync( truncateSync( fs.rm( fs.unlink( fs.rename( Bun.write( writeTextFile( writeTextFileSync( os.remove( \
    os.unlink( os.rename( os.replace( os.truncate( shutil.rmtree( shutil.move( File.write( File.binwrite( IO.write( \
    File.delete( File.unlink( File.rename( FileUtils.rm( FileUtils.rm_f( FileUtils.rm_rf( FileUtils.mv( \
    FileUtils.touch( file_put_contents(";
/// Calls that change the file in their second argument.
const COPIES: &str = "copyFileSync( copyFile( cpSync( renameSync( fs.rename( os.rename( os.replace( shutil.copy( \
    shutil.copy2( shutil.copyfile( shutil.copytree( shutil.move( File.rename( FileUtils.cp( FileUtils.mv(";
/// Methods that change the path that they are called on.
const METHODS: &str = ".write_text( .write_bytes( .unlink() .unlink(missing_ok .touch(";
/// How many calls of each kind are looked at.
const MAX_CALLS: usize = 64;

/// Calls that run their first argument: a shell line, or a list of words.
const RUNS: &str = "system( popen( execSync( subprocess.run( subprocess.call( subprocess.check_call(";

fn script(program: &str, arguments: &[Word], stdin: Option<&Word>) -> Option<String> {
    let options = match program {
        "deno" if arguments.first()?.text == "eval" => return Some(arguments.last()?.text.clone()),
        "node" | "bun" | "tsx" => "-e --eval -p --print",
        "ruby" | "perl" => "-e -E",
        "php" => "-r",
        _ if program.starts_with("python") => "-c",
        _ => return None,
    };
    let args = Args::leading(arguments, &format!("{options} -M -I -W -X"));
    let from_stdin = stdin.filter(|_| matches!(args.operand(0), "" | "-"));
    let parts: Vec<String> = args.values(options).into_iter().map(|part| part.text).collect();
    if parts.is_empty() { from_stdin.map(|text| text.text.clone()) } else { Some(parts.join("\n")) }
}

/// The shell lines that it plainly runs.
pub fn commands(program: &str, words: &[Word], stdin: Option<&Word>) -> Vec<String> {
    let script = script(program, words, stdin).unwrap_or_default();
    let line = |code: &str| match code.trim_start().strip_prefix('[') {
        Some(list) => {
            let words =
                arguments(list.split(']').next()?).into_iter().map(|word| string(word).map(shell_quote));
            Some(words.collect::<Option<Vec<_>>>()?.join(" "))
        }
        None => string(code).map(str::to_owned),
    };
    // After a change of folder, their paths may lead anywhere.
    let stays = !script.contains("chdir(") && !script.contains("cwd");
    after(&script, RUNS).filter(|_| stays).filter_map(|(_, rest)| line(rest)).collect()
}

/// A target that is no literal path stands for any file of the working folder.
pub fn written(program: &str, arguments: &[Word], stdin: Option<&Word>) -> Vec<Word> {
    let Some(script) = script(program, arguments, stdin) else { return Vec::new() };
    let targets = if program == "perl" { perl_targets(&script) } else { targets(&script) };
    let folder = after(&script, "chdir(").filter_map(|(_, rest)| string(rest)).last().unwrap_or(".");
    let path = |target| match string(target).or_else(|| assigned(target, &script)) {
        Some(path) if path.starts_with('/') => Word::literal(path),
        Some(path) => Word::literal(format!("{folder}/{path}")),
        None => Word::files_in(folder),
    };
    targets.into_iter().map(path).collect()
}

/// The code before and after each of these names.
fn after<'a>(script: &'a str, names: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let found = names.split_ascii_whitespace().flat_map(|name| script.match_indices(name).take(MAX_CALLS));
    found.map(|(at, name)| (&script[..at], &script[at + name.len()..]))
}

/// The code that names each target.
fn targets(script: &str) -> Vec<&str> {
    let mut targets: Vec<&str> = after(script, CALLS).map(|(_, rest)| rest).collect();
    targets.extend(after(script, COPIES).filter_map(|(_, rest)| arguments(rest).get(1).copied()));
    targets.extend(after(script, METHODS).map(|(before, _)| receiver(before)));
    let writes = |argument: &&str| {
        let mode = string(argument.trim_start().trim_start_matches("mode="));
        mode.is_some_and(|mode| {
            mode.len() <= 3
                && mode.contains(['w', 'a', 'x', '+'])
                && mode.chars().all(|c| "rwaxbt+".contains(c))
        })
    };
    for (before, rest) in after(script, "open( openSync( File.new(") {
        let arguments = arguments(rest);
        match before.strip_suffix('.') {
            Some(object) if arguments.first().is_some_and(writes) => targets.push(receiver(object)),
            _ if arguments.iter().skip(1).any(writes) => targets.push(rest),
            _ => {}
        }
    }
    targets.extend(
        after(script, "fileinput.")
            .filter(|_| script.contains("inplace="))
            .map(|(_, rest)| rest.split_once('(').map_or("", |(_, files)| files)),
    );
    // A number is a descriptor.
    targets.retain(|target| !target.starts_with(['1', '2']) && !target.starts_with("process.stdout"));
    targets
}

fn perl_targets(script: &str) -> Vec<&str> {
    let calls = |names| {
        let whole = after(script, names)
            .filter(|(before, rest)| !before.ends_with(is_name) && rest.starts_with([' ', '(']));
        whole.map(|(_, rest)| arguments(rest.trim_start_matches([' ', '('])))
    };
    let mut targets: Vec<&str> = calls("unlink rename").flatten().collect();
    for arguments in calls("open") {
        let mode = arguments.get(1).map_or("", |mode| mode.trim_start());
        if string(mode).is_some_and(|mode| mode.starts_with(['>', '+']) && !mode.contains('&')) {
            // With two arguments, the path follows the `>` in one string.
            targets.push(arguments.get(2).unwrap_or(&mode));
        }
    }
    targets
}

/// The arguments of the call whose `(` came just before this code.
fn arguments(code: &str) -> Vec<&str> {
    let (mut found, mut start, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (at, letter) in code.char_indices().take(4096).chain([(code.len(), ';')]) {
        match (quote, letter) {
            (Some(open), _) => quote = Some(open).filter(|&open| open != letter),
            (None, '\'' | '"' | '`') => quote = Some(letter),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') if depth > 0 => depth -= 1,
            (None, ',' | ')' | ';') if depth == 0 => {
                found.push(&code[start..at]);
                start = at + 1;
                if letter != ',' {
                    break;
                }
            }
            _ => {}
        }
    }
    found
}

fn is_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// `p` or `Path("a")`, at the end of this code.
fn receiver(code: &str) -> &str {
    match code.strip_suffix(')') {
        Some(call) => {
            call.rsplit_once('(').filter(|(name, _)| name.ends_with("Path")).map_or("", |(_, path)| path)
        }
        None => &code[code.trim_end_matches(is_name).len()..],
    }
}

/// The string that this code starts with: bare, in `Path(…)`, or as the first part of a joined path.
fn string(code: &str) -> Option<&str> {
    let openings = ["pathlib.", "Path(", "os.", "path.join(", "File.join("];
    let code = openings.iter().fold(code.trim_start(), |code, opening| code.trim_start_matches(opening));
    let code =
        code.split_at_checked(1).filter(|(prefix, _)| among(prefix, "f r")).map_or(code, |(_, rest)| rest);
    let quote = code.chars().next().filter(|quote| "'\"`".contains(*quote))?;
    let text = code[1..].split(quote).next()?;
    let path = Some(text.trim_start_matches(['>', ' '])).filter(|path| path.starts_with('/')).unwrap_or(text);
    Some(path).filter(|path| !path.starts_with(['$', '{', '#']))
}

/// The string that the script gives to the variable that this code starts with, if it gives it only one.
fn assigned<'a>(code: &str, script: &'a str) -> Option<&'a str> {
    let code = code.trim_start().trim_start_matches('$');
    let name = code.split(|letter| !is_name(letter)).next().filter(|name| !name.is_empty())?;
    let uses = script.match_indices(name).filter(|(at, _)| !script[..*at].ends_with(is_name));
    let mut values = uses.filter_map(|(at, _)| script[at + name.len()..].trim_start().strip_prefix('='));
    string(values.next()?).filter(|_| values.next().is_none())
}
