//! The readers of CSV and JSON. They give every cell as text, and leave its type to be inferred.

mod builder;
mod csv;
pub(crate) mod json;

pub(super) use self::csv::open as open_csv;
pub(super) use self::json::open as open_json;

/// The most bytes that one row may have. Without a limit, an unclosed quotation mark or bracket
/// would take all the memory.
const LONGEST_ROW: usize = 64 << 20;
