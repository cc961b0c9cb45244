//! Reads CSV and its kin as columns of text.

use std::io::{self, Read};
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use csv::StringRecord;
use landql_core::{Context, Error, Options, Result};

use super::cell::Notation;
use super::cells::Cells;
use super::dialect::{Dialect, HEAD_RECORDS, Head};
use super::input::{Input, LONGEST_ROW, unreadable};
use super::quoting::{NULL, Written, unguarded, written};
use super::source::{Raw, Source};
use super::totals;

/// How much of a file's start is looked at for its dialect, and so the limit on its first lines.
const HEAD_BYTES: u64 = 8 << 20;

pub(super) struct Delimited {
    input: Input,
    bytes: u64,
    dialect: Dialect,
    names: Vec<String>,
    head: Vec<ArrayRef>,
    is_empty: bool,
    /// The cells of a last row that only adds up the others.
    totals: Option<Vec<String>>,
}

impl Delimited {
    /// `None` if the file is blank.
    pub fn open(input: &Input, options: &Options, context: &Context) -> Result<Option<Self>> {
        let mut start = Vec::new();
        input.with_text(|text, _| {
            text.take(HEAD_BYTES).read_to_end(&mut start).map_err(unreadable)
        })?;
        let text = String::from_utf8_lossy(&start);
        let whole = (start.len() as u64) < HEAD_BYTES;
        // pandas writes a frame without columns as one empty name.
        if whole && matches!(text.trim(), "" | "\"\"") {
            return Ok(None);
        }
        let Head { dialect, mut names, rows } = Head::sniff(&text, whole, options)?;
        if dialect.skipped_lines > 0 {
            context.note(format!(
                "the header is taken to be line {}; OPTIONS (skip = n) says how \
                many lines are above it",
                dialect.skipped_lines + 1
            ));
        }
        let cell = |row: &Vec<String>, column: usize| {
            row.get(column).filter(|cell| !cell.is_empty()).cloned()
        };
        // A delimiter at the end of each line adds no column.
        while names.last().is_some_and(String::is_empty)
            && rows.iter().all(|row| cell(row, names.len() - 1).is_none())
        {
            names.pop();
        }
        let head = (0..names.len())
            .map(|column| {
                Arc::new(StringArray::from_iter(rows.iter().map(|row| cell(row, column)))) as _
            })
            .collect();
        let names = names.iter().map(|name| unguarded(name).unwrap_or(name).to_owned()).collect();
        let is_empty = whole && rows.is_empty();
        let has_every_row = whole && rows.len() + 1 < HEAD_RECORDS;
        let has_totals = has_every_row && totals::end_with_totals(&rows, dialect.notation);
        let totals = rows.last().filter(|_| has_totals).cloned();
        let (input, bytes) = (input.clone(), input.size()?);
        Ok(Some(Self { input, bytes, dialect, names, head, is_empty, totals }))
    }

    /// What is wrong with a record's shape, if anything. A short one just lacks its last values.
    fn misshapen(&self, record: &StringRecord, text: &str) -> Option<String> {
        let (Dialect { delimiter, terminator, .. }, columns) = (self.dialect, self.names.len());
        let last = record.iter().next_back()?;
        let mut lines = last.trim_end().split(char::from(terminator)).skip(1);
        let is_row =
            |line: &str| columns > 3 && line.split(char::from(delimiter)).count() == columns;
        let swallowed = lines.clone().next().is_some()
            && (record.len() < columns
                // A printed vector's lines may have as many commas as a row.
|| (lines.any(is_row) && super::printed::parse(last).is_err())
                || matches!(written(text, self.dialect.ends()).last(), Some(Written::Unclosed)));
        if swallowed {
            return Some("a quotation mark opens here and is never closed".into());
        }
        let overflows = record.iter().skip(columns).any(|cell| !cell.trim().is_empty());
        overflows.then(|| format!("it has {} cells, but the header has {columns}", record.len()))
    }

    /// Whether a record is the header again, as where files were put end to end.
    fn repeats_header(&self, record: &StringRecord) -> bool {
        let is_name = |(cell, name): (&str, &String)| {
            let cell = cell.trim().trim_start_matches('\u{feff}');
            unguarded(cell).unwrap_or(cell) == name
        };
        record.len() >= self.names.len().max(2) && record.iter().zip(&self.names).all(is_name)
    }

    /// Adds a record's cells to the present row. `text` is the record as written, if its quotation
    /// marks mean anything.
    fn put(&self, record: &StringRecord, text: &str, cells: &mut Cells) {
        let mut forms = written(text, self.dialect.ends());
        for (column, cell) in record.iter().enumerate().take(self.names.len()) {
            let form = forms.next();
            if !cells.wants(column) {
                continue;
            }
            let exact = form.and_then(Written::literal);
            let cell = exact.as_deref().unwrap_or(cell.trim());
            let behind = unguarded(cell);
            let literal = exact.is_some() || behind.is_some();
            if literal || !matches!(cell, "" | NULL) {
                cells.put(column, behind.unwrap_or(cell), literal);
            }
        }
    }
}

/// Keeps the bytes of the record being read, since the parser does not say which cells were
/// quoted. It fails on one endless row, which would take all the memory.
struct Recorder<R> {
    inner: R,
    kept: Vec<u8>,
    /// Where in `kept` the next record starts.
    start: usize,
}

impl<R> Recorder<R> {
    fn take(&mut self, bytes: usize) -> &[u8] {
        self.start += bytes;
        &self.kept[self.start - bytes..self.start]
    }
}

impl<R: Read> Read for Recorder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.kept.drain(..std::mem::take(&mut self.start));
        if self.kept.len() > LONGEST_ROW {
            return Err(io::Error::other(
                "the row is over 64 MiB long; a quotation mark may be unclosed",
            ));
        }
        self.inner.read(buffer).inspect(|&read| self.kept.extend(&buffer[..read]))
    }
}

impl Source for Delimited {
    fn input(&self) -> Option<&Input> {
        Some(&self.input)
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn is_empty(&self) -> bool {
        self.is_empty
    }

    fn head(&mut self) -> Result<Vec<ArrayRef>> {
        Ok(std::mem::take(&mut self.head))
    }

    fn notation(&self) -> Option<Notation> {
        Some(self.dialect.notation)
    }

    fn steps(&self) -> u64 {
        self.bytes
    }

    fn read(
        &mut self,
        wanted: &dyn Fn(usize) -> bool,
        context: &Context,
        each: &mut dyn FnMut(Raw) -> Result<()>,
    ) -> Result<()> {
        let Dialect { terminator, skipped_lines, sparing, .. } = self.dialect;
        let mut cells = Cells::new((0..self.names.len()).map(wanted), "line");
        self.input.with_text(|text, mut meter| {
            (0..skipped_lines)
                .try_for_each(|_| text.skip_until(terminator).map(drop))
                .map_err(unreadable)?;
            let mut reader = self.dialect.reader(Recorder { inner: text, kept: vec![], start: 0 });
            let mut record = StringRecord::new();
            let mut next_line = skipped_lines as u64 + 1;
            let (mut past_header, mut total) = (false, None);
            loop {
                let start = reader.position().byte();
                let read = reader.read_record(&mut record);
                let length = (reader.position().byte() - start) as usize;
                let bytes = reader.get_mut().take(length);
                let blank_lines = bytes.iter().take_while(|&&byte| byte == terminator).count();
                let line = next_line + blank_lines as u64;
                next_line += bytes.iter().filter(|&&byte| byte == terminator).count() as u64;
                if !read.map_err(|error| not_read(&error, line))? {
                    break;
                }
                let text = str::from_utf8(&bytes[blank_lines..]).unwrap_or_default();
                let quoted = if sparing && text.contains('"') { text } else { "" };
                if (record.as_slice().trim().is_empty() && quoted.is_empty())
                    || !std::mem::replace(&mut past_header, true)
                    || self.repeats_header(&record)
                {
                    continue;
                }
                // Quotation marks that are not needed say that the label is a value.
                let is_labelled = totals::is_label(&record[0]) && !quoted.starts_with('"');
                let cells_match = |own: &Vec<String>| record.iter().map(str::trim).eq(own);
                if is_labelled && self.totals.as_ref().is_some_and(cells_match) {
                    context.note(format!("passed over line {line}, which has the rows' totals"));
                    continue;
                }
                self.put(&record, quoted, &mut cells);
                cells.end_row(line, length, self.misshapen(&record, text));
                total = is_labelled.then_some(line);
                if cells.is_full() {
                    meter.report(context)?;
                    each(cells.take())?;
                }
            }
            if let Some(line) = total {
                context.note(format!(
                    "line {line} looks like a row of totals; check that it is not in the table"
                ));
            }
            meter.report(context)?;
            each(cells.take())
        })
    }
}

fn not_read(error: &csv::Error, line: u64) -> Error {
    match error.kind() {
        csv::ErrorKind::Utf8 { .. } => {
            Error::data(format!("line {line} is not UTF-8")).help("save the file as CSV (UTF-8)")
        }
        _ => Error::data(format!("line {line}: {error}")),
    }
}
