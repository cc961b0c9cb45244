//! Names as a statement spells them, and their places in its text.

use rkyv::{Archive, Deserialize, Serialize};

/// A range of bytes in the parsed text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// One past the last byte.
    pub end: usize,
}

impl Span {
    /// From the start of this span to the end of `other`.
    pub fn to(self, other: Span) -> Span {
        Span { start: self.start, end: other.end }
    }
}

/// An identifier or a string literal, with its quotes and escapes removed.
#[derive(Debug, Clone, PartialEq)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

impl Name {
    /// Whether this is `other`, in any case.
    pub fn is(&self, other: &str) -> bool {
        same_name(&self.text, other)
    }
}

/// Whether two names are the same, in any case.
pub fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
