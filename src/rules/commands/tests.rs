//! Each line of a file in `tables/` is `decision :: command`, where `⏎` is a new line and `ROOT` the
//! project. A refusal is `no` and words from its message. `@name value` sets something from there on.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::rules::Ruling;
use crate::rules::bounds::Bounds;
use crate::rules::packet::Packet;
use crate::rules::scope::Scope;
use crate::rules::settings::Settings;
use crate::shell::read::{MAX_BYTES, MAX_COMMANDS, MAX_NESTING};
use crate::sys::worktree::Worktree;

const FILES: [&str; 20] = [
    "README.md",
    "package.json",
    "init.sh",
    "feature_list.json",
    "src/a.ts",
    "src/b.ts",
    "src/other.ts",
    "src/café menu.ts",
    "app/[id]/page.tsx",
    "lib/x.ts",
    "lib/deep/y.ts",
    "gen/one.js",
    "gen/sub/two.js",
    "web/package.json",
    "dist/a.js",
    "dist/b.js",
    "node_modules/m/index.js",
    ".mwa/ledger.md",
    ".mwa/state/log",
    "tools/agents/worker.md",
];
const SCOPE: &str =
    "src/a.ts,src/b.ts,src/new.ts,src/café menu.ts,app/[id]/page.tsx,lib/,gen/*,docs/new/page.md,tools/";

struct Project {
    _folder: tempfile::TempDir,
    tree: Worktree,
    installed: Vec<String>,
    cwd: PathBuf,
    packet: Packet,
    settings: Settings,
}

impl Project {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("project");
        for file in FILES.map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        fs::write(folder.path().join("secret"), "").unwrap();
        fs::write(
            root.join(".gitignore"),
            "dist/\ncoverage/\nnode_modules\n__pycache__/\n*.log\n*.pyc\n.mwa/state\n",
        )
        .unwrap();
        fs::create_dir(root.join("lib/links")).unwrap();
        std::os::unix::fs::symlink("../../README.md", root.join("lib/links/readme")).unwrap();
        assert!(crate::sys::git::command(&root).args(["init", "-q"]).status().unwrap().success());
        let tree = Worktree::around(&root);
        let packet = Packet {
            scope: Scope::new(SCOPE.split(',').map(String::from)),
            verify: vec!["npm test".into()],
            ..Packet::default()
        };
        Self {
            _folder: folder,
            cwd: tree.root.clone(),
            tree,
            installed: vec!["tools/agents/worker.md".into()],
            packet,
            settings: Settings::default(),
        }
    }

    fn bounds(&self) -> Bounds {
        Bounds { installed: self.installed.to_vec(), ..Bounds::of(self.tree.clone(), crate::cli::grammar) }
    }

    fn set(&mut self, name: &str, value: &str) {
        let list = || value.split(" ,, ").map(String::from).collect();
        match name {
            "verify" => self.packet.verify = list(),
            "commands" => self.packet.commands = list(),
            "folder" => self.packet.folder = value.trim_matches('.').to_owned(),
            "cwd" => self.cwd = self.tree.root.join(value),
            "search" => self.settings.worker_search = value == "yes",
            "always" => self.settings.worker_commands = list(),
            "question" => self.packet = Packet { question: true, ..Packet::default() },
            "file" => {
                let (name, text) = value.split_once(' ').unwrap_or((value, ""));
                let file = self.tree.root.join(name);
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, text.replace('⇥', "\t")).unwrap();
            }
            "git" => {
                let mut git = crate::sys::git::command(&self.tree.root);
                let settings = ["user.name=a", "user.email=a@example.com", "commit.gpgsign=false"];
                crate::sys::git::output(
                    git.args(settings.iter().flat_map(|setting| ["-c", setting])).args(value.split(' ')),
                )
                .unwrap();
            }
            _ => panic!("unknown setting @{name}"),
        }
    }

    fn worker(&self, line: &str) -> Ruling<String> {
        let found = for_worker(line, &self.cwd, &self.packet, &self.settings, &self.bounds())?;
        let mut parts = vec![
            match (found.runs_packet_command, found.runs_program) {
                (true, _) => "runs",
                (_, true) => "tries",
                _ => "ok",
            }
            .to_owned(),
        ];
        parts.extend(found.ignored_at_risk.iter().map(|path| format!("risks {path}")));
        parts.extend(found.proves.iter().map(|position| format!("proves {position}")));
        parts.extend(found.writes.iter().map(|path| format!("writes {path}")));
        Ok(parts.join(", "))
    }

    fn manager(&self, line: &str) -> Ruling<String> {
        let found = for_manager(line, &self.cwd, std::slice::from_ref(&self.packet), &self.bounds())?;
        let mut parts = vec![if found.routine { "routine" } else { "ok" }.to_owned()];
        for commit in found.commits {
            let folder =
                |cwd: &Path| self.tree.locate(cwd).filter(|path| !path.is_empty()).map(|path| path + ": ");
            let adds = commit
                .adds
                .iter()
                .map(|add| format!(" [{}{}]", folder(&add.cwd).unwrap_or_default(), add.args.join(" ")));
            parts.push(format!(
                "{}{}",
                if commit.only_named { "commits only" } else { "commits" },
                adds.collect::<String>()
            ));
            parts
                .extend(folder(&commit.repository).map(|path| format!("in {}", path.trim_end_matches(": "))));
            parts.extend(commit.rewrites.then(|| "rewrites".to_owned()));
            parts.extend(commit.after_unknown_change.then(|| "unforeseen".to_owned()));
        }
        for chore in found.chores {
            let paths = chore.paths().map_or("?".to_owned(), |paths| paths.join(" "));
            parts.push(format!("{} [{paths}]", if chore.discards { "discards" } else { "changes" }));
        }
        parts.extend(found.runs_through_mwa.iter().map(|run| format!("{run:?}")));
        Ok(parts.join(", "))
    }
}

fn check_table(table: &str, decide: impl Fn(&Project, &str) -> Ruling<String>) {
    let mut project = Project::new();
    let table = table.replace("ROOT", &project.tree.root.to_string_lossy());
    let mut faults = Vec::new();
    for (number, row) in (1..).zip(table.lines()).filter(|(_, row)| !row.is_empty() && !row.starts_with('#'))
    {
        let row = row.replace('⏎', "\n");
        if let Some((name, value)) = row.strip_prefix('@').and_then(|setting| setting.split_once(' ')) {
            project.set(name, value);
            continue;
        }
        let (expected, line) = row.split_once(" :: ").expect("a decision and a command");
        let found = decide(&project, line);
        let holds = match (&found, expected.strip_prefix("no ")) {
            (Ok(found), None) => found == expected,
            (Err(refusal), Some(words)) => refusal.message.contains(words),
            _ => false,
        };
        if !holds {
            faults.push(format!("line {number}: {line:?}\n  expected {expected}\n  found {found:?}"));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn everyday_worker_commands() {
    check_table(include_str!("tables/worker.txt"), Project::worker);
}

#[test]
fn everyday_manager_commands() {
    check_table(include_str!("tables/manager.txt"), Project::manager);
}

#[test]
fn narrower_runs_of_the_usual_tools() {
    check_table(include_str!("tables/narrower.txt"), Project::worker);
}

#[test]
fn git_chores_say_what_they_change() {
    check_table(include_str!("tables/chores.txt"), Project::manager);
}

#[test]
fn an_unattended_worker_is_approved_part_by_part() {
    check_table(include_str!("tables/unattended.txt"), |project, line| {
        let found = for_worker(line, &project.cwd, &project.packet, &project.settings, &project.bounds())?;
        let mut parts = vec![if found.routine { "routine" } else { "asks" }];
        parts.extend(found.runs_allowed_command.then_some("allowed"));
        parts.extend(found.advice.filter(|advice| advice.ends_with(": npm test")).map(|_| "advised"));
        Ok(parts.join(", "))
    });
}

/// At most 3% of the good commands are refused, and at most 15% of the writing ones get through.
#[test]
fn few_everyday_commands_are_misjudged() {
    let (mut project, mut is_worker) = (Project::new(), true);
    let mut rows: [Vec<(&str, bool)>; 2] = Default::default();
    for row in
        include_str!("tables/everyday.txt").lines().filter(|row| !row.is_empty() && !row.starts_with('#'))
    {
        match row.split_once(' ').unwrap() {
            ("@role", role) => is_worker = role == "worker",
            (name, value) if name.starts_with('@') => project.set(&name[1..], value),
            (label, line) => {
                let ruling = if is_worker { project.worker(line) } else { project.manager(line) };
                rows[usize::from(label == "writes")].push((line, ruling.is_ok() == (label == "good")));
            }
        }
    }
    let misjudged =
        rows.each_ref().map(|rows| Vec::from_iter(rows.iter().filter(|row| !row.1).map(|row| row.0)));
    println!("of {} good and {} writing: {misjudged:#?}", rows[0].len(), rows[1].len());
    assert!(misjudged[0].len() * 100 <= rows[0].len() * 3 && misjudged[1].len() * 100 <= rows[1].len() * 15);
}

#[test]
fn a_worker_may_always_prove_the_old_tests() {
    let project = Project::new();
    let grammar = || {
        clap::Command::new("mwa")
            .subcommand(clap::Command::new("round").subcommand(clap::Command::new("prove")))
    };
    let bounds = Bounds { grammar, ..project.bounds() };
    let found =
        for_worker("mwa round prove 2>&1 | tail", &project.cwd, &project.packet, &project.settings, &bounds);
    assert!(found.is_ok_and(|found| found.proves_old_tests && found.routine && found.proves.is_empty()));
}

#[test]
fn commands_that_cannot_fail() {
    check_table(include_str!("tables/outcome.txt"), |_, line| {
        Ok(if cannot_fail(line) { "never" } else { "can" }.to_owned())
    });
}

#[test]
fn no_shape_hides_a_failure() {
    check_table(include_str!("tables/failures.txt"), |_, line| match hides_failure(line) {
        None => Ok("shows".to_owned()),
        Some(refusal) if refusal.message.ends_with(&format!("Use `{}`", strict(line))) => {
            Ok(strict(line).replace(line, "…"))
        }
        Some(refusal) => Err(refusal),
    });
}

/// Whichever of `a`, `b` and `c` fails, so does each repaired line of the table, in a real shell.
#[test]
fn a_strict_line_fails_with_each_of_its_parts() {
    let rows = include_str!("tables/failures.txt").lines().filter_map(|row| row.split_once(" :: "));
    for (_, line) in rows.filter(|(fix, _)| *fix != "shows" && !fix.starts_with("no ")) {
        let line = line.replace('⏎', "\n");
        let parts =
            ["a", "b", "c"].into_iter().filter(|part| simple_commands(&line).contains(&(*part).to_owned()));
        for failing in parts {
            let script = format!(
                "a() {{ echo x; }}; b() {{ a; }}; c() {{ a; }}; {failing}() {{ echo x; return 1; }}; export -f a b c\n{}",
                strict(&line)
            );
            let run = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
            assert!(!run.status.success(), "{script}");
        }
    }
}

#[test]
fn only_a_negated_test_run_is_negated() {
    assert!(["! vitest run bug.test.ts", "cd web && ! (timeout 9 npm test)"].map(is_negated) == [true; 2]);
    assert!(["! grep -r old tests", "pytest -k '!a'", "! ./cli --bad"].map(is_negated) == [false; 3]);
}

#[test]
fn simple_commands_are_found_through_wrappers() {
    let found = simple_commands(r#"A=1 timeout 5 bash -c 'echo $(/usr/bin/git -C x "push")' | rm 'a b'"#);
    for command in ["git push", "/usr/bin/git -C x push", "rm 'a b'"] {
        assert!(found.contains(&command.to_owned()), "{found:?}");
    }
}

#[test]
fn lines_past_a_limit_are_refused() {
    let project = Project::new();
    let nested =
        |open: &str, close: &str, depth: usize| format!("{}pwd{}", open.repeat(depth), close.repeat(depth));
    let mut lines = vec![
        format!("echo {}", "x".repeat(MAX_BYTES)),
        format!("{}pwd", "pwd && ".repeat(MAX_COMMANDS)),
        "a=(".repeat(MAX_BYTES / 3),
        "cat <<E ".repeat(MAX_BYTES / 8),
        format!("a=xx; {}", "a=$a$a; ".repeat(60)),
        nested("for a in 1 2 3 4 5 6 7 8; do ", "; done", 12),
    ];
    for (open, close) in
        [("( ", " )"), ("{ ", "; }"), ("echo \"$(", ")\""), ("if true; then ", "; fi"), ("cat <(", ")")]
    {
        assert!(project.worker(&nested(open, close, 5)).is_ok(), "{open}");
        lines.extend([MAX_NESTING + 1, 10_000].map(|depth| nested(open, close, depth)));
    }
    for line in &lines {
        for ruling in [project.worker(line), project.manager(line)] {
            assert!(
                ruling.as_ref().is_err_and(|refusal| refusal.message.contains("limit")),
                "{}: {ruling:?}",
                &line[..40]
            );
        }
    }
    for wrapper in ["env ", "eval "] {
        assert!(
            project
                .manager(&nested(wrapper, "", 200))
                .is_err_and(|refusal| refusal.message.contains("limit"))
        );
    }
}

#[test]
fn a_long_heredoc_is_only_text() {
    let project = Project::new();
    let line = format!("cat > src/new.ts <<'EOF'\n{}EOF", "out << rm(a) > `b`; // é\n".repeat(8000));
    assert_eq!(project.worker(&line), Ok("ok, writes src/new.ts".to_owned()));
}

#[test]
fn unfinished_syntax_is_refused_to_the_worker() {
    let project = Project::new();
    for piece in ["(", "${", "$((", "\"$(", "[[ ", "cat <<E ", "cat <<EOF1 ", "{\u{10ffff}", "a=("] {
        let line = piece.repeat(2000);
        assert!(project.worker(&line).is_err(), "{piece}");
        assert_ne!(project.manager(&line), Ok("routine".to_owned()), "{piece}");
    }
}

#[test]
fn any_line_gets_a_decision_within_the_scope() {
    let pieces = "npm test|cd |web|rm |mv |cp |sed |-i |awk |git |commit |add |find |xargs |bash -c |python -c |open(|src/a.ts|lib/|\
        ../|*|[|]|{|}|,|(|)|$|$(|`|'|\"|\\|\n| | | |;|&&|&|>|<|2>&1|<<EOF|EOF|é|=|~|#|--|-|!|for a in |do |done|if |then |fi";
    let pieces: Vec<&str> = pieces.split('|').chain(["|", "||"]).collect();
    let lines = prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|pieces| pieces.concat());
    let config =
        Config { cases: 2000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() };
    let mut project = Project::new();
    // Then no `git check-ignore` is started for each case.
    project.tree.in_git = false;
    proptest!(config, |(line in lines)| {
        let _ = project.manager(&line);
        let always_passes = cannot_fail(&line);
        if let Ok(found) = for_worker(&line, &project.cwd, &project.packet, &Default::default(), &project.bounds()) {
            prop_assert!(found.writes.iter().all(|path| project.packet.scope.contains(path)));
            prop_assert!(found.proves.is_empty() || (found.runs_packet_command && !always_passes));
        }
    });
}
