//! `mwa ledger`: what workers assumed, disputed or could not verify.

use anyhow::Result;
use clap::Subcommand;

use super::outcome::Outcome;
use super::output;
use crate::store::Project;
use crate::store::ledger::Ledger;

#[derive(clap::Args)]
pub struct Args {
    /// The resolved items too
    #[arg(long)]
    all: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Tick an item
    Resolve {
        id: u64,
        /// How it was resolved
        note: Vec<String>,
    },
}

pub fn run(Args { all, command }: Args, json: bool) -> Result<Outcome> {
    let project = Project::here()?;
    if let Some(Command::Resolve { id, note }) = command {
        let _lock = project.file("ledger.md").exists().then(|| project.lock()).transpose()?;
        let item = Ledger::load(&project)?.resolve(id, &note.join(" "))?;
        if json {
            output::json(&item)
        } else {
            output::result(item)
        }
        return Ok(Outcome::Holds);
    }
    let mut items = Ledger::load(&project)?.items();
    items.retain(|item| all || !item.resolved);
    match &items[..] {
        _ if json => output::json(&items),
        [] => output::message(if all { "The ledger is empty." } else { "Nothing is open in the ledger." }),
        items => items.iter().for_each(output::result),
    }
    Ok(Outcome::Holds)
}
