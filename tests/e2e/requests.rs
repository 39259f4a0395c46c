//! How many requests a task takes a manager that does only what its prompt and the verdict tell it.

use crate::lab::*;
use crate::pair::*;

scenarios!([opencode, claude_code, codex]: a_task_takes_few_requests);
scenarios!([claude_code]: the_session_in_the_readme);

const TEST: &str = "[ \"$(cat a.txt)\" = old ] || exit 1\n";
const QUESTION: &str = "QUESTION: Where is the limit set?";

/// A kind of task, and the most requests that it may take.
pub const TASKS: [(&str, usize); 5] = [
    ("passes at once", 3),
    ("needs one more file", 5),
    ("fails once, then passes", 4),
    ("changes what a test expects", 4),
    ("a question", 2),
];

fn last_told(request: &Request, start: &str) -> String {
    let heard = request.heard.join("\n");
    heard
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(start))
        .unwrap_or_else(|| panic!("no `{start}` line in:\n{heard}"))
        .to_owned()
}

/// Claude Code runs a worker in the background unless `mwa run` has started it, and that costs a request.
fn run(lab: &Lab) {
    match lab.harness {
        Harness::ClaudeCode => lab.mwa(&["run", lab.name, "Go", "--headless", "--unattended"]).exits(0),
        _ => lab.run_manager(),
    };
}

fn commit() -> Step {
    computed(|request| shell(&format!("{} && git commit -m Done", last_told(request, "stage: "))).escalated())
}

fn amend(path: &'static str) -> Step {
    computed(move |request| {
        let next = last_told(request, "next: ");
        let line = next
            .split('`')
            .find(|part| part.starts_with("mwa round amend"))
            .expect("the verdict offers no amendment");
        shell(&line.replace("PATH", path).replace("TEXT", "'the task needs it'")).escalated()
    })
}

/// Plays one of [`TASKS`]. Gives the manager's requests, less the two that Codex needs to hand over a packet and wait.
pub fn requests_of(lab: &Lab, task: usize) -> usize {
    lab.write("a.txt", "old\n");
    lab.write("tests/test_a.sh", TEST);
    lab.write("module.py", (1..=2000).map(|line| format!("value_{line} = {line}\n")).collect::<String>());
    lab.commit("Start again");
    let (before, test) = (lab.rounds().len(), "sh tests/test_a.sh");
    let (steps, work, verdicts): (Vec<Step>, Vec<Step>, &[&str]) = match task {
        0 => (vec![delegate(PACKET), commit()], attempt("good").into(), &["1 PASS"]),
        1 => (
            vec![delegate(PACKET), amend("c.txt"), resume("You may add c.txt now."), commit()],
            [vec![say("STATUS: BLOCKED, I need c.txt"), write("c.txt", "new\n")], attempt("good").into()]
                .concat(),
            &["1 BLOCKED", "1 PASS"],
        ),
        2 => (
            vec![delegate(PACKET), resume("It must say good."), commit()],
            [attempt("bad"), attempt("good")].concat(),
            &["1 FAIL", "2 PASS"],
        ),
        3 => (
            vec![
                delegate(&format!("TASK: Say good\nAllowed Files: a.txt, tests/\nVerify Command: {test}")),
                amend("tests/test_a.sh"),
                commit(),
            ],
            vec![
                write("a.txt", "good\n"),
                write("tests/test_a.sh", &TEST.replace("old", "good")),
                shell(test),
                shell("mwa round prove").escalated(),
                say("STATUS: DONE\nFiles changed: a.txt, tests/test_a.sh"),
            ],
            &["1 PASS"],
        ),
        _ => (
            vec![delegate(QUESTION)],
            vec![read("module.py"), say("At module.py:1500-1502.")],
            &["1 ANSWERED"],
        ),
    };
    let manager = lab.manager(steps.into_iter().chain([say("Done")]));
    lab.worker(work);

    run(lab);

    assert_eq!(lab.verdicts()[before..], *verdicts);
    assert_eq!(lab.git(&["status", "--short"]), "");
    if task == 4 {
        let answer = manager.after(0);
        assert!(
            answer.contains("1501| value_1501 = 1501") && answer.len() < lab.read("module.py").len() / 10,
            "{answer}"
        );
    }
    manager.requests().len() - if lab.name == "codex" { 2 * verdicts.len() } else { 0 }
}

fn a_task_takes_few_requests(lab: Lab) {
    lab.install_pair(&[]);
    for (task, (name, most)) in TASKS.into_iter().enumerate() {
        let requests = requests_of(&lab, task);
        assert!(requests <= most, "{name}: {requests} requests");
    }
}

/// The README's session, in which each line starts with who says it.
fn the_session_in_the_readme(lab: Lab) {
    let readme = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/README.md")).unwrap();
    let session = readme.split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    let mut turns = Vec::<String>::new();
    for (speaker, words) in session.lines().map(|line| line.split_at(9)) {
        match turns.last_mut().filter(|_| speaker.trim().is_empty()) {
            Some(turn) => *turn += &format!("\n{words}"),
            None => turns.push(words.to_owned()),
        }
    }
    let [_, packet, report, verdict, commit, answer] = &turns[..] else { panic!("{turns:?}") };
    lab.sh(&format!("cp '{}'/examples/round/*.sh .", env!("CARGO_MANIFEST_DIR")));
    lab.install_pair(&[]);
    let manager = lab.manager([delegate(packet), shell(commit.trim_start_matches("$ ")), say(answer)]);
    lab.worker([
        read("price.sh"),
        write("price.sh", &lab.read("price.sh").replace("%d.%d", "%d.%02d")),
        shell("sh test.sh"),
        say(report),
    ]);

    run(&lab);

    let told = manager.after(0);
    assert!(verdict.lines().all(|line| told.contains(line.trim_end_matches('…'))), "{told}");
    assert_eq!((lab.git(&["status", "--short"]), manager.requests().len()), (String::new(), 3));
}
