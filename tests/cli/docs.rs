//! Runs the `console` blocks of the docs, and compares what they print.
//!
//! A line that starts with `$ ` is a command, with its here-document if it ends in `<<'WORD'`. The lines up
//! to the next command are its stdout and stderr, where `[..]` stands for any text and `...` for any lines.
//! A page is one shell session, so `cd` and `$?` work.

use std::path::Path;

use snapbox::assert_data_eq;

use crate::support::{Sandbox, run};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn readme() {
    check("README.md", &copy_of("examples/round"));
}

#[test]
fn rounds() {
    check("docs/rounds.md", &copy_of("examples/round"));
}

#[test]
fn status() {
    check("docs/status.md", &copy_of("examples/round"));
}

#[test]
fn round_example() {
    check("examples/round/README.md", &copy_of("examples/round"));
}

#[test]
fn the_guards_table_names_scenarios_that_exist() {
    let page = std::fs::read_to_string(Path::new(REPOSITORY).join("docs/guard.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Rule"))
        .skip(2)
        .take_while(|line| !line.is_empty());
    let names: Vec<&str> = rows.flat_map(|row| row.rsplit('|').nth(1).unwrap().split(',')).collect();
    let files = std::fs::read_dir(Path::new(REPOSITORY).join("tests/e2e")).unwrap();
    let code: String = files.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok()).collect();
    assert!(names.len() > 10);
    for name in names {
        assert!(
            code.contains(&format!("fn {}(", name.trim_matches([' ', '`']))),
            "no scenario is named {name}"
        );
    }
}

/// A project in which the files of this folder are committed.
fn copy_of(folder: &str) -> Sandbox {
    let project = Sandbox::new();
    run(&mut project.command("cp", &["-R", &format!("{REPOSITORY}/{folder}/."), "."])).exits(0);
    project.commit("Add the example");
    project
}

/// Runs a page in any sandbox, which gives it its starting files.
fn check(page: &str, project: &Sandbox) {
    let steps = steps(&std::fs::read_to_string(Path::new(REPOSITORY).join(page)).unwrap());
    assert!(!steps.is_empty(), "{page} has no console block");
    // A NUL byte ends each command's output, and its exit code is handed on.
    let script: String =
        steps.iter().map(|step| format!("{}code=$?; printf '\\0'; (exit $code)\n", step.command)).collect();
    let session = run(&mut project.command("bash", &["-c", &format!("exec 2>&1\n{script}")]));
    assert_eq!(session.stdout.matches('\0').count(), steps.len(), "{page} ended early\n{session}");
    for (step, output) in steps.iter().zip(session.stdout.split('\0')) {
        println!("{page}: $ {}", step.command);
        assert_data_eq!(output, &step.output);
    }
}

struct Step {
    command: String,
    output: String,
}

fn steps(page: &str) -> Vec<Step> {
    let (mut steps, mut lines) = (Vec::<Step>::new(), page.lines());
    while lines.any(|line| line == "```console") {
        let mut block = lines.by_ref().take_while(|line| *line != "```");
        while let Some(line) = block.next() {
            let Some(first) = line.strip_prefix("$ ") else {
                steps.last_mut().expect("a console block starts with `$ `").output += &format!("{line}\n");
                continue;
            };
            let mut command = vec![first];
            if let Some(end) = first.split_once("<<'").and_then(|(_, word)| word.strip_suffix('\'')) {
                command.extend(block.by_ref().take_while(|line| *line != end).chain([end]));
            }
            steps.push(Step { command: command.join("\n") + "\n", output: String::new() });
        }
    }
    steps
}
