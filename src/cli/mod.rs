//! The command line: which commands there are, and their exit codes. Each command has a module for its
//! flags, its wiring, and all that it prints.

mod brief;
mod build;
mod cost;
mod doctor;
mod features;
mod hook;
mod init;
mod install;
mod ledger;
mod limit;
mod looping;
mod mcp;
mod outcome;
mod output;
mod plan;
mod round;
mod run;
mod status;
mod test_check;
mod uninstall;
mod wiring;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::harness::{self, Harness};
use outcome::Outcome;

/// A strong model plans and reviews, a cheap one edits, and mwa checks their contract in code.
#[derive(Parser)]
#[command(name = "mwa", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

const AFTER_HELP: &str = "Start with `mwa install claude-code` (or opencode, codex), then `mwa run claude-code`.

Exit codes: 0 done, or the check holds; 1 the check does not hold; 2 bad usage, a bad source or an I/O error.";

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Install the manager and the worker into a harness
    Install(install::Args),
    /// Take them out again, and put back what was there
    Uninstall(uninstall::Args),
    /// Start the harness as the manager
    Run(run::Args),
    /// Ask the harness what it loaded; say what is enforced, and how to fix the rest
    Doctor(doctor::Args),
    /// Show what the pair is doing, and what waits for you
    Status(status::Args),
    /// One delegation, from packet to verdict, with any harness or none
    #[command(subcommand)]
    Round(round::Command),
    /// What a change did to the tests
    #[command(subcommand)]
    Tests(test_check::Command),
    /// List the workers' open assumptions, objections and unverified claims
    Ledger(ledger::Args),
    /// The feature list of a long project
    #[command(subcommand)]
    Features(features::Command),
    /// Print what a fresh context needs to know
    Brief,
    /// Add a note for the next context to .mwa/progress.md
    Progress(brief::Note),
    /// Work through the feature list unattended, in one fresh context per feature
    Loop(looping::Args),
    /// Show tokens and money by role and model
    Cost(cost::Args),
    /// Write the sources into a folder, for you to edit; never overwrites
    Init(init::Args),
    /// Render the sources into harnesses/, or check that nothing is out of date
    Build(build::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// The entry point for a harness's hooks
    #[command(hide = true)]
    Hook {
        #[arg(value_parser = harness::parser())]
        harness: &'static dyn Harness,
    },
    /// The MCP server through which a mixed pair's manager delegates
    #[command(hide = true)]
    Mcp,
}

pub fn grammar() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    wiring::GRAMMAR.get_or_init(|| grammar);
    match run(hook_call().unwrap_or_else(Cli::parse))
        .and_then(|outcome| output::delivered().map(|()| outcome))
    {
        Ok(Outcome::Holds) => ExitCode::SUCCESS,
        Ok(Outcome::DoesNotHold) => ExitCode::from(1),
        Err(error) => {
            output::error(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

/// A hook runs on every tool call, and loading the parser would be a fifth of its time.
fn hook_call() -> Option<Cli> {
    let [_, command, name] = Vec::from_iter(std::env::args_os()).try_into().ok()?;
    let harness = harness::named(name.to_str()?).filter(|_| command == "hook")?;
    Some(Cli { command: Command::Hook { harness }, json: false })
}

fn run(Cli { command, json }: Cli) -> Result<Outcome> {
    // These read the state through no engine.
    if matches!(
        command,
        Command::Ledger(_) | Command::Brief | Command::Progress(_) | Command::Cost(_) | Command::Loop(_)
    ) {
        wiring::project()?;
    }
    match command {
        Command::Install(args) => install::run(args, json),
        Command::Uninstall(args) => uninstall::run(args, json),
        Command::Run(args) => run::run(args),
        Command::Doctor(args) => doctor::run(args, json),
        Command::Status(args) => status::run(args, json),
        Command::Round(command) => round::run(command, json),
        Command::Tests(command) => test_check::run(command, json),
        Command::Ledger(args) => ledger::run(args, json),
        Command::Features(command) => features::run(command, json),
        Command::Brief => brief::brief(json),
        Command::Progress(note) => brief::progress(note, json),
        Command::Cost(args) => cost::run(args, json),
        Command::Loop(args) => looping::run(args, json),
        Command::Init(args) => init::run(args, json),
        Command::Build(args) => build::run(args, json),
        Command::Hook { harness } => hook::run(harness),
        Command::Mcp => mcp::run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "mwa", &mut script);
            output::result(String::from_utf8_lossy(&script).trim_end());
            Ok(Outcome::Holds)
        }
    }
}

#[cfg(test)]
mod tests {
    use clap_mangen::Man;

    use super::*;

    fn section(command: &clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
        let man = Man::new(command.clone());
        page.extend(format!(".SS {}\n", command.get_bin_name().unwrap_or_default()).bytes());
        let mut parts = Vec::new();
        man.render_description_section(&mut parts)?;
        man.render_synopsis_section(&mut parts)?;
        man.render_options_section(&mut parts)?;
        for line in String::from_utf8_lossy(&parts).lines().filter(|line| !line.contains(".ds Aq")) {
            page.extend(if line.starts_with(".SH") { ".PP" } else { line }.bytes().chain(*b"\n"));
        }
        Ok(())
    }

    fn sections(parent: &clap::Command, page: &mut Vec<u8>) -> std::io::Result<()> {
        for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
            if !command.is_subcommand_required_set() {
                section(command, page)?;
            }
            sections(command, page)?;
        }
        Ok(())
    }

    /// `SNAPSHOTS=overwrite cargo test --lib man_page` writes it anew.
    #[test]
    fn the_man_page_is_current() -> std::io::Result<()> {
        let mut mwa = Cli::command().disable_help_subcommand(true).disable_help_flag(true);
        mwa.build();
        let (man, mut page) = (Man::new(mwa.clone()), Vec::new());
        man.render_title(&mut page)?;
        man.render_name_section(&mut page)?;
        man.render_synopsis_section(&mut page)?;
        page.extend(format!(".SH DESCRIPTION\n{AFTER_HELP}\n.SH COMMANDS\n").bytes());
        sections(&mwa, &mut page)?;
        snapbox::assert_data_eq!(
            String::from_utf8_lossy(&page).as_ref(),
            snapbox::file!["../../man/mwa.1": Text].raw()
        );
        Ok(())
    }
}
