//! Reads the attributes in a `.dbf` file.
//!
//! A header lists the columns. Each record is then a flag that says whether it is deleted, and a
//! cell of text for each column, padded to that column's width.
//!
//! The crate `dbase` does not serve here. It passes over deleted records unseen, which would give
//! the later shapes the wrong labels, and it rounds long identifiers and Esri's doubles.

use std::fs::File;
use std::io::{BufReader, Read};
use std::ops::Range;

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use landql_core::value::Type;
use landql_core::{Context, Error, Result, Value};

use crate::import::input::encoding::encoding_named;
use crate::import::input::{ENCODING_HELP, Input, LocalFile};
use crate::import::readers::features::{Field, Parsed, misfit};

/// The length of the header's start, and of each column's description after that.
const BLOCK_BYTES: usize = 32;

/// What follows the last description.
const END_OF_COLUMNS: u8 = 0x0d;

const DELETED: u8 = b'*';

/// The bytes that a column's name has room for.
const NAME_BYTES: usize = 11;

pub(super) struct Dbf {
    file: LocalFile,
    header_bytes: usize,
    record_bytes: usize,
    /// How many records there are, with the deleted ones.
    pub count: usize,
    columns: Vec<Column>,
    /// `None` if nothing states one, so that the text must be UTF-8.
    encoding: Option<&'static Encoding>,
}

struct Column {
    field: Field,
    is_date: bool,
    /// Where its cell is in a record.
    bytes: Range<usize>,
}

fn damaged() -> Error {
    Error::data("its .dbf file is cut short or damaged")
}

/// The encoding that a header's language byte stands for.
fn encoding_of_language(language: u8) -> Option<&'static Encoding> {
    encoding_named(match language {
        0x03 | 0x57..=0x59 => "1252",
        0x13 | 0x7b => "932",
        0x26 | 0x65 => "866",
        0x4d | 0x7a => "936",
        0x4e | 0x79 => "949",
        0x4f | 0x78 => "950",
        0x50 | 0x7c => "874",
        0x7d => "1255",
        0x7e => "1256",
        0xc8 => "1250",
        0xc9 => "1251",
        0xca => "1254",
        0xcb => "1253",
        0xcc => "1257",
        _ => return None,
    })
}

impl Dbf {
    /// Without an `encoding`, the file's own language byte gives it.
    pub fn open(
        input: &Input,
        encoding: Option<&'static Encoding>,
        context: &Context,
    ) -> Result<Self> {
        let file = input.local()?;
        let mut reader = File::open(&file.path)?;
        let mut start = [0; BLOCK_BYTES];
        reader.read_exact(&mut start).map_err(|_| damaged())?;

        let mut dbf = Self {
            file,
            count: u32::from_le_bytes([start[4], start[5], start[6], start[7]]) as usize,
            header_bytes: u16::from_le_bytes([start[8], start[9]]).into(),
            record_bytes: u16::from_le_bytes([start[10], start[11]]).into(),
            columns: Vec::new(),
            encoding: encoding.or_else(|| encoding_of_language(start[29])),
        };
        let length = dbf.header_bytes as u64 + dbf.count as u64 * dbf.record_bytes as u64;
        if dbf.header_bytes < BLOCK_BYTES
            || dbf.record_bytes == 0
            || length > reader.metadata()?.len()
        {
            return Err(damaged());
        }

        let mut descriptions = vec![0; dbf.header_bytes - BLOCK_BYTES];
        reader.read_exact(&mut descriptions)?;
        dbf.columns = dbf.parse_columns(&descriptions, context)?;
        dbf.widen_integers(context)?;
        Ok(dbf)
    }

    fn parse_columns(&self, descriptions: &[u8], context: &Context) -> Result<Vec<Column>> {
        let descriptions = descriptions.chunks_exact(BLOCK_BYTES);
        let mut columns = Vec::new();
        let mut end = 1;
        for description in descriptions.take_while(|bytes| bytes[0] != END_OF_COLUMNS) {
            let (letter, width, decimals) = (description[11], description[16], description[17]);
            let bytes = end..end + usize::from(width);
            end = bytes.end;
            if end > self.record_bytes {
                return Err(damaged());
            }

            let written = before_nul(&description[..NAME_BYTES]);
            let name = self.decode(written, written.len() >= NAME_BYTES - 1);
            let name = name.ok_or_else(|| self.undecodable("the name of a column"))?;
            let kind = match letter {
                b'C' | b'D' => Type::Text,
                b'N' | b'F' if decimals == 0 => Type::Integer,
                b'N' | b'F' => Type::Float,
                b'L' => Type::Boolean,
                _ => {
                    context.note(format!("passed over {name}, which is of no Shapefile's type"));
                    continue;
                }
            };
            columns.push(Column { field: Field { name, kind }, is_date: letter == b'D', bytes });
        }
        Ok(columns)
    }

    /// Makes floats of the columns that claim to have no decimals, but have some all the same.
    fn widen_integers(&mut self, context: &Context) -> Result<()> {
        let mut integers: Vec<usize> = (0..self.columns.len()).collect();
        integers.retain(|&index| self.columns[index].field.kind == Type::Integer);

        let mut floats = Vec::new();
        let mut records = self.records()?;
        for _ in 0..self.count {
            if integers.is_empty() {
                break;
            }
            context.check()?;

            let Some(record) = records.next_record()? else { continue };
            let has_float = |index: &mut usize| {
                let cell = &record[self.columns[*index].bytes.clone()];
                matches!(parse_number(trimmed(cell)), Some(Value::Float(_)))
            };
            floats.extend(integers.extract_if(.., has_float));
        }

        for index in floats {
            self.columns[index].field.kind = Type::Float;
        }
        Ok(())
    }

    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|column| column.field.clone()).collect()
    }

    pub fn records(&self) -> Result<Records<'_>> {
        let mut reader = BufReader::with_capacity(1 << 16, File::open(&self.file.path)?);
        reader.seek_relative(self.header_bytes as i64)?;
        Ok(Records { dbf: self, reader, record: vec![0; self.record_bytes], number: 0 })
    }

    /// Text that `fills_its_room` may have been cut off in the middle of a letter, which is dropped.
    /// But if nothing states the encoding, that is as likely to be a letter of another.
    fn decode(&self, bytes: &[u8], fills_its_room: bool) -> Option<String> {
        let must_be_whole = !fills_its_room || self.encoding.is_none();
        let mut decoder = self.encoding.unwrap_or(UTF_8).new_decoder_without_bom_handling();
        let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len())?;

        let mut text = String::with_capacity(room);
        let (outcome, _) =
            decoder.decode_to_string_without_replacement(bytes, &mut text, must_be_whole);
        (outcome == DecoderResult::InputEmpty).then_some(text)
    }

    fn undecodable(&self, what: &str) -> Error {
        let encoding = self.encoding.unwrap_or(UTF_8).name();
        Error::data(format!("{what} is not {encoding}")).help(ENCODING_HELP)
    }
}

/// One reading of the file.
pub(super) struct Records<'a> {
    dbf: &'a Dbf,
    reader: BufReader<File>,
    record: Vec<u8>,
    /// How many have been read.
    number: usize,
}

impl Records<'_> {
    /// The next record's bytes, or `None` if it is deleted.
    fn next_record(&mut self) -> Result<Option<&[u8]>> {
        self.reader.read_exact(&mut self.record).map_err(|_| damaged())?;
        self.number += 1;
        Ok((self.record[0] != DELETED).then_some(&self.record))
    }

    /// The next record's values, or `None` if it is deleted.
    pub fn next_values(&mut self) -> Result<Option<Parsed<Vec<Value>>>> {
        if self.next_record()?.is_none() {
            return Ok(None);
        }

        let mut values = Vec::with_capacity(self.dbf.columns.len());
        for Column { field, is_date, bytes } in &self.dbf.columns {
            let padded = &self.record[bytes.clone()];
            let cell = trimmed(padded);
            let value = match field.kind {
                _ if cell.is_empty() => Some(Value::Null),
                Type::Text if *is_date => Some(parse_date(cell)),
                Type::Text => {
                    // The wrong encoding is the whole file's fault, and not this row's.
                    let text = self.dbf.decode(cell, cell.len() == padded.len());
                    let place = || format!("feature {}, column {}", self.number, field.name);
                    Some(text.ok_or_else(|| self.dbf.undecodable(&place()))?.into())
                }
                Type::Boolean => Some(parse_flag(cell[0])),
                _ => parse_number(cell),
            };

            let Some(value) = value else {
                return Ok(Some(Err(misfit(field, &String::from_utf8_lossy(cell)))));
            };
            values.push(value);
        }
        Ok(Some(Ok(values)))
    }
}

fn before_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}

/// A cell without its padding, which is spaces or zero bytes.
fn trimmed(cell: &[u8]) -> &[u8] {
    before_nul(cell).trim_ascii()
}

/// Asterisks stand for null, and so do the words that Windows prints for NaN, such as `1.#QNAN`.
fn parse_number(cell: &[u8]) -> Option<Value> {
    let text = str::from_utf8(cell).ok()?;
    if let Ok(integer) = text.parse::<i64>() {
        return Some(integer.into());
    }
    if let Ok(float) = text.parse::<f64>() {
        return Some(float.into());
    }
    if text.starts_with('*') || text.contains(".#") {
        return Some(Value::Null);
    }
    text.replace(',', ".").parse::<f64>().ok().map(Value::from)
}

fn parse_flag(letter: u8) -> Value {
    match letter.to_ascii_uppercase() {
        b'T' | b'Y' | b'1' => true.into(),
        b'F' | b'N' | b'0' => false.into(),
        _ => Value::Null,
    }
}

/// `20240131` as `2024-01-31`. Zeros stand for null.
fn parse_date(cell: &[u8]) -> Value {
    let text = String::from_utf8_lossy(cell);
    if cell.iter().all(|&byte| byte == b'0') {
        Value::Null
    } else if cell.len() == 8 && cell.iter().all(u8::is_ascii_digit) {
        format!("{}-{}-{}", &text[..4], &text[4..6], &text[6..]).into()
    } else {
        text.into_owned().into()
    }
}
