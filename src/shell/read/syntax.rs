//! Runs tree-sitter for a bounded amount of work.

use std::ops::ControlFlow;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

pub const MAX_BYTES: usize = 256 << 10;

/// In hundreds of the parser's steps. Mending broken syntax can take very many.
const MAX_PARSER_ROUNDS: usize = 1000;
/// On broken syntax the scanner reads the same text again and again, so it is fed in counted chunks.
const CHUNK: usize = 128;
const MAX_CHUNKS: usize = 16 * MAX_BYTES / CHUNK;

/// `None` when the line takes more work than that.
pub fn parse(line: &str) -> Option<Tree> {
    // The grammar's C scanner gives whole code points to `isdigit`, which is defined for bytes only.
    let ascii: Vec<u8> = line.bytes().map(|byte| if byte.is_ascii() { byte } else { b'x' }).collect();
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut rounds = 0;
    let mut progress = |_: &ParseState| {
        rounds += 1;
        if rounds > MAX_PARSER_ROUNDS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut progress);
    let mut chunks = 0;
    let mut input = |at: usize, _| {
        chunks += 1;
        let rest = ascii.get(at..).filter(|_| chunks <= MAX_CHUNKS).unwrap_or_default();
        &rest[..rest.len().min(CHUNK)]
    };
    parser.parse_with_options(&mut input, None, Some(options)).filter(|_| chunks <= MAX_CHUNKS)
}
