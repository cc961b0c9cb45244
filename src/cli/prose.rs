//! The result of `ASK`, as text for people.

use std::io::{self, IsTerminal, Write};

use arrow::datatypes::{DataType, Schema};
use unicode_width::UnicodeWidthStr;

use super::message::{Failure, printable, wants_colour};
use crate::Results;

/// Longer lines are hard to read, however wide the terminal.
const WIDEST: usize = 100;

/// The columns that `ASK` gives first.
const ASK: [&str; 8] = ["intent", "place", "lon", "lat", "year", "answer", "queries", "source"];

/// Whether a result is all of `ASK`'s, or an answer with at most its statements and source.
pub(super) fn suits(schema: &Schema) -> bool {
    let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let is_text =
        schema.field_with_name("answer").is_ok_and(|field| *field.data_type() == DataType::Utf8);
    let is_whole = names.starts_with(&ASK) && names.len() == 12;
    is_text && (is_whole || names.iter().all(|name| ASK[5..].contains(name)))
}

pub(super) fn write(results: &mut Results, out: &mut impl Write) -> Result<(), Failure> {
    let width = if io::stdout().is_terminal() {
        let width = comfy_table::Table::new().width().filter(|&width| width > 20);
        width.map_or(80, usize::from).min(WIDEST)
    } else {
        usize::MAX
    };
    let (dim, plain) = if wants_colour(&io::stdout()) { ("\x1b[2m", "\x1b[0m") } else { ("", "") };

    let schema = results.schema();
    for row in results.rows()? {
        let cell = |name| row[schema.index_of(name).ok()?].as_str();
        for line in cell("answer").unwrap_or("NULL").lines() {
            let indent = if line.starts_with("- ") { "  " } else { "" };
            writeln!(out, "{}", wrapped(line, width, indent))?;
        }
        if let Some(queries) = cell("queries") {
            writeln!(out, "\n{dim}The statements behind this answer:")?;
            // They are not wrapped, so that they can be copied.
            for line in queries.lines() {
                writeln!(out, "  {}", printable(line))?;
            }
            write!(out, "{plain}")?;
        }
    }
    Ok(())
}

/// A line broken between words, with an indent before its later parts.
fn wrapped(line: &str, width: usize, indent: &str) -> String {
    let mut text = String::new();
    let mut used = 0;
    for word in printable(line).split_inclusive(' ') {
        if used > indent.len() && used + word.trim_end().width() > width {
            text = format!("{}\n{indent}", text.trim_end());
            used = indent.len();
        }
        text += word;
        used += word.width();
    }
    text
}
