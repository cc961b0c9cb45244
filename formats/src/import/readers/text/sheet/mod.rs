//! Reads one sheet of a workbook from Excel or LibreOffice, as columns of text.
//!
//! A spreadsheet's column has no type: numbers are stored as text, and words stand among numbers.
//! So its cells are judged as those of CSV are, and by the same rules it loses any titles above its
//! header, repeats of the header, and a last row of totals. The sheet is held in memory.

mod cells;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use landql_core::{Context, Options, Result};

use self::cells::{Content, SheetRow};
use super::builder::BatchBuilder;
use super::head::{self, HEAD_RECORDS, SNIFFED_RECORDS};
use super::totals::end_with_totals;
use crate::import::cells::Notation;
use crate::import::cells::quoting::is_totals_label;
use crate::import::input::Input;
use crate::import::readers::{Header, Opened, PickColumns, RawBatch, TableReader};

struct SheetReader {
    header: Header,
    /// The rows beneath the header, with their columns counted as the table's.
    rows: Vec<SheetRow>,
    notation: Notation,
}

pub(crate) fn open(input: &Input, options: &Options, context: &Context) -> Result<Opened> {
    let mut rows = cells::read(input, options, context)?;
    let skipped = options.count("skip", 0..=10_000)?;
    rows.retain(|row| row.number > skipped.unwrap_or(0) as u64);
    if rows.is_empty() {
        return Ok(None);
    }

    let titles = if skipped.is_some() { 0 } else { find_header(&rows) };
    if titles > 0 {
        context.note(format!(
            "the header is taken to be row {}; OPTIONS (skip = n) says how many rows are above it",
            rows[titles].number
        ));
    }
    rows.drain(..titles);
    let width = close_up_columns(&mut rows);

    let header_row = rows.remove(0);
    let names = texts(&header_row, width, Notation::Point);
    head::refuse_numbers(&names, Notation::Point, format_args!("row {}", header_row.number))?;
    rows.retain(|row| !repeats(row, &header_row));

    let notation = infer_notation(&names, &rows, options)?;
    drop_totals(&mut rows, width, notation, context);

    let header = Header {
        input: Some(input.clone()),
        names,
        is_empty: rows.is_empty(),
        bytes: input.size()?,
        notation: Some(notation),
        ..Header::default()
    };
    Ok(Some(Box::new(SheetReader { header, rows, notation })))
}

/// A row's cells in the first `width` columns. A blank one is empty.
fn texts(row: &SheetRow, width: usize, notation: Notation) -> Vec<String> {
    let mut texts = vec![String::new(); width];
    for cell in row.cells.iter().filter(|cell| cell.column < width) {
        texts[cell.column] = cell.content.to_text(notation);
    }
    texts
}

/// The index of the header among some rows, of which there is at least one.
fn find_header(rows: &[SheetRow]) -> usize {
    // The table may start in any column, and have blank ones. Its columns are those that the later
    // rows use, as titles come first.
    let first_rows = &rows[..rows.len().min(SNIFFED_RECORDS)];
    let later_cells = first_rows[first_rows.len() / 2..].iter().flat_map(|row| &row.cells);
    let columns: BTreeSet<usize> = later_cells.map(|cell| cell.column).collect();
    let columns: Vec<usize> = columns.into_iter().collect();

    let to_record = |row: &SheetRow| {
        let mut record = Vec::new();
        for cell in &row.cells {
            if let Ok(index) = columns.binary_search(&cell.column) {
                record.resize(index, String::new());
                record.push(cell.content.to_text(Notation::Point));
            }
        }
        record
    };
    let records: Vec<Vec<String>> = first_rows.iter().map(to_record).collect();

    let width = head::usual_width(&records).unwrap_or(0);
    head::find_header(records.into_iter().enumerate(), width).unwrap_or(0)
}

/// Numbers the columns that hold anything from 0, and returns how many there are.
fn close_up_columns(rows: &mut [SheetRow]) -> usize {
    let used: BTreeSet<usize> =
        rows.iter().flat_map(|row| &row.cells).map(|cell| cell.column).collect();
    let used: Vec<usize> = used.into_iter().collect();
    for cell in rows.iter_mut().flat_map(|row| &mut row.cells) {
        cell.column = used.partition_point(|&column| column < cell.column);
    }
    used.len()
}

/// Whether a row is the header again, as where tables were pasted end to end.
fn repeats(row: &SheetRow, header: &SheetRow) -> bool {
    header.cells.len() > 1 && row.cells == header.cells
}

/// Takes out a last row of totals, or notes one that cannot be shown to add up the others.
fn drop_totals(rows: &mut Vec<SheetRow>, width: usize, notation: Notation, context: &Context) {
    let is_labelled = |row: &&SheetRow| is_totals_label(&row.cells[0].content.to_text(notation));
    let Some(number) = rows.last().filter(is_labelled).map(|row| row.number) else { return };

    let adds_up = rows.len() < HEAD_RECORDS && {
        let all: Vec<Vec<String>> = rows.iter().map(|row| texts(row, width, notation)).collect();
        end_with_totals(&all, notation)
    };
    if adds_up {
        rows.pop();
        context.note(format!("passed over row {number}, which has the rows' totals"));
    } else {
        context.note(format!(
            "row {number} looks like a row of totals; check that it is not in the table"
        ));
    }
}

/// The decimal mark of the numbers that are stored as text.
fn infer_notation(names: &[String], rows: &[SheetRow], options: &Options) -> Result<Notation> {
    let cells = rows.iter().flat_map(|row| &row.cells);
    let texts = cells.filter_map(|cell| match &cell.content {
        Content::Text(text) => Some((text, &names[cell.column])),
        Content::Number(_) => None,
    });
    head::notation(texts, Notation::Point, options)
}

impl TableReader for SheetReader {
    fn header(&self) -> &Header {
        &self.header
    }

    fn first_rows(&mut self, _: PickColumns) -> Result<Vec<ArrayRef>> {
        let width = self.header.names.len();
        let rows = self.rows.iter().take(SNIFFED_RECORDS);
        let rows: Vec<Vec<String>> = rows.map(|row| texts(row, width, self.notation)).collect();

        let column = |index: usize| {
            let cells = rows.iter().map(|row| Some(&row[index]).filter(|cell| !cell.is_empty()));
            Arc::new(cells.collect::<StringArray>()) as ArrayRef
        };
        Ok((0..width).map(column).collect())
    }

    fn read(
        &mut self,
        is_wanted: &dyn Fn(usize) -> bool,
        context: &Context,
        on_batch: &mut dyn FnMut(RawBatch) -> Result<()>,
    ) -> Result<()> {
        let mut send = |batch: RawBatch| {
            let share = self.header.bytes * batch.rows() as u64 / self.rows.len().max(1) as u64;
            on_batch(batch)?;
            context.advance(share)
        };

        let mut builder = BatchBuilder::new(self.header.names.len(), is_wanted, "row");
        for row in &self.rows {
            let mut bytes = 0;
            for cell in &row.cells {
                if builder.wants(cell.column) {
                    let text = cell.content.to_text(self.notation);
                    builder.put(cell.column, &text, false);
                    bytes += text.len();
                }
            }

            builder.end_row(row.number, bytes, None);
            if builder.is_full() {
                send(builder.finish())?;
            }
        }
        send(builder.finish())
    }
}
