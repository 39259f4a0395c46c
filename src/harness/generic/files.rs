//! The section of AGENTS.md.

use std::path::Path;

use anyhow::{Result, bail};
use minijinja::context;

use crate::harness::notes::Notes;
use crate::harness::setup::{SECTION_BUDGET, Setup};
use crate::source::{Artifact, Audience, Layout, section};
use crate::sys::paths::shown;
use crate::sys::text::{self, shell_quote};

const FILE: &str = "AGENTS.md";
const TEMPLATE: &str = "generic/section.md";

pub static LAYOUT: Layout = Layout { files: &[], section: Some(FILE), state: ".mwa", harness_tables: &[] };

pub const TEMPLATES: &[(&str, &str)] = &[(TEMPLATE, include_str!("../../../templates/generic/section.md"))];

pub fn render(setup: &Setup) -> Result<Vec<Artifact>> {
    let source = setup.source;
    let values = context! {
        contract => source.contract.text_for(Audience::Generic),
        worker_search => setup.settings.worker_search,
    };
    let text = source.templates.render(TEMPLATE, values)?;
    if text.lines().any(section::is_any_marker) {
        bail!(
            "{}: mwa writes the section's markers itself; remove them",
            source.templates.file(TEMPLATE)?.name
        );
    }
    Ok(vec![Artifact::section(FILE.into(), &text).within(SECTION_BUDGET)])
}

/// OpenCode reads CLAUDE.md only where there is no AGENTS.md.
pub fn check_hides_no_rules(root: &Path) -> Result<()> {
    let (ours, theirs) = (root.join(FILE), root.join("CLAUDE.md"));
    let is_only_import = |rules: String| ["", "@AGENTS.md"].contains(&rules.trim());
    if ours.exists() || !theirs.is_file() || text::read(&theirs).is_ok_and(is_only_import) {
        return Ok(());
    }
    bail!(
        "this project keeps its rules in {}, which OpenCode stops reading once there is an {FILE}; nothing was written. \
         Make the two one file, then install again: ln -s CLAUDE.md {}",
        shown(&theirs),
        shell_quote(&shown(&ours))
    )
}

pub fn notes() -> Notes {
    let enforced = [
        "This is tier 2: one model plays both roles. You get the discipline, with no saving.",
        "Enforced: nothing, until the agent runs `mwa round start` and `mwa round finish`, as the section tells it to. They check the packet, Allowed Files and the Verify Command.",
        "Start your agent as usual: it reads AGENTS.md.",
    ];
    Notes { enforced: enforced.map(String::from).into(), ..Notes::default() }
}
