//! What a path holds, and how that changed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    #[default]
    Absent,
    Blob(Blob),
    /// It is there, but mwa keeps no copy: it is ignored, a cache, or big.
    Noted(Stamp),
    Unreadable(Stamp),
}

#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct Blob {
    /// What git would call these very bytes.
    pub id: String,
    pub mode: u32,
    pub source: Source,
    /// A hash of the text without its layout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub words: Option<String>,
    /// When the file was written, in seconds, if it was read from the work tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// Read from the work tree, with its permissions.
    Disk,
    /// Git has the same bytes as the work tree had.
    Git,
    /// Git has them, but a filter or a rule for line endings may have stood between.
    Checkout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified: i64,
}

/// What git makes of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tracking {
    Clean,
    Modified,
    Untracked,
    Ignored,
    /// Ignored, but the packet names it.
    Named,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub before: Content,
    pub after: Content,
    pub was: Tracking,
    pub is: Tracking,
    /// What the index held before, where that was not what `HEAD` has.
    pub staged: Option<Content>,
}

const LINK: u32 = 0o120_000;
/// Long enough for a hook to start a formatter, and too short for a person to read an edit and amend it.
const FORMATTER_SECONDS: u64 = 10;

impl Blob {
    pub fn is_link(&self) -> bool {
        self.mode & 0o170_000 == LINK
    }

    /// The one of git's three modes.
    pub fn git_mode(&self) -> u32 {
        match self.mode & 0o100 {
            _ if self.is_link() => LINK,
            0 => 0o100_644,
            _ => 0o100_755,
        }
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.git_mode() == other.git_mode()
    }
}

impl Content {
    /// From a mode and an id as git prints them.
    pub fn in_git(mode: &str, id: &str) -> Self {
        match u32::from_str_radix(mode, 8) {
            Ok(0 | 0o160_000) | Err(_) => Self::Absent,
            Ok(mode) => Self::Blob(Blob {
                id: id.to_owned(),
                mode,
                source: Source::Checkout,
                words: None,
                written: None,
            }),
        }
    }

    pub fn blob(&self) -> Option<&Blob> {
        if let Self::Blob(blob) = self { Some(blob) } else { None }
    }

    pub fn is_absent(&self) -> bool {
        *self == Self::Absent
    }

    /// The same, or the same but for what a formatter changes.
    pub fn is_like(&self, other: &Self) -> bool {
        let words = |content: &Self| content.blob().and_then(|blob| blob.words.clone());
        self == other || words(self).is_some_and(|own| Some(own) == words(other))
    }

    /// Whether a formatter made this of `edit`. Brackets and spaces can carry meaning, so it must follow at once.
    pub fn is_formatted(&self, edit: &Self) -> bool {
        let times = self.blob().zip(edit.blob()).and_then(|(own, edit)| own.written.zip(edit.written));
        self.is_like(edit) && times.is_some_and(|(own, edit)| own.abs_diff(edit) <= FORMATTER_SECONDS)
    }
}

impl Tracking {
    pub fn is_ignored(self) -> bool {
        matches!(self, Self::Ignored | Self::Named)
    }

    pub fn is_tracked(self) -> bool {
        matches!(self, Self::Clean | Self::Modified)
    }
}

/// A text without the white space, quotes, commas, semicolons and parentheses that formatters add and drop.
/// They neither join words nor split them, so one space stays between two.
pub fn without_layout(text: &[u8]) -> Vec<u8> {
    let is_word = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let mut kept = Vec::with_capacity(text.len());
    for part in text.split(|byte| byte.is_ascii_whitespace() || b"\"',;()".contains(byte)) {
        if is_word(kept.last()) && is_word(part.first()) {
            kept.push(b' ');
        }
        kept.extend_from_slice(part);
    }
    kept
}
