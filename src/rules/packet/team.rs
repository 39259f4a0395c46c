//! What a team's settings and a worker's role add to a packet.

use super::{Accepted, Packet};
use crate::rules::bounds::Bounds;
use crate::rules::commands::evidence::strict;
use crate::rules::commands::mwa::check_grant;
use crate::rules::scope::Scope;
use crate::rules::settings::{Agent, Settings};
use crate::rules::{Rule, Ruling};
use crate::sys::text::one_line;

impl Accepted {
    /// Holds the packet to the role that it goes to, and adds the project's `checks`. Applying it
    /// again, as to a follow-up, adds nothing twice.
    pub fn under(mut self, settings: &Settings, role: Option<&Agent>, bounds: &Bounds) -> Ruling<Self> {
        let packet = &mut self.packet;
        if packet.question {
            return Ok(self);
        }
        role.map_or(Ok(()), |role| check_role(packet, role, bounds))?;
        let earlier = std::mem::take(&mut packet.checks);
        packet.verify.retain(|command| !earlier.contains(command));
        for check in settings.checks.iter().map(|check| check.trim()).filter(|check| !check.is_empty()) {
            check_grant(check, bounds)?;
            let command = from_root(&strict(check), &packet.folder);
            if !packet.verify.contains(&command) {
                packet.verify.push(command.clone());
                packet.checks.push(command);
            }
        }
        if !packet.checks.is_empty() {
            self.notes.push(format!(
                "The project's checks are Verify Commands too. Run each after the last edit, exactly as written: `{}`",
                packet.checks.join("`, `")
            ));
        }
        Ok(self)
    }
}

fn check_role(packet: &Packet, role: &Agent, bounds: &Bounds) -> Ruling<()> {
    if role.read_only {
        return Rule::Role.refuse(
            "This role is read-only, and takes only questions. Start the packet with `QUESTION:` and leave out Allowed Files, or send it to another worker.",
        );
    }
    let limit = Scope::new(role.allowed_files.iter().map(|entry| {
        let entry = entry.trim().trim_start_matches("./").replace("**.", "**/*.");
        if !entry.ends_with('/') && bounds.tree.root.join(&entry).is_dir() { entry + "/" } else { entry }
    }));
    match packet.scope.entries().iter().find(|entry| !limit.holds_all(entry)) {
        Some(entry) if !limit.entries().is_empty() => Rule::Role.refuse(format!(
            "This role may change only {limit}, and `{}` goes beyond that. Narrow Allowed Files, or send the packet to another worker.",
            one_line(entry, 80)
        )),
        _ => Ok(()),
    }
}

/// In a subshell, so that the worker's own shell stays in the packet's folder.
fn from_root(command: &str, folder: &str) -> String {
    if folder.is_empty() {
        return command.to_owned();
    }
    let up = vec![".."; folder.split('/').count()].join("/");
    let end = if command.contains(['#', '\n']) { "\n" } else { "" };
    format!("(cd {up} && {command}{end})")
}
