//! What the agent files give by themselves, with no guard.

use crate::lab::*;
use crate::pair::*;

scenarios!([opencode, claude_code]: the_agent_files_restrict_the_pair);

fn the_agent_files_restrict_the_pair(lab: Lab) {
    lab.install_pair(&["--no-guard"]);
    let (other, subagent_tool, edit_tools) = match lab.harness {
        Harness::OpenCode if lab.is_opencode2 => ("general", "subagent", ["edit", "write", "patch"]),
        Harness::OpenCode => ("general", "task", ["edit", "write", "apply_patch"]),
        _ => ("general-purpose", "Agent", ["Edit", "Write", "NotebookEdit"]),
    };
    let manager = lab.manager([delegate_to(other, "Edit b.txt"), delegate(PACKET), say("Done")]);
    let stranger = lab.worker_for("Edit b.txt", []);
    let worker = lab.worker(attempt("good"));

    lab.run_manager();

    assert!(stranger.requests().is_empty());
    assert!(manager.first().is_for(lab.strong) && manager.first().system.contains("You alone commit"));
    assert!(manager.first().offers(subagent_tool));
    assert!(!edit_tools.iter().any(|tool| manager.first().offers(tool)));
    assert!(
        worker.requests().iter().all(|request| request.is_for(lab.cheap) && !request.offers(subagent_tool))
    );
    assert!(worker.first().system.contains("Change only the packet's Allowed Files"));
    assert!(!worker.heard().contains("You alone commit"));
    manager.was_told(1, &["STATUS: DONE"]);
    assert_eq!(lab.read("a.txt"), "good\n");
    assert!(!manager.after(1).contains("mwa verdict") && !lab.exists(".mwa"));
}
