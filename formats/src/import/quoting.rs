//! How a CSV file says that a cell is text, though it looks like a number or like nothing.
//!
//! A writer that quotes only where it must says so with quotation marks, as PostgreSQL's and
//! GDAL's do. Many others quote decimals too, so text that looks like a decimal takes an
//! apostrophe instead, as does text that a spreadsheet would run.

use super::cell::{Cell, Notation};

/// What database dumps write for null.
pub const NULL: &str = "\\N";

/// Whether a spreadsheet would run some text as a formula, or would once its apostrophes were gone.
pub fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Whether some text is a number with more to it than digits.
fn is_figure(text: &str) -> bool {
    !text.trim().bytes().all(|byte| byte.is_ascii_digit())
        && [Notation::Point, Notation::Comma].iter().any(|way| way.read(text).number().is_some())
}

pub fn needs_apostrophe(text: &str) -> bool {
    is_formula(text) || is_figure(text.trim_start_matches('\''))
}

/// The text behind an apostrophe that it needs.
pub(super) fn unguarded(cell: &str) -> Option<&str> {
    cell.strip_prefix('\'').filter(|text| needs_apostrophe(text))
}

fn has_marks(text: &str) -> bool {
    text.contains([',', ';', '\t', '|', '"', '\n', '\r'])
}

/// Whether a cell that has any apostrophe it needs would be misread without quotation marks.
pub fn needs_quotes(cell: &str) -> bool {
    has_marks(cell)
        || cell.trim() != cell
        || cell == NULL
        || super::totals::is_label(cell)
        || (Notation::Point.read(cell) != Cell::Text && !is_figure(cell))
}

/// A cell as the file has it.
#[derive(Clone, Copy)]
pub(super) enum Written<'a> {
    Bare,
    /// What is between the quotation marks, with any inner ones still doubled.
    Quoted(&'a str),
    /// It opens a quotation, and does not end by closing it.
    Unclosed,
}

impl Written<'_> {
    /// Its exact text, if its quotation marks can be taken to say that it is text.
    pub fn literal(self) -> Option<String> {
        let Self::Quoted(inner) = self else { return None };
        (!is_figure(inner)).then(|| inner.replace("\"\"", "\""))
    }
}

/// The cells of one or more records.
pub(super) fn written(mut text: &str, ends: [u8; 2]) -> impl Iterator<Item = Written<'_>> {
    std::iter::from_fn(move || {
        let bytes = Some(text.as_bytes()).filter(|bytes| !bytes.is_empty())?;
        let mut closed = 0;
        while bytes.get(closed) == Some(&b'"') {
            let Some(inside) = text[closed + 1..].find('"') else {
                text = "";
                return Some(Written::Unclosed);
            };
            closed += inside + 2;
        }
        let after = bytes[closed..].iter().take_while(|byte| !ends.contains(byte)).count();
        let (cell, rest) = text.split_at(closed + after);
        text = rest.get(1..).unwrap_or_default();
        Some(match closed {
            0 => Written::Bare,
            _ if cell[closed..].trim().is_empty() => Written::Quoted(&cell[1..closed - 1]),
            _ => Written::Unclosed,
        })
    })
}

/// Whether a file that starts with this header and these rows quotes only where it must.
pub(super) fn is_sparing(text: &str, columns: usize, ends: [u8; 2]) -> bool {
    let needed = |(index, cell)| match cell {
        Written::Quoted(name) if index < columns => has_marks(name),
        Written::Quoted(inner) => needs_quotes(inner),
        _ => true,
    };
    written(text, ends).take(200 * columns).enumerate().all(needed)
}
