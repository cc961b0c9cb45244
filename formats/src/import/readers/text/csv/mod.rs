//! Reads CSV and its kin as columns of text.
//!
//! The start of the file shows its dialect and its header. Blank lines, repeats of the header and a
//! last row of totals are passed over. A row of the wrong shape is kept, and marked as malformed.

mod dialect;
mod quotes;
mod records;

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use csv::StringRecord;
use encoding_rs::Encoding;
use landql_core::{Context, Options, Result};

use self::dialect::{Dialect, Head};
use self::quotes::{Quoting, quotings, without_apostrophe};
use self::records::{Record, Records};
use super::builder::BatchBuilder;
use super::head::HEAD_RECORDS;
use super::totals;
use crate::import::cells::printed;
use crate::import::cells::quoting::{NULL, is_totals_label};
use crate::import::input::Input;
use crate::import::input::encoding::stated_encoding;
use crate::import::readers::{Header, Opened, PickColumns, RawBatch, TableReader};

/// How much of a file's start is looked at for its dialect, and so the limit on its first lines.
const HEAD_BYTES: u64 = 8 << 20;

struct CsvReader {
    input: Input,
    encoding: Option<&'static Encoding>,
    header: Header,
    dialect: Dialect,
    first_rows: Vec<ArrayRef>,
    /// The cells of a last row that only adds up the others.
    totals: Option<Vec<String>>,
}

pub(crate) fn open(input: &Input, options: &Options, context: &Context) -> Result<Opened> {
    let encoding = stated_encoding(options)?;
    let start = input.read_text_in(encoding, HEAD_BYTES)?;
    let text = String::from_utf8_lossy(&start);
    let is_whole_file = (start.len() as u64) < HEAD_BYTES;
    // pandas writes a frame without columns as one empty name.
    if is_whole_file && matches!(text.trim(), "" | "\"\"") {
        return Ok(None);
    }

    let Head { dialect, mut names, rows } = Head::sniff(&text, is_whole_file, options)?;
    if dialect.skipped_lines > 0 {
        context.note(format!(
            "the header is taken to be line {}; OPTIONS (skip = n) says how \
            many lines are above it",
            dialect.skipped_lines + 1
        ));
    }

    // A delimiter at the end of each line adds no column.
    let cells_of =
        |column: usize| rows.iter().map(move |row| row.get(column).filter(|cell| !cell.is_empty()));
    while names.last().is_some_and(String::is_empty)
        && cells_of(names.len() - 1).all(|cell| cell.is_none())
    {
        names.pop();
    }
    let first_rows = (0..names.len())
        .map(|column| Arc::new(cells_of(column).collect::<StringArray>()) as ArrayRef)
        .collect();

    // Totals can be checked only against all the rows.
    let has_every_row = is_whole_file && rows.len() + 1 < HEAD_RECORDS;
    let has_totals = has_every_row && totals::end_with_totals(&rows, dialect.notation);
    let totals = rows.last().filter(|_| has_totals).cloned();

    let header = Header {
        input: Some(input.clone()),
        names: names.iter().map(|name| without_apostrophe(name).unwrap_or(name).into()).collect(),
        is_empty: is_whole_file && rows.is_empty(),
        bytes: input.size()?,
        notation: Some(dialect.notation),
        ..Header::default()
    };
    let input = input.clone();
    Ok(Some(Box::new(CsvReader { input, encoding, header, dialect, first_rows, totals })))
}

impl CsvReader {
    /// What is wrong with a record's shape, if anything. A short one just lacks its last values.
    fn shape_fault(&self, record: &Record) -> Option<String> {
        if self.has_unclosed_quote(record) {
            return Some("a quotation mark opens here and is never closed".into());
        }

        let columns = self.header.names.len();
        let overflows = record.cells.iter().skip(columns).any(|cell| !cell.trim().is_empty());
        overflows
            .then(|| format!("it has {} cells, but the header has {columns}", record.cells.len()))
    }

    /// Whether a record's last cell has swallowed the rows after it.
    fn has_unclosed_quote(&self, record: &Record) -> bool {
        let Dialect { delimiter, terminator, .. } = self.dialect;
        let Some(last_cell) = record.cells.iter().next_back() else { return false };
        let mut later_lines = last_cell.trim_end().split(char::from(terminator)).skip(1).peekable();
        if later_lines.peek().is_none() {
            return false;
        }

        // A printed vector's lines may have as many commas as a row.
        let columns = self.header.names.len();
        let is_row =
            |line: &str| columns > 3 && line.split(char::from(delimiter)).count() == columns;
        record.cells.len() < columns
            || (later_lines.any(is_row) && printed::parse(last_cell).is_err())
            || matches!(
                quotings(record.text, self.dialect.cell_ends()).last(),
                Some(Quoting::Unclosed)
            )
    }

    /// Whether a record is the header again, as where files were put end to end.
    fn repeats_header(&self, cells: &StringRecord) -> bool {
        let names = &self.header.names;
        let is_name = |(cell, name): (&str, &String)| {
            let cell = cell.trim().trim_start_matches('\u{feff}');
            without_apostrophe(cell).unwrap_or(cell) == name
        };
        cells.len() >= names.len().max(2) && cells.iter().zip(names).all(is_name)
    }

    fn is_totals(&self, cells: &StringRecord) -> bool {
        self.totals.as_ref().is_some_and(|totals| cells.iter().map(str::trim).eq(totals))
    }

    /// Adds a record's cells to the present row. `quoted_text` is the record as written if its
    /// quotation marks mean anything, and otherwise empty.
    fn put(&self, cells: &StringRecord, quoted_text: &str, builder: &mut BatchBuilder) {
        let mut quotings = quotings(quoted_text, self.dialect.cell_ends());
        for (column, cell) in cells.iter().enumerate().take(self.header.names.len()) {
            let quoting = quotings.next();
            if !builder.wants(column) {
                continue;
            }

            // Quotation marks and an apostrophe each say that the cell is text, and not null.
            let quoted = quoting.and_then(Quoting::literal);
            let cell = quoted.as_deref().unwrap_or(cell.trim());
            let unescaped = without_apostrophe(cell);
            let is_literal = quoted.is_some() || unescaped.is_some();
            if is_literal || !matches!(cell, "" | NULL) {
                builder.put(column, unescaped.unwrap_or(cell), is_literal);
            }
        }
    }
}

impl TableReader for CsvReader {
    fn header(&self) -> &Header {
        &self.header
    }

    fn first_rows(&mut self, _: PickColumns) -> Result<Vec<ArrayRef>> {
        Ok(std::mem::take(&mut self.first_rows))
    }

    fn read(
        &mut self,
        is_wanted: &dyn Fn(usize) -> bool,
        context: &Context,
        on_batch: &mut dyn FnMut(RawBatch) -> Result<()>,
    ) -> Result<()> {
        let mut builder = BatchBuilder::new(self.header.names.len(), is_wanted, "line");
        self.input.with_text_in(self.encoding, |text, mut meter| {
            let mut records = Records::new(text, self.dialect)?;
            let mut is_past_header = false;
            // The line of the latest row, if that is labelled as totals.
            let mut labelled_line = None;

            while let Some(record) = records.next()? {
                let Record { cells, text, line, bytes } = record;
                let has_telling_quotes = self.dialect.quotes_sparingly && text.contains('"');
                let quoted_text = if has_telling_quotes { text } else { "" };

                if cells.as_slice().trim().is_empty() && !has_telling_quotes {
                    continue;
                }
                if !is_past_header || self.repeats_header(cells) {
                    is_past_header = true;
                    continue;
                }
                // Quotation marks that are not needed say that the label is a value.
                let is_labelled = is_totals_label(&cells[0]) && !quoted_text.starts_with('"');
                if is_labelled && self.is_totals(cells) {
                    context.note(format!("passed over line {line}, which has the rows' totals"));
                    continue;
                }

                self.put(cells, quoted_text, &mut builder);
                builder.end_row(line, bytes, self.shape_fault(&record));
                labelled_line = is_labelled.then_some(line);
                if builder.is_full() {
                    meter.report(context)?;
                    on_batch(builder.finish())?;
                }
            }

            if let Some(line) = labelled_line {
                context.note(format!(
                    "line {line} looks like a row of totals; check that it is not in the table"
                ));
            }
            meter.report(context)?;
            on_batch(builder.finish())
        })
    }
}
