//! Pointing at a copy what points into the project, so that a command stays in the copy.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::sys::worktree::resolve;

/// Relative, so that each lies in the copy whatever cargo's own settings say. uv would install the copy.
const SETTINGS: [(&str, &str); 3] =
    [("CARGO_TARGET_DIR", "target"), ("CARGO_BUILD_BUILD_DIR", "target"), ("UV_NO_SYNC", "1")];
const UNSET: &str = "GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE PYTHONPYCACHEPREFIX";

pub struct Relocation {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Relocation {
    pub fn text(&self, text: &[u8]) -> Vec<u8> {
        let (from, mut moved, mut done) = (self.from.as_os_str().as_bytes(), Vec::new(), 0);
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte) || *byte > 127;
        for at in text.find_iter(from) {
            if !text[..at].last().is_some_and(is_in_name)
                && !text.get(at + from.len()).is_some_and(is_in_name)
            {
                moved.extend([&text[done..at], self.to.as_os_str().as_bytes()].concat());
                done = at + from.len();
            }
        }
        [&moved, &text[done..]].concat()
    }

    /// Where the copy of the link at this project path must point.
    pub fn link(&self, path: &Path, target: &Path) -> PathBuf {
        let folder = self.from.join(path.parent().unwrap_or(path));
        let ups = target.components().filter(|part| part.as_os_str() == "..").count();
        if target.is_relative() && ups < path.components().count() {
            return target.to_owned();
        }
        let real = resolve(&folder.join(target));
        real.strip_prefix(&self.from).map_or_else(|_| folder.join(target), |inside| self.to.join(inside))
    }

    pub fn line(&self, line: &str) -> String {
        format!("unset {UNSET}; {}", self.text(line.as_bytes()).to_str_lossy())
    }

    /// What to set on top of mwa's own environment. `extra` is set too.
    pub fn environment(&self, extra: &[(OsString, OsString)]) -> Vec<(OsString, OsString)> {
        let all = std::env::vars_os().chain(extra.iter().cloned()).filter(|(name, _)| name != "HOME");
        let moved = all.map(|(name, value)| (name, OsString::from_vec(self.text(value.as_bytes()))));
        moved.chain(SETTINGS.map(|(name, value)| (name.into(), value.into()))).collect()
    }

    /// Whether this line names a place outside the copy to build or install into. Old code would stay there.
    pub fn is_left_by(&self, line: &str) -> bool {
        let line = line.replace(&*self.from.to_string_lossy(), ".");
        let words: Vec<&str> =
            line.split([' ', '=', '"', '\'', ';']).filter(|word| !word.is_empty()).collect();
        words.windows(2).any(|pair| {
            let is_among =
                |tools: &str| tools.split(' ').any(|tool| pair[0].rsplit('/').next() == Some(tool));
            match pair[1] {
                "install" | "develop" => {
                    is_among("pip pip3 pipx poetry pdm flit maturin setup.py cargo go gem make mvn")
                }
                "link" => is_among("npm pnpm yarn bun"),
                place => {
                    ["TARGET_DIR", "target-dir"].iter().any(|name| pair[0].ends_with(name))
                        && ["/", "~", "$", ".."].iter().any(|start| place.starts_with(start))
                }
            }
        })
    }
}

/// The files in which an installer or a person writes down where the project lies.
pub fn holds_places(path: &str) -> bool {
    let mut parts = path.rsplit('/');
    let (name, folder) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    ["bin", ".bin"].contains(&folder)
        || ["__editable__", "_editable_", ".env"].iter().any(|start| name.starts_with(start))
        || [".pth", ".egg-link", "pyvenv.cfg", "direct_url.json"].iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relocation() -> Relocation {
        Relocation { from: "/no/app".into(), to: "/copy".into() }
    }

    #[test]
    fn only_whole_paths_move() {
        let moved = relocation().text(b"/no/app/bin:/no/apple:/x/no/app:'/no/app'");
        assert_eq!(moved.as_bstr(), "/copy/bin:/no/apple:/x/no/app:'/copy'");
    }

    #[test]
    fn a_link_leads_into_the_copy_or_to_the_same_place_outside() {
        let link = |target: &str| relocation().link(Path::new("node_modules/lib"), Path::new(target));
        assert_eq!(link("../packages/lib"), Path::new("../packages/lib"));
        assert_eq!(link("/no/app/packages/lib"), Path::new("/copy/packages/lib"));
        assert_eq!(link("../../app/lib"), Path::new("/copy/lib"));
        assert_eq!(resolve(&link("../../other")), Path::new("/no/other"));
    }

    #[test]
    fn a_line_that_builds_or_installs_elsewhere_is_known() {
        for line in [
            "pip install -e . && pytest",
            "CARGO_TARGET_DIR=~/t cargo test",
            "npm link",
            "cargo test --target-dir /t",
        ] {
            assert!(relocation().is_left_by(line), "{line}");
        }
        for line in [
            "npm install && npm test",
            "pytest -k install",
            "cargo test install",
            "cargo test --target-dir /no/app/t",
        ] {
            assert!(!relocation().is_left_by(line), "{line}");
        }
    }
}
