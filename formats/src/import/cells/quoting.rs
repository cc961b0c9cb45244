//! How a CSV file says that a cell is text, though it looks like a number or like nothing.
//!
//! A writer that quotes only where it must says so with quotation marks, as PostgreSQL's and
//! GDAL's do. Many others quote decimals too, so text that looks like a decimal takes an
//! apostrophe instead, as does text that a spreadsheet would run.

use super::{Notation, could_be_number, read_word, trimmed};

/// What database dumps write for null.
pub(crate) const NULL: &str = "\\N";

/// What a spreadsheet's last row starts with, if it adds up the others.
const TOTALS_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];

#[inline]
pub(crate) fn is_totals_label(cell: &str) -> bool {
    let cell = trimmed(cell);
    TOTALS_LABELS.iter().any(|label| label.eq_ignore_ascii_case(cell))
}

/// Whether a spreadsheet would run some text as a formula, or would once its apostrophes were gone.
#[inline]
pub(crate) fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r']) || trimmed(text).starts_with(['=', '+', '-', '@'])
}

/// Whether some text is a number with more to it than digits.
#[inline]
pub(crate) fn is_figure(text: &str) -> bool {
    could_be_number(text)
        && !trimmed(text).bytes().all(|byte| byte.is_ascii_digit())
        && [Notation::Point, Notation::Comma]
            .iter()
            .any(|notation| notation.read(text).number().is_some())
}

/// Whether some text would be run as a formula, or read as a decimal, without an apostrophe.
#[inline]
pub(crate) fn needs_apostrophe(text: &str) -> bool {
    // Nearly all text starts with a letter that neither can start with.
    let starts_word = |byte: u8| byte.is_ascii_alphabetic() & !byte.eq_ignore_ascii_case(&b'i');
    if text.bytes().next().is_some_and(starts_word) {
        return false;
    }
    is_formula(text) || is_figure(text.trim_start_matches('\''))
}

/// For each byte, whether it could end a cell or a row, or open a quotation.
const IS_SEPARATOR: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128 {
        table[byte as usize] = matches!(byte, b',' | b';' | b'\t' | b'|' | b'"' | b'\n' | b'\r');
        byte += 1;
    }
    table
};

/// Whether some text has any such byte.
#[inline]
pub(crate) fn has_separators(text: &str) -> bool {
    // Most cells have none, and a loop that never stops early is quicker on those.
    text.bytes().fold(false, |any, byte| any | IS_SEPARATOR[usize::from(byte)])
}

/// Whether a cell that has any apostrophe it needs would be misread without quotation marks.
#[inline]
pub(crate) fn needs_quotes(cell: &str) -> bool {
    has_separators(cell)
        || trimmed(cell).len() != cell.len()
        || cell == NULL
        || is_totals_label(cell)
        || read_word(cell).is_some()
        || cell.bytes().all(|byte| byte.is_ascii_digit())
}
