//! Results go to stdout and messages to stderr. A closed pipe is no error, and styles reach only a terminal.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();

static LOST: OnceLock<io::Error> = OnceLock::new();

pub fn result(text: impl Display) {
    remember(writeln!(anstream::stdout(), "{text}"));
}

pub fn json(value: &impl Serialize) {
    let mut stdout = std::io::stdout().lock();
    remember(
        serde_json::to_writer_pretty(&mut stdout, value)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(stdout)),
    );
}

fn remember(written: io::Result<()>) {
    if let Some(error) = written.err().filter(|error| error.kind() != ErrorKind::BrokenPipe) {
        let _ = LOST.set(error);
    }
}

/// Fails if a result could not be written. A command goes on regardless, so as not to stop half way.
pub fn delivered() -> Result<()> {
    LOST.get().map_or(Ok(()), |error| Err(anyhow!("cannot write the result to stdout: {error}")))
}

pub fn message(text: impl Display) {
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warning(text: impl Display) {
    message(format_args!("{CAUTION}warning:{CAUTION:#} {text}"));
}

pub fn error(text: impl Display) {
    message(format_args!("{BAD}error:{BAD:#} {text}"));
}
