//! How a CSV file says that a cell is text, though it looks like a number or like nothing.
//!
//! A writer that quotes only where it must says so with quotation marks, as PostgreSQL's and
//! GDAL's do. Many others quote decimals too, so text that looks like a decimal takes an
//! apostrophe instead, as does text that a spreadsheet would run.

use super::{Cell, Notation};

/// What database dumps write for null.
pub(crate) const NULL: &str = "\\N";

/// What a spreadsheet's last row starts with, if it adds up the others.
const TOTALS_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];

pub(crate) fn is_totals_label(cell: &str) -> bool {
    TOTALS_LABELS.iter().any(|label| label.eq_ignore_ascii_case(cell.trim()))
}

/// Whether a spreadsheet would run some text as a formula, or would once its apostrophes were gone.
pub(crate) fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Whether some text is a number with more to it than digits.
pub(crate) fn is_figure(text: &str) -> bool {
    !text.trim().bytes().all(|byte| byte.is_ascii_digit())
        && [Notation::Point, Notation::Comma]
            .iter()
            .any(|notation| notation.read(text).number().is_some())
}

/// Whether some text would be run as a formula, or read as a decimal, without an apostrophe.
pub(crate) fn needs_apostrophe(text: &str) -> bool {
    is_formula(text) || is_figure(text.trim_start_matches('\''))
}

/// Whether some text has a character that could end a cell or a row, or open a quotation.
pub(crate) fn has_separators(text: &str) -> bool {
    text.contains([',', ';', '\t', '|', '"', '\n', '\r'])
}

/// Whether a cell that has any apostrophe it needs would be misread without quotation marks.
pub(crate) fn needs_quotes(cell: &str) -> bool {
    has_separators(cell)
        || cell.trim() != cell
        || cell == NULL
        || is_totals_label(cell)
        || (Notation::Point.read(cell) != Cell::Text && !is_figure(cell))
}
