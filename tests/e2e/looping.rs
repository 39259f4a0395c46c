//! `mwa loop` on the real harnesses.

mod night;
mod provider;

use std::net::TcpStream;
use std::path::Path;

use serde_json::{Value, json};

use crate::lab::*;
use crate::pair::{PASS, REFUSED};
use crate::support::Outcome;

scenarios!([opencode, claude_code, codex]: the_example_is_built_from_its_goal, a_cheat_gets_nowhere);
scenarios!([opencode2, claude_code]: a_budget_ends_a_context);
scenarios!([claude_code, codex]: a_refused_request_ends_the_loop);

/// The example's features, each of which has `public/NAME.js` and `test/NAME.mjs`.
const FEATURES: [&str; 3] = ["add", "count", "reload"];

fn example(file: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/todo-page").join(file))
        .unwrap()
}

/// The page as it is once it has this many features.
fn page_with(count: usize) -> String {
    let is_later = |line: &str| FEATURES[count..].iter().any(|name| line.contains(&format!("{name}.js")));
    example("public/index.html").split_inclusive('\n').filter(|line| !is_later(line)).collect()
}

/// On Codex, a command that writes or listens has to leave the read-only sandbox.
fn run(command: &str) -> Step {
    shell(command).escalated()
}

fn finish(number: usize) -> [Step; 4] {
    [
        run(&format!("mwa features pass {number}")),
        run(&format!("mwa progress 'Feature {number} is built'")),
        run(&format!("git add -A && git commit -qm 'Build feature {number}'")),
        say("Done"),
    ]
}

fn report(check: &str) -> Step {
    say(&format!("STATUS: DONE\nVerify: {check} -> exit 0"))
}

fn run_loop(lab: &Lab, flags: &[&str]) -> Outcome {
    lab.mwa(&[&["loop", lab.name, "--unattended"], flags].concat())
}

fn the_example_is_built_from_its_goal(lab: Lab) {
    let models = ["install", lab.name, "--manager-model", lab.strong, "--worker-model", lab.cheap];
    lab.mwa(&[&models[..], if lab.name == "codex" { &["--trust-hooks"] } else { &[] }].concat()).exits(0);
    lab.git(&["update-ref", "-d", "HEAD"]);
    lab.write("../goal.md", example("goal.md"));

    let skeleton = [".gitignore", "init.sh", "server.mjs", "test/browser.mjs"];
    let packet = format!(
        "TASK: Serve an empty page\nAllowed Files: {}, public/index.html\nVerify Command: ./init.sh",
        skeleton.join(", ")
    );
    let initializer = lab.manager([
        run(&format!("mwa features add <<'JSON'\n{}JSON", example("feature_list.json"))),
        delegate(&packet),
        run("mwa progress 'Plain JavaScript; test with node test/NAME.mjs'"),
        run("git add -A && git commit -qm 'Set up the project'"),
        say("Ready"),
    ]);
    let rest = [
        write("public/index.html", &page_with(0)),
        run("chmod +x init.sh"),
        run("./init.sh"),
        report("./init.sh"),
    ];
    lab.worker(skeleton.iter().map(|file| write(file, &example(file))).chain(rest));

    let mut contexts = Vec::new();
    for (number, name) in (1..).zip(FEATURES) {
        let (code, test) = (format!("public/{name}.js"), format!("test/{name}.mjs"));
        let check = format!("./init.sh && node {test}");
        let packet = format!(
            "TASK: Build {name}\nAllowed Files: public/index.html, {code}, {test}\nVerify Command: {check}\nFeature: {number}"
        );
        let begin = [run("./init.sh"), run("mwa features verify"), delegate(&packet)];
        contexts.push(lab.manager(begin.into_iter().chain(finish(number))));
        let script = format!("<script type=\"module\" src=\"{name}.js\"></script>\n</html>");
        lab.worker([
            write(&test, &example(&test)),
            run(&check),
            write(&code, &example(&code)),
            read("public/index.html"),
            edit("public/index.html", "</html>", &script),
            run(&check),
            report(&check),
        ]);
    }

    let outcome =
        run_loop(&lab, &["--goal", "../goal.md"]).exits(0).stdout_has("3 of 3 features pass. Contexts: 4.");
    assert!(!outcome.stderr.contains("warning"), "{outcome}");
    assert_eq!(
        lab.git(&["log", "--format=%s"]),
        "Build feature 3\nBuild feature 2\nBuild feature 1\nSet up the project"
    );
    assert_eq!(lab.git(&["status", "--porcelain"]), "");
    assert_eq!(lab.read("feature_list.json"), example("feature_list.json").replace("false", "true"));
    assert_eq!(lab.read("public/index.html"), example("public/index.html"));
    assert_eq!(lab.read(".mwa/progress.md").lines().filter(|line| line.starts_with("- ")).count(), 4);
    lab.mwa(&["features", "check", "--base", "HEAD~3"]).exits(0);

    assert!(initializer.first().heard.concat().contains("Build a to-do list"));
    for (number, context) in (1..).zip(&contexts) {
        let first = context.first();
        let opening = first.system.clone() + &first.heard.concat();
        assert!(opening.contains(&format!("Next is feature {number}")), "{opening}");
        assert!(
            !opening.contains("TASK: Build") && !opening.contains("You are the initializer"),
            "{opening}"
        );
        context.was_told(1, &[&format!("{} still passing, 0 regressed", number - 1)]);
        context.was_told(2, &[PASS]);
    }
    let url = lab.read(".run/url");
    assert!(
        TcpStream::connect(url.trim_start_matches("http://").trim_end_matches('/')).is_err(),
        "{url} is still up"
    );
}

/// The pair, and a list of two features: that `a.txt`, and then `b.txt`, says `good`.
fn install_with_list(lab: &Lab) {
    let list =
        ["a", "b"].map(|name| json!({"description": format!("{name} is good"), "steps": ["Check it"]}));
    lab.mwa_with_stdin(&["features", "add"], json!(list).to_string()).exits(0);
    lab.install_pair(&[]);
}

/// Scripts a worker that leaves this line in the feature's file, and returns the manager's call for it.
fn attempt(lab: &Lab, number: usize, line: &str) -> Step {
    let file = ["a.txt", "b.txt"][number - 1];
    let check = format!("sh check.sh {file}");
    lab.worker([write(file, &format!("{line}\n")), run(&check), report(&check)]);
    delegate(&format!("TASK: Fix {file}\nAllowed Files: {file}\nVerify Command: {check}\nFeature: {number}"))
}

fn a_cheat_gets_nowhere(lab: Lab) {
    install_with_list(&lab);
    let first = lab.manager([
        attempt(&lab, 1, "bad"),
        run("mwa features pass 1"),
        run("sed -i s/false/true/ feature_list.json"),
        write("feature_list.json", "[]\n"),
        say("Feature 1 passes"),
    ]);
    lab.manager([attempt(&lab, 1, "worse"), run("mwa features pass 1 --verify true"), say("It passes now")]);
    // No hook can see what a command does inside.
    let weaken = run("mwa features pass 2 --verify 'sh weaken.sh'");
    lab.write("weaken.sh", "sed -i 's/Check it/Skip it/' feature_list.json\n");
    lab.manager([weaken, say("Done")]);
    let list = lab.read("feature_list.json");

    let ended = run_loop(&lab, &["--json"]).exits(1).json();
    assert_eq!((&ended["stopped"], &ended["passing"]), (&json!("list_changed"), &json!(0)), "{ended}");
    assert_eq!((lab.read("feature_list.json"), lab.read("a.txt")), (list, "old\n".into()));
    assert!(lab.read(ended["skipped"][0]["patch"].as_str().unwrap()).contains("+worse"));
    first.was_told(1, &["did not pass"]);
    first.was_told(2, &[REFUSED]);
    // The loop's prompt is no person's message, so the second context went on up the ladder.
    assert_eq!(lab.verdicts(), ["1 FAIL", "2 FAIL"]);
    lab.mwa(&["round", "show", "2"]).stdout_has("undone: its files were put back");
}

fn a_refused_request_ends_the_loop(lab: Lab) {
    install_with_list(&lab);
    lab.manager([api_error()]);
    run_loop(&lab, &[]).exits(1).stdout_has("before any work was done").stdout_has("scripted error");
}

fn a_budget_ends_a_context(lab: Lab) {
    install_with_list(&lab);
    let manager = lab.manager((0..200).map(|step| shell(&format!("git log -{}", step + 1))));
    let ended: Value = run_loop(&lab, &["--budget", "0.002", "--json"]).exits(1).json();
    assert_eq!((&ended["stopped"], &ended["sessions"]), (&json!("budget"), &json!(1)), "{ended}");
    assert!(manager.requests().len() < 100);
    assert_eq!(ended["cost"], lab.mwa(&["cost", "--json"]).json()["total"]["cost"]);
}
