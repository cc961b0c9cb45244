//! Reads CSV and its kin as columns of text.
//!
//! The start of the file shows its dialect and its header. Blank lines, repeats of the header and a
//! last row of totals are passed over. A row of the wrong shape is kept, and marked as malformed.
//!
//! One thread reads the text in `pieces`, and the others cut those into `records`, a batch for each.

mod dialect;
mod pieces;
mod quotes;
mod records;

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use encoding_rs::Encoding;
use landql_core::{Context, Options, Result};
use landql_storage::run_in_order;

use self::dialect::{BYTE_ORDER_MARK, Dialect, Head};
use self::pieces::{Piece, Pieces};
use self::quotes::{Quoting, quotings, without_apostrophe};
use self::records::{Record, unquoted};
use super::builder::BatchBuilder;
use super::head::HEAD_RECORDS;
use super::totals;
use crate::import::cells::quoting::{NULL, is_totals_label};
use crate::import::cells::{printed, trimmed};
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

/// What a piece of the file holds.
struct ParsedPiece {
    batch: RawBatch,
    /// Whether the batch's last row is labelled as totals.
    ends_with_label: bool,
    /// The lines that were passed over as totals.
    totals_lines: Vec<u64>,
    /// Whether the header is in this piece, or in an earlier one.
    is_past_header: bool,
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
    fn parse(
        &self,
        piece: &Piece,
        is_wanted: &[bool],
        is_past_header: bool,
    ) -> Result<ParsedPiece> {
        let mut builder = BatchBuilder::new(is_wanted.len(), &|column| is_wanted[column], "line");
        builder.reserve(piece.rows);
        let wanted: Vec<usize> = (0..is_wanted.len()).filter(|&column| is_wanted[column]).collect();

        let mut is_past_header = is_past_header;
        let mut ends_with_label = false;
        let mut totals_lines = Vec::new();
        let mut records = piece.records(self.dialect)?;
        while let Some(record) = records.next() {
            let has_telling_quotes = self.dialect.quotes_sparingly && record.has_quotes;
            if !has_telling_quotes && record.cells().all(|cell| cell.trim().is_empty()) {
                continue;
            }
            if !is_past_header || self.repeats_header(record) {
                is_past_header = true;
                continue;
            }

            // Quotation marks that are not needed say that the label is a value.
            let first = record.written(0);
            let is_labelled = !(has_telling_quotes && first.starts_with('"'))
                && is_totals_label(&unquoted(first));
            if is_labelled && self.is_totals(record) {
                totals_lines.push(record.line);
                continue;
            }

            for &column in wanted.iter().take_while(|&&column| column < record.width()) {
                let written = record.written(column);
                if written.starts_with('"') {
                    self.put_quoted(written, column, &mut builder);
                } else {
                    put(trimmed(written), false, column, &mut builder);
                }
            }
            builder.end_row(record.line, 0, self.shape_fault(record));
            ends_with_label = is_labelled;
        }
        Ok(ParsedPiece { batch: builder.finish(), ends_with_label, totals_lines, is_past_header })
    }

    /// What is wrong with a record's shape, if anything. A short one just lacks its last values.
    fn shape_fault(&self, record: Record) -> Option<String> {
        if record.spans_lines && self.has_unclosed_quote(record) {
            return Some("a quotation mark opens here and is never closed".into());
        }

        let columns = self.header.names.len();
        let is_filled = |column| !unquoted(record.written(column)).trim().is_empty();
        let overflows = (columns..record.width()).any(is_filled);
        overflows.then(|| format!("it has {} cells, but the header has {columns}", record.width()))
    }

    /// Whether a record's last cell has swallowed the rows after it.
    fn has_unclosed_quote(&self, record: Record) -> bool {
        let Dialect { delimiter, terminator, .. } = self.dialect;
        let written = record.written(record.width() - 1);
        let last_cell = unquoted(written);
        let mut later_lines = last_cell.trim_end().split(char::from(terminator)).skip(1).peekable();
        if later_lines.peek().is_none() {
            return false;
        }

        // A printed vector's lines may have as many commas as a row.
        let columns = self.header.names.len();
        let is_row =
            |line: &str| columns > 3 && line.split(char::from(delimiter)).count() == columns;
        record.width() < columns
            || (later_lines.any(is_row) && printed::parse(&last_cell).is_err())
            || matches!(self.quoting(written), Quoting::Unclosed)
    }

    fn quoting<'a>(&self, written: &'a str) -> Quoting<'a> {
        quotings(written, self.dialect.cell_ends()).next().unwrap_or(Quoting::Bare)
    }

    /// Whether a record is the header again, as where files were put end to end.
    fn repeats_header(&self, record: Record) -> bool {
        let names = &self.header.names;
        record.width() >= names.len().max(2)
            && record.cells().zip(names).all(|(cell, name)| {
                let cell = cell.trim().trim_start_matches(BYTE_ORDER_MARK);
                without_apostrophe(cell).unwrap_or(cell) == name
            })
    }

    fn is_totals(&self, record: Record) -> bool {
        let cells: Vec<String> = record.cells().map(|cell| cell.trim().into()).collect();
        self.totals == Some(cells)
    }

    /// Adds a cell that starts with a quotation mark to the present row.
    fn put_quoted(&self, written: &str, column: usize, builder: &mut BatchBuilder) {
        if self.dialect.quotes_sparingly && self.quoting(written).is_literal() {
            put(&unquoted(trimmed(written)), true, column, builder);
        } else {
            put(trimmed(&unquoted(written)), false, column, builder);
        }
    }
}

/// Adds a cell to the present row. Quotation marks and an apostrophe each say that it is text, and
/// not null.
#[inline(always)]
fn put(cell: &str, is_quoted_text: bool, column: usize, builder: &mut BatchBuilder) {
    let unescaped = without_apostrophe(cell);
    let is_literal = is_quoted_text || unescaped.is_some();
    if is_literal || !matches!(cell, "" | NULL) {
        builder.put(column, unescaped.unwrap_or(cell), is_literal);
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
        let reader = &*self;
        let columns = reader.header.names.len();
        let is_wanted: &[bool] = &(0..columns).map(is_wanted).collect::<Vec<_>>();

        // The line of the latest row, if that is labelled as totals.
        let mut labelled_line = None;
        let mut consume = |piece: ParsedPiece| {
            for line in piece.totals_lines {
                context.note(format!("passed over line {line}, which has the rows' totals"));
            }
            if let Some(&line) = piece.batch.row_numbers.last() {
                labelled_line = piece.ends_with_label.then_some(line);
            }
            on_batch(piece.batch)
        };

        reader.input.with_text_in(reader.encoding, |text, mut meter| {
            let mut pieces = Pieces::new(text, reader.dialect, columns)?;

            // Until the header is found, each piece depends on the one before.
            let mut is_past_header = false;
            while !is_past_header && let Some(piece) = pieces.next()? {
                meter.report(context)?;
                let parsed = reader.parse(&piece, is_wanted, false)?;
                is_past_header = parsed.is_past_header;
                consume(parsed)?;
            }

            run_in_order(
                |jobs| {
                    while let Some(piece) = pieces.next()? {
                        meter.report(context)?;
                        jobs.start(move || reader.parse(&piece, is_wanted, true))?;
                    }
                    Ok(())
                },
                consume,
            )
        })?;

        if let Some(line) = labelled_line {
            context.note(format!(
                "line {line} looks like a row of totals; check that it is not in the table"
            ));
        }
        Ok(())
    }
}
