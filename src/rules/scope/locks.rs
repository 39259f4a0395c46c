//! The lock files that change along with a package manifest.

use super::pattern;

const NODE: &[&str] = &[
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
    "deno.lock",
];

const LOCKS: &[(&str, &[&str])] = &[
    ("package.json", NODE),
    ("pnpm-workspace.yaml", &["pnpm-lock.yaml"]),
    ("deno.json*", &["deno.lock"]),
    ("Cargo.toml", &["Cargo.lock"]),
    ("go.mod", &["go.sum", "go.work.sum"]),
    ("go.work", &["go.work.sum"]),
    ("pyproject.toml", &["poetry.lock", "uv.lock", "pdm.lock", "pixi.lock", "pylock.toml"]),
    ("pixi.toml", &["pixi.lock"]),
    ("Pipfile", &["Pipfile.lock"]),
    ("Gemfile", &["Gemfile.lock"]),
    ("*.gemspec", &["Gemfile.lock"]),
    ("composer.json", &["composer.lock"]),
    ("mix.exs", &["mix.lock"]),
    ("pubspec.yaml", &["pubspec.lock"]),
    ("Package.swift", &["Package.resolved"]),
    ("Podfile", &["Podfile.lock"]),
    ("build.gradle*", &["gradle.lockfile"]),
    ("*.csproj", &["packages.lock.json"]),
    ("flake.nix", &["flake.lock"]),
];

/// Whether `entry` names a manifest, and `path` is its lock file: beside it, or in a folder above,
/// where a workspace keeps it.
pub fn brings(entry: &str, path: &str) -> bool {
    let name = entry.rsplit('/').next().unwrap_or(entry);
    let (folder, lock) = path.rsplit_once('/').unwrap_or(("", path));
    !name.contains('*')
        && LOCKS
            .iter()
            .any(|(manifest, locks)| locks.contains(&lock) && pattern::name_matches(manifest, name))
        && (folder.is_empty() || (!folder.contains('*') && pattern::reaches_into(entry, folder)))
}
