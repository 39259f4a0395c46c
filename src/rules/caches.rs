//! What tools write by themselves, and nobody means to keep.

pub const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .venv venv .coverage \
    coverage.xml htmlcov node_modules .nyc_output .eslintcache .next .turbo lcov.info coverage.out .gradle nohup.out .DS_Store";
const VIRTUAL_ENVIRONMENT: &str =
    "bin lib lib64 include share etc man Scripts Lib Include pyvenv.cfg CACHEDIR.TAG .gitignore .lock";
const BUILD_FOLDERS: &str = "target build dist out obj _build .cache coverage vendor tmp log logs .svelte-kit .nuxt .output \
    .parcel-cache .nx .yarn .pnpm-store .bundle Pods DerivedData .idea .terraform";
const BUILD_ENDINGS: [&str; 8] = [".pyc", ".o", ".d", ".class", ".log", ".tsbuildinfo", ".swp", ".egg-info/"];

/// Also in a project that has not told git to ignore it.
pub fn is_cache(path: &str) -> bool {
    let is_source = |rest: &str| !rest.is_empty() && !has_part(rest, VIRTUAL_ENVIRONMENT);
    // A package of the project's may be named `venv` too.
    match path.split_once("venv/").filter(|(above, _)| above.is_empty() || above.ends_with('/')) {
        Some((above, rest)) if is_source(rest) => has_part(above, CACHES) || is_cache(rest),
        _ => has_part(path, CACHES),
    }
}

/// For a path that git ignores. One that it does not may well be a source.
pub fn is_build_output(path: &str) -> bool {
    is_cache(path)
        || has_part(path, BUILD_FOLDERS)
        || BUILD_ENDINGS.iter().any(|ending| path.ends_with(ending))
}

fn has_part(path: &str, names: &str) -> bool {
    path.split('/').any(|part| names.split(' ').any(|name| name == part))
}
