//! Finds which of a record's cells are [marked as text](crate::import::cells::quoting).

use super::records::find_mark;
use crate::import::cells::quoting::{has_separators, is_figure, needs_apostrophe, needs_quotes};

/// How many records show whether a file quotes only where it must.
const SAMPLED_RECORDS: usize = 200;

/// How a cell is quoted in the file.
#[derive(Clone, Copy)]
pub(super) enum Quoting<'a> {
    Bare,
    /// What is between the quotation marks, with any inner ones still doubled.
    Quoted(&'a str),
    /// It opens a quotation, and does not end by closing it.
    Unclosed,
}

impl Quoting<'_> {
    /// Whether its quotation marks can be taken to say that the cell is text, exactly as it is
    /// between them.
    pub fn is_literal(self) -> bool {
        matches!(self, Self::Quoted(inner) if !is_figure(inner))
    }
}

/// How each cell of one or more records is quoted.
pub(super) fn quotings(mut text: &str, cell_ends: [u8; 2]) -> impl Iterator<Item = Quoting<'_>> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }

        // A doubled mark reads as one quotation that closes and another that opens.
        let bytes = text.as_bytes();
        let mut quoted_length = 0;
        while bytes.get(quoted_length) == Some(&b'"') {
            let Some(inner_length) = find_mark(&text[quoted_length + 1..]) else {
                text = "";
                return Some(Quoting::Unclosed);
            };
            quoted_length += inner_length + 2;
        }

        let bare_length =
            bytes[quoted_length..].iter().take_while(|byte| !cell_ends.contains(byte)).count();
        let (cell, rest) = text.split_at(quoted_length + bare_length);
        text = rest.get(1..).unwrap_or_default();

        Some(if quoted_length == 0 {
            Quoting::Bare
        } else if cell[quoted_length..].trim().is_empty() {
            Quoting::Quoted(&cell[1..quoted_length - 1])
        } else {
            Quoting::Unclosed
        })
    })
}

/// Whether a file that starts with this header and these rows quotes only where it must.
pub(super) fn quotes_sparingly(text: &str, columns: usize, cell_ends: [u8; 2]) -> bool {
    let is_needed = |(index, quoting)| match quoting {
        Quoting::Quoted(name) if index < columns => has_separators(name),
        Quoting::Quoted(inner) => needs_quotes(inner),
        _ => true,
    };
    quotings(text, cell_ends).take(SAMPLED_RECORDS * columns).enumerate().all(is_needed)
}

/// The text behind a cell's leading apostrophe, if that text needs one.
#[inline]
pub(super) fn without_apostrophe(cell: &str) -> Option<&str> {
    cell.strip_prefix('\'').filter(|text| needs_apostrophe(text))
}
