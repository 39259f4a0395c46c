//! The small project that the fuzzed packets and commands refer to. It is only ever read.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::LazyLock;

use mwa::fuzzing::Worktree;
use mwa::fuzzing::bounds::Bounds;

const INSTALLED: &str = "tools/agents/worker.md";
const FILES: &str = "src/a.ts, src/cart.ts, src/other.ts, tests/cart.test.ts, lib/deep/y.ts, gen/one.js, \
    docs/My Notes.md, app/[id]/page.tsx, web/package.json, package.json, README.md, feature_list.json, \
    .git/config, .mwa/ledger.md";
const LINKS: [(&str, &str); 5] = [
    ("link.ts", "src/cart.ts"),
    ("shortcut", "src"),
    ("away", ".."),
    ("sneaky", ".git/config"),
    ("lib/readme", "../README.md"),
];

static PROJECT: LazyLock<(Worktree, [String; 1])> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/scratch/shop");
    if !root.exists() {
        for file in FILES.split(", ").chain([INSTALLED]).map(|file| root.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        for (link, target) in LINKS {
            symlink(target, root.join(link)).unwrap();
        }
    }
    // Outside git, no `git check-ignore` is started for each input.
    (Worktree { root: root.canonicalize().unwrap(), in_git: false, git_folder: None }, [INSTALLED.to_owned()])
});

pub fn bounds() -> Bounds {
    Bounds { installed: PROJECT.1.to_vec(), ..Bounds::of(PROJECT.0.clone(), mwa::fuzzing::grammar) }
}

/// Whether no packet may allow this project path. It restates the rule, and does not ask the guard.
pub fn is_protected(path: &str) -> bool {
    path.split('/').any(|part| [".git", ".mwa"].contains(&part))
        || [INSTALLED, "feature_list.json"].contains(&path)
}

pub fn is_inside(path: &str) -> bool {
    !path.split('/').any(|part| ["", ".", ".."].contains(&part))
}
