//! The readers of CSV, JSON and spreadsheets. They give every cell as text, and leave its type to be
//! inferred.

mod builder;
mod csv;
mod head;
pub(crate) mod json;
mod sheet;
mod totals;

pub(super) use self::csv::open as open_csv;
pub(super) use self::json::open as open_json;
pub(super) use self::sheet::open as open_sheet;

/// The most bytes that one row may have. Without a limit, an unclosed quotation mark or bracket
/// would take all the memory.
const LONGEST_ROW: usize = 64 << 20;
