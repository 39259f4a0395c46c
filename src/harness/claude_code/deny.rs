//! The person's `deny` and `ask` rules, from every settings file and from the flags of `mwa run`.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde_json::{Value, json};

use crate::harness::passed::Passed;
use crate::rules::deny::{DenyRules, fits};
use crate::shell::args::among;
use crate::sys::text;
use crate::sys::worktree::resolve;

/// Holds [`from_flags`], since a hook cannot see the flags.
pub const FLAGS: &str = "MWA_PERMISSIONS";
pub const DISALLOWED: &[&str] = &["--disallowedTools", "--disallowed-tools"];
const MANAGED: [&str; 2] = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];
/// Claude Code holds these to its rules for reading.
const READERS: &str = "cat head tail sed awk grep rg less more nl od xxd strings base64 cp";

/// The rules among the user's flags, in the shape of a settings file.
pub fn from_flags(args: &Passed) -> Option<Value> {
    let parse = |value: &&str| serde_json::from_str(value).unwrap_or_else(|_| read(Path::new(value)));
    let settings: Vec<Value> = args.values(&["--settings"]).iter().map(parse).collect();
    let [mut deny, ask] =
        ["deny", "ask"].map(|list| Vec::from_iter(settings.iter().flat_map(|it| listed(it, list))));
    deny.extend(args.lists(DISALLOWED).into_iter().flat_map(split));
    (!deny.is_empty() || !ask.is_empty()).then(|| json!({ "permissions": { "deny": deny, "ask": ask } }))
}

pub fn listed<'a>(settings: &'a Value, list: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    settings["permissions"][list].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// A flag's rules are parted by commas and spaces outside brackets.
pub fn split(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = list.split(|letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth <= 0 && matches!(letter, ',' | ' ')
    });
    parts.filter(|rule| !rule.is_empty()).collect()
}

/// What the rule says in brackets, if it is about this tool. A bare name stands for every use.
pub fn pattern<'a>(rule: &'a str, tool: &str) -> Option<&'a str> {
    match rule.trim().strip_prefix(tool)? {
        "" | "()" => Some("*"),
        rest => Some(rest.strip_prefix('(')?.strip_suffix(')')?.trim()),
    }
}

fn read(path: &Path) -> Value {
    serde_json::from_str(&text::read(path).unwrap_or_default()).unwrap_or_default()
}

pub struct Permissions {
    pub home: PathBuf,
    pub user_folder: PathBuf,
    /// Where the session started, and the project's root.
    pub folders: [PathBuf; 2],
    pub cwd: PathBuf,
    /// The lists whose commands may not run.
    pub binding: &'static [&'static str],
    /// Each file's settings, with the folder at which its `/path` rules start.
    pub loaded: OnceCell<Vec<(PathBuf, Value)>>,
}

impl Permissions {
    fn load(&self) -> Vec<(PathBuf, Value)> {
        let user = ["settings.json", "remote-settings.json"]
            .map(|name| (&self.user_folder, self.user_folder.join(name)));
        let project = self.folders.iter().flat_map(|folder| {
            [".claude/settings.json", ".claude/settings.local.json"].map(|name| (folder, folder.join(name)))
        });
        let managed = MANAGED.iter().map(Path::new).flat_map(|folder| {
            let parts = std::fs::read_dir(folder.join("managed-settings.d")).into_iter().flatten().flatten();
            parts.map(|part| part.path()).chain([folder.join("managed-settings.json")])
        });
        let files = user.into_iter().chain(project).chain(managed.map(|file| (&self.folders[0], file)));
        let flags = serde_json::from_str(&std::env::var(FLAGS).unwrap_or_default()).unwrap_or_default();
        files
            .map(|(base, file)| (base.clone(), read(&file)))
            .chain([(self.folders[0].clone(), flags)])
            .collect()
    }

    fn find(&self, lists: &[&str], tool: &str, matches: impl Fn(&Path, &str) -> bool) -> Option<&str> {
        self.loaded.get_or_init(|| self.load()).iter().find_map(|(base, settings)| {
            let mut rules = lists.iter().flat_map(|list| listed(settings, list));
            rules.find(|rule| pattern(rule, tool).is_some_and(|pattern| matches(base, pattern)))
        })
    }

    /// Patterns are read as in `.gitignore`.
    fn rule_on_reading(&self, lists: &[&str], path: &Path) -> Option<&str> {
        let paths = [path.to_owned(), resolve(path)];
        self.find(lists, "Read", |base, pattern| {
            let pattern = pattern.trim_end_matches('/');
            let anchored = [("//", Path::new("/")), ("~/", &self.home), ("/", base)]
                .into_iter()
                .find_map(|(prefix, folder)| Some((folder, pattern.strip_prefix(prefix)?)));
            match anchored {
                Some((folder, rest)) => covers(folder, rest, &paths),
                None => {
                    let anywhere = format!("**/{}", pattern.trim_start_matches("./"));
                    self.folders.iter().any(|folder| covers(folder, &anywhere, &paths))
                }
            }
        })
    }
}

impl DenyRules for Permissions {
    fn refuses_command(&self, simple_command: &str) -> Option<String> {
        let words = shlex::split(simple_command).unwrap_or_default();
        let read = words.iter().skip(1).filter(|_| among(&words[0], READERS)).map(|word| self.cwd.join(word));
        self.find(self.binding, "Bash", |_, pattern| names_command(pattern, simple_command))
            .or_else(|| {
                read.filter(|path| path.exists()).find_map(|path| self.rule_on_reading(self.binding, &path))
            })
            .map(String::from)
    }

    fn refuses_reading(&self, path: &Path) -> bool {
        self.rule_on_reading(&["deny", "ask"], path).is_some()
    }
}

/// `git push *` and the older `git push:*` also name a bare `git push`. Quotes make no difference.
fn names_command(pattern: &str, command: &str) -> bool {
    let unquoted = |text: &str| shlex::split(text).map_or(text.to_owned(), |words| words.join(" "));
    let pattern =
        unquoted(&pattern.strip_suffix(":*").map_or(pattern.to_owned(), |start| format!("{start} *")));
    let command = unquoted(command);
    fits(&pattern, &command) || pattern.strip_suffix(" *").is_some_and(|bare| fits(bare, &command))
}

/// Whether the pattern names one of the paths, or a folder above it, from `folder`. Letter case is ignored
/// because macOS ignores it.
fn covers(folder: &Path, pattern: &str, paths: &[PathBuf]) -> bool {
    let build = |text: &str| GlobBuilder::new(text).literal_separator(true).case_insensitive(true).build();
    let Ok(glob) = build(pattern).or_else(|_| build(&globset::escape(pattern))) else { return true };
    let (glob, folders) = (glob.compile_matcher(), [folder.to_owned(), resolve(folder)]);
    let inside =
        paths.iter().flat_map(|path| folders.iter().filter_map(|folder| path.strip_prefix(folder).ok()));
    inside.flat_map(Path::ancestors).any(|path| glob.is_match(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permissions(rules: Value) -> Permissions {
        Permissions {
            home: "/h".into(),
            user_folder: "/h/.claude".into(),
            folders: ["/h/p".into(), "/h/p".into()],
            cwd: env!("CARGO_MANIFEST_DIR").into(),
            binding: &["deny"],
            loaded: vec![("/h/p".into(), json!({ "permissions": rules }))].into(),
        }
    }

    #[test]
    fn a_command_is_found_in_each_spelling_of_a_rule() {
        let deny = ["Bash(git push:*)", "Bash(rm * -rf *)", "Bash(npm run \"a b\")", "Read(//**/Cargo.lock)"];
        let rules = permissions(json!({ "deny": deny, "ask": ["Bash(ls)"] }));
        for command in ["git push", "git push -f", "rm a -rf", "npm run 'a b'", "cat Cargo.lock"] {
            assert!(rules.refuses_command(command).is_some(), "{command}");
        }
        for command in ["git pushd", "git status", "rm -rf", "npm run 'a b' c", "ls", "cat Cargo.toml", ""] {
            assert_eq!(rules.refuses_command(command), None, "{command}");
        }
    }

    #[test]
    fn a_path_is_found_from_each_start() {
        let deny =
            ["Read(./.env)", "Read(/secrets/**)", "Read(~/p/k/*.pem)", "Read(//h/p/vault/)", "Edit(src)"];
        let rules = permissions(json!({ "deny": deny, "ask": ["Read(*.key)"] }));
        let refuses = |path: &str| rules.refuses_reading(&Path::new("/h/p").join(path));
        for path in [".env", "secrets/a/b.yml", "k/a.pem", "vault/a", "deep/a.key"] {
            assert!(refuses(path), "{path}");
        }
        for path in [".env.example", "src/secrets/a.rs", "k/old/a.pem", "src/a.rs"] {
            assert!(!refuses(path), "{path}");
        }
    }

    #[test]
    fn the_flags_give_their_rules() {
        let settings = r#"{"permissions": {"deny": ["Read(a)"], "ask": ["Bash(b)"]}}"#;
        let words = ["--disallowedTools", "Bash(git push *),Edit", "Write", "--settings", settings, "word"];
        let rules = json!({ "deny": ["Read(a)", "Bash(git push *)", "Edit", "Write"], "ask": ["Bash(b)"] });
        assert_eq!(from_flags(&Passed(words.map(String::from).into())).unwrap()["permissions"], rules);
    }
}
