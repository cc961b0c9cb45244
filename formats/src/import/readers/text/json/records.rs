//! Cuts a stream of JSON into the text of each row, so that a file of any size takes little memory.

use std::io::{BufRead, Read};

use landql_core::{Error, Result};

use super::scan::ValueScanner;
use crate::import::input::unreadable;
use crate::import::readers::text::LONGEST_ROW;

/// Is given each row's first line, and its text.
pub(super) type OnRow<'a> = dyn FnMut(u64, &[u8]) -> Result<()> + 'a;

/// What may start each row of a sequence.
const SEPARATOR: u8 = 0x1e;

fn too_long(line: u64) -> Error {
    Error::data(format!("line {line}: the row is over 64 MiB long"))
}

/// A row on each line. A broken one does not affect the next.
pub(super) fn lines(input: &mut dyn BufRead, on_row: &mut OnRow) -> Result<()> {
    let mut line = 0;
    let mut text = Vec::new();
    loop {
        line += 1;
        text.clear();
        let read = input.take(LONGEST_ROW as u64 + 1).read_until(b'\n', &mut text);
        match read.map_err(unreadable)? {
            0 => return Ok(()),
            length if length > LONGEST_ROW => return Err(too_long(line)),
            _ => {}
        }

        let row = text.strip_prefix(&[SEPARATOR]).unwrap_or(&text).trim_ascii();
        if !row.is_empty() {
            on_row(line, row)?;
        }
    }
}

/// Objects, lists of them, or GeoJSON collections. Returns each collection without its features.
pub(super) fn documents(input: &mut dyn BufRead, on_row: &mut OnRow) -> Result<Vec<Vec<u8>>> {
    let mut reader = DocumentReader { input, line: 1 };
    let mut collections = Vec::new();
    while reader.peek()?.is_some() {
        if reader.skip(b'[')? {
            reader.rows(on_row)?;
        } else if let Some(collection) = reader.object(on_row)? {
            collections.push(collection);
        }
    }
    Ok(collections)
}

struct DocumentReader<'a> {
    input: &'a mut dyn BufRead,
    line: u64,
}

impl DocumentReader<'_> {
    /// The next byte that is not a space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.input.fill_buf().map_err(unreadable)?.first() {
                Some(b'\n') => self.line += 1,
                Some(&(b' ' | b'\t' | b'\r' | SEPARATOR)) => {}
                other => return Ok(other.copied()),
            }
            self.input.consume(1);
        }
    }

    /// Reads a mark if it is next, and says whether it was.
    fn skip(&mut self, mark: u8) -> Result<bool> {
        let found = self.peek()? == Some(mark);
        self.input.consume(found.into());
        Ok(found)
    }

    fn expect(&mut self, mark: u8) -> Result<()> {
        if self.skip(mark)? {
            return Ok(());
        }

        let why = match self.peek()? {
            Some(_) => format!("lacks a '{}'", char::from(mark)),
            None => "is cut short".into(),
        };
        Err(Error::data(format!("line {}: the JSON {why}", self.line)))
    }

    /// Copies a value, or the rest of one whose opening brackets have been read.
    fn copy(&mut self, open_brackets: usize, out: &mut Vec<u8>) -> Result<()> {
        self.peek()?;
        let first_line = self.line;
        let mut scanner = ValueScanner::new(open_brackets);
        loop {
            let bytes = self.input.fill_buf().map_err(unreadable)?;
            if bytes.is_empty() {
                return Err(Error::data(format!("line {first_line}: the JSON is cut short")));
            }

            let end = scanner.end_in(bytes);
            let length = end.unwrap_or(bytes.len());
            self.line += bytes[..length].iter().filter(|&&byte| byte == b'\n').count() as u64;
            out.extend(&bytes[..length]);
            self.input.consume(length);

            if out.len() > LONGEST_ROW {
                return Err(too_long(first_line));
            }
            if end.is_some() {
                return Ok(());
            }
        }
    }

    /// The rest of a list of rows.
    fn rows(&mut self, on_row: &mut OnRow) -> Result<()> {
        let mut row = Vec::new();
        let mut is_first = true;
        while !self.skip(b']')? {
            if !is_first {
                self.expect(b',')?;
            }
            is_first = false;

            // This passes over any line breaks, so that the line is the row's own.
            self.peek()?;
            let line = self.line;
            row.clear();
            self.copy(0, &mut row)?;
            on_row(line, &row)?;
        }
        Ok(())
    }

    /// Reads an object. It is a row, unless it is a GeoJSON collection, which is returned without
    /// its features.
    fn object(&mut self, on_row: &mut OnRow) -> Result<Option<Vec<u8>>> {
        let line = self.line;
        let mut text = b"{".to_vec();
        let mut is_collection = false;

        self.expect(b'{')?;
        while !self.skip(b'}')? {
            if text.len() > 1 {
                self.expect(b',')?;
                text.push(b',');
            }
            self.copy(0, &mut text)?;
            self.expect(b':')?;
            text.push(b':');

            // Features are passed on one by one. A list of numbers by that name is just a value.
            if !text.ends_with(b"\"features\":") || !self.skip(b'[')? {
                self.copy(0, &mut text)?;
            } else if self.peek()? == Some(b'{') {
                self.rows(on_row)?;
                text.extend(b"[]");
                is_collection = true;
            } else {
                text.push(b'[');
                self.copy(1, &mut text)?;
            }
        }
        text.push(b'}');

        // A collection without features is known only by its type.
        let kind = b"\"type\":\"FeatureCollection\"";
        if is_collection || text.windows(kind.len()).any(|part| part == kind) {
            return Ok(Some(text));
        }
        on_row(line, &text)?;
        Ok(None)
    }
}
