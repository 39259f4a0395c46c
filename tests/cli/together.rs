//! Seeded random sequences in which a person and a guarded worker share one tree.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::hook::Session;
use crate::repositories::kinds;

const FILES: [&str; 3] = ["a.txt", "far/x", "far/new"];
/// It keeps what the files held when it last passed.
const CHECK: &str = "! grep -rq bad a.txt far || exit 1\nfor f in a.txt far/x far/new; do cat $f > ../passed-$(basename $f) || true; done";

#[derive(Clone, Copy, Debug)]
enum Step {
    PersonEdits(usize),
    PersonCommits,
    WorkerEdits { file: usize, is_bad: bool },
    WorkerChecks,
    WorkerReports,
    Undo,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => (0..FILES.len()).prop_map(Step::PersonEdits),
        1 => Just(Step::PersonCommits),
        4 => (0..FILES.len(), prop::bool::weighted(0.15)).prop_map(|(file, is_bad)| Step::WorkerEdits { file, is_bad }),
        3 => Just(Step::WorkerChecks),
        2 => Just(Step::WorkerReports),
        2 => Just(Step::Undo),
    ]
}

fn play(kind: &str, steps: &[Step]) {
    let session = Session::new();
    let project = &session.0;
    project.sh(kind);
    project.write("../check.sh", CHECK);
    let read = |file: &str| std::fs::read_to_string(project.path(file)).unwrap_or_default();
    let (mut worker, mut rounds, mut persons) = (None::<String>, 0, Vec::new());
    for (number, step) in
        steps.iter().chain(&[Step::WorkerChecks, Step::WorkerReports, Step::Undo]).enumerate()
    {
        if matches!(step, Step::WorkerEdits { .. }) && worker.is_none() {
            // A person's message starts the count of attempts anew.
            session.send("", "UserPromptSubmit", serde_json::json!({ "prompt": "Go on" }));
            let name = format!("w{number}");
            session.delegate(&name, "TASK: Work\nAllowed Files: a.txt, far/\nVerify Command: sh ../check.sh");
            (worker, rounds) = (Some(name), rounds + 1);
        }
        match (*step, &worker) {
            (Step::PersonEdits(file), _) => {
                persons.push((FILES[file], format!("person {number}\n")));
                project.write(FILES[file], format!("{}person {number}\n", read(FILES[file])));
            }
            (Step::PersonCommits, _) => drop(project.sh(
                "git -C far commit -qam Mine || true; git add --sparse -A && git commit -qm Mine || true",
            )),
            (Step::WorkerEdits { file, is_bad }, Some(worker)) => {
                let line = if is_bad { "bad" } else { "worker" };
                session.edit(worker, FILES[file], &format!("{}{line} {number}\n", read(FILES[file])));
            }
            (Step::WorkerChecks, Some(worker)) => drop(session.shell(worker, "sh ../check.sh").unwrap()),
            (Step::WorkerReports, Some(name)) => {
                if session.report(name)["verdict"] == "PASS" {
                    for file in FILES {
                        assert_eq!(
                            read(file),
                            read(&format!("../passed-{}", file.trim_start_matches("far/"))),
                            "PASS for another {file}"
                        );
                    }
                }
                worker = None;
            }
            (Step::Undo, _) if rounds > 0 => {
                let undone = project.mwa(&["round", "undo", &rounds.to_string()]);
                assert!(undone.code != Some(2), "{undone}");
                worker = None;
            }
            _ => {}
        }
        for (file, line) in &persons {
            assert!(read(file).contains(line), "step {number} lost {line:?} of {file}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30, rng_seed: RngSeed::Fixed(8), failure_persistence: None, max_shrink_iters: 30, ..ProptestConfig::default() })]

    #[test]
    fn no_line_of_the_persons_is_lost_and_no_pass_is_for_other_content(
        kind in prop::sample::select([vec!["mkdir far".to_owned(); 3], kinds()].concat()),
        steps in prop::collection::vec(step(), 4..14),
    ) {
        play(&kind, &steps);
    }
}
