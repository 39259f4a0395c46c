//! A small pnpm workspace with Prettier, Biome and a commit hook, and the team's page of the docs.

use std::path::Path;

use super::{Sandbox, run};

pub const PAGE: &str = include_str!("../../docs/teams.md");

/// The page's blocks in this language.
pub fn blocks(language: &str) -> Vec<&'static str> {
    let fence = format!("```{language}\n");
    PAGE.split(&fence).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

impl Sandbox {
    /// Commits the workspace. Its hook refuses a commit that a formatter would change.
    pub fn add_workspace(&mut self) {
        let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools/node_modules/.bin");
        assert!(tools.exists(), "{} is missing: run scripts/test, which installs it", tools.display());
        // Node itself is asked, since a version manager's shim would not work in a cleared environment.
        let node = run(std::process::Command::new("node").args(["-p", "process.execPath"])).exits(0).stdout;
        let bin = self.root.join("tools");
        std::fs::create_dir(&bin).unwrap();
        std::os::unix::fs::symlink(node.trim_end(), bin.join("node")).unwrap();
        self.set_env("NO_COLOR", "1");
        self.prepend_path(&bin);
        self.prepend_path(&tools);

        // The formatters' defaults agree only on JSON of one line, which neither allows in a package.json.
        for (path, text) in [
            ("package.json", r#"{ "private": true, "scripts": { "lint": "biome lint packages" } }"#),
            (
                "pnpm-workspace.yaml",
                "packages:\n  - packages/*\nverifyDepsBeforeRun: false\nupdateNotifier: false",
            ),
            ("packages/url/package.json", r#"{ "name": "url", "scripts": { "test": "node test.mjs" } }"#),
            ("packages/url/port.mjs", "export const port = 80;"),
            (
                "packages/url/test.mjs",
                "import { port } from \"./port.mjs\";\n\nif (port !== 443) process.exit(1);",
            ),
            ("feature_list.json", r#"[{ "description": "A URL has a port", "steps": [], "passes": false }]"#),
            ("biome.json", r#"{ "files": { "includes": ["**", "!**/package.json"] } }"#),
            (".prettierignore", "package.json"),
            (".gitignore", "node_modules"),
        ] {
            self.write(path, format!("{text}\n"));
        }
        self.commit("Add the workspace");
        self.write_executable(".git/hooks/pre-commit", "#!/bin/sh\nprettier --check . && biome check .\n");
    }

    /// Puts a fresh, shallow clone in the project's place.
    pub fn become_clone(&self) {
        self.sh(r#"here=$PWD; cd ..; rm -rf origin; mv "$here" origin; git clone -q --depth 2 "file://$PWD/origin" "$here""#);
    }
}
