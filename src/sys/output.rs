//! A command's output, of any size, read in bounded memory.

use std::io::{PipeReader, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use bstr::ByteSlice;

use super::text;

pub const KEPT_OUTPUT: usize = 4096;
const LINE_LIMIT: usize = 4096;
const CHUNK: usize = 1 << 16;
/// More than the pipe and the queue can hold.
const BACKLOG: usize = 32 * CHUNK;

pub(super) struct Output<F> {
    chunks: Receiver<Vec<u8>>,
    each_line: F,
    line: Vec<u8>,
    tail: Vec<u8>,
}

impl<F: FnMut(&str)> Output<F> {
    pub fn new(mut pipe: PipeReader, each_line: F) -> Self {
        let (sender, chunks) = sync_channel(4);
        // Never joined: a daemon that left the session may hold the pipe open for ever.
        std::thread::spawn(move || {
            let mut chunk = vec![0; CHUNK];
            while let Ok(count @ 1..) = pipe.read(&mut chunk)
                && sender.send(chunk[..count].to_vec()).is_ok()
            {}
        });
        Self { chunks, each_line, line: Vec::new(), tail: Vec::new() }
    }

    /// Takes in what comes next, or waits that long for it.
    pub fn read_for(&mut self, pause: Duration) {
        match self.chunks.recv_timeout(pause) {
            Ok(chunk) => self.take_in(&chunk),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => std::thread::sleep(pause),
        }
    }

    /// Takes in what the ended command left, and gives the end of its output.
    pub fn finish(mut self, mut patience: Duration) -> String {
        let (mut left, mut since) = (BACKLOG, Instant::now());
        while left > 0
            && let Ok(chunk) = self.chunks.recv_timeout(patience)
        {
            // Only the waiting counts, so that a slow `each_line` loses nothing.
            patience = patience.saturating_sub(since.elapsed());
            left = left.saturating_sub(chunk.len());
            self.take_in(&chunk);
            since = Instant::now();
        }
        if !self.line.is_empty() {
            self.end_line();
        }
        text::lossy(&self.tail)
    }

    fn take_in(&mut self, chunk: &[u8]) {
        self.tail.extend_from_slice(&chunk[chunk.len().saturating_sub(KEPT_OUTPUT)..]);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_OUTPUT));
        let mut rest = chunk;
        while let Some(end) = rest.find_byte(b'\n') {
            self.extend_line(&rest[..end]);
            self.end_line();
            rest = &rest[end + 1..];
        }
        self.extend_line(rest);
    }

    fn extend_line(&mut self, bytes: &[u8]) {
        self.line.extend_from_slice(&bytes[..bytes.len().min(LINE_LIMIT - self.line.len())]);
    }

    fn end_line(&mut self) {
        (self.each_line)(&self.line.strip_suffix(b"\r").unwrap_or(&self.line).to_str_lossy());
        self.line.clear();
    }
}
