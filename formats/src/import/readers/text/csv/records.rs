//! Cuts CSV into records, each with its line and its text as written. The parser does not say which
//! cells were quoted, so the bytes are recorded on their way into it.

use std::io::{self, BufRead, Read};

use csv::StringRecord;
use landql_core::{Error, Result};

use super::dialect::Dialect;
use crate::import::input::{ENCODING_HELP, unreadable};
use crate::import::readers::text::LONGEST_ROW;

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub cells: &'a StringRecord,
    /// The record as written, with its quotation marks.
    pub text: &'a str,
    /// The line that it starts on, counted from 1.
    pub line: u64,
    /// How much of the file it took, with any blank lines before it.
    pub bytes: usize,
}

pub(super) struct Records<'a> {
    parser: csv::Reader<Recorder<'a>>,
    cells: StringRecord,
    terminator: u8,
    next_line: u64,
}

impl<'a> Records<'a> {
    /// The records after the dialect's skipped lines, so the header too.
    pub fn new(text: &'a mut dyn BufRead, dialect: Dialect) -> Result<Self> {
        for _ in 0..dialect.skipped_lines {
            text.skip_until(dialect.terminator).map_err(unreadable)?;
        }
        Ok(Self {
            parser: dialect.parser(Recorder { inner: text, recorded: Vec::new(), start: 0 }),
            cells: StringRecord::new(),
            terminator: dialect.terminator,
            next_line: dialect.skipped_lines as u64 + 1,
        })
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<Record<'_>>> {
        let start = self.parser.position().byte();
        let parsed = self.parser.read_record(&mut self.cells);
        let length = (self.parser.position().byte() - start) as usize;
        let bytes = self.parser.get_mut().take_recorded(length);

        // The parser passes over empty lines, and a quoted cell may span several.
        let terminator = self.terminator;
        let empty_lines = bytes.iter().take_while(|&&byte| byte == terminator).count();
        let line = self.next_line + empty_lines as u64;
        self.next_line += bytes.iter().filter(|&&byte| byte == terminator).count() as u64;

        if !parsed.map_err(|error| unparsed(&error, line))? {
            return Ok(None);
        }
        let text = str::from_utf8(&bytes[empty_lines..]).unwrap_or_default();
        Ok(Some(Record { cells: &self.cells, text, line, bytes: length }))
    }
}

fn unparsed(error: &csv::Error, line: u64) -> Error {
    match error.kind() {
        csv::ErrorKind::Utf8 { .. } => {
            Error::data(format!("line {line} is not UTF-8")).help(ENCODING_HELP)
        }
        _ => Error::data(format!("line {line}: {error}")),
    }
}

/// Keeps the bytes that have been read until they are taken.
struct Recorder<'a> {
    inner: &'a mut dyn BufRead,
    recorded: Vec<u8>,
    /// Where in `recorded` the next record starts.
    start: usize,
}

impl Recorder<'_> {
    fn take_recorded(&mut self, length: usize) -> &[u8] {
        self.start += length;
        &self.recorded[self.start - length..self.start]
    }
}

impl Read for Recorder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.recorded.drain(..self.start);
        self.start = 0;
        if self.recorded.len() > LONGEST_ROW {
            return Err(io::Error::other(
                "the row is over 64 MiB long; a quotation mark may be unclosed",
            ));
        }

        let length = self.inner.read(buffer)?;
        self.recorded.extend(&buffer[..length]);
        Ok(length)
    }
}
