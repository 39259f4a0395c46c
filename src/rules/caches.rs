//! What tools write by themselves, and nobody means to keep.

const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .venv .coverage coverage.xml \
    htmlcov node_modules .nyc_output .eslintcache .next .turbo lcov.info coverage.out .gradle nohup.out .DS_Store";

/// Also in a project that has not told git to ignore it.
pub fn is_cache(path: &str) -> bool {
    path.split('/').any(|part| CACHES.split(' ').any(|cache| cache == part))
}
