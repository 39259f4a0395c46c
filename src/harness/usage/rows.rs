//! Files of one JSON object per line, read in bounded memory.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use crate::sys::text;

/// A longer line is parsed as it streams past, which is slower.
const HEAD: usize = 1 << 20;

/// The `.jsonl` files at most `depth` levels below a folder, which need not exist.
pub fn files(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).max_depth(depth) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Err(error) if error.io_error().is_some_and(|cause| cause.kind() != io::ErrorKind::NotFound) => {
                return Err(error).with_context(|| format!("cannot read {}", folder.display()));
            }
            _ => {}
        }
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    Ok(files)
}

pub struct Rows {
    path: PathBuf,
    reader: BufReader<File>,
    head: Vec<u8>,
    /// Lines that were torn, or not of the shape asked for.
    pub skipped: u64,
}

impl Rows {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let reader = BufReader::with_capacity(1 << 16, file);
        Ok(Self { path: path.to_owned(), reader, head: Vec::new(), skipped: 0 })
    }

    /// The next row that parses. Fields that `T` does not name take no memory.
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.find().with_context(|| format!("cannot read {}", self.path.display()))
    }

    /// The start of the last line, as it was written.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    fn find<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        loop {
            self.head.clear();
            let length = self.reader.by_ref().take(HEAD as u64).read_until(b'\n', &mut self.head)?;
            let ended = length < HEAD || self.head.ends_with(b"\n");
            let mut rest = RestOfLine { reader: &mut self.reader, ended };
            let text = text::lossy(&self.head);
            let line = text.as_bytes().trim_ascii_start();
            let row = match line {
                [] if length == 0 => return Ok(None),
                [] if ended => continue,
                [b'{', ..] if ended => serde_json::from_slice(line).ok(),
                [b'{', ..] => serde_json::from_reader(BufReader::new(line.chain(&mut rest))).ok(),
                _ => None,
            };
            if row.is_some() {
                return Ok(row);
            }
            io::copy(&mut rest, &mut io::sink())?;
            self.skipped += 1;
        }
    }
}

struct RestOfLine<'a> {
    reader: &'a mut BufReader<File>,
    ended: bool,
}

impl Read for RestOfLine<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let available = self.reader.fill_buf()?;
        let length = (&available[..available.len().min(out.len())]).skip_until(b'\n')?;
        out[..length].copy_from_slice(&available[..length]);
        self.ended = out[..length].ends_with(b"\n");
        self.reader.consume(length);
        Ok(length)
    }
}

/// The ids met so far, at eight bytes each: a hash set of millions would take three times that.
#[derive(Default)]
pub struct Seen {
    sorted: Vec<u64>,
    recent: HashSet<u64>,
}

impl Seen {
    const RECENT: usize = 200_000;

    /// Whether this is the first time.
    pub fn insert(&mut self, id: &str) -> bool {
        let mut hasher = DefaultHasher::new();
        hasher.write(id.as_bytes());
        let hash = hasher.finish();
        if self.recent.len() == Self::RECENT {
            self.sorted.extend(self.recent.drain());
            self.sorted.sort_unstable();
        }
        self.sorted.binary_search(&hash).is_err() && self.recent.insert(hash)
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[test]
    fn lines_of_any_length_are_read_and_torn_ones_counted() {
        #[derive(Deserialize)]
        struct Row {
            n: usize,
        }
        let row = |n: usize| format!(r#"{{"text":"{}","n":{n}}}"#, "x".repeat(n));
        let around_the_limit = HEAD - 26..HEAD - 20;
        let mut lines = vec![format!("\u{feff}{}\r", row(1)), String::new(), "not json".into()];
        lines.extend(around_the_limit.clone().map(row));
        lines.extend([row(2 * HEAD)[..HEAD + 9].into(), "x".repeat(2 * HEAD), row(2 * HEAD), row(2)]);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.join("\n")).unwrap();

        let mut rows = Rows::open(file.path()).unwrap();
        let read: Vec<_> = std::iter::from_fn(|| rows.read::<Row>().unwrap()).map(|row| row.n).collect();
        assert_eq!(read, Vec::from_iter([1].into_iter().chain(around_the_limit).chain([2 * HEAD, 2])));
        assert_eq!(rows.skipped, 3);
    }

    #[test]
    fn an_id_is_remembered_after_very_many_others() {
        let mut seen = Seen::default();
        assert!((0..Seen::RECENT + 5).all(|id| seen.insert(&id.to_string())));
        assert!([0, Seen::RECENT - 1, Seen::RECENT + 4].iter().all(|id| !seen.insert(&id.to_string())));
    }
}
