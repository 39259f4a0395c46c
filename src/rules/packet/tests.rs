use std::fmt::Write;
use std::fs;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::{Accepted, Packet};
use crate::rules::Ruling;
use crate::rules::bounds::Bounds;
use crate::rules::fields::testing::{any_text, check_table, hostile_values, seeded};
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
        Bounds { installed: self.installed.to_vec(), ..Bounds::of(self.tree.clone(), crate::cli::grammar) }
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
            ("task", vec![packet.task]),
            ("folder", vec![packet.folder]),
            ("files", vec![packet.scope.entries().join(" | ")]),
            ("verify", packet.verify),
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
        ("true¦echo ok", "`@` cannot fail, so it proves nothing."),
    ];
    for (values, fault) in commands {
        for value in values.split('¦') {
            let expected = format!("refused: Verify Command {} {give_command}", fault.replace('@', value));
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
