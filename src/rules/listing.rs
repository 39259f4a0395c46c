//! Paths as a model or a person reads them.

use super::report::disarm;
use crate::sys::paths::lossy;
use crate::sys::text::one_line;

const SHOWN_PATHS: usize = 12;

/// A short list on one line, or `None` when there is nothing to list.
pub fn paths(paths: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let mut paths = paths.into_iter();
    let show = |path: &str| disarm(&one_line(&lossy(path), 120));
    let shown: Vec<String> = paths.by_ref().take(SHOWN_PATHS).map(|path| show(path.as_ref())).collect();
    match paths.count() {
        _ if shown.is_empty() => None,
        0 => Some(shown.join(", ")),
        more => Some(format!("{} and {more} more", shown.join(", "))),
    }
}
