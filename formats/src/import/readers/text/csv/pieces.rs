//! Reads CSV in pieces of whole records, so that each can be parsed on another core.
//!
//! A record ends at a terminator that is outside any quotation, so this one quick pass looks only
//! at those and at the quotation marks. It counts the lines on its way.

use std::io::BufRead;

use landql_core::{Error, Result};

use super::dialect::{BYTE_ORDER_MARK, Dialect};
use super::records::{Quotation, Records, SyntaxBytes};
use crate::import::input::{ENCODING_HELP, unreadable};
use crate::import::readers::text::LONGEST_ROW;

/// A piece of this size stays in a core's cache while it is parsed.
const LEAST_BYTES: usize = 1 << 20;

/// Each column costs a few allocations in each piece, so a very wide file has larger pieces.
const BYTES_PER_COLUMN: usize = 2 << 10;
const MOST_BYTES: usize = 16 << 20;

/// A short row takes little of the file, but still has a null in each column.
const MOST_CELLS: usize = 1 << 20;

/// Some whole records.
pub(super) struct Piece {
    pub bytes: Vec<u8>,
    /// Counted from 1.
    first_line: u64,
    /// How many records it has, at most.
    pub rows: usize,
}

impl Piece {
    pub fn records(&self, dialect: Dialect) -> Result<Records<'_>> {
        match str::from_utf8(&self.bytes) {
            Ok(text) => Ok(Records::new(text, dialect.cell_ends(), self.first_line)),
            Err(error) => {
                let line = self.line_of_record(error.valid_up_to(), dialect);
                Err(Error::data(format!("line {line} is not UTF-8")).help(ENCODING_HELP))
            }
        }
    }

    /// The first line of the record that has the byte at `position`.
    fn line_of_record(&self, position: usize, dialect: Dialect) -> u64 {
        let text = String::from_utf8_lossy(&self.bytes[..=position]);
        let mut records = Records::new(&text, dialect.cell_ends(), self.first_line);
        let lines = std::iter::from_fn(|| records.next().map(|record| record.line));
        lines.last().unwrap_or(self.first_line)
    }
}

pub(super) struct Pieces<'a> {
    text: &'a mut dyn BufRead,
    dialect: Dialect,
    next_line: u64,
    /// A piece ends with the record that takes it to either of these.
    enough_bytes: usize,
    enough_rows: usize,
}

impl<'a> Pieces<'a> {
    /// The pieces after the dialect's skipped lines, so with the header.
    pub fn new(text: &'a mut dyn BufRead, dialect: Dialect, columns: usize) -> Result<Self> {
        for _ in 0..dialect.skipped_lines {
            text.skip_until(dialect.terminator).map_err(unreadable)?;
        }
        if text.fill_buf().map_err(unreadable)?.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            text.consume(BYTE_ORDER_MARK.len());
        }

        Ok(Self {
            text,
            dialect,
            next_line: dialect.skipped_lines as u64 + 1,
            enough_bytes: (columns * BYTES_PER_COLUMN).clamp(LEAST_BYTES, MOST_BYTES),
            enough_rows: MOST_CELLS / columns.max(1),
        })
    }

    pub fn next(&mut self) -> Result<Option<Piece>> {
        // The last record takes it a little past what is enough.
        let bytes = Vec::with_capacity(self.enough_bytes + self.enough_bytes / 8);
        let mut piece = Piece { bytes, first_line: self.next_line, rows: 1 };
        let mut quotation = Quotation::default();
        let mut record_start = 0;
        let mut record_line = self.next_line;

        loop {
            let in_line = |why: &dyn std::fmt::Display| format!("line {record_line}: {why}");
            if piece.bytes.len() - record_start > LONGEST_ROW {
                let why = "the row is over 64 MiB long; a quotation mark may be unclosed";
                return Err(Error::data(in_line(&why)));
            }
            let more = self.text.fill_buf().map_err(|error| Error::data(in_line(&error)))?;
            if more.is_empty() {
                return Ok((!piece.bytes.is_empty()).then_some(piece));
            }

            let start = piece.bytes.len();
            piece.bytes.extend_from_slice(more);
            for offset in SyntaxBytes::new(&piece.bytes[start..], [self.dialect.terminator; 2]) {
                let position = start + offset;
                if piece.bytes[position] == b'"' {
                    quotation.add_mark(&piece.bytes, position, self.dialect.cell_ends());
                    continue;
                }
                self.next_line += 1;
                if quotation.is_open {
                    continue;
                }

                record_start = position + 1;
                record_line = self.next_line;
                if record_start >= self.enough_bytes || piece.rows >= self.enough_rows {
                    self.text.consume(record_start - start);
                    piece.bytes.truncate(record_start);
                    return Ok(Some(piece));
                }
                piece.rows += 1;
            }
            self.text.consume(piece.bytes.len() - start);
        }
    }
}
