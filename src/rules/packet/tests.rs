use std::fmt::Write;
use std::fs;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::{Accepted, Packet};
use crate::rules::Ruling;
use crate::rules::bounds::Bounds;
use crate::rules::fields::testing::{any_text, check_table, hostile_values, seeded};
use crate::rules::scope::Scope;
use crate::rules::settings::{Agent, Kind, Settings};
use crate::sys::text::LIMIT;
use crate::sys::worktree::Worktree;

const FILES: &str = "src/cart.ts, src/checkout.ts, tests/cart.test.ts, docs/My Notes.md, docs/User Guide/intro.md, \
    docs/résumé.md, app/[id]/page.tsx, app/(auth)/page.tsx, web/src/main.ts, Makefile, README.md, package.json, .git/config";

struct Project {
    _folder: tempfile::TempDir,
    tree: Worktree,
    installed: Vec<String>,
}

impl Project {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("shop");
        for file in FILES.split(", ").map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        for (link, target) in
            [("link.ts", "src/cart.ts"), ("shortcut", "src"), ("away", ".."), ("sneaky", ".git/config")]
        {
            std::os::unix::fs::symlink(target, root.join(link)).unwrap();
        }
        Self {
            tree: Worktree::around(&root),
            _folder: folder,
            installed: vec![".claude/agents/worker.md".to_owned()],
        }
    }

    fn bounds(&self) -> Bounds {
        Bounds {
            installed: self.installed.to_vec(),
            harness_settings: Scope::new([".claude/settings.json".into(), ".codex/".into()]),
            protected: Scope::new([".github/workflows".into(), "**/*.pem".into()]),
            ..Bounds::of(self.tree.clone(), crate::cli::grammar)
        }
    }

    fn read(&self, text: &str, cwd: &str) -> Ruling<Accepted> {
        Packet::read(
            &text.replace("$ROOT", self.tree.root.to_str().unwrap()),
            &self.tree.root.join(cwd),
            &self.bounds(),
        )
    }

    fn describe(&self, ruling: Ruling<Accepted>) -> String {
        let Accepted { packet, notes } = match ruling {
            Ok(accepted) => accepted,
            Err(refusal) => {
                return format!("refused: {refusal}").replace(self.tree.root.to_str().unwrap(), "$ROOT");
            }
        };
        let rows = [
            (if packet.question { "question" } else { "task" }, vec![packet.task]),
            ("folder", vec![packet.folder]),
            ("files", vec![packet.scope.entries().join(" | ")]),
            ("verify", packet.verify),
            ("review", packet.review.into_iter().collect()),
            ("tests", vec![packet.test_changes.entries().join(" | ")]),
            ("why", packet.test_changes_why.into_iter().collect()),
            ("command", packet.commands),
            ("feature", packet.feature.iter().map(usize::to_string).collect()),
            ("replan", packet.replan.into_iter().collect()),
            ("note", notes),
        ];
        let mut text = String::new();
        for (name, values) in rows {
            for value in values.iter().filter(|value| !value.is_empty()) {
                writeln!(text, "{name}: {value}").unwrap();
            }
        }
        text
    }
}

#[test]
fn packets_are_read_as_models_write_them() {
    let project = Project::new();
    assert!(
        check_table(include_str!("cases/packets.txt"), |text| project.describe(project.read(text, ""))) >= 40
    );
}

#[test]
fn follow_ups_replace_only_their_own_fields() {
    let project = Project::new();
    let first = "TASK: Fix it\nAllowed Files: src/cart.ts\nVerify Command: npm test\nAllowed Commands: npm ci\nFeature: 2\nREPLAN: smaller";
    let packet = project.read(first, "").unwrap().packet;
    let amend = |text: &str| project.describe(packet.amend(text, &project.tree.root, &project.bounds()));
    assert!(check_table(include_str!("cases/follow-ups.txt"), amend) >= 5);

    let unchanged = [
        "The test still fails; verify again.",
        "Verify again",
        "Verify: that an empty cart gives 422",
        "Fix these:\n- Verify: the total is 0\n- Feature: stays off",
        "mwa verdict: FAIL\nFiles changed: src/other.ts\nVerify: npm test -- x -> exit 1",
        "You said:\n```\nSTATUS: DONE\nFiles changed: a.ts\nVerify: npm run lint\n```\nbut it fails.",
        "Verify Command: `npm run other` -> exit 1",
        "Allowed Files: same as before\nVerify Command: unchanged\nAllowed Commands: same",
        "Allowed Files: unchanged.",
        "The config has:\n```yaml\nverify: true\n```",
        "",
    ];
    for message in unchanged {
        let amended = packet.amend(message, &project.tree.root, &project.bounds());
        assert_eq!(
            amended.map(|accepted| accepted.packet),
            Ok(Packet { replan: None, ..packet.clone() }),
            "{message}"
        );
    }
}

#[test]
fn paths_start_at_the_working_folder_unless_they_exist_only_from_the_root() {
    let project = Project::new();
    let table = [
        ("src/main.ts", "web", "web/src/main.ts"),
        ("new.ts", "web", "web/new.ts"),
        ("web/src/main.ts, new.ts", "", "new.ts, web/src/main.ts"),
        ("web/src/new.ts", "", "web/src/new.ts"),
        ("src/main.ts, README.md", "web", "README.md, web/src/main.ts"),
        ("../README.md, $ROOT/Makefile", "web", "Makefile, README.md"),
    ];
    for (files, folder, scope) in table {
        let packet = project.read(&format!("Allowed Files: {files}\nVerify: make"), "web").unwrap().packet;
        assert_eq!((packet.folder.as_str(), packet.scope.to_string().as_str()), (folder, scope), "{files}");
    }
}

#[test]
fn refusals_name_the_field_and_show_the_fix() {
    let project = Project::new();
    let refusal = |text: String| project.describe(project.read(&text, ""));
    let name_files =
        "Name the files or folders that the worker may change, as in `Allowed Files: src/cart.ts, tests/`.";
    let give_command =
        "Give a command that fails while the task is not done, as in `Verify Command: npm test -- cart`.";
    let files = [
        (
            "<files>¦<list of files>¦TBD¦...¦as needed¦[files]¦src/<name>.ts¦path/to/file.ts",
            "holds the placeholder `@`.",
            name_files,
        ),
        ("none¦N/A¦all files¦any files you need", "`@` names no file.", name_files),
        ("", "is empty.", name_files),
        (".¦./¦*¦**¦**/*¦./**¦*/¦$ROOT¦$ROOT/¦src/..", "entry `@` is the whole project.", name_files),
        (
            "../x.ts¦/srv/x.ts¦~/x.ts¦away/x.ts¦away/¦src/../../*.ts",
            "entry `@` is outside the project.",
            "Name only paths inside $ROOT.",
        ),
        (".git/config¦.GIT/¦sneaky", "entry `@` belongs to git, and no packet can allow it.", "Take it out."),
        (".mwa/*.md", "entry `@` belongs to mwa, and no packet can allow it.", "Take it out."),
        (
            ".claude/agents/worker.md",
            "entry `@` was installed by mwa, and no packet can allow it.",
            "Take it out.",
        ),
        (
            ".claude/settings.json¦web/.Claude/settings.json¦.codex/config.toml¦.codex/",
            "entry `@` holds a harness's own settings, and no packet can allow it.",
            "Take it out.",
        ),
        (
            ".github/workflows/ci.yml¦.github/workflows/¦.github/workflows/*.yml¦a/b.pem",
            "entry `@` is protected in mwa.toml, and no packet can allow it.",
            "Take it out.",
        ),
        ("!src/cart.ts", "cannot leave out `@`.", name_files),
    ];
    for (values, fault, fix) in files {
        for value in values.split('¦') {
            let expected = format!("refused: Allowed Files {} {fix}", fault.replace('@', value));
            assert_eq!(refusal(format!("Allowed Files: {value}\nVerify Command: make")), expected);
        }
    }
    let commands = [
        ("<command>¦TBD¦...¦npm test -- <test name>", "holds the placeholder `@`."),
        ("none¦N/A¦Run the tests¦make sure it works", "`@` is not a command."),
        ("", "is empty."),
        (
            "true¦echo ok¦cat README.md¦head -5 README.md¦sed -n 1,5p README.md¦git show HEAD:README.md",
            "`@` cannot fail, so it proves nothing.",
        ),
    ];
    for (values, fault) in commands {
        for value in values.split('¦') {
            let offers_review = fault.starts_with('`');
            let review = if offers_review {
                " If no command can check the work, write `Verify Command: review (<why>)`."
            } else {
                ""
            };
            let expected =
                format!("refused: Verify Command {} {give_command}{review}", fault.replace('@', value));
            assert_eq!(refusal(format!("Verify Command: {value}\nAllowed Files: src/")), expected);
        }
    }
    for value in ["0", "-1", "login", "3, 4", "3 and 4", "2.5", "3rd", "99999999999999999999999"] {
        let expected =
            format!("refused: Feature `{value}` is not a feature's number. {}", super::FEATURE_FIX);
        assert_eq!(refusal(format!("Allowed Files: src/\nVerify: make\nFeature: {value}")), expected);
    }
}

#[test]
fn hostile_text_is_read_or_refused_by_a_limit() {
    let project = Project::new();
    let refusal = |files: String| {
        project.read(&format!("Verify: make\nAllowed Files: {files}"), "").err().unwrap().message
    };
    assert!(refusal("a".repeat(LIMIT)).contains("limit of 1 MiB"));
    assert!(refusal("a.ts, ".repeat(100_000)).contains("limit of 64 KiB"));
    assert!(refusal("a.ts, ".repeat(501)).contains("limit of 500 entries"));
    assert!(refusal(format!("src/{}", "{a,b}".repeat(100))).contains("limit of 500 entries"));
    assert!(refusal(format!("src/{}", "a".repeat(2000))).contains("limit of 1024 bytes"));
    for value in hostile_values(LIMIT / 8) {
        let accepted = project.read(&format!("Allowed Files: src/\nVERIFY: make\nCONTEXT: {value}"), "");
        assert!(accepted.map_or_else(
            |refusal| refusal.message.contains("limit of"),
            |accepted| accepted.packet.verify == ["make"]
        ));
    }
    for value in hostile_values(30_000) {
        if let Err(refusal) =
            project.read(&format!("Allowed Commands: {value}\nAllowed Files: {value}\nVERIFY: make"), "")
        {
            assert!(refusal.message.len() < 400, "{refusal}");
        }
    }
}

#[test]
fn any_text_is_refused_in_one_line_or_stays_in_bounds() {
    let project = Project::new();
    let outcome = TestRunner::new(seeded()).run(&(any_text(), any_text()), |(files, verify)| {
        match project.read(&format!("Verify Command: make {verify}\nAllowed Files: {files}"), "web") {
            Err(refusal) => prop_assert_eq!(refusal.message.lines().count(), 1),
            Ok(Accepted { packet, .. }) => {
                prop_assert!(!packet.verify.is_empty() && !packet.scope.entries().is_empty());
                for entry in packet.scope.entries() {
                    prop_assert!(!entry.starts_with('/') && !entry.split('/').any(|part| part == ".."));
                    prop_assert_eq!(project.bounds().protection(entry), None);
                }
                let _ = packet.amend(&verify, &project.tree.root, &project.bounds());
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn a_name_that_a_tool_fills_in_is_refused_with_its_pattern() {
    let project = Project::new();
    let read =
        |name: &str| project.describe(project.read(&format!("Allowed Files: db/{name}\nVerify: make"), ""));
    for blank in ["XXXX", "00XX", "NNNN", "<timestamp>", "{timestamp}", "YYYYMMDDHHMMSS", "TIMESTAMP", "????"]
    {
        assert!(read(&format!("{blank}_add_price.py")).ends_with("`db/*_add_price.py`."), "{blank}");
    }
    assert!(read("<timestamp>_init/migration.sql").ends_with("`db/*_init/migration.sql`."));
    for name in ["0002_add_price.py", "nn.py", "icon-2x.png", "[id].tsx", "timestamp_utils.py", "a.cxx"] {
        assert!(read(name).starts_with("files: db/"), "{name}");
    }
}

#[test]
fn a_follow_up_to_a_question_stays_one() {
    let project = Project::new();
    let question = project.read("QUESTION: Where is the total?", "").unwrap().packet;
    let amend = |text: &str| question.amend(text, &project.tree.root, &project.bounds()).unwrap().packet;
    assert_eq!(amend("And who calls it?\nVerify Command: make"), question);
    assert_eq!(amend("Question: Who calls it?").task, "Who calls it?");
    assert!(!amend("Allowed Files: src/\nVerify Command: make").question);
}

#[test]
fn a_correction_has_a_packets_checks() {
    let project = Project::new();
    let packet = project.read("Allowed Files: src/cart.ts\nVerify: make", "").unwrap().packet;
    let correct = |lists: [&str; 3]| {
        let [allow, verify, tests] =
            lists.map(|list| list.split_terminator('¦').map(String::from).collect::<Vec<_>>());
        project.describe(packet.corrected(
            &allow,
            &verify,
            &tests,
            &project.tree.root.join("web"),
            &project.bounds(),
        ))
    };
    assert_eq!(
        correct(["src/main.ts¦../tests", "make a¦make b", "../tests/cart.test.ts"]),
        "files: src/cart.ts | tests/ | web/src/main.ts\nverify: make a\nverify: make b\ntests: tests/cart.test.ts\n"
    );
    assert_eq!(correct(["", "review (prose)", ""]), "files: src/cart.ts\nreview: prose\n");
    for (lists, fault) in [
        (["..", "", ""], "whole project"),
        (["../.mwa/x", "", ""], "belongs to mwa"),
        (["", "true", ""], "cannot fail"),
        (["", "make | tail", ""], "set -o pipefail; make | tail"),
        (["", "mwa round accept 1", ""], "no packet can allow it"),
        (["", "", "../tests/cart.test.ts"], "--allow"),
    ] {
        assert!(correct(lists).contains(fault), "{}", correct(lists));
    }
}

#[test]
fn checks_join_once_and_run_from_the_root() {
    let (project, settings) =
        (Project::new(), Settings { checks: vec!["ruff check .".into()], ..Default::default() });
    let bounds = project.bounds();
    let under = |read: Ruling<Accepted>| read.unwrap().under(&settings, None, &bounds).unwrap().packet;
    let first = under(project.read("Allowed Files: src/main.ts\nVerify: make", "web"));
    assert_eq!(first.verify, ["make", "(cd .. && ruff check .)"]);
    assert_eq!(under(first.amend("Again.", &bounds.tree.root, &bounds)), first);
    let moved = first.amend("Allowed Files: README.md\nVerify Command: make a", &bounds.tree.root, &bounds);
    assert_eq!(under(moved).verify, ["make a", "ruff check ."]);
    assert_eq!(under(project.read("Allowed Files: src/\nVerify: ruff check .", "")).verify, ["ruff check ."]);
    assert!(under(project.read("QUESTION: Why?", "")).verify.is_empty());
}

#[test]
fn a_role_bounds_its_packets() {
    let project = Project::new();
    let mut role: Agent = serde_json::from_value(serde_json::json!({"kind": Kind::Worker})).unwrap();
    role.allowed_files = vec!["docs".into(), "**/*.md".into(), "src/*.ts".into()];
    let takes = |role: &Agent, text: &str| {
        project.read(text, "").unwrap().under(&Settings::default(), Some(role), &project.bounds()).is_ok()
    };
    let packet = |files: &str| format!("Allowed Files: {files}\nVerify: make");
    for files in ["docs/", "docs/*.png, README.md", "web/**/*.md", "src/c*.ts"] {
        assert!(takes(&role, &packet(files)), "{files}");
    }
    for files in ["src/", "README.md, Makefile", "src/**/*.ts", "src/*"] {
        assert!(!takes(&role, &packet(files)), "{files}");
    }
    role.read_only = true;
    assert!(!takes(&role, &packet("docs/")) && takes(&role, "QUESTION: Why?"));
}

#[test]
fn scripts_are_the_files_that_a_command_runs() {
    let project = Project::new();
    let scripts =
        |line: &str| Packet { verify: vec![line.into()], ..Packet::default() }.scripts(&project.tree.root);
    assert_eq!(scripts("cd web && timeout 5 sh -e check.sh README.md && ../run"), ["run", "web/check.sh"]);
    assert_eq!(scripts("npx vitest run tests/cart.test.ts:3"), ["tests/cart.test.ts"]);
    assert!(scripts("grep -q a src/cart.ts && eslint src/cart.ts && node -e 'a'").is_empty());
}

#[test]
fn recipes_and_scripts_lead_to_checks_and_not_to_the_code() {
    let project = Project::new();
    let root = &project.tree.root;
    for (path, text) in [
        ("Makefile", "CC := cc\ntest: build\n\t@npm test\nbuild:\n\tsh build.sh\n"),
        (
            "package.json",
            r#"{"scripts": {"test": "node bundle.js && sh all.sh", "unit": "vitest run", "build": "node bundle.js"}}"#,
        ),
        ("all.sh", "set -e\n. ./lib.sh\nsh smoke.sh\nsh inner.sh\necho ok\n"),
        ("inner.sh", "sh app.sh | grep x\nsh all.sh\nsh app.sh\n"),
    ] {
        std::fs::write(root.join(path), text).unwrap();
    }
    let reach = |line: &str| Packet { verify: vec![line.into()], ..Packet::default() }.reach(root);
    assert_eq!(reach("make").scripts, ["all.sh", "inner.sh", "smoke.sh"]);
    assert!(reach("npm run build").scripts.is_empty());
    assert_eq!(reach("make test").recipes.len(), 2);
    assert!(reach("npm run unit").runs("tests/other.test.ts"));
    assert!(!reach("npm run unit -- tests/cart.test.ts").runs("tests/other.test.ts"));
    assert!(reach("python -m pytest tests").runs("tests/test_a.py"));
    assert!(!reach("grep -q a README.md").runs("tests/test_a.py"));
}
