//! What the first rows of CSV or of a spreadsheet show: where the header is, and how numbers are
//! written.

use std::fmt::Arguments;

use landql_core::{Error, Options, Result};

use crate::import::cells::{Cell, Notation, ambiguous_number, is_ambiguous};

/// How many records are looked at for the delimiter, the header and the decimal mark.
pub(super) const SNIFFED_RECORDS: usize = 200;

/// How many are looked at for what the columns hold.
pub(super) const HEAD_RECORDS: usize = 5000;

/// A record's length without its empty last cells.
pub(super) fn width(record: &[String]) -> usize {
    record.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// How many columns the rows have. Only the later records count, as titles come first.
pub(super) fn usual_width(records: &[Vec<String>]) -> Option<usize> {
    let mut widths: Vec<usize> =
        records[records.len() / 2..].iter().map(|record| width(record)).collect();
    widths.sort_unstable();
    Some(widths.chunk_by(usize::eq).max_by_key(|run| run.len())?[0])
}

/// The index of the header's line, above rows of so many columns. `lines` are those that hold
/// anything, each with its index.
///
/// The header is the first line that fills most of a row's width; titles and comments do not.
pub(super) fn find_header(
    mut lines: impl Iterator<Item = (usize, Vec<String>)>,
    columns: usize,
) -> Option<usize> {
    let mut sparse_above = None;
    let (line, record) = loop {
        let (line, record) = lines.next()?;
        if 2 * record.iter().filter(|cell| !cell.is_empty()).count() > columns {
            break (line, record);
        }
        sparse_above = Some((line, record));
    };

    // In a narrow table a title can fill most of the width. So one such line is passed over if
    // it is too short for the rows, and the next holds names and nothing else.
    let is_number = |cell: &String| cell.parse::<f64>().is_ok();
    if record.len() < columns
        && let Some((next_line, names)) = lines.next()
        && names.len() >= columns
        && !names.iter().any(is_number)
    {
        return Some(next_line);
    }

    // A line of values is no header, so the sparse one above it must be. But a long line of
    // numbers may be a header, as axes may be named 0, 1, 2.
    if let Some((line_above, names)) = sparse_above
        && names.len() >= columns
        && record.len() < 16
        && is_number(&record[0])
    {
        return Some(line_above);
    }
    Some(line)
}

/// Fails if a header is a row of values. `position` says where it is.
pub(super) fn refuse_numbers(
    names: &[String],
    notation: Notation,
    position: Arguments,
) -> Result<()> {
    let is_decimal = |name: &&String| matches!(notation.read(name), Cell::Float(_));
    if 2 * names.iter().filter(is_decimal).count() > names.len() {
        let message = format!("{position} holds numbers, where the columns' names should be");
        return Err(Error::data(message).help("add a header"));
    }
    Ok(())
}

/// The decimal mark that the user states, or else by a vote among the cells that are numbers with
/// only one of the two. Each cell comes with its column's name. `likelier` wins if none votes.
pub(super) fn notation<'a>(
    cells: impl Iterator<Item = (&'a String, &'a String)>,
    likelier: Notation,
    options: &Options,
) -> Result<Notation> {
    if let Some(mark) = options.choice("decimal", &[".", ","])? {
        return Ok(if mark == "," { Notation::Comma } else { Notation::Point });
    }

    let mut points = 0;
    let mut commas = 0;
    let mut first_ambiguous = None;
    for (cell, name) in cells.filter(|(cell, _)| cell.contains(['.', ','])) {
        let is_number = |notation: Notation| notation.read(cell).number().is_some();
        match (is_number(Notation::Point), is_number(Notation::Comma)) {
            (true, false) => points += 1,
            (false, true) => commas += 1,
            _ if first_ambiguous.is_none() && is_ambiguous(cell) => {
                first_ambiguous = Some((cell, name));
            }
            _ => {}
        }
    }
    if points + commas > 0 {
        return Ok(if commas > points { Notation::Comma } else { Notation::Point });
    }

    // Unless decimal commas are likelier, `1.234` is taken to have decimals.
    if let Some((cell, name)) = first_ambiguous
        && (likelier == Notation::Comma || cell.contains(','))
    {
        return Err(ambiguous_number(cell).in_cell(format_args!("its first rows"), name));
    }
    Ok(likelier)
}
