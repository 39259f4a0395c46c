//! A teammate's clone of the pair that docs/teams.md sets up.

use crate::lab::*;
use crate::pair::PASS;
use crate::support::MWA;
use crate::support::team::blocks;

scenarios!(
    [opencode, claude_code]:
    a_teammate_works_in_a_package_on_their_own_model,
    an_ordinary_session_needs_no_mwa,
);

fn clone_the_teams_pair(lab: &mut Lab) {
    lab.add_workspace();
    // tests/cli shows that the commit passes it.
    lab.sh("rm .git/hooks/pre-commit");
    lab.sh(&blocks("sh")[0].replace("provider/", "lab/"));
    lab.become_clone();
}

fn a_teammate_works_in_a_package_on_their_own_model(mut lab: Lab) {
    clone_the_teams_pair(&mut lab);
    let own = if lab.harness == Harness::OpenCode { "lab/middle" } else { "sonnet" };
    lab.write(".mwa/mwa.local.toml", format!("[{}]\nworker_model = '{own}'\n", lab.name));
    let (package, port) = (lab.path("packages/url"), "packages/url/port.mjs");
    let manager = lab.manager([
        delegate("TASK: Use the secure port\nAllowed Files: port.mjs\nVerify Command: pnpm test"),
        delegate_to("reviewer", "QUESTION: Is the port right?"),
        shell("git add port.mjs && git commit -m 'Use the secure port'"),
        say("Done"),
    ]);
    let path = lab.path(port);
    let change = |to: &str| write(path.to_str().unwrap(), &format!("export const port = {to};\n"));
    let worker = lab.worker([
        read(path.to_str().unwrap()),
        change("443"),
        shell("pnpm test"),
        shell("(cd ../.. && pnpm -w run lint)"),
        say("STATUS: DONE\nFiles changed: port.mjs\nVerify: pnpm test -> exit 0"),
    ]);
    let reviewer = lab.worker([shell("echo wrong > port.mjs"), say("It is: port.mjs:1")]);

    let mut command = lab.command(MWA, &["run", lab.name, "Go", "--headless", "--unattended"]);
    command.current_dir(&package).env("PWD", &package);
    lab.finish(Running::start(command)).exits(0);

    assert!(worker.first().is_for(own), "the worker ran on {}", worker.first().model);
    manager.was_told(0, &[PASS, "pnpm -w run lint"]);
    assert!(reviewer.first().is_for(lab.strong), "the reviewer ran on {}", reviewer.first().model);
    assert!(!["edit", "write", "Edit", "Write"].iter().any(|tool| reviewer.first().offers(tool)));
    manager.was_told(1, &["mwa verdict: ANSWERED", "port = 443"]);
    assert_eq!(lab.git(&["show", &format!("HEAD:{port}")]), "export const port = 443;");
    assert_eq!(lab.git(&["status", "--short"]), "");
}

fn an_ordinary_session_needs_no_mwa(mut lab: Lab) {
    clone_the_teams_pair(&mut lab);
    let folders = std::env::split_paths(&lab.env["PATH"]).filter(|folder| !folder.join("mwa").exists());
    let path = std::env::join_paths(folders).unwrap();
    lab.set_env("PATH", path);
    lab.write(lab.home.join(".profile"), "");
    let session =
        lab.manager([write("notes.txt", "mine\n"), shell("command -v mwa || cat notes.txt"), say("Done")]);

    lab.run_plain();

    session.was_told(1, &["mine"]);
    assert!(!session.first().system.contains("You are the project manager"));
    assert_eq!(lab.git(&["status", "--short"]), "?? notes.txt");
}
