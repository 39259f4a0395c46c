//! The snapshot files that change along with a test.

/// The paths that the test of this snapshot may have. Empty when `path` is no snapshot.
pub fn tests_of(path: &str) -> Vec<String> {
    // `node --test` and Playwright put it beside the test.
    if let Some(test) =
        path.strip_suffix(".snapshot").or(path.split_once("-snapshots/").map(|(test, _)| test))
    {
        return vec![test.to_owned()];
    }
    let place = ["__snapshots__/", "snapshots/"].iter().find_map(|name| {
        path.rsplit_once(name).filter(|(folder, _)| folder.is_empty() || folder.ends_with('/'))
    });
    let Some((folder, below)) = place else { return Vec::new() };
    let names = match (below.split_once('/'), below.trim_end_matches(".new").rsplit_once('.')) {
        // Python's plugins keep a folder for each module.
        (Some((module, _)), _) => vec![format!("{module}.py")],
        (None, Some((module, "ambr"))) => vec![format!("{module}.py")],
        (None, Some((module, "py"))) => {
            Vec::from_iter(module.strip_prefix("snap_").map(|test| format!("{test}.py")))
        }
        // insta joins the module's path and the test's name with `__`.
        (None, Some((stem, "snap"))) if stem.contains("__") && !stem.contains('.') => {
            let own = folder.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            let modules: Vec<&str> = stem.rsplit("__").skip(1).collect();
            let roots: &[&str] = match modules.iter().find(|module| **module != "tests") {
                Some(module) if *module == own => &["mod"],
                module if module == modules.last() => &["lib", "main"],
                _ => &[],
            };
            modules.iter().chain(roots).map(|module| format!("{module}.rs")).collect()
        }
        (None, Some((test, "snap"))) => vec![test.to_owned(), format!("{test}.go")],
        _ => Vec::new(),
    };
    names.into_iter().map(|name| format!("{folder}{name}")).collect()
}
