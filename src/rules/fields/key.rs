//! What the labels of a packet, or of a report, have in common.

/// The labels of one kind of text.
pub trait Key: Copy + PartialEq + 'static {
    /// In lower case, with single spaces.
    const SPELLINGS: &'static [(&'static str, Self)];

    /// Whether this label shows where the fields are: in which code fence, and how far nested.
    fn is_anchor(self) -> bool;

    /// Whether it counts even when nested below another field, if it stands nowhere else.
    fn may_nest(self) -> bool;

    /// Whether the items nested below it are its own, whatever word they start with.
    fn holds_sentences(self) -> bool {
        false
    }
}
